"""The paper's tiled convolutional network, as a transformer of images."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from .. import _core
from .._base import checks
from .._base.arrays import FLOAT32, is_native, real_array, to_floats
from .._base.labels import encode_labels, stratified_order
from .._base.memory import allocate
from .._base.types import Array, Seed

_MOST_WEIGHTS = 1 << 22


class TiledCNN(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Tiled convolutional layers with square-root pooling, pretrained by topographic ICA.

    It maps images ``(N, C, S, S)`` to the last layer's pooled maps, one float32 row an image.

    Parameters
    ----------
    n_maps : int
        The number of feature maps in each layer.
    tile_size : int
        Units share their weights when they are a multiple of this apart; 1 is a plain convolution.
    receptive_fields : sequence of int
        The side of each layer's filters.
    max_iter : int
        The most TICA steps a layer. 0 leaves random orthonormal filters.
    tol : float
        A layer stops when a step lowers its objective by less than this share.
    random_state : int, RandomState or None
        Seeds the first filters.
    n_jobs : int or None
        The most threads. Results do not depend on it.

    Attributes
    ----------
    weights_ : list of ndarray
        Each layer's filters, ``(n_maps, tile_size, tile_size, channels, field, field)``.
    objective_history_ : list of ndarray
        Each layer's TICA objective before its first step and after every step.

    Examples
    --------
    >>> images = np.random.default_rng(0).normal(size=(20, 2, 16, 16))
    >>> TiledCNN(random_state=0).fit_transform(images).shape  # 6 maps of 7 x 7
    (20, 294)
    """

    def __init__(
        self,
        n_maps: int = 6,
        tile_size: int = 2,
        receptive_fields: Sequence[int] = (8, 3),
        max_iter: int = 10,
        tol: float = 1e-4,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_maps = n_maps
        self.tile_size = tile_size
        self.receptive_fields = receptive_fields
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Pretrain the layers one after another on images, without labels."""
        images = _as_images(X)
        maps = checks.count("n_maps", self.n_maps, most=1024)
        tile = checks.count("tile_size", self.tile_size, most=1024)
        fields = checks.one_or_more("receptive_fields", self.receptive_fields)
        depths = [images.shape[1]] + [maps] * (len(fields) - 1)
        shapes = [
            (maps, tile, tile, depth, *[checks.count("each of receptive_fields", field)] * 2)
            for depth, field in zip(depths, fields, strict=True)
        ]
        if sum(map(math.prod, shapes)) > _MOST_WEIGHTS:
            raise ValueError(
                f"the network would have over {_MOST_WEIGHTS:,} weights; lower n_maps, tile_size "
                "or receptive_fields"
            )
        stop = checks.count("max_iter", self.max_iter, least=0), checks.real("tol", self.tol)
        random = check_random_state(self.random_state)
        start = [random.standard_normal(shape).astype(np.float32) for shape in shapes]
        network = _core.Network(start, orthonormalise=True)
        history = network.pretrain(images, *stop, checks.threads(self.n_jobs))
        self.weights_ = network.weights
        self.objective_history_ = [np.array(values) for values in history]
        self.n_iter_ = max(map(len, history)) - 1
        return self

    def fine_tune(self, X: Any, y: Any, max_epochs: int = 20) -> Self:
        """Train the pretrained filters on labelled images, through a softmax head.

        A fifth of the images is held out, and the filters of the epoch with the least loss on
        them are kept. That loss is recorded, by epoch, as ``fine_tuning_history_``.
        """
        images, network = _as_images(X), self._network()
        labels = encode_labels(y, len(images), type(self).__name__)[1]
        order = stratified_order(labels, check_random_state(self.random_state)).tolist()
        held = max(1, len(order) // 5)
        losses = network.fine_tune(
            images,
            labels.tolist(),
            (order[held:], order[:held]),
            checks.count("max_epochs", max_epochs),
            checks.threads(self.n_jobs),
        )
        self.weights_, self.fine_tuning_history_ = network.weights, np.array(losses)
        return self

    def feature_maps(self, X: Any) -> Array:
        """Return the last layer's pooled maps, ``(N, n_maps, side, side)``."""
        network, images = self._network(), _as_images(X)
        depth, side = network.output_shape(images)
        maps = allocate((len(images), depth, side, side), FLOAT32, "transform in batches")
        network.transform(images, maps, checks.threads(self.n_jobs))
        return maps

    def transform(self, X: Any) -> Array:
        """Return :meth:`feature_maps` with one row an image."""
        maps = self.feature_maps(X)
        return maps.reshape(len(maps), -1)

    def _network(self) -> _core.Network:
        if "weights_" not in vars(self):
            raise NotFittedError("this TiledCNN is not fitted yet: call fit first")
        return _core.Network([np.asarray(layer, np.float32) for layer in self.weights_])


def _as_images(X: Any) -> Array:
    images = real_array(X)
    if images.ndim != 4 or images.size == 0:
        raise ValueError(
            f"TiledCNN takes images (N, channels, S, S), not empty, but got the shape "
            f"{images.shape}; gramfield.encode draws them from series"
        )
    is_bytes = type(images) is np.ndarray and images.dtype == np.uint8
    return images if is_bytes or is_native(images) else to_floats(images)
