"""Fitting targets that are later values of the channels.

The last value and a linear forecast come first, since they hold at levels that training never saw.
The other views then learn their errors from the shape of a series, whatever its level.
"""

import dataclasses
import functools

import numpy as np

from .._base.types import Array
from .._linear.head import Head, Rows, find_centroids
from .._linear.ridge import Solution
from .fitting import Ensemble, Fitter, Member
from .linear_view import LatestValues
from .selection import Selection
from .validation import summed
from .views import Reader, Standardiser, raw_features, standardise

#: A target is a later value of a channel only if a linear forecast's mean error is under this share
#: of the error of predicting its mean.
_MOST_ERROR = 0.97

#: What stands for the channel of a target that continues none.
_NO_CHANNEL = -1


def fit_forecast(fitter: Fitter, selection: Selection) -> Ensemble | None:
    """Fit the targets as a forecast, or return None if none of them is one."""
    settings = fitter.settings
    if not fitter.examples.is_regression or "linear" not in settings.views:
        return None
    linear = _fit_linear_forecast(fitter, selection)
    views = tuple(view for view in settings.views if view != "linear")
    if linear is None or not views:
        return linear

    fitted = summed([member.fitted for member in linear.members], linear.weights)
    errors = fitter.examples.targets - fitted
    examples = fitter.examples._replace(targets=errors)
    readers, _ = Selection(examples, settings, fitter.random, from_last=True).shortlist(views)
    correction = fitter.fit_readers(readers, errors)
    loss = correction.validation.loss(correction.held_out)
    if loss >= 1 and not settings.are_views_named:
        return linear
    # The forecasts with and without the correction are averaged by the inverse of their losses
    # (Bates and Granger, 1969), since the future often differs from any fold of the past.
    weights = np.append(linear.weights, correction.weights / (1 + loss))
    return Ensemble(linear.members + correction.members, weights, linear.validation)


def _fit_linear_forecast(fitter: Fitter, selection: Selection) -> Ensemble | None:
    """Weigh the last value, a ridge on every channel, and one on the targets' own channels."""
    targets = fitter.examples.targets
    sources = selection.default_sources
    every = selection.latest_values(sources)
    continued = _continued_channels(_last_values(fitter, every), targets)
    is_continued = continued != _NO_CHANNEL
    if not is_continued.any():
        return None

    own = selection.latest_values(sources.take(np.unique(continued[is_continued])))
    may_drop = fitter.settings.may_drop_channels
    readers = [every, own] if may_drop and len(own.sources) < len(sources) else [every]
    start = functools.partial(_start_from_last_values, continued, targets, fitter.settings.threads)
    members, _, validation = fitter.fit_readers(readers, targets, start)
    members.append(_repeating_last_values(fitter, own, continued, members[0].head.penalties))
    weights = validation.weigh([member.held_out for member in members], are_all_kept=not may_drop)
    linear = Ensemble(members, weights, validation)

    errors = np.abs(validation.wanted - linear.held_out).mean(axis=0)
    is_skilful = errors < _MOST_ERROR * np.abs(validation.wanted).mean(axis=0)
    return linear if np.any(is_continued & is_skilful) else None


def _start_from_last_values(
    continued: Array,
    targets: Array,
    threads: int | None,
    reader: Reader,
    standardiser: Standardiser,
    features: Array,
) -> Solution:
    """Return what a ridge's penalty pulls toward: the last value, wherever that beats the mean."""
    assert isinstance(reader, LatestValues)
    coef = _last_value_model(reader, standardiser, continued).coef
    start = Solution(coef, np.zeros(len(coef)))
    changes = targets - start.predict(features, threads)
    coef[changes.var(axis=0) >= targets.var(axis=0)] = 0
    return start


def _repeating_last_values(
    fitter: Fitter, own: LatestValues, continued: Array, penalties: Array
) -> Member:
    """Return the member that forecasts no change. It learns nothing, so it cannot be misled."""
    examples = fitter.examples
    threads = fitter.settings.threads
    reader = dataclasses.replace(own, n_lags=1)
    found = standardise(reader, examples.batch, fitter.settings.interpolate, threads)
    features, standardiser, squared_lengths, _ = found

    coef, intercept = _last_value_model(reader, standardiser, continued)
    centre = np.average(examples.targets, axis=0, weights=examples.weights)
    centroids = find_centroids(Rows(features, examples.strata, examples.weights), 1, threads)
    intercept = np.where(continued == _NO_CHANNEL, 0.0, intercept - centre)
    head = Head(coef, intercept, penalties, found.power, centroids, inverse_temperature=1.0)
    fitted = head.predict(features, threads)

    rows = fitter.validated_rows
    centre_of_rows = np.average(examples.targets[rows], axis=0, weights=examples.weights[rows])
    held_out = fitted[rows] + centre - centre_of_rows
    return Member(reader, standardiser, head, squared_lengths, fitted, held_out)


@np.errstate(over="ignore")
def _last_values(fitter: Fitter, reader: LatestValues) -> Array:
    """Return the last value of each source of each series, in the source's own units."""
    settings = fitter.settings
    last = dataclasses.replace(reader, n_lags=1)
    raw = raw_features(last, fitter.examples.batch, settings.interpolate, settings.threads)
    return reader.centres + reader.units * raw


@np.errstate(all="ignore")
def _continued_channels(last_values: Array, targets: Array) -> Array:
    """Return the channel of which each target is a later value, or `_NO_CHANNEL`.

    Such a channel's last values are distributed as the target is, to within a quarter of its range,
    or else they are nearer to the target than its own mean is.
    """
    shares = (0.1, 0.5, 0.9)
    of_channels = np.quantile(last_values, shares, axis=0)
    channels = []
    for target in targets.T:
        quantiles = np.quantile(target, shares)
        departures = np.abs(of_channels - quantiles[:, None]).max(axis=0)
        changes = np.abs(last_values - target[:, None]).mean(axis=0)
        is_alike = departures < (quantiles[-1] - quantiles[0]) / 4
        is_alike |= changes < np.abs(target - target.mean()).mean()
        channels.append(
            np.where(is_alike, changes, np.inf).argmin() if is_alike.any() else _NO_CHANNEL
        )
    return np.array(channels)


def _last_value_model(
    reader: LatestValues, standardiser: Standardiser, continued: Array
) -> Solution:
    """Return the model that gives the last value of each of the channels `continued`."""
    sources = reader.sources.channel.searchsorted(continued)
    columns = sources * reader.n_lags
    units = reader.units[sources]
    scale = standardiser.scale[columns]
    coef = np.zeros((len(continued), reader.n_features), np.float32)
    coef[np.arange(len(continued)), columns] = units / np.where(scale > 0, scale, np.inf)
    coef[continued == _NO_CHANNEL] = 0
    return Solution(coef, reader.centres[sources] + units * standardiser.means[columns])
