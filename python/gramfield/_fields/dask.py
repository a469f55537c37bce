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

from .._base.arrays import real_array
from .._base.types import Array

if TYPE_CHECKING:
    pass


def check_source(source: Any, out: Any) -> None:
    if out is not None:
        raise ValueError(
            "a Dask array gives a lazy result, so it takes no out; see dask.array.store"
        )
    real_array(np.empty(0, source.dtype))


def results_per_chunk(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """Size chunks for the output, which is far larger than the input."""
    budget = parse_bytes(dask.config.get("array.chunk-size"))
    return max(1, budget // (math.prod(shape) * dtype.itemsize))


def compute_chunk(eager: Callable[[Array], Array], noun: str, values: Array, first: Array) -> Array:
    """Run on one chunk, and number the place in any error as in the whole array."""
    try:
        return eager(values)
    except ValueError as error:
        message = re.sub(rf"(?<={noun} )\d+", lambda n: str(int(n[0]) + first.item()), str(error))
        raise ValueError(message) from None


def map_chunks(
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
    check_source(X, out)
    if X.ndim == 1:
        return da.from_delayed(dask.delayed(eager)(X), shape, dtype)
    most = results_per_chunk(shape[1:], dtype)
    sizes = [min(most, size - start) for size in X.chunks[0] for start in range(0, size, most)]
    X = X.rechunk((tuple(sizes), *X.shape[1:]))
    compute = functools.partial(compute_chunk, eager, "series")
    return map_chunks(compute, X, np.cumsum([0, *sizes[:-1]]), sizes, shape, dtype)
