"""The rows of delimited text. pandas parses them, and `csv` finds what pandas does not tell."""

import csv
import functools
import io
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.caching import cached_property
from .._base.errors import InputError
from .._base.memory import require_memory
from .._base.types import Array
from .cells import GAP_SPELLINGS, is_number
from .layout import Layout, SplitRow, first_lines, split_rows

#: While it parses, pandas keeps two pointers for each cell, and then its value.
_BYTES_PER_CELL = 24
#: Padding rows with this many cells in all takes pandas a noticeable time.
_MUCH_PADDING = 1 << 20
#: pandas is slow to take a list of gaps for each of more columns than this.
_MOST_LISTED_COLUMNS = 10


class RowShapes(NamedTuple):
    """Each row's line, its number of cells, and that number without the empty cells at its end."""

    lines: Array
    counts: Array
    filled: Array


def _has_quick_parser() -> bool:
    """Return whether pandas is 3.1 or later, whose parser is always exact, and reads ISO dates."""
    import pandas as pd

    return tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)


def read_csv(file: io.BytesIO, **options: Any) -> Any:
    """Call pandas's parser so that it reads numbers exactly, and takes no cell for a heading."""
    import pandas as pd

    if not _has_quick_parser():
        options["float_precision"] = "round_trip"
    # In pieces, as by default, one column could get several types.
    usual = {"header": None, "index_col": False, "keep_default_na": False, "low_memory": False}
    try:
        return pd.read_csv(file, **usual, **options)
    except pd.errors.ParserError as error:
        # The text is in memory, so reading it can fail for no other reason.
        if "out of memory" in str(error) or "Calling read(nbytes)" in str(error):
            raise MemoryError("there is not enough memory to parse the file; split it") from None
        raise


class DelimitedText:
    """The rows of UTF-8 text, from the byte `start` on.

    `lines` numbers the lines, if they are rewritten from a file's.
    """

    def __init__(
        self,
        source: str,
        data: bytes,
        layout: Layout,
        lines: Sequence[int] | None = None,
        start: int = 0,
    ) -> None:
        if layout.has_terminator:
            data, start = data[start:].replace(b";\n", b"\n").removesuffix(b";"), 0
        if layout.delimiter == " ":
            data = data.replace(b"\t", b" ")
        self.source = source
        self.layout = layout
        self.lines = lines
        self._data = data
        self._start = start
        self._has_quotes = data.find(layout.quote.encode(), start) >= 0
        head = first_lines(self._decoded())
        #: The first rows, from which the columns' types are judged.
        self.head = [record.cells for record in self._split(head)]
        #: The most cells that a row is known to have.
        self.width = max(map(len, self.head), default=1)
        # Numbers are read either way, and skipping spaces is slower.
        self._skips_spaces = f"{layout.delimiter} " in "".join(head) or (
            self._has_quotes and f" {layout.quote}".encode() in data
        )

    def _open(self) -> io.BytesIO:
        file = io.BytesIO(self._data)
        file.seek(self._start)
        return file

    def _decoded(self) -> Iterator[str]:
        return map(bytes.decode, self._open())

    def count(self, mark: str) -> int:
        """Return how often a character occurs."""
        blocks = iter(functools.partial(self._open().read, 1 << 18), b"")
        matches = (np.frombuffer(block, np.uint8) == ord(mark) for block in blocks)
        return sum(int(np.count_nonzero(block)) for block in matches)

    def parse(
        self, texts: Collection[int], gaps: Sequence[str] = (), dates: Collection[int] = ()
    ) -> Any:
        """Return a frame with the columns `texts` as written, and others as numbers if they are.

        The columns `dates`, in the ISO format, may come as dates or as text.
        """
        import pandas as pd

        try:
            return self._parse(texts, gaps, dates)
        except pd.errors.ParserError:  # A later row is longer, or a quote is never closed.
            self.width = int(self.shapes.counts.max(initial=1))
        self._refuse_far_longer_row()
        longest = f"{self.source}, whose line {self.line(self.shapes.counts.argmax())} is longest,"
        size = _BYTES_PER_CELL * self.width * len(self.shapes.counts)
        require_memory(size, f"reading {longest}", "split the file by the length of its rows")
        try:
            return self._parse(texts, gaps, dates)
        except pd.errors.ParserError as error:
            raise InputError(f"{self.source} is not a table: {error}") from None

    def _refuse_far_longer_row(self) -> None:
        """Refuse a row that is longer than the header, before the others are padded to match."""
        named = len(self.layout.headings or ())
        filled = self.shapes.filled
        if named and filled.max() > named and (self.width - named) * len(filled) > _MUCH_PADDING:
            line = self.line((filled > named).argmax())
            fault = f"the row has too many cells for {named} column(s)"
            raise InputError(f"{self.source}, line {line}: {fault}")

    def _parse(self, texts: Collection[int], gaps: Sequence[str], dates: Collection[int]) -> Any:
        delimiter, quote, decimal, *_ = self.layout
        # pandas is much quicker where it finds for itself that a column is text.
        doubtful = [column for column in texts if not self._starts_with_word(column)]
        options: dict[str, Any] = {
            "sep": r"\s+" if delimiter == " " else delimiter,
            "quotechar": quote,
            "decimal": "," if decimal == "," != delimiter else ".",
            "skipinitialspace": self._skips_spaces,
            "names": range(self.width),
            "dtype": dict.fromkeys(doubtful, str) or None,
        }
        if dates and _has_quick_parser() and not self._has_words_for_now():
            options |= {"parse_dates": list(dates), "date_format": "ISO8601"}
        missing = [*GAP_SPELLINGS, *gaps]
        if not texts or self.width > _MOST_LISTED_COLUMNS:
            frame = read_csv(self._open(), na_values=missing, **options)
            if not any(frame[column].hasnans for column in texts):
                return frame
        # Among text, `NA` may be a name.
        by_column = dict.fromkeys(range(self.width), missing) | dict.fromkeys(texts, ())
        return read_csv(self._open(), na_values=by_column, **options)

    def _has_words_for_now(self) -> bool:
        """Return whether the text may have a word that pandas would read as the present time."""
        # One letter is much quicker to look for than a word.
        data, start = self._data, self._start
        has_letter = data.find(b"o", start) >= 0
        return has_letter and (data.find(b"now", start) >= 0 or data.find(b"today", start) >= 0)

    def _starts_with_word(self, column: int) -> bool:
        cell = "".join(self.head[0][column : column + 1]).strip() if self.head else ""
        return not is_number(cell) and cell.lower() not in ("true", "false")

    def _split(self, lines: Any) -> Iterator[SplitRow]:
        return split_rows(self.source, lines, self.layout, self.layout.skipped_lines + 1)

    def records(self) -> Iterator[SplitRow]:
        """Yield the rows. This is several times as slow as `parse`."""
        return self._split(self._decoded())

    @cached_property
    def shapes(self) -> RowShapes:
        """The shapes of the rows. They take long to find, so they are kept for unusual files."""
        rows = (
            (line, last_line, len(cells), _count_filled(cells))
            for cells, line, last_line in self.records()
        )
        lines, last_lines, counts, filled = np.fromiter(rows, (np.intp, 4)).T
        # A quote that is left open swallows the lines below it, or else is in the last row.
        is_suspect = last_lines > lines
        is_suspect[-1:] = self._has_quotes
        if is_suspect.any():
            self._refuse_open_quotes(lines[is_suspect], last_lines[is_suspect])
        return RowShapes(lines, counts, filled)

    def _refuse_open_quotes(self, starts: Array, ends: Array) -> None:
        delimiter, quote, _, above, *_ = self.layout
        lines = list(self._decoded())
        for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
            row = "".join(lines[start - above - 1 : end - above])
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
        delimiter = self.layout.delimiter
        marks = len(frame) * (self.width - 1)
        if self._has_quotes:
            for cells in (frame[c] for c, dtype in frame.dtypes.items() if dtype.kind == "O"):
                if cells.str.contains("\n", regex=False).any():
                    return self.shapes.counts
                if cells.str.contains(delimiter, regex=False).any():
                    marks += cells.str.count(re.escape(delimiter)).sum()
        is_full = not is_blank(frame[self.width - 1]).any()
        if is_full or (delimiter != " " and self.count(delimiter) == marks):
            return np.broadcast_to(self.width, len(frame))
        return self.shapes.counts

    def with_last_cells_aligned(self) -> "DelimitedText":
        """Return the text with the last cell of each row moved into the last column."""
        written = io.StringIO()
        writer = csv.writer(written, lineterminator="\n", delimiter="\t")
        width = self.shapes.filled.max()
        lines = []
        for (cells, line, last_line), filled in zip(self.records(), self.shapes.filled):  # noqa: B905
            *others, last = cells[:filled] or [""]
            writer.writerow([*others, *[""] * (width - 1 - len(others)), last])
            lines += [self._renumber(line)] * (last_line - line + 1)
        layout = Layout("\t", '"', self.layout.decimal)
        return DelimitedText(self.source, written.getvalue().encode(), layout, lines)


def is_blank(cells: Any) -> Array:
    """Return which cells of a parsed column may be empty. Among numbers, any gap may be."""
    if cells.dtype.kind in "fiM":
        return np.asarray(cells.isna())
    return np.asarray(cells.isna() | (cells == ""), bool)


def _count_filled(cells: list[str]) -> int:
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count
