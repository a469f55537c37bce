"""The .ts and .arff formats, as their specifications have them."""

import numpy as np
import pytest
from gramfield.datasets import read_series
from numpy.testing import assert_array_equal

nan = np.nan
HEADER = "@relation r\n@attribute a1 numeric\n@attribute a2 numeric\n@attribute {}\n@data\n"


@pytest.mark.parametrize(
    ("attribute", "rows", "y"),
    [
        ("c {up,down}", "1,2,up % the first\n% between\n3,4,down%", ["up", "down"]),
        ("c\t{up, down} % classes", "1\t2\tup\n3, 4 ,\tdown", ["up", "down"]),
        ("c {up,down}", "1,2,up,{5}\n3,4,down, {0.5} % light", ["up", "down"]),
        (r"c {'it\'s','50% {a}'}", "1,2,'it\\'s'\n3,4,'50% {a}'", ["it's", "50% {a}"]),
        ("c string", "1,2,\"a, \\\"b\\\"\"\n'3',4,'two\\nlines'", ['a, "b"', "two\nlines"]),
        ("class numeric", "1,2,0.5\n3,4,7", [0.5, 7.0]),
    ],
)
def test_arff_rows(attribute, rows, y, write):
    X, labels = read_series(write(HEADER.format(attribute) + rows, "a.arff"))
    assert X.tolist() == [[1, 2], [3, 4]]
    assert labels.tolist() == y


def test_arff_takes_the_label_option(write):
    write(HEADER.format("yield real") + "1,2,0.5\n3,4,7.5", "a.arff")
    with pytest.raises(ValueError, match="label='yield'"):
        read_series("a.arff")
    for label in ("yield", -1):
        X, y = read_series("a.arff", label=label)
        assert (X.tolist(), y.tolist()) == ([[1, 2], [3, 4]], [0.5, 7.5])
    write(HEADER.format("c {a}") + "1,2,a", "a.arff")
    X, y = read_series("a.arff", label=None)
    assert (X.tolist(), y) == ([[1, 2]], None)


def test_a_stray_byte_is_harmless_only_in_a_comment(write):
    header = b"# by M\xfcller\n@classLabel true\n@data\n"
    assert read_series(write(header + b"1,2:a\n", "a.ts"))[0].tolist() == [[1, 2]]
    with pytest.raises(ValueError, match=r"not utf-8 text \(line 4"):
        read_series(write(header + b"1,2:\xfc\n", "a.ts"))


@pytest.mark.parametrize("stamp", ["{}", "2023-01-05 10:00:{:02}"])
def test_timestamped_channels_stay_in_step(stamp, write):
    channels = [{8: 1, 9: 2, 10: 3}, {8: 4, 10: 6}, {9: 8, 11: 9}]
    row = ":".join(
        ",".join(f"({stamp.format(time)},{value})" for time, value in channel.items())
        for channel in channels
    )
    X, _ = read_series(write(f"@timeStamps true\n@classLabel true a\n@data\n{row}:a\n", "a.ts"))
    assert_array_equal(X, [[[1, 2, 3, nan], [4, nan, 6, nan], [nan, 8, nan, 9]]])


@pytest.mark.parametrize(
    ("declared", "used", "y"),
    [
        (["1.1", "1.10"], ["1.1", "1.10"], ["1.1", "1.10"]),
        (["none", "mild"], ["none", "none"], ["none", "none"]),
        (["NaN", "1"], ["1", "NaN"], ["1", "NaN"]),
        (["1", "2", "x"], ["1", "2"], ["1", "2"]),
        (["1", "1.0"], ["1", "1.0"], ["1", "1.0"]),
        (["-1", "1"], ["1", "-1"], [1, -1]),
    ],
)
def test_labels_stay_as_they_are_declared(declared, used, y, write):
    rows = "1,2{0}{1}\n3,4{0}{2}\n"
    write(HEADER.format("c {" + ",".join(declared) + "}") + rows.format(",", *used), "a.arff")
    write(f"@classLabel true {' '.join(declared)}\n@data\n" + rows.format(":", *used), "a.ts")
    assert read_series("a.arff")[1].tolist() == read_series("a.ts")[1].tolist() == y
