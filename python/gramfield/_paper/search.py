"""The search of the paper's grid: a pretrained network for each point, scored at every C."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import joblib
import numpy as np
from joblib.parallel import get_active_backend

from .._base import checks
from .._base.progress import progress
from .._base.types import Array
from .._linear.svm import Split, SvmScores, warn_not_converged
from .extractor import FeatureExtractor, Inputs
from .network import TiledCNN

#: One point of the grid, without its C: ``image_size``, ``n_bins`` and, for tracks, ``order``.
GridPoint = dict[str, int]


class Scoring(NamedTuple):
    """How every point of the grid is scored."""

    labels: Array
    n_classes: int
    c_values: list[float]
    splits: list[Split]


class PreparedPoint(NamedTuple):
    """One point of the grid, whose network has yet to be pretrained."""

    extractor: FeatureExtractor
    pretraining_inputs: Inputs
    inputs: Inputs


class SearchResult(NamedTuple):
    """Each point's pretrained network, and the accuracies as (points, values of C)."""

    networks: Sequence[TiledCNN]
    accuracies: Array


def search(
    candidates: Iterable[PreparedPoint], count: int, validation: Scoring, verbose: bool | None
) -> SearchResult:
    """Score `count` candidates, on whichever of joblib's backends is active."""
    backend, _ = get_active_backend()
    # The multiprocessing backend can only return all its results at the end.
    return_as = "generator" if backend.supports_return_generator else "list"
    jobs = (joblib.delayed(_score)(candidate, validation) for candidate in candidates)
    results = joblib.Parallel(return_as=return_as)(jobs)
    networks, scores = zip(*progress(results, count, "search", verbose), strict=True)

    # The warning is given here, since one from another process would not reach the caller.
    converged = np.all([score.converged for score in scores], axis=0)
    if not converged.all():
        warn_not_converged(
            np.array(validation.c_values)[~converged].tolist(), "their scores are approximate"
        )
    return SearchResult(networks, np.array([score.accuracies for score in scores]))


def _score(candidate: PreparedPoint, validation: Scoring) -> tuple[TiledCNN, SvmScores]:
    extractor = candidate.extractor
    extractor.network.fit(extractor.images(candidate.pretraining_inputs.series))
    svm = extractor.svm(candidate.inputs, validation.labels, validation.n_classes)
    return extractor.network, svm.cross_validate(validation.c_values, validation.splits)


def as_cv_results(
    grid: list[GridPoint], c_values: list[float], accuracies: Array
) -> dict[str, Any]:
    """Return the scores in the layout of scikit-learn's `cv_results_`."""
    params = [{**point, "C": c} for point in grid for c in c_values]
    results = {"params": params, "mean_test_score": accuracies.ravel()}
    for name in params[0]:
        results[f"param_{name}"] = np.array([point[name] for point in params])
    return results


def grid_axis(name: str, values: Any, most: int = 2**62) -> list[int]:
    """Return the distinct integers of an option that is one axis of the grid, in rising order."""
    return sorted(
        {checks.count(name, each, most=most) for each in checks.one_or_more(name, values)}
    )
