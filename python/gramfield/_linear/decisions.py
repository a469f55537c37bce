"""How a linear head's outputs stand for classes."""

import numpy as np

from .._base.types import Array


def targets_of(n_classes: int) -> list[int]:
    """Return the classes that get an output: every one, or of two the second."""
    return [1] if n_classes == 2 else list(range(n_classes))


def winners(decisions: Array) -> Array:
    """Return the classes that win, from outputs along the last axis."""
    if decisions.shape[-1] == 1:
        return (decisions[..., 0] > 0).astype(np.intp)
    return decisions.argmax(-1)


def one_for_each_class(outputs: Array, n_classes: int) -> Array:
    """Return outputs, which lie along the last axis, with the first of two classes put back."""
    if n_classes == 2:
        return np.concatenate([-outputs, outputs], axis=-1)
    return outputs
