"""A role needs its heading and its values to agree. Otherwise the reader asks, and advises."""

import ast
import re

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield.datasets import read_series, read_signal
from numpy.testing import assert_array_equal

ROWS = 60
RANDOM = np.random.default_rng(3)
HEAT = RANDOM.normal(20, 1, ROWS).round(2)
FLOW = RANDOM.normal(5, 1, ROWS).round(2)
MINUTES = pd.date_range("2024-05-13", periods=ROWS, freq="min")
THIRDS = np.arange(ROWS) // 20
TURNS = np.arange(ROWS) % 2

OPTION = r"""(\w+)=(None|True|False|-?\d+|'[^']*'|\[[^\]]*\])"""


def offers(error):
    """Return each set of options that a message offers. Those joined by "and" go together."""
    groups = re.finditer(f"{OPTION}(?: and {OPTION})*", str(error))
    return [{k: ast.literal_eval(v) for k, v in re.findall(OPTION, group[0])} for group in groups]


def outcomes(read, source, options, depth=0):
    """Follow every offer, and those of any later question. Return what each path gives."""
    try:
        return [read(source, **options)]
    except ValueError as error:
        question = error
    offered = [offer for offer in offers(question) if options | offer != options]
    assert offered, f"a dead end after {options}: {question}"
    assert depth < 2, f"a third question after {options}: {question}"
    return [
        found for offer in offered for found in outcomes(read, source, options | offer, depth + 1)
    ]


def signals(source, **options):
    """Return each channel of each recording, without its gaps."""
    w = gf.windows(source, 1, 1, **options)
    each = [np.asarray(w[w.groups == group])[:, :, 0].T for group in dict.fromkeys(w.groups)]
    return [unheld(channel) for recording in each for channel in recording]


def signal(source, **options):
    return [unheld(channel) for channel in np.atleast_2d(read_signal(source, **options))]


def series(source, **options):
    X, _ = read_series(source, **options)
    return [unheld(channel) for one in X for channel in np.atleast_2d(one)]


def unheld(channel):
    values = channel[~np.isnan(channel)]
    return values[np.append(True, np.diff(values) != 0)].tolist()


def apart(values, devices):
    return [unheld(values[devices == device]) for device in dict.fromkeys(devices.tolist())]


ONLY_HEAT = [unheld(HEAT)]
IN_TURNS = apart(HEAT, TURNS)
IN_THIRDS = apart(HEAT, THIRDS)
AT_RANDOM = RANDOM.integers(0, 2, ROWS)
WORDS = np.array(["north", "south", "west"])
#: The reader, the columns beside `heat`, and the signals that any advice must lead to.
QUESTIONS = {
    "a counter": (signals, {"time": MINUTES, "nr": np.arange(ROWS) + 7}, ONLY_HEAT),
    "a counter without a clock": (signal, {"#": np.arange(ROWS)}, ONLY_HEAT),
    "a counter that wraps": (signal, {"time": MINUTES, "seq": np.arange(ROWS) % 16}, ONLY_HEAT),
    "an uptime": (signal, {"time": MINUTES, "up": 60_000 * np.arange(ROWS)}, ONLY_HEAT),
    "a serial number": (signals, {"time": MINUTES, "Zähler": 7_400_123}, ONLY_HEAT),
    "a small id": (signals, {"time": MINUTES, "stationId": 4}, ONLY_HEAT),
    "a serial number and a unit": (signals, {"time": MINUTES, "no": 123_456, "u": "K"}, ONLY_HEAT),
    "rare events": (
        signal,
        {"n": np.arange(ROWS), "time": MINUTES, "event": [None] * 50 + ["Logged"] + [None] * 9},
        ONLY_HEAT,
    ),
    "devices in turns": (signals, {"time": MINUTES, "pump": TURNS + 1}, IN_TURNS),
    "devices in turns, as one signal": (signal, {"time": MINUTES, "pump": TURNS + 1}, IN_TURNS),
    "devices in turns without a clock": (signals, {"pump": 3 + 4 * TURNS}, IN_TURNS),
    "devices at the same times": (signals, {"time": MINUTES[::2].repeat(2), "n": TURNS}, IN_TURNS),
    "named devices": (signals, {"time": MINUTES, "room": WORDS[TURNS]}, IN_TURNS),
    "ids in turns, as one signal": (signal, {"time": MINUTES, "device_id": TURNS}, IN_TURNS),
    "one device after another": (signals, {"time": MINUTES, "engine": THIRDS + 1}, IN_THIRDS),
    "a clock for each device": (
        signals,
        {"time": np.arange(ROWS) % 20, "n": 9 * THIRDS},
        IN_THIRDS,
    ),
    "a counter for each device": (signals, {"m": 9 * THIRDS, "c": np.arange(ROWS) % 20}, IN_THIRDS),
    "a pause between devices": (
        signals,
        {"time": np.arange(ROWS) + 500 * THIRDS, "rig": np.array([12, 5, 31])[THIRDS]},
        IN_THIRDS,
    ),
    "a block for each sensor": (
        signal,
        {"time": np.arange(ROWS) % 20 + THIRDS / 10, "metric": WORDS[THIRDS], "table": THIRDS},
        IN_THIRDS,
    ),
    "a counter among series": (
        series,
        {"id": THIRDS, "t": np.arange(ROWS) % 20, "n": np.arange(ROWS)},
        IN_THIRDS,
    ),
}


@pytest.fixture(params=["file", "frame"])
def saved(request):
    def save(columns):
        frame = pd.DataFrame(columns)
        frame.to_csv("a.csv", index=False)
        return "a.csv" if request.param == "file" else frame

    return save


@pytest.mark.parametrize("case", QUESTIONS)
def test_every_offer_gives_the_measurements_apart(case, saved):
    read, columns, expected = QUESTIONS[case]
    source = saved(columns | {"heat": HEAT})
    with pytest.raises(ValueError, match="pass"):
        read(source)
    for found in outcomes(read, source, {}):
        # The last reading of a sensor that does not lead comes after the grid has ended.
        for got, wanted in zip(found, expected, strict=True):
            assert got in (wanted, wanted[:-1])


@pytest.mark.parametrize("devices", [TURNS + 1, AT_RANDOM + 1, WORDS[AT_RANDOM]])
def test_choosing_the_columns_does_not_hide_that_devices_mix(devices, saved):
    heat = HEAT + 60 * (devices == devices[0])
    source = saved({"time": MINUTES, "source": devices, "heat": heat})
    with pytest.raises(ValueError, match="'source' seems to tell devices"):
        gf.windows(source, 4, columns="heat", time="time")
    assert signals(source, columns="heat", id="source") == apart(heat, devices)
    assert signals(source, columns="heat", id=None) == [unheld(heat)]


HOURS = pd.date_range("2024-05-13", periods=ROWS, freq="h")
MEASUREMENTS = {
    "a valve": np.arange(ROWS) // 7 % 2,
    "a valve that opens once": np.arange(ROWS) // 30,
    "a valve at random": AT_RANDOM,
    "a valve that stays shut": np.zeros(ROWS, int),
    "a count of steps": np.cumsum(RANDOM.poisson(2, ROWS)),
    "a count of rare events": np.cumsum(np.isin(np.arange(ROWS), [3, 5, 40, 44])),
    "steps in each hour": RANDOM.poisson(3, ROWS),
    "set speeds": np.array([900, 1200, 1500])[THIRDS],
    "a pressure": 101_300 + RANDOM.integers(0, 50, ROWS),
    "the hour of the day": HOURS.hour.astype(int),
    "a wave": np.tile([0, 7, 10, 7, 0, -7, -10, -7, 0, 3], 6),
}


@pytest.mark.parametrize("case", MEASUREMENTS)
def test_whole_numbers_that_measure_are_channels(case, saved):
    source = saved({"time": HOURS, "x": MEASUREMENTS[case], "heat": HEAT})
    assert_array_equal(read_signal(source), [MEASUREMENTS[case], HEAT])


@pytest.mark.parametrize("heading", ["m/s", "index", "sample", "second", "Unnamed: 0"])
def test_a_measurement_under_the_heading_of_a_role_is_a_channel(heading, saved):
    assert_array_equal(read_signal(saved({heading: FLOW, "heat": HEAT})), [FLOW, HEAT])
    source = saved({"date": MINUTES, heading: FLOW, "heat": HEAT})
    assert_array_equal(read_signal(source), [FLOW, HEAT])


@pytest.mark.parametrize("heading", ["ms", "time", "t"])
def test_a_clock_that_wanders_does_not_sort_the_rows(heading, saved):
    source = saved({heading: FLOW, "heat": HEAT})
    with pytest.raises(ValueError, match="goes up and down"):
        read_signal(source)
    assert outcomes(signal, source, {}) == [[unheld(FLOW), unheld(HEAT)]]
    assert_array_equal(read_signal(source, time=heading), HEAT[np.argsort(FLOW, kind="stable")])
    assert gf.windows(saved({"date": MINUTES, heading: FLOW}), 4).channels == (heading,)


def test_whole_numbers_named_index_that_wander_are_not_dropped(saved):
    rays = RANDOM.poisson(4, ROWS)
    source = saved({"time": MINUTES, "index": rays, "heat": HEAT})
    assert outcomes(signal, source, {}) == [[unheld(1.0 * rays), unheld(HEAT)]]


def test_shuffled_rows_are_still_sorted(saved):
    rows = RANDOM.permutation(ROWS)
    source = saved({"index": rows, "seconds": rows / 50, "heat": HEAT[rows]})
    assert_array_equal(read_signal(source), HEAT)


def test_the_words_for_a_gap_are_all_offered_at_once(saved):
    state = HEAT.astype(object)
    state[[3, 40]] = "unavailable", "unknown"
    flow = FLOW.astype(object)
    flow[9] = "offline"
    expected = [unheld(np.delete(HEAT, [3, 40])), unheld(np.delete(FLOW, 9))]
    assert outcomes(signal, saved({"time": MINUTES, "a": state, "b": flow}), {}) == [expected]


def test_an_empty_row_does_not_hide_a_counter(write):
    rows = [f"{k},{k + 7},{heat}\n" for k, heat in enumerate(HEAT)]
    write("".join(["time,nr,heat\n", *rows[:5], ",,\n", *rows[5:]]))
    assert outcomes(signal, "a.csv", {}) == [ONLY_HEAT]


def test_a_column_that_is_mostly_words_for_a_gap(write):
    write("time,v\n0,offline\n1,offline\n2,offline\n3,1.5\n")
    assert outcomes(signal, "a.csv", {}) == [[[1.5]]]


def test_a_mistyped_number_is_not_offered_as_a_gap(write):
    with pytest.raises(ValueError, match=r"line 3, column 1: '2\.5\.1' is not a number") as caught:
        read_signal(write("v\n1.5\n2.5.1\n3.5\n"))
    assert offers(caught.value) == []


def test_where_no_option_helps_the_advice_is_pandas(write):
    with pytest.raises(ValueError, match="read the file with pandas"):
        read_signal(write("time,door\n0,open\n1,shut\n"))


def test_a_stored_index_is_no_channel_and_no_sample():
    arrow = pytest.importorskip("pyarrow")
    polars = pytest.importorskip("polars")
    frame = pd.DataFrame({"time": np.arange(ROWS) / 2, "heat": HEAT})[FLOW > 4]
    wide = pd.DataFrame(HEAT.reshape(6, 10), [4, 2, 0, 1, 5, 3]).add_prefix("t")
    for convert in (
        arrow.Table.from_pandas,
        lambda df: polars.from_arrow(arrow.Table.from_pandas(df)),
    ):
        assert gf.windows(convert(frame), 4).channels == ("heat",)
        assert_array_equal(gf.gasf(convert(wide)), gf.gasf(wide.to_numpy()))
    frame.to_csv("a.csv")
    pd.read_csv("a.csv").to_csv("a.csv")
    assert gf.windows("a.csv", 4).channels == ("heat",)


@pytest.mark.parametrize("pattern", ["t{}", "x_{}", "x-{}", "{}", "{}.5"])
def test_numbered_headings_go_in_the_order_of_their_numbers(pattern, saved):
    X = HEAT.reshape(5, 12)
    columns = {pattern.format(k): X[:, k] for k in sorted(range(12), key=str)}
    assert_array_equal(read_series(saved({"label": list("ababa")} | columns))[0], X)
    assert_array_equal(gf.gasf(pd.DataFrame(columns)), gf.gasf(X))


@pytest.mark.parametrize("headings", ["t-2,t-1,t0", "t-3,t-2,t-1", "ch3,ch1,ch2"])
def test_times_before_zero_and_channels_keep_their_order(headings, write):
    assert read_series(write(f"label,{headings}\na,5,7,6\n"))[0].tolist() == [[5, 7, 6]]
