"""What the classifier and the regressor share: their input, their parts and their outputs."""

import copy
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import checks, dask
from .._base.arrays import FLOAT32, is_dask
from .._base.batch import Batch, Windowing, interpolates
from .._base.errors import bad_option
from .._base.memory import allocate
from .._base.state import Nested, Part, Savable, State
from .._base.types import Array, Missing, Seed
from .._estimators.arguments import as_groups, as_sample_weights, refuse_channels_last
from .._estimators.base import INPUT_STATE, WINDOWING_STATE, SeriesEstimator, check_values
from .._linear.head import Head
from .._signals.model_stream import StreamMixin
from .examples import Examples
from .features import FieldFeatures
from .fitting import Fit
from .history import History
from .learner import Learner
from .novelty import Familiarity
from .settings import Settings

#: Features are computed for prediction about this many at a time, which stay in the cache.
_BLOCK_FEATURES = 1 << 21

#: What both models save.
MODEL_STATE = (
    INPUT_STATE
    | WINDOWING_STATE
    | State(
        features_=Nested("FieldFeatures", shared=("features", "channels")),
        _head=Part(Head, "features", "classes"),
        _familiarity=Part(Familiarity, "channels"),
        _history=Part(History, "classes", "channels"),
    )
)


class FieldModel(StreamMixin, Savable, SeriesEstimator):
    """A linear head on `FieldFeatures`. A subclass turns its own targets into `Examples`."""

    half_life: float | None
    channels_first: bool
    missing: Missing
    random_state: Seed
    n_jobs: int | None
    verbose: bool | None

    features_: FieldFeatures
    windowing_: Windowing | None
    _head: Head
    _familiarity: Familiarity
    _history: History

    def novelty(self, X: Any) -> Array:
        """Return how unlike the training set each series is.

        It is at most 1 for nearly all series of the kind that the model was fitted on. It grows
        with the squared distance of a series' features from the centre of the training set's,
        or with that of any channel's level, size or roughness, whether it is read or not.

        Parameters
        ----------
        X : array, list of series, frame, windows or Dask array
            The series. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (series,)
        """
        if is_dask(X):
            return self._lazily("novelty", X, (), np.float64)
        _, novelty = self._respond(X)
        return novelty

    @property
    def view_weights_(self) -> dict[str, float]:
        """How much each view counts."""
        self._require_fitted("features_")
        return self.features_.view_weights_

    @property
    def channel_weights_(self) -> Array:
        """Each channel's share of the squared coefficients, with every output counting equally."""
        self._require_fitted("features_")
        squares = np.square(self._head.coef, dtype=np.float64)
        totals = squares.sum(axis=1, keepdims=True)
        shares = squares / np.where(totals > 0, totals, 1)
        return self.features_._views.channel_shares(shares.sum(axis=0), self.n_channels_)

    @property
    def novelty_limit_(self) -> float:
        """The squared length of a series' features at which its `novelty` is 1."""
        self._require_fitted("features_")
        return self._familiarity.limit

    @property
    def n_samples_seen_(self) -> int:
        """The number of series that the model has learnt from."""
        self._require_fitted("features_")
        return self._history.n_seen

    @property
    def _is_fitted(self) -> bool:
        return "features_" in vars(self)

    # Learning

    def _training_batch(self, X: Any) -> Batch:
        """Check the input of `fit` or `partial_fit`, and if it is the first, remember its form."""
        X = dask.stored(X)
        if self._is_fitted:
            return self._check_fitted_batch(X, "features_")
        batch = self._check_batch(X)
        if not checks.flag("channels_first", self.channels_first):
            refuse_channels_last(batch)
        self._remember_input(batch)
        self.windowing_ = batch.windowing
        return batch

    def _examples(self, batch: Batch, targets: Array, sample_weight: Any, groups: Any) -> Examples:
        """Check the values, the weights and the groups, and leave out the series of no weight."""
        weights = as_sample_weights(sample_weight, len(batch))
        groups = as_groups(batch.groups if groups is None else groups, len(batch))
        check_values(batch, interpolates(self.missing), checks.threads(self.n_jobs))
        examples = Examples(batch, targets, weights, groups)
        return examples if weights.all() else examples.take(np.flatnonzero(weights))

    def _learner(self, class_factors: Callable[[Array], Array] = np.ones_like) -> Learner:
        decay_rate = 0.0
        if self.half_life is not None:
            half_life = checks.real("half_life", self.half_life)
            if not half_life >= 1:
                raise bad_option("half_life", f"must be None or at least 1 series, got {half_life}")
            decay_rate = math.log(2) / half_life
        return Learner(
            Settings.of(self), class_factors, decay_rate, self.random_state, self.verbose
        )

    def _fit(self, learner: Learner, examples: Examples, n_classes: int) -> None:
        self._history = History.of_fit(examples, n_classes)
        self._keep(learner.fit(examples, self._history))

    def _update(self, learner: Learner, examples: Examples) -> None:
        fit = self._snapshot() if self._is_fitted else None
        fit, self._history = learner.update(fit, self._history, examples)
        self._keep(fit)

    def _keep(self, fit: Fit) -> None:
        self._head = fit.head
        self._familiarity = fit.familiarity
        if self._is_fitted and fit.views is self.features_._views:
            return
        features = FieldFeatures()
        features.set_params(**{name: getattr(self, name) for name in features.get_params()})
        features._views = fit.views
        # Remembered series have no names, so the transformer takes those that the model knows.
        known = {name: value for name, value in vars(self).items() if name in INPUT_STATE.kinds}
        features.__dict__.update(known)
        self.features_ = features

    # Predicting

    def _snapshot(self) -> Fit:
        """Return parts that belong together, even while another thread is in `partial_fit`."""
        state = vars(self)
        return Fit(state["features_"]._views, state["_head"], state["_familiarity"])

    def _respond(self, X: Any) -> tuple[Array, Array]:
        """Return the outputs of each series, and its novelty."""
        batch = self._check_fitted_batch(X, "features_")
        views, head, familiarity = self._snapshot()
        interpolate = interpolates(self.missing)
        threads = checks.threads(self.n_jobs)
        most = min(len(batch), max(16, _BLOCK_FEATURES // views.n_features))
        outputs = np.empty((len(batch), len(head.coef)))
        novelty = np.empty(len(batch))
        buffer = allocate((most, views.n_features), FLOAT32, "lower n_bands")
        for rows in batch.slices(most):
            block = batch.block(rows, interpolate)
            features = buffer[: len(novelty[rows])]
            squared_lengths = views.write(block, features, threads)
            outputs[rows] = head.predict(features, threads)
            novelty[rows] = familiarity.novelty(block, squared_lengths, threads)
        return outputs, novelty

    def _explain(
        self, batch: Batch, coef: Array, rows: Array, evidence: Array | list[Array]
    ) -> None:
        """Spread `coef[row] @ features` over the samples of each series, for its own of `rows`."""
        threads = checks.threads(self.n_jobs)
        views = self.features_._views
        views.explain(batch, coef, rows, evidence, interpolates(self.missing), threads)

    def _lazily(self, method: str, X: Any, row_shape: tuple[int, ...], dtype: Any) -> Any:
        """Map a method over a Dask array, with the model as it is now, even if it is refitted."""
        self._require_fitted("features_")
        self._check_dimensions(X.ndim)
        self._check_channels(X.shape[1] if X.ndim == 3 else 1)
        return dask.map_rows(getattr(copy.copy(self), method), X, row_shape, dtype)
