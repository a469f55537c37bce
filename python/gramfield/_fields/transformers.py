"""The image transformers, which take pyts's arguments and more."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from .._base import checks
from .._base.arrays import is_instance
from .._base.types import (
    Array,
    DType,
    Edges,
    Fields,
    ImageSize,
    Learnt,
    Missing,
    Range,
    Scaling,
    Strategy,
    Threshold,
)
from .._estimators.base import SeriesEstimator, check_values, is_learnt, pooled_limits
from .drawing import draw, plan_for


class _ImageTransformer(TransformerMixin, SeriesEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    image_size: ImageSize
    flatten: bool
    missing: Missing
    dtype: DType
    n_jobs: int | None
    #: Whether channels and fields share one axis.
    _stacked = False

    def _options(self) -> dict[str, Any]:
        raise NotImplementedError

    def _learnt(self) -> list[str]:
        return [name for name in ("scaling", "bin_edges") if is_learnt(getattr(self, name, None))]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = bool(self._learnt())
        tags.transformer_tags.preserves_dtype = ["float64", "float32"] if self.dtype is None else []
        return tags

    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the input and the options, and learn those that are ``"dataset"``."""
        learnt, options = self._learnt(), self._options()
        if not learnt and (X is None or is_instance(X, "dask.array", "Array")):
            return self
        batch = self._check_batch(X)
        options |= {name: {"scaling": "series", "bin_edges": None}[name] for name in learnt}
        shape, settings = (*batch.shape, batch.length), (self.missing, self.dtype, self.n_jobs)
        plan = plan_for(shape, batch.dtype, self._stacked, *settings, **options)
        if "scaling" in learnt:
            self.scaling_ = pooled_limits(batch, plan.interpolate, plan.threads)
        if "bin_edges" in learnt:
            whole = batch.block(slice(None), plan.interpolate)
            self.bin_edges_ = np.array(plan.encoder.pooled_edges(whole, plan.threads))
        if not learnt:
            check_values(batch, plan.interpolate, plan.threads)
        self._remember_input(batch)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the images of ``X``."""
        if self._learnt() or is_instance(X, "dask.array", "Array"):
            return self.fit(X).transform(X)
        # Drawing checks everything that fitting would, so the input is read only once.
        if type(X) is np.ndarray and X.ndim in (2, 3) and X.dtype != object:
            images = self._draw(X, X.ndim)
            self.n_channels_, self.n_features_in_ = X.shape[1] if X.ndim == 3 else 1, X.shape[-1]
            return images
        batch = self._check_batch(X)
        images = self._draw(batch, len(batch.shape) + 1)
        self._remember_input(batch)
        return images

    def transform(self, X: Any) -> Array:
        """Return the images of a batch, ``(N, n)`` or ``(N, C, n)``, or of a list of series."""
        if (type(X) is np.ndarray and X.ndim > 1) or is_instance(X, "dask.array", "Array"):
            shape = X.shape
        else:
            X = self._check_batch(X)
            shape = (*X.shape, X.length)
        fitted = vars(self).get("n_features_in_", shape[-1])
        if shape[-1] != fitted and not isinstance(self.image_size, Integral):
            raise ValueError(
                f"X has {shape[-1] or 'varying'} features, but {type(self).__name__} is expecting "
                f"{fitted} features as input. With an integer image_size it takes any length"
            )
        return self._draw(X, len(shape))

    def _draw(self, X: Any, ndim: int) -> Array:
        self._check_dimensions(ndim)
        options = self._options()
        for name in self._learnt():
            self._require_fitted(f"{name}_")
            options[name] = getattr(self, f"{name}_")
        images = draw(X, None, self._stacked, self.missing, self.dtype, self.n_jobs, **options)
        if self.flatten is False or not checks.flag("flatten", self.flatten):
            return images
        return images.reshape(len(images), -1)


class GramianAngularField(_ImageTransformer):
    """Gramian angular fields, ``(N, n)`` to ``(N, S, S)``; replaces the pyts class of this name.

    Parameters
    ----------
    method : {"summation", "s", "difference", "d"}
        Whether to draw :func:`gasf` or :func:`gadf`.
    flatten : bool
        Whether each series' images become one row.
    scaling
        As in :func:`encode`, or "dataset" to learn each channel's limits in ``fit``.
    image_size, sample_range, overlapping, missing, dtype, n_jobs
        As in :func:`encode`.

    Attributes
    ----------
    scaling_ : ndarray of shape (channels, 2)
        The learnt limits, which functions and streams take as ``scaling``.

    Examples
    --------
    >>> GramianAngularField(image_size=16).transform(np.eye(5, 64)).shape
    (5, 16, 16)
    """

    def __init__(
        self,
        image_size: ImageSize = 1.0,
        sample_range: Range | None = (-1, 1),
        method: str = "summation",
        overlapping: bool = False,
        flatten: bool = False,
        *,
        scaling: Scaling | Learnt = "reduced",
        missing: Missing = "raise",
        dtype: DType = None,
        n_jobs: int | None = None,
    ) -> None:
        self.image_size = image_size
        self.sample_range = sample_range
        self.method = method
        self.overlapping = overlapping
        self.flatten = flatten
        self.scaling = scaling
        self.missing = missing
        self.dtype = dtype
        self.n_jobs = n_jobs

    def _options(self) -> dict[str, Any]:
        method = checks.choice("method", self.method, ("summation", "s", "difference", "d"))
        return {
            "fields": "gasf" if method[0] == "s" else "gadf",
            "image_size": self.image_size,
            "overlapping": self.overlapping,
            "sample_range": self.sample_range,
            "scaling": self.scaling,
        }


class MarkovTransitionField(_ImageTransformer):
    """Markov transition fields, ``(N, n)`` to ``(N, S, S)``; replaces the pyts class of this name.

    Parameters
    ----------
    flatten : bool
        Whether each series' images become one row.
    bin_edges
        As in :func:`encode`, or "dataset" to learn each channel's edges in ``fit``.
    image_size, n_bins, strategy, overlapping, missing, dtype, n_jobs
        As in :func:`encode`.

    Attributes
    ----------
    bin_edges_ : ndarray of shape (channels, n_bins - 1)
        The learnt edges, which functions and streams take as ``bin_edges``.

    Examples
    --------
    >>> MarkovTransitionField(n_bins=4, bin_edges="dataset").fit([range(9)]).bin_edges_
    array([[2., 4., 6.]])
    """

    def __init__(
        self,
        image_size: ImageSize = 1.0,
        n_bins: int = 8,
        strategy: Strategy = "quantile",
        overlapping: bool = False,
        flatten: bool = False,
        *,
        bin_edges: Edges | Learnt = None,
        missing: Missing = "raise",
        dtype: DType = None,
        n_jobs: int | None = None,
    ) -> None:
        self.image_size = image_size
        self.n_bins = n_bins
        self.strategy = strategy
        self.overlapping = overlapping
        self.flatten = flatten
        self.bin_edges = bin_edges
        self.missing = missing
        self.dtype = dtype
        self.n_jobs = n_jobs

    def _options(self) -> dict[str, Any]:
        return {
            "fields": "mtf",
            "image_size": self.image_size,
            "overlapping": self.overlapping,
            "n_bins": self.n_bins,
            "strategy": self.strategy,
            "bin_edges": self.bin_edges,
        }


class RecurrencePlot(_ImageTransformer):
    """Recurrence plots, ``(N, n)`` to ``(N, S, S)``; replaces the pyts class of this name.

    Parameters
    ----------
    flatten : bool
        Whether each series' images become one row.
    dimension, time_delay, threshold, percentage, image_size, missing, dtype, n_jobs
        As in :func:`recurrence_plot`.

    Examples
    --------
    >>> RecurrencePlot(dimension=3, threshold="point").transform(np.eye(5, 64)).shape
    (5, 62, 62)
    """

    _joint = False

    def __init__(
        self,
        dimension: int | float = 1,
        time_delay: int | float = 1,
        threshold: Threshold | Sequence[Threshold] = None,
        percentage: float | Sequence[float] = 10,
        flatten: bool = False,
        *,
        image_size: ImageSize = None,
        missing: Missing = "raise",
        dtype: DType = None,
        n_jobs: int | None = None,
    ) -> None:
        self.dimension = dimension
        self.time_delay = time_delay
        self.threshold = threshold
        self.percentage = percentage
        self.flatten = flatten
        self.image_size = image_size
        self.missing = missing
        self.dtype = dtype
        self.n_jobs = n_jobs

    def _options(self) -> dict[str, Any]:
        return {
            "fields": "recurrence",
            "image_size": self.image_size,
            "dimension": self.dimension,
            "time_delay": self.time_delay,
            "threshold": self.threshold,
            "percentage": self.percentage,
            "joint": self._joint,
        }


class JointRecurrencePlot(RecurrencePlot):
    """The product of the channels' recurrence plots, ``(N, C, n)`` to ``(N, S, S)``.

    It replaces the pyts class of this name. The parameters are those of :class:`RecurrencePlot`;
    ``threshold`` and ``percentage`` may be lists with one value a channel.

    Examples
    --------
    >>> JointRecurrencePlot(threshold=[0.5, "distance"]).transform(np.ones((5, 2, 64))).shape
    (5, 64, 64)
    """

    _joint = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


class FieldEncoder(_ImageTransformer):
    """:func:`encode` as a transformer: ``(N, C, n)`` to ``(N, C * F, S, S)``.

    Parameters
    ----------
    scaling, bin_edges
        As in :func:`encode`, or "dataset" to learn them for each channel in ``fit``.
    flatten : bool
        Whether each series' images become one row.
    fields, image_size, sample_range, n_bins, strategy, threshold, overlapping, missing, dtype
        As in :func:`encode`, as is ``n_jobs``.

    Attributes
    ----------
    scaling_, bin_edges_ : ndarray
        What was learnt, one row a channel. Functions and streams take them as options.

    Examples
    --------
    >>> encoder = FieldEncoder(image_size=16, scaling="dataset").fit(np.eye(5, 64))
    >>> encoder.scaling_, encoder.transform(np.ones((3, 100))).shape
    (array([[0., 1.]]), (3, 2, 16, 16))
    """

    _stacked = True

    def __init__(
        self,
        fields: Fields = ("gasf", "mtf"),
        image_size: ImageSize = None,
        *,
        sample_range: Range | None = (-1, 1),
        scaling: Scaling | Learnt = "reduced",
        n_bins: int = 8,
        strategy: Strategy = "quantile",
        bin_edges: Edges | Learnt = None,
        threshold: float | None = None,
        overlapping: bool = False,
        flatten: bool = False,
        missing: Missing = "raise",
        dtype: DType = None,
        n_jobs: int | None = None,
    ) -> None:
        self.fields = fields
        self.image_size = image_size
        self.sample_range = sample_range
        self.scaling = scaling
        self.n_bins = n_bins
        self.strategy = strategy
        self.bin_edges = bin_edges
        self.threshold = threshold
        self.overlapping = overlapping
        self.flatten = flatten
        self.missing = missing
        self.dtype = dtype
        self.n_jobs = n_jobs

    def _options(self) -> dict[str, Any]:
        return {
            "fields": self.fields,
            "image_size": self.image_size,
            "overlapping": self.overlapping,
            "sample_range": self.sample_range,
            "scaling": self.scaling,
            "n_bins": self.n_bins,
            "strategy": self.strategy,
            "bin_edges": self.bin_edges,
            "threshold": self.threshold,
        }
