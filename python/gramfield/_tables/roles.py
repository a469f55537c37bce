"""Giving each column of a table its role.

A role comes from the caller's option, else from the column's type, else from its whole heading.
"""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base import checks
from .._base.errors import option
from .headings import (
    CALENDAR_NAMES,
    CLASS_NAMES,
    STORED_INDEX,
    Role,
    is_last_resort_time,
    plain,
    role_of,
)
from .read_options import is_auto
from .table import Content, Table

#: Numbers outside these are taken for measurements, and not for the codes of classes.
_CLASS_CODES = range(-1, 32)
_NAMED_CHANNELS = 12


class RoleNames(NamedTuple):
    """The columns that a reader took, by heading or position. Printed, they make one line."""

    time: tuple[Any, ...] = ()
    id: tuple[Any, ...] = ()
    label: tuple[Any, ...] = ()
    #: For a table with one series a row, the columns of its samples.
    channels: tuple[Any, ...] = ()
    is_one_series_a_row: bool = False

    def __str__(self) -> str:
        last = "samples" if self.is_one_series_a_row else "channels"
        roles = {"time": self.time, "id": self.id, "label": self.label, last: self.channels}
        return "; ".join(f"{role}: {_listed(names)}" for role, names in roles.items())


def _listed(names: tuple[Any, ...]) -> str:
    words = [
        f"column {name}" if isinstance(name, int) else " ".join(name.split()) for name in names
    ]
    if len(words) > _NAMED_CHANNELS:
        return f"{words[0]} to {words[-1]} ({len(words):,} in all)"
    return ", ".join(words) or "none"


@dataclass
class Roles:
    """The columns that have each role. There may be several labels, until one is needed."""

    time: list[int]
    id: list[int]
    label: list[int]
    #: Those that the caller chose, or else all that have no other role.
    channels: list[int]
    #: The column that names the sensor of each row, if the caller gave one.
    channel: list[int]
    #: Those that have no role by their headings, and that no option names.
    spare: list[int]
    #: Those that their headings keep out of the channels, though they are not the clock.
    left_out: dict[int, Role]
    #: The options that the caller gave.
    given: set[str]

    def names(self, table: Table, is_one_series_a_row: bool = False) -> RoleNames:
        """Return the columns by name."""
        groups = self.time, self.id, self.label, self.channels
        time, id, label, channels = (tuple(table.heading(c) or c for c in part) for part in groups)
        return RoleNames(time, id, label, channels, is_one_series_a_row)

    def one_label(self, table: Table) -> int | None:
        """Return the column of labels, and ask which if there are several."""
        if len(self.label) > 1:
            choices = " or ".join(option("label", table.name(column)) for column in self.label)
            raise table.doubt("label", f"several columns are named like labels; pass {choices}")
        return self.label[0] if self.label else None


def find_roles(table: Table, columns: Any = None, **options: Any) -> Roles:
    """Return the roles, under the options `time`, `id`, `label` and any others that name columns.

    A column that is named for a role is never a channel, unless `columns` asks for it. So
    `label=None` takes no labels, but does not let them in among the samples.
    """
    keys = options if columns is None else options | {"columns": columns}
    given = {name: _columns(table, name, key) for name, key in keys.items() if not is_auto(key)}
    owners: dict[int, str] = {}
    for name, chosen in given.items():
        for column in chosen:
            owner = owners.setdefault(column, name)
            # The label may be a channel too, which is how a later value of it is forecast.
            if owner != name and {owner, name} != {"label", "columns"}:
                both = f"{option(owner)} and {option(name)}"
                raise table.doubt(name, f"{both} must be different columns")
    if "track" in given:  # That is the name of `id` among tracks.
        given["id"] = given.pop("track")

    usual = {column: role for column, role in _usual_roles(table).items() if column not in owners}
    others = [c for c in range(table.width) if c not in usual and c not in owners]
    time = given["time"] if "time" in given else _find_clock(table, usual, others)
    spare = [column for column in others if column not in time]
    bookkeeping = (Role.COUNTER, Role.CALENDAR, Role.INDEX)
    return Roles(
        time=time,
        id=given.get("id", [column for column in usual if usual[column] is Role.ID]),
        label=given.get("label", [column for column in usual if usual[column] is Role.LABEL]),
        channels=given.get("columns", spare.copy()),
        channel=given.get("channel", []),
        spare=spare,
        left_out={c: role for c, role in usual.items() if role in bookkeeping and c not in time},
        given=set(given),
    )


def _columns(table: Table, name: str, keys: Any) -> list[int]:
    if keys is None:
        return []
    return [table.column(name, key) for key in checks.one_or_more(name, keys)]


def _usual_roles(table: Table) -> dict[int, Role]:
    """Return the roles that the columns have by their types and headings, from left to right."""
    roles: dict[int, Role] = {}
    # No name of a role ends in a digit, which passes over the samples of a wide table quickly.
    headings = enumerate(table.headings or ())
    named = [c for c, name in headings if not name[-1:].isdigit() or name.startswith("Unnamed")]
    for column in sorted({*named, *table.kinds, *table.declared_roles}):
        role = table.declared_roles.get(column) or _usual_role(table, column)
        if role and role is not Role.CHANNEL:
            roles[column] = role
    return roles


def _usual_role(table: Table, column: int) -> Role | None:
    kind = table.kinds.get(column)
    heading = table.heading(column)
    role = role_of(heading)
    if kind is Content.SERIES:
        return None
    if kind is Content.DATE and role not in (Role.ID, Role.LABEL):
        return Role.TIME
    # Besides an index, an empty heading stands above the blank margins of a spreadsheet.
    is_unnamed = table.headings and not heading
    if STORED_INDEX.fullmatch(heading) or (is_unnamed and _is_margin(table, column)):
        return Role.INDEX
    if plain(heading) in CLASS_NAMES and _holds_classes(table, column):
        return Role.LABEL
    return role


def _is_margin(table: Table, column: int) -> bool:
    return column == 0 or bool(table.frame[column].isna().all())


def _holds_classes(table: Table, column: int) -> bool:
    if table.kinds.get(column) is Content.TEXT:
        return True
    if column in table.kinds:
        return False
    values = table.numbers([column])[0]
    return bool(np.isin(values[values == values], _CLASS_CODES).all())


def _find_clock(table: Table, usual: dict[int, Role], others: list[int]) -> list[int]:
    """Return the columns that tell the time, of the best sort that the table has."""
    clocks = [column for column in usual if usual[column] is Role.TIME]
    if clocks:
        return clocks
    parts = {plain(table.heading(c)): c for c in usual if usual[c] is Role.CALENDAR}
    if "year" in parts:
        return [parts[name] for name in itertools.takewhile(parts.__contains__, CALENDAR_NAMES)]
    headed = others if table.headings else []
    last_resorts = [column for column in headed if is_last_resort_time(table.heading(column))]
    counters = [column for column in usual if usual[column] is Role.COUNTER]
    return [column for column in last_resorts + counters if column not in table.kinds][:1]
