"""Each field against the slow reference."""

import gramfield as gf
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

FIELDS = ("gasf", "gadf", "mtf", "recurrence")


@pytest.mark.parametrize("seed", range(120))
def test_fields_match_the_equations(seed):
    rng = np.random.default_rng(seed)
    x, size = reference.awkward_series(rng, rng.integers(2, 130)), int(rng.integers(1, 50))
    scale = {
        "sample_range": [(-1, 1), (0, 1), (-0.3, 0.9)][seed % 3],
        "scaling": ["reduced", "series", (-0.5, 2.0), "reduced"][seed % 4],
    }
    assert_allclose(gf.gasf(x, size, **scale), reference.gasf(x, size, **scale), atol=1e-7)
    assert_allclose(gf.gadf(x, size, **scale), reference.gadf(x, size, **scale), atol=1e-7)
    for strategy in ("quantile", "uniform", "normal"):
        bins = {"n_bins": int(rng.integers(2, 40)), "strategy": strategy}
        assert_allclose(gf.mtf(x, size, **bins), reference.mtf(x, size, **bins), atol=1e-12)
        matrix = reference.transition_matrix(reference.bins(x, **bins), bins["n_bins"])
        assert_allclose(gf.transition_matrix(x, **bins), matrix, atol=1e-12)
    embedding = {"dimension": 1 + min(seed % 3, (size - 1) // 2), "time_delay": 2}
    distances = reference.recurrence(x, size, **embedding)
    assert_allclose(
        gf.recurrence_plot(x, size, **embedding), distances, rtol=1e-9, atol=1e-14 * np.ptp(x)
    )
    assert_allclose(
        gf.paa(x, size), np.array(reference.paa(x, size), float), rtol=1e-13, atol=1e-15 * np.ptp(x)
    )


@pytest.mark.parametrize("length", [5000, 40_000])
def test_long_series(rng, length):
    x = np.round(rng.normal(size=length).cumsum(), 1)
    assert_allclose(gf.gasf(x, 23), reference.gasf(x, 23), atol=1e-7)
    labels = reference.bins(x)
    shares = np.array(
        [
            np.bincount(labels[part], minlength=8) / len(labels[part])
            for part in reference.segments(length, 23)
        ]
    )
    assert_allclose(
        gf.mtf(x, 23), shares @ reference.transition_matrix(labels, 8) @ shares.T, atol=1e-12
    )


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("size", [1, 17, 64])
def test_narrow_pixels_are_rounded_wide_ones(rng, dtype, size):
    X = rng.normal(size=(5, 100))
    wide, narrow = gf.encode(X, FIELDS, size), gf.encode(X, FIELDS, size, dtype=dtype)
    if dtype == "float32":
        assert_allclose(narrow, wide, atol=1e-6)
        return
    wide[:, :2] = (wide[:, :2] + 1) / 2
    wide[:, 3] /= np.maximum(wide[:, 3].max(axis=(1, 2), keepdims=True), 1e-300)
    assert np.abs(narrow - 255 * wide).max() <= 0.5 + 1e-6


def test_uint8_rounds_half_up_on_a_fixed_range():
    assert gf.gadf([0, 1], dtype="uint8").tolist() == [[128, 128], [128, 128]]
    assert gf.mtf([0, 1, 2, 3], 2, n_bins=2, dtype="uint8").tolist() == [[128, 128], [0, 255]]


def test_pixels_stay_in_range_and_the_difference_diagonal_is_zero(rng):
    images = gf.encode(rng.normal(size=(300, 70)).round(1), FIELDS[:3], 33)
    assert np.abs(images).max() <= 1
    assert images[:, 2].min() >= 0
    assert not np.einsum("nii->ni", images[:, 1]).any()


@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
def test_large_outputs_and_large_images_equal_small_ones(rng, dtype):
    """These take other paths: threads share the series, or the rows of one image."""
    X = rng.normal(size=(900, 211))
    images = gf.encode(X, FIELDS, 101, dtype=dtype)
    for row in (0, 451, 899):
        assert_array_equal(images[row], gf.encode(X[row], FIELDS, 101, dtype=dtype))
    x = rng.normal(size=1201)
    assert_array_equal(
        gf.encode(x, FIELDS, dtype=dtype), gf.encode(x, FIELDS, dtype=dtype, n_jobs=1)
    )


def test_channels_and_fields_lie_side_by_side(rng):
    X, limits, edges = rng.normal(size=(3, 2, 40)), [(-1, 1), (0, 3)], [[-1, 0], [0, 2]]
    images = gf.encode(X, ("mtf", "gasf"), 9, scaling=limits, bin_edges=edges)
    assert images.shape == (3, 4, 9, 9)
    for n, c in np.ndindex(3, 2):
        assert_allclose(images[n, 2 * c], reference.mtf(X[n, c], 9, bin_edges=edges[c]), atol=1e-12)
        assert_allclose(
            images[n, 2 * c + 1], reference.gasf(X[n, c], 9, scaling=limits[c]), atol=1e-7
        )
    assert gf.gasf(X, 9).shape == (3, 2, 9, 9)


@pytest.mark.parametrize("dimension", [1, 3])
@pytest.mark.parametrize("length", [30, 700])
@pytest.mark.parametrize("percentage", [0, 7.3, 50, 100])
def test_recurrence_thresholds(rng, dimension, length, percentage):
    for x in (rng.normal(size=length), rng.integers(4, size=length)):
        distances = gf.recurrence_plot(x, dimension=dimension)
        radii = {
            "point": np.percentile(distances, percentage),
            "distance": percentage / 100 * distances.max(),
            1: 1,
        }
        for threshold, radius in radii.items():
            plot = gf.recurrence_plot(
                x, dimension=dimension, threshold=threshold, percentage=percentage
            )
            assert_array_equal(plot, distances < radius)


def test_inverse(rng):
    X = rng.normal(size=(4, 2, 30))
    shares = (X - X.min(-1, keepdims=True)) / np.ptp(X, axis=-1, keepdims=True)
    assert_allclose(
        gf.invert_gasf(gf.gasf(X, sample_range=(0, 1)), sample_range=(0, 1)), shares, atol=1e-7
    )
    signed = gf.invert_gasf(gf.gasf(X))
    assert_allclose(
        signed * np.sign((signed * (2 * shares - 1)).sum(-1, keepdims=True)),
        2 * shares - 1,
        atol=1e-7,
    )
    with pytest.raises(ValueError, match="image 0, row 0, column 0 is 3"):
        gf.invert_gasf(np.full((2, 2), 3.0))


def test_the_inverse_clips_an_overshoot(rng):
    x = rng.uniform(size=30)
    image = gf.gasf(x, sample_range=(0, 1))
    noisy = 1.05 * image + rng.normal(scale=0.02, size=image.shape)
    assert_array_equal(gf.invert_gasf(noisy), gf.invert_gasf(noisy.clip(-1, 1)))


@pytest.mark.parametrize("n_bins", [2, 8, 17, 70])
@pytest.mark.parametrize("length", [64, 130, 1000, 4097])
def test_every_way_of_counting_matches_the_reference(length, n_bins):
    rng = np.random.default_rng([length, n_bins])
    for size in (9, 40):
        x = reference.awkward_series(rng, length)
        labels = reference.bins(x, n_bins)
        parts = [labels[part] for part in reference.segments(length, size)]
        shares = np.array([np.bincount(part, minlength=n_bins) / len(part) for part in parts])
        expected = shares @ reference.transition_matrix(labels, n_bins) @ shares.T
        assert_allclose(gf.mtf(x, size, n_bins=n_bins), expected, atol=1e-12)


class TestWherePytsIsWrong:
    def test_a_flat_series_is_not_stretched_by_rounding(self):
        assert_array_equal(gf.gasf([101.1] * 5, 2), np.ones((2, 2)))

    @pytest.mark.parametrize("unit", [1e-9, 1e-310, 1e307])
    def test_the_unit_does_not_matter(self, unit):
        x = np.array([0, 3, 1, 2, 7, 4, 6, 5.0])
        assert_allclose(gf.encode(x * unit, n_bins=4), gf.encode(x, n_bins=4), atol=1e-6)

    def test_the_offset_does_not_matter(self):
        assert_array_equal(gf.gasf(np.arange(4) + 1e15), gf.gasf(np.arange(4)))
        assert_array_equal(gf.encode(np.arange(9) + 2**62), gf.encode(np.arange(9)))

    def test_a_varying_series_gets_two_bins(self):
        assert gf.mtf([0, 1, 1, 1], n_bins=2).tolist() == [[0, 1, 1, 1]] * 4

    def test_ranks_are_exact(self):
        assert_array_equal(gf.transition_matrix(np.arange(10), n_bins=9)[1:], np.eye(9, k=1)[1:])

    def test_a_column_is_refused(self):
        with pytest.raises(ValueError, match="Time is the last axis"):
            gf.gasf(np.ones((100, 1)))

    def test_a_fraction_forgives_rounding(self):
        assert gf.gasf(np.arange(100), 0.07).shape == (7, 7)
