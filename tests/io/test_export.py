"""What `export` writes. test_outputs.py covers how it reaches its path."""

import csv
import tracemalloc
from pathlib import Path

import dask
import dask.array as da
import gramfield as gf
import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

X, Y = gf.datasets.make_cbf(12, 0)
THREE_FIELDS = ("gasf", "gadf", "mtf")


def manifest(folder):
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def image_folder(folder):
    """Return (row, class index) for each example, by the rule of torchvision's ImageFolder."""
    classes = sorted(path.name for path in folder.iterdir() if path.is_dir())
    return sorted(
        (int(picture.stem), index)
        for index, name in enumerate(classes)
        for picture in (folder / name).rglob("*.png")
    )


def tile(folder, row):
    left, top, side = (int(row[name]) for name in ("left", "top", "side"))
    pixels = np.atleast_3d(Image.open(folder / row["file"]))
    return pixels[top : top + side, left : left + side].transpose(2, 0, 1)


@pytest.mark.parametrize(
    "series",
    [X, X[0], X.reshape(4, 3, -1), [X[0], X[1, :50]]],
    ids=["batch", "one", "channels", "ragged"],
)
def test_npy_holds_what_encode_returns(series):
    options = {"image_size": 9, "dtype": "float32", "n_bins": 3}
    path = gf.export(series, "a.npy", **options)
    assert_array_equal(np.load(path), gf.encode(series, **options), strict=True)


@pytest.mark.parametrize("n_jobs", [1, None])
def test_memory_stays_bounded(n_jobs):
    signal = np.sin(np.arange(2000.0))
    tracemalloc.start()
    gf.export(signal, "a.npy", window=100, image_size=50, n_jobs=n_jobs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("a.npy").stat().st_size / 4
    assert_array_equal(np.load("a.npy"), gf.encode_windows(signal, 100, image_size=50))


@pytest.mark.parametrize("channels", [1, 2, 3, 6, 7])
@pytest.mark.parametrize("fields", [("mtf",), ("gasf", "mtf"), THREE_FIELDS, ("gadf",) * 4])
def test_one_picture_an_example_holds_every_plane_where_the_manifest_says(channels, fields, rng):
    series = rng.normal(size=(5, channels, 30))
    folder = gf.export(series, "out", Y[:5], fields=fields, image_size=11)
    assert [row for row, _ in image_folder(folder)] == list(range(5))
    rows = manifest(folder)
    for number, expected in enumerate(gf.encode(series, fields, 11, dtype="uint8")):
        own = [row for row in rows if row["row"] == str(number)]
        assert_array_equal(np.concatenate([tile(folder, row) for row in own]), expected)
        planes = [(int(row["channel"]), name) for row in own for name in row["field"].split("+")]
        assert planes == [(channel, name) for channel in range(channels) for name in fields]
        assert {row["file"] for row in own} == {f"{Y[number]}/{number}.png"}
        assert {row["label"] for row in own} == {Y[number]}
        # Whatever is not a tile is black.
        assert np.sum(Image.open(folder / own[0]["file"])) == expected.sum()


def test_many_pictures_keep_their_order(rng):
    series = rng.normal(size=(300, 8))
    folder = gf.export(series, "out")
    found = [tile(folder, row) for row in manifest(folder)]
    assert_array_equal(found, gf.encode(series, dtype="uint8").reshape(np.shape(found)))


def test_a_signals_windows_have_their_samples():
    folder = gf.export(X[0], "out", window=40, hop=30, fields=THREE_FIELDS)
    last = manifest(folder)[-1]
    assert (last["file"], last["start"], last["stop"]) == ("2.png", "60", "100")
    assert_array_equal(tile(folder, last), gf.encode(X[0, 60:100], THREE_FIELDS, dtype="uint8"))


RECORDING = pd.DataFrame(
    {
        "time": pd.date_range("2024-03-01", periods=60, freq="s"),
        "subject": np.repeat(["=ann", "bob"], 30),
        "x": X[0, :60],
        "y": X[1, :60],
        "label": np.tile(np.repeat([10, 2], 15), 2),
    }
)


@pytest.mark.parametrize("way", ["windows", "table", "held table"])
def test_windows_bring_their_labels_groups_times_and_channels(way):
    windows = gf.windows(RECORDING, 10, 10)
    if way == "windows":
        folder = gf.export(windows, "out")
    else:
        missing = "hold" if way == "held table" else "raise"
        folder = gf.export(RECORDING, "out", window="10s", hop=10, missing=missing)
    assert image_folder(folder) == list(enumerate([1, 0, 0, 1, 0, 0]))
    rows = manifest(folder)
    assert [row["group"] for row in rows[::2]] == ["'=ann"] * 3 + ["bob"] * 3
    last = rows[-1]
    assert [last[name] for name in ("start", "stop", "label", "channel_name")] == [
        "20",
        "30",
        "2",
        "y",
    ]
    assert pd.Timestamp(last["start_time"]) == RECORDING.time[50]
    assert pd.Timestamp(last["stop_time"]) == RECORDING.time[59]
    assert_array_equal(tile(folder, last), gf.encode(X[1, 50:60], dtype="uint8"))


def test_some_of_the_windows_of_an_array_keep_their_places():
    windows = gf.windows(X[0], 20, 10)[[7, 2]]
    rows = manifest(gf.export(windows, "out", ["a", "b"]))
    assert [(row["file"], row["start"], row["start_time"]) for row in rows] == [
        ("a/0.png", "70", ""),
        ("b/1.png", "20", ""),
    ]
    assert_array_equal(np.load(gf.export(windows, "a.npy")), gf.encode(np.asarray(windows)))


def test_a_colour_map_makes_each_field_a_tile():
    gf.export(X[0], "out", fields=THREE_FIELDS, cmap="viridis")
    planes = np.hstack(gf.encode(X[0], THREE_FIELDS, dtype="uint8"))
    colours = matplotlib.colormaps["viridis"](planes, bytes=True)[..., :3]
    assert_array_equal(Image.open("out/0.png").convert("RGB"), colours)


@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ([0, 1, 9], ["0", "1", "9"]),
        ([-1, 1], ["-1", "1"]),
        ([1, 2, 10], ["01", "02", "10"]),
        ([0.5, 2.0, 10.25], ["00.5", "02.0", "10.25"]),
        ([-2, -1, 10], ["0_-2", "1_-1", "2_10"]),
        (np.float32([0.1, 0.2]), ["0.1", "0.2"]),
        ([False, True], ["False", "True"]),
    ],
)
def test_numeric_classes_get_the_plainest_names_that_sort(classes, names):
    folder = gf.export(X, "out", np.resize(classes, 12), image_size=2)
    assert sorted(path.name for path in folder.iterdir() if path.is_dir()) == names


@settings(max_examples=40)
@given(
    st.lists(st.integers(-(10**18), 10**18), min_size=12, max_size=12)
    | st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=12, max_size=12)
)
def test_class_indices_follow_the_order_of_any_numbers(labels):
    folder = gf.export(X, "out", labels, fields="gasf", image_size=2, overwrite=True)
    assert image_folder(folder) == list(enumerate(np.unique(labels, return_inverse=True)[1]))
    assert [type(labels[0])(row["label"]) for row in manifest(folder)] == labels


def test_regression_targets_are_in_the_manifest_and_make_no_classes(rng):
    series = rng.normal(size=(30, 8))
    targets = rng.normal(size=(30, 2)) * 1e-5
    one = gf.export(series, "one", targets[:, 0], fields="gasf")
    assert [float(row["label"]) for row in manifest(one)] == targets[:, 0].tolist()
    two = gf.export(series, "two", targets.tolist(), fields="gasf")
    assert_array_equal(
        [[float(row[f"target_{k}"]) for k in (0, 1)] for row in manifest(two)], targets
    )
    assert image_folder(one) == image_folder(two) == [(row, 0) for row in range(30)]


def test_labels_stay_harmless_and_distinct():
    labels = ["../x", "a/b", "a_b", "A_B", "=1+1", "", "..", "CON .txt", "manifest.csv"]
    labels += ["Thumbs.db", "lost+found", 1, "1", "北" * 300]
    series = np.resize(X, (len(labels), 8))
    for _ in range(2):
        folder = gf.export(series, "out", labels, fields="gasf", overwrite=True)
    rows = manifest(folder)
    assert len({Path(row["file"]).parent.name.casefold() for row in rows}) == len(labels)
    assert [path.parent.parent for path in Path().rglob("*.png")] == [folder] * len(labels)
    assert [rows[k]["file"] for k in (3, 7)] == ["A_B/03.png", "_CON .txt/07.png"]
    assert rows[4]["label"] == "'=1+1"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("walk", "walk"),
        ("a-b; c=d", "a-b; c=d"),
        ("-1.5e-05", "-1.5e-05"),
        ("-1+2", "'-1+2"),
        (" @x", "' @x"),
        ("'quoted", "''quoted"),
        ("a;=1+1;+b", "a;'=1+1;'+b"),
        ('a;"=1', "a;'\"=1"),
        ("a\t=1\n-b", "a\t'=1\n'-b"),
        *[(f"{sign}1", f"'{sign}1") for sign in "＝＋－＠"],
    ],
)
def test_text_stays_text_in_a_spreadsheet(text, expected):
    (row,) = manifest(gf.export(X[:1], "out", [text], image_size=2))
    assert row["label"] == expected


@pytest.mark.parametrize("name", ["a.npy", "out"])
def test_nothing_is_replaced_unasked_or_left_half_done(name):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    bad = np.vstack([np.tile(X, (10, 1)), np.full(128, np.nan)])
    with pytest.raises(ValueError, match="series 120"):
        gf.export(bad, name)
    assert list(Path().iterdir()) == []
    gf.export(X, name, image_size=4)
    before = contents()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        gf.export(X, name)
    with pytest.raises(ValueError, match="series 120"):
        gf.export(bad, name, overwrite=True)
    assert contents() == before
    gf.export(X[:2], name, image_size=4, overwrite=True)
    assert sum(map(len, contents().values())) < sum(map(len, before.values())) / 2


def test_a_folder_in_the_layout_of_release_0_1_can_be_replaced():
    Path("out/2").mkdir(parents=True)
    Path("out/2/0_c0_gasf.png").touch()
    Path("out/manifest.csv").write_bytes(
        b"file,row,start,stop,channel,field,label\r\n2/0_c0_gasf.png,0,,,0,gasf,2\r\n"
    )
    gf.export(X[:1], "out", overwrite=True)
    assert sorted(path.name for path in Path("out").iterdir()) == ["0.png", "manifest.csv"]


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        ("a.npy", {"y": Y}, "images alone"),
        ("a.npy", {"cmap": "viridis"}, "takes no cmap"),
        ("out", {"dtype": "float32"}, "PNGs are uint8"),
        ("out", {"cmap": "sunny"}, "colour map"),
        ("out", {"hop": 2}, "hop needs a window"),
        ("out", {"window": 200}, "128 samples, fewer than window=200"),
        ("out", {"y": Y[:3]}, "3 labels"),
        ("out", {"y": [1.0] * 11 + [np.nan]}, "position 11"),
        ("out", {"bins": 3}, "unexpected keyword argument 'bins'"),
    ],
)
def test_options_that_do_not_fit_are_refused(path, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gf.export(X, path, **options)
    assert list(Path().iterdir()) == []


@pytest.fixture
def _small_blocks():
    """Have even a tiny Dask array read in many parts."""
    with dask.config.set({"array.chunk-size": "100B"}):
        yield


def test_each_chunk_of_a_dask_batch_is_read_once_while_the_images_are_written():
    written_so_far = []

    def read(chunk):
        (draft,) = Path().glob(".gramfield-*/*")
        written_so_far.append(draft.stat().st_size)
        return chunk

    series = np.broadcast_to(np.resize(X, 2**17), (12, 2**17))
    lazy = da.from_array(series, chunks=(2, -1), name=False).map_blocks(read, meta=X[:0])
    with dask.config.set({"array.chunk-size": "2MiB"}):
        gf.export(lazy, "a.npy", image_size=5, n_jobs=1)
    assert len(written_so_far) == 6
    assert written_so_far[0] < written_so_far[2] < written_so_far[4]
    assert_array_equal(np.load("a.npy"), gf.encode(series, image_size=5))


@pytest.mark.usefixtures("_small_blocks")
def test_dask_chunks_may_be_unknown_or_empty_and_errors_count_in_the_whole():
    series = X.astype(np.float32)
    is_kept = np.arange(12) // 4 != 1
    lazy = da.from_array(series, chunks=(4, 50))[da.from_array(is_kept, chunks=4)]
    assert_array_equal(np.load(gf.export(lazy, "a.npy")), gf.encode(series[is_kept]), strict=True)
    assert len(image_folder(gf.export(lazy, "out", Y[is_kept], image_size=4))) == 8
    series[9, 70] = np.nan
    with pytest.raises(ValueError, match="series 9, channel 0, position 70"):
        gf.export(da.from_array(series, chunks=(4, 50)), "b.npy")
    with pytest.raises(ValueError, match="channel 9, position 70"):
        gf.export(da.from_array(series, chunks=(4, 50)), "b.npy", window=10)


@pytest.mark.usefixtures("_small_blocks")
@pytest.mark.parametrize("chunk", [3, 17, 500])
@pytest.mark.parametrize(("window", "hop"), [(8, 1), (30, 7), (5, 40)])
@pytest.mark.parametrize("missing", ["raise", "hold"])
def test_a_dask_signal_gives_the_frames_of_the_array(chunk, window, hop, missing):
    signal = X[:3, :90].astype(np.float32)
    if missing == "hold":
        signal[1, 10:60] = np.nan
    options = {"window": window, "hop": hop, "image_size": 4, "missing": missing}
    gf.export(da.from_array(signal, chunks=(2, chunk)), "a.npy", **options)
    assert_array_equal(np.load("a.npy"), gf.encode_windows(signal, **options), strict=True)
