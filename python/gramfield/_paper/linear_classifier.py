"""The linear head of the paper's classifiers, which is applied in blocks."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from .._base import checks
from .._base.batch import Batch
from .._base.types import Array
from .._estimators.arguments import accuracy
from .._estimators.base import SeriesEstimator
from .._linear.algebra import project
from .._linear.decisions import winners
from .._signals.model_stream import StreamMixin

#: Features are computed for prediction about this many at a time.
_BLOCK_FEATURES = 1 << 21


class LinearClassifier(ClassifierMixin, StreamMixin, SeriesEstimator):
    """Predicts by `(features - feature_means_) @ coef_.T + intercept_`."""

    classes_: Array
    coef_: Array
    intercept_: Array
    feature_means_: Array
    n_jobs: int | None

    def _features(self, batch: Batch, rows: slice) -> Array:
        raise NotImplementedError

    def _decide(self, X: Any) -> Array:
        batch = self._check_fitted_batch(X, "coef_")
        threads = checks.threads(self.n_jobs)
        decisions = np.empty((len(batch), len(self.coef_)))
        for rows in batch.slices(max(16, _BLOCK_FEATURES // self.coef_.shape[1])):
            centred = self._features(batch, rows) - self.feature_means_
            decisions[rows] = project(centred, self.coef_, threads)
        return decisions + self.intercept_

    def decision_function(self, X: Any) -> Array:
        """Return each class's score, or for two classes one that is positive for the second."""
        decisions = self._decide(X)
        return decisions[:, 0] if decisions.shape[1] == 1 else decisions

    def predict(self, X: Any) -> Array:
        """Return the most likely label of each series."""
        best = winners(self._decide(X))
        return self.classes_[best]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the share of series whose label is predicted. Windows bring their own `y`."""
        return accuracy(self.predict(X), self._own_targets(X, y), sample_weight, self)
