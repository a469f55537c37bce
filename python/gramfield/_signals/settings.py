"""The options that every sliding window has."""

from typing import Any

from .. import _core
from .._base import checks


def holds(missing: Any) -> bool:
    """Check a signal's option ``missing``, and return whether NaN repeats the last value."""
    return checks.choice("missing", missing, ("raise", "hold")) == "hold"


def check_window(window: Any, hop: Any) -> tuple[int, int]:
    """Check the options ``window`` and ``hop``."""
    return checks.count("window", window, most=_core.MAX_WINDOW), checks.count(
        "hop", hop, most=2**48
    )
