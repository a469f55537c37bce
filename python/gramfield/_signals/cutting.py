"""Where the windows of an unbroken stretch of samples lie, and how its gaps are held."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .. import _core
from .._base import checks
from .._base.errors import option, warn_caller
from .._base.types import Array

#: Up to this share of the rows may be lost, or come at another rate, without a warning.
TOLERATED_SHARE = 0.05


class Cut(NamedTuple):
    """Windows of `window` samples, of which number k starts at the sample `k * hop`."""

    window: int
    hop: int

    def count_in(self, length: int) -> int:
        """Return how many whole windows fit in `length` samples."""
        return max(0, (length - self.window) // self.hop + 1)

    def samples(self, first: int, stop: int) -> slice:
        """Return the samples that the windows from `first` up to, but not with, `stop` cover."""
        return slice(first * self.hop, (stop - 1) * self.hop + self.window)

    def left_over(self, lengths: Any) -> Any:
        """Return how many samples at the end of a stretch, or of each of several, no window has."""
        return np.where(lengths < self.window, lengths, (lengths - self.window) % self.hop)

    def starts(self, begin: int, end: int) -> Array:
        """Return the first sample of each window of the stretch from `begin` up to `end`."""
        return np.arange(begin, begin + self.count_in(end - begin) * self.hop, self.hop)


def warn_of_unused(
    n_unused: int, total: str, n_short: int, window: int, has_holes: bool, first_id: Any = None
) -> None:
    """Say how many rows are in no window. `total` says of how many, as in "1,000 rows"."""
    message = f"{n_unused:,} of {total} are in no window"
    if n_short:
        stretches = (
            "1 unbroken stretch is" if n_short == 1 else f"{n_short:,} unbroken stretches are"
        )
        message += f": {stretches} shorter than a window ({window:,} rows)"
        if first_id is not None:
            message += f", {'in' if n_short == 1 else 'the first in'} recording {first_id}"
        message += ", and any other rows are left over at a stretch's end"
    else:
        message += ": they are left over at the end of an unbroken stretch"
    if has_holes:
        message += f". Pass a longer {option('max_gap')} to let windows span the holes"
    warn_caller(message)


def check_cut(window: Any, hop: Any) -> Cut:
    """Check the options `window` and `hop`, as numbers of samples."""
    return Cut(
        window=checks.count("window", window, most=_core.MAX_WINDOW),
        hop=checks.count("hop", hop, most=_core.MAX_HOP),
    )


def view_windows(samples: Array, cut: Cut) -> Array:
    """Return the windows of (channels, time) as (windows, channels, window), without a copy."""
    if samples.shape[1] == cut.window:  # A live signal's usual case, and 50 times as quick.
        return samples[None]
    return sliding_window_view(samples, cut.window, axis=1)[:, :: cut.hop].swapaxes(0, 1)


def holds(missing: Any) -> bool:
    """Check a signal's option `missing`, and return whether NaN repeats the last value."""
    return checks.choice("missing", missing, ("raise", "hold")) == "hold"


def hold_gaps(values: Array, before: Array | None = None) -> Array:
    """Return (channels, time) with each gap filled by the last value before it, if there is one.

    To go on from earlier samples, give each channel's last value as `before`, (channels, 1).
    """
    values = with_nan_for_gaps(values)
    if not np.isnan(values).any():
        return values
    held = values.astype(np.float64, order="C")
    for channel, samples in enumerate(held):
        _core.hold_gaps(samples, np.nan if before is None else before[channel, 0])
    return held.astype(values.dtype, copy=False)


def with_nan_for_gaps(values: Array) -> Array:
    """Return a plain array in which masked values are NaN."""
    if not hasattr(values, "mask"):
        return np.asarray(values)
    return np.where(np.ma.getmaskarray(values), np.nan, np.ma.getdata(values))
