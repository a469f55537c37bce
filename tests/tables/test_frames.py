"""Frames take the same path as files."""

import datetime
import decimal

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield.datasets import read_series, read_signal
from numpy.testing import assert_array_equal


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def frame(request):
    """Return the function that makes a frame of one library from a dict of lists."""
    library = pytest.importorskip(request.param)
    return library.table if request.param == "pyarrow" else library.DataFrame


def streamed(table, n_channels, **options):
    """Return the samples that a stream takes from a frame."""
    live = gf.Stream(64, n_channels=n_channels)
    live.extend(table, **options)
    return live.series()


DAYS = [datetime.datetime(2023, 1, day) for day in (3, 1, 2)]


def test_a_frame_of_series_is_no_signal_unless_it_is_a_streams_piece(frame):
    table = frame({f"t{k}": [0.5, 1.5] for k in range(40)})
    with pytest.raises(ValueError, match=r"separate series.*time=None"):
        gf.datasets.read_signal(table)
    assert gf.datasets.read_signal(table, time=None).shape == (40, 2)
    assert streamed(table, 40).shape == (40, 2)


def test_a_frame_without_names_gives_its_channels_by_position(rng):
    table = pd.DataFrame([[1.0, 2.0], [3.0, 4.0]])
    history = pd.DataFrame(rng.normal(size=(100, 2)), columns=["flow", "heat"])
    detector = gf.FieldDetector(random_state=0).fit(history)
    assert_array_equal(detector.stream().extend(table), detector.stream().extend(table.T.values))


def test_a_signal_has_time_down_its_rows(frame):
    columns = {"id": ["a"] * 3, "when": DAYS, "x": [3, 1, None], "y": [6.5, 4.5, 5.5]}
    table = frame(columns | {"label": [1, 0, 0]})
    assert_array_equal(read_signal(table), [[1, np.nan, 3], [4.5, 5.5, 6.5]])
    assert_array_equal(streamed(table, 1, columns=["y"]), [[4.5, 5.5, 6.5]])


@pytest.mark.parametrize(
    "times",
    [
        [day.date() for day in DAYS],
        [day.replace(tzinfo=datetime.UTC) for day in DAYS],
        [str(day) for day in DAYS],
        [day - DAYS[1] for day in DAYS],
        [datetime.time(day.day) for day in DAYS],
    ],
)
def test_every_type_of_time_is_a_clock(frame, times):
    w = gf.windows(frame({"when": times, "v": [decimal.Decimal(k) for k in (3, 1, 2)]}), 3)
    assert w[0].tolist() == [[1, 2, 3]]
    assert w.start.dtype.kind in "Mm"


def test_cells_that_hold_series(frame):
    u = [[1.0, 2.0], [3.0, 4.0, 5.0]]
    v = [[6.0, 7.0], [8.0, 9.0, 0.0]]
    table = frame({"u": u, "v": v, "label": ["a", "b"]})
    X, y = read_series(table)
    assert [series.tolist() for series in X] == [
        [[1, 2], [6, 7]],
        [[3, 4, 5], [8, 9, 0]],
    ]
    assert y.tolist() == ["a", "b"]
    assert gf.FieldClassifier().fit(table).channel_names_.tolist() == ["u", "v"]


def test_a_frame_of_samples_has_one_series_a_row(frame):
    columns = {"t0": [1.0, 4], "t1": [2.0, 5], "t2": [3.0, 6]}
    for others in ({}, {"subject": ["a", "a"], "label": [0, 1]}):
        table = frame(columns | others)
        assert_array_equal(gf.paa(table, 3), [[1, 2, 3], [4, 5, 6]])
        assert gf.FieldEncoder().fit(table).feature_names_in_.tolist() == ["t0", "t1", "t2"]
    assert read_series(table)[1].tolist() == [0, 1]


def test_a_recording_is_refused_as_a_batch(frame):
    with pytest.raises(ValueError, match=r"gramfield\.windows"):
        gf.FieldClassifier().fit(frame({"when": DAYS, "x": [1, 2, 3], "y": [4, 5, 6]}), [0, 1, 0])


def test_a_list_of_frames_has_one_series_each(frame):
    tables = [frame({"x": [1, 2], "y": [3, 4]}), frame({"y": [7, 8], "x": [5, 6]})]
    assert_array_equal(gf.paa(tables, 2), [[[1, 2], [3, 4]], [[5, 6], [7, 8]]])


@pytest.mark.parametrize("names", [["id", "time"], ["instances", "timepoints"], [None, None]])
def test_an_index_of_ids_and_times(names):
    index = pd.MultiIndex.from_tuples([("b", 1), ("b", 0), ("a", 0), ("a", 1)], names=names)
    table = pd.DataFrame({"var_0": [2, 1, 5, 6], "var_1": [4, 3, 7, 8]}, index)
    expected = [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]
    assert_array_equal(gf.paa(table, 2), expected)
    assert_array_equal(gf.windows(table, 2), expected)
    assert gf.windows(table, 2).groups.tolist() == ["b", "a"]


def test_other_indices_leave_the_rows_as_they_are():
    table = pd.DataFrame([[1, 2, 3], [4, 5, 6]], pd.Index([9, 7], name="sample"))
    assert gf.paa(table, 3).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert streamed(table.rename_axis(None), 3).tolist() == [[1, 4], [2, 5], [3, 6]]


def test_a_series_is_one_channel_whatever_its_name():
    w = gf.windows(pd.Series([3, 1, 2], DAYS, name="target"), 3)
    assert (w[0].tolist(), w.channels) == ([[1, 2, 3]], ("target",))


def test_arrays_do_not_import_pandas(python):
    code = """
        import sys
        gf.windows(np.arange(9), 3)
        print("pandas" in sys.modules)
    """
    assert python(code) == "False"


@pytest.mark.parametrize("dtype", [object, "Float64", "category"])
def test_a_missing_sample_of_any_type_is_nan(dtype):
    column = pd.Series([1.5, pd.NA, None], dtype=dtype)
    assert_array_equal(gf.windows(pd.DataFrame({"v": column}), 3)[0], [[1.5, np.nan, np.nan]])
    assert_array_equal(gf.windows(column.tolist(), 3)[0], [[1.5, np.nan, np.nan]])


def test_windows_do_not_change_with_their_frame():
    table = pd.DataFrame({"time": [0.0, 1.0], "x": [1.0, 2.0], "y": [3.0, 4.0], "label": [5, 6]})
    w = gf.windows(table, 2)
    table.iloc[:] = 0
    assert (np.asarray(w).tolist(), w.y.tolist(), w.stop.tolist()) == ([[[1, 2], [3, 4]]], [6], [1])


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_missing_labels_of_any_type(dtype):
    labels = pd.Series(["a", pd.NA, pd.NA, "b", "b", "a"], dtype=dtype)
    w = gf.windows(pd.DataFrame({"v": range(6), "label": labels}), 1)
    assert (w.start.tolist(), w.y.tolist()) == ([0, 3, 4, 5], ["a", "b", "b", "a"])


@pytest.mark.parametrize("labels", [["a", None, "b"], [True, None, False], [1, None, 2]])
def test_missing_labels_in_any_frame(frame, labels):
    assert gf.windows(frame({"v": [1, 2, 3], "label": labels}), 1).y.tolist() == labels[::2]
