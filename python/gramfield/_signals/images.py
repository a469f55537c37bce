"""The fields of every window of a recorded signal."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base import checks
from .._base.arrays import BLOCK_VALUES, is_instance, is_native, to_floats
from .._base.memory import allocate
from .._base.output import fill, images_per_batch, pixel_dtype, prepare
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
from .._fields.options import ignores_offset, make_encoder
from .._tables.inputs import as_signal
from .gaps import hold_gaps
from .settings import check_window, holds


class Windows:
    """A signal with checked options, which draws any run of its frames."""

    def __init__(
        self,
        signal: Any,
        window: Any,
        hop: Any,
        missing: Any = "raise",
        dtype: Any = None,
        n_jobs: Any = None,
        **options: Any,
    ) -> None:
        is_lazy = is_instance(signal, "dask.array", "Array") and signal.ndim in (1, 2)
        self.signal = signal.reshape(-1, signal.shape[-1]) if is_lazy else as_signal(signal)
        self.window, self.hop = check_window(window, hop)
        channels, length = self.signal.shape
        if length < self.window <= channels:
            raise ValueError(
                f"the signal has the shape {self.signal.shape}, which is shorter than the window. "
                "Time is the last axis: pass its transpose"
            )
        self.encoder = make_encoder(self.window, channels, **options)
        self.count = max(0, (length - self.window) // self.hop + 1)
        self.shape = (self.count, self.encoder.planes, self.encoder.side, self.encoder.side)
        self.dtype = pixel_dtype(dtype, self.signal.dtype)
        self.hold = holds(missing)
        self._relative, self._threads = ignores_offset(options), checks.threads(n_jobs)
        #: The time that has been searched for gaps, and each channel's last value before it.
        self._held = 0, np.full((channels, 1), np.nan)

    def samples(self, frames: slice) -> slice:
        """Return the stretch of time that a run of frames covers."""
        last = min(frames.stop, self.count) - 1
        return slice(frames.start * self.hop, last * self.hop + self.window)

    def draw(self, out: Array, first: int = 0) -> Array:
        """Fill ``out`` with the frames from number ``first``. Runs must come in order."""

        def slices(most: int) -> Iterator[slice]:
            if self.hold or not is_native(self.signal):
                span = max(BLOCK_VALUES // len(self.signal), 16 * self.window)
                most = min(most, 1 + span // self.hop)
            return (slice(start, min(start + most, len(out))) for start in range(0, len(out), most))

        def compute(part: slice, target: Array) -> None:
            time = self.samples(slice(first + part.start, first + part.stop))
            if self.hold:
                values = self._held_values(time)
            else:
                values = to_floats(np.asanyarray(self.signal[:, time]), self._relative)
            self.encoder.encode_windows(
                values[None], self.window, self.hop, time.start, target, self._threads
            )

        return fill(out, len(out), slices, compute)

    def _held_values(self, time: slice) -> Array:
        since, before = self._held
        values = hold_gaps(
            np.hstack([before, to_floats(np.asanyarray(self.signal[:, since : time.stop]))])
        )
        self._held = time.start, values[:, [time.start - since]]
        values = values[:, 1 + time.start - since :]
        for channel in np.flatnonzero(np.isnan(values[:, 0]))[:1]:
            raise ValueError(
                f"NaN at channel {channel}, position {time.start}: there is no earlier sample to "
                "hold"
            )
        return values

    def batches(self, batch_size: Any = None) -> Iterator[Array]:
        """Return an iterator over the frames, in new arrays of ``batch_size``."""
        if batch_size is None:
            batch_size = images_per_batch(self.shape[1:], self.dtype)
        size = checks.count("batch_size", batch_size)
        return (
            self.draw(allocate((min(size, self.count - first), *self.shape[1:]), self.dtype), first)
            for first in range(0, self.count, size)
        )


def encode_windows(
    signal: Any,
    window: int,
    hop: int = 1,
    fields: Fields = ("gasf", "mtf"),
    image_size: ImageSize = None,
    *,
    sample_range: Range | None = (-1, 1),
    scaling: Scaling = "reduced",
    n_bins: int = 8,
    strategy: Strategy = "quantile",
    bin_edges: Edges = None,
    threshold: float | None = None,
    overlapping: bool = False,
    missing: SignalMissing = "raise",
    dtype: DType = None,
    out: Array | None = None,
    n_jobs: int | None = None,
) -> Array:
    """Draw the fields of a signal's sliding windows, as ``(frames, C * F, S, S)``.

    Frame k equals :func:`encode` of ``signal[..., k * hop : k * hop + window]``. Parameters not
    listed here are those of :func:`encode`.

    Parameters
    ----------
    signal : array-like
        ``(T,)``, ``(C, T)``, or a DataFrame with time down its rows. A Dask array gives a lazy
        result.
    window, hop : int
        The length of a window, and the time from one to the next.
    missing : {"raise", "hold"}
        With "hold", a NaN repeats its channel's last value.

    Examples
    --------
    >>> encode_windows(np.sin(np.arange(1000) / 9), window=200, hop=100, image_size=32).shape
    (9, 2, 32, 32)
    """
    options: dict[str, Any] = {
        "fields": fields,
        "image_size": image_size,
        "sample_range": sample_range,
        "scaling": scaling,
        "n_bins": n_bins,
        "strategy": strategy,
        "bin_edges": bin_edges,
        "threshold": threshold,
        "overlapping": overlapping,
    }
    windows = Windows(signal, window, hop, missing, dtype, n_jobs, **options)
    if is_instance(signal, "dask.array", "Array"):
        from .dask import map_windows

        eager = functools.partial(
            encode_windows,
            window=window,
            hop=hop,
            missing=missing,
            dtype=windows.dtype,
            n_jobs=n_jobs,
            **options,
        )
        return map_windows(eager, windows, out)
    return windows.draw(prepare(out, windows.shape, windows.dtype, [windows.signal]))


def check_options(caller: str, options: dict[str, Any], function: Any) -> None:
    """Refuse options that are not among the keywords of the function that they are meant for."""
    for name in options.keys() - (function.__kwdefaults__.keys() - {"out"}):
        raise TypeError(f"{caller}() got an unexpected keyword argument {name!r}")


def iter_windows(
    signal: Any,
    window: int,
    hop: int = 1,
    fields: Fields = ("gasf", "mtf"),
    image_size: ImageSize = None,
    *,
    batch_size: int | None = None,
    **options: Any,
) -> Iterator[Array]:
    """Yield the frames of :func:`encode_windows`, whose options it takes, in batches.

    Memory stays constant, and a memory-mapped signal is read where it lies. Each batch is a new
    array of ``batch_size`` frames, by default about 4 MB of them; the last may be shorter.

    Examples
    --------
    >>> [len(batch) for batch in iter_windows(np.arange(100), window=10, hop=10, batch_size=4)]
    [4, 4, 2]
    """
    check_options("iter_windows", options, encode_windows)
    return Windows(signal, window, hop, fields=fields, image_size=image_size, **options).batches(
        batch_size
    )
