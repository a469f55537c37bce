"""Fitting a standardiser and a ridge to examples: at once, or in parts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import FLOAT32
from .._base.batch import Batch
from .._base.folds import contiguous_folds, find_reach
from .._base.labels import stratified_order
from .._base.memory import allocate, require_memory
from .._base.types import Array
from .._linear import algebra
from .._linear.parts import EXAMPLES_OF_A_CLASS, Part, cut_into_parts
from .._linear.ridge import Ridge, Solution
from . import novelty
from .bank import FeatureBank
from .corrections import Rows, find_centroids
from .examples import Examples, strata_of
from .standardiser import Standardiser

#: Cross-validation takes cubic time, so it looks at no more examples than this, unless there are
#: many classes.
_MOST_VALIDATED = 768

#: Whether a large set's examples resemble the next ones is judged from this many runs of them.
_RUNS = 16
_RUN_LENGTH = 32

#: Series are copied and pooled about this many values at a time, which takes under a second.
_POOLED_VALUES = 1 << 20

#: A held-out residual of over this many times their root mean square is an outlier's. On resamples
#: of the regression sets, 3 and 4 did equally well, and 2 began to cost on the clean ones.
_OUTLYING_RESIDUAL = 3.0

#: What a fit holds at once for each output: bytes for each feature, and for each example.
_BYTES_A_FEATURE = 32
_BYTES_AN_EXAMPLE = 96


class Task(NamedTuple):
    """What classification and regression do differently."""

    n_strata: int
    n_outputs: int
    #: Turns some examples' targets into what the ridge is to output for them.
    encode: Callable[[Array], Array]
    #: Whether the outputs' sizes matter, and not only their order.
    is_regression: bool


class Pooler(NamedTuple):
    """A bank, with the options that it is run under."""

    bank: FeatureBank
    interpolate: bool
    threads: int | None

    def pool(self, batch: Batch, rows: Array, out: Array, bar: Any) -> Array:
        """Fill the start of `out` with the pooled features of some rows, and return that part."""
        at_once = max(2, _POOLED_VALUES // batch.series[rows[0]].size)
        out = out[: len(rows)]
        for first in range(0, len(rows), at_once):
            chunk = slice(first, first + at_once)
            series = batch.take(rows[chunk])
            self.bank.transform(series, self.interpolate, self.threads, out=out[chunk])
            bar.update(len(series))
        return out


class Trial(NamedTuple):
    """Outputs for some examples from a model that had not seen them, and their own targets."""

    outputs: Array
    targets: Array
    weights: Array


class Review(NamedTuple):
    """What validation on some examples found."""

    #: The penalty of each output.
    penalties: Array
    #: The model should be no more confident than any of these allows.
    trials: list[Trial]
    #: The examples of the first trial.
    rows: Array
    novelty_limit: float


class Fit(NamedTuple):
    """All that is learnt from a training set, beside the bank."""

    standardiser: Standardiser
    #: The mean squared length of the standardised features, in which penalties are measured.
    power: float
    solution: Solution
    review: Review
    #: The mean of each class's standardised features in the first part, as (classes, features).
    centroids: Array


def fit(
    pooler: Pooler, examples: Examples, task: Task, random: np.random.RandomState, bar: Any
) -> Fit:
    """Fit a standardiser and a ridge, on weights whose mean is 1. `bar` counts the series.

    A large set is fitted in parts. The first sets the standardiser and the penalty, and each later
    one corrects what those before it got wrong. The mean of the successive models is kept, so time
    is linear and memory is constant.
    """
    bank, _, threads = pooler
    parts = cut_into_parts(examples.strata, bank.most_at_once, random)
    largest = max(len(part.rows) for part in parts)
    _require_memory(task.n_outputs, bank.n_features, largest)
    buffer = allocate((largest, bank.n_features), FLOAT32, "lower n_bands")

    def pooled(rows: Array) -> Array:
        return pooler.pool(examples.batch, rows, buffer, bar)

    first = _fit_first_part(pooled(parts[0].rows), examples, parts[0], pooler, task, random)
    if len(parts) == 1:
        return first

    def standardised(rows: Array) -> Array:
        return first.standardiser.apply(pooled(rows), threads)

    latest = first.solution
    mean = latest
    for number, (rows, shares) in enumerate(parts[1:], 2):
        features = standardised(rows)
        targets = examples.targets[rows]
        weights = examples.weights[rows] * shares
        if number == len(parts):
            # An example that is repeated in several parts has been seen already.
            last_trial = Trial(mean.predict(features, threads), targets, weights * (shares == 1))
        residuals = task.encode(targets) - latest.predict(features, threads)
        step = Ridge(features, weights, first.power, threads).solve(
            residuals, first.review.penalties
        )
        latest = latest.plus(step)
        mean = mean.plus(latest.plus(mean, -1.0), 1 / number)

    # The last part tried nearly the whole model, so it is the better guide to its confidence,
    # unless its examples had neighbours in the other parts.
    trials = [last_trial] if last_trial.weights.any() else []
    if not trials or _have_neighbours(examples, standardised, largest, threads):
        trials = first.review.trials + trials
    return first._replace(solution=mean, review=first.review._replace(trials=trials))


def _fit_first_part(
    features: Array,
    examples: Examples,
    part: Part,
    pooler: Pooler,
    task: Task,
    random: np.random.RandomState,
) -> Fit:
    """Fit on the pooled `features` of one part, which are standardised in place."""
    bank, _, threads = pooler
    standardiser = Standardiser.of(features, bank.group_weights, threads)
    squared_lengths = standardiser.apply_and_measure(features, threads)
    power = float(squared_lengths.mean()) or 1.0

    targets = examples.targets[part.rows]
    weights = examples.weights[part.rows] * part.shares
    groups = None if examples.groups is None else examples.groups[part.rows]
    ridge = Ridge(features, weights, power, threads)
    found = review(ridge, targets, groups, squared_lengths, task, random)

    outputs = task.encode(targets)
    if task.is_regression:
        outputs = _without_outliers(outputs, found.rows, found.trials[0])
    solution = _solve_centred(ridge, outputs, found.penalties)
    centroids = find_centroids(Rows(features, strata_of(targets), weights), task.n_strata, threads)
    return Fit(standardiser, power, solution, found, centroids)


def _have_neighbours(
    examples: Examples, features_of: Callable[[Array], Array], most: int, threads: int | None
) -> bool:
    """Return whether examples share groups or resemble the next ones, from `most` of them."""
    if examples.groups is not None:
        return True
    length = max(1, min(_RUN_LENGTH, most // _RUNS))
    starts = np.linspace(0, len(examples.batch) - length, min(_RUNS, most)).astype(np.intp)
    rows = np.add.outer(starts, np.arange(length)).ravel()
    return find_reach(algebra.gram(features_of(rows), threads), examples.strata[rows]) > 0


def review(
    ridge: Ridge,
    targets: Array,
    groups: Array | None,
    squared_lengths: Array,
    task: Task,
    random: np.random.RandomState,
) -> Review:
    """Cross-validate a ridge on the examples that it was made from."""
    strata = strata_of(targets)
    rows = _rows_to_validate(strata, random)
    groups = None if groups is None else groups[rows]
    folds = contiguous_folds(ridge.kernel_of(rows), strata[rows], groups)

    weights = ridge.weights[rows]
    outputs = task.encode(targets[rows])
    centre = np.average(outputs, axis=0, weights=weights)
    penalties, held_out = ridge.validate(
        rows, outputs - centre, folds, are_compared=not task.is_regression
    )
    trial = Trial(held_out + centre, targets[rows], weights)
    return Review(penalties, [trial], rows, novelty.find_limit(squared_lengths, strata))


def _rows_to_validate(strata: Array, random: np.random.RandomState) -> Array:
    most = max(_MOST_VALIDATED, EXAMPLES_OF_A_CLASS * len(np.unique(strata)))
    if len(strata) <= most:
        return np.arange(len(strata))
    return np.sort(stratified_order(strata, random)[:most])


def _without_outliers(outputs: Array, rows: Array, trial: Trial) -> Array:
    """Pull in the targets that validation missed by far, and spread what they lose over the rest.

    A ridge would give much of such a target to any series that happens to resemble its own. This
    is one step of Huber's method, with the mean kept.
    """
    residuals = outputs[rows] - trial.outputs
    spread = np.sqrt(np.average(np.square(residuals), axis=0, weights=trial.weights))
    limit = _OUTLYING_RESIDUAL * spread
    excess = residuals - np.clip(residuals, -limit, limit)
    outputs = outputs.copy()
    outputs[rows] -= excess - np.average(excess, axis=0, weights=trial.weights)
    return outputs


def _solve_centred(ridge: Ridge, outputs: Array, penalties: Array) -> Solution:
    """Solve around the outputs' mean, so that no offset is lost to the intercept's penalty."""
    centre = np.average(outputs, axis=0, weights=ridge.weights)
    coef, intercept = ridge.solve(outputs - centre, penalties)
    return Solution(coef, intercept + centre)


def _require_memory(n_outputs: int, n_features: int, n_examples: int) -> None:
    size = n_outputs * (_BYTES_A_FEATURE * n_features + _BYTES_AN_EXAMPLE * n_examples)
    what = f"a model of {n_outputs:,} classes or targets"
    require_memory(size, what, "check that y is what you meant, or lower n_bands")
