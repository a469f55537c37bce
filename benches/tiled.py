"""The tiled network beside PyTorch, and the paper's search beside one assembled from peers."""

import warnings

import gramfield as gf
import numpy as np
import peers
import torch
from gramfield import _core
from gramfield._paper.classifier import PRETRAINING_STEPS
from measure import in_new_process
from pyts import image
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC
from timing import best_times, duration, header, once, ratio, row


def compare_layer(name, images, field):
    weights = gf.TiledCNN(receptive_fields=field, max_iter=0).fit(images[:8]).weights_[0]
    network = _core.Network([weights])
    tensors = (torch.from_numpy(images), torch.from_numpy(weights))
    np.testing.assert_allclose(
        network.objective(images, None)[0], peers.tica_objective(*tensors)[0], rtol=1e-4
    )
    square = torch.ones(2048, 2048)
    ours, theirs, product = best_times(
        lambda: network.objective(images, None),
        lambda: peers.tica_objective(*tensors),
        lambda: square @ square,
        seconds=2,
    )
    operations = 4 * len(images) * (images.shape[-1] - field + 1) ** 2 * weights[:, 0, 0].size
    row(
        name,
        duration(ours),
        ratio(theirs / ours),
        f"{operations / ours / 1e9:.0f}",
        f"{2 * 2048**3 / product / 1e9:.0f}",
    )


def assembled_search(X, y, sizes, bins):
    for size in sizes:
        for n_bins in bins:
            fields = image.GramianAngularField(size), image.MarkovTransitionField(size, n_bins)
            maps = torch.from_numpy(
                np.stack([field.transform(X) for field in fields], axis=1)
            ).float()
            for weights in peers.pretrain(maps[:64], PRETRAINING_STEPS):
                maps = peers.tiled_layer(maps, weights)
            features = (maps - maps.mean(dim=0)).flatten(1).numpy()
            features *= 10 / np.linalg.norm(features.std(axis=0))
            GridSearchCV(LinearSVC(), {"C": np.logspace(-4, 4, 9)}, refit=False, n_jobs=-1).fit(
                features, y
            )


def main():
    rng = np.random.default_rng(0)
    header(
        "The TICA objective and its gradient, 1,125 images",
        "Layer",
        "Time",
        "× PyTorch",
        "GFLOP/s",
        "Matrix product's",
    )
    compare_layer("First: 2 × 48 × 48", rng.random((1125, 2, 48, 48), np.float32), 8)
    compare_layer("Second: 6 × 41 × 41", rng.random((1125, 6, 41, 41), np.float32), 3)

    X, y = gf.datasets.make_cbf(100, 0)
    model = gf.TiledCNNClassifier()
    with warnings.catch_warnings(action="ignore"):
        assembled_search(X, y, [16], [8])
        theirs = once(lambda: assembled_search(X, y, model.image_sizes, model.n_bins))
    (ours,) = best_times(lambda: model.fit(X, y))
    print(
        f"\nThe full search on 100 series takes {duration(ours)}: {theirs / ours:.0f} times pyts, "
        "PyTorch and LinearSVC."
    )

    header("Fitting one (S, Q) = (32, 16)", "Series", "Time", "Added memory")
    for count in (2000, 20_000):
        setup = (
            f"X, y = gf.datasets.make_cbf({count}, 0); model = "
            "gf.TiledCNNClassifier(image_sizes=32, n_bins=16)"
        )
        seconds, peak = in_new_process(setup, "model.fit(X, y)")
        row(f"{count:,}", duration(seconds), f"{peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
