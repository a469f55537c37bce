"""The training series, and which kind of folds the search and fine-tuning use for them."""

from typing import NamedTuple

import numpy as np

from .._base import folds
from .._base.batch import Batch
from .._base.errors import InputError
from .._base.types import Array


class TrainingSet(NamedTuple):
    """Series, with the numbers of their classes and, if they have any, of their groups."""

    batch: Batch
    labels: Array
    groups: Array | None

    def take(self, rows: Array) -> "TrainingSet":
        """Return some of the series."""
        groups = None if self.groups is None else self.groups[rows]
        return TrainingSet(self.batch.take(rows), self.labels[rows], groups)

    def are_independent(self) -> bool:
        """Return whether the series can be split at random."""
        return self.groups is None and self.batch.first_rows is None

    def splits(self, count: int, random: np.random.RandomState) -> list[folds.Split]:
        """Return up to `count` pairs of rows to train on and to test. Each row is tested once."""
        starts = self.batch.first_rows
        if self.groups is not None and _can_hold_out_groups(self.labels, self.groups):
            count = min(count, len(np.unique(self.groups)))
            splits = folds.split(self.groups, None, 1, count, self.labels)
        elif starts is None:
            splits = folds.as_splits(folds.stratified_folds(self.labels, count, random))
        else:
            by_time = np.argsort(starts, kind="stable")
            splits = folds.as_splits(folds.stretches_of_each_class(self.labels, count, by_time))
        if starts is None:
            return splits

        length = self.batch.series[0].shape[-1]
        splits = [
            (folds.without_overlap(train, test, starts, length), test) for train, test in splits
        ]
        if not any(len(train) for train, _ in splits):
            raise InputError(
                "the recording is too short to validate on, since all its windows overlap: use "
                "shorter windows, or more data"
            )
        return splits


def _can_hold_out_groups(labels: Array, groups: Array) -> bool:
    """Return whether most series have their class in another group, from which to learn it.

    With one run for each class, say, every point of the grid would score zero.
    """
    class_of_pair, _ = np.unique([labels, groups], axis=1)
    groups_of_class = np.bincount(class_of_pair)
    return bool(np.mean(groups_of_class[labels] > 1) > 0.5)
