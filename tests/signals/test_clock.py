"""The same rows give the same result, whole or in any pieces, whatever their clock does."""

import itertools
import pickle
import warnings

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

ROWS = 300

#: The milliseconds from each row to the next. The usual step is 20.
STEPS = {
    "even": lambda rng: np.full(ROWS, 20),
    "jittered": lambda rng: rng.integers(16, 25, ROWS),
    "skipping": lambda rng: np.where(np.arange(ROWS) % 41 == 40, 60, 20),
    "coarse": lambda rng: np.tile([0, 0, 60], ROWS // 3),
}


pytestmark = pytest.mark.filterwarnings("ignore::gramfield.NoveltyWarning")


def recording(steps, rng, holes=(170,)):
    milliseconds = np.cumsum(steps) + 9000 * np.searchsorted(holes, range(len(steps)), "right")
    times = pd.Timestamp("2024-05-01") + pd.to_timedelta(milliseconds, unit="ms")
    values = rng.normal(size=(2, len(steps)))
    return pd.DataFrame({"time": times, "a": values[0], "b": values[1]})


def fitted(**options):
    """A model of windows of 12 samples, from rows that came every 20 ms."""
    rng = np.random.default_rng(0)
    frame = recording(np.full(ROWS, 20), rng, holes=()).assign(target=rng.normal(size=ROWS))
    return gf.FieldRegressor(random_state=0).fit(gf.windows(frame, 12, **options))


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.fixture(scope="module", params=[20, 130])
def resampled_model(request):
    return fitted(rate=request.param)


def in_pieces(stream, frame, cuts):
    """Return the results and their times. The stream is pickled and resumed at the first cut."""
    results, times = [], []
    for start, stop in itertools.pairwise([0, *cuts, len(frame)]):
        results.append(stream.extend(frame[start:stop], final=stop == len(frame), id=None))
        times.extend(stream.result_times)
        if start == 0:
            stream = pickle.loads(pickle.dumps(stream))
    return np.concatenate(results), np.array(times)


def splits(rng):
    """No cuts, random ones, and single rows at the start and around the hole."""
    singly = [*range(1, 15), *range(167, 174)]
    return [[], sorted(rng.choice(range(1, ROWS), 8, replace=False)), singly]


@pytest.mark.parametrize("clock", STEPS)
def test_a_stream_of_images_is_cut_as_windows_are(clock, rng):
    frame = recording(STEPS[clock](rng), rng)
    expected = gf.windows(frame, 12, 5, id=None)
    for cuts in splits(rng):
        frames, times = in_pieces(gf.Stream(12, hop=5, n_channels=2), frame, cuts)
        assert_allclose(frames, gf.encode(expected), atol=1e-9)
        assert_array_equal(times, expected.stop)


@pytest.mark.parametrize("clock", STEPS)
def test_a_model_of_resampled_windows_resamples_its_stream(resampled_model, clock, rng):
    frame = recording(STEPS[clock](rng), rng)
    expected = gf.windows(frame, 12, 7, rate=resampled_model.windowing_.rate, id=None)
    for cuts in splits(rng):
        results, times = in_pieces(resampled_model.stream(hop=7), frame, cuts)
        assert_allclose(results, resampled_model.predict(expected), atol=1e-4)
        assert_array_equal(times, expected.stop)


@pytest.mark.parametrize("step", [5, 50])
def test_rows_at_another_rate_are_resampled_to_the_models(model, step, rng):
    frame = recording(np.full(ROWS, step), rng)
    expected = model.predict(gf.windows(frame, 12, 7, rate=50))
    for cuts in splits(rng):
        with pytest.warns(UserWarning, match=f"{step / 1000} s apart, so they are resampled"):
            results, _ = in_pieces(model.stream(hop=7), frame, cuts)
        assert_allclose(results, expected, atol=1e-4)
    as_they_come = model.stream(hop=7).extend(frame, time=None)
    assert_allclose(as_they_come, model.stream(hop=7).extend(frame[["a", "b"]].to_numpy().T))


def test_a_rate_that_changes_midway_is_noticed_on_every_path(model, rng):
    frame = recording(np.repeat([20, 10], [180, 120]), rng, holes=())
    outcomes = []
    for cuts in splits(rng):
        with pytest.warns(UserWarning, match="0.01 s apart, so they are resampled"):
            outcomes.append(in_pieces(model.stream(hop=4), frame, cuts))
    for results, times in outcomes:
        assert_allclose(results, outcomes[0][0], atol=1e-4)
        assert_array_equal(np.diff(times[-5:]), np.timedelta64(80, "ms"))
    with pytest.warns(UserWarning, match="changes its rate.* 0.01 s apart"):
        gf.Stream(12, n_channels=2).extend(frame)
    with pytest.warns(UserWarning, match="another rate than the usual one every 0.02 s"):
        w = gf.windows(frame, 12)
    assert_array_equal(w.stop - w.start, np.timedelta64(220, "ms"))


def test_rows_that_are_far_too_slow_for_a_model_are_holes(model, rng):
    frame = recording(np.repeat([60_000, 20], [100, 200]), rng, holes=())
    expected = model.predict(gf.windows(frame[99:], 12, 7))
    for cuts in splits(rng):
        with pytest.warns(UserWarning, match="60 s apart, which is a hole|in no window"):
            results, _ = in_pieces(model.stream(hop=7), frame, cuts)
        assert_allclose(results, expected, atol=1e-4)


def test_recordings_at_several_rates_are_brought_to_one(rng):
    runs = [recording(np.full(ROWS, step), rng, holes=()) for step in (20, 20, 10)]
    with pytest.warns(UserWarning, match="recording 2 has rows at another rate"):
        w = gf.windows(runs, 12)
    assert_array_equal(w[w.groups == 2], gf.windows(runs[2], 12, rate=50))
    assert len(gf.windows(runs, 12, time=None)) == 3 * 49


def test_an_irregular_clock_has_no_other_rate(rng):
    runs = [recording(1 + rng.exponential(20, 3000).round(), rng, holes=()) for _ in range(3)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert gf.windows(runs, 40, max_gap="1h").windowing.rate is None
        gf.Stream(40, "gasf", 2, n_channels=2, max_gap="1h").extend(runs[0])


def test_one_shared_time_gives_one_result_in_any_split(resampled_model, rng):
    steps = np.full(ROWS, 50)
    steps[100] = 0
    frame = recording(steps, rng, holes=())
    whole, _ = in_pieces(resampled_model.stream(hop=3), frame, [])
    pieces, _ = in_pieces(resampled_model.stream(hop=3), frame, [99, 100, 101])
    assert_allclose(pieces, whole, atol=1e-4)


@pytest.mark.parametrize("step", ["1min", "15min"])
def test_the_repeated_hour_of_local_time_is_an_ordinary_one(step, rng):
    end = pd.Timestamp("2024-10-27 01:00", tz="UTC")
    zoned = pd.date_range(end - 150 * pd.Timedelta(step), periods=ROWS, freq=step)
    local = zoned.tz_convert("Europe/Berlin").tz_localize(None)
    frame = pd.DataFrame({"time": local, "v": rng.normal(size=ROWS)})
    expected = gf.windows(frame["v"].to_numpy(), 12, 5)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        w = gf.windows(frame, 12 * pd.Timedelta(step), 5)
        assert_array_equal(w, expected)
        assert_array_equal(w.stop, local[expected.stop])
        for cuts in ([], [150], [149, 151]):
            frames, _ = in_pieces(gf.Stream(12, hop=5), frame, cuts)
            assert_allclose(frames, gf.encode(expected), atol=1e-9)


def test_a_time_of_day_runs_past_midnight_between_calls(rng):
    times = pd.date_range("2024-05-01 23:59", periods=100, freq="s").strftime("%H:%M:%S")
    frame = pd.DataFrame({"time": times, "v": rng.normal(size=100)})
    for cuts in ([], [60], [50, 70]):
        frames, _ = in_pieces(gf.Stream(12), frame, cuts)
        assert_allclose(frames, gf.encode_windows(frame["v"].to_numpy(), 12), atol=1e-9)


def test_a_step_back_empties_the_window(rng):
    frame = recording(np.full(60, 20), rng)
    stream = gf.Stream(12, n_channels=2)
    stream.extend(frame[30:])
    with pytest.warns(UserWarning, match="steps back after 30 rows"):
        assert len(stream.extend(frame[:30])) == 19
    assert (stream.n_seen, stream.result_positions[0]) == (60, 30)


def test_rows_that_come_newest_first_are_put_in_order(rng):
    frame = recording(np.full(40, 20), rng)
    frames = gf.Stream(12, n_channels=2).extend(frame[::-1])
    assert_allclose(frames, gf.encode_windows(frame, 12), atol=1e-9)


def test_samples_that_were_pushed_fill_the_time_between_frames(rng):
    frame = recording(np.full(100, 20), rng)
    stream = gf.Stream(12, n_channels=2)
    stream.extend(frame[:40])
    for sample in frame[["a", "b"]].to_numpy()[40:70]:
        stream.push(sample)
    assert len(stream.extend(frame[70:])) == 30


def test_max_gap_lets_a_stream_span_a_hole(rng):
    frame = recording(np.full(ROWS, 20), rng)
    assert len(gf.Stream(12, n_channels=2, max_gap="10s").extend(frame)) == ROWS - 11
    assert len(gf.encode_windows(frame, 12, max_gap="10s")) == ROWS - 11


def test_a_call_that_fails_after_a_hole_changes_nothing(rng):
    frame = recording(np.full(ROWS, 20), rng)
    stream = gf.Stream(12, n_channels=2)
    stream.extend(frame[:100])
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match="channel 1, position 200"):
        stream.extend(frame.assign(b=frame["b"].mask(frame.index == 200))[100:])
    assert pickle.dumps(stream) == before


@pytest.mark.parametrize("rows", [5, 100])
def test_a_saved_stream_remembers_its_clock(resampled_model, rows, rng):
    frame = recording(STEPS["jittered"](rng), rng, holes=(100,))
    stream = resampled_model.stream(hop=7, max_gap=pd.Timedelta("1s"))
    stream.extend(frame[:rows])
    gf.save(stream, "stream.gramfield")
    loaded = gf.load("stream.gramfield")
    assert_array_equal(loaded.extend(frame[rows:]), stream.extend(frame[rows:]))
    assert_array_equal(loaded.result_times, stream.result_times)


@pytest.mark.parametrize(
    "cut",
    [
        lambda frame: gf.windows(frame, 10, 10),
        lambda frame: gf.encode_windows(frame, 10, 10),
        lambda frame: gf.Stream(10, hop=10, n_channels=2).extend(frame, final=True),
    ],
)
def test_rows_in_no_window_are_counted(cut, rng):
    frame = recording(np.full(103, 20), rng, holes=(43, 50, 100))
    with pytest.warns(UserWarning, match="13 of 103 rows are in no window.* max_gap"):
        assert len(cut(frame)) == 9


def test_a_recording_that_is_too_short_is_counted_but_its_last_rows_alone_are_not():
    with pytest.warns(UserWarning, match="8 of 108 rows are in no window"):
        gf.windows([np.zeros(100), np.zeros(8)], 10)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        gf.windows([np.zeros(19), np.zeros(19)], 10, 10)
