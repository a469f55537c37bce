"""Sensors that each have their own clock, put on one grid without reading ahead.

The grid is the clock of the sensor with the most readings. Where that falls silent, the others'
times fill in. At each time of the grid, every sensor gives its latest reading.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import check_signal_channels
from .._base.errors import InputError, option
from .._base.memory import require_memory
from .._base.types import Array
from .cells import is_number, split_unit
from .channels import Plan, refuse_infinity
from .options import ReadOptions, as_list
from .roles import Roles
from .table import Table
from .times import group_rows, is_steady, steps_of

#: A reading is held for this many of its sensor's steps, and after that the channel has a gap.
_HELD_STEPS = 10
#: The grid has skipped a time where its step is this many times the usual one.
_SKIP = 1.5
#: Fewer readings than this between the times of a clock do not make a clock of their own.
_FEWEST_READINGS = 5


class Readings(NamedTuple):
    """One recording's readings, one after another in time order."""

    times: Array
    #: The number of each reading's channel.
    sensors: Array
    values: Array
    #: The row that each came from.
    rows: Array

    def take(self, chosen: Any) -> "Readings":
        """Return some of the readings."""
        return Readings(*(part[chosen] for part in self))


class Rhythm(NamedTuple):
    """How often the sensors report, in the unit of their times."""

    #: The sensors, from the one whose clock is the grid to the slowest.
    ranking: list[int]
    step: float
    longest_holds: Array


def split_columns(table: Table, options: ReadOptions) -> tuple[list[Any] | None, list[str]]:
    """Return what `columns` names beside `channel`: the columns of values, and the sensors."""
    keys = as_list(options.columns)
    sensors = [key for key in keys if isinstance(key, str) and not table.find(key)]
    return [key for key in keys if key not in sensors] or None, sensors


def prepare(plan: Plan) -> None:
    """Check for a clock, and drop the columns that never change for a sensor, such as its unit."""
    table, roles, order = plan
    if order.clock is None:
        message = f"{option('channel')} needs a clock to line the sensors up; pass {option('time')}"
        raise table.doubt("time", message)
    if "columns" in roles.given or len(roles.channels) < 2:
        return
    own = group_rows([table.codes(column) for column in roles.channel], table.height)
    varying = [c for c in roles.channels if own.within(np.diff(own.arrange(table.codes(c)))).any()]
    roles.channels = varying or roles.channels


def _sensor_cells(table: Table, roles: Roles) -> Iterator[tuple[str, int, Array]]:
    """Yield each channel's name, its place among the columns of values, and its rows."""
    keys = [table.keys(column, as_written=True) for column in roles.channel]
    for column, own in zip(roles.channel, keys, strict=True):
        if own.is_missing.any():
            raise table.error(own.is_missing.argmax(), "the sensor's name is missing", column)
    groups = group_rows([own.codes for own in keys], table.height)
    for rows in np.split(groups.arrange(np.arange(table.height)), groups.bounds[1:-1]):
        sensor = "/".join(str(own.values(rows[0])) for own in keys)
        for place, column in enumerate(roles.channels):
            is_alone = len(roles.channels) == 1
            yield sensor if is_alone else f"{sensor}/{table.name(column)}", place, rows


def sensor_names(table: Table, roles: Roles) -> list[str]:
    """Return the names of all the channels, in the order in which they first appear."""
    return [name for name, *_ in _sensor_cells(table, roles)]


def read_sensors(
    table: Table, roles: Roles, names: Sequence[str], units: dict[str, Any]
) -> tuple[Array, Array]:
    """Return each cell's place in `names`, or -1, and its value, both as (columns, rows).

    `units` remembers the unit of each sensor, which need not be that of the next.
    """
    places = {name: place for place, name in enumerate(names)}
    sensors = np.full((len(roles.channels), table.height), -1)
    values = np.full(sensors.shape, np.nan)
    faults = {}
    for name, place, rows in _sensor_cells(table, roles):
        if name in places:
            part = table.take(rows)
            part.units = units.setdefault(name, {})
            sensors[place, rows] = places[name]
            try:
                values[place, rows] = part.numbers([roles.channels[place]])[0]
            except InputError as error:
                if error.option != "na_values":
                    raise
                faults[name] = part, roles.channels[place]
    if faults:
        raise _not_numbers(table, names, faults)
    if table.text is not None:
        refuse_infinity(table, roles.channels, values)
    return sensors, values


def _not_numbers(
    table: Table, names: Sequence[str], faults: dict[str, tuple[Table, int]]
) -> InputError:
    """Return one error for all the sensors that have words, so that its advice settles them all."""
    texts = [
        name
        for name, (part, column) in faults.items()
        if not any(word and is_number(split_unit(word)[0]) for word in part.words(column)[1])
    ]
    if texts and len(texts) < len(names):
        part, column = faults[texts[0]]
        chosen = as_list(split_columns(table, table.options)[0])
        others = option("columns", chosen + [name for name in names if name not in texts])
        return part.error(0, f"the sensor {texts[0]!r} has no numbers; pass {others}", column)
    return table.not_numbers(
        [fault for part, column in faults.values() for fault in part.faults(column)]
    )


def as_readings(times: Array, sensors: Array, values: Array) -> Readings:
    """Return the readings among cells, (columns, rows). A cell whose sensor is -1 has none."""
    rows, columns = np.nonzero(sensors.T >= 0)
    return Readings(times[rows], sensors[columns, rows], values[columns, rows], rows)


def merged_sensors(values: Array) -> Array:
    """Return the channel of each cell of an outer merge, or -1 where it has no reading."""
    return np.where(np.isnan(values), -1, np.arange(len(values))[:, None])


def is_outer_merge(values: Array, times: Array) -> bool:
    """Return whether some channels have their readings between those of the fullest channel."""
    if len(values) < 2 or values.dtype.kind != "f" or not np.isnan(values).any(axis=1).all():
        return False
    has = ~np.isnan(values)
    lead = has.sum(axis=1).argmax()
    ticks = np.flatnonzero(has[lead])
    if len(ticks) < _FEWEST_READINGS:
        return False
    inside = slice(ticks[0], ticks[-1] + 1)
    steps = steps_of(times[ticks])
    # For each row, the step of the fullest channel in which it lies.
    places = np.cumsum(has[lead, inside]) - 1
    for own in has[:, inside]:
        between = places[own & ~has[lead, inside]]
        if len(np.unique(between)) < max(_FEWEST_READINGS, len(between) / 4):
            continue
        # On a shared clock, a row without the fullest channel would be one that this skipped.
        is_unskipped = np.mean(steps[between] <= _SKIP * np.median(steps)) > 0.5
        if len(between) > 0.95 * own.sum() or (is_unskipped and is_steady(steps, 0.8)):
            return True
    return False


def _elapsed(times: Array) -> Array:
    """Return the time since the first. It stands still where local time steps back."""
    return np.append(0.0, np.cumsum(steps_of(times).clip(0)))


def _by_sensor(readings: Readings, count: int) -> list[Array]:
    ends = np.cumsum(np.bincount(readings.sensors, minlength=count))
    return np.split(np.argsort(readings.sensors, kind="stable"), ends[:-1])


def find_rhythm(readings: Readings, count: int) -> Rhythm:
    """Return the rhythm of `count` sensors."""
    elapsed = _elapsed(readings.times)
    each = _by_sensor(readings, count)
    steps = [np.diff(np.unique(elapsed[own])) for own in each]
    sizes = np.array([len(own) for own in each])
    # Of sensors at one rate, the first to report leads, wherever the table happens to end.
    leaders = np.flatnonzero(sizes >= 0.95 * sizes.max() - 1)
    lead = min(leaders, key=lambda sensor: each[sensor][0] if sizes[sensor] else np.inf)
    others = [sensor for sensor in np.argsort(-sizes, kind="stable") if sensor != lead]
    # A sensor that reports only changes has long steps too, so those set how long it is held.
    longest = [np.quantile(own, 0.9, method="lower") if len(own) else np.inf for own in steps]
    step = float(np.median(steps[lead])) if len(steps[lead]) else 0.0
    return Rhythm([int(lead), *others], step, _HELD_STEPS * np.array(longest))


def on_grid(readings: Readings, rhythm: Rhythm) -> tuple[Array, Array]:
    """Return the last reading that each sample takes in, and the samples, (channels, time)."""
    count = len(rhythm.ranking)
    elapsed = _elapsed(readings.times)
    each = _by_sensor(readings, count)
    moments = _moments(readings.times, each)
    grid = each[rhythm.ranking[0]]
    for sensor in rhythm.ranking[1:]:
        own = each[sensor]
        known = np.concatenate([[-np.inf], elapsed[grid], [np.inf]])
        after = np.searchsorted(known, elapsed[own], "right")
        since = elapsed[own] - known[after - 1]
        is_skipped = known[after] - known[after - 1] > _SKIP * rhythm.step
        added = own[is_skipped & (since > 0) & (since >= 0.9 * rhythm.step)]
        grid = np.union1d(grid, added) if len(added) else grid

    check_signal_channels((count, len(grid)))
    require_memory(8 * count * len(grid), "a grid of the sensors", f"pass {option('columns')}")
    grid = grid[np.argsort(moments[grid], kind="stable")]
    samples = np.full((count, len(grid)), np.nan)
    for sample, own, longest in zip(samples, each, rhythm.longest_holds, strict=True):
        if len(own):
            latest = np.searchsorted(moments[own], moments[grid], "right") - 1
            is_held = (latest >= 0) & (elapsed[grid] - elapsed[own[latest]] <= longest)
            sample[is_held] = readings.values[own[latest[is_held]]]
    by_moment = np.argsort(moments, kind="stable")
    return by_moment[np.searchsorted(moments[by_moment], moments[grid], "right") - 1], samples


def _moments(times: Array, each: list[Array]) -> Array:
    """Number the distinct times. Where a coarse clock gives a sensor one time twice, it is two."""
    numbers = np.append(0, np.cumsum(times[1:] != times[:-1]))
    repeats = np.zeros(len(times), np.int64)
    for own in each:
        repeats[own] = np.arange(len(own)) - np.searchsorted(numbers[own], numbers[own])
    return numbers * (repeats.max() + 1) + repeats


class LiveGrid:
    """The grid of one recording whose readings arrive in pieces. The first sets the rhythm."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._rhythm: Rhythm | None = None
        self._kept: Readings | None = None
        #: How many of the kept readings are only there to be held.
        self._done = 0

    def extend(self, readings: Readings | None) -> tuple[Readings, Array] | None:
        """Return the samples that no later reading can change. None says that there is no more."""
        parts = [part for part in (self._kept, readings) if part is not None]
        known = Readings(*map(np.concatenate, zip(*parts, strict=True)))
        if not parts or len(known.times) == 0:
            return None
        self._rhythm = rhythm = self._rhythm or find_rhythm(known, self._count)
        lasts, samples = on_grid(known, rhythm)
        is_ready = lasts >= self._done
        if readings is not None:
            is_ready &= np.logical_and.accumulate(self._is_final(known, lasts) | ~is_ready)
        done = lasts[is_ready].max(initial=self._done - 1) + 1
        # Of what is done, only each sensor's latest reading can matter again.
        latest = [own[-1] for own in _by_sensor(known.take(slice(done)), self._count) if len(own)]
        self._kept = known.take(
            np.append(np.sort(latest), np.arange(done, len(known.rows))).astype(int)
        )
        self._done = len(latest)
        return (known.take(lasts[is_ready]), samples[:, is_ready]) if is_ready.any() else None

    def _is_final(self, known: Readings, lasts: Array) -> Array:
        assert self._rhythm is not None
        elapsed = _elapsed(known.times)
        is_now = known.times == known.times[-1]
        have_all_reported = len(np.unique(known.sensors[is_now])) == self._count
        # Whether another sensor fills in depends on when the leading one reports next.
        lead = elapsed[known.sensors == self._rhythm.ranking[0]].max(initial=-np.inf)
        is_sure = (elapsed[lasts] <= lead) | (elapsed[-1] > lead + _SKIP * self._rhythm.step)
        return is_sure & (have_all_reported | ~is_now[lasts])
