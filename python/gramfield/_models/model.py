"""A fitted bank, standardiser and ridge: all that both models do once they are fitted."""

import copy
from typing import Any, Literal

import numpy as np

from .._base import checks, dask
from .._base.arrays import FLOAT32, is_dask
from .._base.batch import Batch, Windowing, interpolates
from .._base.memory import allocate
from .._base.state import Savable
from .._base.types import Array, Missing, Seed
from .._estimators.base import SeriesEstimator
from .._linear.ridge import Solution
from .features import FieldFeatures
from .live import ModelStream

#: Features are computed for prediction about this many at a time, which stay in the cache.
_BLOCK_FEATURES = 1 << 21
_LEAST_BLOCK_SERIES = 16


class FieldModel(Savable, SeriesEstimator):
    """Gives the outputs `features_.transform(X) @ coef_.T + intercept_`, and never changes."""

    n_bands: int | None
    standardize: bool | Literal["auto"]
    missing: Missing
    random_state: Seed
    n_jobs: int | None

    features_: FieldFeatures
    coef_: Array
    intercept_: Any
    novelty_limit_: float
    windowing_: Windowing | None

    def novelty(self, X: Any) -> Array:
        """Return how unlike the training set each series is.

        It is at most 1 for nearly all series of the kind that the model was fitted on, and grows
        with the squared distance of a series' features from the centre of the training set's.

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
    def channel_weights_(self) -> Array:
        """Each channel's share of the squared coefficients, with every output counting equally."""
        self._require_fitted("coef_")
        squares = np.square(self._solution.coef, dtype=np.float64)
        totals = squares.sum(axis=1, keepdims=True)
        shares = squares / np.where(totals > 0, totals, 1)
        return self.features_.bank_.channel_weights(shares.sum(axis=0))

    def stream(
        self,
        hop: int = 1,
        window: int | None = None,
        method: str = "predict",
        max_hold: int | None = None,
        max_gap: int | str | None = None,
    ) -> ModelStream:
        """Return a stream that takes samples as they come, and predicts from the latest window.

        Its `push` takes one sample and its `extend` takes many. The results equal those of
        `method` on the same windows, and `gramfield.save` keeps the stream with its model.

        Parameters
        ----------
        hop : int, default 1
            The samples from one result to the next.
        window : int or None, default None
            The samples in a window. None means the length of the training series.
        method : {"predict", "predict_proba", "decision_function", "novelty"}, default "predict"
            The method that gives each result.
        max_hold : int or None, default None
            The most missing samples in a row for which a channel's last value is held. Past that,
            results are NaN until the gap has left the window. None means a quarter of the window.
        max_gap : int, str or None, default None
            As in `windows`: a longer hole in a frame's clock starts the window afresh.
        """
        self._require_fitted("coef_")
        return ModelStream(
            self, hop=hop, window=window, method=method, max_hold=max_hold, max_gap=max_gap
        )

    @property
    def _solution(self) -> Solution:
        """The coefficients with one row an output, whatever their public shape."""
        return Solution(self.coef_, self.intercept_)

    def _respond(self, X: Any) -> tuple[Array, Array]:
        """Return the outputs of each series, and its novelty."""
        batch = self._check_fitted_batch(X, "coef_")
        bank = self.features_.bank_
        interpolate = interpolates(self.missing)
        threads = checks.threads(self.n_jobs)
        most = max(_LEAST_BLOCK_SERIES, _BLOCK_FEATURES // bank.n_features)
        if len(batch) <= most:
            return self._respond_to(bank.transform(batch, interpolate, threads), threads)

        outputs = np.empty((len(batch), len(self._solution.coef)))
        novelty = np.empty(len(batch))
        buffer = allocate((most, bank.n_features), FLOAT32, "lower n_bands")
        for rows in batch.slices(most):
            block = batch.take(rows)
            pooled = bank.transform(block, interpolate, threads, rows.start, buffer[: len(block)])
            outputs[rows], novelty[rows] = self._respond_to(pooled, threads)
        return outputs, novelty

    def _respond_to(self, pooled: Array, threads: int | None) -> tuple[Array, Array]:
        """`_respond`, for pooled features, which are standardised in place."""
        squared_lengths = self.features_.standardiser_.apply_and_measure(pooled, threads)
        return self._solution.predict(pooled, threads), squared_lengths / self.novelty_limit_

    def _evidence(self, batch: Batch, coef: Array, rows: Array) -> Array | list[Array]:
        """Spread `coef[row] @ features` over the samples of each series, for its own of `rows`."""
        standardiser = self.features_.standardiser_
        return self.features_.bank_.explain(
            batch,
            coef * standardiser.scale,
            rows,
            standardiser.means,
            interpolates(self.missing),
            checks.threads(self.n_jobs),
        )

    def _lazily(self, method: str, X: Any, row_shape: tuple[int, ...], dtype: Any) -> Any:
        """Map a method over a Dask array, with the model as it is now, even if it is refitted."""
        self._require_fitted("coef_")
        self._check_dimensions(X.ndim)
        self._check_channels(X.shape[1] if X.ndim == 3 else 1)
        return dask.map_rows(getattr(copy.copy(self), method), X, row_shape, dtype)
