"""Dates and times of day that are written as text.

A column has one format, which is taken from its first cell. pandas then parses the column in that
format, so nothing is guessed cell by cell. Only the time of day may be more or less precise.
"""

import itertools
import re
from typing import Any

import numpy as np

from .._base.types import Array

ISO = "ISO8601"
#: A cell with two parts, such as 1:02, is hours and minutes in the first and a stopwatch's minutes
#: and seconds in the second.
HOURS = "h:mm"
MINUTES = "m:ss"

_ZONE = r"(?:Z|[-+]\d\d(?::?\d\d)?)"
_ISO_DATE = re.compile(
    rf"\d{{4}}-\d\d(-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d+)?)?)? ?{_ZONE}?)?)?|\d{{8}}T[\d.]+{_ZONE}?"
)
#: People write an offset from UTC as GMT+2 or UTC-05:00.
_NAMED_OFFSET = re.compile(r"\(?(?:GMT|UTC) ?([-+])(\d\d?):?(\d\d)?\)?")
#: Loggers also write 2024-01-31_10-20-30, and 10:20:30:500.
_TIME_IN_DATE = re.compile(
    r"(?:(?<![\d:])|(?<=/\d{4}:)|(?<=\d[_ T])(?=\d\d([-.])\d\d\1\d\d))"
    r"\d\d?(?P<mark>(?(1)[-.]|:))\d\d?(?P<seconds>(?P=mark)\d\d?(?P<point>[.,:])?(?(point)\d+))?"
    r"(?P<half> ?[ap]m\b)?(?P<zone> ?(?:Z\b|[-+]\d\d:?\d\d))?",
    re.IGNORECASE,
)
_TIME_OF_DAY = r"(?i)^(-?)(\d{1,6}):(\d\d)(?::(\d\d))?(?:[.,:](\d*))? ?(?:([ap])m)?Z?$"
_DAYS_AND_TIME = r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(?:\.\d+)?|\d+:\d\d:\d\d(?:\.\d+)?|\d+ days?"
#: pandas knows none of 5th, Sept, a.m. and an hour without its minutes.
_HAS_WORDS = re.compile(r"[a-z]{2}|[ap]\.m\.| \d\d? ?[AP]M")
_RESPELLINGS = {
    r"(\d)(?:st|nd|rd|th)\b": r"\1",
    r"Sept\b": "Sep",
    r"([ap])\.m\.": r"\1m",
    r"( \d\d?)( ?[AaPp][Mm])$": r"\1:00\2",
}
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
#: A time of day may be written to the minute, to the second, more finely, or not at all.
_MOST_PRECISIONS = 4
#: Years of two digits that lie further apart than this have crossed the turn of pandas's century.
_LONGEST_SPAN = np.timedelta64(90 * 365, "D")


def tidy(cells: Any) -> Any:
    """Return a pandas Series of text without the brackets of a log, and with plain offsets."""
    first = cells.iloc[0]
    if first != first.strip("[] "):
        cells = cells.str.strip("[] ")
    if _HAS_WORDS.search(first):
        for spelling, usual in _RESPELLINGS.items():
            cells = cells.str.replace(spelling, usual, regex=True)
    if "GMT" in first or "UTC" in first:
        offsets = cells.astype(object).str
        cells = offsets.replace(_NAMED_OFFSET, _as_offset, regex=True)
        cells = cells.str.replace(r"GMT|UTC", "+0000", regex=True)
    return cells


def _as_offset(match: re.Match[str]) -> str:
    return f"{match[1]}{match[2]:0>2}{match[3] or '00'}"


def is_iso(cell: str) -> bool:
    """Return whether a cell is a date as ISO 8601 writes one, such as 2024-01-31T10:20Z."""
    return _ISO_DATE.fullmatch(cell) is not None


def formats_of(cell: str) -> list[str]:
    """Return the formats that a column may have, if this is its first cell."""
    if re.match(_TIME_OF_DAY, cell) or re.fullmatch(_DAYS_AND_TIME, cell):
        return [HOURS, MINUTES]
    if is_iso(cell):
        return [ISO]
    # A zero marks the time of day. Small numbers become "{}", until their order is known.
    pieces = re.split(r"(\d+|[^\W\d_]+|%)", _TIME_IN_DATE.sub("\0", cell, count=1))
    pieces[1::2] = map(_directive, pieces[1::2])
    pattern = "".join(pieces)
    pattern = re.sub(r"[\sT_,]*\0", "\0", pattern) if pattern.endswith("\0") else pattern
    orders = _orders(pattern, pattern.count("{}"))
    return [_fill(pattern, order) for order in orders]


def _directive(token: str) -> str:
    if token.isdecimal():
        return {1: "{}", 2: "{}", 4: "%Y", 8: "%Y%m%d"}.get(len(token), token)
    for names, short, full in ((_MONTHS, "%b", "%B"), (_WEEKDAYS, "%a", "%A")):
        if any(name[:3] == token.lower() for name in names.split()):
            return short
        if token.lower() in names.split():
            return full
    return "%Z" if token.isupper() and len(token) > 2 else token.replace("%", "%%")


def _orders(pattern: str, count: int) -> list[str]:
    """Return what a date's small numbers may be, in turn. A date without a year has no reading."""
    has_month = "%b" in pattern or "%B" in pattern or "%m" in pattern
    if "%Y" not in pattern:
        return {(True, 2): ["dy"], (False, 3): ["dmy", "mdy", "ymd"]}.get((has_month, count), [])
    if has_month:
        return ["d"[:count]] if count < 2 else []
    if count == 2 and pattern.index("%Y") > pattern.index("{}"):
        return ["dm", "md"]
    return ["md"[:count]] if count in (1, 2) else []


def _fill(pattern: str, order: str) -> str:
    for letter in order:
        pattern = pattern.replace("{}", f"%{letter}", 1)
    return pattern


def first_part(format: str) -> str:
    """Return which of a date's numbers comes first in a format, as "d", "m" or "y", if any does."""
    match = re.search("%([dmyY])", format)
    return match[1].lower() if match else ""


def parse(cells: Any, format: str) -> Array:
    """Return a Series of text as dates in UTC or as durations, with NaT for what does not fit."""
    if format in (HOURS, MINUTES):
        return _parse_durations(cells, format)
    if format == ISO:
        return _parse_iso(cells)
    # "May" is both a short name and a long one, so a later cell may show the other spelling.
    spellings = [format, format.replace("%b", "%B")] if "%b" in format else [format]
    times = np.full(len(cells), "NaT", "datetime64[s]")
    for spelling, _ in itertools.product(spellings, range(_MOST_PRECISIONS)):
        rows = np.flatnonzero(np.isnat(times))
        if len(rows) == 0:
            break
        pattern = _with_time(spelling, cells.iloc[rows[0]])
        if ("%z" in pattern) != ("%z" in _with_time(spelling, cells.iloc[0])):
            break
        if np.isnat(_to_dates(cells.iloc[rows[:1]], pattern)[0]):
            continue
        found = _to_dates(cells if len(rows) == len(cells) else cells.iloc[rows], pattern)
        times = times.astype(np.promote_types(times.dtype, found.dtype))
        times[rows] = found
    if "%y" in format and not np.isnat(times).any():
        times[np.abs(times - times[0]) > _LONGEST_SPAN] = np.datetime64("NaT")
    return times


def _with_time(format: str, cell: str) -> str:
    """Return a format with the time of day as one cell writes it, in place of a zero or last."""
    match = _TIME_IN_DATE.search(cell)
    if match is None:
        return format.replace("\0", "")
    mark = match["mark"]
    time = ("%I" if match["half"] else "%H") + f"{mark}%M"
    time += f"{mark}%S" if match["seconds"] else ""
    time += f"{match['point']}%f" if match["point"] else ""
    time += re.sub(r"\S+", "%p", match["half"] or "") + re.sub(r"\S+", "%z", match["zone"] or "")
    if "\0" in format[:-1]:
        return format.replace("\0", time)
    before = cell[: match.start()]
    return format.removesuffix("\0") + before[len(before.rstrip(" T_,")) :] + time


def _to_dates(cells: Any, pattern: str) -> Array:
    import pandas as pd

    try:
        dates = pd.to_datetime(cells, format=pattern, utc=True, errors="coerce", cache=False)
    except (ValueError, KeyError, re.error):  # A part is there twice, or a zone is unknown.
        return np.full(len(cells), "NaT", "datetime64[s]")
    times = dates.dt.tz_convert(None).to_numpy(copy=True)
    # pandas reads these two words in any format.
    times[cells.isin(["now", "today"]).to_numpy()] = np.datetime64("NaT")
    return times


def _parse_iso(cells: Any) -> Array:
    times = _to_dates(cells, ISO)
    lengths = cells.str.len().to_numpy()
    if lengths.min() < lengths.max():
        # A time without a zone, among times with one, could be in any.
        has_zone = cells.str.contains(rf"[T ]\d[\d:.]* ?{_ZONE} *$").to_numpy(bool)
        times[has_zone != has_zone[0]] = np.datetime64("NaT")
        is_partial = lengths < len("2024-1-1")
        times[is_partial != is_partial[0]] = np.datetime64("NaT")
    return times


def _parse_durations(cells: Any, format: str) -> Array:
    import pandas as pd

    if "day" in cells.iloc[0] + cells.iloc[-1] or cells.str.fullmatch(_DAYS_AND_TIME).all():
        known = cells.where(cells.str.fullmatch(_DAYS_AND_TIME))
        return pd.to_timedelta(known, errors="coerce").to_numpy()
    parts = cells.str.strip().str.extract(_TIME_OF_DAY)
    first, second, third = (parts[k].astype(float).to_numpy() for k in (1, 2, 3))
    nanoseconds = parts[4].fillna("").str.ljust(9, "0").str[:9].astype(np.int64).to_numpy()
    half = parts[5].fillna("").str.lower().to_numpy()
    first = np.where(half == "", first, first % 12 + 12 * (half == "p"))
    is_short = np.isnan(third)
    seconds = 3600 * first + 60 * second + np.nan_to_num(third)
    if format == MINUTES:
        seconds = np.where(is_short, 60 * first + second, seconds)
        is_bad = half != ""
    else:
        is_bad = is_short & parts[4].notna().to_numpy()
    is_bad |= np.isnan(seconds) | (second >= 60) | (third > 60)
    ticks = np.nan_to_num(seconds).astype(np.int64) * 10**9 + nanoseconds
    times = np.where(parts[0].isin(["-"]), -ticks, ticks).astype("timedelta64[ns]")
    times[is_bad] = np.timedelta64("NaT")
    return times
