"""Turning a linear head's decisions into probabilities, by temperature scaling."""

import math

import numpy as np
from scipy import optimize

from .._base.types import Array

#: At the least, every class is about as likely as any other; at the most, the model is certain.
_LEAST_INVERSE_TEMPERATURE = 0.05
_MOST_INVERSE_TEMPERATURE = 200.0

#: The inverse temperature is found to within this share.
_TOLERANCE = 1e-3


def softmax(scores: Array, inverse_temperature: float) -> Array:
    """Return the probabilities for scores that have one column a class."""
    odds = np.exp(inverse_temperature * (scores - scores.max(axis=1, keepdims=True)))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def fit_inverse_temperature(scores: Array, labels: Array, weights: Array) -> float:
    """Return the factor under which a softmax of held-out scores fits their labels best."""
    count, n_classes = scores.shape
    if n_classes == 1:
        return 1.0
    # As in Platt's method, a few examples that are all right do not make the model certain.
    doubt = 1 / (count + 2)
    own = scores[np.arange(count), labels]
    others = (scores.sum(axis=1) - own) / (n_classes - 1)
    wanted = (1 - doubt) * own + doubt * others

    def slope(logarithm: float) -> float:
        """The derivative of the cross-entropy, which rises with the inverse temperature."""
        expected = np.sum(softmax(scores, math.exp(logarithm)) * scores, axis=1)
        return float(np.sum(weights * (expected - wanted)))

    low = math.log(_LEAST_INVERSE_TEMPERATURE)
    high = math.log(_MOST_INVERSE_TEMPERATURE)
    if slope(low) >= 0:
        return _LEAST_INVERSE_TEMPERATURE
    if slope(high) <= 0:
        return _MOST_INVERSE_TEMPERATURE
    return math.exp(optimize.brentq(slope, low, high, xtol=_TOLERANCE))
