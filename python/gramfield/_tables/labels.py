"""The label and the group of each of a table's series."""

from typing import NamedTuple

import numpy as np

from .._base.errors import option
from .._base.types import Array
from .order import Order
from .padding import Series
from .roles import RoleNames
from .table import Table


class SeriesSet(NamedTuple):
    """Series, with their labels, the subject or other id of each, and the columns that gave them."""

    X: Series
    y: Array | None = None
    groups: Array | None = None
    roles: RoleNames = RoleNames()


def labels_of(table: Table, column: int | None, as_written: bool = False) -> Array | None:
    """Return one label a row, or None if there are none or all are missing."""
    if column is None:
        return None
    keys = table.keys(column, as_written)
    if keys.is_missing.all():
        return None
    if keys.is_missing.any():
        raise table.error(keys.is_missing.argmax(), "the label is missing")
    return np.array(keys.values())


def one_label_each(table: Table, column: int | None, order: Order, noun: str) -> Array | None:
    """Return the label of each id, in a table with one sample a row."""
    labels = labels_of(table, column)
    if labels is None:
        return None
    firsts = np.repeat(order.first_rows, np.diff(order.bounds))
    rows = order.arrange(np.arange(table.height))
    # The row that is blamed is the later one in the table.
    changes = np.flatnonzero(labels[rows] != labels[firsts])
    if len(changes):
        earlier, later = sorted([rows[changes[0]], firsts[changes[0]]])
        raise table.error(
            later,
            f"the {noun}'s label changes from {labels[earlier]} to {labels[later]}. A recording "
            f"with a label on each row is cut into windows: see {option('window')} and "
            "gramfield.windows",
            column,
            "window",
        )
    return labels[order.first_rows]


def groups_of(table: Table, columns: list[int]) -> Array | None:
    """Return the first of the id columns in which some rows share a value, such as the subject."""
    for column in columns:
        keys = table.keys(column, as_written=True)
        if not keys.is_missing.any() and len(np.unique(keys.codes)) < table.height:
            return np.array(keys.values())
    return None
