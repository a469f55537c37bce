"""The fields of every window of a recorded signal, drawn when they are asked for."""

import bisect
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import (
    BLOCK_VALUES,
    as_channels,
    check_signal_channels,
    exceeds_float64,
    is_dask,
    is_native,
    real_array,
    to_floats,
)
from .._base.batch import Batch, BatchSource, is_list_of_series
from .._base.dask import check_source, map_chunks, results_per_chunk, with_known_shape
from .._base.errors import InputError, option
from .._base.memory import allocate, fill, images_per_batch, pixel_dtype, prepare
from .._base.types import (
    Array,
    DType,
    Edges,
    Fields,
    ImageSize,
    Range,
    Scaling,
    SignalMissing,
    Strategy,
)
from .._fields.drawing import BatchImages
from .._fields.options import DEFAULT, ImageOptions, image_options
from .._tables.inputs import is_table
from .cutting import Cut, check_cut, hold_gaps, holds, view_windows, with_nan_for_gaps

#: A signal that must be converted is read at least this many windows' length at a time, so that
#: little of it is read twice where one read overlaps the next.
_WINDOWS_PER_READ = 16
#: The same for a Dask task, whose chunks should also stay small.
_WINDOWS_PER_TASK = 4


def _read_samples(signal: Any, time: slice) -> Array:
    """Return a stretch of a NumPy or Dask signal in memory, with its mask if it has one."""
    stretch = signal[:, time]
    return stretch if isinstance(stretch, np.ndarray) else stretch.compute()


class _HeldSignal:
    """Reads a signal with its gaps held. No read may start before an earlier one did."""

    def __init__(self, signal: Any) -> None:
        self._signal = signal
        #: The start of the last read, and each channel's value there.
        self._start = 0
        self._last_values: Array | None = None

    def read(self, time: slice) -> Array:
        """Return a stretch of time, as (channels, time)."""
        unread = _read_samples(self._signal, slice(self._start, time.stop))
        held = hold_gaps(unread, self._last_values)
        values = held[:, time.start - self._start :]
        self._start = time.start
        self._last_values = values[:, :1].copy()

        is_unfilled = np.isnan(values[:, 0])
        if is_unfilled.any():
            channel = int(is_unfilled.argmax())
            advice = "there is no earlier sample to hold"
            raise InputError.at_place("NaN", advice, channel=channel, position=time.start)
        return values


class WindowImages:
    """The frames of some unbroken stretches of samples, one stretch after another.

    Each stretch is a NumPy or Dask array of shape (channels, time), and there is at least one.
    Making this checks the options, and draws nothing.
    """

    def __init__(
        self,
        stretches: Sequence[Any],
        cut: Cut,
        options: ImageOptions,
        *,
        missing: Any = "raise",
        dtype: Any = None,
        n_jobs: Any = None,
    ) -> None:
        self.stretches = stretches
        self.cut = cut
        self.options = options
        self.holds_gaps = holds(missing)
        self.threads = checks.threads(n_jobs)
        self.dtype = pixel_dtype(dtype, stretches[0].dtype)
        self._encoder = options.encoder(cut.window, len(stretches[0]))
        counts = (cut.count_in(stretch.shape[1]) for stretch in stretches)
        #: The number of each stretch's first frame, and then the number of all frames.
        self._firsts = list(itertools.accumulate(counts, initial=0))
        #: (frames, channels * fields, side, side).
        self.shape = (len(self), self._encoder.planes, self._encoder.side, self._encoder.side)

    def __len__(self) -> int:
        return self._firsts[-1]

    def draw(self, out: Array) -> Array:
        """Fill `out` with all the frames, and return it."""
        return self._draw_run(out, 0, {})

    def draw_lazily(self, out: Any) -> Any:
        """Return the frames of a Dask signal lazily. Each task gets all that its frames cover."""
        import dask.array as da

        (signal,) = self.stretches
        check_source(signal, out)
        if len(self) == 0:
            return da.empty(self.shape, dtype=self.dtype)
        if self.holds_gaps:
            signal = _hold_lazily(signal)

        cut = self.cut
        longest_input = max(*signal.chunks[1], _WINDOWS_PER_TASK * cut.window)
        most = min(results_per_chunk(self.shape[1:], self.dtype), cut.count_in(longest_input))
        firsts = range(0, len(self), most)
        counts = [min(most, len(self) - first) for first in firsts]
        times = [cut.samples(first, first + n) for first, n in zip(firsts, counts, strict=True)]
        # One chunk a task, with time first, since `map_chunks` cuts along the first axis.
        inputs = da.concatenate([signal[:, time].rechunk(-1).T for time in times])
        draw = _DrawChunk(cut, self.options, self.holds_gaps, self.dtype, self.threads)
        positions = [time.start for time in times]
        return map_chunks(draw, inputs, positions, counts, self.shape, self.dtype)

    def batches(self, batch_size: Any = None) -> Iterator[Array]:
        """Return an iterator over the frames, in new arrays of `batch_size`, or of a few MB."""
        if batch_size is None:
            batch_size = images_per_batch(self.shape[1:], self.dtype)
        return self._batches(checks.count("batch_size", batch_size))

    def _batches(self, size: int) -> Iterator[Array]:
        readers: dict[int, _HeldSignal] = {}
        for first in range(0, len(self), size):
            out = allocate((min(size, len(self) - first), *self.shape[1:]), self.dtype)
            yield self._draw_run(out, first, readers)

    def _draw_run(self, out: Array, first: int, readers: dict[int, _HeldSignal]) -> Array:
        """Fill `out` from frame `first` on. `readers` carries held values from run to run."""

        def parts(most: int) -> Iterator[slice]:
            start = 0
            while start < len(out):
                stop = start + min(most, len(out) - start, self._frames_at_once(first + start))
                yield slice(start, stop)
                start = stop

        def draw_part(part: slice, target: Array) -> None:
            index = self._stretch_of(first + part.start)
            offset = first - self._firsts[index]
            time = self.cut.samples(offset + part.start, offset + part.stop)
            try:
                self._draw_samples(self._read(index, time, readers), time.start, target)
            except InputError as error:
                earlier_samples = sum(stretch.shape[1] for stretch in self.stretches[:index])
                raise error.shifted(position=earlier_samples) from None

        return fill(out, len(out), parts, draw_part)

    def _read(self, index: int, time: slice, readers: dict[int, _HeldSignal]) -> Array:
        if not self.holds_gaps:
            return _read_samples(self.stretches[index], time)
        if index not in readers:
            readers[index] = _HeldSignal(self.stretches[index])
        return readers[index].read(time)

    def _stretch_of(self, frame: int) -> int:
        return bisect.bisect_right(self._firsts, frame) - 1

    def _frames_at_once(self, frame: int) -> int:
        """Return the most frames, from this one on, to draw from one read of the samples."""
        index = self._stretch_of(frame)
        stretch = self.stretches[index]
        remaining = self._firsts[index + 1] - frame
        if is_native(stretch) and not self.holds_gaps:
            return remaining
        length = max(BLOCK_VALUES // len(stretch), _WINDOWS_PER_READ * self.cut.window)
        return min(remaining, self.cut.count_in(length))

    def _draw_samples(self, samples: Array, position: int, target: Array) -> None:
        """Draw every window of `samples`, which start at `position` in their stretch."""
        is_relative = self.options.ignores_offset
        is_plain_integer = samples.dtype.kind in "iu" and not hasattr(samples, "mask")
        if is_relative and is_plain_integer and exceeds_float64(samples):
            self._draw_one_by_one(view_windows(samples, self.cut), target)
            return
        floats = to_floats(samples, is_relative)
        _core.encode_windows(self._encoder, floats[None], self.cut, position, target, self.threads)

    def _draw_one_by_one(self, windows: Array, target: Array) -> None:
        """Draw windows as `encode` does, which takes each one's offset away before it rounds."""
        batch = Batch(windows, single_points=True)
        images = BatchImages(batch, self.options, dtype=target.dtype, n_jobs=self.threads)
        for rows in batch.slices():
            images.draw(rows, target.reshape(images.shape)[rows])


@dataclasses.dataclass(frozen=True)
class _DrawChunk:
    """One Dask task's work. Unlike a closure, it can be pickled and sent to a worker."""

    cut: Cut
    options: ImageOptions
    holds_gaps: bool
    dtype: np.dtype[Any]
    threads: int | None

    def __call__(self, samples: Array, position: Array) -> Array:
        images = WindowImages(
            [samples.T],
            self.cut,
            self.options,
            missing="hold" if self.holds_gaps else "raise",
            dtype=self.dtype,
            n_jobs=self.threads,
        )
        try:
            return images.draw(allocate(images.shape, images.dtype))
        except InputError as error:
            raise error.shifted(position=position.item()) from None


def _as_lazy_signal(signal: Any) -> Any:
    """Return a Dask signal as (channels, time), in chunks of known length, none of them empty."""
    if signal.ndim not in (1, 2):
        raise InputError(f"a signal must be (time,) or (channels, time), got shape {signal.shape}")
    real_array(np.empty(0, signal.dtype), "the signal")
    # Where a window lies depends on every chunk before it.
    signal = with_known_shape(signal)
    if signal.ndim == 1:
        signal = signal[None]
    if signal.size == 0:
        return signal
    return signal.rechunk((-1, tuple(length for length in signal.chunks[1] if length)))


def _hold_lazily(signal: Any) -> Any:
    """Hold the gaps of a Dask signal, across the borders of its chunks too."""
    from dask.array.reductions import cumreduction

    plain = signal.map_blocks(with_nan_for_gaps)
    if plain.dtype.kind != "f":
        return plain
    return cumreduction(
        _hold_within_chunk, _hold_from_earlier_chunks, np.nan, plain, axis=1, dtype=plain.dtype
    )


def _hold_within_chunk(chunk: Array, axis: int, dtype: Any = None) -> Array:
    return hold_gaps(chunk)


def _hold_from_earlier_chunks(last_values: Array, chunk: Array) -> Array:
    return hold_gaps(chunk, last_values)


def window_images(
    signal: Any,
    window: Any,
    hop: Any,
    options: ImageOptions,
    *,
    missing: Any = "raise",
    dtype: Any = None,
    n_jobs: Any = None,
    **reading_options: Any,
) -> WindowImages:
    """Check the arguments of `encode_windows`, and return its frames, yet to be drawn."""
    stretches, cut = _cut_signal(signal, window, hop, reading_options)
    check_signal_channels(stretches[0].shape)
    return WindowImages(stretches, cut, options, missing=missing, dtype=dtype, n_jobs=n_jobs)


def _cut_signal(
    signal: Any, window: Any, hop: Any, reading_options: dict[str, Any]
) -> tuple[list[Any], Cut]:
    """Return a signal's unbroken stretches, as (channels, time), and where their windows lie."""
    if is_table(signal):
        return _cut_table(signal, window, hop, reading_options)
    for name in reading_options:
        raise TypeError(f"{option(name)} is no option for an array")
    if isinstance(signal, BatchSource):
        raise InputError("these windows are already cut: pass them to gramfield.encode")
    if is_list_of_series(signal) and len({np.shape(channel) for channel in signal}) > 1:
        raise InputError(
            "the channels of a signal must have one length. For separate recordings, pass the list "
            "to gramfield.windows, and the result to gramfield.encode"
        )
    cut = check_cut(window, hop)
    signal = _as_lazy_signal(signal) if is_dask(signal) else as_channels(signal)
    channels, length = signal.shape
    if length < cut.window <= channels:
        raise InputError(
            f"the signal has the shape {signal.shape}, which is shorter than the window. Time is "
            "the last axis: pass its transpose"
        )
    return [signal], cut


def _cut_table(
    table: Any, window: Any, hop: Any, reading_options: dict[str, Any]
) -> tuple[list[Any], Cut]:
    from .windows import stretches

    try:
        parts, cut = stretches(table, window, hop, **reading_options)
    except InputError as error:
        if reading_options or error.option in (None, "window", "hop"):
            raise
        raise InputError(
            f"{error}. Options for reading a table can also go to gramfield.windows, whose "
            "result gramfield.encode and gramfield.export take",
            option=error.option,
        ) from None
    return parts, check_cut(*cut)


def encode_windows(
    signal: Any,
    window: int | str,
    hop: int | str = 1,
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
    missing: SignalMissing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
    **reading_options: Any,
) -> Array:
    """Draw the fields of every sliding window of a signal.

    Frame k of an array equals `encode` of `signal[..., k * hop : k * hop + window]`.

    Parameters
    ----------
    signal : array-like or table
        An array, `(T,)` or `(C, T)`, with at most 65,536 channels. A Dask array gives a lazy
        result. A table is a file or a pandas, polars or Arrow frame, with time down its rows, or
        a list of them. It is read and cut as by `windows`, so its time, id and label are not
        channels, and no window spans two ids or a hole in time.
    window, hop : int or str
        The length of a window, at most 4,194,304 samples, and the step from one window to the
        next. For a table with times, they may be durations such as `"2s"`.
    fields, image_size
        The fields to draw and the side of their images, as in `encode`.
    sample_range, scaling, n_bins, strategy, bin_edges, threshold, overlapping
        How the fields are drawn, as in `encode`.
    missing : {"raise", "hold"}
        With "hold", a NaN repeats its channel's last value.
    dtype, out, n_jobs
        The type of the pixels, an array to put them in, and the most threads, as in `encode`.
    **reading_options
        For a table, `rate`, `max_gap` and the options of `windows` that choose columns and describe
        a file.

    Returns
    -------
    ndarray
        The frames, of shape `(frames, C * len(fields), S, S)`.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> signal = np.sin(np.arange(1000) / 9)
    >>> gf.encode_windows(signal, window=200, hop=100, fields="gasf", image_size=32).shape
    (9, 1, 32, 32)
    """
    options = image_options(
        fields=fields,
        image_size=image_size,
        sample_range=sample_range,
        scaling=scaling,
        n_bins=n_bins,
        strategy=strategy,
        bin_edges=bin_edges,
        threshold=threshold,
        overlapping=overlapping,
    )
    images = window_images(
        signal, window, hop, options, missing=missing, dtype=dtype, n_jobs=n_jobs, **reading_options
    )
    if is_dask(signal):
        return images.draw_lazily(out)
    return images.draw(prepare(out, images.shape, images.dtype, images.stretches))


def iter_windows(
    signal: Any,
    window: int | str,
    hop: int | str = 1,
    fields: Fields = DEFAULT.fields,
    image_size: ImageSize = DEFAULT.image_size,
    *,
    batch_size: int | None = None,
    sample_range: Range | None = DEFAULT.sample_range,
    scaling: Scaling = DEFAULT.scaling,
    n_bins: int = DEFAULT.n_bins,
    strategy: Strategy = DEFAULT.strategy,
    bin_edges: Edges = DEFAULT.bin_edges,
    threshold: float | None = DEFAULT.threshold,
    overlapping: bool = DEFAULT.overlapping,
    missing: SignalMissing = "raise",
    dtype: DType = None,
    n_jobs: int | None = None,
    **reading_options: Any,
) -> Iterator[Array]:
    """Yield the frames of `encode_windows` in batches, each a new array.

    Memory stays constant, and a memory-mapped or Dask signal is read a part at a time.

    Parameters
    ----------
    signal, window, hop, fields, image_size
        As in `encode_windows`.
    batch_size : int or None
        The number of frames in a batch; the last may have fewer. None means about 4 MB of them.
    sample_range, scaling, n_bins, strategy, bin_edges, threshold, overlapping
        As in `encode_windows`.
    missing, dtype, n_jobs, **reading_options
        As in `encode_windows`.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> batches = gf.iter_windows(np.arange(100), window=10, hop=10, batch_size=4)
    >>> [len(batch) for batch in batches]
    [4, 4, 2]
    """
    options = image_options(
        fields=fields,
        image_size=image_size,
        sample_range=sample_range,
        scaling=scaling,
        n_bins=n_bins,
        strategy=strategy,
        bin_edges=bin_edges,
        threshold=threshold,
        overlapping=overlapping,
    )
    images = window_images(
        signal, window, hop, options, missing=missing, dtype=dtype, n_jobs=n_jobs, **reading_options
    )
    return images.batches(batch_size)
