"""The caller's input, as a batch of series or as a signal."""

from typing import Any

from .._base.arrays import is_instance, real_array
from .._base.batch import Batch, _has_time_index
from .._base.types import Array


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


def as_batch(X: Any) -> Batch:
    """Check the input of a function."""
    if isinstance(X, Batch):
        return X
    refuse_time_index(X)
    return Batch(X)
