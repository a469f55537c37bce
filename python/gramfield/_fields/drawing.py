"""From a batch to its images: the one path that the functions and the estimators share."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT32, FLOAT64, is_dask
from .._base.batch import Batch, Block, interpolates, refuse_empty, refuse_single_points
from .._base.dask import as_lazy_batch, map_series
from .._base.errors import InputError
from .._base.memory import ALIGNED_BYTES, fill, images_per_batch, pixel_dtype, prepare
from .._base.types import Array
from .._tables.inputs import as_batch
from .options import CACHE_SIZE, ImageOptions

#: A function of the core that fills an array from a block, on at most so many threads.
Kernel = Callable[[Block, Array, int | None], None]


def arrays_of(batch: Batch) -> list[Array]:
    """Return the arrays that hold a batch's values, which a result must not overlap."""
    if isinstance(batch.series, list):
        return batch.series
    if isinstance(batch.series, np.ndarray):
        return [batch.series]
    return [batch.series.samples]


def fill_from_batch(
    out: Array,
    batch: Batch,
    kernel: Kernel,
    *,
    interpolate: bool,
    threads: int | None,
    relative: bool = False,
    dtype: np.dtype[Any] | None = None,
) -> Array:
    """Fill ``out`` by passing the batch, block by block, to a kernel, and return it.

    ``relative`` says that the result does not depend on each series' offset. ``dtype`` is what
    the kernel writes, if that is not the dtype of ``out``.
    """

    def compute(rows: slice, target: Array) -> None:
        kernel(batch.block(rows, interpolate, relative), target, threads)

    return fill(out, len(batch), batch.slices, compute, dtype)


class Drawing(NamedTuple):
    """Everything about drawing that follows from the options and the input's shape and dtype."""

    encoder: _core.Encoder
    #: The result's shape and dtype.
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    interpolate: bool
    threads: int | None
    #: Whether the core can read such an array as it is, and the result needs no check on memory.
    is_direct: bool


def check_drawing(
    shape: tuple[Any, ...],
    source: np.dtype[Any],
    options: ImageOptions,
    stacked: bool,
    missing: Any,
    dtype: Any,
    n_jobs: Any,
) -> Drawing:
    """Check the options against an input of this shape, whose length is None if lengths differ.

    With ``stacked``, the channels and the fields share one axis of the result.
    """
    *leading, length = shape
    if length is not None:
        refuse_empty(shape)
        refuse_single_points(shape)
    has_channels = len(leading) > 1
    encoder = options.encoder(length, leading[-1] if has_channels else 1)
    if options.joint and len(leading) != 2:
        raise InputError("a joint recurrence plot needs the shape (series, channels, time)")
    if options.joint or (stacked and has_channels):
        leading.pop()
    if stacked:
        leading.append(encoder.planes)
    result = (*leading, encoder.side, encoder.side)
    pixel = pixel_dtype(dtype, source)
    is_small = math.prod(result) * pixel.itemsize < ALIGNED_BYTES
    is_direct = is_small and len(shape) <= 3 and source in (FLOAT64, FLOAT32)
    return Drawing(encoder, result, pixel, interpolates(missing), checks.threads(n_jobs), is_direct)


# The checks take several times as long as drawing one small image.
_cached_drawing = functools.lru_cache(maxsize=CACHE_SIZE, typed=True)(check_drawing)


def draw(
    X: Any, options: ImageOptions, stacked: bool, missing: Any, dtype: Any, out: Any, n_jobs: Any
) -> Array:
    """Return the images of any input. With ``stacked``, channels and fields share one axis."""
    if type(X) is np.ndarray and out is None:
        try:
            drawing = _cached_drawing(X.shape, X.dtype, options, stacked, missing, dtype, n_jobs)
        except (TypeError, ValueError):
            pass  # The array may hold series of its own. If not, the error is raised again below.
        else:
            if drawing.is_direct and X.flags.aligned:
                images = np.empty(drawing.shape, drawing.dtype)
                # A plain tuple serves as a `Block`, and is quicker to make.
                drawing.encoder.encode((X, None, 0, drawing.interpolate), images, drawing.threads)
                return images
    if is_dask(X):
        return _draw_lazily(X, options, stacked, missing, dtype, out, n_jobs)

    batch = as_batch(X)
    shape = (*batch.shape, batch.length)
    try:
        drawing = _cached_drawing(shape, batch.dtype, options, stacked, missing, dtype, n_jobs)
    except TypeError:  # An option cannot be hashed, and the check will say which.
        drawing = check_drawing(shape, batch.dtype, options, stacked, missing, dtype, n_jobs)
    return fill_from_batch(
        prepare(out, drawing.shape, drawing.dtype, arrays_of(batch)),
        batch,
        drawing.encoder.encode,
        interpolate=drawing.interpolate,
        threads=drawing.threads,
        relative=options.ignores_offset,
    )


def _draw_lazily(
    X: Any, options: ImageOptions, stacked: bool, missing: Any, dtype: Any, out: Any, n_jobs: Any
) -> Any:
    X = as_lazy_batch(X, out)
    drawing = check_drawing(X.shape, X.dtype, options, stacked, missing, dtype, n_jobs)
    draw_chunk = functools.partial(
        draw,
        options=options,
        stacked=stacked,
        missing=missing,
        dtype=drawing.dtype,
        out=None,
        n_jobs=n_jobs,
    )
    return map_series(draw_chunk, X, drawing.shape, drawing.dtype)


class BatchImages:
    """The images of a batch, stacked as `encode` stacks them, and drawn when they are asked for.

    Making one checks the options against the batch, and draws nothing. It can be pickled.
    """

    def __init__(
        self,
        batch: Batch,
        options: ImageOptions,
        *,
        missing: Any = "raise",
        dtype: Any = None,
        n_jobs: Any = None,
    ) -> None:
        self.batch = batch
        self.options = options
        encoder = options.encoder(batch.length, batch.channels)
        #: (series, channels * fields, side, side).
        self.shape = (len(batch), encoder.planes, encoder.side, encoder.side)
        self.dtype = pixel_dtype(dtype, batch.dtype)
        self._interpolate = interpolates(missing)
        self._threads = checks.threads(n_jobs)

    def __len__(self) -> int:
        return len(self.batch)

    def draw(
        self, rows: slice | Sequence[int] | Array = slice(None), out: Array | None = None
    ) -> Array:
        """Return the images of a run of series, or of those listed, in ``out`` or a new array."""
        part = self.batch.take(rows)
        encoder = self.options.encoder(self.batch.length, self.batch.channels)
        try:
            return fill_from_batch(
                prepare(out, (len(part), *self.shape[1:]), self.dtype),
                part,
                encoder.encode,
                interpolate=self._interpolate,
                threads=self._threads,
                relative=self.options.ignores_offset,
            )
        except InputError as error:
            if error.series is None:
                raise
            number_in_batch = int(np.arange(len(self))[rows][error.series])
            raise error.shifted(series=number_in_batch - error.series) from None

    def batches(self, size: int | None = None) -> Iterator[Array]:
        """Yield all the images in order, in new arrays of ``size`` series, or of a few MB."""
        size = size or images_per_batch(self.shape[1:], self.dtype)
        for first in range(0, len(self), size):
            yield self.draw(slice(first, first + size))
