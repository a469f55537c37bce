"""Reading a recording from a pipe, as it arrives."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._base.errors import InputError
from .._base.types import Array
from .channels import doubt_clock, recording_roles, refuse_infinity
from .clock import Clock, after_midnights, read_clock, warn_of_shared_times
from .layout import HEAD_LINES, FileOptions, Layout, find_layout
from .order import id_values, read_ids, run_starts
from .roles import RoleNames, Roles
from .sources import asked_headings, not_text, unknown_encoding
from .table import Table
from .text import TextTable

_SOURCE = "the input"
_LONGEST_LINE = 1 << 22
_READ_BYTES = 1 << 16


class Chunk(NamedTuple):
    """Consecutive rows that have one id. The fields are those of a `Recording`."""

    values: Array
    times: Array | None
    id: Any
    labels: Array | None
    roles: RoleNames
    unit: float | None


def read_live(
    pipe: Any,
    first_rows: int = 30,
    *,
    columns: Any = None,
    time: Any = "auto",
    id: Any = "auto",
    label: Any = "auto",
    **file_options: Any,
) -> Iterator[Chunk]:
    """Yield the rows of a pipe, in the order in which they arrive, without waiting for more.

    Only at the start does it wait, for `first_rows` rows, from which it finds the layout and the
    roles. Every row above a bad byte or cell is yielded before the error is raised.
    """
    options = FileOptions.of(file_options)
    arrivals = _arrivals(pipe, options.encoding)
    names = asked_headings([columns, time, id, label])
    text, layout, fault = _await_layout(arrivals, options, names, first_rows)
    reader = _Reader(text, layout, options, columns, time=time, id=id, label=label)
    yield from reader.read(text.split("\n", layout.skipped_lines)[-1])
    if fault:
        raise fault
    for text in arrivals:
        yield from reader.read(text)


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
    arrivals: Iterator[str], options: FileOptions, names: set[str], first_rows: int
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
        try:
            layout = find_layout(_SOURCE, text, options, names)
        except InputError:  # More rows may settle it.
            continue
        if text.count("\n") - layout.skipped_lines >= first_rows:
            break
    try:
        return text, find_layout(_SOURCE, text, options, names), fault
    except InputError:
        if fault or not text.strip():
            raise fault or InputError(f"{_SOURCE} ended before any sample") from None
        raise


def _first_roles(
    text: str, layout: Layout, columns: Any, keys: dict[str, Any]
) -> tuple[Table, Roles]:
    """Return the first rows and their roles, judged from those above any bad row."""
    try:
        whole = TextTable(_SOURCE, text, layout)
        whole.refuse_long_rows()
        table, roles = recording_roles(whole, columns, **keys)
        doubt_clock(table, roles)
        read_ids(table, roles)
    except InputError as error:
        if not error.position:
            raise
        lines = text.split("\n")[: layout.skipped_lines + error.position]
        return _first_roles("\n".join(lines), layout, columns, keys)
    return table, roles


class _Reader:
    """Reads each arrival with the layout and the roles of the first."""

    def __init__(
        self, text: str, layout: Layout, options: FileOptions, columns: Any, **keys: Any
    ) -> None:
        table, self._roles = _first_roles(text, layout, columns, keys)
        if self._roles.id:  # Later rows must not take that role away.
            self._roles.given.add("id")
        self._last_time: Any = None
        self._label = self._roles.one_label(table)
        self._first = table
        self._dayfirst = options.dayfirst
        # A quote may first appear later, as in the "" that pandas writes for a lone gap.
        self._layout = layout._replace(skipped_lines=0, quote=layout.quote.replace("\0", '"'))
        self._line = layout.skipped_lines + 1

    def read(self, text: str) -> Iterator[Chunk]:
        """Yield the chunks of some whole lines."""
        try:
            chunks = self._chunks(text)
        except InputError:
            lines = re.findall(".*\n|.+", text)
            if len(lines) < 2:
                raise
            # The rows above the bad one still count. Halving finds them in few steps.
            yield from self.read("".join(lines[: len(lines) // 2]))
            yield from self.read("".join(lines[len(lines) // 2 :]))
            return
        self._line += text.count("\n")
        yield from chunks

    def _chunks(self, text: str) -> list[Chunk]:
        roles = self._roles
        lines = range(self._line, self._line + text.count("\n") + 1)
        table = TextTable(_SOURCE, text, self._layout, lines)
        table.width = self._first.width
        table.headings = self._first.headings
        table.kinds = self._first.kinds
        table.dayfirst = self._dayfirst
        if not text.endswith("\n") and table.height and table.cells.counts[-1] < table.width:
            table.warn(table.height - 1, "the last row is cut short, so it is left out")
            table = table.take(slice(-1))
        table.refuse_long_rows(table.width)
        table = table.without_empty_rows(keeps_gaps=not (roles.time or roles.id))
        if table.height == 0:
            return []
        values = table.numbers(roles.channels)
        refuse_infinity(table, roles, values)
        clock = read_clock(table, roles, False) if roles.time else None
        self._dayfirst = table.dayfirst
        labels = None if self._label is None else table.keys(self._label).values_or_gaps()
        ids = read_ids(table, roles)
        if clock is not None:
            clock = self._follow(table, clock)
        starts = run_starts(ids, table.height)
        id_of_run = id_values(ids, starts)
        return [
            Chunk(
                values=values[:, start:end],
                times=None if clock is None else clock.times[start:end],
                id=None if id_of_run is None else id_of_run[run].item(),
                labels=None if labels is None else labels[start:end],
                roles=roles.names(self._first),
                unit=None if clock is None else clock.unit,
            )
            for run, (start, end) in enumerate(itertools.pairwise([*starts, table.height]))
        ]

    def _follow(self, table: Table, clock: Clock) -> Clock:
        """Return an arrival's clock as it goes on from that of the one before."""
        if self._last_time is None:
            warn_of_shared_times(table, self._roles, clock.times)
        elif clock.times.dtype.kind == "m":
            clock = Clock.of(after_midnights(clock.times, self._last_time))
        self._last_time = clock.times[-1]
        return clock
