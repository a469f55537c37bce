"""Filling gaps from the stretches of a signal that recur."""

from typing import Any

import numpy as np

from .. import _core
from .._anomalies.reading import as_doubles
from .._base import checks
from .._base.arrays import is_frame
from .._base.errors import InputError
from .._base.types import Array
from .._tables.inputs import as_signal

#: A signal with over this many channels for each sample probably lies on its side.
_SIDEWAYS = 10


def impute(signal: Any, *, n_jobs: int | None = None) -> Array:
    """Return a copy of a signal in which each gap is filled from the stretches most like it.

    A gap's surroundings are looked for elsewhere in the same channel, and the gap takes the course
    that the signal took there. Where nothing recurs, that comes to a straight line across the gap,
    or to the nearest value at either end of the signal. Known samples stay exactly as they were.

    Parameters
    ----------
    signal : array of shape (T,) or (C, T), or a frame
        The samples, with NaN for those that are missing. A frame has time down its rows, and is
        read as `Stream.extend` reads it.
    n_jobs : int or None, default None
        The most threads to use. None means every core. The result does not depend on it.

    Returns
    -------
    array of shape (T,) or (C, T)
        The signal without gaps, in the same floating-point type, or else in double precision.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> truth = np.sin(np.arange(2000) / 10)
    >>> x = truth.copy()
    >>> x[900:1000] = np.nan
    >>> bool(abs(gf.impute(x) - truth).max() < 0.01)
    True
    """
    threads = checks.threads(n_jobs)
    channels = as_signal(signal)
    doubles = as_doubles(channels)
    count, length = doubles.shape
    if length and count > _SIDEWAYS * length:
        raise InputError(
            f"the signal has {count:,} channels of {length:,} samples. Time is the last axis of an "
            "array: if it runs down the rows, pass the transpose, or else each row alone"
        )
    dtype = channels.dtype if channels.dtype.kind == "f" else np.dtype(np.float64)
    filled = np.array(np.ma.getdata(channels), dtype, order="C")
    for channel, values in enumerate(doubles):
        is_missing = np.isnan(values)
        if not is_missing.any():
            continue
        if is_missing.all():
            message = f"channel {channel} has no known sample to fill its gaps from"
            raise InputError(message, channel=channel)
        whole = values.copy()
        _core.impute(whole, threads)
        largest = np.finfo(dtype).max
        filled[channel, is_missing] = np.clip(whole[is_missing], -largest, largest)
    return filled[0] if not is_frame(signal) and np.ndim(signal) == 1 else filled
