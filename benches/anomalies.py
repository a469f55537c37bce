"""The accuracy of FieldDetector and impute, with their defaults.

    python benches/anomalies.py --ucr UCR --nab NAB --skab SKAB --streams STREAMS

UCR holds the UCR anomaly archive as NAME.npy, and an index.csv with the columns name, family,
train_end, anomaly_start and anomaly_end. NAB and SKAB are those benchmarks' data folders, NAB's
with combined_windows.json in it. STREAMS holds CSV files whose last column is a signal.
"""

import argparse
import json
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from timing import header, row

#: The archive's own rule: the top score must be this near the anomaly.
TOLERANCE = 100
#: Samples count as clean if they are further from the anomaly than any score reaches.
REACH = 900
GAP_LENGTHS = (4, 32, 128)
GAPS = 24


def scores_after(values, normal, seed):
    detector = gf.FieldDetector(seed).fit(values[..., :normal])
    return detector.anomaly_scores(values[..., normal:])


def ucr(folder, seed):
    results = []
    for entry in pd.read_csv(folder / "index.csv").itertuples():
        scores = scores_after(np.load(folder / f"{entry.name}.npy"), entry.train_end, seed)
        start = entry.anomaly_start - entry.train_end
        end = entry.anomaly_end - entry.train_end
        near = scores[max(0, start - TOLERANCE) : end + TOLERANCE + 1]
        clean = np.r_[scores[: max(0, start - REACH)], scores[end + REACH :]]
        hit = start - TOLERANCE <= scores.argmax() <= end + TOLERANCE
        results.append((entry.family, hit, near.max() > 1, np.mean(clean > 1)))
    table = pd.DataFrame(results, columns=["family", "hit", "alarm", "false"])
    row("UCR: the top score is at the anomaly", f"{table.hit.mean():.3f}")
    row("UCR: the same, each family alike", f"{table.groupby('family').hit.mean().mean():.3f}")
    row("UCR: the anomaly raises an alarm", f"{table.alarm.mean():.3f}")
    row("UCR: alarms on clean samples, median", f"{table.false.median():.2%}")
    row("UCR: the same, mean", f"{table.false.mean():.2%}")


def nab(folder, seed):
    windows = json.loads((folder / "combined_windows.json").read_text())
    precisions = []
    for path in sorted(folder.glob("real*/*.csv")):
        table = pd.read_csv(path, parse_dates=["timestamp"])
        is_odd = np.zeros(len(table), bool)
        for first, last in windows[f"{path.parent.name}/{path.name}"]:
            is_odd |= table.timestamp.between(first, last).to_numpy()
        normal = int(0.15 * len(table))
        if is_odd[normal:].any():
            scores = scores_after(table.value.to_numpy(), normal, seed)
            precisions.append(average_precision_score(is_odd[normal:], scores))
    row(f"NAB: mean average precision of {len(precisions)}", f"{np.mean(precisions):.3f}")


def skab(folder, seed):
    precisions = []
    for path in sorted(folder.glob("*/*.csv")):
        table = pd.read_csv(path, sep=";")
        if "anomaly" in table:
            values = table.drop(columns=["datetime", "anomaly", "changepoint"]).to_numpy().T
            scores = scores_after(values, 400, seed)
            precisions.append(average_precision_score(table.anomaly[400:], scores))
    row(f"SKAB: mean average precision of {len(precisions)}", f"{np.mean(precisions):.3f}")


def error_over_line(truth, length, random):
    """The RMSE of impute over that of linear interpolation, on gaps that cover at most a tenth."""
    at_once = int(np.clip(len(truth) // (10 * length), 1, GAPS))
    borders = np.linspace(0, len(truth), at_once + 1).astype(int)
    times = np.arange(len(truth))
    ours = line = 0
    for _ in range(-(-GAPS // at_once)):
        starts = random.integers(borders[:-1] + length, borders[1:] - 2 * length)
        signal = truth.copy()
        signal[starts[:, None] + np.arange(length)] = np.nan
        is_known = ~np.isnan(signal)
        ours += np.sum((gf.impute(signal) - truth) ** 2)
        line += np.sum((np.interp(times, times[is_known], truth[is_known]) - truth) ** 2)
    return np.sqrt(ours / line)


def imputation(ucr_folder, streams, seed):
    signals = [pd.read_csv(path).iloc[:, -1].to_numpy() for path in sorted(streams.glob("*.csv"))]
    for entry in pd.read_csv(ucr_folder / "index.csv").itertuples():
        if not entry.name.startswith(("DISTORTED", "NOISE")):
            signals.append(np.load(ucr_folder / f"{entry.name}.npy")[: entry.train_end])
    random = np.random.default_rng(seed)
    ratios = np.array(
        [[error_over_line(x.astype(float), n, random) for n in GAP_LENGTHS] for x in signals]
    )
    for length, column in zip(GAP_LENGTHS, ratios.T, strict=True):
        row(f"Gaps of {length}: RMSE over a line's", f"{np.exp(np.log(column).mean()):.3f}")
    row(f"All gaps in {len(signals)} signals", f"{np.exp(np.log(ratios).mean()):.3f}")
    row("The worst signal and length", f"{ratios.max():.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("ucr", "nab", "skab", "streams"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    header("Anomalies and gaps", "Measure", "Result")
    for measure, folder in [(ucr, given.ucr), (nab, given.nab), (skab, given.skab)]:
        if folder:
            measure(folder, given.seed)
    if given.ucr and given.streams:
        imputation(given.ucr, given.streams, given.seed)


if __name__ == "__main__":
    main()
