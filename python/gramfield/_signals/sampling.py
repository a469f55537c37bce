"""A recording's clock: its usual step, its holes, and resampling it to an even one."""

import datetime
import math
import re
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import LARGEST_EXACT_INTEGER, to_floats
from .._base.errors import InputError, option
from .._base.memory import require_memory
from .._base.types import Array
from .._tables.clock import Clock

#: By default a hole is longer than this many usual steps, so that weekends in daily prices pass.
USUAL_MAX_GAP = 10
#: A clock is even if every step that is no hole is within this share of the usual one.
_EVEN_TOLERANCE = 0.01
#: The usual step is the median of at most about this many, spread over the recording.
_SAMPLED_STEPS = 10_000
#: A step of over this many usual ones has skipped a sample, and one under the second came early.
_LEAST_SKIP = 1.75
_MOST_EARLY = 0.5
#: Skips at over this share of the steps are a calendar: one in five or six for working days.
_MOST_SKIP_SHARE = 0.15
#: A clock that only jitters is as often early as late. One that skips has this many skips to each.
_SKIPS_PER_EARLY_STEP = 2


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


class Pace(NamedTuple):
    """What a recording's times show, in their own unit."""

    #: The usual step, or NaN if the clock never moves.
    step: float
    #: The samples that follow a hole.
    holes: Array
    is_even: bool


def as_ticks(times: Array) -> Array:
    """Return times as plain numbers."""
    return times.view(np.int64) if times.dtype.kind in "Mm" else times


def find_pace(times: Array, unit: float | None, max_gap: Span) -> Pace:
    """Return the pace of one recording, whose times are in order and count `unit` seconds."""
    steps = np.diff(as_ticks(times))
    sample = steps[:: 1 + len(steps) // _SAMPLED_STEPS | 1]
    moves = sample[sample > 0] if sample.any() else steps[steps > 0]
    if len(moves) == 0:
        return Pace(math.nan, np.zeros(0, np.intp), len(steps) == 0)
    middle = (len(moves) - 1) // 2
    step = float(np.partition(moves, middle)[middle])
    if steps.dtype.kind == "f":
        step = float(f"{step:.9g}")  # Subtraction has left rounding in the last digits.
    longest = longest_step(step, unit, max_gap)
    low = step * (1 - _EVEN_TOLERANCE)
    high = step * (1 + _EVEN_TOLERANCE)
    largest = steps.max()
    holes = np.flatnonzero(steps > longest) if largest > longest else np.zeros(0, np.intp)
    has_long_steps = largest > high and np.count_nonzero(steps > high) > len(holes)
    return Pace(step, holes + 1, bool(steps.min() >= low and not has_long_steps))


class SkipCounter:
    """Finds the rows that a steady clock shows to be missing, from all the steps so far."""

    def __init__(self, usual_step: float) -> None:
        self._usual_step = usual_step
        self._steps = 0
        self._skips = 0
        self._early = 0

    def count(self, steps: Array) -> Array:
        """Return the number of samples that are missing within each step. Holes have none."""
        ratios = steps / self._usual_step
        multiples = np.rint(ratios)
        is_skip = (ratios > _LEAST_SKIP) & (multiples <= USUAL_MAX_GAP)
        self._steps += len(steps)
        self._skips += int(is_skip.sum())
        self._early += int((ratios < _MOST_EARLY).sum())
        is_calendar = self._skips > _MOST_SKIP_SHARE * self._steps
        is_jitter = self._skips <= _SKIPS_PER_EARLY_STEP * self._early
        if is_calendar or is_jitter:
            return np.zeros(len(steps), np.intp)
        return np.where(is_skip, multiples - 1, 0).astype(np.intp)


def usual_seconds(times: Array | None, unit: float | None) -> float | None:
    """Return the usual seconds from one sample to the next, if there is a running clock."""
    if times is None or unit is None:
        return None
    step = find_pace(times, unit, as_span("max_gap", USUAL_MAX_GAP)).step
    return None if math.isnan(step) else step * unit


def longest_step(usual: float, unit: float | None, max_gap: Span) -> float:
    """Return the longest step that is no hole, on a clock that counts `unit` seconds."""
    if max_gap.seconds is None or unit is None:
        longest = (max_gap.samples or 0) * usual
    else:
        longest = max_gap.seconds / unit
    return longest * (1 + 1e-6)  # A step of exactly `max_gap` is no hole, however it was rounded.


def for_resampling(clock: Clock, step: float) -> tuple[Array, float]:
    """Return times in a unit that is fine enough for any rate, and `step` seconds in that unit."""
    if clock.times.dtype.kind in "Mm" and (clock.unit or 0) > 1e-6:
        clock = Clock.of(clock.times.astype(f"{clock.times.dtype.kind}8[us]"))
    return clock.times, float(f"{step / (clock.unit or 1):.15g}")


class Resampled(NamedTuple):
    """An unbroken stretch on an even clock."""

    values: Array
    times: Array
    #: For each new sample, the latest of the old ones that is not after it.
    latest: Array


def resample(
    values: Array, times: Array, step: float, origin: Any = None, first: int = 0
) -> Resampled:
    """Resample (channels, time) to one sample every `step`, in the unit of `times`.

    A new sample is the mean of those since the last new one, or repeats the latest if there are
    none. Interpolation would read a later row, which a live model could not do. To go on from an
    earlier call, give the time of the `origin`, and the number of the `first` new sample after it.
    """
    ticks = as_ticks(times)
    start = ticks[0] if origin is None else as_ticks(np.array(origin, times.dtype))[()]
    offsets = ticks - start
    # A float time that should lie on the grid may be a few roundings past it.
    slack = 4 * np.spacing(np.abs(ticks) + abs(start)) if ticks.dtype.kind == "f" else 0
    count = int(np.max(offsets + slack) / step * (1 + 1e-12)) + 1
    advice = f"use a lower {option('rate')}, or a shorter {option('max_gap')}"
    size = 8 * (count - first) * (2 * len(values) + 4)
    require_memory(size, f"resampling to {count:,} samples", advice)
    grid = np.arange(first - 1, count) * step
    # A float could not hold the fractions of so large a time, nor even its last digits.
    stays_whole = step.is_integer() or abs(start) >= LARGEST_EXACT_INTEGER
    if times.dtype.kind in "Mm" or (ticks.dtype.kind == "i" and stays_whole):
        grid = np.round(grid).astype(np.int64)
    bounds = np.searchsorted(offsets - slack, grid, "right")
    latest = bounds[1:] - 1

    floats = to_floats(values[:, : bounds[-1]])
    resampled = floats.take(latest, axis=1)
    sizes = np.diff(bounds)
    if (sizes > 1).any():
        starts = bounds[:-1][sizes > 0]
        is_known = ~np.isnan(floats)
        sums = np.add.reduceat(np.where(is_known, floats, 0), starts, axis=1, dtype=np.float64)
        with np.errstate(invalid="ignore"):
            resampled[:, sizes > 0] = sums / np.add.reduceat(
                is_known, starts, axis=1, dtype=np.intp
            )
    new_ticks = start + grid[1:]
    return Resampled(
        resampled, new_ticks.view(times.dtype) if times.dtype.kind in "Mm" else new_ticks, latest
    )
