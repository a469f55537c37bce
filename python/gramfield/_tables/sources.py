"""Opening a file or a frame."""

import gzip
import io
import os
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from .._base.arrays import is_frame, real_array
from .._base.errors import InputError, option
from .._base.extras import require_extra
from .._base.memory import require_memory
from .._base.types import Array
from .frames import FrameTable
from .layout import FileOptions, find_layout
from .table import Table
from .text import TextTable
from .words import quoted

#: A text file is parsed in memory, so a larger one belongs in a `.npy` file.
MAX_FILE_BYTES = 1 << 33
#: A smaller `.npy` file is copied into memory in a few hundredths of a second.
MAPPED_BYTES = 1 << 26

#: Tables seldom shrink by more than this. No more bytes than the second number are unpacked into
#: memory before the whole file has been measured.
_LIKELY_COMPRESSION = 16
_MOST_UNMEASURED = 1 << 29

#: These files are not tables. They hold one array, or series that their header describes.
OTHER_FORMATS = (".npy", ".ts", ".arff")
_SUMMARY = re.compile(r'(?:[^,;|\t]*[,;|\t])?[ "]*(totals?|grand total|sum)[ "]*[,;|\t]', re.I)


def is_path(source: Any) -> bool:
    """Return whether a value names a file."""
    return isinstance(source, str | os.PathLike)


def format_of(path: Path) -> str:
    """Return a file's extension in lower case, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def asked_headings(role_options: Any) -> set[str]:
    """Return the headings, in lower case, among the values of options such as `label`."""
    names = set()
    for value in role_options:
        keys = value if isinstance(value, list | tuple) else [value]
        names |= {key.strip().casefold() for key in keys if isinstance(key, str)}
    return names - {"auto"}


def open_source(source: Any, *role_options: Any, **file_options: Any) -> Table | Path:
    """Return a file or a frame as a table, or the path of a file in one of `OTHER_FORMATS`.

    A heading among the `role_options`, such as the value of `label`, helps to find the header.
    """
    options = FileOptions.of(file_options)
    if isinstance(source, Table):
        return source
    table: Table
    if is_frame(source):
        table = FrameTable(source)
    elif not is_path(source):
        raise TypeError(f"a path or a frame is needed, got {type(source).__name__}")
    elif format_of(Path(source)) in OTHER_FORMATS:
        return Path(source)
    elif format_of(Path(source)) in (".parquet", ".pq"):
        table = _read_parquet(Path(source))
    else:
        table = _read_delimited(Path(source), options, asked_headings(role_options))
    table.dayfirst = options.dayfirst
    return table


def read_text(path: Path, encoding: str, errors: str = "strict") -> str:
    """Return the text of a file, which may be compressed, with a line feed after each line."""
    try:
        text = str(_read_bytes(path), encoding, errors)
    except UnicodeError as error:
        raise not_text(path, encoding, error) from None
    except LookupError:
        raise unknown_encoding(encoding) from None
    text = io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
    if "\0" in text:
        raise not_text(path, encoding, "it has a zero byte")
    if "\x1a" in text:  # Old programs end a file with it.
        text = text.replace("\x1a", "")
    return text.removeprefix("\ufeff")


def _read_bytes(path: Path) -> Any:
    size = path.stat().st_size
    if path.suffix.lower() != ".gz":
        _check_size(path, size)
        # NumPy asks for huge pages, which makes this several times as fast. It cannot read a pipe.
        return np.fromfile(path, np.uint8) if path.is_file() else path.read_bytes()
    try:
        with gzip.open(path) as file:
            # The size that a gzip file states is only that of its last part, modulo 4 GiB. So what
            # goes beyond a likely size is first measured, by a seek that keeps nothing.
            start = file.read(min(_LIKELY_COMPRESSION * size, _MOST_UNMEASURED))
            _check_size(path, file.seek(MAX_FILE_BYTES + 1))
            file.seek(len(start))
            return start + file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} holds more than the limit for text, which is 8 GiB; split it")
    require_memory(4 * size, f"reading {path}", "split the file, or use .npy")


def not_text(source: Any, encoding: str, cause: Any) -> InputError:
    """Return the error for bytes in another encoding."""
    advice = f"save it as UTF-8 text, or pass {option('encoding', 'NAME')}"
    return InputError(f"{source} is not {encoding} text ({cause}): {advice}", option="encoding")


def unknown_encoding(encoding: str) -> InputError:
    """Return the error for a misspelt encoding."""
    message = f"{option('encoding')} must name a text encoding, got {encoding!r}"
    return InputError(message, option="encoding")


def _read_delimited(path: Path, options: FileOptions, names: set[str]) -> TextTable:
    text = read_text(path, options.encoding)
    table = TextTable(str(path), text, find_layout(str(path), text, options, names))
    name, _, split = path.name.partition(".")[0].rpartition("_")
    is_in_folder = split.upper() in ("TRAIN", "TEST") and name.lower() == path.parent.name.lower()
    table.is_archive = split in ("TRAIN", "TEST") or is_in_folder

    summary = _SUMMARY.match(text[-1000:].rstrip().rpartition("\n")[2])
    if summary and text.count(summary[1]) == 1:
        message = f"{quoted(summary[1])} marks a summary of the rows; remove it"
        raise table.error(table.height - 1, message)
    if table.width == 1:
        _warn_of_blank_lines(table, text)
    return table


def _warn_of_blank_lines(table: TextTable, text: str) -> None:
    """In a single column, a blank line may be a gap: polars and spreadsheets write one so."""
    lines = text.count("\n") - table.cells.layout.skipped_lines
    if lines > table.height:
        steps = np.diff(table.cells.lines())
        if len(steps) and steps.min() == 1 < steps.max():
            message = "the blank line below is skipped; if it is a gap, write NaN there"
            table.warn(int((steps > 1).argmax()), message)


def _read_parquet(path: Path) -> FrameTable:
    arrow = require_extra("pyarrow", "parquet", "reading Parquet")
    import pandas as pd

    try:
        table = FrameTable(pd.read_parquet(path), str(path))
    except arrow.ArrowInvalid as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from None
    return table


def read_npy(path: Path, most_axes: int) -> Array:
    """Return a `.npy` file of real numbers. A large one is a read-only `np.memmap`."""
    try:
        array = np.lib.format.open_memmap(path, "r")
        real_array(array, "it")
    except OSError:
        raise
    except Exception as error:  # NumPy's header parser raises many kinds.
        raise InputError(f"{path} is not a whole .npy file of real numbers: {error}") from None
    if not 1 <= array.ndim <= most_axes or array.size == 0:
        raise InputError(f"{path} has the shape {array.shape}; it needs 1 to {most_axes} axes")
    return array if array.nbytes >= MAPPED_BYTES else np.array(array)
