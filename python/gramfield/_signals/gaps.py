"""Holding a signal's last value over its gaps."""

import numpy as np

from .._base.types import Array


def hold_gaps(values: Array) -> Array:
    """Return (channels, time) with each NaN replaced by the last value before it, if any."""
    is_gap = np.isnan(values)
    if not is_gap[:, 1:].any():
        return values
    latest = np.maximum.accumulate(np.where(is_gap, 0, np.arange(values.shape[1])), axis=1)
    return np.take_along_axis(values, latest, axis=1)
