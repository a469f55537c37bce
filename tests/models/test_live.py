"""Live results equal the model's own on the same windows, and a dead sensor gives NaN."""

import copy
import pickle

import gramfield as gf
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

WINDOW = 32
NAMES = ["x", "y", "z"]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def windows_of(signal, hop=1, window=WINDOW):
    return sliding_window_view(np.atleast_2d(signal), window, axis=1)[:, ::hop].swapaxes(0, 1)


def fit_classifier(channels, labels=("low", "high"), **options):
    is_high = np.arange(40) % 2
    X = noise(40, channels, WINDOW) + (is_high[:, None, None] - 0.5)
    y = np.take(labels, is_high)
    return gf.FieldClassifier(4, random_state=0, **options).fit(X, y)


def pushed(live, signal):
    results = [live.push(sample) for sample in signal.T]
    return [result for result in results if result is not None]


@pytest.fixture(scope="module")
def classifier():
    return fit_classifier(3)


@pytest.fixture(scope="module")
def named_model():
    frame = pd.DataFrame(noise(3, 600).T, columns=NAMES)
    frame["time"] = pd.date_range("2024", periods=600, freq="500ms")
    frame["label"] = np.arange(600) // 100 % 2
    return gf.FieldClassifier(4, random_state=0).fit(gf.windows(frame, WINDOW))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("hop", [1, 5, 50])
def test_results_equal_predict_however_samples_arrive(channels, hop):
    model = fit_classifier(channels)
    signal = noise(channels, 300, seed=1) + np.linspace(-0.5, 0.5, 300)
    live = model.stream(hop=hop)
    results = [
        *live.extend(signal[:, :10]),
        *pushed(live, signal[:, 10:90]),
        *live.extend(signal[:, 90:]),
    ]
    assert_array_equal(results, model.predict(windows_of(signal, hop)))
    assert set(results) == {"low", "high"}


@pytest.mark.parametrize("method", ["predict_proba", "decision_function", "novelty"])
def test_other_methods_and_windows(classifier, method):
    signal = noise(3, 120, seed=1)
    expected = getattr(classifier, method)(windows_of(signal, 7, window=45))
    live = classifier.stream(hop=7, window=45, method=method)
    assert_allclose(pushed(live, signal), expected, rtol=1e-4, atol=1e-6)
    live.reset()
    assert_allclose(live.extend(signal), expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("targets", [0, [0, 1]], ids=["one target", "two targets"])
def test_a_regressor(targets):
    X = noise(40, 2, WINDOW)
    model = gf.FieldRegressor(4, random_state=0).fit(X, X[:, targets].std(axis=-1))
    signal = noise(2, 80, seed=1)
    expected = model.predict(windows_of(signal))
    assert_allclose(pushed(model.stream(), signal), expected, rtol=1e-4, atol=1e-5)
    assert model.stream().extend(signal[:, :5]).shape == expected[:0].shape
    with pytest.raises(ValueError, match="method must be one of"):
        model.stream(method="predict_proba")


def test_a_brief_gap_is_held(classifier):
    signal = noise(3, 100, seed=1)
    signal[1, 40:48] = np.nan
    held = pd.DataFrame(signal.T).ffill().to_numpy().T
    results = classifier.stream(method="predict_proba").extend(signal)
    assert_allclose(results, classifier.predict_proba(windows_of(held)), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("feed", [pushed, lambda live, signal: live.extend(signal)])
def test_a_dead_sensor_gives_nan_until_its_gap_has_left_the_window(classifier, method, feed):
    signal = noise(3, 250, seed=1)
    signal[2, :9] = np.nan
    signal[1, 60:150] = np.nan
    results = feed(classifier.stream(method=method), signal)

    # Samples 60 to 67 are held, so 68 to 149 are dead, as are the nine before any reading.
    starts = np.arange(len(results))
    is_dead = (starts < 9) | ((starts + WINDOW > 68) & (starts < 150))
    assert [bool(np.all(pd.isna(result))) for result in results] == is_dead.tolist()
    expected = getattr(classifier, method)(windows_of(signal[:, 150:]))
    assert pytest.approx(expected[-1].tolist(), abs=1e-5) == results[-1].tolist()


def test_dead_channels_are_named_and_the_limit_can_be_set(classifier):
    live = classifier.stream(max_hold=100)
    live.extend(noise(3, WINDOW))
    assert not pd.isna(live.extend(np.tile([[1], [np.nan], [2]], 100))).any()
    assert live.dead_channels == []
    assert np.isnan(live.push([1, np.nan, 2]))
    assert live.dead_channels == [1]


def test_a_gap_between_windows_spoils_none(classifier):
    signal = noise(3, 200, seed=1)
    expected = classifier.predict(windows_of(signal, 100))
    signal[:, 40:90] = np.nan
    results = classifier.stream(hop=100).extend(signal)
    assert_array_equal(results, expected, strict=True)


def test_labels_beside_nan_keep_their_values():
    labels = np.array([2**60 + 1, 2**60 + 2])
    signal = np.append(noise(40), np.full(20, np.nan))
    results = fit_classifier(1, labels).stream().extend(signal)
    assert int(results[0]) in labels.tolist()
    assert np.isnan(results[-1])


def test_a_strict_model_refuses_a_gap():
    live = fit_classifier(1, missing="raise").stream()
    live.push(1)
    with pytest.raises(ValueError, match="NaN at channel 0, position 1"):
        live.push(np.nan)


def test_a_failed_call_changes_nothing(classifier, monkeypatch):
    live = copy.copy(classifier).stream()
    live.extend(noise(3, 40))
    before = live.series()
    with pytest.raises(ValueError, match="infinity at channel 2, position 41"):
        live.extend([[0, 0], [0, 0], [0, np.inf]])
    with pytest.raises(ValueError, match="transpose"):
        live.extend(np.zeros((50, 3)))
    with pytest.raises(ValueError, match="3"):
        live.push(1.0)

    def interrupted(windows):
        raise KeyboardInterrupt

    monkeypatch.setattr(live.model, "predict", interrupted, raising=False)
    with pytest.raises(KeyboardInterrupt):
        live.push([1, 2, 3])
    with pytest.raises(KeyboardInterrupt):
        live.extend(noise(3, 500))
    assert live.n_seen == 40
    assert_array_equal(live.series(), before)


def saved_and_loaded(live):
    gf.save(live, "live.gramfield")
    return gf.load("live.gramfield")


@pytest.mark.parametrize(
    "resume", [saved_and_loaded, lambda live: pickle.loads(pickle.dumps(live))]
)
@pytest.mark.parametrize("seen", [0, 10, 55, 70])
def test_a_stream_resumes_even_within_a_gap(classifier, resume, seen):
    signal = noise(3, 150, seed=1)
    signal[0, 50:75] = np.nan
    live = classifier.stream(hop=3, method="predict_proba", max_hold=10)
    live.extend(signal[:, :seen])
    resumed = resume(live)
    assert_array_equal(resumed.extend(signal[:, seen:]), live.extend(signal[:, seen:]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("frame_type", [pd.DataFrame, pl.DataFrame])
def test_a_frames_channels_are_picked_by_name(named_model, frame_type):
    x, y, z = noise(3, 60, seed=1)
    expected = named_model.stream(method="predict_proba").extend([x, y, z])
    frame = frame_type({"z": z, "other": -x, "x": x, "y": y})
    assert_array_equal(named_model.stream(method="predict_proba").extend(frame), expected)


def test_a_samples_channels_are_picked_by_name(named_model):
    live = named_model.stream()
    live.push({"z": 3, "x": 1, "y": 2, "note": "fine"})
    live.push(pd.Series({"y": 5, "z": 6, "x": 4}))
    live.push(next(pd.DataFrame({"z": [9], "y": [8], "x": [7]}).itertuples()))
    assert live.series().tolist() == [[1, 4, 7], [2, 5, 8], [3, 6, 9]]
    with pytest.raises(ValueError, match="'y'"):
        live.push({"x": 1, "z": 3})


def test_unequal_training_lengths_ask_for_the_window():
    model = gf.FieldClassifier(4).fit([noise(20 + k, seed=k) for k in range(8)], [0, 1] * 4)
    with pytest.raises(ValueError, match="window is needed"):
        model.stream()
    assert len(model.stream(window=20).extend(noise(25))) == 6


def test_durations_need_a_model_that_was_fitted_on_times(named_model, classifier):
    live = named_model.stream(hop="2s", window="1min", max_hold="5s")
    assert (live.hop, live.window, live.max_hold) == (4, 120, 10)
    with pytest.raises(ValueError, match="hop must be a number of samples"):
        classifier.stream(hop="2s")
