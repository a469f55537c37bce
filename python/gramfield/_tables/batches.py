"""Frames that are given in place of a batch."""

from typing import Any

import numpy as np

from .._base.arrays import is_frame, is_instance
from .._base.batch import Batch
from .._base.errors import InputError
from .contents import Shape, find_shape
from .frames import FrameTable
from .labels import SeriesSet
from .recordings import load_recordings
from .roles import find_roles
from .series import load_series
from .signals import only_signal
from .table import Kind
from .wide import are_numbered


def batch_of_frames(X: Any, single_points: bool) -> Batch:
    """Return the series in a frame, or those of a list of frames that hold one each."""
    if not is_frame(X):
        return _batch_of_list(X, single_points)
    table = FrameTable(X)
    roles = find_roles(table)
    has_only_samples = len(roles.channels) + len(table.index_columns) == table.width
    is_plain = has_only_samples and Kind.SERIES not in table.kinds.values()
    if is_plain and not roles.time:
        return _batch_of_rows(X, table, single_points)
    try:
        shape = find_shape(table, "auto", None, "auto", "auto")
        if is_plain and shape is Shape.WIDE:
            return _batch_of_rows(X, table, single_points)
        if shape is not Shape.RECORDING:
            return _batch_of_series(load_series(table), single_points)
    except InputError as error:
        if error.option in (None, "window"):
            raise
        advice = "these are options of gramfield.datasets.read_series, which takes frames too"
        raise InputError(f"{error} ({advice})", option=error.option) from None
    raise InputError(
        "this frame is a recording, with time down its rows, but its rows would be read as series. "
        "Cut it with gramfield.windows(df, window); or pass df.T if each column is a series, or "
        "df.to_numpy() if each row is"
    )


def _batch_of_rows(frame: Any, table: FrameTable, single_points: bool) -> Batch:
    """Return a frame of nothing but samples, as scikit-learn reads one."""
    if is_instance(frame, "pandas", "DataFrame"):
        batch = Batch(frame, single_points)
        names = list(frame.columns)
    else:
        batch = Batch(table.numbers(range(table.width)).T, single_points)
        names = table.headings or []
    if all(isinstance(name, str) for name in names):
        batch.column_names = tuple(names)
    return batch


def _batch_of_series(found: SeriesSet, single_points: bool) -> Batch:
    X = found.X
    if found.roles.is_one_series_a_row and isinstance(X, list):
        # As in any other batch, a tail of NaN is padding only under missing="interpolate".
        X = np.full((len(found.X), len(found.roles.channels)), np.nan)
        for row, series in zip(X, found.X, strict=True):
            row[: len(series)] = series
    batch = Batch(X, single_points)
    batch.y = found.y
    batch.groups = found.groups
    names = tuple(map(str, found.roles.channels))
    if found.roles.is_one_series_a_row:
        batch.column_names = names
    else:
        batch.channel_names = names
    return batch


def _batch_of_list(frames: Any, single_points: bool) -> Batch:
    table = FrameTable(frames[0])
    roles = find_roles(table)
    if roles.time and not table.is_named:
        raise InputError(
            "these frames have time down their rows, but no headings to match their channels by: "
            "name the columns, or pass [df.T for df in frames]"
        )
    # Without a clock or named channels, a frame is an array (channels, time), such as `df.T`.
    if not roles.time and (not table.is_named or are_numbered(table, roles.channels)):
        return Batch(frames, single_points)
    parts = load_recordings(frames, label=None)
    batch = Batch([only_signal(part) for part in parts], single_points)
    batch.channel_names = parts[0].channels
    return batch
