"""The accuracy of FieldDetector with its defaults, beside a few lines that one would write instead.

    python benches/anomalies.py --metrics WEB KPI SERVERS --ucr UCR --nab NAB --skab SKAB

Each folder of metrics holds NAME.npz files with the arrays history, later and labels. UCR holds the
UCR anomaly archive as NAME.npy, and an index.csv with the columns name, family, train_end,
anomaly_start and anomaly_end. NAB and SKAB are those benchmarks' data folders, NAB's with
combined_windows.json in it.
"""

import argparse
import json
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
from sklearn.covariance import ShrunkCovariance
from sklearn.linear_model import LinearRegression
from sklearn.metrics import average_precision_score
from timing import header, row

#: The UCR archive's own rule: the top score must be this near the anomaly.
TOLERANCE = 100
#: As in FieldDetector.evaluate, an alarm this many samples after an incident is still its own.
GRACE = 10


def simple_scores(history, later):
    """The error of an autoregression, or for several channels a Mahalanobis distance."""
    table = pd.DataFrame(np.hstack([np.atleast_2d(history), np.atleast_2d(later)]).T, dtype=float)
    split = history.shape[-1]
    table = (table - table[:split].mean()) / table[:split].std().clip(lower=0.01)
    if table.shape[1] == 1:
        lags = table[0].shift(range(1, 33))
        regression = LinearRegression().fit(lags[32:split], table[0][32:split])
        sizes = (table[0][32:] - regression.predict(lags[32:])).abs()
    else:
        departures = table - table.rolling(300, min_periods=1).median()
        covariance = ShrunkCovariance(shrinkage=0.01).fit(departures[:split])
        sizes = pd.Series(np.sqrt(covariance.mahalanobis(departures)))
    typical, high = sizes.loc[: split - 1].quantile([0.5, 0.98])
    return sizes.loc[split:].to_numpy() / (typical + 3.5 * (high - typical) + 0.01)


def figures(scores, live_scores, labels):
    """The average precision, the share of incidents caught, and that of other time in alarm."""
    table = pd.DataFrame({"label": labels, "alarm": live_scores > 1})
    table["alarm_soon"] = table.alarm[::-1].rolling(GRACE + 1, min_periods=1).max()
    incident = (table.label & ~table.label.shift(fill_value=False)).cumsum()
    caught = table[table.label].groupby(incident).alarm_soon.max().mean()
    is_clear = table.label.rolling(GRACE + 1, min_periods=1).max() == 0
    return average_precision_score(labels, scores), caught, table.alarm[is_clear].mean()


def compare(name, recordings):
    ours, simple = [], []
    for history, later, labels in recordings:
        detector = gf.FieldDetector(random_state=0).fit(history)
        live_scores = detector.anomaly_scores(later, causal=True)
        ours.append(figures(detector.anomaly_scores(later), live_scores, labels))
        scores = simple_scores(history, later)
        simple.append(figures(scores, scores, labels))
    pairs = zip(np.mean(ours, axis=0), np.mean(simple, axis=0), [".2f", ".0%", ".2%"], strict=True)
    row(f"{name} ({len(ours)})", *(f"{a:{style}}, {b:{style}}" for a, b, style in pairs))


def metrics(folder):
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as arrays:
            yield arrays["history"], arrays["later"], arrays["labels"].astype(bool)


def nab(folder):
    windows = json.loads((folder / "combined_windows.json").read_text())
    for path in sorted(folder.glob("real*/*.csv")):
        table = pd.read_csv(path, parse_dates=["timestamp"])
        is_odd = np.zeros(len(table), bool)
        for first, last in windows[f"{path.parent.name}/{path.name}"]:
            is_odd |= table.timestamp.between(first, last).to_numpy()
        values, split = table.value.to_numpy(), int(0.15 * len(table))
        if is_odd[split:].any():
            yield values[:split], values[split:], is_odd[split:]


def skab(folder):
    for path in sorted(folder.glob("*/*.csv")):
        table = pd.read_csv(path, sep=";")
        if "anomaly" in table:
            values = table.drop(columns=["datetime", "anomaly", "changepoint"]).to_numpy().T
            yield values[:, :400], values[:, 400:], table.anomaly.to_numpy()[400:] > 0


def ucr(folder, seeds):
    results = []
    for entry in pd.read_csv(folder / "index.csv").itertuples():
        history, later = np.split(np.load(folder / f"{entry.name}.npy"), [entry.train_end])
        first = entry.anomaly_start - entry.train_end - TOLERANCE
        last = entry.anomaly_end - entry.train_end + TOLERANCE
        is_near = (first <= np.arange(len(later))) & (np.arange(len(later)) <= last)
        runs = [("baseline", simple_scores(history, later))]
        for seed in range(seeds):
            runs.append(("gramfield", gf.FieldDetector(seed).fit(history).anomaly_scores(later)))
        for who, scores in runs:
            is_alarm = scores > 1
            found = is_near[scores.argmax()], is_alarm[is_near].any(), is_alarm[~is_near].mean()
            results.append((who, entry.family, *found))
    table = pd.DataFrame(results, columns=["who", "family", "hit", "alarm", "false"])
    header("UCR", "", "Top score at the anomaly", "Families alike", "Caught", "Other time in alarm")
    for who, own in table.groupby("who"):
        hits = f"{own.hit.mean():.3f}", f"{own.groupby('family').hit.mean().mean():.3f}"
        row(who, *hits, f"{own.alarm.mean():.0%}", f"{own.false.mean():.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--metrics", type=Path, nargs="+", default=[])
    for name in ("ucr", "nab", "skab"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds for UCR")
    given = parser.parse_args()
    header("gramfield, baseline", "Data", "Precision", "Incidents caught", "Other time in alarm")
    for folder in given.metrics:
        compare(folder.name, metrics(folder))
    if given.nab:
        compare("NAB", nab(given.nab))
    if given.skab:
        compare("SKAB", skab(given.skab))
    if given.ucr:
        ucr(given.ucr, given.seeds)


if __name__ == "__main__":
    main()
