"""Following a recording's clock as its rows arrive, to cut it as `windows` would cut it whole."""

import itertools
import math
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.batch import is_other_rate
from .._base.errors import InputError, option
from .._base.types import Array
from .._tables.clock import Clock
from .._tables.live import Chunk
from .._tables.recordings import Recording
from .sampling import (
    USUAL_MAX_GAP,
    SkipCounter,
    as_span,
    as_ticks,
    find_pace,
    longest_step,
    resample,
)


class ClockRules(NamedTuple):
    """How to follow a clock."""

    #: The rows of a recording from which its usual step is judged. None is passed on before them.
    first_rows: int
    #: As in `windows`.
    max_gap: int | str | None = None
    #: The seconds between the samples that are wanted, or None to take the rows as they come.
    step: float | None = None
    #: Whether to resample even a clock that usually has that step.
    always_resamples: bool = False


class Piece(NamedTuple):
    """Consecutive samples of one recording, with no hole among them."""

    #: (channels, time).
    values: Array
    #: Each sample's time, or else its row in the recording.
    times: Array
    id: Any
    #: The row of the recording at which the piece begins.
    first_row: int
    #: Whether the piece follows a hole or begins its recording, so that no window may reach back.
    starts_stretch: bool
    #: The number of rows that the clock skipped before each sample, unless that is not known.
    skipped: Array | None = None


def unbroken_pieces(chunks: Iterable[Chunk | Recording], rules: ClockRules) -> Iterator[Piece]:
    """Yield the samples of each chunk as soon as they are known. Ids may come in any order."""
    # Resampling leaves a piece empty when its rows complete no new sample.
    return (piece for piece in _follow_clocks(chunks, rules) if len(piece.times))


def _follow_clocks(chunks: Iterable[Chunk | Recording], rules: ClockRules) -> Iterator[Piece]:
    clocks: dict[Any, _Clock] = {}
    for chunk in chunks:
        if chunk.id not in clocks:
            clocks[chunk.id] = _Clock(chunk.id, rules)
        yield from clocks[chunk.id].take(chunk.values, chunk.times, chunk.unit)
    for clock in clocks.values():
        yield from clock.end_stretch()


class _Clock:
    """The state of one recording."""

    def __init__(self, id: Any, rules: ClockRules) -> None:
        self._id = id
        self._rules = rules
        self._rows = 0
        self._dtype: np.dtype[Any] | None = None
        #: The first rows, until there are enough to judge the usual step.
        self._waiting: list[tuple[Array, Array]] = []
        #: The longest step that is no hole, in the unit of the times, once it is known.
        self._longest_step: float | None = None
        self._last_tick: Any = None
        self._skips = SkipCounter(math.nan)
        self._resampler: _Resampler | None = None

    def take(self, values: Array, times: Array | None, unit: float | None) -> Iterator[Piece]:
        if self._rules.always_resamples and (times is None or unit is None):
            raise InputError(
                "the model was fitted on resampled windows, but the input has no clock in seconds; "
                f"pass {option('time', 'COLUMN')}, or {option('time', None)} if its rows already "
                "come at the model's rate",
                option="time",
            )
        if times is None:
            first_row = self._rows
            self._rows += values.shape[1]
            yield Piece(
                values, np.arange(first_row, self._rows), self._id, first_row, first_row == 0
            )
            return
        if times.dtype.kind in "Mm":
            # Each arrival may be read with another precision, so all get the first's, or better.
            if self._dtype is None:
                self._dtype = np.promote_types(times.dtype, f"{times.dtype.kind}8[us]")
            times = times.astype(self._dtype)
            unit = Clock.of(times).unit
        if self._longest_step is None:
            self._waiting.append((values, times))
            if sum(len(times) for _, times in self._waiting) < self._rules.first_rows:
                return
            values = np.concatenate([values for values, _ in self._waiting], axis=1)
            times = np.concatenate([times for _, times in self._waiting])
            self._waiting.clear()
            self._longest_step = self._judge_pace(times, unit)
        yield from self._split_at_breaks(values, times, self._longest_step)

    def end_stretch(self) -> Iterator[Piece]:
        """Yield a sample that was waiting for more rows, now that none can come."""
        if self._resampler is not None:
            yield from self._resampler.finish()

    def _judge_pace(self, times: Array, unit: float | None) -> float:
        """Decide whether to resample, and return the longest step that is no hole."""
        rules = self._rules
        max_gap = as_span("max_gap", USUAL_MAX_GAP if rules.max_gap is None else rules.max_gap)
        pace = find_pace(times, unit, max_gap)
        self._skips = SkipCounter(pace.step)
        if rules.step is not None and unit is not None:
            rate_differs = is_other_rate(pace.step * unit, rules.step)
            if rate_differs and not rules.always_resamples:
                warnings.warn(
                    f"the samples are {pace.step * unit:g} s apart, so they are resampled to the "
                    f"model's {rules.step:g} s; if the rows already come at that rate, pass "
                    f"{option('time', None)}",
                    stacklevel=1,
                )
            if rate_differs or rules.always_resamples:
                self._resampler = _Resampler(float(f"{rules.step / unit:.15g}"))
        return math.inf if math.isnan(pace.step) else longest_step(pace.step, unit, max_gap)

    def _split_at_breaks(self, values: Array, times: Array, longest: float) -> Iterator[Piece]:
        ticks = as_ticks(times)
        steps = np.diff(ticks, prepend=ticks[0] if self._rows == 0 else self._last_tick)
        for row in self._rows + np.flatnonzero(steps < 0):
            message = f"the clock steps back after {row:,} rows, so the windows start anew there"
            warnings.warn(message, stacklevel=1)
        is_start = (steps < 0) | (steps > longest)
        is_start[0] |= self._rows == 0
        skipped = np.zeros(len(times), np.intp)
        skipped[~is_start] = self._skips.count(steps[~is_start])

        bounds = [0, *(1 + np.flatnonzero(is_start[1:])).tolist(), len(times)]
        for start, stop in itertools.pairwise(bounds):
            part = values[:, start:stop]
            piece = Piece(part, times[start:stop], self._id, self._rows + start, is_start[start])
            if piece.starts_stretch:
                yield from self.end_stretch()
            if self._resampler is None:
                yield piece._replace(skipped=skipped[start:stop])
            else:
                yield self._resampler.take(piece)
        self._rows += len(times)
        self._last_tick = ticks[-1]


class _Resampler:
    """Resamples a stretch piece by piece, to the samples that it would give whole."""

    def __init__(self, step: float) -> None:
        self._step = step
        #: The stretch's first time, and the number of new samples that it has given.
        self._origin: Any = None
        self._count = 0
        #: The rows that later samples may need: those after the last new sample, and one before.
        self._kept: Piece | None = None
        #: Whether rows have shared a time, as on a clock that is coarser than the sampling.
        self._has_equal_times = False

    def take(self, piece: Piece) -> Piece:
        """Return the new samples that a piece completes."""
        if self._kept is None:
            self._origin = piece.times[0]
            self._count = 0
        else:
            values = np.concatenate([self._kept.values, piece.values], axis=1)
            times = np.concatenate([self._kept.times, piece.times])
            piece = piece._replace(values=values, times=times)
        self._has_equal_times |= bool((piece.times[1:] == piece.times[:-1]).any())
        return self._resample(piece, awaits_more=self._has_equal_times)

    def finish(self) -> Iterator[Piece]:
        """Yield the rest of the stretch, and forget it."""
        if self._kept is not None:
            yield self._resample(self._kept, awaits_more=False)
        self._kept = None

    def _resample(self, rows: Piece, awaits_more: bool) -> Piece:
        even = resample(rows.values, rows.times, self._step, self._origin, self._count)
        count = len(even.times)
        # If the last sample takes in the last row, another row of that time would change it.
        if awaits_more and count and even.latest[-1] == len(rows.times) - 1:
            count -= 1
        used = even.latest[count - 1] if count else 0
        self._kept = rows._replace(values=rows.values[:, used:], times=rows.times[used:])
        starts_stretch = self._count == 0
        self._count += count
        return rows._replace(
            values=even.values[:, :count], times=even.times[:count], starts_stretch=starts_stretch
        )
