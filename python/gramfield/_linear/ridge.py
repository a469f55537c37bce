"""Ridge regression, with its penalty found by leave-one-out."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._base.types import Array
from . import algebra

#: Leave-one-out needs an eigendecomposition, so it looks at no more examples than this.
_MOST_LEFT_OUT = 1024

#: The penalties tried, as shares of an example's mean squared length.
_PENALTIES = np.logspace(-3, 1, 9)

#: The intercept is a constant feature, so much longer than the rest that it is hardly penalised.
_INTERCEPT_POWER = 100.0


class Choice(NamedTuple):
    """What leave-one-out chose."""

    penalty: float
    #: For the examples that were looked at: their left-out predictions, targets and weights.
    held_out: tuple[Array, Array, Array]


class Ridge:
    """Weighted ridge regression on centred float32 features, through their Gram matrix."""

    def __init__(self, features: Array, weights: Array, power: float, threads: int | None) -> None:
        self._features, self._power, self._threads = features, power, threads
        self._roots = np.sqrt(weights)[:, None]
        self._kernel = algebra.gram(features, threads)
        self._kernel /= power
        self._kernel += _INTERCEPT_POWER
        self._kernel *= self._roots
        self._kernel *= self._roots.T

    def choose(self, targets: Array) -> Choice:
        """Choose the penalty by the first examples."""
        head = slice(_MOST_LEFT_OUT)
        roots, targets = self._roots[head], targets[head]
        with algebra.one_blas_thread():
            values, vectors = linalg.eigh(
                self._kernel[head, head], driver="evd", check_finite=False
            )
            rotated, squares = vectors.T @ (roots * targets), np.square(vectors)
            inverses = 1 / (np.maximum(values, 0) + _PENALTIES[:, None])
            misses = [
                vectors @ (inverse[:, None] * rotated) / (squares @ inverse)[:, None]
                for inverse in inverses
            ]
        best = int(np.argmin([np.square(miss).sum() for miss in misses]))
        counts = roots[:, 0] > 0
        held_out = targets[counts] - misses[best][counts] / roots[counts]
        weights = np.square(roots[counts, 0])
        return Choice(float(_PENALTIES[best]), (held_out, targets[counts], weights))

    def solve(self, targets: Array, penalty: float) -> tuple[Array, Array]:
        """Return the weights and the intercepts. This uses up the Gram matrix."""
        self._kernel.flat[:: len(targets) + 1] += penalty
        with algebra.one_blas_thread():
            factor = linalg.cho_factor(self._kernel.T, overwrite_a=True, check_finite=False)
            mixture = (self._roots * linalg.cho_solve(factor, self._roots * targets)).T
        weights = algebra.mix(mixture, self._features, self._threads) / self._power
        return weights, _INTERCEPT_POWER * mixture.sum(axis=1)


class Head:
    """Fits a set part by part, each part correcting what those before it got wrong.

    The mean of the successive models is kept, so time is linear and memory is constant.
    """

    choice: Choice

    def __init__(self, threads: int | None) -> None:
        self._threads, self._parts = threads, 0
        self._coef = self._intercept = self._coef_sum = self._intercept_sum = np.zeros(())

    def learn(self, features: Array, targets: Array, weights: Array) -> None:
        """Take a part. The first chooses the penalty."""
        if self._parts == 0:
            lengths = np.einsum("ij,ij->i", features, features)
            self._power = float(lengths.mean(dtype=np.float64)) or 1.0
        else:
            origin, coef = np.zeros_like(features[0]), self._coef.astype(np.float32)
            targets = targets - algebra.project(features, origin, coef, self._threads)
        ridge = Ridge(features, weights, self._power, self._threads)
        if self._parts == 0:
            self.choice = ridge.choose(targets)
        step, shift = ridge.solve(targets - self._intercept, self.choice.penalty)
        self._coef, self._intercept = self._coef + step, self._intercept + shift
        self._coef_sum = self._coef_sum + self._coef
        self._intercept_sum = self._intercept_sum + self._intercept
        self._parts += 1

    def mean(self) -> tuple[Array, Array]:
        """Return the weights and the intercepts."""
        return self._coef_sum / self._parts, self._intercept_sum / self._parts
