"""The channels of a table with time down its rows.

A role needs the heading and the values to agree. Where they do not, the error asks, and gives the
options that read the table rightly.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import MAX_CHANNELS
from .._base.errors import InputError, option, warn_caller
from .._base.types import Array
from .cells import is_gap, is_number, may_mark_gap, quoted
from .headings import TIME_STEMS, Role, role_of, stem_of, words_of
from .read_options import ReadOptions, as_list
from .roles import Roles, find_roles
from .table import MANY_COLUMNS, Content, Table, advice, are_whole
from .times import Order, group_by_id, group_rows, is_steady, read_ids, steps_of, with_clock

#: How a column behaves from row to row is judged from the first rows, if there are enough.
_JUDGED_ROWS = 2000
_FEWEST_ROWS = 8
#: A measurement may rise in equal steps for a while. Only a counter does so for this many rows.
_LONG_RAMP = 30
#: A table with this many rows for each column is more like a recording than a set of series.
_TALL = 50
#: Numbers above this that hardly change are taken for days or seconds since some epoch.
_EPOCH = 2e6
#: A whole number that stays put is a serial number from this size on, and below it a setting.
_SERIAL = 10_000
#: More devices than this need better evidence than numbers that follow one another.
_FEW = 10
#: With two devices that take turns, half the rows repeat a time.
_MOST_REPEATS = 0.4
_USE_PANDAS = "no column holds numbers, so read the file with pandas, and pass a frame of numbers"


class Plan(NamedTuple):
    """A table without the rows that only space it out, its roles, and its rows grouped by id."""

    table: Table
    roles: Roles
    order: Order


def is_tall(table: Table, roles: Roles) -> bool:
    """Return whether a table has so many more rows than channels that it seems a recording."""
    return table.height > _TALL * len(roles.channels)


def plan_recordings(table: Table, options: ReadOptions, is_order_enough: bool = False) -> Plan:
    """Find the roles, and read the ids and the clock. `doubt_channels` judges what is left."""
    table, roles = recording_roles(table, options)
    if table.height == 0:
        raise InputError(f"{table.source} has no rows")
    table.refuse_short_rows([*roles.channels, *roles.time, *roles.id, *roles.channel])
    ids = read_ids(table, roles)
    order = group_by_id(table, ids)
    measured = _measured_after_all(table, roles, order)
    if measured:
        table = table.take(slice(None))
        table.declared_roles = table.declared_roles | dict.fromkeys(measured, Role.CHANNEL)
        return plan_recordings(table, options, is_order_enough)
    if not roles.channels:
        choose = f"{option('columns')} (it has {table.describe_columns()})"
        raise InputError(f"{table.source} has no column of values; pass {choose}", option="columns")
    return Plan(table, roles, with_clock(table, roles, order, is_order_enough))


def recording_roles(table: Table, options: ReadOptions) -> tuple[Table, Roles]:
    """Return the table without the rows that only space it out, and the roles by heading."""
    if table.width > MAX_CHANNELS:
        raise InputError(
            f"{table.source} has {table.width:,} columns, past the limit of {MAX_CHANNELS:,} for a "
            "recording, whose time runs down its rows"
        )
    keys = {"time": options.time, "id": options.id, "label": options.label}
    if options.channel is not None:
        keys["channel"] = options.channel
    if as_list(options.skip_columns):
        keys["skip_columns"] = options.skip_columns
    roles = find_roles(table, options.columns, **keys)
    if options.columns is None and table.headings is None and "label" not in roles.given:
        ends = {0, table.width - 1} & set(roles.channels)
        texts = [column for column in ends if table.kinds.get(column) is Content.TEXT]
        if len(texts) == 1 and len(roles.channels) > 1:
            roles.label = texts
            roles.channels.remove(texts[0])
            roles.spare.remove(texts[0])
    if any(table.kinds.get(column) is Content.SERIES for column in roles.channels):
        raise not_a_recording(table.source, "its cells hold whole series")
    # A row of empty cells is a moment without readings, unless it should have a time or an id.
    return table.without_empty_rows(keeps_gaps=not (roles.time or roles.id)), roles


def _measured_after_all(table: Table, roles: Roles, order: Order) -> list[int]:
    """Return the columns that are named like a clock or a counter, but hold measurements."""
    clocks = [] if "time" in roles.given else roles.time
    others = [] if "columns" in roles.given else list(roles.left_out)
    measured = []
    for column in [*clocks, *others]:
        if column in table.kinds or column in table.index_columns:
            continue
        values = order.arrange(table.raw_numbers(column))
        role = roles.left_out.get(column) or role_of(table.heading(column))
        is_whole = values.dtype.kind != "f" or are_whole(values)
        if (is_whole and role in (Role.CALENDAR, Role.INDEX)) or not _wanders(values, order):
            continue
        is_spare_clock = column in clocks and len(clocks) > 1
        if not is_spare_clock and (is_whole or role in (Role.TIME, None)):
            raise _doubt_heading(table, roles, column)
        measured.append(column)
    return measured


def _wanders(values: Array, order: Order) -> bool:
    """Return whether numbers go up and down, and would not run like a clock if they were sorted."""
    steps = steps_of(values[:_JUDGED_ROWS])
    steps = np.delete(steps, order.bounds[(order.bounds > 0) & (order.bounds <= len(steps))] - 1)
    turns = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
    if turns < max(2, len(steps) / 5) or np.nanmin(values) > _EPOCH:
        return False
    in_order = values[np.lexsort((values, order.recordings))]
    steps = order.within(steps_of(in_order))
    # Several sensors or devices may share each time, but then each time has as many rows.
    repeats = np.diff(np.flatnonzero(steps > 0))
    return not (is_steady(steps[steps > 0], 0.6) and is_steady(repeats, 0.8))


def _doubt_heading(table: Table, roles: Roles, column: int) -> InputError:
    name = table.name(column)
    message = f"the column {name!r} is named like a clock or a counter, but goes up and down. "
    if "columns" in roles.given:
        ways = [f"{option('time', None)} if it is no clock"]
    else:
        with_it = table.names(sorted([*roles.channels, column]))
        ways = [f"{option('columns', with_it)} if it is a channel"]
    if column in roles.time:
        ways.append(f"name it in {option('time')} to sort the rows by it")
    else:
        ways.append(f"name it in {option('skip_columns')} to leave it out")
    return table.doubt("time", f"{message}Pass {', or '.join(ways)}")


def not_a_recording(source: Any, reason: str, way_to_insist: str = "") -> InputError:
    """Return the error for series that were given in place of a recording."""
    cure = advice(
        "Read it with read_series", f"Use a command for series, without {option('window')}"
    )
    return InputError(
        f"{source} seems to hold separate series, and not a recording with time down its rows: "
        f"{reason}. {cure}{way_to_insist}",
        option="columns",
    )


def doubt_series(table: Table, roles: Roles) -> None:
    """Refuse a table that seems to have one series a row."""
    if roles.time or roles.given & {"columns", "time"}:
        return
    stems = {stem_of(table.heading(column)) for column in roles.channels}
    if table.is_archive:
        reason = "it is named as the archive's files are"
    elif len(roles.channels) >= max(MANY_COLUMNS, table.height):
        reason = f"it has {len(roles.channels):,} columns of numbers and {table.height:,} rows"
    elif len(roles.channels) > 2 and stems <= TIME_STEMS and not is_tall(table, roles):
        reason = "its headings number the times"
    else:
        return
    raise not_a_recording(table.source, reason, f"; to insist, pass {option('time', None)}")


def doubt_channels(plan: Plan, call: str = "windows") -> None:
    """Ask about each column that would be a channel but keeps the books, and about mixed devices.

    `call` is "windows", "read_signal" or "read_series", whose options the advice must suit.
    """
    table, roles, order = plan
    if roles.id and "id" not in roles.given and call != "read_series":
        _doubt_ids(plan)
    if roles.channel:  # Each sensor has a clock of its own.
        order = group_rows([table.codes(c) for c in roles.id + roles.channel], table.height)
        order = with_clock(table, roles, order, is_order_enough=True)
    suspects = _Suspects(table, roles, order)
    if suspects.faults:
        raise _ask(plan, suspects, call)
    _doubt_unnamed_clock(table, roles, call)


def _doubt_ids(plan: Plan) -> None:
    """Ask which column tells the recordings apart, since that decides what folds keep together."""
    table, roles, order = plan
    count = len(order.bounds) - 1
    if count < 2:
        return
    firsts = table.take(np.sort(order.first_rows))
    names = [table.name(c) for c in roles.id if len(roles.id) == 1 or firsts.codes(c).any()]
    if len(names) > 1:
        raise table.doubt(
            "id",
            f"several columns are named like ids; pass one, as in {option('id', names[0])}, or "
            f"{option('id', names)} if a recording is each combination of them",
        )
    if 2 * count > table.height:
        raise table.doubt(
            "id",
            f"as an id, the column {names[0]!r} gives most rows a recording of their own; pass "
            f"{option('id', None)}, or name it in {option('columns')} if it is a channel",
        )


class _Suspects:
    """What the values show of the columns that have no role."""

    def __init__(self, table: Table, roles: Roles, order: Order) -> None:
        self._table = table
        self._roles = roles
        self._order = order
        self._times = None if order.clock is None else order.clock.times
        #: What is wrong with each column, and the one that tells devices apart, if any does.
        self.faults: dict[int, str] = {}
        self.device: int | None = None

        # Columns that the caller has left out can do no harm, unless they tell devices apart.
        is_chosen = "columns" in roles.given
        spare = [c for c in roles.spare if is_chosen or c in roles.channels]
        texts = [c for c in spare if c in table.kinds and not table.has_units(c)]
        integers = table.whole_columns(spare)
        # One column may hold the numbers of some sensors and the words of others.
        if not is_chosen and not (roles.channel and len(roles.channels) == 1):
            self.faults = dict.fromkeys(texts, "is neither a number nor a time")
        if len(roles.channels) < 2 and not is_chosen:
            return
        counters = [c for c in integers if self._counts(c)]
        if not is_chosen:
            # `time=None` says that no column is a clock, unless one is named so.
            if "time" not in roles.given or roles.time or find_roles(table).time:
                self._add(counters, "counts the rows, so it may be time")
            self._add([c for c in integers if self._is_serial(c)], "holds what may be an id")
        if "id" not in roles.given or roles.id:
            self._find_device(texts, integers, counters)

    def _find_device(self, texts: list[int], integers: list[int], counters: list[int]) -> None:
        # Where a counter starts again it shows runs, as a clock does.
        if self._times is None and counters:
            self._times = self._cells(counters[0])
        # A device needs some other column that it could have measured.
        measured = set(self._roles.channels) - set(counters)
        candidates = (column for column in texts + integers if measured - {column})
        self.device = next(filter(self._tells_devices_apart, candidates), None)
        if self.device is None:
            return
        codes = self._table.codes(self.device)
        twins = (c for c in integers if c in self._roles.channels and c != self.device)
        self._add([c for c in twins if (self._table.codes(c) == codes).all()], "numbers them")
        self.faults.pop(self.device, None)
        self.faults = {self.device: "seems to tell devices or runs apart"} | self.faults

    def _add(self, columns: list[int], fault: str) -> None:
        """Suspect some columns, unless they are all that there is to read."""
        columns = [column for column in columns if not self._follows_calendar(column)]
        if set(self._roles.channels) - {*columns, *self.faults}:
            self.faults = dict.fromkeys(columns, fault) | self.faults

    def _cells(self, column: int) -> Array:
        return self._order.arrange(self._table.raw_numbers(column))

    def _first_codes(self, column: int) -> Array:
        import pandas as pd

        rows = self._order.rows
        cells = self._table.frame[column]
        first = cells.iloc[:_JUDGED_ROWS] if rows is None else cells.iloc[rows[:_JUDGED_ROWS]]
        return pd.factorize(first, use_na_sentinel=False)[0]

    def _counts(self, column: int) -> bool:
        """Return whether a column moves by one same step, except where it starts again."""
        steps = steps_of(self._cells(column)[:_JUDGED_ROWS])
        known = steps[steps == steps]
        step = np.median(known) if len(known) >= _FEWEST_ROWS - 1 else 0
        # In a table with its newest row first, a counter runs down.
        if self._times is not None and self._times[0] > self._times[: len(steps) + 1][-1]:
            step, steps = -step, -steps
        is_float = self._table.text is None and self._table.frame[column].dtype.kind == "f"
        if step <= 0 or ((step != 1 or is_float) and len(steps) < _LONG_RAMP):
            return False
        onward = steps[steps >= 0]
        return bool(np.mean(steps == step) > 0.7 and np.mean(onward == step) > 0.9)

    def _is_serial(self, column: int) -> bool:
        """Return whether a column is headed like an id, or has large numbers that stay put."""
        if words_of(self._table.heading(column))[-1:] == ["id"]:
            return True
        values = self._cells(column)
        if values[0] < _SERIAL or len(values) < 3:
            return False
        return not self._order.within(np.diff(values)).any()

    def _follows_calendar(self, column: int) -> bool:
        """Return whether a column is the clock's hour, weekday, day or month, a usual feature."""
        import pandas as pd

        if self._times is None or self._times.dtype.kind != "M":
            return False
        codes = self._first_codes(column)
        dates = pd.DatetimeIndex(self._times[:_JUDGED_ROWS])
        parts = dates.hour, dates.day_of_week, dates.day, dates.day_of_year, dates.month
        is_cycle = 1 < codes.max() < len(codes) - 1
        return is_cycle and any((pd.factorize(part)[0] == codes).all() for part in parts)

    def _tells_devices_apart(self, column: int) -> bool:
        if self._first_codes(column).max() > _JUDGED_ROWS // 4:
            return False
        codes = self._order.arrange(self._table.codes(column))
        count = codes.max() + 1
        if codes.min() < 0 or not 1 < count <= min(len(codes) / 2, 3 * math.sqrt(len(codes))):
            return False
        is_text = column in self._table.kinds
        if self._explains_clock(codes, is_text):
            return True
        is_channel = column in self._roles.channels
        is_switch = not is_text and count == 2 and set(self._cells(column)[:1000]) <= {0, 1}
        changes = np.flatnonzero(codes[1:] != codes[:-1])
        if len(changes) == count - 1:
            is_suspect = is_channel and not is_text and not self._roles.id
            return is_suspect and self._are_consecutive(column, changes, is_switch)
        if len(changes) < 0.3 * len(codes) or len(codes) < _FEWEST_ROWS:
            return False
        return not self._follows_calendar(column) and self._take_turns(column, codes, is_switch)

    def _explains_clock(self, codes: Array, is_text: bool) -> bool:
        """Return whether the clock repeats or starts again, but does neither for any one code."""
        if self._times is None or (self._order.within(steps_of(self._times)) > 0).all():
            return False
        recordings = self._order.recordings
        by_time = np.lexsort((self._times, recordings))
        repeats = np.count_nonzero(self._order.within(steps_of(self._times[by_time])) == 0)
        own = group_rows([recordings, codes], len(codes))
        own_times = own.arrange(self._times)
        count = codes.max() + 1
        # By chance, a measurement would have the same value in about one repeat in `count`.
        if repeats >= max(0.3 * len(codes), 2 if is_text else 2 * count):
            in_order = own_times[np.lexsort((own_times, own.recordings))]
            return bool(
                np.count_nonzero(own.within(steps_of(in_order)) == 0) <= repeats / count / 10
            )
        steps = own.within(steps_of(own_times))
        runs = np.count_nonzero(np.diff(codes)) + 1
        sorted_runs = np.count_nonzero(np.diff(codes[by_time])) + 1
        is_each_in_order = (steps >= 0).all() or (steps <= 0).all()
        return bool(is_each_in_order and sorted_runs > 2 * runs and sorted_runs > len(codes) / 10)

    def _are_consecutive(self, column: int, changes: Array, is_switch: bool) -> bool:
        """Return whether blocks of rows, each with its own whole number, are separate devices."""
        if self._times is not None and len(self._times) >= _FEWEST_ROWS:
            steps = np.abs(steps_of(self._times))
            if steps[changes].min() > 2 * np.delete(steps, changes).max():
                return True
        numbers = self._cells(column)[np.append(0, changes + 1)].astype(np.int64)
        lengths = np.diff(changes, prepend=-1, append=self._table.height - 1)
        # A count also rises by ones, but from 0, and now quickly and now slowly.
        are_even = lengths.min() >= max(4, len(numbers), lengths.mean() / 3)
        are_numbered = bool((np.diff(np.sort(numbers)) == 1).all()) and not is_switch
        return are_even and len(numbers) <= _FEW and (are_numbered or numbers.min() >= _SERIAL)

    def _take_turns(self, column: int, codes: Array, is_switch: bool) -> bool:
        """Return whether the codes each come at a steady pace, or each have their own signal."""
        codes = codes[:_JUDGED_ROWS]
        own = group_rows([codes], len(codes))
        sizes = np.diff(own.bounds)
        times = np.arange(len(codes)) if self._times is None else self._times[:_JUDGED_ROWS]
        each = np.split(own.arrange(times), own.bounds[1:-1])
        is_regular = all(is_steady(np.abs(steps_of(part)), 0.9) for part in each)
        is_text = column in self._table.kinds
        if is_regular and len(sizes) <= _FEW and (is_text or column in self._roles.channels):
            return is_text or len(self._roles.channels) > 1
        is_even = len(sizes) <= _FEW and 2 * sizes.min() >= sizes.max() and not is_switch
        others = [c for c in self._roles.channels if self._table.frame[c].dtype.kind in "fi"]
        for other in others[:_FEW] if is_text or is_regular or is_even else []:
            values = self._cells(other)[:_JUDGED_ROWS]
            moves = np.nansum(np.abs(steps_of(values)))
            own_moves = np.nansum(np.abs(own.within(steps_of(own.arrange(values)))))
            if other != column and 0 < own_moves < moves / 5:
                return True
        return False


def _ask(plan: Plan, suspects: _Suspects, call: str) -> InputError:
    """Return the error for the first suspect, with options that settle them all."""
    table, roles, _ = plan
    column, *others = suspects.faults
    is_text = column in table.kinds
    subject = f"the column {table.name(column)!r}"
    row = 0
    if suspects.device is not None:
        ways = _ways_to_part(plan, column, others, call)
    else:
        ways = _ways_to_leave_out(plan, [column, *others], call)
    if is_text and suspects.device is None:
        codes, words = table.words(column)
        is_word = np.array([not is_number(word) for word in words])
        row = int(is_word[codes].argmax())
        subject = quoted(words[codes[row]])
        ways = _way_to_gaps(table, words) + ways
    cure = "pass " + ", or ".join(ways) if ways else _USE_PANDAS
    if "columns" in roles.given:
        cure += f". If it does not, name it in {option('skip_columns')}"
    elif not is_text and call != "read_series":
        cure += f". If it is a measurement, name it in {option('columns')}"
    name = "columns" if suspects.device is None else "id"
    return table.error(row, f"{subject} {suspects.faults[column]}; {cure}", column, name)


def _way_to_gaps(table: Table, words: list[str]) -> list[str]:
    """Return the option that reads a column of numbers in which most cells are words for a gap."""
    texts = [word for word in words if not is_number(word)]
    has_numbers = len(texts) < sum(not is_gap(word) for word in words)
    if not (has_numbers and 0 < len(texts) < _FEW and all(map(may_mark_gap, texts))):
        return []
    return [f"{option('na_values', table.options.gaps() + texts)} if its words mark gaps"]


def _keeping(plan: Plan, suspects: list[int], call: str) -> list[str]:
    """Return the options that leave some columns out of the channels."""
    table, roles, _ = plan
    if call == "read_series":
        skipped = as_list(table.options.skip_columns) + table.names(suspects)
        return [option("id", table.names(roles.id)), option("skip_columns", skipped)]
    kept = [c for c in roles.channels if c not in suspects and table.frame[c].notna().any()]
    return [option("columns", table.names(kept))] if kept else []


def _ways_to_leave_out(plan: Plan, suspects: list[int], call: str) -> list[str]:
    table, roles, _ = plan
    keeping = _keeping(plan, suspects, call)
    if not keeping:
        return []
    ways = [" and ".join(keeping) + " to take only the measurements"]
    codes = table.codes(suspects[0])
    words = table.words(suspects[0])[1] if suspects[0] in table.kinds else [""]
    if len(suspects) == 1 and len(words) > 1 and all(words):
        name = table.name(suspects[0])
        if not roles.label:
            ways.append(f"{option('label', name)} if it holds the labels")
        is_in_blocks = (np.diff(codes) >= 0).all() and 2 * len(words) <= len(codes)
        if is_in_blocks and not roles.id and call == "windows":
            ways.append(f"{option('id', name)} if it tells runs apart")
    return ways


def _ways_to_part(plan: Plan, device: int, others: list[int], call: str) -> list[str]:
    table, roles, _ = plan
    keeping = _keeping(plan, [device, *others], call)[-1:] if others else []
    ids = table.names([*roles.id, device])
    as_id = " and ".join([option("id", ids if len(ids) > 1 else ids[0]), *keeping])
    as_channel = " and ".join([option("channel", table.name(device)), *keeping])
    if call == "read_series":
        skipped = [option("skip_columns", table.names(others))] if others else []
        return [" and ".join([option("id", ids), *skipped])]
    ways = []
    is_named = device in table.kinds or call == "read_signal"
    if roles.time and not roles.channel and is_named and _overlap(table, roles, device):
        ways.append(f"{as_channel} to make each a channel")
    if call == "windows":
        return [*ways, f"{as_id} to make each a recording"]
    return ways or [f"{as_id} to gramfield.windows or read_series, which keep them apart"]


def _overlap(table: Table, roles: Roles, device: int) -> bool:
    """Return whether the first two devices report during the same span of time."""
    order = with_clock(table, roles, group_rows([table.codes(device)], table.height), True)
    return are_simultaneous(order)


def are_simultaneous(order: Order) -> bool:
    """Return whether the clocks of the first two recordings overlap."""
    if order.clock is None:
        return False
    first, second, *_ = np.split(order.clock.times, order.bounds[1:3])
    return bool(first.min() <= second.max() and second.min() <= first.max())


def _doubt_unnamed_clock(table: Table, roles: Roles, call: str) -> None:
    """Refuse a file that has no clock by name, but a channel that rises like one."""
    is_settled = roles.time or roles.given & {"columns", "time"} or call == "read_series"
    if is_settled or len(roles.channels) < 2 or table.text is None or table.height < 3:
        return
    values = table.take(slice(_JUDGED_ROWS)).numbers(roles.channels)
    count = values.shape[1]
    with np.errstate(all="ignore"):
        steps = np.diff(values)
        rises = np.array((steps >= 0).all(axis=1) & steps.any(axis=1))
        is_clock = rises & (values[:, 0] > _EPOCH) & (values[:, -1] / 1.01 < values[:, 0])
        is_even = rises[0] and steps[0].max() / 2 <= steps[0].min()
    if table.headings is None:
        is_clock[0] |= is_even
        is_clock |= (count > 3) & (np.mean(steps == 1, axis=1) > 0.9)
    elif roles.channels[0] == 0:
        # A heading that names no clock counts against it, so more rows are needed, and no rival.
        is_clock[0] |= is_even and count > 10 and rises.sum() == 1
    if is_clock.any():
        first = int(is_clock.argmax())
        # What stands before a counter usually names the run.
        channels = roles.channels[first + 1 :] or roles.channels[:first]
        message = (
            "this column keeps rising, so it may be time. Choose the channels, as in "
            f"{option('columns', table.names(channels))}, and name it in {option('time')} if it is "
            f"the clock, or among the {option('columns')} if it is a measurement"
        )
        raise table.error(0, message, roles.channels[first], "columns")


def warn_of_shared_times(table: Table, roles: Roles, times: Array) -> None:
    """Warn where the rows may be those of several devices, which take turns without an id."""
    first = times[:_JUDGED_ROWS]
    if roles.id or roles.channel or "id" in roles.given or len(first) < 10:
        return
    if np.mean(first[1:] == first[:-1]) > _MOST_REPEATS:
        warn_caller(
            f"{table.source}: most rows share their time with another. If several devices take "
            f"turns, pass {option('id', 'COLUMN')}; if the rows are one signal, pass "
            f"{option('id', None)}"
        )


def refuse_infinity(table: Table, columns: list[int], values: Array) -> None:
    """Refuse an infinite sample here, where its line is still known."""
    is_infinite = np.isinf(values)
    if is_infinite.any():
        row = is_infinite.any(axis=0).argmax()
        message = "the value is infinite; write a missing reading as NaN, or leave its cell empty"
        raise table.error(row, message, columns[is_infinite[:, row].argmax()])
