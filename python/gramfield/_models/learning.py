"""Fitting a bank, a standardiser and a ridge to examples: at once, in parts, or as they come."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import FLOAT32
from .._base.batch import Batch
from .._base.labels import stratified_order
from .._base.memory import allocate, require_memory
from .._base.types import Array
from .._linear.folds import contiguous_folds
from .._linear.parts import EXAMPLES_OF_A_CLASS, cut_into_parts
from .._linear.ridge import Ridge, Solution
from . import novelty
from .bank import FeatureBank
from .examples import Examples, strata_of
from .standardiser import Standardiser

#: Cross-validation takes cubic time, so it looks at no more examples than this, unless there are
#: many classes. On resamples of Crop, the temperature that 1,024 gave was right for 7,200 too.
_MOST_VALIDATED = 1024

#: Series are copied and pooled about this many values at a time, which takes under a second.
_POOLED_VALUES = 1 << 20

#: A correction has this many anchors for each new series, and at least the second number.
ANCHORS_A_SERIES = 8
LEAST_ANCHORS = 256

#: How much the past that the anchors lack adds to the penalty. On resamples of Crop, shuffled
#: batches did best with 0.3 to 1, and batches sorted by class with 1.
_STIFFNESS = 0.7

#: A held-out residual of over this many times their root mean square is an outlier's. On resamples
#: of the regression sets, 3 and 4 did equally well, and 2 began to cost on the clean ones.
_OUTLYING_RESIDUAL = 3.0

#: What a fit holds at once for each output: bytes for each feature, and for each example.
_BYTES_A_FEATURE = 32
_BYTES_AN_EXAMPLE = 96


class Task(NamedTuple):
    """What classification and regression do differently."""

    n_outputs: int
    #: Turns some examples' targets into what the ridge is to output for them.
    encode: Callable[[Array], Array]
    #: Whether one penalty serves every output.
    shares_penalty: bool
    #: Whether a target can lie far from all the others.
    has_outliers: bool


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


class Review(NamedTuple):
    """What cross-validation on some examples found."""

    #: The penalty of each output.
    penalties: Array
    #: The examples that were validated, outputs for them from models that had not seen them, and
    #: their own targets and weights.
    rows: Array
    held_out: Array
    targets: Array
    weights: Array
    novelty_limit: float


class Fit(NamedTuple):
    """All that is learnt from a training set, beside the bank."""

    standardiser: Standardiser
    #: The mean squared length of the standardised features, in which penalties are measured.
    power: float
    solution: Solution
    review: Review


class Past(NamedTuple):
    """What a correction needs to know of the model that it corrects."""

    power: float
    penalties: Array
    #: The number of series that the model has learnt from.
    count: float
    #: Whether the anchors are a fair sample of them.
    is_sampled: bool


def fit(
    pooler: Pooler, examples: Examples, task: Task, random: np.random.RandomState, bar: Any
) -> Fit:
    """Fit a standardiser and a ridge, on weights whose mean is 1. `bar` counts the series.

    A large set is fitted in parts. The first sets the standardiser and the penalty, and each later
    one corrects what those before it got wrong. The mean of the successive models is kept, so time
    is linear and memory is constant.
    """
    bank, _, threads = pooler
    first, *later = cut_into_parts(examples.strata, bank.most_at_once, random)
    largest = max(len(part.rows) for part in (first, *later))
    _require_memory(task.n_outputs, bank.n_features, largest)
    buffer = allocate((largest, bank.n_features), FLOAT32, "lower n_bands")

    features = pooler.pool(examples.batch, first.rows, buffer, bar)
    standardiser = Standardiser.of(features, bank.group_weights, threads)
    squared_lengths = standardiser.apply_and_measure(features, threads)
    power = float(squared_lengths.mean()) or 1.0

    targets = examples.targets[first.rows]
    groups = None if examples.groups is None else examples.groups[first.rows]
    ridge = Ridge(features, examples.weights[first.rows] * first.shares, power, threads)
    found = review(ridge, targets, groups, squared_lengths, task, random)
    outputs = task.encode(targets)
    if task.has_outliers:
        outputs = _without_outliers(outputs, found)
    latest = _solve_centred(ridge, outputs, found.penalties)
    del ridge

    mean = latest
    for number, (rows, shares) in enumerate(later, 2):
        features = standardiser.apply(pooler.pool(examples.batch, rows, buffer, bar), threads)
        residuals = task.encode(examples.targets[rows]) - latest.predict(features, threads)
        weights = examples.weights[rows] * shares
        step = Ridge(features, weights, power, threads).solve(residuals, found.penalties)
        latest = latest.plus(step)
        mean = mean.plus(latest.plus(mean, -1.0), 1 / number)
    return Fit(standardiser, power, mean, found)


def correct(
    features: Array,
    weights: Array,
    residuals: Array,
    past: Past,
    threads: int | None,
) -> Solution:
    """Return the change that fits the `residuals` of the last rows of standardised `features`.

    The rows before them are anchors: series from the past, weighted so as to stand for all of it,
    whose outputs are to change as little as they can. If they are the whole past, this is
    recursive least squares, and exact. The more of the past they lack, the higher the penalty.
    """
    n_anchors = len(features) - len(residuals)
    lacking = max(0.0, past.count - n_anchors) / max(n_anchors, LEAST_ANCHORS)
    # Without anchors of every class, nothing would keep the intercept from following one batch.
    intercept_power = 1.0 if past.is_sampled else 0.0
    ridge = Ridge(features, weights, past.power, threads, intercept_power)
    changes = np.pad(residuals, [(n_anchors, 0), (0, 0)])
    return ridge.solve(changes, past.penalties * (1 + _STIFFNESS * lacking))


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
    penalties, held_out = ridge.validate(rows, outputs - centre, folds, task.shares_penalty)
    limit = novelty.find_limit(squared_lengths, strata)
    return Review(penalties, rows, held_out + centre, targets[rows], weights, limit)


def _rows_to_validate(strata: Array, random: np.random.RandomState) -> Array:
    most = max(_MOST_VALIDATED, EXAMPLES_OF_A_CLASS * len(np.unique(strata)))
    if len(strata) <= most:
        return np.arange(len(strata))
    return np.sort(stratified_order(strata, random)[:most])


def _without_outliers(outputs: Array, found: Review) -> Array:
    """Pull in the targets that validation missed by far, and spread what they lose over the rest.

    A ridge would give much of such a target to any series that happens to resemble its own. This
    is one step of Huber's method, with the mean kept.
    """
    residuals = outputs[found.rows] - found.held_out
    spread = np.sqrt(np.average(np.square(residuals), axis=0, weights=found.weights))
    limit = _OUTLYING_RESIDUAL * spread
    excess = residuals - np.clip(residuals, -limit, limit)
    outputs = outputs.copy()
    outputs[found.rows] -= excess - np.average(excess, axis=0, weights=found.weights)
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
