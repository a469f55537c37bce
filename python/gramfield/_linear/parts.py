"""Cutting a training set that is too large for one ridge into parts."""

import math
from typing import NamedTuple

import numpy as np

from .._base.labels import stratified_order
from .._base.types import Array

#: The time that an example takes grows with the size of its part, and the more parts are averaged,
#: the less their size matters. So parts shrink as the set grows, keeping the product of the two
#: sizes at this, until they are as small as the next constant. On resamples of Crop, halving the
#: parts cost 0.002 of accuracy with 7,200 series, and 0.001 with 18,000.
_SIZE_TIMES_COUNT = 40_000_000
_SMALLEST_PART = 1280

#: Where memory allows, a part is large enough for this many examples of the average class.
EXAMPLES_OF_A_CLASS = 8

#: Every part has this many examples of a rare class, or all of them, if need be by repeating them.
_LEAST_OF_A_CLASS = 16

#: Repeated examples make a part larger by at most about this share.
_MOST_REPEATED = 0.25


class Part(NamedTuple):
    """Some examples, in their original order, and the share of its weight that each has here."""

    rows: Array
    shares: Array


def cut_into_parts(strata: Array, most: int, random: np.random.RandomState) -> list[Part]:
    """Return random parts of up to about `most` examples, each of which has every class."""
    total = len(strata)
    if total <= most:
        return [Part(np.arange(total), np.ones(total))]
    sizes = np.bincount(strata)
    wanted = max(_SIZE_TIMES_COUNT // total, _SMALLEST_PART, EXAMPLES_OF_A_CLASS * len(sizes))
    size = min(wanted, most)
    count = math.ceil(total / size)

    quota = min(_LEAST_OF_A_CLASS, math.ceil(_MOST_REPEATED * size / len(sizes)))
    is_rare = (sizes > 0) & (sizes < quota * count)
    order = stratified_order(strata, random)
    common = order[~is_rare[strata[order]]]
    rare_classes = [order[strata[order] == stratum] for stratum in np.flatnonzero(is_rare)]

    parts = []
    for number, rows in enumerate(np.array_split(common, count)):
        turn = np.arange(number * quota, (number + 1) * quota)
        rare = [members.take(turn, mode="wrap") for members in rare_classes]
        parts.append(np.unique(np.concatenate([rows, *rare])))
    # With an even share of its weight in each part, a repeated example is outvoted in every one: a
    # class of 5 among 20,000 had a recall of 0.17, against 0.91 with the root of that share. The
    # other classes' accuracy and probabilities were the same.
    shares = 1 / np.sqrt(np.bincount(np.concatenate(parts)))
    return [Part(rows, shares[rows]) for rows in parts]
