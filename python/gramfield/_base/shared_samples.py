"""Windows that share their samples."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .memory import allocate
from .types import Array

#: Windows are gathered about this many values at a time, so that the work stays in the cache.
_GATHERED_VALUES = 1 << 16

#: A model takes samples whose step is within this share of its own as they are. A step that is
#: judged from a pipe's first few rows carries their jitter, so the share is generous.
_RATE_TOLERANCE = 0.1


def is_other_rate(step: float | None, fitted: float | None) -> bool:
    """Return whether samples are known to come at another rate than a model was fitted on."""
    return step is not None and fitted is not None and abs(step / fitted - 1) > _RATE_TOLERANCE


class Windowing(NamedTuple):
    """How windows were cut. A model keeps this, to cut a new recording in the same way."""

    #: The samples in a window, and from the start of one to the start of the next.
    window: int
    hop: int
    #: The seconds from one sample to the next, or None where there is no clock.
    step: float | None = None
    #: The samples a second that the recordings were resampled to, or None if they were not.
    rate: float | None = None


class SharedSamples:
    """Stands for an array (windows, channels, time), but holds each sample only once.

    A slice or an array of indices gives windows over the same samples, and `np.asarray` copies
    them out.
    """

    ndim = 3

    def __init__(self, samples: Array, starts: Array, length: int) -> None:
        #: (channels, time), and the position along it at which each window starts.
        self.samples = samples
        self.starts = starts
        self.shape = (len(starts), len(samples), length)
        self.dtype = samples.dtype

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> Any:
        starts = self.starts[rows]
        length = self.shape[2]
        if np.ndim(starts) == 0:
            return self.samples[:, starts : starts + length]
        return SharedSamples(self.samples, starts, length)

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("windows share their samples, so an array of them must be a copy")
        advice = "take some of the windows at a time, or pass them as they are"
        windows = allocate(self.shape, self.dtype if dtype is None else np.dtype(dtype), advice)
        if len(self) == 0:
            return windows
        every_window = self._every_window()
        count = max(1, _GATHERED_VALUES // windows[0].size)
        for first in range(0, len(self), count):
            windows[first : first + count] = every_window[self.starts[first : first + count]]
        return windows

    def for_reading(self) -> "Array | SharedSamples":
        """Return evenly spaced windows as a read-only view, which saves copying them."""
        hops = np.diff(self.starts)
        if len(hops) == 0 or hops[0] <= 0 or (hops != hops[0]).any():
            return self
        return self._every_window()[self.starts[0] : self.starts[-1] + 1 : hops[0]]

    def _every_window(self) -> Array:
        return sliding_window_view(self.samples, self.shape[2], axis=1).transpose(1, 0, 2)
