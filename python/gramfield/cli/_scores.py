"""What `gramfield evaluate` reports about held-out predictions."""

from typing import Any, NamedTuple

import numpy as np

from .._base.types import Array


class Predictions(NamedTuple):
    """Held-out predictions. Classes are given by their positions in `classes`."""

    truth: Array
    predicted: Array
    #: The labels that the baseline's one answer is chosen from.
    training: Array
    #: None for a regression.
    classes: list[Any] | None


def error_of(truth: Array, predicted: Any, is_regression: bool) -> float:
    """Return the root mean squared error of a regression, or else the share that is wrong."""
    if is_regression:
        return float(np.sqrt(np.mean(np.square(predicted - truth))))
    return float(np.mean(predicted != truth))


def scores(predictions: Predictions) -> dict[str, Any]:
    """Return the error beside that of the best constant answer, and the task's other measures."""
    if predictions.classes is None:
        return _regression_scores(predictions)
    return _classification_scores(predictions, predictions.classes)


def _regression_scores(predictions: Predictions) -> dict[str, Any]:
    truth, predicted, training, _ = predictions
    error = error_of(truth, predicted, True)
    variance = float(truth.var())
    return {
        "metric": "RMSE",
        "test_error": error,
        "baseline_error": error_of(truth, training.mean(), True),
        "baseline": "always predict the mean",
        "mean_absolute_error": float(np.abs(predicted - truth).mean()),
        "r2": 1 - error**2 / variance if variance > 0 else None,
    }


def _classification_scores(predictions: Predictions, classes: list[Any]) -> dict[str, Any]:
    truth, predicted, training, _ = predictions
    class_sizes = np.bincount(training)
    commonest = class_sizes.argmax()
    tested = np.bincount(truth, minlength=len(classes))
    right = np.bincount(truth[truth == predicted], minlength=len(classes))
    recall = {str(classes[k]): float(right[k] / tested[k]) for k in np.flatnonzero(tested)}
    return {
        "metric": "share misclassified",
        "test_error": error_of(truth, predicted, False),
        "baseline_error": error_of(truth, commonest, False),
        "baseline": f"always predict {classes[commonest]}",
        "largest_class": float(class_sizes[commonest] / len(training)),
        "balanced_accuracy": float(np.mean(list(recall.values()))),
        "recall": recall,
    }
