"""The options of every reader."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Self

import numpy as np

from .._base import checks
from .._base.errors import option
from .._base.types import Array
from .cells import number

#: A column, by its heading or by its position from 0.
Column = int | str


def is_auto(key: Any) -> bool:
    """Return whether an option is left for the reader to settle."""
    return isinstance(key, str) and key == "auto"


def as_list(keys: Any) -> list[Any]:
    """Return an option that takes nothing, one value or several, as a list."""
    if keys is None:
        return []
    return list(keys) if np.iterable(keys) and not isinstance(keys, str | bytes) else [keys]


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """Which columns to take, and how a file is written. `read_signal` describes the options."""

    columns: Any = None
    time: Any = "auto"
    id: Any = "auto"
    label: Any = "auto"
    channel: Any = None
    skip_columns: Any = None

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str = "utf-8"
    skip_rows: int | None = None
    dayfirst: bool | None = None
    na_values: Any = None
    sheet: int | str | None = None

    @classmethod
    def names(cls) -> list[str]:
        """Return the names of the options."""
        return [field.name for field in fields(cls)]

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        """Check options that were given by keyword."""
        for name in options:
            if name not in cls.names():
                raise TypeError(f"there is no option {name!r}; there are {', '.join(cls.names())}")
        return cls(**options)

    def __post_init__(self) -> None:
        mark = self.delimiter
        is_mark = isinstance(mark, str) and len(mark) == 1 and mark.isascii()
        if mark is not None and (not is_mark or mark in "\0\r\n\"'"):
            raise ValueError(f"{option('delimiter')} must be one ASCII character, got {mark!r}")
        if self.decimal is not None:
            checks.choice("decimal", self.decimal, (".", ","))
        if self.header is not None:
            checks.flag("header", self.header)
        if self.skip_rows is not None:
            checks.count("skip_rows", self.skip_rows, least=0)
        if self.dayfirst is not None:
            checks.flag("dayfirst", self.dayfirst)
        if self.sheet is not None and not isinstance(self.sheet, str):
            checks.count("sheet", self.sheet, least=0)
        self.gaps()

    def gaps(self, column: Column | None = None) -> list[str]:
        """Return the caller's own spellings of a gap, in one column or in any."""
        given = self.na_values
        if isinstance(given, Mapping):
            given = [gap for key in given if column in (None, key) for gap in as_list(given[key])]
        if not all(isinstance(gap, str | Real) for gap in as_list(given)):
            raise TypeError(f"{option('na_values')} must be words or numbers, got {given!r}")
        return [str(gap).strip() for gap in as_list(given)]

    def gap_numbers(self, column: Column | None = None) -> Array:
        """Return those of the `gaps` that are numbers, such as -999, and NaN for the others."""
        return np.array([number(gap) for gap in self.gaps(column)], float)

    def headings(self, *names: str) -> set[str]:
        """Return the headings, in lower case, that some of the options name."""
        values = [getattr(self, name) for name in names]
        lists = [value if isinstance(value, list | tuple) else [value] for value in values]
        keys = {key.strip().casefold() for keys in lists for key in keys if isinstance(key, str)}
        return keys - {"auto"}
