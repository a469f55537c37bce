"""Series and signals to images."""

import functools

import gramfield as gf
import numpy as np
import peers
from numpy.lib.stride_tricks import sliding_window_view

from . import Case, walks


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
        lambda: np.stack([peers.gaf(X, 50), peers.gaf(X, 50, True), peers.mtf(X, 50)], axis=1),
    )
    images = gf.gasf(X, 50, sample_range=(0, 1))
    yield Case(
        "invert_gasf",
        functools.partial(gf.invert_gasf, images, sample_range=(0, 1)),
        lambda: np.sqrt((np.einsum("nii->ni", images).clip(-1, 1) + 1) / 2),
    )
    yield Case("to_time", lambda n_jobs: gf.to_time(images, 333))


def window_cases():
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
    cut = gf.windows(signal, 1001, 13)
    yield Case(
        "gasf of windows", functools.partial(gf.gasf, cut, 50), lambda: peers.gaf(windows, 50)
    )

    def through_dataset(n_jobs):
        dataset = gf.FieldDataset(cut, fields="gasf", image_size=224, n_jobs=n_jobs)
        return dataset.__getitems__(list(range(0, 320, 5)))

    yield Case(
        "FieldDataset, a batch of 64",
        through_dataset,
        lambda: peers.gaf(windows[:320:5], 224).astype(np.float32),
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
