"""The fields of a live signal."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT64, LARGEST_EXACT_INTEGER, to_floats
from .._base.memory import allocate, require_memory
from .._base.output import pixel_dtype, prepare
from .._base.state import ArrayOf, Integer, Optional, State, require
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
from .._fields.options import DEFAULT, ImageOptions
from .._tables.inputs import as_signal
from .precise import PreciseStream, needs_more_digits
from .settings import holds
from .sliding import SlidingWindow, as_sample

#: The types of the numbers that `push` can pass on without making an array.
_PLAIN_NUMBERS = frozenset([int, bool, *(np.dtype(code).type for code in "?bhilqBHILQef")])

#: An integer that rounds to a float between these has lost nothing.
_GREATEST_EXACT = float(LARGEST_EXACT_INTEGER)
_LEAST_EXACT = -_GREATEST_EXACT


class _ViewBuffer(NamedTuple):
    """The memory in which `view` keeps its frame. NumPy owns it, so a view can outlive a stream."""

    pixels: Array
    read_only: Array
    strides: tuple[int, int, int]


class Stream(SlidingWindow):
    """The fields of a signal's latest samples, kept current as new ones arrive.

    Every frame equals `encode` of its window. A call that raises changes nothing. A stream can be
    pickled and saved, and it serves one thread at a time.

    Parameters
    ----------
    window : int
        The number of samples in a frame, at most 4,194,304.
    fields, image_size
        The fields to draw and the side of their images, as in `encode`.
    hop : int
        A frame falls due when the window is full, and then every `hop` samples.
    n_channels : int
        The number of values in a sample, at most 65,536.
    sample_range, scaling, n_bins, strategy, bin_edges, threshold, overlapping
        How the fields are drawn, as in `encode`.
    missing : {"raise", "hold"}
        With "hold", a NaN repeats its channel's last value.
    dtype : {None, "float64", "float32", "uint8"}
        The type of the pixels. None means float64.
    n_jobs : int or None
        The most threads that `extend` uses, as in `encode`.

    Attributes
    ----------
    shape : tuple
        The shape of a frame, `(n_channels * len(fields), S, S)`.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> stream = gf.Stream(window=100, fields="gasf", image_size=20, hop=50)
    >>> frames = [stream.image() for t in range(200) if stream.push(np.sin(t / 9))]
    >>> len(frames), frames[0].shape
    (3, (1, 20, 20))
    """

    _STATE = State(
        recent=ArrayOf(np.float64, "channels", "samples"),
        remainders=Optional(ArrayOf(np.float64, "channels", "samples")),
        seen=Integer(),
    )

    _engine: _core.Stream | PreciseStream

    def __init__(
        self,
        window: int,
        fields: Fields = DEFAULT.fields,
        image_size: ImageSize = DEFAULT.image_size,
        *,
        hop: int = 1,
        n_channels: int = 1,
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
    ) -> None:
        super().__init__(window, hop, n_channels)
        self._options = ImageOptions(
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
        self._gaps = _core.Gaps.Hold() if holds(missing) else _core.Gaps.Raise()
        self._missing = str(missing)
        self._dtype = pixel_dtype(dtype, FLOAT64)
        self._threads = checks.threads(n_jobs)
        self._n_jobs = n_jobs

        encoder = self._options.encoder(self.window, self._channels)
        self.shape = (encoder.planes, encoder.side, encoder.side)
        core = _core.Stream(encoder, self.window, self.hop, self._gaps, self._dtype)
        advice = "use a shorter window, or fewer channels or bins"
        require_memory(core.memory, "this stream", advice)
        self._engine = core
        self._view_buffer: _ViewBuffer | None = None

    def push(self, value: Any) -> bool:
        """Take one sample, a number or one for each channel; return whether a frame is due."""
        if isinstance(value, float):
            return self._engine.push(value)
        if type(value) in _PLAIN_NUMBERS:
            number = float(value)
            if _LEAST_EXACT < number < _GREATEST_EXACT:
                return self._engine.push(number)
        sample = as_sample(value, self._channels)
        if sample.dtype != FLOAT64:
            self._keep_digits_of(sample)
            if isinstance(self._engine, PreciseStream):
                return self._engine.push_precisely(sample)
        return self._engine.push_channels(to_floats(sample).tolist())

    def extend(self, values: Any) -> Array:
        """Take many samples, and return the frames that fell due, as `(frames, *shape)`.

        `values` is `(T,)`, `(C, T)`, or a pandas, polars or Arrow frame with time down its rows.
        """
        signal = as_signal(values)
        self._check_channels(signal)
        self._keep_digits_of(signal)
        if not isinstance(self._engine, PreciseStream):
            signal = to_floats(signal)
        return self._engine.extend(signal[None], self._allocate_frames, self._threads)

    def _allocate_frames(self, count: int) -> Array:
        return allocate((count, *self.shape), self._dtype)

    def _keep_digits_of(self, samples: Array) -> None:
        """Change to an engine that keeps every digit, if rounding these could show in a frame."""
        if not (needs_more_digits(samples) and self._options.ignores_offset):
            return
        if not isinstance(self._engine, PreciseStream):
            self._become_precise(None)

    def _become_precise(self, remainders: Array | None) -> None:
        precise = PreciseStream(self._cut, self._channels, self._gaps, self._options, self._dtype)
        precise.restore(self._engine.state(), remainders)
        self._engine = precise
        self._view_buffer = None

    def image(self, out: Array | None = None) -> Array:
        """Return the frame of the current window, in `out` or in a new array."""
        if out is None:
            out = allocate(self.shape, self._dtype)
        if not self._engine.image(out):
            # Either `out` is wrong, and this says how, or the core cannot write to it directly,
            # as when it is strided or another call is reading it.
            prepare(out, self.shape, self._dtype)
            out[...] = self.image()
        return out

    def view(self) -> Array:
        """Return the frame without a copy. It is read-only, and current until the next push.

        For a Gramian field at full size, only the new rows and columns are drawn, as long as the
        scale stays the same.
        """
        pixels, read_only, strides = self._view_buffer or self._make_view_buffer()
        offset = self._engine.view(pixels) * pixels.itemsize
        return np.ndarray(self.shape, self._dtype, read_only, offset, strides)

    def _make_view_buffer(self) -> _ViewBuffer:
        capacity, pitch = self._engine.view_layout()
        pixels = allocate((capacity,), self._dtype)
        read_only = np.frombuffer(pixels.data.toreadonly(), self._dtype)
        row_bytes = pitch * pixels.itemsize
        strides = (self.shape[1] * row_bytes, row_bytes, pixels.itemsize)
        buffer = _ViewBuffer(pixels, read_only, strides)
        # Another thread may have got here first, and the core must always see the same buffer.
        if self._view_buffer is None:
            self._view_buffer = buffer
        return self._view_buffer

    def _saved_options(self) -> dict[str, Any]:
        return self._options.as_keywords() | {
            "window": self.window,
            "hop": self.hop,
            "n_channels": self._channels,
            "missing": self._missing,
            "dtype": self._dtype.name,
            "n_jobs": self._n_jobs,
        }

    def _saved_state(self) -> dict[str, Any]:
        recent, seen, _ = self._engine.state()
        state = {"recent": recent, "seen": seen}
        if isinstance(self._engine, PreciseStream) and self._engine.remainders().any():
            state["remainders"] = self._engine.remainders()
        return state

    def _resume(self, options: dict[str, Any], state: dict[str, Any]) -> None:
        Stream.__init__(self, **options)
        require(len(state["recent"]) == self._channels, "recent", "have one row for each channel")
        # The lengths of gaps matter only where holding has a limit.
        self._engine.restore((to_floats(state["recent"]), state["seen"], [0] * self._channels))
        if state.get("remainders") is not None:
            self._become_precise(state["remainders"])

    def __repr__(self) -> str:
        return f"<Stream of {self.shape} frames, window {self.window}, {self.n_seen} samples seen>"
