"""Filters slid along the diagonal of the fields, as a transformer of series."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state

from . import _checks, _core, _linear
from ._estimator import SeriesEstimator, check_values
from ._input import FLOAT32, Batch, interpolates
from ._output import allocate
from ._types import Array, Missing, Seed

_Bank = _core.FilterBank

#: The most series that the features' scale is learnt from, and that a ridge is fitted on at once.
MOST_AT_ONCE = 5000

_MOST_BANDS = 1024
#: Limits are learnt from about this many points, and biases from this many series.
_POINTS_FOR_LIMITS = 1 << 20
_SERIES_FOR_BIASES = 12

#: A patch lies on the diagonal, or just clear of it.
_LAGS = (0, 4)
#: What a feature counts for, by its view and by its statistic. The four quarters count as one.
_VIEW_WEIGHTS = np.sqrt([1, 0.5])
_STATISTIC_WEIGHTS = np.array([1, 0.5, 0.5, 0.5, 0.5, 1, 1, 1, 1, 1])


class FieldFeatures(TransformerMixin, SeriesEstimator):
    """Turns series of any length into standardised float32 features, for a linear model.

    Random 4 × 4 filters slide along the diagonal of the GASF, GADF and recurrence plot of each
    series and of its changes, at many scales. Ten statistics of each filter's responses over time
    are the features.

    Parameters
    ----------
    n_bands : int or None
        The number of paths along the fields; each gives 960 features. None means 32, or up to 64
        for several channels.
    missing : {"interpolate", "raise"}
        As in :func:`encode`.
    random_state : int, RandomState or None
        Seeds the filters.
    n_jobs : int or None
        The most threads. Results do not depend on it.

    Attributes
    ----------
    bands_ : ndarray of shape (n_bands, 4)
        For each band: the views that give its rows and its columns (2c is channel c, and 2c + 1
        its changes), its dilation and its lag.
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
        batch, random = self._check_batch(X), check_random_state(self.random_state)
        self._draw_filters(batch, random)
        self._learn_scale(self._pool(_sample(batch, MOST_AT_ONCE, random)))
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the features of ``X``."""
        batch = self._check_batch(X)
        if len(batch) > MOST_AT_ONCE:
            return self.fit(batch).transform(batch)
        self._draw_filters(batch, check_random_state(self.random_state))
        return self._learn_scale(self._pool(batch))

    def transform(self, X: Any) -> Array:
        """Return the features of a batch, or of a list of series."""
        features = self._pool(self._check_fitted_batch(X, "scale_"))
        features -= self.means_
        features *= self.scale_
        return features

    def _draw_filters(self, batch: Batch, random: np.random.RandomState) -> None:
        interpolate, threads = interpolates(self.missing), _checks.threads(self.n_jobs)
        count = min(16 * (1 + batch.channels), 64) if self.n_bands is None else self.n_bands
        count = _checks.count("n_bands", count, most=_MOST_BANDS)
        check_values(batch, interpolate, threads)
        length = int(np.median(batch.lengths(interpolate)))

        most = max(_SERIES_FOR_BIASES, _POINTS_FOR_LIMITS // (length * batch.channels))
        block = _sample(batch, most, random).block(slice(None), interpolate)
        self.limits_ = np.array(_core.view_limits(block, threads))
        self.bands_ = _draw_bands(count, batch.channels, length, random)
        self.filters_ = _draw_weights(count, random)
        bank = _Bank(self.limits_.tolist(), self.bands_.tolist(), self.filters_)
        quantiles = random.uniform(0.05, 0.95, (count, _Bank.FIELDS, _Bank.FILTERS))
        block = _sample(batch, _SERIES_FOR_BIASES, random).block(slice(None), interpolate)
        self.biases_ = bank.learn_biases(block, quantiles.astype(np.float32), threads)
        self._remember_input(batch)

    def _pool(self, batch: Batch, rows: slice | None = None) -> Array:
        """Return the features of all or some consecutive series, before they are standardised."""
        bank = _Bank(self.limits_.tolist(), self.bands_.tolist(), self.filters_, self.biases_)
        interpolate, threads = interpolates(self.missing), _checks.threads(self.n_jobs)
        count = len(range(len(batch))[rows or slice(None)])
        features = allocate((count, bank.features), FLOAT32, "transform in batches")
        for part in [rows] if rows else batch.slices():
            bank.transform(batch.block(part, interpolate), features if rows else features[part], threads)
        return features

    def _learn_scale(self, features: Array) -> Array:
        """Learn to standardise pooled ``features``, and do so in place."""
        self.means_, deviations = _linear.centre(features)
        groups = deviations.reshape(-1, _Bank.FIELDS, _Bank.STATISTICS, _Bank.FILTERS)
        # A feature that hardly varies in training must not be blown up by a later series.
        spread = groups + 0.05 * groups.mean(axis=3, keepdims=True) + 1e-5
        by_view = _VIEW_WEIGHTS[self.bands_[:, 0] % _Bank.VIEWS]
        weights = by_view[:, None, None, None] * _STATISTIC_WEIGHTS[:, None]
        self.scale_ = np.where(groups > 0, weights / spread, 0).astype(np.float32).ravel()
        features *= self.scale_
        return features


def _sample(batch: Batch, most: int, random: np.random.RandomState) -> Batch:
    if len(batch) <= most:
        return batch
    return batch.take(np.sort(random.choice(len(batch), most, replace=False)))


def _draw_bands(count: int, channels: int, length: int, random: np.random.RandomState) -> Array:
    """Spread the bands over the views, the lags and, geometrically, the dilations."""
    index = np.arange(count)
    view, lag = index % _Bank.VIEWS, np.take(_LAGS, index // _Bank.VIEWS % len(_LAGS))
    widest = np.maximum(1, (length - 1) / (lag + 3))
    dilation = np.rint(widest ** (index / max(1, count - 1))).astype(np.int64)
    # Every channel is used before any is used again, and half the bands join two channels.
    rounds = -(-2 * count // channels)
    rows, columns = np.concatenate([random.permutation(channels) for _ in range(rounds)])[: 2 * count].reshape(2, -1)
    columns = np.where(random.random_sample(count) < 0.5, columns, rows)
    return np.stack([_Bank.VIEWS * rows + view, _Bank.VIEWS * columns + view, dilation, lag], axis=1)


def _draw_weights(count: int, random: np.random.RandomState) -> Array:
    """Draw unit filters. All but two of each field ignore a patch's mean, and so see its shape."""
    weights = random.standard_normal((count, _Bank.FIELDS, _Bank.TAPS, _Bank.FILTERS))
    weights[..., 2:] -= weights[..., 2:].mean(axis=2, keepdims=True)
    return (weights / np.linalg.norm(weights, axis=2, keepdims=True)).astype(np.float32)
