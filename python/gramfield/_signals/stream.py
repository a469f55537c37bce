"""The fields of a live signal."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT64, LARGEST_EXACT_INTEGER, exceeds_float64, to_floats
from .._base.memory import allocate, pixel_dtype, prepare, require_memory
from .._base.state import ArrayOf, Integer, Optional, State, require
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
from .._fields.options import DEFAULT, ImageOptions
from .cutting import holds
from .feed import FEED
from .sliding import SlidingWindow, as_sample

#: The types of the numbers that `push` can pass on without making an array.
_PLAIN_NUMBERS = frozenset([int, bool, *(np.dtype(code).type for code in "?bhilqBHILQef")])

#: An integer that rounds to a float between these has lost nothing.
_GREATEST_EXACT = float(LARGEST_EXACT_INTEGER)
_LEAST_EXACT = -_GREATEST_EXACT

#: Samples are kept within this distance of their channel's offset, where floats are exact.
_OFFSET_REACH = _GREATEST_EXACT / 2
#: This many samples at a time are checked against the offset, since any of them may move it.
_SAMPLES_PER_CHECK = 4096
#: A float64 has 53 bits, so it holds a 64-bit integer exactly once these 11 are cleared.
_LOW_BITS = (1 << 11) - 1


class _ViewBuffer(NamedTuple):
    """The memory in which `view` keeps its frame. NumPy owns it, so a view can outlive a stream."""

    pixels: Array
    read_only: Array
    strides: tuple[int, int, int]


class Stream(SlidingWindow):
    """The fields of a signal's latest samples, kept current as new ones arrive.

    Every frame equals `encode` of its window. A call that raises changes nothing. A stream can be
    pickled and saved, and it serves one thread at a time.

    Parameters
    ----------
    window : int
        The number of samples in a frame, at most 4,194,304.
    fields, image_size
        The fields to draw and the side of their images, as in `encode`.
    hop : int
        A frame falls due when the window is full, and then every `hop` samples.
    n_channels : int
        The number of values in a sample, at most 65,536.
    sample_range, scaling, n_bins, strategy, bin_edges, threshold, overlapping
        How the fields are drawn, as in `encode`.
    max_gap : int, str or None
        A longer hole in a frame's clock empties the window. The default is ten usual steps.
    missing : {"raise", "hold"}
        With "hold", a NaN repeats its channel's last value.
    dtype : {None, "float64", "float32", "uint8"}
        The type of the pixels. None means float64.
    n_jobs : int or None
        The most threads that `extend` uses, as in `encode`.

    Attributes
    ----------
    shape : tuple
        The shape of a frame, `(n_channels * len(fields), S, S)`.
    result_times, result_positions : ndarray
        For each frame of the last `extend`, the time of its last sample, and the number of its
        first. Without a clock, a sample's time is its number.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> stream = gf.Stream(window=100, fields="gasf", image_size=20, hop=50)
    >>> frames = [stream.image() for t in range(200) if stream.push(np.sin(t / 9))]
    >>> len(frames), frames[0].shape
    (3, (1, 20, 20))
    """

    _STATE = State(
        recent=ArrayOf(np.float64, "channels", "samples"),
        offsets=Optional(ArrayOf(np.float64, "channels", 1)),
        seen=Integer(),
        feed=Optional(FEED),
    )

    _engine: _core.Stream

    def __init__(
        self,
        window: int,
        fields: Fields = DEFAULT.fields,
        image_size: ImageSize = DEFAULT.image_size,
        *,
        hop: int = 1,
        n_channels: int = 1,
        sample_range: Range | None = DEFAULT.sample_range,
        scaling: Scaling = DEFAULT.scaling,
        n_bins: int = DEFAULT.n_bins,
        strategy: Strategy = DEFAULT.strategy,
        bin_edges: Edges = DEFAULT.bin_edges,
        threshold: float | None = DEFAULT.threshold,
        overlapping: bool = DEFAULT.overlapping,
        max_gap: int | str | None = None,
        missing: SignalMissing = "raise",
        dtype: DType = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(window, hop, n_channels, max_gap)
        self._options = ImageOptions(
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
        gaps = _core.Gaps.Hold() if holds(missing) else _core.Gaps.Raise()
        self._missing = str(missing)
        self._dtype = pixel_dtype(dtype, FLOAT64)
        self._threads = checks.threads(n_jobs)
        self._n_jobs = n_jobs

        encoder = self._options.encoder(self.window, self._channels)
        self.shape = (encoder.planes, encoder.side, encoder.side)
        core = _core.Stream(encoder, self.window, self.hop, gaps, self._dtype)
        advice = "use a shorter window, or fewer channels or bins"
        require_memory(core.memory, "this stream", advice)
        self._engine = core
        #: What was taken from each channel, (channels, 1), so that integers past 2^53 keep their
        #: digits as floats. It is None for ordinary samples.
        self._offsets: Array | None = None
        self._view_buffer: _ViewBuffer | None = None

    def push(self, value: Any) -> bool:
        """Take one sample, a number or one for each channel; return whether a frame is due."""
        if self._offsets is None:
            if isinstance(value, float):
                return self._engine.push(value)
            if type(value) in _PLAIN_NUMBERS:
                number = float(value)
                if _LEAST_EXACT < number < _GREATEST_EXACT:
                    return self._engine.push(number)
        sample = as_sample(value, self._channels)
        if not self._needs_offsets(sample):
            return self._engine.push_channels(to_floats(sample).tolist())
        undo = self._checkpoint()
        try:
            return self._engine.push_channels(self._minus_offsets(sample[:, None])[:, 0].tolist())
        except BaseException:
            undo()
            raise

    def extend(self, values: Any, *, final: bool = False, **reading_options: Any) -> Array:
        """Take many samples, and return the frames that fell due, as `(frames, *shape)`.

        `values` is `(T,)`, `(C, T)`, or a pandas, polars or Arrow frame with time down its rows.
        A frame's clock is followed from call to call, and a hole in it empties the window. The
        `reading_options` are those of `windows` that choose columns, such as `time=None`. With
        `final=True`, no rows follow, and a warning counts any that were in no window.
        """
        return self._joined(self._extend(values, self._take, None, final, reading_options))

    def _take(self, samples: Array) -> Array:
        if not self._needs_offsets(samples):
            return self._draw(to_floats(samples))
        undo = self._checkpoint()
        frames = []
        try:
            while samples.shape[1]:
                floats = self._minus_offsets(samples[:, :_SAMPLES_PER_CHECK])
                frames.append(self._draw(floats))
                samples = samples[:, floats.shape[1] :]
        except BaseException:
            undo()
            raise
        return self._joined(frames)

    def _draw(self, floats: Array) -> Array:
        return self._engine.extend(floats[None], self._allocate_frames, self._threads)

    def _joined(self, parts: list[Array]) -> Array:
        if len(parts) == 1:
            return parts[0]
        frames = self._allocate_frames(sum(map(len, parts)))
        return np.concatenate(parts, out=frames) if parts else frames

    def _allocate_frames(self, count: int) -> Array:
        return allocate((count, *self.shape), self._dtype)

    def _needs_offsets(self, samples: Array) -> bool:
        """Return whether offsets are in use, or rounding these samples could show in a frame."""
        if self._offsets is not None:
            return True
        return _has_extra_digits(samples) and self._options.ignores_offset

    def _minus_offsets(self, samples: Array) -> Array:
        """Move the offsets to the first sample if need be, and return the samples in reach."""
        rounded = to_floats(samples).astype(np.float64)
        offsets = np.zeros((self._channels, 1)) if self._offsets is None else self._offsets
        first = rounded[:, :1]
        must_move = np.isfinite(first) & (np.abs(first - offsets) > _OFFSET_REACH)
        if must_move.any():
            wanted = np.where(np.abs(first) > _OFFSET_REACH, first, 0)
            moved = np.where(must_move, wanted, offsets)
            recent, seen, gap_lengths = self._engine.state()
            self._engine.restore((recent + (offsets - moved), seen, gap_lengths))
            offsets = moved
            self._offsets = moved if moved.any() else None
        floats = (rounded - offsets) + _lost_in_rounding(samples, rounded)
        is_too_far = (np.abs(floats[:, 1:]) > _OFFSET_REACH).any(axis=0)
        return floats[:, : 1 + is_too_far.argmax()] if is_too_far.any() else floats

    def _checkpoint(self) -> Callable[[], None]:
        restore_window = super()._checkpoint()
        offsets = self._offsets

        def undo() -> None:
            restore_window()
            self._offsets = offsets

        return undo

    def _empty_window(self) -> None:
        super()._empty_window()
        self._offsets = None

    def series(self) -> Array:
        """Return a copy of the latest samples, at most a window, as `(n_channels, n)`."""
        recent = super().series()
        return recent if self._offsets is None else recent + self._offsets

    def image(self, out: Array | None = None) -> Array:
        """Return the frame of the current window, in `out` or in a new array."""
        if out is None:
            out = allocate(self.shape, self._dtype)
        if not self._engine.image(out):
            # Either `out` is wrong, and this says how, or the core cannot write to it directly,
            # as when it is strided or another call is reading it.
            prepare(out, self.shape, self._dtype)
            out[...] = self.image()
        return out

    def view(self) -> Array:
        """Return the frame without a copy. It is read-only, and current until the next push.

        For a Gramian field at full size, only the new rows and columns are drawn, as long as the
        scale stays the same.
        """
        pixels, read_only, strides = self._view_buffer or self._make_view_buffer()
        offset = self._engine.view(pixels) * pixels.itemsize
        return np.ndarray(self.shape, self._dtype, read_only, offset, strides)

    def _make_view_buffer(self) -> _ViewBuffer:
        capacity, pitch = self._engine.view_layout()
        pixels = allocate((capacity,), self._dtype)
        read_only = np.frombuffer(pixels.data.toreadonly(), self._dtype)
        row_bytes = pitch * pixels.itemsize
        strides = (self.shape[1] * row_bytes, row_bytes, pixels.itemsize)
        buffer = _ViewBuffer(pixels, read_only, strides)
        # Another thread may have got here first, and the core must always see the same buffer.
        if self._view_buffer is None:
            self._view_buffer = buffer
        return self._view_buffer

    def _saved_options(self) -> dict[str, Any]:
        return self._options.as_keywords() | {
            "window": self.window,
            "hop": self.hop,
            "n_channels": self._channels,
            "max_gap": self.max_gap,
            "missing": self._missing,
            "dtype": self._dtype.name,
            "n_jobs": self._n_jobs,
        }

    def _saved_state(self) -> dict[str, Any]:
        recent, seen, _ = self._engine.state()
        return {"recent": recent, "offsets": self._offsets, "seen": seen, "feed": self._feed}

    def _resume(self, options: dict[str, Any], state: dict[str, Any]) -> None:
        Stream.__init__(self, **options)
        require(len(state["recent"]) == self._channels, "recent", "have one row for each channel")
        # The lengths of gaps matter only where holding has a limit.
        self._engine.restore((to_floats(state["recent"]), state["seen"], [0] * self._channels))
        self._offsets = state.get("offsets")
        self._resume_feed(state.get("feed"))

    def __repr__(self) -> str:
        return f"<Stream of {self.shape} frames, window {self.window}, {self.n_seen} samples seen>"


def _has_extra_digits(samples: Array) -> bool:
    """Return whether rounding to float64 could change the samples. Masked ones are just rounded."""
    return samples.size > 0 and not hasattr(samples, "mask") and exceeds_float64(samples)


def _lost_in_rounding(samples: Array, rounded: Array) -> Any:
    """Return the samples minus their float64 values."""
    if not _has_extra_digits(samples):
        return 0
    if samples.dtype.kind == "f":
        is_finite = np.isfinite(rounded)  # The core reports an infinity, with its place.
        return np.subtract(samples, rounded, where=is_finite, out=np.zeros_like(rounded))
    low = samples & _LOW_BITS
    return ((samples - low).astype(np.float64) - rounded) + low
