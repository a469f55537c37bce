"""Which columns of a table of series hold labels, which hold samples, and which neither.

A column that is wrongly read as samples can give the labels away, so doubt is an error.
"""

import re
from collections import Counter

import numpy as np

from .layout import LABEL_NAMES, cells_of, is_text, number, plain_name, values_of
from .lines import Words, quoted
from .table import Table
from .values import whole_number

#: Headings of columns that name or date the rows.
_IDENTIFIER = re.compile(
    r"(sample|series|row|subject|case|record|patient|instance|trial|run|user)?(id|index|idx)"
    r"|row|subject|timestamp|date|datetime"
)


def _doubt(table: Table, reason: str) -> ValueError:
    return ValueError(
        f"{table.rows.source}: {reason}. Pass label=0 for the first column, label=-1 for the "
        "last, a heading, or label=None if there are no labels"
    )


def _stranger(table: Table, reason: str, key: str) -> ValueError:
    advice = f"skip_columns=[{key}] to leave it out, or " if key else ""
    return ValueError(
        f"{table.rows.source}: {reason}. Pass {advice}skip_columns=[] to read every column"
    )


def find_skipped(table: Table) -> list[int]:
    """Return the columns whose headings say that they name or date the rows."""
    names = map(plain_name, table.header or ())
    return [c for c, name in enumerate(names) if table.is_index(c) or _IDENTIFIER.fullmatch(name)]


def _columns(table: Table, *others: int | None) -> list[int]:
    columns = [column for column in range(table.width) if column not in others]
    while table.header and columns and table.is_unused(columns[-1]):
        columns.pop()
    return columns


def find_label(table: Table, skipped: list[int], is_archive: bool) -> int | None:
    """Return the column of labels. In the archive's files it is the first."""
    named = [c for c in table.named(LABEL_NAMES) or table.named({"y"}) if c not in skipped]
    if len(named) > 1:
        raise _doubt(table, f"{len(named)} columns are named like labels")
    columns = _columns(table, *skipped)
    if named or len(columns) < 2:
        return named[0] if named else None
    rows = table.sample if table.header else list(map(_trimmed, table.sample))
    ends = [columns[0], columns[-1] if table.header else -1]
    words = [column for column in ends if is_text(rows, column)]
    if len(words) == 2:
        raise _doubt(table, "both the first and the last column hold text")
    if words or table.header:
        return words[0] if words else None
    whole = [column for column in ends if _is_whole(cells_of(rows, column))]
    if len(whole) == 2:
        first, last = (len(set(cells_of(rows, column))) for column in ends)
        if not is_archive or first > max(4, 2 * last):
            raise _doubt(table, "whole numbers at either end may be labels")
    return whole[0] if whole else None


def refuse_strangers(table: Table, skipped: list[int], label: int | None, is_auto: bool) -> None:
    """Refuse a column that would be read as samples but is unlike the others."""
    rows, columns = table.sample, _columns(table, label, *skipped)
    if not table.header:
        counts = 4 * values_of(rows, 0) if label == -1 else np.zeros(0)
        if len(counts) > 3 and counts[0] in (0, 1) and (counts[1:] - 1 == counts[:-1]).all():
            raise _stranger(table, "the first column may number the rows", "0")
        return
    stems = {column: table.heading(column).rstrip("0123456789.,_- ") for column in columns}
    ((usual, count),) = Counter(stems.values()).most_common(1) or [("", 0)]
    if count == 1 and any(plain_name(table.heading(c)) in ("time", "value") for c in columns):
        raise _stranger(table, "this may hold one point a row, and not one series", "")
    odd = [column for column in columns if stems[column] != usual]
    odd = odd if count > max(1, len(odd)) else []
    if label is None and is_auto and len(rows) > 4 and len(columns) > 2:
        for end, near in ((columns[0], columns[1]), (columns[-1], columns[-2])):
            varies = len(set(cells_of(rows, end))) > 1
            odd += [end] if varies and not _is_whole(cells_of(rows, near)) else []
    for column in odd:
        heading, is_whole = quoted(table.heading(column)), _is_whole(cells_of(rows, column))
        if label is None and is_auto and is_whole:
            raise _doubt(table, f"the column {heading} may hold labels or samples")
        if is_whole or is_text(rows, column):
            raise _stranger(table, f"the column {heading} may not hold samples", heading)


def confirm_labels(table: Table, column: Words, is_archive: bool) -> None:
    """Check, on all the rows, numbers that the first rows suggested were labels."""
    values = [number(word) for word in column.words]
    if None in values:
        return
    words = [word for word, value in zip(column.words, values, strict=True) if value == value]
    has_fractions = any(whole_number(word) is None and not word.isdecimal() for word in words)
    rows = len(column.codes)
    is_odd = (rows > 2 and len(words) == 1) or (rows > 10 and len(words) == rows)
    if has_fractions or (is_odd and not is_archive):
        raise _doubt(table, "a column of numbers may hold labels or samples")


def _is_whole(cells: list[str]) -> bool:
    """Return whether there are numbers among the cells, and all are whole."""
    numbers = [cell for cell in cells if (value := number(cell)) == value]
    return bool(numbers) and None not in map(whole_number, numbers)


def _trimmed(row: list[str]) -> list[str]:
    """Return a row without the empty cells that a spreadsheet pads it with."""
    return row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 1)]
