"""What every reader of text shares: lines that know their numbers, labels, and padding."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .. import _core
from .._input import padding
from .._output import describe_bytes, require_memory
from .._types import Array

#: A text file is parsed in memory, so a larger one belongs in a ``.npy`` file.
MAX_FILE_BYTES = 1 << 33


class Lines(NamedTuple):
    """Some lines of a file."""

    source: str
    texts: list[str]
    #: Each text's line in the file, from 1.
    numbers: Sequence[int]

    def take(self, indices: Sequence[int]) -> "Lines":
        """Return some of the lines."""
        if isinstance(indices, range):
            part = slice(indices.start, indices.stop)
            return Lines(self.source, self.texts[part], self.numbers[part])
        return Lines(
            self.source, [self.texts[i] for i in indices], [self.numbers[i] for i in indices]
        )

    def without_blanks(self, fillers: str = "") -> "Lines":
        """Drop the lines that hold only white space and ``fillers``."""
        blank = " \t\xa0\x1a" + fillers
        blanks = [index for index, text in enumerate(self.texts) if not text.lstrip(blank)]
        kept = len(self.texts) - len(blanks)
        if not blanks or blanks[0] == kept:
            return self.take(range(kept))
        return self.take(np.delete(np.arange(len(self.texts)), blanks).tolist())

    def error(self, index: int, message: str, column: int | None = None) -> ValueError:
        """Return an error at one of the lines and, counting from 0, one of its cells."""
        place = "" if column is None else f", column {column + 1}"
        return ValueError(f"{self.source}, line {self.numbers[index]}{place}: {message}")


def read_lines(path: str | os.PathLike[str], encoding: str) -> Lines:
    """Return all the lines of a file."""
    size = Path(path).stat().st_size
    if size > MAX_FILE_BYTES:
        raise ValueError(
            f"{path} has {describe_bytes(size)}, past the limit for text of 8 GiB; use .npy"
        )
    require_memory(4 * size, f"reading {path}", "split the file, or use .npy")
    try:
        texts = Path(path).read_text(encoding).split("\n")
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {encoding} text ({error}): save it as UTF-8, or pass its encoding"
        ) from None
    except LookupError:
        raise ValueError(f"encoding must name a text encoding, got {encoding!r}") from None
    texts[0] = texts[0].removeprefix("\ufeff")
    return Lines(str(path), texts, range(1, len(texts) + 1))


def quoted(text: str) -> str:
    """Return a piece of a file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def parse_numbers(
    lines: Lines, dialect: _core.Dialect, text_columns: Sequence[int] = ()
) -> tuple[Array, Array, list[str | None]]:
    """Return all the numbers, how many each line has, and the cells of ``text_columns``."""
    numbers, counts, texts, unreadable = dialect.parse(lines.texts, list(text_columns))
    if unreadable:
        row, column = unreadable
        raise BadCell(lines, row, column, dialect.split(lines.texts[row])[column])
    return numbers, counts.astype(np.intp), texts


class BadCell(ValueError):
    """A cell that should be a number and is not."""

    def __init__(self, lines: Lines, row: int, column: int, cell: str) -> None:
        super().__init__(*lines.error(row, f"{quoted(cell)} is not a number", column).args)
        self.row, self.column, self.cell = row, column, cell

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ValueError, self.args


_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,17})(?:[.,]0*)?|([+-]?\d\.\d+[eE][+-]\d{1,3})", re.ASCII)


def whole_number(text: str) -> int | None:
    """Return the integer that ``2``, ``2.0`` or ``2.000e+00`` spells. ``007`` is a name."""
    match = _WHOLE.fullmatch(text)
    if match is None or match[2] is None:
        return match and int(text[: match.end(1)])
    return int(float(text)) if float(text).is_integer() and abs(float(text)) < 2**53 else None


def as_labels(texts: Sequence[str | None], lines: Lines) -> Array:
    """Return one label a line: integers if they all are, and otherwise the text as it is spelt."""
    if not all(texts):
        raise lines.error(
            next(i for i, text in enumerate(texts) if not text), "the label is missing"
        )
    numbers = {text: whole_number(text) for text in set(texts) if text}
    if None not in numbers.values():
        return np.array([numbers[text] for text in texts if text], np.int64)
    longest = max(numbers, key=len)
    if len(longest) > 1000:
        raise lines.error(
            texts.index(longest), f"the label {quoted(longest)} has over 1,000 characters"
        )
    return np.array(texts)


def assemble(
    numbers: Array, counts: Array, lines: Lines, channels: int = 1, padded: bool = True
) -> Array | list[Array]:
    """Cut ``numbers``, in runs of ``counts``, into an array of series, or a list if lengths differ.

    Each line has ``channels`` runs. With ``padded``, a tail of NaN is not part of its series.
    """
    counts = counts.reshape(-1, channels)
    lengths = counts.max(axis=1)
    if not lengths.all():
        raise lines.error(int(lengths.argmin()), "the series has no values")
    if (counts == counts[0, 0]).all():
        block = numbers.reshape(len(counts), channels, -1)
        if not (padded and np.isnan(block[:, :, -1]).all(axis=1).any()):
            return block if channels > 1 else block[:, 0]
        series = list(block)
    else:
        require_memory(
            8 * channels * int(lengths.sum()), lines.source, "its channels differ greatly in length"
        )
        runs = np.split(numbers, np.cumsum(counts)[:-1])
        series = [_stack(runs[start : start + channels]) for start in range(0, len(runs), channels)]
    return without_padding(series, padded)


def without_padding(series: list[Array], padded: bool = True) -> Array | list[Array]:
    """Return series (channels, time) without padding or a lone channel's axis; stacked, if equal."""
    if padded:
        series = [array[:, : array.shape[1] - padding(array)] for array in series]
    series = [array[0] if len(array) == 1 else array for array in series]
    return np.array(series) if len({array.shape for array in series}) == 1 else series


def _stack(channels: list[Array]) -> Array:
    """Stack channels; one that ends early has gaps from there on."""
    stacked = np.full((len(channels), max(map(len, channels))), np.nan)
    for row, values in zip(stacked, channels, strict=True):
        row[: len(values)] = values
    return stacked
