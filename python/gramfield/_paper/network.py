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
from .._base.errors import InputError, option
from .._base.labels import encode_labels, stratified_order
from .._base.memory import allocate
from .._base.state import ArrayOf, Integer, ListOf, Optional, Savable, State, StateError
from .._base.types import Array, Seed
from .._estimators.base import atomic_fit, atomic_update
from .._linear.svm import Split

#: The paper's network has 4,368 weights. These limits are far above any useful one, and keep a
#: mistyped option from filling the memory.
_MAX_WEIGHTS = 1 << 22
_MAX_MAPS = 1024
_MAX_TILE_SIZE = 1024

#: Fine-tuning holds out one of this many parts of the images, to tell when to stop.
HELD_OUT_PARTS = 5


class TiledCNN(Savable, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Tiled convolutional layers with square-root pooling, pretrained by topographic ICA.

    It maps images `(N, C, S, S)` to the last layer's pooled maps, one float32 row an image.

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
        Each layer's filters, `(n_maps, tile_size, tile_size, channels, field, field)`.
    objective_history_ : list of ndarray
        Each layer's TICA objective before its first step and after every step.
    n_iter_ : int
        The most steps that any layer took.
    fine_tuning_history_ : ndarray
        After `fine_tune`, the mean loss on the held-out images after each epoch.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> images = np.random.default_rng(0).normal(size=(20, 2, 16, 16))
    >>> gf.TiledCNN(random_state=0).fit_transform(images).shape  # 6 maps of 7 x 7
    (20, 294)
    """

    _STATE = State(
        weights_=ListOf(
            ArrayOf(
                np.floating, None, "tile rows", "tile rows", None, "filter rows", "filter rows"
            ),
            "layers",
        ),
        objective_history_=ListOf(ArrayOf(np.float64, None, finite=False), "layers"),
        n_iter_=Integer(),
        fine_tuning_history_=Optional(ArrayOf(np.float64, None, finite=False)),
    )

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

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Pretrain the layers one after another on images, without labels."""
        images = _as_images(X)
        shapes = self._weight_shapes(channels=images.shape[1])
        max_iter = checks.count("max_iter", self.max_iter, least=0)
        tol = checks.real("tol", self.tol)
        random = check_random_state(self.random_state)
        first_weights = [random.standard_normal(shape).astype(np.float32) for shape in shapes]
        network = _core.Network(first_weights, orthonormalise=True)
        histories = network.pretrain(images, max_iter, tol, checks.threads(self.n_jobs))
        self.weights_ = network.weights
        self.objective_history_ = [np.array(history) for history in histories]
        self.n_iter_ = max(len(history) - 1 for history in histories)
        return self

    def _weight_shapes(self, channels: int) -> list[tuple[int, ...]]:
        maps = checks.count("n_maps", self.n_maps, most=_MAX_MAPS)
        tile = checks.count("tile_size", self.tile_size, most=_MAX_TILE_SIZE)
        shapes: list[tuple[int, ...]] = []
        for receptive_field in checks.one_or_more("receptive_fields", self.receptive_fields):
            side = checks.count("receptive_fields", receptive_field)
            shapes.append((maps, tile, tile, channels, side, side))
            channels = maps
        if sum(map(math.prod, shapes)) > _MAX_WEIGHTS:
            raise InputError(
                f"the network would have over {_MAX_WEIGHTS:,} weights; lower {option('n_maps')}, "
                f"{option('tile_size')} or {option('receptive_fields')}"
            )
        return shapes

    @atomic_update
    def fine_tune(
        self, X: Any, y: Any, max_epochs: int = 20, *, split: Split | None = None
    ) -> Self:
        """Train the pretrained filters on labelled images, through a softmax layer.

        Some images are held out, and the filters of the epoch with the least loss on them are kept.

        Parameters
        ----------
        X : array of shape (N, C, S, S)
            The images.
        y : array of shape (N,)
            Their labels.
        max_epochs : int
            The most passes over the training images.
        split : (train, held_out) or None
            The indices of the images to train on and to hold out, such as one of the folds of
            `windows`. None holds out a random fifth of each class.
        """
        images = _as_images(X)
        network = self._network()
        _, labels = encode_labels(y, len(images), type(self).__name__)
        order = stratified_order(labels, check_random_state(self.random_state))
        train, held_out = _split_in_order(order, split)
        losses = network.fine_tune(
            images,
            labels.astype(np.uintp),
            (train.astype(np.uintp), held_out.astype(np.uintp)),
            checks.count("max_epochs", max_epochs),
            checks.threads(self.n_jobs),
        )
        self.weights_ = network.weights
        self.fine_tuning_history_ = np.array(losses)
        return self

    def feature_maps(self, X: Any) -> Array:
        """Return the last layer's pooled maps, `(N, n_maps, side, side)`."""
        network = self._network()
        images = _as_images(X)
        depth, side = network.output_shape(images)
        maps = allocate((len(images), depth, side, side), FLOAT32, "transform in batches")
        network.transform(images, maps, checks.threads(self.n_jobs))
        return maps

    def transform(self, X: Any) -> Array:
        """Return `feature_maps` with one row an image."""
        maps = self.feature_maps(X)
        return maps.reshape(len(maps), -1)

    def _network(self) -> _core.Network:
        if "weights_" not in vars(self):
            raise NotFittedError("this TiledCNN is not fitted yet: call fit first")
        return _core.Network([np.asarray(layer, np.float32) for layer in self.weights_])

    def _after_load(self) -> None:
        try:
            self._network()
        except InputError as error:
            raise StateError(f"weights_ must make a network: {error}") from None


def _split_in_order(order: Array, split: Split | None) -> Split:
    """Return the indices to train on and to hold out, each in the given random order."""
    if split is None:
        held_out = max(1, len(order) // HELD_OUT_PARTS)
        return order[held_out:], order[:held_out]
    parts = [np.asarray(part) for part in checks.one_or_more("split", split)]
    are_indices = all(part.dtype.kind in "iu" and np.isin(part, order).all() for part in parts)
    if len(parts) != 2 or not are_indices:
        raise checks.refusal(
            "split", f"must be two arrays of indices from 0 to {len(order) - 1}, neither empty"
        )
    return order[np.isin(order, parts[0])], order[np.isin(order, parts[1])]


def _as_images(X: Any) -> Array:
    images = real_array(X)
    if images.ndim != 4 or images.size == 0:
        raise InputError(
            f"TiledCNN takes images (N, channels, S, S), not empty, but got the shape "
            f"{images.shape}; gramfield.encode draws them from series"
        )
    is_bytes = type(images) is np.ndarray and images.dtype == np.uint8
    if is_bytes or is_native(images):
        return images
    return to_floats(images)
