"""Fitting a model to examples that are few enough for one ridge.

Each shortlisted reader gets a ridge of its own, and the model is a weighted sum of those.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.memory import require_memory
from .._base.types import Array
from .._linear import algebra, calibration
from .._linear.decisions import one_for_each_class
from .._linear.head import Head, Rows, find_centroids
from .._linear.relevance import relevance_to_classes, relevance_to_numbers
from .._linear.ridge import Ridge, Solution, power_of
from .examples import Examples, outputs_for, sample_rows, weights_standing_for
from .novelty import Familiarity, traits_of
from .settings import Settings
from .validation import Validation, summed
from .views import (
    Reader,
    Standardised,
    Standardiser,
    Views,
    balance,
    in_order,
    n_linear,
    standardise,
)

#: Validation takes cubic time, so it looks at no more examples than this.
_MOST_VALIDATED = 384

#: A held-out residual of over this many times their root mean square is an outlier's. On resamples
#: of the regression sets, 3 and 4 did equally well, and 2 began to cost on the clean ones.
_OUTLYING_RESIDUAL = 3.0

#: What a fit holds at once for each output: bytes for each feature, and for each example.
_BYTES_A_FEATURE = 32
_BYTES_AN_EXAMPLE = 96

#: Gives the model that a ridge's penalty pulls toward, for a reader and its standardised features.
Start = Callable[[Reader, Standardiser, Array], Solution]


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


class Member(NamedTuple):
    """One reader with its own ridge, whose outputs have a mean of zero."""

    reader: Reader
    standardiser: Standardiser
    head: Head
    squared_lengths: Array
    #: Its outputs for the examples that it was fitted on. Only a regression keeps them.
    fitted: Array
    held_out: Array


class Ensemble(NamedTuple):
    """Members, the weights of their outputs, and the validation that weighed them."""

    members: list[Member]
    weights: Array
    validation: Validation

    @property
    def held_out(self) -> Array:
        """The weighted sum of the members' held-out outputs."""
        return summed([member.held_out for member in self.members], self.weights)


def validation_for(examples: Examples, rows: Array, ridge: Ridge) -> Validation:
    """Return the validation of a ridge's `rows`, whose weights keep each class's share of all."""
    strata = examples.strata
    totals = np.bincount(strata, examples.weights)
    weights = weights_standing_for(totals, strata[rows], examples.weights[rows])
    groups = None if examples.groups is None else examples.groups[rows]
    return Validation(examples.targets[rows], weights, groups, ridge.kernel)


def rows_of(features: Array, rows: Array) -> Array:
    """Return some distinct rows, in rising order, without a copy if they are all of them."""
    return features if len(rows) == len(features) else features[rows]


class Fitter:
    """Fits ridges to the same examples, and validates them all on the same rows.

    The weights' mean is about 1, and the examples of a regression have one class. `bar` counts the
    series that have been read.
    """

    def __init__(
        self,
        examples: Examples,
        n_classes: int,
        settings: Settings,
        random: np.random.RandomState,
        bar: Any = None,
    ) -> None:
        self.examples = examples
        self._n_classes = n_classes
        self.settings = settings
        self.random = random
        self._bar = bar
        self.validated_rows = sample_rows(
            examples.strata, examples.weights, _MOST_VALIDATED, random
        )

    def fit_readers(
        self, readers: Sequence[Reader], targets: Array, start: Start | None = None
    ) -> Ensemble:
        """Fit a member for each reader, and weigh them."""
        examples = self.examples._replace(targets=targets)
        validation = None
        members = []
        for reader in readers:
            member, validation = self._fit_member(reader, examples, validation, start)
            members.append(member)
        assert validation is not None
        held_outs = [member.held_out for member in members]
        weights = validation.weigh(held_outs, self.settings.are_views_named)
        return Ensemble(members, weights, validation)

    def join(self, ensemble: Ensemble) -> tuple[Fit, Trial]:
        """Return the model that is the weighted sum of the members, and how it validated."""
        trial = Trial(ensemble.validation, self.validated_rows, ensemble.held_out)
        readers = [member.reader for member in ensemble.members]
        order = [index for index in in_order(readers) if ensemble.weights[index]]
        members = [ensemble.members[index] for index in order]
        weights = ensemble.weights[order]

        heads = [member.head for member in members]
        factors = balance(weights, np.array([head.power for head in heads]))
        alone = [member.standardiser for member in members]
        views = Views.of([member.reader for member in members], alone, factors, weights)
        squared_lengths = summed([each.squared_lengths for each in members], np.square(factors))

        examples = self.examples
        outputs = outputs_for(examples.targets, self._n_classes)
        centre = np.average(outputs, axis=0, weights=examples.weights)
        log_penalties = np.log([head.penalties for head in heads])
        gains = (weights / factors).astype(np.float32)
        head = Head(
            coef=np.hstack([gain * head.coef for gain, head in zip(gains, heads, strict=True)]),
            intercept=centre + summed([head.intercept for head in heads], weights),
            penalties=np.exp(np.average(log_penalties, axis=0, weights=weights)),
            power=power_of(squared_lengths),
            centroids=np.hstack(
                [f * head.centroids for f, head in zip(factors, heads, strict=True)]
            ),
            inverse_temperature=trial.inverse_temperature(),
        )
        familiarity = learn_familiarity(examples, views, squared_lengths, self.settings)
        return Fit(views, head, familiarity), trial

    def _fit_member(
        self,
        reader: Reader,
        examples: Examples,
        validation: Validation | None,
        start: Start | None,
    ) -> tuple[Member, Validation]:
        threads = self.settings.threads
        _require_memory(examples, self._n_classes, reader.n_features)
        bar = None
        if reader.view != "linear":  # The first bank takes most of the time.
            bar, self._bar = self._bar, None
        found = standardise(reader, examples.batch, self.settings.interpolate, threads, bar)
        features = found.features
        validated = self.validated_rows
        ridge = Ridge(
            rows_of(features, validated),
            examples.weights[validated],
            found.power,
            threads,
            n_precise=n_linear(reader),
        )
        validation = validation or validation_for(examples, validated, ridge)

        outputs = outputs_for(examples.targets, self._n_classes)
        outputs = outputs - np.average(outputs, axis=0, weights=examples.weights)
        prior = None if start is None else start(reader, found.standardiser, features)
        expected = (
            np.zeros((len(outputs), 1)) if prior is None else prior.predict(features, threads)
        )
        penalties, held_out = validation.tune(ridge, expected[validated])
        # Classes share one penalty, whether or not they were all validated.
        penalties = np.resize(penalties, outputs.shape[1])
        if examples.is_regression:
            outputs[validated] -= _excess_of_outliers(validation, held_out)

        rows = Rows(features, examples.strata, examples.weights)
        centroids = find_centroids(rows, self._n_classes, threads)
        solution, fitted = self._solve(reader, found, centroids, outputs - expected, penalties)
        if prior is not None:
            solution = solution.plus(prior)
            fitted += expected
        head = Head(*solution, penalties, found.power, centroids, inverse_temperature=1.0)
        member = Member(reader, found.standardiser, head, found.squared_lengths, fitted, held_out)
        return member, validation

    def _solve(
        self, reader: Reader, found: Standardised, centroids: Array, wanted: Array, penalties: Array
    ) -> tuple[Solution, Array]:
        """Return a member's model, and for a regression its outputs. This overwrites the features.

        Relevance is learnt from all the targets, so it would flatter a validation. That is why the
        penalties were chosen without it.
        """
        threads = self.settings.threads
        examples = self.examples
        rows = Rows(found.features, examples.strata, examples.weights)
        if reader.view == "linear":
            relevance = np.ones(reader.n_features)
        elif examples.is_regression:
            relevance = relevance_to_numbers(rows, found.variances, wanted, threads)
        else:
            relevance = relevance_to_classes(rows, found.variances, centroids)
        # To scale a feature is to divide its penalty by the square.
        scale = np.sqrt(relevance, dtype=np.float32)
        squared_lengths = algebra.standardise(rows.features, np.zeros_like(scale), scale, threads)
        power = power_of(squared_lengths)
        ridge = Ridge(rows.features, rows.weights, power, threads, n_precise=n_linear(reader))
        solution = ridge.solve(wanted, penalties)
        fitted = solution.predict(rows.features, threads) if examples.is_regression else np.empty(0)
        return solution._replace(coef=solution.coef * scale), fitted


def learn_familiarity(
    examples: Examples, views: Views, squared_lengths: Array, settings: Settings
) -> Familiarity:
    """Return what the examples are like, given the squared lengths of their features."""
    traits = traits_of(examples.batch, settings.interpolate, settings.threads)
    is_standard = views.are_standardised(examples.batch.channels) | (settings.standardize is True)
    return Familiarity.of(squared_lengths, traits, examples.strata, is_standard)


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
