"""Finding a table's delimiter and header from its first lines."""

import re
from collections.abc import Sequence

from .. import _core
from ._lines import Lines, quoted
from ._values import whole_number

LABEL_NAMES = frozenset({"label", "labels", "class", "classlabel", "target", "category"})
#: Headings of columns that number the rows. pandas leaves its index's heading empty.
INDEX_NAMES = frozenset({"", "id", "index", "idx", "row", "unnamed0"})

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
    """Return whether most of a column's cells are not numbers."""
    cells = [cell for cell in cells_of(rows, column) if cell]
    return 2 * sum(number(cell) is None for cell in cells) > len(cells)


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
    start = next((k for k, row in enumerate(rows) if _is_data(row, lower, is_spaced)), None)
    if start is None:
        message = f"there is no row of numbers; this one ends with {quoted(rows[-1][-1])}"
        raise NoData(head.error(-1, message))
    width, first = len(lower[-1]), rows[start]
    above = [
        row
        for row in rows[:start]
        if len(row) >= width - 1 and sum(map(bool, row)) >= min(2, width)
    ]
    if not above:
        if not (_numbers_the_columns(rows[start:], head[start:]) if wanted is None else wanted):
            return start, None
        if start + 1 == len(rows):
            raise NoData(head.error(start, "there is a header but no row of numbers"))
        return start + 1, first
    if wanted is False:
        return start, None

    # Under the header there may be a row of units. Over a single column, titles look like it.
    fitting = [row for row in above if len(row) == len(first)] or above
    header = fitting[-1 if is_spaced else 0]
    if header[0].startswith("#"):
        header = (
            header[1:] if header[0] == "#" and is_spaced else [header[0].lstrip("# "), *header[1:]]
        )
    if is_spaced and len(header) != len(first):
        # Spaces have cut a title, or a single column's heading, into words.
        return start, [" ".join(header)] if width == 1 else None
    has_row_names = len(header) + 1 == len(first) == width and first[-1]  # As R writes them.
    return start, ["", *header] if has_row_names else header


def _is_data(row: list[str], lower: Rows, is_spaced: bool) -> bool:
    # Both ends of a row tell enough.
    columns = range(len(row)) if len(row) <= 40 else [*range(20), *range(len(row) - 20, len(row))]
    values = {column: number(row[column]) for column in columns}
    words = [column for column, value in values.items() if value is None]
    numbers = sum(value is not None and value == value for value in values.values())
    strays = [
        c for c in words if not (is_text(lower, c) or (c == len(row) - 1 and is_text(lower, -1)))
    ]
    for column in words:
        is_heading = plain_name(row[column]) in {*LABEL_NAMES, "id", "index"}
        if is_heading and row[column] not in cells_of(lower[1:], column):
            return False
    if numbers == 0:
        is_gappy = len(row) > 40 and any(row[20:-20]) and number(max(row[20:-20])) is not None
        return not strays and (is_gappy or all(is_date(row[column]) for column in words))
    is_full = len(row) == len(lower[-1]) and all(row)
    if row[0].startswith("#") and (strays or not is_full):
        return False
    # A row like the others with a bad cell is data, so that the cell is reported.
    return is_full or numbers > 2 * len(strays) + (is_spaced and len(words) > 0)


def _numbers_the_columns(rows: Rows, lines: Lines) -> bool:
    """Return whether the first row is the 0, 1, 2, ... that pandas writes as a header."""
    has_index = rows[0][0] == ""
    first = rows[0][has_index:]
    if len(rows) < 2 or any(cell != str(position) for position, cell in enumerate(first)):
        return False
    has_fractions = any(whole_number(cell) is None for cell in rows[1] if cell)
    is_long = len(first) >= 8
    if has_index or (has_fractions and is_long):
        return True
    if len(first) > 1 and (has_fractions or is_long):
        raise lines.error(
            0, "this may number the columns, or be data; pass header=True or header=False"
        )
    return False
