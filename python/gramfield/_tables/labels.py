"""The label and the group of each of a table's series."""

from typing import NamedTuple

import numpy as np

from .._base.types import Array
from .order import Order
from .padding import Series
from .roles import RoleNames
from .table import Table, cut_advice


class SeriesSet(NamedTuple):
    """Series, with the label and the subject of each, and the columns that gave them."""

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
        before, after = labels[[earlier, later]].tolist()
        raise table.error(
            later,
            f"the {noun}'s label changes from {before!r} to {after!r}. A recording "
            f"with a label on each row needs windows: {cut_advice()}",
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
