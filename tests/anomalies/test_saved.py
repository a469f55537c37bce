"""Saved detectors are small, and those of format 2 go on finding faults."""

from pathlib import Path

import gramfield as gf
import numpy as np
import pytest

OLD = Path(__file__).parents[1] / "saved" / "v2"


def stored_input(name):
    with np.load(OLD / "results.npz") as results:
        return results[f"{name}.input"]


def test_a_detector_of_format_2_goes_on_finding_faults(tmp_path):
    detector = gf.load(OLD / "FieldDetector.gramfield")
    assert (detector.normal_.shape, detector.n_samples_seen_) == ((2, 200), 200)
    x = stored_input("FieldDetector")
    assert not detector.find(x)
    x[1, 120] += 50
    assert [(event.peak, event.channel) for event in detector.find(x)] == [(120, 1)]
    gf.save(detector, tmp_path / "again")
    assert gf.load(tmp_path / "again").find(x) == detector.find(x)
    assert detector.partial_fit(stored_input("FieldDetector")).n_samples_seen_ == 400


def test_a_stream_of_format_2_goes_on_where_it_stopped():
    live = gf.load(OLD / "DetectorStream.gramfield")
    x = stored_input("DetectorStream")
    x[60] += 50
    assert live.n_seen == 100
    assert [alarm.peak for alarm in live.find(x)] == [160]


def test_twenty_channels_take_under_ten_megabytes(tmp_path):
    day = np.sin(2 * np.pi * np.arange(16_000) / 1440)
    x = day + np.random.default_rng(0).normal(0, 0.1, (20, len(day)))
    gf.save(gf.FieldDetector(0).fit(x), tmp_path / "detector")
    assert (tmp_path / "detector").stat().st_size < 10e6


@pytest.mark.parametrize(
    ("table", "value", "message"),
    [
        ("sizes", 3, "do not match"),
        ("periods", -1, "do not match"),
        ("members", 7, "does not exist"),
        ("standards", 0, "not positive"),
        ("surprises", 0, "not positive"),
    ],
)
def test_tables_that_do_not_fit_together_are_refused(table, value, message):
    x = np.sin(np.arange(600) / 7) + np.random.default_rng(0).normal(0, 0.05, (2, 600))
    model = gf.FieldDetector(0).fit(x)._model
    tables = model.tables
    tables[table][...] = value
    with pytest.raises(ValueError, match=message):
        type(model)(tables)
