"""Every frame of a stream equals the batch result."""

import gc
import pickle
import threading
import tracemalloc

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
import reference
from gramfield import _core
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

FIELDS = ("gasf", "gadf", "mtf")


def afresh(signal, window, hop=1, **options):
    windows = sliding_window_view(np.atleast_2d(signal), window, axis=1)[:, ::hop]
    return gf.encode(windows.swapaxes(0, 1), **options)


@given(
    seed=st.integers(0, 2**32),
    window=st.sampled_from([2, 7, 64, 333, 1500]),
    hop=st.sampled_from([1, 2, 17, 400]),
    channels=st.integers(1, 2),
    options=st.fixed_dictionaries(
        {
            "fields": st.sampled_from([FIELDS, "mtf", ("recurrence", "gadf")]),
            "image_size": st.integers(1, 20),
            "scaling": st.sampled_from(["reduced", "series", (-1, 2)]),
            "strategy": st.sampled_from(["quantile", "uniform", "normal"]),
            "n_bins": st.integers(2, 12),
            "overlapping": st.sampled_from([False, False, False, True]),
        }
    ),
)
def test_frames_equal_the_batch_reference_however_samples_are_split(
    seed, window, hop, channels, options
):
    rng = np.random.default_rng(seed)
    signal = np.array([reference.awkward_series(rng, 2 * window + 500) for _ in range(channels)])
    stream, frames = gf.Stream(window, hop=hop, n_channels=channels, **options), []
    for part in np.split(signal, np.sort(rng.integers(signal.shape[1], size=5)), axis=1):
        if rng.random() < 0.5:
            frames.extend(stream.extend(part))
        else:
            frames.extend(
                np.array(rng.choice([stream.image, stream.view])())
                for sample in part.T
                if stream.push(sample)
            )
    expected = afresh(signal, window, hop, **options)
    assert_allclose(frames, expected, atol=1e-6, rtol=1e-9)
    assert_allclose(
        gf.encode_windows(signal, window, hop, **options), expected, atol=1e-6, rtol=1e-9
    )
    assert_allclose(
        np.concatenate([*gf.iter_windows(signal, window, hop, batch_size=97, **options)]),
        expected,
        atol=1e-6,
        rtol=1e-9,
    )


@pytest.mark.parametrize("dtype", ["float64", "uint8"])
@pytest.mark.parametrize("scaling", ["reduced", (-2, 2)])
@pytest.mark.parametrize("hop", [1, 3])
@pytest.mark.parametrize("fields", [FIELDS, FIELDS[:2]])
def test_a_view_at_full_size(rng, dtype, scaling, hop, fields):
    signal, options = (
        rng.normal(size=(2, 400)),
        {"fields": fields, "scaling": scaling, "dtype": dtype},
    )
    stream = gf.Stream(50, hop=hop, n_channels=2, **options)
    views = [stream.view().copy() for sample in signal.T if stream.push(sample)]
    assert_allclose(views, afresh(signal, 50, hop, **options), atol=1e-12)


def test_ten_million_samples_leave_no_drift(rng):
    signal = 1e6 + rng.normal(size=10**7).cumsum()
    stream = gf.Stream(3000, FIELDS, 7)
    for value in signal.tolist():
        stream.push(value)
    assert_allclose(stream.image(), gf.encode(signal[-3000:], FIELDS, 7), atol=1e-9)


def test_a_spike_and_a_lively_stretch_leave_no_trace(rng):
    stream = gf.Stream(3000, FIELDS, 7)
    quiet = rng.normal(size=3000)
    for signal in (quiet, [1e15], quiet, np.full(3000, 0.1)):
        for value in signal:
            stream.push(value)
        if len(signal) > 1:
            assert_allclose(stream.image(), gf.encode(signal, FIELDS, 7), atol=1e-9)
    assert (stream.image()[0] == 1).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("length", [10, 100_000])
def test_a_bad_sample_changes_nothing(rng, bad, length):
    stream = gf.Stream(64, image_size=4, n_channels=2)
    stream.extend(rng.normal(size=(2, 70)))
    before, values = pickle.dumps(stream), np.ones((2, length))
    values[1, -2] = bad
    with pytest.raises(ValueError, match=f"channel 1, position {68 + length}"):
        stream.extend(values)
    with pytest.raises(ValueError, match="channel 1, position 70"):
        stream.push([0, bad])
    assert pickle.dumps(stream) == before


def test_hold_carries_the_last_value(rng):
    signal = rng.normal(size=300)
    signal[1:][rng.random(299) < 0.4] = np.nan
    expected = afresh(pd.Series(signal).ffill().to_numpy(), 8, 20)
    stream = gf.Stream(8, hop=20, missing="hold")
    assert_array_equal([stream.image() for value in signal if stream.push(value)], expected)
    stream.reset()
    assert_array_equal(stream.extend(signal), expected)
    assert_array_equal(
        np.concatenate([*gf.iter_windows(signal, 8, 20, batch_size=2, missing="hold")]), expected
    )
    with pytest.raises(ValueError, match="no earlier sample"):
        gf.Stream(8, missing="hold").push(np.nan)


def test_an_early_image_says_what_is_missing():
    stream = gf.Stream(10)
    stream.extend([1, 2, 3])
    assert not stream.ready
    for draw in (stream.image, stream.view):
        with pytest.raises(ValueError, match="7 more"):
            draw()


def test_a_view_is_read_only_and_outlives_its_stream():
    stream = gf.Stream(300, "gasf")
    stream.extend(np.arange(300))
    view, image = stream.view(), stream.image()
    with pytest.raises(ValueError, match="WRITEABLE"):
        view.flags.writeable = True
    del stream
    gc.collect()
    _ = [np.ones(200_000) for _ in range(9)]
    assert_array_equal(view, image)


def test_two_threads_get_a_right_result_or_a_clear_error(rng):
    stream, block, outcomes = gf.Stream(500, image_size=40, hop=500), rng.normal(size=500), []

    def feed():
        for _ in range(100):
            try:
                outcomes.append(
                    np.allclose(stream.extend(np.tile(block, 20)), gf.encode(block, image_size=40))
                )
            except RuntimeError as error:
                outcomes.append("another thread" in str(error))

    threads = [threading.Thread(target=feed) for _ in range(2)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert outcomes == [True] * 200


@pytest.mark.parametrize("seen", [0, 100, 4321])
def test_a_pickled_stream_resumes(rng, seen):
    stream = gf.Stream(2000, FIELDS, 9, hop=3)
    for value in rng.normal(size=seen):
        stream.push(value)
    copy, rest = pickle.loads(pickle.dumps(stream)), rng.normal(size=2100)
    first, second = ([s.image() for value in rest if s.push(value)] for s in (stream, copy))
    assert_array_equal(first, second)


def test_a_frame_has_time_down_its_rows_and_an_array_along_its_last_axis(rng):
    signal = rng.normal(size=(2, 40))
    assert_array_equal(gf.encode_windows(pd.DataFrame(signal.T), 10), gf.encode_windows(signal, 10))
    with pytest.raises(ValueError, match="transpose"):
        gf.encode_windows(signal.T, 10)


@pytest.mark.parametrize("dtype", ["f8", "i2"])
def test_a_mapped_signal_is_not_copied(dtype):
    np.save("signal.npy", (np.arange(8_000_000) % 977).astype(dtype))
    signal = np.load("signal.npy", mmap_mode="r")
    tracemalloc.start()
    count = sum(
        len(batch) for batch in gf.iter_windows(signal, 1000, 1000, image_size=8, batch_size=500)
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (count, peak < 4e6) == (8000, True)


@pytest.mark.parametrize("dtype", ["int64", "uint64", "longdouble"])
def test_samples_with_more_digits_than_a_float_keep_their_differences(rng, dtype):
    signal = (1_700_000_000_000_000_000 + rng.integers(100, size=(2, 120))).astype(dtype)
    signal[:, :10] = np.arange(10)
    expected = afresh(signal, 20, 3, image_size=10)

    stream = gf.Stream(20, image_size=10, hop=3, n_channels=2)
    frames = [stream.view().copy() for sample in signal.T[:40] if stream.push(sample)]
    stream = pickle.loads(pickle.dumps(stream))
    frames.extend(stream.extend(signal[:, 40:]))
    # The first four windows span so much that a batch, too, rounds their large values.
    assert_allclose(frames[4:], expected[4:], atol=1e-9)
    assert_allclose(stream.image(), gf.encode(signal[None, :, -20:], image_size=10)[0], atol=1e-9)


@pytest.mark.parametrize("missing", ["raise", "hold"])
def test_large_integers_in_a_recorded_signal_and_one_at_a_time(rng, missing):
    signal = -1_700_000_000_000_000_000 + rng.integers(100, size=90)
    signal[:30] = np.iinfo(np.int64).min + rng.integers(100, size=30)
    expected = afresh(signal, 30, 30)
    assert_array_equal(gf.encode_windows(signal, 30, 30, missing=missing), expected)
    stream = gf.Stream(30, hop=30, missing=missing)
    assert_allclose([stream.image() for x in signal.tolist() if stream.push(x)], expected)


def test_an_image_is_drawn_into_an_array_that_another_call_is_reading(rng):
    stream = gf.Stream(16, "gasf")
    stream.extend(rng.normal(size=16))
    out = np.zeros(stream.shape)
    # The core reads `out` as a signal for as long as the call that it makes lasts.
    reader = _core.SlidingWindow(1, 1, 16, _core.Gaps.Raise())
    reader.extend(out, lambda *due: stream.image(out))
    assert_array_equal(out, stream.image())


def test_an_image_is_drawn_into_a_strided_array_and_a_wrong_one_is_refused(rng):
    stream = gf.Stream(16, "gadf")
    stream.extend(rng.normal(size=16))
    out = np.zeros(stream.shape, order="F")
    assert stream.image(out) is out
    assert_array_equal(out, stream.image())
    with pytest.raises(ValueError, match="shape"):
        stream.image(np.zeros((16, 16)))
    with pytest.raises(ValueError, match="float32"):
        stream.image(out.astype("float32"))


def test_frames_are_right_however_seldom_they_are_drawn(rng):
    signal = rng.normal(size=12_000).round(1)
    stream = gf.Stream(2000, image_size=8)
    for stop in (2000, 2001, 2500, 4499, 6499, 6500, 12_000):
        for value in signal[stream.n_seen : stop]:
            stream.push(value)
        expected = gf.encode(signal[stop - 2000 : stop], image_size=8)
        assert_allclose(stream.image(), expected, atol=1e-9)


def test_three_fields_are_the_default(rng):
    signal = rng.normal(size=12)
    expected = afresh(signal, 8, fields=FIELDS)
    assert_array_equal(gf.Stream(8).extend(signal), expected)
    assert_array_equal(gf.encode_windows(signal, 8), expected)
    assert_array_equal(next(gf.iter_windows(signal, 8)), expected)


@pytest.mark.parametrize("function", [gf.encode_windows, gf.iter_windows])
def test_the_limit_on_channels(function):
    signal = np.zeros((65_537, 2))
    with pytest.raises(ValueError, match="limit is 65,536"):
        function(signal, 2)
    assert len(list(function(signal[1:], 2))) == 1
