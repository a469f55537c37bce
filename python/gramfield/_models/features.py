"""Filters slid along the diagonal of the fields, as a transformer of series."""

import contextlib
import copy
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state

from .._base import checks, dask
from .._base.arrays import FLOAT32, is_dask
from .._base.batch import Batch, interpolates
from .._base.errors import InputError
from .._base.labels import as_labels, find_classes
from .._base.state import Part, Savable, State, require
from .._base.types import Array, Missing, Seed
from .._estimators.base import INPUT_STATE, SeriesEstimator, atomic_fit
from .._estimators.names import require_same_names
from .._estimators.orientation import refuse_channels_last
from .._estimators.targets import as_groups, as_targets
from .bank import FeatureBank
from .bank_learning import learn_bank
from .standardiser import Standardiser


class FieldFeatures(TransformerMixin, Savable, SeriesEstimator):
    """Turns series of any length into standardised float32 features, for a linear model.

    Random 4 × 4 filters slide along the diagonal of the GASF, GADF and recurrence plot of each
    series and of its changes, at many scales. Ten statistics of each filter's responses over time
    are the features. `FieldClassifier` and `FieldRegressor` are a ridge on top of them.

    Parameters
    ----------
    n_bands : int or None
        The number of paths along the fields, up to 1,024. Each gives 960 features. None means 16
        to 40 for one channel that matters, by the size of the training set, 40 to 64 for several,
        and always enough to read them all.
    standardize : "auto" or bool
        Whether each channel of each series is first brought to a mean of 0 and a standard
        deviation of 1. "auto" does so for the channels whose training series all came that way.
    missing : {"interpolate", "raise"}
        Whether a NaN is a gap to fill, or padding to drop at the end of a series, or an error.
    channels_first : bool
        True insists that the input is (series, channels, time), where its shape and values suggest
        that it is (series, time, channels).
    random_state : int, RandomState or None
        Seeds the filters.
    n_jobs : int or None
        The most threads to use. Results do not depend on it.

    Attributes
    ----------
    bands_ : ndarray of shape (n_bands, 5)
        For each band: the channels of its rows and its columns; 1 if it sees their changes, or 0
        if it sees their levels; its dilation; and its lag.
    filters_ : ndarray of shape (n_bands, 3, 16, 32)
        The 32 filters of each band and field, one a column.
    standardized_ : ndarray of shape (n_channels,)
        Whether each series of a channel is standardised before the bands read it.
    bank_, standardiser_
        The two stages, which the models share: one pools the filters' responses, and the other
        puts the results on one scale.
    n_channels_ : int
        The number of channels in training.
    n_features_in_ : int
        The length of the training series, if they all had one.
    feature_names_in_, channel_names_ : ndarray of str
        The names of a frame's columns and of the windows' channels, if the input had them.

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(12, random_state=0)
    >>> features = gf.FieldFeatures(n_bands=4, random_state=0)
    >>> features.fit_transform(X).shape
    (12, 3840)
    >>> features.get_feature_names_out()[160]
    'band0_ch0_level_d1_lag0_gasf_peak_0'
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
        channels_first: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_bands = n_bands
        self.standardize = standardize
        self.missing = missing
        self.channels_first = channels_first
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
        """Each band's two channels, its view, its dilation and its lag."""
        self._require_fitted("bank_")
        bands = self.bank_.bands
        columns = [self.bank_.band_channels, bands.is_change, bands.dilation, bands.lag]
        return np.column_stack(columns)

    @property
    def filters_(self) -> Array:
        """The weights of the filters, of shape (bands, fields, pixels, filters)."""
        self._require_fitted("bank_")
        return self.bank_.bands.filters

    @property
    def standardized_(self) -> Array:
        """Whether each series of each channel is standardised before the bands read it."""
        self._require_fitted("bank_")
        sources = self.bank_.sources
        return np.isin(np.arange(self.n_channels_), sources.channel[sources.standardize])

    @atomic_fit
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Draw the filters, and learn the scales from a batch, windows or a Dask array.

        Parameters
        ----------
        X : array of shape (N, n) or (N, C, n), list of series, windows or Dask array
            The training series.
        y : array of shape (N,) or (N, K), optional
            Classes or numeric targets. With them, the bands go to the channels that predict them.
            Windows bring their own. Labels of which some are missing are not used.
        groups : array of shape (N,), optional
            The recording or subject of each series, so that no channel is chosen for telling
            those apart. Windows bring their own.
        """
        self._fit(self._check_batch(dask.stored(X)), y, groups)
        return self

    @atomic_fit
    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> Array:
        """Fit, and return the features of `X`, lazily if it is a Dask array."""
        batch = self._check_batch(dask.stored(X))
        features = self._fit(batch, y, groups)
        if is_dask(X):
            return self._lazily(X)
        return features if len(features) == len(batch) else self._features(batch)

    def transform(self, X: Any) -> Array:
        """Return the features of some series, one row each. For a Dask array they are lazy."""
        if is_dask(X):
            return self._lazily(X)
        return self._features(self._check_fitted_batch(X, "bank_"))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return each feature's name, such as `band3_ch0_change_d2_lag4_gadf_peak_17`.

        It gives the band's number, its channels, view, dilation and lag, and then the field, the
        statistic and the filter's number. `input_features` are only checked against those of `fit`.
        """
        self._require_fitted("bank_")
        state = vars(self)
        if input_features is not None:
            if "feature_names_in_" in state:
                require_same_names("feature", self.feature_names_in_, tuple(input_features))
            if len(input_features) != state.get("n_features_in_", len(input_features)):
                raise InputError(
                    f"input_features should have length equal to number of features "
                    f"({self.n_features_in_}), got {len(input_features)}"
                )
        return self.bank_.feature_names(state.get("channel_names_"))

    def _fit(self, batch: Batch, y: Any, groups: Any) -> Array:
        """Fit, and return the features, in order, of the series that their scale is learnt from."""
        if not self.channels_first:
            refuse_channels_last(batch)
        random = check_random_state(self.random_state)
        interpolate = interpolates(self.missing)
        threads = checks.threads(self.n_jobs)
        self.bank_ = learn_bank(
            batch,
            random,
            n_bands=self.n_bands,
            interpolate=interpolate,
            threads=threads,
            targets=_as_any_targets(batch.y if y is None else y, len(batch)),
            groups=as_groups(batch.groups if groups is None else groups, len(batch)),
            standardize=self.standardize,
        )
        self._remember_input(batch)
        if len(batch) > self.bank_.most_at_once:
            batch = batch.take(np.sort(random.permutation(len(batch))[: self.bank_.most_at_once]))
        features = self.bank_.transform(batch, interpolate, threads)
        self.standardiser_ = Standardiser.learn(features, self.bank_.group_weights, threads)
        return features

    def _features(self, batch: Batch) -> Array:
        threads = checks.threads(self.n_jobs)
        pooled = self.bank_.transform(batch, interpolates(self.missing), threads)
        return self.standardiser_.apply(pooled, threads)

    def _features_of_chunk(self, chunk: Array) -> Array:
        return self._features(self._check_batch(chunk))

    def _lazily(self, X: Any) -> Any:
        """Map the transformer over a Dask array, as it is now, even if it is fitted again."""
        self._require_fitted("bank_")
        self._check_dimensions(X.ndim)
        self._check_channels(X.shape[1] if X.ndim == 3 else 1)
        function = copy.copy(self)._features_of_chunk
        return dask.map_rows(function, X, (self.bank_.n_features,), FLOAT32)

    def _after_load(self) -> None:
        count = self.bank_.n_features
        require(len(self.standardiser_.means) == count, "standardiser_", f"have {count} features")


def _as_any_targets(y: Any, count: int) -> Array | None:
    """Return class indices, or numbers of shape (series, targets), or None if `y` is neither.

    A pipeline hands every step the `y` of its last, which may be of any kind.
    """
    if y is None:
        return None
    with contextlib.suppress(TypeError, ValueError):
        if np.ndim(y) == 1:
            classes, indices = find_classes(as_labels(y, count, "FieldFeatures"))
            # Whole numbers that hardly repeat are counts, and not the names of classes.
            if classes.dtype.kind not in "iuf" or 2 * len(classes) <= count:
                return indices
    with contextlib.suppress(TypeError, ValueError):
        return as_targets(y, count, "FieldFeatures").reshape(count, -1)
    return None
