"""The latest samples of a live signal, which images and predictions are both made from."""

import copy
import threading
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from .._base import checks
from .._base.arrays import MAX_CHANNELS, as_channels, is_instance, real_array
from .._base.batch import Windowing
from .._base.errors import InputError
from .._base.state import Savable
from .._base.types import Array
from .._tables.grid import LiveGrid
from .._tables.inputs import is_table
from .arrivals import read_rows
from .clock import PACE_STEPS, check_max_gap
from .cutting import TOLERATED_SHARE, Cut, check_cut, warn_of_unused
from .feed import Feed, Piece

_Result = TypeVar("_Result")

#: The latest samples as (channels, time), the number seen, and for each channel the number of NaN
#: that it has given since its last value.
WindowState = tuple[Array, int, list[int]]


class Engine(Protocol):
    """What the core's `SlidingWindow` has in common with the core's `Stream`, which holds one."""

    @property
    def seen(self) -> int: ...

    def state(self) -> WindowState: ...

    def restore(self, state: WindowState, /) -> None: ...


class _Taken(NamedTuple):
    """Consecutive samples that a stream has taken."""

    #: The numbers of samples before the last break, and from that to the first of these.
    n_before_break: int
    n_since_break: int
    length: int
    times: Array | None

    def window_starts(self, cut: Cut) -> Array:
        """Return where the windows that these samples complete start, counted from the break."""
        first = cut.count_in(self.n_since_break)
        return cut.hop * np.arange(first, cut.count_in(self.n_since_break + self.length))

    def window_times(self, cut: Cut) -> Array:
        """Return the time, or else the number, of the last sample of each of those windows."""
        ends = self.window_starts(cut) + (cut.window - 1)
        if self.times is None:
            return self.n_before_break + ends
        return self.times[ends - self.n_since_break]


class SlidingWindow(Savable):
    """The base of a stream. A subclass sets `_engine`, and says what a due window gives."""

    _engine: Engine

    def __init__(
        self,
        window: Any,
        hop: Any,
        n_channels: Any,
        max_gap: Any = None,
        fitted: Windowing | None = None,
    ) -> None:
        self._cut = check_cut(window, hop)
        self._channels = checks.count("n_channels", n_channels, most=MAX_CHANNELS)
        self.max_gap = check_max_gap(max_gap)
        self._unused_feed = Feed(
            # No window is due before these rows have shown the clock's pace.
            n_first_rows=min(self.window, PACE_STEPS),
            max_gap=self.max_gap,
            step=None if fitted is None else fitted.step,
            always_resamples=fitted is not None and fitted.rate is not None,
            grid=LiveGrid(checked_after=self.window),
        )
        self._feed = self._unused_feed
        self._lock = threading.Lock()
        self._last_taken: list[_Taken] = []

    @property
    def window(self) -> int:
        """The number of samples in a window."""
        return self._cut.window

    @property
    def hop(self) -> int:
        """The number of samples from one due window to the next."""
        return self._cut.hop

    @property
    def ready(self) -> bool:
        """Whether the window is full."""
        return self._engine.seen >= self._cut.window

    @property
    def n_seen(self) -> int:
        """The number of samples taken since the start or the last reset."""
        return self._feed.n_before_break + self._engine.seen

    @property
    def result_positions(self) -> Array:
        """For each result of the last `extend`, the number of its window's first sample."""
        parts = [each.n_before_break + each.window_starts(self._cut) for each in self._last_taken]
        return np.concatenate(parts) if parts else np.empty(0, np.intp)

    @property
    def result_times(self) -> Array:
        """For each result of the last `extend`, the time, or the number, of its last sample."""
        parts = [each.window_times(self._cut) for each in self._last_taken]
        return np.concatenate(parts) if parts else np.empty(0, np.intp)

    def series(self) -> Array:
        """Return a copy of the latest samples, at most a window, as `(n_channels, n)`."""
        recent, _, _ = self._engine.state()
        return recent

    def reset(self) -> None:
        """Forget every sample."""
        self._empty_window()
        self._feed = self._unused_feed

    def _empty_window(self) -> None:
        self._engine.restore((np.empty((self._channels, 0)), 0, [0] * self._channels))

    def _extend(
        self,
        values: Any,
        take: Callable[[Array], _Result],
        names: Collection[str] | None,
        final: Any,
        reading_options: dict[str, Any],
    ) -> list[_Result]:
        """Give each unbroken run of new samples to `take`, and return what that returned.

        `take` passes (channels, time) to the engine, and changes nothing if it raises.
        """
        grid = self._feed.grid
        is_array = type(values) is np.ndarray
        ends_grid = final is True and grid.grid is not None
        if reading_options or ends_grid or (not is_array and _may_have_clock(values)):
            grid = copy.copy(grid)
            is_last = checks.flag("final", final)
            rows = read_rows(values, names, self._channels, grid, is_last, reading_options)
            samples, times, unit = rows.values, rows.times, rows.unit
        else:
            samples, times, unit = as_channels(values), None, None
        self._check_channels(samples)
        if times is None and final is False and grid is self._feed.grid:
            # As with `push`, the feed has no part in this. It notices the samples by their count.
            taken = _Taken(self._feed.n_before_break, self._engine.seen, samples.shape[1], None)
            results = [take(samples)]
            self._last_taken = [taken]
            return results
        return self._feed_rows(samples, times, unit, grid, take, checks.flag("final", final))

    def _feed_rows(
        self,
        samples: Array,
        times: Array | None,
        unit: float | None,
        grid: LiveGrid,
        take: Callable[[Array], _Result],
        final: bool,
    ) -> list[_Result]:
        if not self._lock.acquire(blocking=False):
            raise RuntimeError(
                "another thread is using this stream; guard it with a lock, or give each thread "
                "its own"
            )
        try:
            feed = copy.copy(self._feed)
            feed.grid = grid
            feed.catch_up(self._engine.seen)
            pieces = feed.take(samples, times, unit, final)
            # One call of the engine is all or nothing by itself, but a break takes two.
            is_one_call = len(pieces) == 1 and not pieces[0].follows_break
            undo = None if is_one_call and not final else self._checkpoint()
            try:
                return self._take_pieces(pieces, take, feed, final)
            except BaseException:
                if undo is not None:
                    undo()
                raise
        finally:
            self._lock.release()

    def _checkpoint(self) -> Callable[[], None]:
        """Return a function that puts the window back as it is now."""
        state = self._engine.state()
        return lambda: self._engine.restore(state)

    def _take_pieces(
        self, pieces: list[Piece], take: Callable[[Array], _Result], feed: Feed, final: bool
    ) -> list[_Result]:
        results = []
        taken = []
        for piece in pieces:
            if piece.follows_break:
                feed.end_stretch(piece.n_repeated, self._cut)
                self._empty_window()
            length = piece.values.shape[1]
            taken.append(_Taken(feed.n_before_break, feed.n_since_break, length, piece.times))
            feed.n_since_break += length
            try:
                results.append(take(piece.values))
            except InputError as error:
                raise error.shifted(position=feed.n_before_break) from None
        self._warn_of_unused(feed, final)
        self._last_taken = taken
        self._feed = feed
        return results

    def _warn_of_unused(self, feed: Feed, final: bool) -> None:
        """Warn at the end, and before it only when the count has grown tenfold."""
        if feed.n_before_break == 0:
            return
        counted = copy.copy(feed)
        if final:
            counted.end_stretch(0, self._cut)
        n_rows = feed.n_before_break + feed.n_since_break
        is_notable = counted.n_short > 0 or feed.n_unused > TOLERATED_SHARE * n_rows
        if is_notable and (final or counted.n_unused >= feed.next_warning):
            feed.next_warning = 10 * counted.n_unused
            total = f"{n_rows:,} rows" if final else f"{n_rows:,} rows so far"
            warn_of_unused(counted.n_unused, total, counted.n_short, self.window, has_holes=True)

    def _resume_feed(self, feed: Feed | None) -> None:
        """Take a saved feed. A stream from before there were any has none."""
        self._feed = feed or self._unused_feed

    def _check_channels(self, signal: Array) -> None:
        """Refuse a signal, of shape (channels, time), with another number of channels."""
        channels, length = signal.shape
        if channels == self._channels:
            return
        message = f"the stream has n_channels={self._channels}, but the input has {channels}"
        if (channels, length) == (1, self._channels):
            message += ". If this is one sample, give it to push"
        elif length == self._channels:
            message += ". Time is the last axis of an array: pass its transpose"
        raise InputError(message)

    def _resume(self, options: dict[str, Any], state: dict[str, Any]) -> None:
        """Make a blank object into the stream that gave these saved options and this state."""
        raise NotImplementedError

    @classmethod
    def _from_saved(cls, options: dict[str, Any], state: dict[str, Any]) -> Self:
        stream = cls.__new__(cls)
        stream._resume(options, state)
        return stream

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._saved_options(), self._saved_state()

    def __setstate__(self, saved: tuple[dict[str, Any], dict[str, Any]]) -> None:
        self._resume(*saved)


def _may_have_clock(values: Any) -> bool:
    index = getattr(values, "index", None)
    return is_table(values) or is_instance(index, "pandas", "DatetimeIndex")


def as_sample(value: Any, n_channels: int, names: Collection[str] | None = None) -> Array:
    """Return one sample as an array of shape (channels,), in its own dtype.

    If both the sample and the stream have `names`, the channels are picked by name.
    """
    sample = real_array(_pick_channels(value, names), "a sample")
    if sample.shape == (n_channels,):
        return sample
    if sample.ndim > 1 or sample.size != n_channels:
        raise InputError(
            f"a sample is one value for each channel, and the stream has {n_channels}, "
            f"but this has the shape {sample.shape}; extend takes many samples"
        )
    return sample[None]


def _pick_channels(sample: Any, names: Collection[str] | None) -> Any:
    """Return the named values of a sample that has names, in order, and any other as it is."""
    if names is None or isinstance(sample, np.ndarray | list):
        return sample
    if isinstance(sample, tuple) and hasattr(sample, "_asdict"):
        sample = sample._asdict()
    if is_instance(sample, "pandas", "Series"):
        has_names = any(isinstance(name, str) for name in sample.index)
    else:
        has_names = isinstance(sample, Mapping)
    if not has_names:
        return sample
    absent = [name for name in names if name not in sample]
    if absent:
        raise InputError(f"the sample lacks the channels {absent}; give NaN for a gap")
    return [sample[name] for name in names]
