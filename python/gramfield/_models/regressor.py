"""The regressor, on the classifier's bank and ridge."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from .._base import checks
from .._base.arrays import is_dask
from .._base.batch import Batch
from .._base.errors import InputError
from .._base.state import Flag, State, require
from .._base.types import Array, Missing, Seed
from .._estimators.base import atomic_fit, atomic_update
from .._estimators.targets import as_targets
from .._linear.ridge import Solution
from . import learning
from .history import History
from .learner import MODEL_STATE, Learner

#: The coefficients are kept in single precision, which holds them for targets that vary by
#: between this and its inverse.
_GREATEST_SPREAD = 1e30


class FieldRegressor(MultiOutputMixin, RegressorMixin, Learner):
    """Predicts one number or several from a raw series: `FieldFeatures` and a ridge.

    It needs no tuning, and takes channels, gaps and unequal lengths. The targets may have any
    units and offsets, and each gets its own penalty.

    Parameters
    ----------
    n_bands : int or None, default None
        The number of paths along the fields, as in `FieldFeatures`. Time grows with it.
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
        Whether gaps (NaN) are filled and padding is dropped, or are refused.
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

    _STATE = MODEL_STATE | State(_is_flat=Flag())

    #: Whether `y` had one dimension. The fitted attributes and the predictions then lose an axis.
    _is_flat: bool

    def __init__(
        self,
        n_bands: int | None = None,
        *,
        standardize: bool | Literal["auto"] = "auto",
        half_life: float | None = None,
        channels_first: bool = False,
        missing: Missing = "interpolate",
        random_state: Seed = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.n_bands = n_bands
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
        self._fit(self._examples(batch, targets, sample_weight, groups))
        return self

    @atomic_update
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, of any size.

        The model keeps a sample of up to 1,024 of the series that it is given in this way, and
        saves them with itself.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        """
        batch = self._training_batch(X)
        targets = self._check_targets(batch, y)
        if "coef_" not in vars(self):
            self._history = History.empty(n_strata=1)
        self._partial_fit(self._examples(batch, targets, sample_weight, None))
        return self

    def predict(self, X: Any) -> Array:
        """Return the targets of each series, in the shape of `y`. Dask gives a lazy result."""
        self._require_fitted("coef_")
        if is_dask(X):
            return self._lazily("predict", X, np.shape(self.intercept_), np.float64)
        outputs, _ = self._respond(X)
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
        batch = self._check_fitted_batch(X, "coef_")
        coef = self._solution.coef
        target = checks.count("target", target, least=0, most=len(coef) - 1)
        return self._evidence(batch, coef, np.full(len(batch), target))

    @property
    def alpha_(self) -> float | Array:
        self._require_fitted("coef_")
        return float(self._penalties[0]) if self._is_flat else self._penalties

    @property
    def _solution(self) -> Solution:
        if self._is_flat:
            return Solution(self.coef_[None], np.array([self.intercept_]))
        return Solution(self.coef_, self.intercept_)

    def _keep_solution(self, solution: Solution) -> None:
        if self._is_flat:
            self.coef_ = solution.coef[0]
            self.intercept_ = float(solution.intercept[0])
        else:
            super()._keep_solution(solution)

    def _task(self, targets: Array) -> learning.Task:
        return learning.Task(1, targets.shape[1], np.asarray, is_regression=True)

    def _check_targets(self, batch: Batch, y: Any) -> Array:
        """Return the targets as (series, targets). The first batch sets their number and shape."""
        given = as_targets(self._own_targets(batch, y), len(batch), type(self).__name__)
        targets = given.reshape(len(given), -1)
        if "coef_" not in vars(self):
            self._is_flat = given.ndim == 1
        elif targets.shape[1] != len(self._penalties):
            raise InputError(
                f"y has {targets.shape[1]} targets, but the model has {len(self._penalties)}"
            )
        for spread in targets.max(axis=0) / 2 - targets.min(axis=0) / 2:
            if spread > _GREATEST_SPREAD or 0 < spread < 1 / _GREATEST_SPREAD:
                raise InputError(
                    f"a target varies by {spread:.1g} around its middle: give it in units in which "
                    f"that is from {1 / _GREATEST_SPREAD:g} to {_GREATEST_SPREAD:g}"
                )
        return targets

    def _saved_state(self) -> dict[str, Any]:
        state = super()._saved_state()
        if "coef_" in state:
            state["coef_"], state["intercept_"] = self._solution
        return state

    def _after_load(self) -> None:
        super()._after_load()
        require(len(self.coef_) == 1 or not self._is_flat, "coef_", "have one row")
        self._keep_solution(Solution(self.coef_, self.intercept_))
