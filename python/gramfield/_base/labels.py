"""Class labels of any type, how they differ from a quantity, and stratified ways to order them."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import checks
from .arrays import real_array
from .errors import InputError, bad_option
from .types import Array

#: More different whole numbers than this may well be counts, and not the names of classes.
FEW_CLASSES = 12


def require_y(y: Any, owner: str) -> None:
    """Refuse a missing `y`, in the words that scikit-learn expects."""
    if y is None:
        raise InputError(f"{owner} requires y to be passed, but the target y is None")


def as_labels(y: Any, count: int, owner: str) -> Array:
    """Return one label for each of `count` series, as an array."""
    require_y(y, owner)
    labels = label_array(y)
    if len(labels) != count:
        raise InputError(
            f"X has {count} series but y has {len(labels)} labels: the numbers of samples are "
            "inconsistent"
        )
    return labels


def encode_labels(y: Any, count: int, owner: str) -> tuple[Array, Array]:
    """Return the distinct labels, of which there must be two, and each series' index in them."""
    classes, indices = find_classes(as_labels(y, count, owner))
    if len(classes) < 2:
        raise InputError(
            f"{owner} needs at least two classes, but y has one class: {classes.tolist()[0]!r}"
        )
    return classes, indices


def is_quantity(y: Any) -> bool:
    """Return whether `y` measures something: it has fractions, or several numbers an example.

    Anything else is classes. Whole numbers that `hardly_repeat` could be either.
    """
    try:
        numbers = real_array(y, "y")
    except (TypeError, ValueError):  # Text, dates, or tuples of unequal lengths.
        return False
    if numbers.ndim == 2 and numbers.shape[1] > 1:
        return True
    return numbers.dtype.kind == "f" and bool((np.abs(np.modf(numbers)[0]) > 0).any())


def hardly_repeat(labels: Array) -> bool:
    """Return whether labels are numbers of which most differ, as counts do and classes do not."""
    return labels.dtype.kind in "iuf" and len(np.unique(labels)) > max(2, len(labels) / 2)


def find_classes(labels: Array) -> tuple[Array, Array]:
    """Check that labels are classes, and return `distinct` of them."""
    refuse_missing(labels)
    if labels.dtype.kind == "f" and is_quantity(labels):
        raise InputError(
            "Unknown label type: continuous. y has fractions, as a regression target would: use "
            "FieldRegressor, or if they are classes, pass them as text with y.astype(str)"
        )
    return distinct(labels)


def distinct(labels: Array) -> tuple[Array, Array]:
    """Return the distinct labels, and the index of each label among them.

    They are sorted, unless their types have no order. Then they are in the order of appearance.
    """
    if labels.dtype != object:
        return np.unique(labels, return_inverse=True)
    # np.unique would trust the sort, which for sets does not bring equal labels together.
    found = list(dict.fromkeys(labels))
    with contextlib.suppress(TypeError):
        found = sorted(found)
    positions = {label: position for position, label in enumerate(found)}
    indices = np.array([positions[label] for label in labels], np.intp)
    return np.fromiter(found, object, len(found)), indices


def join_labels(first: Array, second: Array) -> Array:
    """Return two arrays of labels as one, in a type that changes none of them."""
    if first.dtype.kind == second.dtype.kind:
        return np.concatenate([first, second])
    return label_array([*as_list(first), *as_list(second)])


def label_array(y: Any) -> Array:
    """Return labels as a one-dimensional array, in which those that differed still do."""
    if isinstance(y, list | tuple):
        # NumPy makes a row of a tuple, "1" of the 1 in [1, "a"], and a float of a huge integer.
        if tuple in set(map(type, y)):
            return np.fromiter(y, object, len(y))
        labels = np.asarray(y)
        if labels.ndim == 1 and labels.dtype.kind in "fSU" and labels.tolist() != list(y):
            return np.fromiter(y, object, len(y))
    else:
        labels = np.asarray(y)
    if labels.ndim == 1:
        return labels
    from sklearn.utils.validation import column_or_1d

    return column_or_1d(labels, warn=True)


def as_list(labels: Array) -> list[Any]:
    """Return labels as Python's own values, but for times, which could become bare integers."""
    return list(labels) if labels.dtype.kind in "Mm" else labels.tolist()


def refuse_missing(labels: Array, name: str = "y") -> None:
    """Refuse NaN, None and their like."""
    if labels.dtype.kind in "fMm":
        missing = ~np.isfinite(labels)
    elif labels.dtype == object:
        import pandas as pd

        missing = pd.isna(labels)
    else:
        return
    if missing.any():
        position = int(missing.argmax())
        raise InputError(
            f"{name} contains {labels[position]} at position {position}: every series needs one",
            series=position,
        )


def class_weights(class_weight: Any, classes: Array, totals: Array) -> Array:
    """Check the option `class_weight`, and return what an example of each class counts for.

    `totals` is how much there is of each class. The greatest of the weights is 1.
    """
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, Mapping):
        weights = _named_weights(class_weight, as_list(classes))
    elif isinstance(class_weight, str) and class_weight == "balanced":
        weights = np.divide(1, totals, out=np.zeros(len(classes)), where=totals > 0)
    else:
        raise bad_option(
            "class_weight", f"must be None, 'balanced' or a dict, got {class_weight!r}"
        )
    return weights / weights.max()


def _named_weights(class_weight: Mapping[Any, Any], labels: list[Any]) -> Array:
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so spare keys are a mistake only while a class has none.
    if unknown and len(class_weight) - len(unknown) < len(labels):
        raise bad_option(
            "class_weight", f"names {unknown}, which are not among the labels {labels}"
        )
    given = [class_weight.get(label, 1) for label in labels]
    weights = np.array([checks.real("each class_weight", weight) for weight in given])
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
        problem = f"must be finite, not negative and not all 0, got {class_weight}"
        raise bad_option("class_weight", problem)
    return weights


def ranks_within(labels: Array, order: Array | None = None) -> Array:
    """Return how many of its class come before each example, in `order` if one is given."""
    if order is None:
        order = np.arange(len(labels))
    by_class = order[np.argsort(labels[order], kind="stable")]
    sizes = np.bincount(labels)
    class_starts = np.cumsum(sizes) - sizes
    ranks = np.empty(len(labels), np.intp)
    ranks[by_class] = np.arange(len(labels)) - np.repeat(class_starts, sizes)
    return ranks


def balanced_sample(labels: Array, priorities: Array, most: int) -> Array:
    """Return up to `most` rows, in order, taking the classes in turn and each by priority."""
    ranks = ranks_within(labels, np.argsort(-priorities, kind="stable"))
    return np.sort(np.lexsort((-priorities, ranks))[:most])


def stratified_order(labels: Array, random: np.random.RandomState) -> Array:
    """Return a random order in which every stretch has about each class's share."""
    ranks = ranks_within(labels, random.permutation(len(labels)))
    sizes = np.bincount(labels)
    offsets = random.random_sample(len(sizes))
    return np.argsort((ranks + offsets[labels]) / sizes[labels], kind="stable")
