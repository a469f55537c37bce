"""`export` beside NumPy and Pillow. Both sides flush an array, and replace their last run.

Usage: python benches/export.py [FOLDER]     # FOLDER is on the disk to measure
"""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import gramfield as gf
import numpy as np
import peers
from PIL import Image
from timing import best_times, duration, header, ratio, row

#: (series, points, side, dtype)
ARRAYS = [
    (3001, 333, 50, "float64"),
    (100, 333, 50, "float64"),
    (1001, 500, 224, "float32"),
    (50_000, 96, 24, "float32"),
]
#: (series, points, side)
PICTURES = [(60, 333, 224), (1000, 128, 32)]


def walks(count, length, dtype="float64"):
    return np.random.default_rng(0).normal(size=(count, length)).cumsum(axis=1).astype(dtype)


def numpy_array(X, side, path):
    with path.open("wb") as file:
        np.save(file, peers.gaf(X, side))
        file.flush()
        os.fsync(file.fileno())


def pillow_pictures(X, side, folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    planes = [peers.gaf(X, side), peers.gaf(X, side, difference=True), 2 * peers.mtf(X, side) - 1]
    pictures = ((np.stack(planes, axis=-1) + 1) * 127.5).astype(np.uint8)
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number}.png", compress_level=1)


def compare(name, ours, peer):
    our_time, peer_time = best_times(ours, peer)
    row(name, duration(our_time), duration(peer_time), ratio(peer_time / our_time))


def main(folder):
    export = partial(gf.export, overwrite=True, verbose=False)
    header("GASF to a .npy file", "input", "gramfield", "NumPy", "times as fast")
    for count, length, side, dtype in ARRAYS:
        X = walks(count, length, dtype)
        compare(
            f"{count:,} × {length} → {side}, {dtype}",
            partial(export, X, folder / "ours.npy", fields="gasf", image_size=side),
            partial(numpy_array, X, side, folder / "peer.npy"),
        )
    header("Three fields to PNGs", "input", "gramfield", "NumPy and Pillow", "times as fast")
    for count, length, side in PICTURES:
        X = walks(count, length)
        compare(
            f"{count:,} × {length} → {side}",
            partial(export, X, folder / "ours", fields=("gasf", "gadf", "mtf"), image_size=side),
            partial(pillow_pictures, X, side, folder / "peer"),
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if len(sys.argv) > 1 else None) as scratch:
        main(Path(scratch))
