"""Learning a feature bank from training series: its sources, its bands and their scales."""

import math
import warnings
from typing import Literal

import numpy as np

from .._base import checks
from .._base.batch import Batch
from .._base.errors import InputError, option
from .._base.labels import ranks_within
from .._base.types import Array
from .._estimators.base import check_values
from .bands import deal_sources, draw_bands
from .bank import USUAL_MARGIN, FeatureBank
from .examples import Examples, strata_of
from .profiles import Profiles
from .screening import Screen
from .sources import Sources

MOST_BANDS = 1024

#: The default numbers of bands for one channel that matters, for two, and for more. On resamples of
#: the UCR and UEA sets, more than these hardly lowered the mean error. Larger sets can make use of
#: more: on resamples of Crop, which has 7,200 training series, 20 bands erred 0.005 more than 32.
_BANDS_OF_SMALL_SETS = (16, 40, 48)
_USUAL_BANDS = (24, 40, 48)
_BANDS_OF_LARGE_SETS = (40, 48, 64)

#: A set is small if it has at most this many series, of at most this many points. It is large if
#: it has more than this many series.
_SMALL_SET = 300
_SHORT_SERIES = 200
_LARGE_SET = 2000

#: Up to this many sources get a band each. Beyond it, each band reads two.
_MOST_OWN_BANDS = 256

#: Wider margins make the fields more nearly linear in the level, which suits numeric targets: on
#: resamples of 11 sets, this lowered their errors by 1% against no margin.
_REGRESSION_MARGIN = 1.5

#: The usual length is the median of this many series.
_MEASURED_SERIES = 64

#: The scales are learnt from this many series, but from fewer if those hold over this many values.
_SAMPLED_SERIES = 256
_SAMPLED_VALUES = 1 << 24
_FEWEST_SAMPLED = 12

#: Sources are screened on this share of the series, within these limits. A larger set can make use
#: of weaker evidence, and its fit takes so much longer that a larger screen is not noticed.
_SCREENED_SHARE = 0.25
_FEWEST_SCREENED = 128
_MOST_SCREENED = 512

#: Fewer series than this cannot show which sources matter.
_FEWEST_FOR_EVIDENCE = 8

#: A series is light if it weighs under this share of what is usual in its class. The heaviest few
#: of a class never are, so that one huge weight does not leave the screen without evidence.
_LIGHT_SHARE = 0.5
_NEVER_LIGHT = 16

#: Where classes are too many for all to be well sampled, each that is gets this many series.
_SERIES_A_TURN = 4

#: With no targets to judge by, a source that keeps spikes gets this share of its channel's bands.
_UNJUDGED_SPIKE_SHARE = 0.25


def learn_bank(
    batch: Batch,
    random: np.random.RandomState,
    *,
    n_bands: int | None = None,
    interpolate: bool,
    threads: int | None,
    targets: Array | None = None,
    weights: Array | None = None,
    groups: Array | None = None,
    standardize: bool | Literal["auto"] = "auto",
) -> FeatureBank:
    """Return a bank for series like those of `batch`.

    `targets` are class indices, or floats of shape (series, targets), and `groups` are numbers.
    Given targets, the bands go to the channels that predict them, in the series that have weight.
    """
    if n_bands is not None:
        n_bands = checks.count("n_bands", n_bands, most=MOST_BANDS)
    _check_standardize(standardize)
    check_values(batch, interpolate, threads)
    length = _usual_length(batch, interpolate)
    if targets is None:
        targets = np.zeros(len(batch), np.intp)
    if weights is None:
        weights = np.ones(len(batch))
    examples = Examples(batch, targets, weights, groups)

    screened = int(np.clip(_SCREENED_SHARE * len(batch), _FEWEST_SCREENED, _MOST_SCREENED))
    if len(batch) <= _FEWEST_SAMPLED:
        # So few series may be very long, and all are used alike, so they are not copied.
        order = np.arange(len(batch))
        sample = examples
    else:
        size = _sample_size(examples, length, max(screened, _SAMPLED_SERIES))
        order = _sampling_order(examples.strata, random)
        is_left_out = _thin_by_weight(examples, random)
        order = order[np.argsort(is_left_out[order], kind="stable")][:size]
        screened = min(screened, int(np.count_nonzero(~is_left_out)))
        sample = examples.take(order)
    profiles = Profiles.of(sample.batch, interpolate, threads)
    cleaned = profiles.cleaned_sources(standardize, length)
    with_spikes = profiles.spike_sources(cleaned)

    # The screen's folds need its series in their original order.
    rows = np.argsort(order[:screened])
    has_choice = len(cleaned) + len(with_spikes) > 1
    if has_choice and _can_judge(sample.targets[rows]):
        screen = Screen(
            sample.take(rows), profiles.take(rows), length, random, interpolate, threads
        )
        sources, shares = screen.choose(cleaned, with_spikes)
    else:
        sources = Sources.joined([cleaned, with_spikes])
        shares = _unjudged_shares(cleaned, with_spikes)

    if n_bands is None:
        n_bands = _usual_bands(sources.channel[shares > 0], len(batch), length)
    sources, pairs = _deal(sources, shares, n_bands, random)
    is_regression = targets.ndim == 2
    bands = draw_bands(pairs, length, is_regression, random)
    is_stray = profiles.strays(sources, sample.strata)
    if 0 < 2 * is_stray.sum() < len(is_stray):
        sample = sample.take(np.flatnonzero(~is_stray))
    block = sample.batch.block(slice(None), interpolate)
    margin = _REGRESSION_MARGIN if is_regression else USUAL_MARGIN
    return FeatureBank.fit(sources, bands, block, random, threads, margin)


def _check_standardize(standardize: object) -> None:
    is_auto = isinstance(standardize, str) and standardize == "auto"
    if not is_auto and not isinstance(standardize, bool | np.bool_):
        raise InputError(
            f"{option('standardize')} must be 'auto', True or False, got {standardize!r}",
            option="standardize",
        )


def _usual_length(batch: Batch, interpolate: bool) -> int:
    """Return the median length of some evenly spaced series, without their padding."""
    step = math.ceil(len(batch) / _MEASURED_SERIES)
    return int(np.median(batch.take(slice(None, None, step)).lengths(interpolate)))


def _sampling_order(strata: Array, random: np.random.RandomState) -> Array:
    """Return a random order of the series in which the classes take turns, so none is missed."""
    turns = ranks_within(strata, random.permutation(len(strata)))
    classes = strata.max() + 1
    if classes * _SERIES_A_TURN <= _FEWEST_SCREENED:
        return np.lexsort((random.random_sample(len(strata)), turns))
    return np.lexsort((random.permutation(classes)[strata], turns // _SERIES_A_TURN))


def _thin_by_weight(examples: Examples, random: np.random.RandomState) -> Array:
    """Return a mask of the light series that the screen, which counts all alike, must leave out.

    Each stays with a chance in proportion to its weight.
    """
    strata = examples.strata
    weights = examples.weights
    totals = np.bincount(strata, weights)[strata]
    squares = np.bincount(strata, np.square(weights))[strata]
    least = _LIGHT_SHARE * squares / totals
    ranks = ranks_within(strata, np.argsort(-weights, kind="stable"))
    is_light = (weights < least) & (ranks >= _NEVER_LIGHT)
    draws = random.random_sample(np.count_nonzero(is_light))
    is_left_out = np.zeros(len(weights), bool)
    is_left_out[is_light] = draws * least[is_light] > weights[is_light]
    return is_left_out


def _sample_size(examples: Examples, length: int, wanted: int) -> int:
    channels = examples.batch.channels
    fewest = _FEWEST_SCREENED if channels > 1 else _FEWEST_SAMPLED
    classes = min(int(examples.strata.max()) + 1, _SAMPLED_SERIES)
    return max(min(wanted, _SAMPLED_VALUES // (channels * length)), fewest, classes)


def _can_judge(targets: Array) -> bool:
    """Return whether cross-validation on these targets could favour one source over another."""
    if len(targets) < _FEWEST_FOR_EVIDENCE or (targets == targets[0]).all():
        return False
    return bool(np.bincount(strata_of(targets)).max() > 1)


def _unjudged_shares(cleaned: Sources, with_spikes: Sources) -> Array:
    """Share the bands equally among the channels, and let a few of each see all its spikes."""
    is_highest = np.diff(with_spikes.channel, append=-1) != 0
    spike_shares = _UNJUDGED_SPIKE_SHARE * is_highest
    clean_shares = 1 - np.bincount(with_spikes.channel, spike_shares, len(cleaned))
    return np.concatenate([clean_shares, spike_shares])


def _usual_bands(channels: Array, series: int, length: int) -> int:
    """Return the default number of bands for sources of these channels."""
    if series > _LARGE_SET:
        table = _BANDS_OF_LARGE_SETS
    elif series <= _SMALL_SET and length <= _SHORT_SERIES:
        table = _BANDS_OF_SMALL_SETS
    else:
        table = _USUAL_BANDS
    usual = table[min(len(np.unique(channels)), len(table)) - 1]
    enough = max(min(len(channels), _MOST_OWN_BANDS), math.ceil(len(channels) / 2))
    if enough > MOST_BANDS:
        warnings.warn(
            f"{MOST_BANDS} bands can read only {2 * MOST_BANDS} of the {len(channels)} channels "
            "that may matter: pass targets that choose among them, or fewer channels",
            stacklevel=2,
        )
    return min(max(usual, enough), MOST_BANDS)


def _deal(
    sources: Sources, shares: Array, count: int, random: np.random.RandomState
) -> tuple[Sources, Array]:
    """Return the sources that get any of `count` bands, and each band's two among them."""
    (wanted,) = np.nonzero(shares)
    pairs = wanted[deal_sources(shares[wanted], sources.channel[wanted], count, random)]
    used = np.unique(pairs)
    return sources.take(used), used.searchsorted(pairs).astype(np.int64)
