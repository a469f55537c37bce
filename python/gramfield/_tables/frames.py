"""A pandas, polars or Arrow frame as a table."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._base.arrays import FLOAT64, REAL_KINDS, is_instance, real_array
from .._base.types import Array
from .headings import Role, role_of
from .table import Keys, Kind, Table
from .words import is_date


def headings_of(frame: Any) -> list[Any]:
    """Return the names of a frame's columns."""
    if is_instance(frame, "polars", "LazyFrame"):
        raise TypeError("a LazyFrame has no values yet: pass frame.collect()")
    is_arrow = is_instance(frame, "pyarrow", "Table", "RecordBatch")
    return list(frame.column_names if is_arrow else frame.columns)


class FrameTable(Table):
    """The columns of a frame, followed by the levels of its index if it is pandas's."""

    def __init__(self, frame: Any, source: str = "the frame") -> None:
        names = headings_of(frame)
        self.source = source
        self.height = len(frame)
        self.declared_roles = {}
        self._frame = frame
        self._own_width = len(names)
        self._is_pandas = is_instance(frame, "pandas", "DataFrame")
        if self._is_pandas:
            is_default = is_instance(frame.index, "pandas", "RangeIndex") and not frame.index.name
            if not is_default:
                names += [name or "" for name in frame.index.names]
        self.width = len(names)
        self.headings = [_heading(name) for name in names]
        kinds = {column: self._kind(column) for column in self._suspect_columns()}
        self.kinds = {column: kind for column, kind in kinds.items() if kind}
        self._declare_index()

    @property
    def index_columns(self) -> range:
        return range(self._own_width, self.width)

    def _column(self, column: int, rows: slice = slice(None)) -> Any:
        """Return a column as a pandas Series or Index, or else as an array."""
        if column in self.index_columns:
            return self._frame.index[rows].get_level_values(column - self._own_width)
        if self._is_pandas:
            return self._frame.iloc[rows, column]
        if is_instance(self._frame, "polars", "DataFrame"):
            values = np.asarray(self._frame.to_series(column)[rows])
        else:
            values = np.asarray(self._frame.column(column)[rows])
        # A column of lists that all have one length comes as a matrix.
        return values if values.ndim == 1 else np.fromiter(values, object, len(values))

    def _suspect_columns(self) -> list[int]:
        """Return the columns whose type does not say that they hold numbers."""
        if self._is_pandas:
            are_numbers = [dtype.kind in REAL_KINDS + "c" for dtype in self._frame.dtypes]
        elif is_instance(self._frame, "polars", "DataFrame"):
            are_numbers = [dtype.is_numeric() for dtype in self._frame.dtypes]
        else:
            from pyarrow.types import is_floating, is_integer

            types = self._frame.schema.types
            are_numbers = [is_floating(dtype) or is_integer(dtype) for dtype in types]
        suspects = [column for column, is_number in enumerate(are_numbers) if not is_number]
        return [*suspects, *self.index_columns]

    def _kind(self, column: int) -> Kind | None:
        import pandas as pd

        cells = self._column(column, slice(1))
        if cells.dtype.kind in "Mm" or isinstance(cells.dtype, pd.PeriodDtype):
            return Kind.DATE
        if cells.dtype.kind in REAL_KINDS + "c":
            return None
        if np.any(pd.isna(cells)):
            cells = self._column(column)
            cells = cells[~np.asarray(pd.isna(cells))]
        first = next(iter(cells), 0)
        if isinstance(first, list | tuple) or getattr(first, "ndim", 0) > 0:
            return Kind.SERIES
        if pd.api.types.is_number(first) or isinstance(first, np.bool_):
            return None
        return Kind.DATE if is_date(str(first)) or hasattr(first, "total_seconds") else Kind.TEXT

    def _declare_index(self) -> None:
        """Give a role to the levels of the index that have none by their types or names.

        Of several levels the last counts the samples, and the others are ids, as in sktime.
        """
        levels = self.index_columns
        has_dates = any(self.kinds.get(level) is Kind.DATE for level in levels)
        for level in levels:
            if self.kinds.get(level) is Kind.DATE or role_of(self.heading(level)):
                continue
            if self.heading(level) == "t":
                self.declared_roles[level] = Role.TIME
            elif len(levels) == 1:
                self.declared_roles[level] = Role.INDEX
            elif level == levels[-1] and not has_dates and level not in self.kinds:
                self.declared_roles[level] = Role.COUNTER
            else:
                self.declared_roles[level] = Role.ID

    def take(self, rows: Any) -> Self:
        part = copy.copy(self)
        part._frame = self._frame.iloc[rows] if self._is_pandas else self._frame[rows]
        part.height = len(part._frame)
        return part

    def place(self, row: int, column: int | None) -> str:
        return f"row {row}" if column is None else f"row {row}, column {self.name(column)!r}"

    def numbers(self, columns: Sequence[int]) -> Array:
        arrays = [self._numbers(column) for column in columns]
        dtypes = {array.dtype for array in arrays}
        return np.stack(arrays, dtype=dtypes.pop() if len(dtypes) == 1 else FLOAT64)

    def _numbers(self, column: int) -> Array:
        import pandas as pd

        cells = self._column(column)
        if cells.dtype.kind == "O":
            cells = np.where(pd.isna(cells), np.nan, np.asarray(cells, object))
        elif isinstance(cells, pd.Index):
            cells = pd.Series(cells)
        return real_array(cells, f"the column {self.name(column)!r}")

    def series(self, column: int) -> list[Array]:
        """Return a column whose cells are series."""
        name = f"each cell of the column {self.name(column)!r}"
        return [np.atleast_1d(real_array(cell, name)) for cell in self._column(column)]

    def keys(self, column: int, as_written: bool = False) -> Keys:
        import pandas as pd

        cells = self._column(column)
        if isinstance(cells.dtype, np.dtype) and cells.dtype != object:
            return Keys.of(np.asarray(cells))
        codes, names = pd.factorize(cells)
        is_missing = codes < 0
        names = list(names) or [""]
        is_uniform = len(set(map(type, names))) == 1 and np.ndim(names[0]) == 0
        return Keys(
            codes, is_missing, np.array(names) if is_uniform else np.fromiter(names, object)
        )

    def dates(self, column: int) -> Array | Keys:
        import pandas as pd

        cells = self._column(column)
        if isinstance(cells.dtype, pd.PeriodDtype):
            return np.asarray(pd.PeriodIndex(cells).to_timestamp())
        if cells.dtype.kind == "M":
            dates = pd.DatetimeIndex(cells, copy=False)
            return np.asarray(dates if dates.tz is None else dates.tz_convert(None))
        if cells.dtype.kind == "m":
            return np.asarray(pd.TimedeltaIndex(cells, copy=False))
        codes, names = pd.factorize(cells)
        return Keys(codes, codes < 0, np.array([*map(str, names), ""], object))


def _heading(name: Any) -> str:
    parts = name if isinstance(name, tuple) else [name]
    return " ".join(map(str, parts)).strip()
