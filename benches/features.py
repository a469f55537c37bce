"""FieldClassifier on raw data: overloads, channels that carry nothing, and its explanations."""

import argparse
from pathlib import Path

import gramfield as gf
import numpy as np
from timing import best_times

OVERLOADED_SHARE = 0.005
OVERLOADS = (10, 100, 1e6, 1e37)
WALKS = 100

#: At most this many test series are used, so that a set takes seconds.
MOST_TESTED = 300


def load(folder):
    X_train, y_train, X_test, y_test = gf.datasets.load_dataset(folder)
    rows = np.random.default_rng(0).permutation(len(X_test))[:MOST_TESTED]
    return X_train, y_train, X_test[rows], y_test[rows]


def accuracy(data, change=np.asarray):
    X_train, y_train, X_test, y_test = data
    model = gf.FieldClassifier(random_state=0, channels_first=True)
    return model.fit(change(X_train), y_train).score(change(X_test), y_test)


def raw_data(sets):
    """Print the accuracy as the data is, and what is lost to each kind of dirt."""
    rng = np.random.default_rng(0)

    def overloaded(height):
        return lambda X: np.where(rng.random(X.shape) < OVERLOADED_SHARE, height * X.std(), X)

    def with_walks(X):
        walks = rng.standard_normal((len(X), WALKS, X.shape[1]), np.float32).cumsum(axis=2)
        return np.concatenate([walks, X[:, None]], axis=1, dtype=np.float32)

    changes = [*map(overloaded, OVERLOADS), with_walks]
    print("set, accuracy, loss to overloads of", OVERLOADS, f"deviations, to {WALKS} walks")
    table = []
    for name, data in sets.items():
        clean = accuracy(data)
        table.append([clean] + [clean - accuracy(data, change) for change in changes])
        print(f"{name:24}", *(f"{value:7.3f}" for value in table[-1]), flush=True)
    print(f"{'mean':24}", *(f"{value:7.3f}" for value in np.mean(table, axis=0)))


def blanking_drops(model, X):
    """Return how far the predicted class's decision falls when a tenth of each series is a gap."""
    rng = np.random.default_rng(0)
    predicted = model.classes_.searchsorted(model.predict(X))

    def score(series):
        decisions = model.decision_function(series)
        if decisions.ndim == 1:
            decisions = np.stack([-decisions, decisions], axis=1)
        return decisions[np.arange(len(X)), predicted].mean()

    def drop(times):
        blanked = X.copy()
        np.put_along_axis(blanked, times, np.nan, axis=1)
        return score(X) - score(blanked)

    length = X.shape[1]
    tenth = length // 10
    top = np.argsort(-model.explain(X)[:, 0], axis=1)[:, :tenth]
    scattered = rng.random(X.shape).argsort(axis=1)[:, :tenth]
    stretch = rng.integers(length - tenth, size=(len(X), 1)) + np.arange(tenth)
    return [drop(top), drop(scattered), drop(stretch)]


def faithfulness(sets):
    print("set, fall in the decision on blanking: top tenth, random samples, random stretch")
    table = []
    for name, (X_train, y_train, X_test, _) in sets.items():
        model = gf.FieldClassifier(random_state=0).fit(X_train, y_train)
        table.append(blanking_drops(model, X_test))
        print(f"{name:24}", *(f"{value:7.3f}" for value in table[-1]), flush=True)
    print(f"{'mean':24}", *(f"{value:7.3f}" for value in np.mean(table, axis=0)))


def bursts():
    """Print how often the greatest evidence lies in a burst, three times as strong as the noise."""
    rng = np.random.default_rng(0)
    for channels, length, width in [(1, 200, 20), (3, 200, 20), (1, 1000, 30)]:
        X = rng.normal(size=(600, channels, length))
        starts = rng.integers(length - width, size=600)
        for row in range(1, 600, 2):
            X[row, -1, starts[row] : starts[row] + width] += 3 * np.sin(1.3 * np.arange(width))
        model = gf.FieldClassifier(random_state=0).fit(X[:100], np.arange(100) % 2)
        evidence = model.explain(X[101::2])
        channel, time = np.divmod(evidence.reshape(len(evidence), -1).argmax(axis=1), length)
        offset = time - starts[101::2]
        found = np.mean((channel == channels - 1) & (offset >= 0) & (offset < width))
        print(f"a burst of {width} in {channels} × {length}: found in {found:.3f}")


def cost():
    """Print the time of `explain` over that of `predict`."""
    rng = np.random.default_rng(0)
    for shape in [(1, 1, 128), (1, 1, 2000), (500, 1, 24), (200, 1, 300), (100, 6, 100)]:
        X = rng.normal(size=(max(shape[0], 40), *shape[1:]))
        model = gf.FieldClassifier(random_state=0).fit(X, np.arange(len(X)) % 3)
        print(f"explain on {shape}: {explanation_cost(model, X[: shape[0]]):.1f} predictions")


def explanation_cost(model, X):
    explaining, predicting = best_times(lambda: model.explain(X), lambda: model.predict(X))
    return explaining / predicting


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["raw", "faithfulness", "bursts", "cost"])
    parser.add_argument("sets", nargs="*", type=Path, help="folders of equal-length UCR sets")
    arguments = parser.parse_args()
    sets = {folder.name: load(folder) for folder in arguments.sets}
    tables = {
        "raw": lambda: raw_data(sets),
        "faithfulness": lambda: faithfulness(sets),
        "bursts": bursts,
        "cost": cost,
    }
    tables[arguments.table]()


if __name__ == "__main__":
    main()
