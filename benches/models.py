"""The speed of FieldClassifier and FieldRegressor, beside aeon's MiniRocket.

The tables `sets` and `regression` need folders of data sets. `classifiers.py` also gives errors.
"""

import argparse
import functools
import warnings
from pathlib import Path

import gramfield as gf
import numpy as np
from measure import time_and_memory
from record import data_sets
from timing import CORES, best_times, duration, header, once, ratio, row

#: The training set's series, channels and points. As many series again are predicted.
SHAPES = [(20, 1, 60), (301, 1, 333), (40, 1, 3000), (200, 6, 100), (600, 3, 128)]
SHAPES += [(100, 60, 101), (500, 1, 12), (1000, 1, 24), (2500, 1, 24), (1000, 3, 24)]


def walks(count, channels, length):
    """Return random walks of three classes, which differ in their drift."""
    y = np.arange(count) % 3
    steps = np.random.default_rng(0).normal(size=(count, channels, length))
    return (steps + 0.2 * y[:, None, None]).cumsum(axis=2), y


def classifiers():
    from aeon.classification.convolution_based import MiniRocketClassifier

    return gf.FieldClassifier(random_state=0), MiniRocketClassifier(random_state=0, n_jobs=CORES)


def fit_and_predict(models, X, y, X_test):
    """Return the best time of each model, after a small run that compiles whatever it needs."""
    for model in models:
        model.fit(X[:9], np.arange(9) % 2).predict(X_test[:2])
    calls = [lambda model=model: model.fit(X, y).predict(X_test) for model in models]
    return best_times(*calls, most_rounds=2)


def shapes(_):
    header("Fitting and predicting", "Shape", "FieldClassifier", "MiniRocket", "Ratio")
    for count, channels, length in SHAPES:
        X, y = walks(2 * count, channels, length)
        ours, theirs = fit_and_predict(classifiers(), X[:count], y[:count], X[count:])
        name = f"{count} × {channels} × {length}"
        row(name, duration(ours), duration(theirs), ratio(theirs / ours))


def views(_):
    names = ("auto", "fields", "spectrum", "linear")
    header("Fitting and predicting with each view, over MiniRocket's speed", "Shape", *names)
    for count, channels, length in [(301, 1, 333), (40, 1, 3000), (200, 6, 100)]:
        X, y = walks(2 * count, channels, length)
        models = [gf.FieldClassifier(random_state=0, views=name) for name in names]
        *ours, theirs = fit_and_predict(
            [*models, classifiers()[1]], X[:count], y[:count], X[count:]
        )
        cells = (f"{duration(taken)}, {ratio(theirs / taken)}" for taken in ours)
        row(f"{count} × {channels} × {length}", *cells)


def classes(_):
    header("Fitting three series of 64 points for each class", "Classes", "Time")
    for count in (200, 2000):
        X, _ = walks(count, 1, 64)
        y = np.arange(3 * count) // 3
        X = X[y] + np.random.default_rng(1).normal(0, 0.5, X[y].shape)
        model = gf.FieldClassifier(random_state=0, verbose=False)
        row(f"{count:,}", duration(once(functools.partial(model.fit, X, y))))


def live(_):
    header("One live prediction", "Window", "predict", "push", "MiniRocket", "Ratio to push")
    for channels, length in [(1, 128), (1, 500), (6, 100)]:
        X, y = walks(90, channels, length)
        ours, peer = (model.fit(X, y) for model in classifiers())
        stream = ours.stream()
        stream.extend(X[0])
        times = best_times(
            lambda X=X, model=ours: model.predict(X[:1]),
            lambda X=X, stream=stream: stream.push(X[0, :, -1]),
            lambda X=X, model=peer: model.predict(X[:1]),
        )
        row(f"{channels} × {length}", *map(duration, times), ratio(times[2] / times[1]))


def large(arguments):
    title = "Fitting many series of 128 points"
    header(title, "Series", "Fit", "Features alone", "Ratio", "Added memory")
    for count in arguments.counts:
        X, y = gf.datasets.make_cbf(count, 0)
        model = gf.FieldClassifier(random_state=0, verbose=False).fit(X[:30], y[:30])
        seconds, peak = time_and_memory(lambda X=X, y=y, model=model: model.fit(X, y))
        blocks = np.array_split(X, count // 1000)
        alone = sum(once(lambda x=x, model=model: model.features_.transform(x)) for x in blocks)
        cells = duration(seconds), duration(alone), ratio(seconds / alone)
        row(f"{count:,}", *cells, f"{peak / 1e6:.0f} MB")


def sets(arguments):
    on_data_sets(arguments.sets, classifiers())


def regression(arguments):
    from aeon.regression.convolution_based import MiniRocketRegressor

    models = gf.FieldRegressor(random_state=0), MiniRocketRegressor(random_state=0, n_jobs=CORES)
    on_data_sets(arguments.regression, models)


def on_data_sets(group, models):
    if group is None:
        return
    header("Fitting and predicting", "Data set", type(models[0]).__name__, "MiniRocket", "Ratio")
    totals = np.zeros(2)
    for folder in data_sets(group):
        X, y, X_test, _ = gf.datasets.load_dataset(folder)
        ours, theirs = fit_and_predict(models, X, y, X_test)
        totals += ours, theirs
        row(Path(folder).name, duration(ours), duration(theirs), ratio(theirs / ours))
    row("Total", *map(duration, totals), ratio(totals[1] / totals[0]))


TABLES = {
    table.__name__: table for table in (shapes, sets, views, live, large, classes, regression)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--sets", help="holds one folder a classification set")
    parser.add_argument("--regression", help="holds one folder a regression set")
    parser.add_argument("--counts", type=int, nargs="+", default=[30_000, 50_000])
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".* series are far from")
    for name in arguments.tables:
        TABLES[name](arguments)


if __name__ == "__main__":
    main()
