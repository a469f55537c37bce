"""A fitted model's results for a live signal."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.arrays import runs_of, to_floats
from .._base.errors import InputError, option
from .._base.state import ArrayOf, Integer, Nested, Optional, State, require
from .._base.types import Array
from .clock import as_span
from .cutting import view_windows
from .feed import FEED
from .sliding import SlidingWindow, as_sample

_MODELS = ("FieldClassifier", "FieldRegressor", "TiledCNNClassifier", "TrajectoryClassifier")

#: The methods that give one result for each window. A model need not have them all.
_METHODS = ("predict", "predict_proba", "decision_function", "novelty")

#: By default a value is held for at most a window over this. Brief dropouts then pass, and three
#: quarters of a window with one gap in it are still real readings.
_WINDOWS_PER_HOLD = 4


class ModelStream(SlidingWindow):
    """A fitted model's results for the latest samples of a signal. `model.stream` returns one.

    Each result equals that of the model's own method on the same window. A call that raises
    changes nothing. A stream can be pickled and saved, with its model, and it serves one thread at
    a time. It uses the model as that is at each call, so it follows `partial_fit`.

    A NaN repeats its channel's last value, for at most `max_hold` samples in a row, and as many at
    the very start take its first value. In a longer gap the channel is dead. The result for a
    window that includes a dead sample is NaN, whatever the method, and results resume once the last
    such sample has left the window. If the model has `missing="raise"`, a NaN is an error instead.

    Parameters
    ----------
    model : FieldClassifier or FieldRegressor
        A fitted model.
    hop : int or str
        A result falls due when the window is full, and then every `hop` samples.
    window : int, str or None
        The number of samples in a window. None means the length of the training series.
    method : {"predict", "predict_proba", "decision_function", "novelty"}
        The method of the model that gives the results.
    max_hold : int, str or None
        The most samples in a row for which a value is held. None means a quarter of the window.
        If the model was fitted on windows with times, this, `hop` and `window` may be durations
        such as `"2s"`.
    max_gap : int, str or None
        As in `windows`: a longer hole in a frame's clock starts the window afresh.

    Attributes
    ----------
    model, method, max_hold
        As given, with the default of `max_hold` worked out.
    result_times, result_positions : ndarray
        For each result of the last `extend`: the time of its window's last sample, and the number
        of its first.

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(30, random_state=0)
    >>> model = gf.FieldClassifier(random_state=0).fit(X, y)
    >>> live = model.stream(hop=128)
    >>> live.extend(X[:5].ravel()).tolist() == model.predict(X[:5]).tolist()
    True
    """

    _STATE = State(
        model=Nested(*_MODELS, shared=("channels",)),
        recent=ArrayOf(np.float64, "channels", None, finite=False),
        seen=Integer(),
        gap_lengths=ArrayOf(np.int64, "channels"),
        feed=Optional(FEED),
    )

    _engine: _core.SlidingWindow

    def __init__(
        self,
        model: Any,
        *,
        hop: int | str = 1,
        window: int | str | None = None,
        method: str = "predict",
        max_hold: int | str | None = None,
        max_gap: int | str | None = None,
    ) -> None:
        if window is None:
            window = _training_length(model)
        window = _in_samples("window", window, model, least=2)
        hop = _in_samples("hop", hop, model)
        super().__init__(
            window, hop, model.n_channels_, max_gap, getattr(model, "windowing_", None)
        )
        self.model = model
        methods = [name for name in _METHODS if hasattr(model, name)]
        self.method = checks.choice("method", method, methods)
        if max_hold is None:
            max_hold = self.window // _WINDOWS_PER_HOLD
        self.max_hold = _in_samples("max_hold", max_hold, model, least=0)

        is_strict = model.missing == "raise"
        gaps = _core.Gaps.Raise() if is_strict else _core.Gaps.HoldFor(self.max_hold)
        self._engine = _core.SlidingWindow(self.window, self.hop, self._channels, gaps)
        #: An empty array with the type and shape of results. Making it also shows at once, and not
        #: a window later, whether the model takes windows of this length.
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Zeros are novel.
            self._no_results = self._apply(np.zeros((1, self._channels, self.window)))[:0]

    @property
    def dead_channels(self) -> list[int]:
        """The positions of the channels that have a dead sample in the current window."""
        recent = self.series()
        recent = self._with_start_filled(recent, self._engine.seen - recent.shape[1])
        return np.flatnonzero(np.isnan(recent).any(axis=1)).tolist()

    def push(self, sample: Any) -> Any:
        """Take one sample; return the result for the latest window if one is due, or else None.

        A sample is a number, or one number for each channel. If the model knows its channels'
        names, it may be a dict, a named tuple or a pandas row, from which they are picked by name.
        """
        if isinstance(sample, float):
            values = [sample]
        else:
            values = to_floats(as_sample(sample, self._channels, self._channel_names)).tolist()
        results = self._engine.push(values, self._next_results())
        return None if results is None else results[0]

    def extend(self, values: Any, *, final: bool = False, **reading_options: Any) -> Array:
        """Take many samples, and return an array with a result for each window that fell due.

        `values` is `(T,)`, `(C, T)`, or a pandas, polars or Arrow frame with time down its rows,
        from which the model's channels are picked by name if it knows their names. If any result
        is NaN, labels come in an array of objects.

        A frame's clock is followed as in `windows`, whose `reading_options` apply. Rows at another
        rate than the model's are resampled, and `final=True` says that no more will follow.
        """
        parts = self._extend(values, self._take, self._channel_names, final, reading_options)
        results = [part for part in parts if part is not None]
        if any(part.dtype == object for part in results):
            results = [_as_objects(part) for part in results]
        return np.concatenate(results) if results else self._no_results.copy()

    def _take(self, samples: Array) -> Array | None:
        return self._engine.extend(to_floats(samples)[None], self._next_results())

    @property
    def _channel_names(self) -> Array | None:
        return getattr(self.model, "channel_names_", None)

    def _apply(self, windows: Array) -> Array:
        return getattr(self.model, self.method)(windows)

    def _next_results(self) -> Callable[[Array, bool], Array]:
        """Return what gives the results of the windows that fall due next."""
        if self._engine.seen >= self._cut.window + self.max_hold:
            return self._results_for
        start = self.hop * self._cut.count_in(self._engine.seen)
        return lambda samples, has_nan: self._results_for(
            self._with_start_filled(samples, start), has_nan
        )

    def _with_start_filled(self, samples: Array, start: int) -> Array:
        """Give a brief gap at a signal's start its first value. `samples` begin at `start`."""
        # The value must lie in the first window, which may not read ahead.
        reach = min(self.max_hold + 1, self.window) - start
        if reach <= 0 or not np.isnan(samples[:, :1]).any():
            return samples
        filled = samples.copy()
        for channel in filled:
            first = np.isnan(channel[:reach]).argmin()
            channel[:first] = channel[first]
        return filled

    def _results_for(self, samples: Array, has_nan: bool) -> Array:
        """Return a result for each window of (channels, time), in which dead samples are NaN."""
        windows = view_windows(samples, self._cut)
        if not has_nan:
            return self._apply(windows)

        is_dead = np.isnan(samples).any(axis=0)
        dead_before = np.concatenate([[0], np.cumsum(is_dead)])
        starts = self._cut.starts(0, samples.shape[1])
        is_whole = dead_before[starts + self.window] == dead_before[starts]
        if is_whole.all():  # The dead samples lie between windows.
            return self._apply(windows)
        # A run of windows is a view, whereas picking them all at once would copy every one.
        runs = [self._apply(windows[start:stop]) for start, stop in runs_of(is_whole)]
        return _spread(np.concatenate(runs) if runs else self._no_results, is_whole)

    def _saved_options(self) -> dict[str, Any]:
        return {
            "hop": self.hop,
            "window": self.window,
            "method": self.method,
            "max_hold": self.max_hold,
            "max_gap": self.max_gap,
        }

    def _saved_state(self) -> dict[str, Any]:
        recent, seen, gap_lengths = self._engine.state()
        return {
            "model": self.model,
            "recent": recent,
            "seen": seen,
            "gap_lengths": np.array(gap_lengths, np.int64),
            "feed": self._feed,
        }

    def _resume(self, options: dict[str, Any], state: dict[str, Any]) -> None:
        ModelStream.__init__(self, state["model"], **options)
        gap_lengths = state["gap_lengths"].tolist()
        require(min(gap_lengths) >= 0, "gap_lengths", "not be negative")
        self._engine.restore((to_floats(state["recent"]), state["seen"], gap_lengths))
        self._resume_feed(state.get("feed"))

    def __repr__(self) -> str:
        source = f"{type(self.model).__name__}.{self.method}"
        return f"<ModelStream of {source}, window {self.window}, {self.n_seen} samples seen>"


class StreamMixin:
    """Gives a model of series its `stream` method."""

    def stream(
        self,
        hop: int | str = 1,
        window: int | str | None = None,
        method: str = "predict",
        max_hold: int | str | None = None,
        max_gap: int | str | None = None,
    ) -> ModelStream:
        """Return a stream that takes samples as they come, and predicts from the latest window.

        Its `push` takes one sample and its `extend` takes many. The results equal those of
        `method` on the same windows, and `gramfield.save` keeps the stream with its model.

        Parameters
        ----------
        hop : int, default 1
            The samples from one result to the next.
        window : int or None, default None
            The samples in a window. None means the length of the training series.
        method : {"predict", "predict_proba", "decision_function", "novelty"}, default "predict"
            The method that gives each result.
        max_hold : int or None, default None
            The most missing samples in a row for which a channel's last value is held. Past that,
            results are NaN until the gap has left the window. None means a quarter of the window.
        max_gap : int, str or None, default None
            As in `windows`: a longer hole in a frame's clock starts the window afresh.
        """
        self._require_fitted("n_channels_")  # type: ignore[attr-defined]
        return ModelStream(
            self, hop=hop, window=window, method=method, max_hold=max_hold, max_gap=max_gap
        )


def _training_length(model: Any) -> int:
    if not hasattr(model, "n_features_in_"):
        raise InputError(
            f"the model was fitted on series of unequal lengths, so {option('window')} is needed",
            option="window",
        )
    return model.n_features_in_


def _in_samples(name: str, value: Any, model: Any, least: int = 1) -> int:
    """Check an option that is a number of samples, or a duration if the model knows their step."""
    span = as_span(name, value, least)
    step = getattr(getattr(model, "windowing_", None), "step", None)
    if span.seconds is not None and step is None:
        raise checks.refusal(name, "must be a number of samples: the model was not fitted on times")
    return span.in_samples(step, least)


def _spread(results: Array, is_whole: Array) -> Array:
    """Return the results in the places of the whole windows, and NaN in the others."""
    if results.dtype.kind != "f":
        results = _as_objects(results)
    spread = np.full((len(is_whole), *results.shape[1:]), np.nan, results.dtype)
    spread[is_whole] = results
    return spread


def _as_objects(labels: Array) -> Array:
    """Keep each label as it is. A cast to objects would turn some dates into integers."""
    return np.fromiter(labels, object, len(labels))
