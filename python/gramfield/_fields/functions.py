"""Series to images, one call each."""

import functools
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import BLOCK_VALUES, FLOAT64, is_instance, real_array, to_floats
from .._base.batch import interpolates
from .._base.output import fill, pixel_dtype, prepare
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
from .._tables.inputs import as_batch
from .drawing import arrays_of, draw, run
from .options import ignores_offset, make_encoder


def encode(
    X: Any,
    fields: Fields = ("gasf", "mtf"),
    image_size: ImageSize = None,
    *,
    sample_range: Range | None = (-1, 1),
    scaling: Scaling = "reduced",
    n_bins: int = 8,
    strategy: Strategy = "quantile",
    bin_edges: Edges = None,
    threshold: float | None = None,
    overlapping: bool = False,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw several fields of each series into one array, ready for a vision model.

    Parameters
    ----------
    X : array-like
        One series ``(n,)``, a batch ``(N, n)``, a batch with channels ``(N, C, n)``, or a list
        of series whose lengths may differ. Time is the last axis. A Dask array gives a lazy
        result.
    fields : sequence of {"gasf", "gadf", "mtf", "recurrence"}
        The images drawn for each channel.
    image_size : int, float or None
        The side S: a number of pixels, smaller or larger than the series; a fraction of its
        length; or None for its length.
    sample_range : (float, float) or None
        The part of [-1, 1] that a Gramian field rescales the series to. None means that it is
        already in range.
    scaling : {"reduced", "series"}, (low, high), or one pair a channel
        What is mapped onto ``sample_range``: each series' extremes after PAA (as in pyts) or
        before it (as in the paper), or fixed limits, beyond which values are clipped.
    n_bins : int
        The number of bins of the Markov transition field.
    strategy : {"quantile", "uniform", "normal"}
        Bins with equal shares of each series, equal widths, or equal shares of N(0, 1).
    bin_edges : array-like or None
        Fixed inner edges, or one row of them a channel, in place of ``n_bins`` and ``strategy``.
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
        The most threads. None and -1 mean the cores that this process may use.

    Returns
    -------
    ndarray
        ``(F, S, S)``, ``(N, F, S, S)`` or ``(N, C * F, S, S)``, with each channel's F fields
        side by side.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(10, 500))
    >>> encode(X, ("gasf", "gadf", "mtf"), 224, dtype="uint8").shape
    (10, 3, 224, 224)
    """
    return draw(
        X, out, True, missing, dtype, n_jobs,
        fields=fields, image_size=image_size, overlapping=overlapping,
        sample_range=sample_range, scaling=scaling,
        n_bins=n_bins, strategy=strategy, bin_edges=bin_edges, threshold=threshold,
    )  # fmt: skip


def gasf(
    X: Any,
    image_size: ImageSize = None,
    *,
    sample_range: Range | None = (-1, 1),
    scaling: Scaling = "reduced",
    overlapping: bool = False,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw Gramian angular summation fields, cos(φᵢ + φⱼ): ``(..., n)`` to ``(..., S, S)``.

    The parameters are those of :func:`encode`.

    Examples
    --------
    >>> gasf([0, 1, 2])
    array([[ 1., -0., -1.],
           [-0., -1.,  0.],
           [-1.,  0.,  1.]])
    """
    return draw(
        X, out, False, missing, dtype, n_jobs, fields="gasf", image_size=image_size,
        overlapping=overlapping, sample_range=sample_range, scaling=scaling,
    )  # fmt: skip


def gadf(
    X: Any,
    image_size: ImageSize = None,
    *,
    sample_range: Range | None = (-1, 1),
    scaling: Scaling = "reduced",
    overlapping: bool = False,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw Gramian angular difference fields, sin(φᵢ − φⱼ): ``(..., n)`` to ``(..., S, S)``.

    The parameters are those of :func:`encode`.

    Examples
    --------
    >>> gadf([0, 1, 2], dtype="uint8")
    array([[128, 255, 128],
           [  0, 128, 255],
           [128,   0, 128]], dtype=uint8)
    """
    return draw(
        X, out, False, missing, dtype, n_jobs, fields="gadf", image_size=image_size,
        overlapping=overlapping, sample_range=sample_range, scaling=scaling,
    )  # fmt: skip


def mtf(
    X: Any,
    image_size: ImageSize = None,
    *,
    n_bins: int = 8,
    strategy: Strategy = "quantile",
    bin_edges: Edges = None,
    overlapping: bool = False,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw Markov transition fields: ``(..., n)`` to ``(..., S, S)``.

    Pixel (i, j) is the chance of a step from the bin of point i to the bin of point j, averaged
    over the points that the pixel covers. The parameters are those of :func:`encode`.

    Examples
    --------
    >>> mtf([0, 1, 2, 3], image_size=2, n_bins=2)
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    return draw(
        X, out, False, missing, dtype, n_jobs, fields="mtf", image_size=image_size,
        overlapping=overlapping, n_bins=n_bins, strategy=strategy, bin_edges=bin_edges,
    )  # fmt: skip


def recurrence_plot(
    X: Any,
    image_size: ImageSize = None,
    *,
    dimension: int | float = 1,
    time_delay: int | float = 1,
    threshold: Threshold = None,
    percentage: float = 10,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw the distances between a series' states: ``(..., n)`` to ``(..., S, S)``.

    The series is reduced to ``image_size`` points and then embedded, so S is that less
    ``(dimension - 1) * time_delay``. Parameters not listed here are those of :func:`encode`.

    Parameters
    ----------
    dimension, time_delay : int or float
        The number of points in a state and the time between them, or fractions of the length.
    threshold : float, {"point", "distance"} or None
        Gives 1 where the distance is less than this number, than the ``percentage``-th
        percentile of the distances ("point"), or than ``percentage`` percent of the greatest
        ("distance"). None keeps the distances, which uint8 stretches image by image.
    percentage : float
        See ``threshold``.

    Examples
    --------
    >>> recurrence_plot([0, 1, 5], threshold=2)
    array([[1., 1., 0.],
           [1., 1., 0.],
           [0., 0., 1.]])
    """
    return draw(
        X, out, False, missing, dtype, n_jobs, fields="recurrence", image_size=image_size,
        dimension=dimension, time_delay=time_delay, threshold=threshold, percentage=percentage,
    )  # fmt: skip


def _float_dtype(dtype: DType, source: np.dtype[Any]) -> np.dtype[Any]:
    chosen = pixel_dtype(dtype, source)
    if chosen.kind != "f":
        raise ValueError(f"dtype must be float64 or float32 here, got {dtype!r}")
    return chosen


def _lazily(
    function: Any, X: Any, tail: tuple[int, ...], dtype: DType, out: Any, **options: Any
) -> Array:
    from .dask import map_series

    eager = functools.partial(function, dtype=dtype, **options)
    return map_series(eager, X, (*X.shape[:-1], *tail), _float_dtype(dtype, X.dtype), out)


def paa(
    X: Any,
    size: int | float,
    *,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Reduce each series to the means of ``size`` segments: ``(..., n)`` to ``(..., size)``.

    A shorter series is stretched by repeating points. ``size`` may be a fraction of the length,
    and the other parameters are those of :func:`encode`.

    Examples
    --------
    >>> paa([1, 3, 2, 6], 2)
    array([2., 4.])
    """
    if is_instance(X, "dask.array", "Array"):
        size = checks.count_or_fraction("size", size, X.shape[-1])
        return _lazily(paa, X, (size,), dtype, out, size=size, missing=missing, n_jobs=n_jobs)
    batch = as_batch(X)
    size = checks.count("size", checks.count_or_fraction("size", size, batch.length), most=1 << 27)
    out = prepare(out, (*batch.shape, size), _float_dtype(dtype, batch.dtype), arrays_of(batch))
    kernel = functools.partial(_core.paa, size)
    return run(kernel, batch, out, interpolates(missing), False, checks.threads(n_jobs), FLOAT64)


def transition_matrix(
    X: Any,
    *,
    n_bins: int = 8,
    strategy: Strategy = "quantile",
    bin_edges: Edges = None,
    missing: Missing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Estimate the chance of a step from bin a to bin b: ``(..., n)`` to ``(..., Q, Q)``.

    Each row sums to 1, or to 0 for a bin that is never left. The parameters are those of
    :func:`encode`.

    Examples
    --------
    >>> transition_matrix([0, 1, 2, 3], n_bins=2)
    array([[0.5, 0.5],
           [0. , 1. ]])
    """
    binning: dict[str, Any] = {"n_bins": n_bins, "strategy": strategy, "bin_edges": bin_edges}
    if is_instance(X, "dask.array", "Array"):
        bins = make_encoder(1, X.shape[-2] if X.ndim > 2 else 1, "mtf", **binning).n_bins
        return _lazily(
            transition_matrix,
            X,
            (bins, bins),
            dtype,
            out,
            missing=missing,
            n_jobs=n_jobs,
            **binning,
        )
    batch = as_batch(X)
    encoder = make_encoder(1, batch.channels, "mtf", **binning)
    shape = (*batch.shape, encoder.n_bins, encoder.n_bins)
    out = prepare(out, shape, _float_dtype(dtype, batch.dtype), arrays_of(batch))
    settings = interpolates(missing), ignores_offset(binning), checks.threads(n_jobs)
    return run(encoder.transition_matrices, batch, out, *settings, FLOAT64)


def invert_gasf(
    images: Any,
    *,
    sample_range: Range | None = (-1, 1),
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Recover rescaled series from their summation fields: ``(..., S, S)`` to ``(..., S)``.

    The result is exact where ``sample_range`` lies on one side of zero, as ``(0, 1)`` does. A
    series and its negative have the same field, so otherwise the result is right up to one
    overall sign, which makes the largest magnitude positive unless the range forbids it.

    Parameters
    ----------
    images : array-like
        Floats in [-1, 1], or uint8 as :func:`gasf` writes it.
    sample_range : (float, float) or None
        The range that the images were drawn with.

    Examples
    --------
    >>> image = gasf([10, 30, 15, 20], sample_range=(0, 1))
    >>> invert_gasf(image, sample_range=(0, 1))
    array([0.  , 1.  , 0.25, 0.5 ])
    """
    array = real_array(images, "images")
    if array.ndim < 2 or array.shape[-1] != array.shape[-2] or array.size == 0:
        raise ValueError(f"images must be square and not empty, (..., S, S), got {array.shape}")
    make_encoder(1, 1, "gasf", sample_range=sample_range)
    low, high = (-1, 1) if sample_range is None else sample_range
    stack, threads = array.reshape(-1, *array.shape[-2:]), checks.threads(n_jobs)

    def slices(most: int) -> list[slice]:
        if stack.dtype.kind != "f":
            most = min(most, max(1, BLOCK_VALUES // stack[0].size))
        return [slice(start, start + most) for start in range(0, len(stack), most)]

    def compute(part: slice, target: Array) -> None:
        pixels = stack[part] / 127.5 - 1 if stack.dtype == np.uint8 else stack[part]
        _core.invert_gasf(to_floats(pixels), low < 0 < high, part.start, target, threads)
        if -low > high:
            np.negative(target, out=target)

    out = prepare(out, array.shape[:-1], _float_dtype(dtype, array.dtype), [array])
    return fill(out, len(stack), slices, compute, FLOAT64)
