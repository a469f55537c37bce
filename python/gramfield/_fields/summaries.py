"""What the fields are made from, as results of their own: segment means and transition matrices."""

import functools
from typing import Any

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT64, is_dask
from .._base.batch import interpolates
from .._base.dask import as_lazy_batch, map_series
from .._base.memory import float_dtype, prepare
from .._base.types import Array, DType, Edges, Missing, Strategy
from .._tables.inputs import as_batch
from .drawing import arrays_of, fill_from_batch
from .options import DEFAULT, image_options

#: The most means of one series: a gibibyte of float64.
_MOST_MEANS = 1 << 27


def paa(
    X: Any,
    size: int | float,
    *,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Reduce each series to the means of its segments (piecewise aggregate approximation).

    Parameters
    ----------
    X : array-like
        The series, in any form that `encode` takes.
    size : int or float
        The number of segments, or a fraction of the length. A series that is shorter than this is
        stretched by repeating its points.
    missing, out, n_jobs
        As in `encode`.
    dtype : {float64, float32} or None
        None gives float32 for float32 input, and otherwise float64.

    Returns
    -------
    ndarray
        The input's shape, with `size` in place of the length.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.paa([1, 3, 2, 6], 2)
    array([2., 4.])
    """
    interpolate = interpolates(missing)
    threads = checks.threads(n_jobs)
    if is_dask(X):
        X = as_lazy_batch(X, out)
        count = _count_means(size, X.shape[-1])
        dtype = float_dtype(dtype, X.dtype)
        reduce = functools.partial(paa, size=count, missing=missing, dtype=dtype, n_jobs=n_jobs)
        return map_series(reduce, X, (*X.shape[:-1], count), dtype)

    batch = as_batch(X)
    count = _count_means(size, batch.length)
    out = prepare(out, (*batch.shape, count), float_dtype(dtype, batch.dtype), arrays_of(batch))
    kernel = functools.partial(_core.paa, count)
    return fill_from_batch(out, batch, kernel, interpolate=interpolate, threads=threads)


def _count_means(size: Any, length: int | None) -> int:
    return checks.count("size", checks.count_or_fraction("size", size, length), most=_MOST_MEANS)


def transition_matrix(
    X: Any,
    *,
    n_bins: int = DEFAULT.n_bins,
    strategy: Strategy = DEFAULT.strategy,
    bin_edges: Edges = DEFAULT.bin_edges,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Estimate, for each series, the probability of a step from each bin to each other.

    Parameters
    ----------
    X : array-like
        The series, in any form that `encode` takes.
    n_bins, strategy, bin_edges, missing, out, n_jobs
        As in `encode`.
    dtype : {float64, float32} or None
        None gives float32 for float32 input, and otherwise float64.

    Returns
    -------
    ndarray
        `(..., Q, Q)` for an input of `(..., n)` and Q bins. Entry (a, b) is the share of the steps
        out of bin a that reach bin b. Each row sums to 1, or to 0 for a bin that is never left.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.transition_matrix([0, 1, 2, 3], n_bins=2)
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    # The matrix has no image size, and any whole number suits series of any lengths.
    options = image_options(
        fields="mtf", image_size=1, n_bins=n_bins, strategy=strategy, bin_edges=bin_edges
    )
    interpolate = interpolates(missing)
    threads = checks.threads(n_jobs)
    if is_dask(X):
        X = as_lazy_batch(X, out)
        bins = options.encoder(None, X.shape[-2] if X.ndim > 2 else 1).n_bins
        dtype = float_dtype(dtype, X.dtype)
        estimate = functools.partial(
            transition_matrix,
            n_bins=options.n_bins,
            strategy=options.strategy,
            bin_edges=options.bin_edges,
            missing=missing,
            dtype=dtype,
            n_jobs=n_jobs,
        )
        return map_series(estimate, X, (*X.shape[:-1], bins, bins), dtype)

    batch = as_batch(X)
    encoder = options.encoder(None, batch.channels)
    shape = (*batch.shape, encoder.n_bins, encoder.n_bins)
    return fill_from_batch(
        prepare(out, shape, float_dtype(dtype, batch.dtype), arrays_of(batch)),
        batch,
        encoder.transition_matrices,
        interpolate=interpolate,
        threads=threads,
        relative=options.ignores_offset,
        dtype=FLOAT64,
    )
