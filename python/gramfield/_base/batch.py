"""Turning whatever the caller has into blocks that the core can read.

Nothing here copies a whole input: what is not already native floats is converted in blocks.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from . import checks
from .arrays import (
    BLOCK_VALUES,
    FLOAT32,
    FLOAT64,
    is_native,
    is_single,
    real_array,
    to_floats,
)
from .errors import InputError
from .memory import allocate
from .types import Array

#: A block holds at least this many series, however long they are, so that threads can share it.
_LEAST_SERIES = 2
#: The lengths of this many series are enough to tell a typical one.
_SAMPLED_LENGTHS = 1000

#: Windows are gathered about this many values at a time, so that the work stays in the cache.
_GATHERED_VALUES = 1 << 16

#: A model takes samples whose step is within this share of its own as they are. A step that is
#: judged from a pipe's first few rows carries their jitter, so the share is generous.
_RATE_TOLERANCE = 0.1


class Windowing(NamedTuple):
    """How windows were cut. A model keeps this, to cut a new recording in the same way."""

    #: The samples in a window, and from the start of one to the start of the next.
    window: int
    hop: int
    #: The seconds from one sample to the next, or None where there is no clock.
    step: float | None = None
    #: The samples a second that the recordings were resampled to, or None if they were not.
    rate: float | None = None


def is_other_rate(step: float | None, fitted: float | None) -> bool:
    """Return whether samples are known to come at another rate than a model was fitted on."""
    return step is not None and fitted is not None and abs(step / fitted - 1) > _RATE_TOLERANCE


class SharedSamples:
    """Acts as an array (windows, channels, time), but holds each sample only once.

    A slice or an array of indices gives windows over the same samples, and `np.asarray` copies
    them out.
    """

    ndim = 3

    def __init__(self, samples: Array, starts: Array, length: int) -> None:
        #: (channels, time), and the position along it at which each window starts.
        self.samples = samples
        self.starts = starts
        self.shape = (len(starts), len(samples), length)
        self.dtype = samples.dtype

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Any) -> Any:
        starts = self.starts[rows]
        length = self.shape[2]
        if np.ndim(starts) == 0:
            return self.samples[:, starts : starts + length]
        return SharedSamples(self.samples, starts, length)

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("windows share their samples, so an array of them must be a copy")
        advice = "take some of the windows at a time, or pass them as they are"
        windows = allocate(self.shape, self.dtype if dtype is None else np.dtype(dtype), advice)
        if len(self) == 0:
            return windows
        every_window = self._every_window()
        count = max(1, _GATHERED_VALUES // windows[0].size)
        for first in range(0, len(self), count):
            windows[first : first + count] = every_window[self.starts[first : first + count]]
        return windows

    def for_reading(self) -> "Array | SharedSamples":
        """Return evenly spaced windows as a read-only view, which saves copying them."""
        hops = np.diff(self.starts)
        if len(hops) == 0 or hops[0] <= 0 or (hops != hops[0]).any():
            return self
        return self._every_window()[self.starts[0] : self.starts[-1] + 1 : hops[0]]

    def _every_window(self) -> Array:
        return sliding_window_view(self.samples, self.shape[2], axis=1).transpose(1, 0, 2)


class Block(NamedTuple):
    """Some series, in the form that the core takes."""

    values: Array
    #: For series of unequal length laid end to end, where each starts and the last ends.
    bounds: list[int] | None
    #: The index of the first series in the whole input, for errors.
    first: int
    interpolate: bool


def interpolates(missing: Any) -> bool:
    """Check the option `missing`, and return whether gaps are filled."""
    return checks.choice("missing", missing, ("raise", "interpolate")) == "interpolate"


class Batch:
    """Checked input: series with the same channels, of equal or unequal lengths."""

    #: An array (series, channels, time), windows that act as one, or a list of arrays
    #: (channels, time). In every case, `series[k]` is an array (channels, time).
    series: Array | SharedSamples | list[Array]
    #: The input's shape without its time axis.
    shape: tuple[int, ...]
    channels: int
    #: None where lengths differ.
    length: int | None
    dtype: np.dtype[Any]
    #: The names of the channels, and of a frame's columns where each row is one series.
    channel_names: tuple[str, ...] | None = None
    column_names: tuple[str, ...] | None = None
    #: Windows and tables may bring a label for each series, and the id of its recording.
    y: Array | None = None
    groups: Array | None = None
    #: For windows: the sample of its recording at which each starts, and how they were cut.
    first_rows: Array | None = None
    windowing: Windowing | None = None
    #: Whether the targets lie a set time after the windows' ends.
    has_horizon: bool = False

    def __init__(self, X: Any, single_points: bool = False) -> None:
        if isinstance(X, SharedSamples):
            self._hold_array(X)
        elif is_list_of_series(X):
            self._hold_list([real_array(series, f"series {i}") for i, series in enumerate(X)])
        else:
            self._hold_array(real_array(X))
        if self.length is not None and not single_points:
            refuse_single_points((*self.shape, self.length))

    def _hold_array(self, array: Array | SharedSamples) -> None:
        if array.ndim == 0:
            raise ValueError(f"X must be a series or a batch of them, got the scalar {array}")
        refuse_empty(array.shape)
        self.shape = array.shape[:-1]
        self.length = array.shape[-1]
        self.dtype = array.dtype
        self.channels = array.shape[-2] if array.ndim > 2 else 1
        if isinstance(array, SharedSamples):
            self.series = array
        else:
            self.series = array.reshape(-1, self.channels, array.shape[-1])

    def _hold_list(self, series: list[Array]) -> None:
        channel_axis = series[0].shape[:-1]
        for index, array in enumerate(series):
            if array.ndim not in (1, 2) or array.shape[:-1] != channel_axis:
                raise InputError(
                    f"series {index} has the shape {array.shape} and series 0 {series[0].shape}: "
                    "each must be (time,) or (channels, time), with the same channels",
                    series=index,
                )
            if array.size == 0:
                raise InputError(f"series {index} is empty", series=index)
        lengths = {array.shape[-1] for array in series}
        self.shape = (len(series), *channel_axis)
        self.channels = math.prod(channel_axis)
        self.length = lengths.pop() if len(lengths) == 1 else None
        self.dtype = FLOAT32 if all(is_single(array.dtype) for array in series) else FLOAT64
        self.series = series if channel_axis else [array[None] for array in series]

    def __len__(self) -> int:
        return len(self.series)

    def lengths(self, interpolate: bool) -> list[int]:
        """Return the lengths of up to a thousand evenly spaced series, without their padding."""
        sample = self.series[:: math.ceil(len(self) / _SAMPLED_LENGTHS)]
        if not interpolate:
            return [array.shape[1] for array in sample]
        return [array.shape[1] - padding(array) for array in sample]

    def take(self, indices: slice | Sequence[int] | Array) -> "Batch":
        """Return some of the series, with their labels, groups and first rows."""
        part = copy.copy(self)
        if isinstance(self.series, list) and not isinstance(indices, slice):
            part.series = [self.series[index] for index in indices]
        else:
            part.series = self.series[indices]  # type: ignore[index]
        part.shape = (len(part.series), *self.shape[1:])
        if self.y is not None:
            part.y = self.y[indices]
        if self.groups is not None:
            part.groups = self.groups[indices]
        if self.first_rows is not None:
            part.first_rows = self.first_rows[indices]
        return part

    def with_tails_held(self) -> "Batch":
        """Return the batch with missing tails filled by the values before them, so none is padding.

        Only the series that have such a tail are copied.
        """
        rows = np.flatnonzero(np.isnan(to_floats(self._last_samples())).all(axis=1))
        if len(rows) == 0:
            return self
        held = copy.copy(self)
        held.series = list(self.series)
        for row in rows:
            series = to_floats(held.series[row], narrow=True).copy()
            last = series.shape[1] - padding(series) - 1
            series[:, last + 1 :] = series[:, last, None]
            held.series[row] = series
        return held

    def _last_samples(self) -> Array:
        """Return the last sample of each series, as (series, channels)."""
        series = self.series
        if isinstance(series, SharedSamples):
            return series.samples[:, series.starts + series.shape[2] - 1].T
        if isinstance(series, list):
            return np.array([to_floats(array[:, -1]) for array in series])
        return series[:, :, -1]

    def block(self, rows: slice, interpolate: bool, relative: bool = False) -> Block:
        """Return consecutive series as one block. Take `rows` from `slices`, to copy little."""
        first = rows.start or 0
        if not isinstance(self.series, list):
            values = to_floats(_for_reading(self.series[rows]), relative, narrow=True)
            return Block(values, None, first, interpolate)
        series = [to_floats(array, relative, narrow=True) for array in self.series[rows]]
        bounds = np.cumsum([0] + [array.shape[1] for array in series]).tolist()
        joined = series[0] if len(series) == 1 else np.concatenate(series, axis=1)
        return Block(joined[None], bounds, first, interpolate)

    def slices(self, most: int | None = None) -> Iterator[slice]:
        """Cut the batch into parts that are cheap to convert, of at most `most` series."""
        most = most or len(self)
        if isinstance(self.series, list):
            return _slices_of_list(self.series, most)
        if not is_native(_for_reading(self.series)):
            most = min(most, max(_LEAST_SERIES, BLOCK_VALUES // self.series[0].size))
        return (slice(start, start + most) for start in range(0, len(self), most))


class BatchSource(ABC):
    """An object, such as `Windows`, that is accepted wherever a batch is."""

    @abstractmethod
    def _as_batch(self) -> Batch:
        """Return the series, with whatever else is known of them."""


def _for_reading(series: Any) -> Any:
    return series.for_reading() if isinstance(series, SharedSamples) else series


def _slices_of_list(series: list[Array], most: int) -> Iterator[slice]:
    start = 0
    values = 0
    for end, array in enumerate(series, 1):
        values += array.size
        is_full = values >= BLOCK_VALUES and end - start >= _LEAST_SERIES
        if is_full or end - start == most or end == len(series):
            yield slice(start, end)
            start = end
            values = 0


def padding(series: Array) -> int:
    """Return the length of the tail of (channels, time) that is missing in every channel."""
    if not np.isnan(to_floats(series[:, -1:])).all():
        return 0
    return int(np.isnan(to_floats(series[:, ::-1])).all(axis=0).argmin())


def is_list_of_series(X: Any) -> bool:
    """Return whether the input holds its series one by one, so that their lengths may differ."""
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
