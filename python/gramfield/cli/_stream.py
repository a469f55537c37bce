"""`gramfield stream`: each frame is on disk as soon as its last sample has arrived."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base.errors import InputError, option
from .._base.output import images_per_batch
from .._base.types import Array
from .._io.live import LiveOutput, live_output
from .._signals.live_clock import ClockRules, unbroken_pieces
from .._signals.stream import Stream
from . import _encode, _reading
from ._printing import note


def run(arguments: Namespace) -> None:
    """Write the windows of a pipe as they arrive, or those of a file at once."""
    if not _reading.is_live(arguments.input):
        arguments.inputs = [arguments.input]
        _encode.run(arguments)
        return
    _check_live_options(arguments)
    settings = _reading.pick(arguments, "fields", "window", "hop", "cmap", "dtype", "n_jobs")
    output = live_output(arguments.output, arguments.overwrite, **settings)
    try:
        with output:
            _follow(arguments, output)
    except BaseException:
        # A live source cannot be read again, so say where its frames are, whatever stopped it.
        if output.kept_at:
            note(f"the frames so far are in {output.kept_at}")
        raise


def _check_live_options(arguments: Namespace) -> None:
    _reading.refuse_given(arguments, ["rate", "horizon", "pure"], "is for a file, not a pipe")
    if arguments.hop is None:
        arguments.hop = 1
    for name in ("window", "hop"):
        if not isinstance(getattr(arguments, name), int):
            raise InputError(f"for a pipe, {option(name)} must be a number of samples", option=name)


def _follow(arguments: Namespace, output: LiveOutput) -> None:
    """Write each frame, and then print its number, its first row and the row after its last."""
    window = arguments.window
    options = _encode.image_keywords(arguments, "missing", "window", "hop")
    first_rows = min(window, _reading.FIRST_ROWS)
    changes = _reading.unused_labels(arguments)
    chunks = _reading.read_pipe(arguments.input, first_rows, arguments, **changes)
    rules = ClockRules(first_rows, arguments.max_gap)

    streams: dict[Any, Stream] = {}
    next_starts: dict[Any, int] = {}
    count = 0
    for piece in unbroken_pieces(chunks, rules):
        if piece.starts_stretch:
            streams[piece.id] = Stream(n_channels=len(piece.values), dtype=output.dtype, **options)
            next_starts[piece.id] = piece.first_row
        for frames in _frames_of(streams[piece.id], piece.values, output.dtype):
            starts = next_starts[piece.id] + arguments.hop * np.arange(len(frames))
            next_starts[piece.id] += arguments.hop * len(frames)
            output.write(frames, starts, piece.id)
            for start in starts.tolist():
                print(count, start, start + window, sep="\t")
                count += 1
            sys.stdout.flush()
    if count == 0:
        raise InputError(f"the input ended with fewer than the window of {window} samples in a row")


def _frames_of(stream: Stream, values: Array, dtype: Any) -> Iterator[Array]:
    """Yield the frames that fall due, in batches, and all those before a bad sample."""
    step = stream.hop * images_per_batch(stream.shape, np.dtype(dtype))
    for start in range(0, values.shape[1], step):
        part = values[:, start : start + step]
        try:
            yield stream.extend(part)
        except InputError:
            # A call that fails takes no samples, so they are given again, one at a time.
            for sample in part.T:
                yield stream.extend(sample[:, None])
