"""Choosing between classification and regression, and making the model."""

from argparse import Namespace
from typing import Any

import numpy as np

import gramfield as gf

from .._base.errors import InputError, option
from .._base.types import Array
from ._reading import Examples

#: Up to this many different whole numbers are classes, provided that they repeat.
_FEW_CLASSES = 12
#: Classes have at least this many examples each, on average.
_LEAST_PER_CLASS = 2
#: Many classes are believed if they are numbered in turn and each has about this many series.
#: The archive's smallest such classes have four or five.
_LEAST_PER_NUMBERED_CLASS = 4


def choose_task(examples: Examples, arguments: Namespace) -> str:
    """Return "classify" or "regress": what was asked for, or else what the labels plainly are."""
    y = np.asarray(examples.y)
    is_numeric = y.dtype.kind in "fiu"
    if arguments.task == "regress" and not is_numeric:
        raise InputError(
            f"{option('task', 'regress')} needs numbers, but the labels include "
            f"{_first_word(y)!r}; pass {option('label', 'COLUMN')} to take another column",
            option="task",
        )
    if arguments.task is not None:
        return arguments.task
    if y.dtype.kind == "f":
        return "regress"
    if is_numeric and _looks_like_a_quantity(y, examples.noun == "windows"):
        raise InputError(
            f"the labels are {len(np.unique(y)):,} different whole numbers, from {y.min()} to "
            f"{y.max()}, for {len(y):,} {examples.noun}; pass {option('task', 'regress')} if they "
            f"are a quantity, or {option('task', 'classify')} if they are classes",
            option="task",
        )
    return "classify"


def _first_word(labels: Array) -> str:
    """Return the first label that does not spell a number."""
    for label in map(str, labels):
        try:
            float(label)
        except ValueError:
            return label
    return str(labels[0])


def _looks_like_a_quantity(y: Array, are_windows: bool) -> bool:
    values = np.unique(y)
    if len(values) <= 2:
        return False
    per_value = len(y) / len(values)
    if len(values) <= _FEW_CLASSES:
        return per_value < _LEAST_PER_CLASS
    # In a recording, a count or a time left also takes every value in turn, many times over.
    is_numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    return are_windows or not is_numbered or per_value < _LEAST_PER_NUMBERED_CLASS


def labels_for(task: str, y: Any) -> Array:
    """Return labels as the task's model takes them. A classifier takes fractions only as text."""
    if task == "regress":
        return y.astype(np.float64)
    if y.dtype.kind != "f":
        return y
    is_whole = (y == np.round(y)).all()
    return y.astype(np.int64) if is_whole else y.astype(str)


def new_model(task: str, are_tracks: bool, arguments: Namespace) -> Any:
    """Return an unfitted model."""
    options = {"random_state": arguments.seed, "missing": "interpolate", "n_jobs": arguments.n_jobs}
    if arguments.model == "field":
        kind = gf.FieldRegressor if task == "regress" else gf.FieldClassifier
        # The readers always put channels before time, however odd the shape may look.
        return kind(channels_first=True, **options)
    if task == "regress":
        raise InputError(
            f"{option('model', 'tiled')} only classifies; leave it out to regress", option="model"
        )
    if are_tracks:
        return gf.TrajectoryClassifier(**options)
    return gf.TiledCNNClassifier(**options)
