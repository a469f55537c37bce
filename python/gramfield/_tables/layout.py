"""Finding where a file's data starts, and its header, from its first lines."""

import csv
import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from .._base import checks
from .._base.errors import InputError, option
from .headings import Role, role_of
from .marks import find_decimal, find_delimiter, find_quote
from .words import GAPS, is_date, is_number, number, quoted

#: The layout is judged from this many lines, or from at least 8 if they pass this size.
HEAD_LINES = 150
_HEAD_CHARACTERS = 1 << 14
#: The last lines of those show what the data is like, in this many columns at each end.
_DATA_LINES = 10
_END_COLUMNS = 10

Row = list[str]
T = TypeVar("T")


@dataclass(frozen=True)
class FileOptions:
    """How a file is written, as far as the caller says. `read_series` describes the options."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    dayfirst: bool | None = None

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


class NoData(InputError):
    """There is no row of numbers, or none yet."""


def find_layout(source: str, text: str, options: FileOptions, names: Collection[str]) -> Layout:
    """Return a text's layout. The caller has asked for the headings `names`, in lower case."""
    skipped = options.skip_rows or 0
    lines = _first_lines(text, skipped)
    filled = [line for line in lines if line.strip(' \t\n,;|"')]
    if not filled:
        raise NoData(f"{source} is empty" + (f" after line {skipped}" if skipped else ""))
    last = _lower_part(filled)
    has_terminator = options.delimiter != ";" and all(map(_is_terminated, last))
    if has_terminator:
        lines, last = ([line.rstrip(";\n") + "\n" for line in part] for part in (lines, last))
    delimiter = options.delimiter or find_delimiter(source, filled, last, options.decimal)
    quote = find_quote("".join(lines), text, delimiter)
    rows, first_lines = _split(source, lines, delimiter, quote)

    data = _Data(source, rows, is_spaced=delimiter == " ")
    has_header = True if names and options.header is None else options.header
    start, headings = _find_start(data, has_header, names, options.skip_rows is not None)
    decimal = options.decimal or find_decimal(source, rows[start:], delimiter)
    skipped += first_lines[start]
    return Layout(delimiter, quote, decimal, skipped, headings, tuple(data.dates), has_terminator)


def _first_lines(text: str, skipped: int) -> list[str]:
    lines = []
    size = 0
    for match in itertools.islice(re.finditer(".*\n|.+", text), skipped, skipped + HEAD_LINES):
        lines.append(match[0])
        size += len(match[0])
        if size > _HEAD_CHARACTERS and len(lines) >= 8:
            break
    return lines


def _lower_part(lines: list[T]) -> list[T]:
    """Return the lines that are least likely to be titles."""
    return lines[len(lines) // 2 :][-_DATA_LINES:]


def _is_terminated(line: str) -> bool:
    return line.rstrip("\n").endswith(";") and line.count(";") == 1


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
    return rows, starts


class _Data:
    """The first rows of a file, and what the lowest of them show of its data."""

    def __init__(self, source: str, rows: list[Row], is_spaced: bool) -> None:
        self.source = source
        self.rows = rows
        self.is_spaced = is_spaced
        numeric = [row for row in rows if any(cell and is_number(cell) for cell in _ends(row))]
        if not numeric:
            last = quoted(rows[-1][-1]) if rows else "nothing"
            raise NoData(
                f"{source} has no row of numbers at its top, where the last cell is {last}; pass "
                f"{option('skip_rows')} or {option('delimiter')} if it has some",
                option="skip_rows",
            )
        self.lower = [_trimmed(row) for row in _lower_part(numeric)]
        self.width = max(map(len, self.lower))
        #: Rows of unequal lengths may each end in a label.
        self.ends_in_text = 2 * sum(not is_number(row[-1]) for row in self.lower) > len(self.lower)
        self.numbers: list[int] = []
        self.dates: list[int] = []
        for column in _ends(range(self.width)):
            cells = [row[column] for row in self.lower if column < len(row)]
            cells = [cell for cell in cells if cell.casefold() not in GAPS] or cells
            words = [cell for cell in cells if not is_number(cell)]
            if words and 2 * sum(map(is_date, words)) >= len(cells):
                self.dates.append(column)
            elif any(cells) and 2 * len(words) <= len(cells):
                self.numbers.append(column)

    def compare(self, row: Row) -> tuple[int, list[str]]:
        """Return how many cells are numbers or dates where the data's are, and those that are not."""
        row = _trimmed(row)
        count = len(row) - (self.ends_in_text and len(row) > 1 and not is_number(row[-1]))
        numbers = [row[column] for column in self.numbers if column < count and row[column]]
        dates = [row[column] for column in self.dates if column < len(row) and row[column]]
        misfits = [cell for cell in numbers if not is_number(cell)]
        misfits += [cell for cell in dates if not (is_date(cell) or is_number(cell))]
        return len(numbers) + len(dates) - len(misfits), misfits

    def is_note(self, row: Row) -> bool:
        """Return whether a row is a comment, or a pair such as `Rate,360` above wider data."""
        if row[0].startswith(("#", "%")) and not is_number(row[0]):
            return bool(self.compare(row)[1]) or len(_trimmed(row)) != self.width
        return len(_trimmed(row)) <= 2 < min(map(len, self.lower))

    def is_clean(self, row: Row) -> bool:
        """Return whether a row is plainly data."""
        fitting, misfits = self.compare(row)
        return fitting > 0 and not misfits and not self.is_note(row)

    def may_be_header(self, row: Row) -> bool:
        """Return whether a row has words above the numbers, and enough of them."""
        fitting, misfits = self.compare(row)
        is_over_dates = any(row[column] in misfits for column in self.dates if column < len(row))
        if len(misfits) <= fitting and not (is_over_dates or any(map(role_of, misfits))):
            return False
        if self.is_spaced:  # Spaces cut a title into words too.
            return self.width - len(_as_headings(row, True)) in (0, 1)
        filled = _count_filled(row) + (row[0] == "")
        return filled >= 3 or (filled >= min(2, self.width) and len(row) >= self.width - 1)


def _find_start(
    data: _Data, has_header: bool | None, names: Collection[str], is_top_given: bool
) -> tuple[int, Row | None]:
    """Return the first row of data, and the headings."""
    rows = data.rows
    if is_top_given and has_header is False:
        return 0, None
    clean = next((k for k, row in enumerate(rows) if data.is_clean(row)), len(rows) - 1)
    header = 0 if is_top_given and has_header else _find_header(data, clean, names)
    if header is None:
        start = next((k for k in range(clean) if _is_damaged_data(data, rows[k])), clean)
        if has_header is None:
            has_header = _is_numeric_header(data, start)
        if not has_header:
            return (start if any(map(any, rows[:start])) else 0), None
        header = start
    for start in range(header + 1, len(rows)):
        # Below the header, only a row of units is not data. A bad cell is reported later.
        fitting, misfits = data.compare(rows[start])
        if fitting or not (misfits or rows[start][0].startswith("#")):
            return start, None if has_header is False else _headings(data, header, start)
    raise NoData(f"{data.source} has a header but no row of numbers")


def _find_header(data: _Data, clean: int, names: Collection[str]) -> int | None:
    """Return the header among the rows above `clean`. Titles stand above it, and units below."""
    upwards = itertools.dropwhile(
        lambda k: not data.may_be_header(data.rows[k]), range(clean)[::-1]
    )
    block = list(itertools.takewhile(lambda k: data.may_be_header(data.rows[k]), upwards))

    def merit(k: int) -> tuple[bool, int, bool, bool]:
        row = _as_headings(data.rows[k], data.is_spaced)
        is_asked_for = any(cell.casefold() in names for cell in row)
        filled = min(_count_filled(row[1:]), data.width - 1)
        is_over_units = k == block[0] - 1 and data.width > 1 and not data.is_spaced
        return is_asked_for, filled, any(map(role_of, _ends(row))), is_over_units

    return max(block, key=merit, default=None)


def _is_damaged_data(data: _Data, row: Row) -> bool:
    fitting, misfits = data.compare(row)
    if data.is_note(row):
        return fitting > 0 and not misfits and (is_number(row[0]) and len(row) > 1)
    return fitting > 2 * len(misfits) or (fitting > 0 and len(_trimmed(row)) == data.width)


def _headings(data: _Data, header: int, start: int) -> Row | None:
    headings = _as_headings(data.rows[header], data.is_spaced)
    if len(headings) + 1 != data.width:
        return headings
    # R writes no heading above the names of its rows.
    row_names = [row[0] for row in data.rows[start:]]
    is_counted = row_names == [str(k + 1) for k in range(len(row_names))]
    is_named = 0 not in data.numbers + data.dates and len(set(row_names)) == len(row_names)
    if is_counted or (is_named and not role_of(headings[0])):
        return ["", *headings]
    return None if data.is_spaced else headings


def _as_headings(row: Row, is_spaced: bool) -> Row:
    """Return a row without the mark of a comment, which NumPy puts before its header."""
    if is_spaced and row[0] in ("#", "%"):
        return row[1:]
    return [row[0].lstrip("#% ") or row[0], *row[1:]]


def _is_numeric_header(data: _Data, start: int) -> bool:
    """Return whether a row of numbers is a header, such as pandas's 0, 1, 2 or wavelengths."""
    first, *below = map(_trimmed, data.rows[start:])
    run = _run(first)
    if not below or not run:
        return bool(below) and first == ["", "0"]
    words = [cell for cell in (first[0], first[-1]) if not is_number(cell)]
    if any(word in (row[0], row[-1]) for word in words for row in below):
        return False
    is_counted = run[:2] == ["0", "1"]
    if (
        first[0] == "" != below[0][0]
        or any(role_of(word) is Role.LABEL or word.casefold() == "id" for word in words)
        or (data.compare(first)[1] and (is_counted or len(run) >= 4))
    ):
        return True
    is_whole = all(cell.isdecimal() for cell in run)
    stands_out = is_whole and not all(cell.lstrip("-").isdecimal() for cell in below[0][1:-1])
    stands_out = stands_out or (is_whole and len(first) == 2 and "." in "".join(below[0]))
    if stands_out and is_counted and len(run) == len(first) - len(words):
        if len(run) >= 8 or words == [first[-1]]:
            return True
    is_alone = not any(len(_run(row)) >= len(run) - 1 for row in below[:_DATA_LINES])
    is_long = len(run) >= 8 or (len(run) >= 4 and len(below) >= 4)
    if (stands_out and (is_counted or len(run) >= 4)) or (is_alone and is_long):
        raise InputError(
            f"{data.source}: the numbers in its first row may be headings or data; pass "
            f"{option('header', True)} or {option('header', False)}",
            option="header",
        )
    return False


def _run(row: Row) -> Row:
    """Return a row's cells, but for one at either end, if they rise or fall in like steps."""
    cells = row[not (row[0] and is_number(row[0])) :]
    cells = cells[: None if is_number(row[-1]) else -1]
    for candidate in (cells, cells[1:]):
        if len(candidate) >= (2 if candidate is cells else 4) and _is_steady(candidate[:4]):
            if _is_steady(candidate):
                return candidate
    return []


def _is_steady(cells: Row) -> bool:
    values = [number(cell.replace(",", ".")) or 0.0 for cell in cells]
    steps = [after - before for before, after in itertools.pairwise(values)]
    # Wavelengths that were rounded, or turned from wavenumbers, are not quite evenly spaced.
    return all(
        before * after > 0 and 0.8 < after / before < 1.25
        for before, after in itertools.pairwise([steps[0], *steps])
    )


def _ends(cells: Sequence[T]) -> Sequence[T]:
    if len(cells) <= 2 * _END_COLUMNS:
        return cells
    return [*cells[:_END_COLUMNS], *cells[-_END_COLUMNS:]]


def _trimmed(row: Row) -> Row:
    """Return a row without the empty cells that a spreadsheet pads it with."""
    if row[-1]:
        return row
    return row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 1)]


def _count_filled(row: Row) -> int:
    return len(row) - row.count("")
