"""A detector's scores and alarms for a live signal."""

import copy
from typing import Any, Self

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import to_floats
from .._base.state import ArrayOf, Integer, Nested, Optional, Savable, State, require
from .._base.types import Array
from .._signals.arrivals import read_rows
from .._signals.clock import CLOCK, PACE_STEPS, Clock, check_max_gap
from .._signals.sliding import as_sample
from .._tables.grid import LIVE_GRID, LiveGrid
from .events import ALARM_GAP, Event, Findings, check_threshold
from .tracks import lay_out, warn_of_other_rate, with_channels


class DetectorStream(Savable):
    """The scores of a signal as its samples arrive. `FieldDetector.stream` returns one.

    The scores equal those of `anomaly_scores(..., causal=True)` on all the samples so far, and the
    stream's memory does not grow. NaN is a gap, and so is a hole in the clock, within a frame or
    between two. A call that raises changes nothing. A stream keeps the detector as it was when the
    stream began. It can be pickled and saved, with that detector, and it serves one thread at a
    time.

    Attributes
    ----------
    detector : FieldDetector
        The detector that gives the scores.
    n_seen : int
        The number of samples taken since the start or the last reset.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> x = np.sin(np.arange(3000) / 10) + np.random.default_rng(0).normal(0, 0.05, 3000)
    >>> live = gf.FieldDetector(random_state=0).fit(x[:2000]).stream()
    >>> bool(live.extend(x[2000:]).max() < 1)
    True
    >>> live.push(25.0) > 1
    True
    """

    _STATE = State(
        detector=Nested("FieldDetector", shared=("channels",)),
        seen=Integer(),
        monitor=Optional(ArrayOf(np.uint32, None)),
        clock=Optional(CLOCK),
        grid=Optional(LIVE_GRID),
        last_tick=Optional(Integer(least=-(2**62), most=2**62)),
        quiet_from=Optional(Integer()),
        # In place of the five above, a file of format 2 has the samples that lead up to them.
        recent=Optional(ArrayOf(np.float64, "channels", None, finite=False)),
    )

    def __init__(self, detector: Any, max_gap: int | str | None = None) -> None:
        # Fitting replaces attributes and never changes one, so a shallow copy stays as it is.
        self.detector = copy.copy(detector)
        self.max_gap = check_max_gap(max_gap)
        self._channels = detector._channels
        self.reset()

    @property
    def channel(self) -> str | int:
        """The channel to blame for the latest score: its name, or else its position."""
        position = self._monitor.channel
        return position if self._channels.names is None else self._channels.names[position]

    def reset(self) -> None:
        """Forget every sample, as after a break in the signal."""
        self._monitor = _core.Monitor(self.detector._model.core)
        self._clock: Clock | None = None
        # No score waits for later rows, unless the history needed a grid too.
        self._grid = LiveGrid(PACE_STEPS if self.detector._has_grid else None)
        self._last_tick = -1
        #: The sample from which a high score is a new alarm.
        self._quiet_from = 0
        self.n_seen = 0

    def push(self, sample: Any) -> float:
        """Take one sample, and return its score.

        A sample is a number, or one number for each channel. If the channels have names, it may be
        a dict, a named tuple or a pandas row, from which they are picked by name. It is taken to
        come one step after the last.
        """
        if isinstance(sample, float):
            values = [sample]
        else:
            channels = self._channels
            values = to_floats(as_sample(sample, channels.number, channels.names)).tolist()
        score = self._monitor.push(values, self._last_tick + 1)
        if self._clock is not None:
            self._clock.forget_time()
        self._last_tick += 1
        self.n_seen += 1
        return score

    def extend(self, values: Any, **options: Any) -> Array:
        """Take `(T,)`, `(C, T)` or a frame with time down its rows, and return the `T` scores.

        The options are those of `windows` that choose columns. Sensors with their own clocks give
        one score for each sample of their grid, once no later row can change that. `final=True`
        says that no rows follow.
        """
        return self._take(values, options, wants_bands=False).scores

    def find(self, values: Any, *, threshold: float = 1.0, **options: Any) -> list[Event]:
        """Take samples as `extend` does, and return the alarms that begin among them, in order.

        Each is an event of the one sample that raised it, counted from the stream's start. Further
        high scores belong to the same alarm until 32 samples in a row have been low.
        """
        threshold = check_threshold(threshold)
        first = self.n_seen
        findings = self._take(values, options, wants_bands=True)
        high = np.flatnonzero(findings.scores > threshold)
        if len(high) == 0:
            return []
        quiet_from = np.append(self._quiet_from - first, high + ALARM_GAP + 1)
        onsets = high[high >= quiet_from[:-1]]
        self._quiet_from = first + int(quiet_from[-1])
        return [
            event._replace(
                start=first + event.start, stop=first + event.stop, peak=first + event.peak
            )
            for event in findings.describe(np.column_stack([onsets, onsets + 1, onsets]))
        ]

    def _take(self, values: Any, options: dict[str, Any], wants_bands: bool) -> Findings:
        final = checks.flag("final", options.pop("final", False))
        grid = copy.copy(self._grid)
        rows = read_rows(values, self._channels.names, self._channels.number, grid, final, options)
        rows = with_channels(rows, self._channels)
        step = self.detector.step_
        clock = copy.copy(self._clock) or Clock(step if rows.unit else None, self.max_gap)
        track, new_paces = lay_out(rows, clock, step, self._last_tick)
        for pace in new_paces:
            if step and rows.unit and pace != step:
                warn_of_other_rate(pace, step)
        monitor = self._monitor
        if self.n_seen == 0:
            monitor = self.detector._monitor_for(track)
        threads = checks.threads(self.detector.n_jobs)
        report = monitor.take(track.values, track.ticks, True, wants_bands, threads)
        self._grid = grid
        if len(track.ticks):
            self._monitor = monitor
            self._clock = None if rows.times is None and self._clock is None else clock
            self._last_tick = int(track.ticks[-1])
            self.n_seen += rows.values.shape[1]
        return Findings(track, report)

    def _saved_options(self) -> dict[str, Any]:
        return {"max_gap": self.max_gap}

    def _saved_state(self) -> dict[str, Any]:
        return {
            "detector": self.detector,
            "seen": self.n_seen,
            "monitor": self._monitor.state(),
            "clock": copy.copy(self._clock),
            "grid": self._grid,
            "last_tick": self._last_tick,
            "quiet_from": self._quiet_from,
        }

    @classmethod
    def _from_saved(cls, options: dict[str, Any], state: dict[str, Any]) -> Self:
        stream = cls(state["detector"], **options)
        if state.get("recent") is not None:
            stream.extend(state["recent"])
        else:
            for name in ("monitor", "last_tick", "quiet_from"):
                require(state.get(name) is not None, name, "be there")
            stream._monitor.restore(np.ascontiguousarray(state["monitor"]))
            stream._clock = state.get("clock")
            stream._grid = state.get("grid") or stream._grid
            stream._last_tick = state["last_tick"]
            stream._quiet_from = state["quiet_from"]
        stream.n_seen = state["seen"]
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_saved, (self._saved_options(), self._saved_state())

    def __repr__(self) -> str:
        return f"<DetectorStream, {self.n_seen} samples seen>"
