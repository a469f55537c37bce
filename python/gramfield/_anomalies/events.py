"""The events that a detector finds, and how its alarms compare with known incidents."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import runs_of
from .._base.errors import InputError, option
from .._base.types import Array
from .tracks import Track

#: High scores that are at most this many samples apart are one alarm.
ALARM_GAP = 32

#: An alarm this many samples after an incident has ended still counts as that incident's.
_GRACE = 10


class Event(NamedTuple):
    """A stretch of high scores. `FieldDetector.find` returns a list of these.

    Attributes
    ----------
    start, stop : int
        The event is the samples `start:stop` of its recording, counted in order of time.
    peak : int
        The sample with the highest score.
    score : float
        That score. Over the threshold, the event is an alarm.
    channel : str or int
        The channel to blame: its name if it has one, and otherwise its position.
    start_time, stop_time, peak_time
        The times of the first, the last and the peak sample, or None if there is no clock.
    recording
        Which of several recordings: its id, its file, or its position in the list. Otherwise None.
    value, expected : float
        That channel's value at the peak, and the value that was expected, in its own units. They
        can be close if the event is an odd shape, such as a sensor that sticks.
    """

    start: int
    stop: int
    peak: int
    score: float
    channel: str | int
    start_time: Any = None
    stop_time: Any = None
    peak_time: Any = None
    recording: Any = None
    value: float = np.nan
    expected: float = np.nan


class Backtest(NamedTuple):
    """How live alarms would have met known incidents. `FieldDetector.evaluate` returns one.

    An incident is a run of labelled samples. It takes in the ten samples after it, so that a
    slightly late alarm catches it and is not false.

    Attributes
    ----------
    caught : float
        The share of the incidents that raised an alarm. It is NaN if there are none.
    false_share : float
        The share of the other samples that were in alarm.
    false_alarms : int
        The number of alarms that touched no incident.
    delay : float
        The median number of samples from the start of a caught incident to its alarm, or NaN.
    n_incidents : int
        The number of incidents.
    """

    caught: float
    false_share: float
    false_alarms: int
    delay: float
    n_incidents: int


def check_threshold(threshold: Any) -> float:
    """Check the option `threshold`."""
    checked = checks.real("threshold", threshold)
    if not 0 < checked < np.inf:
        raise checks.refusal("threshold", f"must be a positive number, got {threshold!r}")
    return checked


class Findings:
    """What the core reported of one track, sample by sample."""

    def __init__(self, track: Track, report: _core.Report) -> None:
        self.track = track
        self._report = report
        self.scores = report.scores()[track.columns]

    def band(self, signal: int) -> Array:
        """Return (samples, 2): what a signal expected of its channel, and the margin around it.

        The first signals are the channels themselves. The rest are relations between them.
        """
        return self._report.band(signal).reshape(-1, 2)[self.track.columns]

    def signals_at(self, samples: Any) -> Array:
        """Return the signal that gave the score of each of some samples."""
        return self._report.signals()[self.track.columns][samples]

    def events(self, threshold: float, wanted: int) -> list[Event]:
        """Return the alarms, and lesser events until there are `wanted`, worst first."""
        spans = self.track.samples_before(self._report.events(threshold, wanted).reshape(-1, 3))
        return sorted(self.describe(spans), key=lambda event: -event.score)

    def describe(self, spans: Array) -> list[Event]:
        """Return the event for each row of start, stop and peak."""
        recording = self.track.recording
        peaks = spans[:, 2]
        channels = self._report.channels()[self.track.columns][peaks]
        signals = self.signals_at(peaks)
        expected = np.empty(len(spans))
        for signal in np.unique(signals).tolist():
            expected[signals == signal] = self.band(signal)[peaks[signals == signal], 0]
        events = []
        for number, (start, stop, peak) in enumerate(spans.tolist()):
            channel = int(channels[number])
            event = Event(
                start,
                stop,
                peak,
                float(self.scores[peak]),
                channel if recording.channels is None else recording.channels[channel],
                recording=recording.id,
                value=float(recording.values[channel, peak]),
                expected=float(expected[number]),
            )
            if recording.times is not None:
                first, last, worst = recording.times[[start, stop - 1, peak]]
                event = event._replace(start_time=first, stop_time=last, peak_time=worst)
            events.append(event)
        return events


def in_incident(labels: Array | None) -> Array:
    """Return whether each sample is labelled as part of an incident."""
    advice = "give 1 for each sample of an incident and 0 or nothing elsewhere, or a table of them"
    if labels is None:
        raise InputError(f"there are no labels; {advice}", option="label")
    try:
        return np.nan_to_num(labels.astype(np.float64)) != 0
    except (TypeError, ValueError):
        is_named = np.array([label is not None for label in labels.tolist()])
    if is_named.all():
        raise InputError(
            f"every sample has a word as its label, such as {labels[0]!r}, and nothing says which "
            f"are incidents; in {option('label')}, {advice}",
            option="label",
        )
    return is_named


def backtest(replays: Iterable[tuple[Array, Array]]) -> Backtest:
    """Compare alarms with incidents. Each recording gives both as one flag a sample."""
    delays = []
    n_incidents = false_alarms = n_false = n_clear = 0
    for is_alarm, is_incident in replays:
        is_clear = np.ones(len(is_alarm), bool)
        for start, stop in runs_of(is_incident):
            n_incidents += 1
            is_clear[start : stop + _GRACE] = False
            delays += np.flatnonzero(is_alarm[start : stop + _GRACE])[:1].tolist()
        n_clear += int(is_clear.sum())
        n_false += int(is_alarm[is_clear].sum())
        samples = np.flatnonzero(is_alarm)
        alarms = np.cumsum(np.diff(samples, prepend=-np.inf) > ALARM_GAP)
        false_alarms += len(np.setdiff1d(alarms, alarms[~is_clear[samples]]))
    return Backtest(
        caught=len(delays) / n_incidents if n_incidents else np.nan,
        false_share=n_false / n_clear if n_clear else 0.0,
        false_alarms=false_alarms,
        delay=float(np.median(delays)) if delays else np.nan,
        n_incidents=n_incidents,
    )
