"""The latest samples of a live signal, which images and predictions are both made from."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._base import checks
from .._base.arrays import is_instance, real_array
from .._base.errors import InputError
from .._base.limits import MAX_CHANNELS
from .._base.state import Savable
from .._base.types import Array
from .cutting import Cut
from .settings import check_cut

#: The latest samples as (channels, time), the number seen, and for each channel the number of NaN
#: that it has given since its last value.
WindowState = tuple[Array, int, list[int]]


class Engine(Protocol):
    """What the core's `SlidingWindow` has in common with the core's `Stream`, which holds one."""

    @property
    def seen(self) -> int: ...

    def state(self) -> WindowState: ...

    def restore(self, state: WindowState, /) -> None: ...


class SlidingWindow(Savable):
    """The base of a stream. A subclass sets `_engine`, and says what a due window gives."""

    _engine: Engine

    def __init__(self, window: Any, hop: Any, n_channels: Any) -> None:
        self._cut = check_cut(window, hop)
        self._channels = checks.count("n_channels", n_channels, most=MAX_CHANNELS)

    @property
    def window(self) -> int:
        """The number of samples in a window."""
        return self._cut.window

    @property
    def hop(self) -> int:
        """The number of samples from one due window to the next."""
        return self._cut.hop

    @property
    def ready(self) -> bool:
        """Whether the window is full."""
        return self._engine.seen >= self._cut.window

    @property
    def n_seen(self) -> int:
        """The number of samples taken since the start or the last reset."""
        return self._engine.seen

    def series(self) -> Array:
        """Return a copy of the latest samples, at most a window, as `(n_channels, n)`."""
        recent, _, _ = self._engine.state()
        return recent

    def reset(self) -> None:
        """Forget every sample."""
        self._engine.restore((np.empty((self._channels, 0)), 0, [0] * self._channels))

    def _check_channels(self, signal: Array) -> None:
        """Refuse a signal, of shape (channels, time), with another number of channels."""
        channels, length = signal.shape
        if channels == self._channels:
            return
        message = f"the stream has n_channels={self._channels}, but the input has {channels}"
        if (channels, length) == (1, self._channels):
            message += ". If this is one sample, give it to push"
        elif length == self._channels:
            message += ". Time is the last axis of an array: pass its transpose"
        raise InputError(message)

    def _resume(self, options: dict[str, Any], state: dict[str, Any]) -> None:
        """Make a blank object into the stream that gave these saved options and this state."""
        raise NotImplementedError

    @classmethod
    def _from_saved(cls, options: dict[str, Any], state: dict[str, Any]) -> Self:
        stream = cls.__new__(cls)
        stream._resume(options, state)
        return stream

    def __getstate__(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._saved_options(), self._saved_state()

    def __setstate__(self, saved: tuple[dict[str, Any], dict[str, Any]]) -> None:
        self._resume(*saved)


def as_sample(value: Any, n_channels: int, names: Collection[str] | None = None) -> Array:
    """Return one sample as an array of shape (channels,), in its own dtype.

    If both the sample and the stream have `names`, the channels are picked by name.
    """
    sample = real_array(_pick_channels(value, names), "a sample")
    if sample.shape == (n_channels,):
        return sample
    if sample.ndim > 1 or sample.size != n_channels:
        raise InputError(
            f"a sample is one value for each channel, and the stream has {n_channels}, "
            f"but this has the shape {sample.shape}; extend takes many samples"
        )
    return sample[None]


def _pick_channels(sample: Any, names: Collection[str] | None) -> Any:
    """Return the named values of a sample that has names, in order, and any other as it is."""
    if names is None or isinstance(sample, np.ndarray | list):
        return sample
    if isinstance(sample, tuple) and hasattr(sample, "_asdict"):
        sample = sample._asdict()
    if is_instance(sample, "pandas", "Series"):
        has_names = any(isinstance(name, str) for name in sample.index)
    else:
        has_names = isinstance(sample, Mapping)
    if not has_names:
        return sample
    absent = [name for name in names if name not in sample]
    if absent:
        raise InputError(f"the sample lacks the channels {absent}; give NaN for a gap")
    return [sample[name] for name in names]


def view_windows(samples: Array, cut: Cut) -> Array:
    """Return the windows of (channels, time) as (windows, channels, window), without a copy."""
    if samples.shape[1] == cut.window:  # A live signal's usual case, and 50 times as quick.
        return samples[None]
    return sliding_window_view(samples, cut.window, axis=1)[:, :: cut.hop].swapaxes(0, 1)
