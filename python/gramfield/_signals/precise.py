"""Frames of samples that have more digits than a float64, such as times in nanoseconds.

`encode` takes a series' offset away before it rounds such samples, and so keeps their
differences. A stream cannot know a window's offset when a sample arrives. So it keeps each sample
in two parts, the rounded value and the remainder, and draws each window afresh.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._base.arrays import exceeds_float64, to_floats
from .._base.batch import Batch
from .._base.errors import InputError
from .._base.types import Array
from .._fields.drawing import BatchImages
from .._fields.options import ImageOptions
from .cutting import Cut
from .sliding import WindowState, view_windows

#: A float64 has 53 bits, so it holds a 64-bit integer exactly once these 11 are cleared.
_LOW_BITS = (1 << 11) - 1


def needs_more_digits(samples: Array) -> bool:
    """Return whether rounding to float64 could change the samples. Masked ones are just rounded."""
    return samples.size > 0 and not hasattr(samples, "mask") and exceeds_float64(samples)


def draw_windows(windows: Array, options: ImageOptions, out: Array, threads: int | None) -> None:
    """Draw (windows, channels, time) one by one, as `encode` does, into contiguous memory."""
    batch = Batch(windows, single_points=True)
    images = BatchImages(batch, options, dtype=out.dtype, n_jobs=threads)
    for rows in batch.slices():
        images.draw(rows, out.reshape(images.shape)[rows])


def _in_two_parts(signal: Array) -> Array:
    """Return the rounded channels and then their remainders. A NaN is NaN in both."""
    rounded = to_floats(signal).astype(np.float64)
    if not needs_more_digits(signal):
        remainders = np.where(np.isnan(rounded), np.nan, 0.0)
    elif signal.dtype.kind == "f":
        with np.errstate(invalid="ignore"):  # The core reports an infinity, with its place.
            remainders = (signal - rounded).astype(np.float64)
    else:
        low = signal & _LOW_BITS
        remainders = ((signal - low).astype(np.float64) - rounded) + low
    return np.vstack([rounded, remainders])


class PreciseStream:
    """Takes the place of the core's `Stream`, whose methods it has, and keeps every digit."""

    def __init__(
        self,
        cut: Cut,
        channels: int,
        gaps: _core.Gaps,
        options: ImageOptions,
        dtype: np.dtype[Any],
    ) -> None:
        self._parts = _core.SlidingWindow(cut.window, cut.hop, 2 * channels, gaps)
        self._cut = cut
        self._channels = channels
        self._options = options
        self._dtype = dtype
        encoder = options.encoder(cut.window, channels)
        self._shape = (encoder.planes, encoder.side, encoder.side)

    @property
    def seen(self) -> int:
        return self._parts.seen

    def push(self, value: float) -> bool:
        return self.push_channels([value])

    def push_channels(self, sample: list[float]) -> bool:
        return self.push_precisely(np.array(sample))

    def push_precisely(self, sample: Array) -> bool:
        if len(sample) != self._channels:
            raise InputError(f"the stream has {self._channels} channels, but the input has 1")
        parts = _in_two_parts(sample[:, None])
        return bool(self._parts.push(parts.ravel().tolist(), lambda *due: True))

    def extend(self, signal: Array, allocate: Callable[[int], Array], threads: int | None) -> Array:
        def draw_due(parts: Array, has_nan: bool) -> Array:
            return self._draw(parts, allocate(self._cut.count_in(parts.shape[1])), threads)

        frames = self._parts.extend(_in_two_parts(signal[0])[None], draw_due)
        return allocate(0) if frames is None else frames

    def _draw(self, parts: Array, out: Array, threads: int | None) -> Array:
        for window, frame in zip(view_windows(parts, self._cut), out, strict=True):
            rounded, remainders = np.split(window, 2)
            above_lowest = (rounded - rounded.min(axis=1, keepdims=True)) + remainders
            draw_windows(above_lowest[None], self._options, frame, threads)
        return out

    def _new_image(self) -> Array:
        parts, seen, _ = self._parts.state()
        if seen < self._cut.window:
            raise InputError(
                f"the window is not full: it has {seen} of {self._cut.window} samples, so "
                f"{self._cut.window - seen} more are needed"
            )
        return self._draw(parts, np.empty((1, *self._shape), self._dtype), None)[0]

    def image(self, out: Any) -> bool:
        """Draw the frame if `out` can take it as it is, and return whether it could."""
        fits = type(out) is np.ndarray and out.shape == self._shape and out.dtype == self._dtype
        if fits and out.flags.writeable:
            out[...] = self._new_image()
            return True
        return False

    def view_layout(self) -> tuple[int, int]:
        planes, side, _ = self._shape
        return planes * side * side, side

    def view(self, buffer: Array) -> int:
        buffer[:] = self._new_image().ravel()
        return 0

    def remainders(self) -> Array:
        """Return what the recent samples of `state` lost when they were rounded."""
        parts, _, _ = self._parts.state()
        return parts[self._channels :]

    def state(self) -> WindowState:
        parts, seen, gap_lengths = self._parts.state()
        return parts[: self._channels], seen, gap_lengths[: self._channels]

    def restore(self, state: WindowState, remainders: Array | None = None) -> None:
        recent, seen, gap_lengths = state
        if remainders is None:
            remainders = np.zeros_like(recent)
        self._parts.restore((np.vstack([recent, remainders]), seen, gap_lengths * 2))
