"""What a network learns to predict for each image: a class's index, or numbers."""

from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import FLOAT32, real_array, to_floats
from .._base.errors import InputError, option
from .._base.labels import as_labels, as_list, distinct, refuse_missing
from .._base.types import Array


class Targets(NamedTuple):
    """Indices into `classes`, as int64, or float32 numbers and no classes."""

    values: Array
    classes: Array | None


def make_targets(y: Any, count: int, task: Any, classes: Any) -> Targets:
    """Check the labels or numbers of `count` series, as `FieldDataset` describes them."""
    if task is None:
        task = "regress" if classes is None and _are_quantities(y) else "classify"
    if checks.choice("task", task, ("classify", "regress")) == "regress":
        if classes is not None:
            raise checks.refusal("classes", f"cannot go with {option('task', 'regress')}")
        return Targets(_quantities(y, count), None)
    labels = as_labels(y, count, "FieldDataset")
    refuse_missing(labels)
    found, indices = distinct(labels)
    if classes is None:
        return Targets(indices.astype(np.int64), found)
    classes = checks.one_or_more("classes", classes)
    classes = as_labels(classes, len(classes), "FieldDataset")
    return Targets(_positions(found, classes)[indices], classes)


def _are_quantities(y: Any) -> bool:
    """Return whether `y` has fractions, or several numbers for each series."""
    try:
        numbers = real_array(y, "y")
    except (TypeError, ValueError):  # Text, or tuples of unequal lengths.
        return False
    if numbers.ndim == 2 and numbers.shape[1] > 1:
        return True
    fractions, _ = np.modf(numbers)
    return bool((np.abs(fractions) > 0).any())


def _quantities(y: Any, count: int) -> Array:
    numbers = real_array(y, "y")
    if numbers.ndim not in (1, 2) or len(numbers) != count:
        raise InputError(
            f"y must have the shape ({count},) or ({count}, targets), for the {count} series of X, "
            f"but has {numbers.shape}"
        )
    with np.errstate(over="ignore"):
        singles = to_floats(numbers).astype(FLOAT32)
    bad_rows = np.nonzero(~np.isfinite(singles))[0]
    if len(bad_rows):
        raise InputError(
            f"y contains {numbers[bad_rows[0]]} at position {bad_rows[0]}: every series needs a "
            "target that is finite as float32",
            series=int(bad_rows[0]),
        )
    return singles


def _positions(found: Array, classes: Array) -> Array:
    """Return where each of the labels that were found stands among the caller's classes."""
    position_of = {label: position for position, label in enumerate(as_list(classes))}
    if len(position_of) < len(classes):
        raise checks.refusal("classes", "lists a label twice")
    for label in as_list(found):
        if label not in position_of:
            raise checks.refusal("classes", f"lacks the label {label!r}, which y has")
    return np.array([position_of[label] for label in as_list(found)], np.int64)
