"""Writing without a buffer, so that it is known what has reached a file when the disk fills up."""

from pathlib import Path
from typing import BinaryIO


def create(path: Path | str) -> BinaryIO:
    """Open a new file without a buffer, so that what has been written is there for any reader."""
    return open(path, "xb", buffering=0)  # noqa: PTH123  (a Path for each picture is slow)


def write_all(file: BinaryIO, content: bytes | memoryview) -> None:
    """Write to an unbuffered file, which may take only part of what it is given at a time."""
    remaining = memoryview(content)
    while remaining:
        remaining = remaining[file.write(remaining) :]
