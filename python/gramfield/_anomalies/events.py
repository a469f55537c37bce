"""The events that a detector finds."""

from typing import Any, NamedTuple

from .. import _core
from .reading import Track


class Event(NamedTuple):
    """A stretch of high scores. `FieldDetector.find` returns a list of these.

    Attributes
    ----------
    start, stop : int
        The event is the samples `start:stop` of its recording, counted in order of time. It
        leaves out the flanks, over which only the wide scales have spread the oddity.
    peak : int
        The sample with the highest score.
    score : float
        That score. Over 1, the event is an alarm.
    channel : str or int
        The channel to blame: its name if it has one, and otherwise its position.
    start_time, stop_time, peak_time
        The times of the first, the last and the peak sample, or None if there is no clock.
    recording
        Which of several recordings: its id, its file, or its position in the list. Otherwise None.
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


def events_of(
    track: Track, assessment: _core.Assessment, wanted: int, names: tuple[str, ...] | None
) -> list[Event]:
    """Return the alarms of one track, and lesser events until there are `wanted`."""
    times = track.recording.times
    events = []
    for first, end, highest, score, channel in assessment.events(wanted).reshape(-1, 5).tolist():
        start = track.samples_before(int(first))
        stop = track.samples_before(int(end))
        if start == stop:  # The event lies wholly within a hole in the clock.
            continue
        peak = min(track.samples_before(int(highest)), stop - 1)
        blamed = int(channel) if names is None else names[int(channel)]
        event = Event(start, stop, peak, score, blamed, recording=track.recording.id)
        if times is not None:
            event = event._replace(
                start_time=times[start], stop_time=times[stop - 1], peak_time=times[peak]
            )
        events.append(event)
    return events
