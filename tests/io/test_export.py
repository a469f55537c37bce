import csv
import tracemalloc
from pathlib import Path

import gramfield as gf
import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

X, Y = gf.datasets.make_cbf(12, 0)


def manifest(folder):
    with (folder / "manifest.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "series",
    [X, X[0], X.reshape(4, 3, -1), [X[0], X[1, :50]]],
    ids=["batch", "one", "channels", "ragged"],
)
def test_npy_holds_what_encode_returns(series):
    path = gf.export(series, "a.npy", image_size=9, dtype="float32", n_bins=3)
    assert_array_equal(
        np.load(path), gf.encode(series, image_size=9, dtype="float32", n_bins=3), strict=True
    )


def test_memory_stays_bounded():
    signal = np.sin(np.arange(4000.0))
    tracemalloc.start()
    gf.export(signal, "a.npy", window=100, image_size=50)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("a.npy").stat().st_size / 3
    assert_array_equal(np.load("a.npy", mmap_mode="r")[-1], gf.encode(signal[-100:], image_size=50))


def test_rgb_windows_and_colour_maps():
    fields = ("gasf", "gadf", "mtf")
    last = manifest(gf.export(X[0], "rgb", window=40, hop=30, fields=fields))[-1]
    expected = gf.encode(X[0, int(last["start"]) : int(last["stop"])], fields, dtype="uint8")
    assert (last["start"], last["stop"]) == ("60", "100")
    assert_array_equal(Image.open(Path("rgb", last["file"])), expected.transpose(1, 2, 0))
    gf.export(X[0], "mapped", fields="gasf", cmap="viridis")
    colours = matplotlib.colormaps["viridis"](gf.gasf(X[0], dtype="uint8"), bytes=True)[..., :3]
    assert_array_equal(Image.open("mapped/0.png").convert("RGB"), colours)


def test_labels_stay_harmless_and_distinct():
    labels = [
        "../x",
        "a/b",
        "a_b",
        "A_B",
        "=1+1",
        "",
        "..",
        "CON",
        "manifest.csv",
        1,
        "1",
        "北" * 300,
    ]
    folder = gf.export(X, "out", labels, fields="gasf", image_size=4)
    rows = manifest(folder)
    assert len({Path(row["file"]).parent.name.casefold() for row in rows}) == 12
    assert sorted(path.parent.parent for path in Path().rglob("*.png")) == [folder] * 12
    assert (rows[3]["file"], rows[4]["label"]) == ("A_B/03.png", "'=1+1")


@pytest.mark.parametrize("name", ["a.npy", "out"])
def test_nothing_is_replaced_unasked_or_left_half_done(name):
    def contents():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    bad = np.vstack([np.tile(X, (50, 1)), np.full(128, np.nan)])
    with pytest.raises(ValueError, match="series 600"):
        gf.export(bad, name)
    assert list(Path().iterdir()) == []
    gf.export(X, name, image_size=4)
    before = contents()
    with pytest.raises(FileExistsError, match="overwrite=True"):
        gf.export(X, name)
    with pytest.raises(ValueError, match="series 600"):
        gf.export(bad, name, overwrite=True)
    assert contents() == before
    gf.export(X[:2], name, image_size=4, overwrite=True)
    assert sum(map(len, contents().values())) < sum(map(len, before.values())) / 2


def test_a_folder_with_other_files_is_never_replaced():
    gf.export(X, "out", Y, image_size=4)
    Path("out/bell/notes.png").touch()
    with pytest.raises(FileExistsError, match=r"notes\.png"):
        gf.export(X, "out", Y, overwrite=True)
