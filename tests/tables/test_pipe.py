"""Reading a pipe as it arrives."""

import numpy as np
import pytest
from gramfield._base.errors import InputError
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
    with pytest.raises(InputError, match=f"line {good_rows + 2}"):
        delivered.extend(sample for chunk in chunks for sample in chunk.values.T.tolist())
    assert delivered == [[0.5, 2]] * good_rows


def test_a_late_gap_in_quotes():
    chunks = read_pipe(Pipe(b'v\n1.5\n2.5\n""\n3\n', 2), 2)
    assert_array_equal(np.hstack([chunk.values[0] for chunk in chunks]), [1.5, 2.5, np.nan, 3])


def test_a_pipe_without_samples():
    with pytest.raises(InputError, match="ended before any sample"):
        next(read_pipe(Pipe(b"\n", 1)))
