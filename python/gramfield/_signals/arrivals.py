"""What one call gives a stream, as the next samples of its recording."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arrays import is_frame
from .._base.errors import InputError, option
from .._tables.grid import LiveGrid
from .clock import may_repeat_hour

if TYPE_CHECKING:
    from .._tables.recordings import Recording, Recordings


def read_rows(
    values: Any,
    names: Collection[str] | None,
    n_channels: int,
    grid: LiveGrid,
    final: bool,
    options: dict[str, Any],
) -> "Recording":
    """Return the next samples of one recording. A frame gives the channels of those `names`.

    This advances `grid`, which lines up a frame's sensors if they have their own clocks.
    """
    rows = _read(values, names, n_channels, grid, final, options)
    if rows.times is not None:
        grid.unit = rows.unit
    elif final and rows.values.shape[1] == 0 and (last := grid.finish()):
        return rows._replace(values=last.values, times=last.times, unit=grid.unit)
    return rows


def _read(
    values: Any,
    names: Collection[str] | None,
    n_channels: int,
    grid: LiveGrid,
    final: bool,
    options: dict[str, Any],
) -> "Recording":
    from .._tables.recordings import Recording, load_piece, load_recordings

    if isinstance(values, Recording):
        return values
    if not is_frame(values):
        part, *others = load_recordings(values, **{"label": None} | options)
        if others:
            raise InputError("a stream follows one recording, but this is a list of several")
        return _in_time_order(part)
    fitted = None if names is None else list(names)
    if options.get("channel") is not None:
        return _read_sensors(values, fitted, n_channels, grid, final, options)
    rows = _in_time_order(load_piece(values, fitted, **options))
    # The caller refuses another number of channels.
    if rows.times is None or len(rows.values) != n_channels:
        return rows
    samples = grid.take_rows(rows.times, rows.values, final)
    return rows._replace(values=samples.values, times=samples.times, labels=None, rows=None)


def _read_sensors(
    frame: Any,
    fitted: list[str] | None,
    n_channels: int,
    grid: LiveGrid,
    final: bool,
    options: dict[str, Any],
) -> "Recording":
    """Return the samples that some rows with one sensor each complete."""
    from .._tables.recordings import load_sensor_piece

    seen = [] if grid.names is None else grid.names.tolist()
    part, sensors = load_sensor_piece(frame, fitted, seen, **options)
    rows = _in_time_order(part)
    names = list(rows.channels or ())
    if len(names) > n_channels:
        raise InputError(
            f"the stream has {n_channels} channel(s), but the rows have {', '.join(names)}; "
            f"choose among them with {option('columns')}",
            option="columns",
        )
    grid.names = np.array(names, str)
    rows = rows._replace(channels=rows.channels if len(names) == n_channels else None)
    if rows.times is None:  # There are no rows.
        return rows._replace(values=np.empty((n_channels, 0)))
    if rows.rows is not None:
        sensors = sensors[:, rows.rows]
    samples = grid.take_readings(n_channels, rows.times, sensors, rows.values, final)
    return rows._replace(values=samples.values, times=samples.times, labels=None, rows=None)


def _in_time_order(part: "Recordings") -> "Recording":
    """Sort the rows of one call, unless their one step back may be the end of summer time."""
    if len(part.order.bounds) > 2:
        raise InputError(
            f"{part.source} holds {len(part.order.bounds) - 1:,} recordings, told apart by their "
            f"ids. Give each a stream of its own, or pass {option('id', None)} to join them",
            option="id",
        )
    rows = next(part.split())
    times = rows.times
    if times is None or not (falls := np.flatnonzero(times[1:] < times[:-1])).size:
        return rows
    if len(falls) == 1 and may_repeat_hour(times[falls[0]], times[falls[0] + 1]):
        return rows
    is_newest_first = not (times[1:] > times[:-1]).any()
    order = np.arange(len(times))[::-1] if is_newest_first else np.argsort(times, kind="stable")
    return rows._replace(values=rows.values[:, order], times=times[order], labels=None, rows=order)
