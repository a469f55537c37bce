"""Bands and their filters, and how they are drawn.

The constants were chosen on fresh resamples of 56 UCR and 11 UEA sets.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from .. import _core
from .._base.state import ArrayOf, Integer, State, require
from .._base.types import Array

FIELDS = _core.FilterBank.FIELDS
FILTERS = _core.FilterBank.FILTERS
TAPS = _core.FilterBank.TAPS

#: The rows of a patch, and its columns.
_SIDE = 4

#: The kinds of band, which take turns: whether it sees changes and not levels, and whether its
#: patch lies just beside the diagonal and not on it.
_USUAL_TURN = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], bool)

#: Numeric targets follow levels more: on resamples of 11 sets, this lowered their errors by 1%.
_REGRESSION_TURN = np.array([(0, 0), (0, 1), (0, 0), (1, 1), (0, 1), (0, 0), (0, 1), (1, 0)], bool)

#: The bands' dilations are `widest ** position ** _DILATION_SKEW`, for positions from 0 to 1, so
#: more of them are small than on a logarithmic scale.
_DILATION_SKEW = 1.4

#: A band is read this many times in each dilation. More readings were no more accurate. Half as
#: many added about 0.003 to the error on classes, and 1% to that on numbers.
_TIMES_FOR_CLASSES = 2
_TIMES_FOR_NUMBERS = 4

#: It is read at least this many times in a series of the training length.
_USUAL_TIMES = 48

#: In a much shorter series than those of training, it is still read this many times.
_FEWEST_TIMES = 32

#: This many of a field's filters see a patch's mean. The others ignore it, and so see its shape.
_MEAN_FILTERS = 8

#: Where a patch has no symmetry, a field's filters weigh this many of its pixels, drawn at random.
#: That is as accurate as weighing all sixteen, at half the multiplications.
_WEIGHED_TAPS = 8

#: Multiples of this, modulo 1, visit every part of an interval before they return to any.
_GOLDEN_SECTION = (5**0.5 - 1) / 2


class Band(NamedTuple):
    """One band, as the core takes it. The core's `features::Band` defines each entry."""

    signals: tuple[int, int]
    aspect: _core.Aspect
    dilation: int
    lag: int
    stride: int
    fewest_times: int


@dataclasses.dataclass(frozen=True, eq=False)
class Bands:
    """Several bands, with their filters."""

    #: The signals of each band's rows and of its columns.
    signals: Array
    #: Whether it sees their changes, and not their levels.
    is_change: Array
    dilation: Array
    lag: Array
    stride: Array
    fewest_times: int
    filters: Array

    _STATE = State(
        signals=ArrayOf(np.int64, "bands", 2),
        is_change=ArrayOf(np.bool_, "bands"),
        dilation=ArrayOf(np.int64, "bands"),
        lag=ArrayOf(np.int64, "bands"),
        stride=ArrayOf(np.int64, "bands"),
        fewest_times=Integer(least=1),
        filters=ArrayOf(np.float32, "bands", len(FIELDS), TAPS, FILTERS),
    )

    def __post_init__(self) -> None:
        require((self.signals >= 0).all(), "bands.signals", "be at least 0")
        require((self.dilation >= 1).all(), "bands.dilation", "be at least 1")
        require((self.lag >= 0).all(), "bands.lag", "be at least 0")
        require((self.stride >= 1).all(), "bands.stride", "be at least 1")

    def __len__(self) -> int:
        return len(self.signals)

    def on_each(self, n_signals: int) -> "Bands":
        """Return these bands on the signal 0, then the same ones on the signal 1, and so on."""
        signals = np.arange(n_signals, dtype=np.int64).repeat(2 * len(self)).reshape(-1, 2)
        rows = np.tile(np.arange(len(self)), n_signals)
        layout = (self.is_change[rows], self.dilation[rows], self.lag[rows], self.stride[rows])
        return Bands(signals, *layout, self.fewest_times, self.filters[rows])

    def for_core(self) -> list[Band]:
        """Return the bands one by one, without their filters."""
        aspects = [_core.Aspect.CHANGE if flag else _core.Aspect.LEVEL for flag in self.is_change]
        entries = (self.signals.tolist(), aspects, self.dilation, self.lag, self.stride)
        return [
            Band(signals, aspect, dilation, lag, stride, self.fewest_times)
            for signals, aspect, dilation, lag, stride in zip(*entries, strict=True)
        ]


def deal(shares: Array, channels: Array, count: int, random: np.random.RandomState) -> Array:
    """Return the sources of the rows and of the columns of `count` bands, as (count, 2).

    Each source gets about its share of the places, and one at least while there are enough.
    `channels` gives each source's channel.
    """
    order = random.permutation(len(shares))
    are_plenty = len(shares) <= count
    places = order.repeat(_apportion(shares[order], count if are_plenty else 2 * count))
    if not are_plenty:
        return random.permutation(places).reshape(count, 2)
    # Neighbouring bands have like dilations, so each source's places are scattered over them.
    turns = (np.arange(count) * _GOLDEN_SECTION + random.random_sample()) % 1
    rows = places[turns.argsort().argsort()]
    columns = random.permutation(places)
    # A band joins two channels where it can, but never one channel with and without its spikes.
    is_cross = channels[rows] != channels[columns]
    return np.stack([rows, np.where(is_cross, columns, rows)], axis=1)


def _apportion(shares: Array, total: int) -> Array:
    """Return whole numbers that follow `shares` and add up to `total`, with no needless zero."""
    if total < len(shares):
        return (np.argsort(-shares, kind="stable").argsort() < total).astype(np.intp)
    spare = total - len(shares)
    ends = np.rint(spare * np.cumsum(shares) / shares.sum()).astype(np.intp)
    return 1 + np.diff(ends, prepend=0)


def draw_bands(
    signals: Array, length: int, is_regression: bool, random: np.random.RandomState
) -> Bands:
    """Return a band for each pair of `signals`, spread over the aspects, lags and dilations."""
    index = np.arange(len(signals))
    turn = _REGRESSION_TURN if is_regression else _USUAL_TURN
    is_change, is_beside = turn[index % len(turn)].T
    lag = np.where(is_beside, _SIDE, 0)
    scale = (index / max(1, len(index) - 1)) ** _DILATION_SKEW
    times = _TIMES_FOR_NUMBERS if is_regression else _TIMES_FOR_CLASSES
    return draw_filters(signals, is_change, lag, scale, length, random, times)


def draw_filters(
    signals: Array,
    is_change: Array,
    lag: Array,
    scale: Array,
    length: int,
    random: np.random.RandomState,
    times_per_dilation: int = _TIMES_FOR_CLASSES,
) -> Bands:
    """Return the given bands with random filters, for series of about `length` points.

    `scale` runs from 0, for a dilation of 1, to 1, for a patch that spans the series.
    """
    widest = np.maximum(1, (length - 1) / (lag + _SIDE - 1))
    dilation = np.rint(widest**scale)
    longest_stride = max(1, length // _USUAL_TIMES)
    stride = np.minimum(np.ceil(dilation / times_per_dilation), longest_stride).astype(np.int64)
    # Where the stride divides the dilation, the core takes each angle once for the whole patch.
    dilation = stride * np.rint(dilation / stride).astype(np.int64)
    is_symmetric = (lag == 0) & (signals[:, 0] == signals[:, 1])
    filters = _draw_weights(is_symmetric, random)
    return Bands(signals, is_change, dilation, lag, stride, _FEWEST_TIMES, filters)


def _draw_weights(is_symmetric: Array, random: np.random.RandomState) -> Array:
    """Draw unit filters, of shape (bands, fields, taps, filters)."""
    shape = (len(is_symmetric), len(FIELDS), TAPS)
    # A Generator draws normal numbers several times as fast as a RandomState.
    generator = np.random.default_rng(random.randint(2**31))
    is_weighed = generator.random((*shape, 1)).argsort(axis=2) < _WEIGHED_TAPS
    is_weighed[is_symmetric] = True
    weights = generator.standard_normal((*shape, FILTERS), np.float32) * is_weighed
    of_shape = weights[..., _MEAN_FILTERS:]
    means = of_shape.sum(axis=2, keepdims=True) / is_weighed.sum(axis=2, keepdims=True)
    of_shape -= means * is_weighed
    weights /= np.linalg.norm(weights, axis=2, keepdims=True)
    weights[is_symmetric] = fold(weights[is_symmetric])
    return weights


def fold(weights: Array) -> Array:
    """Return filters that respond alike to a patch on the diagonal, but weigh only half of it.

    There, each pixel below the diagonal is the one above it, or in the GADF its negative, and only
    the GASF's diagonal is not 0. The core skips the pixels that no filter weighs.
    """
    square = weights.reshape(-1, len(FIELDS), _SIDE, _SIDE, FILTERS)
    mirrored = square.swapaxes(2, 3).copy()
    mirrored[:, FIELDS.index("gadf")] *= -1
    is_above = np.triu(np.ones((_SIDE, _SIDE), bool), 1)
    folded = np.where(is_above[..., None], square + mirrored, 0)
    along = np.arange(_SIDE)
    gasf = FIELDS.index("gasf")
    folded[:, gasf, along, along] = square[:, gasf, along, along]
    return folded.reshape(weights.shape)
