"""Users' text in a CSV file, written so that a spreadsheet shows it and does not run it."""

import re
from typing import Any

#: What starts a formula, also in the full-width forms that East Asian locales accept. A leading
#: apostrophe is marked as well, so that removing one mark always gives the text back.
_ACTIVE_START = re.compile(r"""[\s"]*[-=+@－＝＋＠']""")

#: A spreadsheet that expects semicolons or tabs ignores our quotes, and starts a new cell here.
_CELL_BREAK = re.compile(r"([;\t\r\n])")

_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?", re.IGNORECASE)


def spreadsheet_text(value: Any) -> str:
    """Return a value as text, with an apostrophe wherever a formula could start."""
    text = str(value)
    if _NUMBER.fullmatch(text):
        return text
    pieces = _CELL_BREAK.split(text)
    return "".join(f"'{piece}" if _ACTIVE_START.match(piece) else piece for piece in pieces)
