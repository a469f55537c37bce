"""A column of times has one format and one unit, or is refused."""

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield.datasets import read_signal
from numpy.testing import assert_array_equal

#: They cross noon, midnight, a month and a year, and one is in May, whose name is short.
MOMENTS = pd.DatetimeIndex(
    ["2023-05-30 11:58", "2023-12-31 12:00", "2023-12-31 23:59", "2024-01-01"]
)


def clock(write, cells, heading="time", **options):
    rows = "".join(f"{cell};{row}.5\n" for row, cell in enumerate(cells))
    w = gf.windows(write(f"{heading};v\n{rows}"), 1, 1, max_gap=10**9, **options)
    assert_array_equal(np.asarray(w).ravel(), np.arange(len(cells)) + 0.5)
    return w.start


@pytest.mark.parametrize(
    "format",
    [
        *("%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y%m%dT%H%M%S", "[%Y-%m-%d %H:%M:%S]"),
        *("%Y-%m-%d %H:%M:%S,000", "%Y-%m-%d %H:%M:%S:000", "%Y-%m-%d_%H-%M-%S", "%Y%m%d %H:%M"),
        *("%Y/%m/%d %H:%M", "%Y:%m:%d %H:%M:%S", "%Y-%m-%d %I:%M %p", "%Y-%m-%d %H:%M:%S UTC"),
        *("%d.%m.%Y %H:%M", "%d.%m.%Y, %H:%M:%S", "%d.%m.%y %H:%M", "%d-%m-%Y %H.%M.%S"),
        *("%m/%d/%Y %I:%M:%S %p", "%m/%d/%y %I:%M%p", "%H:%M %d/%m/%Y", "%d/%b/%Y:%H:%M:%S +0000"),
        *("%d-%b-%y %H:%M", "%d %B %Y %H:%M", "%B %d, %Y %I:%M %p", "%a %b %d %H:%M:%S %Y"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S UTC %Y", "%Y%m%d%H%M", "%Y%m%d%H%M%S"),
    ],
)
def test_each_usual_format_is_read(format, write):
    assert_array_equal(clock(write, MOMENTS.strftime(format)), MOMENTS)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["13/1/2024 23:59:30", "14/1/2024", "14/1/2024 0:01"], ["13T23:59:30", "14", "14T00:01"]),
        (["January 1st, 2024 9:05 a.m.", "January 2nd, 2024 1 p.m."], ["01T09:05", "02T13:00"]),
        (["2024/1/5 9:5:3", "2024/1/5 9:15:30"], ["05T09:05:03", "05T09:15:30"]),
        (["2024-01-13 02:50 GMT+2", "2024-01-13 02:00 GMT+1"], ["13T00:50", "13T01:00"]),
        (["1/13/2024 9:00 UTC-05:30", "1/13/2024 9:10 UTC-05:30"], ["13T14:30", "13T14:40"]),
    ],
)
def test_precision_and_offsets_may_vary(cells, expected, write):
    assert_array_equal(clock(write, cells), [np.datetime64(f"2024-01-{end}") for end in expected])


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["0:59.5", "1:00", "1:00.5"], [59.5, 60, 60.5]),
        (["59:58", "59:59", "1:00:00"], [3598, 3599, 3600]),
        (["10:00", "10:00:30", "10:01"], [36_000, 36_030, 36_060]),
        (["23:59:59Z", "00:00:00Z"], [86_399, 86_400]),
        (["12:30 AM", "12:30 PM"], [1800, 45_000]),
        (["23:59:59", "1 day, 0:00:01"], [86_399, 86_401]),
    ],
)
def test_a_stopwatch_or_a_time_of_day(cells, seconds, write):
    assert_array_equal(clock(write, cells) / np.timedelta64(1, "s"), seconds)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["Dec 31 23:59:59", "Jan  1 00:00:00"], "line 2, column 1.*with its year"),
        (["Dec-23", "Jan-24"], "line 2, column 1.*with its year"),
        (["2024-01-13", "14/01/2024"], "line 3, column 1.*like those above"),
        (["13/01/2024", "01/14/2024"], "line 3, column 1.*like those above"),
        (["2024-01-13 10:00+02:00", "2024-01-13 11:00"], "line 3, column 1"),
        (["2024-01-13 10:00", "now"], "line 3, column 1"),
        (["13.12.68", "13.01.69", "31.01.69"], "line 3, column 1|year"),
        (["10:00:00", "5"], "line 3, column 1"),
        (["24/01/31 10:00", "24/02/01 10:00"], "its year first"),
    ],
)
def test_nothing_is_guessed_or_invented(cells, message, write):
    with pytest.raises(ValueError, match=message):
        clock(write, cells)
    assert read_signal("a.csv", time=None).tolist() == [k + 0.5 for k in range(len(cells))]


COUNT = np.arange(200)


@pytest.mark.parametrize(
    ("heading", "times", "step"),
    [
        ("timestamp", 1_700_000_000_000 + 20 * COUNT, 0.02),
        ("timestamp", 1_700_000_000_000_000_000 + 10**6 * COUNT, 0.001),
        ("timestamp", 40_000 + COUNT, 1),
        ("time", 40_000 + COUNT / 50, 0.02),
        ("Time/min", COUNT, 60),
        ("time", [f"{20 * k} ms" for k in COUNT], 0.02),
        ("timestamp", 638_400_000_000_000_000 + 10**5 * COUNT, None),
        ("timestamp", 133_500_000_000_000_000 + 10**5 * COUNT, None),
        ("time", 45_364.25 + COUNT / 24, None),
        ("date", 45_364 + COUNT, None),
        ("time", 101_000 + COUNT // 60 * 100 + COUNT % 60, None),
    ],
)
def test_a_clock_of_numbers_has_the_right_unit_or_none(heading, times, step):
    w = gf.windows(pd.DataFrame({heading: times, "v": np.sin(COUNT)}), 10, max_gap=100)
    assert w.windowing.step == (step and pytest.approx(step))


def test_a_start_and_an_end_each_have_a_date_and_a_time(write):
    starts = pd.date_range("2024-02-13 23:00", periods=8, freq="15min")
    pair = "%d/%m/%Y;%H:%M"
    rows = [f"{t:{pair}};{t + starts.freq:{pair}};{k},5\n" for k, t in enumerate(starts)]
    w = gf.windows(write("From day;From hour;To day;To hour;kWh\n" + "".join(rows)), 1, 1)
    assert_array_equal(w.start, starts)


@pytest.mark.parametrize("step", ["1min", "30min"])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_repeated_hour_of_local_time_keeps_its_order(step, direction):
    times = pd.date_range("2024-10-26 22:00", "2024-10-27 06:00", freq=step, tz="Europe/Berlin")
    values = np.arange(len(times)) + 0.5
    frame = pd.DataFrame({"time": times.tz_localize(None), "v": values})
    assert_array_equal(read_signal(frame[::direction]), values)


def test_a_row_that_is_an_hour_late_at_night_is_sorted():
    frame = pd.DataFrame({"time": pd.date_range("2024-10-27", periods=240, freq="min")})
    frame["v"] = np.arange(240) + 0.5
    rows = [*range(120), *range(121, 180), 120, *range(180, 240)]
    assert_array_equal(read_signal(frame.iloc[rows]), frame["v"])


def test_sensors_that_each_cover_an_hour_of_the_night_are_simultaneous():
    times = pd.date_range("2024-10-27 02:00", periods=60, freq="min")
    parts = [pd.DataFrame({"time": times, "name": name, "v": COUNT[:60] / 2}) for name in "ab"]
    assert_array_equal(read_signal(pd.concat(parts), channel="name"), [COUNT[:60] / 2] * 2)
