"""The views that a model reads, and the standardised features that they give together."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.arrays import FLOAT32, FLOAT64
from .._base.batch import Batch, Block, padding
from .._base.caching import cached_property
from .._base.memory import allocate
from .._base.state import ArrayOf, ListOf, Part, State, require
from .._base.types import Array
from .._linear import algebra
from .._linear.ridge import power_of
from .bank import FeatureBank
from .linear_view import LatestValues, Moments

VIEWS = ("fields", "spectrum", "linear")

#: What turns series into the raw features of one view, or of a part of the linear one.
Reader = FeatureBank | LatestValues | Moments

#: Series are read about this many values at a time, which takes under a second.
_VALUES_AT_ONCE = 1 << 20


@dataclasses.dataclass(frozen=True, eq=False)
class Standardiser:
    """The map from raw features to `(raw - means) * scale`, in float32."""

    means: Array
    scale: Array

    _STATE = State(means=ArrayOf(np.float32, "features"), scale=ArrayOf(np.float32, "features"))

    def apply(self, raw: Array, threads: int | None) -> Array:
        """Standardise `raw` in place, and return the new squared length of each row."""
        return algebra.standardise(raw, self.means, self.scale, threads)


class Standardised(NamedTuple):
    """One reader's features of some series, and the standardiser that was learnt from them."""

    features: Array
    standardiser: Standardiser
    #: Of each series, and of each feature.
    squared_lengths: Array
    variances: Array

    @property
    def power(self) -> float:
        """The usual squared length of a series' features."""
        return power_of(self.squared_lengths)


@dataclasses.dataclass(frozen=True, eq=False)
class Views:
    """Fitted readers, whose features stand side by side. It never changes once it is made."""

    banks: list[FeatureBank]
    latest: list[LatestValues]
    moments: list[Moments]
    standardiser: Standardiser
    #: What each of `VIEWS` counts for. They sum to 1.
    weights: Array

    _STATE = State(
        banks=ListOf(Part(FeatureBank)),
        latest=ListOf(Part(LatestValues)),
        moments=ListOf(Part(Moments)),
        standardiser=Part(Standardiser, "features"),
        weights=ArrayOf(np.float64, len(VIEWS)),
    )

    def __post_init__(self) -> None:
        count = sum(reader.n_features for reader in self.readers)
        require(count > 0, "views", "have a reader")
        require(self.n_features == count, "standardiser", f"have {count} features")

    @classmethod
    def of(
        cls, readers: list[Reader], alone: list[Standardiser], factors: Array, weights: Array
    ) -> Self:
        """Join readers that are `in_order`. Each has a standardiser, and a factor for its scale."""
        scales = [factor * each.scale for factor, each in zip(factors, alone, strict=True)]
        views = [VIEWS.index(reader.view) for reader in readers]
        return cls(
            [reader for reader in readers if isinstance(reader, FeatureBank)],
            [reader for reader in readers if isinstance(reader, LatestValues)],
            [reader for reader in readers if isinstance(reader, Moments)],
            Standardiser(np.concatenate([each.means for each in alone]), np.concatenate(scales)),
            np.bincount(views, weights / weights.sum(), len(VIEWS)),
        )

    def with_moments(self, reader: Moments, standardiser: Standardiser) -> Self:
        """Return these views with one more reader, which counts as much as all the others."""
        means = np.append(self.standardiser.means, standardiser.means)
        scale = np.append(self.standardiser.scale, standardiser.scale)
        return dataclasses.replace(
            self,
            moments=[*self.moments, reader],
            standardiser=Standardiser(means, scale),
            weights=(self.weights + np.equal(VIEWS, reader.view)) / 2,
        )

    @cached_property
    def readers(self) -> list[Reader]:
        """The readers, in the order of their features."""
        return [*self.banks, *self.latest, *self.moments]

    @property
    def n_features(self) -> int:
        """The number of features of one series."""
        return len(self.standardiser.means)

    @property
    def n_linear(self) -> int:
        """The number of the last features, which are those of the linear view."""
        return sum(map(n_linear, self.readers))

    def are_standardised(self, n_channels: int) -> Array:
        """Return whether each series of each channel is standardised before it is read."""
        channels = [reader.sources.channel[reader.sources.standardize] for reader in self.readers]
        return np.isin(np.arange(n_channels), np.concatenate(channels))

    def write(self, block: Block, out: Array, threads: int | None) -> Array:
        """Fill `out` with the features of some series, and return their squared lengths."""
        if len(self.readers) == 1:
            self.readers[0].write(block, out, threads)
        else:
            for reader, columns in self._columns():
                raw = np.empty((len(out), reader.n_features), np.float32)
                reader.write(block, raw, threads)
                out[:, columns] = raw
        return self.standardiser.apply(out, threads)

    def transform(self, batch: Batch, interpolate: bool, threads: int | None) -> Array:
        """Return the features of a batch, one row a series."""
        features = allocate((len(batch), self.n_features), FLOAT32, "transform in batches")
        for rows, block in blocks_of(batch, interpolate):
            self.write(block, features[rows], threads)
        return features

    def explain(
        self,
        batch: Batch,
        coef: Array,
        rows: Array,
        evidence: Array | list[Array],
        interpolate: bool,
        threads: int | None,
    ) -> None:
        """Fill `evidence` with each sample's part of its series' `coef[row] @ features`."""
        coef = coef * self.standardiser.scale
        rows = np.ascontiguousarray(rows, np.uintp)
        parts = [
            (reader, coef[:, columns].copy(), self.standardiser.means[columns])
            for reader, columns in self._columns()
        ]
        is_ragged = isinstance(evidence, list)
        for series, block in blocks_of(batch, interpolate, 1 if is_ragged else None):
            out = evidence[series.start][None] if is_ragged else np.asarray(evidence[series])
            out[:] = 0
            for reader, weights, means in parts:
                if isinstance(reader, FeatureBank):
                    own = np.empty_like(out)
                    reader.explain(block, weights, rows[series], means, own, threads)
                    out += own
                    continue
                raw = np.empty((len(out), reader.n_features), np.float32)
                reader.write(block, raw, threads)
                amounts = weights[rows[series]].astype(np.float64) * (raw - means)
                for index, own in enumerate(out):
                    length = own.shape[1] - padding(batch.series[series.start + index])
                    reader.spread(amounts[index], own[:, :length])

    def channel_shares(self, importance: Array, n_channels: int) -> Array:
        """Return each channel's share of the features' `importance`, which is not negative."""
        if not importance.any():
            importance = np.ones(self.n_features)
        totals = np.zeros(n_channels)
        for reader, columns in self._columns():
            totals += reader.sum_by_channel(importance[columns], n_channels)
        return totals / totals.sum()

    def feature_names(self, channel_names: Sequence[str]) -> Array:
        """Return a name for each feature."""
        names = [name for bank in self.banks for name in bank.feature_names(channel_names)]
        linear_parts: list[Reader] = [*self.latest, *self.moments]
        for number, part in enumerate(linear_parts):
            names += [f"linear{number}_{name}" for name in part.feature_names(channel_names)]
        return np.array(names, object)

    def _columns(self) -> Iterator[tuple[Reader, slice]]:
        start = 0
        for reader in self.readers:
            yield reader, slice(start, start + reader.n_features)
            start += reader.n_features


def n_linear(reader: Reader) -> int:
    """Return how many of a reader's features are those of the linear view: all or none."""
    return reader.n_features if reader.view == "linear" else 0


def in_order(readers: list[Reader]) -> list[int]:
    """Return the positions of readers in the order in which `Views` holds them."""
    kinds = [(VIEWS.index(reader.view), isinstance(reader, Moments)) for reader in readers]
    return sorted(range(len(readers)), key=kinds.__getitem__)


def balance(weights: Array, powers: Array) -> Array:
    """Return factors under which readers' mean squared lengths, now `powers`, follow `weights`.

    The features of a lone reader stay as they are.
    """
    return np.sqrt(weights / weights.max() * powers.max() / powers).astype(np.float32)


def raw_features(
    reader: Reader, batch: Batch, interpolate: bool, threads: int | None, bar: Any = None
) -> Array:
    """Return one reader's features of a batch, unstandardised. `bar` counts the series."""
    raw = allocate((len(batch), reader.n_features), FLOAT32, "lower n_bands")
    for rows, block in blocks_of(batch, interpolate):
        reader.write(block, raw[rows], threads)
        if bar is not None:
            bar.update(len(raw[rows]))
    return raw


def standardise(
    reader: Reader, batch: Batch, interpolate: bool, threads: int | None, bar: Any = None
) -> Standardised:
    """Return one reader's features of a batch, on a scale that is learnt from them."""
    features = raw_features(reader, batch, interpolate, threads, bar)
    means, deviations = algebra.moments(features, threads)
    standardiser = Standardiser(means, reader.scale_for(deviations).astype(np.float32))
    squared_lengths = standardiser.apply(features, threads)
    variances = np.square(deviations * standardiser.scale)
    return Standardised(features, standardiser, squared_lengths, variances)


def blocks_of(
    batch: Batch, interpolate: bool, most: int | None = None
) -> Iterator[tuple[slice, Block]]:
    """Yield the rows of each part of a batch, with its series as the core takes them."""
    if most is None:
        most = max(16, _VALUES_AT_ONCE // batch.series[0].size)
    for rows in batch.slices(most):
        yield rows, batch.block(rows, interpolate)


def room_for_evidence(batch: Batch) -> Array | list[Array]:
    """Return an empty array in the shape of a batch, or a list of them for unequal lengths."""
    advice = "explain fewer series at once"
    if batch.length is None:
        return [allocate(series.shape, FLOAT64, advice) for series in batch.series]
    return allocate((len(batch), batch.channels, batch.length), FLOAT64, advice)
