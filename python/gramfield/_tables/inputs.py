"""The caller's input, as a batch of series or as a signal."""

from typing import Any

from .._base.arrays import is_instance, real_array
from .._base.batch import Batch, BatchSource, is_list_of_series
from .._base.types import Array


def as_batch(X: Any, single_points: bool = False) -> Batch:
    """Check the input of a function or an estimator: an array, a list, a frame or windows."""
    if isinstance(X, Batch):
        return X
    if isinstance(X, BatchSource):
        return X._as_batch()
    if _has_time_index(X):
        raise ValueError(
            "this DataFrame has a time index, but its rows would be read as series. Pass df.T if "
            "each column is a series, or df.to_numpy() if each row is"
        )
    if is_list_of_series(X) and _has_time_index(next(iter(X))):
        raise ValueError(
            "these DataFrames have time down their rows, but time is the last axis: pass "
            "[df.T for df in frames]"
        )
    batch = Batch(X, single_points)
    if is_instance(X, "pandas", "DataFrame") and all(isinstance(name, str) for name in X.columns):
        batch.column_names = tuple(X.columns)
    return batch


def _has_time_index(X: Any) -> bool:
    kinds = "DatetimeIndex", "TimedeltaIndex", "PeriodIndex"
    return is_instance(X, "pandas", "DataFrame") and is_instance(X.index, "pandas", *kinds)


def as_signal(signal: Any) -> Array:
    """Return a signal as (channels, time). Only a DataFrame has time down its rows."""
    array = real_array(signal, "the signal")
    if is_instance(signal, "pandas", "DataFrame"):
        array = array.T
    if array.ndim not in (1, 2):
        raise ValueError(f"a signal must be (time,) or (channels, time), got shape {array.shape}")
    return array if array.ndim == 2 else array[None]
