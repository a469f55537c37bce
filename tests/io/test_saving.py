"""Saved models. Run this file to add the sample files of a new format version."""

import contextlib
import hashlib
import io
import json
import pickle
import zipfile
from pathlib import Path

import gramfield as gf
import numpy as np
import pytest
from gramfield._io.saving import FORMAT_VERSION
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

SAMPLES = Path(__file__).parents[1] / "saved"
X = np.sin(np.arange(12 * 2 * 30).reshape(12, 2, 30) ** 1.1)
Y = ["a", 2] * 6
GRID = {"image_sizes": 10, "n_bins": 4, "C": (0.1, 1), "network": gf.TiledCNN(2), "random_state": 0}
MODELS = [
    gf.GramianAngularField(4, scaling="dataset"),
    gf.MarkovTransitionField(4, bin_edges=np.array([-0.5, 0.5]), dtype=np.float32),
    gf.RecurrencePlot(threshold=np.inf, image_size=4),
    gf.JointRecurrencePlot(threshold=[1, "point"], image_size=4),
    gf.FieldEncoder(image_size=np.int64(4), bin_edges="dataset"),
    gf.HilbertEncoder(3),
    gf.TiledCNN(2, 1, (3,), random_state=np.random.RandomState(0)),
    gf.TiledCNNClassifier(**GRID),
    gf.TrajectoryClassifier(range(2, 4), **GRID),
    gf.FieldFeatures(1, random_state=0),
    gf.FieldClassifier(1, class_weight={"a": 1, 2: 3}, random_state=0),
    gf.Stream(20, image_size=4, hop=7, n_channels=2, scaling=[(-1, 1), (0, 2)]),
]


def input_of(model):
    return np.stack([X[:, :, :5]] * 5, axis=2) if isinstance(model, gf.TiledCNN) else X


def fitted(model):
    model = pickle.loads(pickle.dumps(model))
    model.extend(X[0]) if isinstance(model, gf.Stream) else model.fit(input_of(model), Y)
    return model


def result(model):
    if isinstance(model, gf.Stream):
        return model.extend(X[1])
    return np.array(
        model.decision_function(X)
        if hasattr(model, "predict")
        else model.transform(input_of(model)[:1])
    )


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_results_come_back_identical(model):
    model = fitted(model)
    gf.save(model, "model")
    loaded = gf.load("model")
    assert (type(loaded), vars(loaded).keys()) == (type(model), vars(model).keys())
    assert_array_equal(result(loaded), result(model), strict=True)
    assert list(getattr(loaded, "classes_", [])) == list(getattr(model, "classes_", []))


@pytest.mark.parametrize("version", [1])
@pytest.mark.parametrize("name", [type(model).__name__ for model in MODELS])
def test_files_of_every_release_open(version, name):
    found = result(gf.load(SAMPLES / f"v{version}" / f"{name}.gramfield"))
    expected = np.load(SAMPLES / f"v{version}" / "results.npz")[name]
    # Processors round differently, which can tip one of the many counts in the features.
    assert (
        np.mean(np.isclose(found, expected, atol=0.02 if name == "FieldClassifier" else 1e-3))
        > 0.99
    )


VARIED = SAMPLES / "v1" / "varied"


@pytest.mark.parametrize("path", sorted(VARIED.glob("*.gramfield")), ids=lambda path: path.stem)
def test_varied_files_of_format_1_give_their_results(path):
    """Results are keyed "file.method", and "file.input" is what each method was given."""
    results = np.load(VARIED / "results.npz")
    methods = {key.split(".")[1] for key in results if key.startswith(f"{path.stem}.")}
    assert methods > {"input"}
    for method in methods - {"input"}:
        found = getattr(gf.load(path), method)(results[f"{path.stem}.input"])
        expected = results[f"{path.stem}.{method}"]
        if method == "predict":
            assert_array_equal(found, expected)
        elif method == "transform":
            # Other vector instructions can tip one of the many counts in the features.
            assert np.mean(np.isclose(found, expected, rtol=1e-3, atol=1e-3)) > 0.995
        else:
            assert_allclose(found, expected, rtol=5e-3, atol=5e-3)


def rewritten(change):
    """Write a file whose checksum is right, after ``change`` has had its members."""
    with zipfile.ZipFile(SAMPLES / "v1" / change.sample) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = b"0" * 64
        for name, content in members.items():
            archive.writestr(name, content)
    body = buffer.getvalue()[:-64]
    Path("model").write_bytes(body + hashlib.sha256(body).hexdigest().encode())
    return "model"


class Replace:
    def __init__(self, old, new, member="model.json", sample="FieldEncoder.gramfield"):
        self.old, self.new, self.member, self.sample = old, new, member, sample

    def __call__(self, members):
        assert self.old in members[self.member]
        members[self.member] = members[self.member].replace(self.old, self.new, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Replace(b'"version": 1', b'"version": 99'), "format 99, newer"),
        (Replace(b'"FieldEncoder"', b'"export"'), "altered"),
        (Replace(b"'<f8'", b"'|O8'", "1.npy"), "altered"),
        (Replace(b"(2, 7), }" + b" " * 12, b"(2, 7" + b"0" * 12 + b"), }", "1.npy"), "altered"),
    ],
)
def test_a_crafted_or_newer_file_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        gf.load(rewritten(change))


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_any_cut_or_changed_byte_is_noticed(position, flip):
    content = bytearray((SAMPLES / "v1" / "FieldEncoder.gramfield").read_bytes())
    position %= len(content)
    Path("cut").write_bytes(content[:position])
    content[position] ^= flip
    Path("changed").write_bytes(content)
    for path in ("cut", "changed"):
        with pytest.raises(ValueError, match=r"truncated or altered|not a model"):
            gf.load(path)


@given(
    st.sampled_from(MODELS),
    st.integers(0, 10**6),
    st.sampled_from([None, -1, 0, 10**30, 0.5, "x", [], [[1]], {"array": 0}, {"tuple": 5}]),
)
def test_a_file_with_nonsense_in_it_raises_and_never_crashes(model, choice, nonsense):
    def change(members):
        document, places = json.loads(members["model.json"]), []

        def visit(node):
            for key in (
                node
                if isinstance(node, dict)
                else range(len(node))
                if isinstance(node, list)
                else ()
            ):
                places.append((node, key))
                visit(node[key])

        visit(document)
        node, key = places[choice % len(places)]
        node[key] = nonsense
        members["model.json"] = json.dumps(document)

    change.sample = f"{type(model).__name__}.gramfield"
    try:
        loaded = gf.load(rewritten(change))
    except ValueError:
        return
    assert type(loaded) is type(model)
    # A Rust panic is not an Exception, so it would get past this.
    with contextlib.suppress(Exception):
        result(loaded)


def test_only_our_fitted_models_are_saved_and_a_failure_keeps_the_old_file():
    gf.save(MODELS[2], "model")
    for model, message in (
        (SVC(), "own estimators"),
        (gf.FieldClassifier(), "not fitted"),
        (gf.RecurrencePlot(print), "cannot keep"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            gf.save(model, "model")
    assert_allclose(result(gf.load("model")), result(MODELS[2]))
    Path("pickled").write_bytes(pickle.dumps(MODELS[2]))
    with pytest.raises(ValueError, match="not a model"):
        gf.load("pickled")


if __name__ == "__main__":
    folder, results = SAMPLES / f"v{FORMAT_VERSION}", {}
    folder.mkdir(parents=True)
    for sample in map(fitted, MODELS):
        gf.save(sample, folder / f"{type(sample).__name__}.gramfield")
        results[type(sample).__name__] = result(sample)
    np.savez_compressed(folder / "results.npz", **results)
