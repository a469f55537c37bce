"""Anomalies, found by how far each stretch lies from the nearest normal one."""

import hashlib
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from .. import _core
from .._base import checks
from .._base.errors import InputError, warn_caller
from .._base.memory import require_memory
from .._base.shared_samples import is_other_rate
from .._base.state import (
    ArrayOf,
    Integer,
    Labels,
    ListOf,
    Optional,
    Part,
    Real,
    Savable,
    State,
    Text,
    require,
)
from .._base.types import Array, Seed
from .._estimators.base import atomic_fit, atomic_update
from .._signals.sampling import usual_seconds
from .events import Event, events_of
from .live import DetectorStream
from .memory import MOST_LEARNT, Learner, PatchMemory
from .reading import Channels, Reading, Track, join, read

#: The finest scale needs four patches' worth of samples in a row.
_FEWEST_SAMPLES = 64

#: The most bytes that a channel and its relation take, in all and for each sample that is kept.
_BYTES_PER_CHANNEL = 7_000_000
_BYTES_PER_SAMPLE = 4200


class FieldDetector(Savable, BaseEstimator):
    """Find what is odd in a recording, afterwards or live, with no labels and no window to choose.

    The detector remembers patches of normal signal, from 16 to 512 samples long, and scores a
    stretch by its distance from the nearest. It notices a changed shape or roughness, a level never
    seen, a sensor that sticks, and channels that stop agreeing. A score near 0 is typical, and one
    over 1 is an alarm. Its memory has a fixed size, however long the recording is.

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
        The normal samples: all of them, or a varied excerpt of about 65,536.
        NaN stands between stretches that did not follow one another.

    Examples
    --------
    >>> import numpy as np
    >>> import gramfield as gf
    >>> noise = np.random.default_rng(0).normal(0, 0.05, 8000)
    >>> x = np.sin(np.arange(8000) / 10) + noise
    >>> x[6000:6040] = x[6000]  # The sensor sticks.
    >>> detector = gf.FieldDetector(random_state=0).fit(x[:4000])
    >>> worst = detector.find(x[4000:])[0]
    >>> 2000 <= worst.peak < 2040
    True
    """

    _STATE = State(
        n_channels_=Integer("channels", least=1),
        channel_names_=Optional(Labels("channels")),
        n_samples_seen_=Integer(),
        normal_=ArrayOf(np.float64, "channels", None, finite=False),
        step_=Optional(Real()),
        _memory=Part(PatchMemory),
        _own_digests=ListOf(Text(), "recordings"),
        _own_starts=ListOf(Integer(), "recordings"),
    )

    n_samples_seen_: int

    def __init__(self, random_state: Seed = None, *, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    @atomic_fit
    def fit(self, recording: Any, y: None = None, **options: Any) -> Self:
        """Learn what is normal from a recording that is mostly so, and return the detector.

        Two hundred samples are enough to start with, and 2,048 in a row bring in the widest scale.
        `y` is there for scikit-learn's sake, and is ignored.
        """
        self._start(read(recording, options), is_suspect=False)
        return self

    @atomic_update
    def partial_fit(self, recording: Any, y: None = None, **options: Any) -> Self:
        """Learn more that is normal, as a separate recording, and return the detector.

        What was normal stays so. A stream that is already running keeps the old memory.
        """
        if "normal_" not in vars(self):
            self._start(read(recording, options), is_suspect=False)
            return self
        tracks = self._read(recording, options).tracks
        values, _ = join([self.normal_, *(track.values for track in tracks)])
        self._learn(values, is_suspect=False)
        self.n_samples_seen_ += _count_samples(tracks)
        return self

    @atomic_fit
    def fit_scores(self, recording: Any, **options: Any) -> Any:
        """Score each stretch against the rest of the same recording, when none is known as clean.

        The result is as from `anomaly_scores`. The detector is left fitted and knows this
        recording, so `find` and `plot.anomalies` then show the same anomalies in it. An oddity that
        occurs twice alike counts as normal.
        """
        reading = self._fit_suspect(recording, **options)
        return reading.arrange([self._scores(track, causal=False) for track in reading.tracks])

    def anomaly_scores(self, recording: Any, causal: bool = False, **options: Any) -> Any:
        """Return a score for each sample, which is high where the oddity is. Over 1 is an alarm.

        Parameters
        ----------
        recording : array, frame, file or list
            The samples to score, with the channels that `fit` saw.
        causal : bool, default False
            Whether each score may depend only on the samples up to it, as in `stream`. The scores
            then rise after an oddity has begun, and stay high for a while after it has ended.

        Returns
        -------
        array of shape (T,)
            The scores, which are finite in gaps too. For a table there is one for each row, in the
            order of its rows. For a list of recordings there is a list of arrays.
        """
        causal = checks.flag("causal", causal)
        reading = self._read(recording, options)
        return reading.arrange([self._scores(track, causal) for track in reading.tracks])

    def find(self, recording: Any, k: int | None = None, **options: Any) -> list[Event]:
        """Return the events in a recording, worst first.

        With `k=None` they are the alarms. Otherwise they are the `k` worst, alarms or not, or as
        many as stand apart. Each has `start`, `stop` and `peak` in samples, `score`, the `channel`
        to blame, `start_time`, `stop_time` and `peak_time` if there is a clock, and `recording` if
        there are several.
        """
        wanted = 0 if k is None else checks.count("k", k)
        events = []
        for track in self._read(recording, options).tracks:
            events += self._events(track, wanted)
        events.sort(key=lambda event: -event.score)
        return events[:k]

    def stream(self) -> DetectorStream:
        """Return a stream, whose `push` and `extend` give the causal scores as samples arrive."""
        self._require_fitted()
        return DetectorStream(self)

    @property
    def _channels(self) -> Channels:
        names = vars(self).get("channel_names_")
        return Channels(self.n_channels_, None if names is None else tuple(names))

    def _require_fitted(self) -> None:
        if "normal_" not in vars(self):
            raise NotFittedError("this FieldDetector is not fitted yet: call fit first")

    def _read(self, recording: Any, options: dict[str, Any]) -> Reading:
        self._require_fitted()
        reading = read(recording, options, self._channels)
        for track in reading.tracks:
            self._warn_of_other_rate(track.recording.times, track.recording.unit)
        return reading

    def _warn_of_other_rate(self, times: Array | None, unit: float | None) -> None:
        """Patches are measured in samples, so at another rate what is normal looks odd."""
        step = usual_seconds(times, unit)
        fitted = vars(self).get("step_")
        if is_other_rate(step, fitted):
            warn_caller(
                f"the samples are {step:g} s apart, but the detector was fitted on samples "
                f"{fitted:g} s apart, so its scores mean little; fit one at this rate"
            )

    def _fit_suspect(self, recording: Any, **options: Any) -> Reading:
        """Learn from the very recording in which anomalies will be sought."""
        reading = read(recording, options)
        self._own_starts = self._start(reading, is_suspect=True)
        self._own_digests = [_digest(track) for track in reading.tracks]
        return reading

    def _start(self, reading: Reading, is_suspect: bool) -> list[int]:
        """Learn from nothing but `reading`, and return where each track starts among all."""
        values, starts = join([track.values for track in reading.tracks])
        self.n_channels_ = len(values)
        if reading.channel_names is not None:
            self.channel_names_ = np.array(reading.channel_names, object)
        self.n_samples_seen_ = _count_samples(reading.tracks)
        first = reading.tracks[0].recording
        self.step_ = usual_seconds(first.times, first.unit)
        if self.n_samples_seen_ < _FEWEST_SAMPLES:
            raise _too_short(self.n_channels_, self.n_samples_seen_)
        self._learn(values, is_suspect)
        return starts

    def _learn(self, values: Array, is_suspect: bool) -> None:
        channels, length = values.shape
        size = min(_BYTES_PER_CHANNEL, _BYTES_PER_SAMPLE * length) + 24 * min(length, MOST_LEARNT)
        require_memory(channels * size, f"a detector of {channels:,} channels", "choose fewer")
        random = check_random_state(self.random_state)
        learner = Learner(is_suspect, random, checks.threads(self.n_jobs))
        self._memory, self.normal_ = learner.learn(values)
        self._own_digests = []
        self._own_starts = []
        channel = self._memory.core.unlearnt_channel
        if channel is not None:
            names = self._channels.names
            name = channel if names is None else repr(names[channel])
            raise InputError(
                f"channel {name} has too few samples in a row to learn from: it needs about "
                f"{_FEWEST_SAMPLES} without a gap. Leave it out, or give a longer recording",
                channel=channel,
            )

    def _own_start(self, track: Track) -> int | None:
        """Return where a track starts among those that `fit_scores` was given, if it is one."""
        if not self._own_digests:
            return None
        return dict(zip(self._own_digests, self._own_starts, strict=True)).get(_digest(track))

    def _assess(self, track: Track, causal: bool) -> _core.Assessment:
        own_start = None if causal else self._own_start(track)
        threads = checks.threads(self.n_jobs)
        return self._memory.core.assess(track.values, causal, own_start, threads)

    def _scores(self, track: Track, causal: bool) -> Array:
        scores = np.empty(track.values.shape[1])
        self._assess(track, causal).write_scores(scores, shoulders=not causal)
        return scores

    def _events(self, track: Track, wanted: int) -> list[Event]:
        names = self._channels.names or track.recording.channels
        return events_of(track, self._assess(track, causal=False), wanted, names)

    def _after_load(self) -> None:
        require(self._memory.core.channels == self.n_channels_, "_memory", "have every channel")
        require(not np.isinf(self.normal_).any(), "normal_", "hold no infinity")


def _count_samples(tracks: list[Track]) -> int:
    return sum(track.recording.values.shape[1] for track in tracks)


def _digest(track: Track) -> str:
    return hashlib.sha256(track.values.data).hexdigest()


def _too_short(channels: int, samples: int) -> InputError:
    message = f"a detector needs at least {_FEWEST_SAMPLES} normal samples, but got {samples}"
    if channels > samples:
        message += (
            f" of {channels:,} channels. Time is the last axis of an array: pass its transpose"
        )
    return InputError(message)
