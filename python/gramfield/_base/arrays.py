"""Turning the caller's numbers into arrays that the core can read."""

import sys
from typing import Any

import numpy as np

from .types import Array

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

#: Input is converted about this many values at a time.
BLOCK_VALUES = 1 << 18


def is_instance(value: Any, module: str, *names: str) -> bool:
    """Check a type from a module, without importing a module that the caller has not."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def real_array(values: Any, name: str = "X") -> Array:
    """Return an array of real numbers, perhaps masked, without copying one that already is."""
    if type(values) is np.ndarray and values.dtype.kind in "fiub":
        return values
    if is_instance(values, "scipy.sparse", "sparray", "spmatrix"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    if is_instance(values, "pandas", "DataFrame", "Series"):
        values = _from_pandas(values, name)
    array = values if is_instance(values, "numpy.ma", "MaskedArray") else np.asarray(values)
    kinds = {array.dtype.kind}
    if array.dtype == object:
        kinds = {np.dtype(kind).kind for kind in set(map(type, array.flat)) if _is_scalar(kind)}
    if "c" in kinds:
        raise ValueError(f"Complex data not supported: pass the real part or magnitude of {name}")
    if not kinds <= set("fiub"):
        found = "text" if kinds & set("UST") else "dates" if "M" in kinds else str(array.dtype)
        raise TypeError(f"{name} must hold real numbers, but it holds {found}")
    if array.dtype != object:
        return array
    try:
        return array.astype(np.float64)
    except (TypeError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None


def _is_scalar(kind: type) -> bool:
    return issubclass(kind, np.generic | str | bytes | complex)


def _from_pandas(table: Any, name: str) -> Array:
    dtypes = set(table.dtypes) if table.ndim == 2 else {table.dtype}
    if all(dtype.kind in "fiub" for dtype in dtypes):
        is_plain = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
        return table.to_numpy() if is_plain else table.to_numpy(np.float64, na_value=np.nan)
    for column, dtype in table.dtypes.items() if table.ndim == 2 else ():
        is_text = dtype == np.dtype(object) and str in set(
            map(type, table[[column]].to_numpy().flat)
        )
        if is_text or (dtype.kind not in "fiubc" and dtype != np.dtype(object)):
            kind = "text" if is_text else dtype
            raise TypeError(f"{name} must hold real numbers, but column {column!r} is {kind}")
    return table.to_numpy()


def is_native(array: Array) -> bool:
    """Return whether the core can read an array where it lies."""
    return type(array) is np.ndarray and array.dtype in (FLOAT64, FLOAT32) and array.flags.aligned


def is_single(dtype: np.dtype[Any]) -> bool:
    """Return whether a dtype is float32, in either byte order."""
    return dtype.kind == "f" and dtype.itemsize == 4


def to_floats(array: Array, relative: bool = False) -> Array:
    """Return native floats, with NaN for masked values.

    With ``relative``, the result need not keep each series' offset, so integers too large for a
    float64 keep their differences.
    """
    if is_native(array):
        return array
    if type(array) is not np.ndarray:
        masked = np.ma.asarray(array)
        return np.where(np.ma.getmaskarray(masked), np.nan, to_floats(np.asarray(masked.data)))
    if relative and array.size and _exceeds_float64(array):
        lowest = np.fmin.reduce(array, axis=-1, keepdims=True)
        if array.dtype.kind == "f":
            array = array - np.where(np.isfinite(lowest), lowest, 0)
        else:
            array = array.astype(np.uint64) - lowest.astype(np.uint64)
    with np.errstate(over="ignore"):  # The core reports the infinity, with its place.
        return array.astype(np.float64, order="C")


def _exceeds_float64(array: Array) -> bool:
    if array.dtype.kind == "f":
        return array.itemsize > 8
    return array.itemsize == 8 and max(int(array.max()), -int(array.min())) > 2**53
