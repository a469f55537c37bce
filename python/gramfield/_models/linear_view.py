"""The linear view: a series' latest values, and the moments of its channels.

These features are not clipped, so a model of them follows a trend where the fields saturate.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from .. import _core
from .._base.batch import Block
from .._base.state import ArrayOf, Flag, Integer, Part, State, require
from .._base.types import Array
from .bank import LEAST_DEVIATION
from .sources import Sources

#: The most values of one source that are read, and of all the sources together.
_MOST_LAGS = 512
_MOST_VALUES = 2048

#: With more sources than this, the pairs would be too many.
_MOST_PAIRED = 64


@dataclasses.dataclass(frozen=True, eq=False)
class _LinearPart:
    """Sources whose values are measured from a centre, in a unit."""

    sources: Sources
    centres: Array
    units: Array

    view = "linear"

    _SCALES = State(
        sources=Part(Sources, "sources"),
        centres=ArrayOf(np.float64, "sources"),
        units=ArrayOf(np.float64, "sources"),
    )

    def __post_init__(self) -> None:
        require((self.units > 0).all(), "units", "be positive")


@dataclasses.dataclass(frozen=True, eq=False)
class LatestValues(_LinearPart):
    """For each source in turn: its last value, and then the ones before it less that value."""

    n_lags: int

    _STATE = _LinearPart._SCALES | State(n_lags=Integer(least=1, most=_MOST_LAGS))

    @staticmethod
    def usual_lags(n_sources: int, length: int) -> int:
        """Return how many values to read of each source, in series of about `length` points."""
        return max(1, min(length, _MOST_LAGS, _MOST_VALUES // n_sources))

    @property
    def n_features(self) -> int:
        """The number of features of one series."""
        return len(self.sources) * self.n_lags

    def write(self, block: Block, out: Array, threads: int | None) -> None:
        """Fill `out` with the features of some series, one row each."""
        scales = (self.centres.tolist(), self.units.tolist())
        _core.latest_values(self.sources.for_core(), *scales, block, out, threads)

    def scale_for(self, deviations: Array) -> Array:
        """Return a scale on which a last value counts as much as all the values before it.

        Those share one scale, so that the ridge prefers the smooth filters that forecasts need.
        """
        lengths = deviations.reshape(-1, self.n_lags).astype(np.float64)
        lengths[:, 1:] = np.linalg.norm(lengths[:, 1:], axis=1, keepdims=True)
        return _reciprocal(lengths.ravel())

    def spread(self, amounts: Array, out: Array) -> None:
        """Add the `amounts` of one series' features to their samples, of shape (channels, time)."""
        times = np.maximum(out.shape[1] - 1 - np.arange(self.n_lags), 0)
        np.add.at(out, (self.sources.channel[:, None], times), amounts.reshape(-1, self.n_lags))

    def sum_by_channel(self, amounts: Array, n_channels: int) -> Array:
        """Return the sum of the features' `amounts` for each channel."""
        return np.bincount(self.sources.channel.repeat(self.n_lags), amounts, n_channels)

    def feature_names(self, channel_names: Sequence[str]) -> list[str]:
        """Return a name for each feature, such as `ch0_last` or `ch0_back3`."""
        lags = ["last", *(f"back{lag}" for lag in range(1, self.n_lags))]
        return [
            f"{channel_names[channel]}_{lag}" for channel in self.sources.channel for lag in lags
        ]


@dataclasses.dataclass(frozen=True, eq=False)
class Moments(_LinearPart):
    """The sources' means, the logarithms of their deviations, and perhaps their correlations."""

    has_pairs: bool

    _STATE = _LinearPart._SCALES | State(has_pairs=Flag())

    @staticmethod
    def can_pair(n_sources: int) -> bool:
        """Return whether so many sources are few enough for all their pairs to be read."""
        return n_sources <= _MOST_PAIRED

    @property
    def n_features(self) -> int:
        """The number of features of one series."""
        count = len(self.sources)
        return 2 * count + self.has_pairs * count * (count - 1) // 2

    def write(self, block: Block, out: Array, threads: int | None) -> None:
        """Fill `out` with the features of some series, one row each."""
        view = (self.sources.for_core(), self.centres.tolist(), self.units.tolist())
        _core.moments_of_channels(*view, bool(self.has_pairs), block, out, threads)

    def scale_for(self, deviations: Array) -> Array:
        """Return a scale on which the means, the deviations and the correlations count alike.

        The correlations share one scale, so that a pair which varies more stands out.
        """
        count = len(self.sources)
        lengths = deviations.astype(np.float64)
        lengths[2 * count :] = np.linalg.norm(lengths[2 * count :]) / np.sqrt(count)
        return _reciprocal(lengths)

    def spread(self, amounts: Array, out: Array) -> None:
        """Add the `amounts` of one series' features to its samples, of shape (channels, time)."""
        out += self.sum_by_channel(amounts, len(out))[:, None] / out.shape[1]

    def sum_by_channel(self, amounts: Array, n_channels: int) -> Array:
        """Return the sum of the features' `amounts` for each channel. Two channels share theirs."""
        return np.bincount(self._channels().ravel(), amounts.repeat(2) / 2, n_channels)

    def feature_names(self, channel_names: Sequence[str]) -> list[str]:
        """Return a name for each feature, such as `ch0_mean` or `ch1_ch0_correlation`."""
        names = [channel_names[channel] for channel in self.sources.channel]
        pairs = self._channels()[2 * len(names) :]
        return [
            *(f"{name}_mean" for name in names),
            *(f"{name}_deviation" for name in names),
            *(f"{channel_names[a]}_{channel_names[b]}_correlation" for a, b in pairs),
        ]

    def _channels(self) -> Array:
        """Return the two channels of each feature, which for a single one are the same."""
        count = len(self.sources)
        singles = np.tile(np.arange(count), (2, 2)).T
        pairs = np.transpose(np.tril_indices(count if self.has_pairs else 0, -1))
        return self.sources.channel[np.concatenate([singles, pairs])]


def _reciprocal(lengths: Array) -> Array:
    """Return one over each of `lengths`, or 0 for one that is only rounding."""
    return np.where(lengths > LEAST_DEVIATION, 1 / np.maximum(lengths, LEAST_DEVIATION), 0)
