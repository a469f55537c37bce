"""Opening a file or a frame."""

from typing import Any

from .sources import MAX_FILE_BYTES, format_of, open_source
from .table import Table

__all__ = ["MAX_FILE_BYTES", "format_of", "open_source", "read_frame"]


def read_frame(path: Any, **options: Any) -> Any:
    """Return a file as a pandas frame."""
    import pandas as pd

    roles = [options.pop(name, None) for name in ("columns", "time", "id", "label")]
    table = open_source(path, *roles, **options)
    assert isinstance(table, Table)
    return pd.DataFrame(
        {
            table.name(c): table.keys(c).values() if c in table.kinds else table.numbers([c])[0]
            for c in range(table.width)
        }
    )
