"""What one call gives a stream, as the next samples of its recording."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arrays import is_frame
from .._base.errors import InputError, option
from .._tables.grid import LiveGrid, warn_of_last_readings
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
    from .._tables.recordings import Recording, load_piece, load_recordings, load_sensor_piece

    fitted = None if names is None else list(names)
    samples = None
    if isinstance(values, Recording):
        rows = values
    elif not is_frame(values):
        options.setdefault("label", None)
        part, *others = load_recordings(values, **options)
        if others:
            raise InputError("a stream follows one recording, but this is a list of several")
        rows = _in_time_order(part)
    elif options.get("channel") is None:
        rows = _in_time_order(load_piece(values, fitted, **options))
        # The caller refuses another number of channels.
        if rows.times is not None and len(rows.values) == n_channels:
            samples = grid.take_rows(rows.times, rows.values, final)
    else:
        seen = [] if grid.names is None else grid.names.tolist()
        part, sensors = load_sensor_piece(values, fitted, seen, **options)
        rows = _in_time_order(part)
        grid.names = np.array(rows.channels, str)
        rows = _for_channels(rows, n_channels)
        if rows.times is not None:
            sensors = sensors if rows.rows is None else sensors[:, rows.rows]
            samples = grid.take_readings(n_channels, rows.times, sensors, rows.values, final)

    if rows.times is not None:
        grid.unit = rows.unit
    elif final and rows.values.shape[1] == 0:
        samples = grid.finish()
    if final:
        warn_of_last_readings("the stream", grid.n_unused)
    if samples is None:
        return rows
    return rows._replace(
        values=samples.values, times=samples.times, unit=grid.unit, labels=None, rows=None
    )


def _for_channels(rows: "Recording", n_channels: int) -> "Recording":
    """Check that rows with one sensor each fit a stream. Some sensors may be yet to report."""
    names = rows.channels or ()
    if len(names) > n_channels:
        raise InputError(
            f"the stream has {n_channels} channel(s), but the rows have {', '.join(names)}; "
            f"choose among them with {option('columns')}",
            option="columns",
        )
    values = rows.values if rows.values.shape[1] else np.empty((n_channels, 0))
    return rows._replace(values=values, channels=names if len(names) == n_channels else None)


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
