"""Saved models: round trips, the files of earlier releases, and damaged files."""

import contextlib
import functools
import hashlib
import io
import json
import pickle
import re
import zipfile
from pathlib import Path

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield._base import registry
from gramfield._base.state import Savable, from_record, to_record
from gramfield._io.migrations.upgrade import FORMAT_VERSION
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from saved.samples import FOLDER, SAMPLES
from sklearn.svm import SVC

FORMAT_1 = FOLDER / "v1"
#: The input of the files in v1/ itself. Every other folder keeps its inputs with its results.
FORMAT_1_INPUT = np.sin(np.arange(12 * 2 * 30).reshape(12, 2, 30) ** 1.1)
#: The detector's scores changed after format 2. tests/anomalies has what these must still do.
RESCORED = {FOLDER / "v2" / f"{name}.gramfield" for name in ("FieldDetector", "DetectorStream")}
FILES_WITH_INPUTS = sorted(
    set(FOLDER.rglob("*.gramfield")) - set(FORMAT_1.glob("*.gramfield")) - RESCORED
)


@functools.cache
def saved_bytes(name):
    gf.save(SAMPLES[name].make(), "sample")
    return Path("sample").read_bytes()


def read_members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load_members(members):
    """Load a file that has these members, and a checksum that is right."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = b"0" * 64
        for name, content in members.items():
            archive.writestr(name, content)
    body = buffer.getvalue()[:-64]
    Path("model").write_bytes(body + hashlib.sha256(body).hexdigest().encode())
    return gf.load("model")


def npy_bytes(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def fitted_names(model):
    return {name for name in vars(model) if name.endswith("_")}


def test_every_savable_class_has_a_sample():
    found = {name: registry.find(name) for name in registry.NAMES - {"plot"}}
    classes = {name for name, value in found.items() if isinstance(value, type)}
    assert {name for name in classes if issubclass(found[name], Savable)} == set(SAMPLES)
    assert {path.stem for path in FOLDER.glob(f"v{FORMAT_VERSION}/*.gramfield")} == set(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
def test_results_come_back_identical(name):
    sample = SAMPLES[name]
    model = sample.make()
    gf.save(model, "model")
    loaded = gf.load("model")
    gf.save(loaded, "again")
    assert type(loaded).__name__ == name
    assert fitted_names(loaded) == fitted_names(model)
    assert Path("again").read_bytes() == Path("model").read_bytes()
    assert_array_equal(sample.result(loaded), sample.result(model), strict=True)
    assert list(getattr(loaded, "classes_", [])) == list(getattr(model, "classes_", []))


def format_1_result(model):
    if isinstance(model, gf.Stream):
        return model.extend(FORMAT_1_INPUT[1])
    if isinstance(model, gf.TiledCNN):
        return model.transform(np.stack([FORMAT_1_INPUT[:1, :, :5]] * 5, axis=2))
    if hasattr(model, "predict"):
        return model.decision_function(FORMAT_1_INPUT)
    return np.array(model.transform(FORMAT_1_INPUT[:1]))


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.gramfield")), ids=lambda path: path.stem)
def test_each_class_of_format_1_gives_its_results(path):
    found = format_1_result(gf.load(path))
    expected = np.load(FORMAT_1 / "results.npz")[path.stem]
    # Processors round differently, which can tip one of the many counts in the features.
    tolerance = 0.02 if path.stem == "FieldClassifier" else 1e-3
    assert found.shape == expected.shape
    assert np.mean(np.isclose(found, expected, atol=tolerance)) > 0.99


@pytest.mark.parametrize("path", FILES_WITH_INPUTS, ids=lambda p: f"{p.parent.name}/{p.stem}")
def test_kept_files_give_their_results_and_can_be_saved_again(path):
    results = np.load(path.with_name("results.npz"))
    methods = {key.split(".")[1] for key in results if key.startswith(f"{path.stem}.")}
    assert methods > {"input"}
    gf.save(gf.load(path), "again")
    for method in methods - {"input"}:
        found = getattr(gf.load(path), method)(results[f"{path.stem}.input"])
        assert_array_equal(getattr(gf.load("again"), method)(results[f"{path.stem}.input"]), found)
        expected = results[f"{path.stem}.{method}"]
        assert np.shape(found) == expected.shape
        if expected.dtype.kind != "f":
            assert_array_equal(found, expected)
        elif method == "transform":
            # Other vector instructions can tip one of the many counts in the features.
            assert np.mean(np.isclose(found, expected, rtol=1e-3, atol=1e-3)) > 0.995
        else:
            assert_allclose(found, expected, rtol=5e-3, atol=5e-3)


def test_encoders_and_streams_of_format_1_keep_their_two_fields():
    assert tuple(gf.load(FORMAT_1 / "FieldEncoder.gramfield").fields) == ("gasf", "mtf")
    assert gf.load(FORMAT_1 / "Stream.gramfield").shape == (4, 4, 4)


@pytest.mark.parametrize("name", ["FieldEncoder", "Stream"])
def test_a_file_names_its_fields_even_if_they_are_the_default(name):
    document = json.loads(read_members(saved_bytes(name))["model.json"])
    assert document["model"]["object"]["options"]["fields"] == {"tuple": ["gasf", "gadf", "mtf"]}


def state_arrays(node, name=None):
    """Yield the entry and the member of each array in the JSON, outside any options."""
    match node:
        case {"array": number}:
            yield name, f"{number}.npy"
        case {"object": {"state": entries}}:
            for key, value in entries.items():
                yield from state_arrays(value, key)
        case {"dict": pairs}:
            for key, value in pairs:
                yield from state_arrays(value, key)
        case {"tuple": items} | [*items]:
            for item in items:
                yield from state_arrays(item, name)


@pytest.mark.parametrize("name", SAMPLES)
def test_each_missing_misshapen_or_mistyped_array_is_refused_by_name(name):
    members = read_members(saved_bytes(name))
    for entry, member in state_arrays(json.loads(members["model.json"])["model"]):
        array = np.load(io.BytesIO(members[member]))
        damaged = [
            {key: content for key, content in members.items() if key != member},
            members | {member: npy_bytes(array[..., None])},
        ]
        if array.dtype.kind == "f":
            damaged.append(members | {member: npy_bytes(array.astype("S4"))})
        for changed in damaged:
            with pytest.raises(ValueError, match=f"altered.*{re.escape(entry)}"):
                load_members(changed)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_entries_are_checked_in_every_format(version):
    members = read_members((FOLDER / f"v{version}" / "FieldFeatures.gramfield").read_bytes())
    arrays = list(state_arrays(json.loads(members["model.json"])["model"]))
    assert len(arrays) >= 5
    for _, member in arrays:
        array = np.load(io.BytesIO(members[member]))
        with pytest.raises(ValueError, match="altered"):
            load_members(members | {member: npy_bytes(array[..., :-1])})
        if array.dtype.kind == "f":
            with pytest.raises(ValueError, match="must be"):
                load_members(members | {member: npy_bytes(array * np.nan)})


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        ("model.json", b'"version": 1', b'"version": 99', "format 99, newer"),
        ("model.json", b'"FieldEncoder"', b'"export"', "'export' is not a class"),
        ("model.json", b'"FieldEncoder"', b'"FieldDataset"', "'FieldDataset' is not a class"),
        ("model.json", b'"state": {', b'"state": {"fit": 1, ', "fit must not be among the added"),
        ("model.json", b'{"array": 1}', b'{"array": 0}', "used twice"),
        ("1.npy", b"'<f8'", b"'|O8'", "bin_edges_ cannot be read"),
        ("1.npy", b"(2, 7), }" + b" " * 12, b"(2, 7" + b"0" * 12 + b"), }", "cannot be read"),
    ],
)
def test_a_crafted_or_newer_file_is_refused(member, old, new, message):
    members = read_members((FORMAT_1 / "FieldEncoder.gramfield").read_bytes())
    assert old in members[member]
    with pytest.raises(ValueError, match=message):
        load_members(members | {member: members[member].replace(old, new, 1)})


@pytest.mark.parametrize("name", ["FieldEncoder", "FieldClassifier", "TiledCNNClassifier"])
def test_an_attribute_that_a_user_added_in_format_1_is_kept(name, tmp_path):
    members = read_members((FORMAT_1 / f"{name}.gramfield").read_bytes())
    document = json.loads(members["model.json"])
    document["model"]["object"]["state"]["note_"] = {"tuple": ["pump", 3]}
    model = load_members(members | {"model.json": json.dumps(document).encode()})
    assert model.note_ == ("pump", 3)
    gf.save(model, tmp_path / "again")
    assert gf.load(tmp_path / "again").note_ == ("pump", 3)


@pytest.mark.parametrize("name", SAMPLES)
def test_only_what_a_user_added_is_saved_as_added(name):
    model = SAMPLES[name].make()
    SAMPLES[name].result(model)
    model.note_ = gf.FieldEncoder(image_size=7)
    assert list(to_record(model).added) == ["note_"]
    assert from_record(to_record(model)).note_.image_size == 7


def test_an_undeclared_entry_is_refused_in_the_present_format():
    members = read_members((FOLDER / f"v{FORMAT_VERSION}" / "FieldEncoder.gramfield").read_bytes())
    document = json.loads(members["model.json"])
    document["model"]["object"]["state"]["spare_"] = 1
    with pytest.raises(ValueError, match="spare_ is not an entry"):
        load_members(members | {"model.json": json.dumps(document).encode()})


def test_a_spare_array_is_refused():
    with pytest.raises(ValueError, match=r"nothing refers to its member 99\.npy"):
        load_members(read_members(saved_bytes("FieldEncoder")) | {"99.npy": npy_bytes([1])})


@given(st.integers(0, 10**6), st.integers(1, 255))
def test_any_cut_or_changed_byte_is_noticed(position, flip):
    content = bytearray(saved_bytes("FieldEncoder"))
    position %= len(content)
    Path("cut").write_bytes(content[:position])
    content[position] ^= flip
    Path("changed").write_bytes(content)
    for path in ("cut", "changed"):
        with pytest.raises(ValueError, match=r"truncated or altered|not a model"):
            gf.load(path)


def places(node):
    """Yield (container, key) for every value in some JSON."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


@given(
    st.sampled_from(list(SAMPLES)),
    st.integers(0, 10**6),
    st.sampled_from([None, -1, 0, 10**30, 0.5, "x", [], [[1]], {"array": 0}, {"tuple": 5}]),
)
def test_a_file_with_nonsense_in_it_is_refused_or_never_panics(name, choice, nonsense):
    members = read_members(saved_bytes(name))
    document = json.loads(members["model.json"])
    choices = list(places(document))
    container, key = choices[choice % len(choices)]
    container[key] = nonsense
    try:
        loaded = load_members(members | {"model.json": json.dumps(document)})
    except ValueError:
        return
    assert type(loaded).__name__ == name
    # An estimator checks its options when it uses them. A panic would be a RuntimeError.
    with contextlib.suppress(ValueError, TypeError, MemoryError):
        SAMPLES[name].result(loaded)


def test_only_our_fitted_models_are_saved_and_a_failure_keeps_the_old_file():
    class Subclass(gf.FieldEncoder):
        pass

    gf.save(gf.RecurrencePlot(3), "model")
    for model, message in (
        (SVC(), "own estimators"),
        (Subclass(), "own estimators"),
        (gf.FieldClassifier(), "not fitted"),
        (gf.RecurrencePlot(print), "cannot keep"),
    ):
        with pytest.raises((TypeError, ValueError), match=message):
            gf.save(model, "model")
    assert gf.load("model").dimension == 3


def test_a_model_with_a_wrong_shape_is_reported_by_save_and_refused_by_load():
    model = SAMPLES["FieldClassifier"].make()
    model.class_shares_ = model.class_shares_[:1]
    with pytest.warns(UserWarning, match="load will refuse.*class_shares_"):
        gf.save(model, "model")
    with pytest.raises(ValueError, match="class_shares_"):
        gf.load("model")


def test_an_option_may_be_any_array_like():
    gf.save(gf.FieldEncoder(bin_edges=pd.Series([0.0, 1.0])), "model")
    assert_array_equal(gf.load("model").bin_edges, [0, 1])


def test_a_lack_of_memory_is_a_memory_error(monkeypatch):
    class FullBuffer(io.BytesIO):
        def write(self, content):
            if self.tell() + len(content) > 600:
                self.close()
                raise MemoryError
            return super().write(content)

    model = SAMPLES["FieldEncoder"].make()
    monkeypatch.setattr(io, "BytesIO", FullBuffer)
    with pytest.raises(MemoryError, match="saving the model"):
        gf.save(model, "model")


def test_a_pickle_is_not_loaded():
    Path("pickled").write_bytes(pickle.dumps(gf.RecurrencePlot()))
    with pytest.raises(ValueError, match="not a model"):
        gf.load("pickled")
