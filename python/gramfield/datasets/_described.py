"""The formats whose header describes their data: ``.ts`` and ``.arff``."""

import re

import numpy as np

from .. import _core
from .._types import Array
from ._text import BadCell, Lines, as_labels, assemble, parse_numbers, quoted, whole_number

_COMMAS = _core.Dialect(",")
#: A timestamp holds no bracket or comma, but may hold colons.
_STAMP = re.compile(r"\([^(),]*,([^(),]*)\)")
_ATTRIBUTE = re.compile(r"""('[^']*'|"[^"]*"|[^\s{]+)\s*(.*)""")

Series = tuple[Array | list[Array], Array | None]


def _sections(lines: Lines) -> tuple[list[tuple[str, str, int]], Lines, Lines]:
    """Return the header's tags with their values and positions, its lines, and the data's."""
    lines = lines.without_blanks()
    tags = []
    for index, text in enumerate(lines.texts):
        text = text.strip()
        if text.startswith("@"):
            tag, value, *_ = [*text.split(maxsplit=1), ""]
            tags.append((tag[1:].lower(), value, index))
            if tags[-1][0] == "data":
                rest = range(index + 1, len(lines.texts))
                data = lines.take(
                    [i for i in rest if not lines.texts[i].lstrip().startswith(("# ", "%"))]
                )
                if not data.texts:
                    raise lines.error(index, "there are no series after @data")
                return tags, lines, data
        elif tags and not text.startswith(("#", "%")):
            raise lines.error(index, f"{quoted(text)} comes before @data")
    raise ValueError(f"{lines.source} has no @data line")


def _parse_channels(channels: list[list[str]], rows: Lines, padded: bool) -> Array | list[Array]:
    """Parse each row's channels, which are lists of numbers between commas."""
    count = len(channels[0])
    for index, row in enumerate(channels):
        if len(row) != count or not row:
            raise rows.error(
                index,
                f"the series has {len(row)} channel(s) and the first {count}; is a label missing?",
            )
    runs = Lines(
        rows.source,
        [run for row in channels for run in row],
        np.repeat(rows.numbers, count).tolist(),
    )
    try:
        numbers, counts, _ = parse_numbers(runs, _COMMAS)
    except BadCell as bad:
        channel = f" (channel {bad.row % count})" * (count > 1)
        raise ValueError(f"{bad}{channel}") from None
    return assemble(numbers, counts, rows, count, padded)


def _check_declared(labels: list[str], declared: list[str], rows: Lines) -> None:
    """Refuse a label that the header does not list: the row may have been cut short."""

    def key(label: str) -> int | str:
        number = whole_number(label)
        return label.casefold() if number is None else number

    known = set(map(key, declared))
    strangers = {label for label in set(labels) if key(label) not in known}
    for index, label in enumerate(labels) if known and strangers else ():
        if label in strangers:
            raise rows.error(
                index, f"the label {quoted(label)} is not among those that the header lists"
            )


def read_ts(lines: Lines) -> Series:
    """Read the ``.ts`` format of aeon and sktime."""
    tags, lines, rows = _sections(lines)
    header = {tag: value for tag, value, _ in tags}

    def is_set(tag: str) -> bool:
        word = header.get(tag, "false").lower().split()[:1]
        if word not in (["true"], ["false"]):
            raise lines.error(
                next(i for name, _, i in tags if name == tag), f"@{tag} must be true or false"
            )
        return word == ["true"]

    texts = [_STAMP.sub(r"\1", text) for text in rows.texts] if is_set("timestamps") else rows.texts
    channels, y = [text.split(":") for text in texts], None
    if is_set("classlabel") or is_set("targetlabel"):
        labels = [row.pop().strip() for row in channels]
        if not all(channels):
            raise rows.error(channels.index([]), "the series has no label after a colon")
        if is_set("classlabel"):
            y = as_labels(labels, rows)
            _check_declared(
                [label.split()[0] for label in labels], header["classlabel"].split()[1:], rows
            )
        else:
            y = parse_numbers(rows._replace(texts=labels), _core.Dialect(":"))[0]
    else:
        channels = [row[:-1] if len(row) > 1 and not row[-1].strip() else row for row in channels]
    stated = header.get("dimensions", header.get("dimension", "1" if is_set("univariate") else ""))
    if whole_number(stated) not in (None, len(channels[0])):
        raise rows.error(
            0, f"the series has {len(channels[0])} channel(s), but the header says {stated}"
        )
    X = _parse_channels(channels, rows, padded=not is_set("equallength"))
    if is_set("equallength") and isinstance(X, list):
        odd = next(index for index, series in enumerate(X) if series.shape != X[0].shape)
        raise rows.error(
            odd,
            f"the series has {X[odd].shape[-1]} points and the first {X[0].shape[-1]}, but @equalLength is true",
        )
    return X, y


def read_arff(lines: Lines) -> Series:
    """Read Weka's format: one attribute a point, or one relational attribute of channels."""
    tags, lines, rows = _sections(lines)
    names, kinds, depth = [], [], 0
    for tag, value, index in tags:
        match = _ATTRIBUTE.fullmatch(value)
        if tag == "attribute" and not (match and match[2]):
            raise lines.error(index, "an attribute needs a name and a type")
        if tag == "attribute" and match and depth == 0:
            names.append(match[1].strip("'\"").lower())
            kinds.append(match[2])
        depth += (tag == "attribute" and value.lower().endswith("relational")) - (tag == "end")
    if not kinds:
        raise ValueError(f"{lines.source} has no @attribute line")
    if rows.texts[0].lstrip().startswith("{"):
        raise rows.error(0, "sparse ARFF is not supported; save it as dense")
    is_relational = kinds[0].lower() == "relational"
    words = [
        c
        for c, kind in enumerate(kinds)
        if not kind.lower().startswith(("numeric", "real", "integer", "relational"))
    ]
    words = words or [len(kinds) - 1] * (
        names[-1] in ("target", "class") or (is_relational and len(kinds) > 1)
    )
    if len(words) > 1 or (is_relational and len(kinds) > 2):
        raise ValueError(
            f"{lines.source} must have only the series and at most one attribute of labels"
        )

    dialect = _core.Dialect(",", '"' if '"' in rows.texts[0] and "'" not in rows.texts[0] else "'")
    text_columns = list(range(len(kinds))) if is_relational else words
    numbers, counts, texts = parse_numbers(rows, dialect, text_columns)
    for row in np.flatnonzero(counts != len(kinds) - len(text_columns))[:1]:
        raise rows.error(
            row,
            f"the row has {counts[row] + len(text_columns)} cells, but there are {len(kinds)} attributes",
        )
    labels = (
        [(text or "").strip('"') for text in texts[len(text_columns) - 1 :: len(text_columns)]]
        if words
        else []
    )
    y = (
        None
        if set(labels) <= {"?"}
        else as_labels([label if label != "?" else None for label in labels], rows)
    )
    if y is not None and kinds[words[0]].startswith("{"):
        declared = [label.strip("'\"") for label in dialect.split(kinds[words[0]].strip("{} "))]
        _check_declared(labels, declared, rows)
    if not is_relational:
        return assemble(numbers, counts, rows), y
    return _parse_channels(
        [(text or "").split("\\n") for text in texts[:: len(kinds)]], rows, True
    ), y
