"""A pandas, polars or Arrow frame as a table."""

import contextlib
import copy
from collections.abc import Sequence
from types import SimpleNamespace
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
        self._is_polars = is_instance(frame, "polars", "DataFrame")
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
        """Return a column as a pandas Series or Index, or from polars as an array."""
        if column in self.index_columns:
            return self._frame.index[rows].get_level_values(column - self._own_width)
        if self._is_pandas:
            return self._frame.iloc[rows, column]
        if not self._is_polars:
            return self._frame.column(column)[rows].to_pandas(date_as_object=False)
        values = self._frame.to_series(column)[rows].to_numpy()
        # A column of lists that all have one length comes as a matrix.
        return values if values.ndim == 1 else np.fromiter(values, object, len(values))

    def _suspect_columns(self) -> list[int]:
        """Return the columns whose type does not say that they hold numbers."""
        if self._is_pandas:
            are_numbers = [dtype.kind in REAL_KINDS + "c" for dtype in self._frame.dtypes]
        elif self._is_polars:
            are_numbers = [dtype.is_numeric() for dtype in self._frame.dtypes]
        else:
            from pyarrow.types import is_floating, is_integer  # type: ignore[import-untyped]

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
        span = range(columns[0], columns[-1] + 1)
        if self._is_pandas and list(columns) == list(span) and span.stop <= self._own_width:
            part = self._frame.iloc[:, span.start : span.stop]
            dtype, *others = set(part.dtypes)
            if not others and isinstance(dtype, np.dtype) and dtype.kind in REAL_KINDS:
                return _shared_values(part).T
        arrays = [self._numbers(column) for column in columns]
        dtypes = {array.dtype for array in arrays}
        return np.stack(arrays, dtype=dtypes.pop() if len(dtypes) == 1 else FLOAT64)

    def _numbers(self, column: int) -> Array:
        import pandas as pd

        cells = self._column(column)
        if isinstance(cells, pd.Index):
            cells = pd.Series(cells)
        return real_array(cells, f"the column {self.name(column)!r}")

    def integers(self, column: int) -> Array | None:
        keys = self.keys(column)
        values = keys.values()
        return values if values.dtype.kind == "i" and not keys.is_missing.any() else None

    def series(self, column: int) -> list[Array]:
        """Return a column whose cells are series."""
        name = f"each cell of the column {self.name(column)!r}"
        return [np.atleast_1d(real_array(cell, name)) for cell in self._column(column)]

    def keys(self, column: int, as_written: bool = False) -> Keys:
        import pandas as pd

        dtype = self._column(column, slice(0)).dtype
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            values = np.array(self._column(column))
            if values.dtype.kind != "O":  # In polars, booleans with gaps become objects.
                return Keys.of(values)
        # Labels come in runs, and comparing neighbours is faster than hashing every cell.
        firsts, lengths = self._runs(column)
        codes, distinct = pd.factorize(firsts)
        names = list(distinct) or [""]
        is_uniform = len(set(map(type, names))) == 1 and np.ndim(names[0]) == 0
        return Keys(
            codes=np.repeat(codes.astype(np.int32), lengths),
            is_missing=np.repeat(codes < 0, lengths),
            names=np.array(names) if is_uniform else np.fromiter(names, object),
        )

    def _runs(self, column: int) -> tuple[Any, Array]:
        """Return the first cell of each run of equal cells, and the runs' lengths."""
        if self._is_polars:
            lengths, firsts = self._frame.to_series(column).rle().struct.unnest()
            return firsts.to_numpy(), lengths.to_numpy()
        cells = self._column(column).values
        try:
            differs = cells[1:] != cells[:-1]
        except TypeError:  # pd.NA among objects is neither equal nor unequal.
            differs = np.ones(self.height - 1, bool)
        if not isinstance(differs, np.ndarray):
            differs = differs.to_numpy(bool, na_value=True)
        starts = np.append(0, np.flatnonzero(differs) + 1)[: self.height]
        return cells[starts], np.diff(starts, append=self.height)

    def dates(self, column: int) -> Array | Keys:
        import pandas as pd

        cells = self._column(column)
        if isinstance(cells.dtype, pd.PeriodDtype):
            return np.asarray(pd.PeriodIndex(cells).to_timestamp())
        if cells.dtype.kind == "m":
            return np.array(pd.TimedeltaIndex(cells))
        if cells.dtype.kind != "M":
            with contextlib.suppress(ValueError, TypeError):  # Other text is read word by word.
                cells = pd.to_datetime(cells, format="ISO8601", utc=True)
        if cells.dtype.kind == "M":
            dates = pd.DatetimeIndex(cells)
            return np.array(dates if dates.tz is None else dates.tz_convert(None))
        codes, names = pd.factorize(cells)
        return Keys(codes, codes < 0, np.array([*map(str, names), ""], object))


def _shared_values(frame: Any) -> Array:
    """Return a pandas frame's values, which later writes to the caller's frame cannot change.

    From version 3, pandas copies a frame before a write while another frame shares its values.
    So the array needs no copy, as long as it keeps this frame alive.
    """
    import pandas as pd

    if int(pd.__version__.split(".")[0]) < 3:
        return frame.to_numpy(copy=True)
    values = frame.to_numpy()
    owner = SimpleNamespace(__array_interface__=values.__array_interface__, kept=(frame, values))
    return np.asarray(owner)


def _heading(name: Any) -> str:
    parts = name if isinstance(name, tuple) else [name]
    return " ".join(map(str, parts)).strip()
