"""Folds for cross-validation in which an example's neighbours cannot vouch for it.

Overlapping windows are near copies of each other, so a model that is tested on one and trained on
the next looks better than it is. Folds are therefore whole groups where there are groups, and
otherwise contiguous blocks, with a margin that is neither tested nor trained on.
"""

from typing import NamedTuple

import numpy as np

from .._base.labels import ranks_within
from .._base.types import Array

#: On the UCR sets, eight folds chose penalties and temperatures as well as leave-one-out did.
N_FOLDS = 8

#: Examples count as neighbours while their mean squared distance is under this share of that
#: between distant ones. For windows that overlap by half, it is about 0.5 to 0.8.
_NEIGHBOURLY_DISTANCE = 0.85

#: With fewer pairs than this, a mean distance is too noisy to judge by.
_LEAST_PAIRS = 32


class Fold(NamedTuple):
    """The examples that a model is not trained on, and a mask of those that it is tested on."""

    left_out: Array
    is_tested: Array


def contiguous_folds(kernel: Array, strata: Array, groups: Array | None) -> list[Fold]:
    """Split examples, which are in their original order, so that each is tested once.

    `kernel` holds their inner products. `strata` and `groups` number their classes and groups.
    """
    numbers = N_FOLDS * ranks_within(strata) // np.bincount(strata)[strata]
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
