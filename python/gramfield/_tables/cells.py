"""The cells of delimited text, as the core parses them.

Every cell is a float. One that is no plain number is a *word*: its float is a NaN whose low bits
are the word's position in a list. So a word is interpreted once, however often it occurs.
"""

import copy
import re
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from .. import _core
from .._base.arrays import LARGEST_EXACT_INTEGER
from .._base.types import Array
from .layout import Layout
from .marks import find_decimal
from .table import LAST_CELL, are_whole

_QUIET_NAN = 0x7FF8 << 48
#: Columns are copied out of about this many cells at a time, which stay in the cache.
_BLOCK_CELLS = 1 << 15


class Cells:
    """Rows of cells, which may differ in length."""

    def __init__(self, source: str, text: str, layout: Layout) -> None:
        if layout.delimiter == " " and "\t" in text:
            text = text.replace("\t", " ")
        if layout.has_terminator:
            text = text.replace(";\n", "\n").removesuffix(";")
        self.layout = layout
        self._text = text
        shapes = self._parse()
        if layout.decimal is None:
            # The first rows held only whole numbers, for which the 1 stands.
            rows = [["1"], *([self._unquoted(word)] for word in self._words if "," in word)]
            self.layout = layout._replace(decimal=find_decimal(source, rows, layout.delimiter))
            if self.layout.decimal == ",":
                shapes = self._parse()
        counts, filled, repeats = shapes.reshape(-1, 3).astype(np.intp).T
        #: How many cells each row has, and how many without the empty ones at its end.
        self.counts = _repeat(counts, repeats)
        self.filled = _repeat(filled, repeats)
        self.fewest = int(counts.min()) if len(counts) else 0
        #: Which rows of the text these are, unless they are its first.
        self._rows: Array | None = None
        #: Where each row starts among the values, unless the rows form a grid.
        self._starts: Array | None = None
        if (counts != self.fewest).any():
            self._starts = self._row_starts()

    def _core_arguments(self) -> tuple[str, int, tuple[int, int, bool]]:
        layout = self.layout
        dialect = ord(layout.delimiter), ord(layout.quote), layout.decimal == ","
        return self._text, layout.skipped_lines, dialect

    def _parse(self, text_columns: Sequence[int] = ()) -> Array:
        arguments = *self._core_arguments(), self.layout.date_columns, text_columns
        self._values, shapes, words, self._large_numbers = _core.parse_rows(*arguments)
        # The split leaves one more word, an empty one. It stands for the cells that a row lacks.
        self._words = str(words, "utf-8").split("\0")
        return shapes

    def _row_starts(self) -> Array:
        return np.cumsum(self.counts) - self.counts if self._starts is None else self._starts

    def _lengths_before_last(self) -> Array:
        return (self.filled - 1).clip(0)

    def _grid(self) -> Array:
        return self._values[: len(self.counts) * self.fewest].reshape(len(self.counts), self.fewest)

    def _unquoted(self, word: str) -> str:
        quote = self.layout.quote
        if len(word) > 1 and word[0] == quote == word[-1]:
            word = word[1:-1].replace(2 * quote, quote)
        return word.strip()

    def take(self, rows: Any) -> Self:
        """Return the rows that a mask selects, or the first few."""
        part = copy.copy(self)
        if self._starts is not None or not isinstance(rows, slice):
            part._starts = self._row_starts()[rows]
            part._rows = (np.arange(len(self.counts)) if self._rows is None else self._rows)[rows]
        part.counts = self.counts[rows]
        part.filled = self.filled[rows]
        return part

    def with_text(self, column: int) -> Self:
        """Return the cells, with every one of a column as a word."""
        part = copy.copy(self)
        last_cells = np.unique(self._lengths_before_last()).tolist()
        part._parse(last_cells if column == LAST_CELL else [column])
        return part

    def integers(self, column: int) -> Array | None:
        """Return a column exactly, if all of its cells are whole numbers of 64 bits."""
        cells = self.column(column).copy()
        is_large = cells >= LARGEST_EXACT_INTEGER
        if not (cells.max() < 2.0**63 and are_whole(cells[~is_large])):
            return None
        integers = cells.astype(np.int64)
        if len(self._large_numbers) == is_large.sum():
            integers[is_large] = self._large_numbers
        else:  # Other columns, or rows that were left out, have some too.
            places = self._row_starts()[is_large] + column
            (all_places,) = np.nonzero(self._values >= LARGEST_EXACT_INTEGER)
            integers[is_large] = self._large_numbers[np.searchsorted(all_places, places)]
        return integers

    def lines(self) -> Array:
        """Return the line of the text on which each row starts, counting from 1."""
        numbers = _core.line_numbers(*self._core_arguments())
        return numbers if self._rows is None else numbers[self._rows]

    def column(self, column: int) -> Array:
        """Return a column's cells, with an empty word where a row has none."""
        if self._starts is None and 0 <= column < self.fewest:
            return self._grid()[:, column]
        places = self._lengths_before_last() if column == LAST_CELL else column
        cells = self._values.take(self._row_starts() + places, mode="clip")
        absent = np.int64(_QUIET_NAN + len(self._words) - 1).view(np.float64)
        return np.where(places < self.counts, cells, absent)

    def columns(self, columns: Sequence[int]) -> Array:
        """Return a new array (columns, rows)."""
        if self._starts is not None or max(columns) >= self.fewest:
            return np.array([self.column(column) for column in columns])
        grid = self._grid()
        values = np.empty((len(columns), len(grid)))
        step = max(8, _BLOCK_CELLS // self.fewest)
        for start in range(0, len(grid), step):
            values[:, start : start + step] = grid[start : start + step].T[columns]
        return values

    def rows(self, columns: Sequence[int], without_last: bool) -> tuple[Array, Array]:
        """Return some columns' cells row after row, and how many each row has. `columns` rise."""
        lengths = self._lengths_before_last() if without_last else self.counts
        wanted = np.array(columns, np.intp)
        counts = np.searchsorted(wanted, lengths)
        if self._starts is None and counts.min() == counts.max():
            wanted = wanted[: counts[0]]
            if len(wanted) and wanted[-1] - wanted[0] == len(wanted) - 1:  # A slice copies faster.
                return self._grid()[:, wanted[0] : wanted[-1] + 1].ravel(), counts
            return self._grid().take(wanted, axis=1).ravel(), counts
        ranks = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return self._values[np.repeat(self._row_starts(), counts) + wanted[ranks]], counts

    def words_in(self, values: Array) -> tuple[Array, Array, list[str]]:
        """Return which of some cells are words, and those as positions in a list that follows."""
        is_word = np.isnan(values)
        positions = values[is_word].view(np.int64) - _QUIET_NAN
        if len(positions) < len(self._words):
            used, codes = np.unique(positions, return_inverse=True)
        else:  # Counting needs no sort, but takes as long as the whole list of words.
            is_used = np.bincount(positions) > 0
            used = np.flatnonzero(is_used)
            codes = (np.cumsum(is_used) - 1)[positions]
        return is_word, codes, [self._unquoted(self._words[position]) for position in used]

    def columns_with(self, is_wanted: Callable[[str], bool]) -> list[int]:
        """Return the columns in which some word passes a test. The rows must be the first."""
        ends = np.cumsum(self.counts)
        is_word, codes, words = self.words_in(self._values[: self.counts.sum()])
        places = np.flatnonzero(is_word)[np.array([*map(is_wanted, words)], bool)[codes]]
        row_starts = (ends - self.counts)[np.searchsorted(ends, places, "right")]
        return sorted(set((places - row_starts).tolist()))

    def find_stray_quote(self) -> int | None:
        """Return the first row in which a quote is left open, and swallows cells or rows."""
        quote = self.layout.quote
        if quote == "\0":
            return None
        whole = re.compile(f"{quote}([^{quote}]*{quote}{quote})*[^{quote}]*{quote}")
        strays = [
            _QUIET_NAN + position
            for position, word in enumerate(self._words)
            if ("\n" in word or self.layout.delimiter in word) and not whole.fullmatch(word)
        ]
        if not strays:
            return None
        first = np.isin(self._values.view(np.int64), strays).argmax()
        return int(np.searchsorted(np.cumsum(self.counts), first, "right"))


def _repeat(values: Array, repeats: Array) -> Array:
    """Return `np.repeat`, without using memory where all rows are alike."""
    if len(values) == 1:
        return np.broadcast_to(values, repeats[0])
    return np.repeat(values, repeats)
