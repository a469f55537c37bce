"""The regressor, which also forecasts."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._base import checks
from .._base.arrays import is_dask
from .._base.batch import Batch, interpolates
from .._base.errors import InputError
from .._base.state import Flag, State, require
from .._base.types import Array, Missing, Seed
from .._estimators.arguments import as_targets
from .._estimators.base import atomic_fit, atomic_update
from .history import History
from .model import MODEL_STATE, FieldModel
from .novelty import warn_of_far_series
from .views import room_for_evidence

#: The coefficients are kept in single precision, which holds them for targets that vary by
#: between this and its inverse.
_GREATEST_SPREAD = 1e30


class FieldRegressor(MultiOutputMixin, RegressorMixin, FieldModel):
    """Predicts one number or several from a raw series: a linear head on `FieldFeatures`.

    It needs no tuning, and takes channels, gaps and unequal lengths. The targets may have any
    units and offsets, and each gets its own penalty. If they are later values of the channels, the
    model starts from a linear forecast, which follows a trend.

    Parameters
    ----------
    n_bands : int or None, default None
        The number of paths along the fields, as in `FieldFeatures`. Time grows with it.
    views : "auto" or tuple of str, default "auto"
        What is read of a series: its "fields", its "spectrum", and its latest values and moments,
        which are "linear". "auto" reads those that validate well. Named views are all read.
    channels : {"auto", "all"}, default "auto"
        "auto" leaves out channels if the model validates better without them.
    standardize : "auto" or bool, default "auto"
        Whether each series is standardised before it is read, so that its level and its scale do
        not count. "auto" does so if the training series already were.
    half_life : float or None, default None
        For signals that drift: in `partial_fit`, a series loses half of its weight when this many
        more have come. None forgets nothing. `fit` weights all of its series alike.
    channels_first : bool, default False
        True insists that a batch which looks like (series, time, channels) really is (series,
        channels, time). Otherwise `fit` refuses it.
    missing : {"interpolate", "raise"}, default "interpolate"
        Whether gaps (NaN) are filled and padding is dropped, or are refused. For a model of windows
        with a horizon, NaN at the end of a series is a gap, in which the last value is held.
    random_state : int, RandomState or None, default None
        Seeds the filters, and every sample that is drawn.
    n_jobs : int or None, default None
        The most threads. None means every core. Results do not depend on it.
    verbose : bool or None, default None
        Whether fitting shows its progress. None shows it at a terminal, after two seconds.

    Attributes
    ----------
    coef_ : ndarray of shape (features,) or (targets, features)
        The weights of what `features_.transform` returns.
    intercept_ : float or ndarray of shape (targets,)
        What is added to each prediction.
    alpha_ : float or ndarray of shape (targets,)
        The ridge's penalty, as a share of the features' mean squared length.
    features_ : FieldFeatures
        The fitted transformer.
    view_weights_ : dict
        How much each of "fields", "spectrum" and "linear" counts. The weights sum to 1.
    channel_weights_ : ndarray of shape (channels,)
        How much each channel counts. The weights sum to 1.
    novelty_limit_ : float
        The squared length of a series' features at which its `novelty` is 1.
    n_samples_seen_ : int
        The number of series that the model has learnt from.
    n_channels_ : int
        The number of channels.
    n_features_in_ : int
        The length of the training series. It is absent if their lengths differed.
    feature_names_in_, channel_names_ : ndarray of str
        The names of a frame's columns, or of the channels. Each is absent if there were none.
    windowing_ : Windowing or None
        If the model was fitted on windows: their `window` and `hop` in samples, the `step` between
        samples in seconds, and the `rate` that they were resampled to.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> frequency = np.random.default_rng(0).uniform(0.2, 0.6, 100)
    >>> X = np.sin(frequency[:, None] * np.arange(80))
    >>> model = gf.FieldRegressor(random_state=0).fit(X[:60], frequency[:60])
    >>> model.score(X[60:], frequency[60:]) > 0.99
    True
    """

    _STATE = MODEL_STATE | State(_is_flat=Flag(), _has_horizon=Flag())

    #: Whether `y` had one dimension. The fitted attributes and the predictions then lose an axis.
    _is_flat: bool
    #: Whether it was fitted on windows whose targets lie a set time after their ends.
    _has_horizon: bool

    def __init__(
        self,
        n_bands: int | None = None,
        *,
        views: Literal["auto"] | Sequence[str] = "auto",
        channels: Literal["auto", "all"] = "auto",
        standardize: bool | Literal["auto"] = "auto",
        half_life: float | None = None,
        channels_first: bool = False,
        missing: Missing = "interpolate",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_bands = n_bands
        self.views = views
        self.channels = channels
        self.standardize = standardize
        self.half_life = half_life
        self.channels_first = channels_first
        self.missing = missing
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic_fit
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn from a training set, in place of anything learnt before.

        Parameters
        ----------
        X : array, list of series, frame, windows or Dask array
            The series, as (series, time) or (series, channels, time). A memory map or a Dask array
            is read block by block.
        y : array of shape (series,) or (series, targets)
            The targets. Windows bring their own.
        sample_weight : array of shape (series,), optional
            What each series counts for. Only the ratios matter, and a weight of 0 leaves it out.
        groups : array of shape (series,), optional
            The subject or recording of each series. Windows bring their own. The model is then
            tuned on whole groups that it has not seen, and otherwise on contiguous blocks.
        """
        batch = self._training_batch(X)
        targets = self._check_targets(batch, y)
        examples = self._examples(batch, targets, sample_weight, groups)
        self._fit(self._learner(), examples, n_classes=1)
        return self

    @atomic_update
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, of any size.

        The model keeps a sample of up to 1,024 of the series that it is given in this way, and
        saves them with itself. A call is refused while another thread is in one.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        batch = self._training_batch(X)
        targets = self._check_targets(batch, y)
        if not self._is_fitted:
            self._history = History.empty(n_strata=1)
        self._update(self._learner(), self._examples(batch, targets, sample_weight, None))
        return self

    def predict(self, X: Any) -> Array:
        """Return the targets of each series, in the shape of `y`. Dask gives a lazy result.

        A `NoveltyWarning` counts the series that are far from the training set, if any are.
        """
        self._require_fitted("features_")
        if is_dask(X):
            return self._lazily("predict", X, np.shape(self.intercept_), np.float64)
        outputs, novelty = self._respond(X)
        warn_of_far_series(novelty)
        return outputs[:, 0] if self._is_flat else outputs

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the coefficient of determination, R². Windows bring their own `y`."""
        return super().score(X, self._own_targets(X, y), sample_weight)

    def explain(self, X: Any, target: int = 0) -> Array | list[Array]:
        """Return each sample's part of its series' prediction, in the target's units.

        The parts of a series sum to its prediction, less the intercept.

        Parameters
        ----------
        X : array, list of series, frame or windows
            The series.
        target : int, default 0
            Which target to explain, if there are several.

        Returns
        -------
        ndarray of shape (series, channels, time), or a list of arrays for unequal lengths
        """
        batch = self._check_fitted_batch(X, "features_")
        coef = self._head.coef
        target = checks.count("target", target, least=0, most=len(coef) - 1)
        evidence = room_for_evidence(batch)
        self._explain(batch, coef, np.full(len(batch), target), evidence)
        return evidence

    @property
    def coef_(self) -> Array:
        """The weights of what `features_.transform` returns."""
        self._require_fitted("features_")
        return self._head.coef[0] if self._is_flat else self._head.coef

    @property
    def intercept_(self) -> float | Array:
        """What is added to each prediction."""
        self._require_fitted("features_")
        return float(self._head.intercept[0]) if self._is_flat else self._head.intercept

    @property
    def alpha_(self) -> float | Array:
        """The ridge's penalty, as a share of the features' mean squared length."""
        self._require_fitted("features_")
        return float(self._head.penalties[0]) if self._is_flat else self._head.penalties

    def _check_batch(self, X: Any) -> Batch:
        batch = super()._check_batch(X)
        has_horizon = self._has_horizon if self._is_fitted else batch.has_horizon
        # A horizon counts from the end of a series, which dropping its tail would move.
        return batch.with_tails_held() if has_horizon and interpolates(self.missing) else batch

    def _check_targets(self, batch: Batch, y: Any) -> Array:
        """Return the targets as (series, targets). The first batch sets their number and shape."""
        given = as_targets(self._own_targets(batch, y), len(batch), type(self).__name__)
        targets = given.reshape(len(given), -1)
        if not self._is_fitted:
            self._is_flat = given.ndim == 1
            self._has_horizon = batch.has_horizon
        elif targets.shape[1] != len(self._head.coef):
            raise InputError(
                f"y has {targets.shape[1]} targets, but the model has {len(self._head.coef)}"
            )
        for spread in targets.max(axis=0) / 2 - targets.min(axis=0) / 2:
            if spread > _GREATEST_SPREAD or 0 < spread < 1 / _GREATEST_SPREAD:
                raise InputError(
                    f"a target varies by {spread:.1g} around its middle: give it in units in which "
                    f"that is from {1 / _GREATEST_SPREAD:g} to {_GREATEST_SPREAD:g}"
                )
        return targets

    def _after_load(self) -> None:
        require(len(self._head.coef) == 1 or not self._is_flat, "coef", "have one row")
