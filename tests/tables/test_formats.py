"""Gaps and units in cells, loggers' headers, and files that are not text."""

import io
import pickle
import wave
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
import scipy.io
from gramfield.datasets import read_series, read_signal, read_trajectories
from numpy.testing import assert_array_equal

nan = np.nan


@pytest.mark.parametrize(
    ("gaps", "expected"),
    [
        (["off", -999], [[nan, 1.5, nan], [nan, 0, 2]]),
        (["off", "-999", 0], [[nan, 1.5, nan], [nan, nan, 2]]),
        ({"a": ["off"], "b": -999}, [[nan, 1.5, -999], [nan, 0, 2]]),
    ],
)
def test_more_words_and_numbers_for_a_gap(gaps, expected, write):
    write("time,a,b\n0,off,-999\n1,1.5,0\n2,-999.0,2\n")
    for source in "a.csv", pd.read_csv("a.csv"):
        assert_array_equal(read_signal(source, na_values=gaps), expected)


def test_a_first_row_with_a_word_for_a_gap_is_not_taken_for_units(write):
    write("state,changed\noff,2025-02-01T00:00Z\n1.5,2025-02-01T00:05Z\n2.5,2025-02-01T00:10Z\n")
    with pytest.raises(ValueError, match=r"line 2, column 1.*na_values=\['off'\]"):
        read_signal("a.csv")


def test_every_reader_takes_words_for_a_gap(write):
    write("label,t0,t1\na,x,2\n")
    assert_array_equal(read_series("a.csv", na_values="x")[0], [[nan, 2]])
    write("@classLabel false\n@data\nx,2\n", "a.ts")
    assert_array_equal(read_series("a.ts", na_values="x")[0], [[nan, 2]])
    write("id,lon,lat\n1,x,2\n1,3,4\n")
    assert_array_equal(read_trajectories("a.csv", na_values="x")[0], [[[nan, 3], [2, 4]]])


@pytest.mark.parametrize(
    "text",
    [
        "time,a,b\n0,12.5 °C,40%\n1,,41%\n2,-3 °C,42%\n",
        "time;a;b\n0;12,5\xa0m/s2;40 µg/m³\n1;NaN;41 µg/m³\n2;−3\xa0m/s2;42 µg/m³\n",
        "a\tb\n1.25e1V\t40 mA\n-\t41 mA\n-3V\t42 mA\n",
    ],
)
def test_a_unit_that_a_whole_column_shares(text, write):
    assert_array_equal(read_signal(write(text)), [[12.5, nan, -3], [40, 41, 42]])


@pytest.mark.parametrize("odd", ["1.2 kW", "900"])
@pytest.mark.parametrize("rows", [1, 200])
def test_mixed_units_are_refused(odd, rows, write):
    text = "time,p\n" + "".join(f"{k},{k + 1}.5 W\n" for k in range(rows + 1)) + f"999,{odd}\n"
    with pytest.raises(ValueError, match=f"line {rows + 3}, column 2: '{odd}' is not in the unit"):
        read_signal(write(text))


def test_labels_that_look_like_quantities_stay_labels(write):
    X, y = read_series(write("0.5,1.5,5 kg\n2.5,3.5,10 kg\n"))
    assert (X.tolist(), y.tolist()) == ([[0.5, 1.5], [2.5, 3.5]], ["5 kg", "10 kg"])


@pytest.mark.parametrize("counter", [True, False])
def test_names_stand_above_units_and_below_a_title(counter, write):
    rows = [
        ["TIMESTAMP", "RECORD", "Air", "Wind"],
        ["TS", "RN", "Deg C", "m/s"],
        ["", "", "Avg", "Max"],
    ]
    rows += [[f"2022-04-03 0{k}:00", str(310 + k), f"{k % 2}.5", "3.25"] for k in range(6)]
    lines = [",".join(row if counter else [row[0], *row[2:]]) for row in rows]
    write("\n".join(["TOA5,Field,CR1000,12,Std.32,CPU:a.CR1,99,Day", *lines]))
    assert gf.windows("a.csv", 2).channels == ("Air", "Wind")


def save_wav(samples, rate):
    with wave.open("a.WAV", "wb") as file:
        file.setparams((len(samples), 2, rate, 0, "NONE", ""))
        file.writeframes(samples.T.astype("<i2").tobytes())
    return "a.WAV"


@pytest.mark.parametrize("channels", [1, 2])
def test_a_wav_file_is_a_recording_with_a_clock(channels, rng):
    samples = rng.integers(-30_000, 30_000, (channels, 4410))
    assert_array_equal(read_signal(save_wav(samples, 44_100)), samples.squeeze())
    assert_array_equal(read_signal("a.WAV", -1), samples[-1])
    w = gf.windows("a.WAV", "20ms", "20ms")
    assert w.shape == (5, channels, 882)
    assert_array_equal(w[1], samples[:, 882:1764])


@pytest.mark.parametrize("length", [0, 10, 30, 40])
def test_a_damaged_wav_file_is_named(length, write):
    write(Path(save_wav(np.zeros((1, 9)), 8000)).read_bytes()[:length], "b.wav")
    with pytest.raises(ValueError, match=r"b\.wav"):
        read_signal("b.wav")


def save_workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


def test_a_workbook_is_read_as_its_text_would_be():
    times = pd.date_range("2024-01-01 23:00", periods=3, freq="h")
    rows = [[None, *row] for row in zip(times, [1.234, None, 3], [1e-9, 5, 6], strict=True)]
    save_workbook(log=[["Pump 7"], [], [None, "time", "flow", "heat"], *rows[::-1]])
    assert_array_equal(read_signal("a.xlsx"), [[1.234, nan, 3], [1e-9, 5, 6]])
    assert_array_equal(gf.windows("a.xlsx", 1, 1).start, times)


def test_a_workbook_with_several_sheets_asks_which(write):
    save_workbook(
        one=[["v"], [1.5], [2.5]], two=[["label", "t0", "t1"], ["a", 1, 2], ["b", 3, "x"]]
    )
    with pytest.raises(ValueError, match="sheet='one' or sheet='two'"):
        read_signal("a.xlsx")
    assert read_signal("a.xlsx", sheet="one").tolist() == [1.5, 2.5]
    assert read_signal("a.xlsx", sheet=1).tolist() == [1.5, 2.5]
    with pytest.raises(ValueError, match="line 3, column 3: 'x' is not a number"):
        read_series("a.xlsx", sheet="two")
    with pytest.raises(ValueError, match="no sheet 'three'"):
        read_signal("a.xlsx", sheet="three")
    with pytest.raises(ValueError, match="not a whole Excel workbook"):
        read_signal(write(Path("a.xlsx").read_bytes()[:-40], "b.xlsx"))


@pytest.mark.parametrize(
    ("save", "name"),
    [
        (lambda file: scipy.io.savemat(file, {"x": np.ones(9)}), "MATLAB"),
        (lambda file: np.savez(file, x=np.ones(9)), "zip archive"),
        (lambda file: pickle.dump(np.ones(9), file, 5), "pickle"),
        (lambda file: file.write(b"\x89HDF\r\n\x1a\n\0\0"), "HDF5"),
    ],
)
def test_other_binary_formats_are_named(save, name, write):
    file = io.BytesIO()
    save(file)
    with pytest.raises(ValueError, match=f"a.dat is .*{name}"):
        read_signal(write(file.getvalue(), "a.dat"))
