"""The one path from a batch to its images, shared by the functions and the estimators."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT32, FLOAT64, is_instance
from .._base.batch import Batch, Block, interpolates, refuse_empty, refuse_single_points
from .._base.memory import UNCHECKED_BYTES, allocate
from .._base.output import fill, images_per_batch, pixel_dtype, prepare
from .._base.types import Array
from .._tables.inputs import as_batch
from .options import ImageOptions, ignores_offset, make_encoder

Kernel = Callable[[Block, Array, int | None], None]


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
        out = prepare(out, (len(part), *self.shape[1:]), self.dtype)
        encoder = self.options.encoder(self.batch.length, self.batch.channels)
        relative = self.options.ignores_offset
        if isinstance(rows, slice):
            encoder.encode(self.batch.block(rows, self._interpolate, relative), out, self._threads)
            return out
        return run(encoder.encode, part, out, self._interpolate, relative, self._threads)

    def batches(self, size: int | None = None) -> Iterator[Array]:
        """Yield all the images in order, in new arrays of at most ``size``, or of a few MB."""
        size = size or images_per_batch(self.shape[1:], self.dtype)
        for rows in self.batch.slices(size):
            yield self.draw(rows)


class Plan(NamedTuple):
    """Checked options for inputs of one shape and dtype."""

    encoder: _core.Encoder
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    interpolate: bool
    relative: bool
    threads: int | None
    #: Whether such an array can go to the core whole, and its result be allocated unchecked.
    is_simple: bool

    def images(self, batch: Batch, rows: slice) -> Array:
        """Return the stacked images of consecutive series, in a new array."""
        images = allocate((len(range(len(batch))[rows]), *self.shape[-3:]), self.dtype)
        self.encoder.encode(
            batch.block(rows, self.interpolate, self.relative), images, self.threads
        )
        return images


def _make_plan(
    shape: tuple[Any, ...],
    source: np.dtype[Any],
    stacked: bool,
    missing: Any,
    dtype: Any,
    n_jobs: Any,
    **options: Any,
) -> Plan:
    *leading, length = shape
    if shape and length is not None:
        refuse_empty(shape)
        refuse_single_points(shape)
    encoder = make_encoder(length, leading[-1] if len(leading) > 1 else 1, **options)
    if stacked:
        leading = [*(leading[:-1] if len(leading) > 1 else leading), encoder.planes]
    elif options.get("joint"):
        if len(leading) != 2:
            raise ValueError("a joint recurrence plot needs the shape (series, channels, time)")
        leading.pop()
    result, pixel = (*leading, encoder.side, encoder.side), pixel_dtype(dtype, source)
    is_small = math.prod(result) * pixel.itemsize < UNCHECKED_BYTES
    is_simple = is_small and len(shape) <= 3 and source in (FLOAT64, FLOAT32)
    relative, threads = ignores_offset(options), checks.threads(n_jobs)
    return Plan(encoder, result, pixel, interpolates(missing), relative, threads, is_simple)


# Checking the options takes several times as long as drawing one small image.
_remembered_plan = functools.lru_cache(maxsize=256, typed=True)(_make_plan)


def plan_for(shape: tuple[Any, ...], source: np.dtype[Any], *settings: Any, **options: Any) -> Plan:
    """Return the plan for an input, remembering it if the options can be hashed."""
    try:
        hash((settings, *options.values()))
    except TypeError:
        return _make_plan(shape, source, *settings, **options)
    return _remembered_plan(shape, source, *settings, **options)


def draw(
    X: Any, out: Any, stacked: bool, missing: Any, dtype: Any, n_jobs: Any, **options: Any
) -> Array:
    """Return the images of ``X``. With ``stacked``, channels and fields share one axis."""
    if type(X) is np.ndarray and out is None and X.ndim:
        try:
            plan = _remembered_plan(X.shape, X.dtype, stacked, missing, dtype, n_jobs, **options)
        except (TypeError, ValueError):
            pass  # Options that cannot be hashed, or an error that the long way reports better.
        else:
            encoder, shape, pixel, interpolate, _, threads, is_simple = plan
            if is_simple and X.flags.aligned:
                images = np.empty(shape, pixel)
                encoder.encode((X, None, 0, interpolate), images, threads)
                return images

    if is_instance(X, "dask.array", "Array"):
        from .dask import map_series

        plan = plan_for(X.shape, X.dtype, stacked, missing, dtype, n_jobs, **options)
        eager = functools.partial(
            draw, out=None, stacked=stacked, missing=missing, dtype=dtype, n_jobs=n_jobs, **options
        )
        return map_series(eager, X, plan.shape, plan.dtype, out)
    batch = as_batch(X)
    plan = plan_for(
        (*batch.shape, batch.length), batch.dtype, stacked, missing, dtype, n_jobs, **options
    )
    out = prepare(out, plan.shape, plan.dtype, arrays_of(batch))
    return run(plan.encoder.encode, batch, out, plan.interpolate, plan.relative, plan.threads)


def arrays_of(batch: Batch) -> list[Array]:
    """Return the arrays that hold a batch."""
    return batch.series if isinstance(batch.series, list) else [batch.series]


def run(
    kernel: Kernel,
    batch: Batch,
    out: Array,
    interpolate: bool,
    relative: bool,
    threads: int | None,
    dtype: np.dtype[Any] | None = None,
) -> Array:
    """Fill ``out`` by passing the batch, block by block, to a kernel that writes ``dtype``."""

    def compute(rows: slice, target: Array) -> None:
        kernel(batch.block(rows, interpolate, relative), target, threads)

    return fill(out, len(batch), batch.slices, compute, dtype)
