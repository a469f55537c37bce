"""Options as they are typed in a shell: reading their values, and spelling them in advice."""

import argparse
import csv
import io
import shlex
from typing import Any

#: The flags that are not named after their Python option.
_FLAG_NAMES = {"track": "id", "random_state": "seed", "k": "top"}

#: The options that take a list, in which a comma separates.
_LISTS = ("columns", "skip_columns", "id", "track", "time", "channel", "na_values", "views")

Column = int | str | None


def column(text: str) -> Column:
    """Read a heading, a position, or "none"."""
    if text.removeprefix("-").isdecimal():
        return int(text)
    if text.lower() == "none":
        return None
    return text


def words(text: str) -> list[str]:
    """Read a list. As in a CSV file, an item that has a comma is quoted."""
    try:
        return [word.strip() for word in next(csv.reader([text]))]
    except csv.Error:
        message = f"{text!r} is not a list A,B; put double quotes around an item with a line break"
        raise argparse.ArgumentTypeError(message) from None


def columns(text: str) -> list[Column]:
    """Read a list of columns."""
    if text.lower() == "none":
        return []
    return [column(name) for name in words(text)]


def key_columns(text: str) -> Column | list[Column]:
    """Read a clock or an id, which may be spread over several columns."""
    keys = columns(text)
    if len(keys) > 1:
        return keys
    return keys[0] if keys else None


def number_or_text(text: str) -> int | str:
    """Read a whole number. Anything else, such as a duration, is left for the library to read."""
    return int(text) if text.removeprefix("-").isdecimal() else text


def image_size(text: str) -> int | float:
    """Read a number of pixels, or a fraction of the series' length."""
    if text.removeprefix("-").isdecimal():
        return int(text)
    try:
        return float(text)
    except ValueError:
        message = f"{text!r} is not a number of pixels or a fraction"
        raise argparse.ArgumentTypeError(message) from None


def pair(text: str) -> tuple[float, float]:
    """Read LOW,HIGH."""
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a pair LOW,HIGH") from None
    return low, high


def scaling(text: str) -> str | tuple[float, float]:
    """Read the name of a scaling, or fixed limits."""
    return text if text in ("reduced", "series") else pair(text)


def fields(text: str) -> list[str]:
    """Read a list of fields."""
    return text.lower().split(",")


def views(text: str) -> str | tuple[str, ...]:
    """Read "auto", or a list of views."""
    return text if text == "auto" else tuple(words(text))


def delimiter(text: str) -> str:
    r"""Read a delimiter. A tab is hard to type, so `\t` stands for it."""
    return "\t" if text == r"\t" else text


def spell_flag(name: str, *value: Any) -> str:
    """Return a Python option, with its value if one is given, as it is typed in a shell."""
    flag = _FLAG_NAMES.get(name, name).replace("_", "-")
    if not value or value[0] is True:
        return f"--{flag}"
    if value[0] is False:
        return f"--no-{flag}"
    text = _spell_value(name, value[0])
    # After a space, a value that starts with a dash would be taken for another flag.
    separator = "=" if text.startswith("-") else " "
    return f"--{flag}{separator}{shlex.quote(text)}"


def _spell_value(name: str, value: Any) -> str:
    if isinstance(value, str) and name in _LISTS:
        value = [value]
    if isinstance(value, list | tuple):
        row = io.StringIO()
        csv.writer(row, lineterminator="").writerow(value)
        return row.getvalue() or "none"
    if value is None:
        return "none"
    return str(value).replace("\t", r"\t")
