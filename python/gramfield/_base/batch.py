"""Turning whatever the caller has into blocks that the core can read.

Nothing here copies a whole input: what is not already native floats is converted in blocks.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import checks
from .arrays import (
    BLOCK_VALUES,
    FLOAT32,
    FLOAT64,
    is_instance,
    is_native,
    is_single,
    real_array,
    to_floats,
)
from .types import Array


class Block(NamedTuple):
    """Some series, in the form that the core takes."""

    values: Array
    #: For series of unequal length laid end to end, where each starts and the last ends.
    bounds: list[int] | None
    #: The number by which errors call the first series.
    first: int
    interpolate: bool


def interpolates(missing: Any) -> bool:
    """Check the option ``missing``, and return whether gaps are filled."""
    return checks.choice("missing", missing, ("raise", "interpolate")) == "interpolate"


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
    #: The names of the channels, and of a frame's columns where each row is one series.
    channel_names: tuple[str, ...] | None = None
    column_names: tuple[str, ...] | None = None
    #: Windows of recordings bring their labels, and the id of the recording that each is from.
    y: Array | None = None
    groups: Array | None = None
    #: For windows, the row of its recording at which each starts.
    first_rows: Array | None = None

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
