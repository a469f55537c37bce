"""The image transformers, which take pyts's arguments and more."""

import copy
import itertools
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.metaestimators import available_if

from .._base import checks
from .._base.arrays import is_dask, is_instance
from .._base.dask import as_lazy_batch
from .._base.errors import InputError
from .._base.state import ArrayOf, Optional, Savable, State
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
from .._estimators.base import INPUT_STATE, SeriesEstimator, atomic_fit, check_values
from .drawing import check_drawing, draw
from .options import DEFAULT, ImageOptions, image_options, is_learnt
from .pooled import learn_edges, learn_limits

#: pyts's names for the two Gramian fields.
_METHODS = {"summation": "gasf", "s": "gasf", "difference": "gadf", "d": "gadf"}

#: The options that can be "dataset". What is learnt is kept under the name with an underscore.
#: Until then, these values stand in for it while the other options are checked.
_STAND_INS = {"scaling": (0, 1), "bin_edges": None}


class _Flattener(TransformerMixin):
    """Holds the step that scikit-learn wraps for `set_output`.

    Its wrapper takes nearly as long as drawing a small image, so only flat results pass through it.
    """

    def transform(self, X: Any, images: Array) -> Array:
        return images.reshape(len(images), -1)


class ImageTransformer(Savable, _Flattener, SeriesEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The base of the image transformers. A subclass holds its options and gives them back."""

    _STATE = INPUT_STATE | State(
        scaling_=Optional(ArrayOf(np.float64, "channels", 2)),
        bin_edges_=Optional(ArrayOf(np.float64, "channels", None)),
    )

    #: Whether channels and fields share one axis.
    _stacked = False

    image_size: ImageSize
    flatten: bool
    missing: Missing
    dtype: DType
    n_jobs: int | None

    def _given_options(self) -> dict[str, Any]:
        """Return the arguments of `ImageOptions`, of which some may be "dataset"."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = bool(self._learnt_options())
        tags.transformer_tags.preserves_dtype = ["float64", "float32"] if self.dtype is None else []
        return tags

    def _learnt_options(self) -> list[str]:
        given = vars(self)
        return [name for name in _STAND_INS if name in given and is_learnt(given[name])]

    def _options(self, learnt: list[str]) -> ImageOptions:
        given = self._given_options()
        for name in learnt:
            self._require_fitted(f"{name}_")
            given[name] = getattr(self, f"{name}_")
        return image_options(**given)

    @atomic_fit
    def fit(self, X: Any = None, y: Any = None) -> Self:
        """Check the input and the options, and learn the options that are `"dataset"`.

        `X` is as for `transform`, and may be None if nothing is to be learnt. `y` is ignored.
        """
        learnt = self._learnt_options()
        stand_ins = {name: _STAND_INS[name] for name in learnt}
        options = image_options(**self._given_options() | stand_ins)
        if X is None and not learnt:
            return self
        if is_dask(X):
            source = as_lazy_batch(X)
            # Zeros that take no memory stand in for the values, of which only the shape is needed.
            batch = self._check_batch(np.broadcast_to(np.zeros((), source.dtype), source.shape))
        else:
            source = batch = self._check_batch(X)

        shape = (*batch.shape, batch.length)
        drawing = check_drawing(
            shape, batch.dtype, options, self._stacked, self.missing, self.dtype, self.n_jobs
        )
        if "scaling" in learnt:
            self.scaling_ = learn_limits(source, drawing.interpolate, drawing.threads)
        if "bin_edges" in learnt:
            self.bin_edges_ = learn_edges(
                source, drawing.encoder, drawing.interpolate, drawing.threads
            )
        if not learnt and source is batch:
            check_values(batch, drawing.interpolate, drawing.threads)
        self._remember_input(batch)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return the images of `X`. `y` is ignored."""
        if self._learnt_options() or is_dask(X):
            return self.fit(X).transform(X)
        # Drawing checks everything that fitting would, so the input is read only once.
        if _is_plain_batch(X):
            images = self._draw(X, [])
            self._remember_plain_input(X)
        else:
            batch = self._check_batch(X)
            images = self._draw(batch, [])
            self._remember_input(batch)
        return images if self.flatten is False else self._flatten(X, images)

    def _remember_plain_input(self, X: Array) -> None:
        """Do as `_remember_input`, without a `Batch`, which takes as long as a small image."""
        fitted = self.__dict__
        fitted.pop("feature_names_in_", None)
        fitted.pop("channel_names_", None)
        fitted.update(n_channels_=_channels_in(X.shape), n_features_in_=X.shape[-1])

    def transform(self, X: Any) -> Array:  # type: ignore[override]
        """Return the images of a batch.

        `X` is an array `(N, n)` or `(N, C, n)`, a list or a frame of series, or windows. A Dask
        array gives a lazy result.
        """
        learnt = self._learnt_options()
        if self.flatten and not learnt and "n_channels_" not in vars(self):
            # The names of flat pixels follow from the input's shape, which only a fit records.
            return copy.copy(self).fit_transform(X)
        if _is_plain_batch(X):
            source = X
            shape = X.shape
        elif is_dask(X):
            self._check_dimensions(X.ndim)
            source = as_lazy_batch(X)
            shape = source.shape
        else:
            source = self._check_batch(X)
            shape = (*source.shape, source.length)
            self._check_names(source)
        self._check_length(shape[-1])
        if learnt or self.flatten:
            self._check_channels(_channels_in(shape))
        images = self._draw(source, learnt)
        return images if self.flatten is False else self._flatten(X, images)

    def _check_length(self, length: int | None) -> None:
        fitted = vars(self).get("n_features_in_", length)
        if length != fitted and not isinstance(self.image_size, Integral):
            raise InputError(
                f"X has {length or 'varying'} features, but {type(self).__name__} is expecting "
                f"{fitted} features as input. With an integer image_size it takes any length"
            )

    def _draw(self, source: Any, learnt: list[str]) -> Array:
        options = self._options(learnt)
        return draw(source, options, self._stacked, self.missing, self.dtype, None, self.n_jobs)

    def _flatten(self, X: Any, images: Array) -> Array:
        if not checks.flag("flatten", self.flatten):
            return images
        # Pandas output takes the index of X, but a long frame has a row for every sample.
        is_long_frame = is_instance(X, "pandas", "DataFrame") and len(X) != len(images)
        return _Flattener.transform(self, None if is_long_frame else X, images)

    @available_if(lambda transformer: transformer.flatten)  # type: ignore[untyped-decorator]
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the flattened pixels, such as `gasf_0_5` for row 0 and column 5.

        With several channels, each name starts with the channel's name, or else `channel0` and so
        on. `input_features` is only checked against the columns that `fit` saw.
        """
        self._require_fitted("n_channels_")
        if input_features is not None:
            self._check_input_features(input_features)
        options = self._options(self._learnt_options())
        side = options.encoder(vars(self).get("n_features_in_"), self.n_channels_).side
        prefixes = [""] if options.joint else self._channel_prefixes()
        pixels = itertools.product(prefixes, options.fields, range(side), range(side))
        names = [f"{prefix}{field}_{row}_{column}" for prefix, field, row, column in pixels]
        return np.array(names, object)

    def _channel_prefixes(self) -> list[str]:
        if self.n_channels_ == 1:
            return [""]
        numbered = [f"channel{channel}" for channel in range(self.n_channels_)]
        return [f"{name}_" for name in vars(self).get("channel_names_", numbered)]

    def _check_input_features(self, names: Any) -> None:
        fitted = vars(self)
        if not np.array_equal(fitted.get("feature_names_in_", names), names):
            raise InputError("input_features is not equal to feature_names_in_")
        if len(names) != fitted.get("n_features_in_", len(names)):
            raise InputError(
                "input_features should have length equal to the number of features "
                f"({self.n_features_in_}), got {len(names)}"
            )


def _is_plain_batch(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim in (2, 3) and X.dtype.kind != "O"


def _channels_in(shape: tuple[Any, ...]) -> int:
    return shape[1] if len(shape) == 3 else 1


class GramianAngularField(ImageTransformer):
    """Gramian angular fields, `(N, n)` to `(N, S, S)`; replaces the pyts class of this name.

    Parameters
    ----------
    method : {"summation", "s", "difference", "d"}
        Whether to draw `gasf` or `gadf`.
    flatten : bool
        Whether each series' images become one row. Only then is `set_output` available.
    scaling
        As in `encode`, or "dataset" to learn each channel's limits in `fit`.
    image_size, sample_range, overlapping, missing, dtype, n_jobs
        As in `encode`.

    Attributes
    ----------
    scaling_ : ndarray of shape (channels, 2)
        The learnt limits, which functions and streams take as `scaling`.
    n_channels_, n_features_in_ : int
        The number of channels that `fit` saw, and their length if it was always the same.
    channel_names_, feature_names_in_ : ndarray of str
        The names of the channels, and of a frame's columns, if `fit` saw any.

    Examples
    --------
    >>> import gramfield as gf
    >>> import numpy as np
    >>> gf.GramianAngularField(image_size=16).transform(np.eye(5, 64)).shape
    (5, 16, 16)
    """

    def __init__(
        self,
        image_size: ImageSize = 1.0,
        sample_range: Range | None = DEFAULT.sample_range,
        method: str = "summation",
        overlapping: bool = DEFAULT.overlapping,
        flatten: bool = False,
        *,
        scaling: Scaling | Learnt = DEFAULT.scaling,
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

    def _given_options(self) -> dict[str, Any]:
        method = checks.choice("method", self.method, tuple(_METHODS))
        return {
            "fields": _METHODS[method],
            "image_size": self.image_size,
            "overlapping": self.overlapping,
            "sample_range": self.sample_range,
            "scaling": self.scaling,
        }


class MarkovTransitionField(ImageTransformer):
    """Markov transition fields, `(N, n)` to `(N, S, S)`; replaces the pyts class of this name.

    Parameters
    ----------
    flatten : bool
        Whether each series' images become one row. Only then is `set_output` available.
    bin_edges
        As in `encode`, or "dataset" to learn each channel's edges in `fit`.
    image_size, n_bins, strategy, overlapping, missing, dtype, n_jobs
        As in `encode`.

    Attributes
    ----------
    bin_edges_ : ndarray of shape (channels, n_bins - 1)
        The learnt edges, which functions and streams take as `bin_edges`.
    n_channels_, n_features_in_ : int
        The number of channels that `fit` saw, and their length if it was always the same.
    channel_names_, feature_names_in_ : ndarray of str
        The names of the channels, and of a frame's columns, if `fit` saw any.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.MarkovTransitionField(n_bins=4, bin_edges="dataset").fit([range(9)]).bin_edges_
    array([[2., 4., 6.]])
    """

    def __init__(
        self,
        image_size: ImageSize = 1.0,
        n_bins: int = DEFAULT.n_bins,
        strategy: Strategy = DEFAULT.strategy,
        overlapping: bool = DEFAULT.overlapping,
        flatten: bool = False,
        *,
        bin_edges: Edges | Learnt = DEFAULT.bin_edges,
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

    def _given_options(self) -> dict[str, Any]:
        return {
            "fields": "mtf",
            "image_size": self.image_size,
            "overlapping": self.overlapping,
            "n_bins": self.n_bins,
            "strategy": self.strategy,
            "bin_edges": self.bin_edges,
        }


class RecurrencePlot(ImageTransformer):
    """Recurrence plots, `(N, n)` to `(N, S, S)`; replaces the pyts class of this name.

    Parameters
    ----------
    flatten : bool
        Whether each series' images become one row. Only then is `set_output` available.
    dimension, time_delay, threshold, percentage, image_size, missing, dtype, n_jobs
        As in `recurrence_plot`.

    Attributes
    ----------
    n_channels_, n_features_in_ : int
        The number of channels that `fit` saw, and their length if it was always the same.
    channel_names_, feature_names_in_ : ndarray of str
        The names of the channels, and of a frame's columns, if `fit` saw any.

    Examples
    --------
    >>> import gramfield as gf
    >>> import numpy as np
    >>> gf.RecurrencePlot(dimension=3, threshold="point").transform(np.eye(5, 64)).shape
    (5, 62, 62)
    """

    _joint = False

    def __init__(
        self,
        dimension: int | float = DEFAULT.dimension,
        time_delay: int | float = DEFAULT.time_delay,
        threshold: Threshold | Sequence[Threshold] = DEFAULT.threshold,
        percentage: float | Sequence[float] = DEFAULT.percentage,
        flatten: bool = False,
        *,
        image_size: ImageSize = DEFAULT.image_size,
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

    def _given_options(self) -> dict[str, Any]:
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
    """The product of the channels' recurrence plots, `(N, C, n)` to `(N, S, S)`.

    It replaces the pyts class of this name.

    Parameters
    ----------
    threshold, percentage
        As in `recurrence_plot`, or lists with one value for each channel.
    dimension, time_delay, flatten, image_size, missing, dtype, n_jobs
        As in `RecurrencePlot`.

    Attributes
    ----------
    n_channels_, n_features_in_ : int
        The number of channels that `fit` saw, and their length if it was always the same.
    channel_names_, feature_names_in_ : ndarray of str
        The names of the channels, and of a frame's columns, if `fit` saw any.

    Examples
    --------
    >>> import gramfield as gf
    >>> import numpy as np
    >>> gf.JointRecurrencePlot(threshold=[0.5, "distance"]).transform(np.ones((5, 2, 64))).shape
    (5, 64, 64)
    """

    _joint = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


class FieldEncoder(ImageTransformer):
    """`encode` as a transformer: `(N, C, n)` to `(N, C * F, S, S)`.

    Parameters
    ----------
    scaling, bin_edges
        As in `encode`, or "dataset" to learn them for each channel in `fit`.
    flatten : bool
        Whether each series' images become one row. Only then is `set_output` available.
    fields, image_size, sample_range, n_bins, strategy, threshold, overlapping, missing, dtype
        As in `encode`.
    n_jobs : int or None
        As in `encode`.

    Attributes
    ----------
    scaling_, bin_edges_ : ndarray
        What was learnt, one row a channel. Functions and streams take them as options.
    n_channels_, n_features_in_ : int
        The number of channels that `fit` saw, and their length if it was always the same.
    channel_names_, feature_names_in_ : ndarray of str
        The names of the channels, and of a frame's columns, if `fit` saw any.

    Examples
    --------
    >>> import gramfield as gf
    >>> import numpy as np
    >>> encoder = gf.FieldEncoder(image_size=16, scaling="dataset").fit(np.eye(5, 64))
    >>> encoder.scaling_, encoder.transform(np.ones((3, 100))).shape
    (array([[0., 1.]]), (3, 3, 16, 16))
    """

    _stacked = True

    def __init__(
        self,
        fields: Fields = DEFAULT.fields,
        image_size: ImageSize = DEFAULT.image_size,
        *,
        sample_range: Range | None = DEFAULT.sample_range,
        scaling: Scaling | Learnt = DEFAULT.scaling,
        n_bins: int = DEFAULT.n_bins,
        strategy: Strategy = DEFAULT.strategy,
        bin_edges: Edges | Learnt = DEFAULT.bin_edges,
        threshold: float | None = DEFAULT.threshold,
        overlapping: bool = DEFAULT.overlapping,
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

    def _given_options(self) -> dict[str, Any]:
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
