"""Anomalies, found by a forecast's surprise and by how far a stretch is from any normal one."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import UNUSED

from .. import _core
from .._base import checks
from .._base.errors import InputError
from .._base.memory import require_memory
from .._base.state import (
    ArrayOf,
    Flag,
    Integer,
    Labels,
    Optional,
    Part,
    Real,
    Savable,
    State,
    require,
)
from .._base.types import Seed
from .._estimators.base import atomic_fit, atomic_update
from .detector_stream import DetectorStream
from .events import Backtest, Event, Findings, backtest, check_threshold, in_incident
from .normal import NormalHistory, NormalModel
from .tracks import Channels, Input, Track, read

#: The fewest samples of a history, and the fewest values of each channel, that show a limit.
_FEWEST_SAMPLES = 64
_FEWEST_VALUES = 32

#: About the most bytes that learning takes: for a channel and its relation, for each of its
#: values, and for each sample of each channel that is being worked on.
_BYTES_PER_CHANNEL = 400_000
_BYTES_PER_VALUE = 16
_BYTES_PER_SAMPLE = 200
_CHANNELS_AT_ONCE = 8


class FieldDetector(Savable, BaseEstimator):
    """Find what is odd in a recording, afterwards or live, with no labels and no window to choose.

    The detector weighs two kinds of evidence. A forecast from the signal's past, its daily or
    weekly cycle and the other channels finds spikes, steps and levels that are out of place. A
    memory of normal patches, from 16 to 512 samples long, finds odd shapes, a changed roughness and
    a sensor that sticks. A score near 0 is typical, and one over 1 is an alarm. Each incident is
    reported once, and the detector's size is bounded however long the history is.

    A recording is whatever `windows` takes: an array `(T,)` or `(C, T)`, a frame or a file with
    time down its rows, or a list of those. NaN is a gap, and so is a hole in the clock. Every
    method that takes a recording also takes the options `columns`, `time`, `id` and `max_gap` of
    `windows`, and those that describe a file. Named channels are matched by name.

    Parameters
    ----------
    random_state : int, RandomState or None, default None
        Seeds the choice of the patches to remember.
    n_jobs : int or None, default None
        The most threads to use. None means every core. The results do not depend on it.

    Attributes
    ----------
    n_channels_ : int
        The number of channels.
    channel_names_ : array of str
        Their names, if the recording had any.
    n_samples_seen_ : int
        The number of samples that were given as normal.
    step_ : float or None
        The usual seconds between them, if the first recording had a clock.
    normal_ : array of shape (n_channels, n)
        The normal samples: all of them, or a varied excerpt of up to about 65,536, and fewer for
        over four channels. NaN stands between stretches that did not follow one another.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> noise = np.random.default_rng(0).normal(0, 0.05, 8000)
    >>> x = np.sin(np.arange(8000) / 10) + noise
    >>> x[6000:6040] = x[6000]  # The sensor sticks.
    >>> detector = gf.FieldDetector(random_state=0).fit(x[:4000])
    >>> worst = detector.find(x[4000:])[0]
    >>> 2000 <= worst.peak <= 2040
    True
    """

    _STATE = State(
        n_channels_=Integer("channels", least=1),
        channel_names_=Optional(Labels("channels")),
        n_samples_seen_=Integer(),
        normal_=ArrayOf(np.float64, "channels", "kept", finite=False),
        step_=Optional(Real()),
        _normal_ticks=ArrayOf(np.int64, "kept"),
        _is_dated=Flag(),
        _is_suspect=Flag(),
        _has_grid=Optional(Flag()),
        # A file of format 2 has none, and it is learnt from `normal_` as the file is opened.
        _model=Optional(Part(NormalModel)),
    )

    # scikit-learn would take any first argument that is not called X for metadata.
    __metadata_request__fit = {"recording": UNUSED}  # noqa: RUF012
    __metadata_request__partial_fit = {"recording": UNUSED}  # noqa: RUF012

    n_samples_seen_: int
    step_: float | None
    #: Whether the history's sensors had their own clocks.
    _has_grid = False

    def __init__(self, random_state: Seed = None, *, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, recording: Any, y: None = None, **options: Any) -> Self:
        """Learn what is normal from a history, which may hold a few incidents; return the detector.

        Two hundred samples are enough to start with, 2,048 in a row bring in the widest scale, and
        three days or weeks bring in that cycle. `y` is there for scikit-learn's sake, and is
        ignored.
        """
        self._start(read(recording, options), is_suspect=False)
        return self

    @atomic_update
    def partial_fit(self, recording: Any, y: None = None, **options: Any) -> Self:
        """Learn more that is normal, as a separate recording, and return the detector.

        The detector learns anew from `normal_` and this recording together. A stream that is
        already running keeps the old detector.
        """
        if "normal_" not in vars(self):
            self._start(read(recording, options), is_suspect=False)
            return self
        tracks = self._read(recording, options).tracks
        self._learn(NormalHistory.of([self._history, *tracks]), is_suspect=False)
        self.n_samples_seen_ += _count_samples(tracks)
        return self

    @atomic_fit
    def fit_scores(self, recording: Any, **options: Any) -> Any:
        """Learn from a recording and score it, when no stretch is known to be clean.

        The result is as from `anomaly_scores`. The detector is left fitted, but it remembers only
        the shapes that recur in other parts, so `find` and `plot.anomalies` then show the same
        anomalies. An odd shape that occurs twice alike counts as normal.
        """
        given = read(recording, options)
        self._start(given, is_suspect=True)
        return given.by_rows([self._judge(track).scores for track in given.tracks])

    def anomaly_scores(self, recording: Any, causal: bool = False, **options: Any) -> Any:
        """Return a score for each sample, which is high where the oddity is. Over 1 is an alarm.

        Parameters
        ----------
        recording : array, frame, file or list
            The samples to score, with the channels that `fit` saw.
        causal : bool, default False
            Whether each score may depend only on the samples up to it, as in `stream`. An odd shape
            then raises its alarm once enough of it has been seen, and not in its middle.

        Returns
        -------
        array of shape (T,)
            The scores, which are 0 where no channel has a value. For a table there is one for each
            row, in the order of its rows. For a list of recordings there is a list of arrays.
        """
        causal = checks.flag("causal", causal)
        given = self._read(recording, options)
        return given.by_rows([self._judge(track, causal).scores for track in given.tracks])

    def find(
        self, recording: Any, k: int | None = None, *, threshold: float = 1.0, **options: Any
    ) -> list[Event]:
        """Return the events in a recording, worst first.

        With `k=None` they are the alarms, whose scores pass `threshold`. Otherwise they are the `k`
        worst, alarms or not, or as many as stand apart. Each has `start`, `stop` and `peak` in
        samples, `score`, the `channel` to blame with its `value` and what was `expected`,
        `start_time`, `stop_time` and `peak_time` if there is a clock, and `recording` if there are
        several.
        """
        wanted = 0 if k is None else checks.count("k", k)
        threshold = check_threshold(threshold)
        events = []
        for track in self._read(recording, options).tracks:
            events += self._judge(track, wants_bands=True).events(threshold, wanted)
        events.sort(key=lambda event: -event.score)
        return events[:k]

    def evaluate(
        self, recording: Any, labels: Any, *, threshold: float = 1.0, **options: Any
    ) -> Backtest:
        """Replay a recording whose incidents are known, and return how live alarms would have done.

        Parameters
        ----------
        recording : array, frame, file or list
            The samples to replay. For a fair test, they come after those that `fit` saw.
        labels : array, str, frame or file
            One label for each row, or the name of the column that holds them: 0 or nothing for a
            normal row, and any other number in an incident. Or a table of the incidents, with the
            columns `start`, `end` and perhaps `id`.
        threshold : float, default 1.0
            The score that counts as an alarm.

        Returns
        -------
        Backtest
            With the fields `caught`, `false_share`, `false_alarms`, `delay` and `n_incidents`.
        """
        threshold = check_threshold(threshold)
        tracks = self._read(recording, options | {"label": labels}).tracks
        return backtest(
            (self._judge(track, True).scores > threshold, in_incident(track.recording.labels))
            for track in tracks
        )

    def stream(self, max_gap: int | str | None = None) -> DetectorStream:
        """Return a stream, which gives the causal scores and the alarms as samples arrive.

        `max_gap` is as in `windows`: after a longer hole in the clock, the forecast starts afresh.
        """
        self._require_fitted()
        return DetectorStream(self, max_gap)

    @property
    def _channels(self) -> Channels:
        names = vars(self).get("channel_names_")
        return Channels(self.n_channels_, None if names is None else tuple(names))

    @property
    def _history(self) -> NormalHistory:
        return NormalHistory(self.normal_, self._normal_ticks, self._is_dated)

    def _require_fitted(self) -> None:
        if "normal_" not in vars(self):
            raise NotFittedError("this FieldDetector is not fitted yet: call fit first")

    def _read(self, recording: Any, options: dict[str, Any]) -> Input:
        self._require_fitted()
        return read(recording, options, self._channels, self.step_)

    def _start(self, given: Input, is_suspect: bool) -> None:
        """Learn from nothing but what is `given`."""
        history = NormalHistory.of(given.tracks)
        self.n_channels_ = len(history.values)
        names = given.tracks[0].recording.channels
        if names is not None:
            self.channel_names_ = np.array(names, object)
        self.n_samples_seen_ = _count_samples(given.tracks)
        self.step_ = given.step
        self._has_grid = given.has_grid
        if self.n_samples_seen_ < _FEWEST_SAMPLES:
            raise _too_short(self.n_channels_, self.n_samples_seen_)
        self._learn(history, is_suspect)

    def _learn(self, history: NormalHistory, is_suspect: bool) -> None:
        self._require_enough_values(history)
        random = check_random_state(self.random_state)
        model, patch_counts = self._model_of(history, is_suspect, random)
        self._model = model
        self.normal_, self._normal_ticks, self._is_dated, _ = history.excerpt(patch_counts)
        self._is_suspect = is_suspect

    def _model_of(
        self, history: NormalHistory, is_suspect: bool, random: Any
    ) -> tuple[NormalModel, Any]:
        channels, length = history.values.shape
        size = channels * (_BYTES_PER_CHANNEL + _BYTES_PER_VALUE * length)
        size += min(channels, _CHANNELS_AT_ONCE) * _BYTES_PER_SAMPLE * length
        job = f"a detector of {channels:,} channels and {length:,} samples"
        require_memory(size, job, "choose fewer")
        return history.learn(self.step_, is_suspect, random, checks.threads(self.n_jobs))

    def _require_enough_values(self, history: NormalHistory) -> None:
        names = self._channels.names
        for channel, values in enumerate(history.values):
            count = np.count_nonzero(~np.isnan(values))
            if count < _FEWEST_VALUES:
                name = channel if names is None else repr(names[channel])
                raise InputError(
                    f"channel {name} has too few samples to learn from: it needs "
                    f"{_FEWEST_VALUES}, but has {count}. Leave it out, or give a longer recording",
                    channel=channel,
                )

    def _monitor_for(self, track: Track) -> _core.Monitor:
        """Return a monitor for a recording that begins with `track`."""
        monitor = _core.Monitor(self._model.core)
        if track.is_dated:
            monitor.recall_cycles()
        return monitor

    def _judge(self, track: Track, causal: bool = False, wants_bands: bool = False) -> Findings:
        monitor = self._monitor_for(track)
        threads = checks.threads(self.n_jobs)
        return Findings(
            track, monitor.take(track.values, track.ticks, causal, wants_bands, threads)
        )

    def _after_load(self) -> None:
        require(not np.isinf(self.normal_).any(), "normal_", "hold no infinity")
        self.step_ = vars(self).get("step_")
        require(self.step_ is None or self.step_ > 0, "step_", "be positive")
        self.normal_ = np.ascontiguousarray(self.normal_)
        if vars(self).get("_model") is None:
            # A fixed seed, so that the file gives the same scores each time that it is opened.
            random = np.random.RandomState(0)
            self._model, _ = self._model_of(self._history, self._is_suspect, random)
        require(self._model.core.channels == self.n_channels_, "_model", "have every channel")


def _count_samples(tracks: list[Track]) -> int:
    return sum(track.recording.values.shape[1] for track in tracks)


def _too_short(channels: int, samples: int) -> InputError:
    message = f"a detector needs at least {_FEWEST_SAMPLES} normal samples, but got {samples}"
    if channels > samples:
        message += (
            f" of {channels:,} channels. Time is the last axis of an array: pass its transpose"
        )
    return InputError(message)
