import csv
import errno
import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield.cli import main
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

X, Y = gf.datasets.make_cbf(60, 0)
COMMAND = [sys.executable, "-m", "gramfield"]


@pytest.fixture(autouse=True)
def _files():
    Path("Set").mkdir()
    for split, rows in (("TRAIN", range(30)), ("TEST", range(30, 60))):
        Path(f"Set/Set_{split}.tsv").write_text(
            "".join("\t".join([Y[k], *map(str, X[k])]) + "\n" for k in rows)
        )
    Path("signal.csv").write_text(
        "time,value\n" + "".join(f"{t},{value}\n" for t, value in enumerate(X[0]))
    )
    Path("numbers.csv").write_text("1,2,3\n4,5,6\n")


def test_the_demo_needs_no_data_and_saves_a_figure(run):
    assert "test error:" in run("evaluate").out
    assert Image.open("gramfield-demo.png").width > 500
    assert json.loads(run("evaluate --json").out)["figure"] == "gramfield-demo-2.png"


@pytest.mark.parametrize(
    ("arguments", "model"),
    [
        ("Set", "FieldClassifier"),
        ("Set --model tiled", "TiledCNNClassifier"),
        ("Set/Set_TEST.tsv", "FieldClassifier"),
    ],
)
def test_evaluate(run, arguments, model):
    result = json.loads(run(f"evaluate {arguments} --json").out)
    assert (result["model"], result["test_error"] < 0.25) == (model, True)


def test_evaluate_takes_tracks(run, rng):
    rows = [
        f"{k},{x},{y},{'ab'[k % 2]}\n"
        for k in range(20)
        for x, y in rng.normal(5 * (k % 2), size=(9, 2))
    ]
    Path("tracks.csv").write_text("id,x,y,label\n" + "".join(rows))
    result = json.loads(run("evaluate tracks.csv --json").out)
    assert (result["n_series"], result["largest_class"], result["test_error"] < 0.2) == (
        20,
        0.5,
        True,
    )


def test_fit_and_predict(run):
    run("fit Set/Set_TRAIN.tsv model")
    expected = gf.FieldClassifier(random_state=0).fit(X[:30], Y[:30]).predict(X[30:]).tolist()
    assert run("predict model Set/Set_TEST.tsv").out.split() == expected
    header, *rows = run("predict model Set/Set_TEST.tsv --proba").out.split()
    assert (header, [row.split(",")[0] for row in rows]) == ("label,bell,cylinder,funnel", expected)


def test_classes_that_spell_numbers_are_compared_with_the_labels_as_numbers(run):
    labels = np.array(["0.50", "1.00", "1.50"] * 20)
    gf.save(gf.FieldClassifier(4, random_state=0).fit(X, labels), "model")
    header = ",".join(["label", *(f"t{k}" for k in range(X.shape[1]))])
    np.savetxt("doses.csv", np.c_[labels.astype(float), X], "%.2f", ",", header=header, comments="")
    assert "error against the file's labels: 0.000" in run("predict model doses.csv").err


def test_the_models_options_have_flags(run):
    run("fit Set/Set_TRAIN.tsv model --views linear,spectrum --channels all")
    options = gf.load("model").get_params()
    assert (list(options["views"]), options["channels"]) == (["linear", "spectrum"], "all")


def test_series_far_from_the_training_set_are_counted_once(run, rng):
    run("fit Set/Set_TRAIN.tsv model")
    assert "novelty" not in run("predict model Set/Set_TRAIN.tsv").err
    np.save("odd.npy", np.vstack([X[:6], rng.normal(0, 1000, (2, X.shape[1]))]))
    (line,) = run("predict model odd.npy").err.splitlines()
    assert "2 of 8 series (25.0%) are far from the training set" in line


def test_labels_stay_text_in_every_result(run):
    labels = {"bell": "=1+1", "cylinder": "two\nlines", "funnel": 'a,"b";@c'}
    frame = pd.DataFrame(X).add_prefix("t").assign(label=pd.Series(Y).map(labels))
    frame.to_csv("odd.csv", index=False)
    run("fit odd.csv model")
    shown = {"'=1+1", "two\nlines", 'a,"b";\'@c'}
    rows = list(csv.reader(io.StringIO(run("predict model odd.csv").out)))
    assert (len(rows), {label for (label,) in rows}) == (60, shown)
    header, *rows = csv.reader(io.StringIO(run("predict model odd.csv --proba").out))
    assert set(header[1:]) == {row[0] for row in rows} == shown
    lines = run("evaluate odd.csv").out.splitlines()
    assert all(": " in line for line in lines)
    assert {"recall of '=1+1", "recall of two\\nlines"} < {line.split(":")[0] for line in lines}
    assert set(json.loads(run("evaluate odd.csv --json").out)["recall"]) == set(labels.values())


def test_wildcards_are_expanded_unless_they_are_a_files_name(run):
    run("encode Set/*.tsv both.npy --image-size 4")
    assert_array_equal(np.load("both.npy"), gf.encode(np.roll(X, 30, axis=0), image_size=4))
    Path("signal.csv").rename("s[1].csv")
    Path("s1.csv").write_text("not a table")
    run("stream s[1].csv one.npy --window 100")
    run("stream s?1?.csv two.npy --window 100")
    assert_array_equal(np.load("one.npy"), np.load("two.npy"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model Set/*.tsv", "reads one file, but 2 match"),
        ("evaluate --model tile", "field or tiled"),
        ("encode signal.csv a.npy --size 8", "unrecognized arguments: --size"),
        ("fit signal.csv model --channels value", "invalid choice"),
    ],
)
def test_a_mistake_in_the_arguments_has_the_status_2(capsys, command, message):
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("number", [errno.EPIPE, errno.EINVAL])
def test_a_closed_pipe_ends_a_command_quietly_as_on_any_system(monkeypatch, capsys, number):
    class Closed(io.StringIO):
        def write(self, text):
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr("sys.stdout", Closed())
    assert main(["encode", "Set/Set_TRAIN.tsv", "a.npy"]) == 141
    assert "gramfield:" not in capsys.readouterr().err


def test_encode_stream_and_plot(run):
    run("encode Set/Set_TRAIN.tsv a.npy --image-size 8 --fields gadf --scaling=-2,2")
    assert_array_equal(np.load("a.npy"), gf.encode(X[:30], "gadf", 8, scaling=(-2, 2)))
    run("encode Set/Set_TRAIN.tsv pictures --image-size 8")
    assert len(list(Path("pictures/bell").iterdir())) == 10
    run("stream signal.csv b.npy --window 16 --hop 5")
    assert_array_equal(np.load("b.npy"), gf.encode_windows(X[0], 16, 5))
    run("plot Set/Set_TRAIN.tsv figure.svg")
    assert "<svg" in Path("figure.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate ECG20", "did you mean"),
        ("encode absent.csv a.npy", "absent.csv: No such file"),
        ("encode numbers.csv a.npy", "--label none"),
        ("plot Set/Set_TRAIN.tsv signal.csv", "pass --overwrite to"),
        ("stream signal.csv --window 9", "names another file"),
        ("encode signal.csv a.npy", "with --window N"),
        ("encode Set/Set_TRAIN.tsv a.npy --fields gaf", "'gaf'"),
        ("encode Set/Set_TRAIN.tsv a.npy --image-size 9999999", "at most"),
        ("stream signal.csv a.npy --window 999", "fewer than --window 999"),
        ("fit numbers.csv numbers.csv --overwrite", "is the input"),
        ("fit numbers.csv model --label none", "no labels"),
        ("fit Set/Set_TRAIN.tsv Set/Set_TEST.tsv --overwrite", "named like data"),
        ("evaluate Set/Set_TEST.tsv Set/../Set/Set_TEST.tsv", "named twice"),
        ("evaluate Set --window 9", "is a folder"),
        ("evaluate Set --label 0", "--label is for files"),
        ("evaluate absent.csv", "absent.csv: No such file"),
        ("evaluate Set/Set_TEST.tsv --hop 3", "--hop needs --window"),
        ("evaluate Set/Set_TEST.tsv --task regress", "include 'cylinder'"),
        ("evaluate Set --figure a.docx", "a figure is"),
        ("evaluate Set --threshold 2", "--threshold needs --task detect"),
        ("evaluate Set --model tiled --views linear", "--views is for --model field"),
        ("evaluate signal.csv --task detect --window 9", "--window has no use"),
        ("encode Set/Set_TRAIN.tsv a.npy --label-by any", "--label-by needs --window"),
        ("fit absent*.csv model", "absent*.csv: No such file"),
        ("detect -", "pass --normal FILE"),
        ("predict signal.csv numbers.csv", "not a model"),
        ("plot Set/Set_TRAIN.tsv absent/figure.png", "no folder"),
    ],
)
def test_a_mistake_gives_one_line(run, command, message):
    out, error = run(command, status=1)
    lines = [line for line in error.splitlines() if not line.startswith("time: ")]
    assert (out, len(lines)) == ("", 1)
    assert message in lines[0]


@pytest.mark.parametrize("ending", ["", "oops\n"])
def test_frames_are_written_as_samples_arrive(ending):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*COMMAND, "stream", "a.npy", "--window", "8", "--hop", "4"], text=True, **pipes
    ) as process:
        for frame, text in enumerate(
            ["mv\n" + "".join(f"{v}\n" for v in X[0, :8]), "".join(f"{v}\n" for v in X[0, 8:12])]
        ):
            process.stdin.write(text)
            process.stdin.flush()
            assert process.stdout.readline() == f"{frame}\t{4 * frame}\t{4 * frame + 8}\n"
        error = process.communicate(ending)[1]
    assert (process.returncode, "line 14" in error, Path("a.npy").exists()) == (
        (1, True, False) if ending else (0, False, True)
    )
    assert_allclose(
        np.load("a.npy.partial" if ending else "a.npy"), gf.encode_windows(X[0, :12], 8, 4)
    )


@pytest.mark.parametrize("bad", ["oops", "nan"])
@pytest.mark.parametrize("output", ["a.npy", "pictures"])
def test_frames_before_a_bad_sample_are_kept(bad, output):
    def stream(last, *options):
        text = "".join(f"{value}\n" for value in [*range(50), last, 1, 2])
        command = [*COMMAND, "stream", output, "--window", "10", "--hop", "5", *options]
        return subprocess.run(command, input=text, capture_output=True, text=True)

    done = stream(bad)
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 9)
    if output == "pictures":
        assert len(Path("pictures/manifest.csv.partial").read_text().splitlines()) == 10
        assert stream(0, "--overwrite").returncode == 0
    else:
        assert len(np.load("a.npy.partial")) == 9


def test_help_and_a_first_image_load_nothing_slow(python):
    assert (
        python("""
        import contextlib, sys
        from gramfield.cli import main
        with contextlib.suppress(SystemExit), contextlib.redirect_stdout(sys.stderr):
            main(["fit", "--help"])
        gf.encode([1, 2, 3])
        print({"sklearn", "pandas", "scipy", "matplotlib"} & set(sys.modules))
    """)
        == "set()"
    )


def test_a_missing_extra_names_its_command(python):
    assert 'pip install ".[plot]"' in python("""
        import sys
        sys.modules["matplotlib"] = None
        try:
            gf.plot
        except ImportError as error:
            print(error)
    """)


def test_redirected_output_is_utf8():
    Path("cyrillic.tsv").write_text(
        "".join("\t".join(["дн"[k % 2], *map(str, X[k])]) + "\n" for k in range(8)), "utf-8"
    )
    gf.save(gf.FieldClassifier(2).fit(*gf.datasets.read_series("cyrillic.tsv")), "model")
    done = subprocess.run(
        [*COMMAND, "predict", "model", "cyrillic.tsv"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert set(done.stdout.decode("utf-8").split()) == {"д", "н"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_frames_so_far(number):
    with subprocess.Popen(
        [*COMMAND, "stream", "a.npy", "--window", "8"],
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    ) as process:
        process.stdin.write("".join(f"{value}\n" for value in X[0, :8]))
        process.stdin.flush()
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == (130 if number == signal.SIGINT else -number)
        assert "a.npy.partial" in process.stderr.read()
    assert len(np.load("a.npy.partial")) == 1
