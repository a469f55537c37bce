"""A live stream's output keeps every frame."""

import csv
import os
from pathlib import Path

import gramfield as gf
import numpy as np
import pytest
from gramfield._io.live_export import live_output
from numpy.testing import assert_array_equal
from PIL import Image

FRAMES = gf.encode_windows(np.sin(np.arange(50.0)), 10, 4, "gasf", dtype="uint8")
both_formats = pytest.mark.parametrize("name", ["out", "out.npy"])


def output_to(name, overwrite=False):
    return live_output(name, overwrite, fields="gasf", window=10, hop=4)


def frames_at(path):
    path = Path(path)
    if path.is_file():
        return np.load(path)
    (manifest,) = path.glob("manifest.csv*")
    with manifest.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["file"] for row in rows] == sorted(png.name for png in path.glob("*.png"))
    assert [(row["start"], row["stop"]) for row in rows] == [
        (str(4 * k), str(4 * k + 10)) for k in range(len(rows))
    ]
    return np.array([np.array(Image.open(path / row["file"]))[None] for row in rows])


@both_formats
def test_frames_can_be_read_as_they_arrive_and_end_under_the_plain_name(name):
    with output_to(name) as output:
        output.write(FRAMES[:0])
        assert list(Path().iterdir()) == []
        output.write(FRAMES[:3])
        assert_array_equal(frames_at(output.kept_at), FRAMES[:3])
        output.write(FRAMES[3:])
    assert output.kept_at is None
    assert_array_equal(frames_at(name), FRAMES)
    assert not list(Path().rglob("*.partial"))


@pytest.mark.parametrize(
    ("name", "mark"), [("out", "out/manifest.csv.partial"), ("out.npy", "out.npy.partial")]
)
def test_an_error_keeps_the_frames_and_marks_them_as_partial(name, mark):
    with pytest.raises(KeyboardInterrupt), output_to(name) as output:  # noqa: PT012
        output.write(FRAMES[:3])
        raise KeyboardInterrupt
    assert Path(mark).exists()
    assert_array_equal(frames_at(output.kept_at), FRAMES[:3])
    with pytest.raises(FileExistsError):
        output_to(name)


@both_formats
@pytest.mark.parametrize("room", [350, 400, 428, 450])
def test_a_full_disk_keeps_every_whole_frame(name, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"), output_to(name) as output:
            output.write(FRAMES)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    kept = frames_at(output.kept_at)
    assert_array_equal(kept, FRAMES[: len(kept)])
    header = 128
    assert len(kept) == (room - header) // FRAMES[0].nbytes if name == "out.npy" else len(kept) >= 4


@both_formats
@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.filterwarnings("ignore:out is taken")
def test_two_streams_to_one_path_keep_the_frames_of_both(name, overwrite):
    first = output_to(name, overwrite)
    second = output_to(name, overwrite)
    with pytest.raises(FileExistsError) as caught, second:  # noqa: PT012
        with first:
            first.write(FRAMES[:4])
            second.write(FRAMES[4:6])
        second.write(FRAMES[6:])
    assert_array_equal(frames_at(name), FRAMES[:4])
    assert_array_equal(frames_at(caught.value.kept_at), FRAMES[4:])


@pytest.mark.skipif(os.name != "posix", reason="Windows refuses later, when the folder is moved")
@both_formats
def test_a_running_stream_is_not_overwritten(name):
    with output_to(name) as output:
        output.write(FRAMES)
        with pytest.raises(FileExistsError, match="another run"):
            output_to(name, overwrite=True)


@both_formats
def test_the_old_result_stays_until_there_is_a_frame(name):
    gf.export(np.sin(np.arange(50.0)), name, fields="gasf", window=10, hop=4, dtype="uint8")
    with output_to(name, overwrite=True):
        pass
    assert_array_equal(frames_at(name), FRAMES)
    with output_to(name, overwrite=True) as output:
        output.write(FRAMES[:2])
    assert_array_equal(frames_at(name), FRAMES[:2])


def test_frames_after_a_hole_have_their_own_samples_and_group():
    with output_to("out") as output:
        output.write(FRAMES[:1], [0], "ann")
        output.write(FRAMES[1:3], [100, 104], "bob")
    with Path("out/manifest.csv").open(newline="") as file:
        rows = [(row["row"], row["stop"], row["group"]) for row in csv.DictReader(file)]
    assert rows == [("0", "10", "ann"), ("1", "110", "bob"), ("2", "114", "bob")]
