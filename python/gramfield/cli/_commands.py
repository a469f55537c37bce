"""What each command does."""

import csv
import json
import sys
import time
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gramfield as gf

from .._base import checks
from .._base.batch import Batch
from .._base.labels import encode_labels, stratified_folds
from .._base.progress import progress
from .._base.types import Array
from .._io.atomic import check_writable, replacing
from .._io.export import refuse_foreign, spreadsheet_text
from .._tables.tracks import holds_tracks
from ._live import follow

_DEMO_FIGURE = "gramfield-demo.png"
_FOLDS = 5
_TABLE_OPTIONS = ("delimiter", "decimal", "header", "encoding")
_FOR_ONE_FILE = dict.fromkeys(_TABLE_OPTIONS) | {
    "repeats": 1,
    "label": "auto",
    "skip_columns": None,
    "encoding": "utf-8",
}
_IMAGE_OPTIONS = (
    "fields",
    "image_size",
    "n_bins",
    "strategy",
    "sample_range",
    "scaling",
    "threshold",
    "n_jobs",
)


class _Examples(NamedTuple):
    X: Any
    y: Array | None
    are_tracks: bool


def _pick(arguments: Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def _note(text: str) -> None:
    print(text, file=sys.stderr)


def _read(path: str, arguments: Namespace, needs_labels: bool = False) -> _Examples:
    if Path(path).is_dir():
        raise ValueError(f"{path} is a folder; name one of its files")
    options = _pick(arguments, *_TABLE_OPTIONS)
    are_tracks = holds_tracks(path, **options)
    X: Any
    if are_tracks:
        X, y = gf.datasets.read_trajectories(path, label=arguments.label, **options)
    else:
        options |= _pick(arguments, "label", "skip_columns")
        X, y = gf.datasets.read_series(path, **options)
        if len(X) > 1 and all(series.shape[-1] == 1 for series in X):
            raise ValueError(
                f"{path} has one value a row, so it is a signal and not a set of series; "
                "gramfield encode takes one with --window"
            )
    if y is None and needs_labels:
        raise ValueError(f"{path} has no labels; if a column holds them, pass label=COLUMN")
    return _Examples(X, y, are_tracks)


def _new_model(arguments: Namespace, are_tracks: bool) -> Any:
    options = {"random_state": arguments.seed, "missing": "interpolate", "n_jobs": arguments.n_jobs}
    if arguments.model != "tiled":
        return gf.FieldClassifier(**options)
    return (gf.TrajectoryClassifier if are_tracks else gf.TiledCNNClassifier)(**options)


def _save_figure(path: str, X: Any, y: Array | None, **options: Any) -> None:
    figure = gf.plot.gallery(X, y, **options).flat[0].figure
    with replacing(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:] or "png", dpi=110)


def evaluate(arguments: Namespace) -> None:
    """Print a classifier's error on a test split, or under cross-validation."""
    name, figure = arguments.dataset, arguments.figure
    if figure:
        check_writable(figure, arguments.overwrite)
    if name is not None and Path(name).is_file():
        X, y, are_tracks = _read(name, arguments, needs_labels=True)
        model = _new_model(arguments, are_tracks)
        started, result = time.perf_counter(), _cross_validate(model, Batch(X), y, arguments)
    else:
        if any(vars(arguments)[key] != value for key, value in _FOR_ONE_FILE.items()):
            raise ValueError("--repeats and the options for tables need DATASET to be one file")
        if name is None:
            X, y = gf.datasets.make_cbf(360, arguments.seed)
            name = "cylinder-bell-funnel (generated)"
            data = gf.datasets.Dataset(X[:60], y[:60], X[60:], y[60:])
            figure = figure or _demo_figure()
        else:
            data = gf.datasets.load_dataset(name)
        (X, y, X_test, y_test), model = data, _new_model(arguments, False)
        started = time.perf_counter()
        result = {
            "n_train": len(X),
            "n_test": len(X_test),
            "test_error": 1 - model.fit(X, y).score(X_test, y_test),
        }
        if hasattr(model, "best_params_"):
            result |= {"cv_error": 1 - model.best_score_, "best_params": model.best_params_}
    result = {
        "dataset": name,
        "model": type(model).__name__,
        **result,
        "seconds": time.perf_counter() - started,
    }
    if figure:
        _save_figure(figure, X, y, fields=("gasf", "gadf", "mtf"))
        result["figure"] = figure
    if arguments.json:
        print(json.dumps(result))
        return
    for key, value in result.items():
        text = f"{value:.3f}" if isinstance(value, float) else value
        print(f"{key.replace('_', ' ') + ':':17}{text}")


def _demo_figure() -> str | None:
    """Return a free name for the figure, or None if it cannot be drawn."""
    try:
        _ = gf.plot
    except ModuleNotFoundError as error:
        _note(f"no figure: {error}")
        return None
    name, copies = Path(_DEMO_FIGURE), 1
    while name.exists():
        copies += 1
        name = name.with_stem(f"{Path(_DEMO_FIGURE).stem}-{copies}")
    return str(name)


def _cross_validate(model: Any, batch: Batch, y: Any, arguments: Namespace) -> dict[str, Any]:
    labels, random = (
        encode_labels(y, len(batch), "evaluate")[1],
        np.random.RandomState(arguments.seed),
    )
    rounds = [
        stratified_folds(labels, _FOLDS, random)
        for _ in range(checks.count("repeats", arguments.repeats, most=1000))
    ]
    held_out = [folds == fold for folds in rounds for fold in np.unique(folds)]
    errors = []
    for is_held in progress(held_out, len(held_out), "folds"):
        train, test = np.flatnonzero(~is_held), np.flatnonzero(is_held)
        errors.append(
            1 - model.fit(batch.take(train), labels[train]).score(batch.take(test), labels[test])
        )
    return {
        "n_series": len(batch),
        "n_folds": len(errors),
        "test_error": float(np.average(errors, weights=np.sum(held_out, axis=1))),
        "fold_spread": float(np.std(errors)),
        "largest_class": float(np.bincount(labels).max() / len(labels)),
    }


def encode(arguments: Namespace) -> None:
    """Write the images of a file's series, or of its windows."""
    _check_output(arguments)
    options = _pick(arguments, *_IMAGE_OPTIONS, "missing", "cmap", "overwrite", "window", "hop")
    options |= {"dtype": arguments.dtype} if arguments.dtype else {}
    if arguments.window is None:
        if arguments.columns:
            raise ValueError("--columns chooses the channels of a signal, so it needs --window")
        X, y, _ = _read(arguments.input, arguments)
    else:
        X, y = (
            gf.datasets.read_signal(
                arguments.input, **_pick(arguments, "columns", *_TABLE_OPTIONS)
            ),
            None,
        )
    print(
        gf.export(
            X, arguments.output, None if arguments.output.lower().endswith(".npy") else y, **options
        )
    )


def stream(arguments: Namespace) -> None:
    """Write the windows of a pipe as they arrive, or those of a file at once."""
    source = Path(arguments.input)
    if arguments.input != "-" and not (source.is_fifo() or source.is_char_device()):
        return encode(arguments)
    _check_output(arguments)
    options = _pick(arguments, *_IMAGE_OPTIONS, "missing", "window", "hop", "dtype")
    with sys.stdin.buffer if arguments.input == "-" else source.open("rb") as pipe:
        follow(
            pipe,
            Path(arguments.output),
            arguments.cmap,
            options,
            **_pick(arguments, "columns", *_TABLE_OPTIONS),
        )


def _check_output(arguments: Namespace) -> None:
    output = Path(arguments.output)
    if output.exists() and Path(arguments.input).exists() and output.samefile(arguments.input):
        raise ValueError(f"{output} is the input, so it cannot be the output")
    if "window" in arguments and output.suffix.lower() != ".npy" and not output.is_dir():
        refuse_foreign(output)
    check_writable(output, arguments.overwrite)


def fit(arguments: Namespace) -> None:
    """Fit a classifier on a file, and save it."""
    _check_output(arguments)
    X, y, are_tracks = _read(arguments.input, arguments, needs_labels=True)
    model = _new_model(arguments, are_tracks).fit(X, y)
    gf.save(model.set_params(n_jobs=None), arguments.output)
    _note(f"fitted {type(model).__name__} on {len(X)} series of {len(model.classes_)} classes")
    print(arguments.output)


def predict(arguments: Namespace) -> None:
    """Print a saved classifier's labels for a file."""
    model = gf.load(arguments.saved)
    if not hasattr(model, "predict_proba" if arguments.proba else "predict"):
        raise ValueError(
            f"{arguments.saved} holds a {type(model).__name__}, which gives no "
            f"{'probabilities' if arguments.proba else 'labels'}"
        )
    X, y, _ = _read(arguments.input, arguments)
    model.set_params(n_jobs=arguments.n_jobs)
    if arguments.proba:
        chances = model.predict_proba(X)
        labels = model.classes_[chances.argmax(axis=1)]
        table = csv.writer(sys.stdout, lineterminator="\n")
        table.writerow(["label", *map(spreadsheet_text, model.classes_)])
        table.writerows(
            [spreadsheet_text(label), *map("{:.4f}".format, row)]
            for label, row in zip(labels, chances, strict=True)
        )
    else:
        labels = model.predict(X)
        print(*labels, sep="\n")
    if y is not None:
        _note(
            f"error against the file's labels: {np.mean(labels.astype(str) != y.astype(str)):.3f}"
        )


def plot(arguments: Namespace) -> None:
    """Save a gallery of a file's series."""
    _check_output(arguments)
    X, y, _ = _read(arguments.input, arguments)
    _save_figure(
        arguments.output, X, y, **_pick(arguments, *_IMAGE_OPTIONS, "per_class", "channel")
    )
    print(arguments.output)
