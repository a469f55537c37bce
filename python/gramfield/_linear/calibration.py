"""Turning a linear head's decisions into probabilities, by temperature scaling."""

import numpy as np
from scipy import special

from .._base.types import Array

#: At the least, every class is about as likely as any other; at the most, the model is certain.
_INVERSE_TEMPERATURES = (0.05, 200)
_BISECTIONS = 14


def probabilities(decisions: Array, inverse_temperature: float) -> Array:
    """Return the softmax of the decisions, with one column a class."""
    return special.softmax(inverse_temperature * _as_logits(decisions), axis=1)


def fit_inverse_temperature(decisions: Array, targets: Array, weights: Array) -> float:
    """Return the factor under which a softmax of held-out decisions fits their classes best."""
    logits = _as_logits(decisions)
    is_class = _as_logits(targets) > 0
    # As in Platt's method, a few examples that are all right do not make the model certain.
    doubt = 1 / (len(logits) + 2)
    wanted = np.where(is_class, 1 - doubt, doubt / (logits.shape[1] - 1))
    low, high = np.log(_INVERSE_TEMPERATURES)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        excess = probabilities(decisions, np.exp(middle)) - wanted
        if np.sum(weights[:, None] * excess * logits) < 0:
            low = middle
        else:
            high = middle
    return float(np.exp((low + high) / 2))


def _as_logits(decisions: Array) -> Array:
    """Return one column a class; two classes have one decision between them."""
    return np.hstack([-decisions, decisions]) if decisions.shape[1] == 1 else decisions
