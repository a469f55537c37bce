"""Dask arrays of series: lazy results, and reading one chunk at a time.

Dask is optional, so import this module only once a Dask array has been given.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes

from .arrays import real_array
from .batch import refuse_empty
from .errors import InputError
from .types import Array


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
    X = with_known_shape(X)
    refuse_empty(X.shape)
    return X


def with_known_shape(array: da.Array) -> da.Array:
    """Return an array whose chunks have known sizes, which costs a pass if they do not."""
    if np.isnan(array.shape).any():
        # This method works in place, and the array is the caller's.
        return array.copy().compute_chunk_sizes()
    return array


def results_per_chunk(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """Return how many results of one shape fit in Dask's ``array.chunk-size``."""
    budget = parse_bytes(dask.config.get("array.chunk-size"))
    return max(1, budget // (math.prod(shape) * dtype.itemsize))


def with_series_joined(X: da.Array) -> da.Array:
    """Join the chunks that share a series. The number of series may be unknown."""
    if np.isnan(X.shape[1:]).any():
        raise InputError("the length of X's series is unknown: call X.compute_chunk_sizes() first")
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def in_whole_series(X: da.Array, result_rows: int | None = None) -> da.Array:
    """Cut a batch along its first axis alone, with no empty chunk.

    Each chunk fits in Dask's ``array.chunk-size`` if one series does, and has at most
    ``result_rows`` series. Chunks of unknown size cannot be cut, and may turn out to be empty.
    """
    if np.isnan(X.shape).any():
        return with_series_joined(X)
    most = results_per_chunk(X.shape[1:], X.dtype)
    if result_rows is not None:
        most = min(most, result_rows)
    sizes = [min(most, size - start) for size in X.chunks[0] for start in range(0, size, most)]
    return X.rechunk((tuple(sizes), *X.shape[1:]))


def chunk_starts(X: da.Array) -> list[int]:
    """Return where each chunk starts along the first axis, which is NaN after an unknown size."""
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
    """Apply a function of batches lazily.

    ``shape`` and ``dtype`` are those of the whole result. Errors count series in the whole array.
    """
    if X.ndim == 1:
        return da.from_delayed(dask.delayed(function)(X), shape, dtype)
    X = in_whole_series(X, results_per_chunk(shape[1:], dtype))
    compute = functools.partial(_compute_chunk, function, shape[1:], dtype)
    return map_chunks(compute, X, chunk_starts(X), X.chunks[0], shape, dtype)


def _compute_chunk(
    function: Callable[[Array], Array],
    row_shape: tuple[int, ...],
    dtype: np.dtype[Any],
    chunk: Array,
    first: Array,
) -> Array:
    if len(chunk) == 0:
        return np.empty((0, *row_shape), dtype)
    try:
        return function(chunk)
    except InputError as error:
        if math.isnan(first.item()):
            error.add_note("The series is counted within its chunk, whose place is unknown.")
            raise
        # With more than three axes, series are counted through all but the last two.
        series_in_a_row = math.prod(chunk.shape[1:-2])
        raise error.shifted(series=int(first.item()) * series_in_a_row) from None
