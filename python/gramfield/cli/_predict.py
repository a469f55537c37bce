"""`gramfield predict`: a saved model's results for series, or for the windows of a recording."""

import contextlib
from argparse import Namespace
from pathlib import Path
from typing import Any

import gramfield as gf

from .._base.errors import InputError, option
from .._base.types import Array
from .._tables.sources import format_of
from . import _reading
from ._printing import note, print_rows
from ._results import ResultColumns
from ._scores import error_of
from ._sliding import predict_windows


def run(arguments: Namespace) -> None:
    """Print one result a line."""
    model = _load_model(arguments)
    if _takes_a_recording(model, arguments):
        predict_windows(model, arguments)
    else:
        _predict_series(model, arguments)


def _load_model(arguments: Namespace) -> Any:
    model = gf.load(arguments.saved)
    holds = f"{arguments.saved} holds a {type(model).__name__}"
    if hasattr(model, "anomaly_scores"):
        command = f"gramfield detect {arguments.input} {option('model', arguments.saved)}"
        raise InputError(f"{holds}, so run: {command}")
    if not hasattr(model, "predict"):
        raise InputError(f"{holds}, which gives no predictions")
    if arguments.proba and not hasattr(model, "predict_proba"):
        raise InputError(f"{holds}, which gives no probabilities; leave out {option('proba')}")
    return model.set_params(n_jobs=arguments.n_jobs)


def _takes_a_recording(model: Any, arguments: Namespace) -> bool:
    if arguments.window is not None or arguments.hop is not None:
        return True
    if getattr(model, "windowing_", None) is not None:
        return format_of(Path(arguments.input)) not in (".ts", ".arff")
    if arguments.input == "-":
        raise InputError(
            f"{arguments.saved} was fitted on whole series; to slide it along a live signal, pass "
            f"{option('hop', 'N')}",
            option="hop",
        )
    return False


def _predict_series(model: Any, arguments: Namespace) -> None:
    _reading.refuse_given(arguments, ["columns", "max_gap"], f"needs {option('window')}")
    examples = _reading.read_series([arguments.input], arguments)
    columns = ResultColumns(model, arguments.proba)
    results = getattr(model, columns.method)(examples.X)
    predicted = columns.predictions(results)
    if arguments.proba:
        print_rows([columns.headings()])
    if arguments.proba or results.ndim > 1:
        print_rows(columns.rows(results))
    else:
        print(*predicted, sep="\n")
    if examples.y is not None:
        _note_error(model, examples.y, predicted)


def _note_error(model: Any, truth: Array, predicted: Array) -> None:
    if hasattr(model, "classes_"):
        if truth.dtype.kind in "fiu" and predicted.dtype.kind == "U":
            # Classes with fractions are kept as text, which may be spelt "1.0" or "0.50".
            with contextlib.suppress(ValueError):
                predicted = predicted.astype(float)
        is_numeric = truth.dtype.kind in "fiu" and predicted.dtype.kind in "fiu"
        if not is_numeric:
            truth = truth.astype(str)
            predicted = predicted.astype(str)
        note(f"error against the file's labels: {error_of(truth, predicted, False):.3f}")
    elif truth.dtype.kind in "fiu" and predicted.ndim == 1:
        note(f"RMSE against the file's targets: {error_of(truth, predicted, True):.4g}")
