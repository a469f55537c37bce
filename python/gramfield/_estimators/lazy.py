"""Dask arrays as the input of an estimator. Nothing here imports Dask until it is given one."""

import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import _core
from .._base.arrays import FLOAT32, FLOAT64, is_dask, is_single, real_array, to_floats
from .._base.batch import refuse_empty
from .._base.types import Array

#: An array smaller than this is computed into memory, and a larger one into a temporary file.
_MOST_BYTES_IN_MEMORY = 1 << 25


def map_series(
    function: Callable[[Array], Array], X: Any, row_shape: tuple[int, ...], dtype: Any
) -> Any:
    """Apply a function of batches lazily. It gives a result of `row_shape` for each series."""
    from .._base import dask

    dask.check_source(X)
    refuse_empty(X.shape)
    return dask.map_series(function, X, (X.shape[0], *row_shape), np.dtype(dtype))


def stored(X: Any) -> Any:
    """Return a Dask array's values, to be read in any order, and any other `X` as it is.

    Each chunk is computed once. A large array goes to a temporary file, which is mapped and
    vanishes with the result.
    """
    if not is_dask(X):
        return X
    if X.ndim not in (2, 3) or X.nbytes <= _MOST_BYTES_IN_MEMORY:
        return X.compute()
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
    """Yield the series of `X` in order, and compute as many chunks at once as there are cores."""
    import dask

    from .._base.dask import with_series_joined

    chunks = with_series_joined(X).to_delayed().ravel()
    at_once = _core.cores()
    for first in range(0, len(chunks), at_once):
        yield from dask.compute(*chunks[first : first + at_once])
