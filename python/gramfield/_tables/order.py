"""Putting a table's rows in order: by id, as the ids first appear, and then by time."""

from typing import Any, NamedTuple

import numpy as np

from .._base.errors import option
from .._base.types import Array
from .clock import Clock, keep_order, read_clock
from .headings import is_counter, is_last_resort_time
from .roles import Roles
from .table import Keys, Table

#: Moving a row or a block into place breaks the sequence of rows in at most this many places.
_BREAKS_PER_FALL = 4
#: Numbering this many values in Python takes as long as importing pandas to do it.
_MANY_RUNS = 1 << 20


class Order(NamedTuple):
    """The recordings of a table."""

    #: The table's rows, one recording after another; or None if they already stand so.
    rows: Array | None
    #: Where each recording starts in that order, and where the last ends.
    bounds: Array
    #: Each recording's id, and the clock in that order.
    ids: Array | None
    clock: Clock | None

    def arrange(self, values: Array) -> Array:
        """Return values, whose last axis runs down the table, in this order."""
        return values if self.rows is None else values.take(self.rows, axis=-1)

    @property
    def first_rows(self) -> Array:
        """The row of the table with which each recording starts."""
        return self.bounds[:-1] if self.rows is None else self.rows[self.bounds[:-1]]


def read_ids(table: Table, roles: Roles, name: str = "id") -> list[Keys]:
    """Return the ids. A column that only numbers the rows loses its role, unless it was given."""
    ids = {column: table.keys(column, as_written=True) for column in roles.id}
    for column, keys in list(ids.items()):
        if keys.is_missing.any():
            message = f"the {name} is missing; fill it in, or pass {option(name, None)}"
            raise table.error(keys.is_missing.argmax(), message, column, name)
        if "id" not in roles.given and _numbers_rows(keys):
            del ids[column]
    roles.id = list(ids)
    return list(ids.values())


def _numbers_rows(keys: Keys) -> bool:
    codes = keys.codes
    if keys.names is not None or codes.dtype.kind not in "iu" or len(codes) < 2:
        return False
    return bool(codes[1] > codes[0] and (codes[1:] > codes[:-1]).all())


def find_order(table: Table, roles: Roles, ids: list[Keys], is_order_enough: bool) -> Order:
    """Return the order of the rows. With `is_order_enough`, the times themselves are not needed."""
    rows, bounds = group_rows(ids, table.height)
    order = Order(rows, bounds, None, None)
    order = order._replace(ids=id_values(ids, order.first_rows))
    if not roles.time:
        return order
    clock = read_clock(table, roles, is_order_enough)
    times = order.arrange(clock.times)
    is_missing = np.isnat(times) if times.dtype.kind in "Mm" else np.isnan(times)
    if is_missing.any():
        known = times[~is_missing]
        if is_order_enough and len(bounds) == 2 and (known[1:] >= known[:-1]).all():
            return order
        row = order.arrange(np.arange(table.height))[is_missing].min()
        message = f"the time is missing; {keep_order()}"
        raise table.error(row, message, roles.time[0], "time")
    falls = times[1:] < times[:-1]
    falls[bounds[1:-1] - 1] = False
    if falls.any():
        by_time = _sort(times, bounds)
        if "time" not in roles.given:
            table_rows = order.arrange(np.arange(table.height))
            _doubt_sorting(table, roles, table_rows[1:][falls], by_time)
        times = times[by_time]
        rows = by_time if rows is None else rows[by_time]
    return Order(rows, bounds, order.ids, Clock(times, clock.unit))


def id_values(ids: list[Keys], rows: Any) -> Array | None:
    """Return the ids at some rows. Those of several columns are joined, as in `ann/2`."""
    if len(ids) < 2:
        return ids[0].values(rows) if ids else None
    parts = zip(*(keys.values(rows) for keys in ids), strict=True)
    return np.array(["/".join(map(str, part)) for part in parts])


def run_starts(ids: list[Keys], height: int) -> Array:
    """Return the rows at which the id differs from the one above."""
    is_start = np.zeros(height, bool)
    is_start[:1] = True
    for keys in ids:
        is_start[1:] |= keys.codes[1:] != keys.codes[:-1]
    return np.flatnonzero(is_start)


def group_rows(ids: list[Keys], height: int) -> tuple[Array | None, Array]:
    """Return the rows with each id's together, unless they already are, and the ids' bounds."""
    starts = run_starts(ids, height)
    bounds = np.append(starts, height)
    if len(starts) < 2:
        return None, bounds
    numbers = number_by_appearance(ids[0].codes[starts])
    for keys in ids[1:]:
        pairs = numbers * len(starts) + number_by_appearance(keys.codes[starts])
        numbers = number_by_appearance(pairs)
    if numbers[-1] == len(starts) - 1:  # No id comes back.
        return None, bounds
    # NumPy sorts integers of up to 16 bits in linear time.
    numbers = np.repeat(numbers.astype(np.min_scalar_type(numbers.max())), np.diff(bounds))
    return np.argsort(numbers, kind="stable"), np.append(0, np.cumsum(np.bincount(numbers)))


def number_by_appearance(values: Array) -> Array:
    """Number the distinct values from 0, in the order in which they first appear."""
    if len(values) > _MANY_RUNS:
        import pandas as pd

        return pd.factorize(values, use_na_sentinel=False)[0]
    known: dict[Any, int] = {}
    return np.array([known.setdefault(value, len(known)) for value in values.tolist()], np.intp)


def _sort(times: Array, bounds: Array) -> Array:
    """Return the order by time within each recording. Equal times keep their own order."""
    recordings = np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))
    rises = times[1:] > times[:-1]
    rises[bounds[1:-1] - 1] = False
    if not rises.any():  # The newest row is first, and so also among equal times.
        return (bounds[1:] + bounds[:-1] - 1)[recordings] - np.arange(len(times))
    return np.lexsort((times, recordings))


def _doubt_sorting(table: Table, roles: Roles, falls: Array, by_time: Array) -> None:
    """Ask before sorting by what may be no clock, or by one that starts again for each run.

    `falls` are the rows at which the clock steps back.
    """
    name = table.name(roles.time[0])
    heading = table.heading(roles.time[0])
    advice = f"Pass {option('time', name)} to sort by it; {keep_order()}"
    is_unsure = is_counter(heading) or is_last_resort_time(heading)
    if is_unsure and len(roles.time) == 1 and not roles.id:
        message = f"the column {name!r} is out of order. {advice}"
        raise table.doubt("time", f"{message}; or name it in {option('columns')} as a channel")
    breaks = np.count_nonzero(np.diff(by_time) != 1)
    if breaks <= _BREAKS_PER_FALL * len(falls):
        return
    if breaks > len(by_time) // 10:
        message = f"the clock {name!r} starts again, so sorting would mix separate runs. {advice}"
        raise table.doubt("id", f"{message}; or name the column of runs in {option('id')}")
    table.warn(
        falls[0],
        f"the clock {name!r} goes over some times twice, as when summer time ends, so sorting "
        f"mixes the rows of both passes; {keep_order()}",
    )
