"""Tables with time down the rows."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._base import checks
from .._base.limits import MAX_CHANNELS
from .._base.types import Array
from .layout import LABEL_NAMES, cells_of, is_text, is_time, values_of
from .lines import Lines, Words, quoted, read_lines
from .series import read_npy
from .table import Table, wants_header
from .values import rows_with_extra_values

Column = int | str


def _may_be_time(table: Table, column: int, others: list[int]) -> bool:
    """Return whether a column rises like a clock: from an epoch, or evenly as the first column."""
    values = values_of(table.sample, column)
    steps = np.diff(values)
    if len(steps) < 2 or not ((steps >= 0).all() and steps.any()):
        return False
    if values[0] > 2e6 and values[-1] < 1.01 * values[0]:
        return True
    if column != 0 or steps.max() / 2 > steps.min():
        return False
    rising = [c for c in others if (np.diff(values_of(table.sample, c)) >= 0).all()]
    return not table.header or (len(steps) >= 10 and rising == [column])


def find_channels(table: Table, columns: Column | Sequence[Column] | None) -> list[int]:
    """Return the positions of the columns that the caller names, or of all that hold values."""
    if table.width > MAX_CHANNELS:
        raise ValueError(
            f"{table.rows.source} has {table.width:,} columns, past the limit of {MAX_CHANNELS:,} "
            "for a signal, whose time runs down the file; read_series takes one series a row"
        )
    if columns is not None:
        keys = checks.one_or_more("columns", columns)
        return [table.column("columns", key) % table.width for key in keys]
    advice = f"pass columns= to choose among {table.describe_columns()}"
    labels = table.named(LABEL_NAMES)
    chosen = [
        c
        for c in range(table.width)
        if not (table.is_index(c) or c in labels or is_time(table.sample, c, table.heading(c)))
    ]
    while len(chosen) > 1 and table.is_unused(chosen[-1]):
        chosen.pop()
    if not chosen:
        raise ValueError(f"{table.rows.source} has no column of values; {advice}")
    for column in chosen:
        if is_text(table.sample, column):
            cell = quoted(cells_of(table.sample, column)[0])
            raise table.rows.error(0, f"{cell} is neither a number nor a time; {advice}", column)
        if len(chosen) > 1 and _may_be_time(table, column, chosen):
            message = f"this column keeps rising, so it may be time; {advice}"
            raise table.rows.error(0, message, column)
    return chosen


def signal_rows(table: Table, channels: list[int], is_live: bool = False) -> Lines:
    """Return the rows. One of empty cells is a moment with no readings, unless it lacks a time."""
    others = set(range(table.width)) - set(channels)
    has_others = any(any(cells_of(table.sample, column)) for column in others)
    return table.rows if has_others else table.with_empty_rows(is_live)


def read_columns(
    table: Table, rows: Lines, channels: list[int], text: Sequence[int] = ()
) -> tuple[Array, list[Words]]:
    """Return some columns of numbers, as (channels, time), and some others as text."""
    distinct = sorted(set(channels))
    skipped = set(range(table.width)) - set(channels)
    numbers, counts, texts = table.parse(rows, text, list(skipped))
    places, count = np.searchsorted(distinct, channels), len(distinct)
    if (counts == count).all():
        return np.ascontiguousarray(numbers.reshape(-1, count).T[places]), texts
    starts = np.cumsum(counts) - counts
    short, long = np.flatnonzero(counts < count), rows_with_extra_values(numbers, counts, count)
    for row in np.union1d(short, long)[:1]:
        amount = "few" if counts[row] < count else "many"
        raise rows.error(row, f"the row has too {amount} cells for {table.width} column(s)")
    return numbers[places[:, None] + starts], texts


def read_signal(
    path: str | os.PathLike[str],
    columns: Column | Sequence[Column] | None = None,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
) -> Array:
    """Read a table with time down its rows, as ``(T,)`` for one channel or ``(C, T)`` for more.

    Rows keep the file's order, and empty cells are NaN. A ``.npy`` file is memory-mapped, and
    already has time as its last axis.

    Parameters
    ----------
    columns : str, int, a sequence of them, or None
        The channels, by heading or by position from 0. None takes every column but those that
        hold times, row numbers or labels.
    path, delimiter, decimal, header, encoding
        As in :func:`read_series`.

    Examples
    --------
    >>> _ = Path("pump.csv").write_text("time,flow,heat\\n0.0,3,20\\n0.5,4,21\\n")
    >>> read_signal("pump.csv").tolist(), read_signal("pump.csv", "heat").tolist()
    ([[3.0, 4.0], [20.0, 21.0]], [20.0, 21.0])
    """
    if Path(path).suffix.lower() == ".npy":
        signal = np.atleast_2d(read_npy(path, 2))
        if columns is not None:
            keys, count = checks.one_or_more("columns", columns), len(signal)
            signal = signal[[checks.count("columns", key, -count, count - 1) for key in keys]]
    else:
        header = wants_header(header, *checks.one_or_more("columns", columns))
        table = Table(read_lines(path, encoding), delimiter, decimal, header)
        channels = find_channels(table, columns)
        signal = read_columns(table, signal_rows(table, channels), channels)[0]
    return signal[0] if len(signal) == 1 else signal
