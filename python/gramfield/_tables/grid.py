"""Sensors that each have their own clock, put on one grid without reading ahead.

The grid is the clock of the sensor with the most readings. Where that falls silent, the others'
times fill in. At each time of the grid, every sensor gives its latest reading. Files, frames and
pipes all go through `Grid`, whose samples do not depend on how the rows are split.
"""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.errors import option, warn_caller
from .._base.memory import require_memory
from .._base.state import ArrayOf, Flag, Integer, Labels, Optional, Part, Real, State
from .._base.types import Array
from .times import is_steady, join_times, steps_of

#: A reading is held for this many of its sensor's steps, and after that the channel has a gap.
_HELD_STEPS = 10
#: The grid has skipped a time where its step is this many times the usual one. Another sensor
#: fills in from the second number of steps on.
_SKIP = 1.5
_DUE = 0.9
#: The rhythm is first judged from this many readings for each sensor, and again whenever their
#: number has doubled. Each sensor's steps are judged from its latest readings.
_FIRST_READINGS = 15
_LATEST_READINGS = 100
#: A sensor goes on leading while it has this share of the most readings.
_LEADING_SHARE = 0.8
_ROWS_AT_ONCE = 1 << 16

#: Fewer readings than this between the times of a clock do not make a clock of their own.
_FEWEST_READINGS = 5
#: Arriving rows that have not shown an outer merge by this many are none.
_MOST_DOUBTED_ROWS = 2048


class Samples(NamedTuple):
    """Consecutive samples of a grid."""

    #: (channels, time).
    values: Array
    times: Array
    #: The last row that each takes in, counted from the recording's first.
    rows: Array

    @classmethod
    def join(cls, parts: "list[Samples]") -> Self:
        """Put samples end to end."""
        return cls(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))

    def take(self, chosen: Any) -> "Samples":
        """Return some of the samples."""
        return Samples(*(field[..., chosen] for field in self))


@dataclasses.dataclass(frozen=True)
class Readings:
    """One recording's readings, one after another in time order."""

    times: Array
    #: The time since the first row, which stands still where the clock steps back.
    elapsed: Array
    #: The number of each reading's channel.
    sensors: Array
    values: Array
    rows: Array
    #: Whether the grid has gone past each.
    is_done: Array

    _STATE = State(
        times=Labels("readings"),
        elapsed=ArrayOf(np.float64, "readings"),
        sensors=ArrayOf(np.integer, "readings"),
        values=ArrayOf(np.floating, "readings", finite=False),
        rows=ArrayOf(np.integer, "readings"),
        is_done=ArrayOf(np.bool_, "readings"),
    )

    def __len__(self) -> int:
        return len(self.times)

    def take(self, chosen: Any) -> "Readings":
        """Return some of the readings."""
        return Readings(*(field[chosen] for field in vars(self).values()))

    def then(self, later: "Readings") -> "Readings":
        """Return these readings and some later ones."""
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return Readings(*map(np.concatenate, pairs))

    def by_sensor(self, count: int) -> list[Array]:
        """Return the positions of each sensor's readings."""
        ends = np.cumsum(np.bincount(self.sensors, minlength=count))
        return np.split(np.argsort(self.sensors, kind="stable"), ends[:-1])


@dataclasses.dataclass(frozen=True)
class Rhythm:
    """How often the sensors report."""

    #: The sensors, from the one whose clock is the grid to the slowest.
    ranking: Array
    step: float
    longest_holds: Array

    _STATE = State(
        ranking=ArrayOf(np.integer, "channels"),
        step=Real(),
        longest_holds=ArrayOf(np.float64, "channels", finite=False),
    )


@dataclasses.dataclass
class Grid:
    """The grid of one recording, whose rows come all at once or a few at a time.

    Its attributes are replaced and never changed, so a shallow copy can take rows on its own.
    """

    #: The number of each sensor's readings that are no longer kept.
    n_dropped: Array
    #: The number of readings after which the rhythm is next judged.
    judged_after: int
    rhythm: Rhythm | None = None
    kept: Readings | None = None
    #: The first and the latest row's time, and how far the clock has stepped back in all.
    ends: Array | None = None
    set_back: float = 0.0
    n_rows: int = 0
    #: The number of readings up to the latest sample.
    n_used: int = 0

    _STATE = State(
        n_dropped=ArrayOf(np.integer, "channels"),
        judged_after=Integer(least=1, most=2**62),
        rhythm=Optional(Part(Rhythm, "channels")),
        kept=Optional(Part(Readings)),
        ends=Optional(Labels(2)),
        set_back=Real(),
        n_rows=Integer(most=2**62),
        n_used=Integer(most=2**62),
    )

    @classmethod
    def of(cls, count: int) -> Self:
        """Return an empty grid for some sensors."""
        return cls(np.zeros(count, np.int64), _FIRST_READINGS * count)

    @property
    def n_unused(self) -> int:
        """The number of readings after the latest sample."""
        return int(self.n_dropped.sum()) + len(self.kept or ()) - self.n_used

    def take(self, times: Array, sensors: Array, values: Array, final: bool) -> Samples:
        """Return the samples that no later row can change. With `final`, no rows follow.

        `sensors` and `values` are (columns, rows). A cell whose sensor is -1 holds no reading.
        """
        count = len(self.n_dropped)
        parts = [Samples(np.empty((count, 0)), times[:0], np.empty(0, np.intp))]
        size = 0
        for start in range(0, len(times), _ROWS_AT_ONCE):
            span = slice(start, start + _ROWS_AT_ONCE)
            self._add(times[span], sensors[:, span], values[:, span])
            found = self._advance(final=False)
            size += sum(part.values.nbytes for part in found)
            require_memory(2 * size, "a grid of the sensors", f"pass {option('columns')}")
            parts += found
        return Samples.join(parts + self._advance(final=True) if final else parts)

    def _add(self, times: Array, sensors: Array, values: Array) -> None:
        clock = join_times(times[[0, 0]] if self.ends is None else self.ends, times)
        since_first = clock[1:] - clock[0]
        if since_first.dtype.kind == "m":  # Each arrival's dates may have another unit.
            since_first = since_first / np.timedelta64(1, "s")
        set_back = np.cumsum(np.append(self.set_back, -steps_of(since_first).clip(max=0)))
        elapsed = (since_first + set_back)[1:]
        rows, columns = np.nonzero(sensors.T >= 0)
        new = Readings(
            times[rows],
            elapsed[rows],
            sensors[columns, rows],
            values[columns, rows],
            self.n_rows + rows,
            np.zeros(len(rows), bool),
        )
        self.kept = new if self.kept is None else self.kept.then(new)
        self.ends = clock[[0, -1]]
        self.set_back = float(set_back[-1])
        self.n_rows += len(times)

    def _advance(self, final: bool) -> list[Samples]:
        """Go as far as the kept readings allow, and judge the rhythm wherever that is due."""
        if not self.kept:
            return []
        known = dataclasses.replace(self.kept, is_done=self.kept.is_done.copy())
        n_dropped = int(self.n_dropped.sum())
        # The readings of one time all fall under one rhythm.
        new_times = np.append(1 + np.flatnonzero(known.times[1:] != known.times[:-1]), len(known))
        parts = []
        while True:
            due = min(self.judged_after - n_dropped, len(known))
            stop = int(new_times[new_times.searchsorted(due)])
            if self.rhythm is not None:
                parts.append(self._samples_before(known, stop, self.rhythm, final))
                if stop == len(known) or not known.is_done[:stop].all():
                    break
            elif stop == len(known) and not final:
                break
            self.rhythm = self._judge(known.take(slice(stop)))
            self.judged_after = 2 * (n_dropped + stop)
        self._keep_latest(known)
        return parts

    def _judge(self, readings: Readings) -> Rhythm:
        each = readings.by_sensor(len(self.n_dropped))
        sizes = self.n_dropped + [len(own) for own in each]
        if self.rhythm is None:
            # Of sensors at one rate, the first to report leads.
            is_leader = sizes >= 0.95 * sizes.max() - 1
            lead = readings.sensors[is_leader[readings.sensors].argmax()]
        elif sizes[self.rhythm.ranking[0]] >= _LEADING_SHARE * sizes.max():
            lead = self.rhythm.ranking[0]
        else:
            lead = sizes.argmax()
        by_size = np.argsort(-sizes, kind="stable")
        latest = (readings.elapsed[own[-_LATEST_READINGS:]] for own in each)
        steps = [np.sort(np.diff(np.unique(elapsed))) for elapsed in latest]
        # A sensor that reports only changes has long steps too, so those set how long it is held.
        long_steps = [own[int(0.9 * (len(own) - 1))] if len(own) else np.inf for own in steps]
        step = float(np.median(steps[lead])) if len(steps[lead]) else 0.0
        ranking = np.append(lead, by_size[by_size != lead])
        return Rhythm(ranking, step, _HELD_STEPS * (1 + 1e-9) * np.array(long_steps))

    def _samples_before(self, known: Readings, stop: int, rhythm: Rhythm, final: bool) -> Samples:
        """Return the new samples among the first readings, and mark those that are done."""
        # Whether a sensor fills in shows within a step.
        end = known.elapsed.searchsorted(known.elapsed[stop - 1] + rhythm.step, "right") + 1
        readings = known.take(slice(end))
        each = readings.by_sensor(len(rhythm.ranking))
        moments = _moments(readings.times, each)
        is_new = ~readings.is_done
        is_new[stop:] = False
        if not final:
            is_new &= _is_settled(readings, moments, rhythm)
        readings.is_done[is_new] = True

        ticks = np.flatnonzero(is_new & _is_tick(readings, each, rhythm))
        ticks = ticks[np.argsort(moments[ticks], kind="stable")]
        require_memory(8 * len(each) * len(ticks), "a grid of the sensors", "choose fewer")
        values = np.full((len(each), len(ticks)), np.nan)
        for channel, own, longest in zip(values, each, rhythm.longest_holds, strict=True):
            if len(own):
                latest = moments[own].searchsorted(moments[ticks], "right") - 1
                age = readings.elapsed[ticks] - readings.elapsed[own[latest]]
                is_held = (latest >= 0) & (age <= longest)
                channel[is_held] = readings.values[own[latest[is_held]]]
        by_moment = np.argsort(moments, kind="stable")
        n_taken = moments[by_moment].searchsorted(moments[ticks], "right")
        if len(ticks):
            self.n_used = int(self.n_dropped.sum() + n_taken[-1])
        return Samples(values, readings.times[ticks], readings.rows[by_moment[n_taken - 1]])

    def _keep_latest(self, known: Readings) -> None:
        is_kept = ~known.is_done | (known.elapsed == known.elapsed[-1])
        for own in known.by_sensor(len(self.n_dropped)):
            is_kept[own[known.is_done[own]][-_LATEST_READINGS:]] = True
        dropped = np.bincount(known.sensors[~is_kept], minlength=len(self.n_dropped))
        self.n_dropped = self.n_dropped + dropped
        self.kept = known.take(is_kept)


def _moments(times: Array, each: list[Array]) -> Array:
    """Number the distinct times. Where a coarse clock gives a sensor one time twice, it is two."""
    numbers = np.append(0, np.cumsum(times[1:] != times[:-1]))
    repeats = np.zeros(len(times), np.int64)
    for own in each:
        repeats[own] = np.arange(len(own)) - np.searchsorted(numbers[own], numbers[own])
    return numbers * (repeats.max() + 1) + repeats


def _is_tick(readings: Readings, each: list[Array], rhythm: Rhythm) -> Array:
    """Return whether each reading leads, or stands where all the faster sensors skip a time."""
    is_tick = readings.sensors == rhythm.ranking[0]
    is_faster = is_tick.copy()
    for sensor in rhythm.ranking[1:]:
        own = each[sensor]
        faster = np.concatenate([[-np.inf], readings.elapsed[is_faster], [np.inf]])
        after = faster.searchsorted(readings.elapsed[own], "right")
        since = readings.elapsed[own] - faster[after - 1]
        is_skipped = faster[after] - faster[after - 1] > _SKIP * rhythm.step
        is_tick[own] = is_skipped & (since > 0) & (since >= _DUE * rhythm.step)
        is_faster[own] = True
    return is_tick


def _is_settled(readings: Readings, moments: Array, rhythm: Rhythm) -> Array:
    """Return whether no later reading can join each one's moment, or keep it from filling in."""
    elapsed = readings.elapsed
    is_now = np.logical_and.accumulate(readings.times[::-1] == readings.times[-1])[::-1]
    current, sizes = np.unique(moments[is_now], return_counts=True)
    is_whole = ~is_now | (moments <= current[sizes == len(rhythm.ranking)].max(initial=-1))
    lead = elapsed[readings.sensors == rhythm.ranking[0]].max(initial=-np.inf)
    return is_whole & ((elapsed <= lead) | (elapsed + rhythm.step < elapsed[-1]))


def warn_of_last_readings(source: str, count: int) -> None:
    """Count the readings that came too late for the grid's last time."""
    if count:
        warn_caller(
            f"{source}: {count:,} reading(s) come after the last time of the sensors' grid, so "
            "they are in no sample"
        )


def merged_sensors(values: Array) -> Array:
    """Return the channel of each cell of an outer merge, or -1 where it has no reading."""
    return np.where(np.isnan(values), -1, np.arange(len(values))[:, None])


def is_outer_merge(values: Array, times: Array) -> bool:
    """Return whether some channels have their readings between those of the fullest channel."""
    if len(values) < 2 or values.dtype.kind != "f" or not np.isnan(values).any(axis=1).all():
        return False
    has = ~np.isnan(values)
    lead = has.sum(axis=1).argmax()
    ticks = np.flatnonzero(has[lead])
    if len(ticks) < _FEWEST_READINGS:
        return False
    inside = slice(ticks[0], ticks[-1] + 1)
    steps = steps_of(times[ticks])
    # For each row, the step of the fullest channel in which it lies.
    places = np.cumsum(has[lead, inside]) - 1
    for own in has[:, inside]:
        between = places[own & ~has[lead, inside]]
        if len(np.unique(between)) < max(_FEWEST_READINGS, len(between) / 4):
            continue
        # On a shared clock, a row without the fullest channel would be one that this skipped.
        is_unskipped = np.mean(steps[between] <= _SKIP * np.median(steps)) > 0.5
        if len(between) > 0.95 * own.sum() or (is_unskipped and is_steady(steps, 0.8)):
            return True
    return False


def _may_become_merge(has: Array) -> bool:
    """Return whether a channel reports apart from the fullest one, but too seldom yet to tell."""
    has_lead = has[has.sum(axis=1).argmax()]
    apart = (has & ~has_lead).sum(axis=1)
    together = (has & has_lead).sum(axis=1)
    return bool(((apart > 0) & (apart >= together) & (apart < 2 * _FEWEST_READINGS)).any())


@dataclasses.dataclass
class LiveGrid:
    """Puts arriving rows on a grid if they need one, which for an outer merge takes a few to show.

    Its attributes are replaced and never changed, so a shallow copy can take rows on its own.
    """

    #: The number of rows at which an outer merge is next looked for, or None once that is settled.
    checked_after: int | None
    grid: Grid | None = None
    #: The seconds in a tick of the times, if that is known.
    unit: float | None = None
    #: With one sensor a row, the channels' names so far.
    names: Array | None = None
    #: Until it is settled: every row, how many have been passed on, and whether the rest wait.
    first_values: Array | None = None
    first_times: Array | None = None
    n_passed: int = 0
    is_waiting: bool = True

    _STATE = State(
        checked_after=Optional(Integer(least=1)),
        grid=Optional(Part(Grid)),
        unit=Optional(Real()),
        names=Optional(Labels()),
        first_values=Optional(ArrayOf(np.generic, None, "rows", finite=False)),
        first_times=Optional(Labels("rows")),
        n_passed=Integer(most=2**62),
        is_waiting=Flag(),
    )

    @property
    def n_unused(self) -> int:
        """The number of readings after the latest sample."""
        return 0 if self.grid is None else self.grid.n_unused

    @property
    def first_waiting_row(self) -> int:
        """The first row that may yet be the last of a sample."""
        if self.grid is None or self.grid.kept is None:
            return self.n_passed
        kept = self.grid.kept
        return int(kept.rows[~kept.is_done].min(initial=self.grid.n_rows))

    def take_readings(
        self, count: int, times: Array, sensors: Array, values: Array, final: bool
    ) -> Samples:
        """Return the samples that more readings of `count` sensors complete, as in `Grid.take`."""
        self.grid = Grid.of(count) if self.grid is None else dataclasses.replace(self.grid)
        self.checked_after = None
        samples = self.grid.take(times, sensors, values, final)
        return samples.take(samples.rows >= self.n_passed)

    def take_rows(self, times: Array, values: Array, final: bool) -> Samples:
        """Return the samples that more rows complete, if each channel is a column."""
        if self.grid is not None:
            return self.take_readings(len(values), times, merged_sensors(values), values, final)
        if self.checked_after is None:
            rows = self.n_passed + np.arange(len(times))
            self.n_passed += len(times)
            return Samples(values, times, rows)
        if self.first_values is not None and self.first_times is not None:
            values = np.hstack([self.first_values, values])
            times = join_times(self.first_times, times)
        start = self.n_passed
        is_merge = self._judge(values, times, final)
        passed = Samples(values, times, np.arange(len(times))).take(slice(start, self.n_passed))
        is_settled = is_merge or self.checked_after is None
        # The caller may fill its arrays anew.
        self.first_values = None if is_settled else values.copy()
        self.first_times = None if is_settled else times.copy()
        if not is_merge:
            return passed
        later = self.take_readings(len(values), times, merged_sensors(values), values, final)
        return Samples.join([passed, later])

    def finish(self) -> Samples | None:
        """Return the samples that were waiting for more rows, if any rows were kept."""
        if self.grid is not None and self.grid.ends is not None:
            return self.take_rows(self.grid.ends[:0], np.empty((len(self.grid.n_dropped), 0)), True)
        if self.first_values is not None and self.first_times is not None:
            return self.take_rows(self.first_times[:0], self.first_values[:, :0], True)
        return None

    def _judge(self, values: Array, times: Array, final: bool) -> bool:
        """Return whether the rows so far show an outer merge, and count those that pass before."""
        has = ~np.isnan(values[:, :_MOST_DOUBTED_ROWS])
        # Until a channel lacks a value after having had one, a grid would change nothing.
        is_plain = (has == np.logical_or.accumulate(has, axis=1)).all(axis=0)
        # Sensors on their own clocks do not all report together twice in a row.
        is_full = np.asarray(has.all(axis=0))
        doubted = 1 + np.flatnonzero(is_full[1:] & is_full[:-1]).min(initial=_MOST_DOUBTED_ROWS)
        is_shared = doubted < len(times) or len(values) < 2
        first_readings = has.argmax(axis=1)[has.any(axis=1)] if len(times) else np.zeros(0, int)
        while self.checked_after is not None:
            end = min(self.checked_after, doubted, len(times))
            # A sensor that starts late may have a clock of its own too.
            starts = first_readings[(first_readings >= self.n_passed) & (first_readings < end)]
            if not self.is_waiting:
                self.n_passed = int(starts.min(initial=end))
                self.is_waiting = len(starts) > 0
            self.n_passed += int(np.logical_and.accumulate(is_plain[self.n_passed : end]).sum())
            is_last = end < self.checked_after
            if is_last and not (is_shared or final):
                return False
            if is_outer_merge(values[:, :end], times[:end]):
                return True
            self.is_waiting = _may_become_merge(has[:, :end])
            if not self.is_waiting:
                self.n_passed = int(end)
            self.checked_after = None if is_last else 2 * self.checked_after
        self.n_passed = len(times)
        return False


#: How a stream saves its grid.
LIVE_GRID = Part(LiveGrid)
