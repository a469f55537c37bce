"""Goes once the downloads call `outputs.flush_file`."""

from pathlib import Path

from .outputs import flush_file


def flush(folder: Path) -> None:
    """Flush a folder's files."""
    for path in folder.iterdir():
        flush_file(path)


def flush_names(folder: Path) -> None:
    """Do nothing."""
