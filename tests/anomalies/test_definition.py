"""The detector against a slow reference, written from the method in docs/anomalies.md."""

import gramfield as gf
import numpy as np
import pytest
from gramfield import _core
from numpy.lib.stride_tricks import sliding_window_view as sliding
from scipy.spatial.distance import cdist

VIEWS = ["shape", "steps", "bends", "level"]


def median(values):
    """The upper of two middle values."""
    return np.sort(values)[len(values) // 2]


def smoothed(distances):
    return np.sqrt(sliding(distances**2, 12).mean(axis=1))


class Reference:
    """One view at one scale of a short, standardised signal, all of whose patches are kept."""

    def __init__(self, normal, view, width):
        self.view = view
        self.width = width
        self.normal = normal
        self.softening = median(self.raw_patches(normal, width)[0].std(axis=1)) + 0.01
        self.memory, self.starts = self.patches(normal, 1)
        overlaps = abs(self.starts[:, None] - self.starts) < 16 * width
        plot = np.where(overlaps, np.inf, cdist(self.memory, self.memory) / 4)
        nearest = plot.min(axis=1)
        self.gains = np.ones(len(nearest))
        if view != "level":
            spacing = nearest.mean() + 0.01
            self.gains = spacing / (0.35 * nearest + 0.65 * spacing)
        self.training = self.by_phase(nearest * self.gains[plot.argmin(axis=1)])

    def by_phase(self, values):
        return [values[self.starts % self.width == phase] for phase in range(self.width)]

    def raw_patches(self, values, hop):
        means = sliding(values, self.width).mean(axis=1)
        patches = sliding(means, 15 * self.width + 1)[::hop, :: self.width]
        return patches, hop * np.arange(len(patches))

    def patches(self, x, hop):
        if self.view in ("shape", "level"):
            patches, starts = self.raw_patches(x, hop)
            if self.view == "shape":
                centred = patches - patches.mean(axis=1, keepdims=True)
                patches = centred / np.hypot(centred.std(axis=1, keepdims=True), self.softening)
            return patches, starts
        order, share = (1, 0.03) if self.view == "steps" else (2, 0.05)
        sizes = np.r_[[np.nan] * order, abs(np.diff(x, order))]
        means = sliding(sizes, self.width).mean(axis=1)
        means[:2] = np.nan
        logs = np.log(means + share * (abs(np.diff(self.normal, order)).mean() + 0.001))
        patches = sliding(logs, 15 * self.width + 1)[::hop, :: self.width]
        is_whole = ~np.isnan(patches).any(axis=1)
        return patches[is_whole], hop * np.flatnonzero(is_whole)

    def scores(self, x):
        """The scores of this view's measures, as each block ends, from the 29th block on."""
        patches, _ = self.patches(x, self.width)
        patches = patches[-(len(x) // self.width - 17) :]
        plot = cdist(patches, self.memory) / 4
        distances = plot.min(axis=1) * self.gains[plot.argmin(axis=1)]
        if self.view != "level":
            sampling = 1.5 / np.sqrt(max(map(len, self.training)) / 16)
            fixed = 0.01 if self.view == "shape" else 0.1
            allowance = {"fixed": fixed, "relative": sampling, "leeway": 0.5}
            return [calibrated(distances, self.training, **allowance)]
        means = sliding(self.normal, self.width).mean(axis=1)
        part = -(-len(means) // 4)
        drift = np.std([means[first : first + part].mean() for first in range(0, len(means), part)])
        level = calibrated(distances, self.training, fixed=0.3 * means.std() + drift, leeway=3)
        swings = self.by_phase(self.memory.std(axis=1))
        return [level, 0.55 * calibrated(patches.std(axis=1), swings, relative=0.1, leeway=3)]


def calibrated(distances, phases, **allowance):
    typical = np.mean([median(smoothed(training)) for training in phases])
    alarm = max(alarm_level(smoothed(training), **allowance) for training in phases)
    return (smoothed(distances) - typical) / (alarm - typical)


def alarm_level(training, fixed=0.0, relative=0.0, leeway=0.0):
    typical = median(training)
    peaks = []
    for _ in range(min(3, 1 + len(training) // 108)):
        place = training.argmax()
        peaks.append(training[place] - typical)
        training[max(0, place - 26) : place + 27] = typical
    excess = min(peaks[0], 3 * peaks[-1] + leeway)
    return typical + 4 / 3 * (excess + fixed + relative * typical + 0.01)


def reference_scores(normal, x):
    """The causal scores from sample 29 × 8 on, and the centred ones away from the ends."""
    x = (x - median(normal)) / normal.std()
    normal = (normal - median(normal)) / normal.std()
    causal = np.zeros(len(x))
    centred = np.zeros(len(x))
    times = np.arange(len(x))
    for width in (1, 2, 4, 8):
        for view in VIEWS:
            for scores in Reference(normal, view, width).scores(x):
                causal = np.maximum(causal, scores.take((times + 1) // width - 29, mode="clip"))
                centred = np.maximum(centred, scores.take(times // width + 13 - 28, mode="clip"))
    return causal, centred


def with_shoulders(scores):
    highest = sliding(np.pad(np.minimum(scores, 10), 199), 200).max(axis=1)
    mean = sliding(highest, 200).mean(axis=1)
    return np.maximum(scores, mean / np.hypot(1, mean))


@pytest.mark.parametrize("seed", range(3))
def test_scores_match_the_reference(seed):
    random = np.random.default_rng(seed)
    x = np.sin(np.arange(1700) / random.uniform(2, 9)) + random.normal(0, 0.1 * 3**seed, 1700)
    x[900:960] = x[900]
    x[1200:1300] *= 3
    x[1450:] += 2
    detector = gf.FieldDetector().fit(x[:600])
    causal, centred = reference_scores(x[:600], x[600:])
    ours = detector.anomaly_scores(x[600:], causal=True)
    np.testing.assert_allclose(ours[232:], causal[232:], rtol=2e-3, atol=2e-3)

    ours = detector.anomaly_scores(x[600:])
    assert 0.1 < np.mean(ours > 1) < 0.9
    np.testing.assert_allclose(ours[320:-320], with_shoulders(centred)[320:-320], rtol=2e-3)


@pytest.mark.parametrize("size", [1, 31, 33, 1024])
def test_the_search_matches_its_definition(size):
    random = np.random.default_rng(size)
    queries = random.standard_normal((103, 16), np.float32)
    patches = random.standard_normal((size, 16), np.float32)
    distances = np.empty(103, np.float32)
    _core.search_patches(queries, patches, distances, None)
    np.testing.assert_allclose(distances, cdist(queries, patches).min(axis=1) / 4, rtol=1e-5)
