"""Treating rows that arrive live as `windows` treats those of a whole file."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._base.shared_samples import Windowing
from .._tables.clock import Clock
from .._tables.live import Chunk
from .sampling import (
    USUAL_MAX_GAP,
    Span,
    as_span,
    as_ticks,
    find_pace,
    for_resampling,
    longest_step,
    resample,
)


def even_stretches(
    chunks: Iterable[Chunk], windowing: Windowing, max_gap: Any = None
) -> Iterator[tuple[Chunk, bool]]:
    """Yield chunks at the rate of `windowing`, each with whether it starts a new stretch of its id.

    A stretch starts with an id's first row, after a hole, and where the clock steps back. Ids may
    take turns. The usual step, from which holes are judged, is that of an id's first chunk.
    """
    gap = as_span("max_gap", USUAL_MAX_GAP if max_gap is None else max_gap)
    recordings: dict[Any, _LiveRecording] = {}
    for chunk in chunks:
        if chunk.id not in recordings:
            recordings[chunk.id] = _LiveRecording(windowing, gap)
        yield from recordings[chunk.id].extend(chunk)
    for recording in recordings.values():
        yield from recording.finish()


class _LiveRecording:
    """The stretch that one id's rows are in."""

    def __init__(self, windowing: Windowing, max_gap: Span) -> None:
        self._windowing = windowing
        self._max_gap = max_gap
        self._usual_step = math.nan
        self._last_time: Any = None
        self._has_equal_times = False
        #: How many samples of the stretch have been yielded, and the time of the first.
        self._count = 0
        self._origin: Any = None
        #: The rows that the next resampled value needs.
        self._waiting: Chunk | None = None

    def extend(self, chunk: Chunk) -> Iterator[tuple[Chunk, bool]]:
        """Yield what a chunk completes."""
        if chunk.times is None or chunk.unit is None or self._windowing.rate is None:
            step = None
        else:
            times, step = for_resampling(Clock(chunk.times, chunk.unit), 1 / self._windowing.rate)
            unit = Clock.of(times).unit if times.dtype.kind in "Mm" else chunk.unit
            chunk = chunk._replace(times=times, unit=unit)
        breaks = self._find_breaks(chunk)
        for start, end in itertools.pairwise(sorted({0, *breaks, chunk.values.shape[1]})):
            if start in breaks:
                yield from self.finish()
            part = _rows(chunk, slice(start, end))
            if step is None:
                yield part, self._count == 0
                self._count += end - start
            else:
                self._waiting = part if self._waiting is None else _joined(self._waiting, part)
                # On a coarse clock, more rows may yet come with the same time as the last.
                yield from self._resampled(holds_last=self._has_equal_times)

    def finish(self) -> Iterator[tuple[Chunk, bool]]:
        """End the stretch."""
        yield from self._resampled(holds_last=False)
        self._count = 0
        self._origin = None
        self._waiting = None

    def _find_breaks(self, chunk: Chunk) -> set[int]:
        if chunk.times is None:
            return set()
        before = chunk.times[0] if self._last_time is None else self._last_time
        times = np.append(before, chunk.times)
        steps = np.diff(as_ticks(times))
        self._has_equal_times |= bool((steps[self._last_time is None :] == 0).any())
        self._last_time = chunk.times[-1]
        if math.isnan(self._usual_step):
            self._usual_step = find_pace(np.sort(times), chunk.unit, self._max_gap).step
        longest = longest_step(self._usual_step, chunk.unit, self._max_gap)
        return set(np.flatnonzero((steps < 0) | (steps > longest)).tolist())

    def _resampled(self, holds_last: bool) -> Iterator[tuple[Chunk, bool]]:
        rows = self._waiting
        if rows is None or rows.times is None or self._windowing.rate is None:
            return
        times, step = for_resampling(Clock(rows.times, rows.unit), 1 / self._windowing.rate)
        if self._origin is None:
            self._origin = times[0]
        values, new_times, latest = resample(rows.values, times, step, self._origin, self._count)
        count = len(latest) - int(holds_last and len(latest) > 0 and latest[-1] == len(times) - 1)
        if count:
            done = _rows(rows, latest[:count])._replace(
                values=values[:, :count], times=new_times[:count]
            )
            is_new = self._count == 0
            self._count += count
            self._waiting = _rows(rows, slice(latest[count - 1], None))
            yield done, is_new


def _rows(chunk: Chunk, rows: Any) -> Chunk:
    times = None if chunk.times is None else chunk.times[rows]
    labels = None if chunk.labels is None else chunk.labels[rows]
    return chunk._replace(values=chunk.values[:, rows], times=times, labels=labels)


def _joined(first: Chunk, second: Chunk) -> Chunk:
    def join(one: Any, other: Any) -> Any:
        return None if one is None else np.concatenate([one, other], axis=-1)

    return second._replace(
        values=join(first.values, second.values),
        times=join(first.times, second.times),
        labels=join(first.labels, second.labels),
    )
