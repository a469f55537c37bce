"""The fields of every window of a recorded signal."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.arrays import is_dask
from .._base.batch import BatchSource, is_list_of_series
from .._base.errors import InputError
from .._base.limits import check_signal_channels
from .._base.output import prepare
from .._base.types import (
    Array,
    DType,
    Edges,
    Fields,
    ImageSize,
    Range,
    Scaling,
    SignalMissing,
    Strategy,
)
from .._fields.options import DEFAULT, ImageOptions, image_options
from .._tables.inputs import as_signal, is_table
from .cutting import Cut
from .frames import WindowImages
from .settings import check_cut


def window_images(
    signal: Any,
    window: Any,
    hop: Any,
    options: ImageOptions,
    *,
    missing: Any = "raise",
    dtype: Any = None,
    n_jobs: Any = None,
) -> WindowImages:
    """Check the arguments of `encode_windows`, and return its frames, yet to be drawn."""
    stretches, cut = _cut_signal(signal, window, hop)
    check_signal_channels(stretches[0].shape)
    return WindowImages(stretches, cut, options, missing=missing, dtype=dtype, n_jobs=n_jobs)


def _cut_signal(signal: Any, window: Any, hop: Any) -> tuple[list[Any], Cut]:
    """Return a signal's unbroken stretches, as (channels, time), and where their windows lie."""
    if is_table(signal):
        return _cut_table(signal, window, hop)
    if isinstance(signal, BatchSource):
        raise InputError("these windows are already cut: pass them to gramfield.encode")
    if is_list_of_series(signal) and len({np.shape(channel) for channel in signal}) > 1:
        raise InputError(
            "the channels of a signal must have one length. For separate recordings, pass the list "
            "to gramfield.windows, and the result to gramfield.encode"
        )
    cut = check_cut(window, hop)
    if is_dask(signal):
        from .dask import as_lazy_signal

        signal = as_lazy_signal(signal)
    else:
        signal = as_signal(signal)
    channels, length = signal.shape
    if length < cut.window <= channels:
        raise InputError(
            f"the signal has the shape {signal.shape}, which is shorter than the window. Time is "
            "the last axis: pass its transpose"
        )
    return [signal], cut


def _cut_table(table: Any, window: Any, hop: Any) -> tuple[list[Any], Cut]:
    from .windows import stretches

    try:
        parts, cut = stretches(table, window, hop)
    except InputError as error:
        if error.option in (None, "window", "hop"):
            raise
        raise InputError(
            f"{error}. Options for reading a table go to gramfield.windows, whose result "
            "gramfield.encode takes",
            option=error.option,
        ) from None
    return parts, check_cut(*cut)


def encode_windows(
    signal: Any,
    window: int | str,
    hop: int | str = 1,
    fields: Fields = DEFAULT.fields,
    image_size: ImageSize = DEFAULT.image_size,
    *,
    sample_range: Range | None = DEFAULT.sample_range,
    scaling: Scaling = DEFAULT.scaling,
    n_bins: int = DEFAULT.n_bins,
    strategy: Strategy = DEFAULT.strategy,
    bin_edges: Edges = DEFAULT.bin_edges,
    threshold: float | None = DEFAULT.threshold,
    overlapping: bool = DEFAULT.overlapping,
    missing: SignalMissing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw the fields of every sliding window of a signal.

    Frame k of an array equals `encode` of `signal[..., k * hop : k * hop + window]`.

    Parameters
    ----------
    signal : array-like or table
        An array, `(T,)` or `(C, T)`, with at most 65,536 channels. A Dask array gives a lazy
        result. A table is a file or a pandas, polars or Arrow frame, with time down its rows, or
        a list of them. It is read and cut as by `windows`, so its time, id and label are not
        channels, and no window spans two ids or a hole in time.
    window, hop : int or str
        The length of a window, at most 4,194,304 samples, and the step from one window to the
        next. For a table with times, they may be durations such as `"2s"`.
    fields, image_size
        The fields to draw and the side of their images, as in `encode`.
    sample_range, scaling, n_bins, strategy, bin_edges, threshold, overlapping
        How the fields are drawn, as in `encode`.
    missing : {"raise", "hold"}
        With "hold", a NaN repeats its channel's last value.
    dtype, out, n_jobs
        The type of the pixels, an array to put them in, and the most threads, as in `encode`.

    Returns
    -------
    ndarray
        The frames, of shape `(frames, C * len(fields), S, S)`.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> signal = np.sin(np.arange(1000) / 9)
    >>> gf.encode_windows(signal, window=200, hop=100, fields="gasf", image_size=32).shape
    (9, 1, 32, 32)
    """
    options = image_options(
        fields=fields,
        image_size=image_size,
        sample_range=sample_range,
        scaling=scaling,
        n_bins=n_bins,
        strategy=strategy,
        bin_edges=bin_edges,
        threshold=threshold,
        overlapping=overlapping,
    )
    images = window_images(
        signal, window, hop, options, missing=missing, dtype=dtype, n_jobs=n_jobs
    )
    if is_dask(signal):
        from .dask import map_windows

        return map_windows(images, out)
    return images.draw(prepare(out, images.shape, images.dtype, images.stretches))


def iter_windows(
    signal: Any,
    window: int | str,
    hop: int | str = 1,
    fields: Fields = DEFAULT.fields,
    image_size: ImageSize = DEFAULT.image_size,
    *,
    batch_size: int | None = None,
    sample_range: Range | None = DEFAULT.sample_range,
    scaling: Scaling = DEFAULT.scaling,
    n_bins: int = DEFAULT.n_bins,
    strategy: Strategy = DEFAULT.strategy,
    bin_edges: Edges = DEFAULT.bin_edges,
    threshold: float | None = DEFAULT.threshold,
    overlapping: bool = DEFAULT.overlapping,
    missing: SignalMissing = "raise",
    dtype: DType = None,
    n_jobs: int | None = None,
) -> Iterator[Array]:
    """Yield the frames of `encode_windows` in batches, each a new array.

    Memory stays constant, and a memory-mapped or Dask signal is read a part at a time.

    Parameters
    ----------
    signal, window, hop, fields, image_size
        As in `encode_windows`.
    batch_size : int or None
        The number of frames in a batch; the last may have fewer. None means about 4 MB of them.
    sample_range, scaling, n_bins, strategy, bin_edges, threshold, overlapping
        As in `encode_windows`.
    missing, dtype, n_jobs
        As in `encode_windows`.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> batches = gf.iter_windows(np.arange(100), window=10, hop=10, batch_size=4)
    >>> [len(batch) for batch in batches]
    [4, 4, 2]
    """
    options = image_options(
        fields=fields,
        image_size=image_size,
        sample_range=sample_range,
        scaling=scaling,
        n_bins=n_bins,
        strategy=strategy,
        bin_edges=bin_edges,
        threshold=threshold,
        overlapping=overlapping,
    )
    images = window_images(
        signal, window, hop, options, missing=missing, dtype=dtype, n_jobs=n_jobs
    )
    return images.batches(batch_size)
