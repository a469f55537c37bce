"""What the scikit-learn estimators share."""

import functools
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .. import _core
from .._base.arrays import is_dask
from .._base.batch import Batch, Windowing, is_other_rate
from .._base.errors import InputError, option
from .._base.state import Integer, Labels, Optional, Real, State
from .._base.types import Array
from .._tables.inputs import as_batch
from .names import require_same_names

#: What `SeriesEstimator._remember_input` sets.
INPUT_STATE = State(
    n_channels_=Integer("channels", least=1),
    n_features_in_=Optional(Integer(least=1)),
    feature_names_in_=Optional(Labels()),
    channel_names_=Optional(Labels("channels")),
)


class _WindowingKind(State):
    """A `Windowing`, which as plain data is a dict."""

    def to_plain(self, value: Any) -> dict[str, Any]:
        return value._asdict()

    def from_plain(self, value: Any) -> Any:
        return Windowing(**value)


_WINDOWING = _WindowingKind(
    window=Integer(least=1), hop=Integer(least=1), step=Optional(Real()), rate=Optional(Real())
)

#: For a model that keeps `batch.windowing`, so as to cut a new recording in the same way.
WINDOWING_STATE = State(windowing_=Optional(_WINDOWING))

_Method = TypeVar("_Method", bound=Callable[..., Any])

#: The call that is updating each estimator. A lock in the estimator could not be pickled or cloned.
_UPDATES: dict[tuple[int, int], object] = {}


def atomic_fit(method: _Method) -> _Method:
    """Decorate `fit` or `fit_transform`, so that a failure leaves the old model whole.

    The method runs on an unfitted copy of the estimator, which takes its place only at the end.
    """
    return _on_a_draft(method, keep_fitted=False)


def atomic_update(method: _Method) -> _Method:
    """Decorate `partial_fit`: as `atomic_fit`, but the copy starts with what has been learnt.

    The copy is shallow, so the method must replace attributes and never change one in place. Of two
    calls at once, one's batch would be lost, so the later is refused.
    """
    update = _on_a_draft(method, keep_fitted=True)

    @functools.wraps(method)
    def run_alone(self: Any, *arguments: Any, **keywords: Any) -> Any:
        estimator = (os.getpid(), id(self))
        call = object()
        try:
            if _UPDATES.setdefault(estimator, call) is not call:
                raise RuntimeError(
                    f"another thread is in this {type(self).__name__}'s {method.__name__}; guard "
                    "the calls with a lock"
                )
            return update(self, *arguments, **keywords)
        finally:
            if _UPDATES.get(estimator) is call:
                del _UPDATES[estimator]

    return cast(_Method, run_alone)


def _on_a_draft(method: _Method, keep_fitted: bool) -> _Method:
    @functools.wraps(method)
    def run(self: Any, *arguments: Any, **keywords: Any) -> Any:
        draft = object.__new__(type(self))
        draft.__dict__ = {
            name: value
            for name, value in vars(self).items()
            if keep_fitted or not name.endswith("_")
        }
        result = method(draft, *arguments, **keywords)
        # One assignment, which neither Ctrl-C nor another thread can find half done.
        self.__dict__ = vars(draft)
        return self if result is draft else result

    return cast(_Method, run)


class SeriesEstimator(BaseEstimator):
    """An estimator whose input is a batch of series."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = getattr(self, "missing", None) == "interpolate"
        return tags

    def _check_batch(self, X: Any) -> Batch:
        batch = as_batch(X)
        self._check_dimensions(len(batch.shape) + 1)
        return batch

    def _own_targets(self, X: Any, y: Any) -> Any:
        """Return `y`, or in its absence the labels that windows or a table bring with them."""
        if y is not None or is_dask(X):
            return y
        # The caller checks the series when it fits or predicts.
        return as_batch(X, single_points=True).y

    def _check_dimensions(self, ndim: int) -> None:
        if ndim not in (2, 3):
            raise InputError(
                f"{type(self).__name__} takes a batch, (series, time) or (series, channels, time), "
                f"but got a {ndim}D array. Reshape your data: one series x is x[None]"
            )

    def _remember_input(self, batch: Batch) -> None:
        self.n_channels_ = batch.channels
        known = {
            "n_features_in_": batch.length,
            "feature_names_in_": _as_names(batch.column_names),
            "channel_names_": _as_names(batch.channel_names),
        }
        for attribute, value in known.items():
            if value is None:
                self.__dict__.pop(attribute, None)
            else:
                setattr(self, attribute, value)

    def _require_fitted(self, attribute: str) -> None:
        if attribute not in vars(self):
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet: call fit first")

    def _check_fitted_batch(self, X: Any, attribute: str) -> Batch:
        self._require_fitted(attribute)
        batch = self._check_batch(X)
        if batch.channels != self.n_channels_ and batch.length == self.n_channels_ > 1:
            raise InputError(
                f"X has {batch.channels} channels of {batch.length} points, but "
                f"{type(self).__name__} was fitted on {self.n_channels_} channels. Time must be "
                "the last axis: if X is (series, time, channels), pass X.transpose(0, 2, 1)"
            )
        self._check_channels(batch.channels)
        self._check_names(batch)
        self._check_rate(batch)
        return batch

    def _check_rate(self, batch: Batch) -> None:
        """Filters are measured in samples, so at another rate the results mean little."""
        fitted = vars(self).get("windowing_")
        given = batch.windowing
        if fitted is not None and given is not None and is_other_rate(given.step, fitted.step):
            raise InputError(
                f"the windows' samples are {given.step:g} s apart, but {type(self).__name__} was "
                f"fitted on samples {fitted.step:g} s apart; cut them with "
                f"{option('rate', 1 / fitted.step)}, or with {option('time', None)} to ignore "
                "their clock",
                option="rate",
            )

    def _check_channels(self, channels: int) -> None:
        """Refuse another number of channels than `fit` saw, if it saw any."""
        fitted = vars(self).get("n_channels_", channels)
        if channels != fitted:
            raise InputError(
                f"X has {channels} channels, but {type(self).__name__} was fitted on {fitted}; "
                "the shape is (series, channels, time)"
            )

    def _check_names(self, batch: Batch) -> None:
        """Refuse other names than `fit` saw. Input without names is taken by position."""
        state = vars(self)
        if batch.column_names is not None and "feature_names_in_" in state:
            require_same_names("feature", state["feature_names_in_"], batch.column_names)
        if batch.channel_names is not None and "channel_names_" in state:
            require_same_names("channel", state["channel_names_"], batch.channel_names)


def _as_names(names: tuple[str, ...] | None) -> Array | None:
    return None if names is None else np.array(names, object)


def check_values(batch: Batch, interpolate: bool, threads: int | None) -> None:
    """Refuse a bad value now, while its series still has the caller's number."""
    for rows in batch.slices():
        _core.channel_extents(batch.block(rows, interpolate), threads)
