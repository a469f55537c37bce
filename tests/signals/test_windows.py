"""From recordings to labelled windows."""

import itertools
import pickle
import tracemalloc

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score


def cut_slowly(rows, window, hop, horizon, pure, max_gap):
    """Return (values, label, run, start, stop) of each window of rows (run, time, v, label)."""
    found = []
    for run in dict.fromkeys(row[0] for row in rows):
        own = sorted(row for row in rows if row[0] == run)
        stretches = [own[:1]]
        for before, row in itertools.pairwise(own):
            if row[1] - before[1] > max_gap:
                stretches.append([])
            stretches[-1].append(row)
        for stretch in stretches:
            for start in range(0, len(stretch) - window - horizon + 1, hop):
                _, times, values, labels = zip(*stretch[start : start + window], strict=True)
                label = stretch[start + window - 1 + horizon][3]
                is_pure = window == 1 or (len(set(labels)) == 1 and None not in labels)
                if label is not None and (is_pure or not pure):
                    found.append(([list(values)], label, run, times[0], times[-1]))
    return found


ROWS = st.lists(
    st.tuples(
        st.sampled_from("pq"),
        st.integers(0, 25),
        st.integers(0, 99),
        st.sampled_from(["a", "a", "b", None]),
    ),
    min_size=8,
    max_size=40,
    unique_by=lambda row: row[:2],
)


@pytest.mark.filterwarnings("ignore:.*no window")
@settings(max_examples=100)
@given(ROWS, st.integers(1, 4), st.integers(1, 3), st.integers(0, 2), st.booleans())
def test_windows_equal_a_slow_reference(rows, window, hop, horizon, pure):
    frame = pd.DataFrame(rows, columns=["run", "time", "v", "label"])
    expected = cut_slowly(rows, window, hop, horizon, pure, 3)
    options = {"time": "time", "horizon": horizon, "pure": pure, "max_gap": "3s"}
    if not expected:
        if frame["label"].notna().any():
            with pytest.raises(ValueError, match="window"):
                gf.windows(frame, window, hop, **options)
        return
    w = gf.windows(frame, window, hop, **options)
    assert (
        list(zip(np.asarray(w).tolist(), w.y, w.groups, w.start, w.stop, strict=True)) == expected
    )


def test_arrays_and_their_labels():
    signal = np.arange(20, dtype=np.float32).reshape(2, 10)
    w = gf.windows(signal, 4, label=[0, 0, 0, 0, 0, np.nan, 1, 1, 1, 1])
    assert (w.shape, w.dtype, w.channels) == ((3, 2, 4), np.float32, None)
    assert (w.start.tolist(), w.stop.tolist(), w.y.tolist()) == ([0, 4, 6], [3, 7, 9], [0, 1, 1])
    assert_array_equal(w[1], signal[:, 4:8])
    assert gf.windows(signal[0], 4).y is None
    assert gf.windows(signal, "2s", time=np.arange(10) / 2).shape == (4, 2, 4)


def test_each_recording_of_a_list_is_a_group():
    w = gf.windows([np.arange(6), np.arange(4)], 4, label=["up", [1, 1, 1, "down"]])
    assert (w.groups.tolist(), w.start.tolist()) == ([0, 0, 1], [0, 2, 0])
    assert w.y.tolist() == ["up", "up", "down"]
    pd.DataFrame({"x": [1, 2], "y": [3, 4], "label": "a"}).to_csv("one.csv", index=False)
    pd.DataFrame({"y": [7, 8], "x": [5, 6], "label": "b"}).to_csv("two.csv", index=False)
    w = gf.windows(["one.csv", "two.csv"], 2)
    assert_array_equal(w, [[[1, 2], [3, 4]], [[5, 6], [7, 8]]])
    assert (w.groups.tolist(), w.y.tolist()) == (["one.csv", "two.csv"], ["a", "b"])
    with pytest.warns(UserWarning, match="recording 1 has no labels"):
        assert len(gf.windows(["one.csv", pd.DataFrame({"x": [1, 2], "y": 0})], 2)) == 1


def test_a_subset_is_again_windows():
    w = gf.windows(np.arange(40), 4, label=np.arange(40))
    for rows in (slice(2, None, 3), [5, 1], w.y > 30, []):
        assert_array_equal(w[rows], np.asarray(w)[rows])
        assert_array_equal(w[rows].y, w.y[rows])
        assert_array_equal(pickle.loads(pickle.dumps(w[rows])).stop, w.stop[rows])
    assert_array_equal(w[:3, 0, -1], [3, 5, 7])


def test_weekends_pass_and_longer_holes_do_not():
    days = pd.bdate_range("2023-01-02", periods=60).delete(slice(20, 40))
    w = gf.windows(pd.Series(np.arange(40.0), days), 10, 1)
    assert np.asarray(w)[:, 0, 0].tolist() == [*range(11), *range(20, 31)]
    assert len(gf.windows(pd.Series(np.arange(40.0), days), 10, 1, max_gap="5w")) == 31


@pytest.mark.parametrize(
    ("heading", "times"),
    [
        ("time", np.arange(100) / 50),
        ("Time (ms)", 20 * np.arange(100)),
        ("timestamp", 1_700_000_000_000 + 20 * np.arange(100)),
        ("when", pd.date_range("2023", periods=100, freq="20ms", tz="Asia/Tokyo")),
    ],
)
def test_durations_on_an_even_clock_leave_the_samples_alone(heading, times, rng):
    frame = pd.DataFrame({heading: times, "v": rng.normal(size=100)})
    w = gf.windows(frame, "1s", "200ms")
    assert w.windowing == (50, 10, pytest.approx(0.02), None)
    assert_array_equal(w, gf.windows(frame["v"].to_numpy(), 50, 10))


@pytest.mark.parametrize("rate", [None, 2, 50])
def test_resampling_reads_no_later_row(rate, rng):
    times = np.cumsum(rng.uniform(0.05, 0.15, 300))
    w = gf.windows(pd.DataFrame({"time": times, "v": times, "label": times}), "2s", rate=rate)
    step = w.windowing.step
    assert step == pytest.approx(1 / (rate or 10), rel=0.1)
    assert_allclose(w.stop - w.start, (w.shape[2] - 1) * step)
    ages = w.stop - np.asarray(w)[:, 0, -1]
    assert 0 <= ages.min() <= ages.max() < max(step, 0.15)
    assert_array_equal(w.y, times[np.searchsorted(times, w.stop, "right") - 1])


def test_a_lower_rate_averages_the_samples_between():
    frame = pd.DataFrame({"time": np.arange(7) / 10, "v": [0, 1, 3, np.nan, 5, 6, 8]})
    assert np.asarray(gf.windows(frame, 4, rate=5)).tolist() == [[[0, 2, 5, 7]]]


def test_a_change_of_label_between_resampled_points_is_not_pure():
    frame = pd.DataFrame({"time": np.arange(9), "v": 0, "label": list("abaaaaaaa")})
    assert gf.windows(frame, 2, 1, rate=0.25, pure=True).start.tolist() == [4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "2s"}, "no running clock"),
        ({"window": "20"}, "a duration such as"),
        ({"window": 2.5}, "a duration such as"),
        ({"window": 0}, "at least 1"),
        ({"window": 500}, "longest unbroken stretch has 100"),
        ({"window": 5, "rate": 0}, "above 0"),
        ({"window": 5, "horizon": 1}, "needs labels"),
        ({"window": 5, "label": [1, 2]}, "100 samples"),
        ({"window": 5, "label": "state"}, "no columns"),
        ({"window": "1ms", "time": np.arange(100)}, "1 s apart"),
        ({"window": 5, "colums": 0}, "colums"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gf.windows(np.arange(100), **options)


def test_a_transposed_array_is_told_so():
    with pytest.raises(ValueError, match="transpose"):
        gf.windows(np.zeros((100, 3)), 10)


def test_overlapping_windows_share_their_samples():
    frame = pd.DataFrame(np.zeros((200_000, 4)), columns=list("abcd"))
    gf.paa(gf.windows(frame[:600], 500, 1), 1)
    tracemalloc.start()
    gf.paa(gf.windows(frame, 50, 1), 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * frame.to_numpy().nbytes


def test_windows_go_wherever_a_batch_goes(rng):
    frame = pd.DataFrame({"run": np.arange(1200) // 200, "label": np.arange(1200) // 100 % 2})
    frame["v"] = np.sin(np.arange(1200) * (0.3 + frame["label"])) + 0.1 * rng.normal(size=1200)
    w = gf.windows(frame, 32, pure=True)
    assert_array_equal(gf.encode(w, image_size=8), gf.encode(np.asarray(w), image_size=8))
    assert_array_equal(gf.encode_windows(frame, 32, 16), gf.encode(gf.windows(frame, 32, 16)))
    model = gf.FieldClassifier(2, random_state=0)
    assert cross_val_score(model, w, w.y, cv=w.folds(3)).min() > 0.9
    assert GridSearchCV(model, {"random_state": [0]}, cv=w.folds(2)).fit(w, w.y).best_score_ > 0.9


def test_folds_keep_groups_whole_and_share_out_the_classes():
    w = gf.windows([np.zeros(20)] * 4, 4, label=["a", "b", "a", "b"])
    folds = w.folds(2)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(w)))
    for train, test in folds:
        assert not set(w.groups[train]) & set(w.groups[test])
        assert set(w.y[train]) == {"a", "b"}
    with pytest.raises(ValueError, match="there are 4"):
        w.folds(5)


def test_folds_of_one_group_leave_out_just_the_overlap(rng):
    w = gf.windows(np.zeros(200), 10, 3)
    w = w[rng.permutation(len(w))]
    folds = w.folds(4)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(w)))
    for train, test in folds:
        is_apart = (w.stop < w.start[test].min()) | (w.start > w.stop[test].max())
        assert_array_equal(train, np.flatnonzero(is_apart))
        assert (np.diff(np.sort(w.start[test])) == 3).all()


@pytest.mark.parametrize("form", ["file", "nullable"])
def test_nanoseconds_since_1970_stay_exact(form):
    # The rows are closer together than floats of this size are.
    times = 1_710_925_200_123_456_789 + 100 * np.arange(20)
    frame = pd.DataFrame({"timestamp": times, "v": np.arange(20)}).sample(frac=1, random_state=0)
    frame.to_csv("a.csv", index=False)
    source = "a.csv" if form == "file" else frame.convert_dtypes()
    w = gf.windows(source, 4, 4)
    assert w.start.tolist() == times[::4].tolist()
    assert_array_equal(np.ravel(w), np.arange(20))
    assert gf.windows(source, 2, 1, rate=3e6).start[:2].tolist() == [times[0], times[0] + 333]


def test_rows_are_not_averaged_away_unasked_and_unseen():
    frame = pd.DataFrame({"seconds": np.arange(200) // 10, "v": np.arange(200)})
    with pytest.warns(UserWarning, match="200 rows are averaged into 20 samples"):
        gf.windows(frame, "5s", id=None)
    assert gf.windows(frame, 50, 50, id=None).shape == (4, 1, 50)
    assert gf.windows(frame, "5s", "5s", rate=1, id=None).shape == (4, 1, 5)


def test_a_model_refuses_windows_at_another_rate():
    frame = pd.DataFrame({"seconds": np.arange(400) / 10, "v": np.sin(np.arange(400))})
    frame["label"] = np.arange(400) // 200
    model = gf.FieldClassifier(random_state=0).fit(gf.windows(frame, 20))
    with pytest.raises(ValueError, match=r"0.2 s apart, .* rate=10.0"):
        model.predict(gf.windows(frame[::2], 20))
    assert len(model.predict(gf.windows(frame[::2], 20, rate=10.0))) == 38
    assert len(model.predict(gf.windows(frame[::2], 20, time=None))) == 19


@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("rows", [np.s_[:], np.s_[3::4], np.s_[::-1], [2, 2], [0, 1, 3], [5]])
def test_any_subset_of_windows_is_drawn_as_its_array_is(rows, dtype, rng):
    w = gf.windows((100 * rng.normal(size=(2, 300))).astype(dtype), 20, 7)[rows]
    assert_array_equal(gf.encode(w, image_size=5), gf.encode(np.asarray(w), image_size=5))


def test_the_first_recording_that_is_too_short_is_named():
    table = pd.DataFrame({"run": list("aaaabbcccc"), "v": np.arange(10) / 4})
    with pytest.warns(UserWarning, match=r"2 of 10 rows.*1 unbroken stretch is.*in recording b"):
        gf.windows(table, 4)
