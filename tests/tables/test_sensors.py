"""Sensors with their own clocks are put on one grid, without reading ahead."""

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield.datasets import read_signal
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore:.*after the last time")

nan = np.nan


def stacked(**clocks):
    """Return a table with one sensor a row, in which each reading is its own time."""
    parts = [pd.DataFrame({"time": t, "sensor": name, "value": t}) for name, t in clocks.items()]
    return pd.concat(parts, ignore_index=True)


def samples(source, **options):
    w = gf.windows(source, 1, 1, max_gap=10**6, **options)
    return w.start, np.asarray(w)[:, :, 0].T


def test_sensors_on_one_clock_are_a_pivot(rng):
    wide = pd.DataFrame(rng.normal(size=(30, 3)), columns=["c", "a", "b"]).rename_axis("time")
    table = wide.reset_index().melt("time", var_name="field")
    for rows in (
        table,
        table.sort_values("time", kind="stable"),
        table.sample(frac=1, random_state=0),
    ):
        rows.to_csv("a.csv", index=False)
        assert_array_equal(read_signal("a.csv", ["c", "a", "b"], channel="field"), wide.T)
    assert gf.windows(table, 5, channel="field").channels == ("c", "a", "b")


TICKS = st.lists(st.integers(0, 300), min_size=2, max_size=40, unique=True).map(sorted)


@given(TICKS, TICKS, TICKS)
def test_each_sample_is_the_latest_reading_or_a_gap(a, b, c):
    clocks = [np.array(ticks) / 4 for ticks in (a, b, c)]
    table = stacked(**dict(zip("abc", clocks, strict=True)))
    times, values = samples(table, channel="sensor", time="time")
    assert (np.diff(times) > 0).all()
    for own, found in zip(clocks, values, strict=True):
        latest = np.array([own[own <= time].max(initial=-1) for time in times])
        is_fresh = (latest >= 0) & (times - latest <= 10 * np.diff(own).min())
        assert_array_equal(found[is_fresh], latest[is_fresh])
        assert ((found == latest) | np.isnan(found)).all()


def test_the_grid_goes_on_when_its_sensor_dies():
    times, (fast, slow) = samples(stacked(a=np.arange(100.0), b=np.arange(0.5, 200, 5)), channel=1)
    assert_array_equal(times, np.r_[0:100, 100.5:200:5])
    assert np.isnan(fast[times > 109]).all()
    assert_array_equal(slow[100:], times[100:])


def test_readings_that_share_a_coarse_time_are_all_kept():
    table = stacked(a=np.arange(12.0), b=np.arange(12.0)).assign(time=lambda t: t["time"] // 3)
    assert_array_equal(read_signal(table, channel="sensor"), [np.arange(12)] * 2)


@pytest.mark.parametrize(
    "other", [np.arange(100) / 50 + 0.003, np.arange(100) / 50 + 0.01, np.arange(60) / 30]
)
def test_an_outer_merge_is_read_as_its_sensors_are(other):
    own = np.arange(100) / 50
    first, second = pd.DataFrame({"time": own, "a": own}), pd.DataFrame({"time": other, "b": other})
    merged = first.merge(second, on="time", how="outer")
    times, values = samples(merged)
    assert_array_equal(times, own)
    assert_array_equal(values.T, pd.merge_asof(first, second, on="time")[["a", "b"]])
    assert read_signal(merged, time=None).shape == (2, len(merged))


@pytest.mark.parametrize("share", [0.05, 0.3, 0.6])
@pytest.mark.parametrize("is_steady", [True, False])
def test_gaps_on_one_clock_stay_gaps(share, is_steady, rng):
    values = np.where(rng.random((3, 400)) < share, nan, rng.normal(size=(3, 400)))
    times = np.arange(400) if is_steady else rng.exponential(size=400).cumsum()
    assert_array_equal(read_signal(pd.DataFrame(values.T).assign(time=times)), values)


HOME = """entity_id,state,last_changed
sensor.hall,12.5 °C,2025-02-01T00:00:00Z
sensor.hall,unavailable,2025-02-01T00:05:00Z
sensor.hall,12.7 °C,2025-02-01T00:10:00Z
switch.fan,on,2025-02-01T00:01:00Z
switch.fan,off,2025-02-01T00:07:00Z
sensor.power,300 W,2025-02-01T00:00:00Z
sensor.power,unknown,2025-02-01T00:09:00Z
"""


def test_a_home_automation_export(write):
    with pytest.raises(ValueError, match="channel='entity_id'"):
        read_signal(write(HOME))
    with pytest.raises(ValueError, match=r"line 5.*columns=\['sensor.hall', 'sensor.power'\]"):
        read_signal(write(HOME), channel="entity_id")
    sensors = ["sensor.hall", "sensor.power"]
    with pytest.raises(ValueError, match=r"line 3.*na_values=\['unavailable', 'unknown'\]"):
        read_signal("a.csv", sensors, channel="entity_id")
    found = read_signal("a.csv", sensors, channel="entity_id", na_values=["unavailable", "unknown"])
    assert_array_equal(found, [[12.5, nan, 12.7], [300, 300, nan]])
    with pytest.raises(ValueError, match=r"no column or sensor 'hall'.*'sensor\.hall'"):
        read_signal("a.csv", "hall", channel="entity_id")


def test_ids_labels_and_several_values_beside_the_sensors():
    table = stacked(a=np.arange(4.0), b=np.arange(4.0)).assign(low=lambda t: -t["value"], unit="K")
    table = pd.concat([table.assign(run=run, label=f"is {run}") for run in "xy"])
    w = gf.windows(table, 4, channel="sensor")
    assert w.channels == ("a/value", "a/low", "b/value", "b/low")
    assert (w.groups.tolist(), w.y.tolist()) == (["x", "y"], ["is x", "is y"])


def test_sensors_need_a_clock():
    with pytest.raises(ValueError, match="needs a clock"):
        read_signal(stacked(a=[1.0, 2], b=[1.0, 2]).drop(columns="time"), channel="sensor")


def test_the_grid_does_not_depend_on_later_rows(rng):
    clocks = {name: rng.exponential(1, 300).cumsum() for name in "abc"}
    table = stacked(**clocks).sort_values("time")
    whole = read_signal(table, channel="sensor")
    start = read_signal(table[:400], channel="sensor")[:, :-5]
    assert_array_equal(start, whole[:, : start.shape[1]])


def test_readings_after_the_grids_last_time_are_counted():
    own = np.arange(20.0)
    with pytest.warns(UserWarning, match="2 reading.*after the last time"):
        read_signal(stacked(a=own, b=own + 0.25, c=own + 0.5), channel="sensor")


@pytest.mark.parametrize("sensor", "ab")
@pytest.mark.parametrize("offset", [0, 0.25])
@pytest.mark.parametrize("given_as", ["column", "gaps", "array", "intervals"])
def test_a_label_on_one_of_a_samples_rows_is_kept(sensor, offset, given_as, rng):
    table = stacked(a=np.arange(200.0), b=np.arange(200.0) + offset)
    is_incident = (table["sensor"] == sensor) & (table["time"] // 1 == 150)
    (time,) = table["time"][is_incident]
    table["value"] = rng.normal(size=400)
    detector = gf.FieldDetector(random_state=0).fit(table, channel="sensor")
    table.loc[is_incident, "value"] = 50
    labels = "label"
    if given_as == "array":
        labels = is_incident.to_numpy()
    elif given_as == "intervals":
        labels = pd.DataFrame({"start": [time - 0.1], "end": [time + 0.1]})
    else:
        table["label"] = np.where(is_incident, 1, 0 if given_as == "column" else nan)
    result = detector.evaluate(table, labels, channel="sensor")
    assert (result.n_incidents, result.caught) == (1, 1)


def test_a_change_of_class_stays_at_its_time():
    table = stacked(a=np.arange(20.0), b=np.arange(20.0) + 0.5)
    table["label"] = np.where(table["time"] < 3, "rare", "usual")
    assert gf.windows(table, 1, 1, channel="sensor").y.tolist() == ["rare"] * 3 + ["usual"] * 17


def test_each_id_can_be_a_series():
    table = stacked(a=np.arange(4.0), b=np.arange(4.0)).assign(value=np.arange(8) / 4)
    table = pd.concat([table.assign(run=run, label=f"is {run}") for run in "xy"], ignore_index=True)
    X, y = gf.datasets.read_series(table, channel="sensor")
    assert_array_equal(X, [np.arange(8).reshape(2, 4) / 4] * 2)
    assert y.tolist() == ["is x", "is y"]
    table.loc[15, "label"] = "other"
    with pytest.raises(ValueError, match="label of series y changes"):
        gf.datasets.read_series(table, channel="sensor")
