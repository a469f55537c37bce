"""Opening a file or a frame."""

import codecs
import csv
import gzip
import io
import itertools
import os
import re
import struct
import warnings
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._base.arrays import is_frame, real_array
from .._base.errors import InputError, option, require_extra
from .._base.memory import require_memory
from .._base.types import Array
from .cells import quoted
from .layout import HEAD_LINES, find_layout
from .read_options import ReadOptions
from .roles import find_roles
from .table import Content, Table
from .text import DelimitedText
from .times import read_times

#: A text file is parsed in memory, so a larger one belongs in a `.npy` file.
MAX_FILE_BYTES = 1 << 33
#: A smaller `.npy` file is copied into memory in a few hundredths of a second.
MAPPED_BYTES = 1 << 26
#: The memory that parsing needs for each byte of a typical text.
_BYTES_PER_BYTE = 6
#: Tables seldom shrink by more than this. No more bytes than the second number are unpacked into
#: memory before the whole file has been measured.
_LIKELY_COMPRESSION = 16
_MOST_UNMEASURED = 1 << 29

#: These files are not tables. They hold one array, or series that their header describes.
OTHER_FORMATS = (".npy", ".ts", ".arff")
#: How binary files begin, what they are, and what reads them.
_SIGNATURES = {
    b"MATLAB": ("a MATLAB file", "scipy.io.loadmat"),
    b"\x89HDF": ("an HDF5 or NetCDF file", "h5py or xarray"),
    b"CDF": ("a NetCDF file", "xarray"),
    b"0       ": ("an EDF file", "mne"),
    b"\xffBIOSEMI": ("a BDF file", "mne"),
    b"TDSm": ("a TDMS file", "npTDMS"),
    b"MDF ": ("an MDF file", "asammdf"),
    b"ARROW1": ("a Feather file", "pandas.read_feather"),
    b"SQLite": ("an SQLite database", "pandas.read_sql"),
    b"\xd0\xcf\x11\xe0": ("an Excel workbook in the old .xls format", "pandas.read_excel"),
    b"PK\x03\x04": ("a zip archive, such as .npz or .ods", "zipfile, numpy.load or pandas"),
    b"BZh": ("a bzip2 file", "pandas.read_csv"),
    b"\xfd7zXZ": ("an xz file", "pandas.read_csv"),
    b"\x28\xb5\x2f\xfd": ("a Zstandard file", "pandas.read_csv"),
    b"fLaC": ("a FLAC file", "soundfile"),
    b"OggS": ("an Ogg file", "soundfile"),
    b"ID3": ("an MP3 file", "soundfile"),
    b"\x80\x04": ("a pickle", "the program that wrote it"),
    b"\x80\x05": ("a pickle", "the program that wrote it"),
    b"\x1f\x8b": ("a gzip file, but is not named .gz", "pandas.read_csv"),
    b"PAR1": ("a Parquet file, but is not named .parquet", "pandas.read_parquet"),
    b"RIFF": ("a WAV or another RIFF file, but is not named .wav", "scipy.io.wavfile"),
    b"\x93NUMPY": ("a NumPy file, but is not named .npy", "numpy.load"),
}
_SUMMARY = re.compile(r'(?:[^,;|\t]*[,;|\t])?[ "]*(totals?|grand total|sum)[ "]*[,;|\t]', re.I)


def is_path(source: Any) -> bool:
    """Return whether a value names a file."""
    return isinstance(source, str | os.PathLike)


def format_of(path: Path) -> str:
    """Return a file's extension in lower case, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_source(source: Any, **options: Any) -> Table | Path:
    """Return a file or a frame as a table, or the path of a file in one of `OTHER_FORMATS`.

    A heading in an option such as `label` helps to find the header.
    """
    return open_table(source, ReadOptions.of(options))


def open_table(source: Any, options: ReadOptions) -> Table | Path:
    """Return what `open_source` does, under options that have been checked."""
    if isinstance(source, Table):
        return source
    if is_frame(source):
        return Table.of_frame(source, options)
    if not is_path(source):
        raise TypeError(f"a path or a frame is needed, got {type(source).__name__}")
    path = Path(source)
    extension = format_of(path)
    if extension in OTHER_FORMATS:
        return path
    if extension in (".parquet", ".pq"):
        return Table.of_frame(_read_parquet(path), options, str(path))
    if extension == ".wav":
        return Table.of_frame(_read_wav(path), options, str(path))
    if extension in (".xlsx", ".xlsm"):
        text = _read_sheet(path, options.sheet)
        return _of_text(path, text.encode(), replace(options, delimiter="\t"))
    return _of_text(path, read_text(path, options.encoding), options)


def read_frame(path: Any, **options: Any) -> Any:
    """Return the table in a file as a pandas frame, with its numbers and its dates parsed."""
    import pandas as pd

    table = open_source(path, **options)
    if isinstance(table, Path):
        raise InputError(f"{path} is not a table; read it with read_signal or read_series")
    roles = find_roles(table)
    table = table.rectangular().without_empty_rows(keeps_gaps=not (roles.time or roles.id))
    is_key = {*roles.id, *roles.label}
    frame = pd.DataFrame({c: _typed_column(table, c, c in is_key) for c in range(table.width)})
    frame.columns = [table.heading(c) if table.is_named else c for c in range(table.width)]
    levels = table.index_columns
    if levels:
        arrays = [frame.iloc[:, level].rename(table.heading(level) or None) for level in levels]
        frame = frame.iloc[:, : levels.start].set_index(arrays)
    return frame


def _typed_column(table: Table, column: int, is_key: bool) -> Any:
    cells = table.frame[column].array
    kind = table.kinds.get(column)
    has_gaps = table.options.na_values is not None
    if table.text is None and (kind or not has_gaps):
        return cells
    if kind is Content.DATE and not is_key:
        try:
            return read_times(table, column).times
        except InputError:  # It may not be the clock. If it is, whoever reads the frame says why.
            return cells
    if is_key or (kind and not table.has_units(column)):
        return table.keys(column, as_written=kind is not None).values_or_gaps()
    values = table.numbers([column])[0]
    return cells if cells.dtype.kind == "i" and not np.isnan(values).any() else values


def read_text(path: Path, encoding: str, errors: str = "strict") -> bytes:
    """Return the text of a file, which may be compressed, as UTF-8 with line feeds."""
    data = text = _read_bytes(path)
    try:
        if not (codecs.lookup(encoding).name == "utf-8" and data.isascii()):
            text = str(data, encoding, errors).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        raise _binary(path, data) or not_text(path, encoding, error) from None
    except LookupError:
        raise unknown_encoding(encoding) from None
    if b"\0" in text:
        raise _binary(path, data) or not_text(path, encoding, "it has a zero byte")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # Old programs end a file with this character.
    return text.replace(b"\x1a", b"") if b"\x1a" in text else text


def _read_bytes(path: Path) -> bytes:
    size = path.stat().st_size
    if path.suffix.lower() != ".gz":
        _check_size(path, size)
        return path.read_bytes()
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
    require_memory(_BYTES_PER_BYTE * size, f"reading {path}", "split the file, or use .npy")


def _binary(path: Path, data: bytes) -> InputError | None:
    """Return the error for a file that is not text, if its first bytes tell its format."""
    for signature, (name, reader) in _SIGNATURES.items():
        if data.startswith(signature):
            return InputError(f"{path} is {name}. Read it with {reader}, and pass what it holds")
    return None


def not_text(source: Any, encoding: str, cause: Any) -> InputError:
    """Return the error for bytes in another encoding."""
    advice = f"save it as UTF-8 text, or pass {option('encoding', 'NAME')}"
    return InputError(f"{source} is not {encoding} text ({cause}): {advice}", option="encoding")


def unknown_encoding(encoding: str) -> InputError:
    """Return the error for a misspelt encoding."""
    message = f"{option('encoding')} must name a text encoding, got {encoding!r}"
    return InputError(message, option="encoding")


def _of_text(path: Path, data: bytes, options: ReadOptions) -> Table:
    layout = find_layout(str(path), data, options)
    start = sum(map(len, itertools.islice(io.BytesIO(data), layout.skipped_lines)))
    rows = DelimitedText(str(path), data, layout, start=start)
    table = Table.of_text(rows, options)
    summary = _SUMMARY.match(data[-1000:].decode(errors="ignore").rstrip().rpartition("\n")[2])
    if summary and data.count(summary[1].encode()) == 1:
        message = f"{quoted(summary[1])} marks a summary of the rows; remove it"
        raise table.error(table.height - 1, message)

    name, _, split = path.name.partition(".")[0].rpartition("_")
    is_in_folder = split.upper() in ("TRAIN", "TEST") and name.lower() == path.parent.name.lower()
    table.is_archive = split in ("TRAIN", "TEST") or is_in_folder
    # In a single column, a blank line may be a gap: polars and spreadsheets write one so.
    if table.width == 1 and rows.count("\n") - data.endswith(b"\n") >= table.height:
        steps = np.diff(rows.shapes.lines)
        if len(steps) and steps.min() == 1 < steps.max():
            message = "the blank line below is skipped; if it is a gap, write NaN there"
            table.warn((steps > 1).argmax(), message)
    return table


def _read_sheet(path: Path, sheet: int | str | None) -> str:
    """Return a sheet as text between tabs, in which its titles and header are found as usual."""
    require_extra("openpyxl", "excel", "reading Excel workbooks")
    import pandas as pd

    cells = {"header": None, "dtype": object, "na_filter": False}
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(), pd.ExcelFile(path, engine="openpyxl") as book:
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
            names = book.sheet_names
            if sheet is None and len(names) > 1:
                tops = pd.read_excel(book, None, nrows=HEAD_LINES, **cells)
                names = [name for name in names if tops[name].size] or names
            frame = pd.read_excel(book, _choose_sheet(path, names, sheet), **cells)
    except (OSError, InputError, MemoryError):
        raise
    except Exception as error:  # The readers of zip and XML raise many kinds.
        raise InputError(f"{path} is not a whole Excel workbook: {error}") from None
    written = io.StringIO()
    # One line a row keeps the numbers of the rows in messages.
    rows = ([str(cell).replace("\n", " ") for cell in row] for row in frame.to_numpy().tolist())
    csv.writer(written, delimiter="\t", lineterminator="\n").writerows(rows)
    return written.getvalue()


def _choose_sheet(path: Path, names: list[str], sheet: int | str | None) -> str:
    if sheet is None and len(names) == 1:
        return names[0]
    if sheet is not None and not isinstance(sheet, str) and sheet < len(names):
        return names[sheet]
    if sheet is not None and str(sheet) in names:  # A command passes the name 2024 as a number.
        return str(sheet)
    fault = "several sheets" if sheet is None else f"no sheet {sheet!r}"
    choices = " or ".join(option("sheet", name) for name in names)
    raise InputError(f"{path} has {fault}; pass {choices}", option="sheet")


def _read_parquet(path: Path) -> Any:
    arrow = require_extra("pyarrow", "parquet", "reading Parquet")
    import pandas as pd

    try:
        return pd.read_parquet(path)
    except arrow.ArrowInvalid as error:
        raise InputError(f"{path} is not a whole Parquet file: {error}") from None


def _read_wav(path: Path) -> Any:
    """Return a frame of the samples as they are stored, with their seconds as its index."""
    import pandas as pd
    from scipy.io import wavfile

    # A sample of one byte becomes a float, with a time, and is copied once.
    require_memory(32 * path.stat().st_size, f"reading {path}", "split the file")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Chunk .non-data. not understood")
            rate, samples = wavfile.read(path)
    except (ValueError, ArithmeticError, NameError, TypeError, struct.error) as error:
        raise InputError(f"{path} is not a whole WAV file of plain samples: {error}") from None
    if rate == 0:
        raise InputError(f"{path} states a rate of 0 samples a second")
    seconds = pd.Index(np.arange(len(samples)) / rate, name="seconds")
    return pd.DataFrame(samples.astype(np.float64), seconds, copy=False)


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
