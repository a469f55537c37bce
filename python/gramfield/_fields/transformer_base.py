"""What the image transformers share: fitting, checking new input, and flattening."""

import copy
import itertools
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
from .._base.types import Array, DType, ImageSize, Missing
from .._estimators.base import INPUT_STATE, SeriesEstimator, atomic_fit, check_values
from .drawing import check_drawing, draw
from .options import ImageOptions, image_options, is_learnt
from .pooled import learn_edges, learn_limits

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
