"""The options of every reader."""

from dataclasses import dataclass, fields
from typing import Any, Self

from .._base import checks
from .._base.errors import option

#: A column, by its heading or by its position from 0.
Column = int | str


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
