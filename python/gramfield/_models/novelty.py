"""How unlike the training set a series is.

Standardised features have a mean of zero over the training set, so their squared length is the
distance from its centre. A series' novelty is that distance over a limit.
"""

import numpy as np

from .._base.types import Array

#: The limit is set by this quantile of the training series' squared lengths...
_QUANTILE = 0.99
#: ...times this, which leaves room for new series of the same kind. On resamples of the UCR sets,
#: these constants leave about 1% of the test series over the limit.
_MARGIN = 1.2

#: The standardiser was learnt from the training series, so they lie nearer its centre than new
#: ones do, and their quantile is only their greatest. This over their number widens the margin.
_SMALL_SAMPLE = 10

#: A typical member of any class, however rare, has at most this novelty.
_TYPICAL_NOVELTY = 0.5

#: Beyond the limit, a model's probabilities count for `novelty ** -FADE_RATE`.
FADE_RATE = 3.0

#: Up to this novelty, fading never changes which class wins. On resamples of the UCR sets, shifted,
#: scaled or noisy, the ridge's winner beat the commonest class until here, and hardly beyond.
GREATEST_TRUSTED = 10.0

#: Where the winner is kept, its odds of being trusted are this many times those of a tie.
_LEAD = 1.1


def find_limit(squared_lengths: Array, strata: Array) -> float:
    """Return the squared length at which novelty is 1, from those of the training series."""
    margin = _MARGIN + _SMALL_SAMPLE / len(strata)
    limit = margin * float(np.quantile(squared_lengths, _QUANTILE))
    # If no feature varies in training, every length is zero and any limit will do.
    return max(limit, _limit_for_classes(squared_lengths, strata)) or 1.0


def _limit_for_classes(squared_lengths: Array, strata: Array) -> float:
    """Return the least limit under which the median member of each class is familiar."""
    sizes = np.bincount(strata)
    middles = np.cumsum(sizes) - sizes + (sizes - 1) // 2
    by_class = np.lexsort((squared_lengths, strata))
    medians = squared_lengths[by_class[middles[sizes > 0]]]
    return float(medians.max()) / _TYPICAL_NOVELTY


def limit_for_centroids(centroids: Array, power: float) -> float:
    """Return a limit that suits classes with these mean features, which `power` is usual around."""
    farthest = np.einsum("ij,ij->i", centroids, centroids).max()
    return (float(farthest) + power) / _TYPICAL_NOVELTY


def fade(probabilities: Array, novelty: Array, shares: Array, rate: float) -> Array:
    """Move the probabilities of unfamiliar series toward the classes' shares."""
    if novelty.max() <= 1:
        return probabilities
    trust = np.maximum(novelty, 1) ** -rate
    least = np.where(
        novelty <= GREATEST_TRUSTED, _trust_that_keeps_winner(probabilities, shares), 0
    )
    trust = np.maximum(trust, least)[:, None]
    return trust * probabilities + (1 - trust) * shares


def _trust_that_keeps_winner(probabilities: Array, shares: Array) -> Array:
    """Return the least trust under which no commoner class overtakes the most probable one."""
    lead = probabilities.max(axis=1, keepdims=True) - probabilities
    handicap = _LEAD * (shares - shares[probabilities.argmax(axis=1), None])
    needed = np.divide(handicap, handicap + lead, out=np.zeros_like(lead), where=handicap > 0)
    return needed.max(axis=1)
