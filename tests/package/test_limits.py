"""Input just past a stated limit is refused, by a message that gives the limit."""

import sys
from pathlib import Path

import gramfield as gf
import numpy as np
import pytest

X = np.arange(40.0).reshape(4, 10)


def zeros(*shape):
    """Return an array of any size that takes no memory."""
    return np.broadcast_to(0.0, shape)


def model():
    return gf.FieldClassifier(1).fit(X, [0, 1, 0, 1])


WIDE = zeros(65_537, 100)
LONG = zeros(2**31)
WINDOW = 4_194_305

PAST_A_LIMIT = {
    262_144: [
        lambda: gf.gasf(X, 262_145),
        lambda: gf.Stream(8, image_size=262_145),
        lambda: gf.encode_windows(X, 8, image_size=262_145),
        lambda: gf.FieldEncoder(image_size=262_145).fit_transform(X),
        lambda: gf.FieldDataset(X, image_size=262_145),
        lambda: gf.export(X, "images.npy", image_size=262_145),
    ],
    1024: [
        lambda: gf.mtf(X, n_bins=1025),
        lambda: gf.mtf(X, bin_edges=np.arange(1024)),
        lambda: gf.transition_matrix(X, n_bins=1025),
        lambda: gf.Stream(8, n_bins=1025),
    ],
    2**31 - 1: [
        lambda: gf.gasf(LONG, 1),
        lambda: gf.paa(LONG, 1),
        lambda: gf.transition_matrix(LONG),
    ],
    4_194_304: [
        lambda: gf.Stream(WINDOW, image_size=8),
        lambda: gf.encode_windows(zeros(WINDOW), WINDOW, image_size=8),
        lambda: gf.iter_windows(zeros(WINDOW), WINDOW, image_size=8),
        lambda: gf.export(zeros(WINDOW), "images.npy", window=WINDOW, image_size=8),
        lambda: gf.windows(zeros(WINDOW), WINDOW),
        lambda: model().stream(window=WINDOW),
    ],
    65_536: [
        lambda: gf.Stream(8, n_channels=65_537),
        lambda: gf.encode_windows(WIDE, 100, image_size=1),
        lambda: gf.iter_windows(WIDE, 100, image_size=1),
        lambda: gf.export(WIDE, "images.npy", window=100, image_size=1),
        lambda: gf.windows(WIDE, 100),
        lambda: gf.impute(WIDE),
        lambda: gf.FieldDetector().fit(WIDE),
    ],
}


@pytest.mark.parametrize(
    ("limit", "call"),
    [
        pytest.param(limit, call, id=f"{limit}-{index}")
        for limit, calls in PAST_A_LIMIT.items()
        for index, call in enumerate(calls)
    ],
)
def test_sizes(limit, call):
    with pytest.raises(ValueError, match=f"{limit}|{limit:,}"):
        call()


@pytest.mark.skipif(sys.platform != "linux", reason="needs files that take no room on disk")
@pytest.mark.parametrize(
    ("gibibytes", "read"),
    [
        (8, lambda path: gf.datasets.read_series(path)),
        (8, lambda path: gf.datasets.read_signal(path)),
        (8, lambda path: gf.datasets.read_trajectories(path)),
        (8, lambda path: gf.windows(path, 4)),
        (4, lambda path: gf.load(path)),
    ],
)
def test_files(gibibytes, read):
    if gibibytes == 4:  # A model is known by its first bytes.
        gf.save(gf.Stream(8), "huge.csv")
    with Path("huge.csv").open("ab") as file:
        file.truncate(gibibytes * 2**30 + 1)
    with pytest.raises(ValueError, match=f"{gibibytes} GiB"):
        read("huge.csv")


@pytest.mark.parametrize(
    "call",
    [
        lambda: gf.gasf(zeros(10**6, 10), 200_000),
        lambda: gf.paa(zeros(10**6, 10), 10**8),
        lambda: gf.Stream(2**22, image_size=8, n_channels=60_000),
    ],
)
def test_work_that_fits_in_no_memory_is_refused_before_it_starts(call):
    with pytest.raises(MemoryError, match="of memory is available"):
        call()


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("n_bands", lambda: gf.FieldClassifier(10**6).fit(X, [0, 1, 0, 1])),
        ("order", lambda: gf.HilbertEncoder(27).fit(X.reshape(2, 2, -1))),
        ("n_maps|tile_size", lambda: gf.TiledCNN(1000, 500).fit(np.ones((1, 1, 99, 99)))),
    ],
)
def test_a_model_of_absurd_size_is_refused_by_its_option(name, call):
    with pytest.raises((ValueError, MemoryError), match=name):
        call()
