"""Tables with one point of a track a row."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from .._base.types import Array
from .layout import LABEL_NAMES, cells_of, is_text, is_time
from .lines import Lines, Words, quoted, read_lines
from .signals import Column, read_columns
from .table import Table
from .values import as_labels

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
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
            table = Table(Lines(str(path), file.read(1 << 14)), **layout)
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
    keys = {"track": track, "x": x, "y": y, "time": time, "label": label}
    found = {role: _find(table, role, key) for role, key in keys.items()}
    if len(set(used := [c for columns in found.values() for c in columns])) < len(used):
        raise ValueError(f"{path}: track, x, y, time and label must be different columns")
    clock = [c for c in found["time"] if not is_text(table.sample, c)]
    dates = [c for c in found["time"] if all(map(_ISO_DATE.match, cells_of(table.sample, c)))]
    rows, text = table.rows, found["track"] + found["label"] + dates
    values, (names, *texts) = read_columns(table, rows, found["x"] + found["y"] + clock, text)

    for row in names.rows_with("")[:1]:
        raise rows.error(row, "the track's name is missing", found["track"][0])
    for row in np.flatnonzero(np.isnan(values[2:]))[:1]:
        raise rows.error(row, "the time is missing", clock[0])
    # Each row is keyed by the first row of its track.
    first_rows = np.full(len(names.words), len(rows))
    np.minimum.at(first_rows, names.codes, np.arange(len(rows)))
    owners = first_rows[names.codes]
    order = np.lexsort([*values[2:], *[_moments(texts[-1], rows, c) for c in dates], owners])
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    tracks = [part.copy() for part in np.split(values[:2].take(order, axis=1), starts[1:], axis=1)]
    if not found["label"]:
        return tracks, None
    labels = as_labels(texts[0], rows)
    if labels is None:
        return tracks, None
    for row in np.flatnonzero(labels != labels[owners])[:1]:
        change = f"from {labels[owners[row]]} to {labels[row]}"
        raise rows.error(row, f"the track's label changes {change}", found["label"][0])
    return tracks, labels[owners[order[starts]]]


def _find(table: Table, role: str, key: Any) -> list[int]:
    """Return the column that has a role, or none where it may be absent."""
    if key is None and role in ("time", "label"):
        return []
    if not (isinstance(key, str) and key == "auto"):
        return [table.column(role, key) % table.width]
    if role == "time":
        others = table.named(_TRACK_NAMES["track"])
        times = [
            c
            for c in range(table.width)
            if c not in others and is_time(table.sample, c, table.heading(c))
        ]
        return times if len(times) == 1 else []
    found = table.named(_TRACK_NAMES[role] - {"id"}) or table.named(_TRACK_NAMES[role])
    if len(found) > 1 or (not found and role != "label"):
        source, columns = table.rows.source, table.describe_columns()
        raise ValueError(f"{source} has {columns}; pass {role}= to say which is that")
    return found


def _moments(dates: Words, rows: Lines, column: int) -> Array:
    import pandas as pd

    moments = pd.to_datetime(dates.words, format="ISO8601", utc=True, errors="coerce")[dates.codes]
    for row in np.flatnonzero(moments.isna())[:1]:
        raise rows.error(row, f"{quoted(dates.words[dates.codes[row]])} is not an ISO date", column)
    return np.asarray(moments.astype("int64"))
