"""Progress bars, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any, Self

from . import checks


class _HiddenBar:
    """A bar that nobody sees. Even a disabled tqdm would start a thread and take a lock."""

    def __init__(self, steps: Iterable[Any]) -> None:
        self._steps = steps

    def __iter__(self) -> Iterator[Any]:
        return iter(self._steps)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def update(self, steps: int = 1) -> None:
        pass

    def close(self) -> None:
        pass


def progress(
    steps: Iterable[Any] | None,
    total: int | None,
    label: str,
    verbose: bool | None = None,
    **style: Any,
) -> Any:
    """Return a bar over `steps`, or one to update. With `verbose=None` it needs a terminal."""
    is_shown = _is_at_terminal() if verbose is None else checks.flag("verbose", verbose)
    if not is_shown:
        return _HiddenBar(() if steps is None else steps)
    from tqdm import tqdm

    return tqdm(steps, desc=label, total=total, leave=False, **style)


def _is_at_terminal() -> bool:
    # A program without a console has None here, and a logger's stand-in may lack the method.
    return hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
