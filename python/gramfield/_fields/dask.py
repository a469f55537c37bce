"""Dask arrays of series: lazy results, and reading one chunk at a time."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from .._base.arrays import real_array
from .._base.batch import refuse_empty
from .._base.errors import InputError
from .._base.types import Array


def check_source(source: da.Array, out: Any = None) -> None:
    """Refuse values that are not real numbers, and an ``out``, which a lazy result cannot fill."""
    if out is not None:
        raise InputError(
            "a Dask array gives a lazy result, so it takes no out; see dask.array.store",
            option="out",
        )
    real_array(np.empty(0, source.dtype))


def as_lazy_batch(X: da.Array, out: Any = None) -> da.Array:
    """Check a Dask array of series, and return it with a known shape.

    Chunks of unknown size, as a filter leaves them, are computed once to measure them. Only then
    can they be cut to suit their results, which may be thousands of times as large.
    """
    check_source(X, out)
    if X.ndim == 0:
        raise InputError("X must be a series or a batch of them, got a scalar")
    if np.isnan(X.shape).any():
        # This method works in place, and the array is the caller's.
        X = X.copy().compute_chunk_sizes()
    refuse_empty(X.shape)
    return X


def results_per_chunk(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """Return how many results of one shape fit in Dask's ``array.chunk-size``."""
    budget = parse_bytes(dask.config.get("array.chunk-size"))
    return max(1, budget // (math.prod(shape) * dtype.itemsize))


def in_whole_series(X: da.Array, result_rows: int | None = None) -> da.Array:
    """Cut a batch along its first axis alone, with no empty chunk.

    Each chunk fits in Dask's ``array.chunk-size`` if one series does, and has at most
    ``result_rows`` series.
    """
    most = results_per_chunk(X.shape[1:], X.dtype)
    if result_rows is not None:
        most = min(most, result_rows)
    sizes = [min(most, size - start) for size in X.chunks[0] for start in range(0, size, most)]
    return X.rechunk((tuple(sizes), *X.shape[1:]))


def chunk_starts(X: da.Array) -> list[int]:
    """Return where each chunk starts along the first axis."""
    return list(itertools.accumulate(X.chunks[0][:-1], initial=0))


def read_chunks(X: da.Array) -> Iterator[tuple[int, Array]]:
    """Compute a batch one chunk at a time. Yield the number of its first series, and its values."""
    X = in_whole_series(X)
    # Slicing the graph once is much quicker than indexing the array for each chunk.
    for first, chunk in zip(chunk_starts(X), X.to_delayed().flat, strict=True):
        yield first, chunk.compute()


def map_chunks(
    compute: Callable[[Array, Array], Array],
    source: da.Array,
    firsts: Sequence[int],
    sizes: Sequence[int],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
) -> da.Array:
    """Map the chunks of ``source``, cut along its first axis, to a result of the given shape.

    ``compute`` gets a chunk and, as an array of one number, its entry of ``firsts``. It returns
    as many results as the chunk's entry of ``sizes``.
    """
    # `blockwise` takes a label for each axis. Only the first axis is common to both sides.
    source_axes = tuple(range(1, source.ndim))
    result_axes = tuple(range(source.ndim, source.ndim + len(shape) - 1))
    return da.blockwise(
        compute,
        (0, *result_axes),
        source,
        (0, *source_axes),
        da.from_array(np.asarray(firsts), chunks=1),
        (0,),
        new_axes=dict(zip(result_axes, shape[1:], strict=True)),
        adjust_chunks={0: tuple(sizes)},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0,) * len(shape), dtype),
    )


def map_series(
    function: Callable[[Array], Array], X: da.Array, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Any:
    """Apply a function of batches lazily, to an array from `as_lazy_batch`.

    ``shape`` and ``dtype`` are those of the whole result. Errors count series in the whole array.
    """
    if X.ndim == 1:
        return da.from_delayed(dask.delayed(function)(X), shape, dtype)
    X = in_whole_series(X, results_per_chunk(shape[1:], dtype))
    compute = functools.partial(_compute_chunk, function)
    return map_chunks(compute, X, chunk_starts(X), X.chunks[0], shape, dtype)


def _compute_chunk(function: Callable[[Array], Array], chunk: Array, first: Array) -> Array:
    try:
        return function(chunk)
    except InputError as error:
        # With more than three axes, series are counted through all but the last two.
        series_in_a_row = math.prod(chunk.shape[1:-2])
        raise error.shifted(series=first.item() * series_in_a_row) from None
