"""The accuracy of impute, with its defaults, beside what a user would write instead.

    python benches/gaps.py --tables TABLE ... --ucr UCR --streams STREAMS --sizes

A TABLE is a CSV file with the time in its first column, or an .npz file whose "history" has the
shape (channels, time). UCR holds the UCR anomaly archive as NAME.npy, and an index.csv with the
columns name and train_end. STREAMS holds CSV files whose last column is a signal.
"""

import argparse
import time
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import gmean
from timing import duration, header, row

TABLE_GAPS = (3, 24, 168)
#: The share of each channel's samples that is taken out of a table.
MISSING_SHARE = 0.05
RIDGE_PENALTY = 10

SIGNAL_GAPS = (4, 32, 128)
GAPS_PER_SIGNAL = 24


def straight_lines(signal):
    times = np.arange(len(signal))
    is_known = ~np.isnan(signal)
    return np.interp(times, times[is_known], signal[is_known])


def regression(channels):
    """A ridge regression of each channel on the others, with lines across its residual's gaps."""
    rough = np.array([straight_lines(channel) for channel in channels])
    filled = []
    for number, channel in enumerate(channels):
        is_known = ~np.isnan(channel)
        others = np.delete(rough, number, axis=0)
        others -= others[:, is_known].mean(axis=1, keepdims=True)
        seen = others[:, is_known]
        normal = seen @ seen.T + RIDGE_PENALTY * np.eye(len(seen))
        predicted = np.linalg.solve(normal, seen @ channel[is_known]) @ others
        filled.append(predicted + straight_lines(channel - predicted))
    return np.array(filled)


def read_table(path):
    """The channels that vary, standardised, as (channels, time)."""
    if path.suffix == ".npz":
        channels = np.load(path)["history"].astype(float)
    else:
        channels = pd.read_csv(path, sep=None, engine="python", index_col=0).to_numpy(float).T
    channels = channels[np.nanstd(channels, axis=1) > 0]
    centred = channels - np.nanmean(channels, axis=1, keepdims=True)
    return centred / np.nanstd(channels, axis=1, keepdims=True)


def with_outages(channels, length, random):
    broken = channels.copy()
    for channel in broken:
        count = max(1, int(MISSING_SHARE * len(channel) / length))
        starts = random.integers(1, len(channel) - length, count)
        channel[starts[:, None] + np.arange(length)] = np.nan
    return broken


def tables(paths, seed):
    header("Tables: the RMSE over a regression's", "Table", *(f"Gaps of {n}" for n in TABLE_GAPS))
    random = np.random.default_rng(seed)
    ratios = []
    for path in paths:
        truth = read_table(path)
        for length in TABLE_GAPS:
            broken = with_outages(truth, length, random)
            fillings = gf.impute(broken), regression(broken)
            ours, simple = (np.nansum((filled - truth) ** 2) for filled in fillings)
            ratios.append(np.sqrt(ours / simple))
        row(path.stem, *(f"{ratio:.2f}" for ratio in ratios[-len(TABLE_GAPS) :]))
    print(f"\nThe geometric mean is {gmean(ratios):.3f}, and the worst is {max(ratios):.3f}.")


def error_over_line(truth, length, random):
    """The RMSE of impute over that of straight lines, on gaps that cover at most a tenth."""
    at_once = int(np.clip(len(truth) // (10 * length), 1, GAPS_PER_SIGNAL))
    borders = np.linspace(0, len(truth), at_once + 1).astype(int)
    ours = line = 0
    for _ in range(-(-GAPS_PER_SIGNAL // at_once)):
        starts = random.integers(borders[:-1] + length, borders[1:] - 2 * length)
        signal = truth.copy()
        signal[starts[:, None] + np.arange(length)] = np.nan
        ours += np.sum((gf.impute(signal) - truth) ** 2)
        line += np.sum((straight_lines(signal) - truth) ** 2)
    return np.sqrt(ours / line)


def signals(ucr, streams, seed):
    truths = [pd.read_csv(path).iloc[:, -1].to_numpy() for path in sorted(streams.glob("*.csv"))]
    for entry in pd.read_csv(ucr / "index.csv").itertuples():
        if not entry.name.startswith(("DISTORTED", "NOISE")):
            truths.append(np.load(ucr / f"{entry.name}.npy")[: entry.train_end])
    random = np.random.default_rng(seed)
    ratios = np.array(
        [[error_over_line(x.astype(float), n, random) for n in SIGNAL_GAPS] for x in truths]
    )
    header(f"{len(truths)} single signals: the RMSE over a line's", "Gaps", "Mean", "Worst")
    for name, column in [*zip(SIGNAL_GAPS, ratios.T, strict=True), ("All", ratios.ravel())]:
        row(name, f"{gmean(column):.3f}", f"{column.max():.3f}")


def sizes(seed):
    header("CPU time on one thread", "Channels", "Rows", "Gaps", "Their length", "Time")
    random = np.random.default_rng(seed)
    cases = [(1, 5_000_000, 24), (1, 1_000_000, 1), (10, 1_000_000, 24), (200, 20_000, 24)]
    for count, rows, length in cases:
        causes = lfilter([1], [1, -0.98], random.normal(size=(3, rows)))
        truth = random.normal(size=(count, 3)) @ causes + random.normal(size=(count, rows))
        broken = with_outages(truth, length, random)
        gaps = np.count_nonzero(np.diff(np.isnan(broken))) // 2
        start = time.process_time()
        gf.impute(broken, n_jobs=1)
        row(count, f"{rows:,}", f"{gaps:,}", length, duration(time.process_time() - start))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tables", type=Path, nargs="+")
    parser.add_argument("--ucr", type=Path)
    parser.add_argument("--streams", type=Path)
    parser.add_argument("--sizes", action="store_true", help="time large generated tables")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.tables:
        tables(given.tables, given.seed)
    if given.ucr and given.streams:
        signals(given.ucr, given.streams, given.seed)
    if given.sizes:
        sizes(given.seed)


if __name__ == "__main__":
    main()
