"""Fitting and using the models."""

import functools

import gramfield as gf
import numpy as np
import peers
from timing import CORES

from . import RNG, Case, spell, walks

SHAPES = [(24, 1, 11), (301, 1, 333), (3000, 1, 37), (40, 1, 10_007), (100, 60, 101)]


def _fit_and_predict(ours, peer, X, y):
    return Case(
        f"{ours.__name__} {spell(X.shape)}",
        lambda n_jobs: ours(n_jobs=n_jobs, verbose=False).fit(X, y).predict(X),
        lambda: peer(n_jobs=CORES).fit(X, y).predict(X),
    )


def model_cases():
    from aeon.classification.convolution_based import MiniRocketClassifier
    from aeon.regression.convolution_based import MiniRocketRegressor
    from aeon.transformations.collection.convolution_based import MiniRocket

    for shape in SHAPES:
        labels = np.arange(shape[0]) % 4
        yield _fit_and_predict(gf.FieldClassifier, MiniRocketClassifier, walks(*shape), labels)
    for shape in [(61, 1, 29), (777, 3, 211)]:
        X = walks(*shape)
        yield _fit_and_predict(gf.FieldRegressor, MiniRocketRegressor, X, X[:, 0].std(axis=1))

    X = walks(301, 1, 333)
    y = np.arange(301) % 4
    yield Case(
        "FieldFeatures",
        lambda n_jobs: gf.FieldFeatures(n_jobs=n_jobs).fit_transform(X),
        lambda: MiniRocket(n_jobs=CORES).fit_transform(X),
    )
    yield from _fitted_cases(X, y, MiniRocketClassifier(n_jobs=CORES).fit(X, y))


def _fitted_cases(X, y, peer):
    model = gf.FieldClassifier().fit(X, y)

    def using(n_jobs):
        return model.set_params(n_jobs=n_jobs)

    def in_parts(n_jobs):
        learner = gf.FieldClassifier(n_jobs=n_jobs)
        for part in np.array_split(np.arange(len(X)), 7):
            learner.partial_fit(X[part], y[part], classes=range(4))

    yield Case(
        "predict_proba",
        lambda n_jobs: using(n_jobs).predict_proba(X),
        lambda: peer.predict_proba(X),
    )
    yield Case("novelty", lambda n_jobs: using(n_jobs).novelty(X))
    yield Case("explain", lambda n_jobs: using(n_jobs).explain(X))
    yield Case("partial_fit, 7 parts", in_parts)
    yield Case("save and load", lambda n_jobs: (gf.save(model, "model"), gf.load("model")))

    live = model.stream()
    live.extend(X[0])
    yield Case("ModelStream.push", lambda n_jobs: live.push(0.5), lambda: peer.predict(X[:1]))
    signal = walks(20_000)
    windows = np.array(gf.windows(signal, 333, 31))
    yield Case(
        "ModelStream.extend",
        lambda n_jobs: using(n_jobs).stream(hop=31).extend(signal),
        lambda: peer.predict(windows),
    )


def _noisy_wave(length):
    return np.sin(np.arange(length) / 17) + RNG.normal(0, 0.1, length)


def anomaly_cases():
    import stumpy

    for length in (3001, 60_001):
        signal = _noisy_wave(length)
        normal, new = np.split(signal, [length // 3])
        yield Case(
            f"FieldDetector, fit and score {length:,}",
            lambda n_jobs, normal=normal, new=new: (
                gf.FieldDetector(n_jobs=n_jobs).fit(normal).anomaly_scores(new)
            ),
            functools.partial(stumpy.stump, new, 100, normal, ignore_trivial=False),
        )
    yield Case(
        "FieldDetector.fit_scores 20,000",
        lambda n_jobs: gf.FieldDetector(n_jobs=n_jobs).fit_scores(normal),
        functools.partial(stumpy.stump, normal, 100),
    )
    detector = gf.FieldDetector().fit(normal)
    yield Case("FieldDetector.find", lambda n_jobs: detector.set_params(n_jobs=n_jobs).find(new, 5))
    live = detector.stream()
    live.extend(new)
    peer = stumpy.stumpi(normal[:10_000], 100)
    yield Case(
        "DetectorStream.push, 256 samples",
        lambda n_jobs: [live.push(value) for value in new[:256]],
        lambda: [peer.update(value) for value in new[:256]],
    )
    gappy = np.where(np.arange(len(signal)) % 997 < 20, np.nan, signal)
    yield Case("impute, 61 gaps", lambda n_jobs: gf.impute(gappy, n_jobs=n_jobs))


def paper_cases():
    import torch

    X = walks(301, 1, 333)
    y = np.arange(301) % 4
    images = gf.encode(X, ("gasf", "mtf"), 50, dtype="float32")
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
