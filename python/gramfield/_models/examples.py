"""Training series, with what is known of each."""

from typing import NamedTuple

import numpy as np

from .._base.batch import Batch
from .._base.types import Array


class Examples(NamedTuple):
    """Series in their original order, which is taken to be that of time."""

    batch: Batch
    #: The index of each series' class, or floats of shape (series, targets).
    targets: Array
    weights: Array
    #: The number of each series' group, if there are groups.
    groups: Array | None = None

    @property
    def strata(self) -> Array:
        """What samples and folds must keep in proportion."""
        return strata_of(self.targets)

    def take(self, rows: Array | slice) -> "Examples":
        """Return some of the examples."""
        groups = None if self.groups is None else self.groups[rows]
        return Examples(self.batch.take(rows), self.targets[rows], self.weights[rows], groups)

    def followed_by(self, later: "Examples") -> "Examples":
        """Return these examples and then `later` ones, without groups. No series is copied."""
        batch = Batch([*self.batch.series, *later.batch.series], single_points=True)
        targets = np.concatenate([self.targets, later.targets])
        return Examples(batch, targets, np.concatenate([self.weights, later.weights]))


def strata_of(targets: Array) -> Array:
    """Return each example's class. The examples of a regression are all of the class 0."""
    if targets.ndim == 1:
        return targets
    return np.zeros(len(targets), np.intp)
