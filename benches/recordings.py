"""The default models on raw recordings, beside a few lines that one would write instead.

    python benches/recordings.py classes FOLDER
    python benches/recordings.py forecasts --air AIR.csv --taxis TAXIS.csv --machine MACHINE.csv

FOLDER holds bearings.npz, digits.npz, muscles.npz and heartbeats.npz. In each, `values` has the
series end to end, as (channels, time), and `lengths`, `y` and `groups` have one entry a series.
The bearings also have the motor's `load`, and the heartbeats the `half` of the patients that they
are in. A bearing's group ends in its fault's size, and a muscle's in the number of its sitting.

In each CSV file, the first column is the time and the others are channels.
"""

import argparse
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
from scipy import signal, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.preprocessing import scale
from timing import header, row

#: The motor's load in training, and in the test.
LOAD_CHANGES = [(0, 3), (3, 0), (0, 1), (1, 3)]

#: The file's option, the column to forecast, and the number of samples ahead.
FORECASTS = [
    ("air", "pm2.5", 1),
    ("air", "pm2.5", 6),
    ("air", "TEMP", 6),
    ("taxis", "value", 2),
    ("taxis", "value", 12),
    ("machine", "value", 6),
]
WINDOW = 48
#: Neither hop divides a day, so the windows end at every time of day.
TRAINING_HOP = 7
TEST_HOP = 5


class Labelled:
    """The series of one file, with the baseline's features of each."""

    def __init__(self, path):
        with np.load(path) as file:
            self.arrays = dict(file)
        lengths = self.arrays["lengths"]
        values = self.arrays["values"].astype(np.float64)
        stops = lengths.cumsum()
        self.series = [
            values[:, start:stop] for start, stop in zip(stops - lengths, stops, strict=True)
        ]
        self.y = self.arrays["y"]
        self.groups = self.arrays["groups"]
        frame = min(lengths.min() // 4, 128)
        self.features = np.stack([simple_features(series, frame) for series in self.series])

    def take(self, rows):
        return [self.series[index] for index in rows]


def simple_features(series, frame):
    """Each channel's log power spectrum, deviation, skew, kurtosis and crest factor."""
    features = []
    for channel in series:
        _, power = signal.welch(channel, nperseg=frame)
        size = max(channel.std(), 1e-12)
        features += [*np.log(power + 1e-12), size, stats.skew(channel), stats.kurtosis(channel)]
        features.append(np.abs(channel).max() / size)
    return np.nan_to_num(features)


def holding_out(parts):
    return list(LeaveOneGroupOut().split(parts, groups=parts))


def class_jobs(folder):
    """Yield each job's name, data, groups for the fit, and pairs of training and test rows."""
    bearings = Labelled(folder / "bearings.npz")
    rows_at = pd.Series(bearings.y).groupby(bearings.arrays["load"]).indices
    splits = [(rows_at[known], rows_at[new]) for known, new in LOAD_CHANGES]
    yield "Bearings, at another load", bearings, None, splits
    fault_sizes = pd.Series(bearings.groups).str[-3:]
    yield "Bearings, unseen ones", bearings, bearings.groups, holding_out(fault_sizes)

    digits = Labelled(folder / "digits.npz")
    speakers, _ = pd.factorize(digits.groups, sort=True)
    yield "Digits, unseen speakers", digits, digits.groups, holding_out(speakers // 2)

    muscles = Labelled(folder / "muscles.npz")
    sittings = pd.Series(muscles.groups).str[-1]
    yield "Muscles, another sitting", muscles, muscles.groups, holding_out(sittings)

    beats = Labelled(folder / "heartbeats.npz")
    yield "Heartbeats, unseen patients", beats, beats.groups, holding_out(beats.arrays["half"])


def classify(data, groups, train, test, seed):
    """Return the accuracy of FieldClassifier and of the forest, and the former's confidence."""
    model = gf.FieldClassifier(random_state=seed)
    model.fit(data.take(train), data.y[train], groups=None if groups is None else groups[train])
    probabilities = model.predict_proba(data.take(test))
    is_right = model.classes_[probabilities.argmax(axis=1)] == data.y[test]
    forest = RandomForestClassifier(n_estimators=200, random_state=seed)
    forest.fit(data.features[train], data.y[train])
    simple = forest.score(data.features[test], data.y[test])
    return is_right.mean(), simple, probabilities.max(axis=1).mean()


def classes(arguments):
    header("Accuracy", "Job", "FieldClassifier", "Spectrum and forest", "Confidence")
    results = []
    for name, data, groups, splits in class_jobs(arguments.folder):
        each = [classify(data, groups, train, test, arguments.seed) for train, test in splits]
        results.append(np.mean(each, axis=0))
        row(name, *(f"{value:.3f}" for value in results[-1]))
    row("Mean", *(f"{value:.3f}" for value in np.mean(results, axis=0)))


def forecast(path, column, horizon, seed):
    """Return the RMSE of FieldRegressor, the last value and a ridge, on a file's last quarter."""
    table = pd.read_csv(path).iloc[:, 1:].interpolate(limit_direction="both")
    n_past = len(table) * 3 // 4
    reading = {"columns": table.columns.tolist(), "label": column, "horizon": horizon}
    past = gf.windows(table.iloc[:n_past], WINDOW, TRAINING_HOP, **reading)
    future = gf.windows(table.iloc[n_past:], WINDOW, TEST_HOP, **reading)

    model = gf.FieldRegressor(random_state=seed).fit(past)
    past_samples, future_samples = (np.reshape(np.asarray(w), (len(w), -1)) for w in (past, future))
    centre, unit = past_samples.mean(axis=0), past_samples.std(axis=0)
    ridge = RidgeCV(alphas=np.geomspace(0.01, 10_000, 13)).fit(scale(past_samples), past.y)
    forecasts = [
        model.predict(future),
        future.last_y,
        ridge.predict((future_samples - centre) / unit),
    ]
    return np.sqrt(np.mean(np.square(np.array(forecasts) - future.y), axis=1))


def forecasts(arguments):
    header("RMSE", "Job", "FieldRegressor", "Last value", "Ridge", "Over the better")
    ratios = []
    for name, column, horizon in FORECASTS:
        errors = forecast(getattr(arguments, name), column, horizon, arguments.seed)
        ratios.append(errors[0] / errors[1:].min())
        cells = [f"{error:.4g}" for error in errors]
        row(f"{name}, {column}, {horizon} ahead", *cells, f"{ratios[-1]:.3f}")
    row("Geometric mean", "", "", "", f"{stats.gmean(ratios):.3f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0)
    tables = parser.add_subparsers(required=True)
    for_classes = tables.add_parser("classes")
    for_classes.add_argument("folder", type=Path)
    for_classes.set_defaults(run=classes)
    for_forecasts = tables.add_parser("forecasts")
    for name in ("air", "taxis", "machine"):
        for_forecasts.add_argument(f"--{name}", type=Path, required=True)
    for_forecasts.set_defaults(run=forecasts)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
