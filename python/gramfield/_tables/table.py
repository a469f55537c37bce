"""The table that a file and a frame both become: a pandas frame that knows where it came from."""

import copy
import itertools
import re
import unicodedata
from collections.abc import Sequence
from enum import Enum, auto
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from .._base.arrays import FLOAT64, LARGEST_EXACT_INTEGER, REAL_KINDS, is_instance, real_array
from .._base.caching import cached_property
from .._base.errors import InputError, option, warn_caller
from .._base.types import Array
from .cells import (
    MISSING_TEXT,
    is_date,
    is_gap,
    is_number,
    may_mark_gap,
    number,
    quoted,
    split_unit,
)
from .dates import is_iso
from .headings import STORED_INDEX, Role, role_of
from .layout import find_decimal
from .read_options import Column, ReadOptions
from .text import DelimitedText, is_blank

#: A column's kind is that of most of its first cells. A later cell that differs is an error.
_TYPED_ROWS = 64
#: A table with at least this many columns, and fewer rows, lies on its side.
MANY_COLUMNS = 32
_LONGEST_LABEL = 1000
_LISTED = 12
#: As a number, 007 would be 7, and a longer one than this would not fit 64 bits.
_NAME_OF_DIGITS = re.compile(r"[-+]?(0\d+|\d{19,})")


class Content(Enum):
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
    def of_words(cls, words: Sequence[str], decimal: str = ".", as_written: bool = False) -> Self:
        """Take text, as numbers if it all is. With `as_written`, 1.1 and 1.10 stay apart."""
        each = (None if _NAME_OF_DIGITS.fullmatch(w) else number(w, decimal) for w in words)
        numbers = list(itertools.takewhile(lambda value: value is not None, each))
        if len(numbers) == len(words):
            values = np.array(numbers, float)
            is_missing = np.isnan(values)
            known = list(itertools.compress(words, ~is_missing))
            integers = np.zeros(len(words), np.int64)
            if all(word.lstrip("-").isdecimal() for word in known):
                integers[~is_missing] = [*map(int, known)]  # A float would round a long one.
                return cls(integers, is_missing)
            if are_whole(values):
                integers[~is_missing] = values[~is_missing]
                return cls(integers, is_missing)
            if not as_written:
                return cls(values, is_missing)
        return cls.of_text(words)

    @classmethod
    def of_text(cls, words: Sequence[str], missing: frozenset[str] = MISSING_TEXT) -> Self:
        """Take text as it is, with one spelling of each accent."""
        firsts: dict[str, int] = {}
        spelt = one_spelling(words, {})
        codes = np.array([firsts.setdefault(word, k) for k, word in enumerate(spelt)], np.int32)
        return cls(codes, np.array([word in missing for word in words], bool), np.array(words))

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
        if all(isinstance(name, str) for name in names):
            codes = Keys.of_text(list(names)).codes[codes]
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


def one_spelling(words: Sequence[str], known: dict[str, str]) -> list[str]:
    """Spell each word as it first was. Unicode has two ways to encode an accent."""
    return [
        word if word.isascii() else known.setdefault(unicodedata.normalize("NFC", word), word)
        for word in words
    ]


def are_whole(values: Array) -> bool:
    """Return whether numbers, NaN apart, are all integers that a float holds exactly."""
    for part in (values[:64], values):  # Most fractions show in the first few.
        if (np.floor(part) < part).any() or (np.abs(part) >= LARGEST_EXACT_INTEGER).any():
            return False
    return True


def advice(in_python: str, in_command: str) -> str:
    """Return the wording that suits the caller, since a command has flags but no functions."""
    is_command = option("window").startswith("--")
    return in_command if is_command else in_python


def cut_advice() -> str:
    """Return how to read a recording where series were expected."""
    in_python = "cut it with gramfield.windows(source, window), or read it with read_signal"
    return advice(in_python, f"cut it into windows with {option('window', 'N')}")


class Table:
    """Columns of equal height. The frame's columns and index count those of the source from 0."""

    def __init__(
        self, source: str, frame: Any, headings: list[str] | None, options: ReadOptions
    ) -> None:
        #: What messages call the table.
        self.source = source
        self.frame = frame
        self.headings = headings
        self.options = options
        self.width: int = frame.shape[1]
        #: The text that it was parsed from, and the number of cells in each of that text's rows.
        self.text: DelimitedText | None = None
        self._counts = np.broadcast_to(self.width, len(frame))
        #: The columns at the end that stand for a frame's index, and have no position.
        self.index_columns = range(0)
        #: The columns that do not hold numbers.
        self.kinds: dict[int, Content] = {}
        #: The roles and the classes that the source itself gives, as an ARFF header does.
        self.declared_roles: dict[int, Role] = {}
        self.declared_labels: dict[int, list[str]] = {}
        #: The unit or the date format that a column has shown. A pipe's later rows must keep it.
        self.units: dict[int, str] = {}
        self.time_formats: dict[int, Any] = {}
        #: The first spelling of each name, which a pipe's later rows are given too.
        self.spellings: dict[str, str] = {}
        #: Whether the file is named as those of the UCR archive are, whose labels come first.
        self.is_archive = False

    @classmethod
    def of_frame(cls, native: Any, options: ReadOptions, source: str = "the frame") -> Self:
        """Take a frame of any library. The levels of pandas's index follow its columns."""
        import pandas as pd

        frame, names = _as_pandas(native)
        is_stored = [name.startswith("__") and STORED_INDEX.fullmatch(name) for name in names]
        own_width = len(names) - len(list(itertools.takewhile(bool, reversed(is_stored))))
        names[own_width:] = [""] * (len(names) - own_width)
        index = frame.index
        frame.index = pd.RangeIndex(len(frame))
        if index.name or not isinstance(index, pd.RangeIndex):
            levels = [pd.Series(index.get_level_values(k)) for k in range(index.nlevels)]
            frame = pd.concat([frame, *levels], axis=1)
            names += [_heading(name or "") for name in index.names]
        frame.columns = pd.RangeIndex(len(names))
        table = cls(source, frame, names, options)
        table.index_columns = range(own_width, len(names))
        table._find_kinds()
        table._declare_index()
        return table

    @classmethod
    def of_text(
        cls, text: DelimitedText, options: ReadOptions, first: "Table | None" = None
    ) -> Self:
        """Parse delimited text. In a pipe, the `first` rows have settled what its columns are."""
        headings = text.layout.headings
        if first is not None:
            text.width = max(text.width, first.width)
        frame = _parse(text, options)
        counts = text.count_cells(frame)
        width = _used_width(text, frame) if first is None else first.width
        table = cls(text.source, frame, headings and headings[:width], options)
        table.text = text
        table._counts = counts
        table.width = width if table.headings is None else len(table.headings)
        if first is None:
            table._find_kinds()
        else:
            table.kinds, table.units = first.kinds, first.units
            table.time_formats, table.spellings = first.time_formats, first.spellings
        return table

    def _find_kinds(self) -> None:
        for column, dtype in enumerate(self.frame.dtypes.iloc[: self.width]):
            kind = None if dtype.kind in REAL_KINDS + "c" else self._kind(column)
            if kind:
                self.kinds[column] = kind

    def _kind(self, column: int) -> Content | None:
        import pandas as pd

        cells = self.frame[column]
        if cells.dtype.kind in "Mm" or isinstance(cells.dtype, pd.PeriodDtype):
            return Content.DATE
        gaps = self.options.gaps(self.name(column))
        values = (cell.strip() if isinstance(cell, str) else cell for cell in _known(cells))
        known = (v for v in values if not (isinstance(v, str) and (is_gap(v) or v in gaps)))
        top = list(itertools.islice(known, _TYPED_ROWS))
        if not top:
            return None
        if isinstance(top[0], list | tuple) or getattr(top[0], "ndim", 0) > 0:
            return Content.SERIES
        if pd.api.types.is_number(top[0]) or isinstance(top[0], np.bool_):
            return None
        words = [word for word in map(str, top) if not is_number(word)]
        if hasattr(top[0], "total_seconds") or 2 * sum(map(is_date, words)) >= len(top):
            return Content.DATE
        # A frame has types, so digits that it keeps as text are names.
        are_names = self.text is None and not gaps and all(str(cell).isdecimal() for cell in top)
        return Content.TEXT if are_names or 2 * len(words) > len(top) else None

    def _declare_index(self) -> None:
        """Give a role to the levels of the index that have none by their types or names.

        Of several levels the last counts the samples, and the others are ids, as in sktime.
        """
        levels = self.index_columns
        has_dates = any(self.kinds.get(level) is Content.DATE for level in levels)
        for level in levels:
            if self.kinds.get(level) is Content.DATE or role_of(self.heading(level)):
                continue
            if self.heading(level) == "t":
                self.declared_roles[level] = Role.TIME
            elif len(levels) == 1:
                self.declared_roles[level] = Role.INDEX
            elif level == levels[-1] and not has_dates and level not in self.kinds:
                self.declared_roles[level] = Role.COUNTER
            else:
                self.declared_roles[level] = Role.ID

    # Rows

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.frame)

    @property
    def counts(self) -> Array:
        """The number of cells in each row."""
        is_whole = self.height == len(self._counts)
        return self._counts if is_whole else self._counts[self.frame.index]

    def take(self, rows: Any) -> Self:
        """Return some of the rows, in their order."""
        part = copy.copy(self)
        part.frame = self.frame.iloc[rows]
        return part

    def refuse_long_rows(self, width: int, fault: str = "") -> None:
        """Refuse a row with more cells than `width`, unless those are empty."""
        for column in range(width, self.frame.shape[1]):
            if self.text is not None and not is_blank(self.frame[column]).all():
                row = (self.text.shapes.filled[self.frame.index] > width).argmax()
                fault = fault or f"too many cells for {width} column(s)"
                if row == 0 and self.text.lines is None:
                    fault += f". If the line above is a title, pass {option('skip_rows')}"
                    if self.text.layout.delimiter == ",":
                        fault += "; if commas are decimal marks too, save it with another delimiter"
                raise self.error(row, f"the row has {fault}")

    def refuse_short_rows(self, columns: Sequence[int]) -> None:
        """Refuse a row that ends before one of some columns."""
        if self.text is None:
            return
        is_short = self.counts <= max(columns, default=-1)
        if is_short.any():
            message = f"the row has too few cells for {self.width} column(s)"
            raise self.error(is_short.argmax(), message)

    def rectangular(self) -> Self:
        """Refuse rows that are longer than usual, and leave out a last one that is cut short."""
        if self.text is None or self.height == 0:
            return self
        counts = self.counts
        usual = int(np.quantile(counts[:_TYPED_ROWS], 0.5, method="higher"))
        self.refuse_long_rows(self.width if self.headings else min(usual, self.width))
        is_cut = self.height > 1 and counts[-1] < min(self.width, counts[-2])
        return self.without_cut_row() if is_cut else self

    def without_cut_row(self) -> Self:
        """Leave out the last row, with a warning unless it is empty."""
        if self.take(slice(-1, None)).without_empty_rows().height:
            self.warn(self.height - 1, "the last row is cut short, so it is left out")
        return self.take(slice(-1))

    def without_empty_rows(self, keeps_gaps: bool = False) -> Self:
        """Leave out a text's rows of empty cells. With `keeps_gaps`, only the short ones."""
        if self.text is None:
            return self
        is_empty = self.counts < self.width if keeps_gaps else np.ones(self.height, bool)
        for column in range(self.width):
            if not is_empty.any():
                return self
            is_empty &= is_blank(self.frame[column])
        if is_empty.any():
            is_empty &= self.text.shapes.filled[self.frame.index] == 0
        return self.take(~is_empty) if is_empty.any() else self

    # Columns

    @property
    def decimal(self) -> str:
        """The decimal mark of the numbers that are text."""
        return (self.text.layout.decimal if self.text else self.options.decimal) or "."

    def numbers(self, columns: Sequence[int]) -> Array:
        """Return a new array (columns, rows) of samples, with NaN for gaps."""
        part = self.frame.iloc[:, list(columns)]
        dtypes = set(part.dtypes.tolist())
        are_plain = all(
            isinstance(dtype, np.dtype) and dtype.kind in REAL_KINDS for dtype in dtypes
        )
        if are_plain and not any(map(self.units.get, columns)):
            dtype = dtypes.pop() if len(dtypes) == 1 and self.text is None else FLOAT64
            values: Array = part.to_numpy(dtype, copy=True).T
        else:
            values = np.empty((len(columns), self.height))
            is_faulty = False
            for row, column in zip(values, columns, strict=True):
                row[:], has_words = self._convert(column)
                is_faulty |= has_words
            if is_faulty:
                raise self.not_numbers([fault for c in columns for fault in self.faults(c)])
        return values if self.options.na_values is None else self._without_gaps(values, columns)

    def raw_numbers(self, column: int) -> Array:
        """Return a column of numbers in its own type. The caller must not write to it."""
        dtype = self.frame[column].dtype
        is_plain = isinstance(dtype, np.dtype) and dtype.kind in REAL_KINDS
        return self.frame[column].to_numpy() if is_plain else self.numbers([column])[0]

    def _convert(self, column: int) -> tuple[Array, bool]:
        """Return a column as floats, and whether it has words that are no numbers."""
        if not (_has_text(self.frame[column]) or self.units.get(column)):
            return real_array(self.frame[column], f"the column {self.name(column)!r}"), False
        codes, _, numbers = self._interpret(column)
        return np.array(numbers, float)[codes], None in numbers

    def _interpret(self, column: int) -> tuple[Array, list[str], list[float | None]]:
        """Return a column as `words` does, and the number that each word spells, if any."""
        codes, words = self.words(column)
        numbers = [number(word, self.decimal) for word in words]
        if None in numbers or self.units.get(column):
            numbers = self._without_unit(column, codes, words)
        return codes, words, numbers

    def faults(self, column: int) -> list[tuple[int, int, str]]:
        """Return each word that is no number, with its first row in the source and its column."""
        if not _has_text(self.frame[column]):
            return []
        codes, words, numbers = self._interpret(column)
        firsts = self.frame.index[np.unique(codes, return_index=True)[1]]
        found = zip(firsts, words, numbers, strict=True)
        return [(row, column, word) for row, word, value in found if value is None]

    def _without_unit(self, column: int, codes: Array, words: list[str]) -> list[float | None]:
        """Return the numbers of words that must all have the unit of the first, or none."""
        parts = [split_unit(word) for word in words]
        numbers = [number(value, self.decimal) for value, _ in parts]
        for code, (value, (_, unit)) in enumerate(zip(numbers, parts, strict=True)):
            if value is None or is_gap(words[code]):
                continue
            usual = self.units.setdefault(column, unit)
            if unit != usual:
                others = f"are in {usual!r}" if usual else "have no unit"
                message = (
                    f"{quoted(words[code])} is not in the unit of the numbers above, which "
                    f"{others}; write the whole column in one unit"
                )
                raise self.error((codes == code).argmax(), message, column)
        return numbers

    def not_numbers(self, faults: list[tuple[int, int, str]]) -> InputError:
        """Return the error for the first of some `faults`, with advice that settles them all."""
        faults = sorted(faults)
        first, column, word = faults[0]
        row = self.frame.index.get_loc(first)
        words = list(dict.fromkeys(word for *_, word in faults))
        message = f"{quoted(word)} is not a number; "
        if len(words) > _LISTED or not all(map(may_mark_gap, words)):
            message += "correct it, or leave its cell empty if the reading is missing"
        else:
            gaps = self.options.gaps() + words
            message += f"if it marks a missing reading, pass {option('na_values', gaps)}"
        if row == 0 and self.text and self.text.lines is None:
            message += f". If the data starts further down, pass {option('skip_rows')}"
        return self.error(row, message, column, "na_values")

    def _without_gaps(self, values: Array, columns: Sequence[int]) -> Array:
        """Make gaps of the numbers that the caller says are none, such as -999."""
        values = values if values.dtype.kind == "f" else values.astype(FLOAT64)
        for row, column in zip(values, columns, strict=True):
            gaps = self.options.gap_numbers(self.name(column))
            row[np.isin(row, gaps.astype(row.dtype))] = np.nan
        return values

    def has_units(self, column: int) -> bool:
        """Return whether most of a column's first cells are numbers with units."""
        if self.kinds.get(column) is not Content.TEXT:
            return False
        top = [
            str(cell).strip() for cell in itertools.islice(_known(self.frame[column]), _TYPED_ROWS)
        ]
        gaps = self.options.gaps(self.name(column))
        known = [cell for cell in top if not is_gap(cell) and cell not in gaps]
        return 2 * sum(bool(split_unit(cell)[1]) for cell in known) > len(known)

    def written(self, column: int) -> Any:
        """Return a column, and from a text as it is spelt there, which may mean parsing again."""
        cells = self.frame[column]
        if self.text is None or cells.dtype.kind not in "fiM":
            return cells
        return self.text.parse([column])[column].iloc[self.frame.index]

    def words(self, column: int) -> tuple[Array, list[str]]:
        """Return a column as positions in a list of words, in which the caller's gaps are empty."""
        import pandas as pd

        codes, distinct = pd.factorize(self.written(column))
        gaps = self.options.gaps(self.name(column))
        words = [str(cell).strip() for cell in distinct.tolist()]
        words = ["" if word in gaps else word for word in words]
        if (codes < 0).any():
            return codes % (len(words) + 1), [*words, ""]
        return codes, words

    def codes(self, column: int) -> Array:
        """Number a column's distinct cells from 0, as they appear. Missing ones are -1."""
        import pandas as pd

        return pd.factorize(self.frame[column])[0]

    def keys(self, column: int, as_written: bool = False) -> Keys:
        """Return a column as labels. With `as_written`, as for ids, 1.1 and 1.10 stay apart."""
        cells = self.frame[column]
        is_float = cells.dtype.kind == "f" and isinstance(cells.dtype, np.dtype)
        has_fractions = is_float and bool((cells.to_numpy()[:_TYPED_ROWS] % 1 > 0).any())
        is_declared = column in self.declared_labels
        if self.text is None or (has_fractions and not as_written and not is_declared):
            keys = _typed_keys(cells)
        else:
            keys = self._written_keys(column, as_written)
        gaps = self.options.gaps(self.name(column))
        if not gaps or as_written:
            return keys
        values = keys.values()
        numbers = self.options.gap_numbers(self.name(column))
        is_named = np.isin(values, numbers if values.dtype.kind in "fiu" else gaps)
        return keys._replace(is_missing=keys.is_missing | is_named)

    def _written_keys(self, column: int, as_written: bool) -> Keys:
        codes, words = self.words(column)
        longest = max(words, key=len, default="")
        if len(longest) > _LONGEST_LABEL:
            row = (codes == words.index(longest)).argmax()
            raise self.error(row, f"{quoted(longest)} is too long for a label", column)
        words = one_spelling(words, self.spellings)
        if column in self.declared_labels:
            return declared_keys(words, self.declared_labels[column]).take(codes)
        return Keys.of_words(words, self.decimal, as_written).take(codes)

    def whole_columns(self, columns: Sequence[int]) -> list[int]:
        """Return those of some columns that hold whole numbers, even if typed as floats."""
        kinds = [dtype.kind for dtype in self.frame.dtypes]
        return [c for c in columns if kinds[c] in "iu" or (kinds[c] == "f" and self.is_whole(c))]

    def is_whole(self, column: int) -> bool:
        """Return whether a column has cells, and none of them is a number with a fraction."""
        if self.frame[column].dtype.kind in REAL_KINDS:
            values = self.raw_numbers(column).astype(FLOAT64, copy=False)
            return are_whole(values) and not np.isnan(values).all()
        words = [word for word in self.words(column)[1] if word not in MISSING_TEXT]
        values = np.array([number(word.replace(",", ".")) for word in words], float)
        return bool(words) and not (values % 1 > 0).any()

    # Headings

    @property
    def is_named(self) -> bool:
        """Whether the columns have headings, other than the 0, 1, 2 of a frame without any."""
        own = (self.headings or [])[: self.width - len(self.index_columns)]
        return any(heading != str(column) for column, heading in enumerate(own))

    def heading(self, column: int) -> str:
        """Return a column's heading, which is empty without a header."""
        return self.headings[column] if self.headings else ""

    def name(self, column: int) -> Column:
        """Return what an option would call a column."""
        heading = self.heading(column)
        return heading if heading and self._positions[0][heading] == [column] else column

    def names(self, columns: Sequence[int]) -> list[Column]:
        """Return what an option would call some columns."""
        return [self.name(column) for column in columns]

    def find(self, heading: str) -> list[int]:
        """Return the columns with a heading, in another case if none has it exactly."""
        exact, folded = self._positions
        return exact.get(heading.strip()) or folded.get(heading.strip().casefold(), [])

    def column(self, name: str, key: Any) -> int:
        """Return the column that the option `name` gives by its heading or its position."""
        count = self.width - len(self.index_columns)
        if isinstance(key, Integral) and not isinstance(key, bool) and -count <= int(key) < count:
            return int(key) % count
        found = self.find(key) if isinstance(key, str) else []
        if len(found) > 1:
            raise self.doubt(name, f"several columns are {key!r}; give {option(name)} a position")
        if not found:
            missing = f"{self.source} has no column {key!r} for {option(name)}"
            raise InputError(f"{missing}: it has {self.describe_columns()}", option=name)
        return found[0]

    @cached_property
    def _positions(self) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        exact: dict[str, list[int]] = {}
        folded: dict[str, list[int]] = {}
        for column, heading in enumerate(self.headings or ()):
            exact.setdefault(heading, []).append(column)
            folded.setdefault(heading.casefold(), []).append(column)
        return exact, folded

    # Messages

    def describe_columns(self) -> str:
        """Return the columns, for a message."""
        if not self.headings:
            return f"no header and {self.width} column(s), counted from 0"
        names = [repr(heading[:40]) for heading in self.headings[:_LISTED]]
        return "the columns " + ", ".join([*names, "..."][: self.width])

    def place(self, row: Any, column: int | None = None) -> str:
        """Return where a row or a cell is."""
        row = self.frame.index[int(row)]
        if self.text is None:
            return f"row {row}" + ("" if column is None else f", column {self.name(column)!r}")
        return f"line {self.text.line(row)}" + ("" if column is None else f", column {column + 1}")

    def error(
        self, row: Any, message: str, column: int | None = None, option: str | None = None
    ) -> InputError:
        """Return an error at a row or a cell."""
        where = f"{self.source}, {self.place(row, column)}"
        return InputError(f"{where}: {message}", position=int(row), option=option)

    def warn(self, row: Any, message: str) -> None:
        """Warn about a row."""
        warn_caller(str(self.error(row, message)))

    def doubt(self, name: str, message: str) -> InputError:
        """Return an error that the option `name` settles."""
        return InputError(f"{self.source}: {message}", option=name)


def declared_keys(words: Sequence[str], declared: Sequence[str]) -> Keys:
    """Return labels that a header lists: as integers if it lists distinct ones, or else as text."""
    listed = Keys.of_words(declared, as_written=True)
    is_distinct = len(set(listed.codes.tolist())) == len(set(declared))
    if listed.names is None and is_distinct and not listed.is_missing.any():
        return Keys.of_words(words, as_written=True)
    return Keys.of_text(words, MISSING_TEXT - set(declared))


def _as_pandas(native: Any) -> tuple[Any, list[str]]:
    """Return a pandas frame that shares its values with a frame of any library, and its names."""
    import pandas as pd

    if isinstance(native, pd.DataFrame):
        return native.copy(deep=False), [_heading(name) for name in native.columns]
    import narwhals as nw

    if is_instance(native, "pyarrow", "RecordBatch"):
        native = nw.from_arrow(native, backend="pyarrow")
    frame = nw.from_native(native)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("a LazyFrame has no values yet: pass frame.collect()")
    # narwhals's `to_pandas` would need pyarrow, which users of polars may not have.
    arrays = (series.to_numpy() for series in frame.iter_columns())
    columns = {
        # A column of lists that all have one length comes as a matrix.
        k: pd.Series(list(a) if a.ndim > 1 else a, dtype=object if a.dtype == object else None)
        for k, a in enumerate(arrays)
    }
    return pd.DataFrame(columns, copy=False), [_heading(name) for name in frame.columns]


def _heading(name: Any) -> str:
    parts = name if isinstance(name, tuple) else [name]
    return " ".join(map(str, parts)).strip()


def _known(cells: Any) -> Any:
    """Yield the cells that are not missing. Most callers stop within the first few."""
    yield from cells.iloc[:_TYPED_ROWS].dropna()
    rest = cells.iloc[_TYPED_ROWS:].dropna()
    yield from rest[rest != ""] if rest.dtype != object else rest


def _has_text(cells: Any) -> bool:
    import pandas as pd

    values = cells.cat.categories if isinstance(cells.dtype, pd.CategoricalDtype) else cells
    return pd.api.types.infer_dtype(values) in ("string", "mixed", "mixed-integer")


def _typed_keys(cells: Any) -> Keys:
    """Return a column whose type says what its values are."""
    import pandas as pd

    if isinstance(cells.dtype, np.dtype) and cells.dtype != object:
        return Keys.of(cells.to_numpy(copy=True))
    codes, distinct = pd.factorize(cells)
    names = list(distinct) or [""]
    is_uniform = len(set(map(type, names))) == 1 and np.ndim(names[0]) == 0
    return Keys(codes, codes < 0, np.array(names) if is_uniform else np.fromiter(names, object))


def _parse(text: DelimitedText, options: ReadOptions) -> Any:
    """Return a frame in which each column holds either numbers, or its text as it is written."""
    layout = text.layout
    # Words for a gap that hold in one column only, or are numbers, are left for later.
    is_shared = not hasattr(options.na_values, "keys")
    gaps = [gap for gap in options.gaps() if is_shared and not is_number(gap)]
    spelt = _spelt_columns(text, options)
    dates = {c for c in spelt if text.head and is_iso("".join(text.head[0][c : c + 1]))}
    frame = text.parse(spelt - dates, gaps, dates)
    others = [
        c for c, dtype in enumerate(frame.dtypes) if dtype.kind not in "fi" and c not in dates
    ]
    if layout.decimal is None:
        # The first rows had only whole numbers. One of them stands before the later cells.
        cells = (cell for c in others for cell in frame[c].unique() if isinstance(cell, str))
        rows = [["1"], *([split_unit(cell.strip())[0]] for cell in cells if "," in cell)]
        text.layout = layout._replace(decimal=find_decimal(text.source, rows, layout.delimiter))
    is_comma_late = layout.decimal is None and text.layout.decimal == ","
    if is_comma_late or not spelt.issuperset(others):
        return text.parse(spelt.union(others), gaps)
    return frame


def _spelt_columns(text: DelimitedText, options: ReadOptions) -> set[int]:
    """Return the columns whose spelling is likely to matter. Any other costs a second parse."""
    headings = text.layout.headings or []
    asked = options.headings("label", "id", "channel")
    top = [row for row in text.head[:_TYPED_ROWS] if len(row) >= len(text.head[0])]
    spelt = set()
    is_wide = text.width >= MANY_COLUMNS
    for column in {0, 1, text.width - 1} if is_wide else range(text.width):
        cells = [row[column].strip() for row in top if column < len(row)]
        heading = headings[column] if column < len(headings) else ""
        is_key = heading.casefold() in asked or role_of(heading) in (Role.ID, Role.LABEL)
        is_repeated = len(set(cells)) < len(cells)
        if not all(map(is_number, cells)) or (is_repeated and (is_key or is_wide)):
            spelt.add(column)
    return spelt


def _used_width(text: DelimitedText, frame: Any) -> int:
    """Return the number of columns, without those at the end that have no heading and no cell."""
    headings = text.layout.headings or []
    named = max((k + 1 for k, heading in enumerate(headings) if heading), default=0)
    # Headings beyond the end of every row name no column.
    least = named if named <= text.width else 0
    width = text.width
    while width > max(least, 1) and is_blank(frame[width - 1]).all():
        if any("".join(row[width - 1 :]).strip() for row in text.head):
            break
        width -= 1
    return width
