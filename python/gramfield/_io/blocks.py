"""Reading a Dask array in order, a block at a time, and each of its chunks once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.types import Array
from .._signals.cutting import Cut
from .._signals.gaps import hold_gaps, with_nan_for_gaps

#: Smaller chunks are computed together, since each call to Dask's scheduler costs milliseconds.
_LEAST_BLOCK_BYTES = 1 << 21

#: An array that is chunked along other axes alone is cut to about this size, which is twice
#: Dask's default for a chunk. Only then is a chunk read more than once.
_MOST_BLOCK_BYTES = 1 << 28


def computed_blocks(array: Any, axis: int) -> Iterator[tuple[int, Array]]:
    """Yield a Dask array cut along `axis`: where each block starts, and its values."""
    step_bytes = array.nbytes // array.shape[axis]
    most_steps = max(1, _MOST_BLOCK_BYTES // step_bytes)
    start = 0
    for stop in np.cumsum(array.chunks[axis]).tolist():
        if (stop - start) * step_bytes < _LEAST_BLOCK_BYTES and stop < array.shape[axis]:
            continue
        for first in range(start, stop, most_steps):
            steps = slice(first, min(first + most_steps, stop))
            yield first, array[(slice(None),) * axis + (steps,)].compute()
        start = stop


def stretches(signal: Any, cut: Cut, hold: bool) -> Iterator[tuple[int, Array]]:
    """Yield runs of a Dask signal, (channels, time), whose windows in turn are the signal's.

    Each comes with the number of its first sample. With `hold`, gaps are filled first, since
    the value to carry over one may lie in an earlier block.
    """
    kept = None
    next_window = 0
    for first, block in computed_blocks(signal, axis=1):
        samples = with_nan_for_gaps(block)
        if kept is not None:
            samples = np.hstack([kept, samples])
        if hold:
            samples = hold_gaps(samples)
        end = first + block.shape[1]
        begin = end - samples.shape[1]
        n_windows = cut.count_in(end)
        if n_windows > next_window:
            start = next_window * cut.hop
            yield start, samples[:, start - begin :]
            next_window = n_windows
        # The last sample is always kept, to be carried over a gap that follows it.
        kept = samples[:, min(next_window * cut.hop, end - 1) - begin :].copy()
