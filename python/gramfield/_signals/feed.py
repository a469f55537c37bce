"""Rows that arrive a few at a time, as the samples that `windows` would take from all of them."""

import copy
import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from .._base.errors import option, warn_caller
from .._base.state import ArrayOf, Flag, Integer, Labels, Optional, Part, Real, State, Unchecked
from .._base.types import Array
from .._tables.grid import LIVE_GRID, LiveGrid
from .._tables.times import join_times
from .clock import CLOCK, Clock, has_other_rate, resample, usual_step
from .cutting import Cut


class Piece(NamedTuple):
    """Consecutive samples, with no hole among them."""

    #: (channels, time).
    values: Array
    times: Array | None
    #: Whether no window may reach back from these samples to earlier ones.
    follows_break: bool = False
    #: The number of earlier samples that are withdrawn, because this piece starts over with them.
    n_repeated: int = 0


@dataclasses.dataclass
class Feed:
    """Cuts a stream's rows at the holes in their clock, and brings them to a model's rate.

    Its attributes are replaced and never changed, so a shallow copy can take rows on its own.
    """

    #: The number of rows from which the pace is first judged.
    n_first_rows: int
    #: As in `windows`.
    max_gap: int | str | None
    #: The seconds between the samples that are wanted, or None to take the rows as they come.
    step: float | None
    #: Whether to resample even rows that usually have that step.
    always_resamples: bool
    #: What lines up a frame's sensors, before their rows come here.
    grid: LiveGrid = dataclasses.field(default_factory=lambda: LiveGrid(None))

    #: None until the first rows have come.
    clock: Clock | None = None
    #: The seconds in a tick of the times, if that is known.
    unit: float | None = None
    #: The rows that are still needed: the first ones, and later those of the next new sample.
    kept_values: Array | None = None
    kept_times: Array | None = None

    is_resampling: bool = False
    #: The first time of the stretch that is being resampled, and the samples made of it so far.
    origin: Array | None = None
    n_resampled: int = 0
    #: Whether rows have shared a time, as on a clock that is written more coarsely than they come.
    has_shared_times: bool = False

    #: The stream's samples before and since the last break.
    n_before_break: int = 0
    n_since_break: int = 0
    #: Before that break: the samples in no window, and the stretches too short for one.
    n_unused: int = 0
    n_short: int = 0
    #: The number of unused samples at which a warning is next due.
    next_warning: int = 1

    _STATE = State(
        n_first_rows=Integer(least=1),
        max_gap=Unchecked(),
        step=Optional(Real()),
        always_resamples=Flag(),
        grid=Optional(LIVE_GRID),
        clock=Optional(CLOCK),
        unit=Optional(Real()),
        kept_values=Optional(ArrayOf(np.generic, "channels", "kept", finite=False)),
        kept_times=Optional(Labels("kept")),
        is_resampling=Flag(),
        origin=Optional(Labels(1)),
        n_resampled=Integer(),
        has_shared_times=Flag(),
        n_before_break=Integer(),
        n_since_break=Integer(),
        n_unused=Integer(),
        n_short=Integer(),
        next_warning=Integer(),
    )

    def catch_up(self, n_since_break: int) -> None:
        """Take the count of the stream's window, which is ahead if samples were pushed."""
        if n_since_break != self.n_since_break:
            self.n_since_break = n_since_break
            self._forget_time()

    def end_stretch(self, n_withdrawn: int, cut: Cut) -> None:
        """Count the samples of a stretch that has ended."""
        length = self.n_since_break - n_withdrawn
        self.n_before_break += length
        self.n_unused += int(cut.left_over(length))
        self.n_short += int(0 < length < cut.window)
        self.n_since_break = 0

    def take(
        self, values: Array, times: Array | None, unit: float | None, final: bool
    ) -> list[Piece]:
        """Return the samples that some more rows complete. With `final`, no rows follow."""
        if times is None and values.shape[1]:
            self._forget_time()
            return [Piece(values, None)]
        if times is None or len(times) == 0:
            if not final or self.kept_values is None or self.kept_times is None:
                return []
            values = self.kept_values[:, :0]
            times = self.kept_times[:0]
            unit = self.unit
        self.unit = unit
        if self.clock is None:
            pieces = self._take_first(values, times, final)
        else:
            self.clock = copy.copy(self.clock)
            pieces = self._follow(self.clock, values, times)
        return pieces + self._finish_resampling() if final else pieces

    def _forget_time(self) -> None:
        """Let the next row follow on from samples that had no times."""
        self._keep(None, None)
        self.origin = None
        if self.clock is not None:
            self.clock = copy.copy(self.clock)
            self.clock.forget_time()

    def _keep(self, values: Array | None, times: Array | None) -> None:
        # The caller may fill its arrays anew.
        self.kept_values = None if values is None else np.array(values)
        self.kept_times = None if times is None else times.copy()

    def _after_kept(self, values: Array, times: Array) -> tuple[Array, Array]:
        if self.kept_values is None or self.kept_times is None:
            return values, times
        return np.hstack([self.kept_values, values]), join_times(self.kept_times, times)

    def _take_first(self, values: Array, times: Array, final: bool) -> list[Piece]:
        """Pass the first rows on as they come, and start over if their clock then calls for it."""
        holds_back = self.always_resamples and self.unit is not None
        n_passed = 0 if holds_back or self.kept_times is None else len(self.kept_times)
        new_rows = Piece(values, times)
        values, times = self._after_kept(values, times)
        if len(times) < self.n_first_rows and not final:
            self._keep(values, times)
            return [] if holds_back else [new_rows]

        self._keep(None, None)
        self.clock = self._start_clock(times[: self.n_first_rows])
        first, *later = self._follow(self.clock, values, times)
        if n_passed and (self.is_resampling or first.values.shape[1] < n_passed):
            first = first._replace(follows_break=True, n_repeated=n_passed)
        elif n_passed:
            first = Piece(first.values[:, n_passed:], times[n_passed : first.values.shape[1]])
        return [first, *later]

    def _start_clock(self, times: Array) -> Clock:
        """Decide from the first rows whether to resample, and return the clock to follow them."""
        pace = usual_step(times, self.unit)
        self.has_shared_times = bool((times[1:] == times[:-1]).any())
        if self.step is None or self.unit is None:
            return Clock(pace, self.max_gap)
        if self.always_resamples:
            self.is_resampling = True
            return Clock(pace, self.max_gap)
        # Rows that are a hole apart would resample to windows of a few held values.
        clock = Clock(self.step, self.max_gap)
        clock.slowest_pace = clock.longest_step(self.step)
        if pace is not None and has_other_rate(times, self.unit, self.step):
            self._take_other_rate(pace, clock)
            clock.pace = pace
        return clock

    def _take_other_rate(self, pace: float, clock: Clock) -> None:
        """Warn of rows at another rate, and resample them to the model's if there is one."""
        advice = f"if the rows already come at that rate, pass {option('time', None)}"
        if self.step is None or self.unit is None:
            unit = "" if self.unit is None else " s"
            warn_caller(f"the clock changes its rate: the samples are now {pace:g}{unit} apart")
        elif clock.slowest_pace is not None and pace > clock.slowest_pace:
            warn_caller(
                f"the samples are {pace:g} s apart, which is a hole for a model of samples "
                f"{self.step:g} s apart, so they give no results. To resample them, pass a longer "
                f"{option('max_gap')}; {advice}"
            )
        elif pace != self.step:
            self.is_resampling = True
            warn_caller(
                f"the samples are {pace:g} s apart, so they are resampled to the model's "
                f"{self.step:g} s; {advice}"
            )

    def _follow(self, clock: Clock, values: Array, times: Array) -> list[Piece]:
        if len(times) == 0:
            return []
        latest = times[:1] if clock.last_time is None else clock.last_time
        steps = clock.advance(times, self.unit)
        before = join_times(latest, times)[:-1]
        # An even clock cannot go on through the hour that local time repeats.
        is_set_back = times < before
        new_paces = dict(steps.new_paces)
        starts = {0, *new_paces, *np.flatnonzero(steps.is_break | is_set_back).tolist()}

        pieces = []
        for start, stop in itertools.pairwise([*sorted(starts), len(times)]):
            is_break = bool(steps.is_break[start] or (self.is_resampling and is_set_back[start]))
            if start in new_paces and not self.is_resampling:
                self._take_other_rate(new_paces[start], clock)
                is_break |= self.is_resampling
            piece = Piece(values[:, start:stop], times[start:stop], is_break)
            if not self.is_resampling:
                pieces.append(piece)
                continue
            if is_break:
                pieces += self._finish_resampling()
            first, *later = self._resample_rows(values[:, start:stop], times[start:stop])
            pieces += [first._replace(follows_break=is_break), *later]
        return pieces

    def _resample_rows(self, values: Array, times: Array) -> list[Piece]:
        """Return the new samples that some rows of the current stretch complete."""
        values, times = self._after_kept(values, times)
        if self.origin is None:
            self.origin = times[:1].copy()
            self.n_resampled = 0
        is_shared = times[1:] == times[:-1]
        if self.has_shared_times or not is_shared.any():
            return [self._resample(values, times, awaits_more=self.has_shared_times)]
        # Until a time is first shared, no sample waits for that, however the rows are split.
        split = 1 + is_shared.argmax()
        before = self._resample(values[:, :split], times[:split], awaits_more=False)
        self.has_shared_times = True
        return [before, *self._resample_rows(values[:, split:], times[split:])]

    def _resample(self, values: Array, times: Array, awaits_more: bool) -> Piece:
        even = resample(values, times, self.unit, self.step or 0, self.origin, self.n_resampled)
        count = len(even.times)
        # If the last sample takes in the last row, another row of that time would change it.
        if awaits_more and count and even.last_rows[-1] == len(times) - 1:
            count -= 1
        used = even.last_rows[count - 1] if count else 0
        self._keep(values[:, used:], times[used:])
        self.n_resampled += count
        return Piece(even.values[:, :count], even.times[:count])

    def _finish_resampling(self) -> list[Piece]:
        """Return any sample that was waiting for more rows, now that its stretch has ended."""
        pieces = []
        if self.origin is not None and self.kept_values is not None and self.kept_times is not None:
            pieces = [self._resample(self.kept_values, self.kept_times, awaits_more=False)]
        self._keep(None, None)
        self.origin = None
        return pieces


#: How a stream saves its feed.
FEED = Part(Feed)
