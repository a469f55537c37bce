"""The caller's input, as a batch of series, and whether it is a table.

The readers are imported only when a frame or a file needs them, to keep `import gramfield` quick.
"""

import os
from typing import Any

import numpy as np

from .._base.arrays import is_frame, is_instance
from .._base.batch import Batch, BatchSource


def as_batch(X: Any, single_points: bool = False) -> Batch:
    """Check the input of a function or an estimator: an array, a list, a frame or windows."""
    if type(X) is np.ndarray:
        return Batch(X, single_points)
    if isinstance(X, Batch):
        return X
    if isinstance(X, BatchSource):
        return X._as_batch()
    if is_frame(_first(X)):
        from .series import batch_of_frames

        return batch_of_frames(X, single_points)
    if is_instance(X, "polars", "Series") or is_instance(X, "pyarrow", "Array", "ChunkedArray"):
        X = np.asarray(X)  # Its cells may be series.
    return Batch(X, single_points)


def is_table(value: Any) -> bool:
    """Return whether a value is a frame, a file or a `Recording`, or a list of those."""
    first = _first(value)
    return (
        is_frame(first)
        or isinstance(first, str | os.PathLike)
        or is_instance(first, f"{__package__}.table", "Table")
        or is_instance(first, f"{__package__}.recordings", "Recording")
    )


def _first(value: Any) -> Any:
    """Return the first of a list. A named tuple is one thing."""
    is_list = isinstance(value, list | tuple) and not hasattr(value, "_fields")
    return value[0] if is_list and value else value
