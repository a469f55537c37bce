"""Each kind of fault is noticed where it is, and clean signal is left alone."""

import gramfield as gf
import numpy as np
import pytest

TRAIN, TEST = 4000, 4000
FAULT = slice(2000, 2150)


def wave(length, seed, period=50.0):
    phase = 2 * np.pi * np.arange(length) / period
    noise = np.random.default_rng(seed).normal(0, 0.05, length)
    return np.sin(phase) + 0.4 * np.sin(2 * phase + 1) + noise


def red_noise(length, seed):
    steps = np.random.default_rng(seed).normal(size=length + 100)
    return np.convolve(steps, 0.9 ** np.arange(60))[100 : length + 100]


def reversed_in_time(x):
    x[FAULT] = x[FAULT][::-1].copy()


def faster(x):
    x[FAULT] = wave(150, 9, period=25.0)


def rougher(x):
    x[FAULT] += np.random.default_rng(9).normal(0, 4 * np.diff(x, 2).std(), 150)


def smoother(x):
    x[FAULT] = np.convolve(x, np.ones(7) / 7, "same")[FAULT]


def raised(x):
    x[FAULT] += 6 * x.std()


def louder(x):
    x[FAULT] *= 4


def stuck(x):
    x[FAULT] = x[FAULT.start]


def spike(x):
    x[FAULT.start + 75] += 12 * x.std()


ANY_SIGNAL = [rougher, smoother, raised, louder, stuck, spike]


@pytest.fixture(scope="module")
def detectors():
    return {make: gf.FieldDetector(0).fit(make(TRAIN, 0)) for make in (wave, red_noise)}


def is_at_fault(event):
    return FAULT.start - 40 <= event.peak < FAULT.stop + 40


@pytest.mark.parametrize(
    ("make", "fault"),
    [(wave, fault) for fault in [reversed_in_time, faster, *ANY_SIGNAL]]
    + [(red_noise, fault) for fault in ANY_SIGNAL],
)
def test_a_fault_is_the_worst_event_and_an_alarm(detectors, make, fault):
    x = make(TEST, 1)
    fault(x)
    worst = detectors[make].find(x)[0]
    scores = detectors[make].anomaly_scores(x)
    assert is_at_fault(worst)
    assert worst.start <= worst.peak < worst.stop
    assert FAULT.start - 120 < worst.start <= FAULT.start + 75 < worst.stop < FAULT.stop + 160
    assert worst.score == scores.max() == scores[worst.peak] > 1
    assert np.mean(np.r_[scores[:1400], scores[2750:]] > 1) < 0.01


@pytest.mark.parametrize("make", [wave, red_noise])
@pytest.mark.parametrize("causal", [False, True])
def test_clean_signal_rarely_raises_an_alarm(detectors, make, causal):
    assert np.mean(detectors[make].anomaly_scores(make(20_000, 2), causal) > 1) < 0.01


def test_a_level_between_two_normal_ones_is_an_alarm():
    random = np.random.default_rng(0)
    x = np.repeat(np.arange(80) % 2, random.integers(60, 200, 80)) + 0.0
    x[8000:8400] = 0.5
    x += random.normal(0, 0.02, len(x))
    scores = gf.FieldDetector(0).fit(x[:6000]).anomaly_scores(x[6000:])
    assert scores[1990:2010].max() > 1
    assert max(scores[:1800].max(), scores[2600:].max()) < 1


def related_channels(length, seed):
    drive = red_noise(length + 4, seed)
    other = red_noise(length, seed + 100)
    channels = np.array([red_noise(length, seed + 200), drive[4:], drive[:-4] + other, other])
    return channels + np.random.default_rng(seed).normal(0, 0.1, channels.shape)


def test_channels_that_stop_agreeing_are_an_alarm():
    x = related_channels(TEST, 1)
    # A stretch of the same channel from another time, joined smoothly, is normal by itself.
    blend = np.zeros(TEST)
    blend[1900:2250] = np.minimum(1, 3 * np.hanning(350))
    x[2] = np.sqrt(1 - blend) * x[2] + np.sqrt(blend) * related_channels(TEST, 2)[2]
    normal = related_channels(TRAIN, 0)

    alone = gf.FieldDetector(0).fit(normal[2]).anomaly_scores(x[2])
    assert alone[1900:2250].max() < 1
    detector = gf.FieldDetector(0).fit(normal)
    (event,) = detector.find(x)
    assert event.channel in (2, 3)  # Each is as well predicted by the other.
    assert 1900 <= event.start < 1950 < 2200 < event.stop < 2300
    assert np.mean(detector.anomaly_scores(related_channels(TEST, 3)) > 1) < 0.01


def test_a_sine_and_cosine_that_slip_apart_are_an_alarm():
    time = np.arange(TRAIN + TEST)
    slip = np.pi * np.clip((time - TRAIN - 1000) / 1500, 0, 1)
    x = np.array([np.sin(time / 8), np.cos(time / 8 + slip)])
    x += np.random.default_rng(0).normal(0, 0.05, x.shape)
    scores = gf.FieldDetector(0).fit(x[:, :TRAIN]).anomaly_scores(x[:, TRAIN:])
    assert scores[:900].max() < 1 < scores[1000:1500].max()


@pytest.mark.parametrize("channel", range(4))
@pytest.mark.parametrize("fault", [spike, stuck])
def test_the_faulty_channel_is_blamed(channel, fault):
    detector = gf.FieldDetector(0).fit(related_channels(1500, 0))
    x = related_channels(3000, 1)
    fault(x[channel])
    assert detector.find(x)[0].channel == channel


def test_events_come_worst_first_and_hug_their_faults(detectors):
    x = wave(9000, 1)
    x[[1500, 4500, 7500]] += [10, 1000, 100]
    events = detectors[wave].find(x)
    assert [round(event.peak, -2) for event in events] == [4500, 7500, 1500]
    for event in events:
        assert event.start <= round(event.peak, -2) < event.stop < event.start + 100

    assert detectors[wave].find(x, k=2) == events[:2]
    more = detectors[wave].find(x, k=6)
    assert more[:3] == events
    assert 1 >= more[3].score >= more[4].score >= more[5].score > 0
    spans = sorted((event.start, event.stop) for event in more)
    assert np.all(np.diff(np.ravel(spans)) >= 0)


@pytest.mark.parametrize("fault", [reversed_in_time, faster, *ANY_SIGNAL])
def test_fit_scores_needs_no_clean_stretch(fault):
    x = wave(6000, 1)
    fault(x)
    detector = gf.FieldDetector(0)
    scores = detector.fit_scores(x)
    worst = detector.find(x)[0]
    assert is_at_fault(worst)
    assert worst.score == scores.max() > 1
    assert np.mean(scores[3000:] > 1) < 0.01


def test_fit_scores_finds_several_faults_in_a_long_recording():
    x = wave(150_000, 1)
    x[20_000:20_100] = x[20_000]
    x[71_000:71_100] *= 3
    x[133_000] += 8
    detector = gf.FieldDetector(0)
    scores = detector.fit_scores(x)
    assert sorted(round(event.peak, -3) for event in detector.find(x, 3)) == [20e3, 71e3, 133e3]
    assert all(scores[start : start + 100].max() > 1 for start in (20_000, 71_000, 133_000))
    assert np.mean(scores > 1) < 0.02


def test_a_glitch_among_the_normal_samples_does_not_blind_the_detector():
    normal = wave(TRAIN, 0)
    normal[1234] = 1e12
    detector = gf.FieldDetector(0).fit(normal)
    for fault in (stuck, raised, spike, faster):
        x = wave(TEST, 1)
        fault(x)
        assert is_at_fault(detector.find(x)[0])


def test_partial_fit_adds_what_is_normal_and_keeps_the_rest():
    detector = gf.FieldDetector(0).fit(wave(TRAIN, 0))
    other = 3 + wave(TEST, 1, period=21.0)
    assert detector.find(other)[0].start < 32
    detector.partial_fit(3 + wave(TRAIN, 2, period=21.0))
    assert not detector.find(other)
    for seed in range(3):
        detector.partial_fit(3 + wave(50_000, 10 + seed, period=21.0))
    assert np.mean(detector.anomaly_scores(wave(TEST, 3)) > 1) < 0.01
    assert detector.n_samples_seen_ == 2 * TRAIN + 150_000


def cosine(phase):
    return np.cos(2 * np.pi * phase)


def pulse(phase):
    return 3.0 * (abs(phase - 0.25) < 0.03)


@pytest.mark.parametrize("length", [3000, 40_000])
@pytest.mark.parametrize(("period", "noise"), [(24, 0.05), (64, 0.05), (96, 0.01), (96, 0)])
@pytest.mark.parametrize("shape", [cosine, pulse])
def test_a_periodic_signal_is_normal_wherever_it_starts(shape, period, noise, length):
    times = np.arange(length + 1500)
    x = shape(times % period / period) + np.random.default_rng(0).normal(0, noise, len(times))
    x[length + 700 : length + 750] = np.nan
    detector = gf.FieldDetector(0).fit(x[:length])
    for offset in (1, 2, 5, 23):
        assert np.mean(detector.anomaly_scores(x[length + offset :]) > 1) < 0.01


@pytest.mark.parametrize("period", [20, 100])
def test_a_gap_on_an_edge_raises_no_alarm_and_hides_no_spike(period):
    random = np.random.default_rng(0)
    x = (np.arange(8000) % period < 0.3 * period) + random.normal(0, 0.02, 8000)
    detector = gf.FieldDetector(0).fit(x[:3000])
    x[random.random(len(x)) < 0.02] = np.nan
    assert np.mean(detector.anomaly_scores(x[3000:]) > 1) < 0.01
    x[5010:5012] = [np.nan, 4]
    assert abs(detector.find(x[3000:])[0].peak - 2011) < 100


@pytest.mark.parametrize("period", [17.13, 23.7, 37.31])
def test_a_sine_without_noise_raises_no_alarm(period):
    x = np.sin(2 * np.pi * np.arange(4000) / period)
    assert gf.FieldDetector(0).fit(x[:1000]).anomaly_scores(x[1000:]).max() < 1
