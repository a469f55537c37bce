"""The image transformers, which take pyts's arguments and more."""

from collections.abc import Sequence
from typing import Any

from .._base import checks
from .._base.types import (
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
from .options import DEFAULT
from .transformer_base import ImageTransformer

#: pyts's names for the two Gramian fields.
_METHODS = {"summation": "gasf", "s": "gasf", "difference": "gadf", "d": "gadf"}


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
