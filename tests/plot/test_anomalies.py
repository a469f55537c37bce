"""The figure of a detector's findings."""

import io

import gramfield as gf
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

plt.switch_backend("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


def wave(length, seed):
    return np.sin(np.arange(length) / 8) + np.random.default_rng(seed).normal(0, 0.05, length)


def faulty():
    x = wave(3000, 1)
    x[2000:2040] = x[2000]
    return x


def test_the_worst_event_stands_beside_a_normal_stretch():
    normal = wave(2000, 0)
    detector = gf.FieldDetector(0).fit(normal)
    signal, score, close_up = gf.plot.anomalies(detector, faulty())
    np.testing.assert_array_equal(signal.lines[0].get_ydata(), faulty())
    np.testing.assert_array_equal(score.lines[0].get_ydata(), detector.anomaly_scores(faulty()))
    assert len(signal.patches) == len(detector.find(faulty()))
    match, event = (line.get_ydata() for line in close_up.lines)
    assert close_up.lines[1].get_xdata()[0] < 2020 < close_up.lines[1].get_xdata()[-1]
    stretches = np.lib.stride_tricks.sliding_window_view(normal, len(event))
    np.testing.assert_array_equal(match, stretches[((stretches - event) ** 2).sum(axis=1).argmin()])


def test_after_fit_scores_the_event_is_not_its_own_match():
    detector = gf.FieldDetector(0)
    detector.fit_scores(faulty())
    signal, _, close_up = gf.plot.anomalies(detector, faulty(), k=3)
    assert len(signal.patches) == 3
    match, event = (line.get_ydata() for line in close_up.lines)
    assert abs(match - event).max() > 0.5


def test_a_frame_with_many_channels_and_gaps_is_drawn():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 8))).add_prefix("sensor ")
    table[r"$\flow$"] = faulty()
    table.iloc[1800:1850] = np.nan
    table.index = pd.date_range("2024-01-01", periods=3000, freq="min")
    detector = gf.FieldDetector(0).fit(table[:1500])
    signal, _, close_up = gf.plot.anomalies(detector, table[1500:])
    signal.figure.savefig(io.BytesIO())
    assert "1 of 9 channels" in signal.get_title("left")
    assert close_up.get_ylabel() == r"\$\flow\$"


def test_a_recording_with_nothing_odd_is_drawn():
    signal, _, close_up = gf.plot.anomalies(gf.FieldDetector().fit(np.ones(300)), np.ones(300))
    assert signal.get_title("left") == "No alarms"
    assert not close_up.axison


def test_the_ranks_of_close_events_do_not_collide():
    x = wave(40_000, 1)
    for number, start in enumerate([20_000, 20_300, 20_600, 21_500, 35_000]):
        x[start] += 3 + number
    _, score, _ = gf.plot.anomalies(gf.FieldDetector(0).fit(wave(1000, 0)), x, k=5)
    score.figure.canvas.draw()
    boxes = [text.get_window_extent() for text in score.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert sorted(",".join(text.get_text() for text in score.texts).split(",")) == list("12345")


def test_no_line_crosses_a_hole_in_the_clock():
    table = pd.DataFrame({"seconds": np.arange(3000), "v": faulty()}).drop(range(500, 900))
    signal, score, _ = gf.plot.anomalies(gf.FieldDetector(0).fit(wave(1000, 0)), table)
    for ax in (signal, score):
        assert np.flatnonzero(np.isnan(ax.lines[0].get_ydata())).tolist() == [500]


def test_the_band_holds_the_normal_samples_and_not_an_outage():
    x = 50 + np.random.default_rng(0).normal(size=3000)
    x[2500:2600] = 0
    _, _, close_up = gf.plot.anomalies(gf.FieldDetector(0).fit(x[:2000]), x[2000:])
    (band,) = close_up.collections[0].get_paths()
    assert band.contains_points([(450, x[2450]), (550, 50), (650, x[2650])]).all()
    assert not band.contains_point((550, 0))


def test_the_threshold_and_the_known_incidents_are_drawn():
    labels = (np.arange(3000) >= 2000) & (np.arange(3000) < 2040)
    detector = gf.FieldDetector(0).fit(wave(2000, 0))
    signal, score, _ = gf.plot.anomalies(detector, faulty(), threshold=90, labels=labels)
    assert signal.get_title("left") == "No alarms"
    assert score.lines[1].get_ydata()[0] == 90
    assert score.lines[2].get_xdata()[:2].tolist() == [2000, 2039]
