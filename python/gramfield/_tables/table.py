"""The one model of a table, which a file and a frame both become."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.arrays import LARGEST_EXACT_INTEGER
from .._base.errors import InputError, option, warn_caller
from .._base.types import Array
from .headings import Role

#: A column, by its heading or by its position from 0.
Column = int | str

#: Without a header, rows may differ in length. This column is each row's own last cell.
LAST_CELL = -1
_LISTED_HEADINGS = 12


class Kind(Enum):
    """What a column holds, if not numbers."""

    TEXT = auto()
    DATE = auto()
    #: Each cell holds a whole series.
    SERIES = auto()


class Keys(NamedTuple):
    """A column of labels or ids."""

    #: The values themselves, or their positions in `names`.
    codes: Array
    is_missing: Array
    names: Array | None = None

    @classmethod
    def of(cls, values: Array) -> Self:
        """Take values of any type, of which NaN and None are missing."""
        if values.dtype == object:
            import pandas as pd

            return cls(values, pd.isna(values))
        if values.dtype.kind in "fMm":
            return cls(values, values != values)
        return cls(values, np.zeros(len(values), bool))

    @classmethod
    def of_floats(cls, values: Array) -> Self:
        """Take numbers from a file, as integers if they are all whole."""
        is_missing = np.isnan(values)
        known = np.where(is_missing, 0, values) if is_missing.any() else values
        return cls(known.astype(np.int64) if are_whole(known) else values, is_missing)

    @staticmethod
    def join(parts: "list[Keys]") -> "Keys":
        """Put columns end to end."""
        is_missing = np.concatenate([part.is_missing for part in parts])
        if all(part.names is None for part in parts):
            return Keys(np.concatenate([part.codes for part in parts]), is_missing)
        import pandas as pd

        # Each part's names get their codes among the names of all.
        own_names = [part.codes if part.names is None else part.names for part in parts]
        codes, names = pd.factorize(np.concatenate(own_names))
        own_codes = np.split(codes, np.cumsum([len(own) for own in own_names[:-1]]))
        pairs = zip(own_codes, parts, strict=True)
        joined = [own if part.names is None else own[part.codes] for own, part in pairs]
        return Keys(np.concatenate(joined), is_missing, np.asarray(names))

    def take(self, rows: Any) -> "Keys":
        """Return some of the rows."""
        return Keys(self.codes[rows], self.is_missing[rows], self.names)

    def values(self, rows: Any = slice(None)) -> Array:
        """Return the values at some rows. Those that are missing are arbitrary."""
        return self.codes[rows] if self.names is None else self.names[self.codes[rows]]

    def values_or_gaps(self) -> Array:
        """Return the values, with NaN for missing numbers, and None for other missing values."""
        values = self.values()
        if not self.is_missing.any():
            return values
        gap: Any = np.nan if values.dtype.kind in "fiu" else None
        return np.where(self.is_missing, gap, values)


def are_whole(values: Array) -> bool:
    """Return whether numbers, NaN apart, are all integers that a float holds exactly."""
    for part in (values[:64], values):  # Most fractions show in the first few.
        if (np.floor(part) < part).any() or (np.abs(part) >= LARGEST_EXACT_INTEGER).any():
            return False
    return True


def advice(in_python: str, in_command: str) -> str:
    """Return the wording that suits the caller, since a command has flags but no functions."""
    return in_python if option("window") == "window" else in_command


def cut_advice() -> str:
    """Return how to read a recording where series were expected."""
    in_python = "cut it with gramfield.windows(source, window), or read it with read_signal"
    return advice(in_python, f"cut it into windows with {option('window', 'N')}")


class Table(ABC):
    """Columns of equal height, which know where they came from."""

    #: What messages call the table.
    source: str
    headings: list[str] | None
    width: int
    height: int
    #: The columns that do not hold numbers.
    kinds: dict[int, Kind]
    #: The roles that the source itself gives, as a frame does to its index.
    declared_roles: dict[int, Role]
    #: Whether a date such as 01/02/2024 has its day first, or None if the caller has not said.
    dayfirst: bool | None = None
    #: A file has no types, so only there do the values raise doubts about a column.
    is_file = False
    #: Whether the file is named as those of the UCR archive are, whose labels come first.
    is_archive = False

    @property
    def is_named(self) -> bool:
        """Whether the columns have headings, other than the 0, 1, 2 of a frame without any."""
        own = (self.headings or [])[: self.width - len(self.index_columns)]
        return any(heading != str(column) for column, heading in enumerate(own))

    @abstractmethod
    def take(self, rows: Any) -> Self:
        """Return the first few rows, as a slice gives them."""

    @abstractmethod
    def numbers(self, columns: Sequence[int]) -> Array:
        """Return columns of numbers, as (columns, rows), with NaN for gaps."""

    @abstractmethod
    def integers(self, column: int) -> Array | None:
        """Return a column exactly, or None unless each of its cells is an integer of 64 bits."""

    @abstractmethod
    def keys(self, column: int, as_written: bool = False) -> Keys:
        """Return a column as labels. With `as_written`, as for ids, 1.1 and 1.10 stay apart."""

    @abstractmethod
    def dates(self, column: int) -> Array | Keys:
        """Return a column as NumPy's dates or durations, or as text if it is still to be parsed."""

    @abstractmethod
    def place(self, row: int, column: int | None) -> str:
        """Return where a row or a cell is, for a message."""

    def row_numbers(self, columns: Sequence[int], without_last: bool) -> tuple[Array, Array]:
        """Return those columns' numbers row after row, and how many each row has."""
        return self.numbers(columns).T.ravel(), np.full(self.height, len(columns))

    def rectangular(self) -> Self:
        """Refuse rows that are longer than usual, and leave out a last one that is cut."""
        return self

    def without_empty_rows(self, keeps_gaps: bool = False) -> Self:
        """Leave out the rows of empty cells. With `keeps_gaps`, only those that are short too."""
        return self

    def warn(self, row: int, message: str) -> None:
        """Warn about a row."""
        warn_caller(str(self.error(row, message)))

    def error(
        self, row: Any, message: str, column: int | None = None, option: str | None = None
    ) -> InputError:
        """Return an error at a row or a cell."""
        where = f"{self.source}, {self.place(int(row), column)}"
        return InputError(f"{where}: {message}", position=int(row), option=option)

    def doubt(self, name: str, message: str) -> InputError:
        """Return an error that the option `name` settles."""
        return InputError(f"{self.source}: {message}", option=name)

    def heading(self, column: int) -> str:
        """Return a column's heading, which is empty without a header."""
        return self.headings[column] if self.headings else ""

    def name(self, column: int) -> Column:
        """Return what an option would call a column."""
        heading = self.heading(column)
        return heading if heading and self._positions[0][heading] == [column] else column

    def column(self, name: str, key: Any) -> int:
        """Return the column that the option `name` gives by its heading or its position."""
        count = self.width - len(self.index_columns)
        if isinstance(key, Integral) and not isinstance(key, bool) and -count <= int(key) < count:
            return int(key) % count
        if isinstance(key, str):
            exact, folded = self._positions
            found = exact.get(key.strip()) or folded.get(key.strip().casefold(), [])
            if len(found) > 1:
                raise self.doubt(
                    name, f"several columns are {key!r}; give {option(name)} a position"
                )
            if found:
                return found[0]
        raise InputError(
            f"{self.source} has no column {key!r} for {option(name)}: it has "
            f"{self.describe_columns()}",
            option=name,
        )

    @property
    def index_columns(self) -> range:
        """The columns at the end that stand for a frame's index, and have no position."""
        return range(0)

    @functools.cached_property
    def _positions(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact: dict[str, list[int]] = {}
        folded: dict[str, list[int]] = {}
        for column, heading in enumerate(self.headings or ()):
            exact.setdefault(heading, []).append(column)
            folded.setdefault(heading.casefold(), []).append(column)
        return exact, folded

    def describe_columns(self) -> str:
        """Return the columns, for a message."""
        if not self.headings:
            return f"no header and {self.width} column(s), counted from 0"
        names = [repr(heading[:40]) for heading in self.headings[:_LISTED_HEADINGS]]
        return "the columns " + ", ".join([*names, "..."][: self.width])
