"""The feature bank: bands on the fields of some sources, or of their spectrograms."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .. import _core
from .._base.batch import Block
from .._base.state import ArrayOf, Integer, Optional, Part, State, require
from .._base.types import Array
from .bands import FIELDS, FILTERS, Bands
from .sources import Sources

#: A filter is on for between these shares of the time in training, drawn at random.
_QUANTILE_RANGE = (0.05, 0.95)

#: The lower limit of a level lies up to this share of its range below the training values. Each
#: band has its own, so they differ in which two levels have opposite cosines and so look alike.
#: A wider margin makes the fields more nearly linear in the level, which suits numeric targets.
_MARGIN_FOR_CLASSES = 0.5
_MARGIN_FOR_NUMBERS = 1.5

#: A feature that hardly varies in training must not be blown up by a later series. So this share
#: of the mean deviation of its statistic, over a field's filters, is added to its own.
_SHARED_DEVIATION = 0.2

#: Features are of the order of 1, so a deviation below this is only their rounding.
LEAST_DEVIATION = 1e-5

#: A spectrogram's frame is the power of two of which about this many fill a series, within these
#: limits. Longer frames tell pitches apart, and shorter ones the rhythm of impacts.
_FRAMES_A_SERIES = 24
_FRAME_LIMITS = (16, 512)
_FREQUENCY_RANGES = 16

_STATISTIC_WEIGHTS = dict(_core.FilterBank.STATISTICS)


@dataclasses.dataclass(frozen=True, eq=False)
class Spectrogram:
    """How a series becomes frames of power. The core's `features::Spectrogram` defines it."""

    frame: int
    hop: int
    #: The first bin of each range of frequency, and the end of the last.
    edges: Array

    _STATE = State(frame=Integer(least=2), hop=Integer(least=1), edges=ArrayOf(np.int64, None))

    @classmethod
    def for_length(cls, length: int) -> Self:
        """Return a spectrogram for series of about `length` points."""
        frame = int(np.clip(2 ** np.rint(np.log2(length / _FRAMES_A_SERIES)), *_FRAME_LIMITS))
        bins = frame // 2
        count = min(_FREQUENCY_RANGES, bins)
        # Every range has one bin. Most of the rest go to the higher ones, where detail tells less.
        spare = np.rint((bins - count) * np.linspace(0, 1, count + 1) ** 1.25).astype(np.int64)
        return cls(frame, frame // 4, 1 + np.arange(count + 1) + spare)

    @property
    def n_ranges(self) -> int:
        """The number of ranges of frequency."""
        return len(self.edges) - 1

    def frames_in(self, length: int) -> int:
        """Return the number of frames in a series of `length` points."""
        return max(0, length - self.frame) // self.hop + 1


class FeatureBank:
    """Turns series into pooled features. It never changes once it is made.

    The bands read *signals*: the sources, or each range of each source's spectrogram in turn. The
    features have the shape (bands, fields, statistics, filters), flattened. `limits` holds, for the
    rows and the columns of each band, the ends of the range that is mapped to angles, as eighths of
    the values. `biases` holds the response above which each filter is on.
    """

    _STATE = State(
        sources=Part(Sources),
        spectrogram=Optional(Part(Spectrogram)),
        bands=Part(Bands, "bands"),
        limits=ArrayOf(np.float64, "bands", 2, 2),
        biases=ArrayOf(np.float32, "bands", len(FIELDS), FILTERS),
    )

    def __init__(
        self,
        sources: Sources,
        bands: Bands,
        limits: Array,
        biases: Array,
        spectrogram: Spectrogram | None = None,
    ) -> None:
        self._signals_a_source = 1 if spectrogram is None else spectrogram.n_ranges
        n_signals = len(sources) * self._signals_a_source
        require((bands.signals < n_signals).all(), "bands.signals", f"be under {n_signals}")
        self.sources = sources
        self.spectrogram = spectrogram
        self.bands = bands
        self.limits = limits
        self.biases = biases
        self._core = _core.FilterBank(
            sources.for_core(), spectrogram, bands.for_core(), bands.filters, limits, biases
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # The core's object cannot be pickled, so a copy builds its own.
        return type(self), (self.sources, self.bands, self.limits, self.biases, self.spectrogram)

    @classmethod
    def fit(
        cls,
        sources: Sources,
        spectrogram: Spectrogram | None,
        bands: Bands,
        sample: Block,
        is_regression: bool,
        random: np.random.RandomState,
        threads: int | None,
    ) -> Self:
        """Return a bank of these bands, whose limits and biases suit the series of `sample`."""
        shape = (len(bands), len(FIELDS), FILTERS)
        quantiles = random.uniform(*_QUANTILE_RANGE, shape).astype(np.float32)
        widest = _MARGIN_FOR_NUMBERS if is_regression else _MARGIN_FOR_CLASSES
        margins = np.zeros(len(bands))
        (levels,) = np.nonzero(~bands.is_change)
        margins[random.permutation(levels)] = np.linspace(0, widest, len(levels))
        layout = (sources.for_core(), spectrogram, bands.for_core(), bands.filters)
        limits, biases = _core.FilterBank.learn(
            *layout, margins.tolist(), quantiles, sample, threads
        )
        return cls(sources, bands, np.array(limits), biases.reshape(shape), spectrogram)

    @property
    def view(self) -> str:
        """The name of the view that it is."""
        return "fields" if self.spectrogram is None else "spectrum"

    @property
    def n_features(self) -> int:
        """The number of features of one series."""
        return self._core.features

    @property
    def band_channels(self) -> Array:
        """The channels of each band's rows and of its columns, as (bands, 2)."""
        return self.sources.channel[self.bands.signals // self._signals_a_source]

    def write(self, block: Block, out: Array, threads: int | None) -> None:
        """Fill `out` with the features of some series, one row each."""
        self._core.transform(block, out, threads)

    def scale_for(self, deviations: Array) -> Array:
        """Return what puts features with these deviations on one scale."""
        groups = deviations.reshape(-1, len(_STATISTIC_WEIGHTS), FILTERS)
        shared = _SHARED_DEVIATION * groups.mean(axis=2, keepdims=True)
        weights = np.array(list(_STATISTIC_WEIGHTS.values()), np.float32)[:, None]
        return np.where(groups > 0, weights / (groups + shared + LEAST_DEVIATION), 0).ravel()

    def explain(
        self, block: Block, coef: Array, rows: Array, means: Array, out: Array, threads: int | None
    ) -> None:
        """Fill `out` with each sample's part of its series' `coef[row] @ (features - means)`."""
        self._core.explain(block, coef, rows, means, out, threads)

    def sum_by_channel(self, amounts: Array, n_channels: int) -> Array:
        """Return the sum of the features' `amounts` for each channel. Two channels share theirs."""
        by_band = amounts.reshape(len(self.bands), -1).sum(axis=1)
        return np.bincount(self.band_channels.ravel(), by_band.repeat(2) / 2, n_channels)

    def feature_names(self, channel_names: Sequence[str]) -> list[str]:
        """Return a name for each feature, such as `band3_ch0_change_d2_lag4_gadf_peak_17`."""
        bands = [self._band_name(number, channel_names) for number in range(len(self.bands))]
        filters = map(str, range(FILTERS))
        parts = itertools.product(bands, FIELDS, _STATISTIC_WEIGHTS, filters)
        return ["_".join(name) for name in parts]

    def _band_name(self, number: int, channel_names: Sequence[str]) -> str:
        sources, ranges = np.divmod(self.bands.signals[number], self._signals_a_source)
        sides = [channel_names[channel] for channel in self.sources.channel[sources]]
        prefix = "band"
        if self.spectrogram is not None:
            sides = [f"{side}_f{index}" for side, index in zip(sides, ranges, strict=True)]
            prefix = "spectrum"
        aspect = "change" if self.bands.is_change[number] else "level"
        scale = f"d{self.bands.dilation[number]}_lag{self.bands.lag[number]}"
        return f"{prefix}{number}_{'_'.join(dict.fromkeys(sides))}_{aspect}_{scale}"
