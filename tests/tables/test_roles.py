"""Each column gets its role, and doubt is an error whose advice works."""

import gzip
import re
import tracemalloc
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield._tables import headings
from gramfield._tables.series import contents, load_series
from gramfield.datasets import read_series, read_signal, read_trajectories
from numpy.testing import assert_array_equal, assert_equal

nan = np.nan


def series(path, **options):
    X, y = read_series(path, **options)
    return [row.tolist() for row in X], None if y is None else y.tolist()


def signal(path, **options):
    return read_signal(path, **options).tolist()


def tracks(path, **options):
    return [track[0].tolist() for track in read_trajectories(path, **options)[0]]


def recordings(path, **options):
    w = gf.windows(path, 1, 1, **options)
    return [np.hstack(list(w[w.groups == id])).tolist() for id in dict.fromkeys(w.groups)]


SIGNALS = {
    "newest first": ("date,v\n2023-01-09,3\n2023-01-06,1\n2023-01-05,2\n", [2, 1, 3]),
    "newest first, with equal times": ("time,v\n2,4\n1,3\n1,2\n0,1\n", [1, 2, 3, 4]),
    "one step back": ("time_ms,v\n0,1\n40,3\n20,2\n60,4\n", [1, 2, 3, 4]),
    "time zones": ("time,v\n2023-10-29T02:30+02:00,1\n2023-10-29T02:10+01:00,2\n", [1, 2]),
    "day first": ("date,v\n01/02/2023,2\n13/01/2023,1\n", [1, 2]),
    "month first": ("date,v\n01/13/2023,2\n01/02/2023,1\n", [1, 2]),
    "either way in order": ("date,v\n05/01/23,1\n05/02/23,2\n", [1, 2]),
    "names of months": ('when,v\n"Feb 1, 2023",2\n"Jan 31, 2023",1\n', [1, 2]),
    "date and time": ("Date;Time;v\n14.01.2023;00:01;2\n13.01.2023;23:59;1\n", [1, 2]),
    "calendar": ("year,month,v\n2023,1,2\n2022,12,1\n", [1, 2]),
    "digits": ("date,v\n20230201,2\n20230131,1\n", [1, 2]),
    "a logger's stamps": ("time,v\n2023-01-05_10-00-01,2\n2023-01-05_09-59-59,1\n", [1, 2]),
    "past midnight": ("time,v\n23:59:58,1\n23:59:59,2\n00:00:00,3\n", [1, 2, 3]),
    "afternoon": ("time,v\n1:00 PM,2\n11:00 AM,1\n", [1, 2]),
    "a missing time among rows in order": ("time,v\n0,1\n,2\n2,3\n", [1, 2, 3]),
    "rising channels": ("time,steps,heat_index\n0,1,5\n1,2,6\n2,3,7\n", [[1, 2, 3], [5, 6, 7]]),
    "a temperature": ("T,p\n21,5\n19,7\n", [[21, 19], [5, 7]]),
    "row numbers as ids": ("id,v\n1,5\n2,3\n3,4\n", [5, 3, 4]),
    "two label columns": ("v,anomaly,changepoint\n5,0.0,0.0\n3,1.0,1.0\n", [5, 3]),
    "a measured anomaly": ("year,anomaly\n1990,0.45\n1991,0.41\n", [0.45, 0.41]),
    "prices": ("day,open,close\n1,$9.50,8.25 €\n2,-$1,£3\n", [[9.5, -1], [8.25, 3]]),
    "thousands": ('v,w\n"1,250.5",7\n"2,000",8\n', [[1250.5, 2000], [7, 8]]),
    "a late decimal comma": ("time;v\n" + "0;1\n" * 200 + "0;2,5\n", [1] * 200 + [2.5]),
    "gaps at both ends": ('v\n#N/A\n-\n1.5\n""\n', [nan, nan, 1.5, nan]),
    "rows of gaps at both ends": ("a,b\n,\n1.5,2\n,\n", [[nan, 1.5, nan], [nan, 2, nan]]),
    "headings past the data": ("A,B,Offset\nV,V,0.5\n1.5,2\n0.5,3\n", [[1.5, 0.5], [2, 3]]),
    "rows under the header": ("Price,Open\nTicker,XY\nDate,\n2023-01-05,2\n2023-01-06,1\n", [2, 1]),
    "names of rows from R": ('"a" "b"\n"1" 5 2\n"2" 3 4\n', [[5, 3], [2, 4]]),
    "inches": ('time,pipe 2"\n0,5\n1,3\n', [5, 3]),
    "a long preamble": (
        "Gain\t2\t2\nNote\t\t\n" * 30 + "time\ta\tb\n" + "0\t1\t2\n" * 70,
        [[1] * 70, [2] * 70],
    ),
}


@pytest.mark.parametrize("case", SIGNALS)
def test_signals(case, write):
    text, expected = SIGNALS[case]
    assert_equal(signal(write(text)), expected)


SERIES = {
    "one sample a row": ("id,y\nb,1\nb,2\na,3\n", [[1, 2], [3]], None),
    "with times and labels": (
        "run,time,u,v,label\n1,1,2,4,up\n2,0,5,6,down\n1,0,1,3,up\n",
        [[[1, 2], [3, 4]], [[5], [6]]],
        ["up", "down"],
    ),
    "dated series": ("date,t0,t1\n2023-01-06,1,2\n2023-01-05,3,4\n", [[1, 2], [3, 4]], None),
    "fractional targets": ("target,t0,t1\n0.5,1,2\n2,3,4\n", [[1, 2], [3, 4]], [0.5, 2.0]),
    "long labels": ("label,t0,t1\n9007199254740993,1,2\n1,3,4\n", [[1, 2], [3, 4]], [2**53 + 1, 1]),
    "mixed labels": ("label,t0,t1\n1.50,1,2\nx,3,4\n", [[1, 2], [3, 4]], ["1.50", "x"]),
    "a first row of gaps": ("label,t0,t1\na,NaN,NaN\nb,1,2\n", [[nan, nan], [1, 2]], ["a", "b"]),
    "a label that is a heading": (
        "run,.5,.1\nwalk,.2,.7\n",
        [[0.5, 0.1], [0.2, 0.7]],
        ["run", "walk"],
    ),
    "zeros as padding": (".5,.2,0\n.1,.4,.3\n", [[0.5, 0.2, 0], [0.1, 0.4, 0.3]], None),
}


@pytest.mark.parametrize("case", SERIES)
def test_series(case, write):
    text, *expected = SERIES[case]
    assert_equal(series(write(text)), tuple(expected))


RESTARTS = "time,v\n" + "".join(f"{k % 4},{k}\n" for k in range(8))
#: The reader, the text, the advice that its error must give, and the result of following that.
DOUBTS = [
    (series, "7 1 3\n2 9 4\n", {"label": None}, ([[7, 1, 3], [2, 9, 4]], None)),
    (series, "0 .5 .2\n0 .1 .4\n", {"label": None}, ([[0, 0.5, 0.2], [0, 0.1, 0.4]], None)),
    (series, "kind,t0,t1\n1,.5,.2\n", {"label": "kind"}, ([[0.5, 0.2]], [1])),
    (series, "class,target,t0,t1\na,b,1,2\n", {"label": "target"}, ([[1, 2]], ["b"])),
    (
        series,
        "id,t0,t1,mass,label\n7,1,2,60.5,a\n",
        {"skip_columns": ["id", "mass"]},
        ([[1, 2]], ["a"]),
    ),
    (series, "500,502,504,506\n.5,.1,.2,.4\n", {"header": True}, ([[0.5, 0.1, 0.2, 0.4]], None)),
    (series, "user,a,b\n1,5,6\n1,7,8\n", {"id": "user"}, ([[[5, 7], [6, 8]]], None)),
    (series, "user,a,b\n1,5,6\n1,7,8\n", {"skip_columns": ["user"]}, ([[5, 6], [7, 8]], None)),
    (
        signal,
        "3 1 .5 .2\n3 2 .1 .4\n3 3 .3 .1\n3 4 .2 .2\n",
        {"columns": [2, 3]},
        [[0.5, 0.1, 0.3, 0.2], [0.2, 0.4, 0.1, 0.2]],
    ),
    (signal, "time;v\n0;2,500\n1;750\n", {"decimal": ","}, [2.5, 750]),
    (signal, "time;v\n0;2,500\n1;750\n", {"decimal": "."}, [2500, 750]),
    (signal, "time;v\n0;2.500\n1;750\n", {"decimal": ","}, [2500, 750]),
    (signal, "date,v\n01/02/2023,1\n02/01/2023,2\n", {"dayfirst": True}, [2, 1]),
    (signal, "date,v\n01/02/2023,1\n02/01/2023,2\n", {"dayfirst": False}, [1, 2]),
    (signal, "date,v\n13/02/2023,1\n02/13/2023,2\n", {"time": None}, [1, 2]),
    (
        signal,
        "date,v\n23-01-31,1\n23-02-01,2\n23-03-01,3\n23-03-02,4\n",
        {"time": None},
        [1, 2, 3, 4],
    ),
    (series, "date,s1,s2\n2023-01-05,1,2\n", {"skip_columns": ["date"]}, ([[1, 2]], None)),
    (signal, "t,p\n21,5\n19,7\n", {"time": None}, [[21, 19], [5, 7]]),
    (signal, "frame,v\n2,5\n1,7\n", {"time": "frame"}, [7, 5]),
    (signal, RESTARTS, {"time": None}, list(range(8))),
    (signal, "time,elapsed,v\n0,1,5\n1,0,7\n", {"time": "elapsed"}, [7, 5]),
    (signal, "run,v\na,1\na,2\nb,3\nb,4\n", {"id": None}, [1, 2, 3, 4]),
    (signal, "v,mode\n1,on\n2,off\n", {"label": "mode"}, [1, 2]),
    (signal, "label,t0,t1,t2\na,1,2,3\n", {"time": None}, [[1], [2], [3]]),
    (tracks, "mmsi,lon,lat\n7,1,0\n8,2,0\n", {"track": None}, [[1, 2]]),
    (recordings, "user,run,v\na,1,1\na,2,2\nb,2,3\nb,2,4\n", {"id": "user"}, [[[1, 2]], [[3, 4]]]),
    (
        recordings,
        "user,run,v\na,1,1\na,2,2\nb,2,3\n",
        {"id": ["user", "run"]},
        [[[1]], [[2]], [[3]]],
    ),
    (recordings, "date,v\n05/01/23,1\n05/02/23,2\n", {"dayfirst": True}, [[[1, 2]]]),
]


@pytest.mark.parametrize(("read", "text", "advice", "expected"), DOUBTS)
def test_doubt_is_an_error_whose_advice_works(read, text, advice, expected, write):
    ((name, value),) = advice.items()
    with pytest.raises(ValueError, match=re.escape(f"{name}={value!r}")):
        read(write(text))
    assert_equal(read("a.csv", **advice), expected)


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (series, "Date,Open,Close\n2023-01-05,1,2\n2023-01-06,3,4\n", "is a recording.*windows"),
        (series, "Time (s),a1,a2\n0.1,1,2\n0.2,3,4\n", "is a recording"),
        (series, "timestamp,s1,s2\n2023-01-05,1,2\n2023-01-06,3,4\n", "is a recording"),
        (series, "mv\n0.5\n0.7\n", "is a recording"),
        (series, "id,time,v,label\n1,0,5,a\n1,1,6,b\n", "line 3, column 4.*label changes.*windows"),
        (series, "label,t0,t1\n1,5,6\nNULL,7,8\n", "line 3: the label is missing"),
        (series, ".5,.1,a\n.2,.3,\n.4,.6,b\n.4,.6,b\n", "line 2: the label is missing"),
        (series, "r0,.5,.1,0\nr1,.2,.3,1\nr2,.4,.6,0\n", "may be labels"),
        (series, 'label,t0\na,1\n"b,2\nc,3\n"d,4\ne,5\nf,6\n', "line 3: a quote"),
        (series, "label,t0,t1\nup,1,5,2,25\n", "line 2: the row has more cells.*decimal"),
        (signal, ",".join(["0.5", "0.25"] * 20), "separate series.*read_series"),
        (signal, "v\n#DIV/0!\n1.5\n2.5\n", "line 2, column 1: '#DIV/0!' is not a number"),
        (signal, "time,v\n1,5\n,6\n0,7\n", "line 3, column 1: the time is missing"),
        (signal, 'a,label\n1,"x\ny"\n\n \nERR,z\n2,z\n3,z\n', "line 6, column 1: 'ERR'"),
        (signal, "a,b\n" + "1,2\n" * 5000 + "3," * 50_000, "line 5002: the row has too many"),
        (signal, "v\n" + "1\n\n" * 100_000 + "ERR\n", "line 200002, column 1"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_errors_name_the_cause_and_the_place(read, text, message, write):
    with pytest.raises(ValueError, match=message):
        read(write(text))


def test_rows_that_may_be_misread_are_named(write):
    with pytest.warns(UserWarning, match="line 4: the last row is cut short") as caught:
        assert signal(write("a,b\n5,2\n3,4\n7")) == [[5, 3], [2, 4]]
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="line 3: the row has no values"):
        assert_equal(series(write("t0,t1\n1,2\n,\n3,4\n"))[0], [[1, 2], [nan, nan], [3, 4]])
    with pytest.warns(UserWarning, match="line 3: the blank line below"):
        assert signal(write("v\n5\n3\n\n4\n")) == [5, 3, 4]


def test_skip_rows_reads_what_nothing_else_does(write):
    write("note\n" * 500 + "9,9\na,b\n1,2\n3,4\n")
    with pytest.raises(ValueError, match="skip_rows"):
        read_signal("a.csv")
    assert signal("a.csv", skip_rows=501) == [[1, 3], [2, 4]]
    assert signal("a.csv", skip_rows=503, header=False, delimiter=",") == [[3], [4]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,frame,x,y\n1,1,5,0\n1,0,4,0\n", [[4, 5]]),
        ("id,year,timestamp,x,y\n1,2023,2023-01-06,5,0\n1,2023,2023-01-05,4,0\n", [[4, 5]]),
        ("id,hour,x,y\n1,23,4,0\n1,0,5,0\n", [[4, 5]]),
        ("user,track,x,y\na,1,4,0\nb,1,5,0\na,1,6,0\n", [[4, 6], [5]]),
        ("id,track,x,y\n1,a,4,0\n2,a,5,0\n", [[4, 5]]),
        ("track,x,y\n1.1,4,0\n1.10,5,0\n", [[4], [5]]),
        ("Time (s),Lat (°),Lon (°)\n0,1.5,4\n1,1.6,5\n", [[4, 5]]),
    ],
)
def test_tracks(text, expected, write):
    assert tracks(write(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("label,t0,t1\na,1,2\n", "series"),
        ("id,time,x,y,label\n1,0,1,2,a\n1,1,1,2,a\n", "tracks"),
        ("id,time,x,y,z,label\n1,0,1,2,3,a\n1,1,1,2,3,a\n2,0,1,2,3,b\n", "series"),
        ("id,time,x,y,z,label\n1,0,1,2,3,a\n1,1,1,2,3,b\n2,0,1,2,3,b\n", "recording"),
        ("time,v\n0,1\n1,2\n", "recording"),
    ],
)
def test_what_a_file_holds(text, expected, write):
    assert contents(write(text)) == expected


def test_the_roles_can_be_seen(write):
    w = gf.windows(write("Time,run,flow,label\n1,a,5,up\n0,a,3,\n"), 1, 1)
    assert str(w.roles) == "time: Time; id: run; label: label; channels: flow"
    assert (w.start.tolist(), w.y.tolist()) == ([1], ["up"])
    assert gf.windows(write("a,note,b\n1,x,2\n"), 1, skip_columns=["note"]).channels == ("a", "b")
    found = load_series(write("id,subject,t0,t1\n1,ann,1,2\n2,ann,3,4\n3,bo,5,6\n"))
    assert found.groups.tolist() == ["ann", "ann", "bo"]
    assert str(found.roles) == "time: none; id: id, subject; label: none; samples: t0, t1"


def test_the_docs_list_every_heading():
    page = (Path(__file__).parents[2] / "docs" / "reading.md").read_text("utf-8")
    lists = [
        names
        for name, names in vars(headings).items()
        if re.fullmatch("[A-Z].*_(NAMES|STEMS)", name)
    ]
    lists += headings.COORDINATE_NAMES.values()
    assert [name for names in lists for name in names if f"`{name}`" not in page] == []


def test_skipping_many_columns_by_name(write):
    names = [f"t{k}" for k in range(30_000)]
    write(",".join(names) + "\n" + ",".join(["0.5"] * len(names)) + "\n")
    assert series("a.csv", skip_columns=names[2:]) == ([[0.5, 0.5]], None)


def test_compressed_and_parquet_files(write):
    write(gzip.compress(b"time,v\n1,2.5\n0,1.5\n"), "a.csv.gz")
    assert signal("a.csv.gz") == [1.5, 2.5]
    with pytest.raises(ValueError, match="not a whole gzip file"):
        read_signal(write(Path("a.csv.gz").read_bytes()[:-6], "b.csv.gz"))
    pytest.importorskip("pyarrow")
    pd.DataFrame({"v": [2.5, 1.5]}, pd.to_datetime(["2023-01-06", "2023-01-05"])).to_parquet(
        "a.parquet"
    )
    assert_array_equal(read_signal("a.parquet"), [1.5, 2.5])
    with pytest.raises(ValueError, match="not a whole Parquet file"):
        read_signal(write("a,b\n1,2\n", "b.parquet"))


def test_a_compressed_file_past_the_limit_is_refused_without_being_kept(write, monkeypatch):
    limit = 1 << 23
    monkeypatch.setattr("gramfield._tables.files.MAX_FILE_BYTES", limit)
    # The file states only the size of its last part.
    path = write(gzip.compress(b"1\n" * limit) + gzip.compress(b"2\n"), "a.csv.gz")
    tracemalloc.start()
    with pytest.raises(ValueError, match="limit for text"):
        read_signal(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < limit / 4


@pytest.mark.parametrize("start", [1_700_000_000_000_000_001, 2**53 - 30_001])
def test_a_clock_of_large_integers_is_exact_beside_other_large_numbers(write, start):
    times = start + 3 * np.arange(20_000)
    rows = [f"{1e17 * (row % 3)},{time}\n\n" for row, time in enumerate(times)]
    path = write("energy,time\n" + "".join(rows), "a.csv")
    assert_array_equal(gf.windows(path, 1, 1).start, times)


@pytest.mark.parametrize("is_file", [False, True])
@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        (np.arange(60.0), "counts the rows"),
        (np.where(np.arange(60) == 9, np.nan, np.arange(60)), "counts the rows"),
        (np.tile([1.0, 2.0, 3.0], 20), "tell devices"),
        (np.repeat([1.0, 2.0, 3.0], 20), "tell devices"),
        (np.full(60, 4711023.0), "may be an id"),
    ],
)
def test_bookkeeping_that_is_stored_as_floats_is_no_channel(cells, fault, is_file, rng):
    source = pd.DataFrame({"k": cells, "flow": rng.normal(size=60), "heat": rng.normal(size=60)})
    if is_file:
        source.to_csv("a.csv", index=False)
        source = "a.csv"
    with pytest.raises(ValueError, match=f"'k'.*{fault}"):
        gf.windows(source, 4)
    assert gf.windows(source, 4, columns=["k", "flow"], id=None).channels == ("k", "flow")


def test_files_that_encode_an_accent_differently_have_one_class(write):
    paths = [
        write("v,label\n" + f"0.5,{word}\n" * 4, name)
        for name, word in [("a.csv", "caf\u00e9"), ("b.csv", "cafe\u0301")]
    ]
    assert gf.windows(paths, 4).y.tolist() == ["caf\u00e9"] * 2
