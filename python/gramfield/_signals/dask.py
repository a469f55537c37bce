"""Lazy images of a Dask signal's windows."""

import functools
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from .._base.arrays import to_floats
from .._base.types import Array
from .._fields.dask import check_source, compute_chunk, map_chunks, results_per_chunk
from .gaps import hold_gaps


def _hold_lazily(signal: Any) -> Any:
    """Carry the last value over gaps, across chunk borders too."""
    return da.reductions.cumreduction(
        lambda block, axis, dtype=None: hold_gaps(block),
        lambda before, block: np.where(np.isnan(block), before, block),
        np.nan,
        signal.map_blocks(lambda block: to_floats(block).astype(np.float64), dtype=np.float64),
        axis=1,
        dtype=np.float64,
    )


def map_windows(eager: Callable[[Array], Array], windows: Any, out: Any) -> Any:
    """Encode a signal's windows lazily. Each chunk gets all the samples that its frames cover."""
    signal: Any = windows.signal
    check_source(signal, out)
    if windows.count == 0:
        return da.empty(windows.shape, dtype=windows.dtype)
    signal = signal.rechunk({0: -1})
    if windows.hold:
        signal = _hold_lazily(signal)
    longest_input = max(1, max(*signal.chunks[1], 4 * windows.window) // windows.hop)
    most = min(results_per_chunk(windows.shape[1:], windows.dtype), longest_input)
    starts = range(0, windows.count, most)
    times = [windows.samples(slice(start, start + most)) for start in starts]
    stretches = da.concatenate([signal[:, time].rechunk(-1).T for time in times])
    compute = functools.partial(compute_chunk, lambda values: eager(values.T), "position")
    sizes = [min(most, windows.count - start) for start in starts]
    return map_chunks(
        compute, stretches, [time.start for time in times], sizes, windows.shape, windows.dtype
    )
