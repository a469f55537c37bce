"""Filling gaps."""

import gramfield as gf
import numpy as np
import pytest


def beats(length, seed=0):
    random = np.random.default_rng(seed)
    phase = np.cumsum(0.08 + 0.002 * random.normal(size=length))
    return np.sin(phase) ** 9 + 0.3 * np.sin(2 * phase) + 0.005 * random.normal(size=length)


def punched(truth, length, count):
    x = truth.copy()
    for start in np.linspace(0, len(x), count + 2)[1:-1].astype(int):
        x[start : start + length] = np.nan
    return x


def error_over_line(x, truth):
    times = np.arange(len(x))
    line = np.interp(times, times[~np.isnan(x)], x[~np.isnan(x)])
    return np.linalg.norm(gf.impute(x) - truth) / np.linalg.norm(line - truth)


@pytest.mark.parametrize(("length", "most"), [(4, 0.3), (32, 0.1), (128, 0.2), (400, 0.4)])
def test_what_recurs_is_filled_in(length, most):
    truth = beats(12_000)
    assert error_over_line(punched(truth, length, 8), truth) < most


@pytest.mark.parametrize("length", [1, 4, 32, 128])
@pytest.mark.parametrize("kind", ["walk", "noise", "heavy tails"])
def test_what_does_not_recur_is_no_worse_than_a_line(kind, length):
    random = np.random.default_rng(0)
    steps = random.standard_t(2, 20_000) if kind == "heavy tails" else random.normal(size=20_000)
    truth = steps if kind == "noise" else steps.cumsum()
    assert error_over_line(punched(truth, length, 40), truth) < 1.05


def test_a_long_gap_is_filled_among_many_short_ones():
    truth = beats(6000)
    x = np.where(np.random.default_rng(1).random(6000) < 0.15, np.nan, truth)
    assert error_over_line(x, truth) < 0.7
    x[3000:3100] = np.nan
    assert abs(gf.impute(x) - truth)[3000:3100].mean() < 0.05


def test_gaps_at_the_ends_and_side_by_side_are_filled():
    truth = beats(6000)
    x = truth.copy()
    x[:30] = x[-30:] = x[2000:2050] = x[2052:2100] = np.nan
    assert abs(gf.impute(x) - truth).max() < 0.2


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.longdouble])
def test_known_samples_stay_exactly_as_they_were(dtype):
    x = np.array([punched(beats(900, seed), 10, seed) for seed in range(3)], dtype) / dtype(3)
    before = x.copy()
    filled = gf.impute(x)
    assert filled.dtype == dtype
    assert not np.isnan(filled).any()
    np.testing.assert_array_equal(filled[~np.isnan(x)], x[~np.isnan(x)])
    np.testing.assert_array_equal(x, before)
    np.testing.assert_array_equal(filled[2], gf.impute(x[2], n_jobs=1))


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([], []),
        ([1, 2], [1, 2]),
        ([np.nan, 5, np.nan], [5, 5, 5]),
        ([0, np.nan, np.nan, 3], [0, 1, 2, 3]),
        ([-1.7e308, np.nan, 1.7e308], [-1.7e308, 0, 1.7e308]),
        ([7] * 300 + [np.nan] * 20 + [7] * 300, [7] * 620),
        (np.ma.array([0, 9, 2], mask=[0, 1, 0]), [0, 1, 2]),
    ],
)
def test_with_little_to_go_on_the_line_stays(x, expected):
    assert gf.impute(x).tolist() == expected


@pytest.mark.parametrize(("factor", "offset"), [(1e300, 0), (1e-300, 0), (1, 1e9)])
def test_the_unit_does_not_matter(factor, offset):
    truth = beats(3000)
    filled = gf.impute(offset + factor * punched(truth, 32, 3))
    assert abs((filled - offset) / factor - truth).max() < 0.1


def test_a_glitch_elsewhere_does_no_harm():
    truth = beats(4000)
    truth[100] = 1e200
    assert abs(gf.impute(punched(truth, 32, 3)) - truth).max() < 0.1


def test_random_gaps_always_give_finite_values():
    random = np.random.default_rng(0)
    for _ in range(150):
        length = random.integers(2, 300)
        x = random.integers(0, random.integers(1, 5), length) * 10.0 ** random.integers(-9, 9)
        for start in random.integers(0, length, 4):
            x[start : start + random.integers(1, 60)] = np.nan
        x[random.integers(length)] = 1
        assert np.isfinite(gf.impute(x)).all()


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="channel 1 has no known sample"):
        gf.impute(np.array([[1, np.nan], [np.nan, np.nan]]))
    with pytest.raises(ValueError, match="infinity at channel 0, position 1"):
        gf.impute([np.nan, np.inf, 1])


def test_an_array_with_time_down_its_rows_is_refused():
    with pytest.raises(ValueError, match="pass the transpose"):
        gf.impute(np.ones((500, 3)))


@pytest.mark.parametrize("seed", range(12))
def test_a_quantised_signal_is_filled_within_about_its_range(seed):
    random = np.random.default_rng(seed)
    x = np.round(512 + random.normal(0, 0.25, 5000))
    x[random.random(len(x)) < 0.1] = np.nan
    assert abs(gf.impute(x) - 512).max() < 2
