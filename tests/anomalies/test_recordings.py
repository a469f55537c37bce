"""The detector takes what `windows` takes."""

import pickle

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError


def wave(length, seed):
    return np.sin(np.arange(length) / 6) + np.random.default_rng(seed).normal(0, 0.05, length)


def faulty(length=2000, at=1200):
    x = wave(length, 1)
    x[at : at + 60] = x[at]
    return x


def finds_the_fault(detector, x, at=1200):
    return at - 30 <= detector.find(x)[0].peak < at + 90


def frame(flow):
    times = pd.date_range("2024-05-01", periods=len(flow), freq="s")
    heat = np.random.default_rng(len(flow)).normal(size=len(flow))
    return pd.DataFrame({"time": times, "heat": heat, "flow": flow})


@pytest.fixture(scope="module")
def detector():
    return gf.FieldDetector(0).fit(wave(3000, 0))


@pytest.fixture(scope="module")
def named():
    return gf.FieldDetector(0).fit(frame(wave(3000, 0)))


def test_two_hundred_samples_are_enough():
    detector = gf.FieldDetector(0).fit(wave(200, 0))
    assert finds_the_fault(detector, faulty())
    assert np.mean(detector.anomaly_scores(wave(2000, 2)) > 1) < 0.01


@pytest.mark.parametrize("length", [0, 1, 15, 16, 17, 40, 600])
@pytest.mark.parametrize("causal", [False, True])
def test_a_recording_of_any_length_is_scored(detector, length, causal):
    scores = detector.anomaly_scores(wave(length, 1), causal)
    assert scores.shape == (length,)
    assert ((scores >= 0) & (scores < 1)).all()


@pytest.mark.parametrize("share", [0.01, 0.1])
@pytest.mark.parametrize("in_training", [False, True])
def test_gaps_raise_no_alarm_and_hide_no_fault(share, in_training):
    random = np.random.default_rng(0)

    def with_gaps(x):
        x[random.random(len(x)) < share] = np.nan
        x[:5] = x[300:420] = x[-40:] = np.nan
        return x

    normal = wave(3000, 0)
    detector = gf.FieldDetector(0).fit(with_gaps(normal) if in_training else normal)
    assert finds_the_fault(detector, with_gaps(faulty()))
    scores = detector.anomaly_scores(with_gaps(wave(5000, 2)))
    assert np.isfinite(scores).all()
    assert np.mean(scores > 1) < 0.01


def test_a_channel_sampled_at_half_the_rate_is_learnt():
    normal = wave(3000, 0)
    x = wave(2000, 1)
    x[1200:1260] += 3
    normal[::2] = x[::2] = np.nan
    assert finds_the_fault(gf.FieldDetector(0).fit(normal), x)


@pytest.mark.parametrize("value", [0.0, 7.5, -1e300])
def test_a_constant_channel_is_quiet_until_it_moves(value):
    detector = gf.FieldDetector(0).fit(np.full(500, value))
    x = np.full(2000, value)
    assert not detector.anomaly_scores(x).any()
    x[1200:1230] = 1.001 * value + 0.001
    assert finds_the_fault(detector, x)


def test_flat_stretches_that_are_normal_raise_no_alarm():
    def machine(seed):
        return wave(6000, seed) * (np.arange(6000) % 1000 < 300)

    scores = gf.FieldDetector(0).fit(machine(0)).anomaly_scores(machine(1))
    assert np.mean(scores > 1) < 0.01


@pytest.mark.parametrize(("factor", "offset"), [(1e300, 0), (1e308, 0), (1e-300, 0), (1, 1e9)])
def test_the_unit_does_not_matter(factor, offset):
    plain = gf.FieldDetector(0).fit(wave(1000, 0)).anomaly_scores(faulty())
    detector = gf.FieldDetector(0).fit(offset + factor * wave(1000, 0))
    scores = detector.anomaly_scores(offset + factor * faulty())
    np.testing.assert_allclose(scores, plain, rtol=0.01, atol=0.01)


def test_a_huge_value_leaves_no_trace(detector):
    x = wave(4000, 1)
    clean = detector.anomaly_scores(x, causal=True)
    x[1000] = -1.7e308
    scores = detector.anomaly_scores(x, causal=True)
    assert np.isfinite(scores).all()
    assert scores[1000] > 1
    np.testing.assert_array_equal(scores[2000:], clean[2000:])


def test_one_fault_is_found_among_many_channels():
    random = np.random.default_rng(0)
    x = np.sin(np.arange(1600) / random.uniform(3, 9, (60, 1))) + random.normal(0, 0.1, (60, 1600))
    x[41, 1200:1260] = x[41, 1200]
    detector = gf.FieldDetector(0).fit(x[:, :800])
    assert finds_the_fault(detector, x[:, 800:], at=400)
    assert detector.find(x[:, 800:])[0].channel == 41
    assert np.mean(detector.anomaly_scores(x[:, 800:1100]) > 1) < 0.01


def test_several_recordings_are_kept_apart():
    detector = gf.FieldDetector(0).fit([wave(700, seed) for seed in range(4)])
    recordings = [wave(500, 5), faulty()]
    scores = detector.anomaly_scores(recordings)
    for one, recording in zip(scores, recordings, strict=True):
        np.testing.assert_array_equal(one, detector.anomaly_scores(recording))
    worst = detector.find(recordings)[0]
    assert worst.recording == 1
    assert worst.peak == scores[1].argmax()
    assert gf.FieldDetector(0).fit_scores(recordings)[1][1200:1260].max() > 1


def test_events_have_times_and_channel_names(named):
    table = frame(faulty())
    worst = named.find(table)[0]
    assert list(named.channel_names_) == ["heat", "flow"]
    assert worst.channel == "flow"
    assert worst.start_time == table.time[worst.start]
    assert worst.stop_time == table.time[worst.stop - 1]
    assert worst.peak_time == table.time[worst.peak]


def test_files_frames_and_arrays_agree(named, tmp_path):
    table = frame(faulty()).round({"heat": 4, "flow": 4})
    table.assign(label=0).to_csv(tmp_path / "pump.csv", index=False)
    expected = named.anomaly_scores(table[["heat", "flow"]].to_numpy().T)
    for recording in (table, tmp_path / "pump.csv", table[["flow", "time", "heat"]]):
        np.testing.assert_array_equal(named.anomaly_scores(recording), expected)


def test_columns_that_were_not_fitted_may_hold_anything(named, tmp_path):
    table = frame(faulty()).round({"heat": 4, "flow": 4})
    wider = table.assign(shift=np.resize(np.repeat(["early", "late"], 480), len(table)))
    wider.to_csv(tmp_path / "pump.csv", index=False)
    expected = named.anomaly_scores(table, causal=True)
    for recording in (wider, tmp_path / "pump.csv"):
        np.testing.assert_array_equal(named.anomaly_scores(recording, causal=True), expected)
    np.testing.assert_array_equal(named.stream().extend(wider), expected)


def test_scores_follow_the_rows_of_a_table(named):
    first = frame(wave(900, 3)).assign(id="a")
    second = frame(faulty()).assign(id="b")
    table = pd.concat([first, second], ignore_index=True)
    expected = np.r_[named.anomaly_scores(first), named.anomaly_scores(second)]
    mixed = table.sort_values("time", kind="stable")
    np.testing.assert_array_equal(named.anomaly_scores(mixed), expected[mixed.index])
    np.testing.assert_array_equal(named.anomaly_scores(second[::-1]), expected[900:][::-1])
    assert named.find(mixed)[0].recording == "b"


def test_a_hole_in_the_clock_is_no_jump_in_the_signal(named):
    table = frame(faulty(3000, at=2500)).drop(range(500, 521))
    assert named.anomaly_scores(table)[:1500].max() < 1
    assert named.anomaly_scores(table, max_gap="1min")[:1500].max() > 1
    worst = named.find(table)[0]
    assert worst.peak == named.anomaly_scores(table).argmax()
    assert worst.peak_time == table.time.iloc[worst.peak]


@pytest.mark.parametrize("lost", [1, 5, 9])
def test_rows_that_the_clock_skips_score_as_gaps(named, lost):
    x = faulty(3000, at=2500)
    rows = np.arange(500, 500 + lost)
    table = frame(x).drop(rows)
    with_gaps = frame(x)
    with_gaps.loc[rows, ["heat", "flow"]] = np.nan
    scores = named.anomaly_scores(table)
    np.testing.assert_array_equal(scores, np.delete(named.anomaly_scores(with_gaps), rows))
    assert scores[:1500].max() < 1
    assert named.find(table)[0].peak == scores.argmax()


def test_weekends_and_jitter_are_no_gaps():
    x = wave(1000, 0)
    late = pd.date_range("2025-01-01", periods=1000, freq="s").to_numpy(copy=True)
    late[50::100] += np.timedelta64(600, "ms")
    for times in (pd.bdate_range("2025-01-01", periods=1000), late):
        detector = gf.FieldDetector(0).fit(pd.DataFrame({"time": times, "value": x}))
        np.testing.assert_array_equal(detector.normal_[0], x)


def test_the_memory_has_a_fixed_size_and_keeps_what_is_rare():
    x = wave(200_000, 0)
    x[151_000:152_500] = np.sin(np.arange(1500) / 9) + x[:1500] - np.sin(np.arange(1500) / 6)
    short = gf.FieldDetector(0).fit(x[:70_000])
    long = gf.FieldDetector(0).fit(x)
    assert len(pickle.dumps(long)) < 1.02 * len(pickle.dumps(short))
    assert np.isin(x[151_600:152_400], long.normal_).all()


def test_scikit_learn_takes_the_recording_for_no_metadata():
    assert not hasattr(gf.FieldDetector, "set_fit_request")
    assert not hasattr(gf.FieldDetector, "set_partial_fit_request")


def test_results_depend_on_the_seed_alone(detector):
    twin = clone(detector).set_params(n_jobs=1).fit(wave(3000, 0))
    np.testing.assert_array_equal(twin.anomaly_scores(faulty()), detector.anomaly_scores(faulty()))


def test_a_failed_fit_keeps_the_old_model(detector):
    copy = pickle.loads(pickle.dumps(detector))
    broken = np.array([wave(300, 0), np.full(300, np.nan)])
    with pytest.raises(ValueError, match="channel 1 has too few samples"):
        copy.fit(broken)
    np.testing.assert_array_equal(copy.anomaly_scores(faulty()), detector.anomaly_scores(faulty()))


def test_bad_input_is_named(detector, named):
    with pytest.raises(NotFittedError):
        gf.FieldDetector().find(wave(300, 0))
    with pytest.raises(ValueError, match="at least 64 normal samples, but got 20"):
        gf.FieldDetector().fit(wave(20, 0))
    with pytest.raises(ValueError, match="transpose"):
        gf.FieldDetector().fit(np.zeros((500, 3)))
    with pytest.raises(ValueError, match="transpose"):
        named.anomaly_scores(np.zeros((500, 2)))
    with pytest.raises(ValueError, match="infinity at channel 0, position 2"):
        detector.anomaly_scores([0, 1, np.inf])
    with pytest.raises(ValueError, match="now missing:\n- flow"):
        named.find(frame(faulty()).rename(columns={"flow": "speed"}))
    with pytest.raises(ValueError, match="k must be at least 1"):
        detector.find(faulty(), k=0)
