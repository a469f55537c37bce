"""How a model learns from any number of examples: a ridge on the first, and then corrections.

A large `fit` and `partial_fit` take the same steps. They differ only in where the anchors of a
correction come from: the training set, or the reservoir of the model's history.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from .._base.batch import Batch
from .._base.labels import stratified_order
from .._base.progress import progress
from .._base.types import Array, Seed
from .._linear.head import Past, Rows
from .._linear.ridge import Ridge
from .bank import LEAST_DEVIATION
from .examples import Examples, outputs_for, sample_rows, weights_standing_for
from .fitting import Fit, Fitter, Trial, learn_familiarity, rows_of, validation_for
from .forecasting import fit_forecast
from .history import FORGOTTEN, MOST_SERIES, History
from .linear_view import Moments
from .novelty import greatest_class_median, traits_of
from .selection import Selection
from .settings import Settings
from .sources import Sources
from .validation import CLEARLY_LOWER
from .views import Standardiser, raw_features

#: A ridge's time for each series grows with their number. So a set that is too large for one is
#: learnt in parts of this size.
_PART = 2000

#: Where there is room, the first part has this many series of each class, or all that there are.
_FIRST_OF_A_CLASS = 8

#: A correction has this many anchors for each new series, within these limits.
_ANCHORS_A_SERIES = 8
_ANCHOR_LIMITS = (256, MOST_SERIES)

#: While the reservoir holds the whole past, a model is fitted afresh when this share of some class
#: is new. After that, it is reviewed at the second share.
_REFITTED_SHARE = 0.05
_REVIEWED_SHARE = 0.25

#: A model's loss falls about as the number of its examples to the minus this power.
_LEARNING_CURVE_EXPONENT = 0.25

#: At a terminal, a fit shows its progress once it has taken this many seconds.
_PROGRESS_DELAY = 2.0


class Learner(NamedTuple):
    """A model's checked options, and the steps by which it learns. It holds nothing learnt."""

    settings: Settings
    #: Gives what the weights of each class are multiplied by, from how much there is of each.
    class_factors: Callable[[Array], Array]
    #: How much the logarithm of a series' weight falls with each later series.
    decay_rate: float
    seed: Seed
    verbose: bool | None

    def fit(self, examples: Examples, history: History) -> Fit:
        """Learn afresh from the examples, which `history` already counts."""
        examples = self._as_training_set(examples, history)
        random = check_random_state(self.seed)
        n_classes = len(history.totals)
        most = self.settings.most_at_once(examples.batch.channels)
        first, *later = _cut_into_parts(examples.strata, most, random)
        delay = 0 if self.verbose else _PROGRESS_DELAY
        count = len(examples.batch)
        with progress(None, count, "fit", self.verbose, unit="series", delay=delay) as bar:
            selection = Selection(examples, self.settings, random)
            fitter = Fitter(examples.take(first), n_classes, self.settings, random, bar)
            fit, _ = _fit_at_once(fitter, selection)
            seen = first
            for part in later:
                past = self._sampled_past(fit, examples, seen, min(most, _PART) // 2, random)
                fit = self._corrected(fit, past, examples.take(part))
                seen = np.concatenate([seen, part])
                bar.update(len(part))
        return fit

    def update(self, fit: Fit | None, history: History, examples: Examples) -> tuple[Fit, History]:
        """Return the model and its history after one more batch."""
        # An integer seed gives the same number at every call, so the count is mixed in.
        seed = check_random_state(self.seed).randint(2**31, dtype=np.int64)
        random = np.random.default_rng([seed, history.n_seen])
        count = len(examples.batch)
        at_once = count if history.holds_whole_past() else MOST_SERIES
        for first in range(0, count, at_once):
            part = examples.take(slice(first, first + at_once))
            fit, history = self._take_in(fit, history, part, random)
        assert fit is not None
        return fit, history

    def _take_in(
        self, fit: Fit | None, history: History, examples: Examples, random: np.random.Generator
    ) -> tuple[Fit, History]:
        """Learn afresh while the reservoir holds the whole past, and then by corrections."""
        count = len(examples.batch)
        log_decays = -self.decay_rate * np.arange(count)[::-1]
        before = history.aged(-self.decay_rate * count)
        history = before.with_more(examples, log_decays, random)
        decayed = examples._replace(weights=examples.weights * np.exp(log_decays))
        recent = decayed.take(slice(np.searchsorted(log_decays, math.log(FORGOTTEN)), None))

        if fit is None or (before.holds_whole_past() and history.has_grown(_REFITTED_SHARE)):
            remembered = before.stand_ins(MOST_SERIES, random)
            everything = recent if remembered is None else remembered.followed_by(recent)
            return self.fit(everything, history), history.reviewed()

        fit = self._ready_for_young_classes(fit, history, recent)
        # With these, a usual new series has the weight 1, for which the penalties were chosen.
        factors = self.class_factors(history.totals)
        factors = factors * history.count / np.sum(factors * history.totals)
        n_anchors = int(np.clip(_ANCHORS_A_SERIES * count, *_ANCHOR_LIMITS))
        anchors = before.stand_ins(n_anchors, random)
        sample = None if anchors is None else self._rows(fit, _reweighted(anchors, factors))
        past = Past(before.count, before.totals * factors, sample)
        fit = self._corrected(fit, past, _reweighted(recent, factors))

        if history.has_grown(_REVIEWED_SHARE) and history.has_every_class():
            remembered = history.stand_ins(MOST_SERIES, random)
            if remembered is not None:
                return self._reviewed(fit, history, remembered), history.reviewed()
        return fit, history

    def _sampled_past(
        self,
        fit: Fit,
        examples: Examples,
        seen: Array,
        n_anchors: int,
        random: np.random.RandomState,
    ) -> Past:
        """Return the past of a large fit, with anchors from the rows that it has `seen`."""
        strata = examples.strata[seen]
        weights = examples.weights[seen]
        totals = np.bincount(strata, weights, len(fit.head.centroids))
        anchors = examples.take(np.sort(seen[sample_rows(strata, weights, n_anchors, random)]))
        standing = weights_standing_for(totals, anchors.strata, anchors.weights)
        return Past(len(seen), totals, self._rows(fit, anchors._replace(weights=standing)))

    def _corrected(self, fit: Fit, past: Past, examples: Examples) -> Fit:
        outputs = outputs_for(examples.targets, len(past.totals))
        new = self._rows(fit, examples)
        head = fit.head.corrected(past, new, outputs, fit.views.n_linear, self.settings.threads)
        return fit._replace(head=head)

    def _ready_for_young_classes(self, fit: Fit, history: History, recent: Examples) -> Fit:
        """Make room for the classes that are mostly new since the last review.

        They must not stay novel until the next one. And `fit` keeps no series, so there may be no
        review that could find views which tell them from the old classes.
        """
        is_young = 2 * history.unreviewed > history.totals
        (rows,) = np.nonzero(is_young[recent.strata])
        if len(rows) == 0:
            return fit
        young = recent.take(rows)
        traits = traits_of(young.batch, self.settings.interpolate, self.settings.threads)
        is_apart = fit.familiarity.sets_apart(traits, young.strata)
        if is_apart.any() and not history.has_every_class() and "linear" in self.settings.views:
            fit = self._with_level_features(fit, young, is_apart)
        squared_lengths = _squared_lengths(self._rows(fit, young).features)
        familiarity = fit.familiarity.widened(squared_lengths, traits, young.strata)
        return fit._replace(familiarity=familiarity)

    def _with_level_features(self, fit: Fit, young: Examples, is_apart: Array) -> Fit:
        """Add the levels and sizes that set young classes apart, as features.

        These are the only features whose usual values in the old classes are known without series.
        """
        (channels,) = np.nonzero(is_apart.any(axis=1))
        levels = fit.familiarity.middles[:, 0]
        sizes = np.exp(fit.familiarity.middles[:, 1])
        reader = Moments(Sources.as_they_come(channels), levels[channels], sizes[channels], False)
        reading = (self.settings.interpolate, self.settings.threads)
        usual_series = Batch(np.stack([levels - sizes, levels + sizes], axis=1)[None])
        (means,) = raw_features(reader, usual_series, *reading)

        # Together, they are to count as much in a young class as the other features do.
        distances = np.abs(raw_features(reader, young.batch, *reading) - means)
        usual = greatest_class_median(distances, young.strata).clip(LEAST_DEVIATION)
        length = np.sqrt(fit.head.power / np.count_nonzero(is_apart))
        scale = np.where(is_apart[channels].T.ravel(), length / usual, 0).astype(np.float32)
        views = fit.views.with_moments(reader, Standardiser(means, scale))
        return fit._replace(views=views, head=fit.head.with_more_features(reader.n_features))

    def _reviewed(self, fit: Fit, history: History, remembered: Examples) -> Fit:
        """Start again from the reservoir if a fresh model is clearly better, or else tune this one.

        A fresh one wins when the series have drifted, or when a late class shows itself in what the
        present views do not read.
        """
        examples = self._as_training_set(remembered, history)
        random = check_random_state(self.seed)
        selection = Selection(examples, self.settings, random)
        fitter = Fitter(examples, len(history.totals), self.settings, random)
        fresh, challenge = _fit_at_once(fitter, selection)

        features = self._rows(fit, examples).features
        ridge = Ridge(
            rows_of(features, challenge.rows),
            examples.weights[challenge.rows],
            fit.head.power,
            self.settings.threads,
            n_precise=fit.views.n_linear,
        )
        validation = validation_for(examples, challenge.rows, ridge)
        penalties, held_out = validation.tune(ridge)
        # The present model has learnt from more than the reservoir holds, so its loss is lower than
        # its views achieve here.
        advantage = history.held_shares()[validation.classes] ** _LEARNING_CURVE_EXPONENT
        present_loss = np.sum(advantage * validation.errors_by_class(held_out))
        fresh_loss = np.sum(challenge.validation.errors_by_class(challenge.held_out))
        if fresh_loss < CLEARLY_LOWER * present_loss:
            return fresh
        if not history.represents_past():
            return fit

        head = dataclasses.replace(
            fit.head,
            penalties=np.resize(penalties, len(fit.head.penalties)),
            inverse_temperature=Trial(validation, challenge.rows, held_out).inverse_temperature(),
        )
        squared_lengths = _squared_lengths(features)
        familiarity = learn_familiarity(examples, fit.views, squared_lengths, self.settings)
        return Fit(fit.views, head, familiarity)

    def _rows(self, fit: Fit, examples: Examples) -> Rows:
        settings = self.settings
        features = fit.views.transform(examples.batch, settings.interpolate, settings.threads)
        return Rows(features, examples.strata, examples.weights)

    def _as_training_set(self, examples: Examples, history: History) -> Examples:
        """Apply the classes' factors, and scale the weights so that a usual new series has 1."""
        weights = _reweighted(examples, self.class_factors(history.totals)).weights
        # If the model forgets, the examples count for fewer series than they are.
        weights *= min(history.count, len(weights)) / weights.sum()
        return examples._replace(weights=weights)


def _fit_at_once(fitter: Fitter, selection: Selection) -> tuple[Fit, Trial]:
    ensemble = fit_forecast(fitter, selection)
    if ensemble is None:
        readers, _ = selection.shortlist(fitter.settings.views)
        ensemble = fitter.fit_readers(readers, fitter.examples.targets)
    return fitter.join(ensemble)


def _cut_into_parts(strata: Array, most: int, random: np.random.RandomState) -> list[Array]:
    """Return the rows of random parts, in which the classes have about their usual shares.

    The first sets the scales and is validated, so it has several series of every class that fits.
    """
    if len(strata) <= most:
        return [np.arange(len(strata))]
    n_wanted = int(np.minimum(np.bincount(strata), _FIRST_OF_A_CLASS).sum())
    is_wanted = np.zeros(len(strata), bool)
    is_wanted[sample_rows(strata, np.ones(len(strata)), min(n_wanted, most), random)] = True
    order = stratified_order(strata, random)
    order = order[np.argsort(~is_wanted[order], kind="stable")]
    size = min(most, _PART)
    ends = range(min(most, max(size, n_wanted)), len(order), size)
    return [np.sort(part) for part in np.split(order, ends)]


def _reweighted(examples: Examples, factors: Array) -> Examples:
    return examples._replace(weights=examples.weights * factors[examples.strata])


def _squared_lengths(features: Array) -> Array:
    return np.einsum("ij,ij->i", features, features).astype(np.float64)
