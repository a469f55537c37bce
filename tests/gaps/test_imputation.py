"""Filling the gaps of arrays."""

import gramfield as gf
import numpy as np
import pytest
from scipy.signal import lfilter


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
    np.testing.assert_array_equal(filled, gf.impute(x, n_jobs=1))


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


@pytest.mark.parametrize("shape", [(500, 3), (40, 4), (12, 5), (6, 2)])
def test_an_array_with_time_down_its_rows_is_refused(shape):
    x = np.arange(shape[0])[:, None] + 100.0 * np.arange(shape[1])
    x[3, 1] = np.nan
    with pytest.raises(ValueError, match="pass the transpose"):
        gf.impute(x)


def test_many_short_channels_are_not_taken_for_a_transpose():
    truth = np.random.default_rng(0).normal(0, 10, (60, 1)) + np.arange(20.0)
    x = truth.copy()
    x[7, 9] = np.nan
    np.testing.assert_allclose(gf.impute(x), truth)


@pytest.mark.parametrize("seed", range(12))
def test_a_quantised_signal_is_filled_within_about_its_range(seed):
    random = np.random.default_rng(seed)
    x = np.round(512 + random.normal(0, 0.25, 5000))
    x[random.random(len(x)) < 0.1] = np.nan
    assert abs(gf.impute(x) - 512).max() < 2


def edges(kind, random):
    lengths = random.integers(30, 160, 150)
    if kind == "sawtooth":
        return np.concatenate([np.arange(length) / 100 for length in lengths])
    valve = np.repeat(np.arange(150.0) % 2, lengths)
    return valve + random.normal(0, 0.01, len(valve)) if kind == "noisy valve" else valve


@pytest.mark.parametrize("length", [1, 4, 32])
@pytest.mark.parametrize(
    ("kind", "most"), [("valve", 1.1), ("noisy valve", 1.1), ("sawtooth", 0.9)]
)
def test_sharp_edges_are_about_as_good_as_a_line_or_better(kind, most, length):
    truth = edges(kind, np.random.default_rng(0))
    x = truth.copy()
    random = np.random.default_rng(1)
    for edge in np.flatnonzero(abs(np.diff(truth)) > 0.2)[2:-2:3]:
        start = edge + 1 - random.integers(length + 1)
        x[start : start + length] = np.nan
    assert error_over_line(x, truth) < most


@pytest.mark.parametrize(("floor", "ceiling"), [(0, None), (-40, None), (None, 100), (20, 100)])
def test_a_signal_stays_within_the_bounds_that_it_rests_on(floor, ceiling):
    random = np.random.default_rng(0)
    swing = np.repeat(random.uniform(60, 200, 100), 30)
    truth = np.clip(50 + swing * np.sin(np.arange(3000) * np.pi / 15), floor, ceiling)
    filled = gf.impute(punched(truth, 17, 40))
    assert floor is None or filled.min() == floor
    assert ceiling is None or filled.max() == ceiling


def test_a_trend_goes_on_past_its_greatest_known_value():
    truth = np.arange(2000.0)
    assert gf.impute(np.where(truth < 1980, truth, np.nan))[-1] == pytest.approx(1999, abs=1)


def wander(random, *shape):
    return lfilter([1], [1, -0.9], random.normal(size=shape))


def rmse(filled, truth, x):
    return np.sqrt(np.mean((filled - truth)[np.isnan(x)] ** 2))


@pytest.mark.parametrize("length", [1, 10, 150])
def test_a_channel_follows_those_that_go_on(length):
    parts = wander(np.random.default_rng(0), 3, 3000) * [[1], [1e3], [1e-3]]
    total = 5 + parts[0] - parts[1] / 1e3 + parts[2] * 1e3
    x = punched(total, length, 5)
    assert rmse(gf.impute(np.vstack([parts, x]))[-1], total, x) < 0.1 * rmse(gf.impute(x), total, x)


def test_twins_that_go_out_together_follow_a_third_channel():
    random = np.random.default_rng(0)
    truth = wander(random, 4000)
    x = punched(truth, 40, 8)
    table = np.array([x, 2 * x, truth + random.normal(0, 0.2, 4000)])
    assert rmse(gf.impute(table)[0], truth, x) < 0.25


@pytest.mark.parametrize("others", ["unrelated", "noisy copies", "out as well", "with a glitch"])
def test_channels_that_do_not_help_do_no_harm(others):
    random = np.random.default_rng(0)
    truth = np.sin(np.arange(4000) / 9) + random.normal(0, 0.02, 4000)
    x = punched(truth, 30, 12)
    rest = wander(random, 40, 4000)
    if others != "unrelated":
        rest = (x if others == "out as well" else truth) + random.normal(0, 0.3, (3, 4000))
    if others == "with a glitch":
        rest[0, np.flatnonzero(np.isnan(x))[5::60]] = 65535
    helped = gf.impute(np.vstack([x, rest]))[0]
    assert rmse(helped, truth, x) < 1.1 * rmse(gf.impute(x), truth, x)


def test_the_one_channel_that_helps_is_found_among_many():
    table = wander(np.random.default_rng(0), 120, 1500)
    truth = table[97].copy()
    table[0] = punched(truth, 20, 5)
    assert rmse(gf.impute(table)[0], truth, table[0]) < 0.1


def test_random_tables_always_give_finite_values():
    random = np.random.default_rng(0)
    for _ in range(60):
        shape = (random.integers(2, 6), random.integers(6, 200))
        x = random.integers(0, random.integers(1, 4), shape) * 10.0 ** random.integers(-300, 300)
        x[random.random(shape) < random.random()] = np.nan
        x[:, random.integers(shape[1])] = 1
        assert np.isfinite(gf.impute(x)).all()


def test_options_beside_an_array():
    x = np.array([[0, np.nan, 4, np.nan, np.nan, 7], [1, np.nan, 1, 1, 1, 1]])
    np.testing.assert_array_equal(gf.impute(x[0], max_gap=1), [0, 2, 4, np.nan, np.nan, 7])
    np.testing.assert_array_equal(gf.impute(x, columns=1), [x[0], np.ones(6)])
    np.testing.assert_allclose(gf.impute(x[0], time=[0, 3, 4, 5, 6, 7]), [0, 3, 4, 5, 6, 7])
    np.testing.assert_array_equal(gf.impute(x[0], id=[1, 1, 1, 1, 2, 2]), [0, 2, 4, 4, 7, 7])
    with pytest.raises(ValueError, match="no running clock"):
        gf.impute(x, max_gap="1h")
    with pytest.raises(ValueError, match="needs a frame or a file"):
        gf.impute(x, add_rows=True)


def test_a_sum_is_exact_although_its_parts_have_gaps_elsewhere():
    parts = np.random.default_rng(0).normal(size=(3, 6000)).cumsum(axis=1)
    truth = np.vstack([parts, parts.sum(axis=0)])
    x = truth.copy()
    for channel, start in zip(x, [900, 2100, 3500, 4800], strict=True):
        channel[start : start + 150] = np.nan
    assert rmse(gf.impute(x), truth, x) < 0.2


@pytest.mark.parametrize("seed", range(4))
def test_another_channels_only_event_does_not_throw_a_gap_off(seed):
    random = np.random.default_rng(seed)
    truth = np.sin(np.arange(6000) / 45) + wander(random, 6000) / 20
    x = punched(truth, 160, 1)
    errors = np.zeros(6000)
    errors[3080] = 1
    assert rmse(gf.impute(np.array([x, errors]))[0], truth, x) < 0.3


@pytest.mark.parametrize("gap", [slice(600, 1400), slice(800, None), slice(1500)])
def test_a_gap_that_is_too_long_to_recur_follows_the_other_channels(gap):
    random = np.random.default_rng(0)
    truth = wander(random, 2000)
    x = truth.copy()
    x[gap] = np.nan
    assert rmse(gf.impute(np.array([x, 3 * truth + 7]))[0], truth, x) < 0.1
