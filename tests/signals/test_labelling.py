"""Which label a window gets."""

import collections
import warnings

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal


def label_slowly(held, everything, label_by):
    """Return the label of a window that holds some labels. Ties go to the later one."""
    if label_by == "majority":
        return max(reversed(held), key=collections.Counter(held).get)
    known = [label for label in reversed(held) if label is not None]
    return min(known, key=collections.Counter(everything).get, default=None)


@given(
    labels=st.lists(st.sampled_from(["a", "a", "b", "c", None]), min_size=9, max_size=30),
    window=st.integers(1, 6),
    hop=st.integers(1, 3),
    horizon=st.integers(0, 2),
    label_by=st.sampled_from(["majority", "any"]),
)
def test_labels_equal_a_slow_reference(labels, window, hop, horizon, label_by):
    starts = range(0, len(labels) - window - horizon + 1, hop)
    found = {k: label_slowly(labels[k + horizon :][:window], labels, label_by) for k in starts}
    expected = {start: label for start, label in found.items() if label is not None}
    options = {"label": labels, "label_by": label_by, "horizon": horizon}
    if not expected:
        with pytest.raises(ValueError, match="label"):
            gf.windows(np.zeros(len(labels)), window, hop, **options)
        return
    w = gf.windows(np.zeros(len(labels)), window, hop, **options)
    assert dict(zip(w.start, w.y, strict=True)) == expected
    assert_array_equal(w[::-2].y, w.y[::-2])


@pytest.fixture
def knocks(rng):
    frame = pd.DataFrame({"seconds": np.arange(1000) / 10, "v": rng.normal(size=1000)})
    return frame.assign(label=np.where(np.arange(1000) % 200 == 33, "knock", "calm"))


def test_brief_events_do_not_vanish_unseen_and_the_advice_works(knocks):
    with pytest.warns(UserWarning, match="'knock'.*5 of.*label_by='any'"):
        assert set(gf.windows(knocks, 20).y) == {"calm"}
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        w = gf.windows(knocks, 20, label_by="any")
    assert_array_equal(w.y == "knock", np.isin(w.positions % 200, [20, 30]))


def test_an_event_between_resampled_points_still_labels_its_window(knocks):
    w = gf.windows(knocks, "10s", "10s", rate=0.5, label_by="any")
    assert w.y.tolist() == ["knock", "calm"] * 5


def test_labels_that_change_all_the_time_give_no_warning(knocks, rng):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gf.windows(knocks.assign(label=rng.choice(["up", "down"], 1000)), 20)
        gf.windows(knocks.assign(label=rng.normal(size=1000)), 20)
        gf.windows(knocks.assign(label=np.arange(1000)[::-1] // 5), 20, 2)


def test_a_quantity_has_no_majority(knocks):
    with pytest.raises(ValueError, match="is for classes"):
        gf.windows(knocks.assign(label=knocks["v"]), 20, label_by="majority")


@pytest.mark.parametrize("as_file", [False, True])
def test_intervals_label_the_rows_of_their_own_recording(knocks, as_file):
    runs = pd.concat([knocks.assign(id=name) for name in "pq"]).drop(columns="label")
    notes = pd.DataFrame({"id": list("ppq"), "start": [0, 50.2, 20], "end": [10, 50.4, 30]})
    notes["label"] = ["idle", "knock", "run"]
    notes.to_csv("notes.csv", index=False)
    w = gf.windows(runs, "2s", "2s", label="notes.csv" if as_file else notes, label_by="any")
    expected = [("p", "idle")] * 6 + [("p", "knock")] + [("q", "run")] * 6
    assert list(zip(w.groups, w.y, strict=True)) == expected


def test_a_forecast_knows_the_last_value_of_its_own_recording():
    first, second = np.arange(8.0), np.array([np.nan] * 3 + [13, np.nan, 15, 16])
    w = gf.windows([np.zeros(8), np.zeros(7)], 3, 2, label=[first, second], horizon=1)
    assert_array_equal(w.y, [3, 5, 7, 13, 15])
    assert_array_equal(w.last_y, [2, 4, 6, np.nan, 13])
    assert gf.windows(first, 3, label=first).last_y is None


def test_reading_options_reach_every_function_that_reads_a_recording(rng):
    values = rng.normal(size=(2, 30)).round(3)
    rows = [(t, name, values[k, t]) for t in range(30) for k, name in enumerate("xy")]
    frame = pd.DataFrame(rows, columns=["seconds", "sensor", "reading"])
    frame.to_csv("long.csv", index=False)
    expected = gf.encode_windows(values, 10, 5)
    assert_array_equal(gf.encode(gf.windows("long.csv", 10, 5, channel="sensor")), expected)
    assert_array_equal(gf.encode_windows("long.csv", 10, 5, channel="sensor"), expected)
    assert_array_equal(next(gf.iter_windows(frame, 10, 5, channel="sensor")), expected)
    assert_array_equal(gf.Stream(10, hop=5, n_channels=2).extend(frame, channel="sensor"), expected)
