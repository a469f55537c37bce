"""Files and frames that hold separate series."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base.errors import InputError, option
from .._base.types import Array
from .arff import read_arff
from .channels import recording_roles
from .contents import Shape, contents, find_shape, not_series
from .frames import FrameTable
from .labels import SeriesSet, groups_of, labels_of, one_label_each
from .order import find_order, id_values, read_ids
from .padding import Series, as_series, is_padded, stack, without_padding
from .roles import find_roles, is_auto
from .sources import format_of, open_source, read_npy
from .table import Column, Kind, Table
from .ts import read_ts
from .wide import read_wide

__all__ = ["SeriesSet", "contents", "load_series", "read_series"]


def read_series(
    path: Any,
    *,
    label: Column | None = "auto",
    skip_columns: Sequence[Column] | None = None,
    id: Column | Sequence[Column] | None = "auto",
    time: Column | Sequence[Column] | None = "auto",
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    skip_rows: int | None = None,
    dayfirst: bool | None = None,
) -> tuple[Series, Array | None]:
    """Read separate series from a table, or from a `.ts`, `.arff` or `.npy` file.

    A table has one series a row, or one sample a row and an id that tells the series apart. A tail
    of missing values is padding, and gives a shorter series. Other gaps are NaN. Whatever the file
    leaves in doubt is an error that names the option to pass.

    Parameters
    ----------
    path : path or frame
        Delimited text, which may be compressed as `.gz`; Parquet; a pandas, polars or Arrow frame;
        or one of the other formats. A `.npy` file of 64 MiB or more is returned as a `np.memmap`.
    label : "auto", int, str or None
        The column of labels, by heading or by position from 0, or None if there is none.
    skip_columns : sequence of int or str, or None
        The columns that are neither samples nor labels. None skips those whose headings say that
        they name or date the rows.
    id, time : "auto", int, str, a sequence of them, or None
        In a table with one sample a row, the column that tells the series apart, and the clock
        that orders their samples.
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
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        dayfirst=dayfirst,
    )
    return found.X, found.y


def load_series(
    source: Any,
    *,
    label: Any = "auto",
    skip_columns: Any = None,
    id: Any = "auto",
    time: Any = "auto",
    **file_options: Any,
) -> SeriesSet:
    """Return what `read_series` does, with the groups and the roles."""
    table = open_source(source, label, skip_columns, id, time, **file_options)
    if isinstance(table, Path):
        return _read_other_format(table, label, skip_columns, file_options.get("encoding", "utf-8"))
    if table.height == 0:
        raise InputError(f"{table.source} has no rows")
    shape = find_shape(table, label, skip_columns, id, time)
    if shape is Shape.RECORDING:
        raise not_series(table, label=label, id=id, time=time)
    if shape is Shape.LONG:
        return _read_long(table, label, skip_columns, id, time)
    if shape is Shape.NESTED and isinstance(table, FrameTable):
        return _read_nested(table, label, skip_columns)
    return read_wide(table, label, skip_columns, id)


def _read_other_format(path: Path, label: Any, skip_columns: Any, encoding: str) -> SeriesSet:
    if format_of(path) == ".arff":
        return read_arff(path, encoding, label, skip_columns)
    if not (label is None or is_auto(label)) or skip_columns is not None:
        names = f"{option('label')} and {option('skip_columns')}"
        raise InputError(f"{names} choose columns, but {path} has none")
    if format_of(path) == ".ts":
        X, y = read_ts(path, encoding)
        return SeriesSet(X, None if label is None else y)
    X = np.atleast_2d(read_npy(path, 3))
    block = X.reshape(len(X), -1, X.shape[-1])
    return SeriesSet(without_padding(list(block)) if is_padded(block) else X)


def _read_long(table: Table, label: Any, skip_columns: Any, id: Any, time: Any) -> SeriesSet:
    """Read a table with one sample a row."""
    skipped = skip_columns if skip_columns is not None and len(skip_columns) else None
    table, roles = recording_roles(
        table.rectangular(), None, id=id, time=time, label=label, skip_columns=skipped
    )
    ids = read_ids(table, roles)
    order = find_order(table, roles, ids, is_order_enough=True)
    values = order.arrange(table.numbers(roles.channels))
    series = [values[:, start:end] for start, end in itertools.pairwise(order.bounds)]
    y = one_label_each(table, roles.one_label(table), order, "series")
    return SeriesSet(
        without_padding(series), y, id_values(ids[:1], order.first_rows), roles.names(table)
    )


def _read_nested(table: FrameTable, label: Any, skip_columns: Any) -> SeriesSet:
    """Read a frame whose cells hold series, with one column for each channel."""
    roles = find_roles(table, label=label, skip_columns=skip_columns or None)
    for column in roles.channels:
        if table.kinds.get(column) is not Kind.SERIES:
            name = table.name(column)
            advice = f"pass {option('label', name)} or {option('skip_columns', [name])}"
            raise table.doubt("skip_columns", f"the cells of {name!r} are not series; {advice}")
    rows = zip(*map(table.series, roles.channels), strict=True)
    X = as_series([stack(list(row)) for row in rows])
    roles.time = []
    y = labels_of(table, roles.one_label(table))
    return SeriesSet(X, y, groups_of(table, roles.id), roles.names(table))
