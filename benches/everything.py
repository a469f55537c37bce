"""Every function, estimator and command beside its fastest peer, worst ratio first.

Arguments choose among the groups: encoders, transformers, learners, files and growth.
"""

import contextlib
import functools
import io
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import gramfield as gf
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import peers
from gramfield.cli import main as command_line
from measure import time_and_memory
from numpy.lib.stride_tricks import sliding_window_view
from timing import best_times, duration, fill, header, ratio, row

RNG = np.random.default_rng(1)


class Case(NamedTuple):
    name: str
    #: Takes ``n_jobs``.
    ours: Callable
    peer: Callable | None = None


def walks(*shape):
    return RNG.normal(size=shape).cumsum(axis=-1)


def encoder_cases():
    inputs = {
        "1 × 37 → 17": (walks(1, 37), 17),
        "3,001 × 333 → 50": (walks(3001, 333), 50),
        "301 × 151 → 224": (walks(301, 151), 224),
        "1,000,000 × 7 → 7": (walks(10**6, 7), 7),
        "1 × 10,000,019 → 224": (walks(1, 10_000_019), 224),
        "1 × 3,001 → 3,001": (walks(1, 3001), 3001),
        "50 × 60 × 1,001 → 17": (walks(50, 60, 1001), 17),
        "tied 2,000 × 999 → 50": (np.sign(walks(2000, 999)), 50),
        "float32 3,001 × 333 → 50": (walks(3001, 333).astype("f4"), 50),
        "int16 3,001 × 333 → 50": ((99 * walks(3001, 333)).astype("i2"), 50),
        "Fortran 3,001 × 333 → 50": (np.asfortranarray(walks(3001, 333)), 50),
    }
    pairs = {gf.gasf: peers.gaf, gf.mtf: peers.mtf, gf.recurrence_plot: peers.recurrence}
    for name, (X, size) in inputs.items():
        for ours, peer in pairs.items():
            yield Case(
                f"{ours.__name__} {name}",
                functools.partial(ours, X, size),
                functools.partial(peer, X, size),
            )
    X = inputs["3,001 × 333 → 50"][0]
    for bins in (2, 256):
        yield Case(
            f"mtf, {bins} bins",
            functools.partial(gf.mtf, X[:500], 50, n_bins=bins),
            functools.partial(peers.mtf, X[:500], 50, bins),
        )
    yield Case("gadf", functools.partial(gf.gadf, X, 50), lambda: peers.gaf(X, 50, True))
    yield Case("paa", functools.partial(gf.paa, X, 50), lambda: peers.paa(X, 50))
    yield Case(
        "transition_matrix",
        functools.partial(gf.transition_matrix, X),
        lambda: peers.transitions(peers.binned(X, 8), 8),
    )
    yield Case(
        "encode",
        functools.partial(gf.encode, X, image_size=50),
        lambda: np.stack([peers.gaf(X, 50), peers.mtf(X, 50)], axis=1),
    )
    images = gf.gasf(X, 50, sample_range=(0, 1))
    yield Case(
        "invert_gasf",
        functools.partial(gf.invert_gasf, images, sample_range=(0, 1)),
        lambda: np.sqrt((np.einsum("nii->ni", images).clip(-1, 1) + 1) / 2),
    )
    signal = walks(60_000)
    windows = sliding_window_view(signal, 1001)[::13]
    yield Case(
        "encode_windows",
        functools.partial(gf.encode_windows, signal, 1001, 13, "mtf", 50),
        lambda: peers.mtf(windows, 50),
    )
    yield Case(
        "iter_windows",
        lambda n_jobs: sum(map(len, gf.iter_windows(signal, 1001, 13, "gasf", 50, n_jobs=n_jobs))),
        lambda: peers.gaf(windows, 50),
    )
    yield Case(
        "Stream.extend",
        lambda n_jobs: gf.Stream(1001, "gasf", 50, hop=13, n_jobs=n_jobs).extend(signal),
        lambda: peers.gaf(windows, 50),
    )


def transformer_cases():
    from pyts import image
    from pyts.multivariate.image import JointRecurrencePlot

    X = walks(300, 3, 151)
    for kind, given, options in [
        (image.GramianAngularField, X[:, 0], {"image_size": 50, "overlapping": True}),
        (image.MarkovTransitionField, X[:, 0], {"image_size": 50, "strategy": "uniform"}),
        (image.RecurrencePlot, X[:, 0], {"threshold": "point"}),
        (image.RecurrencePlot, X[:, 0], {"dimension": 3, "threshold": "point"}),
        (image.RecurrencePlot, X[:, 0], {"dimension": 5, "threshold": "distance"}),
        (JointRecurrencePlot, X, {"threshold": 1.0}),
    ]:
        ours = functools.partial(getattr(gf, kind.__name__), **options)
        yield Case(
            repr(ours()),
            lambda n_jobs, ours=ours, given=given: ours(n_jobs=n_jobs).fit_transform(given),
            functools.partial(kind(**options).fit_transform, given),
        )
    yield Case(
        "FieldEncoder, learnt",
        lambda n_jobs: gf.FieldEncoder(
            scaling="dataset", bin_edges="dataset", n_jobs=n_jobs
        ).fit_transform(X),
    )
    yield Case(
        "HilbertEncoder", lambda n_jobs: gf.HilbertEncoder(9, n_jobs=n_jobs).fit_transform(X[:, :2])
    )


def learner_cases():
    import torch
    from aeon.classification.convolution_based import MiniRocketClassifier
    from aeon.transformations.collection.convolution_based import MiniRocket

    for shape in [(24, 1, 11), (301, 1, 333), (3000, 1, 37), (40, 1, 10_007), (100, 60, 101)]:
        X, y, name = walks(*shape), np.arange(shape[0]) % 4, " × ".join(f"{n:,}" for n in shape)
        yield Case(
            f"FieldClassifier {name}",
            lambda n_jobs, X=X, y=y: gf.FieldClassifier(n_jobs=n_jobs).fit(X, y).predict(X),
            lambda X=X, y=y: MiniRocketClassifier(n_jobs=-1).fit(X, y).predict(X),
        )
    X, y = walks(301, 1, 333), np.arange(301) % 4
    yield Case(
        "FieldFeatures",
        lambda n_jobs: gf.FieldFeatures(n_jobs=n_jobs).fit_transform(X),
        lambda: MiniRocket(n_jobs=-1).fit_transform(X),
    )
    images = gf.encode(X, image_size=50, dtype="float32")
    yield Case(
        "TiledCNN.fit",
        lambda n_jobs: gf.TiledCNN(max_iter=3, n_jobs=n_jobs).fit(images),
        lambda: peers.pretrain(torch.from_numpy(images), 3),
    )
    network = gf.TiledCNN().fit(images[:8])
    layers = [torch.from_numpy(weights) for weights in network.weights_]
    yield Case(
        "TiledCNN.transform",
        lambda n_jobs: network.set_params(n_jobs=n_jobs).transform(images),
        lambda: functools.reduce(peers.tiled_layer, layers, torch.from_numpy(images)),
    )
    yield Case(
        "TiledCNNClassifier",
        lambda n_jobs: gf.TiledCNNClassifier(n_jobs=n_jobs, verbose=False).fit(X, y).predict(X),
    )
    yield Case(
        "TrajectoryClassifier",
        lambda n_jobs: gf.TrajectoryClassifier(n_jobs=n_jobs, verbose=False).fit(
            walks(40, 2, 99), y[:40]
        ),
    )
    model = gf.FieldClassifier().fit(X, y)
    yield Case("save and load", lambda n_jobs: (gf.save(model, "model"), gf.load("model")))


def file_cases():
    from aeon.datasets import load_from_ts_file
    from pyts.image import GramianAngularField

    def imsave(X):
        for number, picture in enumerate(GramianAngularField(224).transform(X)):
            plt.imsave(f"{number}.png", picture, vmin=-1, vmax=1)

    X, y = walks(4000, 501).round(6), np.arange(4000) % 3
    np.savetxt("wide.tsv", np.c_[y, X], "%.9g", "\t")
    np.savetxt(
        "tall.tsv", np.c_[np.arange(200_000) % 3, X[:, :500].reshape(200_000, -1)], "%.9g", "\t"
    )
    np.savetxt("small.tsv", np.c_[y, X][:60], "%.9g", "\t")
    rows = "".join(
        ",".join(map(str, x)) + f":{label}\n" for x, label in zip(X.tolist(), y, strict=True)
    )
    Path("wide.ts").write_text(
        "@problemName P\n@timeStamps false\n@univariate true\n@classLabel true 0 1 2\n@data\n"
        + rows
    )
    pd.DataFrame(
        {"time": pd.date_range("2020", periods=400_000, freq="s"), "value": X.flat[:400_000]}
    ).to_csv("signal.csv", index=False)
    pd.DataFrame(
        {"id": np.repeat(np.arange(400), 501), "x": X[:400].flat, "y": X[400:800].flat}
    ).to_csv("tracks.csv", index=False)
    exact = functools.partial(pd.read_csv, float_precision="round_trip")
    for name in ("wide.tsv", "tall.tsv", "small.tsv"):
        yield Case(
            f"read_series {name}",
            lambda n_jobs, name=name: gf.datasets.read_series(name),
            functools.partial(np.loadtxt, name, delimiter="\t"),
        )
    yield Case(
        "read_series wide.ts",
        lambda n_jobs: gf.datasets.read_series("wide.ts"),
        lambda: load_from_ts_file("wide.ts"),
    )
    yield Case(
        "read_signal",
        lambda n_jobs: gf.datasets.read_signal("signal.csv"),
        lambda: exact("signal.csv", usecols=["value"]),
    )
    yield Case(
        "read_trajectories",
        lambda n_jobs: gf.datasets.read_trajectories("tracks.csv"),
        lambda: [t.to_numpy().T for _, t in exact("tracks.csv").groupby("id")[["x", "y"]]],
    )
    yield Case("make_cbf", lambda n_jobs: gf.datasets.make_cbf(10_000))
    yield Case(
        "export PNGs at 224",
        lambda n_jobs: gf.export(
            X[:60],
            "out",
            fields="gasf",
            image_size=224,
            cmap="viridis",
            overwrite=True,
            verbose=False,
            n_jobs=n_jobs,
        ),
        lambda: imsave(X[:60]),
    )
    yield Case(
        "export .npy",
        lambda n_jobs: gf.export(
            X, "out.npy", fields="gasf", image_size=50, overwrite=True, verbose=False, n_jobs=n_jobs
        ),
        lambda: np.save("peer.npy", peers.gaf(X, 50)),
    )

    def run(arguments, n_jobs):
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            assert command_line([*arguments.split(), f"--n-jobs={n_jobs}"]) == 0
        plt.close("all")

    run("fit small.tsv saved", 1)
    for arguments in [
        "evaluate small.tsv",
        "encode wide.tsv out.npy --image-size 50 --overwrite",
        "stream signal.csv out.npy --window 999 --hop 99 --image-size 50 --overwrite",
        "fit small.tsv saved --overwrite",
        "predict saved wide.tsv",
        "plot small.tsv figure.png --overwrite",
    ]:
        yield Case(f"gramfield {arguments.split()[0]}", functools.partial(run, arguments))


def measure(case):
    result = case.ours(n_jobs=-1)
    is_images = isinstance(result, np.ndarray) and result.ndim > 1
    limit = functools.partial(fill, result.shape, result.dtype) if is_images else None
    del result
    if case.peer:
        case.peer()  # Some peers compile on their first call.
    calls = [lambda: case.ours(n_jobs=-1), lambda: case.ours(n_jobs=1), case.peer, limit]
    times = iter(best_times(*filter(None, calls)))
    ours, alone, peer, filling = (call and next(times) for call in calls)
    memory = time_and_memory(calls[0])[1]
    cells = (
        ratio(peer / ours) if peer else "",
        ratio(ours / filling) if filling else "",
        ratio(alone / ours),
        f"{memory / 1e6:.0f} MB",
    )
    return peer / ours if peer else np.inf, (case.name, duration(ours), *cells)


def growth():
    header("Time for ten times the input", "Job", "Ratio")
    X, signal = walks(20_000, 100), walks(10**7)
    features = gf.FieldFeatures().fit(X[:50])
    jobs = {
        "encode, more series": lambda k: gf.encode(X[: 2000 * k], image_size=17),
        "encode, a longer series": lambda k: gf.encode(signal[: 10**6 * k], image_size=17),
        "encode_windows, a longer signal": lambda k: gf.encode_windows(
            signal[: 30_000 * k], 1001, 7, image_size=17
        ),
        "FieldFeatures, a longer series": lambda k: features.transform(signal[None, : 10_000 * k]),
    }
    for name, job in jobs.items():
        small, large = best_times(lambda job=job: job(1), lambda job=job: job(10))
        row(name, ratio(large / small))


def main():
    groups = {
        "encoders": encoder_cases,
        "transformers": transformer_cases,
        "learners": learner_cases,
        "files": file_cases,
    }
    wanted = sys.argv[1:] or [*groups, "growth"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        results = [measure(case) for name in wanted if name != "growth" for case in groups[name]()]
    header(
        "Everything, worst first",
        "Case",
        "Time",
        "× fastest peer",
        "÷ fill",
        "× one thread",
        "Added memory",
    )
    for _, cells in sorted(results):
        row(*cells)
    if "growth" in wanted:
        growth()


if __name__ == "__main__":
    main()
