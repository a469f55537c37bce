"""Tables with time down the rows: signals and tracks."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .. import _checks
from .._types import Array
from ._series import read_npy
from ._table import INDEX_NAMES, LABEL_NAMES, Table, is_date, plain_name
from ._text import Lines, as_labels, quoted, read_lines

Column = int | str

_TIME_NAME = re.compile(
    r"(unix|epoch|elapsed|utc|local|sample)?(time|timestamp|date|datetime|epoch|elapsed|t|ts)"
    r"(utc|unix|stamp|s|sec|secs|seconds|ms|millis|us|ns|min|h)?|seconds?|secs?|millis|ms"
    r"|sample|samplenumber|frame|step|timestep|year|month|day|hour|minute|zeit|datum"
)


def _is_time(table: Table, column: int) -> bool:
    if table.header and _TIME_NAME.fullmatch(plain_name(table.header[column])):
        # A column "T" of temperatures does not keep rising.
        return (
            len(table.header[column]) > 1 or table.is_text(column) or _rises(table, column).size > 0
        )
    return table.is_text(column) and any(map(is_date, table.cells(column)))


def _rises(table: Table, column: int) -> Array:
    """Return the first values of a column if they never fall, and otherwise none."""
    values = np.array([table.number(cell) for cell in table.cells(column)], float)
    return values if (np.diff(values) >= 0).all() else values[:0]


class SignalColumns:
    """The channels of a table, which can be read from any of its rows."""

    def __init__(self, table: Table, columns: Column | Sequence[Column] | None) -> None:
        self._table = table
        if columns is None:
            self._chosen = self._find()
        else:
            self._chosen = [
                table.column("columns", key) % table.width
                for key in _checks.several("columns", columns)
            ]
        self._others = [column for column in range(table.width) if column not in self._chosen]

    def _find(self) -> list[int]:
        table = self._table
        advice = f"pass columns= to choose among {table.describe_columns()}"
        unused = [
            c
            for c in range(table.width)
            if not (table.header and table.header[c]) and not any(table.cells(c))
        ]
        skipped = {*table.named(INDEX_NAMES), *(unused if table.width > 1 else ())}
        chosen = [c for c in range(table.width) if c not in skipped and not _is_time(table, c)]
        if not chosen:
            raise ValueError(f"{table.rows.source} has no column of values; {advice}")
        for column in chosen:
            if table.is_text(column):
                raise table.rows.error(
                    0,
                    f"{quoted(table.cells(column)[0])} is neither a number nor a time; {advice}",
                    column,
                )
            values = _rises(table, column)
            if len(chosen) > 1 and len(values) > 2 and values[0] < values[-1]:
                steps = np.diff(values)
                is_clock = not table.header and column == 0 and steps.max() <= 2 * steps.min()
                if is_clock or (values[0] > 1e7 and values[-1] < 1.01 * values[0]):
                    raise table.rows.error(
                        0, f"this column keeps rising, so it may be time; {advice}", column
                    )
        return chosen

    def read(self, rows: Lines) -> Array:
        """Return (channels, time)."""
        width, count = self._table.width, len(set(self._chosen))
        numbers, counts, _ = self._table.parse(rows, self._others)
        starts = np.cumsum(counts) - counts
        for row in np.flatnonzero(counts != count):
            # Empty cells past the last column come from a trailing delimiter.
            if (
                counts[row] < count
                or not np.isnan(numbers[starts[row] + count : starts[row] + counts[row]]).all()
            ):
                raise rows.error(
                    row,
                    f"the row has too {'few' if counts[row] < count else 'many'} cells for the table's {width} columns",
                )
        return numbers[np.searchsorted(sorted(set(self._chosen)), self._chosen)[:, None] + starts]

    def read_all(self) -> Array:
        """Return (channels, time) for the whole table."""
        # A row of empty cells is a moment with no readings, unless it should have had a time.
        has_others = any(any(self._table.cells(column)) for column in self._others)
        return self.read(self._table.rows if has_others else self._table.with_empty_rows())


def read_signal(
    path: str | os.PathLike[str],
    columns: Column | Sequence[Column] | None = None,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
) -> Array:
    """Read a table with time down its rows, as ``(T,)`` for one channel or ``(C, T)`` for more.

    Rows keep the file's order, and empty cells are NaN. A ``.npy`` file is memory-mapped, and
    already has time as its last axis.

    Parameters
    ----------
    columns : str, int, a sequence of them, or None
        The channels, by heading or by position from 0. None takes every column but those that
        hold times or number the rows.
    path, delimiter, decimal, header, encoding
        As in :func:`read_series`.

    Examples
    --------
    >>> _ = Path("pump.csv").write_text("time,flow,heat\\n0.0,3,20\\n0.5,4,21\\n")
    >>> read_signal("pump.csv").tolist(), read_signal("pump.csv", "heat").tolist()
    ([[3.0, 4.0], [20.0, 21.0]], [20.0, 21.0])
    """
    if Path(path).suffix.lower() == ".npy":
        signal = np.atleast_2d(read_npy(path, (1, 2)))
        if columns is not None:
            signal = signal[
                [
                    _checks.count("each of columns", c, -len(signal), len(signal) - 1)
                    for c in _checks.several("columns", columns)
                ]
            ]
    else:
        signal = SignalColumns(
            Table(read_lines(path, encoding), delimiter, decimal, header), columns
        ).read_all()
    return signal[0] if len(signal) == 1 else signal


_TRACK_NAMES = {
    "track": {"trajectoryid", "trajectory", "trajid", "trackid", "track", "tid", "id"},
    "x": {"x", "lon", "long", "lng", "longitude", "easting"},
    "y": {"y", "lat", "latitude", "northing"},
    "label": LABEL_NAMES,
}


def holds_tracks(path: str | os.PathLike[str], encoding: str, **layout: Any) -> bool:
    """Return whether a file is a table with the headings of tracks."""
    if Path(path).suffix.lower() in (".npy", ".ts", ".arff") or not Path(path).is_file():
        return False
    try:
        with Path(path).open(encoding=encoding) as file:
            texts = file.read(1 << 14).removeprefix("\ufeff").split("\n")
        table = Table(Lines(str(path), texts, range(len(texts))), **layout)
    except (ValueError, LookupError):  # The reader that follows reports it.
        return False
    return all(table.named(_TRACK_NAMES[role]) for role in ("track", "x", "y"))


def read_trajectories(
    path: str | os.PathLike[str],
    *,
    track: Column = "auto",
    x: Column = "auto",
    y: Column = "auto",
    time: Column | None = "auto",
    label: Column | None = "auto",
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
) -> tuple[list[Array], Array | None]:
    """Read a table with one point a row, as tracks ``(2, n)`` and one label a track, or None.

    Tracks come in the order of their first rows. Their points are sorted by time where that is a
    number or an ISO date, and otherwise keep the file's order.

    Parameters
    ----------
    track, x, y, time, label : str or int
        The columns, by heading or by position from 0. "auto" looks for usual headings, such as
        ``trajectory_id``, ``lon`` and ``lat``. ``time`` and ``label`` may be None.
    path, delimiter, decimal, header, encoding
        As in :func:`read_series`.

    Examples
    --------
    >>> _ = Path("herd.csv").write_text("id,lon,lat,label\\n7,0,5,elk\\n7,1,6,elk\\n")
    >>> tracks, y = read_trajectories("herd.csv")
    >>> tracks[0].tolist(), y.tolist()
    ([[0.0, 1.0], [5.0, 6.0]], ['elk'])
    """
    table = Table(read_lines(path, encoding), delimiter, decimal, header)

    def find(role: str, key: Any) -> list[int]:
        if not (isinstance(key, str) and key == "auto"):
            return (
                []
                if key is None and role in ("time", "label")
                else [table.column(role, key) % table.width]
            )
        if role == "time":
            times = [c for c in range(table.width) if table.header and _is_time(table, c)]
            return times if len(times) == 1 else []
        found = table.named(_TRACK_NAMES[role] - {"id"}) or table.named(_TRACK_NAMES[role])
        if len(found) > 1 or (not found and role != "label"):
            raise ValueError(
                f"{path}: pass {role}= to say which column that is; it has {table.describe_columns()}"
            )
        return found

    def texts(column: int) -> list[str | None]:
        every = [column, *(c for c in range(table.width) if c != column)]
        return table.parse(table.rows, every)[2][:: table.width]

    (names,), times, labels = find("track", track), find("time", time), find("label", label)
    points = SignalColumns(table, find("x", x) + find("y", y)).read(table.rows)
    numbering: dict[str | None, int] = {}
    owners = np.array([numbering.setdefault(name or None, len(numbering)) for name in texts(names)])
    if None in numbering:
        raise table.rows.error(
            int(np.argmax(owners == numbering[None])), "the track's name is missing", names
        )
    keys = [owners]
    for column in times:
        if not table.is_text(column):
            keys.insert(0, SignalColumns(table, column).read(table.rows)[0])
        elif all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in table.cells(column)):
            keys.insert(0, _moments(texts(column), table.rows, column))
        for row in np.flatnonzero(np.isnan(keys[0]))[:1]:
            raise table.rows.error(row, "the time is missing", column)
    order = np.lexsort(keys)
    tracks = [
        np.ascontiguousarray(part)
        for part in np.split(points[:, order], np.cumsum(np.bincount(owners))[:-1], axis=1)
    ]
    if not labels:
        return tracks, None
    by_point = as_labels(texts(labels[0]), table.rows)
    by_track = by_point[np.unique(owners, return_index=True)[1]]
    for row in np.flatnonzero(by_point != by_track[owners])[:1]:
        raise table.rows.error(
            row,
            f"the track's label changes from {by_track[owners[row]]} to {by_point[row]}",
            labels[0],
        )
    return tracks, by_track


def _moments(texts: list[str | None], rows: Lines, column: int) -> Array:
    import pandas as pd

    moments = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    for row in np.flatnonzero(moments.isna())[:1]:
        raise rows.error(row, f"{quoted(texts[row] or '')} is not an ISO date", column)
    return moments.asi8
