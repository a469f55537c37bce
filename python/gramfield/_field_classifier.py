"""The classifier that we recommend."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from scipy import special
from sklearn.utils import check_random_state

from . import _checks, _linear, _ridge
from ._field_features import MOST_AT_ONCE, FieldFeatures
from ._input import Batch
from ._labels import class_weights, encode_labels, stratified_order
from ._output import require_memory
from ._types import Array, Missing, Seed


class FieldClassifier(_linear.LinearClassifier):
    """A fast and accurate classifier of raw series: :class:`FieldFeatures` and a ridge head.

    It needs no tuning, and takes channels, gaps and unequal lengths.

    Parameters
    ----------
    class_weight : "balanced", dict or None
        What an example of each class counts for. "balanced" makes the classes count equally.
    n_bands, missing, random_state, n_jobs
        As in :class:`FieldFeatures`.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of ``predict_proba``.
    features_ : FieldFeatures
        The fitted transformer.
    alpha_ : float
        The penalty chosen by leave-one-out, as a share of the features' mean squared length.

    Examples
    --------
    >>> X, y = datasets.make_cbf(90, random_state=0)
    >>> FieldClassifier(random_state=0).fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.95
    True
    """

    def __init__(
        self,
        n_bands: int | None = None,
        *,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        missing: Missing = "interpolate",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_bands = n_bands
        self.class_weight = class_weight
        self.missing = missing
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Fit on a batch, ``(N, n)`` or ``(N, C, n)``, or on a list of series."""
        batch, random = self._check_batch(X), check_random_state(self.random_state)
        classes, labels = encode_labels(y, len(batch), type(self).__name__)
        weights = class_weights(self.class_weight, classes, labels)[labels]
        threads = _checks.threads(self.n_jobs)
        features = FieldFeatures(
            self.n_bands, missing=self.missing, random_state=self.random_state, n_jobs=self.n_jobs
        )
        features._draw_filters(batch, random)
        outputs = _linear.targets_of(len(classes))
        require_memory(
            30 * len(outputs) * features.filters_.size + 64 * len(outputs) * MOST_AT_ONCE,
            f"a model of {len(classes):,} classes",
            "check that y holds classes, or lower n_bands",
        )

        # A large set is fitted part by part, each part correcting what those before it got wrong.
        # The mean of the successive models is kept, so time is linear and memory is constant.
        parts = np.array_split(stratified_order(labels, random), -(-len(batch) // MOST_AT_ONCE))
        coef = mean_coef = intercept = mean_intercept = np.zeros(())
        for number, part in enumerate(parts):
            targets = np.where(labels[part, None] == outputs, 1.0, -1.0)
            if number == 0:
                rows = features._learn_scale(features._pool(batch.take(part)))
                power = float(np.einsum("ij,ij->i", rows, rows).mean(dtype=np.float64)) or 1.0
            else:
                rows = features._standardise(features._pool(batch.take(part)))
                targets -= (
                    _linear.project(rows, np.zeros_like(rows[0]), coef.astype(np.float32), threads)
                    + intercept
                )
            ridge = _ridge.Ridge(rows, weights[part], power, threads)
            if number == 0:
                choice = ridge.choose(targets)
            step, shift = ridge.solve(targets, choice.penalty)
            coef, intercept = coef + step, intercept + shift
            mean_coef, mean_intercept = (
                mean_coef + coef / len(parts),
                mean_intercept + intercept / len(parts),
            )
            del rows, ridge

        self.classes_, self.features_, self.feature_means_ = classes, features, features.means_
        self.coef_, self.intercept_ = (
            (mean_coef * features.scale_).astype(np.float32),
            mean_intercept,
        )
        self.alpha_, self.sharpness_ = choice
        self._remember_input(batch)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, calibrated on left-out training series."""
        logits = _ridge.as_logits(self._decide(X))
        return special.softmax(self.sharpness_ * logits, axis=1)

    def _features(self, batch: Batch, rows: slice) -> Array:
        # These two may be changed after fitting.
        self.features_.missing, self.features_.n_jobs = self.missing, self.n_jobs
        return self.features_._pool(batch, rows)
