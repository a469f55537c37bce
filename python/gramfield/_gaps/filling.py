"""Filling the gaps of recordings that have been read, each on its own clock."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.arrays import to_floats
from .._base.errors import InputError
from .._base.types import Array
from .._signals.clock import Span, needs_clock
from .._tables.recordings import Recording
from .slots import Slots

#: The slots that may be skipped beyond as many as there are rows, before holes are shortened.
_SPARE_SLOTS = 1000
#: Steps that are within this share of a whole number of slots count as even.
_EVEN_TOLERANCE = 0.01
#: Sensors in rows of their own share a clock if they have a row at this share of its times.
_SHARED_TIMES = 0.5


class Filler(NamedTuple):
    """The options of one call."""

    max_gap: Span | None
    threads: int | None

    def fill(self, recording: Recording, wanted: Array | None = None) -> Array:
        """Return a recording's values in double precision, with its NaN filled.

        NaN stays in a channel that has no value, in a gap that is too long, and where `wanted`
        is false.
        """
        values = np.array(to_floats(recording.values), np.float64, order="C")
        _refuse_infinity(values, recording)
        is_missing = np.isnan(values)
        slots = Slots.of(recording.times, recording.unit, values.shape[1])
        wanted = is_missing if wanted is None else wanted & is_missing
        if self.max_gap is not None:
            wanted = wanted & ~_in_long_gaps(is_missing, slots, self.max_gap, recording.unit)
        if not wanted.any():
            return values

        places = np.append(0, np.cumsum(1 + _shorten_holes(slots.skipped)))
        times = None
        if abs(slots.lengths - np.diff(places)).max(initial=0) > _EVEN_TOLERANCE:
            elapsed = np.append(0, np.cumsum(slots.lengths))
            times = np.interp(np.arange(places[-1] + 1), places, elapsed)
        grid = _spread(values, places, np.nan)
        _core.impute(grid, _spread(wanted, places, False), times, self.threads)
        if grid is not values:
            values = grid[:, places]
        values[is_missing & ~wanted] = np.nan
        return values

    def fill_sensors(self, sensors: list[Recording]) -> list[Array]:
        """Fill sensors that each have rows of their own. On one clock, they help each other."""
        clocks = [sensor.times for sensor in sensors if sensor.times is not None]
        if len(clocks) < 2:
            return [self.fill(sensor) for sensor in sensors]
        times = np.unique(np.concatenate(clocks))
        is_shared = [
            len(clock) >= _SHARED_TIMES * len(times) and bool((clock[1:] > clock[:-1]).all())
            for clock in clocks
        ]
        shared = [number for number, shares in enumerate(is_shared) if shares]
        filled = {}
        if shared:
            places = [np.searchsorted(times, clocks[number]) for number in shared]
            values = np.full((len(shared), len(sensors[0].values), len(times)), np.nan)
            has_row = np.zeros(values.shape, bool)
            for member, number in enumerate(shared):
                _refuse_infinity(sensors[number].values, sensors[number])
                values[member][:, places[member]] = sensors[number].values
                has_row[member][:, places[member]] = True
            joined = sensors[0]._replace(values=values.reshape(-1, len(times)), times=times)
            values = self.fill(joined, has_row.reshape(-1, len(times))).reshape(values.shape)
            filled = {number: values[k][:, places[k]] for k, number in enumerate(shared)}
        return [
            filled[number] if number in filled else self.fill(sensor)
            for number, sensor in enumerate(sensors)
        ]


def _refuse_infinity(values: Array, recording: Recording) -> None:
    is_infinite = np.isinf(values)
    if not is_infinite.any():
        return
    channel, position = map(int, np.unravel_index(is_infinite.argmax(), values.shape))
    row = position if recording.rows is None else int(recording.rows[position])
    advice = "values must be finite, or NaN for a gap"
    if recording.channels is None:
        raise InputError.at_place("infinity", advice, channel=channel, position=row)
    raise InputError(f"infinity in column {recording.channels[channel]!r}, row {row}: {advice}")


def _in_long_gaps(is_missing: Array, slots: Slots, max_gap: Span, unit: float | None) -> Array:
    """Return whether each sample lies in a gap that is longer than `max_gap`."""
    if max_gap.seconds is None:
        lengths = 1.0 + slots.skipped
        longest = float(max_gap.samples or 0)
    elif unit is None:
        raise needs_clock("max_gap")
    else:
        lengths = slots.lengths
        longest = max_gap.seconds / (slots.step or np.inf)
    # A gap at either end is measured as if a known sample lay one slot beyond it.
    marks = np.cumsum(np.concatenate([[0, 1], lengths, [1]]))
    is_long = np.zeros(is_missing.shape, bool)
    for channel, missing in enumerate(is_missing):
        starts, stops = np.flatnonzero(np.diff(missing, prepend=0, append=0)).reshape(-1, 2).T
        spans = marks[stops + 1] - marks[starts] - 1
        # Half a slot allows for a clock that jitters, and for rounding.
        is_long[channel, missing] = np.repeat(
            spans > np.floor(longest + 1e-6) + 0.5, stops - starts
        )
    return is_long


def _shorten_holes(skipped: Array) -> Array:
    """Cut down the longest holes, so that a clock that jumps by years takes no memory for them."""
    room = len(skipped) + _SPARE_SLOTS
    longest = room // 2
    while np.minimum(skipped, longest).sum() > room:
        longest //= 2
    return np.minimum(skipped, longest)


def _spread(rows: Array, places: Array, elsewhere: float) -> Array:
    """Return (channels, slots) with each row at its place, or `rows` if no slot is skipped."""
    if places[-1] + 1 == len(places):
        return rows
    spread = np.full((len(rows), places[-1] + 1), elsewhere, rows.dtype)
    spread[:, places] = rows
    return spread
