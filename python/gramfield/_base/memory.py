"""Allocating results, and refusing work that cannot fit in memory."""

import math
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from . import cgroups
from .errors import option
from .types import Array

#: Smaller outputs are allocated without asking the system what is free. Asking reads several
#: files, and takes a few hundredths of the time that it takes to fill this many bytes.
UNCHECKED_BYTES = 1 << 27

#: From this size on, the C library always takes fresh pages from the system, and getting them is
#: much of the work of filling an array. On whole huge pages, large images take about 15% less time.
ALIGNED_BYTES = 1 << 25
_HUGE_PAGE_BYTES = 1 << 21

#: What a process can address on today's 64-bit machines. It stands in if the system does not say.
_ADDRESS_SPACE = 1 << 47


def describe_bytes(size: float) -> str:
    """Return a size such as ``'1.5 GB'``."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 999.5:  # More would be rounded to 1e+03.
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"


def available_memory() -> int:
    """Return the most bytes that this process could still use without being refused or killed."""
    free, free_swap = _core.free_memory()
    machine = free + free_swap if free else _ADDRESS_SPACE
    return int(max(0, min(machine, cgroups.memory_left(free_swap), _address_space_left())))


def _address_space_left() -> float:
    """Return what `ulimit -v` leaves. Only Linux both enforces it and says how much is in use."""
    if sys.platform != "linux":
        return math.inf
    import resource

    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if limit == resource.RLIM_INFINITY:
        return math.inf
    try:
        pages = int(Path("/proc/self/statm").read_bytes().split()[0])
    except OSError:
        return limit
    return limit - pages * resource.getpagesize()


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse work that the system would let start and then kill."""
    if size < UNCHECKED_BYTES:
        return
    available = available_memory()
    if size > available:
        raise MemoryError(
            f"{what} needs {describe_bytes(size)}, but {describe_bytes(available)} of memory is "
            f"available: {advice}"
        )


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any], advice: str | None = None) -> Array:
    """Return an empty array. NumPy allocates it, for its huge pages and its `MemoryError`.

    `advice` ends the message if there is no room. The default is for images.
    """
    size = math.prod(shape) * dtype.itemsize
    if size < ALIGNED_BYTES or dtype.hasobject:
        return np.empty(shape, dtype)
    what = f"a {dtype} result of shape {shape}"
    advice = advice or (
        f"use a smaller {option('image_size')} or {option('dtype', 'uint8')}, work in batches "
        "(iter_windows for a signal), or write to disk with gramfield.export or a memory map as out"
    )
    require_memory(size, what, advice)
    try:
        return _on_huge_pages(size).view(dtype).reshape(shape)
    except MemoryError:
        raise MemoryError(f"{what} needs {describe_bytes(size)}: {advice}") from None


def _on_huge_pages(size: int) -> Array:
    """Return bytes that start on a huge page. Linux serves a part of one 4 kB at a time."""
    pages = math.ceil(size / _HUGE_PAGE_BYTES) + 1
    block = np.empty(pages * _HUGE_PAGE_BYTES, np.uint8)
    start = -block.ctypes.data % _HUGE_PAGE_BYTES
    return block[start : start + size]
