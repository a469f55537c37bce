"""What a model knows of the series that it has learnt from, so that it can go on learning."""

import dataclasses
from typing import Self

import numpy as np

from .._base.arrays import FLOAT32, FLOAT64, is_single, to_floats
from .._base.batch import Batch
from .._base.labels import balanced_sample
from .._base.state import ArrayOf, Integer, Kind, Lengths, Optional, Part, Real, State, require
from .._base.types import Array
from .examples import Examples, strata_of, weights_standing_for

#: The most series that are kept. On resamples of Crop, 512 lost 0.003 of accuracy against this
#: when the batches were shuffled, and 0.03 when they came sorted by class.
MOST_SERIES = 1024

#: Long series are fewer, so that they take about this many values, but never under the least.
_MOST_VALUES = 1 << 21
_LEAST_SERIES = 128

#: A sample may stand for a whole that it has this share of.
_NEARLY_ALL = 0.9

#: A weight under this share of a new series' has been forgotten. It takes eight half-lives.
FORGOTTEN = 2.0**-8


class _Targets(Kind):
    """Class indices, or rows of numbers."""

    def check(self, value: object, name: str, lengths: Lengths) -> None:
        if getattr(value, "ndim", 0) == 2:
            ArrayOf(np.float64, "series", None).check(value, name, lengths)
        else:
            ArrayOf(np.integer, "series").check(value, name, lengths)


@dataclasses.dataclass(frozen=True, eq=False)
class Reservoir:
    """A random sample of each class, in the order of arrival. It is never changed in place."""

    #: (slots, channels, time). Every slot exists from the start, so that a model's size does not
    #: change as it learns. The series fill the first slots, each from the left.
    slots: Array
    lengths: Array
    targets: Array
    weights: Array
    #: The logarithm of the share of its weight that each series has left, if the model forgets.
    log_decays: Array
    #: Gumbel noise. The series with the greatest `log_decays + noise` are a sample in proportion
    #: to their decays (Efraimidis and Spirakis, 2006), so the least are dropped first.
    noise: Array

    _STATE = State(
        slots=ArrayOf(np.floating, None, "channels", None, finite=False),
        lengths=ArrayOf(np.integer, "series"),
        targets=_Targets(),
        weights=ArrayOf(np.float64, "series"),
        log_decays=ArrayOf(np.float64, "series"),
        noise=ArrayOf(np.float64, "series"),
    )

    def __post_init__(self) -> None:
        count, _, longest = self.slots.shape
        require(0 < len(self.lengths) <= count, "lengths", f"be for 1 to {count} series")
        fits = self.lengths.min() >= 1 and self.lengths.max() <= longest
        require(fits, "lengths", f"be from 1 to {longest}")
        require(self.weights.min() > 0, "weights", "be positive")

    def __len__(self) -> int:
        return len(self.lengths)

    @classmethod
    def of(cls, examples: Examples, log_decays: Array, noise: Array) -> Self:
        """Keep as many of the examples as there is room for, sharing it evenly between classes."""
        batch = examples.batch
        longest = batch.length or max(series.shape[1] for series in batch.series)
        room = min(MOST_SERIES, max(_LEAST_SERIES, _MOST_VALUES // (batch.channels * longest)))
        kept = balanced_sample(examples.strata, log_decays + noise, room)

        dtype = FLOAT32 if is_single(batch.dtype) else FLOAT64
        slots = np.zeros((room, batch.channels, longest), dtype)
        lengths = np.empty(len(kept), np.intp)
        for slot, row in enumerate(kept):
            series = to_floats(batch.series[row])
            lengths[slot] = series.shape[1]
            slots[slot, :, : series.shape[1]] = series
        targets = examples.targets[kept]
        return cls(slots, lengths, targets, examples.weights[kept], log_decays[kept], noise[kept])

    def with_more(self, examples: Examples, log_decays: Array, noise: Array) -> Self:
        """Return the reservoir after it has been offered new examples."""
        joined = self.examples().followed_by(examples)
        return self.of(joined, np.append(self.log_decays, log_decays), np.append(self.noise, noise))

    def aged(self, log_decay: float) -> Self:
        """Return the reservoir with every weight multiplied by `exp(log_decay)`."""
        return dataclasses.replace(self, log_decays=self.log_decays + log_decay)

    def totals(self, n_strata: int) -> Array:
        """Return the weight that is held of each class."""
        return np.bincount(
            strata_of(self.targets), self.weights * np.exp(self.log_decays), n_strata
        )

    def examples(self) -> Examples:
        """Return the series that are held, uncopied, with the weights that they came with."""
        filled = self.slots[: len(self)]
        if self.lengths.min() == filled.shape[2]:
            batch = Batch(filled, single_points=True)
        else:
            series = [slot[:, :length] for slot, length in zip(filled, self.lengths, strict=True)]
            batch = Batch(series, single_points=True)
        return Examples(batch, self.targets, self.weights)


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
    reservoir: Reservoir | None = None

    _STATE = State(
        n_seen=Integer(),
        n_unreviewed=Integer(),
        count=Real(),
        totals=ArrayOf(np.float64, "classes"),
        unreviewed=ArrayOf(np.float64, "classes"),
        unsampled=Real(),
        reservoir=Optional(Part(Reservoir, "channels")),
    )

    def __post_init__(self) -> None:
        require(self.totals.min() >= 0, "totals", "not be negative")
        if self.reservoir is not None and self.reservoir.targets.ndim == 1:
            labels = self.reservoir.targets
            is_known = labels.min() >= 0 and labels.max() < len(self.totals)
            require(is_known, "reservoir.targets", "be indices of the classes")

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
            reservoir=None if self.reservoir is None else self.reservoir.aged(log_decay),
        )

    def with_more(self, examples: Examples, log_decays: Array, random: np.random.Generator) -> Self:
        """Return the history after new examples, whose weights are to decay by `log_decays`."""
        decays = np.exp(log_decays)
        added = np.bincount(examples.strata, examples.weights * decays, len(self.totals))
        noise = random.gumbel(size=len(decays))
        if self.reservoir is None:
            reservoir = Reservoir.of(examples, log_decays, noise)
        else:
            reservoir = self.reservoir.with_more(examples, log_decays, noise)
        return dataclasses.replace(
            self,
            n_seen=self.n_seen + len(decays),
            n_unreviewed=self.n_unreviewed + len(decays),
            count=self.count + float(decays.sum()),
            totals=self.totals + added,
            unreviewed=self.unreviewed + added,
            reservoir=reservoir,
        )

    def reviewed(self) -> Self:
        """Return the history once the penalty and the calibration have been chosen again."""
        return dataclasses.replace(self, n_unreviewed=0, unreviewed=np.zeros(len(self.totals)))

    def with_classes(self, positions: Array, n_classes: int) -> Self:
        """Return the history among more classes, in which the old ones have these `positions`."""
        reservoir = self.reservoir
        if reservoir is not None:
            reservoir = dataclasses.replace(reservoir, targets=positions[reservoir.targets])
        totals = np.bincount(positions, self.totals, n_classes)
        unreviewed = np.bincount(positions, self.unreviewed, n_classes)
        return dataclasses.replace(self, totals=totals, unreviewed=unreviewed, reservoir=reservoir)

    @property
    def mean_weight(self) -> float:
        """The weight of a usual series."""
        return float(self.totals.sum()) / self.count if self.count > 0 else 1.0

    def has_grown(self, share: float) -> bool:
        """Return whether `share` of some class has come since the last review.

        A reservoir's worth of series always counts, so a long past is still reviewed.
        """
        if self.n_unreviewed >= MOST_SERIES:
            return True
        return bool(np.any(self.unreviewed > share * self.totals))

    def has_every_class(self) -> bool:
        """Return whether the reservoir holds some of each class that has not been forgotten."""
        return bool(np.all((self._held() > 0) | (self.totals <= FORGOTTEN * self.mean_weight)))

    def represents_past(self) -> bool:
        """Return whether the reservoir was drawn from nearly all of the past."""
        return self.unsampled <= (1 - _NEARLY_ALL) * self.totals.sum()

    def held_shares(self) -> Array:
        """Return the share of each class's weight that the reservoir holds."""
        return self._held() / self.totals.clip(np.finfo(float).tiny)

    def holds_whole_past(self) -> bool:
        """Return whether the reservoir holds nearly all of the past that still counts."""
        lacking = _NEARLY_ALL * self.totals - self._held()
        return bool(np.all(lacking <= FORGOTTEN * self.mean_weight))

    def stand_ins(self, most: int, random: np.random.Generator) -> Examples | None:
        """Return up to `most` remembered series, weighted so as to stand for the whole past."""
        if self.reservoir is None:
            return None
        counting = np.flatnonzero(self.reservoir.log_decays >= np.log(FORGOTTEN))
        if len(counting) == 0:
            return None
        priorities = self.reservoir.log_decays[counting] + random.gumbel(size=len(counting))
        strata = strata_of(self.reservoir.targets[counting])
        rows = counting[balanced_sample(strata, priorities, most)]

        sample = self.reservoir.examples().take(rows)
        weights = sample.weights * np.exp(self.reservoir.log_decays[rows])
        return sample._replace(weights=weights_standing_for(self.totals, sample.strata, weights))

    def _held(self) -> Array:
        if self.reservoir is None:
            return np.zeros(len(self.totals))
        return self.reservoir.totals(len(self.totals))
