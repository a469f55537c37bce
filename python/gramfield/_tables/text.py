"""The rows of delimited text. pandas parses them, and `csv` finds what pandas does not tell."""

import csv
import functools
import io
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.memory import require_memory
from .._base.types import Array
from .cells import GAP_SPELLINGS
from .layout import Layout, Record, first_lines, split_rows

#: While it parses, pandas keeps two pointers for each cell, and then its value.
_BYTES_PER_CELL = 24


class RowShapes(NamedTuple):
    """Each row's line, its number of cells, and that number without the empty cells at its end."""

    lines: Array
    counts: Array
    filled: Array


def read_csv(data: bytes, **options: Any) -> Any:
    """Call pandas's parser so that it reads numbers exactly, and takes no cell for a heading."""
    import pandas as pd

    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):  # Since then it always does.
        options["float_precision"] = "round_trip"
    # In pieces, as by default, one column could get several types.
    usual = {"header": None, "index_col": False, "keep_default_na": False, "low_memory": False}
    return pd.read_csv(io.BytesIO(data), skipinitialspace=True, **usual, **options)


class Text:
    """The rows below a header. `lines` numbers the lines, if they are rewritten from a file's."""

    def __init__(
        self, source: str, text: str, layout: Layout, lines: Sequence[int] | None = None
    ) -> None:
        if layout.has_terminator:
            text = text.replace(";\n", "\n").removesuffix(";")
        if layout.delimiter == " ":
            text = text.replace("\t", " ")
        self.source = source
        self.layout = layout
        self.lines = lines
        self.data = text.encode()
        #: The first rows, from which the columns' types are judged.
        self.head = [record.cells for record in self._split(first_lines(text))]
        #: The most cells that a row is known to have.
        self.width = max(map(len, self.head), default=1)

    def parse(self, text_columns: Collection[int], gaps: Sequence[str] = ()) -> Any:
        """Return a frame in which `text_columns` are as written, and others numbers if they can."""
        import pandas as pd

        try:
            return self._parse(text_columns, gaps)
        except pd.errors.ParserError:  # A later row is longer, or a quote is never closed.
            self.width = int(self.shapes.counts.max(initial=1))
        longest = f"{self.source}, whose line {self.line(self.shapes.counts.argmax())} is longest,"
        size = _BYTES_PER_CELL * self.width * len(self.shapes.counts)
        require_memory(size, f"reading {longest}", "split the file by the length of its rows")
        try:
            return self._parse(text_columns, gaps)
        except pd.errors.ParserError as error:
            raise InputError(f"{self.source} is not a table: {error}") from None

    def _parse(self, text_columns: Collection[int], gaps: Sequence[str]) -> Any:
        delimiter, quote, decimal, *_ = self.layout
        missing: Any = [*GAP_SPELLINGS, *gaps]
        if text_columns:
            missing = dict.fromkeys(range(self.width), missing) | dict.fromkeys(text_columns, ())
        return read_csv(
            self.data,
            sep=r"\s+" if delimiter == " " else delimiter,
            quotechar=quote,
            decimal="," if decimal == "," != delimiter else ".",
            names=range(self.width),
            dtype=dict.fromkeys(text_columns, str) or None,
            na_values=missing,
        )

    def _split(self, lines: Any) -> Iterator[Record]:
        return split_rows(self.source, lines, self.layout, self.layout.skipped_lines + 1)

    def records(self) -> Iterator[Record]:
        """Yield the rows. This is several times as slow as `parse`."""
        return self._split(io.TextIOWrapper(io.BytesIO(self.data), "utf-8", newline="\n"))

    @functools.cached_property
    def shapes(self) -> RowShapes:
        """The shapes of the rows. They take long to find, so they are kept for unusual files."""
        rows = (
            (line, last_line, len(cells), _count_filled(cells))
            for cells, line, last_line in self.records()
        )
        lines, last_lines, counts, filled = np.fromiter(rows, (np.intp, 4)).T
        # A quote that is left open swallows the lines below it, or else is in the last row.
        is_suspect = last_lines > lines
        is_suspect[-1:] = self.layout.quote.encode() in self.data
        if is_suspect.any():
            self._refuse_open_quotes(lines[is_suspect], last_lines[is_suspect])
        return RowShapes(lines, counts, filled)

    def _refuse_open_quotes(self, starts: Array, ends: Array) -> None:
        delimiter, quote, _, above, *_ = self.layout
        lines = self.data.split(b"\n")
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            row = b"\n".join(lines[start - above - 1 : end - above]).decode()
            if delimiter != " ":
                row = re.sub(f"{quote} +", quote, row)
            marks: Any = {"delimiter": delimiter, "quotechar": quote, "skipinitialspace": True}
            try:
                list(csv.reader(io.StringIO(row), strict=True, **marks))
            except csv.Error:
                fault = f"a quote ({quote}) is not closed where its cell ends"
                raise InputError(f"{self.source}, line {self._renumber(start)}: {fault}") from None

    def line(self, row: Any) -> int:
        """Return the line of the file on which a row starts."""
        return self._renumber(int(self.shapes.lines[row]))

    def _renumber(self, line: int) -> int:
        return line if self.lines is None else self.lines[line - 1]

    def count_cells(self, frame: Any) -> Array:
        """Return the number of cells in each row of the parsed frame. pandas pads short rows."""
        delimiter, quote, *_ = self.layout
        marks = len(frame) * (self.width - 1)
        if quote.encode() in self.data:
            for _, cells in frame.select_dtypes(exclude="number").items():
                if cells.str.contains("\n", regex=False).any():
                    return self.shapes.counts
                if cells.str.contains(delimiter, regex=False).any():
                    marks += cells.str.count(re.escape(delimiter)).sum()
        is_full = not is_blank(frame[self.width - 1]).any()
        if is_full or (delimiter != " " and self.data.count(delimiter.encode()) == marks):
            return np.broadcast_to(self.width, len(frame))
        return self.shapes.counts

    def with_last_cells_aligned(self) -> "Text":
        """Return the text with the last cell of each row moved into the last column."""
        written = io.StringIO()
        writer = csv.writer(written, lineterminator="\n", delimiter="\t")
        width = self.shapes.filled.max()
        lines = []
        for (cells, line, last_line), filled in zip(self.records(), self.shapes.filled):  # noqa: B905
            *others, last = cells[:filled] or [""]
            writer.writerow([*others, *[""] * (width - 1 - len(others)), last])
            lines += [self._renumber(line)] * (last_line - line + 1)
        return Text(self.source, written.getvalue(), Layout("\t", '"', self.layout.decimal), lines)


def is_blank(cells: Any) -> Array:
    """Return which cells of a parsed column may be empty. Among numbers, any gap may be."""
    if cells.dtype.kind in "fi":
        return np.isnan(cells.to_numpy())
    return np.asarray(cells.isna() | (cells == ""), bool)


def _count_filled(cells: list[str]) -> int:
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count
