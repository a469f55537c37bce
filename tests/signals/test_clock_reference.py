"""The clock against a slow reference, which takes one row at a time."""

import itertools
import math

import numpy as np
import pytest
from gramfield._signals.clock import Clock, survey, usual_step
from hypothesis import given
from hypothesis import strategies as st


def follow_slowly(steps, expected):
    """Return whether each step is a break, and the rows that it skipped."""
    pace, block, skips, early, found = expected, [], 0, 0, []
    for step in steps:
        if step > 0:
            block.append(step)
        if len(block) == 30:
            low, median, high = (sorted(block)[rank] for rank in (7, 14, 22))
            margin = math.log(1.1) + (high - low) / median
            if abs(math.log(median / pace)) > margin:
                pace = median if abs(math.log(median / expected)) > margin else expected
            block = []
        is_break = step < 0 or step > 10 * pace
        is_skip = not is_break and step > 1.75 * pace
        skips += is_skip
        found.append((is_break, round(step / pace) - 1 if is_skip and skips > 2 * early else 0))
        early += step < pace / 2
    return found


RUNS = st.tuples(st.sampled_from([-7, 0, 1, 4, 4, 4, 5, 8, 13, 41, 500]), st.integers(1, 70))


@pytest.mark.filterwarnings("ignore:the clock steps back")
@given(st.lists(RUNS, min_size=1, max_size=8), st.lists(st.integers(0, 200), max_size=6))
def test_any_split_of_the_rows_equals_the_reference(runs, cuts):
    steps = [step for step, count in runs for _ in range(count)]
    times = np.array([0, *itertools.accumulate(steps)])
    clock, found = Clock(4.0), []
    for part in np.split(times, sorted(cuts)):
        answers = clock.advance(part, 1.0)
        found += zip(answers.is_break, answers.skipped, strict=True)
    assert found == [(False, 0), *follow_slowly(steps, 4.0)]


def test_weekends_are_not_skipped_rows_but_a_missing_day_is():
    days = np.arange("2024-01-01", "2024-04-01", dtype="datetime64[D]")
    assert not Clock(86400.0).advance(days[np.is_busday(days)], 86400.0).skipped.any()
    assert Clock(86400.0).advance(np.delete(days, 50), 86400.0).skipped.nonzero()[0] == [50]


@pytest.mark.filterwarnings("ignore:the clock steps back")
@given(st.lists(st.lists(RUNS, max_size=3), min_size=1, max_size=5), st.sampled_from([None, 1]))
def test_recordings_surveyed_together_equal_a_clock_for_each(recordings, max_gap):
    each = [np.cumsum([0, *(s for s, count in runs for _ in range(count))]) for runs in recordings]
    bounds = np.cumsum([0, *map(len, each)])
    found = survey(np.concatenate(each), bounds, 1.0, max_gap)
    breaks = []
    for number, times in enumerate(each):
        step = usual_step(times, 1.0)
        if step is None:
            assert np.isnan(found.steps[number])
            continue
        steps = Clock(step, max_gap, keeps_step=True).advance(times, 1.0)
        breaks += (bounds[number] + np.flatnonzero(steps.is_break)).tolist()
        assert found.steps[number] == step
        assert found.is_even[number] == (np.diff(times)[~steps.is_break[1:]] == step).all()
        changes_rate = any(step != pace <= (max_gap or 10) * step for _, pace in steps.new_paces)
        assert (found.n_at_other_rate[number] > 0) == changes_rate
    assert found.breaks.tolist() == breaks
