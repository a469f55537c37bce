"""The roles in a table with time down its rows, and the doubts that its values raise."""

from typing import Any

import numpy as np

from .._base.errors import InputError, option
from .._base.limits import MAX_CHANNELS
from .._base.types import Array
from .headings import TIME_STEMS, stem_of
from .roles import Roles, find_roles
from .table import Kind, Table, advice
from .words import GAP_ADVICE

#: A column is suspected of being a clock by this many of its first rows.
_JUDGED_ROWS = 1000
#: A table with at least this many columns, and fewer rows, lies on its side.
MANY_COLUMNS = 32
#: A table with this many rows for each column is more like a recording than a set of series.
_TALL = 50
#: Numbers above this that hardly change are taken for days or seconds since some epoch.
_EPOCH = 2e6


def is_tall(table: Table, roles: Roles) -> bool:
    """Return whether a table has so many more rows than channels that it seems a recording."""
    return table.height > _TALL * len(roles.channels)


def recording_roles(table: Table, columns: Any, **options: Any) -> tuple[Table, Roles]:
    """Return the table without the rows that only space it out, and the roles of its columns."""
    if table.width > MAX_CHANNELS:
        raise InputError(
            f"{table.source} has {table.width:,} columns, past the limit of {MAX_CHANNELS:,} for a "
            "recording, whose time runs down its rows"
        )
    roles = find_roles(table, columns, **options)
    if columns is None and table.headings is None and "label" not in roles.given:
        ends = {0, table.width - 1} & set(roles.channels)
        texts = [column for column in ends if table.kinds.get(column) is Kind.TEXT]
        if len(texts) == 1:
            roles.label = texts
            roles.channels.remove(texts[0])
    choose = f"{option('columns')} (it has {table.describe_columns()})"
    if not roles.channels:
        raise InputError(f"{table.source} has no column of values; pass {choose}", option="columns")
    # A row of empty cells is a moment without readings, unless it should have a time or an id.
    table = table.without_empty_rows(keeps_gaps=not (roles.time or roles.id))
    if table.height == 0:
        raise InputError(f"{table.source} has no rows")
    for column in roles.channels:
        if table.kinds.get(column) is Kind.SERIES:
            raise not_a_recording(table.source, "its cells hold whole series")
        if column in table.kinds and columns is None:
            keys = table.keys(column)
            row = keys.is_missing.argmin()
            cure = _advice_for_text(table, roles, column)
            message = f"{str(keys.values(row))[:40]!r} is neither a number nor a time; {cure}"
            raise table.error(row, message, column, "columns")
    return table, roles


def _advice_for_text(table: Table, roles: Roles, column: int) -> str:
    """Return the ways to keep a column of text out of the channels, with the roles still free."""
    numeric = [table.name(channel) for channel in roles.channels if channel not in table.kinds]
    ways = [f"{option('columns', numeric)} to take only the numbers"] if numeric else []
    if not roles.label:
        ways.append(f"{option('label', table.name(column))} if it holds the labels")
    if not roles.id:
        ways.append(f"{option('id', table.name(column))} if it tells runs apart")
    return "pass " + ", or ".join(ways) if ways else "no column holds numbers"


def refuse_infinity(table: Table, roles: Roles, values: Array) -> None:
    """Refuse an infinite sample here, where its line is still known."""
    is_infinite = np.isinf(values)
    if is_infinite.any():
        row = is_infinite.any(axis=0).argmax()
        column = roles.channels[is_infinite[:, row].argmax()]
        raise table.error(row, f"the value is infinite; {GAP_ADVICE}", column)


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


def _rise_like_clocks(table: Table, roles: Roles) -> Array:
    """Return which channels rise from an epoch, count, or rise evenly as the first column."""
    values = table.take(slice(_JUDGED_ROWS)).numbers(roles.channels)
    count = values.shape[1]
    if count < 3:
        return np.zeros(len(values), bool)
    with np.errstate(all="ignore"):
        steps = np.diff(values)
        rises = np.array((steps >= 0).all(axis=1) & steps.any(axis=1))
        is_clock = rises & (values[:, 0] > _EPOCH) & (values[:, -1] / 1.01 < values[:, 0])
        is_even = rises[0] and steps[0].max() / 2 <= steps[0].min()
    if table.headings is None:
        is_clock[0] |= is_even
        # A counter may start again for each run, so a few of its steps may be others.
        is_clock |= (count > 3) & (np.mean(steps == 1, axis=1) > 0.9)
    elif roles.channels[0] == 0:
        # A heading that names no clock counts against it, so more rows are needed, and no rival.
        is_clock[0] |= is_even and count > 10 and rises.sum() == 1
    return is_clock


def doubt_clock(table: Table, roles: Roles) -> None:
    """Refuse a file that has no clock by name, but a channel that rises like one."""
    is_settled = roles.time or roles.given & {"columns", "time"}
    if is_settled or len(roles.channels) < 2 or not table.is_file:
        return
    is_clock = _rise_like_clocks(table, roles)
    if is_clock.any():
        first = int(is_clock.argmax())
        column = roles.channels[first]
        # What stands before a counter usually names the run.
        channels = roles.channels[first + 1 :] or roles.channels[:first]
        raise table.error(
            0,
            "this column keeps rising, so it may be time. Choose the channels, as in "
            f"{option('columns', [table.name(channel) for channel in channels])}, or pass "
            f"{option('time', None)} if every column is one",
            column,
            "columns",
        )
