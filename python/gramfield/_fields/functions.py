"""Series to images, one call each."""

from typing import Any

from .._base.types import (
    Array,
    DType,
    Edges,
    Fields,
    ImageSize,
    Missing,
    Range,
    Scaling,
    Strategy,
    Threshold,
)
from .drawing import draw
from .options import DEFAULT, image_options


def encode(
    X: Any,
    fields: Fields = DEFAULT.fields,
    image_size: ImageSize = DEFAULT.image_size,
    *,
    sample_range: Range | None = DEFAULT.sample_range,
    scaling: Scaling = DEFAULT.scaling,
    n_bins: int = DEFAULT.n_bins,
    strategy: Strategy = DEFAULT.strategy,
    bin_edges: Edges = DEFAULT.bin_edges,
    threshold: float | None = DEFAULT.threshold,
    overlapping: bool = DEFAULT.overlapping,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw several fields of each series into one array, ready for a vision model.

    Parameters
    ----------
    X : array-like
        One series `(n,)`, a batch `(N, n)` or a batch with channels `(N, C, n)`, with time on the
        last axis; a list of series, whose lengths may differ; a frame of series; or the result of
        `windows`. A Dask array gives a lazy result.
    fields : sequence of {"gasf", "gadf", "mtf", "recurrence"}
        The images drawn for each channel. The default is the first three, which a network
        takes as the colours of one picture.
    image_size : int, float or None
        The side S: a number of pixels, smaller or larger than the series; a fraction of its
        length; or None for its length.
    sample_range : (float, float) or None
        The part of [-1, 1] that a Gramian field rescales the series to. None means that it is
        already in range.
    scaling : {"reduced", "series"}, (low, high), or one pair a channel
        What is mapped onto `sample_range`: each series' extremes after PAA (as in pyts) or
        before it (as in the paper), or fixed limits, beyond which values are clipped.
    n_bins : int
        The number of bins of the Markov transition field.
    strategy : {"quantile", "uniform", "normal"}
        Bins with equal shares of each series, equal widths, or equal shares of N(0, 1).
    bin_edges : array-like or None
        Fixed inner edges, or one row of them a channel, in place of `n_bins` and `strategy`.
    threshold : float or None
        The recurrence plot is 1 where the distance is less than this. None keeps the distances.
    overlapping : bool
        Whether segments overlap to have equal lengths, where S does not divide the length.
    missing : {"raise", "interpolate"}
        With "interpolate", a tail that is NaN in every channel is padding, and other NaN or
        masked values are filled linearly.
    dtype : {float64, float32, uint8} or None
        None gives float32 for float32 input, and otherwise float64. uint8 maps each field's
        whole range to 0..255.
    out : ndarray or None
        An array or memory map to fill and return.
    n_jobs : int or None
        The most threads. None and -1 mean the cores that this process may use, and -2 all but one.

    Returns
    -------
    ndarray
        `(F, S, S)`, `(N, F, S, S)` or `(N, C * F, S, S)`, with each channel's F fields
        side by side.

    Examples
    --------
    >>> import gramfield as gf
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(10, 500))
    >>> gf.encode(X, image_size=224, dtype="uint8").shape
    (10, 3, 224, 224)
    """
    options = image_options(
        fields=fields,
        image_size=image_size,
        overlapping=overlapping,
        sample_range=sample_range,
        scaling=scaling,
        n_bins=n_bins,
        strategy=strategy,
        bin_edges=bin_edges,
        threshold=threshold,
    )
    return draw(X, options, stacked=True, missing=missing, dtype=dtype, out=out, n_jobs=n_jobs)


def gasf(
    X: Any,
    image_size: ImageSize = DEFAULT.image_size,
    *,
    sample_range: Range | None = DEFAULT.sample_range,
    scaling: Scaling = DEFAULT.scaling,
    overlapping: bool = DEFAULT.overlapping,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw Gramian angular summation fields, cos(φᵢ + φⱼ).

    Parameters
    ----------
    X : array-like
        The series, in any form that `encode` takes.
    image_size, sample_range, scaling, overlapping, missing, dtype, out, n_jobs
        As in `encode`.

    Returns
    -------
    ndarray
        `(..., S, S)` for an input of `(..., n)`.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.gasf([0, 1, 2])
    array([[ 1., -0., -1.],
           [-0., -1.,  0.],
           [-1.,  0.,  1.]])
    """
    options = image_options(
        fields="gasf",
        image_size=image_size,
        overlapping=overlapping,
        sample_range=sample_range,
        scaling=scaling,
    )
    return draw(X, options, stacked=False, missing=missing, dtype=dtype, out=out, n_jobs=n_jobs)


def gadf(
    X: Any,
    image_size: ImageSize = DEFAULT.image_size,
    *,
    sample_range: Range | None = DEFAULT.sample_range,
    scaling: Scaling = DEFAULT.scaling,
    overlapping: bool = DEFAULT.overlapping,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw Gramian angular difference fields, sin(φᵢ − φⱼ).

    Parameters
    ----------
    X : array-like
        The series, in any form that `encode` takes.
    image_size, sample_range, scaling, overlapping, missing, dtype, out, n_jobs
        As in `encode`.

    Returns
    -------
    ndarray
        `(..., S, S)` for an input of `(..., n)`.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.gadf([0, 1, 2], dtype="uint8")
    array([[128, 255, 128],
           [  0, 128, 255],
           [128,   0, 128]], dtype=uint8)
    """
    options = image_options(
        fields="gadf",
        image_size=image_size,
        overlapping=overlapping,
        sample_range=sample_range,
        scaling=scaling,
    )
    return draw(X, options, stacked=False, missing=missing, dtype=dtype, out=out, n_jobs=n_jobs)


def mtf(
    X: Any,
    image_size: ImageSize = DEFAULT.image_size,
    *,
    n_bins: int = DEFAULT.n_bins,
    strategy: Strategy = DEFAULT.strategy,
    bin_edges: Edges = DEFAULT.bin_edges,
    overlapping: bool = DEFAULT.overlapping,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw Markov transition fields.

    Pixel (i, j) is the probability of a step from the bin of point i to the bin of point j,
    averaged over the points that the pixel covers.

    Parameters
    ----------
    X : array-like
        The series, in any form that `encode` takes.
    image_size, n_bins, strategy, bin_edges, overlapping, missing, dtype, out, n_jobs
        As in `encode`.

    Returns
    -------
    ndarray
        `(..., S, S)` for an input of `(..., n)`.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.mtf([0, 1, 2, 3], image_size=2, n_bins=2)
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    options = image_options(
        fields="mtf",
        image_size=image_size,
        overlapping=overlapping,
        n_bins=n_bins,
        strategy=strategy,
        bin_edges=bin_edges,
    )
    return draw(X, options, stacked=False, missing=missing, dtype=dtype, out=out, n_jobs=n_jobs)


def recurrence_plot(
    X: Any,
    image_size: ImageSize = DEFAULT.image_size,
    *,
    dimension: int | float = DEFAULT.dimension,
    time_delay: int | float = DEFAULT.time_delay,
    threshold: Threshold = DEFAULT.threshold,
    percentage: float = DEFAULT.percentage,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw recurrence plots: the distances between a series' states.

    The series is reduced to `image_size` points and then embedded, so S is that less
    `(dimension - 1) * time_delay`.

    Parameters
    ----------
    X : array-like
        The series, in any form that `encode` takes.
    dimension, time_delay : int or float
        The number of points in a state and the time between them, or fractions of the length.
    threshold : float, {"point", "distance"} or None
        Gives 1 where the distance is less than this number, than the `percentage`-th
        percentile of the distances ("point"), or than `percentage` percent of the greatest
        ("distance"). None keeps the distances, which uint8 stretches image by image.
    percentage : float
        From 0 to 100; see `threshold`.
    image_size, missing, dtype, out, n_jobs
        As in `encode`.

    Returns
    -------
    ndarray
        `(..., S, S)` for an input of `(..., n)`.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.recurrence_plot([0, 1, 5], threshold=2)
    array([[1., 1., 0.],
           [1., 1., 0.],
           [0., 0., 1.]])
    """
    options = image_options(
        fields="recurrence",
        image_size=image_size,
        dimension=dimension,
        time_delay=time_delay,
        threshold=threshold,
        percentage=percentage,
    )
    return draw(X, options, stacked=False, missing=missing, dtype=dtype, out=out, n_jobs=n_jobs)
