"""Sources: the channels as the views read them, rid of spikes and perhaps standardised."""

import dataclasses
from typing import Literal, NamedTuple, Self

import numpy as np

from .. import _core
from .._base.batch import Batch
from .._base.state import ArrayOf, State, require
from .._base.types import Array

#: A spike's *height* is its distance from its series' median, in units of this many spreads. For
#: normal noise, a height of 1 is about seven standard deviations.
_SPIKE_SPREADS = 4.0

#: A value is orders of magnitude out if it is this many times as high as any ordinary one.
_FAR_OUT = 100.0

#: Values are clipped at this many usual spreads, which leaves running sums about seven digits.
_CEILING = 2.0**30

#: A standardised series has a mean and a deviation this close to 0 and 1, which allows for values
#: that were saved with two decimals. In a long series of plain noise they are also close, so
#: there they must be within this share of their standard error.
_STANDARD_TOLERANCE = 0.002
_SHARE_OF_ERROR = 0.05

#: A series is a stray if it lies this many times as far out as nine series in ten do.
_STRAY_RATIO = 10.0


class Source(NamedTuple):
    """One source, as the core takes it. The core's `features::Source` defines each entry."""

    channel: int
    standardize: bool
    from_last: bool
    spike_ratio: float
    least_spike: float
    ceiling: float


@dataclasses.dataclass(frozen=True, eq=False)
class Sources:
    """Several sources, with an array for each entry of `Source`."""

    channel: Array
    standardize: Array
    from_last: Array
    spike_ratio: Array
    least_spike: Array
    ceiling: Array

    _STATE = State(
        channel=ArrayOf(np.int64, "sources"),
        standardize=ArrayOf(np.bool_, "sources"),
        from_last=ArrayOf(np.bool_, "sources"),
        spike_ratio=ArrayOf(np.float64, "sources", finite=False),
        least_spike=ArrayOf(np.float64, "sources", finite=False),
        ceiling=ArrayOf(np.float64, "sources", finite=False),
    )

    def __post_init__(self) -> None:
        require(len(self) > 0, "sources", "not be empty")
        require((self.channel >= 0).all(), "sources.channel", "be at least 0")
        require((self.spike_ratio >= 1).all(), "sources.spike_ratio", "be at least 1")
        require((self.least_spike >= 0).all(), "sources.least_spike", "be at least 0")
        require((self.ceiling >= 0).all(), "sources.ceiling", "be at least 0")

    @classmethod
    def as_they_come(cls, channels: Array) -> Self:
        """Return sources that change nothing in these channels."""
        flags = np.zeros((2, len(channels)), bool)
        return cls(channels.astype(np.int64), *flags, *np.full((3, len(channels)), np.inf))

    def __len__(self) -> int:
        return len(self.channel)

    def _entries(self) -> list[Array]:
        return [getattr(self, name) for name in Source._fields]

    def take(self, indices: Array | list[int] | slice) -> Self:
        """Return some of the sources."""
        return type(self)(*(entry[indices] for entry in self._entries()))

    @np.errstate(over="ignore")
    def keeping(self, height: Array) -> Self:
        """Return sources in which a spike must be `height` times as high to be removed."""
        height = np.minimum(height, np.finfo(np.float64).max)
        spike_ratio = height * self.spike_ratio
        least_spike = height * self.least_spike
        return dataclasses.replace(self, spike_ratio=spike_ratio, least_spike=least_spike)

    def for_core(self) -> list[Source]:
        """Return the sources one by one."""
        return list(map(Source, *(entry.tolist() for entry in self._entries())))


class Profiles(NamedTuple):
    """Summaries of shape (series, channels), which the core's `features::PROFILE` defines."""

    median: Array
    spread: Array
    reach: Array
    mean: Array
    deviation: Array

    @classmethod
    def of(cls, batch: Batch, interpolate: bool, threads: int | None) -> Self:
        """Summarise every series of a batch."""
        table = np.empty((len(batch), batch.channels, len(_core.PROFILE)))
        for rows in batch.slices():
            _core.profile(batch.block(rows, interpolate), table[rows], threads)
        return cls(**dict(zip(_core.PROFILE, np.moveaxis(table, 2, 0), strict=True)))

    @np.errstate(all="ignore")
    def sources(self, standardize: bool | Literal["auto"], length: int) -> Sources:
        """Return each way to clean each channel, with the channels' defaults first and in order.

        A default removes only what is orders of magnitude out. Where these series would make a
        difference to it, a channel also has a source that keeps every spike, and one that keeps
        none.
        """
        strict = self._without_spikes(standardize, length)
        tolerances = np.maximum(strict.least_spike, strict.spike_ratio * self.spread)
        heights = np.sort(np.nan_to_num(self.reach / tolerances).clip(1), axis=0)
        highest = heights[-1]
        # The ordinary peaks end at the first wide gap in the heights.
        lower = np.vstack([np.ones_like(highest), heights[:-1]])
        ordinary = np.where(heights > _FAR_OUT * lower, lower, highest).min(axis=0)

        (with_far,) = np.nonzero(highest > ordinary)
        (with_spikes,) = np.nonzero(ordinary > 1)
        channels = np.concatenate([np.arange(len(strict)), with_far, with_spikes])
        kept = [_FAR_OUT * ordinary, _FAR_OUT * highest[with_far], np.ones(len(with_spikes))]
        return strict.take(channels).keeping(np.concatenate(kept))

    @np.errstate(all="ignore")
    def scales(self, sources: Sources) -> tuple[Array, Array]:
        """Return the usual level of each source, and its usual spread, which is positive."""
        centres = _ranked(self.median, 0.5)
        units = _median_of_positive(self.spread)
        between_series = _median_of_positive(np.abs(self.median - centres))
        units = np.where(units > 0, units, np.where(between_series > 0, between_series, 1.0))
        units = np.minimum(units, np.finfo(np.float64).max)
        is_standard = sources.standardize
        return (
            np.where(is_standard, 0.0, centres[sources.channel]),
            np.where(is_standard, 1.0, units[sources.channel]),
        )

    @np.errstate(all="ignore")
    def typical_rows(self, sources: Sources, strata: Array) -> Array:
        """Return the series that would not stretch the scale of one of `sources`.

        The others lie far from the rest, as when a sensor has stuck at an overload, while most of
        their class does not.
        """
        channels = sources.channel[~sources.standardize]
        median = self.median[:, channels]
        distances = np.abs(median - _ranked(median, 0.5)) + self.spread[:, channels]
        usual = _ranked(distances, 0.9)
        is_far = ((distances > _STRAY_RATIO * usual) & (usual > 0)).any(axis=1)
        is_class_far = 2 * np.bincount(strata, is_far) > np.bincount(strata)
        return np.flatnonzero(~is_far | is_class_far[strata])

    def _without_spikes(self, standardize: bool | Literal["auto"], length: int) -> Sources:
        """Return a source for each channel, which removes every spike of a height over 1."""
        channels = self.median.shape[1]
        if standardize == "auto":
            is_standardised = self._were_standardised(length)
        else:
            is_standardised = np.full(channels, standardize)
        # Where each series is standardised, it may come in units of its own.
        usual = np.where(is_standardised, 0.0, _median_of_positive(self.spread))
        return Sources(
            channel=np.arange(channels, dtype=np.int64),
            standardize=is_standardised,
            from_last=np.zeros(channels, bool),
            spike_ratio=np.full(channels, _SPIKE_SPREADS),
            least_spike=_SPIKE_SPREADS * usual,
            ceiling=np.where(usual > 0, _CEILING * usual, np.inf),
        )

    def _were_standardised(self, length: int) -> Array:
        """Return whether each channel's series were standardised one by one."""
        tolerance = min(_STANDARD_TOLERANCE, _SHARE_OF_ERROR / np.sqrt(length))
        # Dividing the variance by n - 1 leaves a deviation of about 1 - 1 / 2n, and a series may
        # have only a quarter of the usual length.
        least = 1 - 2 / length - tolerance
        is_unit = (self.deviation >= least) & (self.deviation <= 1 + tolerance)
        is_standard = is_unit & (self.deviation > 0) & (np.abs(self.mean) <= tolerance)
        # A flat series cannot be standardised, and a spike may have come afterwards.
        is_zero = (self.reach == 0) & (self.mean == 0)
        has_spike = self.reach > _SPIKE_SPREADS * self.spread
        is_common = is_standard.sum(axis=0) >= max(1, len(is_standard) // 4)
        return is_common & (is_standard | is_zero | has_spike).all(axis=0)


def _ranked(values: Array, share: float) -> Array:
    """Return the value of each column that has `share` of the others below it."""
    return np.sort(values, axis=0)[int(share * (len(values) - 1))]


def _median_of_positive(values: Array) -> Array:
    """Return the median of each column's positive values, or 0 if it has none."""
    positive = np.count_nonzero(values, axis=0)
    ranks = len(values) - 1 - positive // 2
    return np.take_along_axis(np.sort(values, axis=0), ranks[None], axis=0)[0]
