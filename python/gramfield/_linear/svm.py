"""The paper's last layer: a linear SVM, with the squared hinge loss, one class against the rest."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _core
from .._base.errors import option
from .._base.memory import allocate
from .._base.types import Array
from . import algebra
from .decisions import targets_of, winners

#: The solver has two forms. One shares a Gram matrix, here of up to 32 MB, between all its fits.
#: The other reads the features, and needs memory only linear in the number of examples.
MAX_GRAM_EXAMPLES = 2048

#: From the features, a fit at this C is as quick from zero as along the path, and on noisy labels
#: twice as quick. At a larger C the path is up to ten times quicker.
_LARGEST_COLD_C = 0.01

#: The most Newton steps for one value of C. From the solution at a tenth of it, ten are usual.
MAX_ITER = 60

#: The features are scaled until their variances sum to this. Pretraining shrinks them by a factor
#: that varies, and at this scale the paper's grid for C runs from a very soft margin, which still
#: learns, to a hard one.
TOTAL_VARIANCE = 100.0

#: A variance below this share of the squared mean is rounding, which must not be scaled up.
_LEAST_RELATIVE_VARIANCE = 1e-10

#: The rows to train on, and the rows to test.
Split = tuple[Array, Array]


class ColumnGroup(NamedTuple):
    """Consecutive features, which are scaled together to a share of the total variance."""

    columns: slice
    share: float


class SvmProblem(NamedTuple):
    """What the core solves. Its `svm::Problem` describes the fields."""

    examples: Array
    labels: Array
    positive_classes: Array
    intercept_scaling: float
    c_values: Array
    max_iter: int


class SvmFit(NamedTuple):
    """An SVM whose decision values are `(features - means) @ coef.T + intercept`."""

    means: Array
    coef: Array
    intercept: Array
    converged: bool


class SvmScores(NamedTuple):
    """For each value of C, the cross-validated accuracy and whether the solver converged."""

    accuracies: Array
    converged: Array


class LinearSvm:
    """Fits SVMs on float32 `features`, which it centres and scales in place.

    The objective is that of scikit-learn's `LinearSVC(intercept_scaling=10)`. Values of C are
    given in rising order, since each starts from the solution of the one before.
    """

    def __init__(
        self,
        features: Array,
        labels: Array,
        n_classes: int,
        threads: int | None,
        column_groups: Sequence[ColumnGroup] = (ColumnGroup(slice(None), 1.0),),
    ) -> None:
        self._means, deviations = algebra.centre(features)
        self._scales = _scales(self._means, deviations, column_groups)
        features *= self._scales
        self._features = features
        self._labels = labels.astype(np.uintp)
        self._positive_classes = np.array(targets_of(n_classes), np.uintp)
        self._threads = threads

    def cross_validate(self, c_values: Sequence[float], splits: Sequence[Split]) -> SvmScores:
        """Score each value of C. Every example must be tested by exactly one of the splits."""
        count = len(self._labels)
        tested_in = np.full(count, len(splits), np.uintp)
        trains_on = np.zeros((len(splits), count), bool)
        for fold, (train, test) in enumerate(splits):
            trains_on[fold, train] = True
            tested_in[test] = fold
        decisions = self._allocate(count, len(c_values))
        problem = self._problem(c_values, from_gram=count <= MAX_GRAM_EXAMPLES)
        converged = _core.cross_validate_svm(
            problem, tested_in, trains_on, decisions, self._threads
        )
        errors = np.mean(winners(decisions.T) != self._labels, axis=1)
        return SvmScores(1 - errors, np.array(converged))

    def fit(self, c_values: Sequence[float]) -> SvmFit:
        """Return the SVM at the last value of C."""
        count, width = self._features.shape
        # With so few fits to share it, a Gram matrix pays only where it is narrower.
        from_gram = count <= min(width, MAX_GRAM_EXAMPLES)
        if not from_gram:
            needed = [c for c in c_values[:-1] if c >= _LARGEST_COLD_C]
            c_values = [*needed, c_values[-1]]
        dual_coef = self._allocate(count)
        converged = _core.fit_svm(self._problem(c_values, from_gram), dual_coef, self._threads)
        coef = algebra.mix(dual_coef, self._features, self._threads) * self._scales
        intercept = TOTAL_VARIANCE * dual_coef.sum(axis=1)
        return SvmFit(self._means, coef.astype(np.float32), intercept, converged[-1])

    def _allocate(self, *shape: int) -> Array:
        """Return an empty array of this shape for each positive class."""
        advice = "use fewer classes or series"
        return allocate((len(self._positive_classes), *shape), np.dtype(np.float64), advice)

    def _problem(self, c_values: Sequence[float], from_gram: bool) -> SvmProblem:
        examples = self._features
        if from_gram:
            examples = algebra.gram(self._features, self._threads, precise=True)
        return SvmProblem(
            examples=examples,
            labels=self._labels,
            positive_classes=self._positive_classes,
            # The constant feature is as long as a typical example, so the intercept is hardly
            # held back by the regularisation.
            intercept_scaling=np.sqrt(TOTAL_VARIANCE),
            c_values=np.array(c_values, np.float64),
            max_iter=MAX_ITER,
        )


def _scales(means: Array, deviations: Array, column_groups: Sequence[ColumnGroup]) -> Array:
    """Return the factor for each centred feature: 0 throughout a group that does not vary."""
    scales = np.zeros_like(means)
    for columns, share in column_groups:
        variance = np.square(deviations[columns], dtype=np.float64).sum()
        if variance > _LEAST_RELATIVE_VARIANCE * np.square(means[columns], dtype=np.float64).sum():
            scales[columns] = np.sqrt(share * TOTAL_VARIANCE / variance)
    return scales


def warn_not_converged(c_values: Sequence[float], consequence: str) -> None:
    """Say that the solver stopped at its iteration cap for these values of C."""
    listed = ", ".join(f"{c:g}" for c in c_values)
    warnings.warn(
        f"the SVM did not converge within its limit of {MAX_ITER} iterations for C = {listed}, so "
        f"{consequence}. Give {option('C')} smaller values, or a grid with finer steps",
        ConvergenceWarning,
        stacklevel=2,
    )
