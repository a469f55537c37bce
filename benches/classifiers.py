"""FieldClassifier beside aeon's classifiers: error and time on folders of data sets, and scale."""

import argparse
import functools
import itertools
import time
from pathlib import Path

import gramfield as gf
import matplotlib.pyplot as plt
import numpy as np
from measure import in_new_process
from record import data_sets, run_all
from timing import CORES, best_times, duration, header, row

NAMES = ["FieldClassifier", "MiniRocket", "MultiRocket-Hydra", "TiledCNNClassifier"]


def make(name, seed):
    from aeon.classification import convolution_based as aeon

    if name == "TiledCNNClassifier":
        return gf.TiledCNNClassifier(random_state=seed, missing="interpolate", verbose=False)
    kinds = [gf.FieldClassifier, aeon.MiniRocketClassifier, aeon.MultiRocketHydraClassifier]
    return kinds[NAMES.index(name)](random_state=seed, n_jobs=CORES)


def regular(X, length):
    """Fill gaps and pad with zeros, as aeon needs."""
    series = [
        np.atleast_2d(
            gf.paa(
                x[None], x.shape[-1], missing="raise" if np.isfinite(x).all() else "interpolate"
            )[0]
        )
        for x in X
    ]
    return np.array([np.pad(x, [(0, 0), (0, length - x.shape[1])]) for x in series])


@functools.cache
def warm_up(name, channels):
    X = np.random.default_rng(0).normal(size=(10, channels, 30))
    make(name, 0).fit(X, np.arange(10) % 2).predict(X)


def run(folder, name, seed):
    X_train, y_train, X_test, y_test = gf.datasets.load_dataset(folder)
    if "Rocket" in name:
        length = max(x.shape[-1] for x in [*X_train, *X_test])
        X_train, X_test = regular(X_train, length), regular(X_test, length)
    warm_up(name, len(np.atleast_2d(X_train[0])))
    start = time.perf_counter()
    error = np.mean(make(name, seed).fit(X_train, y_train).predict(X_test) != y_test)
    return error, time.perf_counter() - start


def draw(means, title, path):
    _, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for name, (error, seconds) in means.items():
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


def scale():
    X, y = gf.datasets.make_cbf(100, 0)
    fitted = [make(name, 0).fit(X, y) for name in NAMES[:2]]
    ours, theirs = best_times(
        *(lambda model=model: model.predict(X[:1]) for model in fitted), seconds=1
    )
    print(f"\nPredicting one series takes {duration(ours)}: {theirs / ours:.1f} times MiniRocket.")
    header("Fitting on series of 128 points", "Series", "Time", "Added memory")
    for count in (5000, 50_000):
        seconds, peak = in_new_process(
            f"X, y = gf.datasets.make_cbf({count}, 0); model = gf.FieldClassifier()",
            "model.fit(X, y)",
        )
        row(f"{count:,}", duration(seconds), f"{peak / 1e6:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders", nargs="*", help="each holds one folder a data set; none measures scale"
    )
    parser.add_argument("--models", nargs="+", choices=NAMES, default=NAMES[:2])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--record", default="results/classifiers.jsonl", help="a run resumes from this file"
    )
    parser.add_argument("--figure", help="where to draw error against time, for the last folder")
    arguments = parser.parse_args()
    for group in arguments.folders:
        folders, names, seeds = data_sets(group), arguments.models, arguments.seeds
        results = run_all(
            arguments.record,
            list(itertools.product(folders, seeds, names)),
            lambda f, seed, name: run(f, name, seed),
        )
        table = np.mean(
            [[[results[f, seed, name] for name in names] for f in folders] for seed in seeds],
            axis=0,
        )
        header(f"Test error on {Path(group).name}", "Data set", *names)
        for folder, cells in zip(folders, table, strict=True):
            row(Path(folder).name, *(f"{error:.3f}" for error in cells[:, 0]))
        errors, seconds = table[..., 0].mean(axis=0), table[..., 1].sum(axis=0)
        row("Mean", *(f"{error:.4f}" for error in errors))
        row("Total time", *map(duration, seconds))
        if arguments.figure:
            draw(
                dict(zip(names, zip(errors, seconds, strict=True), strict=True)),
                f"{len(folders)} data sets, {CORES} cores",
                arguments.figure,
            )
    if not arguments.folders:
        scale()


if __name__ == "__main__":
    main()
