"""Files with one series a row."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .._input import real_array
from .._types import Array
from ._described import Series, read_arff, read_ts
from ._layout import INDEX_NAMES, LABEL_NAMES, cells_of, is_text, number
from ._lines import quoted, read_lines
from ._table import Table
from ._values import as_labels, assemble, whole_number, without_padding


def read_series(
    path: str | os.PathLike[str],
    *,
    label: int | str | None = "auto",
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
    if suffix == ".npy":
        X = read_npy(path, 3)
        X = X[None] if X.ndim == 1 else X
        if X.dtype.kind == "f" and np.isnan(X[..., -1].reshape(len(X), -1)).all(axis=1).any():
            return without_padding(list(X.reshape(len(X), -1, X.shape[-1]))), None
        return X, None
    if suffix in (".ts", ".arff"):
        return (read_ts if suffix == ".ts" else read_arff)(read_lines(path, encoding, False))
    return _read_table(Table(read_lines(path, encoding), delimiter, decimal, header), label, suffix)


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


def _read_table(table: Table, label: Any, suffix: str) -> Series:
    rows, headings = table.rows, table.header or []
    skipped = [column for column in table.named(INDEX_NAMES) if column == 0 or headings[column]]
    is_auto, is_archive = isinstance(label, str) and label == "auto", suffix != ".csv"
    if is_auto:
        column = _find_label(table, 0 in skipped, is_archive)
    else:
        column = None if label is None else table.column("label", label)
    # Without a header, rows may differ in length, so -1 is each one's own last cell.
    if column is not None and column < 0 and (headings or column < -1):
        column += table.width
    numbers, counts, texts = table.parse(rows, [] if column is None else [column], skipped)
    for row in (
        np.flatnonzero(counts > table.width - len({*skipped, column} - {None})) if headings else ()
    ):
        if not np.isnan(numbers[counts[: row + 1].sum() - 1]):
            raise rows.error(row, f"the row has more cells than the {table.width} of the header")
    X, y = assemble(numbers, counts, rows), as_labels(texts[0], rows) if texts else None

    if (
        y is not None
        and is_auto
        and not headings
        and all(number(word) is not None for word in texts[0].words)
    ):
        # The first rows suggested that these numbers are labels. All of them must bear that out.
        has_fractions = any(
            whole_number(word) is None and not word.isdecimal() for word in texts[0].words
        )
        is_odd = len(y) > 10 and len(texts[0].words) in (1, len(y))
        if has_fractions or (is_odd and not is_archive):
            raise _doubt(table, "a column of numbers may hold labels or samples")
    return X, y


def _doubt(table: Table, reason: str) -> ValueError:
    return ValueError(
        f"{table.rows.source}: {reason}. Pass label=0 for the first column, label=-1 for the "
        "last, a heading, or label=None if there are no labels"
    )


def _find_label(table: Table, has_index: bool, is_archive: bool) -> int | None:
    named = table.named(LABEL_NAMES) or table.named({"y"})
    if len(named) > 1:
        raise _doubt(table, f"{len(named)} columns are named like labels")
    if named:
        return named[0]
    first, rows = (
        int(has_index),
        table.sample if table.header else list(map(_trimmed, table.sample)),
    )
    words = [column for column in (first, -1) if is_text(rows, column)]
    if len(words) == 2 and table.width > first + 1:
        raise _doubt(table, "both the first and the last column hold text")
    if words:
        return words[0]

    whole = [c for c in (first, -1) if None not in map(whole_number, cells_of(rows, c))]
    if table.header:
        # A heading unlike its neighbours', over whole numbers, may be a label's by another name.
        stems = [name.rstrip("0123456789._- ") for name in table.header]
        for column in whole if table.width > first + 2 else ():
            neighbour = stems[-2 if column < 0 else column + 1]
            if stems[column] != neighbour and stems.count(neighbour) > 1:
                heading = quoted(table.header[column])
                raise _doubt(table, f"the column {heading} may hold labels or samples")
        return None
    if len(whole) == 2 and not is_archive:
        raise _doubt(table, "a column of whole numbers may hold labels or samples")
    return whole[0] if whole else None


def _trimmed(row: list[str]) -> list[str]:
    """Return a row without the empty cells that a spreadsheet pads it with."""
    return row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 1)]
