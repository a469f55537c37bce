"""Following a recording's clock as its rows arrive, to cut it as `windows` would cut it whole."""

import itertools
import math
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import InputError, option
from .._base.types import Array
from .._tables.live import Chunk
from .._tables.recordings import Recording
from .sampling import USUAL_MAX_GAP, as_span, as_ticks, find_pace, longest_step, resample

#: A clock whose usual step is within this share of the wanted one is not resampled. A step that
#: is judged from a pipe's first few rows carries their jitter, so the share is generous.
_SAME_RATE = 0.1

#: Dates are counted in microseconds, since each arrival may be read with another precision.
_MICROSECOND = 1e-6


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


def unbroken_pieces(chunks: Iterable[Chunk | Recording], rules: ClockRules) -> Iterator[Piece]:
    """Yield the samples of each chunk as soon as they are known. Ids may come in any order."""
    clocks: dict[Any, _Clock] = {}
    for chunk in chunks:
        if chunk.id not in clocks:
            clocks[chunk.id] = _Clock(chunk.id, rules)
        yield from clocks[chunk.id].take(chunk.values, chunk.times, chunk.unit)


class _Clock:
    """The state of one recording."""

    def __init__(self, id: Any, rules: ClockRules) -> None:
        self._id = id
        self._rules = rules
        self._rows = 0
        #: The first rows, until there are enough to judge the usual step.
        self._waiting: list[tuple[Array, Array]] = []
        #: The longest step that is no hole, in the unit of the times, once it is known.
        self._longest_step: float | None = None
        self._last_tick: Any = None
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
            times = times.astype(f"{times.dtype.kind}8[us]")
            unit = _MICROSECOND
        if self._longest_step is None:
            self._waiting.append((values, times))
            if sum(len(times) for _, times in self._waiting) < self._rules.first_rows:
                return
            values = np.concatenate([values for values, _ in self._waiting], axis=1)
            times = np.concatenate([times for _, times in self._waiting])
            self._waiting.clear()
            self._longest_step = self._judge_pace(times, unit)
        yield from self._split_at_breaks(values, times, self._longest_step)

    def _judge_pace(self, times: Array, unit: float | None) -> float:
        """Decide whether to resample, and return the longest step that is no hole."""
        rules = self._rules
        max_gap = as_span("max_gap", USUAL_MAX_GAP if rules.max_gap is None else rules.max_gap)
        pace = find_pace(times, unit, max_gap)
        if rules.step is not None and unit is not None:
            is_other_rate = abs(pace.step * unit / rules.step - 1) > _SAME_RATE
            if is_other_rate and not rules.always_resamples:
                warnings.warn(
                    f"the samples are {pace.step * unit:g} s apart, so they are resampled to the "
                    f"model's {rules.step:g} s",
                    stacklevel=1,
                )
            if is_other_rate or rules.always_resamples:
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

        bounds = [0, *(1 + np.flatnonzero(is_start[1:])).tolist(), len(times)]
        for start, stop in itertools.pairwise(bounds):
            part = values[:, start:stop]
            piece = Piece(part, times[start:stop], self._id, self._rows + start, is_start[start])
            yield piece if self._resampler is None else self._resampler.take(piece)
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
        self._values: Array = np.empty(0)
        self._times: Array = np.empty(0)

    def take(self, piece: Piece) -> Piece:
        if piece.starts_stretch:
            self._origin = as_ticks(piece.times)[0]
            self._count = 0
            values = piece.values
            times = piece.times
        else:
            values = np.concatenate([self._values, piece.values], axis=1)
            times = np.concatenate([self._times, piece.times])
        # Starting from the last sample that was given puts the older kept row in that one.
        repeated = min(self._count, 1)
        even = resample(values, times, self._step, self._origin, self._count - repeated)
        self._count += len(even.times) - repeated
        self._values = values[:, even.latest[-1] :]
        self._times = times[even.latest[-1] :]
        return piece._replace(values=even.values[:, repeated:], times=even.times[repeated:])
