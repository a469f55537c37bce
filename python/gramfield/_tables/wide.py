"""Tables with one series a row.

A column that is wrongly read as samples can give the labels away, so doubt is an error.
"""

from collections import Counter
from numbers import Integral
from typing import Any

import numpy as np

from .._base import checks
from .._base.errors import InputError, option
from .headings import CHANNEL_STEMS, plain, stem_of
from .labels import SeriesSet, groups_of, labels_of
from .padding import assemble
from .roles import Roles, find_roles, is_auto
from .table import LAST_CELL, Kind, Table, are_whole
from .words import number

#: An end column is suspected of holding labels if this many of its first cells are whole numbers.
_JUDGED_ROWS = 64
_NAMED_COLUMNS = 50


def read_wide(table: Table, label: Any, skip_columns: Any, id: Any = "auto") -> SeriesSet:
    """Read a table with one series a row."""
    whole = table.without_empty_rows(keeps_gaps=True)
    table = whole.without_empty_rows()
    roles = _wide_roles(table, label, skip_columns, id)
    if not roles.channels:
        raise InputError(f"{table.source} has no column of samples")
    # With nothing to name it, a row of empty cells may be a series, so it must keep its place.
    keeps_empty_rows = whole.height > table.height and not (roles.label or roles.id)
    if keeps_empty_rows:
        table = whole
    column = roles.one_label(table)
    numbers, counts = table.row_numbers(roles.channels, without_last=column == LAST_CELL)
    if not counts.all():
        raise table.error(counts.argmin(), "the series has no values")
    X = assemble(table.source, numbers, counts)
    if keeps_empty_rows:
        row = next(row for row, series in enumerate(X) if np.isnan(series).all())
        table.warn(row, "the row has no values, so it is read as a series of gaps")
    names = roles.names(table, is_one_series_a_row=True)
    return SeriesSet(X, labels_of(table, column), groups_of(table, roles.id), names)


def _wide_roles(table: Table, label: Any, skip_columns: Any, id: Any) -> Roles:
    """Return the label's column, if any, and as `channels` the columns of samples."""
    is_last = table.headings is None and isinstance(label, Integral) and label == -1
    roles = find_roles(table, label=None if is_last else label, id=id)
    roles.time = []
    if is_last:
        roles.label = [LAST_CELL]
    if skip_columns is not None:
        keys = checks.one_or_more("skip_columns", skip_columns) if np.size(skip_columns) else []
        skipped = {table.column("skip_columns", key) for key in keys} | set(table.index_columns)
        if is_auto(label):
            roles.label = [column for column in roles.label if column not in skipped]
        if is_auto(id):
            roles.id = [column for column in roles.id if column in skipped]
        roles.channels = sorted(set(range(table.width)) - {*skipped, *roles.label, *roles.id})
    if is_auto(label) and roles.one_label(table) is None and len(roles.channels) > 1:
        find_label = _label_by_heading if table.headings else _label_by_place
        roles.label = find_label(table, roles.channels)
        roles.channels = [column for column in roles.channels if column not in roles.label]
    if skip_columns is None:
        odd = _odd_columns(table, roles)
        if is_auto(label) and table.headings and not roles.label:
            _doubt_unlabelled(table, roles.channels, odd)
        if odd:
            raise _doubt_samples(table, roles, odd)
    return roles


def are_numbered(table: Table, columns: list[int]) -> bool:
    """Return whether headings number the samples of a series, as `t0, t1` do but not `ch0, ch1`."""
    stem = _usual_stem(table, columns)
    return stem is not None and plain(stem) not in CHANNEL_STEMS


def _usual_stem(table: Table, columns: list[int]) -> str | None:
    """Return the stem that most of some columns' headings share, if they are numbered."""
    if not table.headings or len(columns) < 2:
        return None
    stems = Counter(stem_of(table.headings[column]) for column in columns)
    stem, count = stems.most_common(1)[0]
    return stem if 2 * count > len(columns) else None


def _label_by_heading(table: Table, columns: list[int]) -> list[int]:
    """Return the end column that is headed `y` or holds text, if one is."""
    ends = [columns[0], columns[-1]]
    named = [column for column in ends if plain(table.heading(column)) == "y"]
    return named[:1] or _text_end(table, ends)


def _text_end(table: Table, ends: list[int]) -> list[int]:
    texts = [column for column in ends if table.kinds.get(column) is Kind.TEXT]
    if len(texts) == 2:
        raise _doubt_label(table, "both the first and the last column hold text")
    return texts


def _label_by_place(table: Table, columns: list[int]) -> list[int]:
    """Return the end column that holds labels, if one does, in a table without headings."""
    first = columns[0]
    last = columns[-1]
    # Rows of unequal lengths may each end in a label. A fraction there is a sample.
    if last == table.width - 1 and _has_no_fractions(table, LAST_CELL):
        last = LAST_CELL
    neighbours = {first: columns[1], last: columns[-2]}
    texts = _text_end(table, [first, last])
    if table.is_archive and last not in texts and _has_no_fractions(table, first):
        return [first]
    top = table.take(slice(_JUDGED_ROWS))
    whole = [
        column for column in neighbours if column not in texts and _has_no_fractions(top, column)
    ]
    plain_labels = [column for column in whole if _stands_out(table, column, neighbours[column])]
    if texts and plain_labels and table.height > 2 and _count_values(table, texts[0]) > 1:
        raise _doubt_label(table, "the text at one end and the numbers at the other may be labels")
    if whole and not texts and (len(whole) == 2 or not plain_labels):
        raise _doubt_label(table, "whole numbers at an end of the rows may be labels or samples")
    return texts or whole


def _has_no_fractions(table: Table, column: int) -> bool:
    """Return whether a column has cells, and all are whole numbers or words."""
    if table.height > _JUDGED_ROWS and not _has_no_fractions(
        table.take(slice(_JUDGED_ROWS)), column
    ):
        return False
    keys = table.keys(column)
    if keys.is_missing.all():
        return False
    if keys.names is None:
        return are_whole(keys.codes)
    return are_whole(np.array([number(str(name).replace(",", ".")) for name in keys.names], float))


def _stands_out(table: Table, column: int, neighbour: int) -> bool:
    """Return whether a column holds a few repeated whole numbers, beside fractions."""
    if not _has_no_fractions(table, column) or _has_no_fractions(table, neighbour):
        return False
    return 1 < _count_values(table, column) <= max(2, table.height // 2)


def _count_values(table: Table, column: int) -> int:
    return len(np.unique(table.keys(column).codes))


def _odd_columns(table: Table, roles: Roles) -> list[int]:
    """Return the columns that would be read as samples, but are unlike the others."""
    columns = roles.channels
    if roles.label == [LAST_CELL]:
        # The labels of short rows lie in the other columns, so only the first is judged.
        return [0] if columns[:1] == [0] and (0 in table.kinds or _numbers_rows(table)) else []
    stem = _usual_stem(table, columns)
    return [
        column
        for column in columns
        if column in table.kinds or (stem is not None and stem_of(table.heading(column)) != stem)
    ]


def _numbers_rows(table: Table) -> bool:
    if table.height < 4 or not _has_no_fractions(table, 0):
        return False
    counts = table.keys(0).codes
    return counts[0] in (0, 1) and bool((np.diff(counts) == 1).all())


def _doubt_unlabelled(table: Table, columns: list[int], odd: list[int]) -> None:
    """Ask before reading no labels, if a column under an unknown heading may hold them."""
    suspects = odd
    if not odd and table.height > 4 and len(columns) > 2:
        neighbours = {columns[0]: columns[1], columns[-1]: columns[-2]}
        suspects = [end for end in neighbours if _stands_out(table, end, neighbours[end])][-1:]
    if len(suspects) == 1:
        name = table.name(suspects[0])
        advice = f"Pass {option('label', name)} if it does, or {option('label', None)}"
        raise table.doubt("label", f"the column {name!r} may hold labels. {advice}")


def _doubt_label(table: Table, reason: str) -> InputError:
    return table.doubt(
        "label",
        f"{reason}. Pass {option('label', 0)} for the first column, {option('label', -1)} for the "
        f"last, or {option('label', None)} if there are no labels",
    )


def _doubt_samples(table: Table, roles: Roles, odd: list[int]) -> InputError:
    # The option replaces the usual choice, so the advice names what that left out too.
    used = {*roles.channels, *roles.label, *table.index_columns}
    left_out = [table.name(column) for column in range(table.width) if column not in used]
    names = [table.name(column) for column in odd[:_NAMED_COLUMNS]]
    fault = (
        "may not hold samples" if table.headings or odd[0] in table.kinds else "may number the rows"
    )
    return table.doubt(
        "skip_columns",
        f"the column {names[0]!r} {fault}. Pass {option('skip_columns', left_out + names)} to "
        f"leave it out, or {option('skip_columns', left_out)} to read it",
    )
