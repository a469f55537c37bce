"""One grouped validation that scores every candidate, and one rule that weighs them.

Products are taken with `einsum`. `@` would wake the threads of BLAS, which then spin on the cores
that the next step needs.
"""

import numpy as np
from scipy import optimize

from .._base.folds import contiguous_folds
from .._base.types import Array
from .._linear.ridge import Ridge, Tuning
from .examples import outputs_for, strata_of

#: A candidate weighs in as its loss to the minus this power, so one that is a tenth worse than the
#: best counts about half. An average of near equals was more accurate than the winner alone.
_SHARPNESS = 8

#: A candidate with under this share of the greatest weight is not worth its time.
_LEAST_WEIGHT = 0.25

#: One loss is clearly lower than another if it is under this share of it.
CLEARLY_LOWER = 0.9


class Validation:
    """Scores ridges by their outputs for examples that they were not fitted on.

    The folds keep groups and neighbouring series apart. `kernel` holds the inner products of the
    examples' features, which show how far neighbours resemble each other.
    """

    def __init__(self, targets: Array, weights: Array, groups: Array | None, kernel: Array) -> None:
        self.is_regression = targets.ndim == 2
        #: The classes that these examples have, and each example's place among them.
        self.classes, self.strata = np.unique(strata_of(targets), return_inverse=True)
        self.weights = weights / weights.mean()
        self._folds = contiguous_folds(kernel, self.strata, groups)

        outputs = outputs_for(targets if self.is_regression else self.strata, len(self.classes))
        self.centre = np.average(outputs, axis=0, weights=self.weights)
        #: What the ridges should give, less its mean.
        self.wanted = outputs - self.centre
        # Each class or target counts alike in a loss, however rare it is or whatever its unit.
        lengths = np.sqrt(np.einsum("i,ij->j", self.weights, np.square(self.wanted)))
        scale = np.divide(1, lengths, out=np.zeros_like(lengths), where=lengths > 0)
        self._factors = np.outer(np.sqrt(self.weights), scale)

    def tune(self, ridge: Ridge, start: Array | float = 0.0) -> Tuning:
        """Choose the penalties of a ridge on these examples, whose outputs are added to `start`."""
        penalties, held_out = ridge.tune(
            self.wanted - start, self.weights, self._folds, are_compared=not self.is_regression
        )
        return Tuning(penalties, held_out + start)

    def held_out(self, ridge: Ridge, penalty: float) -> Array:
        """Return the held-out outputs of a ridge on these examples, under one penalty."""
        return ridge.held_out(self.wanted, self._folds, penalty)

    def loss(self, held_out: Array) -> float:
        """Return the share of the outputs' variance that is left, after shrinking if that helps."""
        found = held_out * self._factors
        wanted = self.wanted * self._factors
        agreement = np.sum(found * wanted)
        if not agreement > 0:
            return 1.0
        shrunk = found * min(1, agreement / np.square(found).sum())
        return float(np.square(wanted - shrunk).sum() / np.square(wanted).sum())

    def skills(self, held_out: Array) -> Array:
        """Return the squared correlation of each output with what was wanted, if it is positive."""
        found = held_out * self._factors
        agreements = np.sum(found * self.wanted * self._factors, axis=0).clip(0)
        return np.square(agreements) / np.square(found).sum(axis=0).clip(np.finfo(float).tiny)

    def errors_by_class(self, held_out: Array) -> Array:
        """Return the mean squared error of the examples of each of `classes`."""
        errors = np.square((self.wanted - held_out) * self._factors).sum(axis=1)
        return np.bincount(self.strata, errors) / np.bincount(self.strata, self.weights)

    def weigh(self, held_outs: list[Array], are_all_kept: bool = False) -> Array:
        """Return the weight of each candidate's outputs in their best sum.

        That is an average of those near the best, unless some of them know different things.
        """
        losses = np.array([self.loss(held_out) for held_out in held_outs]).clip(1e-30)
        weights = (losses.min() / losses) ** _SHARPNESS
        if are_all_kept:
            weights = weights.clip(1e-3)
        else:
            weights[weights < _LEAST_WEIGHT] = 0
        weights /= weights.sum()

        stacked = self.stack(held_outs, self.loss(summed(held_outs, weights)))
        if stacked is None:
            return weights
        return np.maximum(stacked, 1e-3) if are_all_kept else stacked

    def stack(self, held_outs: list[Array], loss_to_beat: float) -> Array | None:
        """Return the weights of least squares, or None unless their loss is clearly lower."""
        if len(held_outs) == 1:
            return None
        scaled = np.array([*held_outs, self.wanted]) * self._factors
        # A root of their inner products poses the same problem, in a few rows.
        root = _root_of(np.einsum("aij,bij->ab", scaled, scaled))
        weights, _ = optimize.nnls(root[:, :-1], root[:, -1], maxiter=1000)
        # A weight far over 1 would blow up a candidate that the penalty had rightly silenced.
        weights = np.where(weights < _LEAST_WEIGHT * weights.max(), 0, weights.clip(max=1))
        is_better = self.loss(summed(held_outs, weights)) < CLEARLY_LOWER * loss_to_beat
        return weights if is_better else None


def _root_of(products: Array) -> Array:
    """Return a Cholesky factor of some inner products, which may be singular."""
    root = np.zeros_like(products)
    for row in range(len(products)):
        rest = products[row] - np.einsum("a,ab->b", root[:, row], root)
        if rest[row] > 1e-12 * products[row, row]:
            root[row] = rest / np.sqrt(rest[row])
    return root


def summed(outputs: list[Array], weights: Array) -> Array:
    """Return the weighted sum of some candidates' outputs."""
    return np.einsum("a,a...->...", weights, outputs)
