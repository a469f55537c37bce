"""The commands on recordings, and on tables whose rows depend on each other."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield.cli._flags import spell_flag
from gramfield.cli._parser import make_parser
from numpy.testing import assert_allclose
from PIL import Image
from pumps import pump, rows_of, write

RUNS = "run0.csv run1.csv run2.csv"


@pytest.fixture(autouse=True)
def _runs():
    for seed in range(3):
        write(pump(seed), f"run{seed}.csv")


@pytest.fixture
def model(run):
    run(f"fit {RUNS} model --window 0.8s --pure")
    return gf.load("model")


def test_evaluate_keeps_each_file_whole_and_reports_each_class(run):
    out, error = run(f"evaluate {RUNS} --window 40 --pure --json --figure matrix.png")
    report = json.loads(out)
    assert error == "time: time; id: none; label: label; channels: flow, heat\n"
    assert (report["n_folds"], "by group" in report["split"]) == (3, True)
    assert report["test_error"] < 0.05 < 0.4 < report["baseline_error"]
    assert report["balanced_accuracy"] == np.mean([report["recall"][k] for k in ("fast", "slow")])
    assert Image.open("matrix.png").width > 400
    assert "recall of fast:" in run(f"evaluate {RUNS} --window 40").out


@pytest.mark.parametrize("is_cut_already", [False, True])
def test_overlapping_windows_do_not_vouch_for_each_other(run, rng, is_cut_already):
    frame = pd.DataFrame({"value": rng.normal(size=1600).cumsum()})
    frame["label"] = rng.permutation(["a", "b"] * 20).repeat(40)
    if is_cut_already:
        windows = gf.windows(frame, 64, 4)
        write(pd.DataFrame(np.asarray(windows)[:, 0]).add_prefix("t").assign(label=windows.y))
    else:
        write(frame)
    options = "" if is_cut_already else "--window 64 --hop 4"
    report = json.loads(run(f"evaluate new.csv --json {options}").out)
    assert "stretches of time" in report["split"]
    assert report["test_error"] > 0.3


@pytest.mark.parametrize("heading", ["subject", "id"])
def test_a_subjects_series_stay_together(run, rng, heading):
    subjects = np.arange(60).repeat(5)
    X = rng.normal(size=(60, 40))[subjects] + rng.normal(0, 0.1, (300, 40))
    labels = np.array(["a", "b"])[subjects % 2]
    write(pd.DataFrame(X).add_prefix("t").assign(**{heading: subjects, "label": labels}))
    assert json.loads(run("evaluate new.csv --json").out)["test_error"] > 0.3
    assert json.loads(run("evaluate new.csv --json --id none").out)["test_error"] < 0.05


def waves(targets, rng):
    X = np.sin(np.outer(0.2 + np.argsort(np.argsort(targets)) / 100, np.arange(60)))
    return pd.DataFrame(X + rng.normal(0, 0.01, X.shape)).add_prefix("t").assign(target=targets)


def test_fractions_are_regressed(run, rng):
    write(waves(1e6 + np.arange(40) / 8, rng))
    report = json.loads(run("evaluate new.csv --json --figure fit.svg").out)
    assert (report["model"], report["metric"]) == ("FieldRegressor", "RMSE")
    assert report["baseline_error"] == pytest.approx(np.std(np.arange(40) / 8))
    assert report["test_error"] < report["baseline_error"] / 3
    run("fit new.csv model")
    out, error = run("predict model new.csv")
    assert_allclose(np.loadtxt(out.splitlines()), 1e6 + np.arange(40) / 8, rtol=0, atol=0.2)
    assert "RMSE against" in error


@pytest.mark.parametrize(
    ("targets", "asks"),
    [
        (np.arange(30), True),
        (np.arange(60) // 4 * 5 + 20, True),
        (np.arange(60) // 4 + 1, False),
        (np.arange(30) % 3 * 100, False),
    ],
)
def test_whole_numbers_that_look_like_a_quantity_ask(run, rng, targets, asks):
    write(waves(targets, rng))
    error = run("fit new.csv model", status=int(asks)).err
    assert ("--task regress" in error) == asks
    assert "FieldRegressor" in run("fit new.csv other --task regress").err


@pytest.mark.parametrize("is_cycle", [False, True])
def test_a_forecast_is_compared_with_the_last_value(run, rng, is_cycle):
    # Nothing forecasts a random walk better than its last value, least of all another channel.
    load = np.sin(np.arange(600) / 3) if is_cycle else rng.normal(size=600).cumsum()
    write(pd.DataFrame({"load": load, "noise": rng.normal(size=600)}))
    channel = "load" if is_cycle else "noise"
    command = f"evaluate new.csv --window 20 --hop 5 --horizon 4 --label load --columns {channel}"
    report = json.loads(run(f"{command} --json").out)
    ends = np.arange(19, 596, 5)
    expected = np.sqrt(np.mean((load[ends + 4] - load[ends]) ** 2))
    assert report["last_value_error"] == pytest.approx(expected)
    assert report["baseline"] == "always predict the mean"
    assert ("is worse than repeating the last value" in report["verdict"]) != is_cycle


def test_both_commands_report_windows_that_are_far_from_the_training_set(run, model):
    frame = pump(7)
    frame.loc[300:, "heat"] += 1000
    text = write(frame)
    share = "15 of 29 windows (51.7%) are far from the training set"
    assert share in run("predict model new.csv").err
    first, last = run("predict model -", pipe=text).err.splitlines()[1:]
    assert ("ends at 2024-05-01 00:00:06.38" in first, share in last) == (True, True)
    report = json.loads(run(f"evaluate {RUNS} new.csv --window 40 --json").out)
    assert report["novel_share"] == pytest.approx(15 / 116, abs=0.02)


def test_labels_may_come_from_a_file_of_intervals(run):
    write(pump(0).drop(columns="label").assign(time=np.arange(600) / 50))
    Path("notes.csv").write_text("start,end,label\n0,2.99,slow\n3,5.99,fast\n6,8.99,slow\n")
    run("encode new.csv pictures --window 1s --hop 1s --label notes.csv --label-by majority")
    assert [len(list(Path("pictures", name).iterdir())) for name in ("slow", "fast")] == [6, 3]
    assert "is the input" in run("encode new.csv notes.csv --window 9 --label notes.csv", 1).err


def test_one_sensor_a_row_and_words_for_gaps(run, model):
    frame = pump(7).drop(columns="label").astype({"heat": object})
    frame.loc[100, "heat"] = np.nan
    write(frame, "wide.csv")
    long = (
        frame.fillna("offline").melt("time", var_name="sensor").sort_values("time", kind="stable")
    )
    text = write(long)
    options = "--channel sensor --na-values offline"
    expected = run("predict model wide.csv").out
    assert run(f"predict model new.csv {options}").out == expected
    assert run(f"predict model - {options}", pipe=text).out == expected
    run(f"plot new.csv gallery.png --window 40 {options} --columns flow")


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize("command", ["predict model {}", "stream {} a.npy --window 40 --hop 20"])
@pytest.mark.parametrize("source", ["new.csv", "-"])
def test_rows_in_no_window_are_counted(run, model, command, source):
    text = write(pump(7, 400).drop([*range(100, 150), *range(180, 300)]))
    assert "30 of 230 rows are in no window" in run(command.format(source), pipe=text).err


def test_predict_cuts_as_in_training_and_finds_its_channels_by_name(run, model):
    frame = pump(7).drop(range(250, 330))
    text = write(frame[["heat", "time", "flow"]].assign(spare=1.5))
    windows = gf.windows(frame, 40, 20)
    rows = rows_of(run("predict model new.csv"))
    assert [pd.Timestamp(time) for time, _ in rows] == list(windows.stop)
    assert [label for _, label in rows] == list(model.predict(windows))
    assert rows_of(run("predict model -", pipe=text)) == rows

    header, *rows = rows_of(run("predict model new.csv --proba --hop 2s"))
    assert header == ["time", "label", "fast", "slow"]
    expected = model.predict_proba(gf.windows(frame, 40, 100))
    assert_allclose(np.array(rows)[:, 2:].astype(float), expected, atol=1e-4)


@pytest.mark.filterwarnings("default")
def test_predict_resamples_to_the_models_rate(run, model):
    frame = pump(7, 1800, 150)
    write(frame)
    printed = run("predict model new.csv")
    assert "resampled" in printed.err
    expected = model.predict(gf.windows(frame, 40, 20, rate=50))
    assert [label for _, label in rows_of(printed)] == list(expected)


def test_ids_may_take_turns_in_a_pipe(run, model):
    both = pd.concat([pump(7, 100).assign(id="=a"), pump(8, 100).assign(id="b")])
    rows = rows_of(run("predict model -", pipe=write(both.sort_values("time", kind="stable"))))
    assert sorted(rows) == rows_of(run("predict model new.csv"))
    assert [row[0] for row in rows] == ["'=a", "b"] * 4


def test_a_dead_sensor_has_no_result(run, model):
    frame = pump(7, 300)
    frame.loc[100:199, "heat"] = np.nan
    printed = run("predict model -", pipe=write(frame))
    assert [row[1] == "NA" for row in rows_of(printed)] == [False] * 4 + [True] * 6 + [False] * 4


def test_a_result_is_printed_as_soon_as_it_is_known(model):
    header, *lines = write(pump(7)).splitlines(keepends=True)
    command = [sys.executable, "-m", "gramfield", "predict", "model", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        for arrival, time in [([header, *lines[:40]], "00.78"), (lines[40:60], "01.18")]:
            process.stdin.writelines(arrival)
            process.stdin.flush()
            assert process.stdout.readline() == f"2024-05-01 00:00:{time},slow\n"
    assert process.returncode == 0


def test_the_papers_classifier_remembers_its_windows_too(run):
    run("fit run0.csv model --window 40 --model tiled")
    assert len(rows_of(run("predict model run1.csv"))) == 29


def test_encode_sorts_windows_into_classes(run):
    run(f"encode {RUNS} pictures --window 1s --hop 1s --image-size 8")
    assert len(list(Path("pictures/fast").iterdir())) == 18
    assert set(pd.read_csv("pictures/manifest.csv")["group"]) == set(RUNS.split())
    run("plot run0.csv gallery.png --window 1s --channel heat")
    assert Image.open("gallery.png").width > 400


def test_no_frame_of_a_pipe_spans_a_hole(run):
    text = write(pump(7, 200).drop(range(50, 90)))
    out = run("stream live.npy --window 40 --hop 30 --image-size 6", pipe=text).out
    assert [int(line.split()[1]) for line in out.splitlines()] == [0, 50, 80, 110]
    run("stream new.csv whole.npy --window 40 --hop 30 --image-size 6")
    assert_allclose(np.load("live.npy"), np.load("whole.npy"), atol=1e-9)


def with_two_labels():
    return pump(0).assign(target=np.arange(600) // 200)


def with_two_ids():
    return pump(0).assign(subject=np.arange(600) // 300, run=np.arange(600) // 150)


def with_unclear_dates():
    dates = [f"{day:02}/02/2024" for day in range(1, 13)]
    return pump(0, 12).assign(time=dates, label=list("aabb" * 3))


@pytest.mark.parametrize("table", [with_two_labels, with_two_ids, with_unclear_dates])
def test_advice_names_flags_and_works(run, table):
    write(table())
    command = "fit new.csv model --window 4 --overwrite"
    message = run(command, status=1).err
    advice = re.findall(r"--(?:no-)?dayfirst|--(?:label|id) [\w,]*\w", message)
    assert advice
    assert "=" not in message
    for flag in advice:
        run(f"{command} {flag}")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("label", "fault, as logged"),
        ("label", -1),
        ("label", None),
        ("id", ["site", "pump $1"]),
        ("time", "date, local"),
        ("columns", [-2, -1]),
        ("skip_columns", []),
        ("skip_columns", ['it\'s "odd"', 3]),
        ("channel", "entity id"),
        ("na_values", ["-", "not, known"]),
        ("sheet", "March 2024"),
        ("label_by", "any"),
        ("delimiter", "\t"),
        ("delimiter", ";"),
        ("header", False),
        ("dayfirst", True),
        ("skip_rows", 12),
    ],
)
def test_a_spelt_flag_reads_back_as_its_value(name, value):
    arguments = make_parser().parse_args(["fit", "a", "b", *shlex.split(spell_flag(name, value))])
    assert getattr(arguments, name) == value


@pytest.mark.parametrize("as_numbers", [False, True])
def test_predict_prints_times_to_the_nanosecond(run, model, as_numbers):
    frame = pump(5)
    frame["time"] = frame["time"].dt.as_unit("ns") + pd.Timedelta(789, "ns")
    if as_numbers:
        frame["time"] = frame["time"].astype("int64")
    text = write(frame)
    for source in ("new.csv", "-"):
        assert rows_of(run(f"predict model {source}", pipe=text))[0][0] == str(frame["time"][39])


def test_the_advice_for_a_status_column_works_beside_a_label(run):
    write(pump(5).assign(status="ok", mode="auto"))
    error = run("evaluate new.csv --window 40", status=1).err
    assert "--columns flow,heat " in error
    assert "--label" not in error
    run("fit new.csv model --window 40 --columns flow,heat")


@pytest.mark.parametrize("source", ["new.csv", "-"])
def test_an_infinite_reading_is_refused_with_its_line(run, model, source):
    frame = pump(5)
    frame.loc[200, "heat"] = np.inf
    printed = run(f"predict model {source}", status=1, pipe=write(frame))
    assert "line 202, column 3: the value is infinite; write a missing reading" in printed.err
    assert len(rows_of(printed)) == (9 if source == "-" else 0)


def test_files_whose_clocks_differ_are_named(run):
    write(pump(5).assign(time=np.arange(600)))
    error = run("evaluate run0.csv new.csv --window 40", status=1).err
    assert "recording new.csv and recording run0.csv" in error


@pytest.mark.filterwarnings("default")
def test_windows_with_a_dead_sensor_are_left_out_of_training(run):
    frame = pump(5)
    frame.loc[400:, "heat"] = np.nan
    write(frame)
    error = run("fit run0.csv new.csv model --window 40").err
    assert "heat has no values in the window from 2024-05-01 00:00:08 in recording new.csv" in error
    assert "9 of 58 windows" in error
    assert "on 49 windows" in error
    error = run("encode new.csv images.npy --window 40 --hop 20 --missing interpolate").err
    assert "9 of 29 windows" in error

    write(frame.assign(heat=np.nan))
    assert "--columns" in run("evaluate new.csv --window 40", status=1).err


@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize("source", ["new.csv", "-"])
def test_devices_that_take_turns_are_not_mixed_unseen(run, model, source):
    both = pd.concat([pump(5).assign(unit="a"), pump(6).assign(unit="b")])
    text = write(both.sort_values("time", kind="stable"))
    assert "--id unit" in run(f"predict model {source}", status=1, pipe=text).err
    rows = rows_of(run(f"predict model {source} --id unit", pipe=text))
    assert sorted(row[0] for row in rows) == ["a"] * 29 + ["b"] * 29


@pytest.mark.parametrize("bytes_at_once", [50, 3000])
def test_a_pipe_runs_past_midnight_as_a_file_does(run, model, monkeypatch, bytes_at_once):
    monkeypatch.setattr("gramfield._tables.pipe._READ_BYTES", bytes_at_once)
    frame = pump(5, rows=300)
    frame["time"] = (frame["time"] - pd.Timedelta("2s")).dt.strftime("%H:%M:%S.%f")
    text = write(frame)
    assert run("predict model -", pipe=text).out == run("predict model new.csv").out


def test_seconds_since_1970_keep_their_microseconds(run, model):
    write(pump(5).assign(time=(1710925200.123456 + np.arange(600) / 50).round(6)))
    assert rows_of(run("predict model new.csv"))[0][0] == "1710925200.903456"


@pytest.mark.parametrize("source", ["new.csv", "-"])
def test_the_advice_for_a_renamed_channel_works(run, model, source):
    text = write(pump(5).rename(columns={"flow": "litres"}))
    error = run(f"predict model {source}", status=1, pipe=text).err
    assert "fitted on the channels flow, heat" in error
    assert rows_of(run(f"predict model {source} --columns litres,heat", pipe=text))
