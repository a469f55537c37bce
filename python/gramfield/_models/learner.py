"""How both models learn: from a whole training set, or from one batch after another."""

import math
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._base import checks, dask
from .._base.batch import Batch, interpolates
from .._base.errors import bad_option
from .._base.progress import progress
from .._base.state import ArrayOf, Nested, Part, Real, State, require
from .._base.types import Array
from .._estimators.base import INPUT_STATE, WINDOWING_STATE, check_values
from .._estimators.orientation import refuse_channels_last
from .._estimators.targets import as_groups, as_sample_weights
from .._linear.ridge import Ridge, Solution
from . import corrections, learning, novelty
from .bank import FeatureBank
from .bank_learning import learn_bank
from .examples import Examples
from .features import FieldFeatures
from .history import FORGOTTEN, History
from .memory import MOST_SERIES
from .model import FieldModel

#: At a terminal, a fit shows its progress once it has taken this many seconds.
_PROGRESS_DELAY = 2.0

#: When the remembered series are this many times farther from the centre of the features than
#: those that the bank was learnt from, in the mean of their squares, the bank is learnt again.
_MOST_DRIFT = 3.0

#: The options that a model passes on to its `features_`.
_FEATURE_OPTIONS = tuple(FieldFeatures().get_params())

_FITTED_STATE = State(
    features_=Nested("FieldFeatures", shared=("features", "channels")),
    coef_=ArrayOf(np.float32, "outputs", "features"),
    intercept_=ArrayOf(np.float64, "outputs"),
    novelty_limit_=Real(),
    _penalties=ArrayOf(np.float64, "outputs"),
    _power=Real(),
    _centroids=ArrayOf(np.float32, "classes", "features"),
    _history=Part(History, "classes", "channels"),
)

#: What both models save.
MODEL_STATE = INPUT_STATE | WINDOWING_STATE | _FITTED_STATE


class Learner(FieldModel):
    """Fits a `FieldModel`. A subclass checks the targets, and says what its task is."""

    half_life: float | None
    channels_first: bool
    verbose: bool | None

    _penalties: Array
    _power: float
    _centroids: Array
    _history: History

    def _task(self, targets: Array) -> learning.Task:
        """Return the task, for the targets of some examples."""
        raise NotImplementedError

    def _class_factors(self) -> Array:
        """Return what the weights of each class are multiplied by."""
        return np.ones(1)

    def _keep_solution(self, solution: Solution) -> None:
        self.coef_, self.intercept_ = solution

    def _keep_review(self, review: learning.Review) -> None:
        self._penalties = review.penalties
        self.novelty_limit_ = review.novelty_limit

    @property
    def n_samples_seen_(self) -> int:
        """The number of series that the model has learnt from."""
        self._require_fitted("coef_")
        return self._history.n_seen

    def _after_load(self) -> None:
        require(self.novelty_limit_ > 0, "novelty_limit_", "be positive")
        require(self._penalties.min() > 0, "_penalties", "be positive")
        require(self._power > 0, "_power", "be positive")

    # Input

    def _training_batch(self, X: Any) -> Batch:
        """Check the input of `fit` or `partial_fit`, and if it is the first, remember its form."""
        X = dask.stored(X)
        if "coef_" in vars(self):
            return self._check_fitted_batch(X, "coef_")
        batch = self._check_batch(X)
        if not checks.flag("channels_first", self.channels_first):
            refuse_channels_last(batch)
        self._remember_input(batch)
        self.windowing_ = batch.windowing
        return batch

    def _examples(self, batch: Batch, targets: Array, sample_weight: Any, groups: Any) -> Examples:
        """Check the weights and the groups, and leave out the series of no weight."""
        weights = as_sample_weights(sample_weight, len(batch))
        groups = as_groups(batch.groups if groups is None else groups, len(batch))
        examples = Examples(batch, targets, weights, groups)
        if weights.all():
            return examples
        self._check_values(batch)
        return examples.take(np.flatnonzero(weights))

    def _check_values(self, batch: Batch) -> None:
        check_values(batch, interpolates(self.missing), checks.threads(self.n_jobs))

    def _decay_rate(self) -> float:
        """Check `half_life`, and return how much a weight's logarithm falls with each series."""
        if self.half_life is None:
            return 0.0
        half_life = checks.real("half_life", self.half_life)
        if not half_life >= 1:
            raise bad_option("half_life", f"must be None or at least 1 series, got {half_life}")
        return math.log(2) / half_life

    def _as_training_set(self, examples: Examples) -> Examples:
        """Apply the classes' factors, and scale the weights so that a usual new series has 1."""
        weights = examples.weights * self._class_factors()[examples.strata]
        # If the model forgets, the examples count for fewer series than they are.
        weights *= min(self._history.count, len(weights)) / weights.sum()
        return examples._replace(weights=weights)

    # Learning at once

    def _fit(self, examples: Examples) -> None:
        self._decay_rate()
        self._history = History.of_fit(examples, self._task(examples.targets).n_strata)
        self._learn(examples)

    def _learn(self, examples: Examples) -> None:
        """Learn everything afresh from the examples."""
        examples = self._as_training_set(examples)
        random = check_random_state(self.random_state)
        delay = 0 if self.verbose else _PROGRESS_DELAY
        count = len(examples.batch)
        with progress(None, count, "fit", self.verbose, unit="series", delay=delay) as bar:
            bank = self._new_bank(examples, random)
            task = self._task(examples.targets)
            fit = learning.fit(self._pooler(bank), examples, task, random, bar)
        options = {name: getattr(self, name) for name in _FEATURE_OPTIONS}
        self.features_ = FieldFeatures.from_parts(bank, fit.standardiser, examples.batch, **options)
        self._share_input_with(self.features_)
        self._power = fit.power
        self._centroids = fit.centroids
        self._keep_solution(fit.solution)
        self._keep_review(fit.review)
        self._history = self._history.reviewed()

    def _new_bank(self, examples: Examples, random: np.random.RandomState) -> FeatureBank:
        return learn_bank(
            examples.batch,
            random,
            n_bands=self.n_bands,
            interpolate=interpolates(self.missing),
            threads=checks.threads(self.n_jobs),
            targets=examples.targets,
            weights=examples.weights,
            groups=examples.groups,
            standardize=self.standardize,
        )

    def _share_input_with(self, features: FieldFeatures) -> None:
        """Remembered series have no names, so the transformer takes those that the model knows."""
        known = {name: value for name, value in vars(self).items() if name in INPUT_STATE.kinds}
        features.__dict__.update(known)

    def _pooler(self, bank: FeatureBank) -> learning.Pooler:
        return learning.Pooler(bank, interpolates(self.missing), checks.threads(self.n_jobs))

    # Learning batch by batch

    def _partial_fit(self, examples: Examples) -> None:
        self._check_values(examples.batch)
        # An integer seed gives the same number at every call, so the count is mixed in.
        seed = check_random_state(self.random_state).randint(2**31, dtype=np.int64)
        random = np.random.default_rng([seed, self._history.n_seen])
        count = len(examples.batch)
        at_once = count if self._history.is_held() else MOST_SERIES
        for first in range(0, count, at_once):
            self._take_in(examples.take(slice(first, first + at_once)), random)

    def _take_in(self, examples: Examples, random: np.random.Generator) -> None:
        """Learn afresh while the memory holds the whole past, and from then on by corrections."""
        rate = self._decay_rate()
        count = len(examples.batch)
        log_decays = -rate * np.arange(count)[::-1]
        past = self._history.aged(-rate * count)
        self._history = past.with_more(examples, log_decays, random)

        decayed = examples._replace(weights=examples.weights * np.exp(log_decays))
        recent = decayed.take(slice(np.searchsorted(log_decays, math.log(FORGOTTEN)), None))
        is_due = self._history.is_due_for_review()
        if is_due and past.is_held():
            remembered = past.stand_ins(MOST_SERIES, random)
            self._learn(recent if remembered is None else remembered.followed_by(recent))
            return
        self._correct(past, recent, random)
        if is_due and self._history.is_sampled():
            self._review(random)

    def _correct(self, history: History, examples: Examples, random: np.random.Generator) -> None:
        """Correct the model for new examples. `history` is that of the series before them."""
        threads = checks.threads(self.n_jobs)
        # With these, a usual new series has the weight 1, for which the penalties were chosen.
        factors = self._class_factors()
        factors = factors * self._history.count / np.sum(factors * self._history.totals)
        totals = history.totals * factors
        past = corrections.Past(
            history.count, totals, self._centroids, self._penalties, self._power
        )

        new = self._rows(examples, factors)
        remembered = history.stand_ins(corrections.anchors_for(len(examples.batch)), random)
        sample = None if remembered is None else self._rows(remembered, factors)
        outputs = self._task(examples.targets).encode(examples.targets)
        residuals = outputs - self._solution.predict(new.features, threads)
        change = corrections.correct(past, sample, new, residuals, threads)
        self._keep_solution(self._solution.plus(change))
        self._centroids = corrections.moved_centroids(past, new, threads)

        # A class that the model has now learnt must not stay novel until the next review.
        needed = novelty.limit_for_centroids(self._centroids, self._power)
        self.novelty_limit_ = max(self.novelty_limit_, needed)

    def _rows(self, examples: Examples, factors: Array) -> corrections.Rows:
        features, _ = self._standardised(examples.batch)
        weights = examples.weights * factors[examples.strata]
        return corrections.Rows(features, examples.strata, weights)

    def _review(self, random: np.random.Generator) -> None:
        """Choose the penalty and the calibration again, or start afresh if the series drifted."""
        remembered = self._history.stand_ins(MOST_SERIES, random)
        if remembered is None:
            return
        features, squared_lengths = self._standardised(remembered.batch)
        has_drifted = squared_lengths.mean() > _MOST_DRIFT * self._power
        if has_drifted or self._needs_other_channels(remembered):
            del features
            self._learn(remembered)
            return
        weights = self._as_training_set(remembered).weights
        ridge = Ridge(features, weights, self._power, checks.threads(self.n_jobs))
        seed = check_random_state(self.random_state)
        task = self._task(remembered.targets)
        review = learning.review(ridge, remembered.targets, None, squared_lengths, task, seed)
        self._keep_review(review)
        self._history = self._history.reviewed()

    def _needs_other_channels(self, remembered: Examples) -> bool:
        """Return whether a young class shows itself in a channel that the bank does not read."""
        read = np.unique(self.features_.bank_.band_channels)
        if len(read) == self.n_channels_ or not self._history.has_young_class_doubled():
            return False
        bank = self._new_bank(remembered, check_random_state(self.random_state))
        return not np.isin(bank.band_channels, read).all()

    def _standardised(self, batch: Batch) -> tuple[Array, Array]:
        """Return the features of a batch, and their squared lengths."""
        threads = checks.threads(self.n_jobs)
        features = self.features_.bank_.transform(batch, interpolates(self.missing), threads)
        return features, self.features_.standardiser_.apply_and_measure(features, threads)
