"""Checks on what comes with each series: a numeric target, a weight and a group."""

from typing import Any

import numpy as np

from .._base.arrays import real_array, to_floats
from .._base.errors import InputError
from .._base.labels import distinct, label_array, refuse_missing, require_y
from .._base.types import Array


def as_targets(y: Any, count: int, owner: str) -> Array:
    """Return finite float64 targets for `count` series, of shape (count,) or (count, targets)."""
    require_y(y, owner)
    targets = _as_finite(y, "y")
    if targets.ndim not in (1, 2) or 0 in targets.shape[1:]:
        raise InputError(
            f"y must have the shape (series,) or (series, targets), got {targets.shape}"
        )
    _require_count(targets, count, "y")
    return targets


def as_sample_weights(sample_weight: Any, count: int) -> Array:
    """Return a weight for each of `count` series. None means equal weights."""
    if sample_weight is None:
        return np.ones(count)
    weights = _as_finite(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.full(count, weights)
    if weights.ndim != 1:
        raise InputError(f"sample_weight must have one dimension, got the shape {weights.shape}")
    _require_count(weights, count, "sample_weight")
    if weights.min() < 0:
        series = int(weights.argmin())
        raise InputError(f"sample_weight is negative at position {series}", series=series)
    if weights.max() == 0:
        raise InputError("every sample weight is zero: at least one must be positive")
    return weights


def as_groups(groups: Any, count: int) -> Array | None:
    """Return the number of each series' group, for groups with names of any type."""
    if groups is None:
        return None
    names = label_array(groups)
    _require_count(names, count, "groups")
    refuse_missing(names, "groups")
    return distinct(names)[1]


def _as_finite(values: Any, name: str) -> Array:
    numbers = to_floats(real_array(values, name)).astype(np.float64, copy=False)
    is_bad = np.atleast_1d(~np.isfinite(numbers))
    if is_bad.any():
        series = int(is_bad.nonzero()[0][0])
        raise InputError(f"{name} contains NaN or infinity at position {series}", series=series)
    return numbers


def _require_count(values: Array, count: int, name: str) -> None:
    if len(values) != count:
        raise InputError(
            f"X has {count} series but {name} has {len(values)} values: the numbers of samples "
            "are inconsistent"
        )
