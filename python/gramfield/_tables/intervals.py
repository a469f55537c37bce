"""Labels that come as a table of intervals: a start, an end, a label, and perhaps an id."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import is_frame
from .._base.errors import InputError
from .._base.types import Array
from .files import open_table
from .headings import Role, plain, role_of, unit_of, words_of
from .read_options import ReadOptions
from .table import Keys, Table
from .times import Times, read_clock, steps_of

START_WORDS = ["start", "begin", "from", "onset"]
END_WORDS = ["end", "stop", "until", "to", "offset"]
#: An interval between two rows marks the later one, if those are at most this many steps apart.
_LONGEST_STEP = 10


class Intervals(NamedTuple):
    """Spans of time, each with its label and perhaps the id of its recording."""

    source: str
    start: Array
    end: Array
    labels: Array | None
    ids: Array | None
    #: The seconds in one unit of numbers, if the table shows it. Else they are in a clock's own.
    unit: float | None = None

    def label(self, times: Array, id: Any = None, unit: float | None = None) -> Keys:
        """Return each time's label. Without labels, that is 1 in an interval and 0 outside.

        Both ends are inside. Of two intervals that hold a time, the one that starts later has it.
        """
        found = np.full(len(times), -1)
        if self.labels is None:
            for interval, rows in self._spans(times, id, unit):
                found[rows] = interval
            return Keys.of((found >= 0).astype(np.int64))
        for interval, rows in self._spans(times, id, unit):
            for other in np.unique(found[rows]):
                is_overlap = (
                    other >= 0 and self.start[other] < self.start[interval] < self.end[other]
                )
                is_same_span = other >= 0 and self.start[other] == self.start[interval]
                if (is_overlap or is_same_span) and self.labels[other] != self.labels[interval]:
                    first, second = self.labels[[other, interval]].tolist()
                    raise InputError(
                        f"{self.source}: the intervals {first!r} and {second!r} overlap from "
                        f"{self.start[interval]}, but a row can have only one label; cut one short",
                        option="label",
                    )
            found[rows] = interval
        # Each label's code is the number of the first interval that has it.
        _, firsts, codes = np.unique(self.labels, return_index=True, return_inverse=True)
        return Keys(firsts[codes][found], found < 0, self.labels)

    def _spans(self, times: Array, id: Any, unit: float | None) -> Iterator[tuple[int, Array]]:
        """Yield each interval of a recording, from the earliest, with the rows that it holds."""
        by_time = np.argsort(times, kind="stable")
        times, start, end = self._comparable(times[by_time], unit)
        firsts = np.searchsorted(times, start, "left")
        lasts = np.searchsorted(times, end, "right")
        steps = steps_of(times)
        longest = _LONGEST_STEP * np.median(steps) if len(steps) else 0
        own = self._of(id)
        for interval in own[np.argsort(start[own], kind="stable")]:
            first, last = firsts[interval], lasts[interval]
            if first == last and 0 < first < len(times) and steps[first - 1] <= longest:
                last += 1
            yield interval, by_time[first:last]

    def _of(self, id: Any) -> Array:
        """Return the intervals of a recording. One from a list of files may go by its name."""
        if self.ids is None or (id is None and len(set(self.ids.tolist())) == 1):
            return np.arange(len(self.start))
        if id is None:
            message = f"{self.source} has intervals for several ids, but the recording has no id"
            raise InputError(message, option="label")
        names = [str(id), Path(str(id)).name, Path(str(id)).stem]
        is_file = isinstance(id, str) and Path(id).suffix[1:2].isalpha()
        return np.flatnonzero(np.isin(self.ids.astype(str), names if is_file else names[:1]))

    def _comparable(self, times: Array, unit: float | None) -> tuple[Array, Array, Array]:
        """Return a recording's times, the starts and the ends, all in one unit."""
        kinds = {times.dtype.kind, self.start.dtype.kind}
        is_in_own_unit = kinds.isdisjoint("Mm") and (None in (unit, self.unit) or unit == self.unit)
        if is_in_own_unit or kinds in ({"M"}, {"m"}):
            return times, self.start, self.end
        start, end = (_seconds(part, self.unit) for part in (self.start, self.end))
        return _seconds(times, unit), start, end


def _seconds(times: Array, unit: float | None) -> Array:
    """Return times as seconds, since 1970 for dates. Rounding lets equal times meet."""
    if times.dtype.kind in "Mm":
        times, unit = times.view(np.int64), Times.of(times).unit
    return np.round(times * (unit or 1.0), 6)


def is_intervals(value: Any) -> bool:
    """Return whether labels are given as a table: a frame, a path, or the name of a file."""
    if isinstance(value, str):
        return "." in value and os.path.isfile(value)  # noqa: PTH113 (It takes any text.)
    return is_frame(value) or isinstance(value, os.PathLike)


def read_intervals(source: Any, dayfirst: bool | None = None, id_name: str = "") -> Intervals:
    """Read a frame or a file. `id_name` is the heading of the recordings' own ids."""
    table = open_table(source, ReadOptions(dayfirst=dayfirst))
    if isinstance(table, Path):
        raise InputError(f"{source} is not a table of intervals", option="label")
    if table.source == "the frame":
        table.source = "the frame of intervals"
    table = table.rectangular().without_empty_rows()
    starts, ends, durations = _time_columns(table)
    if table.height == 0:
        return Intervals(table.source, np.empty(0), np.empty(0), None, None)
    start = _read_times(table, starts)
    if ends:
        # The starts may show whether the day comes first where the ends do not.
        if table.kinds.get(starts[0]) and table.kinds.get(ends[0]):
            _share_format(table, starts[0], ends[0])
        end = _read_times(table, ends).times
    else:
        end = start.times + _durations(table, durations[0], start)
    if start.times.dtype.kind in "Mm" and end.dtype.kind != start.times.dtype.kind:
        raise table.doubt("label", "the starts and the ends are not written in the same way")
    if (end < start.times).any():
        raise table.error((end < start.times).argmax(), "the interval ends before it starts")

    others = set(range(table.width)) - {*starts, *ends, *durations, *table.index_columns}
    label, id = _label_and_id(table, sorted(others), id_name)
    is_stated = start.unit != 1.0 or unit_of(table.heading(starts[0])) is not None
    unit = start.unit if is_stated else None
    return Intervals(table.source, start.times, end, _keys(table, label), _keys(table, id), unit)


def _time_columns(table: Table) -> tuple[list[int], list[int], list[int]]:
    """Return the columns of the starts, of the ends, and of durations."""
    if not table.is_named and table.width > 1:
        return [0], [1], []
    words = [set(words_of(table.heading(column))) for column in range(table.width)]
    starts, ends, durations = (
        [column for column, own in enumerate(words) if own.intersection(names)]
        for names in (START_WORDS, END_WORDS, ["duration"])
    )
    if not starts or not (ends or durations):
        raise table.doubt(
            "label",
            "a table of intervals needs the columns 'start', 'end' and 'label', but it has "
            f"{table.describe_columns()}; rename them, if need be with pandas",
        )
    return starts, ends, durations


def _share_format(table: Table, start: int, end: int) -> None:
    known = table.time_formats.get(start)
    if isinstance(known, list) and "%" in known[0]:
        table.time_formats[end] = known


def _read_times(table: Table, columns: list[int]) -> Times:
    clock, _ = read_clock(table, columns, is_order_enough=False)
    is_missing = clock.times != clock.times
    if is_missing.any():
        raise table.error(is_missing.argmax(), "the time is missing", columns[0])
    return clock


def _durations(table: Table, column: int, start: Times) -> Array:
    """Return the durations in the terms of the starts. A missing one is an instant."""
    if column in table.kinds and not table.has_units(column):
        return _read_times(table, [column]).times
    lengths = np.nan_to_num(table.numbers([column])[0])
    unit = unit_of(table.units.get(column, "")) or unit_of(table.heading(column))
    if start.times.dtype.kind in "Mm":
        return np.round(lengths * (unit or 1.0) * 1e6).astype("timedelta64[us]")
    return lengths * (unit / start.unit if unit and start.unit else 1)


def _label_and_id(table: Table, columns: list[int], id_name: str) -> tuple[int | None, int | None]:
    def headed(role: Role) -> list[int]:
        return [column for column in columns if role_of(table.heading(column)) is role]

    ids = [c for c in columns if id_name and plain(table.heading(c)) == plain(id_name)]
    ids = ids or headed(Role.ID) or [c for c in columns if "file" in plain(table.heading(c))]
    # An empty heading is that of pandas's index.
    rest = [c for c in columns if c not in ids and (table.heading(c) or not table.is_named)]
    labels = headed(Role.LABEL) or rest
    for name, found in (("label", labels), ("id", ids)):
        if len(found) > 1:
            names = ", ".join(map(repr, table.names(found)))
            raise table.doubt("label", f"any of {names} may be the {name}; head only one {name!r}")
    return next(iter(labels), None), next(iter(ids), None)


def _keys(table: Table, column: int | None) -> Array | None:
    if column is None:
        return None
    keys = table.keys(column)
    if keys.is_missing.any():
        raise table.error(keys.is_missing.argmax(), "the cell is empty", column)
    return np.array(keys.values())
