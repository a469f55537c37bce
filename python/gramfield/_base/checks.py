"""Checks on the types of options. The core checks how their values fit together."""

import math
import operator
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from .. import _core
from .errors import InputError, option
from .types import Array

#: Sums and small multiples of counts up to this still fit in the core's 64-bit integers.
_LARGEST_COUNT = 2**62

#: 0.07 * 100 is a little over 7, and must not round up to 8. These are the relative errors that
#: are forgiven: about one rounding of a float32, and a few dozen of a float64.
_SINGLE_ROUNDING = 1e-7
_DOUBLE_ROUNDING = 1e-14


def refusal(name: str, reason: str) -> InputError:
    """Return the error for a bad option. Its message is the option's name and then ``reason``."""
    return InputError(f"{option(name)} {reason}", option=name)


def count(name: str, value: Any, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    """Return an integer option."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{option(name)} must be an integer, got {value!r}")
    number = operator.index(value)
    if number < least:
        raise refusal(name, f"must be at least {least}, got {number}")
    if number > most:
        raise refusal(name, f"must be at most {most:,}, got {number}")
    return number


def real(name: str, value: Any) -> float:
    """Return a numeric option."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{option(name)} must be a number, got {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise refusal(name, "is too large for a float") from None


def flag(name: str, value: Any) -> bool:
    """Return a true-or-false option."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{option(name)} must be True or False, got {value!r}")
    return bool(value)


def choice(name: str, value: Any, choices: Sequence[str]) -> str:
    """Return an option that is one of a few words."""
    if not (isinstance(value, str) and value in choices):
        raise refusal(name, f"must be one of {', '.join(map(repr, choices))}, got {value!r}")
    return str(value)


def is_sequence(value: Any) -> bool:
    """Return whether an option holds several values. A string is one value."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def one_or_more(name: str, value: Any) -> list[Any]:
    """Return an option that is one value or a sequence of them, as a list."""
    if not is_sequence(value):
        return [value]
    if len(value) == 0:
        raise refusal(name, "is empty: give at least one value")
    return list(value)


def size(name: str, value: Any) -> int | float:
    """Return an option that is a number of points (an int) or a fraction of a length (a float)."""
    if isinstance(value, Integral):
        return count(name, value)
    fraction = real(name, value)
    if not 0 < fraction <= 1:
        raise refusal(
            name, f"must be an integer, or a fraction above 0 and at most 1, got {value!r}"
        )
    if isinstance(value, np.float32) and fraction < 1:
        return fraction * (1 - _SINGLE_ROUNDING)
    return fraction


def count_or_fraction(name: str, value: Any, length: int | None) -> int:
    """Return a `size` option as a number of points. ``length`` is None where lengths differ."""
    checked = size(name, value)
    if isinstance(checked, int):
        return checked
    if length is None:
        raise InputError(
            f"the series have unequal lengths, so {option(name)} must be an integer", option=name
        )
    return math.ceil(checked * length * (1 - _DOUBLE_ROUNDING))


def table(name: str, value: Any, expected: str, columns: int | None = None) -> Array:
    """Return an option that is a row of numbers, or one row per channel, as a 2-D array."""
    try:
        rows = np.asarray(value)
    except ValueError:  # The rows have unequal lengths.
        rows = np.empty(0)
    is_table = rows.dtype.kind in "fiu" and rows.ndim in (1, 2) and rows.size > 0
    if not is_table or columns not in (None, rows.shape[-1]):
        raise refusal(name, f"must be {expected}, got {value!r}")
    return np.atleast_2d(rows).astype(np.float64)


def threads(n_jobs: Any) -> int | None:
    """Return the most threads to use, or None for the cores that this process may use.

    As in joblib, -1 means all those cores, -2 all but one, and so on down to a single thread.
    """
    if n_jobs is None:
        return None
    number = count("n_jobs", n_jobs, least=-_LARGEST_COUNT)
    if number == 0:
        raise refusal("n_jobs", "must be a number of threads, or -1 for all the cores, got 0")
    if number == -1:
        return None
    if number < 0:
        return max(1, _core.cores() + 1 + number)
    return number
