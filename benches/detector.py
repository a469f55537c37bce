"""The speed of FieldDetector beside stumpy, and of its search beside a matrix product.

python benches/detector.py [SIGNAL.npy]     # at least 100,000 samples; by default they are made up
"""

import sys

import gramfield as gf
import numpy as np
import stumpy
from gramfield import _core
from timing import best_times, duration, header, ratio, row

NORMAL, TOTAL = 35_000, 100_000
WINDOW = 100
HISTORY = 10_000


def made_up(length):
    random = np.random.default_rng(0)
    phase = np.cumsum(0.05 + 0.005 * random.normal(size=length))
    return np.sin(phase) ** 9 + 0.3 * np.sin(2 * phase) + 0.02 * random.normal(size=length)


def fit_and_score(x):
    normal = len(x) * NORMAL // TOTAL
    return gf.FieldDetector(0).fit(x[:normal]).anomaly_scores(x[normal:])


def batch(x):
    def peer(x=x):
        normal = len(x) * NORMAL // TOTAL
        stumpy.stump(x[normal:], WINDOW, x[:normal], ignore_trivial=False)

    peer(x[:1000])
    longer = made_up(10 * TOTAL)
    ours, theirs, tenfold = best_times(
        lambda: fit_and_score(x), peer, lambda: fit_and_score(longer), most_rounds=2
    )
    row(
        "Fit 35,000, score 65,000",
        duration(ours),
        f"stump, {duration(theirs)}",
        ratio(theirs / ours),
    )
    row("Ten times the samples", duration(tenfold), "the row above", ratio(ours / tenfold))


def live(x):
    stream = gf.FieldDetector(0).fit(x[:HISTORY]).stream()
    peer = stumpy.stumpi(x[:HISTORY], WINDOW)
    samples = x[HISTORY : HISTORY + 512].tolist()
    times = best_times(
        lambda: list(map(stream.push, samples)), lambda: list(map(peer.update, samples))
    )
    ours, theirs = np.divide(times, len(samples))
    row("One live sample", duration(ours), f"stumpi, {duration(theirs)}", ratio(theirs / ours))


def search():
    random = np.random.default_rng(0)
    queries = random.standard_normal((200_000, 16), np.float32)
    patches = random.standard_normal((1024, 16), np.float32)
    square = random.standard_normal((2048, 2048), np.float32)
    out = np.empty(len(queries), np.float32)
    (ours,) = best_times(lambda: _core.search_patches(queries, patches, out, None))
    (theirs,) = best_times(lambda: square @ square)
    ours = 2e-9 * queries.size * len(patches) / ours
    theirs = 2e-9 * len(square) ** 3 / theirs
    row("The search", f"{ours:.0f} GFLOP/s", f"matmul, {theirs:.0f} GFLOP/s", ratio(ours / theirs))


if __name__ == "__main__":
    signal = np.load(sys.argv[1])[:TOTAL].astype(float) if sys.argv[1:] else made_up(TOTAL)
    header("FieldDetector", "Task", "gramfield", "Beside", "Times as fast")
    search()
    live(signal)
    batch(signal)
