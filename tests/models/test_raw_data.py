"""What the features do about spikes, scales and channels that carry nothing."""

import gramfield as gf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def waves(rng, count, length=100):
    """Return noisy waves of two nearby frequencies, and their classes."""
    y = np.arange(count) % 2
    phases = rng.uniform(0, 2 * np.pi, (count, 1))
    X = np.sin(np.arange(length) * (0.3 + 0.06 * y[:, None]) + phases)
    return X + 0.3 * rng.normal(size=X.shape), y


def fitted(X, y, count=60, **options):
    return gf.FieldClassifier(random_state=0, **options).fit(X[:count], y[:count])


def accuracy(X, y, count=60, **options):
    return fitted(X, y, count, **options).score(X[count:], y[count:])


def standardised(X, ddof=0):
    return (X - X.mean(axis=-1, keepdims=True)) / X.std(axis=-1, keepdims=True, ddof=ddof)


def with_walks(rng, X, count):
    """Return X as the last of several channels, of which the others are random walks."""
    walks = rng.normal(size=(len(X), count, X.shape[-1])).cumsum(axis=2)
    return np.concatenate([walks, X[:, None]], axis=1)


# Spikes


@pytest.mark.parametrize("overload", [-9999, 9.9e37, -1.7e308])
@pytest.mark.parametrize("rows", [slice(None), slice(60), slice(60, None)])
@pytest.mark.parametrize("prepare", [np.asarray, standardised])
def test_overloads_cost_nothing(rng, overload, rows, prepare):
    X, y = waves(rng, 160)
    X = prepare(X)
    X[rows][rng.random(X[rows].shape) < 0.01] = overload
    assert accuracy(X, y) > 0.97


@pytest.mark.parametrize("prepare", [np.asarray, standardised])
def test_moderate_overloads_are_removed_where_that_helps(rng, prepare):
    X, y = waves(rng, 160)
    X = prepare(X)
    X[rng.random(X.shape) < 0.01] = 20
    assert accuracy(X, y) > 0.97


@pytest.mark.parametrize("height", [8, 16, 60, 300])
def test_stronger_impacts_never_look_milder(rng, height):
    def impacts(count, height):
        X = rng.normal(size=(count, 200))
        X[:, 7::25] += height * rng.choice([-1, 1], (count, 8))
        return X

    model = fitted(np.r_[impacts(40, 0), impacts(40, 4)], np.repeat([0, 1], 40), 80)
    assert (model.decision_function(impacts(40, height)) > 0).all()


@pytest.mark.parametrize("run", [30, 100])
def test_a_sensor_that_sticks_does_not_stretch_the_scale(rng, run):
    X, y = waves(rng, 160)
    X[[3, 8], :run] = 9.9e37
    assert accuracy(X, y) > 0.97


def test_a_long_overload_leaves_no_rounding_behind(rng):
    X, _ = waves(rng, 20, 400)
    transformer = gf.FieldFeatures(random_state=0).fit(X)
    stuck = np.tile(X[0], (2, 1))
    stuck[:, 20:90] = [[1e6], [1e38]]
    assert np.mean(np.abs(np.diff(transformer.transform(stuck), axis=0)) > 0.01) < 0.01


@pytest.mark.parametrize("height", [8, 50, 1e6])
@pytest.mark.parametrize("noise", [0, 1])
def test_spikes_are_kept_where_they_are_the_signal(rng, height, noise):
    y = np.arange(160) % 2
    X = noise * rng.normal(size=(160, 300))
    X[np.arange(160), rng.integers(300, size=160)] += height * y
    assert accuracy(X, y) >= 0.97


def test_spikes_are_signal_beside_overloads_that_are_not(rng):
    y = np.arange(160) % 2
    X = rng.normal(size=(160, 400))
    X[np.arange(160), rng.integers(400, size=160)] += 60 * y
    X[rng.random(X.shape) < 0.005] = 1e9
    assert accuracy(X, y) > 0.95


def test_both_the_waves_and_the_spikes_can_be_signal(rng):
    X, y = waves(rng, 200)
    has_spike = np.arange(200) % 4 < 2
    X[np.arange(200), rng.integers(100, size=200)] += 1e8 * has_spike
    assert accuracy(X, y + 2 * has_spike, 100) > 0.95


# Scales


@pytest.mark.parametrize("seed", range(4))
def test_the_scale_sees_rare_classes(rng, seed):
    y = np.repeat([0, 1, 2, 1, 2], [1500, 3, 3, 20, 20])
    X = np.take([0, 40, 80], y)[:, None] + rng.normal(size=(len(y), 30))
    model = gf.FieldClassifier(8, random_state=seed).fit(X[:1506], y[:1506])
    assert model.score(X[1506:], y[1506:]) == 1


def test_no_two_levels_look_alike(rng):
    y = np.arange(200) % 4
    assert accuracy(y[:, None] + 0.01 * rng.normal(size=(200, 32)), y) == 1


@pytest.mark.parametrize("ddof", [0, 1])
def test_standardised_training_series_are_noticed(rng, ddof):
    X, y = waves(rng, 80)
    model = fitted(standardised(X, ddof).round(3), y)
    assert model.features_.standardized_.tolist() == [True]
    moved = X * rng.uniform(1e-3, 1e3, (80, 1)) + rng.normal(0, 1e4, (80, 1))
    assert_allclose(model.predict_proba(moved), model.predict_proba(X), atol=1e-3)


def test_each_channel_is_judged_apart(rng):
    X = rng.normal(size=(20, 3, 50))
    X[:, 1] = standardised(X[:, 1])
    X[:10, 2] = standardised(X[:10, 2])
    assert gf.FieldFeatures(8).fit(X).standardized_.tolist() == [False, True, False]
    assert not gf.FieldFeatures(8, standardize=False).fit(X).standardized_.any()


def test_long_noise_is_not_taken_for_standardised(rng):
    assert not gf.FieldFeatures(1).fit(rng.normal(size=(2, 1_000_000))).standardized_.any()


def test_standardising_is_an_option(rng):
    X, y = waves(rng, 160)
    X[60:] = 50 * X[60:] + 1000
    assert accuracy(X, y, standardize=True) > 0.97
    flat = gf.FieldFeatures(2, standardize=True).fit(X).transform([[0.0] * 9, [7.1] * 9])
    assert_array_equal(*flat)


# Channels


@pytest.mark.parametrize("walks", [1, 10, 300])
def test_channels_that_carry_nothing_get_no_bands(rng, walks):
    X, y = waves(rng, 140, 64)
    X = with_walks(rng, X, walks)
    model = fitted(X, y, 40, channels_first=True)
    assert model.channel_weights_[-1] > 0.9
    assert model.score(X[40:], y[40:]) > 0.95


def test_a_regression_finds_its_channel(rng):
    y = rng.uniform(1, 3, 160)
    X = with_walks(rng, y[:, None] * rng.normal(size=(160, 64)), 20)
    model = gf.FieldRegressor(random_state=0).fit(X[:80], y[:80])
    assert model.channel_weights_[-1] > 0.9
    assert model.score(X[80:], y[80:]) > 0.8


def test_channels_that_matter_only_together_are_kept(rng):
    X, first = waves(rng, 240)
    second = np.arange(240) // 2 % 2
    noise = rng.normal(size=(3, 240, 100))
    twin = np.where(second[:, None], noise[0], noise[1])
    X = np.stack([X, noise[0], twin, noise[2]], axis=1)
    y = first + 2 * second
    model = fitted(X, y, 120)
    assert model.score(X[120:], y[120:]) > 0.95
    assert model.channel_weights_[3] < 0.05


@pytest.mark.parametrize("kind", [gf.FieldClassifier, gf.FieldRegressor])
def test_the_weighty_series_choose_the_channels(rng, kind):
    signal, y = waves(rng, 400)
    X = rng.normal(size=(400, 12, signal.shape[1]))
    X[:200, 0] = signal[:200]
    X[200:, 1] = signal[200:]
    weights = np.where(np.arange(240) < 200, 0.001, 1)
    model = kind(random_state=0).fit(X[:240], y[:240], sample_weight=weights)
    assert model.channel_weights_.argmax() == 1
    assert model.score(X[240:], y[240:]) > 0.9


def test_a_channel_that_only_tells_one_rare_class_is_kept(rng):
    X, y = waves(rng, 900, 64)
    y[::45] = 2
    X = np.stack([X, rng.normal(size=X.shape) * np.where(y == 2, 3, 1)[:, None]], axis=1)
    is_rare = y[450:] == 2
    assert (fitted(X, y, 450).predict(X[450:][is_rare]) == 2).all()


@pytest.mark.parametrize("n_channels", [6, 25])
def test_channels_that_add_up_are_all_read(rng, n_channels):
    levels = rng.normal(size=(500, n_channels))
    X = levels[:, :, None] + rng.normal(0, 0.1, (500, n_channels, 32))
    model = gf.FieldRegressor(random_state=0).fit(X[:300], levels[:300].sum(axis=1))
    assert model.score(X[300:], levels[300:].sum(axis=1)) > 0.95


def test_a_class_of_five_keeps_its_channel(rng):
    y = np.repeat([0, 1, 2, 2], [300, 300, 5, 40])
    X = rng.normal(size=(len(y), 6, 64))
    X[y == 1, 0] += np.sin(np.arange(64) / 2)
    X[y == 2, 4] += 4 * np.sin(np.arange(64) / 1.3)
    assert fitted(X, y, 605).score(X[605:], y[605:]) > 0.9


def test_every_channel_is_read_on_request(rng):
    X, y = waves(rng, 60, 64)
    assert fitted(with_walks(rng, X, 5), y, channels="all").channel_weights_.all()


def test_a_channel_that_only_tells_the_groups_apart_is_dropped(rng):
    X, y = waves(rng, 240, 64)
    X += 0.7 * rng.normal(size=X.shape)
    groups = np.arange(240) % 24
    offsets = rng.normal(0, 10, (24, 4, 1))[groups]
    X = np.concatenate([offsets + rng.normal(size=(240, 4, 64)), X[:, None]], axis=1)
    model = gf.FieldClassifier(random_state=0).fit(X, y, groups=groups)
    assert model.channel_weights_[-1] > 0.9


def test_overlapping_windows_do_not_vouch_for_a_drifting_channel(rng):
    labels = np.arange(6000) // 300 % 2
    signal = rng.normal(size=(9, 6000)).cumsum(axis=1)
    signal[-1] = rng.normal(size=6000) * (1 + labels)
    windows = gf.windows(signal, 60, 5, label=labels)
    model = gf.FieldClassifier(random_state=0).fit(np.asarray(windows), windows.y)
    assert model.channel_weights_[-1] > 0.9


def test_without_targets_every_channel_is_read(rng):
    transformer = gf.FieldFeatures(channels_first=True).fit(rng.normal(size=(3, 601, 8)))
    assert set(transformer.bands_[:, :2].ravel()) == set(range(601))


def test_a_bad_value_is_refused_in_a_channel_that_is_not_read(rng):
    X, y = waves(rng, 60)
    X = with_walks(rng, X, 3)
    model = fitted(X, y)
    assert model.channel_weights_[0] == 0
    X[5, 0, 7] = np.inf
    with pytest.raises(ValueError, match="series 5, channel 0, position 7"):
        model.predict(X)
