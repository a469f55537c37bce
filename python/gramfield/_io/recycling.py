"""Reusing the memory of a batch of images, once nothing refers to that batch any more."""

import collections
import math
import weakref
from typing import Any

import numpy as np

from .._base.memory import allocate
from .._base.types import Array

#: A larger array is not kept after its use. This is 445 float32 images of 3 × 224 × 224.
_MAX_KEPT_BYTES = 1 << 28


class Recycler:
    """Hands out empty arrays, and keeps the memory of the last one that was dropped.

    The allocator often returns a batch's pages to the system, and getting fresh ones takes
    several times as long as drawing on them.
    """

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._dtype = dtype
        self._spare: collections.deque[Array] = collections.deque(maxlen=1)

    def __reduce__(self) -> tuple[Any, ...]:
        return Recycler, (self._dtype,)

    def empty(self, shape: tuple[int, ...]) -> Array:
        """Return an array that shares no memory with any that is still in use."""
        size = math.prod(shape)
        if size * self._dtype.itemsize > _MAX_KEPT_BYTES:
            return allocate(shape, self._dtype)
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = np.empty(0, self._dtype)
        # A much larger one would stay in memory for as long as the caller keeps the result.
        if not size <= memory.size <= 2 * size:
            memory = allocate((size,), self._dtype)
        # A view of an array refers straight to the owner of its memory. Through a buffer, every
        # view refers to `lent` instead, which therefore lives exactly as long as any of them.
        lent = np.frombuffer(memory.data, self._dtype, size)
        weakref.finalize(lent, self._spare.append, memory)
        return lent.reshape(shape)
