"""Finding the sources that say something about the targets.

Each source is tried alone: a few bands probe it, and a ridge on their features is cross-validated
on folds that keep neighbours and groups apart. Its evidence is how far the correlation of the
held-out predictions with the targets lies above what chance gives.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from .._base.batch import Batch
from .._base.folds import contiguous_folds
from .._base.types import Array
from .._linear.ridge import Ridge
from .bands import Bands, draw_filters
from .bank import FeatureBank
from .examples import Examples
from .profiles import Profiles
from .sources import Sources
from .standardiser import Standardiser

#: A source is probed by its finest changes, and by its level at a middling scale. Four bands told
#: real channels from random walks no better than these two.
_PROBE_IS_CHANGE = np.array([True, False])
_PROBE_LAGS = np.array([0, 4])
_PROBE_SCALES = np.array([0.1, 0.55])

#: The ridge's penalty, as a share of the features' squared length. At 1, real channels stood out
#: less from random walks.
_PROBE_PENALTY = 0.1

#: The mean and the standard deviation of the score of a source that carries nothing, as measured on
#: random walks. The second exceeds 1 because each prediction depends on the other folds' targets.
_CHANCE_MEAN = 0.3
_CHANCE_DEVIATION = 1.5

#: The standard error of a median, over that of a mean.
_MEDIAN_ERROR = 1.25

#: The share of the sources kept that may be there by chance: as a rule, among a crowd of like
#: channels that is no better than chance, and where nothing else is left.
_FALSE_DISCOVERY_RATE = 0.02
_CROWD_DISCOVERY_RATE = 0.002
_LAST_RESORT_RATE = 0.25

#: What spikes must add to their channel's score to be kept, if they look natural and if they look
#: like faults. By chance, two probes of one channel differ by about 1.
_LEAST_NATURAL_GAIN = -1.5
_LEAST_FAULTY_GAIN = 3.0

#: Pairs of channels are probed where there are at most this many pairs to try.
_MOST_PAIRS = 28

#: Fewer channels than this are no crowd, from which an odd one could stand out.
_LEAST_CROWD = 5

#: A correlation is capped here, since the scores of near-perfect ones differ only by noise.
_MOST_CORRELATION = 0.995


class Evidence(NamedTuple):
    """How well some features predict the targets of series that they were not fitted on."""

    correlation: float
    #: Its Fisher transform, in standard errors.
    score: float


class _Trial(NamedTuple):
    source: Sources
    evidence: Evidence


class Screen:
    """Probes the sources of a sample of examples, which are in their original order."""

    def __init__(
        self,
        sample: Examples,
        profiles: Profiles,
        length: int,
        random: np.random.RandomState,
        interpolate: bool,
        threads: int | None,
    ) -> None:
        self._sample = sample
        self._profiles = profiles
        self._length = length
        self._random = random
        self._interpolate = interpolate
        self._threads = threads
        self._targets = _centred_targets(sample.targets)
        # The sum of the squares of a correlation's terms is as if there were this many of them.
        covariance = self._targets.T @ self._targets
        self._terms = len(self._targets) * covariance.trace() ** 2 / np.square(covariance).sum()
        probe = (_PROBE_IS_CHANGE, _PROBE_LAGS, _PROBE_SCALES, length, random)
        self._alone = draw_filters(np.array([[0, 0], [0, 0]]), *probe)
        self._joined = draw_filters(np.array([[0, 1], [0, 1]]), *probe)

    def choose(self, cleaned: Sources, with_spikes: Sources) -> tuple[Sources, Array]:
        """Return the sources worth trying, and the share of the bands that each has earned.

        `cleaned` has a source for each channel, and `with_spikes` any number.
        """
        tried = [
            self._try_channel(cleaned, with_spikes, channel) for channel in range(len(cleaned))
        ]
        # Each channel's main source comes first, so that its place is its channel's number.
        trials = [each[0] for each in tried] + [extra for each in tried for extra in each[1:]]
        sources = Sources.joined([trial.source for trial in trials])
        correlations, scores = np.array([trial.evidence for trial in trials]).T

        is_crowd = self._crowd_of_chance(scores[: len(cleaned)])[sources.channel]
        rates = np.where(is_crowd, _CROWD_DISCOVERY_RATE, _FALSE_DISCOVERY_RATE)
        shares = np.where(_are_discoveries(scores, rates), np.square(correlations), 0)
        self._add_pairs(sources, len(cleaned), scores, shares)
        if shares.any():
            return sources, shares
        # Nothing is convincing, so the bands go to the first of these kinds that has any source.
        kinds = (~is_crowd, _are_discoveries(scores, _LAST_RESORT_RATE), is_crowd)
        return sources, next(kind for kind in kinds if kind.any()).astype(np.float64)

    def _try_channel(self, cleaned: Sources, with_spikes: Sources, channel: int) -> list[_Trial]:
        """Return a channel's main source, and then one that keeps its spikes if they add to it."""
        source = cleaned.take([channel])
        features = self._probe(source, self._alone)
        main = _Trial(source, self._evidence(features))
        extras: list[_Trial] = []
        for number in np.flatnonzero(with_spikes.channel == channel).tolist():
            spiky = with_spikes.take([number])
            evidence = self._evidence(np.hstack([features, self._probe(spiky, self._alone)]))
            gain = evidence.score - max(trial.evidence.score for trial in [main, *extras])
            is_natural = self._profiles.are_natural(source, spiky, self._length)
            if is_natural and gain > _LEAST_NATURAL_GAIN:
                main = _Trial(spiky, evidence)
            elif gain > _LEAST_FAULTY_GAIN:
                extras = [_Trial(spiky, evidence)]
        return [main, *extras]

    def _add_pairs(self, sources: Sources, channels: int, scores: Array, shares: Array) -> None:
        """Give a share to channels that say nothing alone, but something beside another."""
        dropped = np.count_nonzero(shares[:channels] == 0)
        count = dropped * (channels - dropped) + dropped * (dropped - 1) // 2
        if not 0 < count <= _MOST_PAIRS:
            return
        every_pair = map(list, itertools.combinations(range(channels), 2))
        pairs = [pair for pair in every_pair if not shares[pair].all()]
        least_gain = -_CHANCE_DEVIATION * special.ndtri(_FALSE_DISCOVERY_RATE / count)
        for pair in pairs:
            evidence = self._evidence(self._probe(sources.take(pair), self._joined))
            if evidence.score > max(0, *scores[pair]) + least_gain:
                shares[pair] = np.maximum(shares[pair], evidence.correlation**2)

    def _crowd_of_chance(self, scores: Array) -> Array:
        """Return a mask of the channels that are many, alike and together no better than chance."""
        is_crowd = ~self._profiles.odd_channels()
        if is_crowd.sum() < _LEAST_CROWD:
            return np.zeros_like(is_crowd)
        error = _MEDIAN_ERROR * _CHANCE_DEVIATION / np.sqrt(is_crowd.sum())
        return is_crowd & (np.median(scores[is_crowd]) < _CHANCE_MEAN + 2 * error)

    def _probe(self, sources: Sources, bands: Bands) -> Array:
        """Return the standardised features that `bands` find in one source, or in a pair."""
        batch = _with_channels(self._sample.batch, sources.channel)
        is_stray = self._profiles.strays(sources, self._sample.strata)
        typical = batch.take(self._random.permutation(np.flatnonzero(~is_stray)))
        block = typical.block(slice(None), self._interpolate)
        renumbered = dataclasses.replace(sources, channel=np.arange(len(sources)))
        bank = FeatureBank.fit(renumbered, bands, block, self._random, self._threads)
        features = bank.transform(batch, self._interpolate, self._threads)
        Standardiser.learn(features, bank.group_weights, self._threads)
        return features

    def _evidence(self, features: Array) -> Evidence:
        count = len(features)
        power = float(np.square(features).sum(dtype=np.float64)) / count
        if power == 0:
            return Evidence(0.0, 0.0)
        ridge = Ridge(features, np.ones(count), power, self._threads, intercept_power=0)
        folds = contiguous_folds(ridge.kernel, self._sample.strata, self._sample.groups)
        predicted = ridge.held_out(self._targets, folds, _PROBE_PENALTY)
        lengths = np.sqrt(np.square(predicted).sum() * np.square(self._targets).sum())
        correlation = (predicted * self._targets).sum() / lengths if lengths > 0 else 0.0
        capped = np.clip(correlation, -_MOST_CORRELATION, _MOST_CORRELATION)
        independent_terms = self._terms / self._design_effect(predicted)
        return Evidence(capped, np.arctanh(capped) * np.sqrt(independent_terms))

    def _design_effect(self, predicted: Array) -> float:
        """Return how many series count as one, if those of a group are right or wrong together."""
        if self._sample.groups is None:
            return 1.0
        strata = self._sample.strata
        terms = (predicted * self._targets).sum(axis=1)
        terms -= (np.bincount(strata, terms) / np.bincount(strata).clip(1))[strata]
        by_group = np.square(np.bincount(self._sample.groups, terms)).sum()
        by_series = np.square(terms).sum()
        return by_group / by_series if by_group > by_series else 1.0


def _centred_targets(targets: Array) -> Array:
    """Return a column for each class, or each target's ranks, which no outlier can sway."""
    if targets.ndim == 1:
        columns = (targets[:, None] == np.unique(targets)).astype(np.float64)
    else:
        columns = np.stack([_ranks(column) for column in targets.T], axis=1)
    return columns - columns.mean(axis=0)


def _ranks(values: Array) -> Array:
    """Return twice the mean rank of each value among its ties."""
    ordered = np.sort(values)
    return 1.0 * ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")


def _are_discoveries(scores: Array, rates: Array | float) -> Array:
    """Return a mask of the scores that are too high for chance, at these false discovery rates.

    This is the procedure of Benjamini and Hochberg (1995), with a weight for each score.
    """
    # Only chance gives negative scores. They are wider where series are not independent.
    negative = scores[scores < 0]
    deviation = _CHANCE_DEVIATION
    if len(negative) >= _LEAST_CROWD:
        deviation = max(deviation, np.sqrt(np.square(negative).mean()))
    weighted = special.ndtr(-scores / deviation) / rates
    ordered = np.sort(weighted)
    allowed = np.arange(1, len(scores) + 1) / len(scores)
    return weighted <= ordered[ordered <= allowed].max(initial=-1)


def _with_channels(batch: Batch, channels: Sequence[int] | Array) -> Batch:
    if isinstance(batch.series, np.ndarray):
        return Batch(batch.series[:, channels], single_points=True)
    series = [batch.series[index][channels] for index in range(len(batch))]
    return Batch(series if batch.length is None else np.stack(series), single_points=True)
