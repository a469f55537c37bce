"""Dense products whose rounding does not depend on the number of threads."""

import contextlib
import functools
import os
import threading
from collections.abc import Iterator

import numpy as np
from threadpoolctl import ThreadpoolController

from .. import _core
from .._base.types import Array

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


def centre(features: Array) -> tuple[Array, Array]:
    """Centre float32 features in place; return their means and standard deviations."""
    means, deviations = np.empty((2, features.shape[1]), np.float32)
    _core.centre(features, means, deviations)
    return means, deviations


def gram(rows: Array, threads: int | None, precise: bool = False) -> Array:
    """Return the inner products of float32 rows."""
    products = np.zeros((len(rows), len(rows)))
    _core.add_gram(rows, precise, products, threads)
    return products


def mix(mixture: Array, rows: Array, threads: int | None) -> Array:
    """Return ``mixture @ rows``."""
    sums = np.empty((len(mixture), rows.shape[1]))
    _core.mix(mixture, rows, sums, threads)
    return sums


def project(rows: Array, centre: Array, weights: Array, threads: int | None) -> Array:
    """Return ``(rows - centre) @ weights.T``."""
    products = np.empty((len(rows), len(weights)))
    _core.project(rows, centre, weights, products, threads)
    return products


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep LAPACK to one thread, since its rounding changes with their number."""
    with _BLAS_LOCK, _thread_pools().limit(limits=1, user_api="blas"):
        yield
