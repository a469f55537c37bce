"""The feature bank: sources, bands, and the limits and biases that training series give them."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import _core
from .._base.arrays import FLOAT32, FLOAT64
from .._base.batch import Batch, Block
from .._base.memory import allocate
from .._base.state import ArrayOf, Integer, Part, State, require
from .._base.types import Array
from .bands import FIELDS, FILTERS, Bands
from .sources import Sources

#: The most series that the features' scale is learnt from, and that a ridge is fitted on at once.
MOST_AT_ONCE = 5000

#: With more bands than this, fewer series are held at once, so that their features stay near 1 GB.
_BANDS_AT_ONCE = 64

#: A filter is on for between these shares of the time in training, drawn at random.
_QUANTILE_RANGE = (0.05, 0.95)

#: The lower limit of a level lies up to this share of its range below the training values. Each
#: band has its own, so they differ in which two levels have opposite cosines and so look alike.
USUAL_MARGIN = 0.5

_STATISTIC_WEIGHTS = dict(_core.FilterBank.STATISTICS)


class FeatureBank:
    """Turns series into pooled features. It never changes once it is made.

    The features have the shape (bands, fields, statistics, filters), flattened. `limits` holds,
    for the rows and the columns of each band, the ends of the range that is mapped to angles, as
    eighths of the view's values. `biases` holds the response above which each filter is on.
    """

    _STATE = State(
        n_channels=Integer("channels", least=1),
        sources=Part(Sources),
        bands=Part(Bands, "bands"),
        limits=ArrayOf(np.float64, "bands", 2, 2),
        biases=ArrayOf(np.float32, "bands", len(FIELDS), FILTERS),
    )

    def __init__(
        self, n_channels: int, sources: Sources, bands: Bands, limits: Array, biases: Array
    ) -> None:
        is_channel = (sources.channel >= 0) & (sources.channel < n_channels)
        require(is_channel.all(), "sources.channel", f"lie among the {n_channels} channels")
        is_source = bands.sources < len(sources)
        require(is_source.all(), "bands.sources", f"lie among the {len(sources)} sources")
        self.n_channels = n_channels
        self.sources = sources
        self.bands = bands
        self.limits = limits
        self.biases = biases
        self._core = _core.FilterBank(
            sources.for_core(), bands.for_core(), bands.filters, limits, biases
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The core's object cannot be pickled, so a copy builds its own.
        return type(self), tuple(getattr(self, name) for name in self._STATE.kinds)

    @classmethod
    def fit(
        cls,
        sources: Sources,
        bands: Bands,
        sample: Block,
        random: np.random.RandomState,
        threads: int | None,
        most_margin: float = USUAL_MARGIN,
    ) -> Self:
        """Return a bank of these bands, whose limits and biases suit the series of `sample`."""
        shape = (len(bands), len(FIELDS), FILTERS)
        quantiles = random.uniform(*_QUANTILE_RANGE, shape).astype(np.float32)
        margins = np.zeros(len(bands))
        (levels,) = np.nonzero(~bands.is_change)
        margins[random.permutation(levels)] = np.linspace(0, most_margin, len(levels))
        layout = (sources.for_core(), bands.for_core(), bands.filters)
        limits, biases = _core.FilterBank.learn(
            *layout, margins.tolist(), quantiles, sample, threads
        )
        return cls(sample.values.shape[1], sources, bands, np.array(limits), biases.reshape(shape))

    @property
    def n_features(self) -> int:
        """The number of features of one series."""
        return self._core.features

    @property
    def most_at_once(self) -> int:
        """The most series whose features should be held in memory together."""
        return min(MOST_AT_ONCE, _BANDS_AT_ONCE * MOST_AT_ONCE // len(self.bands))

    @property
    def group_weights(self) -> Array:
        """What the features count for, with one weight for each band, field and statistic."""
        return np.tile(list(_STATISTIC_WEIGHTS.values()), len(self.bands) * len(FIELDS))

    @property
    def band_channels(self) -> Array:
        """The channels of each band's rows and of its columns, as (bands, 2)."""
        return self.sources.channel[self.bands.sources]

    def transform(
        self,
        batch: Batch,
        interpolate: bool,
        threads: int | None,
        first: int = 0,
        out: Array | None = None,
    ) -> Array:
        """Return the pooled features of a batch, in `out` if it is given.

        Errors count the series from `first`.
        """
        if out is None:
            out = allocate((len(batch), self.n_features), FLOAT32, "transform in batches")
        for rows in batch.slices():
            block = batch.block(rows, interpolate)
            if first:
                block = block._replace(first=first + rows.start)
            self._core.transform(block, out[rows], threads)
        return out

    def explain(
        self,
        batch: Batch,
        coef: Array,
        rows: Array,
        means: Array,
        interpolate: bool,
        threads: int | None,
        first: int = 0,
    ) -> Array | list[Array]:
        """Return each sample's part of its series' score, `coef[row] @ (pooled - means)`.

        The result has the shape (series, channels, time), or is a list for unequal lengths.
        """
        coef = np.ascontiguousarray(coef, np.float32)
        rows = np.ascontiguousarray(rows, np.uintp)

        def fill(part: slice, out: Array) -> None:
            block = batch.block(part, interpolate)._replace(first=first + part.start)
            self._core.explain(block, coef, rows[part], means, out, threads)

        advice = "explain fewer series at once"
        if batch.length is not None:
            evidence = allocate((len(batch), batch.channels, batch.length), FLOAT64, advice)
            for part in batch.slices():
                fill(part, evidence[part])
            return evidence
        each = [allocate(series.shape, FLOAT64, advice) for series in batch.series]
        for index, out in enumerate(each):
            fill(slice(index, index + 1), out)
        return each

    def channel_weights(self, importance: Array) -> Array:
        """Return each channel's share of the features' `importance`, which is not negative.

        A band that joins two channels gives half to each.
        """
        by_band = importance.reshape(len(self.bands), -1).sum(axis=1, dtype=np.float64)
        if not by_band.any():
            by_band = np.ones(len(self.bands))
        totals = np.bincount(self.band_channels.ravel(), by_band.repeat(2), self.n_channels)
        return totals / totals.sum()

    def feature_names(self, channel_names: Sequence[str] | Array | None = None) -> Array:
        """Return a name for each feature, such as `band3_ch0_change_d2_lag4_gadf_peak_17`."""
        if channel_names is None:
            channel_names = [f"ch{channel}" for channel in range(self.n_channels)]
        bands = [self._band_name(number, channel_names) for number in range(len(self.bands))]
        filters = map(str, range(FILTERS))
        parts = itertools.product(bands, FIELDS, _STATISTIC_WEIGHTS, filters)
        return np.array(["_".join(name) for name in parts], object)

    def _band_name(self, number: int, channel_names: Sequence[str] | Array) -> str:
        channels = dict.fromkeys(self.sources.channel[self.bands.sources[number]].tolist())
        names = "_".join(channel_names[channel] for channel in channels)
        view = "change" if self.bands.is_change[number] else "level"
        scale = f"d{self.bands.dilation[number]}_lag{self.bands.lag[number]}"
        return f"band{number}_{names}_{view}_{scale}"
