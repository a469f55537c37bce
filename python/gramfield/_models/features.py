"""Filters slid along the diagonal of the fields, as a transformer of series."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT32
from .._base.batch import Batch, interpolates
from .._base.memory import allocate
from .._base.types import Array, Missing, Seed
from .._estimators.base import SeriesEstimator, check_values
from .._linear import algebra

_Bank = _core.FilterBank

#: The most series that the features' scale is learnt from, and that a ridge is fitted on at once.
#: With over 64 bands they are fewer, so that their features stay near a gigabyte.
MOST_AT_ONCE = 5000

_MOST_BANDS = 1024
#: Limits and biases are learnt from about this many points, in at least this many series.
_SAMPLED_POINTS, _SAMPLED_SERIES = 1 << 15, 32

#: A patch lies on the diagonal, or just clear of it.
_LAGS = (0, 4)
#: What each statistic counts for. The four quarters count as one.
_STATISTIC_WEIGHTS = np.array([1, 0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1, 1])


class FieldFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, SeriesEstimator):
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

    def __init__(
        self,
        n_bands: int | None = None,
        *,
        missing: Missing = "interpolate",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_bands = n_bands
        self.missing = missing
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the filters, and learn the scales and biases from unlabelled series."""
        self._fit(self._check_batch(X))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the features of ``X``."""
        batch = self._check_batch(X)
        features = self._fit(batch)
        return features if len(features) == len(batch) else self.transform(batch)

    def _fit(self, batch: Batch) -> Array:
        """Fit, and return the features, in order, of the series that the scale is learnt from."""
        random = check_random_state(self.random_state)
        self._draw_filters(batch, random)
        if len(batch) > self._most_at_once():
            batch = batch.take(np.sort(random.permutation(len(batch))[: self._most_at_once()]))
        return self._learn_scale(self._pool(batch))

    def transform(self, X: Any) -> Array:
        """Return the features of a batch, or of a list of series."""
        return self._standardise(self._pool(self._check_fitted_batch(X, "scale_")))

    def _standardise(self, features: Array) -> Array:
        features -= self.means_
        features *= self.scale_
        return features

    @property
    def _n_features_out(self) -> int:
        return len(self.scale_)

    def _draw_filters(self, batch: Batch, random: np.random.RandomState) -> None:
        interpolate, threads = interpolates(self.missing), checks.threads(self.n_jobs)
        usual = max(min(16 * (1 + batch.channels), 64), min(batch.channels, 256))
        count = usual if self.n_bands is None else self.n_bands
        count = checks.count("n_bands", count, most=_MOST_BANDS)
        check_values(batch, interpolate, threads)
        length = int(np.median(batch.lengths(interpolate)))

        self.bands_ = _draw_bands(count, batch.channels, length, random)
        self.filters_ = _draw_weights(count, random)
        quantiles = random.uniform(0.05, 0.95, (count, _Bank.FIELDS, _Bank.FILTERS))
        most = max(_SAMPLED_SERIES, _SAMPLED_POINTS // length)
        sample = batch.take(random.permutation(len(batch))[:most]).block(slice(None), interpolate)
        bank = _Bank(self.bands_, self.filters_)
        limits, biases = bank.learn(sample, quantiles.astype(np.float32), threads)
        self.limits_ = np.array(limits)
        self.biases_ = np.array(biases, np.float32).reshape(quantiles.shape)
        self._remember_input(batch)

    def _most_at_once(self) -> int:
        return min(MOST_AT_ONCE, 64 * MOST_AT_ONCE // len(self.bands_))

    def _pool(self, batch: Batch, first: int = 0) -> Array:
        """Return the features before they are standardised. Errors count series from ``first``."""
        bank = _Bank(self.bands_, self.filters_, (self.limits_, self.biases_))
        interpolate, threads = interpolates(self.missing), checks.threads(self.n_jobs)
        features = allocate((len(batch), bank.features), FLOAT32, "transform in batches")
        for rows in batch.slices():
            block = batch.block(rows, interpolate)._replace(first=first + rows.start)
            bank.transform(block, features[rows], threads)
        return features

    def _learn_scale(self, features: Array) -> Array:
        """Learn to standardise pooled ``features``, and do so in place."""
        self.means_, deviations = algebra.centre(features)
        groups = deviations.reshape(-1, _Bank.FIELDS, _Bank.STATISTICS, _Bank.FILTERS)
        # A feature that hardly varies in training must not be blown up by a later series.
        spread = groups + 0.2 * groups.mean(axis=3, keepdims=True) + 1e-5
        weights = _STATISTIC_WEIGHTS[:, None]
        self.scale_ = np.where(groups > 0, weights / spread, 0).astype(np.float32).ravel()
        features *= self.scale_
        return features


def _draw_bands(count: int, channels: int, length: int, random: np.random.RandomState) -> Array:
    """Spread the bands over the views, the lags and the dilations, of which more are small."""
    index = np.arange(count)
    is_change, lag = index % 2, np.take(_LAGS, index // 2 % len(_LAGS))
    widest = np.maximum(1, (length - 1) / (lag + 3))
    dilation = np.rint(widest ** (index / max(1, count - 1)) ** 1.4).astype(np.int64)
    # Every channel is used before any is used again, and most bands join two channels.
    turns = [random.permutation(channels) for _ in range(-(-2 * count // channels))]
    rows, columns = np.concatenate(turns)[: 2 * count].reshape(2, -1)
    columns = np.where(random.random_sample(count) < 0.75, columns, rows)
    return np.stack([rows, columns, is_change, dilation, lag], axis=1, dtype=np.int64)


def _draw_weights(count: int, random: np.random.RandomState) -> Array:
    """Draw unit filters. Three in four ignore a patch's mean, and so see its shape."""
    weights = random.standard_normal((count, _Bank.FIELDS, _Bank.TAPS, _Bank.FILTERS))
    weights[..., 8:] -= weights[..., 8:].mean(axis=2, keepdims=True)
    return (weights / np.linalg.norm(weights, axis=2, keepdims=True)).astype(np.float32)
