"""What the scikit-learn estimators share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .. import _core
from .._base.batch import Batch
from .._base.types import Array


class SeriesEstimator(BaseEstimator):
    """An estimator whose input is a batch of series."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = getattr(self, "missing", None) == "interpolate"
        return tags

    def _check_batch(self, X: Any) -> Batch:
        batch = X if isinstance(X, Batch) else Batch(X)
        self._check_dimensions(len(batch.shape) + 1)
        return batch

    def _check_dimensions(self, ndim: int) -> None:
        if ndim not in (2, 3):
            raise ValueError(
                f"{type(self).__name__} takes a batch, (series, time) or (series, channels, time), "
                f"but got a {ndim}D array. Reshape your data: one series x is x[None]"
            )

    def _remember_input(self, batch: Batch) -> None:
        self.n_channels_ = batch.channels
        if batch.length is not None:
            self.n_features_in_ = batch.length
        elif hasattr(self, "n_features_in_"):
            del self.n_features_in_

    def _require_fitted(self, attribute: str) -> None:
        if attribute not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _check_fitted_batch(self, X: Any, attribute: str) -> Batch:
        self._require_fitted(attribute)
        batch = self._check_batch(X)
        if batch.channels != self.n_channels_:
            raise ValueError(
                f"X has {batch.channels} channels, but {type(self).__name__} was fitted on "
                f"{self.n_channels_}; the shape is (series, channels, time)"
            )
        return batch


def is_learnt(option: Any) -> bool:
    """Return whether an option is to be learnt from the training set."""
    return isinstance(option, str) and option == "dataset"


def pooled_limits(batch: Batch, interpolate: bool, threads: int | None) -> Array:
    """Return each channel's least and greatest value, as (channels, 2)."""
    return np.array(_core.pooled_limits(batch.block(slice(None), interpolate), threads))


def check_values(batch: Batch, interpolate: bool, threads: int | None) -> None:
    """Refuse a bad value now, while its series still has the caller's number."""
    for rows in batch.slices():
        _core.pooled_limits(batch.block(rows, interpolate), threads)
