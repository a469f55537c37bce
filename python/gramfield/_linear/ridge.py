"""Weighted ridge regression, which knows nothing of classes or of series."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.caching import cached_property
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
_ROUNDING = 1e-4
#: The same for products that are not rounded, which still carry some error.
_PRECISION = 1e-12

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
        self._n_rounded = features.shape[1] - n_precise

    @property
    def kernel(self) -> Array:
        """The inner products of the rows, without the constant feature."""
        return self._products[0]

    @cached_property
    def _products(self) -> tuple[Array, Array]:
        """The kernel, and the least that must be added to its diagonal."""
        rounded = np.ascontiguousarray(self._features[:, : self._n_rounded])
        precise = self._features[:, self._n_rounded :]
        kernel = algebra.gram(rounded, self._threads)
        least = _ROUNDING * kernel.diagonal()
        if precise.size:
            kernel += algebra.gram(precise, self._threads, precise=True)
        return kernel, least + _PRECISION * kernel.diagonal()

    def solve(self, targets: Array, penalties: Array) -> Solution:
        """Fit `targets`, of shape (examples, outputs), with a penalty for each output."""
        count, width = self._features.shape
        if self._n_rounded == 0 and width < count:
            return self._solve_primal(targets, penalties)
        diagonal = functools.partial(self._diagonal, self.weights)
        dual = self._solved(self.kernel, self._constant, diagonal, targets, penalties)
        coef = algebra.mix(dual.T, self._features, self._threads)
        return Solution(coef.astype(np.float32), self._constant * dual.sum(axis=0))

    def _solve_primal(self, targets: Array, penalties: Array) -> Solution:
        """Solve the normal equations, which are the smaller system if features are few."""
        constant = np.float32(np.sqrt(self._constant))
        roots = np.sqrt(self.weights)[:, None].astype(np.float32)
        design = np.hstack([self._features * roots, constant * roots])
        products = algebra.gram(design.T, self._threads, precise=True)
        moments = algebra.mix((targets * roots).T, design, self._threads).T

        def diagonal(penalty: float) -> Array:
            return np.maximum(penalty * self._power, _PRECISION * products.diagonal())

        solved = self._solved(products, 0.0, diagonal, moments, penalties)
        return Solution(solved[:-1].T.astype(np.float32, order="C"), constant * solved[-1])

    def _solved(
        self,
        products: Array,
        constant: float,
        diagonal: Callable[[float], Array],
        values: Array,
        penalties: Array,
    ) -> Array:
        """Solve a system for each column of `values`, with its penalty's `diagonal` added."""
        solved = np.empty(values.shape)
        for penalty in np.unique(penalties):
            outputs = penalties == penalty
            own = values[:, outputs].astype(np.float64)
            _core.solve_ridge(products, constant, diagonal(penalty), own, self._threads)
            solved[:, outputs] = own
        return solved

    def tune(
        self, targets: Array, weights: Array, folds: list[Fold], *, are_compared: bool
    ) -> Tuning:
        """Choose penalties for centred `targets` by cross-validation, under these `weights`.

        Outputs that `are_compared`, with each other or with zero, share one penalty, and it is not
        raised merely to make them smaller. Otherwise each output gets the penalty of its least
        squared error.
        """
        weights = np.maximum(weights, _LEAST_WEIGHT)[:, None]

        @functools.cache
        def residuals(index: int) -> Array:
            diagonal = self._diagonal(weights[:, 0], PENALTIES[index])
            return self._held_out_residuals(diagonal, targets, folds)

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
        for first in range(0, n_outputs, together):
            outputs = slice(first, first + together)
            curve = functools.cache(functools.partial(error, outputs))
            best = _descend(curve)
            penalties[outputs] = _refine(curve, best)
            held_out[:, outputs] = targets[:, outputs] - residuals(best)[:, outputs]
        return Tuning(penalties, held_out)

    def held_out(self, targets: Array, folds: list[Fold], penalty: float) -> Array:
        """Return every example's outputs from the model that is fitted without its fold."""
        diagonal = self._diagonal(self.weights, penalty)
        return targets - self._held_out_residuals(diagonal, targets, folds)

    def _diagonal(self, weights: Array, penalty: float) -> Array:
        """Return what a penalty adds to the kernel's diagonal."""
        _, least = self._products
        return np.maximum(penalty * self._power / weights, least)

    def _held_out_residuals(self, diagonal: Array, targets: Array, folds: list[Fold]) -> Array:
        """Return each example's residuals under the model that is fitted without its fold."""
        left_outs = [fold.left_out.tolist() for fold in folds]
        found = _core.held_out_residuals(
            self.kernel, self._constant, diagonal, targets, left_outs, self._threads
        )
        residuals = np.empty(targets.shape)
        for (left_out, is_tested), own in zip(folds, found, strict=True):
            residuals[left_out[is_tested]] = own[is_tested]
        return residuals


def power_of(squared_lengths: Array) -> float:
    """Return the mean of some rows' squared lengths. If every row is zero, any power will do."""
    return float(squared_lengths.mean()) or 1.0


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
