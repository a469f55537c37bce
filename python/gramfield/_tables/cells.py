"""What a cell's text means: a gap, a number, a number with a unit, or a date."""

import math
import re

#: These are the usual spellings, which pandas finds quickly. Any other case is a gap too.
GAP_SPELLINGS = (
    *("", "?", "-", "NaN", "nan", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>"),
    *("null", "NULL", "None", "\\N"),
)
GAPS = frozenset(map(str.casefold, GAP_SPELLINGS))
#: Among labels that are text, the other gaps may be names, such as `None` beside `Mild`.
MISSING_TEXT = frozenset({"", "?", "NaN", "nan"})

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
#: A unit may end in a power, as m/s2 does. It holds no other digit, so 1h30 and 0x1F have none.
_QUANTITY = re.compile(
    r"([-+−]?[\d.,'’\s]*\d(?:[eE][-+]?\d+)?)\s?((?!x)(?:[^\W\d_]|[°%‰])[^\d,;:]{0,11}[23]?)"
)
_DATE_OR_TIME = re.compile(
    r"\[?([a-z]{3,9},? )?"  # A day of the week, or a month.
    r"(\d{1,4}[-/.]\w+[-/.]\d|\d+:\d\d|\d{4}-\d\d$|\d{8}[T _]\d|\d\d? ?[a-z]{3,9},? \d"
    r"|(?<= )([a-z]{3,9} +)?\d\d?,? \d\d)",
    re.IGNORECASE,
)


def is_gap(cell: str) -> bool:
    """Return whether a cell among numbers or dates is missing."""
    return cell.casefold() in GAPS


def may_mark_gap(word: str) -> bool:
    """Return whether a word may stand for a missing reading, and is not a mistyped one."""
    return not re.search(r"\d[.,]?\d|^[-+]?\d|.{40}", word)


def number(cell: str, decimal: str = ".") -> float | None:
    """Return a cell's value under a decimal mark: NaN for a gap, and None for text."""
    if is_gap(cell):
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


def split_unit(cell: str) -> tuple[str, str]:
    """Return the number and the unit of a cell such as `12.5 °C`, or the cell and no unit."""
    match = _QUANTITY.fullmatch(cell) if len(cell) < _LONGEST_NUMBER else None
    if match and is_number(match[1]) and not is_number(cell):
        return match[1], match[2]
    return cell, ""


def is_date(cell: str) -> bool:
    """Return whether text looks like a date or a time of day."""
    return bool(_DATE_OR_TIME.match(cell[:60]))


def quoted(text: str) -> str:
    """Return a piece of a file, short enough for a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")
