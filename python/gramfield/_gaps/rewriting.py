"""Writing filled columns and added rows into a frame of the caller's own kind."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from .._base.arrays import is_instance
from .._base.errors import InputError, option
from .._base.types import Array
from .._signals.clock import as_ticks
from .._tables.recordings import Recordings
from .slots import skipped_times


def cells(frame: Any, rows: list[int], positions: Sequence[int]) -> list[tuple[Any, ...]]:
    """Return, for each of some rows, its values in the columns at some positions."""
    return [tuple(row[position] for position in positions) for row in _flatten(frame)[rows].rows()]


def with_columns(frame: Any, columns: dict[int, Array]) -> Any:
    """Return a copy of a frame with other values in the columns at some positions."""
    table = _flatten(frame)
    replacements = []
    for position, values in columns.items():
        name = table.columns[position]
        dtype = nw.Float32 if table[name].dtype == nw.Float32 else nw.Float64
        column = nw.new_series(name, values, backend=table.implementation)
        replacements.append(column.cast(dtype).fill_nan(None))
    return _restore(table.with_columns(replacements), frame)


def with_skipped_rows(frame: Any, read: Recordings) -> Any:
    """Return a frame with an empty row for each slot that a recording's clock skips.

    Such a row has its time and its ids. The rows that were there keep their order.
    """
    if read.order.clock is None or len(read.time_columns) != 1:
        found = "is spread over several" if len(read.time_columns) > 1 else "was not found"
        raise InputError(
            f"{option('add_rows')} needs the clock in one column, but it {found}. Name such a "
            f"column in {option('time')}",
            option="add_rows",
        )
    table = _flatten(frame)
    n_rows = len(table)
    clock = table[table.columns[read.time_columns[0]]]
    times, is_as_written = _as_written(clock, read.order.clock.times[read.sample_of_rows()])
    zone = getattr(clock.dtype, "time_zone", None)

    # For each row of the result: the row that it is or follows, its rank in the order, its time.
    parts = [(np.arange(n_rows), np.arange(n_rows), times)]
    for recording in read.split():
        rows = np.arange(n_rows) if recording.rows is None else recording.rows
        before, shares, later = skipped_times(times[rows], zone)
        ranks = rows[before] + shares * (rows[before + 1] - rows[before])
        parts.append((rows[before], ranks, later))
    sources, ranks, all_times = map(np.concatenate, zip(*parts, strict=True))
    if len(sources) == n_rows:
        return frame
    is_by_time = (times[1:] >= times[:-1]).all()
    order = np.lexsort([ranks, all_times] if is_by_time else [ranks])

    table = table[sources[order]]
    is_old = nw.new_series("is_old", order < n_rows, backend=table.implementation)
    kept = {table.columns[position] for position in [*read.time_columns, *read.id_columns]}
    emptied = [
        nw.when(is_old).then(nw.col(name)).alias(name) for name in table.columns if name not in kept
    ]
    clock = _clock_column(clock, all_times[order], is_as_written)
    return _restore(table.with_columns(*emptied, clock), frame, renumbers=_is_numbered(frame, read))


def _as_written(clock: nw.Series[Any], times: Array) -> tuple[Array, bool]:
    """Return the rows' times in the terms of their column, and whether such times fit into it.

    They do not where the column spells out dates, in text or in digits such as 20250131.
    """
    if not clock.dtype.is_numeric():
        return times, clock.dtype.is_temporal()
    numbers = clock.to_numpy()
    steps = np.diff(as_ticks(times)).astype(float)
    written = np.diff(numbers.astype(float))
    is_proportional = np.allclose(steps * abs(written).sum(), written * abs(steps).sum(), 0.01)
    # Digits that happen to run evenly would still go wrong at the end of an hour or a month.
    is_spelt = times.dtype.kind == "M" and str(numbers[0]).startswith(str(times[0])[:4])
    return (numbers, True) if is_proportional and not is_spelt else (times, False)


def _clock_column(clock: nw.Series[Any], times: Array, is_as_written: bool) -> nw.Series[Any]:
    """Return times as a column like `clock`. Dates are in UTC if that has a time zone."""
    if times.dtype.kind in "Mm" and np.datetime_data(times.dtype)[0] != "ns":
        times = times.astype(f"{times.dtype.kind}8[us]")  # Polars has no coarse units.
    column = nw.new_series(clock.name, times, backend=clock.implementation)
    zone = getattr(clock.dtype, "time_zone", None)
    if zone:
        column = column.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return column.cast(clock.dtype) if is_as_written else column


def _is_numbered(frame: Any, read: Recordings) -> bool:
    """Return whether a frame has an index that holds neither its clock nor its ids."""
    keys = [*read.time_columns, *read.id_columns]
    return isinstance(frame, pd.DataFrame) and max(keys) < frame.shape[1]


def _flatten(frame: Any) -> nw.DataFrame[Any]:
    """Return any frame as one of narwhals. The levels of an index follow the other columns."""
    if isinstance(frame, pd.DataFrame):
        # Headings may repeat, or be no text.
        levels = frame.index.set_names([None] * frame.index.nlevels).to_frame(index=False)
        parts = [frame.reset_index(drop=True), levels]
        frame = pd.concat(parts, axis=1, ignore_index=True).rename(columns=str)
    elif is_instance(frame, "pyarrow", "RecordBatch"):
        import pyarrow as pa

        frame = pa.Table.from_batches([frame])
    return nw.from_native(frame, eager_only=True)


def _restore(table: nw.DataFrame[Any], like: Any, renumbers: bool = False) -> Any:
    """Return a flattened table as the kind of frame that it came from."""
    frame = table.to_native()
    if is_instance(like, "pyarrow", "RecordBatch"):
        columns = [column.combine_chunks() for column in frame.columns]
        return type(like).from_arrays(columns, schema=frame.schema)
    if not isinstance(like, pd.DataFrame):
        return frame
    width = like.shape[1]
    if len(frame) == len(like):
        index = like.index
    elif renumbers and like.index.dtype.kind in "iu":
        index = pd.RangeIndex(len(frame))
    else:
        index = frame.set_index(list(frame.columns[width:])).index.set_names(like.index.names)
    # pandas has three families of types, and a rewritten column goes back to its own.
    dtypes = {str(k): dtype for k, dtype in enumerate(like.dtypes) if dtype.kind in "fMm"}
    frame = frame.iloc[:, :width].astype(dtypes).set_axis(like.columns, axis=1).set_axis(index)
    frame.attrs = like.attrs
    return frame
