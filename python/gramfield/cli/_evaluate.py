"""`gramfield evaluate`: a model's error on a test split, or under cross-validation."""

import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gramfield as gf

from .._base import checks, folds
from .._base.errors import InputError, option
from .._base.labels import as_list, encode_labels, is_quantity
from .._base.progress import progress
from .._base.types import Array
from . import _models, _reading
from ._models import error_of
from ._printing import FigureFile, note, print_report, quoted
from ._reading import LoadedExamples

_DEMO_NAME = "cylinder-bell-funnel (generated)"
_DEMO_FIGURE = Path("gramfield-demo.png")
_DEMO_TRAIN = 60
_DEMO_TEST = 300

_FOLDS = 5
_MOST_REPEATS = 1000

#: Rows are taken to be windows of one recording if most of this many pairs of neighbours overlap.
_COMPARED_PAIRS = 32
#: An overlap counts if it has this many different values. Fewer could match by chance.
_LEAST_DISTINCT = 4
#: A series of few levels matches its neighbour's first value all along, so the search is bounded.
_MOST_TRIED_HOPS = 1000


class _Folds(NamedTuple):
    """Pairs of training and test indices, and how they were made, in words."""

    splits: list[folds.Split]
    description: str


class _Predictions(NamedTuple):
    """Held-out predictions. Classes are given by their positions in `classes`."""

    truth: Array
    predicted: Array
    #: The labels that the baseline's one answer is chosen from.
    training: Array
    #: None for a regression.
    classes: list[Any] | None


class _Outcome(NamedTuple):
    model: Any
    #: The numbers of examples, and how they were split.
    method: dict[str, Any]
    predictions: _Predictions
    #: The number of tested examples that were far from the training set, if the model can tell.
    n_far: int | None
    #: For a forecast, the error of repeating the last value.
    last_value_error: float | None = None


def evaluate(arguments: Namespace) -> None:
    """Evaluate, draw the figure, and print the report."""
    if arguments.task == "detect":
        _evaluate_detector(arguments)
        return
    _reading.refuse_given(arguments, ["normal", "threshold"], f"needs {option('task', 'detect')}")
    figure = None
    if arguments.figure:
        _reading.refuse_output_among(_reading.inputs_of(arguments), arguments.figure)
        figure = FigureFile(arguments.figure, arguments.overwrite)
    if _names_files(arguments):
        examples = _reading.read_labelled(arguments.inputs, arguments)
        started = time.perf_counter()
        outcome = _cross_validate(examples, arguments)
    else:
        dataset = _load_dataset(arguments)
        started = time.perf_counter()
        outcome = _test_on_split(dataset, arguments)

    spell = str if arguments.json else quoted
    report: dict[str, Any] = {"dataset": spell(_name_of(arguments.inputs))}
    report["model"] = type(outcome.model).__name__
    report |= outcome.method
    report |= _scores(outcome.predictions, spell)
    if outcome.last_value_error is not None:
        report |= _against_last_value(report["test_error"], outcome.last_value_error)
    if outcome.n_far is not None:
        report["novel_share"] = outcome.n_far / len(outcome.predictions.truth)
    report["seconds"] = time.perf_counter() - started
    if figure is not None:
        figure.save(_draw(outcome.predictions))
        report["figure"] = spell(arguments.figure)
    elif not arguments.inputs:
        report |= _save_demo_figure(dataset)
    print_report(report, arguments.json)


def _evaluate_detector(arguments: Namespace) -> None:
    from . import _detect

    _models.refuse_options_of_predictors(arguments)
    _reading.refuse_given(arguments, ["repeats"], f"has no use with {option('task', 'detect')}")
    if not arguments.inputs:
        raise InputError(f"{option('task', 'detect')} needs a recording with labels to replay")
    _detect.evaluate(arguments)


def _names_files(arguments: Namespace) -> bool:
    """Return whether the inputs are files, and not a data set with a test split of its own."""
    if len(arguments.inputs) != 1:
        return bool(arguments.inputs)
    path = Path(arguments.inputs[0])
    # The archive's names have no ending, so this is a file even if it is missing.
    is_file = path.is_file() or (bool(path.suffix) and not path.is_dir())
    return is_file or arguments.window is not None


def _name_of(inputs: list[str]) -> str:
    if len(inputs) > 1:
        return f"{len(inputs)} files"
    return inputs[0] if inputs else _DEMO_NAME


def _load_dataset(arguments: Namespace) -> Any:
    reason = "is for files; a data set comes with its own test split"
    names = ["window", "repeats"]
    names += [*_reading.CUTTING_OPTIONS, *_reading.RECORDING_OPTIONS]
    _reading.refuse_given(arguments, names, reason)
    if arguments.inputs:
        return gf.datasets.load_dataset(arguments.inputs[0])
    X, y = gf.datasets.make_cbf(_DEMO_TRAIN + _DEMO_TEST, arguments.seed)
    train = slice(_DEMO_TRAIN)
    test = slice(_DEMO_TRAIN, None)
    return gf.datasets.Dataset(X[train], y[train], X[test], y[test])


def _as_targets(task: str, y: Any) -> tuple[Array, list[Any] | None]:
    """Return a regression's targets, or else each label's position among the classes, and those."""
    labels = _models.labels_for(task, y)
    if task == "regress":
        return labels, None
    classes, positions = encode_labels(labels, len(labels), "evaluate")
    return positions, as_list(classes)


def _test_on_split(dataset: Any, arguments: Namespace) -> _Outcome:
    X_train, y_train, X_test, y_test = dataset
    if y_train is None or y_test is None:
        raise InputError(f"{arguments.inputs[0]} needs labels in both of its splits")
    # In the archive's layout, whole numbers are always classes.
    y = np.concatenate([y_train, y_test])
    if arguments.task == "regress":
        task = _models.choose_task(LoadedExamples(X_train, y_train), arguments)
    else:
        task = arguments.task or ("regress" if is_quantity(y) else "classify")
    targets, classes = _as_targets(task, y)
    training, truth = np.split(targets, [len(y_train)])

    model = _models.new_model(task, False, arguments).fit(X_train, training)
    method = {"n_train": len(training), "n_test": len(truth), "split": "the data set's own"}
    if hasattr(model, "best_params_"):
        method["cv_error"] = 1 - model.best_score_
        method["best_params"] = model.best_params_
    predicted, n_far = _test(model, X_test)
    predictions = _Predictions(truth, predicted, training, classes)
    return _Outcome(model, method, predictions, n_far if hasattr(model, "novelty") else None)


def _test(model: Any, X: Any) -> tuple[Array, int]:
    """Return a model's predictions, and the number of series that are far from its training set."""
    with _models.without_novelty_warnings():
        predicted = model.predict(X)
    return predicted, _models.count_far(model.novelty(X)) if hasattr(model, "novelty") else 0


def _take(X: Any, rows: Array) -> Any:
    return [X[row] for row in rows] if isinstance(X, list) else X[rows]


def _cross_validate(examples: LoadedExamples, arguments: Namespace) -> _Outcome:
    task = _models.choose_task(examples, arguments)
    targets, classes = _as_targets(task, examples.y)
    is_regression = classes is None
    strata = None if is_regression else targets
    repeats = 1 if arguments.repeats is None else arguments.repeats
    split = _choose_split(examples, strata, repeats, arguments.seed)
    model = _models.new_model(task, examples.are_tracks, arguments)

    n_far = 0
    truths = []
    predictions = []
    for train, test in progress(split.splits, len(split.splits), "folds"):
        truths.append(targets[test])
        if (targets[train] == targets[train[0]]).all():
            # A stretch of time may hold every example of a class, which leaves one to learn from.
            predictions.append(np.full(len(test), targets[train[0]]))
            continue
        groups = None if examples.groups is None else examples.groups[train]
        model.fit(_take(examples.X, train), targets[train], groups=groups)
        predicted, count = _test(model, _take(examples.X, test))
        predictions.append(predicted)
        n_far += count

    errors = [error_of(*pair, is_regression) for pair in zip(truths, predictions, strict=True)]
    method = {
        "n_windows" if examples.are_windows else "n_series": len(examples.X),
        "split": split.description,
        "n_folds": len(errors),
        "fold_spread": float(np.std(errors)),
    }
    held_out = _Predictions(np.concatenate(truths), np.concatenate(predictions), targets, classes)
    known_far = n_far if hasattr(model, "novelty") else None
    return _Outcome(
        model, method, held_out, known_far, _last_value_error(examples.X, is_regression)
    )


def _last_value_error(X: Any, is_regression: bool) -> float | None:
    """Return the error of repeating the last known label, if these are windows of a forecast."""
    last = getattr(X, "last_y", None)
    if last is None:
        return None
    if not is_regression:
        return error_of(X.y, last, False)
    truth = X.y.astype(np.float64)
    last = last.astype(np.float64)
    return error_of(truth, np.where(np.isnan(last), truth.mean(), last), True)


def _against_last_value(error: float, last_value_error: float) -> dict[str, Any]:
    if error < last_value_error:
        verdict = "the model beats repeating the last value"
    elif error == last_value_error:
        verdict = "the model is no better than repeating the last value"
    else:
        verdict = "the model is worse than repeating the last value"
    return {"last_value_error": last_value_error, "verdict": verdict}


def _draw(predictions: _Predictions) -> Any:
    from ..plot._scores import confusion_matrix, predictions_against_targets

    if predictions.classes is None:
        return predictions_against_targets(predictions.truth, predictions.predicted)
    return confusion_matrix(predictions.truth, predictions.predicted, predictions.classes)


def _save_demo_figure(dataset: Any) -> dict[str, str]:
    """Draw the generated series beside their images, and return the report's entry for that."""
    path = _DEMO_FIGURE
    copies = 1
    while path.exists():
        copies += 1
        path = _DEMO_FIGURE.with_stem(f"{_DEMO_FIGURE.stem}-{copies}")
    try:
        figure = FigureFile(str(path), overwrite=False)
    except ModuleNotFoundError as error:
        note(f"no figure: {error}")
        return {}
    figure.save(gf.plot.gallery(dataset.X_train, dataset.y_train))
    return {"figure": str(path)}


def _scores(predictions: _Predictions, spell: Callable[[Any], str]) -> dict[str, Any]:
    """Return the error beside that of the best constant answer, and the task's other measures."""
    if predictions.classes is None:
        return _regression_scores(predictions)
    return _classification_scores(predictions, predictions.classes, spell)


def _regression_scores(predictions: _Predictions) -> dict[str, Any]:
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


def _classification_scores(
    predictions: _Predictions, classes: list[Any], spell: Callable[[Any], str]
) -> dict[str, Any]:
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
        "baseline": f"always predict {spell(classes[commonest])}",
        "largest_class": float(class_sizes[commonest] / len(training)),
        "balanced_accuracy": float(np.mean(list(recall.values()))),
        "recall": recall,
    }


def _choose_split(
    examples: LoadedExamples, strata: Array | None, repeats: int, seed: int
) -> _Folds:
    """Return the folds for some examples. `strata` are class indices, or None for a regression."""
    checks.count("repeats", repeats, most=_MOST_REPEATS)
    split = _fixed_split(examples, strata)
    if split is None:
        return _shuffled_split(examples, strata, repeats, seed)
    if repeats > 1:
        raise InputError(
            f"{option('repeats')} reshuffles independent series, but these {examples.noun} are "
            f"split in one way only ({split.description}); leave it out",
            option="repeats",
        )
    return split


def _fixed_split(examples: LoadedExamples, strata: Array | None) -> _Folds | None:
    """Return the folds of examples that depend on each other, or None if they are independent."""
    count = len(examples.X)
    n_groups = count if examples.groups is None else len(set(examples.groups.tolist()))
    if examples.are_windows:
        if n_groups == 1:
            return _by_time(examples.X.folds(_FOLDS))
        return _by_group(examples.X.folds(min(_FOLDS, n_groups)), n_groups, "recordings")
    if n_groups == 1 < count:
        raise InputError(
            f"all the {examples.noun} have one id, which cannot be both trained on and tested; "
            f"pass {option('id', None)} to treat them as independent",
            option="id",
        )
    if n_groups < count:
        pairs = folds.split(examples.groups, None, 1, min(_FOLDS, n_groups), strata)
        return _by_group(pairs, n_groups, "ids")
    hop = _hop_between_rows(examples.X)
    if hop is None:
        return None
    return _by_time(folds.split(None, hop * np.arange(count), examples.X.shape[-1], _FOLDS))


def _by_group(pairs: list[folds.Split], n_groups: int, noun: str) -> _Folds:
    return _Folds(pairs, f"{len(pairs)} folds by group; each of {n_groups:,} {noun} is kept whole")


def _by_time(pairs: list[folds.Split]) -> _Folds:
    rule = "windows that overlap the test stretch are left out of training"
    return _Folds(pairs, f"{len(pairs)} stretches of time; {rule}")


def _shuffled_split(
    examples: LoadedExamples, strata: Array | None, repeats: int, seed: int
) -> _Folds:
    description = f"{_FOLDS} shuffled folds"
    if strata is None:
        strata = np.zeros(len(examples.X), np.intp)
    else:
        description += ", stratified by class"
    if repeats > 1:
        description += f", {repeats} times over"
    random = np.random.RandomState(seed)
    pairs = []
    for _ in range(repeats):
        pairs += folds.as_splits(folds.stratified_folds(strata, _FOLDS, random))
    return _Folds(pairs, description)


def _hop_between_rows(X: Array | list[Array]) -> int | None:
    """Return the hop, if the series are overlapping windows that someone has already cut."""
    if not isinstance(X, np.ndarray) or len(X) < 2:
        return None
    rows = X if X.ndim == 2 else X[:, 0]
    firsts = np.unique(np.linspace(0, len(rows) - 2, _COMPARED_PAIRS).astype(int))
    hops = [_overlap_hop(rows[first], rows[first + 1]) for first in firsts]
    found = [hop for hop in hops if hop is not None]
    return min(found) if 2 * len(found) > len(hops) else None


def _overlap_hop(earlier: Array, later: Array) -> int | None:
    """Return the least shift by which the end of one series is the start of the next."""
    for hop in 1 + np.flatnonzero(earlier[1:] == later[0])[:_MOST_TRIED_HOPS]:
        shared = earlier[hop:]
        if np.array_equal(shared, later[: len(shared)], equal_nan=True):
            return int(hop) if len(np.unique(shared)) >= _LEAST_DISTINCT else None
    return None
