"""The folds of the search."""

import numpy as np

from .._base.batch import Batch
from .._base.labels import stratified_folds
from .._base.types import Array
from .._linear.svm import Split


def make_splits(
    batch: Batch, labels: Array, count: int, random: np.random.RandomState
) -> list[Split]:
    """Return up to ``count`` pairs of rows to train on and to test."""
    folds = stratified_folds(labels, count, random)
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in np.unique(folds)]
