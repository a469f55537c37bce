"""Time series as images, and models on those images.

The public names are listed once, in ``__init__.pyi``, where type checkers read them too. Each is
imported on first use, so that importing the package loads neither scikit-learn nor pandas.
"""

import ast
import importlib
from pathlib import Path
from typing import Any

from ._core import VERSION

__version__ = VERSION


def _read_public_names() -> dict[str, str | None]:
    """Return the module that defines each public name, or None for a subpackage."""
    stub = Path(__file__).with_suffix(".pyi").read_text(encoding="utf-8")
    homes = {}
    for statement in ast.parse(stub).body:
        if isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                homes[alias.name] = statement.module
    return homes


_HOMES = _read_public_names()

__all__ = sorted([*_HOMES, "__version__"])


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = _HOMES[name]
    if home is None:
        return importlib.import_module(f".{name}", __name__)
    value = getattr(importlib.import_module(f".{home}", __name__), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return list(__all__)
