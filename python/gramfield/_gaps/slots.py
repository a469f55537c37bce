"""The slots of a steady clock, of which a recording's rows may skip some."""

from typing import NamedTuple

import numpy as np

from .._base.memory import require_memory
from .._base.types import Array
from .._signals.clock import Clock, seconds_per_tick, usual_step

#: A clock is steady if this share of its steps are within `_JITTER` of a whole number of slots.
_STEADY_SHARE = 0.9
_JITTER = 0.25
#: Daily data of at least this many weeks is closed on any day of the week that it always skips.
_WEEKS_TO_CLOSE = 2

#: About the least that an added row takes, in the table and on the way there.
_BYTES_PER_ROW = 128

_DAY = 86_400.0
#: The day on which summer time begins.
_SHORTEST_DAY = _DAY - 3600


class Slots(NamedTuple):
    """Where the rows of one recording lie on its clock."""

    #: The number of slots that are skipped after each row but the last.
    skipped: Array
    #: The time from each row but the last to the next, in slots.
    lengths: Array
    #: The usual step: in seconds, or in ticks if those have no unit. None if there is no clock.
    step: float | None

    @classmethod
    def of(cls, times: Array | None, unit: float | None, n_rows: int) -> "Slots":
        """Place rows by their times, or one after another if no clock runs."""
        step = usual_step(times, unit)
        if times is None or step is None:
            n_steps = max(n_rows - 1, 0)
            return cls(np.zeros(n_steps, np.intp), np.ones(n_steps), None)
        calendar = _Calendar.of(times, step)
        if calendar is not None:
            times, unit = calendar.number(times), None
        steps = Clock(usual_step(times, unit), keeps_step=True).advance(times, unit)
        lengths = steps.lengths[1:]
        whole = np.rint(lengths)
        is_steady = np.mean(abs(lengths - whole) <= _JITTER) >= _STEADY_SHARE
        is_skip = is_steady | steps.is_break[1:] | (steps.skipped[1:] > 0)
        skipped = np.where(is_skip, np.clip(whole - 1, 0, 2.0**53), 0).astype(np.intp)
        return cls(skipped, np.maximum(lengths, 0), step)


def skipped_times(times: Array, zone: str | None) -> tuple[Array, Array, Array]:
    """Return the slots that one recording skips. Its `times` are in UTC if it has a time `zone`.

    For each slot, that is the row before it, its share of the way to the next row, and its time.
    """
    if zone and (usual_step(times, None) or 0) >= _SHORTEST_DAY:
        return _skipped_local_dates(times, zone)
    slots = Slots.of(times, 1.0 if times.dtype.kind in "Mm" else None, len(times))
    count = int(slots.skipped.sum(dtype=float))
    advice = "look for a wrong time, or split the table at its longest holes"
    require_memory(_BYTES_PER_ROW * count, f"adding {count:,} rows", advice)
    rows = np.repeat(np.arange(len(slots.skipped)), slots.skipped)
    firsts = np.cumsum(slots.skipped) - slots.skipped
    n_slots = 1 + np.arange(count) - firsts[rows]
    shares = n_slots / (1 + slots.skipped[rows])
    return rows, shares, _later(times, rows, n_slots, slots.step or 0.0)


def _skipped_local_dates(times: Array, zone: str) -> tuple[Array, Array, Array]:
    """Days and months go by the clock on the wall, which summer time moves against UTC."""
    import pandas as pd

    local = pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None)
    rows, shares, later = skipped_times(local.to_numpy(), None)
    is_summer = np.ones(len(later), bool)
    zoned = pd.DatetimeIndex(later).tz_localize(zone, is_summer, nonexistent="shift_forward")
    return rows, shares, zoned.tz_convert(None).to_numpy()


def _later(times: Array, rows: Array, n_slots: Array, step: float) -> Array:
    """Return the times that lie `n_slots` after some of a recording's rows."""
    calendar = _Calendar.of(times, step)
    if calendar is not None:
        units_per_slot = int(usual_step(calendar.number(times), None) or 0)
        return calendar.move(times[rows], n_slots * units_per_slot)
    ticks = n_slots * (step / seconds_per_tick(times, None))
    if times.dtype.kind == "f":
        return times[rows] + ticks
    return times[rows] + np.rint(ticks).astype(times.dtype if times.dtype.kind in "iu" else int)


class _Calendar(NamedTuple):
    """Dates that go by months or by working days, and so in steps of unequal length."""

    #: The days of the week that have rows, from Monday on, or None for months.
    open_days: list[bool] | None
    is_month_end: bool = False

    @classmethod
    def of(cls, times: Array, step: float) -> "_Calendar | None":
        if times.dtype.kind != "M" or step < _DAY:
            return None
        days = times.astype("M8[D]")
        if step == _DAY:
            weekdays = (days - np.datetime64("2001-01-01")).astype(int) % 7  # That was a Monday.
            is_long = days[-1] - days[0] >= np.timedelta64(_WEEKS_TO_CLOSE, "W")
            open_days = np.bincount(weekdays, minlength=7) > 0
            return cls(open_days.tolist()) if is_long and not open_days.all() else None
        months = times.astype("M8[M]")
        for is_month_end in (True, False):
            day_of_month = days - (months + int(is_month_end))
            if (day_of_month == day_of_month[0]).all():
                return cls(None, is_month_end)
        return None

    def number(self, times: Array) -> Array:
        """Return the number of each time's month or working day."""
        if self.open_days is None:
            return times.astype("M8[M]").astype(np.int64)
        days = times.astype("M8[D]")
        return np.busday_count(days[0], days, self.open_days)

    def move(self, times: Array, counts: Array) -> Array:
        """Return the times that many months or working days later."""
        if self.open_days is None:
            months = times.astype("M8[M]") + int(self.is_month_end)
            return months + counts + (times - months)
        days = times.astype("M8[D]")
        return np.busday_offset(days, counts, weekmask=self.open_days) + (times - days)
