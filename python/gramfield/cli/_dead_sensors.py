"""Sensors that have stopped giving values."""

from typing import Any

import numpy as np

from .._base.errors import warn_caller
from .._base.types import Array
from ._printing import plain_times

#: A channel is dead after this many missing samples in a row. Briefer dropouts pass unremarked.
_DEAD_SAMPLES = 64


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
