"""`gramfield detect`: the events in a file, or alarms from a pipe as they happen."""

import json
import shlex
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

import gramfield as gf

from .._anomalies.events import Event
from .._base import checks
from .._base.errors import InputError, option
from .._io.spreadsheet import spreadsheet_text
from .._signals.live_clock import ClockRules, Piece, unbroken_pieces
from .._tables.live import Chunk
from . import _reading
from ._dead_sensors import GapWatcher
from ._figures import FigureFile
from ._printing import note, plain_times, print_rows

#: An alarm is over once the score has been low for this many samples in a row. Without that wait,
#: a score that hovers around 1 would raise one alarm after another.
_SAMPLES_TO_CLEAR = 64

#: A pipe's layout and pace are judged from this many rows, so no alarm comes before them.
_FIRST_ROWS = 10


def run(arguments: Namespace) -> None:
    """Print events or alarms."""
    if _reading.is_live(arguments.input):
        _watch(arguments)
    else:
        _list_events(arguments)


def fit_detector(paths: list[str], arguments: Namespace) -> Any:
    """Return a detector of what is unlike some normal recordings."""
    recordings = _reading.read_recordings(paths, arguments, **_reading.unused_labels(arguments))
    return _new_detector(arguments).fit(recordings, max_gap=arguments.max_gap)


def _new_detector(arguments: Namespace) -> Any:
    return gf.FieldDetector(random_state=arguments.seed, n_jobs=arguments.n_jobs)


def _given_detector(arguments: Namespace) -> Any:
    """Return the detector that --normal or --model gives, or None."""
    if arguments.normal:
        return fit_detector(arguments.normal, arguments)
    if arguments.model is None:
        return None
    detector = gf.load(arguments.model)
    if not isinstance(detector, gf.FieldDetector):
        raise InputError(
            f"{arguments.model} holds a {type(detector).__name__}, not a detector; make one with "
            f"gramfield fit NORMAL_FILE MODEL {option('task', 'detect')}"
        )
    return detector.set_params(n_jobs=arguments.n_jobs)


def _reading_changes(detector: Any, arguments: Namespace) -> dict[str, Any]:
    return _reading.unused_labels(arguments) | _reading.channels_of(detector, arguments)


def _list_events(arguments: Namespace) -> None:
    if arguments.top is not None:
        checks.count("top", arguments.top)
    figure = None
    if arguments.figure:
        inputs = [arguments.input, *(arguments.normal or [])]
        _reading.refuse_output_among(inputs, arguments.figure)
        figure = FigureFile(arguments.figure, arguments.overwrite)
    detector = _given_detector(arguments)
    changes = _reading_changes(detector, arguments)
    recordings = _reading.read_recordings([arguments.input], arguments, **changes)
    if detector is None:
        detector = _new_detector(arguments)
        detector._fit_suspect(recordings, max_gap=arguments.max_gap)
    else:
        recordings = [_reading.with_channels_of(detector, each) for each in recordings]

    for recording in recordings:
        rows = np.arange(recording.values.shape[1])
        times = rows if recording.times is None else recording.times
        GapWatcher(detector, recording.id).take(recording.values, times)

    # In a list, a recording without an id would be given its position as one.
    source = recordings if len(recordings) > 1 else recordings[0]
    options = {"k": arguments.top, "max_gap": arguments.max_gap}
    events = [_describe(event) for event in detector.find(source, **options)]
    if arguments.json:
        print(json.dumps(events))
    elif events:
        print_rows([events[0].keys(), *map(_cells, events)])
    if not events:
        note(f"no alarms; {option('top', 3)} lists the oddest stretches all the same")
    if figure is not None:
        figure.save(gf.plot.anomalies(detector, source, **options))
        note(f"the figure is in {shlex.quote(arguments.figure)}")


def _describe(event: Event) -> dict[str, Any]:
    entry = {} if event.recording is None else {"id": event.recording}
    if event.start_time is not None:
        times = np.array([event.start_time, event.stop_time, event.peak_time])
        entry |= zip(("start_time", "stop_time", "peak_time"), plain_times(times), strict=True)
    entry |= {name: getattr(event, name) for name in ("start", "stop", "peak", "score", "channel")}
    return entry


def _cells(entry: dict[str, Any]) -> list[str]:
    rounded = entry | {"score": f"{entry['score']:.2f}"}
    return [spreadsheet_text(value) for value in rounded.values()]


def _watch(arguments: Namespace) -> None:
    _reading.refuse_given(arguments, ["top", "figure"], "is for a file, not a pipe")
    detector = _given_detector(arguments)
    if detector is None:
        raise InputError(
            f"a live signal is judged against a normal one; pass {option('normal', 'FILE')}, or a "
            f"saved detector with {option('model', 'MODEL')}",
            option="normal",
        )
    changes = _reading_changes(detector, arguments)
    chunks = _reading.read_pipe(arguments.input, _FIRST_ROWS, arguments, **changes)
    chunks = _with_rate_checked(chunks, detector)
    watchers: dict[Any, _Watcher] = {}
    for piece in unbroken_pieces(chunks, ClockRules(_FIRST_ROWS, arguments.max_gap)):
        _reading.check_channel_count(detector, len(piece.values))
        if piece.starts_stretch:
            watchers[piece.id] = _Watcher(detector, piece.id)
        for alarm in watchers[piece.id].take(piece):
            if arguments.json:
                print(json.dumps(alarm), flush=True)
            else:
                print_rows([_cells(alarm)])


def _with_rate_checked(chunks: Iterator[Chunk], detector: Any) -> Iterator[Chunk]:
    """Pass the chunks on. The first has the rows that were awaited, so it shows the rate."""
    for number, chunk in enumerate(chunks):
        if number == 0:
            detector._warn_of_other_rate(chunk.times, chunk.unit)
        yield chunk


class _Watcher:
    """Follows one unbroken stretch, and reports each alarm at the sample that raises it."""

    def __init__(self, detector: Any, id: Any) -> None:
        self._stream = detector.stream()
        self._gaps = GapWatcher(detector, id)
        self._low_samples = _SAMPLES_TO_CLEAR

    def take(self, piece: Piece) -> Iterator[dict[str, Any]]:
        self._gaps.take(piece.values, piece.times)
        # Samples go in one at a time, since the stream knows only the latest one's channel.
        for position, sample in enumerate(piece.values.T):
            if piece.skipped is not None:
                for _ in range(piece.skipped[position]):
                    self._stream.push(np.full(len(sample), np.nan))
            score = self._stream.push(sample)
            if score <= 1:
                self._low_samples += 1
                continue
            if self._low_samples >= _SAMPLES_TO_CLEAR:
                alarm = {} if piece.id is None else {"id": piece.id}
                alarm["time"] = plain_times(piece.times[position : position + 1])[0]
                yield alarm | {"score": score, "channel": self._stream.channel}
            self._low_samples = 0
