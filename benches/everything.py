"""Every function, model and command beside its fastest peer, worst ratio first.

Arguments choose among the groups, which --help lists. The sizes are ones that nothing was tuned to.
"""

import argparse
import contextlib
import functools
import tempfile

import gramfield as gf
import numpy as np
from cases import files, images, models, walks
from measure import time_and_memory
from timing import best_times, duration, fill, header, ratio, row

GROUPS = {
    "encoders": images.encoder_cases,
    "windows": images.window_cases,
    "transformers": images.transformer_cases,
    "models": models.model_cases,
    "anomalies": models.anomaly_cases,
    "paper": models.paper_cases,
    "reading": files.reading_cases,
    "export": files.export_cases,
    "commands": files.command_cases,
}
COLUMNS = ("Case", "Time", "× fastest peer", "÷ fill", "× one thread", "Added memory")


def measure(case):
    """Return how many times faster than its peer a case is, and its row of the table."""
    calls = {"ours": lambda: case.ours(n_jobs=-1), "one thread": lambda: case.ours(n_jobs=1)}
    result = calls["ours"]()
    if isinstance(result, np.ndarray) and result.ndim > 2:
        calls["fill"] = functools.partial(fill, result.shape, result.dtype)
    del result
    if case.peer:
        case.peer()  # Some peers compile on their first call.
        calls["peer"] = case.peer
    times = dict(zip(calls, best_times(*calls.values()), strict=True))
    ours = times["ours"]
    _, memory = time_and_memory(calls["ours"])
    cells = (
        case.name,
        duration(ours),
        ratio(times["peer"] / ours) if "peer" in times else "",
        ratio(ours / times["fill"]) if "fill" in times else "",
        ratio(times["one thread"] / ours),
        f"{memory / 1e6:.0f} MB",
    )
    return times.get("peer", np.inf) / ours, cells


def growth():
    header("Time for ten times the input", "Job", "Ratio")
    X = walks(20_000, 100)
    signal = walks(10**7)
    features = gf.FieldFeatures().fit(X[:50])
    detector = gf.FieldDetector().fit(signal[:20_000])
    jobs = {
        "encode, more series": lambda k: gf.encode(X[: 2000 * k], image_size=17),
        "encode, a longer series": lambda k: gf.encode(signal[: 10**6 * k], image_size=17),
        "encode_windows, a longer signal": lambda k: gf.encode_windows(
            signal[: 30_000 * k], 1001, 7, image_size=17
        ),
        "FieldFeatures, a longer series": lambda k: features.transform(signal[None, : 10_000 * k]),
        "anomaly_scores, a longer signal": lambda k: detector.anomaly_scores(signal[: 30_000 * k]),
    }
    for name, job in jobs.items():
        small, large = best_times(functools.partial(job, 1), functools.partial(job, 10))
        row(name, ratio(large / small))


def main():
    known = [*GROUPS, "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(known)} (default: all)")
    wanted = parser.parse_args().groups or known
    results = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in wanted:
            if name != "growth":
                results += [measure(case) for case in GROUPS[name]()]
    header("Everything, worst first", *COLUMNS)
    for _, cells in sorted(results):
        row(*cells)
    if "growth" in wanted:
        growth()


if __name__ == "__main__":
    main()
