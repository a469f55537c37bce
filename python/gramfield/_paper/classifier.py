"""The paper's classifier: fields, a tiled CNN pretrained by TICA, and a linear SVM."""

import itertools
from collections.abc import Sequence
from typing import Any, Self

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from .._base import checks
from .._base.batch import Batch, interpolates
from .._base.labels import encode_labels, stratified_folds, stratified_order
from .._base.progress import progress
from .._base.types import Array, Fields, Learnt, Missing, Range, Scaling, Seed
from .._estimators.base import check_values, is_learnt, pooled_limits
from .._estimators.classifier import LinearClassifier
from .._linear.svm import MOST_FOR_GRAM
from .network import TiledCNN
from .pipeline import Pipeline

PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3, 1e4)

#: More steps go on toward the directions of least variance, and classify worse.
PRETRAINING_STEPS = 1

#: A network has a few thousand weights, and every image gives hundreds of patches, so more
#: images than this teach TICA nothing new.
_MOST_FOR_PRETRAINING = 64


class TiledCNNClassifier(LinearClassifier):
    """The classifier of Wang and Oates, with its search over the image size S, the bins Q and C.

    Each (S, Q) gets its own pretrained network, and each C is scored by stratified
    cross-validation. Ties go to the larger S, the larger Q, and then the smaller C.

    Parameters
    ----------
    fields : sequence of str
        The channels of the images, as in :func:`encode`.
    image_sizes, n_bins, C : sequence or one value
        The grid. Without the field "mtf", ``n_bins`` has no effect.
    fine_tune : bool
        Whether the chosen network is then trained on the labels. It happens after the search, so
        it cannot leak into the scores.
    network : TiledCNN or None
        The network to pretrain; None is the paper's, with one TICA step a layer.
    cv : int
        The number of folds.
    sample_range, scaling, missing
        As in :class:`FieldEncoder`. The paper rescales each series before it is reduced.
    random_state : int, RandomState or None
        Seeds the filters and the folds.
    n_jobs : int or None
        The most threads. Results do not depend on it. The grid also runs on any backend set with
        ``joblib.parallel_config``.
    verbose : bool or None
        Whether to show a progress bar; None shows one at a terminal.

    Attributes
    ----------
    best_params_ : dict
        The chosen ``image_size``, ``n_bins`` and ``C``.
    best_score_ : float
        Their cross-validated accuracy.
    cv_results_ : dict
        ``params``, ``mean_test_score`` and one ``param_*`` array an option, for every point.
    network_ : TiledCNN
        The chosen network.

    Examples
    --------
    >>> X, y = datasets.make_cbf(60, random_state=0)
    >>> model = TiledCNNClassifier(image_sizes=(16, 24), n_bins=8, random_state=0).fit(X, y)
    >>> sorted(model.best_params_)
    ['C', 'image_size', 'n_bins']
    """

    def __init__(
        self,
        fields: Fields = ("gasf", "mtf"),
        image_sizes: int | Sequence[int] = (16, 24, 32, 40, 48),
        n_bins: int | Sequence[int] = (8, 16, 32, 64),
        fine_tune: bool = True,
        random_state: Seed = None,
        *,
        C: float | Sequence[float] = PENALTIES,
        network: TiledCNN | None = None,
        cv: int = 5,
        sample_range: Range = (0, 1),
        scaling: Scaling | Learnt = "series",
        missing: Missing = "raise",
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
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # scikit-learn scores classifiers on two columns; rescaled, they keep only their order.
        tags.classifier_tags.poor_score = True
        return tags

    def fit(self, X: Any, y: Any, X_unlabeled: Any = None) -> Self:
        """Search the grid and fit the winner. ``X_unlabeled`` joins the pretraining alone."""
        batch, random = self._check_batch(X), check_random_state(self.random_state)
        classes, labels = encode_labels(y, len(batch), type(self).__name__)
        threads, fine_tune = checks.threads(self.n_jobs), checks.flag("fine_tune", self.fine_tune)
        penalties = sorted({checks.real("each of C", c) for c in checks.one_or_more("C", self.C)})
        check_values(batch, interpolates(self.missing), threads)
        unlabelled = self._pretraining_set(batch, X_unlabeled, random)
        network = self._new_network(random)

        # Beyond what one Gram matrix holds, a sample of the series is enough to choose by.
        sample = np.sort(stratified_order(labels, random)[:MOST_FOR_GRAM])
        searched = batch if len(sample) == len(batch) else batch.take(sample)
        folds = stratified_folds(labels[sample], checks.count("cv", self.cv, least=2), random)
        self._learn_input(batch)
        grid = self._grid()
        jobs = (
            joblib.delayed(self._pipeline(point, clone(network)).score)(
                self._series(unlabelled, point),
                self._series(searched, point),
                labels[sample], len(classes), penalties, folds,
            )
            for point in grid
        )  # fmt: skip
        results = joblib.Parallel(return_as="generator")(jobs)
        networks, scores = zip(*progress(results, len(grid), "search", self.verbose), strict=True)
        best, steps = self._select(np.array(scores))

        pipeline, series = (
            self._pipeline(grid[best], networks[best]),
            self._series(batch, grid[best]),
        )
        if fine_tune:
            pipeline.network.fine_tune(pipeline.images(series), labels)
        svm = pipeline.svm(series, labels, len(classes))
        self.coef_, self.intercept_ = svm.fit(penalties[: steps + 1])
        self.classes_, self.feature_means_, self.network_ = classes, svm.means, pipeline.network
        self.best_params_, self.best_score_ = (
            {**grid[best], "C": penalties[steps]},
            float(scores[best][steps]),
        )
        params = [{**point, "C": c} for point in grid for c in penalties]
        self.cv_results_ = {"params": params, "mean_test_score": np.ravel(scores)} | {
            f"param_{name}": np.array([point[name] for point in params]) for name in params[0]
        }
        self._remember_input(batch)
        return self

    def _new_network(self, random: np.random.RandomState) -> TiledCNN:
        if not isinstance(self.network, TiledCNN | None):
            raise TypeError(f"network must be a TiledCNN or None, got {self.network!r}")
        network = (
            TiledCNN(max_iter=PRETRAINING_STEPS) if self.network is None else clone(self.network)
        )
        return network.set_params(random_state=int(random.randint(2**31)))

    def _pretraining_set(
        self, batch: Batch, X_unlabeled: Any, random: np.random.RandomState
    ) -> Batch:
        if X_unlabeled is not None:
            try:
                extra = self._check_batch(X_unlabeled)
                check_values(extra, interpolates(self.missing), checks.threads(self.n_jobs))
                if extra.channels != batch.channels:
                    raise ValueError(
                        f"it has {extra.channels} channels, but X has {batch.channels}"
                    )
            except ValueError as error:
                raise ValueError(f"X_unlabeled: {error}") from None
            batch = Batch([*batch.series, *extra.series], single_points=True)
        return batch.take(np.sort(random.permutation(len(batch))[:_MOST_FOR_PRETRAINING]))

    def _learn_input(self, batch: Batch) -> None:
        if is_learnt(self.scaling):
            self.scaling_ = pooled_limits(
                batch, interpolates(self.missing), checks.threads(self.n_jobs)
            )

    def _grid(self) -> list[dict[str, int]]:
        """Return the points to try, in the order in which they win ties."""
        sizes = descending("image_sizes", self.image_sizes)
        bins = descending("n_bins", self.n_bins)
        bins = bins if "mtf" in checks.one_or_more("fields", self.fields) else bins[:1]
        return [{"image_size": s, "n_bins": q} for s, q in itertools.product(sizes, bins)]

    def _series(self, batch: Batch, point: dict[str, Any]) -> Batch:
        return batch

    def _scaling(self, point: dict[str, Any]) -> Any:
        return self.scaling_ if is_learnt(self.scaling) else self.scaling

    def _pipeline(self, point: dict[str, Any], network: TiledCNN) -> Pipeline:
        options = {
            "fields": self.fields,
            "image_size": point["image_size"],
            "n_bins": point["n_bins"],
            "sample_range": self.sample_range,
            "scaling": self._scaling(point),
            "missing": self.missing,
        }
        network.n_jobs = self.n_jobs
        return Pipeline(options, network)

    def _select(self, scores: Array) -> tuple[int, int]:
        """Return the winning row (a point of the grid) and column (a value of C)."""
        return divmod(int(scores.argmax()), scores.shape[1])

    def images(self, X: Any) -> Array:
        """Return the images that the fitted network sees, after their lifts and weights."""
        series = self._series(self._check_fitted_batch(X, "coef_"), self.best_params_)
        return self._pipeline(self.best_params_, self.network_).images(series)

    def _features(self, batch: Batch, rows: slice) -> Array:
        return self._pipeline(self.best_params_, self.network_).features(batch, rows)


def descending(name: str, values: Any) -> list[int]:
    """Return the distinct integers of one axis of the grid, greatest first."""
    return sorted(
        {checks.count(f"each of {name}", v) for v in checks.one_or_more(name, values)}, reverse=True
    )
