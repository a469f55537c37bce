"""Following a pipe: each frame is on disk as soon as its last sample has arrived."""

import codecs
import io
import itertools
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._base.output import images_per_batch
from .._base.types import Array
from .._io.export import PictureFolder, refuse_foreign, write_npy
from .._signals.stream import Stream
from .._tables.layout import NoData
from .._tables.lines import Lines
from .._tables.signals import find_channels, read_columns, signal_rows
from .._tables.table import Table

_LONGEST_LINE = 1 << 22
#: The layout is judged from this many rows, or from a window's if that is fewer.
_FIRST_ROWS = 30
_MOST_TITLE_LINES = 100


def _arrivals(pipe: Any, encoding: str) -> Iterator[str]:
    """Yield the whole lines that have arrived, without waiting for more."""
    try:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
    except LookupError:
        raise ValueError(f"encoding must name a text encoding, got {encoding!r}") from None
    rest = ""
    while chunk := pipe.read1(1 << 16):
        lines, ending, rest = (rest + decoder.decode(chunk)).replace("\ufeff", "").rpartition("\n")
        if len(rest) > _LONGEST_LINE:
            raise ValueError("the input has an endless line; it needs one sample a line")
        yield lines + ending
    yield rest + decoder.decode(b"", True)


def _samples(pipe: Any, window: int, columns: Any, encoding: str, **layout: Any) -> Iterator[Array]:
    """Yield (channels, time) for each arrival."""
    arrivals, first, table = _arrivals(pipe, encoding), "", None
    for text in arrivals:
        first += text
        try:
            table = Table(Lines("the input", first), **layout)
        except NoData:
            if first.count("\n") > _MOST_TITLE_LINES:
                raise
        else:
            if len(table.rows) >= min(window, _FIRST_ROWS):
                break
    if table is None:
        raise ValueError("the input ended before any sample")
    channels, seen = find_channels(table, columns), first.count("\n")

    def read(rows: Lines) -> Iterator[Array]:
        try:
            yield read_columns(table, rows, channels)[0]
        except ValueError:  # The rows above the bad one still count.
            yield from (read_columns(table, rows[k : k + 1], channels)[0] for k in range(len(rows)))

    yield from read(signal_rows(table, channels, is_live=True))
    for text in arrivals:
        yield from read(Lines("the input", text, lines_before=seen))
        seen += text.count("\n")


def _extend(stream: Stream, values: Array, step: int) -> Iterator[Array]:
    """Yield the frames of ``step`` samples at a time, and all those before a bad sample."""
    for time in range(0, values.shape[1], step):
        part = values[:, time : time + step]
        try:
            yield stream.extend(part)
        except ValueError:
            yield from (stream.extend(sample[:, None]) for sample in part.T)


def follow(
    pipe: Any, output: Path, cmap: str | None, options: dict[str, Any], **reading: Any
) -> None:
    """Write the frames of a pipe, and print each one's number and samples once it is written.

    What a live source gave cannot be read again, so it is kept whatever happens, under a name
    that says that it is partial.
    """
    is_array, window, hop = output.suffix.lower() == ".npy", options["window"], options["hop"]
    if (cmap is not None) if is_array else (options["dtype"] not in (None, "uint8")):
        raise ValueError("cmap= is for PNGs, and dtype= is for a .npy file")
    options["dtype"] = options["dtype"] if is_array else "uint8"
    partial = output.with_name(f"{output.name}.partial")
    if is_array and partial.exists():
        raise FileExistsError(
            f"{partial} holds the frames of an interrupted run; move or remove it"
        )
    if not is_array:
        refuse_foreign(output)
    samples = _samples(pipe, window, **reading)
    start = next(samples)
    stream = Stream(n_channels=len(start), **options)
    dtype = np.dtype(options["dtype"])
    step = hop * images_per_batch(stream.shape, dtype)

    def batches() -> Iterator[Array]:
        count = 0
        for values in itertools.chain([start], samples):
            for frames in filter(len, _extend(stream, values, step)):
                yield frames
                sys.stdout.writelines(
                    f"{k}\t{k * hop}\t{k * hop + window}\n"
                    for k in range(count, count + len(frames))
                )
                sys.stdout.flush()
                count += len(frames)
        if count == 0:
            raise ValueError(
                f"the input ended after {stream.n_seen} samples, fewer than the window of {window}"
            )

    frames = batches()
    # Nothing is created or replaced until there is a frame to write.
    frames = itertools.chain([next(frames)], frames)
    pictures = None if is_array else PictureFolder(output, None, options["fields"], cmap)
    try:
        if pictures is None:
            write_npy(partial, stream.shape, dtype, frames)
            partial.replace(output)
        else:
            shutil.rmtree(output, ignore_errors=True)
            pictures.write(frames, (window, hop), options["n_jobs"])
    except BaseException:
        print(f"the frames so far are in {partial if is_array else output}", file=sys.stderr)
        raise
