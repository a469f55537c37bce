"""From parsed cells to labels and series."""

import re
import unicodedata

import numpy as np

from .._base.batch import padding
from .._base.memory import require_memory
from .._base.types import Array
from .lines import Lines, Words, quoted

_MISSING = frozenset({"", "?", "NaN", "nan"})
_WHOLE = re.compile(r"[+-]?(0|[1-9]\d{0,17})(?:[.,]0*)?|([+-]?\d\.\d+[eE][+-]\d{1,3})", re.ASCII)


def whole_number(text: str) -> int | None:
    """Return the integer that ``2``, ``2.0`` or ``2.000e+00`` spells. ``007`` is a name."""
    match = _WHOLE.fullmatch(text)
    if match is None or match[2] is None:
        return match and int(text[: match.end(1)])
    return int(float(text)) if float(text).is_integer() and abs(float(text)) < 2**53 else None


def as_labels(column: Words, lines: Lines) -> Array | None:
    """Return one label a line, as integers if they all are; or None if every one is missing."""
    is_used = np.bincount(column.codes, minlength=len(column.words)) > 0
    words = [column.words[code] for code in np.flatnonzero(is_used)]
    if _MISSING.issuperset(words):
        return None
    for word in words:
        if word in _MISSING or len(word) > 1000:
            fault = "is missing" if word in _MISSING else f"{quoted(word)} is too long"
            raise lines.error(column.rows_with(word)[0], f"the label {fault}")
    # An accent can be encoded in two ways that look alike.
    spellings: dict[str, str] = {}
    words = [spellings.setdefault(unicodedata.normalize("NFC", word), word) for word in words]
    numbers = [whole_number(word) for word in words]
    return np.array(words if None in numbers else numbers)[(is_used.cumsum() - 1)[column.codes]]


def rows_with_extra_values(numbers: Array, counts: Array, most: int) -> Array:
    """Return the rows with values past their first ``most``. A trailing delimiter adds none."""
    seen, ends = np.concatenate([[0], np.cumsum(~np.isnan(numbers))]), np.cumsum(counts)
    return np.flatnonzero(seen[ends] > seen[ends - np.maximum(counts - most, 0)])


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
    """Drop the padding and a lone channel's axis from each (channels, time); stack equal ones."""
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
