"""Files with one series a row."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .._input import real_array
from .._types import Array
from ._described import read_arff, read_ts
from ._table import INDEX_NAMES, LABEL_NAMES, Table
from ._text import as_labels, assemble, quoted, read_lines, whole_number, without_padding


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
        X = read_npy(path, (1, 2, 3))
        X = X[None] if X.ndim == 1 else X
        if X.dtype.kind == "f" and np.isnan(X[..., -1].reshape(len(X), -1)).all(axis=1).any():
            return without_padding(list(X.reshape(len(X), -1, X.shape[-1]))), None
        return X, None
    lines = read_lines(path, encoding)
    if suffix in (".ts", ".arff"):
        return (read_ts if suffix == ".ts" else read_arff)(lines)

    table = Table(lines, delimiter, decimal, header)
    rows = table.rows
    skipped = [column for column in table.named(INDEX_NAMES) if column == 0 or table.header[column]]  # type: ignore[index]
    if isinstance(label, str) and label == "auto":
        column = _find_label(table, skipped, is_archive=suffix != ".csv")
    else:
        column = None if label is None else table.column("label", label)
    if column is not None and column < 0:
        if table.header:
            column += table.width
        else:
            rows = rows._replace(texts=[text.rstrip(",;|\t ") for text in rows.texts])
    text_columns = [c for c in skipped if c != column] + ([] if column is None else [column])
    numbers, counts, texts = table.parse(rows, text_columns)
    if table.header:
        for row in np.flatnonzero(counts + len(text_columns) > table.width):
            if not np.isnan(numbers[counts[: row + 1].sum() - 1]):
                raise rows.error(
                    row, f"the row has more cells than the {table.width} of the header"
                )
    y = (
        None
        if column is None
        else as_labels(texts[len(text_columns) - 1 :: len(text_columns)], rows)
    )
    return assemble(numbers, counts, rows), y


def read_npy(path: str | os.PathLike[str], dimensions: tuple[int, ...]) -> Array:
    """Map a ``.npy`` file of real numbers."""
    try:
        array = real_array(np.asarray(np.lib.format.open_memmap(path, "r")), "it")
    except OSError:
        raise
    except Exception as error:  # NumPy's header parser raises many kinds.
        raise ValueError(f"{path} is not a whole .npy file of real numbers: {error}") from None
    if array.ndim not in dimensions or array.size == 0:
        raise ValueError(
            f"{path} has the shape {array.shape}, but time must be the last of at most {dimensions[-1]} axes, none empty"
        )
    return array


def _find_label(table: Table, skipped: list[int], is_archive: bool) -> int | None:
    def doubt(reason: str) -> ValueError:
        return ValueError(
            f"{table.rows.source}: {reason}. Pass label=0 for the first column, label=-1 for the last, "
            "a heading, or label=None if there are no labels"
        )

    named = table.named(LABEL_NAMES) or table.named({"y"})
    if len(named) > 1:
        raise doubt(f"{len(named)} columns are named like labels")
    if named:
        return named[0]
    first = 1 if 0 in skipped else 0
    table.sample = [_trimmed(row) for row in table.sample] if not table.header else table.sample
    words = [column for column in (first, -1) if table.is_text(column)]
    if len(words) == 2 and table.width > first + 1:
        raise doubt(
            f"both the first and the last column hold text, such as {quoted(table.cells(first)[0])}"
        )
    if words:
        return words[0]

    def is_whole(column: int) -> bool:
        return all(whole_number(cell) is not None for cell in table.cells(column))

    if table.header:
        # A heading unlike its neighbours', over whole numbers, may be a label's by another name.
        stems = [name.rstrip("0123456789._- ") for name in table.header]
        for column, near in ((first, first + 1), (-1, -2)) if table.width > first + 2 else ():
            if stems[column] != stems[near] and stems.count(stems[near]) > 1 and is_whole(column):
                raise doubt(f"the column {quoted(table.header[column])} may hold labels or samples")
        return None
    ends = [column for column in (0, -1) if is_whole(column)]
    if is_archive and 0 in ends:
        return 0
    if not ends:
        return None
    cells = table.cells(ends[0])
    if len(ends) == 2 or (len(cells) > 10 and len(set(cells)) in (1, len(cells))):
        raise doubt("a column of whole numbers may hold labels or samples")
    return ends[0]


def _trimmed(row: list[Any]) -> list[Any]:
    """Return a row without the empty cells that a spreadsheet pads it with."""
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=1)]
