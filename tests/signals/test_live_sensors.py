"""Streams put sensors on the grid of `windows`, however the rows are split."""

import itertools
import pickle

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WINDOW = 8


def clocks(kind, rng):
    steady = np.arange(150.0)
    if kind == "offset":
        return steady, steady + 0.25
    if kind == "slower":
        return steady, np.arange(0, 150, 5 / 3)
    if kind == "outages":
        return np.delete(steady, np.r_[40:47, 90:93]), steady[::2] + 0.5, steady[:70:3] + 0.25
    if kind == "overtaken":
        return steady[::2], np.arange(60.1, 150, 0.5)
    if kind == "late":
        return steady, steady[20:] + 0.25
    if kind == "coarse":
        return steady // 3, steady[::2] // 3
    return [rng.exponential(step, int(150 / step)).cumsum() for step in (1, 1.1, 3)]


def table_of(own_clocks, is_merged, rng):
    parts = [
        pd.DataFrame({"time": times, "sensor": name, "value": rng.normal(size=len(times))})
        for name, times in zip("abc", own_clocks, strict=False)
    ]
    table = pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)
    if is_merged:
        return table.pivot(index="time", columns="sensor", values="value").reset_index(), {}
    return table.assign(unit="kW"), {"channel": "sensor"}


def pieces(table, size):
    for start in range(0, len(table), size):
        yield table[start : start + size], start + size >= len(table)


CASES = [
    *itertools.product(["offset", "slower", "outages", "late", "irregular"], [False, True]),
    ("overtaken", False),
    ("coarse", False),
]


@pytest.mark.parametrize(("kind", "is_merged"), CASES)
def test_a_models_stream_sees_the_windows_of_the_whole_table(kind, is_merged, rng):
    own = clocks(kind, rng)
    table, options = table_of(own, is_merged, rng)
    cut = gf.windows(table, WINDOW, 3, max_gap=1000, id=None, **options)
    expected = np.asarray(cut)
    X = rng.normal(size=(20, len(own), WINDOW))
    model = gf.FieldRegressor(views="linear", channels_first=True).fit(X, X[:, :, -1].sum(axis=1))
    is_whole = ~np.isnan(expected).any(axis=(1, 2))
    if kind == "overtaken":  # `windows` resamples a clock that changes its rate.
        signal = gf.datasets.read_signal(table, **options)
        expected = np.asarray(gf.windows(signal, WINDOW, 3))
        is_whole = ~np.isnan(expected).any(axis=(1, 2))
    for size in (1, 7, len(table)):
        live = model.stream(hop=3, max_hold=0, max_gap=1000)
        results = [live.extend(rows, final=final, **options) for rows, final in pieces(table, size)]
        found = np.concatenate(results)
        assert_array_equal(~np.isnan(found), is_whole)
        assert_allclose(found[is_whole], model.predict(expected[is_whole]), atol=1e-4)


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_saved_stream_goes_on_with_its_grid(is_merged, rng):
    table, options = table_of([np.arange(90.0), np.arange(0, 90, 5 / 3)], is_merged, rng)
    table["time"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(table["time"], "s")
    live = gf.Stream(WINDOW, n_channels=2)
    frames = []
    for rows, _ in pieces(table, 5):
        frames.append(live.extend(rows, **options))
        gf.save(live, "live.gramfield")
        live = pickle.loads(pickle.dumps(gf.load("live.gramfield")))
    frames.append(live.extend(table[:0], final=True, **options))
    expected = gf.encode(gf.windows(table, WINDOW, 1, **options))
    assert_allclose(np.concatenate(frames), expected, atol=1e-6)


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_detectors_stream_scores_the_grid(is_merged, rng):
    table, options = table_of(clocks("slower", rng), is_merged, rng)
    detector = gf.FieldDetector(random_state=0).fit(table, **options)
    by_row = detector.anomaly_scores(table, causal=True, **options)
    is_tick = table["a"].notna() if is_merged else table["sensor"] == "a"
    for size in (1, 11):
        live = detector.stream()
        scores = [live.extend(rows, final=final, **options) for rows, final in pieces(table, size)]
        assert_allclose(np.concatenate(scores), by_row[is_tick])


def test_gaps_on_a_shared_clock_delay_no_frame(rng):
    table = pd.DataFrame({"time": np.arange(40.0), "a": rng.normal(size=40), "b": np.nan})
    table.loc[::2, "b"] = 0.5
    table.loc[3, "a"] = np.nan
    live = gf.Stream(WINDOW, n_channels=2, missing="hold")
    counts = [len(live.extend(rows)) for rows, _ in pieces(table, 1)]
    assert counts == [0] * (WINDOW - 1) + [1] * (41 - WINDOW)


def test_a_sensor_too_many_is_named_and_changes_nothing(rng):
    table, options = table_of(clocks("outages", rng), False, rng)
    live = gf.Stream(WINDOW, n_channels=2)
    with pytest.raises(ValueError, match="a, c, b; choose among them with columns"):
        live.extend(table, **options)
    assert live.n_seen == 0


@pytest.mark.parametrize("n_missing", [1, 2, 3])
def test_a_brief_gap_at_the_start_takes_the_first_value(n_missing, rng):
    X = rng.normal(size=(20, 2, WINDOW))
    model = gf.FieldRegressor(views="linear", channels_first=True).fit(X, X[:, 1, 0])
    signal = rng.normal(size=(2, 14))
    signal[1, :n_missing] = signal[1, n_missing]
    expected = model.predict(gf.windows(signal, WINDOW, 1))
    signal[1, :n_missing] = np.nan
    if n_missing > 2:
        expected[:n_missing] = np.nan
    assert_allclose(model.stream(max_hold=2).extend(signal), expected, atol=1e-4)
    live = model.stream(max_hold=2)
    pushed = [live.push(sample) for sample in signal.T[:WINDOW]]
    assert live.dead_channels == ([1] if n_missing > 2 else [])
    pushed += [live.push(sample) for sample in signal.T[WINDOW:]]
    assert_allclose(pushed[WINDOW - 1 :], expected, atol=1e-4)
