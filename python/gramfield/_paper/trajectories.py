"""Tracks in the plane, as series along a Hilbert curve (the paper's section 6)."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from .. import _core
from .._base import checks
from .._base.batch import Batch, interpolates
from .._base.types import Array, Fields, Learnt, Missing, Range, Scaling, Seed
from .._estimators.base import SeriesEstimator, is_learnt, pooled_limits
from .classifier import PENALTIES, TiledCNNClassifier, descending
from .network import TiledCNN
from .pipeline import Pipeline

#: Regions are the cells of a curve of at most this order.
_REGION_ORDER = 3


class _TrackEstimator(SeriesEstimator):
    """An estimator of tracks, which learns the box that its curve covers."""

    missing: Missing
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _check_batch(self, X: Any) -> Batch:
        batch = X if isinstance(X, Batch) else Batch(X, single_points=True)
        if len(batch.shape) != 2 or batch.channels != 2:
            shape = (*batch.shape[1:], batch.length or "n")
            raise ValueError(
                f"{type(self).__name__} takes a list of tracks of shape (2, n), x and y over time, "
                f"but each has the shape {shape}. A track of shape (n, 2) needs transposing"
            )
        return batch

    def _learn_box(self, tracks: Batch) -> None:
        self.box_ = pooled_limits(tracks, interpolates(self.missing), checks.threads(self.n_jobs))

    def _trace(self, tracks: Batch, order: int, rows: slice = slice(None)) -> list[Array]:
        block, box = tracks.block(rows, interpolates(self.missing)), list(map(tuple, self.box_))
        return _core.hilbert_indices(order, box, block, checks.threads(self.n_jobs))


class HilbertEncoder(TransformerMixin, _TrackEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns tracks ``(2, n)`` into series of their cells' numbers along a Hilbert curve.

    The curve covers the training tracks' bounding box, from its lower left to its lower right.
    A later point outside the box takes the nearest cell.

    Parameters
    ----------
    order : int
        The curve has ``4 ** order`` cells.
    missing, n_jobs
        As in :func:`encode`.

    Attributes
    ----------
    box_ : ndarray of shape (2, 2)
        The least and greatest x, and then y.

    Examples
    --------
    >>> HilbertEncoder(order=1).fit_transform([[[0, 0, 1, 1], [0, 1, 1, 0]]])
    [array([0, 1, 2, 3])]
    """

    def __init__(
        self, order: int = 6, *, missing: Missing = "raise", n_jobs: int | None = None
    ) -> None:
        self.order = order
        self.missing = missing
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the bounding box."""
        tracks = self._check_batch(X)
        checks.count("order", self.order, most=_core.MAX_ORDER)
        self._learn_box(tracks)
        self._remember_input(tracks)
        return self

    def transform(self, X: Any) -> list[Array]:
        """Return a list of integer series, each as long as its track."""
        return self._trace(self._check_fitted_batch(X, "box_"), checks.count("order", self.order))


class TrajectoryClassifier(_TrackEstimator, TiledCNNClassifier):
    """The paper's classifier of tracks: a Hilbert curve before :class:`TiledCNNClassifier`.

    The order, S and Q are chosen by the mean less three standard deviations of the
    cross-validated accuracy over the values of C (Eq. 11), and then the most accurate C is taken.

    Parameters
    ----------
    orders : sequence of int, or one
        The orders of the curve to try.
    regions : bool
        Whether the SVM also reads the share of time that a track spends in each of 64 regions,
        which images of its path show poorly. False is the paper's model.
    scaling : {"dataset", "series", "reduced"}
        "dataset" scales by the whole curve, which keeps where a track lies. The paper rescales
        each series on its own.
    random_state, fields, image_sizes, n_bins, fine_tune, C, network, cv, sample_range, missing
        As in :class:`TiledCNNClassifier`, as are ``n_jobs`` and ``verbose``.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> tracks = [rng.normal(5 * (i % 2), size=(2, 20 + i)) for i in range(20)]
    >>> model = TrajectoryClassifier(orders=3, image_sizes=16, n_bins=8, random_state=0)
    >>> model.fit(tracks, ["west", "east"] * 10).predict([[[5.0], [5.0]]]).tolist()
    ['east']
    """

    def __init__(
        self,
        orders: int | Sequence[int] = (3, 4, 5, 6, 7, 8, 9, 10),
        random_state: Seed = None,
        *,
        regions: bool = True,
        fields: Fields = ("gasf", "mtf"),
        image_sizes: int | Sequence[int] = (16, 24, 32, 40, 48),
        n_bins: int | Sequence[int] = (8, 16, 32, 64),
        fine_tune: bool = False,
        C: float | Sequence[float] = PENALTIES,
        network: TiledCNN | None = None,
        cv: int = 5,
        sample_range: Range = (0, 1),
        scaling: Scaling | Learnt = "dataset",
        missing: Missing = "raise",
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        super().__init__(
            fields, image_sizes, n_bins, fine_tune, random_state, C=C, network=network, cv=cv,
            sample_range=sample_range, scaling=scaling, missing=missing, n_jobs=n_jobs,
            verbose=verbose,
        )  # fmt: skip
        self.orders = orders
        self.regions = regions

    def _learn_input(self, batch: Batch) -> None:
        self._learn_box(batch)

    def _grid(self) -> list[dict[str, int]]:
        orders = descending("orders", self.orders)[::-1]
        checks.count("each of orders", orders[-1], most=_core.MAX_ORDER)
        return [{**point, "order": order} for point in super()._grid() for order in orders]

    def _series(self, batch: Batch, point: dict[str, Any], rows: slice = slice(None)) -> Batch:
        size, traces = point["image_size"], self._trace(batch, point["order"], rows)
        # The paper stretches a short series before it is binned, so its steps repeat too.
        return Batch([t if len(t) >= size else t[np.arange(size) * len(t) // size] for t in traces])

    def _scaling(self, point: dict[str, Any]) -> Any:
        return (0, 4 ** point["order"] - 1) if is_learnt(self.scaling) else self.scaling

    def _select(self, scores: Array) -> tuple[int, int]:
        best = int(np.argmax(scores.mean(axis=1) - 3 * scores.std(axis=1)))
        return best, int(scores[best].argmax())

    def _pipeline(self, point: dict[str, Any], network: TiledCNN) -> Pipeline:
        extra = (
            functools.partial(_visits, point["order"])
            if checks.flag("regions", self.regions)
            else None
        )
        return super()._pipeline(point, network)._replace(extra=extra)

    def _features(self, batch: Batch, rows: slice) -> Array:
        return super()._features(self._series(batch, self.best_params_, rows), slice(None))


def _visits(order: int, traces: Batch) -> Array:
    """Return the root of each trace's share of time in each square region."""
    coarse = min(order, _REGION_ORDER)
    counts = np.array(
        [
            np.bincount(trace[0] >> 2 * (order - coarse), minlength=4**coarse)
            for trace in traces.series
        ]
    )
    return np.sqrt(counts / counts.sum(axis=1, keepdims=True)).astype(np.float32)
