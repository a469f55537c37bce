"""What the classifiers share: a linear head on features, applied in blocks."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from threadpoolctl import ThreadpoolController

from . import _checks, _core
from ._estimator import SeriesEstimator
from ._input import Batch
from ._labels import as_labels
from ._types import Array

#: Features are computed for prediction about this many at a time.
_BLOCK_FEATURES = 1 << 21

#: The limit is the whole process's, so two threads that set it at once would leave it set.
_BLAS_LOCK = threading.Lock()


def centre(features: Array) -> tuple[Array, Array]:
    """Centre float32 features in place; return their means and standard deviations."""
    means, deviations = np.empty((2, features.shape[1]), np.float32)
    _core.centre(features, means, deviations)
    return means, deviations


def gram(rows: Array, threads: int | None, precise: bool = False) -> Array:
    """Return the inner products of float32 rows."""
    products = np.zeros((len(rows), len(rows)))
    _core.add_gram(rows, precise, products, threads)
    return products


def mix(mixture: Array, rows: Array, threads: int | None) -> Array:
    """Return ``mixture @ rows``."""
    sums = np.empty((len(mixture), rows.shape[1]))
    _core.mix(mixture, rows, sums, threads)
    return sums


def project(rows: Array, centre: Array, weights: Array, threads: int | None) -> Array:
    """Return ``(rows - centre) @ weights.T``."""
    products = np.empty((len(rows), len(weights)))
    _core.project(rows, centre, weights, products, threads)
    return products


@functools.cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep LAPACK to one thread, since its rounding changes with their number."""
    with _BLAS_LOCK, _thread_pools().limit(limits=1, user_api="blas"):
        yield


def targets_of(n_classes: int) -> list[int]:
    """Return the classes that get an output: every one, or of two the second."""
    return [1] if n_classes == 2 else list(range(n_classes))


def winners(decisions: Array) -> Array:
    """Return the classes that win, from outputs along the last axis."""
    return (
        (decisions[..., 0] > 0).astype(np.intp)
        if decisions.shape[-1] == 1
        else decisions.argmax(-1)
    )


class LinearClassifier(ClassifierMixin, SeriesEstimator):
    """Predicts by ``(features - feature_means_) @ coef_.T + intercept_``."""

    classes_: Array
    coef_: Array
    intercept_: Array
    feature_means_: Array
    n_jobs: int | None

    def _features(self, batch: Batch, rows: slice) -> Array:
        raise NotImplementedError

    def _decide(self, X: Any) -> Array:
        batch, threads = self._check_fitted_batch(X, "coef_"), _checks.threads(self.n_jobs)
        decisions = np.empty((len(batch), len(self.coef_)))
        for rows in batch.slices(max(16, _BLOCK_FEATURES // self.coef_.shape[1])):
            decisions[rows] = project(
                self._features(batch, rows), self.feature_means_, self.coef_, threads
            )
        return decisions + self.intercept_

    def decision_function(self, X: Any) -> Array:
        """Return each class's score, or for two classes one that is positive for the second."""
        decisions = self._decide(X)
        return decisions[:, 0] if decisions.shape[1] == 1 else decisions

    def predict(self, X: Any) -> Array:
        """Return the most likely label of each series."""
        best = winners(self._decide(X))
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of series whose label is predicted, for labels of any type."""
        predicted = self.predict(X)
        labels = as_labels(y, len(predicted), type(self).__name__)
        return float(
            np.average(predicted.astype(object) == labels.astype(object), weights=sample_weight)
        )
