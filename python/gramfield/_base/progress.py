"""Progress bars, on standard error."""

from collections.abc import Iterable
from typing import Any

from . import checks


def progress(
    steps: Iterable[Any] | None,
    total: int | None,
    label: str,
    verbose: bool | None = None,
    **style: Any,
) -> Any:
    """Return a bar over ``steps``, or one to update. With ``verbose=None`` it needs a terminal."""
    from tqdm import tqdm

    hidden = None if verbose is None else not checks.flag("verbose", verbose)
    return tqdm(steps, desc=label, total=total, disable=hidden, leave=False, **style)
