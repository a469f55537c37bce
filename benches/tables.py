"""Reading tables and cutting windows, beside the pandas calls that give the same result.

    python benches/tables.py [read] [memory] [cut]

The files are generated. Times are those of the processor, on all threads. A ratio is gramfield's
time or memory divided by pandas's, so below 1 gramfield needs less.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from timing import duration, header, row

RANDOM = np.random.default_rng(0)
CHANNELS = list("abcdef")
#: Before version 3.1, pandas reads numbers exactly only if it is asked to.
IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
EXACT = {} if IS_EXACT else {"float_precision": "round_trip"}
EUROPEAN = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M:%S"}
FAST_GZIP = {"method": "gzip", "compresslevel": 1}


def recording(rows, step=20):
    frame = pd.DataFrame(RANDOM.normal(size=(rows, 6)).round(5), columns=CHANNELS)
    frame.insert(0, "time", np.datetime64("2024-01-01", "ms") + step * np.arange(rows))
    frame["label"] = pd.Series(["walk", "run"]).take(np.arange(rows) // 1000 % 2).array
    return frame


def series(count, length):
    frame = pd.DataFrame(RANDOM.normal(size=(count, length)).round(6)).add_prefix("t")
    return pd.concat([pd.Series(np.arange(count) % 3, name="label"), frame], axis=1)


def signal_with_pandas(path, **options):
    frame = pd.read_csv(path, **options, **EXACT)
    if not frame["time"].is_monotonic_increasing:
        frame = frame.sort_values("time", kind="stable")
    return frame[CHANNELS].to_numpy().T


def dated_with_pandas(path):
    return signal_with_pandas(path, parse_dates=["time"])


def european_with_pandas(path):
    return signal_with_pandas(path, parse_dates=["time"], **EUROPEAN)


def column_with_pandas(path):
    return pd.read_csv(path)["v"].to_numpy(float)


def series_with_pandas(path):
    frame = pd.read_csv(path, **EXACT)
    y = frame.pop("label").to_numpy()
    return np.ascontiguousarray(frame.to_numpy()), y


def write_tables(folder):
    """Yield each file, with its readers in gramfield and in pandas."""
    dated = recording(300_000)
    gappy = dated.drop(columns="label")
    gappy[CHANNELS] = gappy[CHANNELS].mask(RANDOM.random((len(dated), 6)) < 0.02)
    counted = dated.assign(time=dated["time"].dt.as_unit("ns").astype("int64"))
    integers = pd.DataFrame({"v": RANDOM.integers(0, 1024, 3_000_000)})
    signals = {
        "dates.csv": (dated, dated_with_pandas, {}),
        "gaps.csv": (gappy, dated_with_pandas, {}),
        "day first.csv": (recording(300_000, step=10_000), european_with_pandas, EUROPEAN),
        "nanoseconds.csv": (counted, signal_with_pandas, {}),
        "nanoseconds.csv.gz": (counted, signal_with_pandas, {"compression": FAST_GZIP}),
        "integers.csv": (integers, column_with_pandas, {}),
    }
    for name, (frame, peer, options) in signals.items():
        frame.to_csv(folder / name, index=False, **options)
        yield folder / name, gf.datasets.read_signal, peer
    for name, shape in {"series.csv": (4000, 500), "short series.csv": (100_000, 16)}.items():
        series(*shape).to_csv(folder / name, index=False)
        yield folder / name, gf.datasets.read_series, series_with_pandas


def least_times(*calls, rounds=9):
    """Return the least processor time of each call. They take turns."""
    least = [np.inf] * len(calls)
    for _ in range(rounds):
        for number, call in enumerate(calls):
            start = time.process_time()
            call()
            least[number] = min(least[number], time.process_time() - start)
    return least


def time_reading(files):
    header("Reading", "File", "Size", "gramfield", "pandas", "Ratio")
    for path, *readers in files:
        np.testing.assert_equal(*(read(path) for read in readers))
        ours, peer = least_times(*(lambda read=read, path=path: read(path) for read in readers))
        size = f"{path.stat().st_size / 1e6:.0f} MB"
        row(path.name, size, duration(ours), duration(peer), f"{ours / peer:.2f}")


def peak_memory(call):
    """Return the megabytes that a call adds to the peak of a new process. It needs Linux."""
    peak = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    setup = "from tables import *\nfrom gramfield.datasets import *"
    code = f"{setup}\nbefore = {peak}\n{call}\nprint({peak} - before)"
    folder = Path(__file__).parent
    return int(subprocess.check_output([sys.executable, "-c", code], cwd=folder)) / 1000


def measure_memory(files):
    header("Peak memory", "File", "gramfield", "pandas", "Ratio")
    for path, *readers in files[0], files[-2]:
        ours, peer = (peak_memory(f"{read.__name__}({str(path)!r})") for read in readers)
        row(path.name, f"{ours:.0f} MB", f"{peer:.0f} MB", f"{ours / peer:.2f}")


def cut_with_pandas(frame, window, hop):
    """Return the windows and their labels as one would without gramfield."""
    X = []
    y = []
    for _, run in frame.groupby("run"):
        X.append(sliding_window_view(run[CHANNELS].to_numpy(), window, axis=0)[::hop])
        y.append(run["label"].iloc[window - 1 :: hop].to_numpy())
    return np.concatenate(X), np.concatenate(y)


def time_cutting():
    frame = recording(3_000_000)
    frame["run"] = np.arange(len(frame)) // 100_000
    peer, *ours = least_times(
        lambda: cut_with_pandas(frame, 128, 64),
        lambda: gf.windows(frame, 128, 64).y,
        lambda: np.asarray(gf.windows(frame, 128, 64)),
        rounds=3,
    )
    header("Cutting three million rows of six channels", "Result", "gramfield", "pandas", "Ratio")
    for name, taken in zip(("windows and labels", "copied into an array"), ours, strict=True):
        row(name, duration(taken), duration(peer), f"{taken / peer:.2f}")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["read", "memory", "cut"]
    with tempfile.TemporaryDirectory() as name:
        files = list(write_tables(Path(name))) if {"read", "memory"} & set(parts) else []
        if "read" in parts:
            time_reading(files)
        if "memory" in parts and sys.platform == "linux":
            measure_memory(files)
    if "cut" in parts:
        time_cutting()
