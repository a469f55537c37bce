"""A linear head that can go on learning when only a sample of its past examples is left.

The sample's examples are *anchors*. They are weighted to stand for the whole past, and a correction
changes their outputs as little as it can. If they are the whole past, this is recursive least
squares, and exact. The more of the past they lack, the higher the penalty on the change.
"""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from .. import _core
from .._base.state import ArrayOf, Real, State, require
from .._base.types import Array
from .decisions import one_for_each_class, targets_of
from .ridge import Ridge, Solution

#: How much the past that the anchors lack adds to the penalty. On resamples of Crop, shuffled
#: batches did best with 0.3, and batches sorted by class with 0.7 to 1.
_STIFFNESS = 0.5

#: Where the only anchors are the classes' centroids, they count as this many, so that the head can
#: still learn.
_FEWEST_ANCHORS = 16


class Rows(NamedTuple):
    """The standardised features of some examples, with their classes and weights."""

    features: Array
    strata: Array
    weights: Array


class Past(NamedTuple):
    """What is known of the examples that a head has learnt from."""

    n_examples: float
    #: The weight of each class.
    totals: Array
    sample: Rows | None


@dataclasses.dataclass(frozen=True, eq=False)
class Head:
    """Gives the outputs `features @ coef.T + intercept`. It is never changed in place."""

    coef: Array
    intercept: Array
    #: The ridge's penalty for each output, and the mean squared length that they are shares of.
    penalties: Array
    power: float
    #: The mean features of each class. The examples of a regression are all of one class.
    centroids: Array
    #: For classes, what the outputs are multiplied by before the softmax.
    inverse_temperature: float

    _STATE = State(
        coef=ArrayOf(np.float32, "outputs", "features"),
        intercept=ArrayOf(np.float64, "outputs"),
        penalties=ArrayOf(np.float64, "outputs"),
        power=Real(),
        centroids=ArrayOf(np.float32, "classes", "features"),
        inverse_temperature=Real(),
    )

    def __post_init__(self) -> None:
        require(len(self.coef) > 0, "coef", "have a row")
        require(self.penalties.min() > 0, "penalties", "be positive")
        require(self.power > 0, "power", "be positive")
        require(self.inverse_temperature > 0, "inverse_temperature", "be positive")

    def predict(self, features: Array, threads: int | None) -> Array:
        """Return the outputs for float32 features, with one row an example."""
        return Solution(self.coef, self.intercept).predict(features, threads)

    def corrected(
        self, past: Past, new: Rows, outputs: Array, n_precise: int, threads: int | None
    ) -> Self:
        """Return the head after it has learnt to give `outputs` for `new` examples.

        `n_precise` is as in `Ridge`.
        """
        anchors = self._anchors(past, threads)
        count = len(anchors.weights)
        features = np.concatenate([anchors.features, new.features])
        weights = np.concatenate([anchors.weights, new.weights])
        # The intercept is penalised like a feature of the usual length.
        ridge = Ridge(
            features, weights, self.power, threads, intercept_power=1.0, n_precise=n_precise
        )

        lacking = max(0.0, past.n_examples - count) / max(count, _FEWEST_ANCHORS)
        residuals = outputs - self.predict(new.features, threads)
        changes = np.pad(residuals, [(count, 0), (0, 0)])
        change = ridge.solve(changes, self.penalties * (1 + _STIFFNESS * lacking))
        return dataclasses.replace(
            self,
            coef=self.coef + change.coef,
            intercept=self.intercept + change.intercept,
            centroids=self._moved_centroids(past.totals, new, threads),
        )

    def with_classes(self, positions: Array, n_classes: int) -> Self:
        """Return the head among more classes, in which the old ones have these `positions`."""
        centroids = np.zeros((n_classes, self.coef.shape[1]), np.float32)
        centroids[positions] = self.centroids
        coef = np.zeros_like(centroids)
        coef[positions] = one_for_each_class(self.coef.T, len(positions)).T
        # No example so far has been of a new class, so its output is -1 for all.
        intercept = np.full(n_classes, -1.0)
        intercept[positions] = one_for_each_class(self.intercept, len(positions))
        outputs = targets_of(n_classes)
        return dataclasses.replace(
            self,
            coef=coef[outputs],
            intercept=intercept[outputs],
            penalties=np.full(len(outputs), self.penalties[0]),
            centroids=centroids,
        )

    def with_more_features(self, count: int) -> Self:
        """Return the head with `count` more features, whose mean so far is 0 in every class."""
        padding = [(0, 0), (0, count)]
        coef = np.pad(self.coef, padding)
        return dataclasses.replace(self, coef=coef, centroids=np.pad(self.centroids, padding))

    def _anchors(self, past: Past, threads: int | None) -> Rows:
        """Move each class's sample onto its centroid. A class with no sample is its centroid alone.

        A batch of one class pushes a model along the line between the centroids. Anchors whose mean
        is off by the chance of sampling would let much of that push through.
        """
        is_unsampled = past.totals > 0
        if past.sample is not None:
            is_unsampled[past.sample.strata] = False
        strata = np.flatnonzero(is_unsampled)
        alone = Rows(self.centroids[strata], strata, past.totals[strata])
        if past.sample is None:
            return alone
        offsets = self.centroids - find_centroids(past.sample, len(past.totals), threads)
        moved = past.sample._replace(features=past.sample.features + offsets[past.sample.strata])
        return Rows(*map(np.concatenate, zip(alone, moved, strict=True)))

    def _moved_centroids(self, totals: Array, new: Rows, threads: int | None) -> Array:
        """Return the centroids of the past, with these `totals`, and `new` examples together."""
        added = np.bincount(new.strata, new.weights, len(totals))
        shares = np.divide(added, totals + added, out=np.zeros(len(totals)), where=added > 0)
        steps = find_centroids(new, len(totals), threads) - self.centroids
        return self.centroids + shares[:, None].astype(np.float32) * steps


def find_centroids(rows: Rows, n_classes: int, threads: int | None) -> Array:
    """Return the weighted mean of each class's features. That of an absent class is zero."""
    shares = rows.weights / np.bincount(rows.strata, rows.weights)[rows.strata]
    centroids = np.zeros((n_classes, rows.features.shape[1]), np.float32)
    classes = rows.strata.astype(np.uintp)
    _core.add_by_class(rows.features, classes, shares.astype(np.float32), centroids, threads)
    return centroids
