"""Folds for cross-validation in which an example's neighbours cannot vouch for it.

Overlapping windows are near copies of each other, so a model that is tested on one and trained on
the next looks better than it is. Folds are therefore whole groups where there are groups, and
otherwise stretches of time, with a margin that is neither tested nor trained on. The margin comes
from the windows' places if those are known, and otherwise from how alike neighbours are.
"""

from typing import NamedTuple

import numpy as np

from . import checks
from .errors import InputError
from .labels import distinct, is_quantity, ranks_within
from .types import Array

#: On the UCR sets, eight folds chose penalties and temperatures as well as leave-one-out did.
N_FOLDS = 8

#: Examples count as neighbours while their mean squared distance is under this share of that
#: between distant ones. For windows that overlap by half, it is about 0.5 to 0.8.
_NEIGHBOURLY_DISTANCE = 0.85

#: With fewer pairs than this, a mean distance is too noisy to judge by.
_LEAST_PAIRS = 32

#: The indices to train on, and those to test, as scikit-learn's `cv=` takes them.
Split = tuple[Array, Array]


def split(
    groups: Array | None, first_rows: Array | None, span: int, count: int, y: Array | None = None
) -> list[Split]:
    """Return `count` splits, whose test sets partition the examples.

    Several groups are dealt to the folds whole. One group is cut into stretches of time, by the
    `first_rows` of its windows, and training leaves out the windows that share any of their `span`
    samples with the test stretch.
    """
    count = checks.count("the number of folds", count, least=2)
    if groups is not None:
        numbers = _number_runs(groups)
        if numbers.max(initial=0) > 0:
            return as_splits(_deal_groups(numbers, count, y))
        if first_rows is None:
            return _by_time(np.arange(len(groups)), 1, count)
    if first_rows is None:
        raise ValueError("folds need groups or windows")
    return _by_time(first_rows, span, count)


def as_splits(fold_of_example: Array) -> list[Split]:
    """Return a split for each fold that has examples."""
    return [
        (np.flatnonzero(fold_of_example != fold), np.flatnonzero(fold_of_example == fold))
        for fold in np.unique(fold_of_example)
    ]


def stratified_folds(labels: Array, count: int, random: np.random.RandomState) -> Array:
    """Deal the series to folds class by class, which also works for classes of one."""
    shuffled = random.permutation(len(labels))
    folds = np.empty(len(labels), np.intp)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels)) % count
    return folds


def stretches_of_each_class(labels: Array, count: int, order: Array | None = None) -> Array:
    """Return each example's fold: the first has the earliest of every class, and so on."""
    return count * ranks_within(labels, order) // np.bincount(labels)[labels]


def without_overlap(train: Array, test: Array, starts: Array, length: int) -> Array:
    """Return the training windows that share no sample with a test window."""
    test_starts = np.sort(starts[test])
    first_overlapping = np.searchsorted(test_starts, starts[train] - length, "right")
    past_overlapping = np.searchsorted(test_starts, starts[train] + length, "left")
    return train[first_overlapping == past_overlapping]


def _number_runs(values: Array) -> Array:
    """Number the distinct values as they first appear. Only the first of each run is looked up."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
    _, indices = distinct(values[starts])
    _, firsts, numbers = np.unique(indices, return_index=True, return_inverse=True)
    return np.repeat(firsts.argsort().argsort()[numbers], np.diff(starts, append=len(values)))


def _deal_groups(groups: Array, count: int, y: Array | None) -> Array:
    """Return each example's fold, so that groups stay whole and the folds are about equal."""
    sizes = np.bincount(groups)
    if len(sizes) < count:
        raise InputError(
            f"{count} folds need as many groups, but there are {len(sizes)}: ask for "
            f"{len(sizes)} folds, so that no group is on both sides"
        )
    # Where each group has one class, as when a run shows one fault, the folds share each class.
    strata = np.zeros(len(sizes), np.intp)
    if y is not None and not is_quantity(y):
        labels = _number_runs(y)
        strata[groups] = labels
        if (strata[groups] != labels).any():
            strata[:] = 0

    # The largest groups go first, each to the fold with the fewest windows of its stratum.
    fold_of_group = np.empty(len(sizes), np.intp)
    loads = np.zeros((strata.max() + 1, count), np.intp)
    totals = np.zeros(count, np.intp)
    for group in np.argsort(-sizes, kind="stable"):
        fold = np.lexsort((totals, loads[strata[group]]))[0]
        fold_of_group[group] = fold
        loads[strata[group], fold] += sizes[group]
        totals[fold] += sizes[group]
    return fold_of_group[groups]


def _by_time(first_rows: Array, span: int, count: int) -> list[Split]:
    if len(first_rows) < count:
        raise InputError(f"{count} folds need as many windows, but there are {len(first_rows)}")
    folds = []
    for test in np.array_split(np.argsort(first_rows, kind="stable"), count):
        train = without_overlap(np.arange(len(first_rows)), test, first_rows, span)
        if len(train) == 0:
            raise InputError(
                f"the recording is too short for {count} folds: every window overlaps one of the "
                "test stretches. Use shorter windows, or more folds"
            )
        folds.append((train, np.sort(test)))
    return folds


class Fold(NamedTuple):
    """The examples that a model is not trained on, and a mask of those that it is tested on."""

    left_out: Array
    is_tested: Array


def contiguous_folds(kernel: Array, strata: Array, groups: Array | None) -> list[Fold]:
    """Split examples, which are in their original order, so that each is tested once.

    `kernel` holds their inner products. `strata` and `groups` number their classes and groups.
    """
    numbers = stretches_of_each_class(strata, N_FOLDS)
    if numbers.max() == 0:  # No class has a second example.
        numbers = np.arange(len(strata)) % N_FOLDS
    times = np.arange(len(strata))
    if groups is not None:
        numbers = _numbers_by_group(numbers, strata, groups)
        # No margin reaches from one group into another.
        times += 2 * len(times) * groups
    reach = find_reach(kernel, strata)
    return [_with_margin(numbers == number, times, reach) for number in np.unique(numbers)]


def _numbers_by_group(numbers: Array, strata: Array, groups: Array) -> Array:
    """Deal whole groups to the folds, in the order of their classes so that each fold is mixed.

    A class that is in only one group keeps its `numbers`, or no model would have seen it.
    """
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    dealt = np.empty(len(firsts), np.intp)
    dealt[np.argsort(strata[firsts], kind="stable")] = np.arange(len(firsts)) % N_FOLDS
    by_group = dealt[groups]
    pairs = np.unique(strata * N_FOLDS + by_group)
    folds_of_class = np.bincount(pairs // N_FOLDS)
    return np.where(folds_of_class[strata] > 1, by_group, numbers)


def find_reach(kernel: Array, strata: Array) -> int:
    """Return the number of rows over which examples resemble each other more than their class."""
    rows = np.arange(len(strata))
    sizes = np.bincount(strata)
    opposite_ranks = (ranks_within(strata) + sizes[strata] // 2) % sizes[strata]
    class_starts = np.cumsum(sizes) - sizes
    distant = np.argsort(strata, kind="stable")[class_starts[strata] + opposite_ranks]
    distant_distances = _squared_distances(kernel, rows, distant)

    reach = 0
    lag = 1
    while True:
        earlier = np.flatnonzero(strata[:-lag] == strata[lag:])
        if len(earlier) < _LEAST_PAIRS:
            return reach
        near = _squared_distances(kernel, earlier, earlier + lag).sum()
        if near >= _NEIGHBOURLY_DISTANCE * distant_distances[earlier].sum():
            return reach
        lag *= 2
        reach = lag - 1


def _squared_distances(kernel: Array, first: Array, second: Array) -> Array:
    return kernel[first, first] + kernel[second, second] - 2 * kernel[first, second]


def _with_margin(is_tested: Array, times: Array, reach: int) -> Fold:
    """Also leave out what is within `reach` of a tested example, while half is left to train on."""
    is_left_out = is_tested
    if reach > 0:
        gaps = np.abs(times[:, None] - times[is_tested]).min(axis=1)
        widest = np.sort(gaps)[len(gaps) // 2] - 1
        is_left_out = is_tested | (gaps <= min(reach, widest))
    return Fold(np.flatnonzero(is_left_out), is_tested[is_left_out])
