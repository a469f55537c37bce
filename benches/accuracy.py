"""How far the models can be trusted, on folders that each hold one folder a data set.

`classifiers.py` gives the classifier's plain test error.
"""

import argparse
import csv
from pathlib import Path

import gramfield as gf
import numpy as np
from record import data_sets
from scipy import stats
from timing import header, row

#: The unfamiliar input is made from at most this many test series of each set.
MOST_CHANGED = 100


def changed_copies(X, deviation, random):
    noise = deviation * random.normal(size=X.shape)
    return {
        "Shifted by 1 deviation": X + deviation,
        "Shifted by 3 deviations": X + 3 * deviation,
        "Halved": X / 2,
        "Doubled": X * 2,
        "Flat": np.zeros_like(X),
        "With noise of 0.3 deviations": X + 0.3 * noise,
        "With noise of 1 deviation": X + noise,
        "Noise alone": X.mean() + noise,
    }


def doubt(folders, arguments):
    """Accuracy, confidence and novelty on input that is unlike the training set."""
    results = {}
    random = np.random.default_rng(arguments.seed)
    for folder in folders:
        X, y, X_test, y_test = gf.datasets.load_dataset(folder)
        model = gf.FieldClassifier(random_state=arguments.seed).fit(X, y)
        rows = random.permutation(len(X_test))[:MOST_CHANGED]
        inputs = {"As it is": X_test[rows]} | changed_copies(X_test[rows], X.std(), random)
        for name, series in inputs.items():
            probabilities = model.predict_proba(series)
            is_right = model.classes_[probabilities.argmax(axis=1)] == y_test[rows]
            measures = [is_right, probabilities.max(axis=1), model.novelty(series) > 1]
            results.setdefault(name, []).append(np.mean(measures, axis=1))
    header(f"Means over {len(folders)} sets", "Input", "Accuracy", "Confidence", "Novelty over 1")
    for name, measures in results.items():
        row(name, *(f"{mean:.3f}" for mean in np.mean(measures, axis=0)))


def online(folders, arguments):
    """The error after a training set has come in ten batches."""
    errors = []
    for folder in folders:
        X, y, X_test, y_test = gf.datasets.load_dataset(folder)
        models = [gf.FieldClassifier(random_state=arguments.seed).fit(X, y)]
        shuffled = np.random.default_rng(arguments.seed).permutation(len(y))
        for order in (shuffled, np.argsort(y, kind="stable")):
            models.append(gf.FieldClassifier(random_state=arguments.seed))
            for rows in np.array_split(order, 10):
                models[-1].partial_fit(X[rows], y[rows])
        errors.append([1 - model.score(X_test, y_test) for model in models])
    header(f"Mean test error over {len(folders)} sets", "fit", "Shuffled", "Sorted by class")
    row(*(f"{mean:.4f}" for mean in np.mean(errors, axis=0)))


def regression(folders, arguments):
    """The RMSE, over that of predicting the mean and over DrCIF's published one."""
    with Path(arguments.published).open() as file:
        published = {line["dataset"]: float(line["DrCIF"]) for line in csv.DictReader(file)}
    header("FieldRegressor's test RMSE", "Data set", "Over the mean's", "Over DrCIF's")
    ratios = []
    for folder in folders:
        X, y, X_test, y_test = gf.datasets.load_dataset(folder)
        predicted = gf.FieldRegressor(random_state=arguments.seed).fit(X, y).predict(X_test)
        error = rmse(predicted, y_test)
        ratios.append([error / rmse(y.mean(), y_test), error / published[Path(folder).name]])
        row(Path(folder).name, *(f"{value:.3f}" for value in ratios[-1]))
    row("Geometric mean", *(f"{mean:.3f}" for mean in stats.gmean(ratios)))


def rmse(predicted, targets):
    return np.sqrt(np.mean(np.square(predicted - targets)))


TABLES = {table.__name__: table for table in (doubt, online, regression)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--published", help="for regression, tsml-eval's table of RMSE, as CSV")
    arguments = parser.parse_args()
    if arguments.table == "regression" and not arguments.published:
        parser.error("regression needs --published")
    folders = [folder for group in arguments.folders for folder in data_sets(group)]
    TABLES[arguments.table](folders, arguments)


if __name__ == "__main__":
    main()
