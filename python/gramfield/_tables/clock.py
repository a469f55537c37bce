"""Reading the times of a table's rows."""

import re
import warnings
from typing import NamedTuple

import numpy as np

from .._base.errors import option
from .._base.types import Array
from .headings import CALENDAR_NAMES, Role, plain, role_of, unit_of
from .table import Keys, Table, are_whole
from .words import quoted

_DAY = np.timedelta64(1, "D")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")
_TIME_OF_DAY = re.compile(r"(\d+):(\d\d)(:\d\d)?([.,]\d*)? ?([ap]m)?", re.IGNORECASE)
#: From 1973 to 2286, the seconds since 1970 lie in this range. Finer units multiply it by 1000s.
_UNIX_SECONDS = 1e8, 1e10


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


def read_clock(table: Table, columns: list[int], is_order_enough: bool) -> Clock:
    """Return the clock that some columns make. Missing times are NaT or NaN.

    With `is_order_enough`, only the order of the times is sure to be right.
    """
    if (
        len(columns) > 1
        and [plain(table.heading(c)) for c in columns] == CALENDAR_NAMES[: len(columns)]
    ):
        return Clock.of(_from_calendar(table, columns))
    clocks = [_read_column(table, column, is_order_enough) for column in columns]
    kinds = [clock.times.dtype.kind for clock in clocks]
    if sorted(kinds) == ["M", "m"]:
        dates = clocks[kinds.index("M")].times
        if not (dates > dates.astype("datetime64[D]")).any():
            return Clock.of(dates + clocks[kinds.index("m")].times)
    if len(clocks) == 1:
        times = clocks[0].times
        return Clock.of(_past_midnight(times)) if times.dtype.kind == "m" else clocks[0]
    # Several clocks that never run against each other are one, and the finest tells the most.
    rises = [clock.times[1:] > clock.times[:-1] for clock in clocks]
    falls = [clock.times[1:] < clock.times[:-1] for clock in clocks]
    if (np.any(rises, axis=0) & np.any(falls, axis=0)).any():
        choices = " or ".join(option("time", table.name(column)) for column in columns)
        raise table.doubt("time", f"its clocks disagree on the order of the rows; pass {choices}")
    return clocks[int(np.argmax(np.sum(rises, axis=1) + np.sum(falls, axis=1)))]


def _read_column(table: Table, column: int, is_order_enough: bool) -> Clock:
    if column not in table.kinds:
        return _from_numbers(table, column)
    dates = table.dates(column)
    if isinstance(dates, Keys):
        dates = _from_text(table, column, dates, is_order_enough)
    return Clock.of(dates)


def _from_numbers(table: Table, column: int) -> Clock:
    times = table.numbers([column])[0]
    if times.dtype.kind != "f" or (
        table.is_file and are_whole(times) and not np.isnan(times).any()
    ):
        times = times.astype(np.int64, copy=False)
    elif np.isinf(times).any():
        raise table.error(np.isinf(times).argmax(), "the time is infinite", column)
    heading = table.heading(column)
    if role_of(heading) in (Role.COUNTER, Role.CALENDAR) or plain(heading) == "step":
        return Clock(times, None)
    if plain(heading) in ("date", "datum") and 1e7 < times.min() <= times.max() < 3e7:
        digits = {"year": times // 10_000, "month": times // 100 % 100, "day": times % 100}
        return Clock.of(_dates_of(table, digits))
    unit = unit_of(heading)
    if unit is None:
        low, high = _UNIX_SECONDS
        unit = next((u for u in (1e-3, 1e-6, 1e-9) if low < times[0] * u < high), 1.0)
    return Clock(times, unit)


def _from_calendar(table: Table, columns: list[int]) -> Array:
    parts = dict(zip(CALENDAR_NAMES, table.numbers(columns), strict=False))
    return _dates_of(table, {"day": np.ones(table.height)} | parts)


def _dates_of(table: Table, parts: dict[str, Array]) -> Array:
    import pandas as pd

    dates = np.asarray(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
    if np.isnat(dates).any():
        message = f"the row has no valid date; pass {option('time', None)} to keep the rows' order"
        raise table.error(np.isnat(dates).argmax(), message, option="time")
    return dates


def _past_midnight(times: Array) -> Array:
    """Add a day wherever a time of day wraps round, if that puts all the rows in order."""
    wraps = times[1:] - times[:-1] < -np.timedelta64(12, "h")
    if not wraps.any() or (times >= _DAY).any():
        return times
    unwrapped = times + np.cumsum([0, *wraps]) * _DAY
    return times if (unwrapped[1:] < unwrapped[:-1]).any() else unwrapped


def _from_text(table: Table, column: int, text: Keys, is_order_enough: bool) -> Array:
    """Parse each distinct cell once."""
    assert text.names is not None
    used, codes = np.unique(text.codes[~text.is_missing], return_inverse=True)
    words = [word.strip("[]") for word in text.names[used]]
    readings = [parse_times(words, first) for first in _day_orders(table, words)]
    if len(readings) > 1:
        first, second = readings
        orders = [np.argsort(reading, kind="stable") for reading in readings]
        if not np.array_equal(*(orders if is_order_enough else readings)):
            example = quoted(words[(first != second).argmax()])
            choices = f"{option('dayfirst', True)} or {option('dayfirst', False)}"
            raise table.doubt(
                "dayfirst", f"{example} may have its day or its month first; pass {choices}"
            )
    times = np.full(table.height, "NaT", readings[0].dtype)
    times[~text.is_missing] = readings[0][codes]
    is_bad = np.isnat(times) & ~text.is_missing
    if is_bad.any():
        row = is_bad.argmax()
        advice = f"pass {option('time', None)} to keep the rows' order"
        raise table.error(
            row, f"{quoted(text.values(row))} is not a time; {advice}", column, "time"
        )
    return times


def _day_orders(table: Table, words: list[str]) -> list[bool]:
    """Return the values of `dayfirst` that the whole column allows."""
    matches = filter(None, map(_DAY_AND_MONTH.match, {word[:10] for word in words}))
    pairs = np.array([match.groups() for match in matches], int)
    if not len(pairs):
        return [False]
    if table.dayfirst is not None:
        return [table.dayfirst]
    first, second = pairs.max(axis=0)
    return [True] if first > 12 else [False] if second > 12 else [True, False]


def parse_times(words: list[str], dayfirst: bool = False) -> Array:
    """Return text as dates in UTC, or as durations, with NaT for what is neither."""
    import pandas as pd

    first = words[0] if words else ""
    if _TIME_OF_DAY.fullmatch(first) or " days" in first or " day, " in first:
        return np.asarray(pd.to_timedelta([*map(_as_duration, words)], errors="coerce"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # That the format is not the one asked for.
        pattern = pd.tseries.api.guess_datetime_format(first, dayfirst=dayfirst)
        dates = pd.to_datetime(words, format=pattern or "ISO8601", utc=True, errors="coerce")
        if dates.hasnans:  # Slowly, cell by cell.
            dates = pd.to_datetime(
                words, format="mixed", dayfirst=dayfirst, utc=True, errors="coerce"
            )
    times = np.array(dates.tz_convert(None))
    # Where the order asked for gives no date, pandas takes the other without a word.
    if _DAY_AND_MONTH.match(first):
        months = [
            int(match[1 + dayfirst]) if (match := _DAY_AND_MONTH.match(word)) else 0
            for word in words
        ]
        times[np.array(months) > 12] = np.datetime64("NaT")
    return times


def _as_duration(word: str) -> str:
    """Spell a time of day, or minutes and seconds such as 1:02.5, as pandas reads durations."""
    match = _TIME_OF_DAY.fullmatch(word)
    if match is None:
        return word
    hours, minutes, seconds, fraction, half = match.groups("")
    fraction = fraction.replace(",", ".")
    if fraction and not seconds:
        return f"{int(hours) * 60 + int(minutes)}{fraction}s"
    hour = int(hours) % 12 + 12 * (half.lower() == "pm") if half else int(hours)
    return f"{hour}:{minutes}{seconds or ':00'}{fraction}"
