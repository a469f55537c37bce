"""What a recording's times show: their pace, their holes and skipped rows, and how to even them.

One `Clock` serves whole recordings and rows that arrive a few at a time. What it says of a row
depends only on the rows up to that one, so it never matters how the rows are split.
"""

import dataclasses
import datetime
import math
import re
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._base import checks
from .._base.arrays import LARGEST_EXACT_INTEGER, to_floats
from .._base.batch import is_other_rate
from .._base.errors import InputError, option, warn_caller
from .._base.memory import require_memory
from .._base.state import ArrayOf, Flag, Integer, Labels, Optional, Part, Real, State, Unchecked
from .._base.types import Array
from .._tables.times import join_times

#: By default a hole is longer than this many usual steps, so that weekends in daily prices pass.
USUAL_MAX_GAP = 10
#: The pace is judged anew after each block of this many steps.
PACE_STEPS = 30
#: This many blocks are first checked together, since a change of pace is rare.
_BLOCKS_AT_ONCE = 2048
#: A whole recording is judged from at most about this many steps, spread over its length.
_SAMPLED_STEPS = 10_000
#: A clock is even if every step that is no hole is within this share of the usual one.
_EVEN_TOLERANCE = 0.01
#: A step of over this many paces has skipped a row, and one under the second number came early.
_LEAST_SKIP = 1.75
_MOST_EARLY = 0.5
#: A clock that only jitters is as often early as late. One that skips has this many skips to each.
_SKIPS_PER_EARLY_STEP = 2
#: Daily data that skips at over this share of its steps has weekends: one step in five or six.
_MOST_SKIP_SHARE = 0.15

_HOUR = 3600.0
_DAY = 24 * _HOUR
#: How far a clock may be set back with no break: dates when summer time ends, and times of day at
#: midnight. The keys are NumPy's kinds.
_SET_BACK = {"M": _HOUR, "m": _DAY}


class Span(NamedTuple):
    """An option that is a number of samples, or else a duration."""

    name: str
    samples: int | None
    seconds: float | None

    def in_samples(self, step: float | None, least: int = 1) -> int:
        """Return the nearest number of samples that are `step` seconds apart."""
        if self.seconds is None or step is None:
            return self.samples or 0
        samples = round(self.seconds / step)
        if samples < least:
            message = f"is {self.seconds:g} s, but the samples are {step:g} s apart"
            raise InputError(f"{option(self.name)} {message}", option=self.name)
        return samples


def as_span(name: str, value: Any, least: int = 1) -> Span:
    """Check an option that is a number of samples, or a duration such as "2s"."""
    is_duration = isinstance(value, str | datetime.timedelta | np.timedelta64)
    if isinstance(value, Integral) and not is_duration:
        return Span(name, checks.count(name, value, least), None)
    expected = (
        f'{option(name)} must be a number of samples or a duration such as "2s", got {value!r}'
    )
    if not is_duration:
        raise TypeError(expected)
    import pandas as pd

    if isinstance(value, str):
        if not re.search("[a-zA-Zµ:]", value):  # pandas would take a bare number for nanoseconds.
            raise InputError(expected, option=name)
        value = re.sub(r"(?<![a-zA-Z])[dw]\b", lambda unit: unit[0].upper(), value)
    try:
        seconds = pd.Timedelta(value) / pd.Timedelta(1, "s")
    except (ValueError, OverflowError):
        raise InputError(expected, option=name) from None
    if not (seconds > 0 or seconds == least == 0):
        raise InputError(f"{option(name)} must be a positive duration, got {value!r}", option=name)
    return Span(name, None, seconds) if seconds else Span(name, 0, None)


def check_max_gap(max_gap: Any) -> int | str | None:
    """Check the option `max_gap`, and return it as a number or as text, which can be saved."""
    if max_gap is None:
        return None
    span = as_span("max_gap", max_gap)
    if span.seconds is None:
        return span.samples
    return max_gap if isinstance(max_gap, str) else f"{round(span.seconds * 1e9)}ns"


def needs_clock(name: str, source: str = "the recording") -> InputError:
    """Return the error for an option in units of time, where no clock measures those."""
    return InputError(
        f"{option(name)} is in units of time, but {source} has no running clock in a known unit. "
        f"Count in samples, or pass {option('time')}, with any unit in its heading, as in time_ms",
        option=name,
    )


def as_ticks(times: Array) -> Array:
    """Return times as plain numbers."""
    return times.view(np.int64) if times.dtype.kind in "Mm" else times


def seconds_per_tick(times: Array, unit: float | None) -> float:
    """Return the unit of dates or durations, which their type tells; or else `unit`, or 1."""
    if times.dtype.kind not in "Mm":
        return unit or 1.0
    name, count = np.datetime_data(times.dtype)
    return float(np.timedelta64(count, name) / np.timedelta64(1, "s"))  # type: ignore[call-overload]


def _elapsed(earlier: Array, later: Array, unit: float | None) -> Array:
    """Return the seconds between times. They are subtracted first, to keep all their digits."""
    if later.dtype.kind == "u":
        return _elapsed(earlier.astype(np.int64), later.astype(np.int64), unit)
    steps = (as_ticks(later) - as_ticks(earlier)).astype(np.float64, copy=False)
    steps *= seconds_per_tick(later, unit)
    return steps


def _stride(n_rows: int) -> int:
    """Return how far apart the sampled steps are. It is odd, as two devices may take turns."""
    return (1 + n_rows // _SAMPLED_STEPS) | 1


def _sample_of_steps(times: Array, unit: float | None) -> Array:
    """Return some of the steps at which a clock moves forward, from all over the recording."""
    stride = _stride(len(times))
    steps = _elapsed(times[:-1:stride], times[1::stride], unit)
    if not (steps > 0).any():
        steps = _elapsed(times[:-1], times[1:], unit)
    return steps[steps > 0]


def _median_and_spread(steps: Array) -> tuple[Array, Array]:
    """Return the median along the last axis, and the interquartile range as a share of it."""
    last = steps.shape[-1] - 1
    ordered = np.sort(steps)
    median = ordered[..., last // 2]
    return median, (ordered[..., last - last // 4] - ordered[..., last // 4]) / median


def _is_other_pace(median: Any, spread: Any, pace: Any) -> Any:
    """Return whether steps are clearly not at a pace. Irregular ones must be further from it."""
    ratio = np.maximum(median / pace, pace / median)
    return is_other_rate(np.maximum(ratio * np.exp(-spread), 1), 1)


def _without_rounding(step: Any) -> float:
    """Subtracting times that are floats leaves noise in the last digits of a step."""
    return float(f"{step:.9g}")


def usual_step(times: Array | None, unit: float | None) -> float | None:
    """Return the median step, in seconds if the times have a unit, or None if they never move."""
    if times is None:
        return None
    steps = _sample_of_steps(times, unit)
    return _without_rounding(_median_and_spread(steps)[0]) if len(steps) else None


def has_other_rate(times: Array, unit: float | None, step: float) -> bool:
    """Return whether times clearly come at another rate than one every `step`."""
    steps = _sample_of_steps(times, unit)
    return len(steps) > 0 and bool(_is_other_pace(*_median_and_spread(steps), step))


class Steps(NamedTuple):
    """What lies between each of some rows and the row before it."""

    #: Whether a hole does, or a step back.
    is_break: Array
    #: The number of rows that a steady clock skipped. It is 0 at a break.
    skipped: Array
    #: The time that passed, in paces. It is NaN for a first row, and while no pace is known.
    lengths: Array
    #: The rows from which the clock is known to run at another rate, each with its new pace.
    new_paces: list[tuple[int, float]]


@dataclasses.dataclass
class Clock:
    """Follows the times of one recording.

    Its attributes are replaced and never changed, so a shallow copy can advance on its own.
    """

    #: The step to expect, if any. Steps are in seconds, or in ticks if those have no known unit.
    step: float | None = None
    #: As in `windows`.
    max_gap: Any = None
    #: Whether holes are judged by `step` even where the clock has taken another pace.
    keeps_step: bool = False
    #: Where the clock takes a slower pace than this, holes are judged by `step` all the same.
    slowest_pace: float | None = None

    #: The usual step of the latest rows.
    pace: float | None = None
    #: The latest row's time, as an array of one, and the steps since the pace was last judged.
    last_time: Array | None = None
    unjudged_steps: Array = dataclasses.field(default_factory=lambda: np.empty(0))
    #: The numbers of rows so far, of those that came after a skip, and of those that came early.
    n_rows: int = 0
    n_skips: int = 0
    n_early: int = 0

    _STATE = State(
        step=Optional(Real()),
        max_gap=Unchecked(),
        keeps_step=Flag(),
        slowest_pace=Optional(Real()),
        pace=Optional(Real()),
        last_time=Optional(Labels(1)),
        unjudged_steps=ArrayOf(np.float64, None),
        n_rows=Integer(),
        n_skips=Integer(),
        n_early=Integer(),
    )

    def __post_init__(self) -> None:
        self.max_gap = check_max_gap(self.max_gap)
        self._max_gap = as_span("max_gap", self.max_gap or USUAL_MAX_GAP)
        self.pace = self.pace or self.step

    def forget_time(self) -> None:
        """Let the next row follow without a break, as after samples that had no times."""
        self.last_time = None

    def longest_step(self, pace: Any) -> Any:
        """Return the longest step that is no hole, at a pace."""
        longest = self._max_gap.seconds or self._max_gap.samples * pace
        # A step of exactly `max_gap` is no hole, however it is rounded.
        return longest * (1 + 1e-6)

    def advance(self, times: Array, unit: float | None) -> Steps:
        """Take the next rows' times, whose ticks are `unit` seconds long if that is known."""
        if self._max_gap.seconds is not None and unit is None:
            raise needs_clock("max_gap")
        steps = self._steps_to(times, unit)
        paces, new_paces = self._follow_pace(steps)
        if self.slowest_pace is not None and self.step is not None:
            paces = np.where(paces > self.slowest_pace, self.step, paces)
        if times.dtype.kind in _SET_BACK:
            _undo_set_back(steps, paces, _SET_BACK[times.dtype.kind])
        steps_back = steps < 0
        if steps_back.any():
            rows = self.n_rows + int(steps_back.argmax())
            warn_caller(
                f"the clock steps back after {rows:,} rows, so the signal starts anew there"
            )
        is_break = steps_back | (steps > self.longest_step(paces))
        lengths = steps / paces
        skipped = self._count_skipped(lengths, is_break, unit is not None and paces > _DAY / 2)
        if len(times):
            self.last_time = times[-1:].copy()
        self.n_rows += len(times)
        return Steps(is_break, skipped, lengths, new_paces)

    def _steps_to(self, times: Array, unit: float | None) -> Array:
        """Return the time from the row before to each row, or NaN if none was before it."""
        steps = np.full(len(times), np.nan)
        steps[1:] = _elapsed(times[:-1], times[1:], unit)
        if self.last_time is not None and len(times):
            pair = join_times(self.last_time, times[:1])
            steps[:1] = _elapsed(pair[:1], pair[1:], unit)
        return steps

    def _follow_pace(self, steps: Array) -> tuple[Any, list[tuple[int, float]]]:
        """Return the pace at each row, or one for all, and the rows at which it changes."""
        is_move = steps > 0
        n_earlier = len(self.unjudged_steps)
        moves = np.concatenate([self.unjudged_steps, steps[is_move]])
        n_judged = len(moves) - len(moves) % PACE_STEPS
        self.unjudged_steps = moves[n_judged:].copy()
        paces = [self.pace or math.nan]
        blocks = self._blocks_with_new_pace(moves[:n_judged].reshape(-1, PACE_STEPS))
        if not blocks:
            return self.step if self.keeps_step else paces[0], []

        # A pace holds from the row that completes its block.
        last_moves = (np.array(list(blocks)) + 1) * PACE_STEPS - 1 - n_earlier
        rows = np.flatnonzero(is_move)[last_moves].tolist()
        changes = list(zip(rows, blocks.values(), strict=True))
        if math.isnan(paces[0]):
            del changes[0]  # The first pace to be known is not another one.
        if self.keeps_step:
            return self.step, changes
        return np.repeat([*paces, *blocks.values()], np.diff([0, *rows, len(steps)])), changes

    def _blocks_with_new_pace(self, blocks: Array) -> dict[int, float]:
        """Take on each pace that a block of steps clearly shows, and return it by block number."""
        found = {}
        for first in range(0, len(blocks), _BLOCKS_AT_ONCE):
            medians, spreads = _median_and_spread(blocks[first : first + _BLOCKS_AT_ONCE])
            if self.pace is not None and not _is_other_pace(medians, spreads, self.pace).any():
                continue
            for number, (median, spread) in enumerate(zip(medians, spreads, strict=True), first):
                if self.pace is None or _is_other_pace(median, spread, self.pace):
                    self.pace = found[number] = self._pace_of(median, spread)
        return found

    def _pace_of(self, median: float, spread: float) -> float:
        """Return the expected step if a block may well have it, and else the block's own."""
        if self.step is not None and not _is_other_pace(median, spread, self.step):
            return self.step
        return _without_rounding(median)

    def _count_skipped(self, lengths: Array, is_break: Array, is_daily: Any) -> Array:
        """Return the rows missing before each row, unless long steps are the clock's habit."""
        skipped = np.zeros(len(lengths), np.intp)
        early_rows = np.flatnonzero(lengths < _MOST_EARLY)
        rows = np.flatnonzero((lengths > _LEAST_SKIP) & ~is_break)
        rows = rows[np.rint(lengths[rows]) <= USUAL_MAX_GAP]  # A long `max_gap` bridges the rest.
        skips_so_far = self.n_skips + 1 + np.arange(len(rows))
        early_so_far = self.n_early + np.searchsorted(early_rows, rows)
        self.n_skips += len(rows)
        self.n_early += len(early_rows)

        is_jitter = skips_so_far <= _SKIPS_PER_EARLY_STEP * early_so_far
        skips_often = skips_so_far > _MOST_SKIP_SHARE * (self.n_rows + rows)
        is_weekend = skips_often & np.broadcast_to(is_daily, len(lengths))[rows]
        rows = rows[~is_jitter & ~is_weekend]
        skipped[rows] = np.rint(lengths[rows]) - 1
        return skipped


#: How a stream saves its clock.
CLOCK = Part(Clock)


class Survey(NamedTuple):
    """What the times of some whole recordings show."""

    #: Each one's usual step, or NaN if its clock never moves.
    steps: Array
    #: The rows that follow a hole.
    breaks: Array
    is_even: Array
    #: The number of each one's rows, between the holes, that clearly come at another rate.
    n_at_other_rate: Array


def survey(times: Array, bounds: Array, unit: float | None, max_gap: Any) -> Survey:
    """Follow the recordings between some bounds, and judge each one's holes by its median step.

    Most clocks always move forward at one pace. Those are judged together, and the rest by `Clock`.
    """
    steps = _elapsed(times[:-1], times[1:], unit)
    firsts = bounds[:-1]
    n_steps = (np.diff(bounds) - 1).clip(0)
    shortest, longest = _extremes(steps, firsts, n_steps)
    moves_on = (n_steps > 0) & (shortest > 0)
    usual = np.full(len(firsts), np.nan)
    spans = zip(firsts[moves_on].tolist(), n_steps[moves_on].tolist(), strict=True)
    usual[moves_on] = [_median_step(steps[first : first + count]) for first, count in spans]

    limits = np.broadcast_to(Clock(max_gap=max_gap).longest_step(usual), len(usual))
    has_holes = moves_on & (longest > limits)
    is_even = _is_usual(shortest / usual) & _is_usual(longest / usual) & ~has_holes
    is_even |= n_steps == 0
    is_plain = is_even | (moves_on & ~has_holes)
    doubted = np.flatnonzero(is_plain & ~is_even)
    is_plain[doubted] = _keep_pace(steps, firsts[doubted], n_steps[doubted], usual[doubted])

    breaks = [np.zeros(0, np.intp)]
    n_at_other_rate = np.zeros(len(firsts), np.intp)
    for number in np.flatnonzero(~is_plain):
        own = times[bounds[number] : bounds[number + 1]]
        if step := usual_step(own, unit):
            usual[number] = step
            rows, is_even[number], n_at_other_rate[number] = _follow(own, unit, step, max_gap)
            breaks.append(bounds[number] + rows)
    return Survey(usual, np.concatenate(breaks), is_even, n_at_other_rate)


def _extremes(steps: Array, firsts: Array, counts: Array) -> Array:
    """Return the shortest and the longest of each run of steps, or NaN for a run of none."""
    extremes = np.full((2, len(firsts)), np.nan)
    edges = np.column_stack([firsts, firsts + counts])[counts > 0].ravel()
    if len(edges):
        for row, extreme in zip(extremes, (np.minimum, np.maximum), strict=True):
            row[counts > 0] = extreme.reduceat(steps[: edges[-1]], edges[:-1])[::2]
    return extremes


def _median_step(steps: Array) -> float:
    """Return what `usual_step` would, for steps that all move forward."""
    sample = np.sort(steps[:: _stride(len(steps) + 1)])
    return _without_rounding(sample[(len(sample) - 1) // 2])


def _keep_pace(steps: Array, firsts: Array, counts: Array, paces: Array) -> Array:
    """Return whether each run of steps is without a block at another pace than its own."""
    n_blocks = counts // PACE_STEPS
    runs = np.repeat(np.arange(len(firsts)), n_blocks)
    numbers = np.arange(len(runs)) - (np.cumsum(n_blocks) - n_blocks)[runs]
    starts = firsts[runs] + PACE_STEPS * numbers
    keeps_pace = np.ones(len(firsts), bool)
    for first in range(0, len(runs), _BLOCKS_AT_ONCE):
        own = runs[first : first + _BLOCKS_AT_ONCE]
        blocks = sliding_window_view(steps, PACE_STEPS)[starts[first : first + _BLOCKS_AT_ONCE]]
        keeps_pace[own[_is_other_pace(*_median_and_spread(blocks), paces[own])]] = False
    return keeps_pace


def _follow(times: Array, unit: float | None, step: float, max_gap: Any) -> tuple[Array, bool, int]:
    """Return one recording's breaks, whether it is even, and its rows at another rate."""
    clock = Clock(step, max_gap, keeps_step=True)
    steps = clock.advance(times, unit)
    ends = [row for row, _ in steps.new_paces[1:]] + [len(times) + PACE_STEPS]
    n_at_other_rate = sum(
        end - row
        for (row, pace), end in zip(steps.new_paces, ends, strict=False)
        if pace != step and pace <= clock.longest_step(step)
    )
    is_even = are_even(steps.lengths[1:][~steps.is_break[1:]])
    return np.flatnonzero(steps.is_break), is_even, n_at_other_rate


def _is_usual(lengths: Array) -> Array:
    return np.abs(lengths - 1) <= _EVEN_TOLERANCE


def are_even(lengths: Array) -> bool:
    """Return whether steps, measured in usual ones, are all as good as equal."""
    return len(lengths) == 0 or bool(_is_usual(np.array([lengths.min(), lengths.max()])).all())


def may_repeat_hour(before: Any, after: Any) -> bool:
    """Return whether two times may be those on both sides of the end of summer time."""
    if not isinstance(before, np.datetime64):
        return False
    return bool(_HOUR / 2 <= (before - after) / np.timedelta64(1, "s") < _HOUR)


def _undo_set_back(steps: Array, paces: Any, seconds: float) -> None:
    """Add some seconds, in place, to each step back that they make into about a usual step."""
    rows = np.flatnonzero(steps < 0)
    usual = np.broadcast_to(paces, len(steps))[rows]
    steps[rows[np.abs(steps[rows] + seconds - usual) <= usual / 2]] += seconds


class Resampled(NamedTuple):
    """An unbroken stretch on an even clock."""

    values: Array
    times: Array
    #: For each new sample, the first and the last of the rows that it was made from.
    first_rows: Array
    last_rows: Array


def resample(
    values: Array,
    times: Array,
    unit: float | None,
    step: float,
    origin: Array | None = None,
    first: int = 0,
) -> Resampled:
    """Resample (channels, time) to one sample every `step` seconds.

    A new sample is the mean of the rows since the last new one, or repeats the latest row if there
    are none. Interpolation would read a later row, which a live model could not do. To go on from
    an earlier call, give the time of its first row as `origin`, an array of one, and the number of
    the `first` new sample that is wanted.
    """
    times = join_times(times[:1] if origin is None else origin, times)
    if times.dtype.kind in "Mm":  # Microseconds are fine enough for any rate.
        times = times.astype(np.promote_types(times.dtype, f"{times.dtype.kind}8[us]"), copy=False)
    step = float(f"{step / seconds_per_tick(times, unit):.15g}")
    start = as_ticks(times)[0]
    ticks = as_ticks(times)[1:]
    offsets = ticks - start
    # A float time that should lie on the grid may be a few roundings past it.
    slack = 4 * np.spacing(np.abs(ticks) + abs(start)) if ticks.dtype.kind == "f" else 0
    count = int(np.max(offsets + slack) / step * (1 + 1e-12)) + 1
    advice = f"use a lower {option('rate')}, or a shorter {option('max_gap')}"
    size = 8 * (count - first) * (2 * len(values) + 4)
    require_memory(size, f"resampling to {count:,} samples", advice)
    grid = np.arange(first - 1, count) * step
    # Times past 2^53 stay integers, since floats would lose their last digits.
    stays_whole = step.is_integer() or abs(start) >= LARGEST_EXACT_INTEGER
    if times.dtype.kind in "Mm" or (ticks.dtype.kind == "i" and stays_whole):
        grid = np.round(grid).astype(np.int64)

    bounds = np.searchsorted(offsets - slack, grid, "right")
    last_rows = bounds[1:] - 1
    new_ticks = start + grid[1:]
    new_times = new_ticks.view(times.dtype) if times.dtype.kind in "Mm" else new_ticks
    first_rows = np.minimum(bounds[:-1], last_rows)
    return Resampled(_means_between(values, bounds), new_times, first_rows, last_rows)


def _means_between(values: Array, bounds: Array) -> Array:
    """Return the mean of the known values from each bound to the next, or else the row before."""
    floats = to_floats(values[:, : bounds[-1]])
    means = floats.take(bounds[1:] - 1, axis=1)
    sizes = np.diff(bounds)
    if (sizes > 1).any():
        starts = bounds[:-1][sizes > 0]
        is_known = ~np.isnan(floats)
        sums = np.add.reduceat(np.where(is_known, floats, 0), starts, axis=1, dtype=np.float64)
        counts = np.add.reduceat(is_known, starts, axis=1, dtype=np.intp)
        with np.errstate(invalid="ignore"):
            means[:, sizes > 0] = sums / counts
    return means
