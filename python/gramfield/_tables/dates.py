"""Dates and times of day that are written as text. pandas parses them."""

import re
import warnings

import numpy as np

from .._base.types import Array

_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")
_TIME_OF_DAY = re.compile(r"(\d{1,6}):(\d\d)(:\d\d)?([.,]\d*)? ?([ap]m)?", re.IGNORECASE)
_SHORT_YEAR_FIRST = re.compile(r"\d\d-(0\d|1[012])-([012]\d|3[01])(?!\d)")
#: Loggers write 2024-01-31_10-20-30, or 10:20:30:500, which pandas does not know.
_RESPELLINGS = {
    re.compile(r"_(\d\d)[-:](\d\d)[-:](\d\d)"): r" \1:\2:\3",
    re.compile(r"(:\d\d:\d\d):(\d)"): r"\1.\2",
}
_MONTHS = 12


def day_orders(words: list[str]) -> list[bool]:
    """Return the values of `dayfirst` that all the dates allow, or none if they need none."""
    matches = [_DAY_AND_MONTH.match(start) for start in {word[:10] for word in words}]
    pairs = np.array([match.groups() for match in matches if match], int)
    if len(pairs) == 0:
        return []
    first, second = pairs.max(axis=0)
    if first > _MONTHS:
        return [True]
    return [False] if second > _MONTHS else [True, False]


def may_start_with_year(words: list[str]) -> bool:
    """Return whether dates such as 24-01-31 may all have a year of two digits first."""
    return all(map(_SHORT_YEAR_FIRST.match, words))


def parse_times(words: list[str], dayfirst: bool = False) -> Array:
    """Return text as dates in UTC, or as durations, with NaT for what is neither."""
    import pandas as pd

    for spelling, usual in _RESPELLINGS.items():
        if words and spelling.search(words[0]):
            words = [spelling.sub(usual, word) for word in words]
    first = words[0] if words else ""
    if _TIME_OF_DAY.fullmatch(first) or " days" in first or " day, " in first:
        return np.asarray(pd.to_timedelta([*map(_as_duration, words)], errors="coerce"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # That the format is not the one asked for.
        pattern = pd.tseries.api.guess_datetime_format(first, dayfirst=dayfirst) or "ISO8601"
        # The second is slow, since it finds the format of each cell by itself.
        for attempt in (pattern, "mixed"):
            dates = pd.to_datetime(
                words, format=attempt, dayfirst=dayfirst, utc=True, errors="coerce"
            )
            if not dates.hasnans:
                break
    times = np.array(dates.tz_convert(None))
    # Where the order that was asked for gives no date, pandas silently takes the other.
    if any(_month(start, dayfirst) > _MONTHS for start in {word[:10] for word in words}):
        times[[_month(word, dayfirst) > _MONTHS for word in words]] = np.datetime64("NaT")
    return times


def _month(word: str, dayfirst: bool) -> int:
    match = _DAY_AND_MONTH.match(word)
    return int(match[2 if dayfirst else 1]) if match else 0


def _as_duration(word: str) -> str:
    """Spell a time of day, or minutes and seconds such as 1:02.5, as pandas reads durations."""
    match = _TIME_OF_DAY.fullmatch(word)
    if match is None:
        return word
    hours, minutes, seconds, fraction, half = match.groups("")
    fraction = fraction.replace(",", ".")
    if fraction and not seconds:
        return f"{int(hours) * 60 + int(minutes)}{fraction}s"
    hour = int(hours)
    if half:
        hour = hour % 12 + (12 if half.lower() == "pm" else 0)
    return f"{hour}:{minutes}{seconds or ':00'}{fraction}"
