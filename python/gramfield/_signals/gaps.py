"""Holding a recorded signal's last value over its gaps."""

from typing import Any

import numpy as np

from .._base.errors import InputError
from .._base.types import Array


def hold_gaps(values: Array) -> Array:
    """Return (channels, time) with each NaN replaced by the last value before it, if any."""
    is_gap = np.isnan(values)
    if not is_gap[:, 1:].any():
        return values
    latest = np.maximum.accumulate(np.where(is_gap, 0, np.arange(values.shape[1])), axis=1)
    return np.take_along_axis(values, latest, axis=1)


def with_nan_for_gaps(values: Array) -> Array:
    """Return a plain array in which masked values are NaN."""
    if not hasattr(values, "mask"):
        return np.asarray(values)
    return np.where(np.ma.getmaskarray(values), np.nan, np.ma.getdata(values))


def read_stretch(signal: Any, time: slice) -> Array:
    """Return a stretch of a NumPy or Dask signal in memory, with its mask if it has one."""
    stretch = signal[:, time]
    return stretch if isinstance(stretch, np.ndarray) else stretch.compute()


class HeldSignal:
    """Reads a signal with its gaps held. No read may start before an earlier one did."""

    def __init__(self, signal: Any) -> None:
        self._signal = signal
        #: The start of the last read, and each channel's last value before it.
        self._start = 0
        self._last_values = np.full((len(signal), 1), np.nan)

    def read(self, time: slice) -> Array:
        """Return a stretch of time, as (channels, time)."""
        unread = with_nan_for_gaps(read_stretch(self._signal, slice(self._start, time.stop)))
        skipped = time.start - self._start
        self._start = time.start
        if unread.dtype.kind != "f":  # Integers have no gaps.
            return unread[:, skipped:]
        held = hold_gaps(np.hstack([self._last_values, unread]))
        self._last_values = held[:, [skipped]]
        values = held[:, 1 + skipped :]

        is_unfilled = np.isnan(values[:, 0])
        if is_unfilled.any():
            channel = int(is_unfilled.argmax())
            advice = "there is no earlier sample to hold"
            raise InputError.at_place("NaN", advice, channel=channel, position=time.start)
        return values
