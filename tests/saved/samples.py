"""A small model of every savable class, and the sample files that pin a format.

To write the files of the present format: python tests/saved/samples.py

Do that only while the format is unreleased. The files of a released format never change.
"""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gramfield as gf
import numpy as np
from gramfield._io.migrations.upgrade import FORMAT_VERSION

FOLDER = Path(__file__).parent

#: Two channels, long enough for wide dilations.
BATCH = np.sin(np.arange(12 * 2 * 300).reshape(12, 2, 300) ** 1.1 / 5).astype(np.float32)
BATCH[:, 1] += np.arange(12)[:, None] % 3
SHORT = BATCH[:, :, :30]
IMAGES = np.stack([BATCH[:, :, 5 * k : 5 * k + 5] for k in range(5)], axis=2)
SIGNAL = np.sin(np.arange(400) / [[4], [7]]) + 0.05 * np.sin(np.arange(400) ** 1.7)
VIEWS = ("fields", "spectrum", "linear")
LABELS = ["a", 2, ("b", 1)] * 4
TARGETS = np.stack([np.arange(12) % 3, np.arange(12) / 7], axis=1)


def paper_options():
    network = gf.TiledCNN(2)
    return {"image_sizes": 10, "n_bins": 4, "C": (0.1, 1), "network": network, "random_state": 0}


def classifier():
    weights = {"a": 1, 2: 3, ("b", 1): 2}
    return gf.FieldClassifier(1, views=VIEWS, class_weight=weights, random_state=0).fit(
        BATCH, LABELS
    )


def regressor():
    return gf.FieldRegressor(1, random_state=0).fit(BATCH, TARGETS)


def detector(signal):
    return gf.FieldDetector(random_state=0).fit(signal[..., :200])


def started(stream, samples):
    stream.extend(samples)
    return stream


class Sample(NamedTuple):
    """How to make a model, and a call whose result its file must give for ever."""

    make: Callable[[], Any]
    method: str
    input: np.ndarray

    def result(self, model):
        return np.asarray(getattr(model, self.method)(self.input))


def transformer(make, X=SHORT):
    return Sample(lambda: make().fit(X), "transform", X[:1])


SAMPLES = {
    "GramianAngularField": transformer(lambda: gf.GramianAngularField(4, scaling="dataset")),
    "MarkovTransitionField": transformer(
        lambda: gf.MarkovTransitionField(4, bin_edges=np.array([-0.5, 0.5]), dtype=np.float32)
    ),
    "RecurrencePlot": transformer(lambda: gf.RecurrencePlot(threshold=np.inf, image_size=4)),
    "JointRecurrencePlot": transformer(
        lambda: gf.JointRecurrencePlot(threshold=[1, "point"], image_size=4)
    ),
    "FieldEncoder": transformer(
        lambda: gf.FieldEncoder(image_size=np.int64(4), scaling="dataset", bin_edges="dataset")
    ),
    "HilbertEncoder": transformer(lambda: gf.HilbertEncoder(3)),
    "TiledCNN": transformer(
        lambda: gf.TiledCNN(2, 1, (3,), random_state=np.random.RandomState(0)), IMAGES
    ),
    "FieldFeatures": transformer(lambda: gf.FieldFeatures(4, random_state=0), BATCH),
    "TiledCNNClassifier": Sample(
        lambda: gf.TiledCNNClassifier(**paper_options()).fit(SHORT, LABELS),
        "decision_function",
        SHORT,
    ),
    "TrajectoryClassifier": Sample(
        lambda: gf.TrajectoryClassifier(range(2, 4), **paper_options()).fit(SHORT, LABELS),
        "decision_function",
        SHORT,
    ),
    "FieldClassifier": Sample(classifier, "decision_function", BATCH[:3, :, ::-1]),
    "FieldRegressor": Sample(regressor, "predict", BATCH[:3, :, ::-1]),
    "FieldDetector": Sample(lambda: detector(SIGNAL), "anomaly_scores", SIGNAL[:, 200:]),
    "Stream": Sample(
        lambda: started(
            gf.Stream(20, image_size=4, hop=7, n_channels=2, scaling=[(-1, 1), (0, 2)]), SHORT[0]
        ),
        "extend",
        SHORT[1],
    ),
    "ModelStream": Sample(
        lambda: started(regressor().stream(hop=70), BATCH[0, :, :250]), "extend", BATCH[1]
    ),
    "DetectorStream": Sample(
        lambda: started(detector(SIGNAL[0]).stream(), SIGNAL[0, 200:300]), "extend", SIGNAL[0, 300:]
    ),
}


def write_files():
    """Save each sample. results.npz has "NAME.input", and "NAME.METHOD" for what that gives."""
    folder = FOLDER / f"v{FORMAT_VERSION}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    results = {}
    for name, sample in SAMPLES.items():
        model = sample.make()
        gf.save(model, folder / f"{name}.gramfield")
        results[f"{name}.input"] = sample.input
        results[f"{name}.{sample.method}"] = sample.result(model)
    np.savez_compressed(folder / "results.npz", **results)


if __name__ == "__main__":
    write_files()
