"""How a file is written: the caller's options, and what its first lines show."""

import csv
import itertools
import re
from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

from .._base import checks
from .._base.errors import InputError, option
from .header import Head, Row, find_start, lower_part
from .marks import find_decimal, find_delimiter, find_quote

#: The layout is judged from this many lines, which is more than instruments put above their data.
HEAD_LINES = 150
#: Of long lines, a few are enough once they pass this size.
_FEWEST_LINES = 8
_HEAD_CHARACTERS = 1 << 13
_QUOTED_CELL = re.compile(r'"(?<![^,;|\s]")[^"]*(?:""[^"]*)*"')


@dataclass(frozen=True)
class FileOptions:
    """How a file is written, as far as the caller says. `read_series` describes the options."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    dayfirst: bool | None = None
    na_values: Any = None
    sheet: Any = None
    channel: Any = None

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """Check options that were given by keyword."""
        names = [field.name for field in fields(cls)]
        for name in options:
            if name not in names:
                raise TypeError(f"there is no option {name!r}; a file takes {', '.join(names)}")
        return cls(**options)

    def __post_init__(self) -> None:
        mark = self.delimiter
        is_mark = isinstance(mark, str) and len(mark) == 1 and mark.isascii()
        if mark is not None and (not is_mark or mark in "\0\r\n\"'"):
            raise ValueError(f"{option('delimiter')} must be one ASCII character, got {mark!r}")
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, (".", ","))
        if self.header is not None:
            checks.flag("header", self.header)
        if self.skip_rows is not None:
            checks.count("skip_rows", self.skip_rows, least=0)
        if self.dayfirst is not None:
            checks.flag("dayfirst", self.dayfirst)


class Layout(NamedTuple):
    """How the rows of a text are written."""

    delimiter: str = ","
    quote: str = '"'
    #: None where no number has shown it yet.
    decimal: str | None = "."
    #: The lines above the data.
    skipped_lines: int = 0
    headings: list[str] | None = None
    date_columns: tuple[int, ...] = ()
    #: Whether a semicolon ends each row, though it is not the delimiter.
    has_terminator: bool = False


def find_layout(source: str, text: str, options: FileOptions, names: Collection[str]) -> Layout:
    """Return a text's layout. The caller has asked for the headings `names`, in lower case."""
    skipped = options.skip_rows or 0
    lines = _first_lines(text, skipped)
    # A quoted cell may hold any mark, and line breaks too, so a plain number stands in for it.
    masked = _QUOTED_CELL.sub("0", "".join(lines)).split("\n")
    filled = [line for line in masked if line.strip(' \t,;|"')]
    if not filled:
        raise InputError(f"{source} is empty" + (f" after line {skipped}" if skipped else ""))
    data = lower_part(filled)
    has_terminator = options.delimiter != ";" and all(map(_is_terminated, data))
    if has_terminator:
        lines = [line.rstrip(";\n") + "\n" for line in lines]
        data = [line.rstrip(";") for line in data]
    delimiter = options.delimiter or find_delimiter(source, lines, data, options.decimal)
    quote = find_quote("".join(lines), text, delimiter)
    rows, first_lines = _split(source, lines, delimiter, quote)

    head = Head(source, rows, is_spaced=delimiter == " ")
    has_header = True if names and options.header is None else options.header
    start, headings = find_start(head, has_header, names, has_titles=options.skip_rows is None)
    return Layout(
        delimiter=delimiter,
        quote=quote,
        decimal=options.decimal or find_decimal(source, rows[start:], delimiter),
        skipped_lines=skipped + first_lines[start],
        headings=headings,
        date_columns=tuple(head.date_columns),
        has_terminator=has_terminator,
    )


def _first_lines(text: str, skipped: int) -> list[str]:
    lines = []
    size = 0
    for match in itertools.islice(re.finditer(".*\n|.+", text), skipped, skipped + HEAD_LINES):
        lines.append(match[0])
        size += len(match[0])
        if size > _HEAD_CHARACTERS and len(lines) >= _FEWEST_LINES:
            break
    return lines


def _is_terminated(line: str) -> bool:
    return line.endswith(";") and line.count(";") == 1


def _split(
    source: str, lines: list[str], delimiter: str, quote: str
) -> tuple[list[Row], list[int]]:
    """Return the rows that are not blank, and the line on which each starts, counted from 0."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    rows = []
    starts = []
    line = 0
    try:
        for row in reader:
            if len(row) > 1 or lines[line].strip():
                rows.append(list(map(str.strip, row)))
                starts.append(line)
            line = reader.line_num
    except csv.Error as error:
        raise InputError(f"{source} is not a table: {error}") from None
    if not rows:
        raise InputError(f"{source} is empty")
    return rows, starts
