"""Reading a recording from a pipe, as it arrives."""

import codecs
import io
import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._base.errors import InputError, option
from .._base.types import Array
from . import sensors
from .channels import doubt_channels, plan_recordings, refuse_infinity, warn_of_shared_times
from .files import not_text, unknown_encoding
from .grid import LiveGrid, Samples, is_outer_merge, warn_of_last_readings
from .layout import HEAD_LINES, Layout, find_layout, split_rows
from .read_options import ReadOptions
from .recordings import Recording
from .table import Table
from .text import DelimitedText
from .times import Order, Times, after_midnights, id_values, read_ids, run_starts, with_clock

_SOURCE = "the input"
_LONGEST_LINE = 1 << 22
_READ_BYTES = 1 << 16
#: Devices that take turns each write fewer rows than this at a time.
_LONG_RUN = 30


def read_pipe(pipe: Any, first_rows: int = 30, **keywords: Any) -> Iterator[Recording]:
    """Yield consecutive rows of one id, as they arrive, without waiting for more.

    Only at the start does it wait, for `first_rows` rows, from which it finds the layout and the
    roles. Every row above a bad byte or cell is yielded before the error is raised.
    """
    options = ReadOptions.of(keywords)
    arrivals = _arrivals(pipe, options.encoding)
    text, layout, fault = _await_layout(arrivals, options, first_rows)
    reader = _Reader(layout, options, first_rows)
    try:
        yield from reader.feed(text.split("\n", layout.skipped_lines)[-1])
        if fault:
            raise fault
        for text in arrivals:
            yield from reader.feed(text)
        yield from reader.feed("", is_last=True)
    except InputError:
        yield from reader.flush()
        raise
    yield from reader.flush()


def _arrivals(pipe: Any, encoding: str) -> Iterator[str]:
    """Yield the whole lines that have arrived."""
    try:
        # A bad byte becomes a zero, so that the lines before it are not lost with it.
        codecs.register_error("gramfield.zero", lambda error: ("\0", error.end))  # type: ignore[attr-defined]
        decoder = codecs.getincrementaldecoder(encoding)("gramfield.zero")
    except LookupError:
        raise unknown_encoding(encoding) from None
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    rest = ""
    line = 1
    while True:
        data = pipe.read1(_READ_BYTES)
        text = rest + newlines.decode(data, not data).replace("\ufeff", "").replace("\x1a", "")
        text, fault, _ = text.partition("\0")
        lines, ending, rest = text.rpartition("\n")
        if not (data or fault):
            yield text
            return
        yield lines + ending
        line += text.count("\n")
        if fault:
            raise not_text(_SOURCE, encoding, f"line {line}")
        if len(rest) > _LONGEST_LINE:
            raise InputError(f"{_SOURCE} has an endless line; it needs one sample a line")


def _await_layout(
    arrivals: Iterator[str], options: ReadOptions, first_rows: int
) -> tuple[str, Layout, InputError | None]:
    """Return the first text, its layout, and the error that ended the pipe early, if any."""
    text = ""
    fault = None
    while fault is None and text.count("\n") < HEAD_LINES + (options.skip_rows or 0):
        try:
            text += next(arrivals)
        except StopIteration:
            break
        except InputError as error:
            fault = error
        if text.count("\n") < first_rows:
            continue
        try:
            layout = find_layout(_SOURCE, text.encode(), options)
        except InputError:  # More rows may settle it.
            continue
        if text.count("\n") - layout.skipped_lines >= first_rows:
            break
    try:
        return text, find_layout(_SOURCE, text.encode(), options), fault
    except InputError:
        if fault or not text.strip():
            raise fault or InputError(f"{_SOURCE} ended before any sample") from None
        raise


class _Reader:
    """Reads each arrival with the layout and the roles of the first."""

    def __init__(self, layout: Layout, options: ReadOptions, first_rows: int) -> None:
        self._layout = layout
        self._first_rows = first_rows
        self._options = options
        #: The lines of a row whose quoted cell is still open, and the number of the first.
        self._rest = ""
        self._line = layout.skipped_lines + 1
        self._first: Table | None = None
        self._last_time: Any = None
        self._sensor_units: dict[str, Any] = {}
        self._grids: dict[Any, _RecordingGrid] = {}
        #: The grid of the latest row, and whether any id has come back after another.
        self._current: _RecordingGrid | None = None
        self._take_turns = False

    def feed(self, text: str, is_last: bool = False) -> Iterator[Recording]:
        """Yield the rows that some more lines complete."""
        text = self._rest + text
        self._rest = ""
        if self._layout.quote in text and not is_last:
            rows = self._split(text)
            text = "".join(rows[:-1])
            self._rest = rows[-1]
        if text.strip():
            yield from self._read(text)
        else:
            self._line += text.count("\n")

    def _split(self, text: str) -> list[str]:
        """Return the text of each whole row, and then whatever follows the last."""
        lines = io.StringIO(text, newline="\n").readlines()
        # A row whose quote is still open takes in the blank line that is added here.
        records = split_rows(_SOURCE, [*lines, "\n"], self._layout, self._line)
        ends = [record.last_line - self._line + 1 for record in records]
        bounds = [0, *(end for end in ends if end <= len(lines)), len(lines)]
        return ["".join(lines[start:end]) for start, end in itertools.pairwise(bounds)]

    def _read(self, text: str) -> Iterator[Recording]:
        try:
            pieces = self._pieces(text)
        except InputError as error:
            rows = [row for row in self._split(text) if row.strip()]
            # The rows above the bad one still count, unless the roles are what is in doubt.
            is_in_doubt = self._first is None and not error.position
            if len(rows) < 2 or is_in_doubt:
                raise
            above = len("".join(rows[: min(error.position or len(rows) // 2, len(rows) - 1)]))
            yield from self._read(text[:above])
            yield from self._read(text[above:])
            return
        self._line += text.count("\n")
        yield from pieces

    def _pieces(self, text: str) -> list[Recording]:
        rows = DelimitedText(
            _SOURCE, text.encode(), self._layout._replace(skipped_lines=self._line - 1)
        )
        table = Table.of_text(rows, self._options, self._first)
        if not text.endswith("\n") and table.counts[-1] < table.width:
            table = table.without_cut_row()
        if self._first is None:
            self._settle(table)
        roles = self._roles
        table.refuse_long_rows(table.width)
        table = table.without_empty_rows(keeps_gaps=not (roles.time or roles.id))
        if table.height == 0:
            return []
        table.refuse_short_rows([*roles.channels, *roles.time, *roles.id, *roles.channel])
        cells, values = self._values(table)
        labels = None if self._label is None else table.keys(self._label).values_or_gaps()
        ids = read_ids(table, roles)
        clock = self._clock(table)
        self._layout = rows.layout  # A later number may be the first to show the decimal mark.

        starts = run_starts([keys.codes for keys in ids], table.height)
        id_of_run = id_values(ids, starts)
        pieces = []
        for run, (start, end) in enumerate(itertools.pairwise([*starts, table.height])):
            piece = Recording(
                values=values[:, start:end],
                times=None if clock is None else clock.times[start:end],
                labels=None if labels is None else labels[start:end],
                id=None if id_of_run is None else id_of_run[run].item(),
                channels=self._channels,
                rows=None,
                roles=self._names,
                unit=None if clock is None else clock.unit,
            )
            pieces += self._on_grid(piece, None if cells is None else cells[:, start:end])
        return pieces

    def _settle(self, table: Table) -> None:
        """Find the roles from the first rows."""
        options = self._options
        self._wanted: list[str] = []
        if options.channel is not None:
            columns, self._wanted = sensors.split_columns(table, options)
            options = replace(options, columns=columns)
        table.refuse_long_rows(table.width)
        plan = plan_recordings(table, options)
        table, roles, order = plan
        if roles.channel:
            sensors.prepare(plan)
        doubt_channels(plan)
        self._roles = roles
        self._label = roles.one_label(table)
        self._names = roles.names(table)
        if roles.channel:
            names = self._wanted or sensors.sensor_names(table, roles)
            self._names = self._names._replace(channels=tuple(names))
        elif order.clock is not None:
            values = order.arrange(table.numbers(roles.channels))
            if not is_outer_merge(values, order.clock.times):
                warn_of_shared_times(table, roles, order.clock.times)
        is_named = table.is_named or roles.channel
        self._channels = tuple(map(str, self._names.channels)) if is_named else None
        roles.given.add("id")  # Later rows must not take that role away.
        self._first = table

    def _values(self, table: Table) -> tuple[Array | None, Array]:
        """Return each cell's sensor, if each row has one, and its value."""
        roles = self._roles
        if not roles.channel:
            values = table.numbers(roles.channels)
            refuse_infinity(table, roles.channels, values)
            for column, own in zip(roles.channels, values, strict=True):
                if not np.isnan(own).all():  # Bare numbers may not take on a unit later.
                    table.units.setdefault(column, "")
            return None, values
        names = self._names.channels
        cells, values = sensors.read_sensors(table, roles, names, self._sensor_units)
        if not self._wanted and (cells < 0).any():
            message = f"this sensor was not in the first rows; name them all in {option('columns')}"
            raise table.error((cells[0] < 0).argmax(), message, roles.channel[0], "columns")
        return cells, values

    def _clock(self, table: Table) -> Times | None:
        """Return an arrival's times, as they go on from those before."""
        as_they_stand = Order(None, np.array([0, table.height]), None, None)
        clock = with_clock(table, self._roles, as_they_stand, is_order_enough=False).clock
        if clock is None:
            return None
        if self._last_time is not None and clock.times.dtype.kind == "m":
            clock = Times.of(after_midnights(clock.times, self._last_time))
        self._last_time = clock.times[-1]
        return clock

    def _on_grid(self, rows: Recording, cells: Array | None) -> list[Recording]:
        """Return the samples that some rows of one id complete."""
        ended = []
        if rows.id in self._grids:
            self._take_turns |= self._grids[rows.id] is not self._current
        else:
            self._grids[rows.id] = _RecordingGrid(self._first_rows)
            # Where recordings follow one another, the last samples of one need not wait.
            earlier = self._current
            if earlier and not self._take_turns and earlier.n_rows >= _LONG_RUN:
                ended = earlier.finish()
        self._current = self._grids[rows.id]
        return ended + self._current.take(rows, cells)

    def flush(self) -> Iterator[Recording]:
        """Yield the samples that were waiting for more readings."""
        for grid in self._grids.values():
            yield from grid.finish()
        warn_of_last_readings(_SOURCE, sum(each.grid.n_unused for each in self._grids.values()))


class _RecordingGrid:
    """Puts the rows of one id on a grid, if they need one. A sample has its last row's label."""

    def __init__(self, first_rows: int) -> None:
        self.grid = LiveGrid(first_rows)
        #: The latest rows, with the labels of all that may still give a sample.
        self._latest: Recording | None = None
        self._first_row = 0
        self.n_rows = 0

    def take(self, rows: Recording, cells: Array | None) -> list[Recording]:
        """Return the samples that some more rows complete."""
        if rows.times is None:
            return [rows]
        self.n_rows += len(rows.times)
        if cells is None:
            samples = self.grid.take_rows(rows.times, rows.values, final=False)
        else:
            count = len(rows.roles.channels)
            samples = self.grid.take_readings(count, rows.times, cells, rows.values, final=False)
        earlier = None if self._latest is None else self._latest.labels
        if rows.labels is not None and earlier is not None and len(earlier):
            rows = rows._replace(labels=np.concatenate([earlier, rows.labels]))
        self._latest = rows
        return self._as_recordings(samples)

    def finish(self) -> list[Recording]:
        """Return the last samples."""
        return self._as_recordings(self.grid.finish())

    def _as_recordings(self, samples: Samples | None) -> list[Recording]:
        rows = self._latest
        if rows is None or samples is None or len(samples.times) == 0:
            return []
        found = rows._replace(values=samples.values, times=samples.times)
        if rows.labels is None:
            return [found]
        labels = rows.labels[samples.rows - self._first_row]
        first_waiting = self.grid.first_waiting_row
        self._latest = rows._replace(labels=rows.labels[first_waiting - self._first_row :])
        self._first_row = first_waiting
        return [found._replace(labels=labels)]
