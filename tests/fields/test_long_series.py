"""Series that the core reads in pieces, against NumPy on the whole."""

import sys

import gramfield as gf
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

#: Past the length at which the core starts to read in pieces, and not a multiple of anything.
LENGTH = 600_011
SIDE = 23


def make_series(kind):
    noise = np.random.default_rng(0).normal(size=LENGTH)
    if kind == "walk":
        return noise.cumsum()
    if kind == "levels":
        return np.round(2 * noise)
    if kind == "mostly its maximum":
        return 1.0 * (noise > -2)
    if kind == "spikes":
        noise[[5, 300_000]] = [1e30, -1e12]
    return noise


def means_of(x, size):
    return np.array([x[part].mean(dtype=float) for part in reference.segments(len(x), size)])


def quantile_edges(x, n_bins):
    edges = np.sort(x)[np.arange(1, n_bins) * (len(x) - 1) // n_bins]
    if edges[0] == x.max():
        return np.full(n_bins - 1, np.nextafter(x.max(), -np.inf))
    return edges


@pytest.mark.parametrize("kind", ["noise", "walk", "levels", "mostly its maximum", "spikes"])
@pytest.mark.parametrize("n_bins", [8, 200])
def test_transitions(kind, n_bins):
    single = make_series(kind).astype(np.float32)
    x = single.astype(float)
    labels = np.searchsorted(quantile_edges(x, n_bins), x)
    matrix = reference.transition_matrix(labels, n_bins)
    parts = [labels[part] for part in reference.segments(LENGTH, SIDE)]
    shares = np.array([np.bincount(part, minlength=n_bins) / len(part) for part in parts])
    assert_array_equal(gf.transition_matrix(single, n_bins=n_bins, dtype=float), matrix)
    assert_allclose(gf.mtf(x, SIDE, n_bins=n_bins), shares @ matrix @ shares.T, atol=1e-12)


@pytest.mark.parametrize("size", [1, SIDE, 70_001])
def test_means(size):
    x = make_series("walk")
    assert_allclose(gf.paa(x, size), means_of(x, size), atol=1e-10)


def test_stretching_repeats_the_points_exactly():
    x = make_series("noise") + 10
    size = LENGTH + 1000
    assert_array_equal(gf.paa(x, size), x[np.arange(size) * LENGTH // size])


def test_scales():
    x = make_series("walk")
    means = means_of(x, SIDE)
    whole = (x.min(), x.max())
    assert_allclose(gf.gasf(x, SIDE), reference.gasf(means), atol=1e-6)
    assert_allclose(gf.gasf(x, SIDE, scaling="series"), reference.gasf(means, scaling=whole))
    clipped = means_of(x.clip(-50, 200), SIDE)
    assert_allclose(
        gf.gadf(x, SIDE, scaling=(-50, 200)), reference.gadf(clipped, scaling=(-50, 200)), atol=1e-6
    )
    assert_allclose(gf.recurrence_plot(x, SIDE), np.abs(means[:, None] - means), atol=1e-9)


@pytest.mark.parametrize("unit", [2.0**-1000, 2.0**1010])
def test_the_unit_does_not_matter(unit):
    x = make_series("walk")
    assert_allclose(gf.encode(x * unit, image_size=SIDE), gf.encode(x, image_size=SIDE), atol=1e-7)


def test_threads_and_strides_change_nothing():
    x = make_series("walk")
    expected = gf.encode(x, image_size=SIDE, overlapping=True, n_jobs=1)
    assert_array_equal(gf.encode(x, image_size=SIDE, overlapping=True), expected)
    assert_array_equal(gf.encode(x.repeat(2)[::2], image_size=SIDE, overlapping=True), expected)


def test_gaps_may_span_many_pieces():
    x = make_series("walk")
    for gap in (slice(5000), slice(8191, 8193), slice(20_000, 330_000), slice(400_000, None, 3)):
        x[gap] = np.nan
    x[-1] = 0
    known = np.flatnonzero(~np.isnan(x))
    filled = np.interp(np.arange(LENGTH), known, x[known])
    padded = np.r_[x, np.full(9000, np.nan)]
    assert_allclose(gf.paa(padded, LENGTH, missing="interpolate"), filled, atol=1e-9)


@pytest.mark.parametrize("function", [gf.gasf, gf.mtf, gf.paa])
def test_the_first_bad_value_is_named(function):
    x = make_series("noise")
    x[[280_001, 550_000]] = [np.nan, np.inf]
    with pytest.raises(ValueError, match=r"^NaN at series 0, channel 0, position 280001"):
        function(x, SIDE)
    with pytest.raises(ValueError, match=r"^infinity at series 0, channel 0, position 550000"):
        function(x, SIDE, missing="interpolate")


def test_a_value_that_is_no_cosine_is_named():
    x = np.zeros(LENGTH)
    x[333_333] = 1e6
    with pytest.raises(ValueError, match="position 333333"):
        gf.gasf(x, SIDE, sample_range=None)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory as Linux reports it")
def test_a_float32_series_needs_little_memory_beyond_itself(python):
    added = python("""
        import resource
        encoder = gf.FieldEncoder(image_size=8, scaling="dataset", bin_edges="dataset")
        x = np.random.default_rng(0).standard_normal(16_000_000, np.float32)
        x[1000] = 1e9
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        gf.encode(x, ("gasf", "mtf", "recurrence"), 32, scaling=(-1, 1))
        gf.transition_matrix(x, n_bins=64)
        gf.paa(x, 0.02)
        encoder.fit(x[None])
        x[5000:9000] = np.nan
        gf.gadf(x, 32, missing="interpolate")
        print((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) * 1024 / x.nbytes)
    """)
    assert float(added) < 0.35
