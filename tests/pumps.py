"""Recordings of a pump, for the tests of the commands."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd


def pump(seed, rows=600, hertz=50):
    """A recording whose flow oscillates three times as fast in every other stretch of 3 s."""
    rng = np.random.default_rng(seed)
    seconds = np.arange(rows) / hertz
    is_fast = seconds // 3 % 2 == 1
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-05-01") + pd.to_timedelta(seconds.round(6), unit="s"),
            "flow": np.sin(seconds * np.where(is_fast, 30, 10)) + rng.normal(0, 0.05, rows),
            "heat": rng.normal(20, 1, rows),
            "label": np.where(is_fast, "fast", "slow"),
        }
    )


def write(frame, path="new.csv"):
    frame.to_csv(path, index=False)
    return Path(path).read_text()


def rows_of(printed):
    return list(csv.reader(printed.out.splitlines()))
