"""Tables that pandas, polars and the csv module write come back as they were."""

import csv
import datetime
import math
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield.datasets import read_series
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal


def with_pandas(columns, delimiter, quotes_all):
    quoting = csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL
    pd.DataFrame(columns).to_csv("a.csv", sep=delimiter, quoting=quoting, index=quotes_all)


def with_polars(columns, delimiter, quotes_all):
    frame = pytest.importorskip("polars").DataFrame(columns, nan_to_null=True).fill_nan(None)
    frame.write_csv(
        "a.csv", separator=delimiter, quote_style="always" if quotes_all else "necessary"
    )


def with_csv(columns, delimiter, quotes_all):
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        quoting = csv.QUOTE_ALL if quotes_all else csv.QUOTE_MINIMAL
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([list(columns), *zip(*columns.values(), strict=True)])


WRITERS = pytest.mark.parametrize("save", [with_pandas, with_polars, with_csv])
DIALECTS = st.tuples(st.sampled_from(",;\t|"), st.booleans())
SAMPLES = st.floats(allow_nan=False) | st.integers(-999, 999).map(float)
GAPPY = SAMPLES | st.just(math.nan)
LABELS = st.text("aé北 ,;'\"#\n", max_size=5).map("b{}c".format)


@WRITERS
@settings(max_examples=60)
@given(st.lists(st.tuples(GAPPY, GAPPY, SAMPLES, LABELS), min_size=1, max_size=8), DIALECTS)
def test_series_come_back(save, rows, dialect):
    columns = dict(
        zip(["t0", "t1", "t2", "label"], map(list, zip(*rows, strict=True)), strict=True)
    )
    save(columns, *dialect)
    X, y = read_series("a.csv")
    assert_array_equal(X, [row[:3] for row in rows])
    assert y.tolist() == columns["label"]


MOMENTS = st.datetimes(datetime.datetime(1900, 1, 1), datetime.datetime(2200, 1, 1))
READINGS = GAPPY.filter(lambda value: not math.isinf(value))
ROWS = st.lists(
    st.tuples(MOMENTS, st.sampled_from(["ann", "007"]), READINGS, READINGS, st.integers(0, 2)),
    min_size=4,
    max_size=9,
    unique_by=lambda row: row[0],
)


@WRITERS
@settings(max_examples=60)
@given(ROWS, DIALECTS)
def test_recordings_come_back_in_time_order(save, rows, dialect):
    names = ["timestamp", "subject", "steps", "heat_index", "label"]
    save(dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)), *dialect)
    w = gf.windows("a.csv", 1, 1, time="timestamp")
    ids = list(dict.fromkeys(row[1] for row in rows))
    expected = sorted(rows, key=lambda row: (ids.index(row[1]), row))
    assert w.channels == ("steps", "heat_index")
    assert_array_equal(w.start, np.array([row[0] for row in expected], "datetime64[us]"))
    assert w.groups.tolist() == [row[1] for row in expected]
    assert_array_equal(np.asarray(w)[:, :, 0], [row[2:4] for row in expected])
    assert w.y.tolist() == [row[4] for row in expected]


@WRITERS
def test_a_table_of_many_blocks_comes_back(save, rng):
    values = rng.normal(size=(2, 20_000))
    values[rng.random(values.shape) < 0.05] = np.nan
    labels = rng.choice(["a,b", "two\nlines", "plain"], values.shape[1]).tolist()
    save({"u": values[0], "v": values[1], "label": labels}, ",", False)
    w = gf.windows("a.csv", 1, 1)
    assert_array_equal(np.asarray(w)[:, :, 0].T, values)
    assert w.y.tolist() == labels
