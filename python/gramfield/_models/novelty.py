"""How unlike the training set a series is.

Standardised features have a mean of zero over the training set, so their squared length is the
distance from its centre. A series' novelty is that distance over a limit.
"""

import numpy as np

from .._base.types import Array

#: The limit is set by this quantile of the training series' squared lengths...
_QUANTILE = 0.99
#: ...times this, which leaves room for new series of the same kind.
_MARGIN = 1.5

#: The standardiser was learnt from the training series, so they lie nearer its centre than new
#: ones do, and their quantile is only their greatest. This over their number widens the margin.
_SMALL_SAMPLE = 20

#: A typical member of any class, however rare, has at most this novelty.
_TYPICAL_NOVELTY = 0.5

#: Beyond the limit, a model's probabilities count for `novelty ** -FADE_RATE`.
FADE_RATE = 2.0


def find_limit(squared_lengths: Array, strata: Array) -> float:
    """Return the squared length at which novelty is 1, from those of the training series."""
    margin = _MARGIN + _SMALL_SAMPLE / len(strata)
    limit = margin * float(np.quantile(squared_lengths, _QUANTILE))
    # If no feature varies in training, every length is zero and any limit will do.
    return max(limit, limit_for_classes(squared_lengths, strata)) or 1.0


def limit_for_classes(squared_lengths: Array, strata: Array) -> float:
    """Return the least limit under which the median member of each class is familiar."""
    sizes = np.bincount(strata)
    middles = np.cumsum(sizes) - sizes + (sizes - 1) // 2
    by_class = np.lexsort((squared_lengths, strata))
    medians = squared_lengths[by_class[middles[sizes > 0]]]
    return float(medians.max()) / _TYPICAL_NOVELTY


def fade(probabilities: Array, novelty: Array, shares: Array, rate: float) -> Array:
    """Move the probabilities of unfamiliar series toward the classes' shares."""
    trust = np.maximum(novelty, 1)[:, None] ** -rate
    return trust * probabilities + (1 - trust) * shares
