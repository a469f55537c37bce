"""Recordings as the core takes them, and its scores back in the caller's order."""

from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import check_signal_channels, to_floats
from .._base.errors import InputError, warn_caller
from .._base.types import Array
from .._estimators.names import require_same_names
from .._signals.clock import (
    Clock,
    as_span,
    as_ticks,
    has_other_rate,
    needs_clock,
    seconds_per_tick,
    usual_step,
)
from .._tables.recordings import Recording, is_list, load_recordings

#: This many NaN stand between samples that did not follow one another. Neither a forecast nor a
#: relation between channels reaches across them.
BREAK = 32

#: Where the time between two samples is not known, the ticks fall by this. No cycle is as long.
UNKNOWN_TIME = 2**32

#: Ticks are clipped to this, so that their sums and differences fit an integer.
_LARGEST_TICK = 2**61


class Track(NamedTuple):
    """One recording, with a break at each hole in its clock and NaN for each skipped row."""

    recording: Recording
    #: (channels, time) in double precision, with the breaks.
    values: Array
    #: Each column's time in steps of the clock, from which the phase of a cycle follows.
    ticks: Array
    #: Whether the ticks count from 1970, and so mean the same in every recording.
    is_dated: bool
    #: The column of `values` for each sample.
    columns: Array | slice

    def samples_before(self, columns: Array) -> Array:
        """Return the number of samples that lie before each of some columns."""
        if isinstance(self.columns, slice):
            return columns
        return np.searchsorted(self.columns, columns)


class Channels(NamedTuple):
    """The channels that a detector was fitted on."""

    number: int
    names: tuple[str, ...] | None


class Input(NamedTuple):
    """All the recordings that one call was given."""

    tracks: list[Track]
    #: For each array, frame or file: its number of tracks, and the sample of each of its rows.
    sources: list[tuple[int, Array]]
    is_list: bool
    #: The seconds between samples that the ticks count, if they are known.
    step: float | None
    #: Whether any sensors were put on a grid.
    has_grid: bool

    def by_rows(self, scores: list[Array]) -> Array | list[Array]:
        """Return the scores of each track's samples as one array for each source, row by row."""
        remaining = iter(scores)
        arranged = [
            np.concatenate([next(remaining) for _ in range(count)])[samples]
            for count, samples in self.sources
        ]
        return arranged if self.is_list else arranged[0]


def read(
    source: Any, options: dict[str, Any], fitted: Channels | None = None, step: float | None = None
) -> Input:
    """Return the recordings in whatever `windows` takes, with a detector's channels and `step`."""
    options = {"label": None} | options
    max_gap = options.pop("max_gap", None)
    usual_columns = None if fitted is None else fitted.names
    tracks: list[Track] = []
    sources = []
    parts = load_recordings(source, usual_columns=usual_columns, **options)
    for part in parts:
        recordings = list(part.split())
        if fitted is not None:
            recordings = [with_channels(recording, fitted) for recording in recordings]
        for recording in recordings:
            times, unit = recording.times, recording.unit
            own_step = usual_step(times, unit)
            if fitted is None:
                step = step or (own_step if unit else None)
                clock = Clock(own_step, max_gap)
            else:
                clock = Clock(step if unit else None, max_gap)
                if step and unit and times is not None and has_other_rate(times, unit, step):
                    warn_of_other_rate(own_step, step)
            tracks.append(lay_out(recording, clock, step)[0])
        sources.append((len(recordings), part.sample_of_rows()))
    has_grid = any(part.row_order is not None for part in parts)
    return Input(tracks, sources, len(parts) > 1 or is_list(source), step, has_grid)


def warn_of_other_rate(pace: float | None, step: float) -> None:
    """Everything is measured in samples, so at another rate what is normal looks odd."""
    warn_caller(
        f"the samples are {pace:g} s apart, but the detector was fitted on samples "
        f"{step:g} s apart, so its scores mean little; fit one at this rate"
    )


def with_channels(recording: Recording, fitted: Channels) -> Recording:
    """Return the fitted channels: by name if both sides have names, and else by position."""
    names = recording.channels
    if names is not None and fitted.names is not None and names != fitted.names:
        if not set(fitted.names) <= set(names):
            require_same_names("channel", fitted.names, names)
        order = [names.index(name) for name in fitted.names]
        return recording._replace(values=recording.values[order], channels=fitted.names)
    count, length = recording.values.shape
    if count != fitted.number:
        message = f"the detector was fitted on {fitted.number} channels, but got {count}"
        if length == fitted.number:
            message += ". Time is the last axis of an array: pass its transpose"
        raise InputError(message)
    return recording._replace(channels=fitted.names or names)


def lay_out(
    recording: Recording, clock: Clock, step: float | None, last_tick: int = -1
) -> tuple[Track, list[float]]:
    """Return the next rows of a recording as a track, and each new pace that they show.

    This advances `clock`. Dates are counted in ticks of `step` seconds. Other rows count on from
    `last_tick`.
    """
    values = _as_doubles(recording.values)
    length = values.shape[1]
    times = recording.times
    if times is None:
        if clock.max_gap is not None and as_span("max_gap", clock.max_gap).seconds:
            raise needs_clock("max_gap")
        clock.forget_time()
        return Track(recording, values, last_tick + 1 + np.arange(length), False, slice(None)), []

    steps = clock.advance(times, recording.unit)
    paces = [pace for _, pace in steps.new_paces]
    is_dated = times.dtype.kind == "M" and step is not None
    if step is not None and is_dated:
        ticks = _whole(as_ticks(times) * (seconds_per_tick(times, None) / step))
    else:
        across_breaks = np.where(steps.lengths > 0, steps.lengths, 0).clip(max=UNKNOWN_TIME)
        across_breaks[across_breaks == 0] = -UNKNOWN_TIME
        moves = np.where(steps.is_break, _whole(across_breaks), 1 + steps.skipped)
        ticks = last_tick + np.cumsum(moves)
    missing = np.where(steps.is_break, BREAK, steps.skipped)
    if not missing.any():
        return Track(recording, values, ticks, is_dated, slice(None)), paces
    columns = np.cumsum(1 + missing) - 1
    broken = np.full((len(values), columns[-1] + 1), np.nan)
    broken[:, columns] = values
    return Track(recording, broken, np.repeat(ticks, 1 + missing), is_dated, columns), paces


def _whole(ticks: Array) -> Array:
    # Halves are rounded up. Rounding them to even would give two rows of a steady clock one tick.
    return np.floor(ticks + 0.5).clip(-_LARGEST_TICK, _LARGEST_TICK).astype(np.int64)


def _as_doubles(values: Array) -> Array:
    """Return (channels, time) in double precision and in C order, and refuse an infinity."""
    check_signal_channels(values.shape)
    doubles = np.require(to_floats(values), np.float64, ["C", "A"])
    is_infinite = np.isinf(doubles)
    if is_infinite.any():
        channel, position = map(int, np.unravel_index(is_infinite.argmax(), doubles.shape))
        advice = "values must be finite, or NaN for a gap"
        raise InputError.at_place("infinity", advice, channel=channel, position=position)
    return doubles
