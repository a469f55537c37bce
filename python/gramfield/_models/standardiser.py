"""Putting pooled features on one scale, for a linear model."""

import dataclasses
from typing import Self

import numpy as np

from .._base.state import ArrayOf, State
from .._base.types import Array
from .._linear import algebra

#: A feature that hardly varies in training must not be blown up by a later series. So this share
#: of its group's mean deviation is added to its own. It was chosen on resamples of the UCR sets.
_SHARED_DEVIATION = 0.2

#: Pooled features are of the order of 1, so a deviation below this is only their rounding.
_LEAST_DEVIATION = 1e-5


@dataclasses.dataclass(frozen=True, eq=False)
class Standardiser:
    """The map from pooled features to `(pooled - means) * scale`, in float32."""

    means: Array
    scale: Array

    _STATE = State(means=ArrayOf(np.float32, "features"), scale=ArrayOf(np.float32, "features"))

    @classmethod
    def of(cls, pooled: Array, group_weights: Array, threads: int | None) -> Self:
        """Return the standardiser for `pooled`, of shape (series, features).

        The features are consecutive groups of equal size, each one statistic of many filters.
        `group_weights` says what each group counts for.
        """
        means, deviations = algebra.moments(pooled, threads)
        groups = deviations.reshape(group_weights.size, -1)
        shared = _SHARED_DEVIATION * groups.mean(axis=1, keepdims=True)
        spread = groups + shared + _LEAST_DEVIATION
        scale = np.where(groups > 0, group_weights.reshape(-1, 1) / spread, 0)
        return cls(means, scale.astype(np.float32).ravel())

    @classmethod
    def learn(cls, pooled: Array, group_weights: Array, threads: int | None) -> Self:
        """Return the standardiser `of` the features, and standardise them in place."""
        standardiser = cls.of(pooled, group_weights, threads)
        standardiser.apply(pooled, threads)
        return standardiser

    def apply(self, pooled: Array, threads: int | None) -> Array:
        """Standardise `pooled` in place, and return it."""
        self.apply_and_measure(pooled, threads)
        return pooled

    def apply_and_measure(self, pooled: Array, threads: int | None) -> Array:
        """Standardise `pooled` in place, and return the new squared length of each row."""
        return algebra.standardise(pooled, self.means, self.scale, threads)
