"""What `.ts` and `.arff` share: a header of tags above `@data`, and channels between commas."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.types import Array
from .layout import Layout
from .padding import Series, assemble
from .sources import not_text, read_text
from .text import TextTable
from .words import number, quoted


class Tag(NamedTuple):
    """A line of the header, such as `@univariate true`."""

    name: str
    value: str
    line: int


class DeclaredFile:
    """A file's tags, and its rows of data with the line of each."""

    def __init__(self, path: Path, encoding: str) -> None:
        self.source = str(path)
        self.tags: list[Tag] = []
        self.rows: list[str] = []
        self.lines: list[int] = []
        is_data = False
        # A stray byte does no harm in a comment. Elsewhere its replacement is refused.
        for line, text in enumerate(read_text(path, encoding, "replace").split("\n"), 1):
            text = text.strip()
            # In the data, `#1` may be a label.
            if not text or text.startswith(("%", "# " if is_data else "#")):
                continue
            if "\ufffd" in text.partition("%")[0] and is_data:
                raise not_text(path, encoding, f"line {line}")
            if is_data:
                self.rows.append(text)
                self.lines.append(line)
            elif text.startswith("@"):
                name, value, *_ = [*text[1:].split(maxsplit=1), "", ""]
                self.tags.append(Tag(name.lower(), value, line))
                is_data = name.lower() == "data"
            elif self.tags:
                raise self.error(line, f"{quoted(text)} comes before @data")
        if not is_data:
            raise InputError(f"{path} has no @data line")
        if not self.rows:
            raise self.error(self.tags[-1].line, "there are no series after @data")

    def error(self, line: int, message: str) -> InputError:
        """Return an error at a line."""
        return InputError(f"{self.source}, line {line}: {message}")

    def table(self, rows: Sequence[str], each: int = 1, delimiter: str = ",") -> TextTable:
        """Return a table of plain cells, with `each` rows in place of every row of the data."""
        text = "\n".join(row if row and not row.isspace() else "?" for row in rows)
        layout = Layout(delimiter, quote="\0")
        return TextTable(self.source, text, layout, np.repeat(self.lines, each).tolist())

    def series(self, channels: list[list[str]], padded: bool) -> Series:
        """Parse each row's channels, which are lists of numbers between commas."""
        count = len(channels[0])
        for line, row in zip(self.lines, channels, strict=True):
            if len(row) != count:
                raise self.error(
                    line, f"the series has {len(row)} channel(s) and the first {count}"
                )
        table = self.table([channel for row in channels for channel in row], count)
        try:
            numbers, counts = table.row_numbers(range(table.width), without_last=False)
        except InputError as error:
            channel = (error.position or 0) % count
            raise InputError(
                f"{error}. It is in channel {channel}" if count > 1 else str(error)
            ) from None
        return assemble(self.source, numbers, counts, count, padded)

    def check_labels(self, labels: Array | None, declared: Sequence[str]) -> None:
        """Refuse a label that the header does not list, since its row may have been cut short."""
        if labels is None or not declared:
            return
        known = set(map(_identity, declared))
        for label in np.unique(labels).astype(str).tolist():
            # A .ts header cannot quote a label with spaces, so it lists the words.
            if _identity(label) not in known and not known.issuperset(
                map(_identity, label.split())
            ):
                line = self.lines[(labels.astype(str) == label).argmax()]
                raise self.error(
                    line, f"the label {quoted(label)} is not among those that the header lists"
                )


def _identity(label: str) -> float | str:
    value = number(label)
    return label.casefold() if value is None or value != value else value
