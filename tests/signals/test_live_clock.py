"""Rows that arrive in any chunks give the samples that `windows` cuts from the whole recording."""

import itertools

import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from gramfield._signals.live_clock import ClockRules, unbroken_pieces
from gramfield._tables.recordings import as_recordings
from numpy.testing import assert_allclose, assert_array_equal

STEPS = {
    "even": lambda rng: np.full(300, 20),
    "jittered": lambda rng: rng.integers(12, 29, 300),
    "coarse": lambda rng: np.tile([0, 0, 60], 100),
}


def recording_with_a_hole(steps, rng):
    milliseconds = np.cumsum(steps) + 9000 * (np.arange(300) >= 170)
    times = pd.Timestamp("2024-05-01") + pd.to_timedelta(milliseconds, unit="ms")
    return pd.DataFrame({"time": times, "a": rng.normal(size=300), "b": rng.normal(size=300)})


def in_chunks(frame, cuts):
    (whole,) = as_recordings(frame, id=None)
    for start, stop in itertools.pairwise([0, *cuts, len(frame)]):
        yield whole._replace(values=whole.values[:, start:stop], times=whole.times[start:stop])


def stretches_of(pieces):
    stretches = []
    for piece in pieces:
        if piece.starts_stretch:
            stretches.append([])
        stretches[-1].append(piece)
    return [
        (np.hstack([p.values for p in stretch]), np.hstack([p.times for p in stretch]))
        for stretch in stretches
    ]


@pytest.mark.parametrize("clock", STEPS)
@pytest.mark.parametrize("rate", [None, 7, 50, 130])
@pytest.mark.parametrize("n_cuts", [0, 20, 299])
def test_any_chunks_give_the_windows_of_the_whole(clock, rate, n_cuts, rng):
    frame = recording_with_a_hole(STEPS[clock](rng), rng)
    cuts = np.sort(rng.choice(np.arange(1, 300), n_cuts, replace=False))
    rules = ClockRules(10, step=rate and 1 / rate, always_resamples=rate is not None)
    stretches = stretches_of(unbroken_pieces(in_chunks(frame, cuts), rules))

    expected = gf.windows(frame, 4, 1, rate=rate, id=None)
    assert len(stretches) == 2
    found = [np.lib.stride_tricks.sliding_window_view(values, 4, axis=1) for values, _ in stretches]
    assert_allclose(np.concatenate(found, axis=1).swapaxes(0, 1), np.asarray(expected))
    assert_array_equal(np.hstack([times[3:] for _, times in stretches]), expected.stop)


def test_a_clock_of_another_rate_is_resampled_with_a_warning(rng):
    frame = recording_with_a_hole(STEPS["even"](rng), rng)[:100]
    with pytest.warns(UserWarning, match="0.02 s apart"):
        ((values, _),) = stretches_of(
            unbroken_pieces(in_chunks(frame, []), ClockRules(10, step=0.04))
        )
    assert_allclose(values[0, 1:], frame["a"].to_numpy()[1:99].reshape(-1, 2).mean(axis=1))


def test_a_step_back_starts_a_new_stretch(rng):
    chunks = list(in_chunks(recording_with_a_hole(STEPS["even"](rng), rng)[:60], [30]))
    with pytest.warns(UserWarning, match="steps back after 30 rows"):
        pieces = list(unbroken_pieces(chunks[::-1], ClockRules(10)))
    assert [(piece.first_row, piece.starts_stretch) for piece in pieces] == [(0, True), (30, True)]
