"""Finding a table's delimiter and header from its first lines."""

import re
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._base.types import Array
from .lines import Lines, quoted
from .values import whole_number

LABEL_NAMES = frozenset({"label", "labels", "class", "classlabel", "target", "category"})
#: Headings that always mean time, and words in those that do if the values run one way.
_TIME = re.compile(r"time|timestamp|date|datetime|year|month|day|hour|minute|zeit|datum")
_CLOCK = re.compile(
    r"time|date|elapsed|epoch|unix|second|milli|sample|index|frame|step|tick|^(t|ts|s|ms|secs?|n|id|idx|row)$"
)

DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
_INTEGERS = re.compile(r"[-+−]?\d+(,\d+([eE][-+]?\d+)?)?")
_DATE_OR_TIME = re.compile(
    r"\d[-/.]\w+[-/.]\d|\d:\d\d|^\d{4}-\d\d$|\d ?[a-z]{3,9},? \d|[a-z]{3} \d+,? \d{4}|^\d{8}T\d",
    re.I,
)
_POINT, _COMMA = _core.Dialect(";"), _core.Dialect(";", decimal_comma=True)

Rows = Sequence[list[str]]


class NoData(ValueError):
    """There is no row of numbers, or none yet."""


def plain_name(name: str) -> str:
    """Return a heading without its case, spacing, punctuation or unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name[:200].casefold())


def is_date(cell: str) -> bool:
    """Return whether text looks like a date or a time of day."""
    return bool(_DATE_OR_TIME.search(cell[:60]))


def number(cell: str) -> float | None:
    """Return a cell's value under either decimal mark: NaN for a gap, and None for text."""
    value = _POINT.number(cell)
    return _COMMA.number(cell) if value is None else value


def cells_of(rows: Rows, column: int) -> list[str]:
    """Return a column's cells."""
    return [row[column] for row in rows if -len(row) <= column < len(row)]


def is_text(rows: Rows, column: int) -> bool:
    """Return whether most of a column's cells, gaps apart, are not numbers."""
    values = [value for value in map(number, cells_of(rows, column)) if value == value]
    return 2 * values.count(None) > len(values)


def values_of(rows: Rows, column: int) -> Array:
    """Return a column's numbers, with NaN for gaps and text, in units in which steps are finite."""
    values = np.array([number(cell) for cell in cells_of(rows, column)], float) / 4
    return np.where(np.isfinite(values), values, np.nan)


def is_time(rows: Rows, column: int, heading: str) -> bool:
    """Return whether a column holds times or numbers the rows, by its heading and its cells."""
    name, steps = plain_name(heading), np.diff(values_of(rows, column))
    if is_text(rows, column):
        return bool(_TIME.search(name)) or any(map(is_date, cells_of(rows, column)))
    runs_one_way = (steps >= 0).all() or (len(name) > 4 and (steps <= 0).all())
    return bool(_TIME.fullmatch(name) or (_CLOCK.search(name) and runs_one_way and steps.any()))


def find_delimiter(head: Lines, decimal: str | None) -> str:
    """Return the delimiter; a space stands for any white space."""
    texts = head.texts()
    # The lower lines are the least likely to be titles.
    lower = [re.sub(r'"[^"]*"', "0", text).strip(" ") for text in texts[len(texts) // 2 :]]
    for mark in "\t;|":
        if 2 * sum(mark in text for text in lower) > len(lower):
            return mark
    if not any("," in text for text in lower):
        return " "
    words = [word for text in lower for word in text.split()]
    if decimal == ",":
        return " " if all(word.count(",") < 2 for word in words) else ","
    if decimal == "." or not all(map(_INTEGERS.fullmatch, words)):
        return ","
    # Every comma lies between two integers, which could be one number or two.
    if any("," in text and not re.search(r"\d,\d", text) for text in texts):
        return ","
    if len(words) > len(lower) or any(re.search(r",0\d|^[-−]0,", word) for word in words):
        return " "
    raise head.error(
        -1,
        f"{quoted(texts[-1])} may be two columns, or one with a decimal comma; pass "
        "delimiter=',' or decimal=','",
    )


def find_header(
    rows: Rows, head: Lines, is_spaced: bool, wanted: bool | None
) -> tuple[int, list[str] | None]:
    """Return the number of lines above the data, and the header among them."""
    lower = rows[len(rows) // 2 :]
    start, width = _find_data(rows, lower, is_spaced), len(lower[-1])
    if start is None:
        message = f"there is no row of numbers; this one ends with {quoted(rows[-1][-1])}"
        raise NoData(head.error(-1, message))
    first = rows[start]
    above = [k for k in range(start) if _may_be_header(rows[k], width)]
    if not above:
        if not (_is_numeric_header(rows[start:], head[start:]) if wanted is None else wanted):
            return start, None
        if start + 1 == len(rows):
            raise NoData(head.error(start, "there is a header but no row of numbers"))
        return start + 1, first
    if wanted is False:
        return start, None

    over_units = start - 2 if len(above) == 2 and not is_spaced else None

    # Titles and groups' names may stand above the header, and units below it.
    def merit(k: int) -> tuple[bool, bool, int, int]:
        is_known = any(_is_heading(cell) for cell in rows[k][:2] + rows[k][-1:])
        return (
            len(rows[k]) == len(first),
            is_known,
            -rows[k][1:].count(""),
            k + 2 * (k == over_units),
        )

    line = max(above, key=merit)
    header = rows[line]
    # Below the header, a row with a number in it is data, however bad its other cells.
    start = next((k for k in range(line + 1, start) if _count_numbers(rows[k])), start)
    if header[0].startswith("#"):
        is_apart = header[0] == "#" and is_spaced
        header = header[1:] if is_apart else [header[0].lstrip("# "), *header[1:]]
    if is_spaced and len(header) != len(first):
        # Spaces have cut a title, or a single column's heading, into words.
        return start, [" ".join(header)] if width == 1 else None
    has_row_names = len(header) + 1 == len(first) == width and first[-1]  # As R writes them.
    return start, ["", *header] if has_row_names else header


def _may_be_header(row: list[str], width: int) -> bool:
    """Return whether a row above the data has headings enough. An index's may be empty."""
    return len(row) >= width - 1 and _filled(row) + (row[0] == "") >= min(2, width)


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")


def _count_numbers(cells: list[str]) -> int:
    return sum(value is not None and value == value for value in map(number, cells))


def _is_heading(cell: str) -> bool:
    name = plain_name(cell)
    return name in LABEL_NAMES or name in ("id", "index") or bool(_TIME.fullmatch(name))


def _find_data(rows: Rows, lower: Rows, is_spaced: bool) -> int | None:
    """Return the first row of data. Pairs such as ``rate,360`` above a header are not data."""
    widths, first_pair = {len(row) for row in lower}, None
    for position, row in enumerate(rows):
        if not _is_data(row, lower, is_spaced):
            if not _count_numbers(row[:40]) and _filled(row) >= min(3, len(lower[-1])):
                first_pair = None
        elif _filled(row) > 2 or number(row[0]) is not None or is_date(row[0]):
            return position if first_pair is None else first_pair
        elif first_pair is None and (len(row) in widths or len(widths) > 1):
            first_pair = position
    return first_pair


def _is_data(row: list[str], lower: Rows, is_spaced: bool) -> bool:
    # Both ends of a row tell enough.
    ends = range(len(row)) if len(row) <= 40 else [*range(20), *range(len(row) - 20, len(row))]
    words = [column for column in ends if number(row[column]) is None]
    numbers = _count_numbers([row[column] for column in ends]) or _count_numbers(row)
    last = len(row) - 1
    strays = [c for c in words if not (is_text(lower, c) or (c == last and is_text(lower, -1)))]
    for column in words:
        below = cells_of(lower[1:] or lower, column) if lower != [row] else []
        is_over_dates = any(map(is_date, below[:1])) and not is_date(row[column])
        is_named = _is_heading(row[column]) and not any(map(_is_heading, below))
        if is_over_dates or is_named:
            return False
    if numbers == 0:
        is_dated = all(is_date(row[column]) for column in words) and not row[0].startswith("#")
        return is_dated and not strays and len(row) == len(lower[-1])
    is_full = len(row) == len(lower[-1]) and (all(row) or _filled(row) > 2)
    if row[0].startswith("#") and (strays or not is_full):
        return False
    # A row like the others with a bad cell is data, so that the cell is reported.
    return is_full or numbers > 2 * len(strays) + (is_spaced and len(words) > 0)


def _is_numeric_header(rows: Rows, lines: Lines) -> bool:
    """Return whether the first row is an even run of headings, such as pandas's 0, 1, 2, ..."""

    def run_of(row: list[str]) -> list[str]:
        inner = row[number(row[0] or "-") is None :]
        cells = inner[: -1 if inner and number(inner[-1]) is None else None]
        for count in (4, len(cells)):
            steps = np.diff(values_of([[cell] for cell in cells[:count]], 0))
            if not (len(steps) and steps.min() > 0 and steps.max() / 1.01 < steps.min()):
                return []
        return cells

    first, run = rows[0], run_of(rows[0])
    if len(rows) < 2 or not run:
        return first == ["", "0"]
    words = [column for column in (0, -1) if number(first[column]) is None]
    has_stray = any(not is_text(rows[1:], column) for column in words)
    if first[0] == "" != rows[1][0] or (has_stray and (run[0] == "0" or len(run) >= 4)):
        return True
    if any(first[column] in cells_of(rows[1:], column) for column in words):
        return False
    is_whole = all(cell.isdecimal() for cell in run)
    stands_out = is_whole and any(whole_number(c) is None for c in rows[1][1:-1] or rows[1] if c)
    if stands_out and run[0] == "0" and (len(run) >= 8 or words == [-1]):
        return True
    is_doubtful = stands_out or (len(run) >= 8 and not run_of(rows[1]))
    if is_doubtful and (run[0] == "0" or (words and len(run) >= 4 and len(rows) > 4)):
        message = "these numbers may be headings or data; pass header=True or header=False"
        raise lines.error(0, message)
    return False
