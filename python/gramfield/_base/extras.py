"""Optional dependencies."""

import importlib
from typing import Any


def require_extra(module: str, extra: str, purpose: str) -> Any:
    """Import a module, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{purpose} needs {error.name}: run pip install "gramfield[{extra}]", or in a clone '
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from None
