"""Arrays, frames and files as recordings: channels in time order, with their times and labels."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import as_channels, check_signal_channels, is_frame, is_instance
from .._base.errors import InputError, option
from .._base.labels import is_quantity
from .._base.types import Array
from . import grid, sensors
from .channels import (
    Plan,
    are_simultaneous,
    doubt_channels,
    doubt_series,
    not_a_recording,
    plan_recordings,
    recording_roles,
    refuse_infinity,
    warn_of_shared_times,
)
from .files import format_of, is_path, open_table, read_npy
from .intervals import Intervals, is_intervals, read_intervals
from .read_options import Column, ReadOptions, is_auto
from .roles import RoleNames, find_roles
from .table import Keys, Table
from .times import Order, Times, group_by_id, read_ids, run_starts, sort_by_time, with_clock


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
    #: Where the channels, the clock and the ids stand in a table, if each channel is a column.
    columns: list[int] | None = None
    time_columns: Sequence[int] = ()
    id_columns: Sequence[int] = ()
    #: Where sensors were put on a grid, the sample that each row of the source belongs to.
    row_samples: Array | None = None
    #: There too, the order of all the rows. `order` then has only each sample's last.
    row_order: Order | None = None

    def sample_of_rows(self) -> Array:
        """Return the position in `values` of each row of the source."""
        if self.row_samples is not None:
            return self.row_samples
        rows = self.order.rows
        return np.arange(self.values.shape[1]) if rows is None else np.argsort(rows)

    def with_labels(self, labels: Keys) -> "Recordings":
        """Return the recordings with labels, given one for each row of the source."""
        rows = self.order.rows
        if rows is not None and self.row_order is not None:
            rows = _labelling_rows(labels, rows, self.row_order, self.sample_of_rows())
        return self._replace(labels=labels if rows is None else labels.take(rows))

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


def _labelling_rows(labels: Keys, last_rows: Array, order: Order, samples: Array) -> Array:
    """Return the row that labels each sample of a grid.

    That is its last row, unless another has a rarer label, which would otherwise vanish there.
    """
    import pandas as pd

    classes = np.where(labels.is_missing, 0, 1 + pd.factorize(labels.codes)[0])
    sizes = np.bincount(classes).astype(float)
    if is_quantity(labels.values(~labels.is_missing)):
        sizes[:] = 1
    sizes[0] = np.inf
    commonness = sizes[classes]

    rows = order.arrange(np.arange(len(classes)))
    starts = run_starts([classes[rows], order.recordings], len(rows))
    is_seen = np.logical_or.reduceat(np.isin(rows, last_rows), starts)
    unseen = rows[np.repeat(~is_seen, np.diff(starts, append=len(rows)))]
    rarer = unseen[commonness[unseen] < commonness[last_rows[samples[unseen]]]]
    # For each sample, the rarest of those comes first, and of equals the latest.
    rarer = rarer[np.argsort(-commonness[rarer], kind="stable")][::-1]
    relabelled, firsts = np.unique(samples[rarer], return_index=True)
    chosen = last_rows.copy()
    chosen[relabelled] = rarer[firsts]
    return chosen


def as_recordings(source: Any, **options: Any) -> list[Recording]:
    """Return the recordings in an array, a frame, a file or a list of those.

    The options are those of `gramfield.windows` that choose columns and describe files.
    """
    return [recording for part in load_recordings(source, **options) for recording in part.split()]


def load_recordings(
    source: Any,
    *,
    usual_columns: Sequence[str] | None = None,
    keep_rows: bool = False,
    **keywords: Any,
) -> list[Recordings]:
    """Return the recordings of each source. In a list, the id defaults to the path or position.

    `usual_columns` stand in for `columns` in any table that has them all. With `keep_rows`, the
    rows of an outer merge are not put on a grid.
    """
    options = ReadOptions.of(keywords)
    intervals = options.label if is_intervals(options.label) else None
    if intervals is not None:
        options = replace(options, label=None)
    if isinstance(source, Iterator):
        source = list(source)
    if is_list(source):
        parts = _load_list(source, options, _Purpose("windows", usual_columns, keep_rows))
    else:
        parts = [_load(source, options, _Purpose("windows", usual_columns, keep_rows))]
    return parts if intervals is None else _with_intervals(parts, intervals, options)


def load_piece(frame: Any, channels: Sequence[str] | None = None, **keywords: Any) -> Recordings:
    """Return a few rows of a recording, as a stream is given them, in the order in which they are.

    They are too few for their values to cast doubt on a column.
    """
    options = ReadOptions.of({"label": None} | keywords)
    table = Table.of_frame(frame, options)
    if options.columns is None and channels is not None and table.is_named:
        options = replace(options, columns=list(channels))
    plan = _plan_piece(table, options)
    return _assemble(plan, plan.table.numbers(plan.roles.channels))


def load_sensor_piece(
    frame: Any, fitted: Sequence[str] | None, seen: Sequence[str], **keywords: Any
) -> tuple[Recordings, Array]:
    """Return a few rows with one sensor each, not yet on a grid, and the channel of each value.

    The channels are those that `columns` names, or the `fitted` ones, or else those `seen` in
    earlier rows and then any new ones.
    """
    options = ReadOptions.of({"label": None} | keywords)
    table = Table.of_frame(frame, options)
    columns, wanted = sensors.split_columns(table, options)
    plan = _plan_piece(table, replace(options, columns=columns))
    table, roles, order = plan
    names = wanted or list(fitted or ())
    if table.height == 0:
        empty = _assemble(plan, np.empty((1, 0)))
        return empty._replace(channels=tuple(names or seen)), np.empty((1, 0), np.intp)
    sensors.prepare_piece(plan, names)
    names = names or list(dict.fromkeys([*seen, *sensors.sensor_names(table, roles)]))
    cells, values = sensors.read_sensors(table, roles, names, {})
    return _assemble(plan, values)._replace(channels=tuple(names)), order.arrange(cells)


def _plan_piece(table: Table, options: ReadOptions) -> Plan:
    table, roles = recording_roles(table, options)
    if table.height == 0:
        order = Order(None, np.zeros(2, np.intp), None, None)
    else:
        order = with_clock(table, roles, group_by_id(table, read_ids(table, roles)), False)
    if not roles.channels:
        raise table.doubt("columns", f"it has no column of values; pass {option('columns')}")
    return Plan(table, roles, order)


def read_signal(
    path: Any,
    columns: Column | Sequence[Column] | None = None,
    *,
    time: Column | Sequence[Column] | None = "auto",
    id: Column | None = "auto",
    label: Column | None = None,
    channel: Column | Sequence[Column] | None = None,
    skip_columns: Sequence[Column] | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    skip_rows: int | None = None,
    dayfirst: bool | None = None,
    na_values: Any = None,
    sheet: int | str | None = None,
) -> Array:
    """Read a table with time down its rows, as `(T,)` for one channel or `(C, T)` for more.

    The rows come in time order if the table has a clock, and gaps are NaN. To keep the times, the
    labels and the channels' names, use `gramfield.windows`.

    Parameters
    ----------
    path : path or frame
        A table or a WAV file. A `.npy` file already has time as its last axis, and is
        memory-mapped if large.
    columns : str, int, a sequence of them, or None
        The channels, by heading or by position from 0. None takes every column but those that
        hold times, row numbers, ids or labels.
    time : "auto", str, int, a sequence of them, or None
        The clock, which may be a date and a time of day. None keeps the order of the rows.
    id : "auto", str, int or None
        A table with several ids is refused, since it holds several recordings. None reads them
        as one.
    label : str, int or None
        A column of labels to leave out, if its heading does not show what it is.
    channel : str, int, a sequence of them, or None
        In a table with one sensor a row, the column that names the sensor. Each name becomes a
        channel, and `columns` may name the column of values, or the sensors to take.
    skip_columns : sequence of int or str, or None
        Columns to leave out.
    delimiter, decimal, header, encoding, skip_rows, dayfirst, na_values, sheet
        As in `read_series`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from gramfield.datasets import read_signal
    >>> _ = Path("pump.csv").write_text("time,flow,heat\\n0.5,4,21\\n0.0,3,20\\n")
    >>> read_signal("pump.csv").tolist()
    [[3.0, 4.0], [20.0, 21.0]]
    >>> read_signal("pump.csv", "heat").tolist()
    [20.0, 21.0]
    """
    options = ReadOptions(
        columns=columns,
        time=time,
        id=id,
        label=label,
        channel=channel,
        skip_columns=skip_columns,
        delimiter=delimiter,
        decimal=decimal,
        header=header,
        encoding=encoding,
        skip_rows=skip_rows,
        dayfirst=dayfirst,
        na_values=na_values,
        sheet=sheet,
    )
    signal = only_signal(_load(path, options, _Purpose("read_signal")))
    return signal[0] if len(signal) == 1 else signal


def only_signal(recordings: Recordings) -> Array:
    """Return the values of a source that must hold one recording."""
    count = len(recordings.order.bounds) - 1
    if count == 1:
        return recordings.values
    ids = list(recordings.roles.id)
    if are_simultaneous(recordings.order) and ids:
        way = f"{option('channel', ids if len(ids) > 1 else ids[0])} to make each a channel"
    else:
        way = f"{option('id', None)} to join them"
    raise InputError(
        f"{recordings.source} holds {count:,} recordings, told apart by their ids. Use "
        f"gramfield.windows or read_series, which keep them apart, or pass read_signal {way}",
        option="id",
    )


def is_list(source: Any) -> bool:
    """Return whether a source is several recordings, and not one or a list of samples."""
    if isinstance(source, Recording) or not isinstance(source, list | tuple) or not source:
        return False
    return is_path(source[0]) or not (source[0] is None or np.isscalar(source[0]))


class _Purpose(NamedTuple):
    """What the recordings are read for."""

    #: "read_signal" returns what is written, in time order, and needs no more of the clock.
    call: str = "windows"
    usual_columns: Sequence[str] | None = None
    keep_rows: bool = False


def _load_list(sources: Any, options: ReadOptions, purpose: _Purpose) -> list[Recordings]:
    parts: list[Recordings] = []
    for number, item in enumerate(sources):
        own = {
            name: _share(name, getattr(options, name), number, len(sources), item)
            for name in ("time", "id", "label")
        }
        intervals = own["label"] if is_intervals(own["label"]) else None
        if intervals is not None:
            own["label"] = None
        part = _load(item, replace(options, **own), purpose, f"recording {number}")
        if part.order.ids is None:
            name = part.source if is_path(item) or isinstance(item, Table) else number
            part = part._replace(order=part.order._replace(ids=np.array([name])))
        if intervals is not None:
            (part,) = _with_intervals([part], intervals, options)
        parts.append(_like(part, parts[0]) if parts else part)
    return parts


def _share(name: str, key: Any, number: int, count: int, item: Any) -> Any:
    """Return one recording's part of an option. Beside a list, labels are given for each."""
    if not _is_values(key) or (name != "label" and _is_table(item)):
        return key
    if len(key) != count:
        raise InputError(f"there are {count} recordings, but {option(name)} has {len(key)} entries")
    entry = key[number] if isinstance(key, list | tuple) else np.asarray(key)[number]
    return entry if _is_values(entry) or is_intervals(entry) else np.array(entry)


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
            columns = part.columns and [part.columns[channel] for channel in order]
            values = part.values[order]
            return part._replace(values=values, channels=first.channels, columns=columns)
    elif len(part.values) == len(first.values):
        return part
    raise InputError(
        f"{part.source} has the channels {part.channels or len(part.values)}, but {first.source} "
        f"has {first.channels or len(first.values)}; pass {option('columns')} to choose among them",
        option="columns",
    )


def _load(
    source: Any, options: ReadOptions, purpose: _Purpose, name: str | None = None
) -> Recordings:
    """Return the recordings of one array, frame or file."""
    if isinstance(source, Recording):
        own_name = name if source.id is None else f"recording {source.id}"
        return _of_recording(source, own_name or "the recording")
    labels = options.label if _is_values(options.label) else None
    if labels is not None:
        options = replace(options, label=None)
    if is_instance(source, "pandas", "Series") and _is_labelled(source):
        source = source.to_frame()
        options = replace(options, columns=0)
    if is_frame(source) or is_path(source):
        source = open_table(source, options)
    if isinstance(source, Table):
        if name and source.source == "the frame":
            source.source = name
        recordings = _of_table(source, options, purpose)
    else:
        recordings = _of_array(source, options, name or "the signal")
    if labels is None:
        return recordings
    rows = recordings.row_samples
    height = recordings.values.shape[1] if rows is None else len(rows)
    return recordings.with_labels(Keys.of(_one_a_sample("label", labels, height)))


def _is_labelled(series: Any) -> bool:
    return series.name is not None or not is_instance(series.index, "pandas", "RangeIndex")


def _of_recording(recording: Recording, source: str) -> Recordings:
    ids = None if recording.id is None else np.array([recording.id])
    clock = None if recording.times is None else Times(recording.times, recording.unit)
    order = Order(None, np.array([0, recording.values.shape[1]]), ids, clock)
    labels = None if recording.labels is None else Keys.of(recording.labels)
    return Recordings(source, recording.values, order, labels, recording.channels, recording.roles)


def _of_table(table: Table, options: ReadOptions, purpose: _Purpose) -> Recordings:
    usual = list(purpose.usual_columns or ()) if options.columns is None else []
    wanted: list[str] = []
    if options.channel is not None:
        columns, wanted = sensors.split_columns(table, options)
        options = replace(options, columns=columns)
    elif usual and set(usual) <= set(table.headings or ()):
        options = replace(options, columns=usual)
    is_order_enough = purpose.call == "read_signal" and options.channel is None
    plan = plan_recordings(table.rectangular(), options, is_order_enough)
    table, roles, order = plan
    doubt_series(table, roles)
    if roles.channel:
        sensors.prepare(plan)
    doubt_channels(plan, purpose.call)
    order = sort_by_time(table, roles, order)
    plan = plan._replace(order=order)
    if roles.channel:
        return _of_sensors(plan, wanted, usual)

    values = table.numbers(roles.channels)
    if purpose.call != "read_signal" and table.text is not None:
        refuse_infinity(table, roles.channels, values)
    recordings = _assemble(plan, values)
    if order.clock is None:
        return recordings
    if not purpose.keep_rows and grid.is_outer_merge(recordings.values, order.clock.times):
        return _on_grid(recordings, grid.merged_sensors(values), values, len(values))
    if purpose.call != "read_signal":
        warn_of_shared_times(table, roles, order.clock.times)
    return recordings


def _assemble(plan: Plan, values: Array) -> Recordings:
    table, roles, order = plan
    label = roles.one_label(table)
    labels = None if label is None else table.keys(label)
    if labels is not None and order.rows is not None:
        labels = labels.take(order.rows)
    if labels is not None and labels.is_missing.all():
        labels = None
    names = roles.names(table)
    channels = tuple(map(str, names.channels)) if table.is_named else None
    places = roles.channels, roles.time, roles.id
    return Recordings(table.source, order.arrange(values), order, labels, channels, names, *places)


def _of_sensors(plan: Plan, wanted: list[str], usual: list[str]) -> Recordings:
    """Return the recordings of a table with one sensor a row."""
    table, roles, _ = plan
    known = sensors.sensor_names(table, roles)
    names = wanted or (usual if usual and set(usual) <= set(known) else known)
    for name in set(names) - set(known):
        listed = ", ".join(map(repr, known[:20]))
        raise table.doubt("columns", f"it has no column or sensor {name!r}; it has {listed}")
    cells, values = sensors.read_sensors(table, roles, names, {})
    rows = _assemble(plan, values)
    renamed = rows.roles._replace(channels=tuple(names))
    rows = rows._replace(channels=tuple(names), roles=renamed)
    return _on_grid(rows, cells, values, len(names))._replace(columns=None)


def _on_grid(recordings: Recordings, cells: Array, values: Array, count: int) -> Recordings:
    """Put sensors on one grid. `cells` has the channel of each of the table's `values`, or -1."""
    order = recordings.order
    assert order.clock is not None
    times, unit = order.clock
    rows = order.arrange(np.arange(values.shape[1]))
    places = []
    samples = []
    row_samples = np.empty(len(rows), np.intp)
    bounds = [0]
    n_unused = 0
    for start, end in itertools.pairwise(order.bounds):
        span = slice(start, end)
        own_grid = grid.Grid.of(count)
        own, _, taken = own_grid.take(
            times[span], cells[:, rows[span]], values[:, rows[span]], final=True
        )
        n_unused += own_grid.n_unused
        if len(taken) == 0:
            taken, own = np.zeros(1, np.intp), np.full((count, 1), np.nan)
        later = np.searchsorted(np.maximum.accumulate(taken), np.arange(end - start))
        row_samples[rows[span]] = bounds[-1] + later.clip(max=len(taken) - 1)
        places.append(start + taken)
        samples.append(own)
        bounds.append(bounds[-1] + len(taken))
    grid.warn_of_last_readings(recordings.source, n_unused)
    chosen = np.concatenate(places)
    on_grid = recordings._replace(
        values=np.concatenate(samples, axis=1),
        order=Order(rows[chosen], np.array(bounds), order.ids, Times(times[chosen], unit)),
        row_samples=row_samples,
        row_order=order,
    )
    check_signal_channels(on_grid.values.shape)
    labels = recordings.labels
    return on_grid if labels is None else on_grid.with_labels(labels.take(np.argsort(rows)))


def _with_intervals(parts: list[Recordings], source: Any, options: ReadOptions) -> list[Recordings]:
    """Give each sample the label of the interval that holds its time, or else its row's number."""
    id_name = " ".join(map(str, parts[0].roles.id))
    intervals = read_intervals(source, options.dayfirst, id_name)
    labelled = [part._replace(labels=_interval_labels(part, intervals)) for part in parts]
    found = (part.labels for part in labelled if part.labels is not None)
    is_marked = (keys.codes if intervals.labels is None else ~keys.is_missing for keys in found)
    if len(intervals.start) and not any(marks.any() for marks in is_marked):
        first = next(parts[0].split())
        times = _times_or_rows(first)
        ids = "" if intervals.ids is None else f" of the id {intervals.ids[0]}"
        raise InputError(
            f"no row lies in an interval: {intervals.source} starts with {intervals.start[0]} to "
            f"{intervals.end[0]}{ids}, and {parts[0].source} with {times[0]} to {times[-1]}"
            + (f" of the id {first.id}" if ids else ""),
            option="label",
        )
    return labelled


def _interval_labels(part: Recordings, intervals: Intervals) -> Keys:
    each = [intervals.label(_times_or_rows(one), one.id, one.unit) for one in part.split()]
    codes = np.concatenate([keys.codes for keys in each])
    return Keys(codes, np.concatenate([keys.is_missing for keys in each]), intervals.labels)


def _times_or_rows(recording: Recording) -> Array:
    return np.arange(recording.values.shape[1]) if recording.times is None else recording.times


def _of_array(signal: Any, options: ReadOptions, source: str) -> Recordings:
    if isinstance(signal, Path):
        if format_of(signal) != ".npy":
            raise not_a_recording(signal, f"that is what {format_of(signal)} files are for")
        source = os.fspath(signal)
        signal = read_npy(signal, 2)
    values = as_channels(signal)
    check_signal_channels(values.shape)
    if options.channel is not None:
        raise InputError(f"an array has no column for {option('channel')}", option="channel")
    if options.na_values is not None:
        gaps = options.gap_numbers()
        values = np.where(np.isin(values, gaps), np.nan, values)
    if options.columns is not None:
        count = len(values)
        keys = checks.one_or_more("columns", options.columns)
        values = values[[checks.count("columns", key, -count, count - 1) for key in keys]]
    length = values.shape[1]
    roles = {"time": options.time, "id": options.id, "label": options.label}
    given = {name: key for name, key in roles.items() if key is not None and not is_auto(key)}
    beside = {name: _one_a_sample(name, key, length) for name, key in given.items()}
    order = Order(None, np.array([0, length]), None, None)
    if beside and length:
        import pandas as pd

        table = Table.of_frame(pd.DataFrame(beside), ReadOptions(dayfirst=options.dayfirst), source)
        found = find_roles(table, **{name: name for name in given})
        order = with_clock(table, found, group_by_id(table, read_ids(table, found)), False)
        order = sort_by_time(table, found, order)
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
