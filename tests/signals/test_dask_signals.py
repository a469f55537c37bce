"""The windows of a Dask signal equal those of the same signal in memory."""

import pickle

import dask.array as da
import gramfield as gf
import numpy as np
import pytest
from numpy.testing import assert_allclose

OPTIONS = {"window": 12, "hop": 5, "image_size": 4}


def assert_lazy_equals_eager(lazy, signal, **options):
    expected = gf.encode_windows(signal, **OPTIONS, **options)
    frames = gf.encode_windows(lazy, **OPTIONS, **options)
    assert (frames.shape, frames.dtype) == (expected.shape, expected.dtype)
    assert_allclose(pickle.loads(pickle.dumps(frames)).compute(), expected, atol=1e-6)
    batches = gf.iter_windows(lazy, batch_size=7, **OPTIONS, **options)
    assert_allclose(np.concatenate(list(batches)), expected, atol=1e-6)


def test_chunks_of_unknown_length(rng):
    signal = rng.normal(size=400)
    signal[100:150] = -5
    lazy = da.from_array(signal, chunks=50)
    positive = lazy[lazy > 0]
    assert_lazy_equals_eager(positive, signal[signal > 0])
    assert np.isnan(positive.shape[0])


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_gaps_are_held_across_empty_chunks(rng, dtype):
    signal = rng.normal(size=(2, 200)).astype(dtype)
    signal[1, 30:130] = np.nan
    lazy = da.from_array(signal, chunks=((1, 0, 1), (0, 40, 0, 0, 60, 100, 0)))
    assert_lazy_equals_eager(lazy, signal, missing="hold")


@pytest.mark.parametrize("is_masked", [False, True])
def test_integers(rng, is_masked):
    signal = rng.integers(100, size=200)
    if is_masked:
        signal = np.ma.masked_where(np.arange(200) % 7 == 3, signal)
    lazy = da.from_array(signal, chunks=30, asarray=False)
    assert_lazy_equals_eager(lazy, signal, missing="hold")


def test_large_integers_keep_their_differences(rng):
    signal = 1_700_000_000_000_000_000 + rng.integers(100, size=200)
    assert_lazy_equals_eager(da.from_array(signal, chunks=30), signal, missing="hold")


def test_a_signal_with_no_samples_has_no_frames():
    assert gf.encode_windows(da.zeros(0), fields="gasf", **OPTIONS).compute().shape == (0, 1, 4, 4)


def test_an_error_counts_from_the_start_of_the_whole_signal():
    signal = np.zeros((2, 500))
    signal[1, 333] = np.inf
    lazy = gf.encode_windows(da.from_array(signal, chunks=50), **OPTIONS)
    with pytest.raises(ValueError, match="channel 1, position 333") as caught:
        lazy.compute()
    assert (caught.value.channel, caught.value.position) == (1, 333)
