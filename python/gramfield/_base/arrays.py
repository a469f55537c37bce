"""Turning the caller's numbers into arrays that the core can read."""

import sys
from typing import Any

import numpy as np

from .errors import InputError
from .types import Array

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)

#: Input is converted about this many values at a time: 2 MB, which stays in a core's cache.
BLOCK_VALUES = 1 << 18

#: NumPy's codes for floats, signed and unsigned integers, and booleans.
REAL_KINDS = "fiub"

#: A float64 holds every integer up to this one.
LARGEST_EXACT_INTEGER = 2**53

#: Far more than any recording has. Input with more is nearly always the wrong way round.
MAX_CHANNELS = 1 << 16


def is_instance(value: Any, module: str, *names: str) -> bool:
    """Check a type from a module, without importing a module that the caller has not."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def is_frame(value: Any) -> bool:
    """Return whether a value is a frame of pandas, polars or Arrow."""
    return (
        is_instance(value, "pandas", "DataFrame")
        or is_instance(value, "polars", "DataFrame", "LazyFrame")
        or is_instance(value, "pyarrow", "Table", "RecordBatch")
    )


def is_dask(value: Any) -> bool:
    """Return whether a value is a Dask array."""
    return type(value) is not np.ndarray and is_instance(value, "dask.array", "Array")


def real_array(values: Any, name: str = "X") -> Array:
    """Return an array of real numbers, perhaps masked, without copying one that already is."""
    if type(values) is np.ndarray and values.dtype.kind in REAL_KINDS:
        return values
    if is_instance(values, "scipy.sparse", "sparray", "spmatrix"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    if is_instance(values, "pandas", "DataFrame", "Series"):
        values = _from_pandas(values, name)
    array = values if is_instance(values, "numpy.ma", "MaskedArray") else np.asarray(values)
    _refuse_other_kinds(array, name)
    if array.dtype != object:
        return array
    pandas = sys.modules.get("pandas")
    if pandas and type(array) is np.ndarray:
        is_missing = np.array([value is pandas.NA for value in array.flat], bool)
        array = np.where(is_missing.reshape(array.shape), np.nan, array)
    try:
        return array.astype(np.float64)
    except (TypeError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from None


def as_channels(signal: Any) -> Array:
    """Return an array (time,) or (channels, time) as the latter. A memory map stays one."""
    array = real_array(signal, "the signal")
    if array.ndim not in (1, 2):
        raise ValueError(f"a signal must be (time,) or (channels, time), got shape {array.shape}")
    array = signal if isinstance(signal, np.memmap) else array
    return array if array.ndim == 2 else array[None]


def check_signal_channels(shape: tuple[int, ...]) -> None:
    """Refuse a signal, of shape (channels, time), with no channels or too many."""
    channels, _ = shape
    if channels == 0:
        raise InputError("the signal is empty: it has no channels")
    if channels > MAX_CHANNELS:
        raise InputError(
            f"the signal has {channels:,} channels, and the limit is {MAX_CHANNELS:,}. Time is the "
            "last axis of an array: if it runs down the rows, pass the transpose"
        )


def _refuse_other_kinds(array: Array, name: str) -> None:
    """Refuse what NumPy would convert to floats though it is no real number, such as "1.5"."""
    kinds = {array.dtype.kind}
    if array.dtype == object:
        scalars = np.generic | str | bytes | complex
        types = set(map(type, array.flat))
        kinds = {np.dtype(scalar).kind for scalar in types if issubclass(scalar, scalars)}
    if kinds <= set(REAL_KINDS):
        return
    if "c" in kinds:
        raise ValueError(f"Complex data not supported: pass the real part or magnitude of {name}")
    if kinds & set("UST"):
        found = "text"
    elif "M" in kinds:
        found = "dates"
    else:
        found = str(array.dtype)
    raise TypeError(f"{name} must hold real numbers, but it holds {found}")


def _from_pandas(table: Any, name: str) -> Array:
    """Return the values of a Series or a DataFrame, with NaN for those that are missing."""
    dtypes = set(table.dtypes) if table.ndim == 2 else {table.dtype}
    if all(dtype.kind in REAL_KINDS for dtype in dtypes):
        if len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype):
            return table.to_numpy()
        return table.to_numpy(np.float64, na_value=np.nan)
    if table.ndim == 2:
        for heading, column in table.items():
            _refuse_other_column(column, f"{name} must hold real numbers, but column {heading!r}")
    return table.to_numpy()


def _refuse_other_column(column: Any, complaint: str) -> None:
    if column.dtype == np.dtype(object):
        if str in set(map(type, column)):
            raise TypeError(f"{complaint} is text")
    elif column.dtype.kind not in REAL_KINDS + "c":  # Complex numbers get their own message.
        raise TypeError(f"{complaint} is {column.dtype}")


def is_native(array: Any) -> bool:
    """Return whether the core can read an array where it lies."""
    return type(array) is np.ndarray and array.dtype in (FLOAT64, FLOAT32) and array.flags.aligned


def is_single(dtype: np.dtype[Any]) -> bool:
    """Return whether a dtype is float32, in either byte order."""
    return dtype.kind == "f" and dtype.itemsize == 4


def to_floats(array: Array, relative: bool = False, narrow: bool = False) -> Array:
    """Return native floats, with NaN for masked values.

    With `relative`, the result need not keep each series' offset, so integers too large for a
    float64 keep their differences. With `narrow`, it is float32 if that holds every value exactly.
    """
    if is_native(array):
        return array
    if is_instance(array, "numpy.ma", "MaskedArray"):
        values = to_floats(np.asarray(np.ma.getdata(array)), narrow=narrow)
        return np.where(np.ma.getmaskarray(array), np.nan, values)
    if type(array) is not np.ndarray:
        return to_floats(np.asarray(array), relative, narrow)
    if narrow and np.can_cast(array.dtype, FLOAT32):
        return array.astype(FLOAT32, order="C")
    if relative and array.size and exceeds_float64(array):
        array = _above_lowest(array)
    with np.errstate(over="ignore"):  # The core reports the infinity, with its place.
        return array.astype(FLOAT64, order="C")


def exceeds_float64(array: Array) -> bool:
    """Return whether an array has more precision than a float64 would keep."""
    if array.dtype.kind == "f":
        return array.itemsize > FLOAT64.itemsize
    if array.itemsize < FLOAT64.itemsize:
        return False
    return max(int(array.max()), -int(array.min())) > LARGEST_EXACT_INTEGER


def _above_lowest(array: Array) -> Array:
    """Subtract from each series its least value, in the array's own precision."""
    lowest = np.fmin.reduce(array, axis=-1, keepdims=True)
    if array.dtype.kind == "f":
        return array - np.where(np.isfinite(lowest), lowest, 0)
    # Unsigned subtraction wraps around, so it is right even for a range too wide for int64.
    return array.astype(np.uint64) - lowest.astype(np.uint64)


def runs_of(is_set: Array) -> Array:
    """Return a row of start and stop for each run of True."""
    return np.flatnonzero(np.diff(is_set, prepend=False, append=False)).reshape(-1, 2)
