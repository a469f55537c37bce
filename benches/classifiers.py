"""FieldClassifier beside aeon's classifiers: error and time on folders of data sets."""

import argparse
import functools
import itertools
from pathlib import Path

import gramfield as gf
import matplotlib.pyplot as plt
import numpy as np
from record import data_sets, run_all
from timing import CORES, clock, duration, header, ratio, row

NAMES = ["FieldClassifier", "MiniRocket", "MultiRocket-Hydra", "TiledCNNClassifier"]


def make(name, seed):
    from aeon.classification import convolution_based as aeon

    if name == "TiledCNNClassifier":
        return gf.TiledCNNClassifier(random_state=seed, missing="interpolate", verbose=False)
    kinds = [gf.FieldClassifier, aeon.MiniRocketClassifier, aeon.MultiRocketHydraClassifier]
    return kinds[NAMES.index(name)](random_state=seed, n_jobs=CORES)


def regular(X, length):
    """Fill gaps and pad with zeros, as aeon needs."""
    series = []
    for x in X:
        missing = "raise" if np.isfinite(x).all() else "interpolate"
        series.append(np.atleast_2d(gf.paa(x[None], x.shape[-1], missing=missing)[0]))
    return np.array([np.pad(x, [(0, 0), (0, length - x.shape[1])]) for x in series])


@functools.cache
def warm_up(name, channels):
    X = np.random.default_rng(0).normal(size=(10, channels, 30))
    make(name, 0).fit(X, np.arange(10) % 2).predict(X)


def run(folder, seed, name):
    X_train, y_train, X_test, y_test = gf.datasets.load_dataset(folder)
    if "Rocket" in name:
        length = max(x.shape[-1] for x in [*X_train, *X_test])
        X_train = regular(X_train, length)
        X_test = regular(X_test, length)
    warm_up(name, len(np.atleast_2d(X_train[0])))
    start = clock()
    error = np.mean(make(name, seed).fit(X_train, y_train).predict(X_test) != y_test)
    return error, clock() - start


def draw(names, errors, times, title, path):
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for name, error, seconds in zip(names, errors, times, strict=True):
        ax.plot(seconds, error, "o", color="C3" if "Classifier" in name else "0.4")
        ax.annotate(name, (seconds, error), (0, 7), textcoords="offset points", ha="center")
    ax.set(
        xscale="log",
        xlabel="seconds to fit and predict every set",
        ylabel="mean test error",
        title=title,
    )
    ax.margins(0.22)
    plt.savefig(path, dpi=110)


def compare(group, arguments):
    folders = data_sets(group)
    names = arguments.models
    jobs = list(itertools.product(folders, arguments.seeds, names))
    results = run_all(arguments.record, jobs, run)
    shape = (len(folders), len(arguments.seeds), len(names), 2)
    errors, seconds = np.reshape([results[job] for job in jobs], shape).mean(axis=1).T

    header(f"Test error on {Path(group).name}", "Data set", *names)
    for folder, cells in zip(folders, errors.T, strict=True):
        row(Path(folder).name, *(f"{error:.3f}" for error in cells))
    row("Mean", *(f"{error:.4f}" for error in errors.mean(axis=1)))
    totals = seconds.sum(axis=1)
    row("Total time", *map(duration, totals))
    row("Time over the first's", *(ratio(total / totals[0]) for total in totals))
    if arguments.figure:
        title = f"{len(folders)} data sets, {CORES} cores"
        draw(names, errors.mean(axis=1), totals, title, arguments.figure)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", help="each holds one folder a data set")
    parser.add_argument("--models", nargs="+", choices=NAMES, default=NAMES[:2])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--record", default="results/classifiers.jsonl", help="a run resumes from this file"
    )
    parser.add_argument("--figure", help="where to draw error against time, for the last folder")
    arguments = parser.parse_args()
    for group in arguments.folders:
        compare(group, arguments)


if __name__ == "__main__":
    main()
