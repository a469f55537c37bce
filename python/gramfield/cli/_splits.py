"""Folds for `gramfield evaluate`, in which nothing vouches for a near copy of itself."""

from typing import NamedTuple

import numpy as np

from .._base import checks, folds
from .._base.errors import InputError, option
from .._base.types import Array
from .._signals.windows import Windows
from ._reading import Examples

_FOLDS = 5
_MOST_REPEATS = 1000

#: Rows are taken to be windows of one recording if most of this many pairs of neighbours overlap.
_COMPARED_PAIRS = 32
#: An overlap counts if it has this many different values. Fewer could match by chance.
_LEAST_DISTINCT = 4
#: A series of few levels matches its neighbour's first value all along, so the search is bounded.
_MOST_TRIED_HOPS = 1000


class Split(NamedTuple):
    """Pairs of training and test indices, and how they were made, in words."""

    folds: list[folds.Split]
    description: str


def choose_split(examples: Examples, strata: Array | None, repeats: int, seed: int) -> Split:
    """Return the folds for some examples. `strata` are class indices, or None for a regression."""
    checks.count("repeats", repeats, most=_MOST_REPEATS)
    split = _fixed_split(examples, strata)
    if split is None:
        return _shuffled_split(examples, strata, repeats, seed)
    if repeats > 1:
        raise InputError(
            f"{option('repeats')} reshuffles independent series, but these {examples.noun} are "
            f"split in one way only ({split.description}); leave it out",
            option="repeats",
        )
    return split


def _fixed_split(examples: Examples, strata: Array | None) -> Split | None:
    """Return the folds of examples that depend on each other, or None if they are independent."""
    count = len(examples.X)
    n_groups = count if examples.groups is None else len(set(examples.groups.tolist()))
    if isinstance(examples.X, Windows):
        if n_groups == 1:
            return _by_time(examples.X.folds(_FOLDS))
        return _by_group(examples.X.folds(min(_FOLDS, n_groups)), n_groups, "recordings")
    if n_groups == 1 < count:
        raise InputError(
            f"all the {examples.noun} have one id, which cannot be both trained on and tested; "
            f"pass {option('id', None)} to treat them as independent",
            option="id",
        )
    if n_groups < count:
        pairs = folds.split(examples.groups, None, 1, min(_FOLDS, n_groups), strata)
        return _by_group(pairs, n_groups, "ids")
    hop = _hop_between_rows(examples.X)
    if hop is None:
        return None
    return _by_time(folds.split(None, hop * np.arange(count), examples.X.shape[-1], _FOLDS))


def _by_group(pairs: list[folds.Split], n_groups: int, noun: str) -> Split:
    return Split(pairs, f"{len(pairs)} folds by group; each of {n_groups:,} {noun} is kept whole")


def _by_time(pairs: list[folds.Split]) -> Split:
    rule = "windows that overlap the test stretch are left out of training"
    return Split(pairs, f"{len(pairs)} stretches of time; {rule}")


def _shuffled_split(examples: Examples, strata: Array | None, repeats: int, seed: int) -> Split:
    description = f"{_FOLDS} shuffled folds"
    if strata is None:
        strata = np.zeros(len(examples.X), np.intp)
    else:
        description += ", stratified by class"
    if repeats > 1:
        description += f", {repeats} times over"
    random = np.random.RandomState(seed)
    pairs = []
    for _ in range(repeats):
        fold_of = folds.stratified_folds(strata, _FOLDS, random)
        for fold in np.unique(fold_of):
            pairs.append((np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)))
    return Split(pairs, description)


def _hop_between_rows(X: Array | list[Array]) -> int | None:
    """Return the hop, if the series are overlapping windows that someone has already cut."""
    if not isinstance(X, np.ndarray) or len(X) < 2:
        return None
    rows = X if X.ndim == 2 else X[:, 0]
    firsts = np.unique(np.linspace(0, len(rows) - 2, _COMPARED_PAIRS).astype(int))
    hops = [_overlap_hop(rows[first], rows[first + 1]) for first in firsts]
    found = [hop for hop in hops if hop is not None]
    return min(found) if 2 * len(found) > len(hops) else None


def _overlap_hop(earlier: Array, later: Array) -> int | None:
    """Return the least shift by which the end of one series is the start of the next."""
    for hop in 1 + np.flatnonzero(earlier[1:] == later[0])[:_MOST_TRIED_HOPS]:
        shared = earlier[hop:]
        if np.array_equal(shared, later[: len(shared)], equal_nan=True):
            return int(hop) if len(np.unique(shared)) >= _LEAST_DISTINCT else None
    return None
