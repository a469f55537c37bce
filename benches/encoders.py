"""The batch encoders beside NumPy, pyts and the time to fill the output.

Arguments choose among the tables: targets, batches, layouts and start.
"""

import functools
import subprocess
import sys

import gramfield as gf
import numpy as np
import peers
from timing import best_times, duration, fill, header, ratio, row

RNG = np.random.default_rng(0)

#: The number of series, their length and the images' side.
SHAPES = [
    (1, 256, 64),
    (1000, 128, 128),
    (1500, 720, 72),
    (2000, 512, 64),
    (10_000, 96, 48),
    (100, 1024, 1024),
    (200, 4096, 128),
]

#: For each field: our function, NumPy's, and the transformer's name and options in both libraries.
FIELDS = {
    "GASF": (gf.gasf, peers.gaf, "GramianAngularField", {}),
    "GADF": (
        gf.gadf,
        functools.partial(peers.gaf, difference=True),
        "GramianAngularField",
        {"method": "d"},
    ),
    "MTF": (gf.mtf, peers.mtf, "MarkovTransitionField", {}),
    "Recurrence": (gf.recurrence_plot, peers.recurrence, "RecurrencePlot", {}),
}

#: The cases where summarising, and not drawing, is most of the work.
TARGETS = [
    ("GASF", (1500, 720, 72), "at most 1.25 × fill"),
    ("MTF", (2000, 512, 64), "at most 1.5 × fill"),
    ("MTF", (10_000, 96, 48), "at most 1.5 × fill"),
    ("MTF", (200, 4096, 128), "at most 4 × fill"),
    ("GASF", (1, 10_000_019, 224), "2 × NumPy"),
    ("Recurrence", (1, 10_000_019, 224), "2 × NumPy"),
    ("Recurrence", (1_000_000, 7, 7), "2 × NumPy"),
]


def walks(count, length):
    return RNG.normal(size=(count, length)).cumsum(axis=1)


def describe(count, length, size):
    return f"{count:,} × {length:,} → {size:,}"


def basic_calls(name, X, size):
    """Return our call, NumPy's and the fill, having checked that the first two agree."""
    ours, numpy_version, _, _ = FIELDS[name]
    np.testing.assert_allclose(ours(X[:2], size), numpy_version(X[:2], size), atol=1e-7)
    return [
        functools.partial(ours, X, size),
        functools.partial(numpy_version, X, size),
        functools.partial(fill, (len(X), size, size), "float64"),
    ]


def targets():
    columns = ("Field", "Series × length → side", "Time", "× NumPy", "÷ fill", "Target")
    header("Reduced, very long and very short random walks, float64", *columns)
    for name, (count, length, size), target in TARGETS:
        ours, numpy_time, limit = best_times(*basic_calls(name, walks(count, length), size))
        ratios = (ratio(numpy_time / ours), ratio(ours / limit))
        row(name, describe(count, length, size), duration(ours), *ratios, target)


def pyts_call(name, X, size):
    from pyts import image

    _, _, transformer, options = FIELDS[name]
    if name == "Recurrence":
        # Its recurrence plot has no image_size, so it is given the reduced series.
        plot = image.RecurrencePlot()
        return lambda: plot.fit_transform(peers.paa(X, size))
    field = getattr(image, transformer)(image_size=size, **options)
    return lambda: field.fit_transform(X)


def compare(name, X, size):
    function, _, transformer, options = FIELDS[name]
    estimator = getattr(gf, transformer)(image_size=size, **options)
    ours, numpy_time, limit, pyts_time, as_estimator, single, byte = best_times(
        *basic_calls(name, X, size),
        pyts_call(name, X, size),
        lambda: estimator.fit_transform(X),
        lambda: function(X, size, dtype="float32"),
        lambda: function(X, size, dtype="uint8"),
    )
    ratios = (
        numpy_time / ours,
        pyts_time / ours,
        pyts_time / as_estimator,
        ours / limit,
        ours / single,
        ours / byte,
    )
    row(name, describe(*X.shape, size), duration(ours), *map(ratio, ratios))


def batches():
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
            compare(name, walks(count, length), size)


def layouts():
    header("Time a pixel, over that of a plain batch", "Input", "Ratio")
    X = RNG.normal(size=(3000, 300))
    inputs = {
        "Unequal lengths": [x[: RNG.integers(200, 301)] for x in X],
        "60 channels": X.reshape(50, 60, -1),
        "Windows of a recording": gf.windows(X.ravel(), 300, 300),
    }
    calls = [functools.partial(gf.encode, given, image_size=64) for given in (X, *inputs.values())]
    plain, *others = best_times(*calls)
    for name, taken in zip(inputs, others, strict=True):
        row(name, ratio(taken / plain))


def start():
    def run(code):
        return functools.partial(subprocess.run, [sys.executable, "-c", code], check=True)

    first_image = "import gramfield; gramfield.gasf([1, 2, 3])"
    bare, ours = best_times(run("import numpy"), run(first_image), seconds=2)
    print(f"\nImport and a first image take {ours / bare:.2f} times `import numpy`.")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (targets, batches, layouts, start)}
    for name in sys.argv[1:] or tables:
        tables[name]()
