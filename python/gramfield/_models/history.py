"""What a model knows of the series that it has learnt from, so that it can go on learning."""

import dataclasses
from typing import Self

import numpy as np

from .._base.labels import balanced_sample
from .._base.state import ArrayOf, Integer, Optional, Part, Real, State, require
from .._base.types import Array
from .examples import Examples, strata_of
from .memory import MOST_SERIES, Memory

#: A model is reviewed when this share of some class has come since the last review, and at the
#: latest when a memory's worth of series has. So the reviews take a bounded time for each series.
_REVIEWED_SHARE = 0.05

#: At each of these numbers of series, a class has twice the evidence that it had before.
_YOUNG_SIZES = 2 ** np.arange(3, 10)

#: A sample may stand for a whole that it has this share of.
_NEARLY_ALL = 0.9

#: A weight under this share of a new series' has been forgotten. It takes eight half-lives.
FORGOTTEN = 2.0**-8


@dataclasses.dataclass(frozen=True, eq=False)
class History:
    """Sums over the past, which decay if the model forgets. It is never changed in place."""

    #: The number of series so far, and since the last review. These two never decay.
    n_seen: int
    n_unreviewed: int
    #: The number of series that still count.
    count: float
    #: The weight of each class, and the part of it that has come since the last review.
    totals: Array
    unreviewed: Array
    #: The weight that `fit` learnt from, of which it kept no sample.
    unsampled: float
    memory: Memory | None = None

    _STATE = State(
        n_seen=Integer(),
        n_unreviewed=Integer(),
        count=Real(),
        totals=ArrayOf(np.float64, "classes"),
        unreviewed=ArrayOf(np.float64, "classes"),
        unsampled=Real(),
        memory=Optional(Part(Memory, "channels")),
    )

    def __post_init__(self) -> None:
        require(self.totals.min() >= 0, "totals", "not be negative")
        if self.memory is not None and self.memory.targets.ndim == 1:
            labels = self.memory.targets
            is_known = labels.min() >= 0 and labels.max() < len(self.totals)
            require(is_known, "memory.targets", "be indices of the classes")

    @classmethod
    def empty(cls, n_strata: int) -> Self:
        """Return the history of a model that has seen nothing."""
        return cls(0, 0, 0.0, np.zeros(n_strata), np.zeros(n_strata), 0.0)

    @classmethod
    def of_fit(cls, examples: Examples, n_strata: int) -> Self:
        """Return the history after `fit`, which keeps no series."""
        totals = np.bincount(examples.strata, examples.weights, n_strata)
        count = len(examples.batch)
        return cls(count, 0, float(count), totals, np.zeros(n_strata), float(totals.sum()))

    def aged(self, log_decay: float) -> Self:
        """Return the history with every weight multiplied by `exp(log_decay)`."""
        decay = float(np.exp(log_decay))
        return dataclasses.replace(
            self,
            count=self.count * decay,
            totals=self.totals * decay,
            unreviewed=self.unreviewed * decay,
            unsampled=self.unsampled * decay,
            memory=None if self.memory is None else self.memory.aged(log_decay),
        )

    def with_more(self, examples: Examples, log_decays: Array, random: np.random.Generator) -> Self:
        """Return the history after new examples, whose weights are to decay by `log_decays`."""
        decays = np.exp(log_decays)
        added = np.bincount(examples.strata, examples.weights * decays, len(self.totals))
        noise = random.gumbel(size=len(decays))
        if self.memory is None:
            memory = Memory.of(examples, log_decays, noise)
        else:
            memory = self.memory.with_more(examples, log_decays, noise)
        return dataclasses.replace(
            self,
            n_seen=self.n_seen + len(decays),
            n_unreviewed=self.n_unreviewed + len(decays),
            count=self.count + float(decays.sum()),
            totals=self.totals + added,
            unreviewed=self.unreviewed + added,
            memory=memory,
        )

    def reviewed(self) -> Self:
        """Return the history once the penalty and the calibration have been chosen again."""
        return dataclasses.replace(self, n_unreviewed=0, unreviewed=np.zeros(len(self.totals)))

    def with_classes(self, positions: Array, n_classes: int) -> Self:
        """Return the history among more classes, in which the old ones have these `positions`."""
        memory = self.memory
        if memory is not None:
            memory = dataclasses.replace(memory, targets=positions[memory.targets])
        totals = np.bincount(positions, self.totals, n_classes)
        unreviewed = np.bincount(positions, self.unreviewed, n_classes)
        return dataclasses.replace(self, totals=totals, unreviewed=unreviewed, memory=memory)

    @property
    def mean_weight(self) -> float:
        """The weight of a usual series."""
        return float(self.totals.sum()) / self.count if self.count > 0 else 1.0

    def is_due_for_review(self) -> bool:
        """Return whether enough has come since the last review for another to be worth its time."""
        if self.n_unreviewed >= MOST_SERIES:
            return True
        return bool(np.any(self.unreviewed > _REVIEWED_SHARE * self.totals))

    def has_young_class_doubled(self) -> bool:
        """Return whether a class has passed one of `_YOUNG_SIZES` since the last review."""
        now = self.totals / self.mean_weight
        before = now - self.unreviewed / self.mean_weight
        return bool(np.any(_YOUNG_SIZES.searchsorted(now) > _YOUNG_SIZES.searchsorted(before)))

    def is_sampled(self) -> bool:
        """Return whether the memory is a fair sample of the past, with every class in it."""
        if self.unsampled > (1 - _NEARLY_ALL) * self.totals.sum():
            return False
        return bool(np.all((self._held() > 0) | (self.totals <= FORGOTTEN * self.mean_weight)))

    def is_held(self) -> bool:
        """Return whether the memory holds nearly all of the past that still counts."""
        lacking = _NEARLY_ALL * self.totals - self._held()
        return bool(np.all(lacking <= FORGOTTEN * self.mean_weight))

    def stand_ins(self, most: int, random: np.random.Generator) -> Examples | None:
        """Return up to `most` remembered series, weighted so as to stand for the whole past."""
        if self.memory is None:
            return None
        counting = np.flatnonzero(self.memory.log_decays >= np.log(FORGOTTEN))
        if len(counting) == 0:
            return None
        priorities = self.memory.log_decays[counting] + random.gumbel(size=len(counting))
        strata = strata_of(self.memory.targets[counting])
        rows = counting[balanced_sample(strata, priorities, most)]

        sample = self.memory.examples().take(rows)
        weights = sample.weights * np.exp(self.memory.log_decays[rows])
        sampled = np.bincount(sample.strata, weights)
        factors = self.totals[sample.strata] / sampled[sample.strata]
        return sample._replace(weights=weights * factors)

    def _held(self) -> Array:
        if self.memory is None:
            return np.zeros(len(self.totals))
        return self.memory.totals(len(self.totals))
