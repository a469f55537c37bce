"""The times of a table's rows, and the order of the rows: by id, and then by time."""

from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import LARGEST_EXACT_INTEGER
from .._base.errors import InputError, option
from .._base.types import Array
from . import dates
from .cells import is_gap, quoted
from .headings import CALENDAR_NAMES, is_counter, is_last_resort_time, plain, unit_of, words_of
from .roles import Roles
from .table import Keys, Table, are_whole

_HOUR = np.timedelta64(1, "h")
_DAY = np.timedelta64(1, "D")
#: A time of day that steps back further than this has passed midnight.
_WRAP = -12 * _HOUR
#: The seconds in each unit of Unix time, with the times in it from 1973 to 2286. Nanoseconds start
#: in 2001, since before that they have the size of Windows's ticks of 100 ns.
_UNIX_RANGES = {1.0: (1e8, 1e10), 1e-3: (1e11, 1e13), 1e-6: (1e14, 1e16), 1e-9: (1e18, 1e19)}
#: The days since 1900, which spreadsheets count, for 1982 to 2064.
_SPREADSHEET_DAYS = 30_000, 60_000
#: Dates that are written as one number, such as 202401311020, by their count of digits.
_DIGIT_FORMATS = {8: "", 10: "%H", 12: "%H%M", 14: "%H%M%S", 17: "%H%M%S%f"}
#: Moving a row or a block into place breaks the sequence of rows in at most this many places.
_BREAKS_PER_FALL = 4
#: More values than this are numbered by pandas. Fewer are not worth importing it for.
_MANY_RUNS = 1 << 16


class Times(NamedTuple):
    """Each row's time: NumPy's dates or durations, or numbers."""

    times: Array
    #: The seconds in one unit of `times`, or None where they count something else, such as frames.
    unit: float | None

    @classmethod
    def of(cls, times: Array) -> "Times":
        """Take NumPy's dates or durations."""
        tick = np.ones((), times.dtype.str.replace("M", "m"))
        return cls(times, float(tick / np.timedelta64(1, "s")))


def keep_order() -> str:
    """Return the advice that ends a message about a bad time."""
    return f"pass {option('time', None)} to keep the order of the rows"


def read_clock(table: Table, columns: list[int], is_order_enough: bool) -> tuple[Times, list[int]]:
    """Return the best clock among some columns, and those that make it. Gaps are NaT or NaN.

    With `is_order_enough`, only the order of the times is sure to be right.
    """
    names = [plain(table.heading(column)) for column in columns]
    if len(names) > 1 and names == CALENDAR_NAMES[: len(names)]:
        return _from_calendar(table, dict(zip(names, columns, strict=True))), columns
    clocks = {(column,): read_times(table, column, is_order_enough) for column in columns}
    joined = _with_hours(clocks)
    for own, clock in joined.items():
        if clock.times.dtype.kind == "m":
            joined[own] = Times.of(_past_midnight(clock.times))
    best = _finest(table, joined) if len(joined) > 1 else next(iter(joined))
    return joined[best], list(best)


def _with_hours(clocks: dict[tuple[int], Times]) -> dict[tuple[int, ...], Times]:
    """Add to each column of bare dates its column of times of day. Several pair up in turn."""
    hours = [own for own, clock in clocks.items() if clock.times.dtype.kind == "m"]
    joined: dict[tuple[int, ...], Times] = {}
    for own, clock in clocks.items():
        times = clock.times
        if hours and times.dtype.kind == "M" and not (times > times.astype("M8[D]")).any():
            other = hours.pop(0)
            joined[min(own, other) + max(own, other)] = Times.of(times + clocks[other].times)
        elif times.dtype.kind != "m":
            joined[own] = clock
    return joined | {own: clocks[own] for own in hours}


def _finest(table: Table, clocks: dict[tuple[int, ...], Times]) -> tuple[int, ...]:
    """Return which clock moves most often. None may run against another."""
    rises = np.array([times[1:] > times[:-1] for times, _ in clocks.values()])
    falls = np.array([times[1:] < times[:-1] for times, _ in clocks.values()])
    if (rises.any(axis=0) & falls.any(axis=0)).any():
        names = (table.names(own) if len(own) > 1 else table.name(own[0]) for own in clocks)
        choices = " or ".join(option("time", name) for name in names)
        raise table.doubt("time", f"its clocks disagree on the order of the rows; pass {choices}")
    return list(clocks)[(rises | falls).sum(axis=1).argmax()]


def read_times(table: Table, column: int, is_order_enough: bool = False) -> Times:
    """Return the times in one column."""
    import pandas as pd

    cells = table.frame[column]
    if column not in table.kinds or table.has_units(column):
        return _from_numbers(table, column)
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if cells.dtype.kind == "m":
        return Times.of(np.array(pd.TimedeltaIndex(cells)))
    if cells.dtype.kind == "M":
        stamps = pd.DatetimeIndex(cells)
        return Times.of(np.array(stamps if stamps.tz is None else stamps.tz_convert(None)))
    return Times.of(_from_text(table, column, is_order_enough))


def _from_calendar(table: Table, columns: dict[str, int]) -> Times:
    import pandas as pd

    parts = {"day": 1} | {name: table.raw_numbers(column) for name, column in columns.items()}
    with np.errstate(invalid="ignore"):
        times = np.asarray(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
    if np.isnat(times).any():
        message = f"the row has no valid date; {keep_order()}"
        raise table.error(np.isnat(times).argmax(), message, option="time")
    return Times.of(times)


def _from_numbers(table: Table, column: int) -> Times:
    times = _exact_numbers(table, column)
    if column not in table.time_formats:
        heading = table.heading(column)
        stated = unit_of(table.units.get(column, "")) or unit_of(heading)
        # The later rows of a pipe are read as these are.
        usual = stated or _digit_format(heading, times) or _usual_unit(heading, times)
        table.time_formats[column] = usual
    meaning = table.time_formats[column]
    if not isinstance(meaning, str):
        return Times(times, meaning)
    found = _parse_digits(times, meaning)
    is_bad = np.isnat(found) & (times == times)
    if is_bad.any():
        message = f"the row has no valid date; {keep_order()}"
        raise table.error(is_bad.argmax(), message, column, "time")
    return Times.of(found)


def _exact_numbers(table: Table, column: int) -> Array:
    """Return a column's numbers. Floats would round the nanoseconds since 1970, so not as those."""
    times = table.raw_numbers(column)
    if times.dtype.kind != "f":
        return times.astype(np.int64)
    if np.isinf(times).any():
        raise table.error(np.isinf(times).argmax(), "the time is infinite", column)
    if times.max(initial=0) >= LARGEST_EXACT_INTEGER:
        words = table.written(column).astype(str).str.strip()
        if words.str.fullmatch(r"\d{1,18}|[1-8]\d{18}").all():
            return np.array([*map(int, words)])
    is_counted = table.text is not None and are_whole(times) and not np.isnan(times).any()
    return times.astype(np.int64 if is_counted else times.dtype)


def _first_known(times: Array) -> Array:
    """Return the numbers from which a clock's meaning is judged."""
    first = times[:1000]
    return first[first == first]


def _digit_format(heading: str, times: Array) -> str | None:
    """Return the format of dates that are written as one number, such as 20240131."""
    known = _first_known(times)
    digits = f"{known[0]:.0f}" if len(known) and known[0] % 1 == 0 else ""
    if len(digits) not in _DIGIT_FORMATS or digits[:2] not in ("18", "19", "20"):
        return None
    format = "%Y%m%d" + _DIGIT_FORMATS[len(digits)]
    is_valid = ~np.isnat(_parse_digits(known, format))
    is_dated = plain(heading) in ("date", "datum") and is_valid[0]
    return format if is_dated or (is_valid.all() and not is_counter(heading)) else None


def _parse_digits(times: Array, format: str) -> Array:
    import pandas as pd

    is_whole = times % 1 == 0
    digits = np.where(is_whole, times, 0).astype(np.int64).astype(str)
    return dates.parse(pd.Series(digits), format)


def _usual_unit(heading: str, times: Array) -> float | None:
    """Return the unit of a clock of numbers whose heading names none, or None if it is in doubt."""
    known = _first_known(times)
    first = known[0] if len(known) else 0
    for unit, (earliest, latest) in _UNIX_RANGES.items():
        if earliest < first < latest:
            return unit
    is_date = bool({"date", "datum"} & set(words_of(heading))) and "time" not in plain(heading)
    if is_counter(heading) or is_date or first >= _UNIX_RANGES[1.0][1]:
        return None
    if are_whole(known):
        return None if _may_be_time_of_day(known) else 1.0
    if not _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1]:
        return 1.0
    # A logger's seconds since midnight step by whole milliseconds, and a spreadsheet's days don't.
    step = 1000 * abs(np.median(np.diff(known))) if len(known) > 1 else 0
    is_round = step > 0.5 and abs(step - round(step)) < 0.01
    return 1.0 if is_round and plain(heading) == "time" else None


def _may_be_time_of_day(times: Array) -> bool:
    """Return whether whole numbers skip from 59 to 100, as the digits of 10:20:59 do."""
    seconds = times % 100
    is_sixty_based = seconds.max(initial=0) < 60 and len(np.unique(seconds)) > 3
    return bool(is_sixty_based and np.ptp(times // 100) > 0 and len(times) > 10)


def _from_text(table: Table, column: int, is_order_enough: bool) -> Array:
    cells = table.frame[column]
    is_known = (cells.notna() & ~cells.isin(["", *table.options.gaps()])).to_numpy(copy=True)
    try:
        return _parse_known(table, column, is_known, is_order_enough)
    except InputError:  # Stray spaces and other words for a gap are rare, and slow to look for.
        is_known &= ~cells.astype(str).str.strip().map(is_gap, "ignore").to_numpy(bool)
        tidier = table.take(slice(None))
        tidier.frame = cells.astype(str).str.strip().to_frame()
        return _parse_known(tidier, column, is_known, is_order_enough)


def _parse_known(table: Table, column: int, is_known: Array, is_order_enough: bool) -> Array:
    if not is_known.any():
        return np.full(table.height, "NaT", "datetime64[s]")
    cells = table.frame[column]
    cells = dates.tidy((cells if is_known.all() else cells[is_known]).astype(str))
    formats = table.time_formats.get(column) or _allowed(dates.formats_of(cells.iloc[0]), table)
    readings = _readings(cells, formats)
    fitting = {format: times for format, times in readings.items() if not np.isnat(times).any()}
    if not fitting:
        bad = max((np.isnat(times).argmax() for times in readings.values()), default=0)
        fault = "is not a time " + (
            "like those above" if bad else "of day, or a date with its year"
        )
        cure = f"{keep_order()}, or parse the times with pandas and pass the frame"
        message = f"{quoted(cells.iloc[bad])} {fault}; {cure}"
        raise table.error(np.flatnonzero(is_known)[bad], message, column, "time")
    format = _settle(table, cells, fitting, is_order_enough)
    table.time_formats[column] = [format]
    times = np.full(table.height, "NaT", fitting[format].dtype)
    times[is_known] = fitting[format]
    return times


def _allowed(formats: list[str], table: Table) -> list[str]:
    """Return the formats that agree with the caller's `dayfirst`, where there is a choice."""
    if table.options.dayfirst is None:
        return formats
    first = "d" if table.options.dayfirst else "m"
    return [format for format in formats if dates.first_part(format) == first] or formats


def _readings(cells: Any, formats: list[str]) -> dict[str, Array]:
    """Return the cells in each format. A spread of them first rules out most wrong formats."""
    if len(formats) > 1:
        spread = cells.iloc[:: 1 + len(cells) // 500]
        formats = [f for f in formats if not np.isnat(dates.parse(spread, f)).any()] or formats
    return {format: dates.parse(cells, format) for format in formats}


def _settle(table: Table, cells: Any, readings: dict[str, Array], is_order_enough: bool) -> str:
    """Return the one format that the cells show, or ask."""
    if dates.HOURS in readings:
        # A stopwatch that passes the hour goes from 59:59 to 1:00:00.
        falls = {f: np.count_nonzero(steps_of(_past_midnight(t)) < 0) for f, t in readings.items()}
        return min(falls, key=falls.__getitem__)
    year_first = next((f for f in readings if dates.first_part(f) == "y"), "")
    if year_first and len(readings) > 1:
        # That is rare without dashes, so there it counts only if it puts the dates closest.
        spans = {format: np.ptp(times) for format, times in readings.items()}
        span = spans.pop(year_first)
        if span >= min(spans.values()) and "-" not in year_first:
            del readings[year_first]
    (format, times), *others = readings.items()
    for _, other in others:
        if (times == other).all():
            continue
        if is_order_enough and (times.argsort(kind="stable") == other.argsort(kind="stable")).all():
            continue
        raise _doubt_format(table, cells.iloc[(times != other).argmax()], list(readings))
    return format


def _doubt_format(table: Table, example: str, formats: list[str]) -> InputError:
    parts = [dates.first_part(format) for format in formats]
    choices = " or ".join(option("dayfirst", part == "d") for part in parts if part != "y")
    names = " or ".join({"d": "its day", "m": "its month", "y": "its year"}[part] for part in parts)
    message = f"{quoted(example)} may have {names} first; pass {choices}"
    if "y" in parts:
        message += f". If its year is first, write that with four digits, or {keep_order()}"
    return table.doubt("dayfirst", message)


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


def join_times(earlier: Array, later: Array) -> Array:
    """Return the times of two arrivals as one array, in the finer of their units."""
    kinds = {times.dtype.kind if times.dtype.kind in "Mm" else "f" for times in (earlier, later)}
    if len(kinds) > 1:
        raise InputError(
            f"the clock had times such as {earlier[-1]}, but now has {later[0]}; a stream follows "
            "one recording, so reset it before another",
            option="time",
        )
    return np.concatenate([earlier, later])


def steps_of(times: Array) -> Array:
    """Return the steps from each time to the next as floats, in the times' own unit."""
    steps = np.diff(times)
    if steps.dtype.kind != "m":
        return steps.astype(np.float64)
    return np.where(np.isnat(steps), np.nan, steps.view(np.int64))


def is_steady(steps: Array, share: float) -> bool:
    """Return whether more than a share of some steps are near their median, which is above 0."""
    usual = np.median(steps) if len(steps) else 0
    return bool(usual > 0 and np.mean(np.abs(steps - usual) <= usual / 4) > share)


class Order(NamedTuple):
    """The recordings of a table."""

    #: The table's rows, one recording after another; or None if they already stand so.
    rows: Array | None
    #: Where each recording starts in that order, and where the last ends.
    bounds: Array
    #: Each recording's id, and the clock in that order.
    ids: Array | None
    clock: Times | None

    def arrange(self, values: Array) -> Array:
        """Return values, whose last axis runs down the table, in this order."""
        return values if self.rows is None else values.take(self.rows, axis=-1)

    @property
    def first_rows(self) -> Array:
        """The row of the table with which each recording starts."""
        return self.bounds[:-1] if self.rows is None else self.rows[self.bounds[:-1]]

    @property
    def recordings(self) -> Array:
        """The number of the recording at each place in this order."""
        return np.repeat(np.arange(len(self.bounds) - 1), np.diff(self.bounds))

    def within(self, steps: Array) -> Array:
        """Return the steps between neighbours, without those from one recording to the next."""
        return np.delete(steps, self.bounds[1:-1] - 1) if len(self.bounds) > 2 else steps


def read_ids(table: Table, roles: Roles, name: str = "id") -> list[Keys]:
    """Return the ids. A column that only numbers the rows loses its role, unless it was given."""
    if "id" not in roles.given:
        roles.id = [column for column in roles.id if not _numbers_rows(table, column)]
    ids = [table.keys(column, as_written=True) for column in roles.id]
    for column, keys in zip(roles.id, ids, strict=True):
        if keys.is_missing.any():
            message = f"the {name} is missing; fill it in, or pass {option(name, None)}"
            raise table.error(keys.is_missing.argmax(), message, column, name)
    return ids


def _numbers_rows(table: Table, column: int) -> bool:
    if column in table.kinds or table.height < 2 or table.frame[column].dtype.kind not in "iuf":
        return False
    values = table.raw_numbers(column)
    return bool(values[1] > values[0] and (values[1:] > values[:-1]).all() and are_whole(values))


def id_values(ids: list[Keys], rows: Any) -> Array | None:
    """Return the ids at some rows. Those of several columns are joined, as in `ann/2`."""
    if len(ids) < 2:
        return ids[0].values(rows) if ids else None
    parts = zip(*(keys.values(rows) for keys in ids), strict=True)
    return np.array(["/".join(map(str, part)) for part in parts])


def run_starts(columns: list[Array], height: int) -> Array:
    """Return the rows at which some column differs from the row above, and the first."""
    is_start = np.zeros(height, bool)
    is_start[:1] = True
    for codes in columns:
        is_start[1:] |= codes[1:] != codes[:-1]
    return np.flatnonzero(is_start)


def group_rows(columns: list[Array], height: int) -> Order:
    """Return the order in which the rows that agree in some columns stand together."""
    starts = run_starts(columns, height)
    bounds = np.append(starts, height)
    if len(starts) < 2:
        return Order(None, bounds, None, None)
    numbers = number_by_appearance(columns[0][starts])
    for codes in columns[1:]:
        numbers = number_by_appearance(numbers * len(starts) + number_by_appearance(codes[starts]))
    if numbers[-1] == len(starts) - 1:  # No id comes back.
        return Order(None, bounds, None, None)
    # NumPy sorts integers of up to 16 bits in linear time.
    numbers = np.repeat(numbers.astype(np.min_scalar_type(numbers.max())), np.diff(bounds))
    bounds = np.append(0, np.cumsum(np.bincount(numbers)))
    return Order(np.argsort(numbers, kind="stable"), bounds, None, None)


def number_by_appearance(values: Array) -> Array:
    """Number the distinct values from 0, in the order in which they first appear."""
    if len(values) > _MANY_RUNS:
        import pandas as pd

        return pd.factorize(values, use_na_sentinel=False)[0]
    known: dict[Any, int] = {}
    return np.array([known.setdefault(value, len(known)) for value in values.tolist()], np.intp)


def group_by_id(table: Table, ids: list[Keys]) -> Order:
    """Return the recordings, each with its rows as they stand in the table."""
    order = group_rows([keys.codes for keys in ids], table.height)
    return order._replace(ids=id_values(ids, order.first_rows))


def with_clock(table: Table, roles: Roles, order: Order, is_order_enough: bool) -> Order:
    """Return an order with its times, not yet sorted. Spare clocks lose their role."""
    if not roles.time:
        return order
    clock, roles.time = read_clock(table, roles.time, is_order_enough)
    times = order.arrange(clock.times)
    is_missing = times != times
    if not is_missing.any():
        return order._replace(clock=Times(times, clock.unit))
    known = times[~is_missing]
    if is_order_enough and len(order.bounds) == 2 and (known[1:] >= known[:-1]).all():
        return order
    row = order.arrange(np.arange(table.height))[is_missing].min()
    raise table.error(row, f"the time is missing; {keep_order()}", roles.time[0], "time")


def sort_by_time(table: Table, roles: Roles, order: Order) -> Order:
    """Put each recording's rows in time order. Equal times keep the order of the table."""
    if order.clock is None:
        return order
    times = order.clock.times
    falls = times[1:] < times[:-1]
    falls[order.bounds[1:-1] - 1] = False
    if not falls.any():
        return order
    recordings = order.recordings
    places = np.arange(len(times))
    rises = order.within(times[1:] > times[:-1])
    if np.count_nonzero(rises) < np.count_nonzero(falls):
        backwards = (order.bounds[1:] + order.bounds[:-1] - 1)[recordings] - places
        steps = order.within(steps_of(_without_repeated_hours(times[backwards])))
        if (steps >= 0).all():  # The newest row is first, and so also among equal times.
            places = backwards
    by_time = places[np.lexsort((_without_repeated_hours(times[places]), recordings))]
    rows = order.arrange(np.arange(table.height))
    if "time" not in roles.given and not roles.channel:
        _doubt_sorting(table, roles, rows[1:][falls], by_time)
    return order._replace(rows=rows[by_time], clock=Times(times[by_time], order.clock.unit))


def _without_repeated_hours(times: Array) -> Array:
    """Return dates with an hour added after each place where summer time ends.

    There the clock steps back, at night, by an hour less about one of the steps around it.
    """
    if times.dtype.kind != "M":
        return times
    firsts = run_starts([times], len(times))
    moments = times[firsts]
    steps = np.diff(moments)
    falls = np.flatnonzero(steps < np.timedelta64(0, "s"))
    if len(falls) == 0:
        return times
    around = steps[(falls[:, None] + [-2, -1, 1, 2]).clip(0, len(steps) - 1)].max(axis=1)
    back = -steps[falls]
    is_hour = (back <= _HOUR) & (_HOUR - back <= 3 * around)
    is_night = (moments[falls + 1] + _HOUR).astype("M8[h]").astype(np.int64) % 24 <= 4
    # A row that is out of place has a longer step on one side than the step back.
    is_misplaced = around > back
    # A run of an hour that starts again goes back to where it began.
    is_restart = np.abs(moments[falls + 1] - moments[np.append(0, falls[:-1] + 1)]) < around
    is_after = np.zeros(len(times), np.int64)
    is_after[firsts[falls[is_hour & is_night & ~is_misplaced & ~is_restart] + 1]] = 1
    return times + np.cumsum(is_after) * _HOUR


def _doubt_sorting(table: Table, roles: Roles, falls: Array, by_time: Array) -> None:
    """Ask before sorting by what may be no clock, or by one that starts again for each run.

    `falls` are the rows at which the clock steps back.
    """
    name = table.name(roles.time[0])
    heading = table.heading(roles.time[0])
    is_unsure = is_counter(heading) or is_last_resort_time(heading)
    if is_unsure and len(roles.time) == 1 and not roles.id:
        message = f"the column {name!r} is out of order. Pass {option('time', name)} to sort by it"
        channel = f"or name it in {option('columns')} as a channel"
        raise table.doubt("time", f"{message}; {keep_order()}; {channel}")
    breaks = np.count_nonzero(np.diff(by_time) != 1)
    if breaks <= _BREAKS_PER_FALL * len(falls):
        return
    if breaks > len(by_time) // 10:
        raise table.doubt(
            "id",
            f"the clock {name!r} starts again, so sorting would mix separate runs. Name the column "
            f"of runs in {option('id')}, or {keep_order()}. If the rows are one signal after all, "
            f"name its clock in {option('time')}",
        )
    message = f"the clock {name!r} goes over some times twice, so sorting mixes both passes"
    table.warn(falls[0], f"{message}; {keep_order()}")
