"""Weka's `.arff` format: one attribute a sample, or one relational attribute of channels."""

import csv
import re
from pathlib import Path
from typing import Any

from .._base.errors import InputError
from .declared import DeclaredFile
from .headings import Role, role_of
from .labels import SeriesSet, labels_of
from .layout import Layout
from .roles import find_roles
from .text import TextTable
from .wide import read_wide

_QUOTED = r"""'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*\""""
_ATTRIBUTE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(\S.*)?")
#: Outside quotes, `%` starts a comment, and `{` the weight of the row.
_QUOTED_OR_REST = re.compile(rf"({_QUOTED}|[%{{].*)")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


def read_arff(path: Path, encoding: str, label: Any, skip_columns: Any) -> SeriesSet:
    """Return the series of a file. An attribute that is nominal or text is their label."""
    file = DeclaredFile(path, encoding)
    names, kinds = zip(*_attributes(file), strict=True)
    if file.rows[0].startswith("{"):
        raise file.error(file.lines[0], "sparse ARFF is not supported; save it as dense")
    rows = [_as_csv(row) for row in file.rows]
    lines = [
        line for line, row in zip(file.lines, rows, strict=True) for _ in range(row.count("\n") + 1)
    ]
    table = TextTable(file.source, "\n".join(rows), Layout(headings=list(names)), lines)
    if table.height != len(rows):
        raise InputError(f"{path} has a row with a weight but no values")
    is_wrong = table.cells.counts != len(names)
    if is_wrong.any():
        count = table.cells.counts[is_wrong.argmax()]
        raise table.error(
            is_wrong.argmax(), f"the row has {count} cells, but there are {len(names)} attributes"
        )

    is_relational = kinds[0].lower().startswith("relational")
    for column, kind in enumerate(kinds):
        if kind.lower().startswith("date"):
            table.declared_roles[column] = Role.TIME
        elif is_relational or not kind.lower().startswith(_NUMERIC):
            is_id = role_of(names[column]) is Role.ID
            table.declared_roles[column] = Role.ID if is_id else Role.LABEL
    if is_relational:
        table.declared_roles[0] = Role.INDEX
        roles = find_roles(table, label=label, skip_columns=skip_columns or None)
        codes, words = table.text(0)
        X = file.series([words[code].split("\n") for code in codes], padded=True)
        found = SeriesSet(X, labels_of(table, roles.one_label(table)), None, roles.names(table))
    else:
        found = read_wide(table, label, skip_columns)
    for name in found.roles.label:
        kind = kinds[name if isinstance(name, int) else names.index(name)]
        if kind.startswith("{"):
            file.check_labels(found.y, next(csv.reader([_as_csv(kind[1:].rpartition("}")[0])]), []))
    return found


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
