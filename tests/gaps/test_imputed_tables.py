"""Filling the gaps of frames and files."""

import gramfield as gf
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

KINDS = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "batch": lambda frame: pa.RecordBatch.from_pandas(frame, preserve_index=False),
}


def as_pandas(frame):
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else frame
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


def ramp(n_rows=12, **clock):
    times = pd.date_range(**{"start": "2025-03-25", "periods": n_rows, "freq": "h"} | clock)
    return pd.DataFrame({"time": times, "level": np.arange(n_rows, dtype=float)})


def emptied(frame, rows, column="level"):
    frame = frame.copy()
    frame.iloc[rows, frame.columns.get_loc(column)] = np.nan
    return frame


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_keeps_its_kind_its_order_and_its_other_columns(kind):
    truth = ramp().assign(note=list("abcdefghijkl"), count=np.arange(12))
    truth["single"] = truth.level.astype("float32")
    shuffled = np.random.default_rng(0).permutation(12)
    broken = emptied(emptied(truth, [3, 4]), [7], "single")
    given = KINDS[kind](broken.iloc[shuffled].reset_index(drop=True))
    filled = gf.impute(given, columns=["level", "count", "single"])
    assert type(filled) is type(given)
    assert_frame_equal(as_pandas(filled), truth.iloc[shuffled].reset_index(drop=True))
    assert as_pandas(given).level.isna().sum() == 2


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame.set_index("time"),
        lambda frame: frame.set_axis(np.arange(12) // 2 * 5),
        lambda frame: frame.assign(id="a").set_index(["id", "time"]),
        lambda frame: frame.set_index("time").set_axis([7], axis=1),
        lambda frame: frame.astype({"level": "Float64"}),
    ],
)
def test_pandas_keeps_its_index_its_headings_and_its_types(arrange):
    assert_frame_equal(gf.impute(arrange(emptied(ramp(), [5]))), arrange(ramp()))


def test_a_series_gives_a_series_and_a_list_gives_a_list():
    broken = emptied(ramp(), [5])
    assert_series_equal(gf.impute(broken.set_index("time").level), ramp().set_index("time").level)
    assert_series_equal(gf.impute(pd.Series([1, np.nan, 3])), pd.Series([1.0, 2, 3]))
    for filled in gf.impute([broken, broken]):
        assert_frame_equal(filled, ramp())


def test_whole_numbers_with_gaps_become_floats():
    assert gf.impute(pl.DataFrame({"count": [1, None, 2]}))["count"].to_list() == [1, 1.5, 2]


def test_an_empty_frame_stays_as_it_is():
    assert_frame_equal(gf.impute(ramp()[:0], add_rows=True), ramp()[:0])


def test_a_file_gives_a_pandas_frame(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(
        "time;site;level\n2025-01-01 00:00;north;1,5\n2025-01-01 01:00;north;offline\n"
        "2025-01-01 03:00;north;4,5\n2025-01-01 04:00;north;5,5\n"
    )
    filled = gf.impute(path, columns="level", na_values="offline", add_rows=True)
    assert list(filled.columns) == ["time", "site", "level"]
    assert filled.time.dt.hour.tolist() == [0, 1, 2, 3, 4]
    assert filled.level.tolist() == pytest.approx([1.5, 2.5, 3.5, 4.5, 5.5])


def two_devices():
    first, second = ramp().assign(id="a"), ramp().assign(id="b", level=100.0)
    return pd.concat([first, second]).sort_values("time", kind="stable").reset_index(drop=True)


def test_ids_are_kept_apart():
    assert_frame_equal(gf.impute(emptied(two_devices(), [1, 6, 9, 23])), two_devices())


def test_a_sensor_that_one_device_lacks_stays_empty_with_a_warning():
    broken = emptied(two_devices(), [6, *range(1, 24, 2)])
    with pytest.warns(UserWarning, match="'level' has no known sample in recording 'b'"):
        filled = gf.impute(broken)
    assert filled.level[6] == 3
    assert filled.level[1::2].isna().all()


def test_an_infinity_is_named_by_its_column_and_row():
    with pytest.raises(ValueError, match=r"infinity.*'level'.*row 2"):
        gf.impute(ramp()[::-1].assign(level=[0, 1, np.inf, *range(9)]))


@pytest.mark.parametrize("n_absent", [2, 30, 200])
def test_rows_that_were_never_written_count_as_empty_ones(n_absent):
    table = ramp(1500).assign(level=np.sin(np.arange(1500) / 6))
    absent = np.arange(705, 705 + n_absent)
    present = gf.impute(emptied(table, np.arange(700, 705 + n_absent)))
    filled = gf.impute(emptied(table, np.arange(700, 705)).drop(absent))
    assert_frame_equal(filled, present.drop(absent))
    assert abs(filled.level - table.level).max() < 0.01


def test_on_an_uneven_clock_the_line_goes_by_the_time():
    seconds = np.random.default_rng(0).exponential(1, 400).cumsum()
    truth = pd.DataFrame({"time": seconds, "level": 3 * seconds})
    assert_frame_equal(gf.impute(emptied(truth, [20, 21, 200, 333])), truth)


def test_a_clock_that_jumps_by_decades_takes_no_memory():
    table = pd.concat([ramp(freq="ms"), ramp(freq="ms", start="2055")], ignore_index=True)
    assert gf.impute(emptied(table, [5, 11])).level[[5, 11]].tolist() == pytest.approx([5, 10])
    with pytest.raises(MemoryError, match="look for a wrong time"):
        gf.impute(table, add_rows=True)


@pytest.mark.parametrize("kind", ["pandas", "polars"])
@pytest.mark.parametrize("max_gap", [2, "2h", "170min", pd.Timedelta(hours=2)])
def test_longer_gaps_stay_empty(kind, max_gap):
    broken = emptied(ramp(30), [2, 3, 6, 7, 8, 12, 27, 28, 29]).drop([13, 14])
    filled = gf.impute(KINDS[kind](broken), max_gap=max_gap)
    assert np.flatnonzero(as_pandas(filled).level.isna()).tolist() == [6, 7, 8, 12, 25, 26, 27]
    assert kind == "pandas" or filled["level"].null_count() == 7


@pytest.mark.parametrize("kind", KINDS)
def test_added_rows_have_their_time_their_id_and_nothing_else(kind):
    truth = two_devices().assign(note="seen")
    broken = KINDS[kind](truth.drop([4, 7, 9, 11]))
    filled = as_pandas(gf.impute(broken, columns="level", add_rows=True))
    filled = filled.sort_values(["time", "id"], ignore_index=True)
    assert_frame_equal(filled.drop(columns="note"), truth.drop(columns="note"))
    assert np.flatnonzero(filled.note.isna()).tolist() == [4, 7, 9, 11]


@pytest.mark.parametrize("kind", ["pandas", "polars"])
@pytest.mark.parametrize("zone", [None, "Europe/London"])
@pytest.mark.parametrize("step", ["10ms", "h", "D", "B", "W", "MS", "ME", "QS", "YE"])
def test_added_rows_follow_the_calendar(kind, zone, step):
    truth = ramp(30, freq=step, tz=zone)
    filled = gf.impute(KINDS[kind](truth.drop([2, 5, 6, 7, 20])), add_rows=True)
    assert_series_equal(as_pandas(filled).time, truth.time)
    assert as_pandas(filled).level.tolist() == pytest.approx(range(30), abs=0.05)


@pytest.mark.parametrize(
    "arrange",
    [
        lambda frame: frame[::-1].reset_index(drop=True),
        lambda frame: frame.set_index("time"),
        lambda frame: frame.assign(id=4).set_index(["id", "time"]),
        lambda frame: frame.assign(time=frame.level / 4),
        lambda frame: frame.assign(time=1_700_000_000 + 60 * frame.level.astype(int)),
        lambda frame: frame.assign(time=pd.to_timedelta(frame.level, "s")),
    ],
)
def test_added_rows_fit_into_the_frame(arrange):
    filled = gf.impute(arrange(ramp().drop([3, 4, 9])), add_rows=True)
    assert_frame_equal(filled, arrange(ramp()), check_freq=False)


def test_a_clock_in_text_comes_back_as_dates_when_rows_are_added():
    filled = gf.impute(ramp().drop(3).astype({"time": str}), add_rows=True)
    assert filled.time.tolist() == ramp().time.tolist()


def test_adding_rows_needs_a_clock():
    with pytest.raises(ValueError, match="needs the clock in one column"):
        gf.impute(ramp().drop(columns="time"), add_rows=True)


def sensor_rows():
    walk = np.random.default_rng(0).normal(size=600).cumsum()
    sensors = [ramp(600).assign(name=name, level=walk * k) for k, name in [(1, "in"), (-3, "out")]]
    return pd.concat(sensors, ignore_index=True)


@pytest.mark.parametrize("has_ids", [False, True])
def test_sensors_in_rows_of_their_own_help_each_other(has_ids):
    truth = sensor_rows()
    if has_ids:
        other = truth.assign(id="b", level=truth.level.to_numpy()[::-1])
        truth = pd.concat([truth.assign(id="a"), other], ignore_index=True)
    broken = emptied(truth, np.arange(200, 220)).drop(range(900, 910))
    options = {"columns": "level", "channel": "name"}
    assert_frame_equal(gf.impute(broken, **options), truth.drop(range(900, 910)), atol=0.3)
    assert_frame_equal(gf.impute(broken, add_rows=True, **options), truth, atol=0.3)


def test_sensors_on_their_own_clocks_are_each_filled_by_theirs():
    fast, slow = ramp(60, freq="min").assign(name="fast"), ramp(freq="7min").assign(name="slow")
    truth = pd.concat([fast, slow], ignore_index=True)
    broken = emptied(truth, [10, 63]).drop(66)
    filled = gf.impute(broken, columns="level", channel="name", max_gap=1, add_rows=True)
    assert_frame_equal(filled, truth)
