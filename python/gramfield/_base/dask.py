"""Dask arrays: lazy results, and reading an array in order, a few chunks at a time.

Dask is optional and slow to import, so each function imports it only when it has a Dask array.
"""

import functools
import itertools
import math
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .arrays import FLOAT32, FLOAT64, is_dask, is_single, real_array, to_floats
from .batch import refuse_empty
from .errors import InputError
from .types import Array

DaskArray: TypeAlias = Any

#: Smaller chunks are read together, since each call to Dask's scheduler costs milliseconds.
_LEAST_READ_BYTES = 1 << 21

#: A smaller array is stored in memory, and a larger one in a temporary file.
_MOST_BYTES_IN_MEMORY = 1 << 25


def check_source(source: DaskArray, out: Any = None) -> None:
    """Refuse values that are not real numbers, and an ``out``, which a lazy result cannot fill."""
    if out is not None:
        raise InputError(
            "a Dask array gives a lazy result, so it takes no out; see dask.array.store",
            option="out",
        )
    real_array(np.empty(0, source.dtype))


def as_lazy_batch(X: DaskArray, out: Any = None) -> DaskArray:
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


def with_known_shape(array: DaskArray) -> DaskArray:
    """Return an array whose chunks have known sizes, which costs a pass if they do not."""
    if np.isnan(array.shape).any():
        # This method works in place, and the array is the caller's.
        return array.copy().compute_chunk_sizes()
    return array


def results_per_chunk(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """Return how many results of one shape fit in Dask's ``array.chunk-size``."""
    import dask

    budget = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    return max(1, budget // (math.prod(shape) * dtype.itemsize))


def with_series_joined(X: DaskArray) -> DaskArray:
    """Join the chunks that share a series. The number of series may be unknown."""
    if np.isnan(X.shape[1:]).any():
        raise InputError("the length of X's series is unknown: call X.compute_chunk_sizes() first")
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))


def in_whole_series(X: DaskArray, result_rows: int | None = None) -> DaskArray:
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


def chunk_starts(X: DaskArray) -> list[int]:
    """Return where each chunk starts along the first axis, which is NaN after an unknown size."""
    return list(itertools.accumulate(X.chunks[0][:-1], initial=0))


def read_chunks(array: DaskArray, axis: int = 0) -> Iterator[tuple[int, Array]]:
    """Compute an array in order along `axis`. Yield where each part starts, and its values.

    No part is empty, and each is whole along the other axes. A chunk is computed only once,
    unless its part would be over twice Dask's ``array.chunk-size``, and has to be cut.
    """
    import dask

    parts, at_once = _parts_to_read(array, axis)
    # Slicing the graph once is much quicker than indexing the array for each part.
    tasks = parts.to_delayed().ravel()
    start = 0
    for first_task in range(0, len(tasks), at_once):
        for values in dask.compute(*tasks[first_task : first_task + at_once]):
            if values.shape[axis] > 0:
                yield start, values
            start += values.shape[axis]


def _parts_to_read(array: DaskArray, axis: int) -> tuple[DaskArray, int]:
    """Return the array with one chunk for each part, and how many parts to compute at once."""
    if np.isnan(array.shape).any():  # A filter has left an unknown number of series in each chunk.
        return with_series_joined(array), _core.cores()
    step_shape = array.shape[:axis] + array.shape[axis + 1 :]
    step_bytes = math.prod(step_shape) * array.dtype.itemsize
    most_steps = 2 * results_per_chunk(step_shape, array.dtype)
    sizes = []
    start = 0
    for stop in itertools.accumulate(array.chunks[axis]):
        if (stop - start) * step_bytes >= _LEAST_READ_BYTES or stop == array.shape[axis]:
            sizes += [min(most_steps, stop - first) for first in range(start, stop, most_steps)]
            start = stop
    chunks = [*step_shape[:axis], tuple(sizes), *step_shape[axis:]]
    return array.rechunk(tuple(chunks)), min(_core.cores(), most_steps // max(sizes))


def stored(X: Any) -> Any:
    """Return a Dask array's values, to be read in any order, and any other `X` as it is.

    A large array goes to a temporary file, which is mapped and vanishes with the result.
    """
    if not is_dask(X):
        return X
    if X.ndim not in (2, 3) or X.nbytes <= _MOST_BYTES_IN_MEMORY:
        return X.compute()
    dtype = FLOAT32 if is_single(X.dtype) else FLOAT64
    count = 0
    with tempfile.TemporaryFile() as file:
        for _, values in read_chunks(X):
            file.write(np.ascontiguousarray(to_floats(real_array(values)), dtype).data)
            count += len(values)
        file.flush()
        shape = (count, *X.shape[1:])
        refuse_empty(shape)
        return np.memmap(file, dtype, "r", shape=shape)


def map_chunks(
    compute: Callable[[Array, Array], Array],
    source: DaskArray,
    firsts: Sequence[int],
    sizes: Sequence[int],
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
) -> DaskArray:
    """Map the chunks of ``source``, cut along its first axis, to a result of the given shape.

    ``compute`` gets a chunk and, as an array of one number, its entry of ``firsts``. It returns
    as many results as the chunk's entry of ``sizes``.
    """
    import dask.array as da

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
    function: Callable[[Array], Array], X: DaskArray, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> Any:
    """Apply a function of batches lazily.

    ``shape`` and ``dtype`` are those of the whole result. Errors count series in the whole array.
    """
    import dask
    import dask.array as da

    if X.ndim == 1:
        return da.from_delayed(dask.delayed(function)(X), shape, dtype)
    X = in_whole_series(X, results_per_chunk(shape[1:], dtype))
    compute = functools.partial(_compute_chunk, function, shape[1:], dtype)
    return map_chunks(compute, X, chunk_starts(X), X.chunks[0], shape, dtype)


def map_rows(
    function: Callable[[Array], Array], X: DaskArray, row_shape: tuple[int, ...], dtype: Any
) -> DaskArray:
    """Apply a model's method lazily. It gives a result of `row_shape` for each series.

    The results are small, so the number of series may stay unknown.
    """
    check_source(X)
    refuse_empty(X.shape)
    return map_series(function, X, (X.shape[0], *row_shape), np.dtype(dtype))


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
