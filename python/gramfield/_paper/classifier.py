"""The paper's classifier: fields, a tiled CNN pretrained by TICA, and a linear SVM."""

import copy
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._base import checks
from .._base.batch import Batch, interpolates
from .._base.errors import InputError
from .._base.labels import encode_labels, stratified_order
from .._base.state import (
    ArrayOf,
    Integer,
    Labels,
    ListOf,
    Nested,
    Optional,
    Real,
    Savable,
    State,
    require,
)
from .._base.types import Array, Fields, Learnt, Missing, Range, Scaling, Seed
from .._estimators.arguments import as_groups, refuse_channels_last
from .._estimators.base import INPUT_STATE, WINDOWING_STATE, atomic_fit, check_values
from .._fields.options import image_options, is_learnt
from .._fields.pooled import learn_limits
from .._linear.decisions import targets_of
from .._linear.svm import MAX_GRAM_EXAMPLES, warn_not_converged
from .extractor import FeatureExtractor, Inputs
from .linear_classifier import LinearClassifier
from .network import HELD_OUT_PARTS, TiledCNN
from .search import (
    GridPoint,
    PreparedPoint,
    Scoring,
    SearchResult,
    as_cv_results,
    grid_axis,
    search,
)
from .splits import TrainingSet

# The paper's fields and its grid.
FIELDS: Fields = ("gasf", "mtf")
IMAGE_SIZES = (16, 24, 32, 40, 48)
BIN_COUNTS = (8, 16, 32, 64)
C_VALUES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3, 1e4)

#: More steps go on toward the directions of least variance, and classify worse.
PRETRAINING_STEPS = 1

#: A network has a few thousand weights, and every image gives hundreds of patches, so more
#: images than this teach TICA nothing new.
_MAX_PRETRAINING_SERIES = 64

#: The search takes time as the square of the series, so it scores the grid on a stratified sample.
#: This size covers the paper's largest training set, of 560. Many classes need more: with 25 series
#: for each of Crop's 24, the search chose too small a C and lost two points of accuracy.
_SEARCH_SERIES = 600
_SEARCH_SERIES_PER_CLASS = 75


def declare_state(*axes: str) -> State:
    """Return what a classifier saves, given the names of its grid's axes besides C."""
    point = State(**{axis: Integer(least=1) for axis in axes}, C=Real())
    return (
        INPUT_STATE
        | WINDOWING_STATE
        | State(
            classes_=Labels("classes"),
            network_=Nested("TiledCNN"),
            feature_means_=ArrayOf(np.float32, "features"),
            coef_=ArrayOf(np.float32, "outputs", "features"),
            intercept_=ArrayOf(np.float64, "outputs"),
            best_params_=point,
            best_score_=Real(),
            cv_results_=State(
                params=ListOf(point, "grid points"),
                mean_test_score=ArrayOf(np.float64, "grid points"),
                **{f"param_{name}": ArrayOf(np.number, "grid points") for name in point.kinds},
            ),
        )
    )


class TiledCNNClassifier(Savable, LinearClassifier):
    """The classifier of Wang and Oates, with its search over the image size S, the bins Q and C.

    Each (S, Q) gets its own pretrained network, and each C is scored by cross-validation. Ties go
    to the larger S, the larger Q, and then the smaller C.

    Parameters
    ----------
    fields : sequence of str
        The planes of the images, as in `encode`.
    image_sizes : sequence of int, or one
        The sides S to try.
    n_bins : sequence of int, or one
        The numbers Q of the transition field's bins to try. Without "mtf", it has no effect.
    fine_tune : bool
        Whether the chosen network is then trained on the labels. It happens after the search, so
        it cannot leak into the scores.
    random_state : int, RandomState or None
        Seeds the filters and the folds.
    C : sequence of float, or one
        The SVM's inverse regularisation strengths to try.
    network : TiledCNN or None
        The network to pretrain; None is the paper's, with one TICA step a layer.
    cv : int
        The number of folds. They are stratified, unless the series have groups or are windows.
    sample_range, scaling, missing
        As in `FieldEncoder`. The paper rescales each series before it is reduced.
    channels_first : bool
        True insists that the shape is (series, channels, time), where it looks transposed.
    n_jobs : int or None
        The most threads. Results do not depend on it. The grid also runs on any backend set with
        `joblib.parallel_config`.
    verbose : bool or None
        Whether to show a progress bar; None shows one at a terminal.

    Attributes
    ----------
    classes_ : ndarray
        The distinct labels.
    best_params_ : dict
        The chosen `image_size`, `n_bins` and `C`.
    best_score_ : float
        Their cross-validated accuracy.
    cv_results_ : dict
        `params`, `mean_test_score` and one `param_*` array an option, for every point of the grid.
    network_ : TiledCNN
        The chosen network.
    coef_, intercept_, feature_means_ : ndarray
        The SVM, whose decision values are `(features - feature_means_) @ coef_.T + intercept_`.
    scaling_ : ndarray of shape (channels, 2)
        With `scaling="dataset"`, each channel's least and greatest training value.
    n_channels_, n_features_in_ : int
        The training series' number of channels and, if they have only one, their length.
    channel_names_, feature_names_in_ : ndarray
        The names of the channels, or of a frame's columns, where the input had them.
    windowing_ : Windowing or None
        How the training windows were cut, if the model was fitted on `windows`.

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(60, random_state=0)
    >>> model = gf.TiledCNNClassifier(image_sizes=(16, 24), n_bins=8, random_state=0).fit(X, y)
    >>> sorted(model.best_params_)
    ['C', 'image_size', 'n_bins']
    """

    _STATE = declare_state("image_size", "n_bins") | State(
        scaling_=Optional(ArrayOf(np.float64, "channels", 2))
    )

    def __init__(
        self,
        fields: Fields = FIELDS,
        image_sizes: int | Sequence[int] = IMAGE_SIZES,
        n_bins: int | Sequence[int] = BIN_COUNTS,
        fine_tune: bool = True,
        random_state: Seed = None,
        *,
        C: float | Sequence[float] = C_VALUES,
        network: TiledCNN | None = None,
        cv: int = 5,
        sample_range: Range = (0, 1),
        scaling: Scaling | Learnt = "series",
        missing: Missing = "raise",
        channels_first: bool = False,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.fields = fields
        self.image_sizes = image_sizes
        self.n_bins = n_bins
        self.fine_tune = fine_tune
        self.random_state = random_state
        self.C = C
        self.network = network
        self.cv = cv
        self.sample_range = sample_range
        self.scaling = scaling
        self.missing = missing
        self.channels_first = channels_first
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn scores classifiers on two columns; rescaled, they keep only their order.
        tags.classifier_tags.poor_score = True
        return tags

    @atomic_fit
    def fit(self, X: Any, y: Any = None, X_unlabeled: Any = None, *, groups: Any = None) -> Self:
        """Search the grid, and fit the winner on all the series.

        Parameters
        ----------
        X : array, list of arrays, or windows
            The training series.
        y : array of shape (N,)
            Their labels. Windows bring their own.
        X_unlabeled : array, list of arrays, windows or None
            More series, which join the pretraining alone.
        groups : array of shape (N,) or None
            The subject or run of each series, so that no fold of the search has one on both
            sides. Windows bring their own.
        """
        batch = self._check_batch(X)
        y = batch.y if y is None else y
        self.classes_, labels = encode_labels(y, len(batch), type(self).__name__)
        groups = as_groups(batch.groups if groups is None else groups, len(batch))
        training = TrainingSet(batch, labels, groups)
        checks.flag("fine_tune", self.fine_tune)
        c_values = sorted({checks.real("C", c) for c in checks.one_or_more("C", self.C)})
        self._check_values(batch)
        if not checks.flag("channels_first", self.channels_first):
            refuse_channels_last(batch)
        self._learn_scale(batch)

        grid = self._grid()
        random = check_random_state(self.random_state)
        networks, accuracies = self._search(grid, c_values, training, X_unlabeled, random)
        best_point, best_c = self._select(accuracies)
        self.network_ = networks[best_point]
        self.best_params_: dict[str, Any] = {**grid[best_point], "C": c_values[best_c]}
        self.best_score_ = float(accuracies[best_point, best_c])
        self.cv_results_ = as_cv_results(grid, c_values, accuracies)

        self._refit(training, c_values[: best_c + 1], random)
        self._remember_input(batch)
        self.windowing_ = batch.windowing
        return self

    def images(self, X: Any) -> Array:
        """Return the images that the fitted network sees: `encode`'s, offset and weighted."""
        batch = self._check_fitted_batch(X, "coef_")
        (inputs,) = self._inputs(batch, [self.best_params_])
        return self._extractor(self.best_params_, self.network_).images(inputs.series)

    def _search(
        self,
        grid: list[GridPoint],
        c_values: list[float],
        training: TrainingSet,
        X_unlabeled: Any,
        random: np.random.RandomState,
    ) -> SearchResult:
        pretraining_set = self._pretraining_set(training.batch, X_unlabeled, random)
        network = self._new_network(random)
        wanted = max(_SEARCH_SERIES, _SEARCH_SERIES_PER_CLASS * len(self.classes_))
        sample = np.sort(
            stratified_order(training.labels, random)[: min(wanted, MAX_GRAM_EXAMPLES)]
        )
        searched = training.take(sample)
        splits = searched.splits(checks.count("cv", self.cv, least=2), random)
        candidates = map(
            PreparedPoint,
            (self._extractor(point, network) for point in grid),
            self._inputs(pretraining_set, grid),
            self._inputs(searched.batch, grid),
        )
        validation = Scoring(searched.labels, len(self.classes_), c_values, splits)
        return search(candidates, len(grid), validation, self.verbose)

    def _refit(
        self, training: TrainingSet, c_values: list[float], random: np.random.RandomState
    ) -> None:
        """Fine-tune the chosen network, and fit the SVM at the last of `c_values`."""
        extractor = self._extractor(self.best_params_, self.network_)
        (inputs,) = self._inputs(training.batch, [self.best_params_])
        if self.fine_tune:
            split = None
            if not training.are_independent():
                splits = training.splits(HELD_OUT_PARTS, random)
                split = max(splits, key=lambda split: len(split[0]))
            extractor.network.fine_tune(
                extractor.images(inputs.series), training.labels, split=split
            )
        svm = extractor.svm(inputs, training.labels, len(self.classes_)).fit(c_values)
        if not svm.converged:
            warn_not_converged(c_values[-1:], "the model is approximate")
        self.network_ = extractor.network
        self.feature_means_ = svm.means
        self.coef_ = svm.coef
        self.intercept_ = svm.intercept

    def _check_values(self, batch: Batch) -> None:
        check_values(batch, interpolates(self.missing), checks.threads(self.n_jobs))

    def _new_network(self, random: np.random.RandomState) -> TiledCNN:
        if self.network is None:
            network = TiledCNN(max_iter=PRETRAINING_STEPS)
        elif isinstance(self.network, TiledCNN):
            network = clone(self.network)
        else:
            raise TypeError(f"network must be a TiledCNN or None, got {self.network!r}")
        return network.set_params(random_state=int(random.randint(2**31)))

    def _pretraining_set(
        self, batch: Batch, X_unlabeled: Any, random: np.random.RandomState
    ) -> Batch:
        """Return a random sample of the labelled and unlabelled series."""
        unlabelled = (
            [] if X_unlabeled is None else self._check_unlabelled(X_unlabeled, batch).series
        )
        order = random.permutation(len(batch) + len(unlabelled))
        chosen = np.sort(order[:_MAX_PRETRAINING_SERIES])
        if X_unlabeled is None:
            return batch.take(chosen)
        series = [batch.series[row] for row in chosen if row < len(batch)]
        series += [unlabelled[row - len(batch)] for row in chosen if row >= len(batch)]
        return Batch(series, single_points=True)

    def _check_unlabelled(self, X_unlabeled: Any, labelled: Batch) -> Batch:
        try:
            batch = self._check_batch(X_unlabeled)
            self._check_values(batch)
        except ValueError as error:
            raise InputError(f"X_unlabeled: {error}", option="X_unlabeled") from None
        if batch.channels != labelled.channels:
            raise checks.refusal(
                "X_unlabeled", f"has {batch.channels} channels, but X has {labelled.channels}"
            )
        return batch

    def _extractor(self, point: GridPoint, network: TiledCNN) -> FeatureExtractor:
        """Return the extractor of one point, with its own shallow copy of the network."""
        options = image_options(
            fields=self.fields,
            image_size=point["image_size"],
            n_bins=point["n_bins"],
            sample_range=self.sample_range,
            scaling=self._scaling(point),
        )
        network = copy.copy(network)
        network.n_jobs = self.n_jobs
        return FeatureExtractor(options, self.missing, network)

    def _after_load(self) -> None:
        outputs = len(targets_of(len(self.classes_)))
        require(len(self.classes_) >= 2, "classes_", "have at least two labels")
        require(len(self.coef_) == outputs, "coef_", f"have {outputs} rows, to match classes_")
        layers = self.network_.weights_
        planes = self._drawn_channels() * len(checks.one_or_more("fields", self.fields))
        require(layers[0].shape[3] == planes, "network_.weights_", f"take {planes} channels")
        side = self.best_params_["image_size"] - sum(layer.shape[-1] - 1 for layer in layers)
        features = len(layers[-1]) * max(side, 0) ** 2 + self._extra_feature_count()
        require(self.coef_.shape[1] == features, "coef_", f"have the network's {features} columns")
        self._check_saved_scale()
        self.windowing_ = getattr(self, "windowing_", None)  # Older files have no such entry.

    # What follows is where TrajectoryClassifier differs.

    def _learn_scale(self, batch: Batch) -> None:
        if is_learnt(self.scaling):
            interpolate = interpolates(self.missing)
            self.scaling_ = learn_limits(batch, interpolate, checks.threads(self.n_jobs))

    def _check_saved_scale(self) -> None:
        is_there = getattr(self, "scaling_", None) is not None
        require(is_there or not is_learnt(self.scaling), "scaling_", "be there, as it is learnt")

    def _scaling(self, point: GridPoint) -> Any:
        return self.scaling_ if is_learnt(self.scaling) else self.scaling

    def _grid(self) -> list[GridPoint]:
        """Return the points to try, in the order in which they win ties."""
        sizes = grid_axis("image_sizes", self.image_sizes)[::-1]
        bin_counts = grid_axis("n_bins", self.n_bins)[::-1]
        if "mtf" not in checks.one_or_more("fields", self.fields):
            bin_counts = bin_counts[:1]
        pairs = itertools.product(sizes, bin_counts)
        return [{"image_size": size, "n_bins": n_bins} for size, n_bins in pairs]

    def _select(self, accuracies: Array) -> tuple[int, int]:
        """Return the winning row (a point of the grid) and column (a value of C)."""
        return divmod(int(accuracies.argmax()), accuracies.shape[1])

    def _inputs(self, batch: Batch, points: list[GridPoint]) -> Iterator[Inputs]:
        """Yield what the extractor of each point reads of these series."""
        return (Inputs(batch) for _ in points)

    def _features(self, batch: Batch, rows: slice) -> Array:
        return self._extractor(self.best_params_, self.network_).features(Inputs(batch), rows)

    def _drawn_channels(self) -> int:
        return self.n_channels_

    def _extra_feature_count(self) -> int:
        return 0
