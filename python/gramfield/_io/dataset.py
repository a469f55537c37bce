"""Images on demand, for a PyTorch DataLoader or anything else that indexes."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from .._base import checks
from .._base.batch import Batch
from .._base.errors import InputError, option
from .._base.types import (
    Array,
    DType,
    Edges,
    Fields,
    ImageSize,
    Missing,
    Range,
    Scaling,
    Seed,
    Strategy,
)
from .._fields.drawing import BatchImages
from .._fields.options import DEFAULT, ImageOptions
from .._tables.inputs import as_batch
from .augmenting import Augmenter
from .normalising import Normaliser
from .recycling import Recycler
from .targets import make_targets


class FieldDataset:
    """Serves series as images with their labels, drawing each when it is asked for.

    It is a data set for PyTorch's `DataLoader`, but it returns NumPy values and needs no PyTorch.
    `dataset[i]` is `(image, target)`, or the image alone if there are no labels. A slice or a list
    of indices gives the same as stacked arrays. An image is `(channels * fields, S, S)`.

    A loader's whole batch is drawn in one call. Workers may be forked or spawned, and each draws
    on one thread.

    Parameters
    ----------
    X : array, list of arrays, or windows
        A batch of series, `(N, n)` or `(N, C, n)`, of equal or unequal lengths. It is not copied.
    y : array of shape (N,) or (N, K), or None
        Labels, which are served as int64 indices into `classes`, or numbers to predict, which are
        served as float32. Windows bring their own.
    fields : str or sequence of str
        The planes of each channel, as in `encode`. The default three take the place of red, green
        and blue.
    image_size : int, float or None
        The side S, as in `encode`.
    normalize : None, "imagenet" or (means, standard deviations)
        None serves the values of `encode`. Otherwise each field is taken from its own range to
        [0, 1], as in a picture, and standardised: "imagenet" as most pretrained networks expect.
        Means and deviations are single numbers, or one for each field or each plane.
    transform : function or None
        Augments a series each time that it is served, before it is drawn. It gets a copy, `(n,)`
        or `(C, n)`, and returns a series of any length. If it has a parameter named `rng`, it also
        gets a `numpy.random.Generator`, whose numbers differ in each worker and each epoch.
        Spawned workers need a function that can be pickled, so not a lambda.
    task : {"classify", "regress"} or None
        What `y` holds. With None, fractions or several columns are numbers to predict, and
        anything else, whole numbers too, is classes.
    classes : sequence or None
        The labels, in the order of their indices. None sorts those of `y`. Give a test set the
        training set's `classes`, so that the indices agree even if it lacks a class.
    random_state : int, RandomState or None
        Seeds `rng`. In a loader's workers, its numbers also depend on `torch.manual_seed`.
    sample_range, scaling, n_bins, strategy, bin_edges, threshold, overlapping, missing
        As in `encode`.
    dtype : {"float32", "float64", "uint8"}
        The type of the pixels. `normalize` needs floats.
    n_jobs : int or None
        The most threads in the process that made the data set.

    Attributes
    ----------
    classes : ndarray or None
        The label that each index stands for. It is None for numbers to predict, or without labels.
    targets : ndarray or None
        Every series' class index or numbers.
    image_shape : tuple of int
        The shape of one image.

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(30, random_state=0)
    >>> dataset = gf.FieldDataset(X, y, normalize="imagenet")
    >>> image, index = dataset[0]
    >>> len(dataset), image.shape, str(dataset.classes[index])
    (30, (3, 224, 224), 'cylinder')
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        fields: Fields = DEFAULT.fields,
        image_size: ImageSize = 224,
        normalize: Literal["imagenet"] | Sequence[Any] | None = None,
        transform: Callable[..., Any] | None = None,
        *,
        task: Literal["classify", "regress"] | None = None,
        classes: Sequence[Any] | Array | None = None,
        random_state: Seed = None,
        sample_range: Range | None = DEFAULT.sample_range,
        scaling: Scaling = DEFAULT.scaling,
        n_bins: int = DEFAULT.n_bins,
        strategy: Strategy = DEFAULT.strategy,
        bin_edges: Edges = DEFAULT.bin_edges,
        threshold: float | None = DEFAULT.threshold,
        overlapping: bool = DEFAULT.overlapping,
        missing: Missing = "raise",
        dtype: DType = "float32",
        n_jobs: int | None = None,
    ) -> None:
        self._batch = _as_several_series(X)
        options = ImageOptions(
            fields=fields,
            image_size=image_size,
            sample_range=sample_range,
            scaling=scaling,
            n_bins=n_bins,
            strategy=strategy,
            bin_edges=bin_edges,
            threshold=threshold,
            overlapping=overlapping,
        )
        images = BatchImages(self._batch, options, missing=missing, dtype=dtype, n_jobs=n_jobs)
        self.image_shape = images.shape[1:]
        # The side is settled now, since a transform may change the series' lengths.
        self._options = options.replace(image_size=self.image_shape[-1])
        self._missing = missing
        self._dtype = images.dtype
        self._recycler = Recycler(images.dtype)
        self._n_jobs = n_jobs
        self._main_process = os.getpid()

        self._augmenter = None if transform is None else Augmenter(transform, random_state)
        self._normaliser = None
        if normalize is not None:
            if self._dtype.kind != "f":
                raise checks.refusal("normalize", f"needs floats, not {option('dtype', 'uint8')}")
            self._normaliser = Normaliser(normalize, options, planes=self.image_shape[0])

        y = self._batch.y if y is None else y
        self.targets: Array | None = None
        self.classes: Array | None = None
        if y is not None:
            self.targets, self.classes = make_targets(y, len(self), task, classes)

    def __len__(self) -> int:
        return len(self._batch)

    def __getitem__(self, index: Any) -> Any:
        """Return one example, or for a slice or several indices a stack of them."""
        if not isinstance(index, slice) and np.ndim(index) == 0:
            return self.__getitems__([index])[0]
        rows = self._rows(index)
        if self.targets is None:
            return self._draw(rows)
        return self._draw(rows), self.targets[rows]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """Return a list of examples that are drawn in one call. A `DataLoader` looks for this."""
        rows = self._rows(indices)
        if self.targets is None:
            return list(self._draw(rows))
        return list(zip(self._draw(rows), self.targets[rows], strict=True))

    def __repr__(self) -> str:
        classes = "" if self.classes is None else f"; classes: {len(self.classes)}"
        return f"<FieldDataset; images: {len(self):,} of shape {self.image_shape}{classes}>"

    def _rows(self, indices: Any) -> Array:
        """Return a slice or some indices, which may be negative, as rows from 0."""
        if isinstance(indices, slice):
            return np.arange(*indices.indices(len(self)))
        rows = np.asarray(indices)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise TypeError(f"a FieldDataset is indexed by integers, got {indices!r}")
        outside = rows[(rows < -len(self)) | (rows >= len(self))]
        if outside.size:
            raise IndexError(f"the index {outside[0]} is out of range for {len(self)} series")
        return rows.astype(np.intp) % len(self)

    def _draw(self, rows: Array) -> Array:
        if len(rows) == 0:
            return np.empty((0, *self.image_shape), self._dtype)
        if self._augmenter is None:
            series = self._batch.take(rows)
        else:
            series = self._augmenter.apply(self._batch, rows)
        # The workers already share the cores between them.
        n_jobs = self._n_jobs if os.getpid() == self._main_process else 1
        try:
            images = BatchImages(
                series, self._options, missing=self._missing, dtype=self._dtype, n_jobs=n_jobs
            ).draw(out=self._recycler.empty((len(rows), *self.image_shape)))
        except InputError as error:
            if error.series is None:
                raise
            raise error.shifted(series=int(rows[error.series]) - error.series) from None
        if self._normaliser is not None:
            self._normaliser.apply(images)
        return images


def _as_several_series(X: Any) -> Batch:
    batch = as_batch(X)
    if len(batch.shape) not in (1, 2):
        raise InputError(
            "FieldDataset takes a batch, (series, time) or (series, channels, time), but got the "
            f"shape {(*batch.shape, batch.length)}. To cut up one signal, use gramfield.windows"
        )
    return batch
