"""What a cell means when it is not a plain number: a gap, a price, a date or a label."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from .._base.types import Array
from .table import Keys

GAPS = frozenset({"", "?", "-", "nan", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n"})
GAP_ADVICE = "write a missing reading as NaN, or leave its cell empty"
#: Among labels that are text, the other gaps may be names, such as `None` beside `Mild`.
_MISSING_TEXT = frozenset({"", "?", "NaN", "nan"})

_CURRENCY = re.compile(r"^([-+−]?)[$€£¥₹]\s?|\s?[$€£¥₹]$")
#: Accounts write -1.5 as (1.5) or as 1.5-.
_NEGATIVE = re.compile(r"^\(([^()]*[.,]\d+)\)$|^(.*[.,]\d+)-$")
#: These spell a number as Python does, with commas between its thousands.
_POINT_SPELLING = str.maketrans("−\xa0\u202f '’", "-,,,,,")
_RESPELLINGS = {".": _POINT_SPELLING, ",": _POINT_SPELLING | str.maketrans(".,", ",.")}
_NUMBER = re.compile(
    r"[-+]?(((\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)",
    re.IGNORECASE | re.ASCII,
)
_MAY_BE_NUMBER = re.compile(r"[^a-z]|inf", re.IGNORECASE)
_LONGEST_NUMBER = 400  # The largest float has 309 digits.
_NAME_OF_DIGITS = re.compile(r"[-+]?(0\d+|\d{19,})")
_DATE_OR_TIME = re.compile(
    r"\[?([a-z]{3,9},? )?"  # A day of the week, or a month.
    r"(\d{1,4}[-/.]\w+[-/.]\d|\d+:\d\d|\d{4}-\d\d$|\d{8}T\d|\d\d? ?[a-z]{3,9},? \d"
    r"|(?<= )([a-z]{3,9} +)?\d\d?,? \d\d)",
    re.IGNORECASE,
)


def number(cell: str, decimal: str = ".") -> float | None:
    """Return a cell's value under a decimal mark: NaN for a gap, and None for text."""
    if cell.casefold() in GAPS:
        return math.nan
    if len(cell) > _LONGEST_NUMBER or not _MAY_BE_NUMBER.match(cell):
        return None
    if cell[-1] in ")-":
        cell = _NEGATIVE.sub(r"-\1\2", cell)
    spelt = _CURRENCY.sub(r"\1", cell).translate(_RESPELLINGS[decimal])
    return float(spelt.replace(",", "")) if _NUMBER.fullmatch(spelt) else None


def is_number(cell: str) -> bool:
    """Return whether a cell is a gap, or a number under either decimal mark."""
    if _NUMBER.fullmatch(cell):
        return True
    return number(cell, ".") is not None or number(cell, ",") is not None


def is_date(cell: str) -> bool:
    """Return whether text looks like a date or a time of day."""
    return bool(_DATE_OR_TIME.match(cell[:60]))


def as_keys(codes: Array, words: Sequence[str], decimal: str = ".") -> Keys:
    """Return the labels `words[codes]`: as numbers if they all are, and otherwise as text."""
    numbers = [None if _NAME_OF_DIGITS.fullmatch(word) else number(word, decimal) for word in words]
    if None in numbers:
        return as_text_keys(codes, words)
    if all(word.lstrip("-").isdecimal() for word in words):
        # A float would round an integer of more than 15 digits.
        return Keys.of(np.array([int(word) for word in words])[codes])
    return Keys.of_floats(np.array(numbers, float)[codes])


def as_text_keys(codes: Array, words: Sequence[str]) -> Keys:
    """Return the labels `words[codes]` as text."""
    # An accent can be encoded in two ways that look alike.
    positions: dict[str, int] = {}
    names: list[str] = []
    merged = np.empty(len(words), np.int32)
    for index, word in enumerate(words):
        merged[index] = positions.setdefault(unicodedata.normalize("NFC", word), len(names))
        if merged[index] == len(names):
            names.append(word)
    is_missing = np.array([word in _MISSING_TEXT for word in words])
    return Keys(merged[codes], is_missing[codes], np.array(names))


def quoted(text: str) -> str:
    """Return a piece of a file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
