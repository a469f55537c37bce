"""Tables with one point of a track a row."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import InputError, option
from .._base.types import Array
from .files import open_source
from .headings import COORDINATE_NAMES, plain
from .read_options import Column, is_auto
from .roles import Roles, find_roles
from .table import Table, cut_advice
from .times import Order, group_by_id, read_ids, sort_by_time, with_clock
from .wide import SeriesSet, labels_of


def read_trajectories(
    path: Any,
    *,
    track: Column | Sequence[Column] | None = "auto",
    x: Column = "auto",
    y: Column = "auto",
    time: Column | Sequence[Column] | None = "auto",
    label: Column | None = "auto",
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    skip_rows: int | None = None,
    dayfirst: bool | None = None,
    na_values: Any = None,
    sheet: int | str | None = None,
) -> tuple[list[Array], Array | None]:
    """Read a table with one point a row, as tracks `(2, n)` and one label a track, or None.

    Tracks come in the order of their first rows. Their points come in time order if the table has
    a clock.

    Parameters
    ----------
    path : path or frame
        A table, as in `read_series`.
    track : "auto", str, int, a sequence of them, or None
        The columns that tell the tracks apart, by heading or by position from 0. "auto" takes all
        that are named like ids, such as `user` and `track`. None reads one track.
    x, y : "auto", str or int
        The coordinates. "auto" looks for usual headings, such as `lon` and `lat`.
    time, label : "auto", str, int or None
        The clock and the labels. With `time=None`, points keep the order of the rows.
    delimiter, decimal, header, encoding, skip_rows, dayfirst, na_values, sheet
        As in `read_series`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from gramfield.datasets import read_trajectories
    >>> _ = Path("herd.csv").write_text("id,lon,lat,label\\n7,0,5,elk\\n7,1,6,elk\\n")
    >>> tracks, y = read_trajectories("herd.csv")
    >>> tracks[0].tolist(), y.tolist()
    ([[0.0, 1.0], [5.0, 6.0]], ['elk'])
    """
    found = load_tracks(
        path,
        track=track,
        x=x,
        y=y,
        time=time,
        label=label,
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        dayfirst=dayfirst,
        na_values=na_values,
        sheet=sheet,
    )
    return list(found.X), found.y


def load_tracks(
    source: Any,
    *,
    track: Any = "auto",
    x: Any = "auto",
    y: Any = "auto",
    time: Any = "auto",
    label: Any = "auto",
    **file_options: Any,
) -> SeriesSet:
    """Return what `read_trajectories` does, with the groups and the roles."""
    table = open_source(source, columns=[x, y], id=track, time=time, label=label, **file_options)
    if isinstance(table, Path):
        raise InputError(f"{table} is not a table with one point a row; read it with read_series")
    table = table.rectangular().without_empty_rows()
    if table.height == 0:
        raise InputError(f"{table.source} has no rows")
    roles = find_roles(table, track=track, time=time, label=label, x=x, y=y)
    if is_auto(track) and not roles.id:
        _doubt_one_track(table, roles)
    roles.channels = [_coordinate(table, roles, "x", x), _coordinate(table, roles, "y", y)]
    table.refuse_short_rows([*roles.channels, *roles.time, *roles.id])
    order = group_by_id(table, read_ids(table, roles, "track"))
    order = sort_by_time(table, roles, with_clock(table, roles, order, is_order_enough=True))
    points = order.arrange(table.numbers(roles.channels))
    tracks = [points[:, start:end].copy() for start, end in itertools.pairwise(order.bounds)]
    labels, groups = labels_and_groups(table, roles, order, "track")
    return SeriesSet(tracks, labels, groups, roles.names(table))


def labels_and_groups(
    table: Table, roles: Roles, order: Order, noun: str
) -> tuple[Array | None, Array | None]:
    """Return the label and the first id of each track or series, which has one point a row."""
    groups = table.keys(roles.id[0], as_written=True).values(order.first_rows) if roles.id else None
    column = roles.one_label(table)
    labels = labels_of(table, column)
    if labels is None:
        return None, groups
    firsts = np.repeat(order.first_rows, np.diff(order.bounds))
    rows = order.arrange(np.arange(table.height))
    # The row that is blamed is the later one in the table.
    changes = np.flatnonzero(labels[rows] != labels[firsts])
    if len(changes):
        earlier, later = sorted([rows[changes[0]], firsts[changes[0]]])
        before, after = labels[[earlier, later]].tolist()
        raise table.error(
            later,
            f"the {noun}'s label changes from {before!r} to {after!r}. A recording "
            f"with a label on each row needs windows: {cut_advice()}",
            column,
            "window",
        )
    return labels[order.first_rows], groups


def holds_tracks(table: Table, roles: Roles) -> bool:
    """Return whether a table has ids, and no numbers but two coordinates."""
    numbers = [column for column in roles.channels if column not in table.kinds]
    if not roles.id or len(numbers) != 2:
        return False
    return all(len(_named(table, numbers, axis)) == 1 for axis in COORDINATE_NAMES)


def _named(table: Table, columns: list[int], axis: str) -> list[int]:
    return [column for column in columns if plain(table.heading(column)) in COORDINATE_NAMES[axis]]


def _coordinate(table: Table, roles: Roles, axis: str, key: Any) -> int:
    found = _named(table, roles.channels, axis) if is_auto(key) else [table.column(axis, key)]
    if len(found) != 1:
        raise _ask(table, axis)
    return found[0]


def _doubt_one_track(table: Table, roles: Roles) -> None:
    """Ask before reading a table as one track, if a column of words or whole numbers may be ids."""
    coordinates = _named(table, roles.channels, "x") + _named(table, roles.channels, "y")
    for column in set(roles.channels) - set(coordinates):
        if table.frame[column].dtype.kind != "f" or (table.text and table.is_whole(column)):
            raise _ask(table, "track", f", or {option('track', None)} if it holds one track")


def _ask(table: Table, name: str, advice: str = "") -> InputError:
    question = f"pass {option(name, 'COLUMN')} to say which is that{advice}"
    return InputError(f"{table.source} has {table.describe_columns()}; {question}", option=name)
