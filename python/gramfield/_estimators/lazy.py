"""Dask arrays as the input of an estimator. Nothing here imports Dask until it is given one."""

import functools
import math
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _core
from .._base.arrays import FLOAT32, FLOAT64, is_instance, is_single, real_array, to_floats
from .._base.batch import refuse_empty
from .._base.errors import InputError
from .._base.types import Array

#: An array smaller than this is computed into memory, and a larger one into a temporary file.
_MOST_BYTES_IN_MEMORY = 1 << 25


def is_dask(X: Any) -> bool:
    """Return whether `X` is a Dask array."""
    return type(X) is not np.ndarray and is_instance(X, "dask.array", "Array")


def map_series(
    function: Callable[[Array], Array], X: Any, row_shape: tuple[int, ...], dtype: Any
) -> Any:
    """Apply a function of batches lazily. It gives a result of `row_shape` for each series."""
    X = _with_whole_series(X)
    compute = functools.partial(_compute_chunk, function, row_shape, dtype)
    return X.map_blocks(
        compute,
        drop_axis=range(1, X.ndim),
        new_axis=range(1, 1 + len(row_shape)),
        chunks=(X.chunks[0], *row_shape),
        meta=np.empty((0,) * (1 + len(row_shape)), dtype),
    )


def _compute_chunk(
    function: Callable[[Array], Array],
    row_shape: tuple[int, ...],
    dtype: Any,
    chunk: Array,
    block_info: Any = None,
) -> Array:
    if len(chunk) == 0:
        return np.empty((0, *row_shape), dtype)
    try:
        return function(chunk)
    except InputError as error:
        first, _ = block_info[0]["array-location"][0]
        if math.isnan(first):
            error.add_note(
                f"The series is counted within chunk {block_info[0]['chunk-location'][0]}."
            )
            raise
        raise error.shifted(series=int(first)) from None


def stored(X: Any) -> Any:
    """Return a Dask array's values, to be read in any order, and any other `X` as it is.

    Each chunk is computed once. A large array goes to a temporary file, which is mapped and
    vanishes with the result.
    """
    if not is_dask(X):
        return X
    if X.ndim not in (2, 3) or X.nbytes <= _MOST_BYTES_IN_MEMORY:
        return X.compute()
    X = _with_whole_series(X)
    dtype = FLOAT32 if is_single(X.dtype) else FLOAT64
    count = 0
    with tempfile.TemporaryFile() as file:
        for chunk in _computed_chunks(X):
            file.write(np.ascontiguousarray(to_floats(real_array(chunk)), dtype).data)
            count += len(chunk)
        file.flush()
        shape = (count, *X.shape[1:])
        refuse_empty(shape)
        return np.memmap(file, dtype, "r", shape=shape)


def _computed_chunks(X: Any) -> Iterator[Array]:
    import dask

    chunks = X.to_delayed().ravel()
    at_once = _core.cores()
    for first in range(0, len(chunks), at_once):
        yield from dask.compute(*chunks[first : first + at_once])


def _with_whole_series(X: Any) -> Any:
    """Return `X` in chunks that are cut only between series."""
    real_array(np.empty(0, X.dtype))
    if any(math.isnan(length) for length in X.shape[1:]):
        raise InputError("the length of X's series is unknown: call X.compute_chunk_sizes() first")
    return X.rechunk(dict.fromkeys(range(1, X.ndim), -1))
