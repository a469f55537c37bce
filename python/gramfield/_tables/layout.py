"""Finding how a text is written, from its first lines: its marks, its header and its first row.

The lowest of those rows show which columns hold numbers and dates. The data starts with the first
row that is like them. The header is the row of words above it, between any titles and units.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from .._base.errors import InputError, option
from .cells import is_date, is_gap, is_number, number, quoted, split_unit
from .headings import Role, role_of
from .read_options import ReadOptions

#: The layout is judged from this many lines, which is more than instruments put above their data.
HEAD_LINES = 150
#: Of long lines, a few are enough once they pass this size.
_FEWEST_LINES = 8
_HEAD_CHARACTERS = 1 << 13
#: The data is judged from at most this many rows, and this many columns at each end.
_DATA_ROWS = 10
_END_COLUMNS = 10
_TRIED_CELLS = 100
#: A few numbers outvote one whose decimal mark is mistyped.
_ENOUGH_VOTES = 9
#: So many numbers in steady steps are unusual for samples, and twice as many are rare.
_SHORT_RUN = 4

_QUOTED_CELL = re.compile(r'"(?<![^,;|\s]")[^"]*(?:""[^"]*)*"')
_ONE_COMMA_AT_MOST = re.compile(r"[-+−]?\d+(,\d+([eE][-+]?\d+)?)?")
#: What spreadsheets and loggers write for a value that failed, such as #DIV/0!.
_FAILED_CELL = re.compile(r"#\S+[!?]|err", re.IGNORECASE)

Row = list[str]
T = TypeVar("T")


class Layout(NamedTuple):
    """How the rows of a text are written."""

    #: A space stands for any white space.
    delimiter: str = ","
    quote: str = '"'
    #: None where no number has shown it yet.
    decimal: str | None = "."
    #: The lines above the data.
    skipped_lines: int = 0
    headings: list[str] | None = None
    #: Whether a semicolon ends each row, though it is not the delimiter.
    has_terminator: bool = False


def find_layout(source: str, data: bytes, options: ReadOptions) -> Layout:
    """Return the layout of UTF-8 text."""
    skipped = options.skip_rows or 0
    lines = first_lines(map(bytes.decode, itertools.islice(io.BytesIO(data), skipped, None)))
    # A quoted cell may hold any mark, and line breaks too, so a plain number stands in for it.
    masked = _QUOTED_CELL.sub("0", "".join(lines)).split("\n")
    filled = [line for line in masked if line.strip(' \t,;|"')]
    if not filled:
        raise InputError(f"{source} is empty" + (f" after line {skipped}" if skipped else ""))
    lowest = _lower_part(filled)
    has_terminator = options.delimiter != ";" and all(map(_is_terminated, lowest))
    if has_terminator:
        lines = [line.rstrip(";\n") + "\n" for line in lines]
        lowest = [line.rstrip(";") for line in lowest]
    delimiter = options.delimiter or _find_delimiter(source, lines, lowest, options.decimal)
    quote = _find_quote("".join(lines), delimiter)
    records = list(split_rows(source, lines, Layout(delimiter, quote), skipped + 1))
    if not records:
        raise InputError(f"{source} is empty")
    rows = _as_numbers([list(map(str.strip, record.cells)) for record in records], options.gaps())

    names = options.headings("columns", "time", "id", "label", "channel", "skip_columns")
    has_header = True if names and options.header is None else options.header
    head = FirstRows(source, rows, is_spaced=delimiter == " ")
    start, headings = _find_start(head, has_header, names, has_titles=options.skip_rows is None)
    decimal = options.decimal or find_decimal(source, rows[start:], delimiter)
    return Layout(delimiter, quote, decimal, records[start].line - 1, headings, has_terminator)


def first_lines(lines: Iterable[str]) -> list[str]:
    """Return the lines from which a text is judged."""
    head = []
    size = 0
    for line in itertools.islice(lines, HEAD_LINES):
        head.append(line)
        size += len(line)
        if size > _HEAD_CHARACTERS and len(head) >= _FEWEST_LINES:
            break
    return head


class SplitRow(NamedTuple):
    """A row's cells, and the lines on which it starts and ends."""

    cells: Row
    line: int
    last_line: int


def split_rows(source: str, lines: Iterable[str], layout: Layout, line: int) -> Iterator[SplitRow]:
    """Yield the rows that are not blank, as pandas counts them. The first line is number `line`."""
    latest = ""

    def feed() -> Iterator[str]:
        nonlocal latest
        for latest in lines:
            yield latest.replace("\t", " ").strip(" \n") + "\n" if is_spaced else latest

    is_spaced = layout.delimiter == " "
    above = line - 1
    reader = csv.reader(
        feed(), delimiter=layout.delimiter, quotechar=layout.quote, skipinitialspace=True
    )
    try:
        for cells in reader:
            last_line = above + reader.line_num
            if len(cells) > 1 or last_line > line or latest.strip(" \t\n"):
                yield SplitRow(cells, line, last_line)
            line = last_line + 1
    except csv.Error as error:
        fault = f"a cell is too long, or a quote ({layout.quote}) is not closed ({error})"
        raise InputError(f"{source}, line {line}: {fault}") from None


def _is_terminated(line: str) -> bool:
    return line.endswith(";") and line.count(";") == 1


def _as_numbers(rows: list[Row], gaps: list[str]) -> list[Row]:
    """Respell the caller's gaps, and drop the units that the data has, so both count as numbers."""
    if gaps:
        rows = [["NaN" if cell in gaps else cell for cell in row] for row in rows]
    lowest = rows[1:][-2:] or rows
    for column in _ends(range(min(map(len, lowest)))):
        units = {split_unit(row[column])[1] for row in lowest if not is_gap(row[column])}
        if units and all(units):
            for row in rows:
                value, unit = split_unit(row[column]) if column < len(row) else ("", "")
                if unit in units:
                    row[column] = value
    return rows


def _find_delimiter(source: str, lines: list[str], last_lines: list[str], decimal: Any) -> str:
    """Return the delimiter of the `last_lines`, which are data. A space is any white space."""
    data = [line.strip(" ") for line in last_lines]
    for mark in "\t;|":
        if 2 * sum(_separates(mark, line) for line in data) > len(data):
            return mark
    # No tab stands between the cells of one column, so its heading keeps its spaces.
    spaces = " " if any(" " in line or "\t" in line for line in data) else "\t"
    if not any("," in line for line in data):
        return spaces
    words = [word for line in data for word in line.split()]
    if decimal == ",":
        return spaces if all(word.count(",") < 2 for word in words) else ","
    if decimal == "." or not all(map(_ONE_COMMA_AT_MOST.fullmatch, words)):
        return ","
    # Every comma lies between two integers, which could be one number or two.
    if any("," in line and not re.search(r"\d,\d", line) for line in lines):
        return ","
    if spaces == " " or any(re.search(r",0\d|^[-−]0,", word) for word in words):
        return spaces
    raise InputError(
        f"{source}: {quoted(data[-1])} may be two columns, or one with a decimal comma; pass "
        f"{option('delimiter', ',')} or {option('decimal', ',')}",
        option="decimal",
    )


def _separates(mark: str, line: str) -> bool:
    """Return whether a mark stands beside a value or a gap, and not merely inside a label."""
    cells = [cell.strip(" '") for cell in line.split(mark, _TRIED_CELLS)[:_TRIED_CELLS]]
    values = (split_unit(cell)[0] for cell in cells)
    return len(cells) > 1 and any(is_number(cell) or _is_lone_date(cell) for cell in values)


def _is_lone_date(cell: str) -> bool:
    return is_date(cell) and "," not in cell


def _find_quote(head: str, delimiter: str) -> str:
    in_single_quotes = f"(?m)(?:^|{re.escape(delimiter)}) *'[^'\n]*'"
    return "'" if "'" in head and '"' not in head and re.search(in_single_quotes, head) else '"'


def find_decimal(source: str, rows: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """Return the decimal mark that the cells prove, or None if they have no mark."""
    votes: Counter[str] = Counter()
    doubtful = {}
    for row in rows:
        for column, cell in enumerate(row):
            if "," in cell or "." in cell:
                marks = [mark for mark in ".," if number(cell, mark) is not None]
                if len(marks) == 1 or (marks and delimiter != ";" and "," not in cell):
                    votes[marks[0]] += 1
                elif marks:
                    doubtful[column] = cell
                if votes.total() == _ENOUGH_VOTES:
                    return votes.most_common(1)[0][0]
    if votes:
        return votes.most_common(1)[0][0]
    # Every mark is followed by three digits. Between semicolons that is usual for fractions, unless
    # the same column also has whole numbers.
    for column, cell in doubtful.items():
        cells = [row[column] for row in rows if column < len(row)]
        if delimiter != ";" or any(other.lstrip("-0").isdecimal() for other in cells):
            raise InputError(
                f"{source}: the mark in {quoted(cell)} may start a fraction or separate thousands; "
                f"pass {option('decimal', ',')} or {option('decimal', '.')} as the decimal mark",
                option="decimal",
            )
    return next(("," if "," in cell else "." for cell in doubtful.values()), None)


class Agreement(NamedTuple):
    """How a row compares with the data, in the columns of numbers and dates."""

    fitting: int
    misfits: list[str]


class FirstRows:
    """The first rows of a file, and what the lowest of them show of its data."""

    def __init__(self, source: str, rows: list[Row], is_spaced: bool) -> None:
        self.source = source
        self.rows = rows
        self.is_spaced = is_spaced
        numeric = [row for row in rows if any(cell and is_number(cell) for cell in _ends(row))]
        # A table of intervals, or of states, has dates but may have no numbers.
        numeric = numeric or [row for row in rows if any(map(is_date, _ends(row)))]
        if not numeric:
            raise InputError(
                f"{source} has no row of numbers near its top, where the last cell is "
                f"{quoted(rows[-1][-1])}; if it has some, pass {option('skip_rows')} or "
                f"{option('delimiter')}",
                option="skip_rows",
            )
        data = [_trimmed(row) for row in _lower_part(numeric)]
        self.width = max(map(len, data))
        self.shortest = min(map(len, data))
        #: Rows of unequal lengths may each end in a label.
        labels = [row[-1] for row in data if not (is_number(row[-1]) or is_date(row[-1]))]
        self.ends_in_text = 2 * len(labels) > len(data)
        self.number_columns: list[int] = []
        self.date_columns: list[int] = []
        for column in _ends(range(self.width)):
            cells = [row[column] for row in data if column < len(row)]
            cells = [cell for cell in cells if not is_gap(cell)] or cells
            words = [cell for cell in cells if not is_number(cell)]
            if 2 * sum(map(is_date, words)) >= len(cells):
                self.date_columns.append(column)
            elif any(cells) and 2 * len(words) <= len(cells):
                self.number_columns.append(column)

    def fit(self, row: Row) -> Agreement:
        """Compare a row with the data. A dash counts for nothing, as it may also mean "no unit"."""
        row = _trimmed(row)
        if self.ends_in_text and len(row) > 1 and not is_number(row[-1]):
            row = row[:-1]
        numbers = [row[column] for column in self.number_columns if column < len(row)]
        dates = [row[column] for column in self.date_columns if column < len(row)]
        misfits = [cell for cell in numbers if not is_number(cell)]
        misfits += [cell for cell in dates if not (is_date(cell) or is_number(cell))]
        filled = sum(cell not in ("", "-") for cell in numbers + dates)
        return Agreement(filled - len(misfits), misfits)

    def is_note(self, row: Row) -> bool:
        """Return whether a row is a comment, or a pair such as `Rate,360` above wider data."""
        length = len(_trimmed(row))
        if row[0].startswith(("#", "%")) and not is_number(row[0]):
            return bool(self.fit(row).misfits) or length != self.width
        return length <= 2 < self.shortest and not (length < len(row) and is_number(row[0]))

    def is_data(self, row: Row, may_be_damaged: bool = False) -> bool:
        """Return whether a row is like the data. A damaged one is mostly so, or has its length."""
        fitting, misfits = self.fit(row)
        if fitting == 0 or self.is_note(row):
            return False
        if may_be_damaged:
            return fitting > 2 * len(misfits) or len(_trimmed(row)) == self.width
        return not misfits

    def is_units(self, row: Row) -> bool:
        """Return whether a row below the header holds units, or a comment, and so no data."""
        fitting, misfits = self.fit(row)
        if row[0].startswith("# "):
            return True
        is_dashes = row[0] == "" and set(row) == {"", "-"}
        has_units = bool(misfits) and not any(map(_FAILED_CELL.fullmatch, misfits))
        return fitting == 0 and (has_units or is_dashes)

    def may_be_header(self, row: Row) -> bool:
        """Return whether a row has words above the numbers, and enough of them."""
        fitting, misfits = self.fit(row)
        misfits = [cell for cell in misfits if not cell.endswith("!")]  # As #DIV/0! does.
        is_over_dates = any(row[c] in misfits for c in self.date_columns if c < len(row))
        if len(misfits) <= fitting and not (is_over_dates or any(map(role_of, misfits))):
            return False
        if self.is_spaced:  # Spaces cut a title into words too.
            return len(self.as_headings(row)) in (self.width, self.width - 1)
        filled = _count_filled(row) + (row[0] == "")  # An index has no heading.
        return filled >= 3 or (filled >= min(2, self.width) and len(row) >= self.width - 1)

    def as_headings(self, row: Row) -> Row:
        """Return a row without the mark of a comment, which NumPy puts before its header."""
        if self.is_spaced and row[0] in ("#", "%"):
            return row[1:]
        return [row[0].lstrip("#% ") or row[0], *row[1:]]


def _find_start(
    head: FirstRows, has_header: bool | None, names: Collection[str], has_titles: bool
) -> tuple[int, Row | None]:
    """Return the first row of data, and the headings. The caller has asked for those in `names`."""
    rows = head.rows
    if has_header is False and not has_titles:
        return 0, None
    clean = next((k for k, row in enumerate(rows) if head.is_data(row)), len(rows) - 1)
    header = 0 if has_header and not has_titles else _find_header(head, clean, names)
    if header is None:
        # A row with a bad cell is data too, so that the cell is reported and does not vanish.
        start = next((k for k in range(clean) if head.is_data(rows[k], may_be_damaged=True)), clean)
        if has_header is None:
            has_header = _is_numeric_header(head, start)
        if not has_header:
            is_below_title = any(cell not in ("", "-") for row in rows[:start] for cell in row)
            return (start if is_below_title else 0), None
        header = start
    for start in range(header + 1, len(rows)):
        if not head.is_units(rows[start]):
            return start, None if has_header is False else _headings(head, header, start)
    raise InputError(f"{head.source} has a header but no row of numbers")


def _find_header(head: FirstRows, clean: int, names: Collection[str]) -> int | None:
    """Return the best of the adjacent rows of words that are nearest above the row `clean`."""
    candidates: list[int] = []
    for k in reversed(range(clean)):
        if head.may_be_header(head.rows[k]):
            candidates.append(k)
        elif candidates:
            break

    def merit(k: int) -> tuple[int, ...]:
        row = _trimmed(head.as_headings(head.rows[k]))
        is_asked_for = any(cell.casefold() in names for cell in row)
        filled = min(_count_filled(row[1:]), head.width - 1)
        roles = sum(role_of(cell) is not None for cell in _ends(row))
        fits = len(row) <= head.width
        # Units repeat where names do not, and names stand above their units.
        is_distinct = len(set(row)) == len(row)
        is_over_units = k == candidates[0] - 1 and head.width > 1 and not head.is_spaced
        place = -k if roles else is_over_units
        return is_asked_for, filled, roles > 0, fits, is_distinct, roles, place

    return max(candidates, key=merit) if len(candidates) > 1 else next(iter(candidates), None)


def _headings(head: FirstRows, header: int, start: int) -> Row | None:
    headings = head.as_headings(head.rows[header])
    if len(headings) + 1 != head.width:
        return headings
    # R writes no heading above the names of its rows, which are words or count from 1.
    names = [row[0] for row in head.rows[start:]]
    are_counted = names == [str(k + 1) for k in range(len(names))]
    are_words = 0 not in head.number_columns + head.date_columns and len(set(names)) == len(names)
    if are_counted or (are_words and not any(map(role_of, headings[:1]))):
        return ["", *headings]
    return None if head.is_spaced else headings


def _is_numeric_header(head: FirstRows, start: int) -> bool:
    """Return whether a row of numbers is a header, such as pandas's 0, 1, 2 or wavelengths."""
    first = _trimmed(head.rows[start])
    below = [_trimmed(row) for row in head.rows[start + 1 :]]
    run = _steady_run(first)
    if not below or not run:
        return bool(below) and first == ["", "0"]
    words = [cell for cell in (first[0], first[-1]) if not is_number(cell)]
    if any(word in (row[0], row[-1]) for word in words for row in below):
        return False  # It has a label, as the rows below do.

    is_counted = run[:2] == ["0", "1"] and len(run) + len(words) == len(first)
    is_telling = is_counted or len(run) >= _SHORT_RUN
    is_long = len(run) >= 2 * _SHORT_RUN
    has_index = first[0] == "" and below[0][0] != ""
    has_label = any(role_of(word) is Role.LABEL or word.casefold() == "id" for word in words)
    if has_index or has_label or (is_telling and head.fit(first).misfits):
        return True
    fractions = [cell for cell in _ends(below[0]) if (number(cell.replace(",", ".")) or 0) % 1 > 0]
    stands_out = bool(fractions) and all(cell.isdecimal() for cell in run)
    if stands_out and is_counted and (is_long or words == first[-1:]):
        return True
    is_alone = all(len(_steady_run(row)) < len(run) - 1 for row in below[:_DATA_ROWS])
    is_unusual = is_alone and (is_long or min(len(run), len(below)) >= _SHORT_RUN)
    if is_unusual or (stands_out and is_telling):
        raise InputError(
            f"{head.source}: the numbers in its first row may be headings or data; pass "
            f"{option('header', True)} or {option('header', False)}",
            option="header",
        )
    return False


def _steady_run(row: Row) -> Row:
    """Return a row's cells, but for a label at either end, if they rise or fall in like steps."""
    cells = row if is_number(row[-1]) else row[:-1]
    if row[0] and is_number(row[0]):
        if _is_steady(cells):
            return cells
        if len(cells) <= _SHORT_RUN:
            return []
    return cells[1:] if _is_steady(cells[1:]) else []


def _is_steady(cells: Row) -> bool:
    values = [number(cell.replace(",", ".")) or 0.0 for cell in cells]
    # Headings that were sorted as text run 0, 1, 10, 11, 2.
    if len(values) >= 2 * _SHORT_RUN and cells == sorted(cells):
        values.sort()
    previous = None
    for before, after in itertools.pairwise(values):
        step = after - before
        # Wavelengths that were rounded, or turned from wavenumbers, are not quite evenly spaced.
        if step == 0 or not 0.8 < step / (previous or step) < 1.25:
            return False
        previous = step
    return previous is not None


def _lower_part(lines: list[T]) -> list[T]:
    """Return the lines that are least likely to be titles."""
    return lines[len(lines) // 2 :][-_DATA_ROWS:]


def _ends(cells: Sequence[T]) -> Sequence[T]:
    if len(cells) <= 2 * _END_COLUMNS:
        return cells
    return [*cells[:_END_COLUMNS], *cells[-_END_COLUMNS:]]


def _trimmed(row: Row) -> Row:
    """Return a row without the empty cells that a spreadsheet pads it with."""
    end = len(row)
    while end > 1 and not row[end - 1]:
        end -= 1
    return row if end == len(row) else row[:end]


def _count_filled(row: Row) -> int:
    return len(row) - row.count("")
