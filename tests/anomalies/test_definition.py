"""The core against slow references, written from the equations in the manual."""

import gramfield as gf
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import toeplitz

LAGS = 32
WIDTHS = [1, 2, 4, 8, 16, 32]
LENGTH = 2400


def signal(length, seed):
    noise = np.random.default_rng(seed).normal(size=length + 40)
    return 7 + np.convolve(noise, 0.8 ** np.arange(41), "valid")


class Learnt:
    """The tables of a detector of one channel, by name."""

    def __init__(self, detector):
        tables = detector._model.tables
        self.centre, self.unit = tables["standards"]
        numbers = np.split(tables["surprises"], np.cumsum([LAGS, 1, 1, LAGS, 1, 12, 1]))
        self.weights, (self.slope,), (self.limit,), self.autocovariances, (self.drift,) = numbers[
            :5
        ]
        #: For each measure: its median, its sensitivity and its record.
        self.surprises = numbers[5].reshape(4, 3)
        self.level = numbers[6][0]
        self.softenings = tables["scales"].reshape(6, 12)[:, :3]
        self.distances = tables["scales"].reshape(6, 12)[:, 3:].reshape(6, 3, 3)
        ends = np.cumsum(tables["sizes"])[:-1]
        self.patches = np.split(tables["patches"].reshape(-1, 16), ends)
        self.gains = np.split(tables["gains"], ends)


@pytest.fixture(scope="module")
def detector():
    return gf.FieldDetector(0).fit(signal(LENGTH, 0))


def slow_forecasts(model, z):
    """Each sample's mean and variance given the known ones before it, from their joint Gaussian."""
    variance = (model.limit / 6) ** 2
    prior = toeplitz(model.autocovariances) + (10 * model.drift**2) ** 2 + variance * np.eye(LAGS)
    size = LAGS + len(z)
    means = np.zeros(size)
    loadings = np.zeros((size, size))
    loadings[:LAGS, :LAGS] = np.linalg.cholesky(prior)
    means[:LAGS] = model.level
    for time in range(LAGS, size):
        means[time] = model.slope + model.weights @ means[time - LAGS : time]
        loadings[time] = model.weights @ loadings[time - LAGS : time]
        loadings[time, time] = np.sqrt(variance)
    means = means[LAGS:]
    covariance = (loadings @ loadings.T)[LAGS:, LAGS:]
    for time in range(len(z)):
        known = np.flatnonzero(~np.isnan(z[:time]))
        gains = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, time])
        mean = means[time] + gains @ (z[known] - means[known])
        yield mean, covariance[time, time] - gains @ covariance[known, time]


@pytest.mark.parametrize("share", [0, 0.1, 0.5])
def test_the_band_is_that_of_the_autoregression_given_the_known_samples(detector, share):
    model = Learnt(detector)
    x = signal(120, 1)
    x[1:][np.random.default_rng(2).random(119) < share] = np.nan
    means, variances = np.transpose(list(slow_forecasts(model, (x - model.centre) / model.unit)))
    (track,) = detector._read(x, {}).tracks
    expected, margin = detector._judge(track, True, wants_bands=True).band(0).T
    np.testing.assert_allclose(expected, model.centre + model.unit * means, rtol=1e-6)
    np.testing.assert_allclose(margin, 6 * model.unit * np.sqrt(variances), rtol=1e-6)


def test_the_forecast_is_near_the_least_squares_one(detector):
    model = Learnt(detector)
    rows = sliding_window_view((signal(LENGTH, 0) - model.centre) / model.unit, LAGS + 1)
    inputs = np.c_[rows[:, :-2] - rows[:, -2:-1], np.ones(len(rows))]
    _, (least,), *_ = np.linalg.lstsq(inputs, rows[:, -1] - rows[:, -2], rcond=None)
    errors = rows[:, -1] - rows[:, :-1] @ model.weights - model.slope
    assert model.weights.sum() == pytest.approx(1)
    assert least <= errors @ errors < 1.001 * least


def test_the_limit_follows_the_usual_peak_of_a_span(detector):
    model = Learnt(detector)
    z = (signal(LENGTH, 0) - model.centre) / model.unit
    means, variances = np.transpose(list(slow_forecasts(model, z[:LAGS])))
    first_errors = (z[:LAGS] - means) / np.sqrt(variances) * model.limit / 6
    later_errors = z[LAGS:] - sliding_window_view(z[:-1], LAGS) @ model.weights - model.slope
    errors = np.abs(np.r_[first_errors, later_errors])
    median = np.median(errors)
    peak = np.quantile(errors.reshape(-1, 16).max(axis=1), 0.75, method="nearest")
    habit = np.sort(np.quantile(errors.reshape(8, -1), 0.985, axis=1, method="nearest"))[3]
    shown = 2.6 * (max(peak, habit) - median) + (0.5 + LENGTH**-0.5) * median
    crossings = 1 + np.count_nonzero(np.diff(errors > median))
    assert model.limit == pytest.approx(median + shown * (1 + 10 / crossings), rel=0.01)


def slow_ratios(model, z, scale):
    """The ratio of one scale at each sample."""
    width = WIDTHS[scale]
    swing, *softenings = model.softenings[scale]
    steps, bends = (np.abs(np.diff(z, order, prepend=[np.nan] * order)) for order in (1, 2))
    means, *sizes = (values.reshape(-1, width).mean(axis=1) for values in (z, steps, bends))
    views = [means, *(np.log(size + extra) for size, extra in zip(sizes, softenings, strict=True))]
    ratios = []
    for view, blocks in enumerate(views):
        patches = sliding_window_view(np.r_[np.full(14, np.nan), blocks], 16)[::2]
        if view == 0:
            centred = patches - patches.mean(axis=1, keepdims=True)
            patches = centred / np.sqrt(patches.var(axis=1, keepdims=True) + swing**2)
        memory, gains = model.patches[3 * scale + view], model.gains[3 * scale + view]
        distances = np.sqrt(((patches[:, None] - memory) ** 2).mean(axis=2))
        nearest = distances.min(axis=1) * gains[distances.argmin(axis=1)]
        median, sensitivity, _ = model.distances[scale, view]
        known = np.r_[np.full(5, median), np.nan_to_num(nearest, nan=median)]
        smoothed = np.sqrt(sliding_window_view(known**2, 6).mean(axis=1))
        ratios.append((smoothed - median) * sensitivity)
    return np.r_[np.zeros(2 * width - 1), np.repeat(np.max(ratios, axis=0), 2 * width)][: len(z)]


def test_a_quiet_score_is_the_greatest_ratio_of_any_measure(detector):
    model = Learnt(detector)
    x = signal(640, 3)
    z = (x - model.centre) / model.unit
    errors = np.abs(z[LAGS:] - sliding_window_view(z[:-1], LAGS) @ model.weights - model.slope)
    bursts = np.sqrt(sliding_window_view(errors**2, 8).mean(axis=1))
    # The running median starts out full of the usual level, and so stays near it for a while.
    levels = np.abs(sliding_window_view(z, 16).mean(axis=1) - model.level)
    compared = 400
    ratios = [slow_ratios(model, z, scale)[40:compared] for scale in range(6)]
    for values, (median, sensitivity, _) in zip(
        (errors, bursts, levels), model.surprises[:3], strict=True
    ):
        ratios.append((values[40 - len(z) : compared - len(z)] - median) * sensitivity)
    scores = detector.anomaly_scores(x, causal=True)[40:compared]
    assert len(set(np.argmax(ratios, axis=0).tolist())) >= 5
    np.testing.assert_allclose(scores, np.max(ratios, axis=0).clip(0), atol=1e-4)
