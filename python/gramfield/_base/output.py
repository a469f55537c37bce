"""Checking where a result goes, and filling it block by block."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from . import checks
from .arrays import FLOAT32, FLOAT64, is_single
from .memory import allocate
from .types import Array

_PIXEL_DTYPES = (FLOAT64, FLOAT32, np.dtype(np.uint8))

#: Results that cannot be written in place are staged about this many bytes at a time.
_STAGED_BYTES = 1 << 21

#: Images that are handed on in batches come about this many bytes at a time.
_BATCH_BYTES = 1 << 22

#: Whether two strided arrays overlap can take exponential time to settle, so the search is capped.
_MOST_OVERLAP_WORK = 10_000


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
