"""Tables with one sensor a row: the sensors' names, and their readings."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._base.errors import InputError, option
from .._base.types import Array
from .cells import is_number, split_unit
from .channels import Plan, refuse_infinity
from .read_options import ReadOptions, as_list
from .roles import Roles
from .table import Table
from .times import group_rows


def split_columns(table: Table, options: ReadOptions) -> tuple[list[Any] | None, list[str]]:
    """Return what `columns` names beside `channel`: the columns of values, and the sensors."""
    keys = as_list(options.columns)
    sensors = [key for key in keys if isinstance(key, str) and not table.find(key)]
    return [key for key in keys if key not in sensors] or None, sensors


def prepare(plan: Plan) -> None:
    """Check for a clock, and drop the columns that never change for a sensor, such as its unit."""
    table, roles, _ = plan
    _require_clock(plan)
    if "columns" in roles.given or len(roles.channels) < 2:
        return
    own = group_rows([table.codes(column) for column in roles.channel], table.height)
    varying = [c for c in roles.channels if own.within(np.diff(own.arrange(table.codes(c)))).any()]
    roles.channels = varying or roles.channels


def prepare_piece(plan: Plan, names: Sequence[str]) -> None:
    """Do as `prepare` for rows too few to show what changes, from the channels' `names` if any."""
    table, roles, _ = plan
    _require_clock(plan)
    if "columns" in roles.given or len(roles.channels) < 2:
        return
    named = [c for c in roles.channels if any(n.endswith(f"/{table.name(c)}") for n in names)]
    numbers = [c for c in roles.channels if c not in table.kinds or table.has_units(c)]
    roles.channels = named if len(named) > 1 else numbers or roles.channels
    if names and len(named) < 2 and len(roles.channels) > 1:
        choices = " or ".join(option("columns", table.name(c)) for c in roles.channels)
        raise table.doubt("columns", f"several columns may hold the readings; pass {choices}")


def _require_clock(plan: Plan) -> None:
    if plan.order.clock is None:
        message = f"{option('channel')} needs a clock to line the sensors up; pass {option('time')}"
        raise plan.table.doubt("time", message)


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
