"""Live scores, and saving and resuming."""

import copy
import pickle

import gramfield as gf
import numpy as np
import pandas as pd
import pytest


def pair(length, seed):
    """Two channels that follow one another, so that the detector learns a relation too."""
    time = np.arange(length)
    noise = np.random.default_rng(seed).normal(0, 0.05, (2, length))
    return np.array([np.sin(time / 7), np.cos(time / 7)]) + noise


@pytest.fixture(scope="module")
def detector():
    return gf.FieldDetector(0).fit(pd.DataFrame(pair(2500, 0).T, columns=["a", "b"]))


@pytest.fixture(scope="module")
def messy():
    x = pair(7000, 1)
    x[np.random.default_rng(2).random(x.shape) < 0.02] = np.nan
    x[0, 900:1000] = np.nan
    x[1, 2500:2600] = 0.3
    x[0, 4000] = 1e200
    return x


def test_pushed_scores_equal_the_causal_definition(detector, messy):
    live = detector.stream()
    scores = [live.push(sample) for sample in messy.T]
    assert type(scores[0]) is float
    assert scores == detector.anomaly_scores(messy, causal=True).tolist()


@pytest.mark.parametrize("seed", range(4))
def test_any_cutting_gives_the_same_scores(detector, messy, seed):
    sizes = np.random.default_rng(seed).choice([0, 1, 7, 100, 511, 513, 1500], 40)
    live = detector.stream()
    scores = [live.extend(part) for part in np.split(messy, np.cumsum(sizes), axis=1)]
    np.testing.assert_array_equal(np.concatenate(scores), detector.anomaly_scores(messy, True))
    assert live.n_seen == messy.shape[1]


@pytest.mark.parametrize("length", [1, 902, 2531, 4001])
def test_causal_scores_do_not_see_the_future(detector, messy, length):
    whole = detector.anomaly_scores(messy, causal=True)
    np.testing.assert_array_equal(detector.anomaly_scores(messy[:, :length], True), whole[:length])


def test_a_stream_does_not_grow(detector):
    live = detector.stream()
    live.extend(pair(2048, 1))
    size = len(pickle.dumps(live))
    live.extend(pair(40_960, 2))
    for sample in pair(4096, 3).T:
        live.push(sample)
    assert len(pickle.dumps(live)) == size


def test_an_obvious_fault_is_an_alarm_at_once(detector):
    live = detector.stream()
    x = pair(1503, 1)
    x[1, 1500:] += 6
    assert live.extend(x[:, :1500]).max() < 1
    assert live.push(x[:, 1500]) > 1
    assert live.channel == "b"


def saved(value, path):
    gf.save(value, path)
    return gf.load(path)


@pytest.mark.parametrize("cut", [0, 10, 2555, 4100])
def test_a_stream_resumes_where_it_stopped(detector, messy, cut, tmp_path):
    live = detector.stream()
    live.extend(messy[:, :cut])
    expected = detector.anomaly_scores(messy, causal=True)[cut : cut + 300]
    for twin in saved(live, tmp_path / "s"), pickle.loads(pickle.dumps(live)), copy.copy(live):
        assert (twin.n_seen, twin.channel) == (cut, live.channel)
        np.testing.assert_array_equal(twin.extend(messy[:, cut : cut + 300]), expected)


def test_a_saved_detector_scores_and_learns_on(detector, messy, tmp_path):
    loaded = saved(detector, tmp_path / "detector")
    assert loaded.find(messy) == detector.find(messy)
    loaded.partial_fit(pair(500, 4))
    assert loaded.find(messy) == copy.deepcopy(detector).partial_fit(pair(500, 4)).find(messy)


def test_a_stream_keeps_the_detector_that_it_began_with(detector, messy):
    learner = copy.deepcopy(detector)
    live = learner.stream()
    learner.partial_fit(5 * pair(500, 4))
    resumed = pickle.loads(pickle.dumps(live))
    np.testing.assert_array_equal(resumed.extend(messy), detector.anomaly_scores(messy, True))


def test_samples_may_have_names(detector):
    x = pair(60, 1)
    expected = detector.anomaly_scores(x, causal=True).tolist()
    table = pd.DataFrame({"b": x[1], "a": x[0]})
    live = detector.stream()
    assert [live.push(row) for row in table.to_dict("records")] == expected
    live.reset()
    assert [live.push(row) for _, row in table.iterrows()] == expected
    assert detector.stream().extend(table).tolist() == expected


def test_a_refused_sample_changes_nothing(detector):
    x = pair(100, 1)
    live = detector.stream()
    live.extend(x[:, :50])
    with pytest.raises(ValueError, match="infinity at channel 1"):
        live.push([0.0, np.inf])
    with pytest.raises(ValueError, match="2 channels"):
        live.push(1.0)
    with pytest.raises(ValueError, match="infinity"):
        live.extend(np.array([[0.0, 1.0], [0.0, -np.inf]]))
    assert live.n_seen == 50
    np.testing.assert_array_equal(live.extend(x[:, 50:]), detector.anomaly_scores(x, True)[50:])


def dated(values, step="min"):
    times = pd.date_range("2024-03-04", periods=values.shape[1], freq=step)
    return pd.DataFrame({"time": times, "a": values[0], "b": values[1]})


@pytest.mark.parametrize("size", [1, 97, 2000])
def test_the_clock_is_followed_from_frame_to_frame(size, tmp_path):
    table = dated(pair(3300, 1))
    detector = gf.FieldDetector(0).fit(table[:3000])
    new = table[3000:].drop([3040, 3097, 3098, *range(3194, 3230)])
    live = detector.stream()
    scores = []
    for start in range(0, len(new), size):
        if start == 97:
            live = saved(live, tmp_path / "stream")
        scores.append(live.extend(new[start : start + size]))
    np.testing.assert_array_equal(np.concatenate(scores), detector.anomaly_scores(new, True))
    assert np.concatenate(scores).max() < 1


@pytest.mark.parametrize("size", [1, 20, 1000])
def test_a_stream_names_each_alarm_once(detector, size):
    x = pair(900, 1)
    x[0, 200:210] += np.random.default_rng(0).normal(0, 9, 10) + 20
    x[1, 600] = -7
    live = detector.stream()
    alarms = [alarm for at in range(0, 900, size) for alarm in live.find(x[:, at : at + size])]
    assert [(alarm.peak, alarm.channel) for alarm in alarms] == [(200, "a"), (600, "b")]
    assert alarms[1].value == -7
    assert alarms[1].expected == pytest.approx(np.cos(600 / 7), abs=0.2)
    assert not detector.stream().find(x, threshold=50)
