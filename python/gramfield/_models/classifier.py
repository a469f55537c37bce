"""The classifier that we recommend."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import ClassifierMixin

from .._base import labels
from .._base.arrays import is_dask
from .._base.errors import InputError, option
from .._base.state import ArrayOf, Flag, Labels, Real, State, require
from .._base.types import Array, Missing, Seed
from .._estimators.arguments import accuracy
from .._estimators.base import atomic_fit, atomic_update
from .._linear import calibration
from .._linear.decisions import one_for_each_class, targets_of
from .history import History
from .model import MODEL_STATE, FieldModel
from .novelty import warn_of_far_series
from .views import room_for_evidence

#: Beyond a novelty of 1, the scores under the softmax are multiplied by `novelty ** -_FADE_RATE`.
_FADE_RATE = 3.0

#: A class of no weight gets this, so that a batch of it alone still has weights to compare.
_LEAST_FACTOR = 1e-12


class FieldClassifier(ClassifierMixin, FieldModel):
    """A fast and accurate classifier of raw series: a linear head on `FieldFeatures`.

    It needs no tuning, and takes channels, gaps and unequal lengths. Its probabilities are
    calibrated, and fall toward equal shares for series unlike those that it was fitted on.

    Parameters
    ----------
    n_bands : int or None, default None
        The number of paths along the fields, as in `FieldFeatures`. Time grows with it.
    views : "auto" or tuple of str, default "auto"
        What is read of a series: its "fields", its "spectrum", and its latest values and moments,
        which are "linear". "auto" reads those that validate well. Named views are all read.
    channels : {"auto", "all"}, default "auto"
        "auto" leaves out channels if the model validates better without them.
    class_weight : "balanced", dict or None, default None
        What an example of each class counts for. "balanced" makes the classes count equally. The
        probabilities then describe the weighted classes.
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
    classes_ : ndarray of shape (classes,)
        The labels, in the order of the columns of `predict_proba`.
    class_shares_ : ndarray of shape (classes,)
        Each class's share of the training set's weight.
    coef_ : ndarray of shape (classes, features), or (1, features) for two classes
        The weights of what `features_.transform` returns.
    intercept_ : ndarray of shape (classes,), or (1,) for two classes
        What is added to each decision.
    alpha_ : float
        The ridge's penalty, as a share of the features' mean squared length.
    inverse_temperature_ : float
        What the decisions are multiplied by before the softmax.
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
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(90, random_state=0)
    >>> model = gf.FieldClassifier(random_state=0).fit(X[:30], y[:30])
    >>> model.score(X[30:], y[30:]) > 0.95
    True
    >>> bool(model.novelty(X[30:] + 100).min() > 1)
    True
    """

    _STATE = (
        State(classes_=Labels("classes"), class_shares_=ArrayOf(np.float64, "classes"))
        | MODEL_STATE
        | State(_fade_rate=Real(), _takes_new_classes=Flag())
    )

    classes_: Array

    def __init__(
        self,
        n_bands: int | None = None,
        *,
        views: Literal["auto"] | Sequence[str] = "auto",
        channels: Literal["auto", "all"] = "auto",
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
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
        self.class_weight = class_weight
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
        y : array of shape (series,)
            The labels, of any type. Windows bring their own.
        sample_weight : array of shape (series,), optional
            What each series counts for. Only the ratios matter, and a weight of 0 leaves it out.
        groups : array of shape (series,), optional
            The subject or recording of each series. Windows bring their own. The model is then
            tuned on whole groups that it has not seen, and otherwise on contiguous blocks.
        """
        batch = self._training_batch(X)
        y = self._own_targets(batch, y)
        self.classes_, indices = labels.encode_labels(y, len(batch), type(self).__name__)
        self._takes_new_classes = False
        self._fade_rate = _FADE_RATE
        examples = self._examples(batch, indices, sample_weight, groups)
        self._fit(self._learner(self._class_factors), examples, len(self.classes_))
        self._keep_shares()
        return self

    @atomic_update
    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn from one more batch, of any size and of any of the classes.

        The model keeps a sample of up to 1,024 of the series that it is given in this way, and
        saves them with itself. A call is refused while another thread is in one.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`.
        classes : array, optional
            Labels that may come, now or later. Once they have been given, or after `fit`, any
            other label is refused until `classes` names it. Otherwise each is added when it comes.
        """
        batch = self._training_batch(X)
        given = labels.as_labels(self._own_targets(batch, y), len(batch), type(self).__name__)
        present, indices = labels.find_classes(given)
        if not self._is_fitted:
            self._takes_new_classes = True
            self._fade_rate = _FADE_RATE
        if classes is not None:
            self._add_classes(labels.find_classes(labels.label_array(classes))[0])
            self._takes_new_classes = False
        if self._takes_new_classes:
            self._add_classes(present)
        indices = self._indices_of(present)[indices]
        examples = self._examples(batch, indices, sample_weight, None)
        self._update(self._learner(self._class_factors), examples)
        self._keep_shares()
        return self

    def predict(self, X: Any) -> Array:
        """Return the label of each series' highest decision. A Dask array gives a lazy result.

        A `NoveltyWarning` counts the series that are far from the training set, if any are.
        """
        self._require_fitted("features_")
        if is_dask(X):
            return self._lazily("predict", X, (), self.classes_.dtype)
        decisions, novelty = self._respond(X)
        warn_of_far_series(novelty)
        return self.classes_[self._winners(decisions)]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the share of series whose label is predicted. Windows bring their own `y`."""
        return accuracy(self.predict(X), self._own_targets(X, y), sample_weight, self)

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, as (series, classes). A Dask array gives a lazy result.

        They are calibrated on training series that were left out. Where `novelty` is over 1, they
        fall toward equal shares, and keep their order.
        """
        self._require_fitted("features_")
        if is_dask(X):
            return self._lazily("predict_proba", X, self.classes_.shape, np.float64)
        decisions, novelty = self._respond(X)
        scores = self._head.inverse_temperature * one_for_each_class(decisions, len(self.classes_))
        trust = np.maximum(novelty, 1) ** -self._fade_rate
        # Some trust always remains, or rounding would make the probabilities equal.
        least = 1e-6 / np.maximum(np.ptp(scores, axis=1), 1e-6)
        return calibration.softmax(scores * np.maximum(trust, least)[:, None], 1.0)

    def decision_function(self, X: Any) -> Array:
        """Return each class's score, or for two classes one that is positive for the second.

        It is `features_.transform(X) @ coef_.T + intercept_`, which takes no account of novelty. A
        Dask array gives a lazy result.
        """
        self._require_fitted("features_")
        is_binary = len(self.classes_) == 2
        if is_dask(X):
            row_shape = () if is_binary else self.classes_.shape
            return self._lazily("decision_function", X, row_shape, np.float64)
        decisions, _ = self._respond(X)
        return decisions[:, 0] if is_binary else decisions

    def explain(self, X: Any, label: Any = None) -> Array | list[Array]:
        """Return each sample's evidence for its series' predicted class.

        The evidence of a series sums to that class's decision, less its intercept. A positive
        value speaks for the class, and a negative one against it.

        Parameters
        ----------
        X : array, list of series, frame or windows
            The series.
        label : optional
            A class to give the evidence for, in place of the predicted ones.

        Returns
        -------
        ndarray of shape (series, channels, time), or a list of arrays for unequal lengths
        """
        batch = self._check_fitted_batch(X, "features_")
        evidence = room_for_evidence(batch)
        if label is None:
            indices = self._winners(self._respond(batch)[0])
        elif label in labels.as_list(self.classes_):
            indices = np.full(len(batch), labels.as_list(self.classes_).index(label))
        else:
            raise InputError(f"the label {label!r} is not one of the model's classes_")
        coef = one_for_each_class(self._head.coef.T, len(self.classes_)).T
        self._explain(batch, coef, indices, evidence)
        return evidence

    @property
    def coef_(self) -> Array:
        """The weights of what `features_.transform` returns."""
        self._require_fitted("features_")
        return self._head.coef

    @property
    def intercept_(self) -> Array:
        """What is added to each decision."""
        self._require_fitted("features_")
        return self._head.intercept

    @property
    def alpha_(self) -> float:
        """The ridge's penalty, as a share of the features' mean squared length."""
        self._require_fitted("features_")
        return float(self._head.penalties[0])

    @property
    def inverse_temperature_(self) -> float:
        """What the decisions are multiplied by before the softmax."""
        self._require_fitted("features_")
        return self._head.inverse_temperature

    def _winners(self, decisions: Array) -> Array:
        return one_for_each_class(decisions, len(self.classes_)).argmax(axis=1)

    def _class_factors(self, totals: Array) -> Array:
        factors = labels.class_weights(self.class_weight, self.classes_, totals)
        return np.maximum(factors, _LEAST_FACTOR)

    def _keep_shares(self) -> None:
        weights = self._history.totals * self._class_factors(self._history.totals)
        self.class_shares_ = weights / weights.sum()

    def _add_classes(self, classes: Array) -> None:
        """Make room for any of `classes` that are new. No series so far has been of them."""
        if not self._is_fitted:
            self.classes_ = classes
            self._history = History.empty(len(classes))
            return
        merged, positions = labels.distinct(labels.join_labels(self.classes_, classes))
        if len(merged) == len(self.classes_):
            return
        old = positions[: len(self.classes_)]
        self.classes_ = merged
        self._head = self._head.with_classes(old, len(merged))
        self._history = self._history.with_classes(old, len(merged))

    def _indices_of(self, classes: Array) -> Array:
        known = {label: index for index, label in enumerate(labels.as_list(self.classes_))}
        unknown = [label for label in labels.as_list(classes) if label not in known]
        if unknown:
            raise InputError(
                f"y has the label {unknown[0]!r}, which is not one of the model's classes. To add "
                f"it, name it in {option('classes')}",
                option="classes",
            )
        return np.array([known[label] for label in labels.as_list(classes)])

    def _after_load(self) -> None:
        n_outputs = len(targets_of(len(self.classes_)))
        require(len(self._head.coef) == n_outputs, "coef", f"have {n_outputs} rows")
