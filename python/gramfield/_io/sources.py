"""The input of `export`, as images that have yet to be drawn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import is_dask
from .._base.batch import Batch
from .._base.errors import InputError, option
from .._base.types import Array
from .._fields.drawing import BatchImages
from .._fields.options import ImageOptions
from .._signals.frames import WindowImages
from .._signals.images import window_images
from .._signals.settings import holds
from .._signals.windows import Windows, windows
from .._tables.inputs import as_batch
from . import blocks
from .manifest import Examples


class Source(NamedTuple):
    """Checked input. Nothing is drawn until `batches` is read."""

    #: (examples, planes, side, side).
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    batches: Iterator[Array]
    examples: Examples = Examples()
    #: Whether the input was one series, whose array has no axis for examples.
    is_single: bool = False


def series_source(X: Any, options: ImageOptions, **settings: Any) -> Source:
    """Return the images of a batch. `settings` are `missing`, `dtype` and `n_jobs`."""
    if is_dask(X) and X.ndim > 1:
        return _lazy_series_source(X, options, settings)
    batch = as_batch(X)
    images = _batch_images(batch, options, settings)
    if isinstance(X, Windows):
        examples = _describe_windows(X)
    else:
        examples = Examples(labels=batch.y, groups=batch.groups, channel_names=batch.channel_names)
    return Source(images.shape, images.dtype, images.batches(), examples, batch.shape == ())


def signal_source(
    signal: Any, window: Any, hop: Any, options: ImageOptions, **settings: Any
) -> Source:
    """Return the images of a signal's windows."""
    images = window_images(signal, window, hop, options, **settings)
    cut = images.cut
    if len(images) == 0:
        longest = max(stretch.shape[1] for stretch in images.stretches)
        raise InputError(
            f"the signal has {longest} samples, fewer than {option('window', cut.window)}",
            option="window",
        )
    starts = range(0, len(images) * cut.hop, cut.hop)
    stops = range(cut.window, starts.stop + cut.window, cut.hop)
    batches = _lazy_signal_batches(images) if is_dask(signal) else images.batches()
    return Source(images.shape, images.dtype, batches, Examples(starts, stops))


def table_source(
    table: Any, window: Any, hop: Any, label: Any, options: ImageOptions, **settings: Any
) -> Source:
    """Return the images of a table's windows, with their labels, groups and times."""
    cut = windows(table, window, hop, label=label)
    if not holds(settings["missing"]):
        return series_source(cut, options, **settings)
    # A value is held from one window into the next, so the table is drawn as a signal.
    source = signal_source(table, window, hop, options, **settings)
    if source.shape[0] != len(cut):
        raise InputError(
            f"some windows have no label, and {option('missing', 'hold')} cannot leave them out; "
            f"export gramfield.windows of the table with {option('missing', 'interpolate')}",
            option="missing",
        )
    return source._replace(examples=_describe_windows(cut))


def _batch_images(batch: Batch, options: ImageOptions, settings: dict[str, Any]) -> BatchImages:
    if len(batch.shape) > 2:
        raise InputError(
            f"export takes at most (series, channels, time), got {len(batch.shape) + 1} axes"
        )
    return BatchImages(batch, options, **settings)


def _describe_windows(cut: Windows) -> Examples:
    return Examples(
        starts=cut.positions,
        stops=cut.positions + cut.windowing.window,
        labels=cut.y,
        groups=cut.groups,
        start_times=_plain_times(cut.start) if cut.has_times else None,
        stop_times=_plain_times(cut.stop) if cut.has_times else None,
        channel_names=cut.channels,
    )


def _plain_times(times: Array) -> Array:
    """Return durations as seconds, which any program reads, and other times as they are."""
    return times / np.timedelta64(1, "s") if times.dtype.kind == "m" else times


def _lazy_series_source(X: Any, options: ImageOptions, settings: dict[str, Any]) -> Source:
    from .._base.dask import with_known_shape

    X = with_known_shape(X)
    # An array of the same shape and type that takes no memory is enough to check the options.
    stand_in = np.broadcast_to(np.zeros((), X.dtype), X.shape)
    images = _batch_images(as_batch(stand_in), options, settings)

    def batches() -> Iterator[Array]:
        for first, series in blocks.computed_blocks(X, axis=0):
            try:
                yield from BatchImages(as_batch(series), options, **settings).batches()
            except InputError as error:
                raise error.shifted(series=first) from None

    settings["dtype"] = images.dtype
    return Source(images.shape, images.dtype, batches())


def _lazy_signal_batches(images: WindowImages) -> Iterator[Array]:
    """Draw a Dask signal. `WindowImages` alone would compute a chunk again for every batch."""
    (signal,) = images.stretches
    for first, samples in blocks.stretches(signal, images.cut, images.holds_gaps):
        part = WindowImages(
            [samples],
            images.cut,
            images.options,
            missing="hold" if images.holds_gaps else "raise",
            dtype=images.dtype,
            n_jobs=images.threads,
        )
        try:
            yield from part.batches()
        except InputError as error:
            raise error.shifted(position=first) from None
