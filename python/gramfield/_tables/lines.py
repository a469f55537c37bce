"""Lines of text that know their place in a file, and their cells as numbers."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _core
from .._base.memory import describe_bytes, require_memory
from .._base.types import Array

#: A text file is parsed in memory, so a larger one belongs in a ``.npy`` file.
MAX_FILE_BYTES = 1 << 33


class Words(NamedTuple):
    """A column of text: each row's position among the distinct cells."""

    codes: Array
    words: list[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        """Encode a list of cells."""
        known: dict[str, int] = {}
        return cls(np.array([known.setdefault(text, len(known)) for text in texts]), list(known))

    def rows_with(self, word: str) -> Array:
        """Return the rows that hold a cell."""
        return np.flatnonzero(self.codes == (self.words.index(word) if word in self.words else -1))


class Cells(NamedTuple):
    """All the numbers of some rows, how many each row has, and the columns of text."""

    numbers: Array
    counts: Array
    texts: list[Words]


class Lines:
    """The lines of a text that are not blank. With ``quoted``, a cell may hold line breaks."""

    def __init__(self, source: str, text: str, quoted: bool = True, lines_before: int = 0) -> None:
        self.source, self._text = source, text
        places, self.is_filled = _core.find_lines(text, quoted)
        #: Each line's first byte, its end and its number.
        self._places = places.reshape(-1, 3)
        self._places[:, 2] += lines_before

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, rows: Any) -> "Lines":
        part = object.__new__(Lines)
        vars(part).update(vars(self), _places=self._places[rows], is_filled=self.is_filled[rows])
        return part

    @property
    def sizes(self) -> Array:
        """The bytes in each line."""
        return self._places[:, 1] - self._places[:, 0]

    def texts(self) -> list[str]:
        """Return the lines as strings."""
        return _core.line_texts(self._text, self._places)

    def count(self, word: str) -> int:
        """Return how often a word occurs in the whole text."""
        return self._text.count(word)

    def filled(self) -> "Lines":
        """Return the lines that hold more than delimiters."""
        return self if self.is_filled.all() else self[self.is_filled]

    def rewritten(self, texts: list[str], each: int = 1) -> "Lines":
        """Return ``each`` new texts in place of every line, under its number."""
        # Quotes keep an empty text from being dropped as a blank line.
        lines = Lines(
            self.source,
            "\n".join(text if text.strip().strip("\x1a").strip() else '""' for text in texts),
            False,
        )
        lines._places[:, 2] = np.repeat(self._places[:, 2], each)
        return lines

    def error(self, row: Any, message: str, column: int | None = None) -> ValueError:
        """Return an error at one of the lines and, counting from 0, one of its cells."""
        place = "" if column is None else f", column {column + 1}"
        return ValueError(f"{self.source}, line {self._places[row, 2]}{place}: {message}")

    def parse(
        self, dialect: _core.Dialect, text: Sequence[int] = (), skipped: Sequence[int] = ()
    ) -> Cells:
        """Parse the cells. The last of the ``text`` columns may be -1, for each row's last cell."""
        columns = [column for column in text if column >= 0], -1 in text, list(skipped)
        numbers, counts, codes, words, unreadable = dialect.parse(self._text, self._places, columns)
        if unreadable:
            row, column = unreadable
            raise BadCell(self, row, column, dialect.split(self[[row]].texts()[0])[column])
        texts = [
            Words(codes[slot :: len(text)].astype(np.intp), words) for slot in range(len(text))
        ]
        return Cells(numbers, counts.view(np.intp), texts)


class BadCell(ValueError):
    """A cell that should be a number and is not."""

    def __init__(self, lines: Lines, row: int, column: int, cell: str) -> None:
        super().__init__(*lines.error(row, f"{quoted(cell)} is not a number", column).args)
        self.row, self.column, self.cell = row, column, cell

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ValueError, self.args


def read_lines(path: str | os.PathLike[str], encoding: str, quoted: bool = True) -> Lines:
    """Return the lines of a file."""
    size = Path(path).stat().st_size
    if size > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {describe_bytes(size)}, but the limit for text is 8 GiB")
    require_memory(4 * size, f"reading {path}", "split the file, or use .npy")
    try:
        text = Path(path).read_bytes().decode(encoding)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}): save it as UTF-8, or pass encoding=NAME"
        ) from None
    except LookupError:
        raise ValueError(f"encoding must name a text encoding, got {encoding!r}") from None
    return Lines(str(path), text.removeprefix("\ufeff"), quoted)


def quoted(text: str) -> str:
    """Return a piece of a file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
