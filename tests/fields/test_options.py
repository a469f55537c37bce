"""The image options, as every interface takes them."""

import pickle

import gramfield as gf
import numpy as np
import pytest
from numpy.testing import assert_array_equal

X = np.random.default_rng(0).normal(size=(9, 2, 30))


def test_options_do_not_change_with_the_callers_array():
    limits = np.array([[-1.0, 1.0], [-2.0, 3.0]])
    expected = gf.encode(X, image_size=5, scaling=limits, dtype="float32")
    dataset = gf.FieldDataset(X, image_size=5, scaling=limits)
    limits *= 2
    assert_array_equal(pickle.loads(pickle.dumps(dataset))[:], expected)
    assert (gf.encode(X, image_size=5, scaling=limits, dtype="float32") != expected).any()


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


@pytest.mark.parametrize("n_jobs", [-1, -2, -999, 999])
def test_any_number_of_jobs_but_zero_gives_the_same_images(n_jobs):
    assert_array_equal(gf.gasf(X, 300, n_jobs=n_jobs), gf.gasf(X, 300, n_jobs=1))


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


@pytest.mark.parametrize("rows", [slice(3, 8), [8, 6, 3]])
def test_an_error_in_a_part_is_numbered_in_the_whole(rows):
    bad = X.copy()
    bad[6, 1, 4] = np.nan
    with pytest.raises(ValueError, match="series 6, channel 1, position 4"):
        gf.FieldDataset(bad, image_size=5)[rows]
