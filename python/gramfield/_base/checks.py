"""Checks on the types of options. The core checks how their values fit together."""

import math
import operator
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .types import Array

_LARGEST_COUNT = 2**62


def count(name: str, value: Any, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    """Return an integer option."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, got {value!r}")
    number = operator.index(value)
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most:,}"
        raise ValueError(f"{name} must be {bound}, got {number}")
    return number


def real(name: str, value: Any) -> float:
    """Return a numeric option."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, got {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for a float") from None


def flag(name: str, value: Any) -> bool:
    """Return a true-or-false option."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    """Return an option that is one of a few words."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return value


def one_or_more(name: str, value: Any) -> list[Any]:
    """Return an option that is one value or a sequence of them, as a list."""
    is_sequence = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0
    values = list(value) if is_sequence else [value]
    if not values:
        raise ValueError(f"{name} is empty: give at least one value")
    return values


def count_or_fraction(name: str, value: Any, length: int | None) -> int:
    """Return an option that is a number of points, or a fraction of ``length``."""
    if isinstance(value, Integral):
        return count(name, value)
    fraction = real(name, value)
    if not 0 < fraction <= 1:
        raise ValueError(
            f"{name} must be an integer, or a fraction above 0 and at most 1, got {value!r}"
        )
    if length is None:
        raise ValueError(f"the series have unequal lengths, so {name} must be an integer")
    # 0.07 * 100 is a little over 7, and more so in single precision.
    forgiven = 1e-7 if isinstance(value, np.float32) else 1e-14
    return math.ceil(fraction * length * (1 - forgiven)) if fraction < 1 else length


def table(name: str, value: Any, expected: str, columns: int | None = None) -> Array:
    """Return an option that is a row of numbers, or one row a channel, as a 2-D array."""
    try:
        rows = np.atleast_2d(value)
    except ValueError:
        rows = np.empty(0)
    if (
        rows.dtype.kind not in "fiu"
        or rows.ndim != 2
        or rows.size == 0
        or np.ndim(value) == 0
        or columns not in (None, rows.shape[1])
    ):
        raise ValueError(f"{name} must be {expected}, got {value!r}")
    return rows.astype(np.float64)


def threads(n_jobs: Any) -> int | None:
    """Return the most threads to use, or None for the cores that this process may use."""
    if n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs == -1):
        return None
    if isinstance(n_jobs, Integral) and int(n_jobs) < 1:
        raise ValueError(f"n_jobs must be None, -1 or a number of threads, got {n_jobs}")
    return count("n_jobs", n_jobs)
