"""Class labels of any type, and stratified ways to split them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from . import checks
from .types import Array


def as_labels(y: Any, count: int, owner: str) -> Array:
    """Return one label for each of ``count`` series, as an array."""
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    labels = _as_array(y)
    if len(labels) != count:
        raise ValueError(
            f"X has {count} series but y has {len(labels)} labels: the numbers of samples are "
            "inconsistent"
        )
    return labels


def encode_labels(y: Any, count: int, owner: str) -> tuple[Array, Array]:
    """Return the distinct labels, and each series' index among them."""
    labels = as_labels(y, count, owner)
    refuse_missing(labels)
    if labels.dtype.kind == "f" and (labels != np.round(labels)).any():
        raise ValueError(
            "Unknown label type: continuous. y has fractions, as a regression target would; if "
            "they are classes, pass them as text with y.astype(str)"
        )
    try:
        classes, indices = np.unique(labels, return_inverse=True)
    except TypeError:  # Labels of mixed types have no order, so they keep that of appearance.
        positions: dict[Any, int] = {}
        indices = np.array([positions.setdefault(label, len(positions)) for label in labels])
        classes = np.fromiter(positions, object, len(positions))
    if len(classes) < 2:
        raise ValueError(
            f"{owner} needs at least two classes, but y has one class: {classes.tolist()[0]!r}"
        )
    return classes, indices


def _as_array(y: Any) -> Array:
    if isinstance(y, list | tuple):
        kinds = set(map(type, y))
        # NumPy would turn the 1 in [1, "a"] into "1", and a tuple into a row.
        if tuple in kinds or len({issubclass(kind, str) for kind in kinds}) > 1:
            return np.fromiter(y, object, len(y))
    labels = np.asarray(y)
    if labels.ndim == 1:
        return labels
    from sklearn.utils.validation import column_or_1d

    return column_or_1d(labels, warn=True)


def as_list(labels: Array) -> list[Any]:
    """Return labels as Python's own values, but for times, which could become bare integers."""
    return list(labels) if labels.dtype.kind in "Mm" else labels.tolist()


def refuse_missing(labels: Array) -> None:
    """Refuse NaN, None and their like."""
    if labels.dtype.kind == "f":
        missing = ~np.isfinite(labels)
    elif labels.dtype == object:
        import pandas as pd

        missing = pd.isna(labels)
    else:
        return
    if missing.any():
        position = missing.argmax()
        raise ValueError(
            f"y contains {labels[position]} at position {position}: every series needs a label"
        )


def class_weights(option: Any, classes: Array, labels: Array) -> Array:
    """Check the option ``class_weight``; return each class's, with a mean of 1 over the series."""
    sizes = np.bincount(labels)
    if isinstance(option, Mapping):
        known = as_list(classes)
        unknown = [label for label in option if label not in known]
        # A fold may lack a class, so spare keys are a mistake only while a class has none.
        if unknown and len(option) - len(unknown) < len(known):
            raise ValueError(
                f"class_weight names {unknown}, which are not among the labels {known}"
            )
        weights = np.array(
            [checks.real("each class_weight", option.get(label, 1)) for label in known]
        )
        if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.max() > 0):
            raise ValueError(
                f"class_weight must be finite, not negative and not all 0, got {option}"
            )
    elif option is None or (isinstance(option, str) and option == "balanced"):
        weights = 1 / sizes if option else np.ones(len(sizes))
    else:
        raise ValueError(f"class_weight must be None, 'balanced' or a dict, got {option!r}")
    weights = weights / weights.max()
    return weights * len(labels) / (weights @ sizes)


def stratified_order(labels: Array, random: np.random.RandomState) -> Array:
    """Return a random order in which every stretch has about each class's share."""
    shuffled = random.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sizes = np.bincount(labels)
    rank = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    spread = (rank + np.repeat(random.random_sample(len(sizes)), sizes)) / np.repeat(sizes, sizes)
    return by_class[np.argsort(spread, kind="stable")]


def stratified_folds(labels: Array, count: int, random: np.random.RandomState) -> Array:
    """Deal the series to folds class by class, which also works for classes of one."""
    shuffled = random.permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % count
    return folds
