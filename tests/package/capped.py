"""Runs public entries under ever looser caps on the address space, and prints how each run ended.

Usage: python capped.py [NAME ...]. Every run is a forked child, so that one that aborts can be
reported, and each starts with no threads and no working memory left over from another.
"""

import contextlib
import faulthandler
import gzip
import json
import os
import re
import resource
import signal
import sys
import traceback
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd

MB = 1 << 20

#: Each cap leaves this many times the room of the last. A smaller step searches more closely.
STEP = float(os.environ.get("CAP_STEP", "2.5"))
MOST_ROOM = 4096 * MB

#: A run has hung if it takes this many seconds of processor time, or of waiting.
MOST_CPU_SECONDS = int(os.environ.get("CAP_SECONDS", "20"))
MOST_SECONDS = 120

#: Rust ends the process if an ordinary allocation fails, and the C library if a new thread's does.
#: That is accepted for small ones. A buffer that grows with the input must give an error.
SMALL_ALLOCATION = 2 * MB
FAILED_ALLOCATION = re.compile(r"memory allocation of (\d+) bytes failed|thread-local data")

# The sizes make working arrays that are well over a small allocation.
RNG = np.random.default_rng(0)
LONG = RNG.normal(size=3_000_000).astype(np.float32)
SIGNAL = LONG[:400_000]
GAPPY = np.where(np.arange(len(LONG)) % 50 == 7, np.nan, LONG)
MANY = LONG[: 1200 * 40].reshape(1200, 40)
FEW = LONG[: 4 * 300_000].reshape(4, -1)
SMALL = LONG[: 30 * 40].reshape(30, 40)
TRACKS = np.cumsum(LONG[:1_200_000].reshape(6, 2, -1), axis=2)
IMAGES = LONG[: 40 * 160 * 160].reshape(40, 1, 160, 160)
FRAME = pd.DataFrame({"x": LONG[:1_000_000], "label": np.arange(1_000_000) // 1000 % 2})


def classes(X):
    return np.arange(len(X)) % 2


def classifier(X=SMALL, **options):
    return gf.FieldClassifier(4, random_state=0, **options).fit(X, classes(X))


def detector():
    return gf.FieldDetector(random_state=0).fit(SIGNAL[:600])


def follow(stream, values):
    stream.extend(values)
    stream.push(0.5)
    return stream.image() + stream.view()


def saved_and_loaded(stream):
    stream.extend(LONG)
    gf.save(stream, "stream.gramfield")
    return gf.load("stream.gramfield").series()


def exported_pictures():
    folder = gf.export(SMALL[:2], "pictures", image_size=1500, overwrite=True)
    return sorted(path.stat().st_size for path in Path(folder).rglob("*.png"))


def write_files():
    Path("signal.csv").write_text("v\n" + "1\n2\n" * 1_000_000)
    Path("series.csv").write_text(("0.5,1.5," * 200 + "a\n") * 4000)
    Path("series.ts").write_text("@classLabel true a\n@data\n" + ("1,2," * 200 + "3:a\n") * 4000)
    points = "".join(f"{row // 1000},{row % 7}.5,{row % 9}.5\n" for row in range(400_000))
    notes = "".join(f"{row}.5,note {row}\n" for row in range(300_000))
    Path("notes.csv.gz").write_bytes(gzip.compress(f"v,label\n{notes}".encode(), 1))
    Path("tracks.csv").write_text("id,x,y\n" + points)


#: A name starts with the public names that its entry covers.
ENTRIES = {
    "gasf": lambda: gf.gasf(LONG, 16),
    "gadf": lambda: gf.gadf(GAPPY, 16, missing="interpolate"),
    "mtf": lambda: gf.mtf(LONG, 16),
    "mtf with many bins": lambda: gf.mtf(SIGNAL, 1024, n_bins=1024),
    "encode": lambda: gf.encode([LONG, LONG[::2]], image_size=16, scaling=(-1, 1)),
    "paa": lambda: gf.paa(LONG, 2_000_000),
    "transition_matrix": lambda: gf.transition_matrix(LONG, n_bins=1024),
    "recurrence_plot": lambda: gf.recurrence_plot(LONG[:1500], threshold="point", dtype="uint8"),
    "invert_gasf": lambda: gf.invert_gasf(np.zeros((400, 50, 50), np.float32)),
    "to_time": lambda: gf.to_time(IMAGES[:4], 500_000),
    "FieldEncoder": lambda: gf.FieldEncoder(
        image_size=16, scaling="dataset", bin_edges="dataset"
    ).fit_transform(FEW),
    "GramianAngularField": lambda: gf.GramianAngularField().fit_transform(MANY),
    "MarkovTransitionField": lambda: gf.MarkovTransitionField(16).fit_transform(FEW),
    "RecurrencePlot": lambda: gf.RecurrencePlot().fit_transform(MANY),
    "JointRecurrencePlot": lambda: gf.JointRecurrencePlot().fit_transform(TRACKS[:2, :, :900]),
    "FieldDataset": lambda: gf.FieldDataset(FEW, image_size=600)[1],
    "encode_windows": lambda: gf.encode_windows(SIGNAL[:300_200], 300_000, image_size=8),
    "iter_windows": lambda: list(
        gf.iter_windows(GAPPY, 500_000, 500_000, image_size=8, missing="hold")
    ),
    "Stream": lambda: follow(gf.Stream(400_000, image_size=8), SIGNAL),
    "save load": lambda: saved_and_loaded(gf.Stream(2**22, image_size=8)),
    "export": lambda: np.load(gf.export(MANY, "images.npy", overwrite=True)),
    "export of pictures": exported_pictures,
    "windows": lambda: np.asarray(gf.windows(FRAME, 8, 2)),
    "datasets read_signal": lambda: gf.datasets.read_signal("signal.csv"),
    "datasets read_signal with many words": lambda: gf.datasets.read_signal("notes.csv.gz"),
    "windows of a file": lambda: np.asarray(gf.windows("notes.csv.gz", 1000)),
    "datasets read_series": lambda: gf.datasets.read_series("series.csv", label=-1)[0],
    "datasets read_series of .ts": lambda: gf.datasets.read_series("series.ts")[0],
    "datasets read_trajectories": lambda: gf.datasets.read_trajectories("tracks.csv")[0],
    "datasets make_cbf": lambda: gf.datasets.make_cbf(6000, random_state=0)[0],
    "FieldFeatures": lambda: gf.FieldFeatures(1, random_state=0).fit_transform(FEW),
    "FieldClassifier": lambda: classifier(MANY).predict_proba(MANY),
    "FieldClassifier explain": lambda: classifier().explain(SIGNAL[None, :100_000]),
    "FieldClassifier stream": lambda: (
        classifier().stream(20_000, 200_000, "predict_proba").extend(GAPPY[:240_000])
    ),
    "FieldRegressor": lambda: (
        gf.FieldRegressor(1, random_state=0).partial_fit(MANY, MANY[:, 0]).predict(MANY)
    ),
    "FieldDetector": lambda: gf.FieldDetector(random_state=0).fit_scores(SIGNAL[:5000]),
    "FieldDetector scores": lambda: detector().anomaly_scores(SIGNAL[:150_000]),
    "FieldDetector stream": lambda: detector().stream().extend(SIGNAL[:20_000]),
    "FieldDetector with channels": lambda: (
        gf.FieldDetector(random_state=0).fit(MANY.reshape(120, -1)).stream().push(SIGNAL[:120])
    ),
    "impute": lambda: gf.impute(np.append(GAPPY[:200], LONG[:1_000_000])),
    "TiledCNN": lambda: gf.TiledCNN(max_iter=1, random_state=0).fit_transform(IMAGES),
    "TiledCNNClassifier": lambda: (
        gf.TiledCNNClassifier(image_sizes=16, n_bins=4, C=1, random_state=0)
        .fit(MANY, classes(MANY))
        .decision_function(MANY)
    ),
    "HilbertEncoder": lambda: np.concatenate(list(gf.HilbertEncoder().fit_transform(TRACKS))),
    "TrajectoryClassifier": lambda: (
        gf.TrajectoryClassifier(orders=4, image_sizes=16, n_bins=4, C=1, random_state=0)
        .fit(TRACKS, classes(TRACKS))
        .decision_function(TRACKS)
    ),
}


def fingerprint(result):
    """Return a number that changes with any of the result's values, and with their order."""
    if isinstance(result, list | tuple):
        return sum(map(fingerprint, result))
    values = np.ravel(result)
    return float(values.sum(dtype=np.float64) + np.abs(values[::3]).sum(dtype=np.float64))


def use_up_the_heap():
    """Take the memory that the process has freed but still holds, which no cap would count."""
    ballast = []
    with contextlib.suppress(MemoryError):
        while True:
            ballast.append(np.empty(MB // 4, np.uint8))
    return ballast


def run_capped(entry, room):
    """Return the fingerprint of what an entry gives with `room` more bytes, or how it failed."""
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    original = resource.getrlimit(resource.RLIMIT_AS)
    try:
        try:
            resource.setrlimit(resource.RLIMIT_AS, (used, original[1]))
            ballast = use_up_the_heap()  # noqa: F841
            resource.setrlimit(resource.RLIMIT_AS, (used + room, original[1]))
            result = entry()
        finally:
            resource.setrlimit(resource.RLIMIT_AS, original)
    except MemoryError:
        return "MemoryError"
    except BaseException:
        return traceback.format_exc(limit=-3)
    return fingerprint(result)


def in_child(entry, room):
    report = Path("report.json")
    report.unlink(missing_ok=True)
    child = os.fork()
    if child == 0:
        try:
            os.dup2(os.open("stderr.txt", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
            faulthandler.enable()
            for number in (signal.SIGXCPU, signal.SIGALRM):
                faulthandler.register(number, all_threads=False, chain=True)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (MOST_CPU_SECONDS, MOST_CPU_SECONDS + 1))
            signal.alarm(MOST_SECONDS)
            report.write_text(json.dumps(run_capped(entry, room)))
        finally:
            os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == 0 and report.exists():
        return json.loads(report.read_text())
    complaint = Path("stderr.txt").read_text()
    failed = FAILED_ALLOCATION.search(complaint)
    if failed and int(failed[1] or 0) < SMALL_ALLOCATION:
        return "no room at all"
    return f"the process ended with status {status}: {complaint[:600]}"


def outcomes_of(entry):
    """Return what came of each cap, in MB, up to the first that was enough."""
    expected = in_child(entry, MOST_ROOM)
    if isinstance(expected, str):
        return {MOST_ROOM // MB: expected}
    outcomes = {}
    room = MB
    while room < MOST_ROOM and "right" not in outcomes.values():
        outcome = in_child(entry, room)
        if not isinstance(outcome, str):
            outcome = "right" if outcome == expected else f"{outcome} in place of {expected}"
        outcomes[round(room / MB, 1)] = outcome
        room = int(room * STEP)
    return outcomes


if __name__ == "__main__":
    # Loading a library under a cap is not gramfield's work, so every module is loaded first.
    for name in gf.__all__:
        getattr(gf, name)
    write_files()
    print(json.dumps({name: outcomes_of(ENTRIES[name]) for name in sys.argv[1:] or ENTRIES}))
