"""Weighted ridge regression in its dual form, which knows nothing of classes or of series."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, lapack

from .._base.folds import Fold
from .._base.types import Array
from . import algebra

#: The penalties tried, as shares of an example's mean squared length. The search starts at 0.1.
PENALTIES = np.logspace(-3, 3, 13)
_FIRST_TRIED = 4

#: The search stops when a step lowers the held-out squared error by less than this share.
_LEAST_GAIN = 0.002

#: Outputs that are only compared are judged as if shrunk by up to this factor, where that helps.
#: Without it, UCR sets whose neighbouring series come from one source got penalties so high that
#: they cost 0.005 of accuracy. With no limit, weak evidence in a large set got too low a penalty.
_MOST_SHRINKAGE = 1 / 3

#: The intercept is a constant feature, so much longer than the rest that it is hardly penalised.
FREE_INTERCEPT = 100.0

#: The Gram matrix is that of rounded features. Whatever an example's weight, at least this share
#: is added to its diagonal entry, so that the solution does not fit the rounding.
_LEAST_PENALTY = 1e-4

#: Weights are of the order of 1. None counts as less than this, as a penalty is divided by each.
_LEAST_WEIGHT = 1e-30


class Solution(NamedTuple):
    """A linear model, which predicts `features @ coef.T + intercept`."""

    #: float32, of shape (outputs, features).
    coef: Array
    intercept: Array

    def predict(self, features: Array, threads: int | None) -> Array:
        """Return the outputs for float32 features, with one row an example."""
        outputs = algebra.project(features, self.coef, threads)
        outputs += self.intercept
        return outputs

    def plus(self, other: "Solution", factor: float = 1.0) -> "Solution":
        """Return this model with `factor` times another added."""
        return Solution(self.coef + factor * other.coef, self.intercept + factor * other.intercept)


class Tuning(NamedTuple):
    """What cross-validation found."""

    #: The best penalty for each output.
    penalties: Array
    #: Each example's outputs from a model that had not seen it, under the best of `PENALTIES`.
    held_out: Array


class Ridge:
    """Minimises `sum(weights * residuals**2) + penalty * power * sum(coef**2)`.

    `power` is the usual squared length of a row of the float32 `features`. The intercept is the
    coefficient of a constant feature whose square is `intercept_power` times that. The products
    of the last `n_precise` features are not rounded, which suits a few that are fitted closely.
    """

    def __init__(
        self,
        features: Array,
        weights: Array,
        power: float,
        threads: int | None,
        intercept_power: float = FREE_INTERCEPT,
        n_precise: int = 0,
    ) -> None:
        self._features = features
        self.weights = np.maximum(weights, _LEAST_WEIGHT)
        self._power = power
        self._threads = threads
        self._constant = intercept_power * power
        #: The inner products of the rows, without the constant feature.
        self.kernel = np.zeros((len(features), len(features)))
        n_rounded = features.shape[1] - n_precise
        if n_rounded:
            self.kernel = algebra.gram(np.ascontiguousarray(features[:, :n_rounded]), threads)
        self._least_penalties = _LEAST_PENALTY * self.kernel.diagonal()
        if n_precise:
            self.kernel += algebra.gram(features[:, n_rounded:], threads, precise=True)

    def solve(self, targets: Array, penalties: Array) -> Solution:
        """Fit `targets`, of shape (examples, outputs), with a penalty for each output.

        This uses up the kernel, which is large, so it must be the last call.
        """
        kernel = self.kernel
        del self.kernel
        dual = np.empty(targets.shape)
        with algebra.one_blas_thread():
            for penalty in np.unique(penalties):
                outputs = penalties == penalty
                system = kernel if penalty == penalties.max() else kernel.copy()
                factor = self._factorise(system, slice(None), self.weights, penalty)
                dual[:, outputs] = _solve_factorised(factor, targets[:, outputs])
        coef = algebra.mix(dual.T, self._features, self._threads)
        return Solution(coef.astype(np.float32), self._constant * dual.sum(axis=0))

    def tune(
        self, rows: Array, targets: Array, weights: Array, folds: list[Fold], *, are_compared: bool
    ) -> Tuning:
        """Choose penalties by cross-validation among `rows`, whose centred `targets` are given.

        `weights` and `folds` are also those of `rows`. Outputs that `are_compared`, with each other
        or with zero, share one penalty, and it is not raised merely to make them smaller. Otherwise
        each output gets the penalty of its least squared error.
        """
        kernel = self.kernel_of(rows)
        weights = np.maximum(weights, _LEAST_WEIGHT)[:, None]

        @functools.cache
        def residuals(index: int) -> Array:
            factor = self._factorise(kernel.copy(), rows, weights[:, 0], PENALTIES[index])
            return _held_out_residuals(factor, targets, folds)

        def error(outputs: slice, index: int) -> float:
            wanted = targets[:, outputs]
            predicted = wanted - residuals(index)[:, outputs]
            if are_compared:
                predicted *= _best_shrinkage(predicted, wanted, weights)
            return float(np.sum(weights * np.square(wanted - predicted)))

        n_outputs = targets.shape[1]
        together = n_outputs if are_compared else 1
        penalties = np.empty(n_outputs)
        held_out = np.empty(targets.shape)
        with algebra.one_blas_thread():
            for first in range(0, n_outputs, together):
                outputs = slice(first, first + together)
                curve = functools.cache(functools.partial(error, outputs))
                best = _descend(curve)
                penalties[outputs] = _refine(curve, best)
                held_out[:, outputs] = targets[:, outputs] - residuals(best)[:, outputs]
        return Tuning(penalties, held_out)

    def held_out(self, targets: Array, folds: list[Fold], penalty: float) -> Array:
        """Return every example's outputs from the model that is fitted without its fold."""
        with algebra.one_blas_thread():
            factor = self._factorise(self.kernel.copy(), slice(None), self.weights, penalty)
            return targets - _held_out_residuals(factor, targets, folds)

    def kernel_of(self, rows: Array) -> Array:
        """Return the inner products among `rows`, which are distinct and in rising order."""
        if len(rows) == len(self.kernel):
            return self.kernel
        return self.kernel[np.ix_(rows, rows)]

    def _factorise(
        self, kernel: Array, rows: Array | slice, weights: Array, penalty: float
    ) -> Array:
        """Add the intercept and the penalty to the kernel of `rows`, and factorise it in place."""
        # Even unrounded products carry some error, which the penalty must exceed.
        least = self._least_penalties[rows] + 1e-12 * kernel.diagonal()
        kernel += self._constant
        kernel.flat[:: len(kernel) + 1] += np.maximum(penalty * self._power / weights, least)
        return _cholesky(kernel)


def _held_out_residuals(factor: Array, targets: Array, folds: list[Fold]) -> Array:
    """Return each example's residuals under the model that is fitted without its fold.

    No such model need be fitted. With G the inverse of the whole system, the residuals of a block
    B are `inv(G[B, B]) @ dual[B]` (An, Liu and Venkatesh, 2007).
    """
    dual = _solve_factorised(factor, targets)
    inverse, _ = lapack.dpotri(factor, overwrite_c=True)
    residuals = np.empty(targets.shape)
    for left_out, is_tested in folds:
        # LAPACK keeps only the upper triangle, which is the lower one of the transpose.
        block = _cholesky(inverse.T[left_out[:, None], left_out])
        residuals[left_out[is_tested]] = _solve_factorised(block, dual[left_out])[is_tested]
    return residuals


def _best_shrinkage(predicted: Array, targets: Array, weights: Array) -> float:
    """Return the factor, of at most 1, under which predictions have the least squared error."""
    power = np.sum(weights * np.square(predicted))
    if power == 0:
        return 1.0
    return float(np.clip(np.sum(weights * predicted * targets) / power, _MOST_SHRINKAGE, 1))


def _descend(error: Callable[[int], float]) -> int:
    """Walk along `PENALTIES` while the error falls, and return the index at which that ends."""
    best = _FIRST_TRIED
    for step in (-1, 1):
        while 0 <= best + step < len(PENALTIES):
            if error(best + step) >= (1 - _LEAST_GAIN) * error(best):
                break
            best += step
        if best != _FIRST_TRIED:
            break
    return best


def _refine(error: Callable[[int], float], best: int) -> float:
    """Return the best penalty, or one halfway to a neighbour if the least error is there."""
    if 0 < best < len(PENALTIES) - 1:
        rises = {step: error(best + step) - error(best) for step in (-1, 1)}
        for step in (-1, 1):
            # The vertex of a parabola through the three is then over a quarter of a step away.
            if 3 * rises[step] < rises[-step]:
                return float(np.sqrt(PENALTIES[best] * PENALTIES[best + step]))
    return float(PENALTIES[best])


def _cholesky(matrix: Array) -> Array:
    """Factorise a symmetric row-major matrix in place, reading only its lower triangle."""
    # SciPy's own wrappers cost more than the work on a small fold does.
    factor, failure = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
    if failure:
        raise LinAlgError("the ridge's system is not positive definite")
    return factor


def _solve_factorised(factor: Array, targets: Array) -> Array:
    return lapack.dpotrs(factor, targets)[0]
