"""The commands that find anomalies."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pumps import pump, rows_of, write


@pytest.fixture(autouse=True)
def _normal_run():
    write(pump(0), "run0.csv")


@pytest.fixture
def faulty():
    frame = pump(7, 3000).drop(columns="label")
    frame.loc[2000:2020, "heat"] += 30
    write(pump(8, 3000), "normal.csv")
    return write(frame)


@pytest.mark.parametrize("source", ["", "--normal normal.csv", "--model detector"])
def test_detect_lists_events(run, faulty, source):
    run("fit normal.csv detector --task detect")
    events = json.loads(run(f"detect new.csv {source} --top 2 --json --figure odd.png").out)
    worst = events[0]
    assert (len(events), worst["channel"], 1990 < worst["peak"] < 2030) == (2, "heat", True)
    assert pd.Timestamp(worst["peak_time"]) == pump(7, 3000)["time"][worst["peak"]]
    assert Image.open("odd.png").width > 400
    header, first, *_ = rows_of(run(f"detect new.csv {source}"))
    assert dict(zip(header, first, strict=True))["peak"] == str(worst["peak"])


def test_detect_raises_one_alarm_at_the_start_of_a_fault(run, faulty):
    out = run("detect - --normal normal.csv --json", pipe=faulty).out
    alarms = [json.loads(line) for line in out.splitlines()]
    during = [alarm for alarm in alarms if "00:00:40" <= alarm["time"][11:] < "00:00:41"]
    assert [(alarm["time"][11:], alarm["channel"]) for alarm in during] == [("00:00:40", "heat")]


@pytest.mark.filterwarnings("default")
@pytest.mark.parametrize("source", ["new.csv", "-"])
def test_detect_warns_of_another_rate_than_the_normal_one(run, source):
    run("fit run0.csv alarm --task detect")
    printed = run(f"detect {source} --model alarm", pipe=write(pump(5, hertz=25)))
    assert "0.04 s apart, but the detector was fitted on samples 0.02 s apart" in printed.err


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize("source", ["new.csv", "-"])
def test_detect_warns_once_of_a_sensor_that_dies(run, monkeypatch, source):
    monkeypatch.setattr("gramfield._tables.pipe._READ_BYTES", 1000)
    frame = pump(5)
    frame.loc[100:120, "flow"] = np.nan
    frame.loc[400:, "heat"] = np.nan
    error = run(f"detect {source} --normal run0.csv", pipe=write(frame)).err
    assert error.count("warning") == 1
    assert "heat has had no values for 64 samples at 2024-05-01 00:00:09.26;" in error


def test_rows_that_a_pipe_loses_raise_no_alarm(run):
    frame = pump(5, rows=3000)[["time"]]
    frame["flow"] = np.sin(np.arange(3000) / 5) + np.random.default_rng(0).normal(0, 0.01, 3000)
    write(frame[:2000])
    run("fit new.csv alarm --task detect")
    text = write(frame[2000:].drop(range(2500, 2505)))
    assert run("detect - --model alarm", pipe=text).out == ""
    assert run("detect - --model alarm --time none", pipe=text).out != ""


def metric(rows=3000):
    """A steady metric with a lasting change at 2000, and a spike at 2200."""
    values = np.random.default_rng(0).normal(50, 1, rows)
    values[2000:] += 20
    values[2200] = 900
    return pd.DataFrame({"time": pd.date_range("2024", periods=rows, freq="min"), "=load": values})


def test_a_pipe_raises_one_alarm_for_a_lasting_change_and_one_for_what_follows(run):
    write(metric()[:1500], "normal.csv")
    text = write(metric()[1500:])
    change, spike = rows_of(run("detect - --normal normal.csv", pipe=text))
    assert (change[0], spike[0]) == ("2024-01-02 09:20:00", "2024-01-02 12:40:00")
    assert spike[2:4] == ["'=load", "900.0"]
    assert float(change[4]) == pytest.approx(50, abs=3)
    assert rows_of(run("detect - --normal normal.csv --threshold 3", pipe=text)) == [spike]


@pytest.mark.parametrize("source", ["", "--normal normal.csv", "--model detector"])
@pytest.mark.parametrize("labels", ["--label page", "--label incidents.csv"])
def test_evaluate_replays_a_labelled_history(run, source, labels):
    frame = metric()
    write(frame[:1500], "normal.csv")
    run("fit normal.csv detector --task detect")
    starts = frame.time[[2200, 2700]]
    write(pd.DataFrame({"start": starts, "end": starts}), "incidents.csv")
    write(frame.assign(page=frame.time.isin(starts) * 1) if "page" in labels else frame)
    command = f"evaluate new.csv --task detect {source} {labels} --json"
    report = json.loads(run(f"{command} --figure replay.png").out)
    assert (report["incidents"], report["caught"], report["delay"]) == (2, 0.5, 0)
    assert report["false_alarms"] == 1
    assert json.loads(run(f"{command} --threshold 3").out)["false_alarms"] == 0
    assert Image.open("replay.png").width > 400
