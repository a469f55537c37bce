"""Sensors that have stopped giving values."""

from typing import Any

import numpy as np

from .._base.errors import InputError, option, warn_caller
from .._base.types import Array
from .._signals.windows import Windows
from ._printing import plain_times

#: A channel is dead after this many missing samples in a row. Briefer dropouts pass unremarked.
_DEAD_SAMPLES = 64


def without_dead_windows(windows: Windows) -> Windows:
    """Leave out the windows in which a channel has no value, since nothing can fill them."""
    is_dead = windows.dead_channels
    is_left_out = is_dead.any(axis=1)
    if not is_left_out.any():
        return windows
    first = is_left_out.argmax()
    name = _channel_name(windows.channels, is_dead[first].argmax())
    place = _place(windows.start[is_left_out], windows.groups[first])
    found = f"channel {name} has no values in the window from {place}"
    advice = f"leave that channel out with {option('columns')}"
    if is_left_out.all():
        raise InputError(f"{found}, and no window has every channel; {advice}", option="columns")
    warn_caller(
        f"{found}; {is_left_out.sum():,} of {len(windows):,} windows lack a channel, and are "
        f"left out. To keep them, {advice}"
    )
    return windows[~is_left_out]


class GapWatcher:
    """Warns when a channel of one recording dies, because a gap never raises an alarm."""

    def __init__(self, detector: Any, id: Any) -> None:
        self._names = getattr(detector, "channel_names_", None)
        self._id = id
        #: How many samples in a row each channel has missed by now.
        self._missed = np.zeros(detector.n_channels_, np.intp)

    def take(self, values: Array, times: Array) -> None:
        """Follow some more samples, (channels, time)."""
        positions = np.arange(len(times))
        for channel, samples in enumerate(values):
            known_before = -1 - self._missed[channel]
            last_known = np.maximum.accumulate(np.where(np.isnan(samples), known_before, positions))
            missed = positions - last_known
            self._missed[channel] = missed[-1]
            deaths = times[missed == _DEAD_SAMPLES]
            if len(deaths):
                warn_caller(
                    f"channel {_channel_name(self._names, channel)} has had no values for "
                    f"{_DEAD_SAMPLES} samples at {_place(deaths, self._id)}; it can raise no alarm "
                    "while they are missing"
                )


def _channel_name(names: Any, channel: Any) -> str:
    return str(channel if names is None else names[channel])


def _place(times: Array, id: Any) -> str:
    """Return the first of some times, with its recording if that has an id."""
    time = plain_times(times[:1])[0]
    return str(time) if id is None else f"{time} in recording {id}"
