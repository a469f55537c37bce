"""Turning whatever the caller has into blocks that the core can read.

Nothing here copies a whole input: what is not already native floats is converted in blocks.
"""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _checks
from ._types import Array

FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)

#: Input is converted about this many values at a time.
BLOCK_VALUES = 1 << 18


class Block(NamedTuple):
    """Some series, in the form that the core takes."""

    values: Array
    #: For series of unequal length laid end to end, where each starts and the last ends.
    bounds: list[int] | None
    #: The number by which errors call the first series.
    first: int
    interpolate: bool


def is_instance(value: Any, module: str, *names: str) -> bool:
    """Check a type from a module, without importing a module that the caller has not."""
    loaded = sys.modules.get(module)
    return any(isinstance(value, getattr(loaded, name, ())) for name in names)


def interpolates(missing: Any) -> bool:
    """Check the option ``missing``, and return whether gaps are filled."""
    return _checks.choice("missing", missing, ("raise", "interpolate")) == "interpolate"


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


class Batch:
    """Checked input: series with the same channels, of equal or unequal lengths."""

    #: An array (series, channels, time), or a list of arrays (channels, time).
    series: Array | list[Array]
    #: The input's shape without its time axis.
    shape: tuple[int, ...]
    channels: int
    #: None where lengths differ.
    length: int | None
    dtype: np.dtype[Any]

    def __init__(self, X: Any, single_points: bool = False) -> None:
        if _is_list_of_series(X):
            if _has_time_index(next(iter(X))):
                raise ValueError(
                    "these DataFrames have time down their rows, but time is the last axis: pass "
                    "[df.T for df in frames]"
                )
            self._take_list([real_array(series, f"series {i}") for i, series in enumerate(X)])
        else:
            self._take_array(real_array(X))
        if self.length is not None and not single_points:
            refuse_single_points((*self.shape, self.length))

    def _take_array(self, array: Array) -> None:
        if array.ndim == 0:
            raise ValueError(f"X must be a series or a batch of them, got the scalar {array}")
        refuse_empty(array.shape)
        self.shape, self.length, self.dtype = array.shape[:-1], array.shape[-1], array.dtype
        self.channels = array.shape[-2] if array.ndim > 2 else 1
        self.series = array.reshape(-1, self.channels, array.shape[-1])

    def _take_list(self, series: list[Array]) -> None:
        leading = series[0].shape[:-1]
        for index, array in enumerate(series):
            if array.ndim not in (1, 2) or array.shape[:-1] != leading:
                raise ValueError(
                    f"series {index} has the shape {array.shape} and series 0 {series[0].shape}: "
                    "each must be (time,) or (channels, time), with the same channels"
                )
            if array.size == 0:
                raise ValueError(f"series {index} is empty")
        lengths = {array.shape[-1] for array in series}
        self.shape, self.channels = (len(series), *leading), math.prod(leading)
        self.length = lengths.pop() if len(lengths) == 1 else None
        self.dtype = FLOAT32 if all(is_single(array.dtype) for array in series) else FLOAT64
        self.series = series if leading else [array[None] for array in series]

    def __len__(self) -> int:
        return len(self.series)

    def lengths(self, interpolate: bool) -> list[int]:
        """Return the lengths of up to a thousand evenly spaced series, without their padding."""
        sample = self.series[:: -(-len(self) // 1000)]
        if not interpolate:
            return [array.shape[1] for array in sample]
        return [array.shape[1] - padding(array) for array in sample]

    def take(self, indices: slice | Sequence[int] | Array) -> "Batch":
        """Return some of the series."""
        part = object.__new__(Batch)
        vars(part).update(vars(self))
        if isinstance(self.series, list) and not isinstance(indices, slice):
            part.series = [self.series[index] for index in indices]
        else:
            part.series = self.series[indices]  # type: ignore[index]
        part.shape = (len(part.series), *self.shape[1:])
        return part

    def block(self, rows: slice, interpolate: bool, relative: bool = False) -> Block:
        """Return consecutive series as one block."""
        first = rows.start or 0
        if not isinstance(self.series, list):
            return Block(to_floats(self.series[rows], relative), None, first, interpolate)
        series = [to_floats(array, relative) for array in self.series[rows]]
        bounds = np.cumsum([0] + [array.shape[1] for array in series]).tolist()
        joined = series[0] if len(series) == 1 else np.concatenate(series, axis=1)
        return Block(joined[None], bounds, first, interpolate)

    def slices(self, most: int | None = None) -> Iterator[slice]:
        """Cut the batch into parts that are cheap to convert, of at most ``most`` series."""
        most = most or len(self)
        if not isinstance(self.series, list):
            if not is_native(self.series):
                most = min(most, max(2, BLOCK_VALUES // self.series[0].size))
            yield from (slice(start, start + most) for start in range(0, len(self), most))
            return
        start = values = 0
        for end, array in enumerate(self.series, 1):
            values += array.size
            if (values >= BLOCK_VALUES and end - start > 1) or end in (start + most, len(self)):
                yield slice(start, end)
                start, values = end, 0


def padding(series: Array) -> int:
    """Return the length of the tail of (channels, time) that is missing in every channel."""
    if not np.isnan(to_floats(series[:, -1:])).all():
        return 0
    return int(np.isnan(to_floats(series[:, ::-1])).all(axis=0).argmin())


def _is_list_of_series(X: Any) -> bool:
    if isinstance(X, list | tuple):
        first = X[0] if X else None
    elif getattr(X, "ndim", 0) == 1 and getattr(X, "dtype", None) == np.dtype(object):
        first = next(iter(X), None)
    else:
        return False
    return isinstance(first, list | tuple | range) or getattr(first, "ndim", 0) > 0


def refuse_empty(shape: tuple[int, ...]) -> None:
    """Refuse an input that has no values."""
    if shape[-1] == 0:
        raise ValueError(
            f"X is empty: 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
    if 0 in shape:
        raise ValueError(f"X is empty: it has no series (shape={shape})")


def refuse_single_points(shape: tuple[int, ...]) -> None:
    """Refuse an input that seems to have time down its rows."""
    if len(shape) > 1 and shape[-1] == 1 and math.prod(shape) > 1:
        raise ValueError(
            f"X has the shape {shape}, so each series would be one point (n_features=1). Time is "
            "the last axis: drop the axis of length 1, or move it forward"
        )


def _has_time_index(X: Any) -> bool:
    kinds = "DatetimeIndex", "TimedeltaIndex", "PeriodIndex"
    return is_instance(X, "pandas", "DataFrame") and is_instance(X.index, "pandas", *kinds)


def refuse_time_index(X: Any) -> None:
    """Refuse a DataFrame whose rows look like moments, since they would be read as series."""
    if _has_time_index(X):
        raise ValueError(
            "this DataFrame has a time index, but its rows would be read as series. Pass df.T if "
            "each column is a series, or df.to_numpy() if each row is"
        )


def as_signal(signal: Any) -> Array:
    """Return a signal as (channels, time). Only a DataFrame has time down its rows."""
    array = real_array(signal, "the signal")
    if is_instance(signal, "pandas", "DataFrame"):
        array = array.T
    if array.ndim not in (1, 2):
        raise ValueError(f"a signal must be (time,) or (channels, time), got shape {array.shape}")
    return array if array.ndim == 2 else array[None]
