"""Telling what a table holds: series in one of three shapes, tracks, or a recording."""

from enum import Enum, auto
from pathlib import Path
from typing import Any, Literal

from .._base.errors import InputError, option
from .channels import MANY_COLUMNS, is_tall
from .headings import TIME_STEMS, Role, is_counter, plain, stem_of
from .order import group_rows
from .roles import Roles, find_roles, is_auto
from .sources import open_source
from .table import Kind, Table, cut_advice
from .tracks import holds_tracks
from .wide import are_numbered
from .words import is_date


class Shape(Enum):
    """How a table holds its samples."""

    #: One series a row.
    WIDE = auto()
    #: One sample a row, with an id for each series.
    LONG = auto()
    #: One series a cell.
    NESTED = auto()
    RECORDING = auto()


def contents(source: Any, **options: Any) -> Literal["series", "recording", "tracks"]:
    """Return what a file or a frame holds. The options are `read_series`'s, and `columns`."""
    keys = {name: options.pop(name, "auto") for name in ("label", "id", "time")}
    columns = options.pop("columns", None)
    skip_columns = options.pop("skip_columns", None)
    table = open_source(source, columns, skip_columns, *keys.values(), **options)
    if isinstance(table, Path):
        return "series"
    if columns is not None:
        return "recording"
    if skip_columns is None and holds_tracks(table, **keys):
        return "tracks"
    shape = find_shape(table, keys["label"], skip_columns, keys["id"], keys["time"])
    if shape is Shape.LONG:
        table = table.without_empty_rows()
        roles = find_roles(table, **keys)
        count = _count_distinct(table, roles.id)
        if count == 1 or _count_distinct(table, roles.id + roles.label) > count:
            return "recording"  # Its label changes from row to row.
    return "recording" if shape is Shape.RECORDING else "series"


def find_shape(table: Table, label: Any, skip_columns: Any, id: Any, time: Any) -> Shape:
    """Return the shape of a table that is read as series."""
    if Kind.SERIES in table.kinds.values():
        return Shape.NESTED
    if skip_columns is not None and (id is None or is_auto(id)):
        return Shape.WIDE
    table = table.without_empty_rows()
    roles = find_roles(table, label=label, id=id, time=time)
    is_numbered = are_numbered(table, roles.channels)
    repeats = any(_count_distinct(table, [column]) < table.height for column in roles.id)
    if roles.time and _runs_down(table, roles, is_numbered, repeats):
        return Shape.LONG if repeats else Shape.RECORDING
    if repeats and not is_numbered:
        if "id" in roles.given or len(roles.channels) == 1:
            return Shape.LONG
        name = table.name(roles.id[0])
        raise InputError(
            f"{table.source} may hold one point a row, or one series a row. Pass "
            f"{option('id', name)} if each {name!r} is a series, or "
            f"{_as_rows(table, roles)} if each row is",
            option="id",
        )
    if len(roles.channels) == 1 and table.height > 1 and not roles.label:
        return Shape.RECORDING
    is_recording = table.headings and not is_numbered and is_tall(table, roles)
    return Shape.RECORDING if is_recording else Shape.WIDE


def not_series(table: Table, **options: Any) -> InputError:
    """Return the error for a recording that was given in place of series."""
    roles = find_roles(table, **options)
    message = f"{table.source} is a recording, with time down its rows, and not separate series"
    cure = cut_advice()
    if are_numbered(table, roles.channels) or (len(roles.channels) > 1 and not roles.time):
        cure += f". If each row really is a series, pass {_as_rows(table, roles)}"
    return InputError(f"{message}: {cure}", option="window")


def _as_rows(table: Table, roles: Roles) -> str:
    """Return the option that has a table read as one series a row."""
    left_out = set(range(table.width)) - {*roles.channels, *roles.label, *table.index_columns}
    return option("skip_columns", [table.name(column) for column in sorted(left_out)])


def _runs_down(table: Table, roles: Roles, is_numbered: bool, has_repeated_ids: bool) -> bool:
    """Return whether a table's clock times its samples, and does not date or count its series."""
    column = roles.time[0]
    heading = table.heading(column)
    is_wide = is_numbered and len(roles.channels) >= MANY_COLUMNS
    if "time" in roles.given:
        return True
    if table.declared_roles.get(column) is Role.COUNTER:
        return not is_wide
    if is_counter(heading):
        return has_repeated_ids and not is_numbered
    may_date_rows = plain(heading) in ("date", "datetime", "timestamp")
    if column in table.index_columns or not (may_date_rows and is_numbered):
        return True
    # Numbered columns beside a date may be channels, or the samples of a series of that date.
    middle = table.heading(roles.channels[len(roles.channels) // 2])
    if stem_of(middle) in TIME_STEMS or is_date(middle):
        return False
    return is_tall(table, roles) or not (roles.label or is_wide)


def _count_distinct(table: Table, columns: list[int]) -> int:
    """Return how many combinations of values some columns have."""
    ids = [table.keys(column) for column in columns]
    return len(group_rows(ids, table.height)[1]) - 1
