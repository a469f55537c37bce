"""Tables with one series a row.

A column that is wrongly read as samples can give the labels away, so doubt is an error.
"""

from collections import Counter
from typing import Any

import numpy as np

from .._base import checks
from .._base.errors import InputError, option
from .headings import CHANNEL_STEMS, plain, stem_of
from .labels import SeriesSet, groups_of, labels_of
from .padding import assemble
from .roles import Roles, find_roles, is_auto
from .table import LAST_CELL, Kind, Table


def read_wide(table: Table, label: Any, skip_columns: Any, id: Any = "auto") -> SeriesSet:
    """Read a table with one series a row."""
    whole = table.without_empty_rows(keeps_gaps=True)
    table = whole.without_empty_rows()
    roles = _wide_roles(table, label, skip_columns, id)
    if not roles.channels:
        raise InputError(f"{table.source} has no column of samples")
    if whole.height > table.height and not (roles.label or roles.id):
        table = whole  # With nothing to name it, a row of gaps is a series like any other.
    column = roles.one_label(table)
    numbers, counts = table.row_numbers(roles.channels, without_last=column == LAST_CELL)
    if not counts.all():
        raise table.error(counts.argmin(), "the series has no values")
    X = assemble(table.source, numbers, counts)
    return SeriesSet(
        X, labels_of(table, column), groups_of(table, roles.id), roles.names(table, True)
    )


def _wide_roles(table: Table, label: Any, skip_columns: Any, id: Any) -> Roles:
    """Return the label's column, if any, and as `channels` the columns of samples."""
    is_last_cell = table.headings is None and isinstance(label, int | np.integer) and label == -1
    roles = find_roles(table, label=None if is_last_cell else label, id=id)
    if is_last_cell:
        roles.label = [LAST_CELL]
    if skip_columns is not None:
        is_empty = np.size(skip_columns) == 0
        keys = [] if is_empty else checks.one_or_more("skip_columns", skip_columns)
        skipped = {table.column("skip_columns", key) for key in keys} | set(table.index_columns)
        if not is_auto(id):
            skipped.update(roles.id)
        if is_auto(label):
            roles.label = [column for column in roles.label if column not in skipped]
        roles.id = [column for column in roles.id if column in skipped]
        roles.channels = sorted(set(range(table.width)) - skipped - set(roles.label))
    roles.time = []
    if is_auto(label) and roles.one_label(table) is None and len(roles.channels) > 1:
        found = _label_by_heading(table, roles) if table.headings else _label_by_place(table, roles)
        roles.label = [] if found is None else [found]
        roles.channels = [column for column in roles.channels if column != found]
    if skip_columns is None:
        _doubt_samples(table, roles, may_lack_label=is_auto(label) and not roles.label)
    return roles


def are_numbered(table: Table, columns: list[int]) -> bool:
    """Return whether headings number the samples of a series, as `t0, t1` do but not `ch0, ch1`."""
    stem = _usual_stem(table, columns) if table.headings else None
    return stem is not None and plain(stem) not in CHANNEL_STEMS


def _usual_stem(table: Table, columns: list[int]) -> str | None:
    """Return the stem that most of some columns' headings share, if they are numbered."""
    stems = Counter(stem_of(table.heading(column)) for column in columns)
    return next(
        (stem for stem, count in stems.most_common(1) if count > 1 and 2 * count > len(columns)),
        None,
    )


def _label_by_heading(table: Table, roles: Roles) -> int | None:
    ends = [roles.channels[0], roles.channels[-1]]
    texts = [column for column in ends if table.kinds.get(column) is Kind.TEXT]
    named = [column for column in ends if plain(table.heading(column)) == "y"]
    if len(texts) == 2 and not named:
        raise _doubt_label(table, "both the first and the last column hold text")
    return next(iter(named + texts), None)


def _label_by_place(table: Table, roles: Roles) -> int | None:
    """Return the end column that holds labels, in a table without headings."""
    first, second, *_, before_last, last = [*roles.channels[:2], *roles.channels[-2:]]
    ends = {first: second, LAST_CELL if last == table.width - 1 else last: before_last}
    texts = [column for column in ends if table.kinds.get(column) is Kind.TEXT]
    if table.is_archive and (first in texts or _is_whole(table, first)) and set(texts) <= {first}:
        return first
    whole = [column for column in ends if column not in texts and _is_whole(table, column)]
    plain_labels = [column for column in whole if _stands_out(table, column, ends[column])]
    if len(texts) == 2:
        raise _doubt_label(table, "both the first and the last column hold text")
    if texts:
        if plain_labels and table.height > 2:
            raise _doubt_label(
                table, "the text at one end and the whole numbers at the other may be labels"
            )
        return texts[0]
    if whole and (len(whole) == 2 or not plain_labels):
        raise _doubt_label(table, "whole numbers at an end of the rows may be labels or samples")
    return whole[0] if whole else None


def _is_whole(table: Table, column: int) -> bool:
    """Return whether a column holds only whole numbers, or some words among them."""
    if table.height > 64 and not _is_whole(table.take(slice(64)), column):
        return False
    keys = table.keys(column)
    if keys.names is not None and keys.names.dtype.kind == "U":
        return not any("." in name or "," in name for name in keys.names)
    values = keys.values(~keys.is_missing)
    return len(values) > 0 and bool((values == np.floor(values.astype(float))).all())


def _stands_out(table: Table, column: int, neighbour: int) -> bool:
    """Return whether a column of whole numbers repeats a few of them, beside fractions."""
    distinct = len(np.unique(table.keys(column).codes))
    return 1 < distinct <= max(2, table.height // 2) and not _is_whole(table, neighbour)


def _doubt_samples(table: Table, roles: Roles, may_lack_label: bool) -> None:
    """Refuse a column that would be read as samples, but is unlike the others."""
    columns = roles.channels
    if table.headings is None:
        if roles.label == [LAST_CELL] and table.height > 3 and _is_whole(table, 0):
            counts = table.keys(0).codes
            if counts[0] in (0, 1) and (np.diff(counts) == 1).all():
                raise _doubt_skipping(table, "the first column may number the rows", [0])
        odd = []
    else:
        stem = _usual_stem(table, columns)
        odd = [c for c in columns if stem is not None and stem_of(table.heading(c)) != stem]
    if may_lack_label and table.headings:
        suspects = list(odd)
        if table.height > 4 and len(columns) > 2:
            ends = {columns[0]: columns[1], columns[-1]: columns[-2]}
            suspects += [c for c in ends if _is_whole(table, c) and _stands_out(table, c, ends[c])]
        if suspects:
            heading = table.name(suspects[-1])
            reason = f"the column {heading!r} may hold labels or samples"
            if len(odd) < 2:
                raise _doubt_label(table, reason, heading)
    odd += [c for c in columns if c in table.kinds and c not in odd and roles.label != [LAST_CELL]]
    if odd:
        reason = f"the column {table.name(odd[0])!r} may not hold samples"
        # The option replaces the usual choice, so the advice names what that left out too.
        left_out = set(range(table.width)) - {*columns, *roles.label, *table.index_columns}
        raise _doubt_skipping(table, reason, sorted(left_out), odd)


def _doubt_label(table: Table, reason: str, heading: Any = None) -> InputError:
    choices = f"{option('label', 0)} for the first column, {option('label', -1)} for the last"
    if heading is not None:
        choices = f"{option('label', heading)} if it holds labels"
    return table.doubt(
        "label", f"{reason}. Pass {choices}, or {option('label', None)} if there are none"
    )


def _doubt_skipping(table: Table, reason: str, left_out: list[int], odd: Any = ()) -> InputError:
    without = option("skip_columns", [table.name(column) for column in [*left_out, *odd][:50]])
    within = option("skip_columns", [table.name(column) for column in left_out] if odd else [])
    return table.doubt(
        "skip_columns", f"{reason}. Pass {without} to leave it out, or {within} to read it"
    )
