"""Reading tables and cutting windows, beside the bare library calls.

    python benches/tables.py [read] [memory] [cut]

The files are generated. A ratio above 1 means that gramfield is faster, or uses less memory.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from numpy.lib.stride_tricks import sliding_window_view
from timing import best_times, duration, header, ratio, row

RANDOM = np.random.default_rng(0)


def recording(rows):
    frame = pd.DataFrame(RANDOM.normal(size=(rows, 6)).round(5), columns=list("abcdef"))
    frame.insert(0, "time", np.datetime64("2024-01-01", "ms") + 20 * np.arange(rows))
    frame["label"] = pd.Series(["walk", "run"]).take(np.arange(rows) // 1000 % 2).array
    return frame


def series(count, length):
    frame = pd.DataFrame(RANDOM.normal(size=(count, length)).round(6)).add_prefix("t")
    return pd.concat([pd.Series(np.arange(count) % 3, name="label"), frame], axis=1)


def write_tables(folder):
    """Return each file with the name of its reader."""
    tables = {
        "recording": (recording(400_000), "read_signal"),
        "integers": (pd.DataFrame({"v": RANDOM.integers(0, 1024, 5_000_000)}), "read_signal"),
        "series": (series(4000, 500), "read_series"),
        "short series": (series(100_000, 16), "read_series"),
        "small": (series(30, 128), "read_series"),
    }
    for name, (frame, reader) in tables.items():
        path = folder / f"{name}.csv"
        pa.csv.write_csv(pa.Table.from_pandas(frame), path)
        yield path, reader

    frame = recording(400_000)
    frame["time"] = frame["time"].dt.as_unit("ns").astype("int64")
    for name in ("nanoseconds.csv", "nanoseconds.csv.gz"):
        frame.to_csv(folder / name, index=False)
        yield folder / name, "read_signal"


def time_reading(files, folder):
    header("Reading", "File", "Size", "gramfield", "Against pandas", "Against pyarrow")
    for path, reader in files:
        read = getattr(gf.datasets, reader)
        calls = [
            lambda call=call, path=path: call(path) for call in (read, pd.read_csv, pa.csv.read_csv)
        ]
        ours, *peers = best_times(*calls, seconds=0.03, most_rounds=3)
        size = f"{path.stat().st_size / 1e6:.2g} MB"
        row(path.name, size, duration(ours), *(ratio(peer / ours) for peer in peers))

    from aeon.datasets import load_from_ts_file

    path = folder / "channels.ts"
    text = ":".join(
        ",".join(map(str, channel)) for channel in RANDOM.normal(size=(3, 500)).round(6)
    )
    tags = "@problemName P\n@timeStamps false\n@missing false\n@univariate false\n@equalLength true"
    path.write_text(f"{tags}\n@classLabel true a b\n@data\n" + f"{text}:a\n{text}:b\n" * 500)
    calls = lambda: gf.datasets.read_series(path), lambda: load_from_ts_file(str(path))
    ours, aeon = best_times(*calls, seconds=0.03, most_rounds=3)
    header("The .ts format", "File", "gramfield", "Against aeon")
    row(path.name, duration(ours), ratio(aeon / ours))


def peak_memory(setup, call):
    """Return the megabytes that a call adds to the peak of a new process. It needs Linux."""
    peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    code = f"{setup}\nbefore = {peak}\n{call}\nprint({peak} - before)"
    return int(subprocess.check_output([sys.executable, "-c", code])) / 1000


def measure_memory(files):
    header("Peak memory", "File", "gramfield", "Against pandas", "Against pyarrow")
    for path, reader in files[:3]:
        modules = (
            f"gramfield.datasets import {reader}",
            "pandas import read_csv",
            "pyarrow.csv import read_csv",
        )
        ours, *peers = (
            peak_memory(f"from {name} as read", f"read({str(path)!r})") for name in modules
        )
        row(path.name, f"{ours:.0f} MB", *(ratio(peer / ours) for peer in peers))


def cut_with_pandas(frame, window, hop):
    """Return the windows and their labels as one would without gramfield."""
    X = []
    y = []
    for _, run in frame.groupby("run"):
        X.append(sliding_window_view(run[list("abcdef")].to_numpy(), window, axis=0)[::hop])
        y.append(run["label"].iloc[window - 1 :: hop].to_numpy())
    return np.concatenate(X), np.concatenate(y)


def time_cutting():
    frame = recording(10_000_000)
    frame["run"] = np.arange(len(frame)) // 100_000
    calls = (
        lambda: cut_with_pandas(frame, 128, 64),
        lambda: gf.windows(frame, 128, 64).y,
        lambda: np.asarray(gf.windows(frame, 128, 64)),
    )
    peer, *ours = best_times(*calls, seconds=0.03, most_rounds=2)
    header("Cutting ten million rows of six channels", "Result", "gramfield", "Against pandas")
    for name, taken in zip(("windows and labels", "copied into an array"), ours, strict=True):
        row(name, duration(taken), ratio(peer / taken))


if __name__ == "__main__":
    parts = sys.argv[1:] or ["read", "memory", "cut"]
    with tempfile.TemporaryDirectory() as name:
        files = list(write_tables(Path(name))) if {"read", "memory"} & set(parts) else []
        if "read" in parts:
            time_reading(files, Path(name))
        if "memory" in parts and sys.platform == "linux":
            measure_memory(files)
    if "cut" in parts:
        time_cutting()
