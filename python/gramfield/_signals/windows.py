"""From recordings to labelled windows.

The recordings are laid end to end on a timeline, as unbroken stretches at one rate. Windows are
positions on that timeline, and each takes its label from one of its rows.
"""

import copy
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from .._base import checks
from .._base.arrays import to_floats
from .._base.batch import Batch, BatchSource, SharedSamples, Windowing, is_other_rate
from .._base.caching import cached_property
from .._base.errors import InputError, bad_option, option, warn_caller
from .._base.folds import Split, split
from .._base.labels import FEW_CLASSES, is_quantity
from .._base.types import Array
from .._tables.read_options import Column
from .._tables.recordings import Recordings, load_recordings
from .._tables.table import Keys
from .._tables.times import Times, number_by_appearance
from .clock import (
    PACE_STEPS,
    Span,
    Survey,
    are_even,
    as_span,
    has_other_rate,
    needs_clock,
    resample,
    survey,
)
from .cutting import TOLERATED_SHARE, Cut, check_cut, warn_of_unused


class _Timeline(NamedTuple):
    """The samples of all recordings, one after another."""

    #: (channels, time).
    samples: Array
    times: Array | None
    #: The label of each row. The rows are the samples, unless they were resampled.
    labels: Keys | None
    #: Where each recording starts and the last ends, and the same for the unbroken stretches.
    recordings: Array
    stretches: Array
    ids: Array
    #: The seconds from one sample to the next, and the rate if the recordings were resampled.
    step: float | None = None
    rate: float | None = None
    #: After resampling: the first and the last of the rows that each sample was made from.
    rows: tuple[Array, Array] | None = None

    def first_rows(self, samples: Array) -> Array:
        """Return the first row that went into each of some samples."""
        return samples if self.rows is None else self.rows[0][samples]

    def last_rows(self, samples: Array) -> Array:
        """Return the last row that went into each of some samples."""
        return samples if self.rows is None else self.rows[1][samples]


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
    last_y : ndarray or None
        With a `horizon`, the latest label that is known at each window's end: the forecast to beat.
        It is NaN or None where the recording has had none yet.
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
    dead_channels : ndarray
        Whether each channel has no value at all in each window, as `(N, C)`.
    roles
        The columns that were taken as time, id, label and channels. Print it to see them.
    windowing
        `window` and `hop` in samples, the `step` between samples in seconds, and the `rate` if the
        recordings were resampled.
    """

    ndim = 3

    def __init__(
        self,
        timeline: _Timeline,
        starts: Array,
        label_rows: Array | None,
        cut: Cut,
        horizon: int,
        first: Recordings,
    ) -> None:
        self.channels = first.channels
        self.roles = first.roles
        self.windowing = Windowing(cut.window, cut.hop, timeline.step, timeline.rate)
        self.dtype = timeline.samples.dtype
        self._timeline = timeline
        self._starts = starts
        #: The row that gives each window its label.
        self._label_rows = label_rows
        self._horizon = horizon

    def __len__(self) -> int:
        return len(self._starts)

    @property
    def shape(self) -> tuple[int, int, int]:
        """The numbers of windows, of channels, and of samples in a window."""
        return len(self), len(self._timeline.samples), self.windowing.window

    @cached_property
    def y(self) -> Array | None:
        """Each window's label, or None."""
        labels = self._timeline.labels
        if labels is None:
            return None
        y = labels.values(self._label_rows)
        is_text = y.dtype == object and all(isinstance(label, str) for label in y)
        return y.astype(str) if is_text else y

    @property
    def last_y(self) -> Array | None:
        """With a horizon, the latest label that is known at each window's end."""
        timeline = self._timeline
        if timeline.labels is None or not self._horizon:
            return None
        is_missing = timeline.labels.is_missing
        latest_known = np.maximum.accumulate(np.where(is_missing, -1, np.arange(len(is_missing))))
        rows = latest_known[timeline.last_rows(self._starts + self.windowing.window - 1)]
        is_unknown = rows < timeline.first_rows(timeline.recordings[self._recordings()])
        return timeline.labels.take(rows)._replace(is_missing=is_unknown).values_or_gaps()

    @cached_property
    def groups(self) -> Array:
        """The id of each window's recording."""
        return self._timeline.ids[self._recordings()]

    @cached_property
    def start(self) -> Array:
        """The time, or the row in its recording, of each window's first sample."""
        return self._moments(0)

    @cached_property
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

    def folds(self, count: int = 5) -> list[Split]:
        """Return pairs of training and test indices, for scikit-learn's `cv=`.

        No group is on both sides. With one group, time is cut into `count` stretches, and the
        windows that overlap the test stretch are left out of training.
        """
        span = self.windowing.window + self._horizon
        return split(self.groups, self._starts, span, count, self.y)

    @property
    def dead_channels(self) -> Array:
        """Whether each channel has no value at all in each window, as `(N, C)`."""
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
        batch.has_horizon = self._horizon > 0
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
        part._label_rows = None if self._label_rows is None else self._label_rows[rows]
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
    label_by: Literal["last", "majority", "any"] = "last",
    channel: Column | None = None,
    rate: float | None = None,
    max_gap: int | str | None = None,
    horizon: int | str = 0,
    pure: bool = False,
    **file_options: Any,
) -> Windows:
    """Cut recordings into windows, with their labels, groups, times and channel names.

    The rows are put in time order. No window crosses from one id to another or over a hole, and
    none reads a row later than its end. Windows whose label is missing are left out. A warning
    counts the rows that holes or short recordings keep out of every window.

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
        entry for each recording: a label, or one label a sample. `label` may also be a frame or a
        file of intervals, with a start, an end, a label and perhaps an id in each row. Rows
        outside every interval have no label.
    label_by : {"last", "majority", "any"}
        A window's label is that of its last row, that of most of its rows, or the rarest label
        that any of its rows has. With "any", a brief event labels every window that holds it.
    channel : str, int or None
        In a table with one sensor a row, the column that names the sensors. Each is a channel.
    rate : float, optional
        The samples a second to resample to. Rows that come at several rates are resampled to the
        usual one, with a warning.
    max_gap : int or str, optional
        No window spans a longer hole. The default is ten usual steps.
    horizon : int or str
        Take each window's label from the rows this much later, as for a forecast.
    pure : bool
        Whether to leave out the windows within which the label changes.
    **file_options
        `skip_columns`, `delimiter`, `decimal`, `header`, `encoding`, `skip_rows`, `dayfirst`,
        `na_values` and `sheet`, as in `gramfield.datasets.read_series`.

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
    checks.choice("label_by", label_by, ("last", "majority", "any"))
    parts = load_recordings(
        recording, columns=columns, time=time, id=id, label=label, channel=channel, **file_options
    )
    timeline, cut, horizon = _plan(parts, window, hop, rate, max_gap, horizon)
    asked = {"horizon": horizon, "pure": pure, "label_by": label_by != "last"}
    for name, is_asked in asked.items():
        if is_asked and timeline.labels is None:
            raise InputError(f"{option(name)} needs labels: pass {option('label')}", option=name)

    bounds = itertools.pairwise(timeline.stretches.tolist())
    starts = np.concatenate([cut.starts(begin, end - horizon) for begin, end in bounds])
    if len(starts) == 0:
        raise _too_short(timeline, cut.window + horizon)
    _warn_of_unused_rows(timeline, Cut(cut.window + horizon, cut.hop))
    label_rows = None
    if timeline.labels is not None:
        starts, label_rows = _label(timeline, timeline.labels, starts, cut, horizon, label_by, pure)
    if isinstance(timeline.samples, np.ma.MaskedArray):
        timeline = timeline._replace(samples=to_floats(timeline.samples))
    return Windows(timeline, starts, label_rows, cut, horizon, parts[0])


def stretches(
    source: Any, window: Any, hop: Any, rate: Any = None, max_gap: Any = None, **options: Any
) -> tuple[list[Array], Cut]:
    """Return the unbroken stretches (channels, time) that `windows` would cut, and how."""
    options.setdefault("label", None)
    parts = load_recordings(source, **options)
    timeline, cut, _ = _plan(parts, window, hop, rate, max_gap, 0)
    _warn_of_unused_rows(timeline, cut)
    bounds = itertools.pairwise(timeline.stretches)
    return [timeline.samples[:, begin:end] for begin, end in bounds], cut


def _plan(
    parts: list[Recordings], window: Any, hop: Any, rate: Any, max_gap: Any, horizon: Any
) -> tuple[_Timeline, Cut, int]:
    """Return the recordings laid out, and the window, hop and horizon in their samples."""
    window = as_span("window", window)
    hop = None if hop is None else as_span("hop", hop)
    horizon = as_span("horizon", horizon, least=0)
    timeline = _lay_out(parts, max_gap, [span for span in (window, hop, horizon) if span], rate)
    length = window.in_samples(timeline.step)
    cut = check_cut(length, max(1, length // 2) if hop is None else hop.in_samples(timeline.step))
    return timeline, cut, horizon.in_samples(timeline.step, least=int(horizon.seconds is not None))


def _lay_out(parts: list[Recordings], max_gap: Any, spans: list[Span], rate: Any) -> _Timeline:
    """Join recordings and find their holes. They are resampled if that is needed for one rate."""
    clock = _join_clocks(parts)
    timeline = _join(parts, clock)
    durations = [span.name for span in spans if span.seconds is not None]
    if rate is not None:
        rate = checks.real("rate", rate)
        if not 0 < rate < math.inf:
            raise bad_option("rate", f"must be above 0 and finite, got {rate}")
        durations.append("rate")
    is_gap_timed = max_gap is not None and as_span("max_gap", max_gap).seconds is not None
    if is_gap_timed and (clock is None or clock.unit is None):
        raise needs_clock("max_gap", parts[0].source)

    step = None
    if clock is not None:
        found = survey(clock.times, timeline.recordings, clock.unit, max_gap)
        timeline = timeline._replace(
            stretches=np.sort(np.append(timeline.recordings, found.breaks))
        )
        step = _step_of_median_row(found.steps, np.diff(timeline.recordings))
    if clock is None or clock.unit is None or step is None:
        if durations:
            raise needs_clock(durations[0], parts[0].source)
        return timeline
    if rate is not None:
        return _resampled(timeline, clock, rate)

    if found.is_even.all() and are_even(np.nan_to_num(found.steps / step, nan=1)):
        return timeline._replace(step=step)
    if durations:
        resampled = _resampled(timeline, clock, 1 / step)
        _warn_of_merged_rows(timeline, resampled, durations[0])
        return resampled
    odd_one = _first_at_other_rate(timeline, clock, found, step)
    if odd_one is None:
        return timeline._replace(step=step)
    name = parts[0].source if len(found.steps) == 1 else f"recording {timeline.ids[odd_one]}"
    warn_caller(
        f"{name} has rows at another rate than the usual one every {step:g} s, so all rows are "
        f"resampled to that. To choose the rate, pass {option('rate')}; to take the rows as they "
        f"are, pass {option('time', None)}"
    )
    return _resampled(timeline, clock, 1 / step)


def _first_at_other_rate(
    timeline: _Timeline, clock: Times, found: Survey, step: float
) -> int | None:
    """Return the first recording whose windows would clearly cover another length of time."""
    bounds = timeline.recordings
    lengths = np.diff(bounds)
    changes_rate = found.n_at_other_rate > TOLERATED_SHARE * lengths
    # A few irregular steps may look steady by chance.
    for number in np.flatnonzero(changes_rate | (lengths > PACE_STEPS)).tolist():
        if changes_rate[number]:
            return number
        times = clock.times[bounds[number] : bounds[number + 1]]
        if is_other_rate(found.steps[number], step) and has_other_rate(times, clock.unit, step):
            return number
    return None


def _warn_of_merged_rows(before: _Timeline, after: _Timeline, duration: str) -> None:
    """A clock that is written more coarsely than the rows come seems slower than they are."""
    rows = before.samples.shape[1]
    samples = after.samples.shape[1]
    if samples < (1 - TOLERATED_SHARE) * rows:
        warn_caller(
            f"the clock is uneven or repeats its times, so {rows:,} rows are averaged into "
            f"{samples:,} samples, {after.step:g} s apart. To keep every row, give "
            f"{option(duration)} and the other lengths in samples; to choose the rate, pass "
            f"{option('rate')}"
        )


def _step_of_median_row(steps: Array, lengths: Array) -> float | None:
    """Return the recordings' usual step, with each counting by its length."""
    order = np.argsort(steps)[: np.count_nonzero(~np.isnan(steps))]
    if len(order) == 0:
        return None
    rows = np.cumsum(lengths[order])
    return float(steps[order[np.searchsorted(rows, rows[-1] / 2)]])


def _join_clocks(parts: list[Recordings]) -> Times | None:
    clocks = [part.order.clock for part in parts]

    for part, clock in zip(parts, clocks, strict=True):
        if _kind_of(clock) != _kind_of(clocks[0]):
            raise InputError(
                f"{part.source} and {parts[0].source} do not tell the time in the same way; pass "
                f"{option('time')} to name their clock, or {option('time', None)} to count samples",
                option="time",
            )
    known = [clock for clock in clocks if clock is not None]
    if not known:
        return None
    times = _concatenate([clock.times for clock in known])
    return Times.of(times) if times.dtype.kind in "Mm" else Times(times, known[0].unit)


def _kind_of(clock: Times | None) -> Any:
    """Return what clocks must share to be joined: dates, durations, or numbers of one unit."""
    if clock is None:
        return None
    return clock.times.dtype.kind if clock.times.dtype.kind in "Mm" else ("numbers", clock.unit)


def _join(parts: list[Recordings], clock: Times | None) -> _Timeline:
    offsets = np.cumsum([0] + [part.values.shape[1] for part in parts])
    starts = [
        offset + part.order.bounds[:-1] for offset, part in zip(offsets[:-1], parts, strict=True)
    ]
    bounds = np.concatenate([*starts, offsets[-1:]])
    ids = _concatenate([np.zeros(1, int) if p.order.ids is None else p.order.ids for p in parts])
    samples = _concatenate([part.values for part in parts])
    times = None if clock is None else clock.times
    return _Timeline(samples, times, _join_labels(parts), bounds, bounds, ids)


def _join_labels(parts: list[Recordings]) -> Keys | None:
    known = [part.labels for part in parts if part.labels is not None]
    if not known or len(parts) == 1:
        return parts[0].labels
    labels = []
    for part in parts:
        if part.labels is None:
            warn_caller(f"{part.source} has no labels, so it gives no windows")
            length = part.values.shape[1]
            filler = known[0].take(np.zeros(length, np.intp))
            labels.append(filler._replace(is_missing=np.ones(length, bool)))
        else:
            labels.append(part.labels)
    return Keys.join(labels)


def _concatenate(arrays: list[Array]) -> Array:
    """Join arrays along their last axis, without copying a lone one."""
    if len(arrays) == 1:
        return arrays[0]
    if any(isinstance(array, np.ma.MaskedArray) for array in arrays):
        arrays = [to_floats(array) for array in arrays]
    return np.concatenate(arrays, axis=-1)


def _resampled(timeline: _Timeline, clock: Times, rate: float) -> _Timeline:
    # An even clock cannot go on through the hour that local time repeats.
    set_back = 1 + np.flatnonzero(clock.times[1:] < clock.times[:-1])
    old_bounds = np.union1d(timeline.stretches, set_back)
    stretches = [
        resample(timeline.samples[:, start:end], clock.times[start:end], clock.unit, 1 / rate)
        for start, end in itertools.pairwise(old_bounds)
    ]
    bounds = np.cumsum([0] + [len(stretch.times) for stretch in stretches])
    starts = np.repeat(old_bounds[:-1], np.diff(bounds))
    first_rows = starts + np.concatenate([stretch.first_rows for stretch in stretches])
    last_rows = starts + np.concatenate([stretch.last_rows for stretch in stretches])
    return timeline._replace(
        samples=_concatenate([stretch.values for stretch in stretches]),
        times=_concatenate([stretch.times for stretch in stretches]),
        recordings=bounds[np.searchsorted(old_bounds, timeline.recordings)],
        stretches=bounds,
        step=float(f"{1 / rate:.12g}"),
        rate=rate,
        rows=(first_rows, last_rows),
    )


def _too_short(timeline: _Timeline, needed: int) -> InputError:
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


def _warn_of_unused_rows(timeline: _Timeline, cut: Cut) -> None:
    """Count the samples that are in no window, unless only the recordings' last few are."""
    lengths = np.diff(timeline.stretches)
    short_starts = timeline.stretches[:-1][(lengths > 0) & (lengths < cut.window)]
    n_short = len(short_starts)
    unused = cut.left_over(lengths)
    ends_at_hole = ~np.isin(timeline.stretches[1:], timeline.recordings)
    loses_many = unused[ends_at_hole].sum() > TOLERATED_SHARE * lengths.sum()
    if len(lengths) > 1 and (n_short or loses_many):
        total = f"{lengths.sum():,} {'rows' if timeline.rate is None else 'resampled rows'}"
        first_id = None
        if n_short and len(timeline.ids) > 1:
            first_id = timeline.ids[timeline.recordings[1:].searchsorted(short_starts[0], "right")]
        warn_of_unused(unused.sum(), total, n_short, cut.window, bool(ends_at_hole.any()), first_id)


def _label(
    timeline: _Timeline,
    labels: Keys,
    starts: Array,
    cut: Cut,
    horizon: int,
    label_by: str,
    pure: bool,
) -> tuple[Array, Array]:
    """Return the starts of the windows that have a label, and the row that gives each its own."""
    if pure:
        changes = np.cumsum(_starts_run(labels))
        at_start = changes[timeline.last_rows(starts)]
        starts = starts[at_start == changes[timeline.last_rows(starts + cut.window - 1)]]
    rows = timeline.last_rows(starts + horizon + cut.window - 1)
    if label_by != "last":
        rows = _winning_rows(labels, timeline.first_rows(starts + horizon), rows, label_by)
    has_label = ~labels.is_missing[rows]
    if not has_label.any():
        fault = "a missing or changing label" if pure else "a missing label"
        advice = "" if pure or label_by == "any" else f"; {_keep_brief_events()}"
        raise InputError(f"no window is left, since each has {fault}{advice}", option="label")
    if label_by == "last" and not (pure or horizon):
        _warn_of_missed_events(labels, rows)
    return starts[has_label], rows[has_label]


def _keep_brief_events() -> str:
    return f"pass {option('label_by', 'any')} to label each window with the rarest that it holds"


def _starts_run(labels: Keys) -> Array:
    """Return whether each row's label is another than that of the row before, or is missing."""
    is_start = labels.is_missing.copy()
    is_start[0] = True
    is_start[1:] |= labels.is_missing[:-1]
    np.not_equal(labels.codes[1:], labels.codes[:-1], out=is_start[1:], where=~is_start[1:])
    return is_start


def _winning_rows(labels: Keys, first_rows: Array, last_rows: Array, label_by: str) -> Array:
    """Return a row with the commonest label of each window, or with the rarest of all that it has.

    A tie goes to the label that comes later in the window.
    """
    is_start = _starts_run(labels)
    known_starts = is_start & ~labels.is_missing
    if is_quantity(labels.values(known_starts)):
        raise InputError(
            f"{option('label_by', label_by)} is for classes, but the labels have fractions, as a "
            "quantity does",
            option="label_by",
        )
    # Class 0 stands for a missing label.
    class_of_run = np.zeros(is_start.sum(), np.intp)
    class_of_run[known_starts[is_start]] = 1 + number_by_appearance(labels.codes[known_starts])
    classes = class_of_run[np.cumsum(is_start) - 1]
    rows_by_class = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes)))

    winners = last_rows.copy()
    best = np.full(len(winners), -np.inf)
    for number, rows in enumerate(rows_by_class):
        if len(rows) == 0 or (number == 0 and label_by == "any"):
            continue
        near = slice(last_rows.searchsorted(rows[0]), first_rows.searchsorted(rows[-1], "right"))
        ends = rows.searchsorted(last_rows[near], "right")
        counts = ends - rows.searchsorted(first_rows[near])
        scores = counts if label_by == "majority" else -len(rows)
        latest = rows[ends - 1]
        is_better = (scores > best[near]) | ((scores == best[near]) & (latest > winners[near]))
        wins = is_better & (counts > 0)
        winners[near] = np.where(wins, latest, winners[near])
        best[near] = np.where(wins, scores, best[near])
    return winners


def _warn_of_missed_events(labels: Keys, label_rows: Array) -> None:
    """Warn if most of the runs of some label are too brief for any window to end in them."""
    is_start = _starts_run(labels)
    run_starts = np.flatnonzero(is_start & ~labels.is_missing)
    # Labels that change all the time are sampled by the windows, and are no events.
    if len(run_starts) > 2 * len(label_rows):
        return
    values = labels.values(run_starts)
    if is_quantity(values) or (values.dtype.kind in "iuf" and len(np.unique(values)) > FEW_CLASSES):
        return
    known_rows = label_rows[~labels.is_missing[label_rows]]
    is_missed = np.ones(len(run_starts), bool)
    is_missed[run_starts.searchsorted(known_rows, "right") - 1] = False
    classes = number_by_appearance(labels.codes[run_starts])
    totals = np.bincount(classes)
    missed = np.bincount(classes[is_missed], minlength=len(totals))
    worst = (missed / totals).argmax()
    if 2 * missed[worst] > totals[worst]:
        (label,) = values[classes == worst][:1].tolist()
        warn_caller(
            f"the label {label!r} is too brief to reach a window's last row in {missed[worst]:,} "
            f"of the {totals[worst]:,} places where it occurs, so it labels no window there; "
            f"{_keep_brief_events()}"
        )
