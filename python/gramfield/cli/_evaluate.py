"""`gramfield evaluate`: a model's error on a test split, or under cross-validation."""

import json
import time
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gramfield as gf

from .._base.errors import InputError
from .._base.labels import as_list, encode_labels
from .._base.progress import progress
from .._base.types import Array
from .._tables.inputs import as_batch
from . import _reading, _task
from ._figures import FigureFile
from ._printing import note
from ._reading import Examples
from ._scores import Predictions, error_of, scores
from ._splits import choose_split

_DEMO_NAME = "cylinder-bell-funnel (generated)"
_DEMO_FIGURE = Path("gramfield-demo.png")
_DEMO_TRAIN = 60
_DEMO_TEST = 300


class _Outcome(NamedTuple):
    model: Any
    #: The numbers of examples, and how they were split.
    method: dict[str, Any]
    predictions: Predictions


def run(arguments: Namespace) -> None:
    """Evaluate, draw the figure, and print the report."""
    figure = None
    if arguments.figure:
        _reading.refuse_output_among(arguments.inputs, arguments.figure)
        figure = FigureFile(arguments.figure, arguments.overwrite)
    if _names_files(arguments):
        examples = _reading.read_labelled(arguments.inputs, arguments)
        started = time.perf_counter()
        outcome = _cross_validate(examples, arguments)
    else:
        dataset = _load_dataset(arguments)
        started = time.perf_counter()
        outcome = _test_on_split(dataset, arguments)

    report: dict[str, Any] = {"dataset": _name_of(arguments.inputs)}
    report["model"] = type(outcome.model).__name__
    report |= outcome.method
    report |= scores(outcome.predictions)
    report["seconds"] = time.perf_counter() - started
    if figure is not None:
        figure.save(_draw(outcome.predictions))
        report["figure"] = arguments.figure
    elif not arguments.inputs:
        report |= _save_demo_figure(dataset)
    if arguments.json:
        print(json.dumps(report))
    else:
        _print_report(report)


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
        return f"{len(inputs):,} files"
    return inputs[0] if inputs else _DEMO_NAME


def _load_dataset(arguments: Namespace) -> Any:
    reason = "is for files; a data set comes with its own test split"
    names = ["window", "columns", "skip_columns", *_reading.CUTTING_OPTIONS]
    names += [*_reading.ROLE_OPTIONS, *_reading.LAYOUT_OPTIONS, "repeats"]
    _reading.refuse_given(arguments, names, reason)
    if arguments.inputs:
        return gf.datasets.load_dataset(arguments.inputs[0])
    X, y = gf.datasets.make_cbf(_DEMO_TRAIN + _DEMO_TEST, arguments.seed)
    train = slice(_DEMO_TRAIN)
    test = slice(_DEMO_TRAIN, None)
    return gf.datasets.Dataset(X[train], y[train], X[test], y[test])


def _as_targets(task: str, y: Any) -> tuple[Array, list[Any] | None]:
    """Return a regression's targets, or else each label's position among the classes, and those."""
    labels = _task.labels_for(task, y)
    if task == "regress":
        return labels, None
    classes, positions = encode_labels(labels, len(labels), "evaluate")
    return positions, as_list(classes)


def _test_on_split(dataset: Any, arguments: Namespace) -> _Outcome:
    X_train, y_train, X_test, y_test = dataset
    if y_train is None or y_test is None:
        raise InputError(f"{arguments.inputs[0]} needs labels in both of its splits")
    # In the archive's layout, whole numbers are always classes.
    is_quantity = y_train.dtype.kind == "f" or y_test.dtype.kind == "f"
    if arguments.task == "regress":
        task = _task.choose_task(Examples(X_train, y_train), arguments)
    else:
        task = arguments.task or ("regress" if is_quantity else "classify")
    targets, classes = _as_targets(task, np.concatenate([y_train, y_test]))
    training, truth = np.split(targets, [len(y_train)])

    model = _task.new_model(task, False, arguments).fit(X_train, training)
    method = {"n_train": len(training), "n_test": len(truth), "split": "the data set's own"}
    if hasattr(model, "best_params_"):
        method["cv_error"] = 1 - model.best_score_
        method["best_params"] = model.best_params_
    return _Outcome(model, method, Predictions(truth, model.predict(X_test), training, classes))


def _cross_validate(examples: Examples, arguments: Namespace) -> _Outcome:
    task = _task.choose_task(examples, arguments)
    targets, classes = _as_targets(task, examples.y)
    is_regression = classes is None
    strata = None if is_regression else targets
    repeats = 1 if arguments.repeats is None else arguments.repeats
    split = choose_split(examples, strata, repeats, arguments.seed)
    model = _task.new_model(task, examples.are_tracks, arguments)

    batch = as_batch(examples.X)
    truths = []
    predictions = []
    for train, test in progress(split.folds, len(split.folds), "folds"):
        truths.append(targets[test])
        if (targets[train] == targets[train[0]]).all():
            # A stretch of time may hold every example of a class, which leaves one to learn from.
            predictions.append(np.full(len(test), targets[train[0]]))
            continue
        groups = None if examples.groups is None else examples.groups[train]
        model.fit(batch.take(train), targets[train], groups=groups)
        predictions.append(model.predict(batch.take(test)))

    errors = [error_of(*pair, is_regression) for pair in zip(truths, predictions, strict=True)]
    method = {
        "n_windows" if examples.noun == "windows" else "n_series": len(batch),
        "split": split.description,
        "n_folds": len(errors),
        "fold_spread": float(np.std(errors)),
    }
    held_out = Predictions(np.concatenate(truths), np.concatenate(predictions), targets, classes)
    return _Outcome(model, method, held_out)


def _draw(predictions: Predictions) -> Any:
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


def _print_report(report: dict[str, Any]) -> None:
    lines: dict[str, Any] = {}
    for key, value in report.items():
        if key == "recall":
            lines |= {f"recall of {label}": share for label, share in value.items()}
        else:
            lines[key.replace("_", " ")] = value
    width = max(map(len, lines)) + 2
    for name, value in lines.items():
        print(f"{name + ':':{width}}{_rounded(value)}")


def _rounded(value: Any) -> str:
    """Return three decimals, or four digits where that would hide a small number."""
    if not isinstance(value, float):
        return str(value)
    is_tiny = 0 < abs(value) < 0.001
    return f"{value:.4g}" if is_tiny else f"{value:.3f}"
