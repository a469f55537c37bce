"""The images of a recorded signal's windows, drawn when they are asked for."""

import bisect
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from .. import _core
from .._base import checks
from .._base.arrays import BLOCK_VALUES, is_native, to_floats
from .._base.errors import InputError
from .._base.memory import allocate
from .._base.output import fill, images_per_batch, pixel_dtype
from .._base.types import Array
from .._fields.options import ImageOptions
from .cutting import Cut
from .gaps import HeldSignal, read_stretch
from .precise import draw_windows, needs_more_digits
from .settings import holds
from .sliding import view_windows

#: A signal that must be converted is read at least this many windows' length at a time, so that
#: little of it is read twice where one read overlaps the next.
_WINDOWS_PER_READ = 16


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

    def batches(self, batch_size: Any = None) -> Iterator[Array]:
        """Return an iterator over the frames, in new arrays of `batch_size`, or of a few MB."""
        if batch_size is None:
            batch_size = images_per_batch(self.shape[1:], self.dtype)
        return self._batches(checks.count("batch_size", batch_size))

    def _batches(self, size: int) -> Iterator[Array]:
        readers: dict[int, HeldSignal] = {}
        for first in range(0, len(self), size):
            out = allocate((min(size, len(self) - first), *self.shape[1:]), self.dtype)
            yield self._draw_run(out, first, readers)

    def _draw_run(self, out: Array, first: int, readers: dict[int, HeldSignal]) -> Array:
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

    def _read(self, index: int, time: slice, readers: dict[int, HeldSignal]) -> Array:
        if not self.holds_gaps:
            return read_stretch(self.stretches[index], time)
        if index not in readers:
            readers[index] = HeldSignal(self.stretches[index])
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
        if is_relative and samples.dtype.kind in "iu" and needs_more_digits(samples):
            # A batch takes each window's own offset away before it rounds to floats.
            draw_windows(view_windows(samples, self.cut), self.options, target, self.threads)
            return
        floats = to_floats(samples, is_relative)
        _core.encode_windows(self._encoder, floats[None], self.cut, position, target, self.threads)
