"""Where the windows of an unbroken stretch of samples lie."""

from typing import NamedTuple

import numpy as np

from .._base.types import Array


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

    def starts(self, begin: int, end: int) -> Array:
        """Return the first sample of each window of the stretch from `begin` up to `end`."""
        return np.arange(begin, begin + self.count_in(end - begin) * self.hop, self.hop)
