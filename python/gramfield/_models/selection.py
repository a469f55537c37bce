"""Choosing what a model reads.

A *candidate* is a view of some channels. A *probe* is a small reader of one candidate, with a ridge
on a sample of the examples. Probes find the candidates that are worth building in full.
"""

import dataclasses
import math
from typing import Literal, NamedTuple

import numpy as np

from .._base.batch import Batch
from .._base.errors import warn_caller
from .._base.folds import find_reach
from .._base.types import Array
from .._linear.ridge import Ridge
from .bands import Bands, deal, draw_bands, draw_filters
from .bank import FeatureBank, Spectrogram
from .examples import Examples, sample_rows
from .linear_view import LatestValues, Moments
from .settings import MOST_BANDS, Settings
from .sources import Profiles, Sources
from .validation import CLEARLY_LOWER, Validation
from .views import Reader, Standardised, n_linear, standardise

Kind = Literal["fields", "spectrum", "latest", "moments"]

#: The linear view has two parts, since the noise of either would drown the other.
_KINDS: dict[str, list[Kind]] = {
    "fields": ["fields"],
    "spectrum": ["spectrum"],
    "linear": ["latest", "moments"],
}

#: By default a bank has about this many bands, and half as many again for a second channel and for
#: a third.
_USUAL_BANDS = 16

#: A large set, or a long spectrogram with its many ranges, can make use of more bands. On Crop,
#: with 7,200 series, 20 bands erred 0.005 more than 32.
_LARGE_SET = 2000
_MORE_BANDS = 24

#: Up to this many sources get a band each. Beyond it, each band reads two.
_MOST_OWN_BANDS = 256

#: Scales and probes are learnt from a quarter of the examples, within these limits. If the series
#: are long, that sample has only about this many values.
_SAMPLE_LIMITS = (128, 512)
_MOST_SAMPLED_VALUES = 1 << 25

#: Fewer series than this cannot show which candidate is better.
_FEWEST_SERIES = 8

#: A series under the first length has too few frames for its spectrum to add anything. From the
#: second, the spectrum is as likely as the fields to be what matters, and costs less.
_SPECTRUM_LENGTHS = (128, 1024)

#: The bands of a probe of one signal. One of several signals has at least twice as many.
_PROBE_BANDS = 4

#: A probe is rough, so a candidate is built if its probe's loss is within this multiple of the
#: least. Unless it is one of the usual views, it must also show some skill.
_LOSS_WORTH_BUILDING = 1.3
_MOST_SKILFUL_LOSS = 0.97

#: Sources are probed alone this many at a time, under this penalty. At a penalty of 1, real
#: channels stood out less from random walks.
_SOURCES_AT_ONCE = 32
_PROBE_PENALTY = 0.1

#: Spikes or channels are treated in another way than the default only if that lowers the loss by
#: this much, or for channels by a clear share. The alternative was picked on the same examples,
#: which flatters it.
_LEAST_GAIN = 0.03


class Candidate(NamedTuple):
    """A kind of reader, and the sources that it reads with the share of the bands that each has."""

    kind: Kind
    sources: Sources
    shares: Array


class Selection:
    """Learns readers from a sample of the examples.

    With `from_last`, the fields measure each series' level from its last sample.
    """

    def __init__(
        self,
        examples: Examples,
        settings: Settings,
        random: np.random.RandomState,
        from_last: bool = False,
    ) -> None:
        self._settings = settings
        self._random = random
        self._from_last = from_last
        self._n_series = len(examples.batch)
        self._n_classes = int(examples.strata.max()) + 1
        self._length = _usual_length(examples.batch, settings.interpolate)

        room = max(_MOST_SAMPLED_VALUES // (examples.batch.channels * self._length), 16)
        wanted = int(np.clip(self._n_series // 4, *_SAMPLE_LIMITS))
        self._sample = _sample_of(examples, min(room, wanted), random)
        self._profiles = Profiles.of(self._sample.batch, settings.interpolate, settings.threads)
        #: Every way to clean each channel, and the first of those, which are the defaults.
        self._cleanings = self._profiles.sources(settings.standardize, self._length)
        self.default_sources = self._cleanings.take(slice(examples.batch.channels))

        self._targets = _without_extremes(self._sample.targets)
        self._weights = _alike_in_each_class(self._sample.weights, self._sample.strata)

    def shortlist(self, views: tuple[str, ...]) -> tuple[list[Reader], Array]:
        """Return the readers worth building among `views`, and the weights that probes give them.

        Where the user has named the views, each of them has a reader.
        """
        if not self._settings.are_views_named and self._length < _SPECTRUM_LENGTHS[0]:
            views = tuple(view for view in views if view != "spectrum")
        kinds = [kind for view in views for kind in _KINDS[view]]
        is_choice = len(kinds) > 1 or len(self._cleanings) > 1
        if is_choice and _can_judge(self._targets):
            candidates, weights = self._choose(kinds)
        else:
            sources = self.default_sources
            kinds = kinds if self._settings.are_views_named else kinds[:1]
            candidates = [Candidate(kind, sources, np.ones(len(sources))) for kind in kinds]
            weights = np.ones(len(kinds))
        return [self._build(each, self._n_bands(each)) for each in candidates], weights

    def latest_values(self, sources: Sources) -> LatestValues:
        """Return a reader of the latest values of some sources."""
        n_lags = LatestValues.usual_lags(len(sources), self._length)
        return LatestValues(sources, *self._profiles.scales(sources), n_lags)

    def _build(self, candidate: Candidate, n_bands: int) -> Reader:
        """Return a candidate's reader, with scales that suit the sample."""
        kind, sources, shares = candidate
        if kind == "latest":
            return self.latest_values(sources)
        if kind == "moments":
            return Moments(sources, *self._profiles.scales(sources), Moments.can_pair(len(sources)))

        pairs = deal(shares, sources.channel, n_bands, self._random)
        used = np.unique(pairs)
        signals = used.searchsorted(pairs).astype(np.int64)
        length = self._length
        spectrogram = None
        if kind == "spectrum":
            spectrogram = Spectrogram.for_length(length)
            length = spectrogram.frames_in(length)
            ranges = np.arange(spectrogram.n_ranges)
            dealt = deal(np.ones(len(ranges)), ranges, n_bands, self._random)
            signals = signals * len(ranges) + dealt
        bands = draw_bands(signals, length, self._sample.is_regression, self._random)
        return self._fit_bank(sources.take(used), spectrogram, bands)

    def _choose(self, kinds: list[Kind]) -> tuple[list[Candidate], Array]:
        """Probe each kind on each proposed set of sources, and keep those near the best."""
        proposals = self._propose_sources()
        validation = None
        winners = []
        held_outs = []
        for kind in kinds:
            candidates = [Candidate(kind, *proposal) for proposal in proposals]
            found = []
            for candidate in candidates:
                held_out, validation = self._probe(candidate, validation)
                found.append(held_out)
            assert validation is not None
            # If the two proposals know different things, the first wins: it has every channel.
            margin = min(_LEAST_GAIN, (1 - CLEARLY_LOWER) * validation.loss(found[0]))
            best = _best_of(validation, found, margin)[0]
            winners.append(candidates[best])
            held_outs.append(found[best])
        assert validation is not None

        losses = np.array([validation.loss(held_out) for held_out in held_outs])
        is_usual = np.arange(len(kinds)) == 0
        if self._length >= _SPECTRUM_LENGTHS[1]:
            is_usual |= np.equal(kinds, "spectrum")
        is_kept = losses <= _LOSS_WORTH_BUILDING * losses.min()
        is_kept &= is_usual | (losses < _MOST_SKILFUL_LOSS)
        stacked = validation.stack(held_outs, losses.min())
        if stacked is not None:
            is_kept |= stacked > 0
        if self._settings.are_views_named:
            is_kept[:] = True
        kept = np.flatnonzero(is_kept)
        weights = validation.weigh([held_outs[index] for index in kept], are_all_kept=True)
        return [winners[index] for index in kept], weights

    def _propose_sources(self) -> list[tuple[Sources, Array]]:
        """Return every channel at its best cleaning, and then the strong channels if some are not.

        Each proposal comes with its sources' shares of the bands.
        """
        n_channels = len(self.default_sources)
        may_drop = n_channels > 1 and self._settings.may_drop_channels
        if len(self._cleanings) == n_channels and not may_drop:
            return [(self.default_sources, np.ones(n_channels))]

        validation, held_outs = self._probe_alone()
        chosen = []
        for channel in range(n_channels):
            (ways,) = np.nonzero(self._cleanings.channel == channel)
            found = [held_outs[way] for way in ways]
            chosen += ways[_best_of(validation, found, _LEAST_GAIN)].tolist()
        every = self._cleanings.take(chosen)
        proposals = [(every, np.ones(len(every)))]

        skills = np.array([validation.skills(held_outs[source]) for source in chosen])
        overall = skills.mean(axis=1)
        # By chance, the best of many useless sources has about this skill for one output.
        chance = 2 * np.log(len(chosen)) / len(self._targets)
        is_strong = overall >= min(
            overall.max(), overall.max() / 4 + chance / np.sqrt(skills.shape[1])
        )
        # A channel may also be strong for just one class or target.
        is_strong |= skills.max(axis=1) >= skills.max() / 2 + chance
        if may_drop and not is_strong.all():
            proposals.append((every.take(np.flatnonzero(is_strong)), overall[is_strong]))
        return proposals

    def _probe_alone(self) -> tuple[Validation, list[Array]]:
        """Return the held-out outputs of a probe of each of the cleanings.

        The probe sees a source's finest changes, and its level at a middling scale. Four bands told
        real channels from random walks no better than these two.
        """
        probe = draw_filters(
            signals=np.zeros((2, 2), np.int64),
            is_change=np.array([True, False]),
            lag=np.array([0, 4]),
            scale=np.array([0.1, 0.55]),
            length=self._length,
            random=self._random,
        )
        held_outs = []
        validations: dict[int, Validation] = {}
        for first in range(0, len(self._cleanings), _SOURCES_AT_ONCE):
            sources = self._cleanings.take(slice(first, first + _SOURCES_AT_ONCE))
            found = self._read(self._fit_bank(sources, None, probe.on_each(len(sources))))
            powers = found.variances.reshape(len(sources), -1).sum(axis=1).tolist()
            for own, power in zip(np.hsplit(found.features, len(sources)), powers, strict=True):
                ridge = Ridge(own, self._weights, power or 1.0, self._settings.threads)
                # A channel that drifts needs wider margins around its folds than the others do.
                reach = find_reach(ridge.kernel, self._sample.strata)
                if reach not in validations:
                    validations[reach] = self._validation(ridge)
                validation = validations[reach]
                held_outs.append(validation.held_out(ridge, _PROBE_PENALTY))
        return validation, held_outs

    def _probe(
        self, candidate: Candidate, validation: Validation | None
    ) -> tuple[Array, Validation]:
        """Return a probe's held-out outputs. The first probe sets the folds for the others."""
        is_one_signal = candidate.kind == "fields" and len(self.default_sources) == 1
        usual = min(
            _PROBE_BANDS if is_one_signal else 2 * _PROBE_BANDS,
            self._settings.n_bands or MOST_BANDS,
        )
        n_bands = max(usual, math.ceil(len(candidate.sources) / 2))
        reader = self._build(candidate, min(n_bands, MOST_BANDS))
        found = self._read(reader)
        threads = self._settings.threads
        ridge = Ridge(
            found.features, self._weights, found.power, threads, n_precise=n_linear(reader)
        )
        validation = validation or self._validation(ridge)
        return validation.tune(ridge).held_out, validation

    def _read(self, reader: Reader) -> Standardised:
        settings = self._settings
        return standardise(reader, self._sample.batch, settings.interpolate, settings.threads)

    def _validation(self, ridge: Ridge) -> Validation:
        return Validation(self._targets, self._weights, self._sample.groups, ridge.kernel)

    def _fit_bank(
        self, sources: Sources, spectrogram: Spectrogram | None, bands: Bands
    ) -> FeatureBank:
        if self._from_last:
            sources = dataclasses.replace(sources, from_last=np.ones(len(sources), bool))
        batch = self._sample.batch
        if len(batch) > _FEWEST_SERIES:
            # The core learns the biases from the first few series, so their order is random.
            typical = self._profiles.typical_rows(sources, self._sample.strata)
            batch = batch.take(self._random.permutation(typical))
        block = batch.block(slice(None), self._settings.interpolate)
        return FeatureBank.fit(
            sources,
            spectrogram,
            bands,
            block,
            self._sample.is_regression,
            self._random,
            self._settings.threads,
        )

    def _n_bands(self, candidate: Candidate) -> int:
        """Return the number of bands for a candidate that is built in full."""
        if self._settings.n_bands is not None:
            return self._settings.n_bands
        n_channels = len(np.unique(candidate.sources.channel))
        usual = _USUAL_BANDS
        if candidate.kind == "fields":
            # A long series has more dilations, and a short one has few patches to tell apart.
            usual = max(usual, round(2 * math.log2(self._length)))
            usual = min(usual, max(self._length // 2, 3 * usual // 4))
        usual += (min(n_channels, 3) - 1) * _USUAL_BANDS // 2
        is_large = self._n_series > max(_LARGE_SET, 10 * self._n_classes)
        if is_large or (candidate.kind == "spectrum" and self._length >= _SPECTRUM_LENGTHS[1]):
            usual += _MORE_BANDS

        n_sources = len(candidate.sources)
        enough = max(min(n_sources, _MOST_OWN_BANDS), math.ceil(n_sources / 2))
        if enough > MOST_BANDS and candidate.kind in ("fields", "spectrum"):
            warn_caller(
                f"{MOST_BANDS} bands can read only {2 * MOST_BANDS} of the {n_channels} channels "
                "that may matter: pass targets that choose among them, or fewer channels"
            )
        return min(max(usual, enough), MOST_BANDS)


def _best_of(validation: Validation, held_outs: list[Array], margin: float) -> list[int]:
    """Return the position of the best alternative, or of several if they know different things.

    The first is the default, whose loss the others must beat by `margin`.
    """
    if len(held_outs) == 1:
        return [0]
    losses = np.array([validation.loss(held_out) for held_out in held_outs])
    losses[1:] += margin
    stacked = validation.stack(held_outs, losses.min() - margin)
    return [int(losses.argmin())] if stacked is None else np.flatnonzero(stacked).tolist()


def _sample_of(examples: Examples, most: int, random: np.random.RandomState) -> Examples:
    if len(examples.batch) <= most:
        return examples
    return examples.take(sample_rows(examples.strata, examples.weights, most, random))


def _usual_length(batch: Batch, interpolate: bool) -> int:
    """Return the median length of some evenly spaced series, without their padding."""
    step = math.ceil(len(batch) / 64)
    return int(np.median(batch.take(slice(None, None, step)).lengths(interpolate)))


def _can_judge(targets: Array) -> bool:
    """Return whether validation on these targets could favour one candidate over another."""
    if len(targets) < _FEWEST_SERIES or (targets == targets[0]).all():
        return False
    return targets.ndim == 2 or bool(np.bincount(targets).max() > 1)


def _without_extremes(targets: Array) -> Array:
    """Clip the furthest numeric targets, one of which could otherwise decide every choice."""
    if targets.ndim == 1:
        return targets
    ordered = np.sort(targets, axis=0)
    clipped = len(targets) // 50
    return targets.clip(ordered[clipped], ordered[-1 - clipped])


def _alike_in_each_class(weights: Array, strata: Array) -> Array:
    """Return weights whose mean is 1 in every class."""
    return weights * np.bincount(strata)[strata] / np.bincount(strata, weights)[strata]
