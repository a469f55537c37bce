"""Lazy results for Dask arrays."""

import functools
import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from ._input import real_array, to_floats
from ._types import Array

if TYPE_CHECKING:
    from ._windows import Windows


def _check(source: Any, out: Any) -> None:
    if out is not None:
        raise ValueError(
            "a Dask array gives a lazy result, so it takes no out; see dask.array.store"
        )
    real_array(np.empty(0, source.dtype))


def _results_per_chunk(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """Size chunks for the output, which is far larger than the input."""
    budget = parse_bytes(dask.config.get("array.chunk-size"))
    return max(1, budget // (math.prod(shape) * dtype.itemsize))


def _compute(eager: Callable[[Array], Array], noun: str, values: Array, first: Array) -> Array:
    """Run on one chunk, and number the place in any error as in the whole array."""
    try:
        return eager(values)
    except ValueError as error:
        message = re.sub(rf"(?<={noun} )\d+", lambda n: str(int(n[0]) + first.item()), str(error))
        raise ValueError(message) from None


def _map(
    compute: Callable[..., Array],
    source: Any,
    firsts: Any,
    sizes: Any,
    shape: tuple[int, ...],
    dtype: Any,
) -> Any:
    """Map chunks of ``source``, cut along its first axis, to chunks of ``sizes`` results."""
    inputs, outputs = range(1, source.ndim), range(source.ndim, source.ndim + len(shape) - 1)
    return da.blockwise(
        compute, (0, *outputs),
        source, (0, *inputs),
        da.from_array(np.asarray(firsts), chunks=1), (0,),
        new_axes=dict(zip(outputs, shape[1:], strict=True)),
        adjust_chunks={0: tuple(sizes)},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0,) * len(shape), dtype),
    )  # fmt: skip


def map_series(
    eager: Callable[[Array], Array], X: Any, shape: tuple[int, ...], dtype: np.dtype[Any], out: Any
) -> Any:
    """Apply a function of batches lazily; ``shape`` is that of its whole result."""
    _check(X, out)
    if X.ndim == 1:
        return da.from_delayed(dask.delayed(eager)(X), shape, dtype)
    most = _results_per_chunk(shape[1:], dtype)
    sizes = [min(most, size - start) for size in X.chunks[0] for start in range(0, size, most)]
    X = X.rechunk((tuple(sizes), *X.shape[1:]))
    compute = functools.partial(_compute, eager, "series")
    return _map(compute, X, np.cumsum([0, *sizes[:-1]]), sizes, shape, dtype)


def _hold_lazily(signal: Any) -> Any:
    """Carry the last value over gaps, across chunk borders too."""
    from ._windows import hold_gaps

    return da.reductions.cumreduction(
        lambda block, axis, dtype=None: hold_gaps(block),
        lambda before, block: np.where(np.isnan(block), before, block),
        np.nan,
        signal.map_blocks(lambda block: to_floats(block).astype(np.float64), dtype=np.float64),
        axis=1,
        dtype=np.float64,
    )


def map_windows(eager: Callable[[Array], Array], windows: "Windows", out: Any) -> Any:
    """Encode a signal's windows lazily. Each chunk gets all the samples that its frames cover."""
    signal: Any = windows.signal
    _check(signal, out)
    if windows.count == 0:
        return da.empty(windows.shape, dtype=windows.dtype)
    signal = signal.rechunk({0: -1})
    if windows.hold:
        signal = _hold_lazily(signal)
    longest_input = max(1, max(*signal.chunks[1], 4 * windows.window) // windows.hop)
    most = min(_results_per_chunk(windows.shape[1:], windows.dtype), longest_input)
    starts = range(0, windows.count, most)
    times = [windows.samples(slice(start, start + most)) for start in starts]
    stretches = da.concatenate([signal[:, time].rechunk(-1).T for time in times])
    compute = functools.partial(_compute, lambda values: eager(values.T), "position")
    sizes = [min(most, windows.count - start) for start in starts]
    return _map(
        compute, stretches, [time.start for time in times], sizes, windows.shape, windows.dtype
    )
