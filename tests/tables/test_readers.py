"""Files as people save them."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from gramfield.datasets import load_dataset, read_series, read_signal, read_trajectories
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal

nan = np.nan


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


SERIES = "label,t0,t1,t2\nUp,0.5,-1.25,3\nBanana,1e-3,2.5,-0.75\n北,4,5.5,6\n"
SIGNAL = (
    "timestamp,flow,heat\n2020-01-01 00:00:00,0.5,-1.25\n2020-01-01 00:01:00,1e-3,2.5\n2020-01-01 "
    "00:02:00,4,5.5\n"
)
TRACKS = "trajectory_id,time,x,y,label\na,1,0.5,2,elk\nb,0,7,8.5,deer\na,0,-1.5,3,elk\n"

HABITS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "empty rows": lambda text: text.replace("\n", "\n,,\n"),
    "no last newline": str.rstrip,
    "title": lambda text: "Pump 7, run of 2020\n\n" + text,
    "padded title": lambda text: "Readings" + "," * text.split("\n")[0].count(",") + "\n" + text,
    "metadata": lambda text: "Rig,7\nRate,360\n" + text,
    "group names": lambda text: "Key,Values,,,"[: 9 + text.split()[0].count(",")] + "\n" + text,
    "comment": lambda text: "# Exported: 2021-11-03\n# made by a script\n" + text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "quotes": lambda text: "".join(
        '"' + line.replace(",", '","') + '"\n' for line in text.splitlines()
    ),
    "spaces": lambda text: text.replace(",", " , "),
    "trailing delimiter": lambda text: text.replace("\n", ",\n"),
    "upper-case header": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "row index": lambda text: "".join(
        f"{k - 1 if k else ''},{line}\n" for k, line in enumerate(text.splitlines())
    ),
    "minus sign": lambda text: text.replace(",-", ",−"),
    "accounts": lambda text: re.sub(r",-([\d.]+)", r",(\1)", text),
    "single quotes": lambda text: re.sub(r"[^,\n]+", r"'\g<0>'", text),
    "row terminator": lambda text: text.replace("\n", ";\n"),
    "dashes for units": lambda text: text.replace("\n", "\n,-,-\n", 1),
    "end of file mark": lambda text: text + "\x1a",
}


@pytest.mark.parametrize("habit", HABITS)
def test_habits_of_saving_change_nothing(habit):
    change = HABITS[habit]
    X, y = read_series(write("series.CSV", change(SERIES)))
    assert (X.tolist(), y.tolist()) == (
        [[0.5, -1.25, 3], [1e-3, 2.5, -0.75], [4, 5.5, 6]],
        ["Up", "Banana", "北"],
    )
    assert read_signal(write("signal.csv", change(SIGNAL))).tolist() == [
        [0.5, 1e-3, 4],
        [-1.25, 2.5, 5.5],
    ]
    assert read_signal("signal.csv", "Heat").tolist() == [-1.25, 2.5, 5.5]
    tracks, y = read_trajectories(write("tracks.csv", change(TRACKS)))
    assert ([t.tolist() for t in tracks], y.tolist()) == (
        [[[-1.5, 0.5], [3, 2]], [[7], [8.5]]],
        ["elk", "deer"],
    )


TS = "# A note\n@problemName P\n@timeStamps {}\n@classLabel {}\n@data\n{}\n\n"
ARFF = (
    "% A note\n@RELATION r\n@attribute a numeric\n@ATTRIBUTE 'b c' REAL\n@attribute kind "
    "{{Up,'a b'}}\n@DATA\n{}\n"
)
RELATIONAL = (
    "@relation r\n@attribute s relational\n@attribute a numeric\n@attribute b numeric\n@end "
    "s\n@attribute c {1,2}\n@data\n"
)


@pytest.mark.parametrize(
    ("name", "text", "X", "y"),
    [
        ("a_TEST.tsv", "1\t5\t6\n-1\t7\t8\n", [[5, 6], [7, 8]], [1, -1]),
        (
            "a_TRAIN",
            "  2.0000000e+000 -6.5e-001  1\n  1.0000000e+000  3 4\n",
            [[-0.65, 1], [3, 4]],
            [2, 1],
        ),
        ("a_TRAIN.tsv", "1\t5\tNaN\t6\n2\t7\tNaN\tNaN\n", [[5, nan, 6], [7]], [1, 2]),
        ("a.csv", "a,1,,2\nb,3,4,5\n", [[1, nan, 2], [3, 4, 5]], ["a", "b"]),
        ("a.csv", "0.5,1.5,2.5,x\n3.5,4.5,y\n", [[0.5, 1.5, 2.5], [3.5, 4.5]], ["x", "y"]),
        ("a.csv", "0.5,1.5,1\n3.5,4.5,2\n", [[0.5, 1.5], [3.5, 4.5]], [1, 2]),
        ("a.csv", "0.5,1.5\n3.5,4.5\n", [[0.5, 1.5], [3.5, 4.5]], None),
        ("a.csv", "0,1,target\n5,6,007\n7,8,7\n", [[5, 6], [7, 8]], ["007", "7"]),
        (
            "a.csv",
            "0,1,2,activity\n.1,.2,.4,a\n.3,.2,.1,b\n",
            [[0.1, 0.2, 0.4], [0.3, 0.2, 0.1]],
            ["a", "b"],
        ),
        ("a.csv", "0,1,y\n.1,.2,1\n.3,.2,2\n", [[0.1, 0.2], [0.3, 0.2]], [1, 2]),
        ("a.csv", ",0.0,0.5\n0,7,3\n1,4,2\n", [[7, 3], [4, 2]], None),
        ("a.csv", "Up,1,2,3,4\nDown,4,3,2,1\n", [[1, 2, 3, 4], [4, 3, 2, 1]], ["Up", "Down"]),
        ("a.csv", "sample_id,t0,t1,label\n101,1,2,a\n102,3,4,b\n", [[1, 2], [3, 4]], ["a", "b"]),
        ("a.csv", "Run 4,2024\nNone,1,5,2\nMild,3,4,1\n", [[1, 5, 2], [3, 4, 1]], ["None", "Mild"]),
        ("a.csv", "label,a,b\n?,1,2\n?,3,4\n", [[1, 2], [3, 4]], None),
        (
            "a.arff",
            "@attribute label real\n@attribute id real\n@attribute a real\n@data\n1,7,3",
            [[3]],
            [1],
        ),
        ("a.csv", ",0,1\n0,5,6\n1,7,8\n", [[5, 6], [7, 8]], None),
        (
            "a.csv",
            '"a, ""b""",1,2\n"two\nlines",3,4\nNA,5,6\n#1,7,8\n',
            [[1, 2], [3, 4], [5, 6], [7, 8]],
            ['a, "b"', "two\nlines", "NA", "#1"],
        ),
        ("a.csv", "x,0.1,0.30000000000000004\n", [[0.1, 0.1 + 0.2]], ["x"]),
        (
            "a.ts",
            TS.format(
                "true", "true Up Banana", "(0,-1.5),(1,2),(2,3.5):Up\n(0,1),(1,?),(2,3):Banana"
            ),
            [[-1.5, 2, 3.5], [1, nan, 3]],
            ["Up", "Banana"],
        ),
        (
            "a.ts",
            TS.format("True", "true 1", "(2007-01-01 00:00:00,4),(2007-01-01 00:01:00,5):1"),
            [[4, 5]],
            [1],
        ),
        ("a.ts", TS.format("false", "false", "1,,2\n3,4,5"), [[1, nan, 2], [3, 4, 5]], None),
        (
            "a.ts",
            TS.format("false", "true a", "1,2:3,4:a\n5:6:a\n7,8:9:a"),
            [[[1, 2], [3, 4]], [[5], [6]], [[7, 8], [9, nan]]],
            ["a"] * 3,
        ),
        (
            "a.ts",
            "@equalLength true\n@targetLabel true\n@data\n1,?:0.5\n2,3:1.5",
            [[1, nan], [2, 3]],
            [0.5, 1.5],
        ),
        ("a.arff", ARFF.format("?,2,Up\n3,4,'a b'"), [[nan, 2], [3, 4]], ["Up", "a b"]),
        ("a.arff", ARFF.format("1,2,?"), [[1, 2]], None),
        (
            "a.arff",
            RELATIONAL + "'1,2\\n3,4',2\n'5,?\\n6,?',1",
            [[[1, 2], [3, 4]], [[5], [6]]],
            [2, 1],
        ),
    ],
)
def test_series(name, text, X, y):
    found, labels = read_series(write(name, text))
    assert_equal([series.tolist() for series in found], X)
    assert isinstance(found, list) == (len({np.shape(series) for series in X}) > 1)
    assert (labels if y is None else labels.tolist()) == y


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.csv",
            "label,a,b\n\nx,1,2\ny,3,oops\n",
            r"a.csv, line 4, column 3: 'oops' is not a number",
        ),
        ("a_TRAIN.tsv", "1\t2\toops\n1\t2\t3\n2\t3\t4\n", "line 1, column 3"),
        ("a.csv", "1,2,3\n4,5,6\n", "label=0"),
        ("a.csv", "fruit,t1,t2\n1,0.5,2\n2,1.5,3\n", "'fruit' may hold labels"),
        ("a.csv", "0,1,2\n0.5,1.5,2.5\n", "header=True"),
        ("a.csv", "label,a,b\nx,1,2,3\nx,1,2\ny,1,2\n", "line 2: the row has more cells"),
        ("a.csv", "a,b,label\n1,2,x\n1,2,\n", "line 3: the label is missing"),
        ("a.tsv", "x\t1,234\t2\n", "thousands"),
        ("a.csv", "x;1,5;2\ny;1.25;3\nz;2,5;1\n", "line 2, column 2"),
        ("a.csv", "label,a,b,c\nx,1.5,ERR,\ny,1,2,3\nz,1,2,3\n", "line 2, column 3"),
        ("a.csv", "label,a,b\nNaN,1,2\n1,3,4\n", "line 2: the label is missing"),
        ("a.csv", "age,t0,t1,label\n31,.1,.2,a\n45,.3,.2,b\n", r"skip_columns=\['age'\]"),
        ("a.csv", "0,.1,a\n1,.2,a\n2,.3,b\n3,.1,b\n", "may number the rows"),
        ("a.csv", "kind,400,410,420,430\n" + "a,.1,.5,.2,.3\n" * 5, "header=True"),
        (
            "a.csv",
            "0,1,2,3,4,5,6,7\n" + ".1,.5,.2,.3,.1,.5,.2,1\n.1,.5,.2,.3,.1,.5,.2,2\n" * 3,
            "'7' may hold labels",
        ),
        ("a.csv", "0,.2,.3\n0,.25,.1\n0,.4,.1\n", "label=None"),
        ("a.ts", "@data\n1,2,3:1\n3,2,1:2", "@classLabel is missing"),
        ("a.csv", "", "empty"),
        ("a.csv", "label,a,b\n", "no row of numbers"),
        ("a.csv", "é,1,2".encode("utf-16"), "not utf-8"),
        (
            "a.ts",
            TS.format("false", "true a", "1,2:3,x:a"),
            r"line 6, column 2: 'x' is not a number.* in channel 1",
        ),
        (
            "a.ts",
            TS.format("false", "true a", "1,2:3,4:a\n1,2:a"),
            "line 7: the series has 1 channel",
        ),
        ("a.ts", TS.format("false", "true a", "1,2:3,4"), "'3,4' is not among"),
        ("a.ts", "1,2,3", "no @data"),
        ("a.arff", ARFF.format("1,2,Up\n1,2,Up,3"), "line 8: the row has 4 cells"),
        ("a.npy", "1,2,3", "not a whole .npy"),
    ],
)
def test_a_bad_file_says_what_and_where(name, text, message):
    with pytest.raises(ValueError, match=message):
        read_series(write(name, text))


def test_options_settle_what_is_ambiguous():
    write("a.csv", "1,2,3\n4,5,6\n")
    assert [read_series("a.csv", label=label)[0][0].tolist() for label in (0, -1, None)] == [
        [2, 3],
        [1, 2],
        [1, 2, 3],
    ]
    assert read_series("a.csv", label="3", header=True)[1].tolist() == [6]
    assert read_series(write("a.csv", "é,1,2".encode("cp1252")), encoding="cp1252")[1].tolist() == [
        "é"
    ]
    write("a.csv", "1,5\n2,25\n")
    with pytest.raises(ValueError, match="decimal=','"):
        read_signal("a.csv")
    assert read_signal("a.csv", decimal=",").tolist() == [1.5, 2.25]
    assert read_signal("a.csv", delimiter=",").tolist() == [[1, 2], [5, 25]]


def test_npy():
    np.save("a.npy", [[1, 2, 3], [4, nan, nan]])
    assert [series.tolist() for series in read_series("a.npy")[0]] == [[1, 2, 3], [4]]
    assert read_signal("a.npy", 0).tolist() == [1, 2, 3]


def test_a_small_npy_file_can_be_saved_over_itself(rng):
    X = rng.normal(size=(100, 2000))
    np.save("a.npy", X)
    np.save("a.npy", read_series("a.npy")[0][:50])
    assert_array_equal(np.load("a.npy"), X[:50])


def test_a_large_npy_file_is_a_memory_map():
    np.lib.format.open_memmap("a.npy", "w+", np.float64, (2, 1 << 22))
    assert isinstance(read_series("a.npy")[0], np.memmap)
    assert isinstance(read_signal("a.npy"), np.memmap)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5\n2\n", [1.5, 2]),
        ("My run\nmv\n-0,245\n1,5\n", [-0.245, 1.5]),
        ('value\n1\n""\n3\n', [1, nan, 3]),
        ("a,b\n1,2\n,\n5,6\n", [[1, nan, 5], [2, nan, 6]]),
        ("Time (s),T\n0,21\n1,20\n", [21, 20]),
        ("when,v\n01/02/2024,\n02/02/2024,4\n", [nan, 4]),
        ("time,v\ns,mV\n0,3\n1,4\n", [3, 4]),
        ("time,Iq,step,(mV)\n0,5,5,1\n1,3,0,2\n2,4,3,0\n", [[5, 3, 4], [5, 0, 3], [1, 2, 0]]),
        ("seconds_elapsed,v,label\n0,1.5,1\n1,2.5,0\n", [1.5, 2.5]),
        ("time v\ns mV\n0 1.5\n1 2.5\n2 1\n", [1.5, 2.5, 1]),
        ("Device,ABC\nRate,360\ntime,v\n0,1.5\n1,2.5\n2,1\n3,4\n", [1.5, 2.5, 1, 4]),
        ("timestamp,0,1\n2020-01-01,5,6\n2020-01-02,3,4\n", [[5, 3], [6, 4]]),
        (",mv\n0,5\n1,3\n2,4\n", [5, 3, 4]),
        (",0\n0,5\n1,3\n2,4\n", [5, 3, 4]),
        ("# a b\n1.5 9\n0.5 8\n", [[1.5, 0.5], [9, 8]]),
    ],
)
def test_signals(text, expected):
    assert_array_equal(read_signal(write("a.csv", text)), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.0,5\n0.1,3\n0.2,4\n", "may be time"),
        ("clock,v\n1700000000,5\n1700000060,3\n1700000120,4\n", "may be time"),
        ("time,v\n0,1\n1,2\nTotal,3\n", "line 4: 'Total' marks a summary"),
        ("tiempo,v\n" + "".join(f"{t},{t % 3}\n" for t in range(20)), "may be time"),
        ("time,x,y\n0,ERR,\n1,2,3\n2,2,3\n", "line 2, column 2"),
        pytest.param("1.5," * 70_000, "past the limit", id="wide"),
        ("v,state\n1,on\n2,off\n", "column 2: 'on' is neither"),
        ("a,b\n1,2\n3\n5,6\n", "line 3: the row has too few"),
        ("a,b\n1,2\n3,4,5\n5,6\n", "line 3: the row has too many"),
    ],
)
def test_bad_signals(text, message):
    with pytest.raises(ValueError, match=message):
        read_signal(write("a.csv", text))


def test_tracks_by_other_headings_and_bad_tracks():
    write("a.csv", "ship,date,east,north\nq,2020-01-02,1,2\nq,2020-01-01,3,4\n")
    with pytest.raises(ValueError, match="pass track="):
        read_trajectories("a.csv")
    tracks, y = read_trajectories("a.csv", track="ship", x="east", y=3)
    assert (tracks[0].tolist(), y) == ([[3, 1], [4, 2]], None)
    with pytest.raises(ValueError, match="line 5, column 5: the track's label changes"):
        read_trajectories(write("a.csv", TRACKS + "a,2,0,0,cow\n"))


def test_a_folder_in_the_archives_layout():
    write("Set/Set_TRAIN.tsv", "1\t0.5\t2\n2\t3\t4\n")
    with pytest.raises(FileNotFoundError, match="Set_TEST"):
        load_dataset("Set")
    write("Set/set_test.csv", "1,0.5,2\nx,3,4\nx,3,4\n")
    write("Set/SetDimension1_TRAIN.arff", "other")
    data = load_dataset("Set")
    assert (data.y_train.tolist(), data.y_test.tolist(), data.X_test.shape) == (
        ["1", "2"],
        ["1", "x", "x"],
        (3, 2),
    )


SEEDS = [
    SERIES,
    SIGNAL,
    TRACKS,
    "1 0.5 2.5\n2 1.5 3\n1 0.25 7 8\n",
    "id;Date;Time;v\n1;13.01.2024;23:59;1,5\n1;14.01.2024;00:01;2\n2;14.01.2024;00:00;\n",
    TS.format("true", "true a", "(0,1),(1,2):(0,3):a"),
    ARFF.format("1,2,Up"),
    RELATIONAL + "'1,2\\n3,4',2",
]
PIECES = st.sampled_from(
    [*",;\t :\n\"'()@#%{}?-.e10x\0é", "", "nan", "1e999", "\\n", "@data", "label", "9" * 30]
)


@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.integers(0, 200), st.sampled_from([0, 1, 2, 9, 40]), PIECES), max_size=6),
)
def test_a_damaged_file_is_read_or_refused_by_name(text, edits):
    suffix = "ts" if "@problem" in text else "arff" if "@attribute" in text else "csv"
    for start, length, piece in edits:
        start %= len(text) + 1
        text = text[:start] + piece + text[start + length :]
    for read in (read_series, read_signal, read_trajectories):
        try:
            with warnings.catch_warnings(action="ignore"):
                result = read(write(f"damaged.{suffix}", text))
        except ValueError as error:
            assert "damaged." in str(error)  # noqa: PT017
        else:
            assert read is read_signal or result[1] is None or len(result[0]) == len(result[1])


@given(
    st.lists(st.lists(st.floats(allow_nan=False), min_size=2, max_size=5), min_size=1, max_size=5),
    st.sampled_from(",;\t "),
)
def test_written_numbers_come_back_exactly(rows, delimiter):
    text = "".join(delimiter.join(["x", *map(repr, row)]) + "\n" for row in rows)
    assert [series.tolist() for series in read_series(write("a.csv", text))[0]] == rows
