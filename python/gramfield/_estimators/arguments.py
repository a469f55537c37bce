"""Checks on an estimator's input: the batch's orientation, and the targets, weights and groups."""

from typing import Any

import numpy as np

from .._base.arrays import real_array, to_floats
from .._base.batch import Batch
from .._base.errors import InputError, option
from .._base.labels import as_labels, distinct, label_array, refuse_missing, require_y
from .._base.types import Array

#: This many series are looked at, evenly spaced.
_SAMPLED_SERIES = 16

#: The shape alone is suspect if there are this many times more channels than points...
_LOPSIDED = 4
#: ...and so few points that they could be the axes of a few sensors, or of just one.
_FEW_POINTS = 16
_TOO_FEW_POINTS = 4

#: A series is smoother along its time than across its channels. A batch is refused if its steps
#: across the channels are under this share of those along time. A suspect shape needs only the
#: second.
_SMOOTHER = 0.8
_NOT_MUCH_ROUGHER = 1.25


def accuracy(predicted: Any, y: Any, sample_weight: Any, owner: object) -> float:
    """Return the weighted share of the labels `y`, of any type, that were predicted."""
    predicted = np.asarray(predicted)
    labels = as_labels(y, len(predicted), type(owner).__name__)
    is_right = predicted.astype(object) == labels.astype(object)
    return float(np.average(is_right, weights=as_sample_weights(sample_weight, len(labels))))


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


def refuse_channels_last(batch: Batch) -> None:
    """Refuse a training batch that looks like (series, time, channels)."""
    if batch.length is None or batch.channels <= batch.length:
        return
    if batch.channel_names is not None or batch.windowing is not None:
        return
    if _seems_transposed(batch, batch.length):
        raise InputError(
            f"X has the shape {(*batch.shape, batch.length)}, which looks like (series, time, "
            "channels), but time must be the last axis: pass X.transpose(0, 2, 1). If there really "
            f"are {batch.channels} channels of {batch.length} points, pass "
            f"{option('channels_first', True)}",
            option="channels_first",
        )


def _seems_transposed(batch: Batch, length: int) -> bool:
    is_lopsided = batch.channels >= _LOPSIDED * length
    if is_lopsided and length <= _TOO_FEW_POINTS:
        return True
    rows = np.linspace(0, len(batch) - 1, min(len(batch), _SAMPLED_SERIES)).astype(int)
    values = np.stack([to_floats(batch.series[row]) for row in rows])
    # Gaps and values that overflow are reported later, with their place.
    with np.errstate(all="ignore"):
        across = np.ma.masked_invalid(np.abs(np.diff(values, axis=1))).mean()
        along = np.ma.masked_invalid(np.abs(np.diff(values, axis=2))).mean()
    share = _NOT_MUCH_ROUGHER if is_lopsided and length <= _FEW_POINTS else _SMOOTHER
    return bool(across < share * along)
