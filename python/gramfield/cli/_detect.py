"""`gramfield detect`, and the detector's part in `fit` and `evaluate`."""

import json
import math
import shlex
from argparse import Namespace
from typing import Any

import numpy as np

import gramfield as gf

from .._base import checks
from .._base.errors import InputError, option, warn_caller
from .._tables.recordings import Recording
from . import _reading
from ._printing import FigureFile, note, plain_times, print_report, print_rows, quoted

#: A pipe's layout is judged from this many rows, so no alarm comes before them.
_FIRST_ROWS = 10

#: A channel is dead after this many missing samples in a row. Briefer dropouts pass unremarked.
_DEAD_SAMPLES = 64


def run(arguments: Namespace) -> None:
    """Print a file's events, or a pipe's alarms as they happen."""
    _check_threshold(arguments.threshold)
    if _reading.is_live(arguments.input):
        _watch(arguments)
    else:
        _list_events(arguments)


def fit_detector(paths: list[str], arguments: Namespace) -> Any:
    """Return a detector of what is unlike some normal recordings."""
    recordings = _reading.read_recordings(paths, arguments, **_reading.unused_labels(arguments))
    return _new_detector(arguments).fit(recordings, max_gap=arguments.max_gap)


def evaluate(arguments: Namespace) -> None:
    """Replay labelled recordings, and print how live alarms would have met their incidents."""
    threshold = 1.0 if arguments.threshold is None else arguments.threshold
    _check_threshold(threshold)
    saved = None if arguments.model == "field" else arguments.model
    if saved and arguments.normal:
        raise InputError(f"pass either {option('normal')} or {option('model')}", option="normal")
    figure = _figure_file(arguments, _reading.inputs_of(arguments))
    # The labels belong to the replay. The normal files need not have any.
    detector = _given_detector(saved, Namespace(**vars(arguments) | {"label": "auto"}))
    changes = _reading.channels_of(detector, arguments)
    recordings = _reading.read_recordings(arguments.inputs, arguments, **changes)
    if any(recording.labels is None for recording in recordings):
        raise InputError(
            f"{arguments.inputs[0]} has no labels; pass {option('label', 'COLUMN')}, or a file "
            "with the start and the end of each incident in its place",
            option="label",
        )
    if detector is None:
        halves = [_halves(recording) for recording in recordings]
        detector = _new_detector(arguments)
        detector.fit([earlier for earlier, _ in halves], max_gap=arguments.max_gap)
        recordings = [later for _, later in halves]
        note(f"fitted on the first half, since there is no {option('normal')}; replayed the second")
    recordings = [_reading.with_channels_of(detector, recording) for recording in recordings]
    labels = [recording.labels for recording in recordings]
    options = {"threshold": threshold, "max_gap": arguments.max_gap}
    result = detector.evaluate(recordings, labels, **options)
    if figure is not None:
        source, known = (recordings, labels) if len(labels) > 1 else (recordings[0], labels[0])
        figure.save(gf.plot.anomalies(detector, source, labels=known, **options))
        note(f"the figure is in {shlex.quote(arguments.figure)}")
    figures = {
        name: None if math.isnan(value) else value for name, value in result._asdict().items()
    }
    report = {"threshold": threshold, "incidents": figures.pop("n_incidents")} | figures
    print_report(report, arguments.json)


def _halves(recording: Recording) -> tuple[Recording, Recording]:
    middle = recording.values.shape[1] // 2
    later = _reading.some_rows(recording, slice(middle, None))
    labels = None if recording.labels is None else recording.labels[middle:]
    return _reading.some_rows(recording, slice(middle)), later._replace(labels=labels)


def _check_threshold(threshold: float) -> None:
    """Refuse it before the work, and before a pipe's first rows have come."""
    if not 0 < threshold < math.inf:
        raise checks.refusal("threshold", f"must be a positive number, got {threshold}")


def _new_detector(arguments: Namespace) -> Any:
    return gf.FieldDetector(random_state=arguments.seed, n_jobs=arguments.n_jobs)


def _given_detector(saved: str | None, arguments: Namespace) -> Any:
    """Return the detector that --normal or --model gives, or None."""
    if arguments.normal:
        return fit_detector(arguments.normal, arguments)
    if saved is None:
        return None
    detector = gf.load(saved)
    if not isinstance(detector, gf.FieldDetector):
        raise InputError(
            f"{saved} holds a {type(detector).__name__}, not a detector; make one with "
            f"gramfield fit NORMAL_FILE MODEL {option('task', 'detect')}"
        )
    return detector.set_params(n_jobs=arguments.n_jobs)


def _reading_changes(detector: Any, arguments: Namespace) -> dict[str, Any]:
    return _reading.unused_labels(arguments) | _reading.channels_of(detector, arguments)


def _figure_file(arguments: Namespace, inputs: list[str]) -> FigureFile | None:
    if not arguments.figure:
        return None
    others = [*(arguments.normal or []), *([arguments.model] if arguments.model else [])]
    _reading.refuse_output_among([*inputs, *others], arguments.figure)
    return FigureFile(arguments.figure, arguments.overwrite)


def _list_events(arguments: Namespace) -> None:
    if arguments.top is not None:
        checks.count("top", arguments.top)
    figure = _figure_file(arguments, [arguments.input])
    detector = _given_detector(arguments.model, arguments)
    changes = _reading_changes(detector, arguments)
    recordings = _reading.read_recordings([arguments.input], arguments, **changes)
    if detector is None:
        detector = _new_detector(arguments)
        detector.fit_scores(recordings, max_gap=arguments.max_gap)
    recordings = [_reading.with_channels_of(detector, recording) for recording in recordings]
    for recording in recordings:
        _DeadSensors().follow(recording)

    # In a list, a recording without an id would be given its position as one.
    source = recordings if len(recordings) > 1 else recordings[0]
    options = {"k": arguments.top, "threshold": arguments.threshold, "max_gap": arguments.max_gap}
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


def _describe(event: Any) -> dict[str, Any]:
    entry = {} if event.recording is None else {"id": event.recording}
    if event.start_time is not None:
        times = np.array([event.start_time, event.stop_time, event.peak_time])
        entry |= zip(("start_time", "stop_time", "peak_time"), plain_times(times), strict=True)
    return entry | {"start": event.start, "stop": event.stop, "peak": event.peak} | _verdict(event)


def _verdict(event: Any) -> dict[str, Any]:
    # The forecast's last digits mean nothing, and JSON has no word for one that overflowed.
    expected = float(f"{event.expected:.10g}") if math.isfinite(event.expected) else None
    return {
        "score": event.score,
        "channel": event.channel,
        "value": event.value,
        "expected": expected,
    }


def _cells(entry: dict[str, Any]) -> list[Any]:
    return list((entry | {"score": f"{entry['score']:.2f}"}).values())


def _watch(arguments: Namespace) -> None:
    _reading.refuse_given(arguments, ["top", "figure"], "is for a file, not a pipe")
    detector = _given_detector(arguments.model, arguments)
    if detector is None:
        raise InputError(
            f"a live signal is judged against a normal one; pass {option('normal', 'FILE')}, or a "
            f"saved detector with {option('model', 'MODEL')}",
            option="normal",
        )
    changes = _reading_changes(detector, arguments)
    followers: dict[Any, tuple[Any, _DeadSensors]] = {}
    for arrival in _reading.read_pipe(arguments.input, _FIRST_ROWS, arguments, **changes):
        rows = _reading.with_channels_of(detector, arrival)
        if rows.id not in followers:
            followers[rows.id] = detector.stream(arguments.max_gap), _DeadSensors()
        stream, dead_sensors = followers[rows.id]
        dead_sensors.follow(rows)
        for event in stream.find(rows, threshold=arguments.threshold):
            alarm = {} if rows.id is None else {"id": rows.id}
            time = event.peak if event.peak_time is None else event.peak_time
            alarm |= {"time": plain_times(np.array([time]))[0]} | _verdict(event)
            if arguments.json:
                print(json.dumps(alarm), flush=True)
            else:
                print_rows([_cells(alarm)])


class _DeadSensors:
    """Warns when a channel of one recording dies, because a gap never raises an alarm."""

    def __init__(self) -> None:
        self._n_seen = 0
        #: The last sample at which each channel had a value.
        self._last_known: dict[int, int] = {}

    def follow(self, rows: Recording) -> None:
        """Take the recording's next rows."""
        samples = self._n_seen + np.arange(rows.values.shape[1])
        self._n_seen += len(samples)
        for channel, values in enumerate(rows.values):
            earlier = self._last_known.get(channel, -1)
            last_known = np.maximum.accumulate(np.where(np.isnan(values), earlier, samples))
            self._last_known[channel] = last_known.max(initial=earlier)
            times = samples if rows.times is None else rows.times
            deaths = times[samples - last_known == _DEAD_SAMPLES]
            if len(deaths):
                name = channel if rows.channels is None else quoted(rows.channels[channel])
                place = "" if rows.id is None else f" in recording {quoted(rows.id)}"
                warn_caller(
                    f"channel {name} has had no values for {_DEAD_SAMPLES} samples at "
                    f"{plain_times(deaths[:1])[0]}{place}; it can raise no alarm while they are "
                    "missing"
                )
