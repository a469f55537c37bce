"""Reading a recording from a pipe, as it arrives."""

from collections.abc import Iterator
from typing import Any

from .live import read_live
from .recordings import Recording


def read_pipe(pipe: Any, first_rows: int = 30, **options: Any) -> Iterator[Recording]:
    """Yield the rows of a pipe, in the order in which they arrive."""
    options.pop("channel", None)
    options.pop("skip_columns", None)
    for chunk in read_live(pipe, first_rows, **options):
        names = chunk.roles.channels
        channels = names if all(isinstance(name, str) for name in names) else None
        yield Recording(channels=channels, rows=None, **chunk._asdict())
