"""Slow versions of everything, written from the paper's equations. They are the tests' oracle."""

from fractions import Fraction
from statistics import NormalDist

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def segments(length, size):
    if size >= length:
        return [slice(j * length // size, j * length // size + 1) for j in range(size)]
    bounds = [int(k * (length / size)) for k in range(size)] + [length]
    return [slice(bounds[k], bounds[k + 1]) for k in range(size)]


def paa(x, size):
    """Exact means, as fractions."""
    parts = [[Fraction(float(value)) for value in x[part]] for part in segments(len(x), size)]
    return [sum(part) / len(part) for part in parts]


def angles(x, size=None, sample_range=(-1, 1), scaling="reduced"):
    """Eq. 1 to 3."""
    if not isinstance(scaling, str):
        x = np.clip(x, *scaling)
    means = paa(x, size or len(x))
    extremes = (
        {"reduced": means, "series": list(x)}[scaling] if isinstance(scaling, str) else scaling
    )
    least, greatest = Fraction(min(extremes)), Fraction(max(extremes))
    if scaling == "reduced" and greatest - least <= (Fraction(max(x)) - Fraction(min(x))) / 10**12:
        greatest = least
    shares = np.array(
        [float((m - least) / (greatest - least)) if greatest > least else 0 for m in means]
    )
    return np.arccos(np.clip(sample_range[0] + shares * (sample_range[1] - sample_range[0]), -1, 1))


def gasf(x, size=None, **options):
    phi = angles(x, size, **options)
    return np.cos(phi[:, None] + phi)


def gadf(x, size=None, **options):
    phi = angles(x, size, **options)
    return np.sin(phi[:, None] - phi)


def bins(x, n_bins=8, strategy="quantile", bin_edges=None):
    if bin_edges is None and strategy == "quantile":
        bin_edges = [sorted(x)[k * (len(x) - 1) // n_bins] for k in range(1, n_bins)]
        if bin_edges[0] == max(x) > min(x):
            return (x == max(x)) * (n_bins - 1)
    elif bin_edges is None and strategy == "uniform":
        least, span = Fraction(min(x)), Fraction(max(x)) - Fraction(min(x))
        bin_edges = [
            least + span * (Fraction(k, n_bins) + Fraction(1, 10**12)) for k in range(1, n_bins)
        ]
    elif bin_edges is None:
        bin_edges = [NormalDist().inv_cdf(k / n_bins) for k in range(1, n_bins)]
    return np.array([sum(edge < float(value) for edge in bin_edges) for value in x])


def transition_matrix(labels, n_bins):
    """Eq. 7."""
    counts = np.zeros((n_bins, n_bins))
    np.add.at(counts, (labels[:-1], labels[1:]), 1)
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def mtf(x, size=None, **options):
    """Eq. 8 in full, and then blurred."""
    labels = bins(x, **options)
    field = transition_matrix(labels, labels.max() + 1)[labels[:, None], labels]
    parts = segments(len(x), size or len(x))
    return np.array([[field[rows, columns].mean() for columns in parts] for rows in parts])


def recurrence(x, size=None, dimension=1, time_delay=1):
    means = paa(x, size or len(x))
    values = np.array([float(mean - min(means)) for mean in means])
    states = sliding_window_view(values, (dimension - 1) * time_delay + 1)[:, ::time_delay]
    return np.hypot.reduce(np.abs(states[:, None] - states), axis=2)


def dense_layer(weights, side):
    """The explicit matrices W and V of one tiled layer (Eq. 9)."""
    maps, tile, _, channels, field, _ = weights.shape
    out = side - field + 1
    W, V = (
        np.zeros((maps, out, out, channels, side, side)),
        np.zeros((maps, out, out, maps, out, out)),
    )
    for m, i, j in np.ndindex(maps, out, out):
        W[m, i, j, :, i : i + field, j : j + field] = weights[m, i % tile, j % tile]
        V[m, i, j, m, max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2] = 1
    return W.reshape(maps * out * out, -1), V.reshape(maps * out * out, -1)


def tiled_network(layers, images):
    for weights in layers:
        W, V = dense_layer(weights, images.shape[-1])
        pooled = np.sqrt(1e-4 + (images.reshape(len(images), -1) @ W.T) ** 2 @ V.T)
        side = images.shape[-1] - weights.shape[-1] + 1
        images = pooled.reshape(len(images), len(weights), side, side)
    return images


def awkward_series(rng, length):
    """Noise, ties, ramps and spikes, in odd units and at large offsets."""
    noise, time = rng.normal(size=length), np.arange(length)
    shapes = [
        noise,
        noise.cumsum(),
        np.round(noise),
        1.0 * (noise > -1),
        time // 7,
        time % 2,
        0 * noise,
        np.where(noise > 1.8, 1e15, noise),
    ]
    unit, offset = [(1, 0), (1, 0), (0.1, 7), (1, 1e15), (1e-300, 0), (1e290, 0)][rng.integers(6)]
    return shapes[rng.integers(len(shapes))] * float(unit) + offset
