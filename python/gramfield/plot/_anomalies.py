"""A detector's view of a recording."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import dates

from .._anomalies.detector import FieldDetector
from .._anomalies.events import Event
from .._anomalies.likeness import longest_whole_stretch, most_like
from .._anomalies.reading import Track
from .._base import checks
from .._base.types import Array
from ._axes import literal

_SIGNAL_COLOUR = "tab:blue"
_ALARM_COLOUR = "tab:red"
_LESSER_COLOUR = "tab:orange"
_NORMAL_COLOUR = "0.55"

#: The most channels that are drawn. Those that are blamed come first.
_MOST_CHANNELS = 6

#: The most events that are shaded, and the most that get their rank written over them.
_MOST_SHADED = 200
_MOST_NUMBERED = 9

#: Ranks that are closer together than this share of the time axis are written as one label.
_LABEL_WIDTH = 0.025

#: Past this, the scores' axis is logarithmic, or the alarm level would be lost at its foot.
_HIGHEST_LINEAR_SCORE = 8
_MOST_SCORE_TICKS = 5

#: The close-up is three times as long as the event, within these bounds in samples.
_CLOSE_UP = (64, 600)


def anomalies(
    detector: FieldDetector, recording: Any, k: int | None = None, axes: Any = None, **options: Any
) -> Array:
    """Draw a recording, its scores and events, and the worst beside the most alike normal stretch.

    Parameters
    ----------
    detector : FieldDetector
        A fitted detector. After `fit_scores` on this recording, the normal stretch comes from
        elsewhere in the recording.
    recording : array, frame, file or list
        As for `FieldDetector.find`. Of several recordings, the one with the worst event is drawn.
    k : int or None, default None
        The number of events to mark. None means the alarms.
    axes : three matplotlib axes or None, default None
        For the signal, the score and the close-up. None makes a new figure.
    **options
        The options of `windows` that choose columns and describe a file.

    Returns
    -------
    array of three matplotlib axes

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> x = np.sin(np.arange(6000) / 10) + np.random.default_rng(0).normal(0, 0.05, 6000)
    >>> x[5000:5040] *= -1
    >>> detector = gf.FieldDetector(random_state=0).fit(x[:3000])
    >>> signal, score, close_up = gf.plot.anomalies(detector, x[3000:])
    """
    wanted = 1 if k is None else checks.count("k", k)
    tracks = detector._read(recording, options).tracks
    found = [(track, _worst_first(detector._events(track, wanted))) for track in tracks]
    track, events = max(found, key=lambda pair: pair[1][0].score if pair[1] else 0)
    marked = [event for event in events if event.score > 1] if k is None else events[:k]
    names = detector._channels.names or track.recording.channels
    times = _time_axis(track)

    signal_ax, score_ax, close_ax = axes = _three_axes(axes)
    _draw_signal(signal_ax, track, times, _channels_to_draw(track, events, names), names)
    _draw_scores(score_ax, track, times, detector._scores(track, causal=False))
    _shade_events(signal_ax, times, marked)
    _shade_events(score_ax, times, marked)
    _write_ranks(score_ax, times, marked)
    signal_ax.set_title(_headline(track, events), loc="left")
    score_ax.set_xlabel("sample" if track.recording.times is None else "time")
    if events:
        _draw_close_up(close_ax, detector, track, events[0], names)
    else:
        close_ax.set_axis_off()
    return axes


def _worst_first(events: list[Event]) -> list[Event]:
    return sorted(events, key=lambda event: -event.score)


def _three_axes(axes: Any) -> Array:
    if axes is not None:
        if np.size(axes) != 3:
            raise ValueError(f"this figure needs 3 axes, got {np.size(axes)}")
        return np.array(axes, object).reshape(3)
    _, made = plt.subplots(3, figsize=(10, 7), layout="constrained", height_ratios=[3, 1.6, 2.2])
    made[0].sharex(made[1])
    made[0].tick_params(labelbottom=False)
    return made


def _time_axis(track: Track) -> Array:
    times = track.recording.times
    if times is None:
        return np.arange(track.recording.values.shape[1])
    if times.dtype.kind == "m":
        return times / np.timedelta64(1, "s")
    return times


def _position(event: Event, names: tuple[str, ...] | None) -> int:
    return int(event.channel) if names is None else names.index(str(event.channel))


def _label(channel: int, names: tuple[str, ...] | None) -> str:
    return f"channel {channel}" if names is None else literal(names[channel])


def _value_label(track: Track, channel: int, names: tuple[str, ...] | None) -> str:
    return "value" if names is None and len(track.values) == 1 else _label(channel, names)


def _channels_to_draw(
    track: Track, events: list[Event], names: tuple[str, ...] | None
) -> list[int]:
    blamed = [_position(event, names) for event in events]
    in_order_of_interest = list(dict.fromkeys([*blamed, *range(len(track.values))]))
    return sorted(in_order_of_interest[:_MOST_CHANNELS])


def _headline(track: Track, events: list[Event]) -> str:
    alarms = sum(event.score > 1 for event in events)
    headline = {0: "No alarms", 1: "1 alarm"}.get(alarms, f"{alarms:,} alarms")
    if track.recording.id is not None:
        headline += f" in recording {literal(track.recording.id)}"
    if len(track.values) > _MOST_CHANNELS:
        headline += f" ({_MOST_CHANNELS} of {len(track.values):,} channels shown)"
    return headline


def _draw_signal(
    ax: Any, track: Track, times: Array, channels: list[int], names: tuple[str, ...] | None
) -> None:
    """Draw one channel in its own units, or several in lanes of equal height."""
    lanes = [track.at_samples(track.values[channel]) for channel in channels]
    if len(lanes) == 1:
        ax.set_ylabel(_value_label(track, 0, names))
    else:
        lanes = [0.85 * (_to_unit_range(lane) - 0.5) - row for row, lane in enumerate(lanes)]
        ax.set_yticks(-np.arange(len(lanes)), [_label(channel, names) for channel in channels])
    for lane in lanes:
        ax.plot(*_broken_at_holes(track, times, lane), color=_SIGNAL_COLOUR, linewidth=0.6)
    ax.margins(x=0)


def _broken_at_holes(track: Track, times: Array, values: Array) -> tuple[Array, Array]:
    """Return a line with a NaN in each hole of the clock, so that nothing is drawn across it."""
    if track.columns is None:
        return times, values
    holes = 1 + np.flatnonzero(np.diff(track.columns) > 1)
    return np.insert(times, holes, times[holes]), np.insert(values, holes, np.nan)


def _to_unit_range(values: Array) -> Array:
    # Halves, because the range of two huge values of opposite signs would overflow.
    halves = values / 2
    low = np.fmin.reduce(halves, initial=np.inf)
    high = np.fmax.reduce(halves, initial=-np.inf)
    return (halves - low) / (high - low) if high > low else halves * 0 + 0.5


def _draw_scores(ax: Any, track: Track, times: Array, column_scores: Array) -> None:
    scores = track.at_samples(column_scores)
    ax.plot(*_broken_at_holes(track, times, scores), color="black", linewidth=0.8)
    ax.axhline(1, color=_ALARM_COLOUR, linestyle="--", linewidth=0.8)
    highest = scores.max(initial=1)
    top = 1.25 * highest
    if highest > _HIGHEST_LINEAR_SCORE:
        ax.set_yscale("symlog", linthresh=1)
        ax.yaxis.get_major_locator().set_params(numticks=_MOST_SCORE_TICKS)
        ax.yaxis.set_major_formatter("{x:g}")
        top = 2.5 * highest**1.25  # Room for the rank over the highest peak.
    ax.set(ylabel="score", ylim=(0, top))
    ax.margins(x=0)
    if times.dtype.kind == "M":
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))


def _colour(event: Event) -> str:
    return _ALARM_COLOUR if event.score > 1 else _LESSER_COLOUR


def _shade_events(ax: Any, times: Array, events: list[Event]) -> None:
    for event in events[:_MOST_SHADED]:
        ax.axvspan(times[event.start], times[event.stop - 1], color=_colour(event), alpha=0.15)


def _write_ranks(ax: Any, times: Array, events: list[Event]) -> None:
    """Write the ranks over the peaks. Neighbours share a label, which stands over their worst."""
    for ranks in _neighbours(times, events[:_MOST_NUMBERED]):
        worst = events[min(ranks)]
        text = ",".join(str(rank + 1) for rank in ranks)
        # A label under the line of the alarm level would be struck through by it.
        place = (times[worst.peak], max(worst.score, 1))
        ax.annotate(
            text, place, (0, 3), textcoords="offset points", color=_colour(worst), ha="center"
        )


def _neighbours(times: Array, events: list[Event]) -> list[list[int]]:
    """Return the events' positions in groups, from left to right, whose labels would collide."""
    room = _LABEL_WIDTH * (times[-1] - times[0])
    peaks = times[[event.peak for event in events]]
    groups: list[list[int]] = []
    for rank in np.argsort(peaks).tolist():
        groups.append([rank])
        # A longer label may in turn reach the one before it.
        while len(groups) > 1:
            left, right = groups[-2:]
            if peaks[min(right)] - peaks[min(left)] > room * (len(left) + len(right)) / 2:
                break
            groups[-2:] = [left + right]
    return groups


def _draw_close_up(
    ax: Any, detector: FieldDetector, track: Track, event: Event, names: tuple[str, ...] | None
) -> None:
    channel = _position(event, names)
    samples = track.at_samples(track.values[channel])
    normal = detector.normal_[channel]
    wanted = np.clip(3 * (event.stop - event.start), *_CLOSE_UP)
    # A longer close-up would have no normal stretch to stand beside.
    length = int(min(wanted, len(samples), longest_whole_stretch(normal)))
    fits = event.stop - event.start <= length
    centre = (event.start + event.stop) // 2 if fits else event.peak
    start = int(np.clip(centre - length // 2, 0, len(samples) - length))
    stretch = samples[start : start + length]
    if detector._own_start(track) is not None:
        normal = samples.copy()
        normal[min(start, event.start) : max(start + length, event.stop)] = np.nan
    positions = np.arange(start, start + length)
    match = most_like(stretch, normal)
    if match is not None:
        ax.plot(positions, match, color=_NORMAL_COLOUR, label="the most alike normal stretch")
    ax.plot(positions, stretch, color=_colour(event), linewidth=1, label="the worst event")
    _shade_events(ax, np.arange(len(samples)), [event])
    ax.set(xlabel="sample", ylabel=_value_label(track, channel, names))
    ax.set_xlim(positions[0], positions[-1])
    ax.set_title(f"The worst event scores {event.score:.3g}", loc="left")
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderaxespad=0)
