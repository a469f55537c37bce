"""Labels from a table of intervals."""

from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
import pytest

VALUES = np.sin(np.arange(10))
SECONDS = pd.DataFrame({"seconds": np.arange(10) / 2, "v": VALUES})
DATES = pd.DataFrame({"time": pd.date_range("2024-03-13", periods=10, freq="min"), "v": VALUES})


def labels(recording, intervals):
    """Return each row's label as one letter, and a dot for none."""
    everything = gf.windows(recording, 1, 1)
    w = gf.windows(recording, 1, 1, label=intervals)
    found = dict(zip(zip(w.groups, w.positions, strict=True), w.y, strict=True))
    rows = zip(everything.groups, everything.positions, strict=True)
    return "".join(str(found.get(row, ".")) for row in rows)


@pytest.mark.parametrize(
    ("recording", "text"),
    [
        (SECONDS, "start,end,label\n0.5,1.5,a\n1.5,2,b\n3.5,9,a\n"),
        (SECONDS, "label;Begin (ms);Stop (ms)\na;3500;9000\nb;1500;2000\na;500;1500\n"),
        (SECONDS, "0.5\t1.5\ta\n1.5\t2.0\tb\n3.5\t9.0\ta\n"),
        (SECONDS, "onset\tduration\ttrial_type\n0.5\t1\ta\n1.5\t0.5\tb\n3.5\t5\ta\n"),
        (SECONDS, "from,to,what\n0:00.5,0:01.5,a\n0:01.5,0:02,b\n0:03.5,0:09,a\n"),
        (VALUES, "start,end,label\n1,3,a\n3,4,b\n7,20,a\n"),
        (
            DATES,
            "start_time;end_time;label\n13.03.2024 00:01;13.03.2024 00:03;a\n"
            "13.03.2024 00:03;13.03.2024 00:04;b\n13.03.2024 00:07;01.04.2024 00:00;a\n",
        ),
    ],
)
def test_each_row_takes_the_label_of_its_interval(recording, text, write):
    assert labels(recording, write(text, "notes.csv")) == ".aabb..aaa"
    assert labels(recording, Path("notes.csv")) == ".aabb..aaa"


def test_an_instant_between_two_rows_marks_the_later():
    assert (
        labels(SECONDS, pd.DataFrame({"start": [1.2], "end": [1.2], "label": "x"})) == "...x......"
    )


def test_intervals_without_labels_mark_their_rows():
    assert labels(SECONDS, pd.DataFrame({"start": [1, 1.5], "end": [2, 2.5]})) == "0011110000"


def test_intervals_go_with_their_ids_or_files():
    notes = pd.DataFrame({"id": ["q", "p"], "start": [0, 4], "end": [0.5, 5], "label": ["a", "b"]})
    expected = "........bb" + "aa........"
    assert labels(pd.concat([SECONDS.assign(run=run) for run in "pq"]), notes) == expected
    for name in "pq":
        SECONDS.to_csv(f"{name}.csv", index=False)
    assert labels(["p.csv", "q.csv"], notes) == expected
    assert (
        labels([SECONDS, SECONDS], [notes[1:].drop(columns="id"), notes[:1].drop(columns="id")])
        == expected
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,label\n0,3,a\n2,4,b\n", "'a' and 'b' overlap"),
        ("start,end,label\n0,1,a\n3,2,b\n", "line 3: the interval ends before"),
        ("start,end,label\n0,1,a\n2,,b\n", "line 3, column 2: the time is missing"),
        ("start,end,label\n0,1,a\n2,3,\n", "line 3, column 3"),
        ("start,end,label\n2024-01-01,2024-01-02,a\n", "no row lies in an interval"),
        ("start,end,what,who\n0,1,a,ann\n", "any of 'what', 'who' may be the label"),
        ("id,start,end,label\np,0,1,a\nq,0,1,b\n", "the recording has no id"),
        ("when,label\n1,a\n", "needs the columns 'start', 'end'"),
    ],
)
def test_bad_intervals_say_why(text, message, write):
    with pytest.raises(ValueError, match=message):
        gf.windows(SECONDS, 2, label=write(text, "notes.csv"))
