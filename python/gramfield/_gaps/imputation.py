"""`impute`, which gives back the kind of thing that it was given."""

import os
from typing import Any

import numpy as np

from .._base import checks
from .._base.arrays import as_channels, check_signal_channels, is_frame, is_instance, to_floats
from .._base.errors import InputError, option, warn_caller
from .._base.types import Array
from .._signals.clock import as_span
from .._tables.files import read_frame
from .._tables.inputs import is_table
from .._tables.read_options import ReadOptions
from .._tables.recordings import Recordings, load_recordings
from .filling import Filler
from .rewriting import cells, with_columns, with_skipped_rows

#: An array with this many channels for each sample lies on its side, whatever its values.
_SIDEWAYS = 10

#: The reading options that still matter once a file has become a frame.
_FRAME_OPTIONS = ("columns", "time", "id", "label", "channel", "skip_columns", "dayfirst")


def impute(
    recording: Any,
    *,
    columns: Any = None,
    time: Any = "auto",
    id: Any = "auto",
    max_gap: Any = None,
    add_rows: bool = False,
    n_jobs: int | None = None,
    **options: Any,
) -> Any:
    """Return a copy of a recording with its gaps filled.

    A gap takes the course that its channel took in the stretches most like it, and follows the
    channels that went on meanwhile. Each of those sources counts for as much as it earns on known
    samples. Where neither helps, that comes to a straight line by the clock. Known samples stay
    exactly as they were.

    Parameters
    ----------
    recording : array of shape (T,) or (C, T), frame, pandas Series or path
        The samples, with NaN or an empty cell for those that are missing. A frame or a file has
        time down its rows. A list of frames or files gives a list.
    columns : column or list of columns, optional
        The channels to fill, and to fill from. By default, they are those that `windows` reads.
    time, id : column, default "auto"
        The clock, and the column that tells recordings apart, as in `windows`. Each recording is
        filled from itself alone. Beside an array, they hold a value for each sample.
    max_gap : int or duration, optional
        A gap of more samples than this, or of more time, such as "2h", stays empty. Rows that the
        clock skips count towards its length.
    add_rows : bool, default False
        Whether a frame also gets the rows that its clock skips. They have their time, their ids
        and the filled channels, and are otherwise empty.
    n_jobs : int or None, default None
        The most threads to use. None means every core. The result does not depend on it.
    **options
        `channel`, `na_values`, `sheet` and the other options of `datasets.read_signal`.

    Returns
    -------
    array, frame or Series
        An array gives an array, in the same floating-point type or else in double precision. A
        frame gives a frame of the same kind, with the same rows, order, index and other columns.
        A file gives a pandas frame.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> truth = np.sin(np.arange(2000) / 10)
    >>> x = truth.copy()
    >>> x[900:1000] = np.nan
    >>> bool(abs(gf.impute(x) - truth).max() < 0.01)
    True
    """
    options = {"columns": columns, "time": time, "id": id, "label": None} | options
    ReadOptions.of(options)
    add_rows = checks.flag("add_rows", add_rows)
    longest = None if max_gap is None else as_span("max_gap", max_gap, least=0)
    filler = Filler(longest, checks.threads(n_jobs))
    if is_instance(recording, "pandas", "Series"):
        options |= {"columns": 0}
        filled = _impute_table(recording.to_frame(), options, filler, add_rows)
        return filled.iloc[:, 0].rename(recording.name)
    if is_table(recording) and isinstance(recording, list | tuple):
        return [_impute_table(table, options, filler, add_rows) for table in recording]
    if is_table(recording):
        return _impute_table(recording, options, filler, add_rows)
    if add_rows:
        message = "needs a frame or a file, since an array has no place for the times of new rows"
        raise InputError(f"{option('add_rows')} {message}", option="add_rows")
    return _impute_array(recording, options, filler)


def _impute_array(signal: Any, options: dict[str, Any], filler: Filler) -> Array:
    channels = as_channels(signal)
    check_signal_channels(channels.shape)
    (read,) = load_recordings(channels, **options)
    if read.order.clock is None:
        _refuse_sideways(channels)
    values = _by_row(read, [filler.fill(recording) for recording in read.split()])

    dtype = channels.dtype if channels.dtype.kind == "f" else np.dtype(np.float64)
    filled = np.ma.filled(channels.astype(dtype, order="C", subok=np.ma.isMA(channels)), np.nan)
    largest = min(np.finfo(dtype).max, np.finfo(np.float64).max)
    columns = options["columns"]
    numbers = range(len(channels)) if columns is None else checks.one_or_more("columns", columns)
    for number, estimates in zip(numbers, values, strict=True):
        is_missing = np.isnan(filled[number])
        if is_missing.size and is_missing.all() and filler.max_gap is None:
            message = f"channel {number} has no known sample to fill its gaps from"
            raise InputError(message, channel=number)
        filled[number, is_missing] = np.clip(estimates[is_missing], -largest, largest)
    _warn_of_empty_channels(read, filler)
    return filled[0] if np.ndim(signal) == 1 else filled


def _refuse_sideways(channels: Array) -> None:
    """Refuse more channels than samples, where the values run on from channel to channel."""
    count, length = channels.shape
    if not 0 < length < count:
        return
    if count < _SIDEWAYS * length:
        values = np.asarray(to_floats(channels), np.float64)
        with np.errstate(all="ignore"):
            steps = [abs(np.diff(values, axis=axis)) for axis in (0, 1)]
            across, along = (np.nansum(each) / np.isfinite(each).sum() for each in steps)
        if not across < 0.9 * along:  # In pure noise they are level, and then no harm is done.
            return
    raise InputError(
        f"the signal has {count:,} channels of {length:,} samples. Time is the last axis of an "
        "array: if it runs down the rows, pass the transpose, and otherwise a frame with a column "
        "for each channel"
    )


def _impute_table(table: Any, options: dict[str, Any], filler: Filler, add_rows: bool) -> Any:
    if isinstance(table, str | os.PathLike):
        frame = read_frame(table, **options)
        options = {name: value for name, value in options.items() if name in _FRAME_OPTIONS}
        return _impute_frame(frame, options, filler, add_rows)
    if is_instance(table, "polars", "LazyFrame"):
        return _impute_frame(table.collect(), options, filler, add_rows).lazy()
    if not is_frame(table):
        raise TypeError(f"expected an array, a frame or a path, got {type(table).__name__}")
    return _impute_frame(table, options, filler, add_rows)


def _impute_frame(frame: Any, options: dict[str, Any], filler: Filler, add_rows: bool) -> Any:
    if len(frame) == 0:
        return with_columns(frame, {})
    if options.get("channel") is not None:
        return _impute_sensor_rows(frame, options, filler, add_rows)
    read = _read(frame, options)
    if add_rows:
        frame = with_skipped_rows(frame, read)
        read = _read(frame, options)
    return _with_filled(frame, read, [filler.fill(recording) for recording in read.split()], filler)


def _impute_sensor_rows(frame: Any, options: dict[str, Any], filler: Filler, add_rows: bool) -> Any:
    """Fill a table in which each row holds one sensor's reading."""
    id_columns = _read(frame, options).id_columns
    as_ids = options | {"id": [*id_columns, options["channel"]], "channel": None}
    if add_rows:
        frame = with_skipped_rows(frame, _read(frame, as_ids))
    read = _read(frame, as_ids)
    sensors = list(read.split())
    first_rows = [0 if sensor.rows is None else int(sensor.rows[0]) for sensor in sensors]
    devices: dict[tuple[Any, ...], list[int]] = {}
    for number, ids in enumerate(cells(frame, first_rows, id_columns)):
        devices.setdefault(ids, []).append(number)
    filled: dict[int, Array] = {}
    for numbers in devices.values():
        values = filler.fill_sensors([sensors[number] for number in numbers])
        filled.update(zip(numbers, values, strict=True))
    return _with_filled(frame, read, [filled[number] for number in sorted(filled)], filler)


def _read(frame: Any, options: dict[str, Any]) -> Recordings:
    return load_recordings(frame, keep_rows=True, **options)[0]


def _with_filled(frame: Any, read: Recordings, filled: list[Array], filler: Filler) -> Any:
    """Return a frame with the filled values of its recordings, in the columns that had gaps."""
    _warn_of_empty_channels(read, filler)
    columns = zip(read.columns or (), read.values, _by_row(read, filled), strict=True)
    return with_columns(frame, {place: new for place, old, new in columns if np.isnan(old).any()})


def _by_row(read: Recordings, filled: list[Array]) -> Array:
    """Return the recordings' values as (channels, rows), in the order of their source."""
    values = filled[0] if len(filled) == 1 else np.concatenate(filled, axis=1)
    return values if read.order.rows is None else values[:, read.sample_of_rows()]


def _warn_of_empty_channels(read: Recordings, filler: Filler) -> None:
    if filler.max_gap is not None or read.values.size == 0:
        return
    for recording in read.split():
        is_empty = np.isnan(to_floats(recording.values)).all(axis=1)
        if is_empty.any():
            number = int(is_empty.argmax())
            name = number if read.channels is None else read.channels[number]
            where = "" if recording.id is None else f" in recording {recording.id!r}"
            warn_caller(f"channel {name!r} has no known sample{where}, so it stays empty")
            return
