"""Recordings as the core takes them, and its scores back in the caller's order."""

from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import to_floats
from .._base.errors import InputError, option
from .._base.limits import check_signal_channels
from .._base.types import Array
from .._estimators.names import require_same_names
from .._signals.sampling import USUAL_MAX_GAP, SkipCounter, as_span, as_ticks, find_pace
from .._tables.recordings import Recording, is_list, load_recordings

#: This many NaN stand between samples that did not follow one another. It is the longest lag in a
#: relation between channels, so that nothing reaches across.
BREAK = 32


class Track(NamedTuple):
    """One recording, with a break at each hole in its clock and NaN for each skipped row."""

    recording: Recording
    #: (channels, time) in double precision, with the breaks.
    values: Array
    #: The column of `values` for each sample, or None if there are no breaks.
    columns: Array | None

    def at_samples(self, scores: Array) -> Array:
        """Return the scores of the recording's own samples, from one for each column."""
        return scores if self.columns is None else scores[self.columns]

    def samples_before(self, column: int) -> int:
        """Return the number of samples that lie before a column."""
        return column if self.columns is None else int(np.searchsorted(self.columns, column))


class Reading(NamedTuple):
    """All the recordings that one call was given."""

    #: The tracks of each array, frame or file. A table with ids has several.
    sources: list[list[Track]]
    is_list: bool

    @property
    def tracks(self) -> list[Track]:
        """Every track."""
        return [track for source in self.sources for track in source]

    @property
    def channel_names(self) -> tuple[str, ...] | None:
        """The names of the channels, if they have any."""
        return self.sources[0][0].recording.channels

    def arrange(self, scores: list[Array]) -> Array | list[Array]:
        """Return the tracks' scores as one array for each source, in the order of its rows."""
        remaining = iter(scores)
        arranged = []
        for source in self.sources:
            joined = np.concatenate([track.at_samples(next(remaining)) for track in source])
            rows = [track.recording.rows for track in source if track.recording.rows is not None]
            if rows:
                joined = joined[np.argsort(np.concatenate(rows), kind="stable")]
            arranged.append(joined)
        return arranged if self.is_list else arranged[0]


class Channels(NamedTuple):
    """The channels that a detector was fitted on."""

    number: int
    names: tuple[str, ...] | None


def read(source: Any, options: dict[str, Any], fitted: Channels | None = None) -> Reading:
    """Return the recordings in whatever `windows` takes, with the `fitted` channels if given."""
    options = {"label": None} | options
    max_gap = options.pop("max_gap", None)
    usual_columns = None if fitted is None else fitted.names
    parts = load_recordings(source, usual_columns=usual_columns, **options)
    sources = [[_as_track(one, fitted, max_gap) for one in part.split()] for part in parts]
    return Reading(sources, len(parts) > 1 or is_list(source))


def join(stretches: list[Array]) -> tuple[Array, list[int]]:
    """Return arrays of shape (channels, time) with breaks between them, and where each starts."""
    steps = [stretch.shape[1] + BREAK for stretch in stretches]
    starts = np.cumsum([0, *steps]).tolist()
    if len(stretches) == 1:
        return np.ascontiguousarray(stretches[0]), [0]
    joined = np.full((len(stretches[0]), starts.pop() - BREAK), np.nan)
    for start, stretch in zip(starts, stretches, strict=True):
        joined[:, start : start + stretch.shape[1]] = stretch
    return joined, starts


def as_doubles(values: Array) -> Array:
    """Return (channels, time) in double precision and in C order, and refuse an infinity."""
    check_signal_channels(values.shape)
    doubles = np.require(to_floats(values), np.float64, ["C", "A"])
    is_infinite = np.isinf(doubles)
    if is_infinite.any():
        channel, position = map(int, np.unravel_index(is_infinite.argmax(), doubles.shape))
        advice = "values must be finite, or NaN for a gap"
        raise InputError.at_place("infinity", advice, channel=channel, position=position)
    return doubles


def _as_track(recording: Recording, fitted: Channels | None, max_gap: Any) -> Track:
    if fitted is not None:
        recording = _with_channels(recording, fitted)
    values = as_doubles(recording.values)
    missing = _count_missing(recording, max_gap)
    if not missing.any():
        return Track(recording, values, None)
    columns = np.append(0, np.cumsum(1 + missing))
    broken = np.full((len(values), columns[-1] + 1), np.nan)
    broken[:, columns] = values
    return Track(recording, broken, columns)


def _with_channels(recording: Recording, fitted: Channels) -> Recording:
    """Return the fitted channels: by name if both sides have names, and else by position."""
    names = recording.channels
    if names is not None and fitted.names is not None and names != fitted.names:
        if not set(fitted.names) <= set(names):
            require_same_names("channel", fitted.names, names)
        order = [names.index(name) for name in fitted.names]
        return recording._replace(values=recording.values[order], channels=fitted.names)
    count, length = recording.values.shape
    if count != fitted.number:
        message = f"the detector was fitted on {fitted.number} channels, but got {count}"
        if length == fitted.number:
            message += ". Time is the last axis of an array: pass its transpose"
        raise InputError(message)
    return recording


def _count_missing(recording: Recording, max_gap: Any) -> Array:
    """Return how many NaN belong within each step of the clock, if there is one."""
    span = as_span("max_gap", USUAL_MAX_GAP if max_gap is None else max_gap)
    if span.seconds is not None and recording.unit is None:
        message = f"{option('max_gap')} is a duration, but the recording has no clock in seconds"
        raise InputError(message, option="max_gap")
    if recording.times is None:
        return np.zeros(0, np.intp)
    pace = find_pace(recording.times, recording.unit, span)
    steps = np.diff(as_ticks(recording.times))
    missing = SkipCounter(pace.step).count(steps)
    missing[pace.holes - 1] = BREAK
    return missing
