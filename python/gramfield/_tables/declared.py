"""The `.ts` format of aeon and sktime, and Weka's `.arff`: a header of tags above `@data`."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError
from .._base.memory import require_memory
from .._base.types import Array
from . import dates
from .cells import GAP_SPELLINGS, number, quoted
from .files import not_text, read_text
from .headings import Role, role_of
from .layout import Layout
from .read_options import ReadOptions
from .roles import find_roles
from .table import Table, declared_keys
from .text import DelimitedText, read_csv
from .wide import Series, SeriesSet, as_series, labels_of, read_wide, stack, without_padding

#: A timestamp holds no bracket or comma, but may hold colons.
_POINT = re.compile(r"\(([^(),]*),([^(),]*)\)")
_CHANNEL_END = re.compile(r":(?![^(),]*,[^(),]*\))")
_QUOTED = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(\S.*)?")
#: Outside quotes, `%` starts a comment, and `{` the weight of the row.
_QUOTED_OR_REST = re.compile(rf"({_QUOTED}|[%{{].*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


class Tag(NamedTuple):
    """A line of the header, such as `@univariate true`."""

    name: str
    value: str
    line: int


class DeclaredFile:
    """A file's tags, and its rows of data with the line of each."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        encoding = options.encoding
        self.source = str(path)
        self.gaps = options.gaps()
        self.tags: list[Tag] = []
        self.rows: list[str] = []
        self.lines: list[int] = []
        is_data = False
        # A stray byte does no harm in a comment. Elsewhere its replacement is refused.
        for line, text in enumerate(read_text(path, encoding, "replace").decode().split("\n"), 1):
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

    def series(self, channels: list[list[str]], padded: bool) -> Series:
        """Parse each row's channels, which are lists of numbers between commas."""
        count = len(channels[0])
        for line, row in zip(self.lines, channels, strict=True):
            if len(row) != count:
                raise self.error(
                    line, f"the series has {len(row)} channel(s) and the first {count}"
                )
        runs = [channel for row in channels for channel in row]
        lengths = np.array([run.count(",") + 1 for run in runs])
        numbers = self.numbers(runs, count)
        if (lengths == lengths[0]).all():
            block = numbers.reshape(-1, count, lengths[0])
            return without_padding(block) if padded else (block if count > 1 else block[:, 0])
        size = 8 * count * int(lengths.reshape(-1, count).max(axis=1).sum())
        require_memory(size, self.source, "its channels differ greatly in length")
        each = np.split(numbers, np.cumsum(lengths)[:-1])
        series = [stack(each[start : start + count]) for start in range(0, len(each), count)]
        return without_padding(series) if padded else as_series(series)

    def numbers(self, runs: list[str], each: int = 1) -> Array:
        """Return lists of numbers end to end. Every row of the data has `each` of them."""
        # As one column, rows of any lengths need no padding. A first cell makes it one of floats.
        text = "\n".join(["0.0", *runs, ""]).replace(",", "\n")
        marks = {"sep": ",", "quoting": csv.QUOTE_NONE, "skip_blank_lines": False}
        cells = read_csv(
            io.BytesIO(text.encode()), na_values=[*GAP_SPELLINGS, *self.gaps], **marks
        )[0]
        if cells.dtype.kind == "f":
            return cells.to_numpy(copy=True)[1:]
        values = []
        for place, run in enumerate(runs):
            for column, cell in enumerate(map(str.strip, run.split(",")), 1):
                value = np.nan if cell in self.gaps else number(cell)
                if value is None:
                    where = f"{self.source}, line {self.lines[place // each]}, column {column}"
                    channel = f". It is in channel {place % each}" if each > 1 else ""
                    fault = f"{quoted(cell)} is not a number; write a gap as ?"
                    raise InputError(f"{where}: {fault}{channel}")
                values.append(value)
        return np.array(values)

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


def read_ts(path: Path, options: ReadOptions) -> tuple[Series, Array | None]:
    """Return the series of a file, and their labels or targets."""
    file = DeclaredFile(path, options)
    header = {tag.name: tag.value for tag in file.tags}
    has_stamps = _is_set(file, "timestamps")
    channels = [_CHANNEL_END.split(row) if has_stamps else row.split(":") for row in file.rows]
    y = _pop_labels(file, channels, header)
    if has_stamps:
        channels = [
            _in_step(file, line, row) for line, row in zip(file.lines, channels, strict=True)
        ]

    stated = header.get("dimensions", header.get("dimension", ""))
    if not stated and _is_set(file, "univariate"):
        stated = "1"
    if stated.isdecimal() and stated.lstrip("0") != str(len(channels[0])):
        message = f"the series has {len(channels[0])} channel(s), but the header says {stated}"
        raise file.error(file.lines[0], message)
    is_equal = _is_set(file, "equallength")
    X = file.series(channels, padded=not is_equal)
    if is_equal and isinstance(X, list):
        row = next(row for row, series in enumerate(X) if series.shape != X[0].shape)
        lengths = f"{X[row].shape[-1]} points and the first {X[0].shape[-1]}"
        raise file.error(file.lines[row], f"the series has {lengths}, but @equalLength is true")
    return X, y


def _is_set(file: DeclaredFile, name: str) -> bool:
    for tag in file.tags:
        if tag.name == name:
            word = tag.value.lower().split()[:1]
            if word not in (["true"], ["false"]):
                raise file.error(tag.line, f"@{name} must be true or false")
            return word == ["true"]
    return False


def _pop_labels(
    file: DeclaredFile, channels: list[list[str]], header: dict[str, str]
) -> Array | None:
    """Take the label off the end of each row."""
    has_classes = _is_set(file, "classlabel")
    if not (has_classes or _is_set(file, "targetlabel")):
        for row in channels:
            if len(row) > 1 and not row[-1].strip():
                row.pop()
        if "classlabel" not in header and all(
            len(row) > 1 and "," not in row[-1] for row in channels
        ):
            raise file.error(
                file.lines[0], "the series seem to end in labels, but @classLabel is missing"
            )
        return None
    words = [row.pop().strip() for row in channels]
    if not all(channels):
        raise file.error(file.lines[channels.index([])], "the series has no label after a colon")
    if not has_classes:
        for line, word in zip(file.lines, words, strict=True):
            if "," in word:
                raise file.error(line, f"the target {quoted(word)} is not a number")
        return file.numbers(words)
    declared = header["classlabel"].split()[1:]
    distinct, codes = np.unique(words, return_inverse=True)
    keys = declared_keys(distinct.tolist(), declared).take(codes)
    if keys.is_missing.all():
        return None
    if keys.is_missing.any():
        raise file.error(file.lines[keys.is_missing.argmax()], "the label is missing")
    file.check_labels(keys.values(), declared)
    return keys.values()


def _in_step(file: DeclaredFile, line: int, channels: list[str]) -> list[str]:
    """Drop the timestamps. Where the channels' differ, each gets a gap at the times it lacks."""
    points = [_POINT.findall(channel) for channel in channels]
    stamps = [[stamp.strip() for stamp, _ in channel] for channel in points]
    if all(channel == stamps[0] for channel in stamps):
        return [_POINT.sub(r"\2", channel) for channel in channels]
    words = sorted(set().union(*stamps))
    numbers = [number(word) for word in words]
    times = _parse_dates(words) if None in numbers else np.array(numbers)
    if (times != times).any() or any(len(set(channel)) < len(channel) for channel in stamps):
        raise file.error(line, "the channels' timestamps differ, and some are repeated or no times")
    moments, places = np.unique(times, return_inverse=True)
    place_of = dict(zip(words, places.tolist(), strict=True))
    rows = [["?"] * len(moments) for _ in channels]
    for row, channel in zip(rows, points, strict=True):
        for stamp, value in channel:
            row[place_of[stamp.strip()]] = value
    return [",".join(row) for row in rows]


def _parse_dates(words: list[str]) -> Array:
    """Return timestamps, which are all NaT if the first leaves their format in doubt."""
    import pandas as pd

    formats = dates.formats_of(words[0])
    if len(formats) != 1 and dates.HOURS not in formats:
        return np.full(len(words), np.nan)
    return dates.parse(pd.Series(words), formats[0])


def read_arff(path: Path, options: ReadOptions) -> SeriesSet:
    """Return the series of a file. An attribute that is nominal or text is their label."""
    file = DeclaredFile(path, options)
    names, kinds = zip(*_attributes(file), strict=True)
    is_relational = kinds[0].lower().startswith("relational")
    rows = [_as_csv(row) for row in file.rows]
    if is_relational:  # Its cell is far longer than a table's may be.
        series = [row[1:].partition('"')[0] if row.startswith('"') else "" for row in rows]
        rows = ["0" + row[len(own) + 2 :] for row, own in zip(rows, series, strict=True)]
    table = _arff_table(file, rows, list(names), options)

    for column, kind in enumerate(kinds):
        if kind.startswith("{"):
            listed = next(csv.reader([_as_csv(kind[1:].rpartition("}")[0])]), [])
            table.declared_labels[column] = listed
        if kind.lower().startswith("date"):
            table.declared_roles[column] = Role.TIME
        elif is_relational or not kind.lower().startswith(_NUMERIC):
            is_id = role_of(names[column]) is Role.ID
            table.declared_roles[column] = Role.ID if is_id else Role.LABEL
    if is_relational:
        table.declared_roles[0] = Role.INDEX
        roles = find_roles(table, label=options.label, skip_columns=options.skip_columns or None)
        X = file.series([own.strip().split("\n") for own in series], padded=True)
        found = SeriesSet(X, labels_of(table, roles.one_label(table)), None, roles.names(table))
    else:
        found = read_wide(table, options)
    for name in found.roles.label:
        column = name if isinstance(name, int) else names.index(name)
        file.check_labels(found.y, table.declared_labels.get(column, []))
    return found


def _arff_table(
    file: DeclaredFile, rows: list[str], names: list[str], options: ReadOptions
) -> Table:
    if file.rows[0].startswith("{"):
        raise file.error(file.lines[0], "sparse ARFF is not supported; save it as dense")
    pairs = zip(file.lines, rows, strict=True)
    lines = [line for line, row in pairs for _ in range(row.count("\n") + 1)]
    text = DelimitedText(file.source, "\n".join(rows).encode(), Layout(headings=names), lines)
    table = Table.of_text(text, options)
    if table.height != len(rows):
        raise InputError(f"{file.source} has a row with a weight but no values")
    is_wrong = table.counts != len(names)
    if is_wrong.any():
        count = table.counts[is_wrong.argmax()]
        message = f"the row has {count} cells, but there are {len(names)} attributes"
        raise table.error(is_wrong.argmax(), message)
    return table


def _attributes(file: DeclaredFile) -> list[tuple[str, str]]:
    """Return the name and type of each attribute that is not inside a relational one."""
    attributes = []
    depth = 0
    for tag in file.tags:
        if tag.name == "end":
            depth -= 1
        elif tag.name == "attribute":
            match = _ATTRIBUTE.fullmatch(tag.value)
            if not (match and match[2]):
                raise file.error(tag.line, "an attribute needs a name and a type")
            if depth == 0:
                attributes.append((_unquoted(match[1]), match[2]))
            if match[2].lower().startswith("relational"):
                depth += 1
    if not attributes:
        raise InputError(f"{file.source} has no @attribute line")
    return attributes


def _unquoted(text: str) -> str:
    if text[0] not in "'\"":
        return text
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])


def _as_csv(row: str) -> str:
    """Rewrite a row with commas between its values, and without its weight or comment."""
    if not any(mark in row for mark in " \t'\"%{"):
        return row
    # The pieces are plain and quoted in turn. A comment or a weight may stand for the last quoted.
    pieces = _QUOTED_OR_REST.split(row)
    if len(pieces) > 1 and pieces[-2][0] in "%{":
        is_weight = pieces[-2][0] == "{"
        del pieces[-2:]
        pieces[-1] = pieces[-1].rstrip().removesuffix("," if is_weight else "")
    pieces[0] = pieces[0].lstrip()
    pieces[-1] = pieces[-1].rstrip()
    pieces[0::2] = [re.sub(r",\s+|\s+,?\s*", ",", piece) for piece in pieces[0::2]]
    pieces[1::2] = ['"' + _unquoted(piece).replace('"', '""') + '"' for piece in pieces[1::2]]
    return "".join(pieces)
