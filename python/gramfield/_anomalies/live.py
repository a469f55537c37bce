"""A detector's scores for a live signal."""

import copy
from typing import Any, Self

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import is_frame, to_floats
from .._base.errors import InputError
from .._base.state import ArrayOf, Integer, Nested, Savable, State
from .._base.types import Array
from .._signals.sliding import as_sample
from .reading import read


class DetectorStream(Savable):
    """The scores of a signal as its samples arrive. `FieldDetector.stream` returns one.

    The scores equal those of `anomaly_scores(..., causal=True)` on all the samples so far, and the
    stream's memory does not grow. NaN is a gap. A call that raises changes nothing. A stream keeps
    the detector as it was when the stream began. It can be pickled and saved, with that detector,
    and it serves one thread at a time.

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
        recent=ArrayOf(np.float64, "channels", None, finite=False),
        seen=Integer(),
    )

    def __init__(self, detector: Any) -> None:
        # Fitting replaces attributes and never changes one, so a shallow copy stays as it is.
        self.detector = copy.copy(detector)
        self._channels = detector._channels
        self.reset()

    @property
    def channel(self) -> str | int:
        """The channel to blame for the latest score: its name, or else its position."""
        position = self._engine.channel
        return position if self._channels.names is None else self._channels.names[position]

    def reset(self) -> None:
        """Forget every sample, as after a break in the signal."""
        self._restore(np.empty((self._channels.number, 0)), 0)

    def push(self, sample: Any) -> float:
        """Take one sample, and return its score.

        A sample is a number, or one number for each channel. If the channels have names, it may be
        a dict, a named tuple or a pandas row, from which they are picked by name.
        """
        if isinstance(sample, float):
            values = [sample]
        else:
            channels = self._channels
            values = to_floats(as_sample(sample, channels.number, channels.names)).tolist()
        score = self._engine.push(values)
        self.n_seen += 1
        return score

    def extend(self, values: Any) -> Array:
        """Take `(T,)`, `(C, T)` or a frame with time down its rows, and return the `T` scores."""
        if is_frame(values) and len(values) == 0:
            return np.empty(0)
        reading = read(values, {}, self._channels)
        if len(reading.tracks) > 1:
            raise InputError(
                f"a stream follows one recording, but these are {len(reading.tracks)}; the "
                "channels of one are an array of shape (channels, time)"
            )
        track = reading.tracks[0]
        scores = np.empty(track.values.shape[1])
        self._engine.extend(track.values, scores, checks.threads(self.detector.n_jobs))
        self.n_seen += track.recording.values.shape[1]
        return np.asarray(reading.arrange([scores])).reshape(-1)

    def _restore(self, recent: Array, seen: int) -> None:
        core = self.detector._memory.core
        self._engine = _core.DetectorStream(core, np.ascontiguousarray(recent))
        self.n_seen = seen

    def _saved_state(self) -> dict[str, Any]:
        recent = self._engine.recent().reshape(self._channels.number, -1)
        return {"detector": self.detector, "recent": recent, "seen": self.n_seen}

    @classmethod
    def _from_saved(cls, options: dict[str, Any], state: dict[str, Any]) -> Self:
        stream = cls(state["detector"], **options)
        stream._restore(state["recent"], state["seen"])
        return stream

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_saved, ({}, self._saved_state())

    def __repr__(self) -> str:
        return f"<DetectorStream, {self.n_seen} samples seen>"
