"""Time series as images, models and alarms."""

# The public names are listed once, in `__init__.pyi`, where type checkers read them too. Each is
# imported on first use, so that importing the package loads neither scikit-learn nor pandas.

from typing import Any

from ._base import registry
from ._core import VERSION

__version__ = VERSION
__all__ = sorted([*registry.PUBLIC_NAMES, "__version__"])


def __getattr__(name: str) -> Any:
    if name not in registry.PUBLIC_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = registry.find(name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return list(__all__)
