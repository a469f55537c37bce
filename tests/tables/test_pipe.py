"""Reading a pipe as it arrives."""

import numpy as np
import pandas as pd
import pytest
from gramfield._tables.pipe import read_pipe
from gramfield._tables.recordings import as_recordings
from numpy.testing import assert_array_equal


class Pipe:
    """Gives a few bytes at a time."""

    def __init__(self, data, size):
        self.data = data
        self.size = size
        self.position = 0

    def read1(self, _):
        self.position += self.size
        return self.data[self.position - self.size : self.position]


SIZES = pytest.mark.parametrize("size", [1, 23, 10_000])


@SIZES
def test_a_pipe_gives_what_its_file_would(size, write):
    rows = "".join(f"{13 + k // 5}.01.2023 10:0{k % 5};é{k // 6};{k},5\r\n" for k in range(12))
    data = f"\ufeffRig 4\r\n\r\nwhen;run;flow\r\n{rows}01.02.2023 10:00;é1;NaN".encode()
    chunks = list(read_pipe(Pipe(data, size), 3))
    for recording in as_recordings(write(data)):
        own = [chunk for chunk in chunks if chunk.id == recording.id]
        assert_array_equal(np.hstack([chunk.values for chunk in own]), recording.values)
        assert_array_equal(np.hstack([chunk.times for chunk in own]), recording.times)
        assert own[0].roles == recording.roles


def test_a_row_is_delivered_before_the_next_is_read():
    pipe = Pipe(b"0.5\n1.5\n2.5\n3.5\n", 4)
    assert [pipe.position for _ in read_pipe(pipe, 2)] == [8, 12, 16]


@SIZES
@pytest.mark.parametrize("good_rows", [3, 50])
@pytest.mark.parametrize("bad", [b"\xff,1", b"ERR,1", b"1.5", b"1,2,3"])
def test_every_row_above_a_fault_is_delivered(size, good_rows, bad):
    chunks = read_pipe(Pipe(b"a,b\n" + b"0.5,2\n" * good_rows + bad + b"\n0.5,2\n", size))
    delivered = []
    with pytest.raises(ValueError, match=f"line {good_rows + 2}"):
        delivered.extend(sample for chunk in chunks for sample in chunk.values.T.tolist())
    assert delivered == [[0.5, 2]] * good_rows


def test_a_late_gap_in_quotes():
    chunks = read_pipe(Pipe(b'v\n1.5\n2.5\n""\n3\n', 2), 2)
    assert_array_equal(np.hstack([chunk.values[0] for chunk in chunks]), [1.5, 2.5, np.nan, 3])


def test_a_pipe_without_samples():
    with pytest.raises(ValueError, match="ended before any sample"):
        next(read_pipe(Pipe(b"\n", 1)))


def joined(chunks, field):
    return np.concatenate([getattr(chunk, field) for chunk in chunks], axis=-1)


@SIZES
def test_a_quoted_cell_may_hold_line_breaks(size):
    labels = ["ok", 'worn\n\n"badly",\nsee log', "ok", "ok"] * 5
    table = pd.DataFrame({"v": np.arange(20) + 0.5, "label": labels})
    text = table.to_csv(index=False, lineterminator="\n")
    chunks = []
    with pytest.raises(ValueError, match=f"line {text.count(chr(10)) + 1}, column 1"):
        chunks.extend(read_pipe(Pipe(f"{text}ERR,ok\n".encode(), size), 3))
    assert joined(chunks, "labels").tolist() == labels


@SIZES
def test_a_quote_that_is_never_closed_is_named(size):
    chunks = []
    with pytest.raises(ValueError, match="line 5: a quote"):
        chunks.extend(read_pipe(Pipe(b'v,label\n1.5,a\n2.5,a\n3.5,a\n4.5,"b\n5.5,a\n', size), 3))
    assert joined(chunks, "values").tolist() == [[1.5, 2.5, 3.5]]


@SIZES
@pytest.mark.parametrize("options", [{"channel": "sensor"}, {}])
def test_sensors_in_a_pipe_get_the_grid_of_their_file(size, options, write):
    clocks = {"a": np.delete(np.arange(90.0), np.s_[60:70]), "b": np.arange(0.25, 90, 3)}
    parts = [
        pd.DataFrame({"time": t, "sensor": name, "v": np.sin(t)}) for name, t in clocks.items()
    ]
    table = pd.concat(parts).sort_values("time")
    if not options:
        table = table.pivot(index="time", columns="sensor", values="v").reset_index()
    data = table.assign(label=table["time"] // 10).to_csv(index=False).encode()
    chunks = list(read_pipe(Pipe(data, size), **options))
    (recording,) = as_recordings(write(data), **options)
    for field in ("values", "times", "labels"):
        assert_array_equal(joined(chunks, field), getattr(recording, field))
    assert chunks[0].channels == ("a", "b")


@SIZES
@pytest.mark.parametrize(("unit", "last"), [(" W", "4 kW"), (" W", "4"), ("", "4 kW")])
def test_later_rows_keep_the_unit_and_the_date_format_of_the_first(size, unit, last):
    rows = "".join(f"{day}/2024,1.5{unit}\n" for day in ("30/01", "31/01", "01/02"))
    chunks = []
    with pytest.raises(ValueError, match=f"line 5, column 2: '{last}'"):
        chunks.extend(read_pipe(Pipe(f"time,p\n{rows}02/02/2024,{last}\n".encode(), size), 2))
    assert joined(chunks, "times")[-1] == np.datetime64("2024-02-01")


@SIZES
def test_both_encodings_of_an_accent_are_one_name(size):
    spellings = ["caf\u00e9", "cafe\u0301"] * 3
    text = "run,v,label\n" + "".join(f"{word},0.5,{word}\n" for word in spellings)
    chunks = list(read_pipe(Pipe(text.encode(), size), 1))
    assert {chunk.id for chunk in chunks} == set(joined(chunks, "labels")) == {spellings[0]}


@SIZES
def test_a_recording_does_not_wait_for_readings_once_the_next_has_begun(size):
    rows = [f"{run},{k // 2},{'ab'[k % 2]},{k}.5\n" for run in "xyz" for k in range(41)]
    data = "".join(["run,time,sensor,v\n", *rows]).encode()
    chunks = list(read_pipe(Pipe(data, size), channel="sensor"))
    assert [chunk.id for chunk in chunks for _ in chunk.times] == sorted("xyz" * 21)
