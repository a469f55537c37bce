"""Correcting a fitted ridge for new examples, when only a sample of the old ones is left.

The sample's series are anchors: weighted so as to stand for the whole past, their outputs are to
change as little as they can. If they are the whole past, this is recursive least squares, and
exact. The more of the past they lack, the higher the penalty on the change.
"""

from typing import NamedTuple

import numpy as np

from .._base.types import Array
from .._linear import algebra
from .._linear.ridge import Ridge, Solution

#: A correction has this many anchors for each new series, and at least the second number.
_ANCHORS_A_SERIES = 8
_LEAST_ANCHORS = 256

#: How much the past that the anchors lack adds to the penalty. On resamples of Crop, shuffled
#: batches did best with 0.3, and batches sorted by class with 0.7 to 1.
_STIFFNESS = 0.5

#: Just after `fit` the only anchors are the centroids. They count as this many, so that the model
#: can still learn.
_FEW_ANCHORS = 16

#: The intercept is penalised like a feature of the usual length.
_INTERCEPT_POWER = 1.0


class Rows(NamedTuple):
    """The standardised features of some examples, with their classes and weights."""

    features: Array
    strata: Array
    weights: Array


class Past(NamedTuple):
    """What a model knows of the series that it has learnt from."""

    n_series: float
    #: The weight of each class, and the mean of its standardised features.
    totals: Array
    centroids: Array
    #: The ridge's penalties, and the squared length that they are measured in.
    penalties: Array
    power: float


def anchors_for(count: int) -> int:
    """Return how many anchors a correction for `count` new series should have."""
    return max(_LEAST_ANCHORS, _ANCHORS_A_SERIES * count)


def correct(
    past: Past, sample: Rows | None, new: Rows, residuals: Array, threads: int | None
) -> Solution:
    """Return the change of the model that fits the `residuals` of `new` examples."""
    anchors = _anchors(past, sample, threads)
    count = len(anchors.weights)
    features = np.concatenate([anchors.features, new.features])
    weights = np.concatenate([anchors.weights, new.weights])
    ridge = Ridge(features, weights, past.power, threads, _INTERCEPT_POWER)

    lacking = max(0.0, past.n_series - count) / max(count, _FEW_ANCHORS)
    changes = np.pad(residuals, [(count, 0), (0, 0)])
    return ridge.solve(changes, past.penalties * (1 + _STIFFNESS * lacking))


def _anchors(past: Past, sample: Rows | None, threads: int | None) -> Rows:
    """Move each class's sample onto its centroid. A class with no sample is its centroid alone.

    A batch of one class pushes a model along the line between the centroids. Anchors whose mean is
    off by the chance of sampling would let much of that push through.
    """
    is_unsampled = past.totals > 0
    if sample is not None:
        is_unsampled[sample.strata] = False
    strata = np.flatnonzero(is_unsampled)
    alone = Rows(past.centroids[strata], strata, past.totals[strata])
    if sample is None:
        return alone
    offsets = past.centroids - find_centroids(sample, len(past.totals), threads)
    moved = sample._replace(features=sample.features + offsets[sample.strata])
    return Rows(*map(np.concatenate, zip(alone, moved, strict=True)))


def find_centroids(rows: Rows, n_strata: int, threads: int | None) -> Array:
    """Return the weighted mean of each class's features. That of an absent class is zero."""
    totals = np.bincount(rows.strata, rows.weights)
    shares = np.zeros((n_strata, len(rows.strata)))
    shares[rows.strata, np.arange(len(rows.strata))] = rows.weights / totals[rows.strata]
    return algebra.mix(shares, rows.features, threads).astype(np.float32)


def moved_centroids(past: Past, new: Rows, threads: int | None) -> Array:
    """Return the centroids of the past and the `new` examples together."""
    n_strata = len(past.totals)
    added = np.bincount(new.strata, new.weights, n_strata)
    shares = np.divide(added, past.totals + added, out=np.zeros(n_strata), where=added > 0)
    steps = find_centroids(new, n_strata, threads) - past.centroids
    return past.centroids + shares[:, None].astype(np.float32) * steps
