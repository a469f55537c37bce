"""The options object, and drawing part of a batch with it."""

import dataclasses
import pickle

import gramfield as gf
import numpy as np
import pytest
from gramfield import _core
from gramfield._base import checks
from gramfield._fields.drawing import BatchImages
from gramfield._fields.options import ImageOptions
from gramfield._tables.inputs import as_batch
from numpy.testing import assert_array_equal

X = np.random.default_rng(0).normal(size=(9, 2, 30))


def test_options_are_frozen_plain_data():
    limits = np.array([[0.0, 1.0], [2.0, 3.0]])
    options = ImageOptions(fields=["mtf", "gasf"], scaling=limits)
    limits[:] = 0
    assert options.scaling == ((0, 1), (2, 3))
    assert pickle.loads(pickle.dumps(options)) == options
    assert ImageOptions(**options.as_keywords()) == options
    with pytest.raises(dataclasses.FrozenInstanceError):
        options.n_bins = 4


def test_one_pixel_and_the_whole_length_are_not_confused():
    sides = [gf.gasf(X, size).shape[-1] for size in (1, 1.0, 1, 1.0)]
    assert sides == [1, 30, 1, 30]


def test_the_default_fields_tell_a_series_from_its_negative():
    assert_array_equal(gf.encode(X), gf.encode(X, ("gasf", "gadf", "mtf")))
    assert_array_equal(gf.FieldEncoder().transform(X), gf.encode(X))
    rise = np.arange(16)
    assert np.abs(gf.encode(rise) - gf.encode(-rise))[1].max() > 1


@pytest.mark.parametrize("name", ["percentage", "threshold"])
def test_a_list_of_the_wrong_length_is_named(name):
    options = {"threshold": "point", name: [10, 20]}
    with pytest.raises(ValueError, match=f"^{name} is given for 2 channels") as caught:
        gf.recurrence_plot(X[0, 0], **options)
    assert caught.value.option == name


def test_negative_n_jobs_count_back_from_all_the_cores(monkeypatch):
    assert_array_equal(gf.gasf(X, n_jobs=-2), gf.gasf(X))
    monkeypatch.setattr(_core, "cores", lambda: 8)
    assert [checks.threads(n_jobs) for n_jobs in (-1, -2, -8, -99, 3)] == [None, 7, 1, 1, 3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gf.gasf([1, 2], 2**18 + 1), "at most 262,144"),
        (lambda: gf.mtf([1, 2], n_bins=1025), "from 2 to 1024"),
        (lambda: gf.mtf([1, 2], bin_edges=range(1024)), "from 2 to 1024"),
        (lambda: gf.paa([1, 2], 2**27 + 1), "at most 134,217,728"),
        (lambda: gf.gasf(np.broadcast_to(0.0, 2**31), 4), "the limit is 2147483647"),
    ],
)
def test_the_stated_limits(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("rows", [slice(None), slice(2, 7), [8, 0, 3]])
def test_part_of_a_batch_is_drawn_as_encode_draws_it(rows):
    images = BatchImages(as_batch(X), ImageOptions(image_size=5), dtype="uint8")
    expected = gf.encode(X, image_size=5, dtype="uint8")
    assert images.shape == expected.shape
    assert_array_equal(pickle.loads(pickle.dumps(images)).draw(rows), expected[rows])
    assert_array_equal(np.concatenate(list(images.batches(4))), expected)


@pytest.mark.parametrize("rows", [slice(3, 8), [8, 6, 3]])
def test_an_error_in_a_part_is_numbered_in_the_whole(rows):
    bad = X.copy()
    bad[6, 1, 4] = np.nan
    with pytest.raises(ValueError, match="series 6, channel 1, position 4"):
        BatchImages(as_batch(bad), ImageOptions()).draw(rows)
