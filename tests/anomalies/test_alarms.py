"""What someone who is paged by the detector relies on."""

import gramfield as gf
import numpy as np
import pandas as pd
import pytest


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def seasonal(length, seed=0):
    return 100 + 10 * np.sin(2 * np.pi * np.arange(length) / 96) + noise(length, seed)


def onsets(detector, x):
    return [alarm.peak for alarm in detector.stream().find(x)]


@pytest.fixture(scope="module")
def steady():
    return gf.FieldDetector(0).fit(30 + noise(3000))


@pytest.mark.parametrize(
    "known",
    [[0], [0, 1, 2], np.arange(0, 300, 7), np.arange(0, 300, 40), np.arange(140, 146)],
    ids=["one", "three", "sparse", "isolated", "island"],
)
@pytest.mark.parametrize("causal", [False, True])
def test_every_sample_with_a_value_is_judged(steady, known, causal):
    x = np.full(np.max(known) + 1, np.nan)
    x[known] = 30 + noise(len(known), 1)
    assert steady.anomaly_scores(x, causal).max() < 1
    for place in known[0], known[-1]:
        wild = x.copy()
        wild[place] = 70
        assert steady.anomaly_scores(wild, causal)[place] > 1


def test_an_event_holds_its_worst_sample_and_says_what_was_expected(steady):
    x = 30 + noise(1000, 1)
    x[490:500] = np.nan
    x[500:505] = [45, 60, 52, 400, 48]
    (event,) = steady.find(x)
    assert (event.peak, event.value) == (503, 400)
    assert 490 <= event.start <= 500 < 505 <= event.stop < 560
    x[500:505] = [-20, 30, 30, 30, 30]
    assert steady.find(x)[0].expected == pytest.approx(30, abs=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 25,
        lambda x: x - 1e6,
        lambda x: x + 8 * noise(len(x), 5),
        lambda x: x + 10 * np.sin(np.arange(len(x))),
    ],
    ids=["level", "far level", "noise", "ringing"],
)
def test_a_lasting_change_is_one_alarm_and_hides_no_later_one(change):
    detector = gf.FieldDetector(0).fit(seasonal(4000))
    x = seasonal(5000, 1)
    x[1000:] = change(x[1000:])
    x[[1200, 4000]] += 500
    first, *later = onsets(detector, x)
    assert 1000 <= first < 1016
    assert later == [1200, 4000]
    scores = detector.anomaly_scores(x, causal=True)
    assert scores[1050:1200].max() <= 1
    assert np.median(scores[2500:3900]) < 0.6


def test_an_outage_is_one_event_from_its_start_to_its_end(steady):
    x = 30 + noise(2000, 1)
    x[700:900] -= 20
    (event,) = steady.find(x)
    assert (event.start, event.peak) == (700, 700)
    assert 895 <= event.stop <= 920
    assert onsets(steady, x) == [700]


def test_incidents_in_the_history_hide_no_later_ones(steady):
    history = 30 + noise(3000)
    history[[300, 900, 1400, 2100, 2700]] += [500, -80, 60, 1e9, 40]
    history[1700:1760] += 15
    x = 30 + noise(2000, 1)
    x[500] += 9
    x[1500:1600] = x[1500]
    for detector in steady, gf.FieldDetector(0).fit(history):
        assert sorted(event.peak // 100 for event in detector.find(x)) == [5, 15]


def test_many_spikes_do_not_hide_one_another():
    x = noise(4000)
    places = np.arange(100, 4000, 200) + np.random.default_rng(0).integers(90, size=20)
    x[places] += np.random.default_rng(1).uniform(12, 60, len(places))
    assert np.flatnonzero(gf.FieldDetector(0).fit_scores(x) > 1).tolist() == places.tolist()


def test_after_fit_scores_a_fault_is_found_in_any_copy():
    x = np.sin(np.arange(3000) / 7) + 0.1 * noise(3000)
    x[1700:1800] = np.sin(np.arange(1700, 1800) / 7)  # Only the noise is missing.
    detector = gf.FieldDetector(0)
    detector.fit_scores(x)
    for copy in x, x.astype("float32"), x[1000:].round(4):
        assert len(x) - len(copy) + detector.find(copy)[0].peak in range(1700, 1800)


def test_the_one_odd_recording_among_several_is_found():
    runs = [np.sin(np.arange(900) / 6 + k) + 0.05 * noise(900, k) for k in range(6)]
    runs[2] = np.sin(np.arange(900) / 7.5) + 0.05 * noise(900, 9)
    detector = gf.FieldDetector(0)
    detector.fit_scores(runs)
    assert {event.recording for event in detector.find(runs)} == {2}


@pytest.mark.parametrize("rate", [0.004, 0.05, 0.5])
def test_rare_counts_are_quiet_until_they_pile_up(rate):
    counts = np.random.default_rng(0).poisson(rate, 8000) * 250.0
    counts[7000:7010] += 250 * 6
    worst, *others = gf.FieldDetector(0).fit(counts[:4000]).find(counts[4000:])
    assert 2990 <= worst.start <= 3003
    assert len(others) <= 4 * rate  # At the highest rate, five counts at once come by chance.


@pytest.mark.parametrize("deviation", [0, 0.02])
def test_a_switch_is_no_incident(deviation):
    lengths = np.random.default_rng(0).integers(150, 210, 70)
    x = np.repeat(np.arange(70) % 2, lengths) + deviation * noise(lengths.sum())
    x[-500] = 6
    assert onsets(gf.FieldDetector(0).fit(x[:6000]), x[6000:]) == [len(x) - 6500]


def test_a_counter_is_quiet_long_after_its_history_until_it_stops():
    use = np.random.default_rng(0).gamma(8, size=20_000)
    use[19_000:] = 0
    register = 1e6 + np.cumsum(use)
    (onset,) = onsets(gf.FieldDetector(0).fit(register[:3000]), register[16_000:])
    assert 3000 <= onset < 3030


@pytest.mark.parametrize("count", [1, 20, 100])
def test_many_channels_are_as_quiet_as_one_and_a_fault_in_one_shows(count):
    x = noise((count, 1600))
    x[count // 2, 1400] += 14
    (event,) = gf.FieldDetector(0).fit(x[:, :800]).find(x[:, 800:])
    assert (event.peak, event.channel) == (600, count // 2)


def test_a_slight_incident_in_all_channels_is_an_alarm():
    x = noise((20, 2000))
    x[:, 1500:1520] *= 2.2
    assert not gf.FieldDetector(0).fit(x[0, :1000]).find(x[0, 1000:])
    (event,) = gf.FieldDetector(0).fit(x[:, :1000]).find(x[:, 1000:])
    assert 500 <= event.peak < 520


def office(days):
    times = pd.date_range("2024-01-01", periods=96 * days, freq="15min")
    daytime = np.clip(np.sin((times.hour + times.minute / 60 - 7) / 12 * np.pi), 0, None)
    busy = np.where(times.day_of_week < 5, 200, 40) * daytime
    return pd.DataFrame({"time": times, "calls": 30 + busy + 4 * noise(len(times))})


def test_a_weekday_that_is_like_a_weekend_is_an_alarm_from_the_first_day_on():
    table = office(63)
    detector = gf.FieldDetector(0).fit(table[: 96 * 35])
    assert not detector.find(table[96 * 51 :])
    thursday = slice(96 * 52, 96 * 53)
    table.iloc[thursday, 1] = table.calls[96 * 47 : 96 * 48].to_numpy()
    worst = detector.find(table[96 * 51 :])[0]
    assert worst.start_time.astype("datetime64[D]") == np.datetime64("2024-02-22")
    assert worst.expected > worst.value + 10


def test_a_nightly_job_is_expected_and_missed():
    times = pd.date_range("2024-01-01", periods=288 * 20, freq="5min")
    table = pd.DataFrame({"time": times, "load": noise(len(times))})
    table.loc[24::288, "load"] += 40
    table.loc[288 * 17 + 24, "load"] = 0
    worst, *others = gf.FieldDetector(0).fit(table[: 288 * 12]).find(table[288 * 14 :])
    assert str(worst.peak_time).startswith("2024-01-18T02:00")
    assert worst.expected == pytest.approx(40, abs=5)
    assert not others


@pytest.mark.parametrize("step", [0, 15, 40])
def test_a_daily_cycle_with_a_nightly_step_neither_hides_an_incident_nor_repeats_it(step):
    times = pd.date_range("2024-01-01", periods=288 * 20, freq="5min")
    daytime = np.sin(np.pi * np.arange(len(times)) / 288) ** 2
    table = pd.DataFrame({"time": times, "load": 12 * daytime + noise(len(times))})
    table.loc[times.hour == 3, "load"] += step
    table.loc[4200:4202, "load"] += 14
    table.loc[5000:, "load"] -= 12
    live = gf.FieldDetector(0).fit(table[:4032]).stream()
    assert [4032 + alarm.start for alarm in live.find(table[4032:])] == [4200, 5000]


def office_hours(days):
    times = pd.date_range("2024-01-01", periods=288 * days, freq="5min")
    is_open = (times.hour >= 8) & (times.hour < 17) & (times.dayofweek < 5)
    return pd.DataFrame({"time": times, "load": 20 * is_open + noise(len(times))})


@pytest.mark.parametrize("weeks", [2, 3])
def test_office_hours_are_quiet_at_the_weekend_and_hide_no_spike(weeks):
    table = office_hours(7 * weeks + 9)
    start = 288 * 7 * weeks
    table.loc[start + 450, "load"] += 14
    live = gf.FieldDetector(0).fit(table[:start]).stream()
    assert [alarm.start for alarm in live.find(table[start:])] == [450]


@pytest.mark.parametrize("weeks", [2, 3])
def test_an_outage_in_office_hours_is_an_alarm_though_it_looks_like_closing(weeks):
    table = office_hours(7 * weeks + 4)
    start = 288 * 7 * weeks
    table.loc[start + 700 : start + 759, "load"] -= 20
    live = gf.FieldDetector(0).fit(table[:start]).stream()
    (alarm,) = live.find(table[start:])
    assert 700 <= alarm.start < 716


def test_a_sensor_that_sticks_is_not_reported_at_every_step_that_it_misses():
    table = office_hours(31)
    start = 288 * 21
    table.loc[start + 400 :, "load"] = table.load[start + 400]
    first, *later = gf.FieldDetector(0).fit(table[:start]).stream().find(table[start:])
    assert 400 <= first.start < 432
    assert len(later) <= 2


@pytest.mark.parametrize("step", [20, -20])
def test_a_step_on_a_trend_does_not_come_back_a_day_later(step):
    times = pd.date_range("2024-01-01", periods=288 * 30, freq="5min")
    rows = np.arange(len(times))
    load = 0.02 * rows + 5 * np.sin(2 * np.pi * rows / 288) + noise(len(rows))
    table = pd.DataFrame({"time": times, "load": load + step * (rows >= 6448)})
    live = gf.FieldDetector(0).fit(table[:6048]).stream()
    assert [alarm.start for alarm in live.find(table[6048:])] == [400]


def test_the_threshold_chooses_the_alarms(steady):
    x = 30 + noise(2000, 1)
    x[[500, 1500]] += [9, 5000]
    high, low = steady.find(x)
    assert [event.peak for event in steady.find(x, threshold=low.score + 0.1)] == [high.peak]
    assert len(steady.find(x, threshold=0.3)) > 2
    for threshold in 0, -1, np.nan, np.inf:
        with pytest.raises(ValueError, match="threshold must be a positive number"):
            steady.find(x, threshold=threshold)


def test_a_fault_that_shows_slowly_passes_a_higher_threshold_live(steady):
    x = 30 + noise(1000, 1)
    x[500:600] = 30
    (alarm,) = steady.stream().find(x, threshold=1.5)
    assert 500 < alarm.peak < 540
    assert len(onsets(steady, x)) == 1


@pytest.fixture
def paged():
    """Three incidents: one found after two samples, one found just after it, and one missed."""
    table = pd.DataFrame({"time": pd.date_range("2024", periods=2000, freq="min"), "page": 0})
    table["value"] = 30 + noise(2000, 1)
    table.loc[[302, 708, 1700], "value"] += [900, 900, 10]
    for start in 300, 700, 1100:
        table.loc[start : start + 4, "page"] = 1
    return table


def test_a_backtest_counts_what_was_caught_and_what_was_false(steady, paged):
    result = steady.evaluate(paged, "page")
    assert result == (2 / 3, 1 / (2000 - 45), 1, 5, 3)
    assert steady.evaluate(paged, "page", threshold=2)[:3] == (2 / 3, 0, 0)
    assert np.isnan(steady.evaluate(paged, "page", threshold=99).delay)


def test_labels_may_be_rows_or_intervals(steady, paged):
    expected = steady.evaluate(paged, "page")
    bare = paged.drop(columns="page")
    starts = paged.time[[300, 700, 1100]]
    intervals = pd.DataFrame({"start": starts, "end": starts + pd.Timedelta("4min")})
    assert steady.evaluate(bare, intervals) == expected
    assert steady.evaluate(bare, intervals.assign(label=["disk", "disk", "network"])) == expected
    assert steady.evaluate(bare[::-1], paged.page[::-1] > 0) == expected
    assert steady.evaluate(paged.value.to_numpy(), paged.page.tolist()) == expected
    assert steady.evaluate([bare, bare], [paged.page] * 2).n_incidents == 6
    with pytest.raises(ValueError, match="nothing says which are incidents"):
        steady.evaluate(bare, np.where(paged.page, "down", "up"))
    with pytest.raises(ValueError, match=r"1,?999"):
        steady.evaluate(bare, paged.page[1:].to_numpy())
