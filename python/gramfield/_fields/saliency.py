"""From a map over a field's pixels back to the samples of its series."""

import math
from typing import Any

import numpy as np

from .._base import checks
from .._base.arrays import real_array
from .._base.errors import InputError
from .._base.memory import require_memory
from .._base.types import Array

#: Spreading holds up to about this many arrays of 8-byte numbers of the result's size at once.
_WORKING_ARRAYS = 6


def to_time(saliency: Any, length: int) -> Array:
    """Take a saliency map over a field's pixels back to the samples of the series.

    Pixel (i, j) of every field relates time i to time j, so half of its value goes to each. A row
    or column stands for an equal stretch of the series, and its value is spread evenly over the
    samples of that stretch. The result therefore has the same total as the map.

    Parameters
    ----------
    saliency : array of shape (..., S, S)
        Any values over the pixels, such as gradients or a class activation map. S need not be the
        side of the images, so a network's coarse last layer needs no resizing. Signs are kept:
        pass `abs(saliency)` for importance alone. Masked pixels count as zero.
    length : int
        The number of samples in the series.

    Returns
    -------
    ndarray of shape (..., length), as float64

    Examples
    --------
    >>> import gramfield as gf
    >>> saliency = [[0, 0, 8], [0, 0, 0], [0, 0, 0]]  # the first third against the last
    >>> gf.to_time(saliency, 6).tolist()
    [2.0, 2.0, 0.0, 0.0, 2.0, 2.0]
    """
    maps = np.ma.filled(real_array(saliency, "saliency"), 0)
    length = checks.count("length", length)
    if maps.ndim < 2 or maps.shape[-2] != maps.shape[-1] or maps.shape[-1] == 0:
        raise InputError(
            f"saliency must be square in its last two axes, (..., S, S), but has the shape "
            f"{maps.shape}. If its channels come last, move them forward"
        )
    values = max(math.prod(maps.shape[:-2]), 1) * length
    require_memory(
        8 * _WORKING_ARRAYS * values, f"a result of {values:,} values", "pass fewer maps"
    )
    with np.errstate(over="ignore", invalid="ignore"):
        by_row = maps.sum(axis=-1, dtype=np.float64)
        by_column = maps.sum(axis=-2, dtype=np.float64)
        over_time = _spread(by_row / 2 + by_column / 2, length)
    if not np.isfinite(over_time).all():
        raise _not_finite(maps)
    return over_time


def _not_finite(maps: Array) -> InputError:
    is_bad = ~np.isfinite(maps)
    if not is_bad.any():
        return InputError("saliency is too large to be summed: scale it down")
    place = tuple(map(int, np.unravel_index(is_bad.argmax(), maps.shape)))
    return InputError(f"saliency must be finite, but has {maps[place]} at the index {place}")


def _spread(values: Array, length: int) -> Array:
    """Share out the values of equal stretches between `length` samples, by their overlap."""
    # Time is counted in ticks, so that every edge is a whole number: a sample lasts `side` ticks,
    # and a stretch `length`. Between two edges lies a piece of one stretch and of one sample.
    side = values.shape[-1]
    sample_starts = np.arange(length) * side
    edges = np.union1d(sample_starts, np.arange(side + 1) * length)
    pieces = values[..., edges[:-1] // length] * (np.diff(edges) / length)
    return np.add.reduceat(pieces, np.searchsorted(edges, sample_starts), axis=-1)
