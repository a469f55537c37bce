"""Folds for the search and for fine-tuning, in which no series is vouched for by a near copy."""

from typing import NamedTuple

import numpy as np

from .._base.batch import Batch
from .._base.errors import InputError
from .._base.labels import ranks_within, stratified_folds
from .._base.types import Array
from .._linear.svm import Split
from .._signals import folds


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

    def splits(self, count: int, random: np.random.RandomState) -> list[Split]:
        """Return up to `count` pairs of rows to train on and to test. Each row is tested once."""
        starts = self.batch.first_rows
        if self.groups is not None and _can_hold_out_groups(self.labels, self.groups):
            count = min(count, len(np.unique(self.groups)))
            splits = folds.split(self.groups, None, 1, count, self.labels)
        elif starts is None:
            splits = _as_splits(stratified_folds(self.labels, count, random))
        else:
            splits = _as_splits(_stretches_of_each_class(self.labels, starts, count))
        if starts is None:
            return splits

        length = self.batch.series[0].shape[-1]
        splits = [(_without_overlap(train, test, starts, length), test) for train, test in splits]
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


def _as_splits(fold_of_row: Array) -> list[Split]:
    return [
        (np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))
        for fold in np.unique(fold_of_row)
    ]


def _stretches_of_each_class(labels: Array, starts: Array, count: int) -> Array:
    """Return each window's fold: the first has the earliest windows of every class, and so on."""
    ranks = ranks_within(labels, np.argsort(starts, kind="stable"))
    return count * ranks // np.bincount(labels)[labels]


def _without_overlap(train: Array, test: Array, starts: Array, length: int) -> Array:
    """Return the training windows that share no sample with a test window."""
    test_starts = np.sort(starts[test])
    first_overlapping = np.searchsorted(test_starts, starts[train] - length, "right")
    past_overlapping = np.searchsorted(test_starts, starts[train] + length, "left")
    return train[first_overlapping == past_overlapping]
