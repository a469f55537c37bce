"""A detector's view of a recording."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import dates
from scipy.signal import correlate

from .._anomalies.detector import FieldDetector
from .._anomalies.events import Event, Findings, check_threshold, in_incident
from .._anomalies.tracks import Track
from .._base import checks
from .._base.arrays import runs_of
from .._base.errors import InputError
from .._base.types import Array
from ._axes import literal

_SIGNAL_COLOUR = "tab:blue"
_ALARM_COLOUR = "tab:red"
_LESSER_COLOUR = "tab:orange"
_NORMAL_COLOUR = "0.45"
_BAND_COLOUR = "0.82"
_INCIDENT_COLOUR = "tab:green"

#: The most channels that are drawn. If there are more, only those that are blamed are.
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

#: A band is drawn with at most this many points, which is more than a figure has pixels.
_MOST_BAND_POINTS = 4000

#: In the search for a like stretch, values are clipped this many typical deviations from the
#: median, or the rounding of one glitch would swamp every distance.
_CLIP = 100


def anomalies(
    detector: FieldDetector,
    recording: Any,
    k: int | None = None,
    axes: Any = None,
    *,
    threshold: float = 1.0,
    labels: Any = None,
    **options: Any,
) -> Array:
    """Draw the channels to blame in their expected band, the scores, and the worst event close up.

    Parameters
    ----------
    detector : FieldDetector
        A fitted detector.
    recording : array, frame, file or list
        As for `FieldDetector.find`. Of several recordings, the one with the worst event is drawn.
    k : int or None, default None
        The number of events to mark. None means the alarms.
    axes : three matplotlib axes or None, default None
        For the signal, the score and the close-up. None makes a new figure.
    threshold : float, default 1.0
        The score that counts as an alarm.
    labels : array, str, frame, file or None, default None
        Known incidents, as for `FieldDetector.evaluate`. They are marked along the scores.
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
    threshold = check_threshold(threshold)
    if labels is not None:
        options["label"] = labels
    tracks = detector._read(recording, options).tracks
    judged = (detector._judge(track, wants_bands=True) for track in tracks)
    findings = max(judged, key=lambda found: found.scores.max(initial=0))
    if len(findings.scores) == 0:
        raise InputError("the recording has no samples to draw")
    picture = _Picture(findings, findings.events(threshold, wanted), threshold)
    marked = picture.alarms if k is None else picture.events[:k]

    signal_ax, score_ax, close_ax = axes = _three_axes(axes)
    picture.draw_signal(signal_ax, marked)
    picture.draw_scores(score_ax, marked)
    if labels is not None:
        picture.mark_incidents(score_ax)
    if picture.events:
        picture.draw_close_up(close_ax, detector.normal_)
    else:
        close_ax.set_axis_off()
    return axes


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


class _Picture:
    """The panels for one recording and its events, of which the worst comes first."""

    def __init__(self, findings: Findings, events: list[Event], threshold: float) -> None:
        self.events = events
        self.alarms = [event for event in events if event.score > threshold]
        self._findings = findings
        self._threshold = threshold
        self._track = findings.track
        self._recording = findings.track.recording
        self._times = _time_axis(findings.track)

    def draw_signal(self, ax: Any, marked: list[Event]) -> None:
        """Draw one channel in its own units, or several in lanes of equal height."""
        channels = self._channels_to_draw(marked or self.events[:1])
        for row, channel in enumerate(channels):
            values = self._values(channel)
            lines = np.array([values, *self._band(channel)[1:]])
            if len(channels) > 1:
                lines = 0.85 * (_to_unit_range(lines) - 0.5) - row
            times, (values, low, high) = self._broken_at_holes(lines)
            ax.plot(times, values, color=_SIGNAL_COLOUR, linewidth=0.6)
            ax.fill_between(*_thinned(times, low, high), color=_BAND_COLOUR, linewidth=0)
            own = [event for event in marked[:_MOST_SHADED] if self._position(event) == channel]
            peaks = [event.peak for event in own]
            colours = [self._colour(event) for event in own]
            ax.scatter(self._times[peaks], lines[0, peaks], s=14, c=colours, zorder=3)
        if len(channels) > 1:
            ax.set_yticks(-np.arange(len(channels)), [self._label(each) for each in channels])
        else:
            ax.set_ylabel(self._label(channels[0]))
        ax.margins(x=0)
        self._shade(ax, self._times, marked)
        ax.set_title(self._headline(len(channels)), loc="left")

    def draw_scores(self, ax: Any, marked: list[Event]) -> None:
        """Draw the scores and the threshold, and rank the marked events."""
        scores = self._findings.scores
        ax.plot(*self._broken_at_holes(scores), color="black", linewidth=0.8)
        ax.axhline(self._threshold, color=_ALARM_COLOUR, linestyle="--", linewidth=0.8)
        highest = scores.max(initial=self._threshold)
        top = 1.25 * highest
        if highest > _HIGHEST_LINEAR_SCORE * max(1, self._threshold):
            ax.set_yscale("symlog", linthresh=1)
            ax.yaxis.get_major_locator().set_params(numticks=_MOST_SCORE_TICKS)
            ax.yaxis.set_major_formatter("{x:g}")
            top = 2.5 * highest**1.25  # Room for the rank over the highest peak.
        ax.set(ylabel="score", ylim=(0, top))
        ax.set_xlabel("sample" if self._recording.times is None else "time")
        ax.margins(x=0)
        if self._times.dtype.kind == "M":
            ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
        self._shade(ax, self._times, marked)
        self._write_ranks(ax, marked)

    def mark_incidents(self, ax: Any) -> None:
        """Mark the labelled incidents along the top of the scores."""
        starts, stops = runs_of(in_incident(self._recording.labels)).T
        spans = np.column_stack([starts, stops - 1, stops - 1]).ravel()
        heights = np.tile([0.96, 0.96, np.nan], len(starts))
        style = {"color": _INCIDENT_COLOUR, "linewidth": 4, "marker": "|", "markersize": 6}
        transform = ax.get_xaxis_transform()
        ax.plot(self._times[spans], heights, transform=transform, label="known incident", **style)
        _legend_above(ax)

    def draw_close_up(self, ax: Any, normal: Array) -> None:
        """Draw the worst event in its band, beside the most alike stretch of `normal`."""
        event = self.events[0]
        channel = self._position(event)
        samples = self._values(channel)
        length = int(min(np.clip(3 * (event.stop - event.start), *_CLOSE_UP), len(samples)))
        fits = event.stop - event.start <= length
        centre = (event.start + event.stop) // 2 if fits else event.peak
        start = int(np.clip(centre - length // 2, 0, len(samples) - length))
        positions = np.arange(start, start + length)
        _, low, high = self._band(channel)[:, positions]
        ax.fill_between(positions, low, high, color=_BAND_COLOUR, linewidth=0, label="expected")
        match = _most_like(samples[positions], normal[channel])
        if match is not None:
            label = "the most alike normal stretch"
            ax.plot(positions, match, color=_NORMAL_COLOUR, linewidth=0.8, label=label)
        ax.plot(positions, samples[positions], color=self._colour(event), label="seen")
        # A sample between two gaps has no line.
        ax.scatter([event.peak], [event.value], s=14, color=self._colour(event), zorder=3)
        self._shade(ax, np.arange(len(samples)), [event])
        ax.set(xlabel="sample", ylabel=self._label(channel))
        ax.set_xlim(start - 0.5, start + length - 0.5)
        seen = f"{event.value:.6g}, expected {event.expected:.6g}"
        # The title stands above the legend, since narrow axes have no room for both in a line.
        ax.set_title(f"The worst event: {seen}", loc="left", pad=18)
        _legend_above(ax)

    def _values(self, channel: int) -> Array:
        return self._track.values[channel, self._track.columns]

    def _band(self, channel: int) -> Array:
        """Return the expected value and its two bounds, as the channel's worst event saw them."""
        peaks = [event.peak for event in self.events if self._position(event) == channel]
        signal = int(self._findings.signals_at(peaks[0])) if peaks else channel
        expected, margin = self._findings.band(signal).T
        # Before a forecast has its first lags, the margin can be many times the signal's range.
        values = self._values(channel)
        both = np.concatenate([values, expected[~np.isnan(values)]])
        lowest, highest = (
            np.fmin.reduce(both, initial=np.inf),
            np.fmax.reduce(both, initial=-np.inf),
        )
        room = np.fmin.reduce(margin, initial=np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            low = np.maximum(expected - margin, lowest - room)
            high = np.minimum(expected + margin, highest + room)
        return np.where(np.isnan(values), np.nan, [expected, low, high])

    def _position(self, event: Event) -> int:
        names = self._recording.channels
        return int(event.channel) if names is None else names.index(str(event.channel))

    def _label(self, channel: int) -> str:
        if self._recording.channels is not None:
            return literal(self._recording.channels[channel])
        return "value" if len(self._track.values) == 1 else f"channel {channel}"

    def _colour(self, event: Event) -> str:
        return _ALARM_COLOUR if event.score > self._threshold else _LESSER_COLOUR

    def _channels_to_draw(self, events: list[Event]) -> list[int]:
        count = len(self._track.values)
        blamed = list(dict.fromkeys(map(self._position, events)))
        if count <= _MOST_CHANNELS or not blamed:
            return list(range(min(count, _MOST_CHANNELS)))
        return sorted(blamed[:_MOST_CHANNELS])

    def _headline(self, n_shown: int) -> str:
        alarms = len(self.alarms)
        headline = {0: "No alarms", 1: "1 alarm"}.get(alarms, f"{alarms:,} alarms")
        if self._recording.id is not None:
            headline += f" in recording {literal(self._recording.id)}"
        if n_shown < len(self._track.values):
            headline += f" ({n_shown} of {len(self._track.values):,} channels shown)"
        return headline

    def _broken_at_holes(self, lines: Array) -> tuple[Array, Array]:
        """Return lines with a NaN in each hole of the clock, so that nothing is drawn across it."""
        if isinstance(self._track.columns, slice):
            return self._times, lines
        holes = 1 + np.flatnonzero(np.diff(self._track.columns) > 1)
        times = np.insert(self._times, holes, self._times[holes])
        return times, np.insert(lines, holes, np.nan, axis=-1)

    def _shade(self, ax: Any, times: Array, events: list[Event]) -> None:
        for event in events[:_MOST_SHADED]:
            span = times[event.start], times[event.stop - 1]
            ax.axvspan(*span, color=self._colour(event), alpha=0.15)

    def _write_ranks(self, ax: Any, events: list[Event]) -> None:
        """Write the ranks over the peaks. Neighbours share one label, over their worst."""
        for ranks in _neighbours(self._times, events[:_MOST_NUMBERED]):
            worst = events[min(ranks)]
            text = ",".join(str(rank + 1) for rank in ranks)
            # A label under the line of the threshold would be struck through by it.
            place = (self._times[worst.peak], max(worst.score, self._threshold))
            colour = self._colour(worst)
            ax.annotate(text, place, (0, 3), textcoords="offset points", color=colour, ha="center")


def _legend_above(ax: Any) -> None:
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=3,
        frameon=False,
        borderaxespad=0,
        fontsize="small",
    )


def _to_unit_range(lines: Array) -> Array:
    """Return a channel's lines between 0 and 1. A channel that is constant stands in the middle."""
    # Halves, because the range of two huge values of opposite signs would overflow.
    halves = lines / 2
    low = np.fmin.reduce(halves, axis=None, initial=np.inf)
    high = np.fmax.reduce(halves, axis=None, initial=-np.inf)
    return (halves - low) / (high - low) if high > low else halves * 0 + 0.5


def _thinned(times: Array, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """Return the outline of a band. Filling one with a million points would take seconds."""
    starts = np.arange(0, len(times), 1 + len(times) // _MOST_BAND_POINTS)
    return times[starts], np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)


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


def _most_like(stretch: Array, normal: Array) -> Array | None:
    """Return the part of `normal` that is nearest to `stretch`, or None if it has no whole one."""
    length = len(stretch)
    gaps_before = np.concatenate([[0], np.cumsum(np.isnan(normal))])
    starts = np.flatnonzero(gaps_before[length:] == gaps_before[:-length])
    if len(starts) == 0:
        return None
    # Halves, because the difference of two huge values of opposite signs would overflow.
    centre = np.nanmedian(normal / 2)
    unit = np.nanquantile(np.abs(normal / 2 - centre), 0.9, method="lower") or 1.0

    def standardised(values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.nan_to_num(np.clip((values / 2 - centre) / unit, -_CLIP, _CLIP))

    candidates = standardised(normal)
    energies = correlate(candidates**2, 1.0 * ~np.isnan(stretch), "valid")
    distances = energies - 2 * correlate(candidates, standardised(stretch), "valid")
    best = starts[np.argmin(distances[starts])]
    # If the recording was itself learnt from, the best match is the very same stretch.
    if np.allclose(candidates[best : best + length], standardised(stretch), atol=1e-4):
        starts = starts[np.abs(starts - best) >= length]
        if len(starts) == 0:
            return None
        best = starts[np.argmin(distances[starts])]
    return normal[best : best + length]
