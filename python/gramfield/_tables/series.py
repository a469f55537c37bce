"""Files and frames that hold separate series, and telling those from recordings and tracks."""

import itertools
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .._base.arrays import is_frame, is_instance, real_array
from .._base.batch import Batch
from .._base.errors import InputError, option
from .._base.types import Array
from .cells import is_date
from .channels import doubt_channels, is_tall, plan_recordings
from .declared import read_arff, read_ts
from .files import format_of, open_table, read_npy
from .headings import TIME_STEMS, Role, is_counter, plain, stem_of
from .points import holds_tracks, labels_and_groups
from .read_options import Column, ReadOptions, is_auto
from .recordings import load_recordings, only_signal
from .roles import Roles, find_roles
from .table import MANY_COLUMNS, Content, Table, cut_advice
from .times import group_rows, sort_by_time
from .wide import (
    Series,
    SeriesSet,
    are_numbered,
    as_series,
    groups_of,
    in_numbered_order,
    is_padded,
    labels_of,
    read_wide,
    stack,
    without_padding,
)


class Shape(Enum):
    """How a table holds its samples."""

    #: One series a row.
    WIDE = auto()
    #: One sample a row, with an id for each series.
    LONG = auto()
    #: One series a cell.
    NESTED = auto()
    RECORDING = auto()


def read_series(
    path: Any,
    *,
    label: Column | None = "auto",
    skip_columns: Sequence[Column] | None = None,
    id: Column | Sequence[Column] | None = "auto",
    time: Column | Sequence[Column] | None = "auto",
    channel: Column | Sequence[Column] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    skip_rows: int | None = None,
    dayfirst: bool | None = None,
    na_values: Any = None,
    sheet: int | str | None = None,
) -> tuple[Series, Array | None]:
    """Read separate series from a table, or from a `.ts`, `.arff` or `.npy` file.

    A table has one series a row, or one sample a row and an id that tells the series apart. A tail
    of missing values is padding, and gives a shorter series. Other gaps are NaN. Whatever the file
    leaves in doubt is an error that names the option to pass.

    Parameters
    ----------
    path : path or frame
        Delimited text, which may be compressed as `.gz`; Parquet; an Excel workbook; a pandas,
        polars or Arrow frame; or one of the other formats. A `.npy` file of 64 MiB or more is
        returned as a `np.memmap`.
    label : "auto", int, str or None
        The column of labels, by heading or by position from 0, or None if there is none.
    skip_columns : sequence of int or str, or None
        The columns that are neither samples nor labels. None skips those whose headings say that
        they name or date the rows.
    id, time : "auto", int, str, a sequence of them, or None
        In a table with one sample a row, the column that tells the series apart, and the clock
        that orders their samples.
    channel : int, str, a sequence of them, or None
        In a table with one sensor a row, the column that names the sensor. Each name becomes a
        channel, and each id a series.
    delimiter : str, optional
        The character between cells, or " " for any white space.
    decimal : {".", ","}, optional
        The decimal mark. The other may then separate thousands.
    header : bool, optional
        Whether a row of headings stands above the data.
    encoding : str
        The encoding of a text file.
    skip_rows : int, optional
        The number of lines to pass over at the top of a text file.
    dayfirst : bool, optional
        Whether a date such as 01/02/2024 has its day first, where its column does not show that.
    na_values : str, number, a list of them, or a dict of those by heading, optional
        More words or numbers that mark a gap, such as "unavailable" or -999.
    sheet : str or int, optional
        The sheet of an Excel workbook that has several, by name or by position from 0.

    Returns
    -------
    X : ndarray or list of ndarray
        `(N, n)`, `(N, C, n)`, or a list where the lengths differ.
    y : ndarray or None
        Integers if every label is one, floats if every label is a number, and otherwise text.

    Examples
    --------
    >>> from pathlib import Path
    >>> from gramfield.datasets import read_series
    >>> _ = Path("walks.csv").write_text("label;t1;t2\\nUp;0,5;1,5\\nDown;2;-1\\n")
    >>> X, y = read_series("walks.csv")
    >>> X.tolist(), y.tolist()
    ([[0.5, 1.5], [2.0, -1.0]], ['Up', 'Down'])
    """
    found = load_series(
        path,
        label=label,
        skip_columns=skip_columns,
        id=id,
        time=time,
        channel=channel,
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        dayfirst=dayfirst,
        na_values=na_values,
        sheet=sheet,
    )
    return found.X, found.y


def load_series(source: Any, **keywords: Any) -> SeriesSet:
    """Return what `read_series` does, with the groups and the roles."""
    options = ReadOptions.of(keywords)
    if options.channel is not None:
        return _read_sensors(source, keywords)
    table = open_table(source, options)
    if isinstance(table, Path):
        return _read_other_format(table, options)
    if table.height == 0:
        raise InputError(f"{table.source} has no rows")
    shape = _find_shape(table, options)
    if shape is Shape.RECORDING:
        raise _not_series(table, options)
    if shape is Shape.LONG:
        return _read_long(table, options)
    return _read_nested(table, options) if shape is Shape.NESTED else read_wide(table, options)


def _read_other_format(path: Path, options: ReadOptions) -> SeriesSet:
    if format_of(path) == ".arff":
        return read_arff(path, options)
    if not (options.label is None or is_auto(options.label)) or options.skip_columns is not None:
        names = f"{option('label')} and {option('skip_columns')}"
        raise InputError(f"{names} choose columns, but {path} has none")
    if format_of(path) == ".ts":
        X, y = read_ts(path, options)
        return SeriesSet(X, None if options.label is None else y)
    X = np.atleast_2d(read_npy(path, 3))
    block = X.reshape(len(X), -1, X.shape[-1])
    return SeriesSet(without_padding(block) if is_padded(block) else X)


def _read_long(table: Table, options: ReadOptions) -> SeriesSet:
    """Read a table with one sample a row."""
    plan = plan_recordings(table.rectangular(), options, is_order_enough=True)
    doubt_channels(plan, "read_series")
    table, roles, _ = plan
    order = sort_by_time(*plan)
    values = order.arrange(table.numbers(roles.channels))
    series = [values[:, start:end] for start, end in itertools.pairwise(order.bounds)]
    y, groups = labels_and_groups(table, roles, order, "series")
    return SeriesSet(without_padding(series), y, groups, roles.names(table))


def _read_sensors(source: Any, options: dict[str, Any]) -> SeriesSet:
    """Read a table with one sensor a row."""
    (part,) = load_recordings(source, **options)
    X = without_padding([recording.values for recording in part.split()])
    order = part.order
    if part.labels is None:
        return SeriesSet(X, None, order.ids, part.roles)
    firsts = order.bounds[:-1]
    codes = part.labels.codes
    is_odd = part.labels.is_missing | (codes != codes[firsts][order.recordings])
    if is_odd.any():
        number = order.recordings[is_odd.argmax()]
        name = "the series" if order.ids is None else f"series {order.ids[number]}"
        raise InputError(
            f"{part.source}: the label of {name} changes or is missing. A recording with a label "
            f"on each row needs windows: {cut_advice()}",
            option="window",
        )
    return SeriesSet(X, part.labels.values(firsts), order.ids, part.roles)


def _read_nested(table: Table, options: ReadOptions) -> SeriesSet:
    """Read a frame whose cells hold series, with one column for each channel."""
    roles = find_roles(table, label=options.label, skip_columns=options.skip_columns or None)
    for column in roles.channels:
        if table.kinds.get(column) is not Content.SERIES:
            name = table.name(column)
            advice = f"pass {option('label', name)} or {option('skip_columns', [name])}"
            raise table.doubt("skip_columns", f"the cells of {name!r} are not series; {advice}")
    rows = zip(*(table.frame[column] for column in roles.channels), strict=True)
    X = as_series(
        [stack([np.atleast_1d(real_array(cell, "each cell")) for cell in row]) for row in rows]
    )
    roles.time = []
    y = labels_of(table, roles.one_label(table))
    return SeriesSet(X, y, groups_of(table, roles.id), roles.names(table))


def contents(source: Any, **keywords: Any) -> Literal["series", "recording", "tracks"]:
    """Return what a file or a frame holds."""
    options = ReadOptions.of(keywords)
    table = open_table(source, options)
    if isinstance(table, Path):
        return "series"
    if options.columns is not None or options.channel is not None:
        return "recording"
    if options.skip_columns is None and holds_tracks(table, _roles(table, options)):
        return "tracks"
    shape = _find_shape(table, options)
    if shape is Shape.LONG:
        table = table.without_empty_rows()
        roles = _roles(table, options)
        count = _count_distinct(table, roles.id)
        if count == 1 or _count_distinct(table, roles.id + roles.label) > count:
            return "recording"  # Its label changes from row to row.
    return "recording" if shape is Shape.RECORDING else "series"


def _roles(table: Table, options: ReadOptions) -> Roles:
    return find_roles(table, label=options.label, id=options.id, time=options.time)


def _find_shape(table: Table, options: ReadOptions) -> Shape:
    """Return the shape of a table that is read as series."""
    if Content.SERIES in table.kinds.values():
        return Shape.NESTED
    if options.skip_columns is not None and (options.id is None or is_auto(options.id)):
        return Shape.WIDE
    table = table.without_empty_rows()
    roles = _roles(table, options)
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


def _not_series(table: Table, options: ReadOptions) -> InputError:
    """Return the error for a recording that was given in place of series."""
    roles = _roles(table, options)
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
    return len(group_rows([table.codes(column) for column in columns], table.height).bounds) - 1


def batch_of_frames(X: Any, single_points: bool) -> Batch:
    """Return the series in a frame, or those of a list of frames that hold one each."""
    if not is_frame(X):
        return _batch_of_list(X, single_points)
    options = ReadOptions()
    table = Table.of_frame(X, options)
    roles = find_roles(table)
    has_only_samples = len(roles.channels) + len(table.index_columns) == table.width
    is_plain = has_only_samples and Content.SERIES not in table.kinds.values()
    if is_plain and not roles.time:
        return _batch_of_rows(X, table, single_points)
    try:
        shape = _find_shape(table, options)
        if is_plain and shape is Shape.WIDE:
            return _batch_of_rows(X, table, single_points)
        if shape is not Shape.RECORDING:
            return _batch_of_series(load_series(table), single_points)
    except InputError as error:
        if error.option in (None, "window"):
            raise
        advice = "these are options of gramfield.datasets.read_series, which takes frames too"
        raise InputError(f"{error} ({advice})", option=error.option) from None
    raise InputError(
        "this frame is a recording, with time down its rows, but its rows would be read as series. "
        "Cut it with gramfield.windows(df, window); or pass df.T if each column is a series, or "
        "df.to_numpy() if each row is"
    )


def _batch_of_rows(frame: Any, table: Table, single_points: bool) -> Batch:
    """Return a frame of nothing but samples, as scikit-learn reads one."""
    columns = list(range(table.index_columns.start))
    in_order = in_numbered_order(table, columns)
    if is_instance(frame, "pandas", "DataFrame"):
        batch = Batch(frame if in_order == columns else frame.iloc[:, in_order], single_points)
        names = list(frame.columns)
    else:
        batch = Batch(table.numbers(in_order).T, single_points)
        names = [table.heading(column) for column in columns]
    if all(isinstance(name, str) for name in names):
        batch.column_names = tuple(names)
    return batch


def _batch_of_series(found: SeriesSet, single_points: bool) -> Batch:
    X = found.X
    if found.roles.is_one_series_a_row and isinstance(X, list):
        # As in any other batch, a tail of NaN is padding only under missing="interpolate".
        X = np.full((len(found.X), len(found.roles.channels)), np.nan)
        for row, series in zip(X, found.X, strict=True):
            row[: len(series)] = series
    batch = Batch(X, single_points)
    batch.y = found.y
    batch.groups = found.groups
    names = tuple(map(str, found.roles.channels))
    if found.roles.is_one_series_a_row:
        batch.column_names = names
    else:
        batch.channel_names = names
    return batch


def _batch_of_list(frames: Any, single_points: bool) -> Batch:
    table = Table.of_frame(frames[0], ReadOptions())
    roles = find_roles(table)
    if roles.time and not table.is_named:
        raise InputError(
            "these frames have time down their rows, but no headings to match their channels by: "
            "name the columns, or pass [df.T for df in frames]"
        )
    # Without a clock or named channels, a frame is an array (channels, time), such as `df.T`.
    if not roles.time and (not table.is_named or are_numbered(table, roles.channels)):
        return Batch(frames, single_points)
    parts = load_recordings(frames, label=None)
    batch = Batch([only_signal(part) for part in parts], single_points)
    batch.channel_names = parts[0].channels
    return batch
