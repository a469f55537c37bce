"""The classifier that we recommend."""

import math
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import check_random_state

from .._base import checks
from .._base.batch import Batch, interpolates
from .._base.labels import class_weights, encode_labels, stratified_order
from .._base.memory import require_memory
from .._base.state import ArrayOf, Labels, Nested, Real, Savable, State, require
from .._base.types import Array, Missing, Seed
from .._estimators.base import INPUT_STATE, atomic_fit
from .._estimators.classifier import LinearClassifier
from .._linear import calibration, ridge
from .._linear.decisions import targets_of
from .bank import FeatureBank
from .features import FieldFeatures
from .standardiser import Standardiser


class FieldClassifier(Savable, LinearClassifier):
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

    _STATE = INPUT_STATE | State(
        classes_=Labels("classes"),
        features_=Nested("FieldFeatures", shared=("features", "channels")),
        coef_=ArrayOf(np.float32, "outputs", "features"),
        intercept_=ArrayOf(np.float64, "outputs"),
        alpha_=Real(),
        inverse_temperature_=Real(),
    )

    def __init__(
        self,
        n_bands: int | None = None,
        *,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        standardize: bool | Literal["auto"] = "auto",
        missing: Missing = "interpolate",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_bands = n_bands
        self.class_weight = class_weight
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Fit on a batch, ``(N, n)`` or ``(N, C, n)``, or on a list of series."""
        batch = self._check_batch(X)
        random = check_random_state(self.random_state)
        interpolate = interpolates(self.missing)
        threads = checks.threads(self.n_jobs)
        classes, labels = encode_labels(y, len(batch), type(self).__name__)
        weights = class_weights(self.class_weight, classes, labels)[labels]
        bank = FeatureBank.learn(
            batch, random, n_bands=self.n_bands, interpolate=interpolate, threads=threads
        )
        outputs = targets_of(len(classes))
        require_memory(
            len(outputs) * (48 * bank.n_features + 64 * bank.most_at_once),
            f"a model of {len(classes):,} classes",
            "check that y holds classes, or lower n_bands",
        )
        head = ridge.Head(threads)
        count = math.ceil(len(batch) / bank.most_at_once)
        for number, part in enumerate(np.array_split(stratified_order(labels, random), count)):
            features = bank.transform(batch.take(part), interpolate, threads)
            if number == 0:
                standardiser = Standardiser.learn(features, bank.group_weights, threads)
            else:
                standardiser.apply(features, threads)
            head.learn(features, np.where(labels[part, None] == outputs, 1.0, -1.0), weights[part])

        coef, self.intercept_ = head.mean()
        self.coef_ = coef.astype(np.float32)
        self.classes_ = classes
        options = {name: getattr(self, name) for name in FieldFeatures().get_params()}
        self.features_ = FieldFeatures.from_parts(bank, standardiser, batch, **options)
        self.alpha_ = head.choice.penalty
        self.inverse_temperature_ = calibration.fit_inverse_temperature(*head.choice.held_out)
        self._remember_input(batch)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, calibrated on left-out training series."""
        return calibration.probabilities(self._decide(X), self.inverse_temperature_)

    @property
    def feature_means_(self) -> Array:  # type: ignore[override]
        return np.zeros_like(self.coef_[0])

    def _features(self, batch: Batch, rows: slice) -> Array:
        threads = checks.threads(self.n_jobs)
        bank = self.features_.bank_
        pooled = bank.transform(batch.take(rows), interpolates(self.missing), threads, rows.start)
        return self.features_.standardiser_.apply(pooled, threads)

    def _after_load(self) -> None:
        outputs = len(targets_of(len(self.classes_)))
        require(len(self.coef_) == outputs, "coef_", f"have {outputs} rows")
