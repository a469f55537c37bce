"""The input of `export`, as images that have yet to be drawn."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import is_dask
from .._base.batch import Batch
from .._base.dask import read_chunks, with_known_shape
from .._base.errors import InputError, option
from .._base.types import Array
from .._fields.drawing import BatchImages
from .._fields.options import ImageOptions
from .._signals.cutting import Cut, hold_gaps, holds, with_nan_for_gaps
from .._signals.images import WindowImages, window_images
from .._signals.windows import Windows, windows
from .._tables.inputs import as_batch
from .pictures import Provenance


class PendingImages(NamedTuple):
    """Checked input. Nothing is drawn until `batches` is read."""

    #: (examples, planes, side, side).
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    batches: Iterator[Array]
    provenance: Provenance = Provenance()
    #: Whether the input was one series, whose array has no axis for examples.
    is_single: bool = False


def images_of_series(X: Any, options: ImageOptions, **settings: Any) -> PendingImages:
    """Return the images of a batch. `settings` are `missing`, `dtype` and `n_jobs`."""
    if is_dask(X) and X.ndim > 1:
        return _images_of_dask_series(X, options, settings)
    batch = as_batch(X)
    images = _batch_images(batch, options, settings)
    if isinstance(X, Windows):
        provenance = _describe_windows(X)
    else:
        provenance = Provenance(
            labels=batch.y, groups=batch.groups, channel_names=batch.channel_names
        )
    return PendingImages(
        images.shape, images.dtype, images.batches(), provenance, batch.shape == ()
    )


def images_of_signal(
    signal: Any, window: Any, hop: Any, options: ImageOptions, **settings: Any
) -> PendingImages:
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
    batches = _batches_of_dask_signal(images) if is_dask(signal) else images.batches()
    return PendingImages(images.shape, images.dtype, batches, Provenance(starts, stops))


def images_of_table(
    table: Any, window: Any, hop: Any, label: Any, options: ImageOptions, **settings: Any
) -> PendingImages:
    """Return the images of a table's windows, with their labels, groups and times."""
    cut = windows(table, window, hop, label=label)
    if not holds(settings["missing"]):
        return images_of_series(cut, options, **settings)
    # A value is held from one window into the next, so the table is drawn as a signal.
    pending = images_of_signal(table, window, hop, options, **settings)
    if pending.shape[0] != len(cut):
        raise InputError(
            f"some windows have no label, and {option('missing', 'hold')} cannot leave them out; "
            f"export gramfield.windows of the table with {option('missing', 'interpolate')}",
            option="missing",
        )
    return pending._replace(provenance=_describe_windows(cut))


def _batch_images(batch: Batch, options: ImageOptions, settings: dict[str, Any]) -> BatchImages:
    if len(batch.shape) > 2:
        raise InputError(
            f"export takes at most (series, channels, time), got {len(batch.shape) + 1} axes"
        )
    return BatchImages(batch, options, **settings)


def _describe_windows(cut: Windows) -> Provenance:
    return Provenance(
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


def _images_of_dask_series(
    X: Any, options: ImageOptions, settings: dict[str, Any]
) -> PendingImages:
    X = with_known_shape(X)
    # An array of the same shape and type that takes no memory is enough to check the options.
    stand_in = np.broadcast_to(np.zeros((), X.dtype), X.shape)
    images = _batch_images(as_batch(stand_in), options, settings)

    def batches() -> Iterator[Array]:
        for first, series in read_chunks(X):
            try:
                yield from BatchImages(as_batch(series), options, **settings).batches()
            except InputError as error:
                raise error.shifted(series=first) from None

    settings["dtype"] = images.dtype
    return PendingImages(images.shape, images.dtype, batches())


def _batches_of_dask_signal(images: WindowImages) -> Iterator[Array]:
    """Draw a Dask signal. `WindowImages` alone would compute a chunk again for every batch."""
    (signal,) = images.stretches
    for first, samples in _runs_of_windows(signal, images.cut, images.holds_gaps):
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


def _runs_of_windows(signal: Any, cut: Cut, hold: bool) -> Iterator[tuple[int, Array]]:
    """Cut a Dask signal, (channels, time), into overlapping runs that have each window once.

    Each comes with the number of its first sample. With `hold`, gaps are filled first, since
    the value to carry over one may lie in an earlier block.
    """
    kept = None
    next_window = 0
    for first, block in read_chunks(signal, axis=1):
        samples = with_nan_for_gaps(block)
        if kept is not None:
            samples = np.hstack([kept, samples])
        if hold:
            samples = hold_gaps(samples)
        end = first + block.shape[1]
        begin = end - samples.shape[1]
        n_windows = cut.count_in(end)
        if n_windows > next_window:
            start = next_window * cut.hop
            yield start, samples[:, start - begin :]
            next_window = n_windows
        # The last sample is always kept, to be carried over a gap that follows it.
        kept = samples[:, min(next_window * cut.hop, end - 1) - begin :].copy()
