"""Sources: the channels as the bands read them, rid of spikes and perhaps standardised."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from .._base.state import ArrayOf, State, require
from .._base.types import Array


class Source(NamedTuple):
    """One source, as the core takes it. The core's `features::Source` defines each entry."""

    channel: int
    standardize: bool
    spike_ratio: float
    least_spike: float
    ceiling: float


@dataclasses.dataclass(frozen=True, eq=False)
class Sources:
    """Several sources, with an array for each entry of `Source`."""

    channel: Array
    standardize: Array
    spike_ratio: Array
    least_spike: Array
    ceiling: Array

    _STATE = State(
        channel=ArrayOf(np.int64, "sources"),
        standardize=ArrayOf(np.bool_, "sources"),
        spike_ratio=ArrayOf(np.float64, "sources", finite=False),
        least_spike=ArrayOf(np.float64, "sources", finite=False),
        ceiling=ArrayOf(np.float64, "sources", finite=False),
    )

    def __post_init__(self) -> None:
        require((self.spike_ratio >= 1).all(), "sources.spike_ratio", "be at least 1")
        require((self.least_spike >= 0).all(), "sources.least_spike", "be at least 0")
        require((self.ceiling >= 0).all(), "sources.ceiling", "be at least 0")

    def __len__(self) -> int:
        return len(self.channel)

    def _entries(self) -> list[Array]:
        return [getattr(self, name) for name in Source._fields]

    def take(self, indices: Array | list[int]) -> Self:
        """Return some of the sources."""
        return type(self)(*(entry[indices] for entry in self._entries()))

    @classmethod
    def joined(cls, parts: list["Sources"]) -> Self:
        """Return the sources of each part in turn."""
        entries = zip(*(part._entries() for part in parts), strict=True)
        return cls(*map(np.concatenate, entries))

    def keeping(self, height: Array) -> Self:
        """Return sources in which a spike must be `height` times as high to be removed."""
        height = np.minimum(height, np.finfo(np.float64).max)
        with np.errstate(over="ignore"):
            spike_ratio = height * self.spike_ratio
            least_spike = height * self.least_spike
        return dataclasses.replace(self, spike_ratio=spike_ratio, least_spike=least_spike)

    def for_core(self) -> list[Source]:
        """Return the sources one by one."""
        return list(map(Source, *(entry.tolist() for entry in self._entries())))
