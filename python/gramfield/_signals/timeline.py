"""Laying recordings end to end, as unbroken stretches that windows are cut from."""

import itertools
import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import to_floats
from .._base.errors import InputError, option
from .._base.types import Array
from .._tables.clock import Clock
from .._tables.recordings import Recordings
from .._tables.table import Keys
from .sampling import Pace, Span, find_pace, for_resampling, resample

#: Recordings whose usual steps differ by less than this share have one rate.
_SAME_RATE = 0.01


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
    durations = [span.name for span in spans if span.seconds is not None]
    if rate is not None:
        rate = checks.real("rate", rate)
        if not 0 < rate < math.inf:
            raise InputError(
                f"{option('rate')} must be above 0 and finite, got {rate}", option="rate"
            )
    timed = durations + ["rate"] * (rate is not None) + ["max_gap"] * (max_gap.seconds is not None)
    if timed and (clock is None or clock.unit is None):
        raise InputError(
            f"{option(timed[0])} is in units of time, but {parts[0].source} has no clock in "
            f"seconds; count in samples, or pass {option('time')}",
            option=timed[0],
        )
    timeline = _join(parts, clock)
    if clock is None:
        return timeline

    bounds = timeline.recordings
    paces = [
        find_pace(clock.times[a:b], clock.unit, max_gap) for a, b in itertools.pairwise(bounds)
    ]
    holes = [start + pace.holes for start, pace in zip(bounds, paces, strict=False)]
    timeline = timeline._replace(stretches=np.sort(np.concatenate([bounds, *holes])))
    step = _usual_step(paces, np.diff(bounds))
    if clock.unit is None or (math.isnan(step) and not timed):
        return timeline
    if math.isnan(step):
        raise InputError(f"the clock of {parts[0].source} never moves, so it has no rate")
    step *= clock.unit
    if rate is not None:
        step = 1 / rate
    is_even = all(
        pace.is_even and not abs(pace.step * clock.unit / step - 1) > _SAME_RATE for pace in paces
    )
    if rate is None and (is_even or not durations):
        return timeline._replace(step=float(f"{step:.12g}"))
    return _resampled(timeline, clock, step)._replace(rate=rate or 1 / step)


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

    def sort_of(clock: Clock | None) -> Any:
        return clock and (
            clock.times.dtype.kind if clock.times.dtype.kind in "Mm" else [clock.unit]
        )

    for part, clock in zip(parts, clocks, strict=True):
        if sort_of(clock) != sort_of(clocks[0]):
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


def _join(parts: list[Recordings], clock: Clock | None) -> Timeline:
    offsets = np.cumsum([0] + [part.values.shape[1] for part in parts])
    starts = [offset + part.order.bounds[:-1] for offset, part in zip(offsets, parts, strict=False)]
    bounds = np.concatenate([*starts, offsets[-1:]])
    ids = _concatenate([np.zeros(1, int) if p.order.ids is None else p.order.ids for p in parts])
    samples = _concatenate([part.values for part in parts])
    times = None if clock is None else clock.times
    return Timeline(samples, times, _join_labels(parts), bounds, bounds, ids, None, None)


def _join_labels(parts: list[Recordings]) -> Keys | None:
    known = [part.labels for part in parts if part.labels is not None]
    if len(known) < 2 and len(known) in (0, len(parts)):
        return known[0] if known else None
    names = _concatenate([keys.codes if keys.names is None else keys.names for keys in known])
    codes = []
    gaps = []
    offset = 0
    for part in parts:
        length = part.values.shape[1]
        if part.labels is None:
            warnings.warn(f"{part.source} has no labels, so it gives no windows", stacklevel=5)
            codes.append(np.zeros(length, np.intp))
            gaps.append(np.ones(length, bool))
            continue
        own_names = part.labels.names
        codes.append(
            offset + (np.arange(length) if own_names is None else part.labels.codes.clip(0))
        )
        gaps.append(part.labels.is_missing)
        offset += length if own_names is None else len(own_names)
    return Keys(np.concatenate(codes), np.concatenate(gaps), names)


def _concatenate(arrays: list[Array]) -> Array:
    """Join arrays along their last axis, without copying a lone one."""
    if len(arrays) == 1:
        return arrays[0]
    if any(isinstance(array, np.ma.MaskedArray) for array in arrays):
        arrays = [to_floats(array) for array in arrays]
    return np.concatenate(arrays, axis=-1)


def count_changes(labels: Keys) -> Array:
    """Return for each sample how often the label has changed up to it."""
    codes = labels.codes
    is_change = labels.is_missing[1:] | labels.is_missing[:-1]
    known = np.flatnonzero(~is_change)
    suspects = known[codes[known] != codes[known + 1]]
    # Two codes may stand for one label, where recordings were joined.
    is_change[suspects] = labels.values(suspects) != labels.values(suspects + 1)
    return np.append(0, np.cumsum(is_change))


def _resampled(timeline: Timeline, clock: Clock, step: float) -> Timeline:
    times, ticks = for_resampling(clock, step)
    stretches = [
        resample(timeline.samples[:, start:end], times[start:end], ticks)
        for start, end in itertools.pairwise(timeline.stretches)
    ]
    bounds = np.cumsum([0] + [len(stretch.times) for stretch in stretches])
    latest = np.concatenate(
        [start + s.latest for start, s in zip(timeline.stretches, stretches, strict=False)]
    )
    labels = timeline.labels
    return timeline._replace(
        samples=_concatenate([stretch.values for stretch in stretches]),
        times=_concatenate([stretch.times for stretch in stretches]),
        labels=None if labels is None else labels.take(latest),
        recordings=bounds[np.searchsorted(timeline.stretches, timeline.recordings)],
        stretches=bounds,
        step=step,
        changes=None if labels is None else count_changes(labels)[latest],
    )
