"""Finding a file's delimiter, its quote and its decimal mark, from some of its lines."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from .._base.errors import InputError, option
from .words import is_number, number, quoted

_ONE_COMMA_AT_MOST = re.compile(r"[-+−]?\d+(,\d+([eE][-+]?\d+)?)?")
#: A few numbers outvote one that is mistyped.
_ENOUGH_VOTES = 9
_TRIED_CELLS = 100


def find_delimiter(source: str, lines: list[str], last_lines: list[str], decimal: Any) -> str:
    """Return the delimiter of the `last_lines`, which are data. A space is any white space."""
    data = [line.strip(" ") for line in last_lines]
    for mark in "\t;|":
        if 2 * sum(_separates(mark, line) for line in data) > len(data):
            return mark
    # No tab stands between the cells of one column, so its heading keeps its spaces.
    spaces = " " if any(" " in line or "\t" in line for line in data) else "\t"
    if not any("," in line for line in data):
        return spaces
    words = [word for line in data for word in line.split()]
    if decimal == ",":
        return spaces if all(word.count(",") < 2 for word in words) else ","
    if decimal == "." or not all(map(_ONE_COMMA_AT_MOST.fullmatch, words)):
        return ","
    # Every comma lies between two integers, which could be one number or two.
    if any("," in line and not re.search(r"\d,\d", line) for line in lines):
        return ","
    if spaces == " " or any(re.search(r",0\d|^[-−]0,", word) for word in words):
        return spaces
    raise InputError(
        f"{source}: {quoted(data[-1])} may be two columns, or one with a decimal comma; pass "
        f"{option('delimiter', ',')} or {option('decimal', ',')}",
        option="decimal",
    )


def _separates(mark: str, line: str) -> bool:
    """Return whether a mark stands beside a number or a gap, and not merely inside a label."""
    cells = line.split(mark, _TRIED_CELLS)
    return len(cells) > 1 and any(is_number(cell.strip(" '")) for cell in cells[:_TRIED_CELLS])


def find_quote(head: str, text: str, delimiter: str) -> str:
    """Return the mark around cells, or a zero if no cell has one, since 5" is then plain text."""
    opening = f"(?m)(?:^|{re.escape(delimiter)}) *"
    if "'" in head and '"' not in head and re.search(opening + "'[^'\n]*'", head):
        return "'"
    return '"' if '"' in text and re.search(opening + '"', text) else "\0"


def find_decimal(source: str, rows: Sequence[Sequence[str]], delimiter: str) -> str | None:
    """Return the decimal mark that the cells prove, or None if they have no mark."""
    votes: Counter[str] = Counter()
    doubtful = {}
    for row in rows:
        for column, cell in enumerate(row):
            if "," in cell or "." in cell:
                marks = [mark for mark in ".," if number(cell, mark) is not None]
                if len(marks) == 1 or (marks and delimiter != ";" and "," not in cell):
                    votes[marks[0]] += 1
                elif marks:
                    doubtful[column] = cell
                if votes.total() == _ENOUGH_VOTES:
                    return votes.most_common(1)[0][0]
    if votes:
        return votes.most_common(1)[0][0]
    # Every mark is followed by three digits. Between semicolons that is usual for fractions, unless
    # the same column also has whole numbers.
    for column, cell in doubtful.items():
        cells = [row[column] for row in rows if column < len(row)]
        if delimiter != ";" or any(other.lstrip("-0").isdecimal() for other in cells):
            raise InputError(
                f"{source}: the mark in {quoted(cell)} may start a fraction or separate thousands; "
                f"pass {option('decimal', ',')} or {option('decimal', '.')} as the decimal mark",
                option="decimal",
            )
    return next(("," if "," in cell else "." for cell in doubtful.values()), None)
