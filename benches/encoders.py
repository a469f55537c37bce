"""Batch encoders beside pyts, NumPy and the time to fill the output."""

import subprocess
import sys

import gramfield as gf
import numpy as np
import peers
from pyts import image
from timing import best_times, duration, fill, header, ratio, row

SHAPES = [
    (1, 256, 64),
    (1000, 128, 128),
    (2000, 512, 64),
    (10_000, 96, 48),
    (100, 1024, 1024),
    (200, 4096, 128),
]
FIELDS = {
    "GASF": (gf.gasf, "GramianAngularField", {}, peers.gaf),
    "GADF": (
        gf.gadf,
        "GramianAngularField",
        {"method": "d"},
        lambda X, size: peers.gaf(X, size, True),
    ),
    "MTF": (gf.mtf, "MarkovTransitionField", {}, peers.mtf),
    "Recurrence": (gf.recurrence_plot, "RecurrencePlot", {}, peers.recurrence),
}


def compare(name, X, size):
    function, kind, options, numpy_version = FIELDS[name]
    np.testing.assert_allclose(function(X[:2], size), numpy_version(X[:2], size), atol=1e-7)
    ours = getattr(gf, kind)(image_size=size, **options)
    # pyts's recurrence plot has no image_size, so it is given the reduced series.
    theirs = getattr(image, kind)(
        **options | ({} if name == "Recurrence" else {"image_size": size})
    )
    shape = (len(X), size, size)
    direct, estimator, limit, numpy_time, pyts_time, single, byte = best_times(
        lambda: function(X, size),
        lambda: ours.fit_transform(X),
        lambda: fill(shape, "float64"),
        lambda: numpy_version(X, size),
        lambda: theirs.fit_transform(peers.paa(X, size) if name == "Recurrence" else X),
        lambda: function(X, size, dtype="float32"),
        lambda: function(X, size, dtype="uint8"),
    )
    ratios = (
        numpy_time / direct,
        pyts_time / direct,
        pyts_time / estimator,
        direct / limit,
        direct / single,
        direct / byte,
    )
    row(name, f"{len(X):,} × {X.shape[1]:,} → {size:,}", duration(direct), *map(ratio, ratios))


def main():
    rng = np.random.default_rng(0)
    columns = (
        "× NumPy",
        "× pyts",
        "× pyts, as estimator",
        "÷ fill",
        "float32 speed-up",
        "uint8 speed-up",
    )
    header("Batches of random walks, float64", "Field", "Series × length → side", "Time", *columns)
    for name in FIELDS:
        for count, length, size in SHAPES:
            compare(name, rng.normal(size=(count, length)).cumsum(axis=1), size)

    header("Time a pixel, over that of a plain batch", "Input", "Ratio")
    X = rng.normal(size=(3000, 300))
    ragged = [x[: rng.integers(200, 301)] for x in X]
    plain, *others = best_times(
        *(
            lambda given=given: gf.encode(given, image_size=64)
            for given in (X, ragged, X.reshape(50, 60, -1))
        )
    )
    for name, taken in zip(("Unequal lengths", "60 channels"), others, strict=True):
        row(name, ratio(taken / plain))

    programs = "import numpy", "import gramfield; gramfield.gasf([1, 2, 3])"
    bare, ours = best_times(
        *(
            lambda code=code: subprocess.run([sys.executable, "-c", code], check=True)
            for code in programs
        ),
        seconds=2,
    )
    print(f"\nImport and a first image take {ours / bare:.2f} times `import numpy`.")


if __name__ == "__main__":
    main()
