"""The names that ``gramfield/__init__.pyi`` lists, and where each is defined."""

import ast
import importlib
from pathlib import Path
from typing import Any, NamedTuple


class _Entry(NamedTuple):
    #: The module that defines the name, or None if the name is a subpackage.
    module: str | None
    is_public: bool


def _read_entries() -> dict[str, _Entry]:
    stub = Path(__file__).parents[1] / "__init__.pyi"
    entries = {}
    for statement in ast.parse(stub.read_bytes()).body:
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                entries[alias.name] = _Entry(statement.module, alias.asname is not None)
    return entries


_ENTRIES = _read_entries()

NAMES = frozenset(_ENTRIES)
PUBLIC_NAMES = sorted(name for name, entry in _ENTRIES.items() if entry.is_public)


def find(name: str) -> Any:
    """Import and return what one of ``NAMES`` stands for."""
    module = _ENTRIES[name].module
    if module is None:
        return importlib.import_module(f"gramfield.{name}")
    return getattr(importlib.import_module(f"gramfield.{module}"), name)
