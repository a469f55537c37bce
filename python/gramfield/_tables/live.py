"""The old name of a pipe's `Recording`."""

from .recordings import Recording as Chunk

_READ_BYTES = 0

__all__ = ["Chunk"]
