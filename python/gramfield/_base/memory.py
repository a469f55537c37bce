"""Allocating results, and refusing work that cannot fit in memory."""

import math
from typing import Any

import numpy as np

from .. import _core
from .types import Array

#: Smaller outputs are allocated without asking the system what is free.
UNCHECKED_BYTES = 1 << 27

IMAGE_ADVICE = (
    "use a smaller image_size or dtype='uint8', work in batches (iter_windows for a signal), or "
    "write to disk with gramfield.export or a memory map as out"
)


def describe_bytes(size: float) -> str:
    """Return a size such as ``'1.5 GB'``."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse work that the system would let start and then kill."""
    if size < UNCHECKED_BYTES:
        return
    available = _core.available_memory() or 2**47
    if size > available:
        raise MemoryError(
            f"{what} needs {describe_bytes(size)}, but {describe_bytes(available)} of memory is "
            f"available: {advice}"
        )


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any], advice: str = IMAGE_ADVICE) -> Array:
    """Return an empty array. NumPy allocates it, for its huge pages and its ``MemoryError``."""
    size = math.prod(shape) * dtype.itemsize
    if size < UNCHECKED_BYTES:
        return np.empty(shape, dtype)
    what = f"a {dtype} result of shape {shape}"
    require_memory(size, what, advice)
    try:
        return np.empty(shape, dtype)
    except MemoryError:
        raise MemoryError(f"{what} needs {describe_bytes(size)}: {advice}") from None
