"""Folds for validation in which no test window has a near copy among the training windows."""

import numpy as np

from .._base import checks
from .._base.errors import InputError
from .._base.types import Array
from .._tables.order import number_by_appearance

Fold = tuple[Array, Array]


def split(
    groups: Array | None, first_rows: Array | None, span: int, count: int, y: Array | None = None
) -> list[Fold]:
    """Return `count` pairs of training and test indices. The test sets partition the rows.

    Several groups are dealt to the folds whole. One group is cut into stretches of time, by the
    `first_rows` of its windows, and training leaves out the windows that share any of their `span`
    samples with the test stretch.
    """
    count = checks.count("the number of folds", count, least=2)
    if groups is not None:
        codes = _codes(groups)
        if codes.max(initial=0) > 0:
            return _by_group(codes, count, y)
        if first_rows is None:
            return _by_time(np.arange(len(groups)), 1, count)
    if first_rows is None:
        raise ValueError("folds need groups or windows")
    return _by_time(first_rows, span, count)


def _codes(values: Array) -> Array:
    """Number the distinct values. They come in runs, so only the first of each run is looked up."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1])[: len(values)])
    return np.repeat(number_by_appearance(values[starts]), np.diff(starts, append=len(values)))


def _by_group(groups: Array, count: int, y: Array | None) -> list[Fold]:
    sizes = np.bincount(groups)
    if len(sizes) < count:
        raise InputError(
            f"{count} folds need as many groups, but there are {len(sizes)}: ask for "
            f"{len(sizes)} folds, so that no group is on both sides"
        )
    # Where each group has one class, as when a run shows one fault, the folds share each class.
    strata = np.zeros(len(sizes), np.intp)
    if y is not None and y.dtype.kind != "f":
        labels = _codes(y)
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
    folds = fold_of_group[groups]
    return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(count)]


def _by_time(first_rows: Array, span: int, count: int) -> list[Fold]:
    if len(first_rows) < count:
        raise InputError(f"{count} folds need as many windows, but there are {len(first_rows)}")
    folds = []
    for test in np.array_split(np.argsort(first_rows, kind="stable"), count):
        is_before = first_rows + span <= first_rows[test[0]]
        is_after = first_rows >= first_rows[test[-1]] + span
        train = np.flatnonzero(is_before | is_after)
        if len(train) == 0:
            raise InputError(
                f"the recording is too short for {count} folds: every window overlaps one of the "
                "test stretches. Use shorter windows, or more folds"
            )
        folds.append((train, np.sort(test)))
    return folds
