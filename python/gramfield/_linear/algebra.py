"""Dense products whose rounding does not depend on the number of threads."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

from .. import _core
from .._base.types import Array

#: A little more than the 32 MiB that SciPy's OpenBLAS asks for.
_WORK_BUFFER_BYTES = 40 << 20

#: The limit is the whole process's, so two threads that set it at once would leave it set.
_BLAS_LOCK = threading.RLock()

# A child would inherit a held lock, and the limit, without the thread that lifts them. So a fork
# waits until no other thread is inside LAPACK.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_BLAS_LOCK.acquire,
        after_in_parent=_BLAS_LOCK.release,
        after_in_child=_BLAS_LOCK.release,
    )


def moments(rows: Array, threads: int | None) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column of float32 rows."""
    means, deviations = np.empty((2, rows.shape[1]), np.float32)
    _core.column_moments(rows, means, deviations, threads)
    return means, deviations


def centre(rows: Array) -> tuple[Array, Array]:
    """Centre float32 rows in place, and return the columns' means and standard deviations."""
    means, deviations = moments(rows, threads=1)
    rows -= means
    return means, deviations


def standardise(rows: Array, means: Array, scale: Array, threads: int | None) -> Array:
    """Turn float32 rows into `(rows - means) * scale`, and return their new squared lengths."""
    squared_lengths = np.empty(len(rows))
    _core.standardise_rows(rows, means, scale, squared_lengths, threads)
    return squared_lengths


def gram(rows: Array, threads: int | None, precise: bool = False) -> Array:
    """Return the inner products of float32 rows, which are rounded to 16 bits unless `precise`."""
    products = np.zeros((len(rows), len(rows)))
    if precise:
        _core.add_precise_gram(rows, products, threads)
    else:
        _core.add_gram(rows, rows.shape[1], products, threads)
    return products


def mix(coefficients: Array, rows: Array, threads: int | None) -> Array:
    """Return `coefficients @ rows` in double precision, for float32 rows."""
    sums = np.empty((len(coefficients), rows.shape[1]))
    _core.combine_rows(coefficients, rows, sums, threads)
    return sums


def project(rows: Array, weights: Array, threads: int | None) -> Array:
    """Return `rows @ weights.T`, for float32 rows and weights."""
    products = np.empty((len(rows), len(weights)))
    _core.project(rows, weights, weights.shape[1], products, threads)
    return products


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@functools.cache
def _claim_work_buffer() -> None:
    """Make LAPACK take its work buffer now, or raise `MemoryError`.

    OpenBLAS maps one at its first call and keeps it. If it cannot, it tries again for ever.
    """
    np.empty(_WORK_BUFFER_BYTES, np.uint8)
    lapack.dpotrf(np.eye(2))


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep LAPACK to one thread, since its rounding changes with their number."""
    with _BLAS_LOCK, _thread_pools().limit(limits=1, user_api="blas"):
        _claim_work_buffer()
        yield
