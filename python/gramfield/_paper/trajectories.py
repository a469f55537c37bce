"""Tracks in the plane, as series along a Hilbert curve (the paper's section 6)."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin

from .. import _core
from .._base import checks
from .._base.batch import Batch, interpolates
from .._base.errors import InputError
from .._base.state import ArrayOf, Savable, State, require
from .._base.types import Array, Fields, Learnt, Missing, Range, Scaling, Seed
from .._estimators.base import INPUT_STATE, SeriesEstimator, atomic_fit
from .._fields.options import is_learnt
from .._fields.pooled import learn_limits
from .._tables.inputs import as_batch
from .classifier import BIN_COUNTS, C_VALUES, FIELDS, IMAGE_SIZES, TiledCNNClassifier, declare_state
from .extractor import Inputs
from .network import TiledCNN
from .search import GridPoint, grid_axis
from .traces import Traces, region_count

#: Eq. 11 ranks a point by its mean accuracy over C, less this many standard deviations.
_DEVIATIONS = 3

_BOX_STATE = State(box_=ArrayOf(np.float64, "channels", 2))


class _TrackEstimator(Savable, SeriesEstimator):
    """An estimator of tracks, which learns the box that its curve covers."""

    missing: Missing
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _check_batch(self, X: Any) -> Batch:
        batch = as_batch(X, single_points=True)
        if len(batch.shape) != 2 or batch.channels != 2:
            shape = (*batch.shape[1:], batch.length or "n")
            raise InputError(
                f"{type(self).__name__} takes a list of tracks of shape (2, n), x and y over time, "
                f"but each has the shape {shape}. A track of shape (n, 2) needs transposing"
            )
        return batch

    def _learn_box(self, tracks: Batch) -> None:
        self.box_ = learn_limits(tracks, interpolates(self.missing), checks.threads(self.n_jobs))

    def _check_saved_box(self) -> None:
        require(len(self.box_) == 2, "box_", "have the limits of x and of y")
        require((self.box_[:, 0] < self.box_[:, 1]).all(), "box_", "have rising limits")

    def _cell_numbers(self, tracks: Batch, order: int, rows: slice) -> list[Array]:
        """Return the cells that consecutive tracks pass through, as numbers along the curve."""
        block = tracks.block(rows, interpolates(self.missing))
        box = [(low, high) for low, high in self.box_]
        cells, ends = _core.hilbert_indices(order, box, block, checks.threads(self.n_jobs))
        return [cells[start:end] for start, end in itertools.pairwise([0, *ends.tolist()])]


class HilbertEncoder(TransformerMixin, _TrackEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Turns tracks `(2, n)` into series of their cells' numbers along a Hilbert curve.

    The curve covers the training tracks' bounding box, from its lower left to its lower right.
    A later point outside the box takes the nearest cell.

    Parameters
    ----------
    order : int
        The curve has `4 ** order` cells.
    missing, n_jobs
        As in `encode`.

    Attributes
    ----------
    box_ : ndarray of shape (2, 2)
        The least and greatest x, and then y.
    n_channels_, n_features_in_ : int
        2, and the training tracks' length if they have only one.
    channel_names_ : ndarray
        The names of x and y, where the input had them.

    Examples
    --------
    >>> import gramfield as gf
    >>> gf.HilbertEncoder(order=1).fit_transform([[[0, 0, 1, 1], [0, 1, 1, 0]]])
    [array([0, 1, 2, 3])]
    """

    _STATE = INPUT_STATE | _BOX_STATE

    def __init__(
        self, order: int = 6, *, missing: Missing = "raise", n_jobs: int | None = None
    ) -> None:
        self.order = order
        self.missing = missing
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the bounding box."""
        tracks = self._check_batch(X)
        checks.count("order", self.order, most=_core.MAX_ORDER)
        self._learn_box(tracks)
        self._remember_input(tracks)
        return self

    def transform(self, X: Any) -> list[Array]:
        """Return a list of integer series, each as long as its track."""
        tracks = self._check_fitted_batch(X, "box_")
        order = checks.count("order", self.order)
        return [
            cells for rows in tracks.slices() for cells in self._cell_numbers(tracks, order, rows)
        ]

    def _after_load(self) -> None:
        self._check_saved_box()


class TrajectoryClassifier(_TrackEstimator, TiledCNNClassifier):
    """The paper's classifier of tracks: a Hilbert curve before `TiledCNNClassifier`.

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
        As in `TiledCNNClassifier`, as are `n_jobs` and `verbose`.

    Attributes
    ----------
    box_ : ndarray of shape (2, 2)
        The least and greatest x of the training tracks, and then y.
    best_params_ : dict
        The chosen `image_size`, `n_bins`, `order` and `C`.
    classes_, best_score_, cv_results_, network_, coef_, intercept_, feature_means_
        As in `TiledCNNClassifier`, as are `n_channels_`, `n_features_in_`, `channel_names_` and
        `windowing_`.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> rng = np.random.default_rng(0)
    >>> tracks = [rng.normal(5 * (i % 2), size=(2, 20 + i)) for i in range(20)]
    >>> model = gf.TrajectoryClassifier(orders=3, image_sizes=16, n_bins=8, random_state=0)
    >>> model.fit(tracks, ["west", "east"] * 10).predict([[[5.0], [5.0]]]).tolist()
    ['east']
    """

    _STATE = declare_state("image_size", "n_bins", "order") | _BOX_STATE

    def __init__(
        self,
        orders: int | Sequence[int] = (3, 4, 5, 6, 7, 8, 9, 10),
        random_state: Seed = None,
        *,
        regions: bool = True,
        fields: Fields = FIELDS,
        image_sizes: int | Sequence[int] = IMAGE_SIZES,
        n_bins: int | Sequence[int] = BIN_COUNTS,
        fine_tune: bool = False,
        C: float | Sequence[float] = C_VALUES,
        network: TiledCNN | None = None,
        cv: int = 5,
        sample_range: Range = (0, 1),
        scaling: Scaling | Learnt = "dataset",
        missing: Missing = "raise",
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        super().__init__(
            fields=fields,
            image_sizes=image_sizes,
            n_bins=n_bins,
            fine_tune=fine_tune,
            random_state=random_state,
            C=C,
            network=network,
            cv=cv,
            sample_range=sample_range,
            scaling=scaling,
            missing=missing,
            channels_first=True,  # The check for two channels already settles it.
            n_jobs=n_jobs,
            verbose=verbose,
        )
        self.orders = orders
        self.regions = regions

    def _learn_scale(self, batch: Batch) -> None:
        self._learn_box(batch)

    def _check_saved_scale(self) -> None:
        self._check_saved_box()

    def _scaling(self, point: GridPoint) -> Any:
        return (0, 4 ** point["order"] - 1) if is_learnt(self.scaling) else self.scaling

    def _grid(self) -> list[GridPoint]:
        orders = grid_axis("orders", self.orders, most=_core.MAX_ORDER)
        return [{**point, "order": order} for point in super()._grid() for order in orders]

    def _select(self, accuracies: Array) -> tuple[int, int]:
        best = int(np.argmax(accuracies.mean(axis=1) - _DEVIATIONS * accuracies.std(axis=1)))
        return best, int(accuracies[best].argmax())

    def _inputs(
        self, batch: Batch, points: list[GridPoint], rows: slice = slice(None)
    ) -> Iterator[Inputs]:
        has_regions = checks.flag("regions", self.regions)
        finest = max(point["order"] for point in points)
        traces = Traces.of(self._cell_numbers(batch, finest, rows), finest)
        for size, same_size in itertools.groupby(points, lambda point: point["image_size"]):
            stretched = traces.stretched(size)
            by_order = {}
            for point in same_size:
                order = point["order"]
                if order not in by_order:
                    by_order[order] = _as_inputs(stretched.coarsened(order), has_regions)
                yield by_order[order]

    def _features(self, batch: Batch, rows: slice) -> Array:
        (inputs,) = self._inputs(batch, [self.best_params_], rows)
        return self._extractor(self.best_params_, self.network_).features(inputs)

    def _drawn_channels(self) -> int:
        return 1

    def _extra_feature_count(self) -> int:
        return region_count(self.best_params_["order"]) if self.regions else 0


def _as_inputs(traces: Traces, has_regions: bool) -> Inputs:
    return Inputs(traces.as_batch(), traces.region_features() if has_regions else None)
