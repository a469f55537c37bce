"""How much each feature says of the targets by itself.

Most random filters see little that matters. A ridge that divides each feature's penalty by its
*relevance* is as accurate with 16 bands as a plain one with 24, and more so for numeric targets.
"""

import numpy as np

from .._base.types import Array
from . import algebra
from .head import Rows

#: What a feature that says nothing by itself still counts for, since it may do so among others.
_LEAST_RELEVANCE = 0.05


def relevance_to_classes(rows: Rows, variances: Array, centroids: Array) -> Array:
    """Return each feature's relevance, from the share of its variance that lies between classes."""
    totals = np.bincount(rows.strata, rows.weights, len(centroids))
    shares = (totals / totals.sum()).astype(np.float32)
    centre = np.einsum("c,cj->j", shares, centroids)
    between = np.einsum("c,cj,cj->j", shares, centroids, centroids) - np.square(centre)
    n_present = int(np.count_nonzero(totals))
    return _relevance(between, variances, n_present - 1, len(rows.strata))


def relevance_to_numbers(
    rows: Rows, variances: Array, targets: Array, threads: int | None
) -> Array:
    """Return each feature's relevance, from its mean squared correlation with the targets."""
    shares = rows.weights[:, None] / rows.weights.sum()
    centred = targets - np.sum(shares * targets, axis=0)
    deviations = np.sqrt(np.sum(shares * np.square(centred), axis=0))
    standard = centred / np.where(deviations > 0, deviations, 1)
    covariances = algebra.mix((shares * standard).T, rows.features, threads)
    return _relevance(np.square(covariances).mean(axis=0), variances, 1, len(targets))


def _relevance(explained: Array, variances: Array, n_slopes: int, count: int) -> Array:
    """Return the least relevance plus the adjusted R² of a fit to `count` values."""
    if count - 1 <= n_slopes:  # Any feature would fit exactly.
        return np.ones_like(variances)
    by_chance = n_slopes / (count - 1)
    shares = np.divide(explained, variances, out=np.zeros_like(explained), where=variances > 0)
    return _LEAST_RELEVANCE + (shares.clip(by_chance, 1) - by_chance) / (1 - by_chance)
