"""The classifier that we recommend."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from scipy import special
from sklearn.utils import check_random_state

from .._base import checks
from .._base.batch import Batch
from .._base.labels import class_weights, encode_labels, stratified_order
from .._base.memory import require_memory
from .._base.types import Array, Missing, Seed
from .._estimators.classifier import LinearClassifier
from .._linear import ridge
from .._linear.decisions import targets_of
from .features import MOST_AT_ONCE, FieldFeatures


class FieldClassifier(LinearClassifier):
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
        features = FieldFeatures(
            self.n_bands, missing=self.missing, random_state=self.random_state, n_jobs=self.n_jobs
        )
        features._draw_filters(batch, random)
        outputs = targets_of(len(classes))
        require_memory(
            30 * len(outputs) * features.filters_.size + 64 * len(outputs) * MOST_AT_ONCE,
            f"a model of {len(classes):,} classes",
            "check that y holds classes, or lower n_bands",
        )
        head = ridge.Head(checks.threads(self.n_jobs))
        parts = -(-len(batch) // features._most_at_once())
        for number, part in enumerate(np.array_split(stratified_order(labels, random), parts)):
            scale = features._standardise if number else features._learn_scale
            targets = np.where(labels[part, None] == outputs, 1.0, -1.0)
            head.learn(scale(features._pool(batch.take(part))), targets, weights[part])

        coef, self.intercept_ = head.mean()
        self.coef_ = (coef * features.scale_).astype(np.float32)
        self.classes_, self.features_, self.feature_means_ = classes, features, features.means_
        self.alpha_, self.sharpness_ = head.choice
        self._remember_input(batch)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, calibrated on left-out training series."""
        logits = ridge.as_logits(self._decide(X))
        return special.softmax(self.sharpness_ * logits, axis=1)

    def _features(self, batch: Batch, rows: slice) -> Array:
        # These two may be changed after fitting.
        self.features_.missing, self.features_.n_jobs = self.missing, self.n_jobs
        return self.features_._pool(batch.take(rows), rows.start)
