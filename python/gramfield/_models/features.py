"""The features that the models are made of, as a transformer of series."""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import sklearn
from sklearn.base import TransformerMixin
from sklearn.utils import check_random_state

from .._base import checks, dask
from .._base.arrays import FLOAT32, is_dask, is_instance
from .._base.batch import Batch, interpolates
from .._base.errors import InputError
from .._base.labels import as_labels, find_classes, hardly_repeat, is_quantity
from .._base.state import Part, Savable, State, require
from .._base.types import Array, Missing, Seed
from .._estimators.arguments import (
    as_groups,
    as_targets,
    refuse_channels_last,
)
from .._estimators.base import INPUT_STATE, SeriesEstimator, atomic_fit, check_values
from .._estimators.names import require_same_names
from .bands import FIELDS, FILTERS, TAPS
from .bank import FeatureBank
from .examples import Examples, sample_rows
from .selection import Selection
from .settings import Settings
from .views import VIEWS, Views, balance, standardise


class FieldFeatures(TransformerMixin, Savable, SeriesEstimator):
    """Turns series of any length into standardised float32 features, for a linear model.

    Random 4 × 4 filters slide along the diagonal of the GASF, GADF and recurrence plot of each
    series and of its changes, at many scales. Ten statistics of each filter's responses over time
    are the features. Given targets, it may also or instead read a spectrogram in that way, or the
    latest values and moments. `FieldClassifier` and `FieldRegressor` are linear in these features.

    Parameters
    ----------
    n_bands : int or None
        The number of paths along the fields, up to 1,024. Each gives 960 features. None means 16
        to 40 for one channel that matters, by the size of the training set, 40 to 64 for several,
        and always enough to read them all.
    views : "auto" or tuple of str
        What is read of a series: its "fields", its "spectrum", and its latest values and moments,
        which are "linear". "auto" reads those that validate well, and without targets the
        fields. Named views are all read.
    channels : {"auto", "all"}
        "auto" leaves out channels if the model validates better without them.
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
    view_weights_ : dict
        How much each of "fields", "spectrum" and "linear" counts. The weights sum to 1.
    bands_ : ndarray of shape (n_bands, 5)
        For each band of the fields: the channels of its rows and its columns; 1 if it sees their
        changes, or 0 if it sees their levels; its dilation; and its lag.
    filters_ : ndarray of shape (n_bands, 3, 16, 32)
        The 32 filters of each band and field, one a column.
    standardized_ : ndarray of shape (n_channels,)
        Whether each series of a channel is standardised before the bands read it.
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

    _STATE = INPUT_STATE | State(_views=Part(Views, "features"))

    _views: Views

    def __init__(
        self,
        n_bands: int | None = None,
        *,
        views: Literal["auto"] | Sequence[str] = "auto",
        channels: Literal["auto", "all"] = "auto",
        standardize: bool | Literal["auto"] = "auto",
        missing: Missing = "interpolate",
        channels_first: bool = False,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_bands = n_bands
        self.views = views
        self.channels = channels
        self.standardize = standardize
        self.missing = missing
        self.channels_first = channels_first
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def view_weights_(self) -> dict[str, float]:
        """How much each view counts."""
        self._require_fitted("_views")
        return dict(zip(VIEWS, self._views.weights.tolist(), strict=True))

    @property
    def bands_(self) -> Array:
        """Each band's two channels, whether it sees their changes, its dilation and its lag."""
        bank = self._bank_of_fields()
        if bank is None:
            return np.empty((0, 5), np.int64)
        bands = bank.bands
        return np.column_stack([bank.band_channels, bands.is_change, bands.dilation, bands.lag])

    @property
    def filters_(self) -> Array:
        """The weights of the filters, of shape (bands, fields, pixels, filters)."""
        bank = self._bank_of_fields()
        if bank is None:
            return np.empty((0, len(FIELDS), TAPS, FILTERS), np.float32)
        return bank.bands.filters

    @property
    def standardized_(self) -> Array:
        """Whether each series of each channel is standardised before it is read."""
        self._require_fitted("_views")
        return self._views.are_standardised(self.n_channels_)

    @atomic_fit
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Draw the filters, and learn the scales from a batch, windows or a Dask array.

        Parameters
        ----------
        X : array of shape (N, n) or (N, C, n), list of series, windows or Dask array
            The training series.
        y : array of shape (N,) or (N, K), optional
            Classes or numeric targets. They choose the views and channels to read.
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
        return self._with_own_index(X, self._features(batch) if features is None else features)

    def transform(self, X: Any) -> Array:
        """Return the features of some series, one row each. For a Dask array they are lazy."""
        if is_dask(X):
            return self._lazily(X)
        return self._with_own_index(X, self._features(self._check_fitted_batch(X, "_views")))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return each feature's name, such as `band3_ch0_change_d2_lag4_gadf_peak_17`.

        It gives the band's number, its channels, aspect, dilation and lag, and then the field, the
        statistic and the filter's number. `input_features` are only checked against those of `fit`.
        """
        self._require_fitted("_views")
        state = vars(self)
        if input_features is not None:
            if "feature_names_in_" in state:
                require_same_names("feature", self.feature_names_in_, tuple(input_features))
            if len(input_features) != state.get("n_features_in_", len(input_features)):
                raise InputError(
                    f"input_features should have length equal to number of features "
                    f"({self.n_features_in_}), got {len(input_features)}"
                )
        numbered = [f"ch{channel}" for channel in range(self.n_channels_)]
        return self._views.feature_names(list(state.get("channel_names_", numbered)))

    def _fit(self, batch: Batch, y: Any, groups: Any) -> Array | None:
        """Fit, and return the features of the batch if their scale was learnt from all of it."""
        settings = Settings.of(self)
        threads = settings.threads
        if not self.channels_first:
            refuse_channels_last(batch)
        check_values(batch, settings.interpolate, threads)
        self._remember_input(batch)
        targets = _as_any_targets(batch.y if y is None else y, len(batch))
        groups = as_groups(batch.groups if groups is None else groups, len(batch))
        examples = Examples(batch, targets, np.ones(len(batch)), groups)

        random = check_random_state(self.random_state)
        readers, weights = Selection(examples, settings, random).shortlist(settings.views)
        most = settings.most_at_once(batch.channels)
        sample = examples.take(sample_rows(examples.strata, examples.weights, most, random)).batch
        parts = [standardise(reader, sample, settings.interpolate, threads) for reader in readers]
        factors = balance(weights, np.array([part.power for part in parts]))
        self._views = Views.of(readers, [part.standardiser for part in parts], factors, weights)
        return parts[0].features if len(parts) == 1 and len(sample) == len(batch) else None

    def _features(self, batch: Batch) -> Array:
        threads = checks.threads(self.n_jobs)
        return self._views.transform(batch, interpolates(self.missing), threads)

    def _with_own_index(self, X: Any, features: Array) -> Any:
        """Pandas output takes the index of `X`, but a long frame has a row for every sample."""
        default = sklearn.get_config()["transform_output"]
        output = vars(self).get("_sklearn_output_config", {}).get("transform", default)
        if output == "pandas" and is_instance(X, "pandas", "DataFrame") and len(X) != len(features):
            import pandas as pd

            return pd.DataFrame(features)
        return features

    def _bank_of_fields(self) -> FeatureBank | None:
        self._require_fitted("_views")
        return next((bank for bank in self._views.banks if bank.view == "fields"), None)

    def _features_of_chunk(self, chunk: Array) -> Array:
        return self._features(self._check_batch(chunk))

    def _lazily(self, X: Any) -> Any:
        """Map the transformer over a Dask array, as it is now, even if it is fitted again."""
        self._require_fitted("_views")
        self._check_dimensions(X.ndim)
        self._check_channels(X.shape[1] if X.ndim == 3 else 1)
        function = copy.copy(self)._features_of_chunk
        return dask.map_rows(function, X, (self._views.n_features,), FLOAT32)

    def _after_load(self) -> None:
        highest = max(reader.sources.channel.max() for reader in self._views.readers)
        require(highest < self.n_channels_, "sources.channel", "be among the channels")


def _as_any_targets(y: Any, count: int) -> Array:
    """Return class indices, or numbers of shape (series, targets). Any other `y` is one class.

    A pipeline hands every step the `y` of its last, which may be of any kind.
    """
    if y is not None:
        with contextlib.suppress(TypeError, ValueError):
            if is_quantity(y) or hardly_repeat(np.ravel(y)):
                return as_targets(y, count, "FieldFeatures").reshape(count, -1)
            return find_classes(as_labels(y, count, "FieldFeatures"))[1]
    return np.zeros(count, np.intp)
