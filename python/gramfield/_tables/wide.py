"""Tables with one series a row.

A column that is wrongly read as samples can give the labels away, so doubt is an error.
"""

import re
from collections import Counter
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._base.batch import padding
from .._base.errors import InputError, option
from .._base.types import Array
from .headings import CHANNEL_STEMS, plain, stem_of
from .read_options import ReadOptions, as_list, is_auto
from .roles import RoleNames, Roles, find_roles
from .table import Content, Table
from .text import is_blank

#: An end column is suspected of holding labels if this many of its first cells are whole numbers.
_JUDGED_ROWS = 64
_NAMED_COLUMNS = 50

Series = Array | list[Array]


class SeriesSet(NamedTuple):
    """Series, with the label and the subject of each, and the columns that gave them."""

    X: Series
    y: Array | None = None
    groups: Array | None = None
    roles: RoleNames = RoleNames()


def read_wide(table: Table, options: ReadOptions) -> SeriesSet:
    """Read a table with one series a row."""
    if table.headings:
        table.refuse_long_rows(table.width, f"more cells than the {table.width} of the header")
    table = _with_labels_aligned(table, options.label)
    whole = table.without_empty_rows(keeps_gaps=True)
    table = whole.without_empty_rows()
    roles = _wide_roles(table, options.label, options.skip_columns, options.id)
    if not roles.channels:
        raise InputError(f"{table.source} has no column of samples")
    # With nothing to name it, a row of empty cells may be a series, so it must keep its place.
    keeps_empty_rows = whole.height > table.height and not (roles.label or roles.id)
    if keeps_empty_rows:
        table = whole
    is_bare = table.counts <= roles.channels[0]
    if is_bare.any():
        raise table.error(is_bare.argmax(), "the series has no values")
    roles.channels = in_numbered_order(table, roles.channels)
    X = without_padding(np.ascontiguousarray(table.numbers(roles.channels).T)[:, None])
    if keeps_empty_rows:
        row = next(row for row, series in enumerate(X) if np.isnan(series).all())
        table.warn(row, "the row has no values, so it is read as a series of gaps")
    y = labels_of(table, roles.one_label(table))
    return SeriesSet(X, y, groups_of(table, roles.id), roles.names(table, is_one_series_a_row=True))


def without_padding(series: Any) -> Series:
    """Return each (channels, time) without its tail of NaN, as `as_series` does."""
    if isinstance(series, np.ndarray) and not is_padded(series):
        return series[:, 0] if series.shape[1] == 1 else series
    return as_series([array[:, : array.shape[1] - padding(array)] for array in series])


def is_padded(block: Array) -> bool:
    """Return whether any of (series, channels, time) ends with NaN in every channel."""
    return block.dtype.kind == "f" and bool(np.isnan(block[:, :, -1]).all(axis=1).any())


def as_series(series: list[Array]) -> Series:
    """Drop a lone channel's axis from each (channels, time), and stack them if they are equal."""
    series = [array[0] if len(array) == 1 else array for array in series]
    return np.array(series) if len({array.shape for array in series}) == 1 else series


def stack(channels: list[Array]) -> Array:
    """Stack channels. One that ends early has gaps from there on."""
    if len(channels) == 1:
        return channels[0][None]
    stacked = np.full((len(channels), max(map(len, channels))), np.nan)
    for row, values in zip(stacked, channels, strict=True):
        row[: len(values)] = values
    return stacked


def labels_of(table: Table, column: int | None) -> Array | None:
    """Return one label a row, or None if there are none or all are missing."""
    if column is None:
        return None
    keys = table.keys(column)
    if keys.is_missing.all():
        return None
    if keys.is_missing.any():
        raise table.error(keys.is_missing.argmax(), "the label is missing")
    return np.array(keys.values())


def groups_of(table: Table, columns: list[int]) -> Array | None:
    """Return the first of the id columns in which some rows share a value, such as the subject."""
    for column in columns:
        if _count_values(table, column) < table.height:
            keys = table.keys(column, as_written=True)
            if not keys.is_missing.any() and len(np.unique(keys.codes)) < table.height:
                return np.array(keys.values())
    return None


def _with_labels_aligned(table: Table, label: Any) -> Table:
    """Move the labels into one column, where rows of unequal lengths each end in theirs."""
    is_last = isinstance(label, Integral) and label == -1
    may_be_last = is_auto(label) and not (table.is_archive and not table.kinds)
    if table.headings or table.text is None or not (is_last or may_be_last):
        return table
    if not is_blank(table.frame[table.width - 1]).any():
        return table
    filled = table.text.shapes.filled
    if filled[filled > 0].min(initial=table.width) == table.width:
        return table
    aligned = Table.of_text(table.text.with_last_cells_aligned(), table.options)
    aligned.is_archive = table.is_archive
    if is_last:
        return aligned
    last = aligned.width - 1
    rows = aligned.without_empty_rows()
    is_label = rows.is_whole(last) and last in _label_by_place(rows, list(range(aligned.width)))
    return aligned if is_label else table


def _wide_roles(table: Table, label: Any, skip_columns: Any, id: Any) -> Roles:
    """Return the label's column, if any, and as `channels` the columns of samples."""
    roles = find_roles(table, label=label, id=id)
    roles.time = []
    with_units = [column for column in roles.channels if table.has_units(column)]
    if 2 * len(with_units) > max(2, len(roles.channels)):  # A lone column of them holds labels.
        table.kinds = {c: kind for c, kind in table.kinds.items() if c not in with_units}
    if skip_columns is not None:
        skipped = {table.column("skip_columns", key) for key in as_list(skip_columns)}
        skipped |= set(table.index_columns)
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


def in_numbered_order(table: Table, columns: list[int]) -> list[int]:
    """Return columns such as `t0, t1, t10, t2` in their numbers' order, and others as given."""
    stem = _usual_stem(table, columns)
    if stem is None or plain(stem) in CHANNEL_STEMS:
        return columns
    numbered = re.compile(re.escape(stem) + r"[_ .:]?(-?)(\d+(?:[.,]\d+)?)")
    matches = [numbered.fullmatch(table.heading(column)) for column in columns]
    if not all(matches):
        return columns
    signs, digits = zip(*(match.groups() for match in matches if match), strict=True)
    numbers = np.array([float(number.replace(",", ".")) for number in digits])
    if not all(signs) or not stem:
        numbers[np.array(signs) == "-"] *= -1
    elif (np.diff(numbers) < 0).all():  # In `t-3, t-2, t-1` the dash is a minus, and in `x-1` not.
        return columns
    if len(np.unique(numbers)) < len(numbers):
        return columns
    return [columns[place] for place in np.argsort(numbers)]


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
    texts = [column for column in ends if table.kinds.get(column) is Content.TEXT]
    if len(texts) == 2:
        raise _doubt_label(table, "both the first and the last column hold text")
    return texts


def _label_by_place(table: Table, columns: list[int]) -> list[int]:
    """Return the end column that holds labels, if one does, in a table without headings."""
    first = columns[0]
    last = columns[-1]
    neighbours = {first: columns[1], last: columns[-2]}
    texts = _text_end(table, [first, last])
    if table.is_archive and last not in texts and table.is_whole(first):
        return [first]
    top = table.take(slice(_JUDGED_ROWS))
    whole = [column for column in neighbours if column not in texts and top.is_whole(column)]
    plain_labels = [column for column in whole if _stands_out(table, column, neighbours[column])]
    if texts and plain_labels and table.height > 2 and _count_values(table, texts[0]) > 1:
        raise _doubt_label(table, "the text at one end and the numbers at the other may be labels")
    if whole and not texts and (len(whole) == 2 or not plain_labels):
        raise _doubt_label(table, "whole numbers at an end of the rows may be labels or samples")
    return texts or whole


def _stands_out(table: Table, column: int, neighbour: int) -> bool:
    """Return whether a column holds a few repeated whole numbers, beside fractions."""
    if not table.is_whole(column) or table.is_whole(neighbour):
        return False
    return 1 < _count_values(table, column) <= max(2, table.height // 2)


def _count_values(table: Table, column: int) -> int:
    return len(np.unique(table.codes(column)))


def _odd_columns(table: Table, roles: Roles) -> list[int]:
    """Return the columns that would be read as samples, but are unlike the others."""
    columns = roles.channels
    is_label_last = not table.headings and roles.label == [table.width - 1]
    if is_label_last and columns[:1] == [0] and _numbers_rows(table):
        return [0]
    stem = _usual_stem(table, columns)
    return [
        column
        for column in columns
        if column in table.kinds or (stem is not None and stem_of(table.heading(column)) != stem)
    ]


def _numbers_rows(table: Table) -> bool:
    if table.height < 4 or 0 in table.kinds or not table.is_whole(0):
        return False
    counts = table.raw_numbers(0)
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
    skipping = f"Pass {option('skip_columns', left_out + names)} to leave it out"
    if any(column in table.kinds for column in odd):
        fault = "does not hold numbers" if odd[0] in table.kinds else "may not hold samples"
        return table.doubt("skip_columns", f"the column {names[0]!r} {fault}. {skipping}")
    fault = "may not hold samples" if table.headings else "may number the rows"
    reading = f"{option('skip_columns', left_out)} to read it"
    return table.doubt("skip_columns", f"the column {names[0]!r} {fault}. {skipping}, or {reading}")
