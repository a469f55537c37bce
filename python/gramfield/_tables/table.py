"""Tables as people save them."""

import re
from collections.abc import Collection, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .layout import DECIMAL_COMMA, NoData, cells_of, find_delimiter, find_header, plain_name
from .lines import BadCell, Cells, Lines, quoted

#: The layout is judged from this many lines, or from fewer if they are long.
_SAMPLE = 60

_SUMMARIES = ("total", "totals", "grand total", "sum")
_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2},\d{3}")


def wants_header(header: Any, *keys: Any) -> Any:
    """Return the option ``header``. To name a column by its heading is to say that there is one."""
    names = [key for key in keys if isinstance(key, str) and key != "auto"]
    return True if header is None and names else header


class Table:
    """The layout of a delimited file, and its rows of data."""

    def __init__(
        self, lines: Lines, delimiter: Any = None, decimal: Any = None, header: Any = None
    ) -> None:
        self._decimal = None if decimal is None else checks.choice("decimal", decimal, (".", ","))
        if not (delimiter is None or (isinstance(delimiter, str) and len(delimiter) == 1)):
            raise ValueError(f"delimiter must be one character, got {delimiter!r}")
        wanted = None if header is None else checks.flag("header", header)
        filled = lines.filled()
        if not filled:
            raise NoData(f"{lines.source} is empty")
        sizes = filled[:_SAMPLE].sizes
        head = filled[: np.sum(sizes.cumsum() <= max(1 << 13, 6 * int(sizes.max())))]
        delimiter = delimiter or find_delimiter(head, self._decimal)
        self._point = _core.Dialect(delimiter)
        self._comma = _core.Dialect(delimiter, decimal_comma=True)
        self._lines, self._delimiter = lines, delimiter

        rows = [self._point.split(text) for text in head.texts()]
        self._start, self.header = find_header(rows, head, delimiter == " ", wanted)
        self.rows = filled[self._start :]
        #: The cells of the first rows.
        self.sample = rows[self._start :]
        self.width = len(self.header) if self.header else max(map(len, self.sample))
        for cell in self._point.split(filled[-1:].texts()[0])[:2]:
            if cell.casefold() in _SUMMARIES and filled.count(cell) == 1:
                raise filled.error(-1, f"{quoted(cell)} marks a summary of the rows; remove it")

    def heading(self, column: int) -> str:
        """Return a column's heading; it is empty without a header."""
        return self.header[column] if self.header else ""

    def is_index(self, column: int) -> bool:
        """Return whether a column has the empty heading that pandas gives its index."""
        return column == 0 and bool(self.header) and self.heading(0) in ("", "Unnamed: 0")

    def is_unused(self, column: int) -> bool:
        """Return whether a column has no heading and no cells, as after a trailing delimiter."""
        return not self.heading(column) and not any(cells_of(self.sample, column))

    def named(self, names: Collection[str]) -> list[int]:
        """Return the columns whose plain heading is among ``names``."""
        return [c for c, name in enumerate(self.header or ()) if plain_name(name) in names]

    def column(self, option: str, key: Any) -> int:
        """Return the position of the column that an option gives by its heading or its position."""
        source = self.rows.source
        is_position = isinstance(key, Integral) and not isinstance(key, bool)
        if is_position and -self.width <= key < self.width:
            return int(key)
        for spell in (str, str.casefold) if isinstance(key, str) else ():
            found = [
                c for c, name in enumerate(self.header or ()) if spell(name) == spell(key.strip())
            ]
            if len(found) > 1:
                raise ValueError(f"{source} has several columns {key!r}; give {option} a position")
            if found:
                return found[0]
        raise ValueError(
            f"{option}={key!r} is not in {source}, which has {self.describe_columns()}"
        )

    def describe_columns(self) -> str:
        """Return the columns, for a message."""
        if not self.header:
            return f"no header and {self.width} column(s), counted from 0"
        names = [*map(quoted, self.header[:12]), "..."][: self.width]
        return f"the columns {', '.join(names)}"

    def with_empty_rows(self, to_the_end: bool) -> Lines:
        """Return the rows, with those among them, or after them too, whose cells are all empty."""
        filled = np.flatnonzero(self._lines.is_filled)
        return self._lines[filled[self._start] : None if to_the_end else filled[-1] + 1]

    def parse(self, rows: Lines, text: Sequence[int] = (), skipped: Sequence[int] = ()) -> Cells:
        """Return :meth:`Lines.parse` under the decimal mark that the rows use."""
        if self._decimal == ",":
            return rows.parse(self._comma, text, skipped)
        try:
            return rows.parse(self._point, text, skipped)
        except BadCell as bad:
            if self._decimal == "." or not DECIMAL_COMMA.fullmatch(bad.cell):
                raise
            self._refuse_thousands(rows, bad)
            try:
                return rows.parse(self._comma, text, skipped)
            except BadCell as other:
                # Where points came first, it is the comma that is out of place.
                raise max(bad, other, key=lambda error: (error.row, error.column)) from None

    def _refuse_thousands(self, rows: Lines, bad: BadCell) -> None:
        nearby = rows[bad.row : bad.row + _SAMPLE].texts()
        cells = [cell for text in nearby for cell in self._point.split(text)]
        commas = filter(DECIMAL_COMMA.fullmatch, cells)
        if self._delimiter != ";" and all(map(_THOUSANDS.fullmatch, commas)):
            message = (
                f"{quoted(bad.cell)} may have a decimal comma or a thousands separator; pass "
                "decimal=',' or remove the separators"
            )
            raise rows.error(bad.row, message, bad.column) from None
