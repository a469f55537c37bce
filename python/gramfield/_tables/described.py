"""The formats whose header describes their data: ``.ts`` and ``.arff``."""

import re

import numpy as np

from .. import _core
from .._base.types import Array
from .layout import LABEL_NAMES
from .lines import BadCell, Lines, Words, quoted
from .values import as_labels, assemble, whole_number

#: A timestamp holds no bracket or comma, but may hold colons.
_STAMP = re.compile(r"\([^(),]*,([^(),]*)\)")
_ATTRIBUTE = re.compile(r"""('[^']*'|"[^"]*"|[^\s{]+)\s*(\S.*)?""")
_NUMERIC = ("numeric", "real", "integer", "relational")

Series = tuple[Array | list[Array], Array | None]


def _sections(lines: Lines) -> tuple[list[tuple[str, str, int]], Lines, list[str]]:
    """Return the header's tags with their values and positions, and the data's lines and texts."""
    tags, texts = [], lines.texts()
    for index, text in enumerate(map(str.strip, texts)):
        if text.startswith("@"):
            tag, value, *_ = [*text.split(maxsplit=1), ""]
            tags.append((tag[1:].lower(), value, index))
            if tag.lower() == "@data":
                rest = range(index + 1, len(texts))
                rows = [row for row in rest if not texts[row].lstrip().startswith(("# ", "%"))]
                if not rows:
                    raise lines.error(index, "there are no series after @data")
                return tags, lines[rows], [texts[row] for row in rows]
        elif tags and not text.startswith(("#", "%")):
            raise lines.error(index, f"{quoted(text)} comes before @data")
    raise ValueError(f"{lines.source} has no @data line")


def _parse_channels(channels: list[list[str]], rows: Lines, padded: bool) -> Array | list[Array]:
    """Parse each row's channels, which are lists of numbers between commas."""
    count = len(channels[0])
    for index, row in enumerate(channels):
        if len(row) != count:
            raise rows.error(index, f"the series has {len(row)} channel(s) and the first {count}")
    runs = rows.rewritten([run for row in channels for run in row], count)
    try:
        numbers, counts, _ = runs.parse(_core.Dialect(","))
    except BadCell as bad:
        raise ValueError(str(bad) + f" (channel {bad.row % count})" * (count > 1)) from None
    return assemble(numbers, counts, rows, count, padded)


def _declared_labels(labels: list[str], declared: list[str], rows: Lines) -> Array | None:
    """Return the labels, refusing any that the header does not list: its row may be cut short."""

    def key(label: str) -> int | str:
        number = whole_number(label)
        return label.casefold() if number is None else number

    column, known = Words.of(labels), set(map(key, declared))
    for label in [word for word in column.words if word not in ("", "?")] if known else ():
        # A .ts header cannot quote a label with spaces, so it lists the words.
        if key(label) not in known and not all(key(word) in known for word in label.split()):
            message = f"the label {quoted(label)} is not among those that the header lists"
            raise rows.error(column.rows_with(label)[0], message)
    return as_labels(column, rows)


def read_ts(lines: Lines) -> Series:
    """Read the ``.ts`` format of aeon and sktime."""
    tags, rows, texts = _sections(lines)
    header = {tag: value for tag, value, _ in tags}

    def is_set(tag: str) -> bool:
        word = header.get(tag, "false").lower().split()[:1]
        if word not in (["true"], ["false"]):
            position = next(index for name, _, index in tags if name == tag)
            raise lines.error(position, f"@{tag} must be true or false")
        return word == ["true"]

    texts = [_STAMP.sub(r"\1", text) for text in texts] if is_set("timestamps") else texts
    channels, y = [text.split(":") for text in texts], None
    if is_set("classlabel") or is_set("targetlabel"):
        labels = [row.pop().strip() for row in channels]
        if not all(channels):
            raise rows.error(channels.index([]), "the series has no label after a colon")
        if is_set("classlabel"):
            y = _declared_labels(labels, header["classlabel"].split()[1:], rows)
        else:
            y = rows.rewritten(labels).parse(_core.Dialect(":")).numbers
    else:
        channels = [row[:-1] if len(row) > 1 and not row[-1].strip() else row for row in channels]
        if "classlabel" not in header and all(
            len(row) > 1 and "," not in row[-1] for row in channels
        ):
            raise rows.error(0, "the series seem to end in labels, but @classLabel is missing")
    found = len(channels[0])
    stated = header.get("dimensions", header.get("dimension", "1" * is_set("univariate")))
    if whole_number(stated) not in (None, found):
        raise rows.error(0, f"the series has {found} channel(s), but the header says {stated}")
    X = _parse_channels(channels, rows, padded=not is_set("equallength"))
    for row, series in enumerate(X) if is_set("equallength") and isinstance(X, list) else ():
        if series.shape != X[0].shape:
            lengths = f"{series.shape[-1]} points and the first {X[0].shape[-1]}"
            raise rows.error(row, f"the series has {lengths}, but @equalLength is true")
    return X, y


def _attributes(tags: list[tuple[str, str, int]], lines: Lines) -> list[tuple[str, str]]:
    """Return the name and type of each attribute that is not inside a relational one."""
    attributes, depth = [], 0
    for tag, value, index in tags:
        if tag == "attribute":
            match = _ATTRIBUTE.fullmatch(value)
            if not (match and match[2]):
                raise lines.error(index, "an attribute needs a name and a type")
            attributes += [(match[1].strip("'\"").lower(), match[2])] if depth == 0 else []
            depth += match[2].lower() == "relational"
        depth -= tag == "end"
    if not attributes:
        raise ValueError(f"{lines.source} has no @attribute line")
    return attributes


def read_arff(lines: Lines) -> Series:
    """Read Weka's format: one attribute a point, or one relational attribute of channels."""
    tags, rows, texts = _sections(lines)
    names, kinds = zip(*_attributes(tags, lines), strict=True)
    if texts[0].lstrip().startswith("{"):
        raise rows.error(0, "sparse ARFF is not supported; save it as dense")
    is_relational = kinds[0].lower() == "relational"
    labelled = [c for c, kind in enumerate(kinds) if not kind.lower().startswith(_NUMERIC)]
    skipped = [c for c, name in enumerate(names) if name == "id" and not is_relational]
    labelled = [column for column in labelled if column not in skipped]
    labelled = labelled or [c for c, name in enumerate(names) if name in LABEL_NAMES]
    labelled = labelled or [1] * (is_relational and len(kinds) > 1)
    if len(labelled) > 1 or (is_relational and len(kinds) > 2):
        raise ValueError(f"{lines.source} has attributes beside the series and its label")

    dialect = _core.Dialect(",", '"' if '"' in texts[0] and "'" not in texts[0] else "'")
    text_columns = [0] * is_relational + labelled
    numbers, counts, columns = rows.parse(dialect, text_columns, skipped)
    for row in np.flatnonzero(counts != len(kinds) - len(text_columns) - len(skipped))[:1]:
        found = len(dialect.split(texts[row]))
        raise rows.error(row, f"the row has {found} cells, but there are {len(kinds)} attributes")
    cells = [[column.words[code] for code in column.codes] for column in columns]
    y = None
    if labelled:
        kind = kinds[labelled[0]]
        declared = dialect.split(kind.strip("{} ")) if kind.startswith("{") else []
        labels = [cell.strip('"') for cell in cells[-1]]
        y = _declared_labels(labels, [label.strip("'\"") for label in declared], rows)
    if is_relational:
        return _parse_channels([cell.split("\\n") for cell in cells[0]], rows, True), y
    return assemble(numbers, counts, rows), y
