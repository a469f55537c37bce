"""Files with one series a row."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base import checks
from .._base.arrays import real_array
from .._base.types import Array
from .described import Series, read_arff, read_ts
from .lines import read_lines
from .roles import confirm_labels, find_label, find_skipped, refuse_strangers
from .table import Table, wants_header
from .values import as_labels, assemble, rows_with_extra_values, without_padding


def read_series(
    path: str | os.PathLike[str],
    *,
    label: int | str | None = "auto",
    skip_columns: Sequence[int | str] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
) -> tuple[Array | list[Array], Array | None]:
    """Read a file with one series a row: ``.ts``, ``.arff``, ``.npy``, or a delimited table.

    A tail of missing values is padding, and gives a shorter series. Other gaps are NaN.

    Parameters
    ----------
    path : path
        The file. A ``.npy`` file is memory-mapped.
    label : "auto", int, str or None
        A table's column of labels, by heading or by position from 0; None if there is none.
        "auto" finds it where that is not in doubt, and otherwise asks for this option.
    skip_columns : sequence of int or str, or None
        A table's columns that are neither samples nor labels. None skips those that name or
        date the rows, and asks for this option where that is in doubt.
    delimiter, decimal, header : optional
        A table's delimiter (" " for any white space), its decimal mark, and whether it has a
        header. They are found from the file unless it is ambiguous.
    encoding : str
        The encoding of a text file.

    Returns
    -------
    X : ndarray or list of ndarray
        ``(N, n)``, ``(N, C, n)``, or a list where the lengths differ.
    y : ndarray or None
        Integers if every label is one, and otherwise text.

    Examples
    --------
    >>> _ = Path("walks.csv").write_text("label;t1;t2\\nUp;0,5;1,5\\nDown;2;-1\\n")
    >>> X, y = read_series("walks.csv")
    >>> X.tolist(), y.tolist()
    ([[0.5, 1.5], [2.0, -1.0]], ['Up', 'Down'])
    """
    suffix = Path(path).suffix.lower()
    if suffix in (".npy", ".ts", ".arff") and not (
        label in ("auto", None) and skip_columns is None
    ):
        raise ValueError(f"label and skip_columns are options of tables, but {path} is {suffix}")
    if suffix == ".npy":
        X = read_npy(path, 3)
        X = X[None] if X.ndim == 1 else X
        if X.dtype.kind == "f" and np.isnan(X[..., -1].reshape(len(X), -1)).all(axis=1).any():
            return without_padding(list(X.reshape(len(X), -1, X.shape[-1]))), None
        return X, None
    if suffix in (".ts", ".arff"):
        series, y = (read_ts if suffix == ".ts" else read_arff)(read_lines(path, encoding, False))
        return series, None if label is None else y
    table = Table(read_lines(path, encoding), delimiter, decimal, wants_header(header, label))
    return _read_table(table, label, skip_columns, is_archive=suffix != ".csv")


def read_npy(path: str | os.PathLike[str], most_axes: int) -> Array:
    """Map a ``.npy`` file of real numbers."""
    try:
        array = real_array(np.asarray(np.lib.format.open_memmap(path, "r")), "it")
    except OSError:
        raise
    except Exception as error:  # NumPy's header parser raises many kinds.
        raise ValueError(f"{path} is not a whole .npy file of real numbers: {error}") from None
    if not 1 <= array.ndim <= most_axes or array.size == 0:
        raise ValueError(f"{path} has the shape {array.shape}; it needs 1 to {most_axes} axes")
    return array


def _read_table(table: Table, label: Any, skip_columns: Any, is_archive: bool) -> Series:
    rows, is_auto = table.rows, isinstance(label, str) and label == "auto"
    if skip_columns is None:
        skipped = find_skipped(table)
    else:
        keys = [] if skip_columns in ([], ()) else checks.one_or_more("skip_columns", skip_columns)
        skipped = [table.column("skip_columns", key) % table.width for key in keys]
    if is_auto:
        column = find_label(table, skipped, is_archive)
    else:
        column = None if label is None else table.column("label", label)
    # Without a header, rows may differ in length, so -1 is each one's own last cell.
    if column is not None and column < 0 and (table.header or column < -1):
        column += table.width
    if skip_columns is None:
        refuse_strangers(table, skipped, column, is_auto)

    numbers, counts, texts = table.parse(rows, [] if column is None else [column], skipped)
    most = table.width - len({*skipped, column} - {None})
    if table.header and counts.max() > most:
        for row in rows_with_extra_values(numbers, counts, most)[:1]:
            raise rows.error(row, f"the row has more cells than the {table.width} of the header")
    if texts and is_auto and not table.header:
        confirm_labels(table, texts[0], is_archive)
    return assemble(numbers, counts, rows), as_labels(texts[0], rows) if texts else None
