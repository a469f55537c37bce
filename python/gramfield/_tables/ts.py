"""The `.ts` format of aeon and sktime."""

import re
from pathlib import Path

import numpy as np

from .._base.types import Array
from .dates import parse_times
from .declared import DeclaredFile
from .labels import labels_of
from .padding import Series
from .words import number

#: A timestamp holds no bracket or comma, but may hold colons.
_POINT = re.compile(r"\(([^(),]*),([^(),]*)\)")
_CHANNEL_END = re.compile(r":(?![^(),]*,[^(),]*\))")


def read_ts(path: Path, encoding: str) -> tuple[Series, Array | None]:
    """Return the series of a file, and their labels or targets."""
    file = DeclaredFile(path, encoding)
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
    table = file.table([row.pop() for row in channels], delimiter="\1")
    if not all(channels):
        raise file.error(file.lines[channels.index([])], "the series has no label after a colon")
    if not has_classes:
        return table.numbers([0])[0]
    labels = labels_of(table, 0, as_written=True)
    file.check_labels(labels, header["classlabel"].split()[1:])
    return labels


def _in_step(file: DeclaredFile, line: int, channels: list[str]) -> list[str]:
    """Drop the timestamps. Where the channels' differ, each gets a gap at the times it lacks."""
    points = [_POINT.findall(channel) for channel in channels]
    stamps = [[stamp.strip() for stamp, _ in channel] for channel in points]
    if all(channel == stamps[0] for channel in stamps):
        return [_POINT.sub(r"\2", channel) for channel in channels]
    words = sorted(set().union(*stamps))
    numbers = [number(word) for word in words]
    times = parse_times(words) if None in numbers else np.array(numbers)
    if (times != times).any() or any(len(set(channel)) < len(channel) for channel in stamps):
        raise file.error(line, "the channels' timestamps differ, and some are repeated or no times")
    moments, places = np.unique(times, return_inverse=True)
    place_of = dict(zip(words, places.tolist(), strict=True))
    rows = [["?"] * len(moments) for _ in channels]
    for row, channel in zip(rows, points, strict=True):
        for stamp, value in channel:
            row[place_of[stamp.strip()]] = value
    return [",".join(row) for row in rows]
