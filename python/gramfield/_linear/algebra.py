"""Dense products whose rounding does not depend on the number of threads."""

import numpy as np

from .. import _core
from .._base.types import Array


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
