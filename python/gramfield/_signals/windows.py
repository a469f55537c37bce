"""From recordings to labelled windows."""

import copy
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base import checks
from .._base.arrays import to_floats
from .._base.batch import Batch, BatchSource
from .._base.errors import InputError, option
from .._base.shared_samples import SharedSamples, Windowing
from .._base.types import Array
from .._tables.recordings import Recordings, load_recordings
from .._tables.table import Column
from .cutting import Cut
from .folds import Fold, split
from .sampling import USUAL_MAX_GAP, as_span
from .settings import check_cut
from .timeline import Timeline, count_changes, lay_out


class Windows(BatchSource):
    """Windows of recordings, which `gramfield.windows` returns. They go wherever a batch goes.

    Overlapping windows share their samples. `w[rows]` is a subset, which is again windows, `w[k]`
    is one window as an array, and `np.asarray(w)` copies them all out.

    Attributes
    ----------
    shape : tuple
        `(N, C, n)`, also for one channel.
    y : ndarray or None
        Each window's label.
    groups : ndarray
        The id of each window's recording. In a list, one without an id has its path or position.
    start, stop : ndarray
        The time of each window's first and last sample, or else their rows in its recording.
    has_times : bool
        Whether `start` and `stop` are times.
    positions : ndarray
        The number of each window's first sample in its recording, after any resampling.
    channels : tuple of str or None
        The names of the channels.
    roles
        The columns that were taken as time, id, label and channels. Print it to see them.
    windowing
        `window` and `hop` in samples, the `step` between samples in seconds, and the `rate` if the
        recordings were resampled.
    """

    ndim = 3

    def __init__(
        self, timeline: Timeline, starts: Array, cut: Cut, horizon: int, first: Recordings
    ) -> None:
        self.channels = first.channels
        self.roles = first.roles
        self.windowing = Windowing(cut.window, cut.hop, timeline.step, timeline.rate)
        self.dtype = timeline.samples.dtype
        self._timeline = timeline
        self._starts = starts
        self._horizon = horizon

    def __len__(self) -> int:
        return len(self._starts)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of windows, of channels, and of samples in a window."""
        return len(self), len(self._timeline.samples), self.windowing.window

    @functools.cached_property
    def y(self) -> Array | None:
        """Each window's label, or None."""
        labels = self._timeline.labels
        if labels is None:
            return None
        y = labels.values(self._starts + (self.windowing.window - 1 + self._horizon))
        is_text = y.dtype == object and all(isinstance(label, str) for label in y)
        return y.astype(str) if is_text else y

    @functools.cached_property
    def groups(self) -> Array:
        """The id of each window's recording."""
        return self._timeline.ids[self._recordings()]

    @functools.cached_property
    def start(self) -> Array:
        """The time, or the row in its recording, of each window's first sample."""
        return self._moments(0)

    @functools.cached_property
    def stop(self) -> Array:
        """The time, or the row in its recording, of each window's last sample."""
        return self._moments(self.windowing.window - 1)

    @property
    def has_times(self) -> bool:
        """Whether `start` and `stop` are times."""
        return self._timeline.times is not None

    @property
    def positions(self) -> Array:
        """The number of each window's first sample in its recording, after any resampling."""
        return self._starts - self._timeline.recordings[self._recordings()]

    def _recordings(self) -> Array:
        return np.searchsorted(self._timeline.recordings[1:], self._starts, "right")

    def _moments(self, offset: int) -> Array:
        if self._timeline.times is not None:
            return self._timeline.times[self._starts + offset]
        return self.positions + offset

    def folds(self, count: int = 5) -> list[Fold]:
        """Return pairs of training and test indices, for scikit-learn's `cv=`.

        No group is on both sides. With one group, time is cut into `count` stretches, and the
        windows that overlap the test stretch are left out of training.
        """
        span = self.windowing.window + self._horizon
        return split(self.groups, self._starts, span, count, self.y)

    def _dead_channels(self) -> Array:
        """Return whether each channel has no value at all in each window, (windows, channels)."""
        stops = self._starts + self.windowing.window
        is_dead = np.empty(self.shape[:2], bool)
        for channel, samples in enumerate(self._timeline.samples):
            known_before = np.append(0, np.cumsum(~np.isnan(samples)))
            is_dead[:, channel] = known_before[stops] == known_before[self._starts]
        return is_dead

    def _samples(self) -> SharedSamples:
        return SharedSamples(self._timeline.samples, self._starts, self.windowing.window)

    def _as_batch(self) -> Batch:
        batch = Batch(self._samples(), single_points=True)
        batch.channel_names = self.channels
        batch.y = self.y
        batch.groups = self.groups
        batch.first_rows = self._starts
        batch.windowing = self.windowing
        return batch

    def __getitem__(self, key: Any) -> Any:
        rows, *others = key if isinstance(key, tuple) and key else (key,)
        if rows is None or rows is Ellipsis:
            return np.asarray(self)[key]
        starts = self._starts[rows]
        if starts.ndim > 1:
            raise IndexError("windows are chosen by a slice, a mask, or a flat array of indices")
        if starts.ndim == 0:
            return self._samples()[rows][tuple(others)].copy()
        part = copy.copy(self)
        for name in ("y", "groups", "start", "stop"):
            vars(part).pop(name, None)
        part._starts = starts
        # scikit-learn asks for `w[rows, ...]`, which is still whole windows.
        if all(
            other is Ellipsis or (isinstance(other, slice) and other == slice(None))
            for other in others
        ):
            return part
        return np.asarray(part)[(slice(None), *others)]

    def __iter__(self) -> Iterator[Array]:
        return (self[row] for row in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self._samples().__array__(dtype, copy)

    def __repr__(self) -> str:
        count, channels, length = self.shape
        return f"<{count:,} windows of {channels} channel(s) and {length:,} samples; {self.roles}>"


def windows(
    recording: Any,
    window: int | str,
    hop: int | str | None = None,
    *,
    columns: Column | Sequence[Column] | None = None,
    time: Any = "auto",
    id: Any = "auto",
    label: Any = "auto",
    rate: float | None = None,
    max_gap: int | str | None = None,
    horizon: int | str = 0,
    pure: bool = False,
    **file_options: Any,
) -> Windows:
    """Cut recordings into windows, with their labels, groups, times and channel names.

    The rows are put in time order. No window crosses from one id to another or over a hole, and
    none reads a row later than its end. Windows whose label is missing are left out.

    Parameters
    ----------
    recording : array, frame, path, or a list of those
        A signal `(T,)` or `(C, T)`, or a table with time down its rows: a file, or a pandas, polars
        or Arrow frame. A list is several separate recordings.
    window, hop : int or str
        The length of a window, and the distance from one to the next, which is by default half a
        window. Where there are times, these and `horizon` and `max_gap` may be durations such as
        "2s". A duration on an uneven clock resamples it at its usual step.
    columns : str, int, a sequence of them, or None
        The channels, by heading or by position from 0. None takes all that have no other role.
    time, id, label : "auto", str, int or None
        The clock, the column that tells recordings apart, and the labels. "auto" finds them by
        their types and headings, and None uses no such column. `time` and `id` may be lists of
        columns. Beside an array, each is one value a sample. Beside a list, `label` may have one
        entry for each recording: a label, or one label a sample.
    rate : float, optional
        The samples a second to resample to.
    max_gap : int or str, optional
        No window spans a longer hole. The default is ten usual steps.
    horizon : int or str
        A window's label is that of its last sample, or of the one this much later.
    pure : bool
        Whether to leave out the windows within which the label changes.
    **file_options
        `skip_columns`, `delimiter`, `decimal`, `header`, `encoding`, `skip_rows` and `dayfirst`, as
        in `gramfield.datasets.read_series`.

    Examples
    --------
    >>> import gramfield as gf
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"run": [1] * 6 + [2] * 4, "flow": range(10)})
    >>> frame["label"] = list("aaaabbbbbb")
    >>> w = gf.windows(frame, 4)
    >>> w.shape, w.channels
    ((3, 1, 4), ('flow',))
    >>> w.y.tolist(), w.groups.tolist(), w.start.tolist()
    (['a', 'b', 'b'], [1, 1, 2], [0, 2, 0])
    """
    pure = checks.flag("pure", pure)
    parts = load_recordings(
        recording, columns=columns, time=time, id=id, label=label, **file_options
    )
    timeline, cut, horizon = _plan(parts, window, hop, rate, max_gap, horizon)
    if timeline.labels is None and (horizon or pure):
        name = "horizon" if horizon else "pure"
        raise InputError(f"{option(name)} needs labels: pass {option('label')}", option=name)

    bounds = itertools.pairwise(timeline.stretches.tolist())
    starts = np.concatenate([cut.starts(begin, end - horizon) for begin, end in bounds])
    if len(starts) == 0:
        raise _too_short(timeline, cut.window + horizon)
    labels = timeline.labels
    if labels is not None and labels.is_missing.any():
        starts = starts[~labels.is_missing[starts + (cut.window - 1 + horizon)]]
    if labels is not None and pure:
        changes = count_changes(labels) if timeline.changes is None else timeline.changes
        starts = starts[changes[starts] == changes[starts + (cut.window - 1)]]
    if len(starts) == 0:
        fault = "a missing or changing label" if pure else "a missing label"
        raise InputError(f"no window is left, since each has {fault}", option="label")
    if isinstance(timeline.samples, np.ma.MaskedArray):
        timeline = timeline._replace(samples=to_floats(timeline.samples))
    return Windows(timeline._replace(changes=None), starts, cut, horizon, parts[0])


def stretches(source: Any, window: Any, hop: Any) -> tuple[list[Array], Cut]:
    """Return the unbroken stretches (channels, time) that `windows` would cut, and how."""
    parts = load_recordings(source, label=None)
    timeline, cut, _ = _plan(parts, window, hop, None, None, 0)
    bounds = itertools.pairwise(timeline.stretches)
    return [timeline.samples[:, begin:end] for begin, end in bounds], cut


def _plan(
    parts: list[Recordings], window: Any, hop: Any, rate: Any, max_gap: Any, horizon: Any
) -> tuple[Timeline, Cut, int]:
    """Return the recordings laid out, and the window, hop and horizon in their samples."""
    window = as_span("window", window)
    hop = None if hop is None else as_span("hop", hop)
    horizon = as_span("horizon", horizon, least=0)
    max_gap = as_span("max_gap", USUAL_MAX_GAP if max_gap is None else max_gap)
    timeline = lay_out(parts, max_gap, [span for span in (window, hop, horizon) if span], rate)
    length = window.in_samples(timeline.step)
    cut = check_cut(length, max(1, length // 2) if hop is None else hop.in_samples(timeline.step))
    return timeline, cut, horizon.in_samples(timeline.step, least=int(horizon.seconds is not None))


def _too_short(timeline: Timeline, needed: int) -> InputError:
    channels, length = timeline.samples.shape
    longest = np.diff(timeline.stretches).max(initial=0)
    message = f"a window needs {needed:,} samples, but the longest unbroken stretch has {longest:,}"
    if length < needed <= channels:
        message += (
            f". Time is the last axis, and the shape is {channels, length}: pass its transpose"
        )
    elif len(timeline.stretches) > len(timeline.recordings):
        message += f"; pass a longer {option('max_gap')} to let windows span the holes"
    return InputError(message, option="window")
