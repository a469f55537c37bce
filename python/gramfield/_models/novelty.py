"""How unlike the training set a series is.

Two things are measured, and the greater counts. Standardised features have a mean of zero over the
training set, so their squared length is the distance from its centre. And a few *traits* of every
channel, such as its level and its size, are compared with their ranges in training. Those are
taken from the series as it came, so they show what the features were made to ignore.
"""

import dataclasses
from typing import Self

import numpy as np

from .. import _core
from .._base.batch import Batch, Block
from .._base.errors import warn_caller
from .._base.state import ArrayOf, Real, State, require
from .._base.types import Array
from .views import blocks_of

#: Limits are set by this quantile of the training series...
_QUANTILE = 0.99
#: ...times a margin for new series of the same kind. On resamples of the UCR sets, these leave
#: about 1% of the test series over a limit. Traits have the wider margin because they are many.
_LENGTH_MARGIN = 1.2
_TRAIT_MARGIN = 2.0

#: The quantile of a small sample is only its greatest value, so with n series each margin is
#: multiplied by `1 + _SMALL_SAMPLE / n`.
_SMALL_SAMPLE = 10

#: A typical member of any class, however rare, has at most this novelty.
_TYPICAL_NOVELTY = 0.5

#: A trait may always vary by this much: in deviations for a level, and else as a logarithm.
_LEAST_LEEWAY = 0.5


class NoveltyWarning(UserWarning):
    """A model was asked about series that are far from those that it was fitted on."""

    #: A series is far if its `novelty` is over this.
    FAR = 2.0


@dataclasses.dataclass(frozen=True, eq=False)
class Familiarity:
    """What the training series were like. It is never changed in place."""

    #: The squared length of the features at which novelty is 1.
    limit: float
    #: For each trait of each channel: the middle of its range, and the distance from there at which
    #: novelty is 1. That is infinite for a trait which does not count.
    middles: Array
    leeways: Array

    _STATE = State(
        limit=Real(),
        middles=ArrayOf(np.float64, "channels", _core.N_TRAITS),
        leeways=ArrayOf(np.float64, "channels", _core.N_TRAITS, finite=False),
    )

    def __post_init__(self) -> None:
        require(self.limit > 0, "limit", "be positive")
        require((self.leeways > 0).all(), "leeways", "be positive")

    @classmethod
    @np.errstate(over="ignore")
    def of(cls, squared_lengths: Array, traits: Array, strata: Array, is_standard: Array) -> Self:
        """Learn from training series. `is_standard` marks the channels that are standardised."""
        widening = 1 + _SMALL_SAMPLE / len(strata)
        limit = _LENGTH_MARGIN * widening * float(np.quantile(squared_lengths, _QUANTILE))

        ordered = np.sort(traits, axis=0)
        outlying = int((1 - _QUANTILE) * len(ordered))
        low = ordered[outlying] / 2
        high = ordered[-1 - outlying] / 2
        least = np.full(low.shape, _LEAST_LEEWAY)
        least[:, 0] *= np.exp(ordered[len(ordered) // 2, :, 1])
        # A constant level must not be novel for its rounding.
        least[:, 0] += 1e-6 * np.abs(low[:, 0])
        leeways = np.maximum(_TRAIT_MARGIN * widening * (high - low), least)
        # The first two traits are the level and the size.
        leeways[is_standard, :2] = np.inf
        # If no feature varies in training, every length is zero and any limit will do.
        return cls(limit or 1.0, low + high, leeways).widened(squared_lengths, traits, strata)

    @np.errstate(over="ignore", invalid="ignore")
    def widened(self, squared_lengths: Array, traits: Array, strata: Array) -> Self:
        """Return limits under which the median member of each class of these series is familiar."""
        limit = greatest_class_median(squared_lengths, strata) / _TYPICAL_NOVELTY
        distances = greatest_class_median(np.abs(traits - self.middles), strata)
        leeways = np.maximum(self.leeways, distances / np.sqrt(_TYPICAL_NOVELTY))
        return dataclasses.replace(self, limit=max(self.limit, float(limit)), leeways=leeways)

    @np.errstate(over="ignore", invalid="ignore")
    def sets_apart(self, traits: Array, strata: Array) -> Array:
        """Return, as (channels, 2), whether some class's usual level or size is out of range."""
        distances = greatest_class_median(np.abs(traits - self.middles), strata)
        return (distances > self.leeways)[:, :2]

    @np.errstate(over="ignore", invalid="ignore")
    def novelty(self, block: Block, squared_lengths: Array, threads: int | None) -> Array:
        """Return the novelty of some series, whose features have these squared lengths."""
        traits = np.empty((len(squared_lengths), *self.middles.shape))
        _core.traits(block, traits, threads)
        traits -= self.middles
        traits /= self.leeways
        traits *= traits
        furthest = np.fmax.reduce(traits, axis=(1, 2))
        return np.fmin(np.fmax(squared_lengths / self.limit, furthest), np.finfo(np.float32).max)


def traits_of(batch: Batch, interpolate: bool, threads: int | None) -> Array:
    """Return (series, channels, traits), which the core's `features::traits` defines."""
    traits = np.empty((len(batch), batch.channels, _core.N_TRAITS))
    for rows, block in blocks_of(batch, interpolate):
        _core.traits(block, traits[rows], threads)
    return traits


def warn_of_far_series(novelty: Array) -> None:
    """Warn, with a count, if any series is far from the training set."""
    count = np.count_nonzero(novelty > NoveltyWarning.FAR)
    if count:
        warn_caller(
            f"{count:,} of {len(novelty):,} series are far from those that the model was fitted "
            f"on, so their predictions may be wrong. Their novelty is over {NoveltyWarning.FAR:g}",
            NoveltyWarning,
        )


def greatest_class_median(values: Array, strata: Array) -> Array:
    """Return the greatest of the classes' medians, along the first axis."""
    sizes = np.bincount(strata)
    middles = (np.cumsum(sizes) - sizes + (sizes - 1) // 2)[sizes > 0]
    by_value = np.argsort(values, axis=0)
    by_class = np.take_along_axis(by_value, strata[by_value].argsort(axis=0, kind="stable"), axis=0)
    return np.take_along_axis(values, by_class[middles], axis=0).max(axis=0)
