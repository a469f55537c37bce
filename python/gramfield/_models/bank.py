"""The feature bank: bands, their filters, and the limits and biases that training series give."""

import math
from typing import Any, Literal, Self

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT32
from .._base.batch import Batch
from .._base.memory import allocate
from .._base.state import ArrayOf, Integer, State
from .._base.types import Array
from .._estimators.base import check_values

_Core = _core.FilterBank

MOST_AT_ONCE = 5000
_MOST_BANDS = 1024
_SAMPLED_POINTS = 1 << 15
_SAMPLED_SERIES = 32
_LAGS = (0, 4)
_STATISTIC_WEIGHTS = np.array([1, 0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1, 1])


class FeatureBank:
    """Turns series into pooled features. It never changes once it is made."""

    _STATE = State(
        n_channels=Integer("channels", least=1),
        bands=ArrayOf(np.int64, "bands", 5),
        filters=ArrayOf(np.float32, "bands", _Core.FIELDS, _Core.TAPS, _Core.FILTERS),
        limits=ArrayOf(np.float64, "bands", 2, 2),
        biases=ArrayOf(np.float32, "bands", _Core.FIELDS, _Core.FILTERS),
    )

    def __init__(
        self, n_channels: int, bands: Array, filters: Array, limits: Array, biases: Array
    ) -> None:
        self.n_channels = n_channels
        self.bands = bands
        self.filters = filters
        self.limits = limits
        self.biases = biases
        self._core = _Core(bands, filters, (limits, biases))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.n_channels, self.bands, self.filters, self.limits, self.biases)

    @classmethod
    def learn(
        cls,
        batch: Batch,
        random: np.random.RandomState,
        *,
        n_bands: int | None = None,
        interpolate: bool,
        threads: int | None,
        targets: Array | None = None,
        groups: Array | None = None,
        standardize: bool | Literal["auto"] = "auto",
    ) -> Self:
        """Draw bands and filters, and learn their limits and biases from a batch."""
        if n_bands is None:
            n_bands = max(min(16 * (1 + batch.channels), 64), min(batch.channels, 256))
        count = checks.count("n_bands", n_bands, most=_MOST_BANDS)
        check_values(batch, interpolate, threads)
        length = int(np.median(batch.lengths(interpolate)))

        bands = _draw_bands(count, batch.channels, length, random)
        filters = _draw_filters(count, random)
        quantiles = random.uniform(0.05, 0.95, (count, _Core.FIELDS, _Core.FILTERS))
        most = max(_SAMPLED_SERIES, _SAMPLED_POINTS // length)
        sample = batch.take(random.permutation(len(batch))[:most]).block(slice(None), interpolate)
        limits, biases = _Core(bands, filters).learn(sample, quantiles.astype(np.float32), threads)
        biases = np.array(biases, np.float32).reshape(quantiles.shape)
        return cls(batch.channels, bands, filters, np.array(limits), biases)

    @property
    def n_features(self) -> int:
        """The number of features of one series."""
        return self._core.features

    @property
    def most_at_once(self) -> int:
        """The most series whose features should be held in memory together."""
        return min(MOST_AT_ONCE, 64 * MOST_AT_ONCE // len(self.bands))

    @property
    def group_weights(self) -> Array:
        """What the features count for, with one weight for each band, field and statistic."""
        return np.tile(_STATISTIC_WEIGHTS, len(self.bands) * _Core.FIELDS)

    def transform(
        self, batch: Batch, interpolate: bool, threads: int | None, first: int = 0
    ) -> Array:
        """Return the pooled features of a batch. Errors count its series from `first`."""
        features = allocate((len(batch), self.n_features), FLOAT32, "transform in batches")
        for rows in batch.slices():
            block = batch.block(rows, interpolate)._replace(first=first + rows.start)
            self._core.transform(block, features[rows], threads)
        return features


def _draw_bands(count: int, channels: int, length: int, random: np.random.RandomState) -> Array:
    """Spread the bands over the views, the lags and the dilations, of which more are small."""
    index = np.arange(count)
    is_change = index % 2
    lag = np.take(_LAGS, index // 2 % len(_LAGS))
    widest = np.maximum(1, (length - 1) / (lag + 3))
    dilation = np.rint(widest ** (index / max(1, count - 1)) ** 1.4).astype(np.int64)
    # Every channel is used before any is used again, and most bands join two channels.
    turns = [random.permutation(channels) for _ in range(math.ceil(2 * count / channels))]
    rows, columns = np.concatenate(turns)[: 2 * count].reshape(2, -1)
    columns = np.where(random.random_sample(count) < 0.75, columns, rows)
    return np.stack([rows, columns, is_change, dilation, lag], axis=1, dtype=np.int64)


def _draw_filters(count: int, random: np.random.RandomState) -> Array:
    """Draw unit filters. Three in four ignore a patch's mean, and so see its shape."""
    weights = random.standard_normal((count, _Core.FIELDS, _Core.TAPS, _Core.FILTERS))
    weights[..., 8:] -= weights[..., 8:].mean(axis=2, keepdims=True)
    return (weights / np.linalg.norm(weights, axis=2, keepdims=True)).astype(np.float32)
