"""The fields of a live signal."""

import copy
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT64, real_array, to_floats
from .._base.limits import MAX_CHANNELS
from .._base.memory import allocate, require_memory
from .._base.output import is_direct, pixel_dtype, prepare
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
from .._fields.options import make_encoder
from .._tables.inputs import as_signal
from .settings import check_window, holds

_PLAIN_NUMBERS = frozenset([int, bool, *(np.dtype(code).type for code in "?bhilqBHILQef")])


class Stream:
    """The fields of a signal's latest samples, kept current as new ones arrive.

    Every frame equals :func:`encode` of its window. A call that raises changes nothing. A stream
    can be pickled and saved; it serves one thread at a time.

    Parameters
    ----------
    window : int
        The number of samples in a frame.
    hop : int
        A frame falls due when the window is full, and then every ``hop`` samples.
    n_channels : int
        The number of values in a sample.
    missing : {"raise", "hold"}
        With "hold", a NaN repeats its channel's last value.
    fields, image_size, sample_range, scaling, n_bins, strategy, bin_edges, threshold, overlapping
        As in :func:`encode`, as are ``dtype`` and ``n_jobs``.

    Attributes
    ----------
    shape : tuple
        The shape of a frame, ``(n_channels * len(fields), S, S)``.

    Examples
    --------
    >>> stream = Stream(window=100, image_size=20, hop=50)
    >>> frames = [stream.image() for t in range(200) if stream.push(np.sin(t / 9))]
    >>> len(frames), frames[0].shape
    (3, (2, 20, 20))
    """

    def __init__(
        self,
        window: int,
        fields: Fields = ("gasf", "mtf"),
        image_size: ImageSize = None,
        *,
        hop: int = 1,
        n_channels: int = 1,
        sample_range: Range | None = (-1, 1),
        scaling: Scaling = "reduced",
        n_bins: int = 8,
        strategy: Strategy = "quantile",
        bin_edges: Edges = None,
        threshold: float | None = None,
        overlapping: bool = False,
        missing: SignalMissing = "raise",
        dtype: DType = None,
        n_jobs: int | None = None,
    ) -> None:
        self._window, hop = check_window(window, hop)
        self._channels = checks.count("n_channels", n_channels, most=MAX_CHANNELS)
        self._dtype, self._threads = pixel_dtype(dtype, FLOAT64), checks.threads(n_jobs)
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
        encoder = make_encoder(self._window, self._channels, **options)
        self.shape = (encoder.planes, encoder.side, encoder.side)
        self._core = _core.Stream(encoder, self._window, hop, holds(missing), self._dtype)
        require_memory(
            self._core.memory, "this stream", "use a shorter window, or fewer channels or bins"
        )
        self._view: tuple[Array, Array, tuple[int, int, int]] | None = None
        # A copy, so that what is pickled later is what was used, whatever the caller changes.
        self._arguments = copy.deepcopy(options) | {
            "window": window,
            "hop": hop,
            "n_channels": n_channels,
            "missing": missing,
            "dtype": self._dtype.name,
            "n_jobs": n_jobs,
        }

    @property
    def ready(self) -> bool:
        """Whether the window is full."""
        return self._core.seen >= self._window

    @property
    def n_seen(self) -> int:
        """The number of samples taken since the start or the last reset."""
        return self._core.seen

    def push(self, value: Any) -> bool:
        """Take one sample, a number or one for each channel; return whether a frame is due."""
        if isinstance(value, float):
            return self._core.push(value)
        if type(value) in _PLAIN_NUMBERS:
            return self._core.push(float(value))
        sample = to_floats(real_array(value, "a sample"))
        if sample.ndim > 1 or sample.size != self._channels:
            raise ValueError(
                f"a sample is one value for each of n_channels={self._channels}, got shape "
                f"{sample.shape}; extend takes many samples"
            )
        return self._core.push_channels(sample.ravel().tolist())

    def extend(self, values: Any) -> Array:
        """Take many samples, ``(T,)`` or ``(C, T)``, and return the frames that fell due."""
        signal = to_floats(as_signal(values))
        return self._core.extend(
            signal[None], signal.shape[1], self._allocate_frames, self._threads
        )

    def _allocate_frames(self, count: int) -> Array:
        return allocate((count, *self.shape), self._dtype)

    def image(self, out: Array | None = None) -> Array:
        """Return the frame of the current window, in ``out`` or in a new array."""
        if out is not None and self._core.image(out):
            return out
        out = prepare(out, self.shape, self._dtype)
        if is_direct(out, self._dtype):
            self._core.image(out)
        else:
            out[...] = self.image()
        return out

    def view(self) -> Array:
        """Return the frame without a copy. It is read-only, and current until the next push.

        For a Gramian field at full size, only the new rows and columns are drawn, as long as the
        scale stays the same.
        """
        buffer, read_only, strides = self._view or self._prepare_view()
        offset = self._core.view(buffer) * strides[2]
        return np.ndarray(self.shape, self._dtype, read_only, offset, strides)

    def _prepare_view(self) -> tuple[Array, Array, tuple[int, int, int]]:
        capacity, pitch = self._core.view_layout()
        # NumPy owns the memory, so a view that outlives the stream keeps it alive.
        buffer, size = allocate((capacity,), self._dtype), self._dtype.itemsize
        read_only = np.frombuffer(buffer.data.toreadonly(), self._dtype)
        # Another thread may have got here first, and the core must always see one buffer.
        self._view = self._view or (
            buffer,
            read_only,
            (self.shape[1] * pitch * size, pitch * size, size),
        )
        return self._view

    def series(self) -> Array:
        """Return a copy of the latest samples, at most a window, as ``(n_channels, n)``."""
        return np.array(self._core.state()[0])

    def reset(self) -> None:
        """Forget every sample."""
        self._core.restore([[]] * self._channels, 0)

    def __getstate__(self) -> dict[str, Any]:
        recent, seen = self._core.state()
        return {"arguments": self._arguments, "recent": np.array(recent), "seen": seen}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Stream.__init__(self, **state["arguments"])
        self._core.restore(state["recent"].tolist(), state["seen"])

    def __repr__(self) -> str:
        return f"<Stream of {self.shape} frames, window {self._window}, {self.n_seen} samples seen>"
