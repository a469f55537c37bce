"""Fitting a model to examples that are few enough for one ridge.

Each shortlisted reader gets a ridge of its own, and the model is a weighted sum of those.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.memory import require_memory
from .._base.types import Array
from .._linear import calibration
from .._linear.decisions import one_for_each_class
from .._linear.head import Head, Rows, find_centroids
from .._linear.ridge import Ridge, Solution
from .examples import Examples, outputs_for, sample_rows, weights_standing_for
from .linear_view import LatestValues
from .novelty import Familiarity, traits_of
from .selection import Candidate, Selection
from .settings import Settings
from .validation import Validation, summed
from .views import Reader, Standardiser, Views, balance, in_order, raw_features

#: Validation takes cubic time, so it looks at no more examples than this.
_MOST_VALIDATED = 768

#: A held-out residual of over this many times their root mean square is an outlier's. On resamples
#: of the regression sets, 3 and 4 did equally well, and 2 began to cost on the clean ones.
_OUTLYING_RESIDUAL = 3.0

#: A target is a later value of a channel only if a linear forecast's mean error is under this share
#: of the mean's.
_MOST_MISSED = 0.97

#: What a fit holds at once for each output: bytes for each feature, and for each example.
_BYTES_A_FEATURE = 32
_BYTES_AN_EXAMPLE = 96


class Fit(NamedTuple):
    """All that is learnt from some examples."""

    views: Views
    head: Head
    familiarity: Familiarity


class Trial(NamedTuple):
    """A model's outputs, less their mean, for some `rows` that it was not fitted on."""

    validation: Validation
    rows: Array
    held_out: Array

    def inverse_temperature(self) -> float:
        """Return the factor under which these outputs give the best probabilities."""
        validation = self.validation
        if validation.is_regression:
            return 1.0
        scores = one_for_each_class(self.held_out + validation.centre, len(validation.classes))
        return calibration.fit_inverse_temperature(scores, validation.strata, validation.weights)


class _Member(NamedTuple):
    """One reader with its own ridge, whose outputs have a mean of zero."""

    reader: Reader
    standardiser: Standardiser
    head: Head
    squared_lengths: Array
    #: For a regression, its outputs for the examples that it was fitted on.
    fitted: Array | None
    held_out: Array


def fit_at_once(
    examples: Examples,
    n_classes: int,
    settings: Settings,
    random: np.random.RandomState,
    selection: Selection,
    bar: Any = None,
) -> tuple[Fit, Trial]:
    """Fit on weights whose mean is about 1. `bar` counts the series that have been read.

    The examples of a regression have one class.
    """
    fitter = _Fitter(examples, n_classes, settings, random, bar)
    found = fitter.fit_forecast(selection)
    if found is None:
        readers, _ = selection.shortlist(settings.views)
        found = fitter.fit_readers(readers, examples.targets)
    return fitter.join(*found)


def validation_for(examples: Examples, rows: Array, ridge: Ridge) -> Validation:
    """Return the validation of some `rows`, whose weights give each class its share of them all."""
    strata = examples.strata
    totals = np.bincount(strata, examples.weights)
    weights = weights_standing_for(totals, strata[rows], examples.weights[rows])
    groups = None if examples.groups is None else examples.groups[rows]
    return Validation(examples.targets[rows], weights, groups, ridge.kernel_of(rows))


class _Fitter:
    """Fits ridges to the same examples, and validates them all on the same rows."""

    def __init__(
        self,
        examples: Examples,
        n_classes: int,
        settings: Settings,
        random: np.random.RandomState,
        bar: Any,
    ) -> None:
        self._examples = examples
        self._n_classes = n_classes
        self._settings = settings
        self._random = random
        self._bar = bar
        self._rows = sample_rows(examples.strata, examples.weights, _MOST_VALIDATED, random)

    def fit_readers(
        self, readers: Sequence[Reader], targets: Array, continued: Array | None = None
    ) -> tuple[list[_Member], Array, Validation]:
        """Return a member for each reader, its weight, and the validation that weighed them."""
        examples = self._examples._replace(targets=targets)
        validation = None
        members = []
        for reader in readers:
            member, validation = self._fit_member(reader, examples, validation, continued)
            members.append(member)
        assert validation is not None
        held_outs = [member.held_out for member in members]
        return members, validation.weigh(held_outs, self._settings.are_views_named), validation

    def fit_forecast(self, selection: Selection) -> tuple[list[_Member], Array, Validation] | None:
        """Fit targets that are later values of the channels, or return None if they are not.

        A linear forecast comes first, since it holds at levels that training never saw. The other
        views then learn its errors from the shape of the series, whatever its level.
        """
        if not self._examples.is_regression or "linear" not in self._settings.views:
            return None
        targets = self._examples.targets
        sources = selection.default_sources
        every = selection.build(Candidate("latest", sources, np.ones(len(sources))))
        assert isinstance(every, LatestValues)
        continued = _continued_channels(self._last_values(every), targets)
        if continued is None:
            return None

        channels = np.unique(continued)
        own = selection.build(Candidate("latest", sources.take(channels), np.ones(len(channels))))
        assert isinstance(own, LatestValues)
        may_drop = len(channels) < len(sources) and self._settings.may_drop_channels
        members, _, validation = self.fit_readers([every, own][: 1 + may_drop], targets, continued)
        members.append(self._repeating_last_values(own, continued, members[0]))
        held_outs = [member.held_out for member in members]
        weights = validation.weigh(held_outs)
        missed = np.abs(validation.wanted - summed(held_outs, weights)).mean(axis=0)
        if np.any(missed >= _MOST_MISSED * np.abs(validation.wanted).mean(axis=0)):
            return None

        views = tuple(view for view in self._settings.views if view != "linear")
        if views:
            errors = targets - summed([each.fitted for each in members], weights)  # type: ignore[misc]
            corrections, shares = self._fit_errors(errors, views)
            members += corrections
            weights = np.append(weights, shares)
        return members, weights, validation

    def join(
        self, members: list[_Member], weights: Array, validation: Validation
    ) -> tuple[Fit, Trial]:
        """Return the model that is the weighted sum of the members."""
        order = [index for index in in_order([each.reader for each in members]) if weights[index]]
        members = [members[index] for index in order]
        weights = weights[order]
        trial = Trial(validation, self._rows, summed([each.held_out for each in members], weights))

        heads = [member.head for member in members]
        factors = balance(weights, np.array([head.power for head in heads]))
        alone = [member.standardiser for member in members]
        views = Views.of([member.reader for member in members], alone, factors, weights)
        squared_lengths = summed([each.squared_lengths for each in members], np.square(factors))

        examples = self._examples
        outputs = outputs_for(examples.targets, self._n_classes)
        centre = np.average(outputs, axis=0, weights=examples.weights)
        log_penalties = np.log([head.penalties for head in heads])
        gains = (weights / factors).astype(np.float32)
        head = Head(
            coef=np.hstack([gain * head.coef for gain, head in zip(gains, heads, strict=True)]),
            intercept=centre + summed([head.intercept for head in heads], weights),
            penalties=np.exp(np.average(log_penalties, axis=0, weights=weights)),
            power=float(squared_lengths.mean()) or 1.0,
            centroids=np.hstack(
                [f * head.centroids for f, head in zip(factors, heads, strict=True)]
            ),
            inverse_temperature=trial.inverse_temperature(),
        )
        familiarity = learn_familiarity(examples, views, squared_lengths, self._settings)
        return Fit(views, head, familiarity), trial

    def _fit_errors(self, errors: Array, views: tuple[str, ...]) -> tuple[list[_Member], Array]:
        """Return members that correct a forecast's errors, and their weights."""
        examples = self._examples._replace(targets=errors)
        selection = Selection(examples, self._settings, self._random, from_last=True)
        members, weights, validation = self.fit_readers(selection.shortlist(views)[0], errors)
        loss = validation.loss(summed([member.held_out for member in members], weights))
        if loss >= 1 and not self._settings.are_views_named:
            return [], np.empty(0)
        # The forecasts with and without the correction are averaged by the inverse of their losses
        # (Bates and Granger, 1969), since the future often differs from any fold of the past.
        return members, weights / (1 + loss)

    def _fit_member(
        self,
        reader: Reader,
        examples: Examples,
        validation: Validation | None,
        continued: Array | None,
    ) -> tuple[_Member, Validation]:
        threads = self._settings.threads
        _require_memory(examples, self._n_classes, reader.n_features)
        bar = None
        if reader.view != "linear":  # The first bank takes most of the time.
            bar, self._bar = self._bar, None
        features = raw_features(reader, examples.batch, self._settings.interpolate, threads, bar)
        standardiser = Standardiser.of(reader, features, threads)
        squared_lengths = standardiser.apply(features, threads)
        power = float(squared_lengths.mean()) or 1.0
        ridge = Ridge(
            features, examples.weights, power, threads, is_precise=reader.view == "linear"
        )
        validation = validation or validation_for(examples, self._rows, ridge)

        outputs = outputs_for(examples.targets, self._n_classes)
        outputs = outputs - np.average(outputs, axis=0, weights=examples.weights)
        start = None
        persisting = np.zeros((len(outputs), 1))
        if continued is not None:
            assert isinstance(reader, LatestValues)
            # The penalty then pulls toward the last value, wherever that beats the mean.
            coef = _last_value_model(reader, standardiser, continued).coef
            start = Solution(coef, np.zeros(len(coef)))
            coef[np.var(outputs - start.predict(features, threads), 0) >= np.var(outputs, 0)] = 0
            persisting = start.predict(features, threads)
        penalties, held_out = validation.tune(ridge, self._rows, persisting[self._rows])
        # Classes share one penalty, whether or not they were all validated.
        penalties = np.resize(penalties, outputs.shape[1])
        if examples.is_regression:
            outputs[self._rows] -= _excess_of_outliers(validation, held_out)
        solution = ridge.solve(outputs - persisting, penalties)
        if start is not None:
            solution = solution.plus(start)

        rows = Rows(features, examples.strata, examples.weights)
        head = Head(*solution, penalties, power, find_centroids(rows, self._n_classes), 1.0)
        fitted = head.predict(features, threads) if examples.is_regression else None
        return _Member(reader, standardiser, head, squared_lengths, fitted, held_out), validation

    def _repeating_last_values(self, own: LatestValues, continued: Array, like: _Member) -> _Member:
        """Return the member that forecasts no change. It learns nothing, so it cannot be misled."""
        examples = self._examples
        threads = self._settings.threads
        reader = dataclasses.replace(own, n_lags=1)
        features = raw_features(reader, examples.batch, self._settings.interpolate, threads)
        standardiser = Standardiser.of(reader, features, threads)
        squared_lengths = standardiser.apply(features, threads)
        last_values = _last_value_model(reader, standardiser, continued)
        centre = np.average(examples.targets, axis=0, weights=examples.weights)
        head = dataclasses.replace(
            like.head,
            coef=last_values.coef,
            intercept=last_values.intercept - centre,
            power=float(squared_lengths.mean()) or 1.0,
            centroids=find_centroids(Rows(features, examples.strata, examples.weights), 1),
        )
        fitted = head.predict(features, threads)
        offset = centre - np.average(examples.targets[self._rows], 0, examples.weights[self._rows])
        held_out = fitted[self._rows] + offset
        return _Member(reader, standardiser, head, squared_lengths, fitted, held_out)

    def _last_values(self, reader: LatestValues) -> Array:
        """Return the last value of each source of each series, in the source's own units."""
        settings = self._settings
        last = dataclasses.replace(reader, n_lags=1)
        raw = raw_features(last, self._examples.batch, settings.interpolate, settings.threads)
        with np.errstate(over="ignore"):
            return reader.centres + reader.units * raw


def learn_familiarity(
    examples: Examples, views: Views, squared_lengths: Array, settings: Settings
) -> Familiarity:
    """Return what the examples are like, given the squared lengths of their features."""
    traits = traits_of(examples.batch, settings.interpolate, settings.threads)
    is_standard = views.are_standardised(examples.batch.channels) | (settings.standardize is True)
    return Familiarity.of(squared_lengths, traits, examples.strata, is_standard)


@np.errstate(all="ignore")
def _continued_channels(last_values: Array, targets: Array) -> Array | None:
    """Return the channel of which each target is a later value, or None if some target has none.

    Such a channel's last values are distributed as the target is, to within a quarter of its range.
    """
    shares = (0.1, 0.5, 0.9)
    of_channels = np.quantile(last_values, shares, axis=0)
    channels = []
    for target in targets.T:
        quantiles = np.quantile(target, shares)
        departures = np.abs(of_channels - quantiles[:, None]).max(axis=0)
        (alike,) = np.nonzero(departures < (quantiles[-1] - quantiles[0]) / 4)
        if len(alike) == 0:
            return None
        changes = np.abs(last_values[:, alike] - target[:, None]).mean(axis=0)
        channels.append(alike[changes.argmin()])
    return np.array(channels)


def _last_value_model(
    reader: LatestValues, standardiser: Standardiser, continued: Array
) -> Solution:
    """Return the model that gives the last value of each of the channels `continued`."""
    sources = reader.sources.channel.searchsorted(continued)
    columns = sources * reader.n_lags
    units = reader.units[sources]
    scale = standardiser.scale[columns]
    coef = np.zeros((len(continued), reader.n_features), np.float32)
    coef[np.arange(len(continued)), columns] = units / np.where(scale > 0, scale, np.inf)
    return Solution(coef, reader.centres[sources] + units * standardiser.means[columns])


def _excess_of_outliers(validation: Validation, held_out: Array) -> Array:
    """Return how far to pull in the targets that validation missed by far. The mean is kept.

    A ridge would give much of such a target to any series that happens to resemble its own. This
    is one step of Huber's method.
    """
    residuals = validation.wanted - held_out
    spread = np.sqrt(np.average(np.square(residuals), axis=0, weights=validation.weights))
    limit = _OUTLYING_RESIDUAL * spread
    excess = residuals - np.clip(residuals, -limit, limit)
    return excess - np.average(excess, axis=0, weights=validation.weights)


def _require_memory(examples: Examples, n_classes: int, n_features: int) -> None:
    n_outputs = examples.targets.shape[1] if examples.is_regression else n_classes
    size = n_outputs * (_BYTES_A_FEATURE * n_features + _BYTES_AN_EXAMPLE * len(examples.batch))
    what = f"a model of {n_outputs:,} classes or targets"
    require_memory(size, what, "check that y is what you meant, or lower n_bands")
