"""Brings the plain data of an old file up to the present format, before any object is built.

A migration is a function that changes one `Record` in place. It must not call the library's
classes or read their defaults, since those go on changing while the old format does not. A
record's inner records are migrated before it is. A class that is not listed needs no change.
"""

from collections.abc import Callable

from ..._base.state import Record
from . import added, detector, features, images, models, streams, views

FORMAT_VERSION = 3

Migrations = dict[str, Callable[[Record], None]]

#: For each old format, the migrations to the next one, in order, by the name of the class.
_STEPS: dict[int, list[Migrations]] = {
    1: [added.FROM_FORMAT_1, features.FROM_FORMAT_1, images.FROM_FORMAT_1, models.FROM_FORMAT_1],
    2: [detector.FROM_FORMAT_2, streams.FROM_FORMAT_2, views.FROM_FORMAT_2],
}


def upgrade(record: Record, version: int) -> None:
    """Migrate a record of the format `version`, one format at a time."""
    for old_version in range(version, FORMAT_VERSION):
        _migrate(record, _STEPS[old_version])


def _migrate(record: Record, steps: list[Migrations]) -> None:
    for value in (*record.options.values(), *record.state.values(), *record.added.values()):
        if isinstance(value, Record):
            _migrate(value, steps)
    for migrations in steps:
        if record.class_name in migrations:
            migrations[record.class_name](record)
