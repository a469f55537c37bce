"""Filters slid along the diagonal of the fields, as a transformer of series."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from .._base import checks
from .._base.batch import Batch, interpolates
from .._base.state import Part, Savable, State, require
from .._base.types import Array, Missing, Seed
from .._estimators.base import INPUT_STATE, SeriesEstimator, atomic_fit
from .bank import MOST_AT_ONCE, FeatureBank  # noqa: F401
from .standardiser import Standardiser


class FieldFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Savable, SeriesEstimator):
    """Turns series of any length into standardised float32 features, for a linear model.

    Random 4 × 4 filters slide along the diagonal of the GASF, GADF and recurrence plot of each
    series and of its changes, at many scales. Ten statistics of each filter's responses over time
    are the features.

    Parameters
    ----------
    n_bands : int or None
        The number of paths along the fields; each gives 960 features. None means 32, up to 64
        for several channels, and one a channel, up to 256, for more.
    missing : {"interpolate", "raise"}
        As in :func:`encode`.
    random_state : int, RandomState or None
        Seeds the filters.
    n_jobs : int or None
        The most threads. Results do not depend on it.

    Attributes
    ----------
    bands_ : ndarray of shape (n_bands, 5)
        For each band: the channels of its rows and its columns; 1 if it sees their changes, or 0
        their levels; its dilation; and its lag.
    filters_ : ndarray of shape (n_bands, 3, 16, 32)
        The 32 filters of each band and field, one a column.

    Examples
    --------
    >>> X, y = datasets.make_cbf(12, random_state=0)
    >>> FieldFeatures(n_bands=4, random_state=0).fit_transform(X).shape
    (12, 3840)
    """

    _STATE = INPUT_STATE | State(
        bank_=Part(FeatureBank, "channels"),
        standardiser_=Part(Standardiser, "features"),
    )

    def __init__(
        self,
        n_bands: int | None = None,
        *,
        standardize: bool | Literal["auto"] = "auto",
        missing: Missing = "interpolate",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_bands = n_bands
        self.standardize = standardize
        self.missing = missing
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_parts(
        cls, bank: FeatureBank, standardiser: Standardiser, batch: Batch, **options: Any
    ) -> Self:
        """Return the fitted transformer for parts that a model has learnt from `batch`."""
        features = cls(**options)
        features.bank_ = bank
        features.standardiser_ = standardiser
        features._remember_input(batch)
        return features

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def bands_(self) -> Array:
        return self.bank_.bands

    @property
    def filters_(self) -> Array:
        return self.bank_.filters

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the filters, and learn the scales and biases."""
        self._fit(self._check_batch(X))
        return self

    @atomic_fit
    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the features of `X`."""
        batch = self._check_batch(X)
        features = self._fit(batch)
        return features if len(features) == len(batch) else self.transform(batch)

    def transform(self, X: Any) -> Array:
        """Return the features of a batch, or of a list of series."""
        return self._standardise(self._pool(self._check_fitted_batch(X, "bank_")))

    def _fit(self, batch: Batch) -> Array:
        """Fit, and return the features, in order, of the series that the scale is learnt from."""
        random = check_random_state(self.random_state)
        self._draw_filters(batch, random)
        if len(batch) > self._most_at_once():
            batch = batch.take(np.sort(random.permutation(len(batch))[: self._most_at_once()]))
        return self._learn_scale(self._pool(batch))

    def _after_load(self) -> None:
        count = self.bank_.n_features
        require(len(self.standardiser_.means) == count, "standardiser_", f"have {count} features")

    @property
    def _n_features_out(self) -> int:
        return self.bank_.n_features

    def _standardise(self, features: Array) -> Array:
        return self.standardiser_.apply(features, checks.threads(self.n_jobs))

    def _draw_filters(self, batch: Batch, random: np.random.RandomState) -> None:
        self.bank_ = FeatureBank.learn(
            batch,
            random,
            n_bands=self.n_bands,
            interpolate=interpolates(self.missing),
            threads=checks.threads(self.n_jobs),
        )
        self._remember_input(batch)

    def _most_at_once(self) -> int:
        return min(MOST_AT_ONCE, self.bank_.most_at_once)

    def _pool(self, batch: Batch, first: int = 0) -> Array:
        threads = checks.threads(self.n_jobs)
        return self.bank_.transform(batch, interpolates(self.missing), threads, first)

    def _learn_scale(self, features: Array) -> Array:
        threads = checks.threads(self.n_jobs)
        self.standardiser_ = Standardiser.learn(features, self.bank_.group_weights, threads)
        return features

    @property
    def means_(self) -> Array:
        return self.standardiser_.means

    @property
    def scale_(self) -> Array:
        return self.standardiser_.scale
