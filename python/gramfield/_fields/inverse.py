"""The way back from a summation field to its series."""

import functools
import math
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import BLOCK_VALUES, FLOAT64, is_dask, is_native, real_array, to_floats
from .._base.dask import as_lazy_batch, chunk_starts, in_whole_series, map_chunks
from .._base.errors import InputError
from .._base.memory import fill, float_dtype, prepare
from .._base.types import Array, DType, Range
from .options import DEFAULT, image_options

#: The levels of a uint8 image to one unit of the field, whose range of two units spans 255.
_LEVELS_PER_UNIT = 127.5


def invert_gasf(
    images: Any,
    *,
    sample_range: Range | None = DEFAULT.sample_range,
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Recover rescaled series from their Gramian angular summation fields.

    The result is exact where `sample_range` lies on one side of zero, as `(0, 1)` does. A series
    and its negative have the same field, so otherwise the result is right up to one overall sign,
    which makes the largest magnitude positive unless the range forbids it.

    Parameters
    ----------
    images : array-like
        `(..., S, S)`: floats in [-1, 1], or uint8 as `gasf` writes it. Pixels that overshoot, as a
        network's output may, are clipped, but one beyond ±1.5 is an error. A Dask array gives a
        lazy result.
    sample_range : (float, float) or None
        The range that the images were drawn with.
    dtype : {float64, float32} or None
        None gives float32 for float32 images, and otherwise float64.
    out, n_jobs
        As in `encode`.

    Returns
    -------
    ndarray
        `(..., S)`.

    Examples
    --------
    >>> import gramfield as gf
    >>> image = gf.gasf([10, 30, 15, 20], sample_range=(0, 1))
    >>> gf.invert_gasf(image, sample_range=(0, 1))
    array([0.  , 1.  , 0.25, 0.5 ])
    """
    options = image_options(fields="gasf", image_size=1, sample_range=sample_range)
    options.encoder(None, 1)  # The core checks the range.
    limits = options.sample_range or DEFAULT.sample_range
    threads = checks.threads(n_jobs)
    if is_dask(images):
        return _invert_lazily(images, limits, dtype, out, threads)
    images = real_array(images, "images")
    _check_shape(images.shape)
    out = prepare(out, images.shape[:-1], float_dtype(dtype, images.dtype), [images])
    return _invert(images, limits, 0, out, threads)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) < 2 or shape[-1] != shape[-2] or 0 in shape:
        raise InputError(f"images must be square and not empty, (..., S, S), got {shape}")


def _invert(images: Array, limits: Range, first: int, out: Array, threads: int | None) -> Array:
    """Fill ``out`` and return it. Errors count the images from ``first``."""
    low, high = limits
    stack = images.reshape(-1, *images.shape[-2:])

    def slices(most: int) -> list[slice]:
        if not is_native(stack):
            most = min(most, max(1, BLOCK_VALUES // stack[0].size))
        return [slice(start, start + most) for start in range(0, len(stack), most)]

    def compute(part: slice, target: Array) -> None:
        pixels = stack[part]
        if pixels.dtype == np.uint8:
            pixels = pixels / _LEVELS_PER_UNIT - 1
        _core.invert_gasf(to_floats(pixels), low < 0 < high, first + part.start, target, threads)
        # The core makes the largest magnitude positive, and this range has its largest below zero.
        if -low > high:
            np.negative(target, out=target)

    return fill(out, len(stack), slices, compute, FLOAT64)


def _invert_lazily(images: Any, limits: Range, dtype: DType, out: Any, threads: int | None) -> Any:
    images = as_lazy_batch(images, out)
    _check_shape(images.shape)
    if images.ndim == 2:
        return _invert_lazily(images[None], limits, dtype, out, threads)[0]
    images = in_whole_series(images)
    dtype = float_dtype(dtype, images.dtype)
    invert = functools.partial(_invert_chunk, limits=limits, dtype=dtype, threads=threads)
    return map_chunks(
        invert, images, chunk_starts(images), images.chunks[0], images.shape[:-1], dtype
    )


def _invert_chunk(
    chunk: Array, first_row: Array, limits: Range, dtype: np.dtype[Any], threads: int | None
) -> Array:
    first = first_row.item() * math.prod(chunk.shape[1:-2])
    return _invert(chunk, limits, first, prepare(None, chunk.shape[:-1], dtype), threads)
