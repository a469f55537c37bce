"""Reading, cutting and writing files, from Python and from the command line."""

import contextlib
import functools
import io
import os
from pathlib import Path

import gramfield as gf
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import peers
from gramfield.cli import main as command_line
from numpy.lib.stride_tricks import sliding_window_view

from . import Case, walks

# gramfield reads every float exactly. Before version 3.1, pandas does only when it is asked to.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
read_csv = functools.partial(
    pd.read_csv, **({} if _IS_EXACT else {"float_precision": "round_trip"})
)


@functools.cache
def _write_inputs():
    """Write the files that the cases read, and return the series and the runs that they hold."""
    X = walks(4000, 501).round(6)
    y = np.arange(4000) % 3
    np.savetxt("wide.tsv", np.c_[y, X], "%.9g", "\t")
    np.savetxt("small.tsv", np.c_[y, X][:60], "%.9g", "\t")
    tall = np.c_[np.arange(200_000) % 3, X[:, :500].reshape(200_000, -1)]
    np.savetxt("tall.tsv", tall, "%.9g", "\t")

    rows = [",".join(map(str, x)) + f":{label}\n" for x, label in zip(X.tolist(), y, strict=True)]
    header = "@problemName P\n@timeStamps false\n@univariate true\n@classLabel true 0 1 2\n@data\n"
    Path("wide.ts").write_text(header + "".join(rows))

    times = pd.date_range("2020", periods=400_000, freq="s")
    pd.DataFrame({"time": times, "value": X.flat[:400_000]}).to_csv("signal.csv", index=False)
    tracks = {"id": np.repeat(np.arange(400), 501), "x": X[:400].flat, "y": X[400:800].flat}
    pd.DataFrame(tracks).to_csv("tracks.csv", index=False)
    runs = pd.DataFrame(walks(3, 90_000).round(6).T, columns=["flow", "heat", "load"])
    runs["time"] = times[:90_000]
    runs["run"] = np.arange(90_000) // 10_000
    runs["label"] = np.arange(90_000) // 3000 % 2
    runs.to_csv("runs.csv", index=False)
    return X, runs


def _cut_with_pandas(runs):
    channels = runs.groupby("run")[["flow", "heat", "load"]]
    views = [sliding_window_view(run.to_numpy(), 101, axis=0)[::50] for _, run in channels]
    return np.concatenate(views)


def reading_cases():
    from aeon.datasets import load_from_ts_file

    _, runs = _write_inputs()
    for name in ("wide.tsv", "tall.tsv", "small.tsv"):
        yield Case(
            f"read_series {name}",
            lambda n_jobs, name=name: gf.datasets.read_series(name, label=0),
            functools.partial(np.loadtxt, name, delimiter="\t"),
        )
    yield Case(
        "read_series wide.ts",
        lambda n_jobs: gf.datasets.read_series("wide.ts"),
        lambda: load_from_ts_file("wide.ts"),
    )
    yield Case(
        "read_signal",
        lambda n_jobs: gf.datasets.read_signal("signal.csv"),
        lambda: read_csv("signal.csv", parse_dates=["time"]),
    )
    yield Case(
        "read_trajectories",
        lambda n_jobs: gf.datasets.read_trajectories("tracks.csv"),
        lambda: [t.to_numpy().T for _, t in read_csv("tracks.csv").groupby("id")[["x", "y"]]],
    )
    yield Case(
        "windows of a frame", lambda n_jobs: gf.windows(runs, 101), lambda: _cut_with_pandas(runs)
    )
    yield Case(
        "windows of a file",
        lambda n_jobs: gf.windows("runs.csv", 101),
        lambda: _cut_with_pandas(read_csv("runs.csv", parse_dates=["time"])),
    )
    yield Case("make_cbf", lambda n_jobs: gf.datasets.make_cbf(10_000))


def _save_pictures_with_pyts(X):
    from pyts.image import GramianAngularField

    for number, picture in enumerate(GramianAngularField(224).transform(X)):
        plt.imsave(f"{number}.png", picture, vmin=-1, vmax=1)


def _save_array_with_numpy(X):
    with Path("peer.npy").open("wb") as file:
        np.save(file, peers.gaf(X, 50))
        file.flush()
        os.fsync(file.fileno())


def export_cases():
    X, _ = _write_inputs()
    export = functools.partial(gf.export, fields="gasf", overwrite=True, verbose=False)
    yield Case(
        "export PNGs at 224",
        functools.partial(export, X[:60], "out", image_size=224, cmap="viridis"),
        lambda: _save_pictures_with_pyts(X[:60]),
    )
    yield Case(
        "export .npy",
        functools.partial(export, X, "out.npy", image_size=50),
        lambda: _save_array_with_numpy(X),
    )


def _run(arguments, n_jobs):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert command_line([*arguments.split(), f"--n-jobs={n_jobs}"]) == 0


def command_cases():
    _write_inputs()
    for arguments in [
        "evaluate small.tsv",
        "evaluate runs.csv --window 301",
        "fit small.tsv series.gramfield --overwrite",
        "fit runs.csv windows.gramfield --window 301 --overwrite",
        "fit runs.csv detector.gramfield --task detect --overwrite",
        "predict series.gramfield wide.tsv",
        "predict windows.gramfield runs.csv --proba",
        "detect signal.csv --top 5",
        "detect runs.csv --model detector.gramfield",
        "encode wide.tsv out.npy --image-size 50 --overwrite",
        "encode runs.csv pictures --window 301 --hop 150 --image-size 50 --overwrite",
        "stream signal.csv out.npy --window 999 --hop 99 --image-size 50 --overwrite",
        "plot small.tsv figure.png --overwrite",
    ]:
        command, *files = arguments.split(" --")[0].split()
        yield Case(f"gramfield {command} {' '.join(files)}", functools.partial(_run, arguments))
