"""Lazy images of a Dask signal's windows."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from .._base.arrays import real_array
from .._base.dask import check_source, map_chunks, results_per_chunk, with_known_shape
from .._base.errors import InputError
from .._base.types import Array
from .cutting import Cut, hold_gaps, with_nan_for_gaps

#: A task reads at least this many windows' length, so that little of it is read by the next too.
_WINDOWS_PER_TASK = 4


def as_lazy_signal(signal: da.Array) -> da.Array:
    """Return a Dask signal as (channels, time), in chunks of known length, none of them empty."""
    if signal.ndim not in (1, 2):
        raise InputError(f"a signal must be (time,) or (channels, time), got shape {signal.shape}")
    real_array(np.empty(0, signal.dtype), "the signal")
    # Where a window lies depends on every chunk before it.
    signal = with_known_shape(signal)
    if signal.ndim == 1:
        signal = signal[None]
    if signal.size == 0:
        return signal
    return signal.rechunk((-1, tuple(length for length in signal.chunks[1] if length)))


def map_windows(
    draw: Callable[[Array, Array], Array],
    signal: da.Array,
    cut: Cut,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    out: Any,
) -> da.Array:
    """Return frames of `shape` lazily. Each call of `draw` gets all that its frames cover."""
    check_source(signal, out)
    if shape[0] == 0:
        return da.empty(shape, dtype=dtype)
    longest_input = max(*signal.chunks[1], _WINDOWS_PER_TASK * cut.window)
    most = min(results_per_chunk(shape[1:], dtype), cut.count_in(longest_input))
    firsts = range(0, shape[0], most)
    counts = [min(most, shape[0] - first) for first in firsts]
    times = [cut.samples(first, first + count) for first, count in zip(firsts, counts, strict=True)]
    # One chunk a task, with time first, since `map_chunks` cuts along the first axis.
    inputs = da.concatenate([signal[:, time].rechunk(-1).T for time in times])
    positions = [time.start for time in times]
    return map_chunks(draw, inputs, positions, counts, shape, dtype)


def hold_lazily(signal: da.Array) -> da.Array:
    """Carry the last value over gaps, across the borders of chunks too."""
    plain = signal.map_blocks(with_nan_for_gaps)
    if plain.dtype.kind != "f":
        return plain
    return da.reductions.cumreduction(
        _hold_within_chunk, _hold_from_earlier_chunks, np.nan, plain, axis=1, dtype=plain.dtype
    )


def _hold_within_chunk(chunk: Array, axis: int, dtype: Any = None) -> Array:
    return hold_gaps(chunk)


def _hold_from_earlier_chunks(last_values: Array, chunk: Array) -> Array:
    return hold_gaps(chunk, last_values)
