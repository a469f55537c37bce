"""Laying recordings end to end, as unbroken stretches that windows are cut from."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import to_floats
from .._base.errors import InputError, bad_option, option, warn_caller
from .._base.types import Array
from .._tables.clock import Clock
from .._tables.recordings import Recordings
from .._tables.table import Keys
from .sampling import Pace, Span, find_pace, for_resampling, resample

#: Recordings whose usual steps differ by less than this share have one rate.
_SAME_RATE = 0.01
#: Resampling that nobody asked for gives a warning if it leaves less than this share of the rows.
_LEAST_KEPT = 0.95


class Timeline(NamedTuple):
    """The samples of all recordings, one after another."""

    #: (channels, time).
    samples: Array
    times: Array | None
    labels: Keys | None
    #: Where each recording starts and the last ends, and the same for the unbroken stretches.
    recordings: Array
    stretches: Array
    ids: Array
    #: The seconds from one sample to the next, and the rate if the recordings were resampled.
    step: float | None
    rate: float | None
    #: After resampling: for each sample, how often the label had changed in the rows up to it.
    changes: Array | None = None


def lay_out(parts: list[Recordings], max_gap: Span, spans: list[Span], rate: Any) -> Timeline:
    """Join recordings and find their holes. They are resampled if `rate` or `spans` need that."""
    clock = _join_clocks(parts)
    timeline = _join(parts, clock)
    durations = [span.name for span in spans if span.seconds is not None]
    if rate is not None:
        rate = checks.real("rate", rate)
        if not 0 < rate < math.inf:
            raise bad_option("rate", f"must be above 0 and finite, got {rate}")
        durations.append("rate")
    if max_gap.seconds is not None and (clock is None or clock.unit is None):
        raise _no_clock("max_gap", parts[0].source)

    step = math.nan
    paces = []
    if clock is not None:
        bounds = timeline.recordings
        spans_of_time = [clock.times[start:end] for start, end in itertools.pairwise(bounds)]
        paces = [find_pace(times, clock.unit, max_gap) for times in spans_of_time]
        holes = [start + pace.holes for start, pace in zip(bounds[:-1], paces, strict=True)]
        timeline = timeline._replace(stretches=np.sort(np.concatenate([bounds, *holes])))
        step = _usual_step(paces, np.diff(bounds))
    if clock is None or clock.unit is None or math.isnan(step):
        if durations:
            raise _no_clock(durations[0], parts[0].source)
        return timeline

    has_one_rate = not any(abs(pace.step / step - 1) > _SAME_RATE for pace in paces)
    is_even = has_one_rate and all(pace.is_even for pace in paces)
    seconds = float(f"{step * clock.unit:.12g}")
    if rate is None and (is_even or not durations):
        return timeline._replace(step=seconds)
    resampled = _resampled(timeline, clock, rate or 1 / seconds)
    if rate is None:
        _warn_of_merged_rows(timeline, resampled, durations[0])
    return resampled


def _warn_of_merged_rows(before: Timeline, after: Timeline, duration: str) -> None:
    """A clock that is written more coarsely than the rows come seems slower than they are."""
    rows = before.samples.shape[1]
    samples = after.samples.shape[1]
    if samples < _LEAST_KEPT * rows:
        warn_caller(
            f"the clock is uneven or repeats its times, so {rows:,} rows are averaged into "
            f"{samples:,} samples, {after.step:g} s apart. To keep every row, give "
            f"{option(duration)} and the other lengths in samples; to choose the rate, pass "
            f"{option('rate')}"
        )


def _no_clock(name: str, source: str) -> InputError:
    return bad_option(
        name,
        f"is in units of time, but {source} has no running clock in a known unit. Count in "
        f"samples, or pass {option('time')}, with any unit in its heading, as in time_ms",
    )


def _usual_step(paces: list[Pace], lengths: Array) -> float:
    """Return the step of the median sample."""
    steps = np.array([pace.step for pace in paces])
    order = np.argsort(steps)[: np.count_nonzero(steps == steps)]
    if len(order) == 0:
        return math.nan
    samples = np.cumsum(lengths[order])
    return float(steps[order[np.searchsorted(samples, samples[-1] / 2)]])


def _join_clocks(parts: list[Recordings]) -> Clock | None:
    clocks = [part.order.clock for part in parts]

    for part, clock in zip(parts, clocks, strict=True):
        if _sort_of(clock) != _sort_of(clocks[0]):
            raise InputError(
                f"{part.source} and {parts[0].source} do not tell the time in the same way; pass "
                f"{option('time')} to name their clock, or {option('time', None)} to count samples",
                option="time",
            )
    known = [clock for clock in clocks if clock is not None]
    if not known:
        return None
    times = _concatenate([clock.times for clock in known])
    return Clock.of(times) if times.dtype.kind in "Mm" else Clock(times, known[0].unit)


def _sort_of(clock: Clock | None) -> Any:
    """Return what clocks must share to be joined: dates, durations, or numbers of one unit."""
    if clock is None:
        return None
    return clock.times.dtype.kind if clock.times.dtype.kind in "Mm" else ("numbers", clock.unit)


def _join(parts: list[Recordings], clock: Clock | None) -> Timeline:
    offsets = np.cumsum([0] + [part.values.shape[1] for part in parts])
    starts = [
        offset + part.order.bounds[:-1] for offset, part in zip(offsets[:-1], parts, strict=True)
    ]
    bounds = np.concatenate([*starts, offsets[-1:]])
    ids = _concatenate([np.zeros(1, int) if p.order.ids is None else p.order.ids for p in parts])
    samples = _concatenate([part.values for part in parts])
    times = None if clock is None else clock.times
    return Timeline(samples, times, _join_labels(parts), bounds, bounds, ids, None, None)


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


def count_changes(labels: Keys) -> Array:
    """Return for each sample how often the label has changed up to it."""
    is_change = labels.is_missing[1:] | labels.is_missing[:-1]
    codes = labels.codes
    np.not_equal(codes[1:], codes[:-1], out=is_change, where=~is_change)
    return np.append(0, np.cumsum(is_change))


def _resampled(timeline: Timeline, clock: Clock, rate: float) -> Timeline:
    times, ticks = for_resampling(clock, 1 / rate)
    stretches = [
        resample(timeline.samples[:, start:end], times[start:end], ticks)
        for start, end in itertools.pairwise(timeline.stretches)
    ]
    bounds = np.cumsum([0] + [len(stretch.times) for stretch in stretches])
    starts = np.repeat(timeline.stretches[:-1], np.diff(bounds))
    latest = starts + np.concatenate([stretch.latest for stretch in stretches])
    labels = timeline.labels
    return timeline._replace(
        samples=_concatenate([stretch.values for stretch in stretches]),
        times=_concatenate([stretch.times for stretch in stretches]),
        labels=None if labels is None else labels.take(latest),
        recordings=bounds[np.searchsorted(timeline.stretches, timeline.recordings)],
        stretches=bounds,
        step=float(f"{1 / rate:.12g}"),
        rate=rate,
        changes=None if labels is None else count_changes(labels)[latest],
    )
