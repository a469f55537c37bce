"""Memory for results: refusing work that cannot fit, allocating an array, and filling it."""

import math
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from . import checks
from .arrays import FLOAT32, FLOAT64, is_single
from .errors import option
from .types import Array

#: Smaller outputs are allocated without asking the system what is free. Asking reads several
#: files, and takes a few hundredths of the time that it takes to fill this many bytes.
_UNCHECKED_BYTES = 1 << 27

#: From this size on, the C library always takes fresh pages from the system, which is much of the
#: work of filling an array. Aligning it to huge pages then saves up to a sixth of the time.
ALIGNED_BYTES = 1 << 25
_HUGE_PAGE_BYTES = 1 << 21

#: What a process can address on a 64-bit machine. It is the limit if the system states none.
_ADDRESS_SPACE = 1 << 47

_PIXEL_DTYPES = (FLOAT64, FLOAT32, np.dtype(np.uint8))

#: Results that cannot be written in place are staged about this many bytes at a time.
_STAGED_BYTES = 1 << 21

#: Images that are handed on in batches come about this many bytes at a time.
_BATCH_BYTES = 1 << 22

#: Whether two strided arrays overlap can take exponential time to settle, so the search is capped.
_MOST_OVERLAP_WORK = 10_000


def describe_bytes(size: float) -> str:
    """Return a size such as ``'1.5 GB'``."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if size < 999.5:  # More would be rounded to 1e+03.
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} PB"


def _available_memory() -> int:
    """Return what the machine, or the container, has left of memory and swap."""
    available = _core.available_memory()
    return _ADDRESS_SPACE if available is None else available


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
    if size < _UNCHECKED_BYTES:
        return
    available = max(0, min(_available_memory(), _address_space_left()))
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


def pixel_dtype(dtype: Any, source: np.dtype[Any]) -> np.dtype[Any]:
    """Check the option ``dtype``, and return the pixels' type for an input of type ``source``."""
    if dtype is None:
        return FLOAT32 if is_single(source) else FLOAT64
    try:
        if np.dtype(dtype) in _PIXEL_DTYPES:
            return np.dtype(dtype)
    except (TypeError, ValueError, SyntaxError):
        pass  # It is no dtype at all.
    raise checks.refusal("dtype", f"must be float64, float32 or uint8, got {dtype!r}")


def float_dtype(dtype: Any, source: np.dtype[Any]) -> np.dtype[Any]:
    """Return `pixel_dtype`, for a result that is not an image and so cannot be uint8."""
    chosen = pixel_dtype(dtype, source)
    if chosen.kind != "f":
        raise checks.refusal("dtype", f"must be float64 or float32 here, got {dtype!r}")
    return chosen


def images_per_batch(shape: tuple[int, ...], dtype: np.dtype[Any]) -> int:
    """Return how many results of one shape make a batch."""
    return max(1, _BATCH_BYTES // (math.prod(shape) * dtype.itemsize))


def prepare(
    out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], inputs: Iterable[Array] = ()
) -> Array:
    """Return the caller's ``out`` if it can take the result, or a new array if it is None."""
    if out is None:
        return allocate(shape, dtype)
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        raise TypeError(f"out must be a NumPy array or memory map, got {type(out).__name__}")
    if out.shape != shape:
        raise checks.refusal("out", f"must have the shape {shape}, got {out.shape}")
    if out.dtype != dtype:
        raise checks.refusal(
            "out", f"is {out.dtype}, but the result is {dtype}; see the option dtype"
        )
    if not out.flags.writeable:
        raise checks.refusal("out", "is read-only")
    if any(_overlap(out, array) for array in inputs):
        raise checks.refusal("out", "overlaps the input in memory")
    return out


def _overlap(first: Array, second: Array) -> bool:
    try:
        return np.shares_memory(first, second, max_work=_MOST_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def is_direct(out: Array, dtype: np.dtype[Any]) -> bool:
    """Return whether the core, writing ``dtype``, can fill ``out`` itself."""
    flags = out.flags
    return flags.c_contiguous and flags.aligned and out.dtype == dtype


def fill(
    out: Array,
    count: int,
    slices: Callable[[int], Iterable[slice]],
    compute: Callable[[slice, Array], None],
    dtype: np.dtype[Any] | None = None,
) -> Array:
    """Fill ``out``, whose leading axes hold ``count`` results, and return it.

    ``slices(most)`` cuts the results into parts, and ``compute(part, target)`` writes one part
    into contiguous memory of ``dtype``, which by default is that of ``out``.
    """
    if out.size == 0:
        return out
    if dtype is None:
        dtype = out.dtype
    width = out.size // count
    if is_direct(out, dtype):
        rows = np.asarray(out).reshape(count, width)
        for part in slices(count):
            compute(part, rows[part])
        return out
    for part in slices(max(1, _STAGED_BYTES // (width * dtype.itemsize))):
        staged = allocate((len(range(count)[part]), width), dtype)
        compute(part, staged)
        if out.shape[0] == count:
            out[part] = staged.reshape(-1, *out.shape[1:])
        else:
            # The results span several leading axes, or none. This way is general, but slower.
            start = part.start * width
            out.flat[start : start + staged.size] = staged
    return out
