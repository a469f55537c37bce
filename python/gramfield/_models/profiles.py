"""What summaries of the training series say about how each channel should be cleaned."""

from typing import Literal, NamedTuple, Self

import numpy as np

from .. import _core
from .._base.batch import Batch
from .._base.types import Array
from .sources import Sources

#: A spike lies at least this many spreads from its series' median. For normal noise that is about
#: seven standard deviations. At 4 and at 6, the error on resamples of the UCR sets was the same.
_SPIKE_RATIO = 4.0

#: A sample must go this many times as far as any ordinary training sample did, to be a spike.
_ORDINARY_MARGIN = 1.5

#: The ends of the ranges of height in which spikes are tried as signal, as multiples of the least.
#: Spikes from both ends of one range can still be seen on one scale.
_HEIGHT_RANGES = (1.0, 30.0, 1000.0, np.inf)

#: Where spikes are signal, those up to this many times as high as the training's are kept too.
_KEPT_MARGIN = 4.0

#: A natural tail starts within this multiple of the highest ordinary peak, and most of its spikes
#: are within the second multiple of the least.
_WIDEST_GAP = 2.0
_USUAL_TAIL_HEIGHT = 4.0

#: Values are clipped at this many usual spreads, which leaves running sums about seven digits.
_CEILING = 2.0**30

#: A standardised series has a mean and a deviation this close to 0 and 1, which allows for values
#: that were saved with two decimals. In a long series of plain noise they are also close, so
#: there they must be within this share of their standard error.
_STANDARD_TOLERANCE = 0.002
_SHARE_OF_ERROR = 0.05

#: A series is far out if it reaches this many times as far as nine series in ten do.
_FAR_RATIO = 10.0

#: A channel is unlike the others if one of its traits is this many median deviations from theirs.
#: A deviation is taken to be no less than the second figure, since the traits are logarithms.
_ODD_DEVIATIONS = 8.0
_LEAST_TRAIT_DEVIATION = 0.02


class Profiles(NamedTuple):
    """Summaries of shape (series, channels), which the core's `features::PROFILE` defines."""

    median: Array
    spread: Array
    reach: Array
    mean: Array
    deviation: Array
    step: Array

    @classmethod
    def of(cls, batch: Batch, interpolate: bool, threads: int | None) -> Self:
        """Summarise every series of a batch."""
        names = _core.FilterBank.PROFILE
        table = np.empty((len(batch), batch.channels, len(names)))
        for rows in batch.slices():
            _core.FilterBank.profile(batch.block(rows, interpolate), table[rows], threads)
        return cls(**dict(zip(names, np.moveaxis(table, 2, 0), strict=True)))

    def take(self, rows: Array) -> Self:
        """Return the summaries of some of the series."""
        return type(self)(*(summary[rows] for summary in self))

    @np.errstate(all="ignore")
    def cleaned_sources(self, standardize: bool | Literal["auto"], length: int) -> Sources:
        """Return a source for each channel, which removes every spike."""
        channels = self.median.shape[1]
        if standardize == "auto":
            is_standardised = self._were_standardised(length)
        else:
            is_standardised = np.full(channels, standardize)
        # Where each series is standardised, it may come in units of its own.
        usual = np.where(is_standardised, 0.0, _median_of_positive(self.spread))
        sources = Sources(
            channel=np.arange(channels, dtype=np.int64),
            standardize=is_standardised,
            spike_ratio=np.full(channels, _SPIKE_RATIO),
            least_spike=_SPIKE_RATIO * usual,
            ceiling=np.where(usual > 0, _CEILING * usual, np.inf),
        )
        heights = self._heights(sources)
        ordinary = np.where(heights <= 1, heights, 0).max(axis=0)
        return sources.keeping(np.maximum(1, _ORDINARY_MARGIN * ordinary))

    @np.errstate(all="ignore")
    def spike_sources(self, cleaned: Sources) -> Sources:
        """Return a source that keeps them, for each channel and each range of spikes that it has.

        Those of one channel come in rising order of height.
        """
        heights = self._heights(cleaned)
        ranges = np.searchsorted(_HEIGHT_RANGES, heights)
        numbers = np.arange(1, len(_HEIGHT_RANGES))
        highest = np.where(ranges[..., None] == numbers, heights[..., None], 0).max(axis=0)
        kept = _KEPT_MARGIN * highest
        # A profile shows only a series' highest spike, so lower ones may hide under most.
        may_hide = np.median(ranges, axis=0)[:, None] > numbers
        kept = np.where(may_hide & (kept == 0), _HEIGHT_RANGES[1:], kept)
        channels, _ = np.nonzero(kept)
        return cleaned.take(channels).keeping(kept[kept > 0])

    def are_natural(self, cleaned: Sources, with_spikes: Sources, length: int) -> bool:
        """Return whether the spikes that one source keeps look like part of its channel's signal.

        A meter's faults stand apart from the ordinary peaks, whereas the greatest rains continue
        them. If series came standardised, it is enough to see whether their spikes were in them
        at the time.
        """
        heights = self._heights(cleaned)[:, 0]
        is_kept = (heights > 1) & (self._heights(with_spikes)[:, 0] <= 1)
        if not is_kept.any():
            return False
        is_standard = self._are_standard(length)[:, cleaned.channel[0]]
        if is_standard.any():
            return bool(is_standard[is_kept].mean() > 0.5)
        spikes = np.sort(heights[is_kept])
        is_attached = spikes[0] <= _WIDEST_GAP * heights[heights <= 1].max(initial=0)
        return bool(is_attached and spikes[len(spikes) // 2] <= _USUAL_TAIL_HEIGHT)

    @np.errstate(all="ignore")
    def strays(self, sources: Sources, strata: Array) -> Array:
        """Return a mask of the series that would stretch the scale of one of `sources`.

        They lie far from the other series, as when a sensor has stuck at an overload, and most of
        their class does not.
        """
        channels = sources.channel[~sources.standardize]
        median = self.median[:, channels]
        distances = np.abs(median - _ranked(median, 0.5)) + self.spread[:, channels]
        usual = _ranked(distances, 0.9)
        is_far = ((distances > _FAR_RATIO * usual) & (usual > 0)).any(axis=1)
        is_class_far = 2 * np.bincount(strata, is_far) > np.bincount(strata)
        return is_far & ~is_class_far[strata]

    @np.errstate(all="ignore")
    def odd_channels(self) -> Array:
        """Return a mask of the channels that are unlike most, in size, shape or roughness."""
        sizes = (self.spread, self.reach / self.spread, self.step / self.spread)
        traits = np.log([_median_of_positive(np.nan_to_num(size)) for size in sizes]).T
        departures = np.nan_to_num(np.abs(traits - _ranked(traits, 0.5)))
        deviations = np.maximum(_ranked(departures, 0.5), _LEAST_TRAIT_DEVIATION)
        is_flat = (self.reach == 0).all(axis=0)
        return (departures > _ODD_DEVIATIONS * deviations).any(axis=1) & ~is_flat

    @np.errstate(all="ignore")
    def _heights(self, sources: Sources) -> Array:
        """Return each series' reach, as a multiple of the least spike that `sources` remove."""
        spread = self.spread[:, sources.channel]
        tolerance = np.maximum(sources.least_spike, sources.spike_ratio * spread)
        return np.nan_to_num(self.reach[:, sources.channel] / tolerance)

    def _are_standard(self, length: int) -> Array:
        """Return whether each channel of each series has a mean of 0 and a deviation of 1."""
        tolerance = min(_STANDARD_TOLERANCE, _SHARE_OF_ERROR / np.sqrt(length))
        # Dividing the variance by n - 1 leaves a deviation of about 1 - 1 / 2n, and a series may
        # have only a quarter of the usual length.
        least = 1 - 2 / length - tolerance
        is_unit = (self.deviation >= least) & (self.deviation <= 1 + tolerance)
        return is_unit & (self.deviation > 0) & (np.abs(self.mean) <= tolerance)

    def _were_standardised(self, length: int) -> Array:
        """Return whether each channel's series were standardised one by one."""
        is_standard = self._are_standard(length)
        # A flat series cannot be standardised, and a spike may have come afterwards.
        is_zero = (self.reach == 0) & (self.mean == 0)
        has_spike = self.reach > _SPIKE_RATIO * self.spread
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
