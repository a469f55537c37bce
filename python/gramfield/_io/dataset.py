"""Images on demand, for a PyTorch DataLoader or anything else that indexes."""

import inspect
import os
import secrets
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from .._base import checks
from .._base.arrays import FLOAT32, real_array, to_floats
from .._base.batch import Batch
from .._base.errors import InputError, option
from .._base.labels import as_labels, as_list, distinct, is_quantity, refuse_missing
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

#: The means and standard deviations of red, green and blue, from 0 to 1, with which torchvision's
#: and most of timm's networks were trained.
_IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))

#: These fields run from -1 to 1. The others start at 0.
_SIGNED_FIELDS = ("gasf", "gadf")


class FieldDataset:
    """Serves series as images with their labels, drawing each when it is asked for.

    It is a data set for PyTorch's `DataLoader`, but it returns NumPy values and needs no PyTorch.
    `dataset[i]` is `(image, target)`, or the image alone if there are no labels. A slice or a list
    of indices gives the same as stacked arrays. An image is `(channels * fields, S, S)`.

    A loader's whole batch is drawn in one call, unless a subclass has its own `__getitem__`.
    Workers may be forked or spawned, and each draws on one thread.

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
        self._n_jobs = n_jobs
        self._main_process = os.getpid()

        self._augmenter = None if transform is None else _Augmenter(transform, random_state)
        self._normaliser = None
        if normalize is not None:
            if self._dtype.kind != "f":
                raise checks.refusal("normalize", f"needs floats, not {option('dtype', 'uint8')}")
            self._normaliser = _Normaliser(normalize, options, planes=self.image_shape[0])

        y = self._batch.y if y is None else y
        self.targets: Array | None = None
        self.classes: Array | None = None
        if y is not None:
            self.targets, self.classes = _make_targets(y, len(self), task, classes)

    def __len__(self) -> int:
        return len(self._batch)

    def __getitem__(self, index: Any) -> Any:
        """Return one example, or for a slice or several indices a stack of them."""
        if not isinstance(index, slice) and np.ndim(index) == 0:
            return self._examples([index])[0]
        rows = self._rows(index)
        if self.targets is None:
            return self._draw(rows)
        return self._draw(rows), self.targets[rows]

    def __getitems__(self, indices: Sequence[int]) -> list[Any]:
        """Return a list of examples that are drawn in one call. A `DataLoader` looks for this."""
        # The loader prefers this method, and so would skip a subclass's own `__getitem__`.
        if type(self).__getitem__ is not FieldDataset.__getitem__:
            return [self[index] for index in indices]
        return self._examples(indices)

    def _examples(self, indices: Sequence[int]) -> list[Any]:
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
            ).draw()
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


def _make_targets(y: Any, count: int, task: Any, classes: Any) -> tuple[Array, Array | None]:
    """Check the labels or numbers of `count` series, as `FieldDataset` describes them.

    Return int64 indices and the classes that they stand for, or float32 numbers and None.
    """
    if task is None:
        task = "regress" if classes is None and is_quantity(y) else "classify"
    if checks.choice("task", task, ("classify", "regress")) == "regress":
        if classes is not None:
            raise checks.refusal("classes", f"cannot go with {option('task', 'regress')}")
        return _quantities(y, count), None
    labels = as_labels(y, count, "FieldDataset")
    refuse_missing(labels)
    found, indices = distinct(labels)
    if classes is None:
        return indices.astype(np.int64), found
    classes = checks.one_or_more("classes", classes)
    classes = as_labels(classes, len(classes), "FieldDataset")
    return _positions(found, classes)[indices], classes


def _quantities(y: Any, count: int) -> Array:
    numbers = real_array(y, "y")
    if numbers.ndim not in (1, 2) or len(numbers) != count:
        raise InputError(
            f"y must have the shape ({count},) or ({count}, targets), for the {count} series of X, "
            f"but has {numbers.shape}"
        )
    with np.errstate(over="ignore"):
        singles = to_floats(numbers).astype(FLOAT32)
    bad_rows = np.nonzero(~np.isfinite(singles))[0]
    if len(bad_rows):
        raise InputError(
            f"y contains {numbers[bad_rows[0]]} at position {bad_rows[0]}: every series needs a "
            "target that is finite as float32",
            series=int(bad_rows[0]),
        )
    return singles


def _positions(found: Array, classes: Array) -> Array:
    """Return where each of the labels that were found stands among the caller's classes."""
    position_of = {label: position for position, label in enumerate(as_list(classes))}
    if len(position_of) < len(classes):
        raise checks.refusal("classes", "lists a label twice")
    for label in as_list(found):
        if label not in position_of:
            raise checks.refusal("classes", f"lacks the label {label!r}, which y has")
    return np.array([position_of[label] for label in as_list(found)], np.int64)


class _Normaliser:
    """Takes each plane from its field's range to [0, 1], as in a picture, and standardises it."""

    def __init__(self, normalize: Any, options: ImageOptions, planes: int) -> None:
        means, deviations = _statistics(normalize, planes)
        fields = np.resize(options.fields, planes)
        lows = np.where(np.isin(fields, _SIGNED_FIELDS), -1.0, 0.0)
        widths = 1 - lows
        self._factors = (1 / widths / deviations).tolist()
        self._offsets = ((-lows / widths - means) / deviations).tolist()
        self._has_no_range = ((fields == "recurrence") & (options.threshold is None)).tolist()

    def apply(self, images: Array) -> None:
        """Normalise (images, planes, side, side) in place."""
        # One plane at a time stays in the cache between the two passes.
        for image in images:
            for index, plane in enumerate(image):
                if self._has_no_range[index]:
                    plane /= plane.max() or 1
                plane *= self._factors[index]
                plane += self._offsets[index]


def _statistics(normalize: Any, planes: int) -> tuple[Array, Array]:
    """Return a mean and a standard deviation for each plane."""
    pair = _IMAGENET if isinstance(normalize, str) and normalize == "imagenet" else normalize
    if not checks.is_sequence(pair) or len(pair) != 2:
        expected = "None, 'imagenet' or a pair (means, standard deviations)"
        raise checks.refusal("normalize", f"must be {expected}, got {normalize!r}")
    means, deviations = (_for_each_plane(values, planes) for values in pair)
    # With any less, a normalised pixel could overflow.
    least_deviations = (1 + np.abs(means)) / np.finfo(np.float32).max
    if not (np.isfinite([means, deviations]).all() and (deviations > least_deviations).all()):
        needed = "finite means and standard deviations above 0, by enough to divide by them"
        raise checks.refusal("normalize", f"needs {needed}, got {normalize!r}")
    return means, deviations


def _for_each_plane(values: Any, planes: int) -> Array:
    """Repeat the values, so that those for three fields serve every channel of the series."""
    numbers = [checks.real("normalize", each) for each in checks.one_or_more("normalize", values)]
    if planes % len(numbers):
        raise checks.refusal(
            "normalize",
            f"is for {len(numbers)} planes, but the images have {planes}: draw {len(numbers)} "
            f"{option('fields')}, or give your own, such as {option('normalize', (0.5, 0.25))}",
        )
    return np.resize(numbers, planes)


class _Augmenter:
    """Calls `transform` on copies of series, with a generator if it has a parameter `rng`."""

    def __init__(self, transform: Callable[..., Any], random_state: Seed) -> None:
        if not callable(transform):
            raise TypeError(f"transform must be a function of one series, got {transform!r}")
        self._transform = transform
        self._takes_generator = _has_parameter(transform, "rng")
        if isinstance(random_state, np.random.RandomState):
            random_state = int(random_state.randint(2**31))
        if random_state is not None:
            random_state = checks.count("random_state", random_state, least=0)
        self._seed = _fresh_seed() if random_state is None else random_state
        self._generator = np.random.default_rng(self._seed)
        self._process = os.getpid()

    def apply(self, batch: Batch, rows: Array) -> Batch:
        """Return the altered series at `rows`. Their lengths may have changed."""
        keywords = {"rng": self._own_generator()} if self._takes_generator else {}
        leading_shape = batch.shape[1:]
        altered = []
        for row in rows:
            # A copy, since windows share their samples and a transform may work in place.
            series = np.array(to_floats(batch.series[row])).reshape(*leading_shape, -1)
            result = self._transform(series, **keywords)
            altered.append(_check_result(result, series, int(row)))
        return Batch(altered, single_points=True)

    def _own_generator(self) -> np.random.Generator:
        """Return this process's generator. A worker's copy would repeat every other worker's."""
        if self._process != os.getpid():
            self._generator = np.random.default_rng([self._seed, _worker_seed()])
            self._process = os.getpid()
        return self._generator


def _worker_seed() -> int:
    """Return a number that differs between workers, and between one epoch's and the next's."""
    # A DataLoader gives each worker such a seed, which `torch.manual_seed` makes repeatable.
    loaders = sys.modules.get("torch.utils.data")
    worker = None if loaders is None else loaders.get_worker_info()
    return _fresh_seed() if worker is None else worker.seed


def _fresh_seed() -> int:
    return secrets.randbits(64)


def _has_parameter(function: Callable[..., Any], name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except ValueError:  # Some functions that are written in C have no signature.
        return False


def _check_result(result: Any, series: Array, row: int) -> Array:
    if result is None:
        raise TypeError("transform must return the series, but it returned None")
    altered = real_array(result, "what transform returns")
    if altered.ndim != series.ndim or altered.shape[:-1] != series.shape[:-1] or altered.size == 0:
        raise InputError(
            f"transform turned series {row} from the shape {series.shape} into {altered.shape}: "
            "it may change only the length, and must leave some samples",
            series=row,
            option="transform",
        )
    # The transform may write its next result into the same array.
    return altered.copy()
