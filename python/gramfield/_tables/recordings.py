"""Arrays, frames and files as recordings: channels in time order, with their times and labels."""

import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import as_channels, is_frame, is_instance
from .._base.errors import InputError, option
from .._base.limits import check_signal_channels
from .._base.types import Array
from .channels import doubt_clock, doubt_series, not_a_recording, recording_roles, refuse_infinity
from .clock import Clock, warn_of_shared_times
from .frames import FrameTable
from .layout import FileOptions
from .order import Order, find_order, read_ids
from .roles import RoleNames, find_roles, is_auto
from .sources import format_of, is_path, open_source, read_npy
from .table import Keys, Table


class Recording(NamedTuple):
    """One run of samples, in time order."""

    #: (channels, time).
    values: Array
    #: Each sample's time, as NumPy's dates (in UTC) or durations, or as numbers.
    times: Array | None
    #: Each sample's label. Missing ones are NaN among numbers, and otherwise None.
    labels: Array | None
    id: Any
    channels: tuple[str, ...] | None
    #: Each sample's row in its source, or None if the recording is the whole source as it stands.
    rows: Array | None
    roles: RoleNames
    #: The seconds in one unit of `times`, if they measure time.
    unit: float | None


class Recordings(NamedTuple):
    """The recordings of one source, end to end."""

    source: str
    values: Array
    order: Order
    labels: Keys | None
    channels: tuple[str, ...] | None
    roles: RoleNames
    columns: list[int] | None = None
    time_columns: Sequence[int] = ()
    id_columns: Sequence[int] = ()

    def sample_of_rows(self) -> Array:
        """Return the position in `values` of each row of the source."""
        rows = self.order.rows
        return np.arange(self.values.shape[1]) if rows is None else np.argsort(rows)

    def split(self) -> Iterator[Recording]:
        """Yield each recording, as views."""
        rows, bounds, ids, clock = self.order
        if rows is None and len(bounds) > 2:
            rows = np.arange(bounds[-1])
        labels = None if self.labels is None else self.labels.values_or_gaps()
        for number in range(len(bounds) - 1):
            span = slice(bounds[number], bounds[number + 1])
            yield Recording(
                values=self.values[:, span],
                times=None if clock is None else clock.times[span],
                labels=None if labels is None else labels[span],
                id=None if ids is None else ids[number : number + 1].tolist()[0],
                channels=self.channels,
                rows=None if rows is None else rows[span],
                roles=self.roles,
                unit=None if clock is None else clock.unit,
            )


def as_recordings(source: Any, **options: Any) -> list[Recording]:
    """Return the recordings in an array, a frame, a file or a list of those.

    The options are those of `gramfield.windows` that choose columns and describe files.
    """
    return [recording for part in load_recordings(source, **options) for recording in part.split()]


def load_recordings(
    source: Any,
    *,
    columns: Any = None,
    time: Any = "auto",
    id: Any = "auto",
    label: Any = "auto",
    skip_columns: Any = None,
    usual_columns: Sequence[str] | None = None,
    keep_rows: bool = False,
    **file_options: Any,
) -> list[Recordings]:
    """Return the recordings of each source. In a list, the id defaults to the path or position.

    `usual_columns` stand in for `columns` in any table that has them all.
    """
    FileOptions.of(file_options)
    if isinstance(source, Iterator):
        source = list(source)
    roles = {"time": time, "id": id, "label": label}
    if skip_columns is not None and np.size(skip_columns):
        roles["skip_columns"] = skip_columns
    if not is_list(source):
        return [load_source(source, columns, roles, file_options, usual_columns=usual_columns)]
    parts: list[Recordings] = []
    for number, item in enumerate(source):
        own = {name: _share(name, key, number, len(source), item) for name, key in roles.items()}
        part = load_source(
            item, columns, own, file_options, f"recording {number}", usual_columns=usual_columns
        )
        if part.order.ids is None:
            name = part.source if is_path(item) or isinstance(item, Table) else number
            part = part._replace(order=part.order._replace(ids=np.array([name])))
        parts.append(_like(part, parts[0]) if parts else part)
    return parts


def load_piece(frame: Any, channels: Sequence[str] | None = None, **options: Any) -> Recordings:
    """Return a few rows of a recording, as a stream is given them."""
    table = FrameTable(frame)
    columns = list(channels) if channels is not None and table.is_named else None
    roles = {"time": "auto", "id": "auto", "label": None} | options
    return load_source(table, columns, roles, {}, is_piece=True)


def is_list(source: Any) -> bool:
    """Return whether a source is several recordings, and not one or a list of samples."""
    if isinstance(source, Recording) or not isinstance(source, list | tuple) or not source:
        return False
    return is_path(source[0]) or not (source[0] is None or np.isscalar(source[0]))


def _share(name: str, key: Any, number: int, count: int, item: Any) -> Any:
    """Return one recording's part of an option. Beside a list, labels are given for each."""
    if not _is_values(key) or (name != "label" and _is_table(item)):
        return key
    if len(key) != count:
        raise InputError(f"there are {count} recordings, but {option(name)} has {len(key)} entries")
    entry = key[number] if isinstance(key, list | tuple) else np.asarray(key)[number]
    return entry if _is_values(entry) else np.array(entry)


def _is_values(key: Any) -> bool:
    """Return whether an option holds values, and does not name one column."""
    is_array = hasattr(key, "__array__") and not isinstance(key, np.generic)
    return is_array or isinstance(key, list | tuple | range)


def _is_table(source: Any) -> bool:
    is_file = is_path(source) and format_of(Path(source)) != ".npy"
    return is_file or is_frame(source) or isinstance(source, Table)


def _like(part: Recordings, first: Recordings) -> Recordings:
    """Return recordings with their channels in the order of the first's."""
    if part.channels and first.channels and part.channels != first.channels:
        if sorted(part.channels) == sorted(first.channels):
            order = [part.channels.index(name) for name in first.channels]
            return part._replace(values=part.values[order], channels=first.channels)
    elif len(part.values) == len(first.values):
        return part
    raise InputError(
        f"{part.source} has the channels {part.channels or len(part.values)}, but {first.source} "
        f"has {first.channels or len(first.values)}; pass {option('columns')} to choose among them",
        option="columns",
    )


def load_source(
    source: Any,
    columns: Any,
    roles: dict[str, Any],
    file_options: dict[str, Any],
    name: str | None = None,
    is_order_enough: bool = False,
    is_piece: bool = False,
    usual_columns: Sequence[str] | None = None,
) -> Recordings:
    """Return the recordings of one array, frame or file. `roles` has `time`, `id` and `label`.

    `is_piece` says that the source may be only a few rows of a recording, as a stream is given.
    """
    if isinstance(source, Recording):
        own_name = name if source.id is None else f"recording {source.id}"
        return _of_recording(source, own_name or "the recording")
    labels = roles["label"] if _is_values(roles["label"]) else None
    if labels is not None:
        roles = roles | {"label": None}
    if is_instance(source, "pandas", "Series") and _is_labelled(source):
        source = source.to_frame()
        columns = 0
    if is_frame(source) or is_path(source) or isinstance(source, Table):
        source = open_source(source, columns, *roles.values(), **file_options)
    if isinstance(source, Table):
        if name and source.source == "the frame":
            source.source = name
        if columns is None and usual_columns and set(usual_columns) <= set(source.headings or ()):
            columns = list(usual_columns)
        recordings = _of_table(source, columns, roles, is_order_enough, is_piece)
    else:
        recordings = _of_array(source, columns, roles, name or "the signal")
    if labels is None:
        return recordings
    keys = Keys.of(_one_a_sample("label", labels, recordings.values.shape[1]))
    rows = recordings.order.rows
    return recordings._replace(labels=keys if rows is None else keys.take(rows))


def _is_labelled(series: Any) -> bool:
    return series.name is not None or not is_instance(series.index, "pandas", "RangeIndex")


def _of_recording(recording: Recording, source: str) -> Recordings:
    ids = None if recording.id is None else np.array([recording.id])
    clock = None if recording.times is None else Clock(recording.times, recording.unit)
    order = Order(None, np.array([0, recording.values.shape[1]]), ids, clock)
    labels = None if recording.labels is None else Keys.of(recording.labels)
    return Recordings(source, recording.values, order, labels, recording.channels, recording.roles)


def _of_table(
    table: Table, columns: Any, options: dict[str, Any], is_order_enough: bool, is_piece: bool
) -> Recordings:
    table, roles = recording_roles(table.rectangular(), columns, **options)
    if not is_piece:
        doubt_series(table, roles)
    values = table.numbers(roles.channels)
    if table.is_file and not is_order_enough:  # `read_signal` returns whatever is written.
        refuse_infinity(table, roles, values)
    doubt_clock(table, roles)
    label = roles.one_label(table)
    ids = read_ids(table, roles)
    order = find_order(table, roles, ids, is_order_enough)
    if "id" not in roles.given and len(order.bounds) > 2:
        _doubt_ids(table, roles.id, ids, len(order.bounds) - 1)
    if order.clock is not None and not is_order_enough:
        warn_of_shared_times(table, roles, order.clock.times)
    labels = None if label is None else table.keys(label)
    if labels is not None and order.rows is not None:
        labels = labels.take(order.rows)
    if labels is not None and labels.is_missing.all():
        labels = None
    names = roles.names(table)
    channels = tuple(map(str, names.channels)) if table.is_named else None
    places = roles.channels, roles.time, roles.id
    return Recordings(table.source, order.arrange(values), order, labels, channels, names, *places)


def _doubt_ids(table: Table, columns: list[int], ids: list[Keys], count: int) -> None:
    """Ask which column tells the recordings apart, since that decides what folds keep together."""
    varies = [(keys.codes != keys.codes[0]).any() for keys in ids]
    names = [table.name(column) for column in itertools.compress(columns, varies)]
    if len(names) > 1:
        raise table.doubt(
            "id",
            f"several columns are named like ids; pass one, as in {option('id', names[0])}, or "
            f"{option('id', names)} if a recording is each combination of them",
        )
    if 2 * count > table.height:
        raise table.doubt(
            "id",
            f"as an id, the column {names[0]!r} gives most rows a recording of their own; pass "
            f"{option('id', None)}, or name it in {option('columns')} if it is a channel",
        )


def _of_array(signal: Any, columns: Any, options: dict[str, Any], source: str) -> Recordings:
    if isinstance(signal, Path):
        if format_of(signal) != ".npy":
            raise not_a_recording(signal, f"that is what {format_of(signal)} files are for")
        source = os.fspath(signal)
        signal = read_npy(signal, 2)
    values = as_channels(signal)
    check_signal_channels(values.shape)
    if columns is not None:
        count = len(values)
        keys = checks.one_or_more("columns", columns)
        values = values[[checks.count("columns", key, -count, count - 1) for key in keys]]
    length = values.shape[1]
    given = {name: key for name, key in options.items() if key is not None and not is_auto(key)}
    order = Order(None, np.array([0, length]), None, None)
    if given:
        import pandas as pd

        beside = {name: _one_a_sample(name, key, length) for name, key in given.items()}
        table = FrameTable(pd.DataFrame(beside), source)
        roles = find_roles(table, **{name: name for name in given})
        order = find_order(table, roles, read_ids(table, roles), False)
    names = RoleNames(channels=tuple(range(len(values))))
    return Recordings(source, order.arrange(values), order, None, None, names)


def _one_a_sample(name: str, values: Any, length: int) -> Array:
    if not _is_values(values):
        raise InputError(
            f"an array has no columns, so {option(name)} needs a value a sample, got {values!r}",
            option=name,
        )
    array = np.asarray(values)
    if array.dtype.kind == "U" and isinstance(values, list | tuple):
        array = np.array(values, object)  # Otherwise NumPy turns a NaN among words into "nan".
    if array.shape not in ((), (length,)):
        found = f"{option(name)} has the shape {array.shape}"
        raise InputError(f"the signal has {length:,} samples, but {found}", option=name)
    return np.broadcast_to(array, length)


def only_signal(recordings: Recordings) -> Array:
    """Return the values of a source that must hold one recording."""
    count = len(recordings.order.bounds) - 1
    if count > 1:
        raise InputError(
            f"{recordings.source} holds {count:,} recordings, told apart by their ids. Use "
            "gramfield.windows or read_series, which keep them apart, or pass "
            f"{option('id', None)} to read_signal to join them",
            option="id",
        )
    return recordings.values
