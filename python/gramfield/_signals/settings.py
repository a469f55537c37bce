"""The options that every sliding window has."""

from typing import Any

from .. import _core
from .._base import checks
from .cutting import Cut


def holds(missing: Any) -> bool:
    """Check a signal's option `missing`, and return whether NaN repeats the last value."""
    return checks.choice("missing", missing, ("raise", "hold")) == "hold"


def check_cut(window: Any, hop: Any) -> Cut:
    """Check the options `window` and `hop`, as numbers of samples."""
    return Cut(
        window=checks.count("window", window, most=_core.MAX_WINDOW),
        hop=checks.count("hop", hop, most=_core.MAX_HOP),
    )
