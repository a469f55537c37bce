"""Training series, with what is known of each."""

from typing import NamedTuple

import numpy as np

from .._base.batch import Batch
from .._base.labels import ranks_within
from .._base.types import Array
from .._linear.decisions import targets_of

#: In a sample, the classes take turns to give this many series. Where they are too many for all to
#: be sampled, each that is can then still be validated.
_SERIES_A_TURN = 4

#: Series of more values than this are taken where they lie, perhaps on a disk, and not copied.
_MOST_COPIED = 1 << 21


class Examples(NamedTuple):
    """Series in their original order, which is taken to be that of time."""

    batch: Batch
    #: The index of each series' class, or floats of shape (series, targets).
    targets: Array
    weights: Array
    #: The number of each series' group, if there are groups.
    groups: Array | None = None

    @property
    def is_regression(self) -> bool:
        """Whether the targets are numbers, and not classes."""
        return self.targets.ndim == 2

    @property
    def strata(self) -> Array:
        """What samples and folds must keep in proportion."""
        return strata_of(self.targets)

    def take(self, rows: Array | slice) -> "Examples":
        """Return some of the examples."""
        if isinstance(rows, slice) or len(rows) * self.batch.series[0].size <= _MOST_COPIED:
            batch = self.batch.take(rows)
        else:
            batch = Batch([self.batch.series[row] for row in rows], single_points=True)
        groups = None if self.groups is None else self.groups[rows]
        return Examples(batch, self.targets[rows], self.weights[rows], groups)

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


def outputs_for(targets: Array, n_classes: int) -> Array:
    """Return what a ridge should give: the numbers, or +1 for a series' class and -1 for others."""
    if targets.ndim == 2:
        return targets
    return np.where(targets[:, None] == targets_of(n_classes), 1.0, -1.0)


def sample_rows(strata: Array, weights: Array, most: int, random: np.random.RandomState) -> Array:
    """Return up to `most` rows, in order. The classes take turns, so a rare one is not missed.

    Within a class, a row is drawn in proportion to its weight.
    """
    if len(strata) <= most:
        return np.arange(len(strata))
    priorities = np.log(weights) + random.gumbel(size=len(strata))
    turns = ranks_within(strata, np.argsort(-priorities)) // _SERIES_A_TURN
    order_of_classes = random.permutation(strata.max() + 1)
    return np.sort(np.lexsort((order_of_classes[strata], turns))[:most])


def weights_standing_for(totals: Array, strata: Array, weights: Array) -> Array:
    """Return the weights of a sample, scaled so that each of its classes has its `totals`."""
    sampled = np.bincount(strata, weights)
    return weights * totals[strata] / sampled[strata]
