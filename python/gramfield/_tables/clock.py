"""Reading the times of a table's rows."""

from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import LARGEST_EXACT_INTEGER
from .._base.errors import option, warn_caller
from .._base.types import Array
from .dates import day_orders, may_start_with_year, parse_times
from .headings import CALENDAR_NAMES, is_counter, plain, unit_of
from .roles import Roles
from .table import Keys, Table, are_whole
from .words import quoted

_DAY = np.timedelta64(1, "D")
#: A time of day that steps back further than this has passed midnight.
_WRAP = -np.timedelta64(12, "h")
#: Whether rows share their times is judged from the first ones. With two devices, half repeat one.
_JUDGED_TIMES = 1000
_FEWEST_JUDGED_TIMES = 10
_MOST_REPEATS = 0.4
#: The seconds since 1970 for the years 1973 to 2286; the days since 1900, which spreadsheets count,
#: for 1982 to 2064; and dates such as 20240131.
_UNIX_SECONDS = 1e8, 1e10
_SPREADSHEET_DAYS = 30_000, 60_000
_DATES_AS_DIGITS = 1e7, 3e7


class Clock(NamedTuple):
    """Each row's time: NumPy's dates or durations, or numbers."""

    times: Array
    #: The seconds in one unit of `times`, or None where they count something else, such as frames.
    unit: float | None

    @classmethod
    def of(cls, times: Array) -> "Clock":
        """Take NumPy's dates or durations."""
        tick = np.ones((), times.dtype.str.replace("M", "m"))
        return cls(times, float(tick / np.timedelta64(1, "s")))


def read_clock(table: Table, roles: Roles, is_order_enough: bool) -> Clock:
    """Return the clock, in which missing times are NaT or NaN. Spare clocks lose their role.

    With `is_order_enough`, only the order of the times is sure to be right.
    """
    names = [plain(table.heading(column)) for column in roles.time]
    if len(names) > 1 and names == CALENDAR_NAMES[: len(names)]:
        parts = dict(zip(names, table.numbers(roles.time), strict=True))
        return _from_parts(table, {"day": np.ones(table.height)} | parts)
    clocks = [_read_column(table, column, is_order_enough) for column in roles.time]
    if sorted(clock.times.dtype.kind for clock in clocks) == ["M", "m"]:
        dates, hours = sorted((clock.times for clock in clocks), key=lambda times: times.dtype.kind)
        if not (dates > dates.astype("datetime64[D]")).any():
            return Clock.of(dates + hours)
    best = _finest(table, roles.time, clocks) if len(clocks) > 1 else 0
    roles.time = [roles.time[best]]
    clock = clocks[best]
    return Clock.of(_past_midnight(clock.times)) if clock.times.dtype.kind == "m" else clock


def keep_order() -> str:
    """Return the advice that ends a message about a bad time."""
    return f"pass {option('time', None)} to keep the order of the rows"


def _finest(table: Table, columns: list[int], clocks: list[Clock]) -> int:
    """Return which clock moves most often. None may run against another."""
    rises = np.array([clock.times[1:] > clock.times[:-1] for clock in clocks])
    falls = np.array([clock.times[1:] < clock.times[:-1] for clock in clocks])
    if (rises.any(axis=0) & falls.any(axis=0)).any():
        choices = " or ".join(option("time", table.name(column)) for column in columns)
        raise table.doubt("time", f"its clocks disagree on the order of the rows; pass {choices}")
    return int((rises | falls).sum(axis=1).argmax())


def _read_column(table: Table, column: int, is_order_enough: bool) -> Clock:
    if column not in table.kinds:
        return _from_numbers(table, column)
    dates = table.dates(column)
    if isinstance(dates, Keys):
        dates = _from_text(table, column, dates, is_order_enough)
    return Clock.of(dates)


def _from_numbers(table: Table, column: int) -> Clock:
    times = _exact_numbers(table, column)
    is_float = times.dtype.kind == "f"
    if is_float and np.isinf(times).any():
        raise table.error(np.isinf(times).argmax(), "the time is infinite", column)
    if not is_float or (table.is_file and are_whole(times) and not np.isnan(times).any()):
        times = times.astype(np.int64, copy=False)
    heading = table.heading(column)
    if plain(heading) in ("date", "datum") and _is_within(times[0], _DATES_AS_DIGITS):
        parts = {"year": times // 10_000, "month": times // 100 % 100, "day": times % 100}
        return _from_parts(table, parts)
    return Clock(times, unit_of(heading) or _usual_unit(heading, times[0]))


def _exact_numbers(table: Table, column: int) -> Array:
    """Return a column's numbers. Floats would round the nanoseconds since 1970, so not as those."""
    numbers = table.numbers([column])[0]
    may_be_rounded = numbers.dtype.kind == "f" and numbers.max() >= LARGEST_EXACT_INTEGER
    integers = table.integers(column) if may_be_rounded else None
    return numbers if integers is None else integers


def _usual_unit(heading: str, first: float) -> float | None:
    """Return the unit of a clock of numbers whose heading names none."""
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if _is_within(first * unit, _UNIX_SECONDS):
            return unit
    # These may be a spreadsheet's days or a logger's seconds, so no duration is measured on them.
    may_be_days = plain(heading) != "time" and _is_within(first, _SPREADSHEET_DAYS)
    return None if is_counter(heading) or may_be_days else 1.0


def _is_within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] < value < bounds[1]


def _from_parts(table: Table, parts: dict[str, Array]) -> Clock:
    import pandas as pd

    with np.errstate(invalid="ignore"):
        dates = np.asarray(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
    if np.isnat(dates).any():
        message = f"the row has no valid date; {keep_order()}"
        raise table.error(np.isnat(dates).argmax(), message, option="time")
    return Clock.of(dates)


def _past_midnight(times: Array) -> Array:
    """Add a day wherever a time of day wraps round, if that puts all the rows in order."""
    wraps = times[1:] - times[:-1] < _WRAP
    if not wraps.any() or (times >= _DAY).any():
        return times
    unwrapped = times + np.append(0, np.cumsum(wraps)) * _DAY
    return times if (unwrapped[1:] < unwrapped[:-1]).any() else unwrapped


def after_midnights(times: Array, last: Any) -> Array:
    """Return a pipe's next times of day, with the days that have passed up to its `last` time."""
    if times[0] >= _DAY:  # These count the hours on, and never wrap round.
        return times
    moved = times + last // _DAY * _DAY
    return moved + _DAY if moved[0] - last < _WRAP else moved


def warn_of_shared_times(table: Table, roles: Roles, times: Array) -> None:
    """Warn where the rows may be those of several devices, which take turns without an id."""
    first = times[:_JUDGED_TIMES]
    if roles.id or "id" in roles.given or len(first) < _FEWEST_JUDGED_TIMES:
        return
    is_repeat = first[1:] == first[:-1]
    if is_repeat.mean() > _MOST_REPEATS:
        warn_caller(
            f"{table.source}: most rows share their time with another. If several devices take "
            f"turns, pass {option('id', 'COLUMN')}; if the rows are one signal, pass "
            f"{option('id', None)}"
        )


def _from_text(table: Table, column: int, text: Keys, is_order_enough: bool) -> Array:
    """Parse each distinct cell once."""
    known = text.take(~text.is_missing)
    _, firsts, codes = np.unique(known.codes, return_index=True, return_inverse=True)
    words = [word.strip("[]") for word in known.values(firsts)]
    orders = day_orders(words)
    if orders and table.dayfirst is not None:
        orders = [table.dayfirst]
    readings = [parse_times(words, dayfirst) for dayfirst in orders or [False]]
    if orders and table.dayfirst is None and may_start_with_year(words):
        readings.append(parse_times(["20" + word for word in words]))
    for other in readings[1:]:
        _doubt_reading(table, words, [readings[0], other], is_order_enough)
    if len(orders) == len(readings) == 1:
        table.dayfirst = orders[0]  # The later rows of a pipe may not show it again.

    times = np.full(table.height, "NaT", readings[0].dtype)
    times[~text.is_missing] = readings[0][codes]
    is_bad = np.isnat(times) & ~text.is_missing
    if is_bad.any():
        message = f"{quoted(str(text.values(is_bad.argmax())))} is not a time; {keep_order()}"
        raise table.error(is_bad.argmax(), message, column, "time")
    return times


def _doubt_reading(
    table: Table, words: list[str], readings: list[Array], is_order_enough: bool
) -> None:
    first, second = readings
    if is_order_enough:
        first, second = (np.argsort(reading, kind="stable") for reading in readings)
    if not np.array_equal(first, second, equal_nan=True):
        example = quoted(words[(readings[0] != readings[1]).argmax()])
        choices = f"{option('dayfirst', True)} or {option('dayfirst', False)}"
        message = f"{example} may have its day or its month first; pass {choices}"
        if may_start_with_year(words):
            message += f". If its year is first, write that with four digits, or {keep_order()}"
        raise table.doubt("dayfirst", message)
