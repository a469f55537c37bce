"""Laying recordings end to end, as unbroken stretches at one rate that windows are cut from."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import to_floats
from .._base.batch import is_other_rate
from .._base.errors import InputError, bad_option, option, warn_caller
from .._base.types import Array
from .._tables.recordings import Recordings
from .._tables.table import Keys
from .._tables.times import Times
from .clock import (
    PACE_STEPS,
    Span,
    Survey,
    are_even,
    as_span,
    has_other_rate,
    needs_clock,
    resample,
    survey,
)
from .cutting import TOLERATED_SHARE


class Timeline(NamedTuple):
    """The samples of all recordings, one after another."""

    #: (channels, time).
    samples: Array
    times: Array | None
    #: The label of each row. The rows are the samples, unless they were resampled.
    labels: Keys | None
    #: Where each recording starts and the last ends, and the same for the unbroken stretches.
    recordings: Array
    stretches: Array
    ids: Array
    #: The seconds from one sample to the next, and the rate if the recordings were resampled.
    step: float | None = None
    rate: float | None = None
    #: After resampling: the first and the last of the rows that each sample was made from.
    rows: tuple[Array, Array] | None = None

    def first_rows(self, samples: Array) -> Array:
        """Return the first row that went into each of some samples."""
        return samples if self.rows is None else self.rows[0][samples]

    def last_rows(self, samples: Array) -> Array:
        """Return the last row that went into each of some samples."""
        return samples if self.rows is None else self.rows[1][samples]


def lay_out(parts: list[Recordings], max_gap: Any, spans: list[Span], rate: Any) -> Timeline:
    """Join recordings and find their holes. They are resampled if that is needed for one rate."""
    clock = _join_clocks(parts)
    timeline = _join(parts, clock)
    durations = [span.name for span in spans if span.seconds is not None]
    if rate is not None:
        rate = checks.real("rate", rate)
        if not 0 < rate < math.inf:
            raise bad_option("rate", f"must be above 0 and finite, got {rate}")
        durations.append("rate")
    is_gap_timed = max_gap is not None and as_span("max_gap", max_gap).seconds is not None
    if is_gap_timed and (clock is None or clock.unit is None):
        raise needs_clock("max_gap", parts[0].source)

    step = None
    surveys = []
    if clock is not None:
        bounds = timeline.recordings
        surveys = [
            survey(clock.times[start:end], clock.unit, max_gap)
            for start, end in itertools.pairwise(bounds)
        ]
        breaks = [start + each.breaks for start, each in zip(bounds[:-1], surveys, strict=True)]
        timeline = timeline._replace(stretches=np.sort(np.concatenate([bounds, *breaks])))
        step = _step_of_median_row(surveys, np.diff(bounds))
    if clock is None or clock.unit is None or step is None:
        if durations:
            raise needs_clock(durations[0], parts[0].source)
        return timeline
    if rate is not None:
        return _resampled(timeline, clock, rate)

    own_steps = np.array([each.step or step for each in surveys])
    if are_even(own_steps / step) and all(each.is_even for each in surveys):
        return timeline._replace(step=step)
    if durations:
        resampled = _resampled(timeline, clock, 1 / step)
        _warn_of_merged_rows(timeline, resampled, durations[0])
        return resampled
    odd_one = _first_at_other_rate(timeline, clock, surveys, step)
    if odd_one is None:
        return timeline._replace(step=step)
    name = parts[0].source if len(surveys) == 1 else f"recording {timeline.ids[odd_one]}"
    warn_caller(
        f"{name} has rows at another rate than the usual one every {step:g} s, so all rows are "
        f"resampled to that. To choose the rate, pass {option('rate')}; to take the rows as they "
        f"are, pass {option('time', None)}"
    )
    return _resampled(timeline, clock, 1 / step)


def _first_at_other_rate(
    timeline: Timeline, clock: Times, surveys: list[Survey], step: float
) -> int | None:
    """Return the first recording whose windows would clearly cover another length of time."""
    for number, (start, end) in enumerate(itertools.pairwise(timeline.recordings)):
        if surveys[number].n_at_other_rate > TOLERATED_SHARE * (end - start):
            return number
        # A few irregular steps may look steady by chance.
        is_suspect = end - start > PACE_STEPS and is_other_rate(surveys[number].step, step)
        if is_suspect and has_other_rate(clock.times[start:end], clock.unit, step):
            return number
    return None


def _warn_of_merged_rows(before: Timeline, after: Timeline, duration: str) -> None:
    """A clock that is written more coarsely than the rows come seems slower than they are."""
    rows = before.samples.shape[1]
    samples = after.samples.shape[1]
    if samples < (1 - TOLERATED_SHARE) * rows:
        warn_caller(
            f"the clock is uneven or repeats its times, so {rows:,} rows are averaged into "
            f"{samples:,} samples, {after.step:g} s apart. To keep every row, give "
            f"{option(duration)} and the other lengths in samples; to choose the rate, pass "
            f"{option('rate')}"
        )


def _step_of_median_row(surveys: list[Survey], lengths: Array) -> float | None:
    """Return the recordings' usual step, with each counting by its length."""
    steps = np.array([each.step or np.nan for each in surveys])
    order = np.argsort(steps)[: np.count_nonzero(~np.isnan(steps))]
    if len(order) == 0:
        return None
    rows = np.cumsum(lengths[order])
    return float(steps[order[np.searchsorted(rows, rows[-1] / 2)]])


def _join_clocks(parts: list[Recordings]) -> Times | None:
    clocks = [part.order.clock for part in parts]

    for part, clock in zip(parts, clocks, strict=True):
        if _kind_of(clock) != _kind_of(clocks[0]):
            raise InputError(
                f"{part.source} and {parts[0].source} do not tell the time in the same way; pass "
                f"{option('time')} to name their clock, or {option('time', None)} to count samples",
                option="time",
            )
    known = [clock for clock in clocks if clock is not None]
    if not known:
        return None
    times = _concatenate([clock.times for clock in known])
    return Times.of(times) if times.dtype.kind in "Mm" else Times(times, known[0].unit)


def _kind_of(clock: Times | None) -> Any:
    """Return what clocks must share to be joined: dates, durations, or numbers of one unit."""
    if clock is None:
        return None
    return clock.times.dtype.kind if clock.times.dtype.kind in "Mm" else ("numbers", clock.unit)


def _join(parts: list[Recordings], clock: Times | None) -> Timeline:
    offsets = np.cumsum([0] + [part.values.shape[1] for part in parts])
    starts = [
        offset + part.order.bounds[:-1] for offset, part in zip(offsets[:-1], parts, strict=True)
    ]
    bounds = np.concatenate([*starts, offsets[-1:]])
    ids = _concatenate([np.zeros(1, int) if p.order.ids is None else p.order.ids for p in parts])
    samples = _concatenate([part.values for part in parts])
    times = None if clock is None else clock.times
    return Timeline(samples, times, _join_labels(parts), bounds, bounds, ids)


def _join_labels(parts: list[Recordings]) -> Keys | None:
    known = [part.labels for part in parts if part.labels is not None]
    if not known or len(parts) == 1:
        return parts[0].labels
    labels = []
    for part in parts:
        if part.labels is None:
            warn_caller(f"{part.source} has no labels, so it gives no windows")
            length = part.values.shape[1]
            filler = known[0].take(np.zeros(length, np.intp))
            labels.append(filler._replace(is_missing=np.ones(length, bool)))
        else:
            labels.append(part.labels)
    return Keys.join(labels)


def _concatenate(arrays: list[Array]) -> Array:
    """Join arrays along their last axis, without copying a lone one."""
    if len(arrays) == 1:
        return arrays[0]
    if any(isinstance(array, np.ma.MaskedArray) for array in arrays):
        arrays = [to_floats(array) for array in arrays]
    return np.concatenate(arrays, axis=-1)


def _resampled(timeline: Timeline, clock: Times, rate: float) -> Timeline:
    # An even clock cannot go on through the hour that local time repeats.
    set_back = 1 + np.flatnonzero(clock.times[1:] < clock.times[:-1])
    old_bounds = np.union1d(timeline.stretches, set_back)
    stretches = [
        resample(timeline.samples[:, start:end], clock.times[start:end], clock.unit, 1 / rate)
        for start, end in itertools.pairwise(old_bounds)
    ]
    bounds = np.cumsum([0] + [len(stretch.times) for stretch in stretches])
    starts = np.repeat(old_bounds[:-1], np.diff(bounds))
    first_rows = starts + np.concatenate([stretch.first_rows for stretch in stretches])
    last_rows = starts + np.concatenate([stretch.last_rows for stretch in stretches])
    return timeline._replace(
        samples=_concatenate([stretch.values for stretch in stretches]),
        times=_concatenate([stretch.times for stretch in stretches]),
        recordings=bounds[np.searchsorted(old_bounds, timeline.recordings)],
        stretches=bounds,
        step=float(f"{1 / rate:.12g}"),
        rate=rate,
        rows=(first_rows, last_rows),
    )
