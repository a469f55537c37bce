"""From a map over the pixels back to the samples."""

import gramfield as gf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose


@given(st.integers(1, 30), st.integers(1, 70), st.sampled_from([(), (3,), (2, 1), (0,)]))
def test_any_resolution_equals_the_map_cut_into_ticks(side, length, leading):
    saliency = np.random.default_rng(side).normal(size=(*leading, side, side))
    by_stretch = (saliency.sum(axis=-1) + saliency.sum(axis=-2)) / 2
    by_tick = np.repeat(by_stretch / length, length, axis=-1)
    expected = by_tick.reshape(*leading, length, side).sum(axis=-1)
    assert_allclose(gf.to_time(saliency, length), expected, atol=1e-12)
    assert_allclose(expected.sum(axis=-1), saliency.sum(axis=(-2, -1)), atol=1e-9)


@pytest.mark.parametrize("side", [25, 200, 224])
@pytest.mark.parametrize("field", ["gasf", "gadf", "recurrence"])
def test_the_pixels_that_a_sample_changes_lead_back_to_it(field, side):
    plain = np.zeros(200)
    bumped = np.where(np.arange(200) == 141, 0.9, 0)
    before, after = gf.encode(np.stack([plain, bumped]), field, side, scaling=(-1, 1))[:, 0]
    importance = gf.to_time(np.abs(after - before), 200)
    assert importance[141] == pytest.approx(importance.max())
    assert importance[141] > 10 * np.median(importance)


def test_bytes_do_not_overflow():
    assert gf.to_time(np.full((4, 4), 255, np.uint8), 2).tolist() == [2040, 2040]


@pytest.mark.parametrize("shape", [(7,), (7, 7, 3), (0, 0)])
def test_a_map_that_is_not_square_is_refused(shape):
    with pytest.raises(ValueError, match="must be square"):
        gf.to_time(np.ones(shape), 10)


def test_values_that_cannot_be_summed_are_refused():
    with pytest.raises(ValueError, match=r"nan at the index \(1, 0\)"):
        gf.to_time([[0, 1], [np.nan, 1]], 4)
    with pytest.raises(ValueError, match="too large"):
        gf.to_time(np.full((2, 2), 1.7e308), 4)
    assert gf.to_time([[1.7e308]], 2).tolist() == [0.85e308] * 2


def test_a_length_that_cannot_be_is_refused():
    with pytest.raises(ValueError, match="length must be at least 1"):
        gf.to_time(np.ones((2, 2)), 0)
    with pytest.raises(MemoryError):
        gf.to_time(np.ones((2, 2)), 10**15)
