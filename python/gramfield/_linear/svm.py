"""The paper's last layer: a linear SVM, with the squared hinge loss, one class against the rest."""

from collections.abc import Sequence

import numpy as np

from .. import _core
from .._base.types import Array
from . import algebra
from .decisions import targets_of, winners

#: Up to this many examples share one Gram matrix. More are fitted from their features.
MOST_FOR_GRAM = 2048

#: The mean squared length that centred features are scaled to. Pretraining shrinks them by a
#: factor that varies; at this length the paper's grid for C runs from a very soft margin, which
#: still learns, to a hard one.
_POWER = 100.0


class LinearSvm:
    """Centres and scales float32 ``features`` in place, and fits SVMs on them.

    ``groups`` cuts the columns into runs, as pairs of their number and their share of the power.
    """

    def __init__(
        self,
        features: Array,
        labels: Array,
        n_classes: int,
        threads: int | None,
        groups: Sequence[tuple[int, float]] = (),
    ) -> None:
        self.means, deviations = algebra.centre(features)
        self._gain, start = np.zeros_like(self.means), 0
        for width, share in groups or [(features.shape[1], 1.0)]:
            part, start = slice(start, start + width), start + width
            power = np.square(deviations[part], dtype=np.float64).sum()
            # Features that differ by rounding alone must not be blown up into a pattern.
            if power > 1e-10 * np.square(self.means[part], dtype=np.float64).sum():
                self._gain[part] = np.sqrt(share * _POWER / power)
        features *= self._gain
        self._features, self._labels, self._threads = features, labels.tolist(), threads
        self._targets = targets_of(n_classes)
        is_small = len(features) <= MOST_FOR_GRAM
        self._examples = algebra.gram(features, threads, precise=True) if is_small else features

    def _solve(self, penalties: Sequence[float], folds: list[int] | None, out: Array) -> Array:
        solver = _core.Svm(self._labels, self._targets, np.sqrt(_POWER), list(penalties))
        solver.solve(self._examples, folds, out, self._threads)
        return out

    def cross_validate(self, penalties: Sequence[float], folds: Array) -> Array:
        """Return the share of held-out examples that are wrong, at each of rising ``penalties``."""
        out = np.empty((len(self._targets), len(self._labels), len(penalties)))
        decisions = self._solve(penalties, folds.tolist(), out)
        return np.mean(winners(decisions.T) != self._labels, axis=1)

    def fit(self, penalties: Sequence[float]) -> tuple[Array, Array]:
        """Return the weights and intercepts at the last of ``penalties``, for centred features."""
        mixture = self._solve(penalties, None, np.empty((len(self._targets), len(self._labels))))
        weights = algebra.mix(mixture, self._features, self._threads) * self._gain
        return weights.astype(np.float32), _POWER * mixture.sum(axis=1)
