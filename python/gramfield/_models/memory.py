"""The sample of past series that `partial_fit` keeps."""

import dataclasses
from typing import Self

import numpy as np

from .._base.arrays import FLOAT32, FLOAT64, is_single, to_floats
from .._base.batch import Batch
from .._base.labels import balanced_sample
from .._base.state import ArrayOf, Kind, Lengths, State, require
from .._base.types import Array
from .examples import Examples, strata_of

#: The most series that are kept. On resamples of Crop, 512 lost 0.003 of accuracy against this
#: when the batches were shuffled, and 0.03 when they came sorted by class.
MOST_SERIES = 1024

#: Long series are fewer, so that they take about this many values, but never under the least.
_MOST_VALUES = 1 << 21
_LEAST_SERIES = 128


class _Targets(Kind):
    """Class indices, or rows of numbers."""

    def check(self, value: object, name: str, lengths: Lengths) -> None:
        if getattr(value, "ndim", 0) == 2:
            ArrayOf(np.float64, "series", None).check(value, name, lengths)
        else:
            ArrayOf(np.integer, "series").check(value, name, lengths)


@dataclasses.dataclass(frozen=True, eq=False)
class Memory:
    """A reservoir sample of each class, in the order of arrival. It is never changed in place."""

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
        """Return the memory after it has been offered new examples."""
        joined = self.examples().followed_by(examples)
        return self.of(joined, np.append(self.log_decays, log_decays), np.append(self.noise, noise))

    def aged(self, log_decay: float) -> Self:
        """Return the memory with every weight multiplied by `exp(log_decay)`."""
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
