"""Delimited text as a table."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._base.arrays import LARGEST_EXACT_INTEGER
from .._base.errors import InputError, option
from .._base.types import Array
from .cells import Cells
from .layout import Layout
from .table import LAST_CELL, Keys, Kind, Table
from .words import GAP_ADVICE, GAPS, as_keys, as_text_keys, is_date, is_number, number, quoted

#: A column's kind is that of most of its first cells. A later cell that differs is an error.
_TYPED_ROWS = 64
_LONGEST_LABEL = 1000


class TextTable(Table):
    """The rows of a text. `lines` renumbers its lines, if it is a rewritten part of a file."""

    is_file = True

    def __init__(
        self, source: str, text: str, layout: Layout, lines: Sequence[int] | None = None
    ) -> None:
        self.source = source
        self.cells = Cells(source, text, layout)
        self.height = len(self.cells.counts)
        self.width = int(self.cells.filled.max(initial=1))
        self.headings = layout.headings
        self.declared_roles = {}
        self._lines = lines
        if self.headings:
            self._fit_headings(self.headings)
        row = self.cells.find_stray_quote()
        if row is not None:
            raise self.error(row, f"a quote ({layout.quote}) is not closed where its cell ends")
        self.kinds = self._find_kinds()

    def _fit_headings(self, headings: list[str]) -> None:
        """Leave out the last headings, above nothing, if they are empty or the rows stop short."""
        named = len(headings)
        while named and not headings[named - 1]:
            named -= 1
        if named <= self.cells.counts.max(initial=0):
            self.width = max(self.width, named)
        self.headings = headings[: self.width]
        self.width = len(self.headings)

    def _find_kinds(self) -> dict[int, Kind]:
        top = self.cells.take(slice(_TYPED_ROWS))
        kinds = dict.fromkeys(top.layout.date_columns, Kind.DATE)
        for column in [*top.columns_with(lambda word: not is_number(word)), LAST_CELL]:
            _, codes, words = top.words_in(top.column(column))
            cells = [words[code] for code in codes]
            filled = len(top.counts) - sum(cell.casefold() in GAPS for cell in cells)
            texts = [cell for cell in cells if not is_number(cell)]
            if 2 * len(texts) > filled and column not in kinds:
                kinds[column] = Kind.DATE if 2 * sum(map(is_date, texts)) > filled else Kind.TEXT
        return {column: kind for column, kind in kinds.items() if column < self.width}

    def take(self, rows: Any) -> Self:
        """Return some of the rows."""
        part = copy.copy(self)
        part.cells = self.cells.take(rows)
        part.height = len(part.cells.counts)
        return part

    def place(self, row: int, column: int | None) -> str:
        line = int(self.cells.lines()[row])
        if self._lines is not None:
            line = self._lines[line - 1]
        if column is None or column == LAST_CELL:
            return f"line {line}"
        return f"line {line}, column {column + 1}"

    def numbers(self, columns: Sequence[int]) -> Array:
        self._require_cells(max(columns))
        values = self.cells.columns(columns)
        bad = self._interpret(values.T)
        if bad is not None:
            row, index = divmod(bad[0], len(columns))
            raise self._not_a_number(bad[1], row, columns[index])
        return values

    def row_numbers(self, columns: Sequence[int], without_last: bool) -> tuple[Array, Array]:
        if self.headings:
            self.refuse_long_rows(self.width, f"more cells than the {self.width} of the header")
        values, counts = self.cells.rows(columns, without_last)
        bad = self._interpret(values)
        if bad is not None:
            ends = np.cumsum(counts)
            row = int(np.searchsorted(ends, bad[0], "right"))
            raise self._not_a_number(bad[1], row, columns[bad[0] - ends[row] + counts[row]])
        return values, counts

    def _interpret(self, values: Array) -> tuple[int, str] | None:
        """Replace words by their numbers, or return the first that has none, with its index."""
        is_word, codes, words = self.cells.words_in(values)
        if not words:
            return None
        numbers = [number(word, self.cells.layout.decimal or ".") for word in words]
        if None in numbers:
            first = np.array([value is None for value in numbers])[codes].argmax()
            return int(np.flatnonzero(is_word)[first]), words[codes[first]]
        values[is_word] = np.array(numbers)[codes]
        return None

    def _not_a_number(self, word: str, row: int, column: int) -> InputError:
        message = f"{quoted(word)} is not a number; {GAP_ADVICE}"
        if row == 0 and self._lines is None:
            message += f". If the data starts further down, pass {option('skip_rows')}"
        return self.error(row, message, column)

    def integers(self, column: int) -> Array | None:
        return self.cells.integers(column)

    def keys(self, column: int, as_written: bool = False) -> Keys:
        values = self._parsed_cells(column)
        if values is not None and column not in self.cells.layout.date_columns:
            keys = Keys.of_floats(values)
            if keys.codes.dtype.kind == "i":
                return keys
            if not as_written and not (np.abs(values) >= LARGEST_EXACT_INTEGER).any():
                return keys
        codes, words = self.text(column)
        longest = max(words, key=len, default="")
        if len(longest) > _LONGEST_LABEL:
            row = (codes == words.index(longest)).argmax()
            raise self.error(row, f"{quoted(longest)} is too long for a label", column)
        keys = as_keys(codes, words, self.cells.layout.decimal or ".")
        return as_text_keys(codes, words) if as_written and keys.codes.dtype.kind == "f" else keys

    def dates(self, column: int) -> Array | Keys:
        self._require_cells(column)
        values = self._parsed_cells(column)
        if values is not None and column in self.cells.layout.date_columns:
            with np.errstate(invalid="ignore"):
                return values.astype("datetime64[us]")  # A gap becomes NaT.
        codes, words = self.text(column)
        is_missing = np.array([word.casefold() in GAPS for word in words])
        return Keys(codes, is_missing[codes], np.array(words, object))

    def _parsed_cells(self, column: int) -> Array | None:
        """Return a column if the core has parsed some of its cells, and all the others are gaps."""
        values = np.ascontiguousarray(self.cells.column(column))
        is_word = np.isnan(values)
        if is_word.all():
            return None
        words = self.cells.words_in(values)[2]
        if not GAPS.issuperset(map(str.casefold, words)):
            return None
        return np.where(is_word, np.nan, values) if words else values

    def text(self, column: int) -> tuple[Array, list[str]]:
        """Return a column as positions in a list of words."""
        is_word, codes, words = self.cells.words_in(self.cells.column(column))
        if not is_word.all():  # The numbers have lost their spelling.
            cells = self.cells.with_text(column)
            _, codes, words = cells.words_in(cells.column(column))
        return codes, words

    def _require_cells(self, column: int) -> None:
        if self.cells.fewest <= column:
            is_short = (self.cells.counts <= column) & (self.cells.filled > 0)
            if is_short.any():
                message = f"the row has too few cells for {self.width} column(s)"
                raise self.error(is_short.argmax(), message)

    def refuse_long_rows(self, width: int | None = None, fault: str = "") -> None:
        """Refuse a row with more cells than `width`, which is by default the usual number."""
        if width is None and not self.headings and self.cells.fewest < self.width:
            width = int(np.quantile(self.cells.counts[:_TYPED_ROWS], 0.5, method="higher"))
        width = width or self.width
        if self.cells.filled.max(initial=0) > width:
            row = (self.cells.filled > width).argmax()
            fault = fault or f"too many cells for {width} column(s)"
            if row == 0 and self._lines is None:
                fault += f". If the line above is a title, pass {option('skip_rows')}"
                if self.cells.layout.delimiter == ",":
                    fault += "; if commas are decimal marks too, save it with another delimiter"
            raise self.error(row, f"the row has {fault}")

    def rectangular(self) -> Self:
        self.refuse_long_rows()
        counts = self.cells.counts
        if self.height > 1 and self.cells.filled[-1] and counts[-1] < min(self.width, counts[-2]):
            self.warn(self.height - 1, "the last row is cut short, so it is left out")
            return self.take(slice(-1))
        return self

    def without_empty_rows(self, keeps_gaps: bool = False) -> Self:
        if self.cells.filled.min(initial=1) > 0:
            return self
        is_kept = self.cells.filled > 0
        if keeps_gaps:
            is_kept |= self.cells.counts >= self.width
        return self.take(is_kept)
