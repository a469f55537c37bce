"""Tables as people save them: finding the delimiter, the header and the decimal mark."""

import re
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

from .. import _checks, _core
from .._types import Array
from ._text import BadCell, Lines, parse_numbers, quoted, whole_number

#: The layout is judged from this many lines.
_SAMPLE = 60

LABEL_NAMES = frozenset({"label", "labels", "class", "classlabel", "target", "category"})
#: Headings of columns that number the rows. pandas leaves its index's heading empty.
INDEX_NAMES = frozenset({"", "id", "index", "idx", "row", "unnamed0"})

_DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")
_DATE_OR_TIME = re.compile(
    r"\d[-/.]\w+[-/.]\d|\d:\d\d|^\d{4}-\d\d$|\d ?[a-z]{3,9},? \d|[a-z]{3} \d+,? \d{4}|^\d{8}T\d",
    re.I,
)


def plain_name(name: str) -> str:
    """Return a heading without its case, spacing, punctuation or unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name[:200].casefold())


def is_date(cell: str) -> bool:
    """Return whether text looks like a date or a time of day."""
    return bool(_DATE_OR_TIME.search(cell[:60]))


class NoData(ValueError):
    """There is no row of numbers, or none yet."""


class Table:
    """The layout of a delimited file, and its rows of data."""

    def __init__(
        self, lines: Lines, delimiter: Any = None, decimal: Any = None, header: Any = None
    ) -> None:
        self._decimal = None if decimal is None else _checks.choice("decimal", decimal, (".", ","))
        if not (delimiter is None or (isinstance(delimiter, str) and len(delimiter) == 1)):
            raise ValueError(f"delimiter must be one character, got {delimiter!r}")
        self._lines = _join_quoted(lines)
        filled = self._lines.without_blanks(',;|"')
        if not filled.texts:
            raise NoData(f"{lines.source} is empty")
        head = filled.take(range(_SAMPLE))
        self._delimiter = delimiter or self._find_delimiter(head)
        self._point, self._comma = (
            _core.Dialect(self._delimiter),
            _core.Dialect(self._delimiter, '"', True),
        )

        rows = [self._point.split(text) for text in head.texts]
        start, self.header = self._find_header(
            rows, head, None if header is None else _checks.flag("header", header)
        )
        self.rows = filled.take(range(start, len(filled.texts)))
        #: The cells of the first rows.
        self.sample = rows[start:]
        self.width = len(self.header) if self.header else max(map(len, self.sample))

    def _find_delimiter(self, head: Lines) -> str:
        # The lower lines are the least likely to be titles.
        lower = [
            re.sub(r'"[^"]*"', "0", text).strip(" ") for text in head.texts[len(head.texts) // 2 :]
        ]
        found = next(
            (mark for mark in "\t;|," if 2 * sum(mark in text for text in lower) > len(lower)), None
        )
        if found is None and not any("," in text for text in lower):
            return " "
        if found not in (",", None):
            return found or " "
        cells = [cell for text in lower for cell in text.split()]
        if self._decimal == ",":
            return " " if all(cell.count(",") < 2 for cell in cells) else ","
        if self._decimal == "." or not all(
            re.fullmatch(r"[-+−]?\d+(,\d+([eE][-+]?\d+)?)?", cell) for cell in cells
        ):
            return ","
        # Every comma lies between two integers, which could be one number or two.
        if any("," in text and not _DECIMAL_COMMA.search(text) for text in head.texts):
            return ","
        if len(cells) > len(lower) or any(re.search(r",0\d|^[-−]0,", cell) for cell in cells):
            return " "
        raise head.error(
            len(head.texts) - 1,
            f"{quoted(head.texts[-1])} may be two columns, or one with a decimal comma; pass delimiter=',' or decimal=','",
        )

    def number(self, cell: str) -> float | None:
        """Return a cell's value under either decimal mark: NaN for a gap, and None for text."""
        value = self._point.number(cell)
        return self._comma.number(cell) if value is None else value

    def cells(self, column: int, rows: Sequence[list[str]] | None = None) -> list[str]:
        """Return a column's cells in the sample."""
        return [
            row[column]
            for row in (self.sample if rows is None else rows)
            if -len(row) <= column < len(row)
        ]

    def is_text(self, column: int, rows: Sequence[list[str]] | None = None) -> bool:
        """Return whether most of a column's cells are not numbers."""
        cells = [cell for cell in self.cells(column, rows) if cell]
        return 2 * sum(self.number(cell) is None for cell in cells) > len(cells)

    def _find_header(
        self, rows: list[list[str]], head: Lines, wanted: bool | None
    ) -> tuple[int, list[str] | None]:
        """Return the number of lines above the data, and the header among them."""
        lower = rows[len(rows) // 2 :]
        width = len(lower[-1])
        start = 0
        while start < len(rows) and not self._is_data(rows[start], lower, head.texts[start]):
            start += 1
        if start == len(rows):
            cells = rows[-1]
            raise NoData(
                head.error(
                    start - 1,
                    f"there is no row of numbers; this one has {len(cells)} cell(s), the last {quoted(cells[-1])}",
                )
            )
        above = [
            row
            for row in rows[:start]
            if len(row) >= width - 1 and sum(map(bool, row)) >= min(2, width)
        ]
        # Under the header there may be a row of units. Over a single column, titles look like it.
        fitting = [row for row in above if len(row) == len(rows[start])] or above
        header = (
            (fitting[0] if width > 1 and self._delimiter != " " else fitting[-1])
            if fitting
            else None
        )
        if header is None and wanted is None:
            wanted = self._is_numbered(rows[start:], head.take([start]))
        if header is None and wanted:
            if start + 1 == len(rows):
                raise NoData(head.error(start, "there is a header but no row of numbers"))
            return start + 1, rows[start]
        if header is None or wanted is False:
            return start, None
        if header[0].startswith("#"):
            header = [header[0].lstrip("# "), *header[1:]][
                header[0] == "#" and self._delimiter == " " :
            ]
        if self._delimiter == " " and len(header) != len(rows[start]):
            # Spaces cut a title, or a single column's heading, into words.
            return start, [" ".join(header)] if width == 1 else None
        # R writes no heading over its row names.
        return start, [""] * (
            len(header) + 1 == len(rows[start]) == width and bool(rows[start][-1])
        ) + header

    def _is_data(self, row: list[str], lower: list[list[str]], text: str) -> bool:
        values = [self.number(cell) for cell in row]
        words = [column for column, value in enumerate(values) if value is None]
        numbers = sum(value is not None and value == value for value in values)
        if len(words) > 20 and numbers == 0:
            return False
        strays = [
            c
            for c in words[:20]
            if not (self.is_text(c, lower) or (c == len(row) - 1 and self.is_text(-1, lower)))
        ]
        if any(
            plain_name(row[c]) in LABEL_NAMES | {"id", "index"}
            for c in words
            if row[c] not in self.cells(c, lower[1:])
        ):
            return False
        if numbers == 0:
            return not strays and all(is_date(row[column]) for column in words)
        if text.startswith("#") and (strays or len(row) != len(lower[-1])):
            return False
        # A row like the others with a bad cell is data, so that the cell is reported.
        return (len(row) == len(lower[-1]) and all(row)) or numbers > 2 * len(strays) + (
            len(words) > 0 and self._delimiter == " "
        )

    def _is_numbered(self, rows: list[list[str]], line: Lines) -> bool:
        """Return whether the first row is the 0, 1, 2, ... that pandas writes as a header."""
        first = rows[0][rows[0][0] == "" :]
        if len(rows) < 2 or first != [str(number) for number in range(len(first))]:
            return False
        has_fractions = any(whole_number(cell) is None for cell in rows[1] if cell)
        if first != rows[0] or (has_fractions and len(first) >= 8):
            return True
        if len(first) > 1 and (has_fractions or len(first) >= 8):
            raise line.error(
                0,
                "this may be a header that numbers the columns, or data; pass header=True or header=False",
            )
        return False

    def named(self, names: Collection[str]) -> list[int]:
        """Return the columns whose plain heading is among ``names``."""
        return [
            column for column, name in enumerate(self.header or ()) if plain_name(name) in names
        ]

    def column(self, option: str, key: Any) -> int:
        """Return the position of the column that an option gives by its heading or its position."""
        if (
            isinstance(key, Integral)
            and not isinstance(key, bool)
            and -self.width <= int(key) < self.width
        ):
            return int(key)
        if isinstance(key, str):
            for spell in (str, lambda name: name.strip().casefold()):
                found = [c for c, name in enumerate(self.header or ()) if spell(name) == spell(key)]
                if len(found) > 1:
                    raise ValueError(
                        f"{self.rows.source} has {len(found)} columns named {key!r}; give {option} a position"
                    )
                if found:
                    return found[0]
        raise ValueError(
            f"{option}={key!r} is not a column of {self.rows.source}, which has {self.describe_columns()}"
        )

    def describe_columns(self) -> str:
        """Return the columns, for a message."""
        if not self.header:
            return f"no header and {self.width} column(s), counted from 0"
        return (
            "the columns " + ", ".join(map(quoted, self.header[:12])) + ", ..." * (self.width > 12)
        )

    def with_empty_rows(self) -> Lines:
        """Return the rows, with those among them whose cells are all there but empty."""
        lines = self._lines.without_blanks()
        first, last = (
            lines.numbers.index(self.rows.numbers[0]),
            lines.numbers.index(self.rows.numbers[-1]),
        )
        return lines.take(range(first, last + 1))

    def parse(
        self, rows: Lines, text_columns: Sequence[int]
    ) -> tuple[Array, Array, list[str | None]]:
        """Return what :func:`parse_numbers` does, under the decimal mark that the rows use."""
        if self._decimal == ",":
            return parse_numbers(rows, self._comma, text_columns)
        try:
            return parse_numbers(rows, self._point, text_columns)
        except BadCell as error:
            if self._decimal == "." or not _DECIMAL_COMMA.fullmatch(error.cell):
                raise
            nearby = rows.texts[error.row : error.row + _SAMPLE]
            commas = [
                cell
                for text in nearby
                for cell in self._point.split(text)
                if _DECIMAL_COMMA.fullmatch(cell)
            ]
            if self._delimiter != ";" and all(map(_THOUSANDS.fullmatch, commas)):
                message = f"{quoted(error.cell)} may have a decimal comma or a thousands separator; pass decimal=',' or remove the separators"
                raise rows.error(error.row, message, error.column) from None
            try:
                return parse_numbers(rows, self._comma, text_columns)
            except BadCell as other:
                # Where points came first, it is the comma that is out of place.
                raise max(error, other, key=lambda bad: (bad.row, bad.column)) from None


def _join_quoted(lines: Lines) -> Lines:
    """Rejoin the lines that a quoted cell's line break has cut."""
    odd = [index for index, text in enumerate(lines.texts) if '"' in text and text.count('"') % 2]
    opens = re.compile(r'(^|[,;|\t]) *"[^"]*(""[^"]*)*$')
    texts, joined = list(lines.texts) if odd else lines.texts, -1
    for first, last in zip(odd, odd[1:], strict=False):
        if first > joined and opens.search(texts[first][-2000:]):
            texts[first : last + 1] = ["\n".join(texts[first : last + 1])] + [""] * (last - first)
            joined = last
    return lines._replace(texts=texts)
