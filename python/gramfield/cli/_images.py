"""`gramfield encode`, `stream` and `plot`: images of series, or of a recording's windows."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

import gramfield as gf

from .._base.errors import InputError, option
from .._base.memory import images_per_batch
from .._base.types import Array
from .._fields.options import ImageOptions
from .._io.export import images_output, is_npy
from .._io.live_export import LiveOutput, live_output
from .._tables.recordings import Recording
from . import _reading
from ._printing import FigureFile, note
from ._reading import LoadedExamples

_IMAGE_OPTIONS = (
    "fields",
    "image_size",
    "n_bins",
    "strategy",
    "sample_range",
    "scaling",
    "threshold",
)


def _image_keywords(arguments: Namespace, *others: str) -> dict[str, Any]:
    """Return the options of `encode`, and some others. A mistake shows before any file is read."""
    options = _reading.pick(arguments, *_IMAGE_OPTIONS)
    ImageOptions(**options)
    return options | _reading.pick(arguments, "n_jobs", *others)


def encode(arguments: Namespace) -> None:
    """Export, and print the output's name."""
    _reading.refuse_output_among(_reading.inputs_of(arguments), arguments.output)
    # A path that cannot be written is refused before the input is read.
    images_output(arguments.output, arguments.overwrite)
    options = _image_keywords(arguments, "missing", "dtype", "cmap", "overwrite")
    if arguments.window is None:
        _export_series(arguments, options)
    else:
        _export_windows(arguments, options)
    print(arguments.output)


def _export_series(arguments: Namespace, options: dict[str, Any]) -> None:
    if arguments.missing == "hold":
        raise InputError(
            f"{option('missing', 'hold')} is for a recording; for series, pass "
            f"{option('missing', 'interpolate')}",
            option="missing",
        )
    examples = _reading.read_examples(arguments.inputs, arguments)
    labels = None if is_npy(arguments.output) else examples.y
    gf.export(examples.X, arguments.output, labels, **options)


def _export_windows(arguments: Namespace, options: dict[str, Any]) -> None:
    if arguments.hop is None:
        arguments.hop = 1
    uses_labels = not is_npy(arguments.output) or arguments.pure or arguments.horizon != 0
    uses_labels |= arguments.label_by != "last"
    changes = {} if uses_labels else _reading.unused_labels(arguments)
    recordings = _reading.read_recordings(arguments.inputs, arguments, **changes)

    is_cut_plainly = arguments.rate is None and arguments.max_gap is None
    if is_cut_plainly and not uses_labels and arguments.missing != "interpolate":
        # The fields then slide along the signal, which is faster than drawing each window anew.
        gf.export(
            recordings, arguments.output, window=arguments.window, hop=arguments.hop, **options
        )
        return
    if arguments.missing == "hold":
        recordings = [_with_gaps_held(each) for each in recordings]
        options["missing"] = "raise"
    cut = _reading.cut_windows(recordings, arguments)
    if arguments.missing == "interpolate":
        cut = _reading.without_dead_windows(cut)
    gf.export(cut, arguments.output, **options)


def _with_gaps_held(recording: Recording) -> Recording:
    import pandas as pd

    return recording._replace(values=pd.DataFrame(recording.values.T).ffill().to_numpy().T)


def stream(arguments: Namespace) -> None:
    """Write the windows of a pipe as they arrive, or those of a file at once."""
    if not _reading.is_live(arguments.input):
        arguments.inputs = [arguments.input]
        encode(arguments)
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
    _reading.refuse_given(
        arguments, ["rate", "horizon", "pure", "label_by"], "is for a file, not a pipe"
    )
    if arguments.hop is None:
        arguments.hop = 1
    for name in ("window", "hop"):
        if not isinstance(getattr(arguments, name), int):
            raise InputError(f"for a pipe, {option(name)} must be a number of samples", option=name)


def _follow(arguments: Namespace, output: LiveOutput) -> None:
    """Write each frame, and then print its number, its first row and the row after its last."""
    window = arguments.window
    options = _image_keywords(arguments, "missing", "window", "hop", "max_gap")
    first_rows = min(window, _reading.FIRST_ROWS)
    changes = _reading.unused_labels(arguments)
    arrivals = _reading.read_pipe(arguments.input, first_rows, arguments, **changes)

    streams: dict[Any, gf.Stream] = {}
    count = 0
    for rows, final in _reading.with_endings(arrivals):
        if rows.id not in streams:
            streams[rows.id] = gf.Stream(n_channels=len(rows.values), dtype=output.dtype, **options)
        if final:
            streams[rows.id].extend(rows, final=True)
        for frames in _frames_of(streams[rows.id], rows, output.dtype):
            starts = streams[rows.id].result_positions.tolist()
            output.write(frames, starts, rows.id)
            for start in starts:
                print(count, start, start + window, sep="\t")
                count += 1
            sys.stdout.flush()
    if count == 0:
        raise _reading.too_few_samples(window)


def _frames_of(live: gf.Stream, rows: Recording, dtype: Any) -> Iterator[Array]:
    """Yield the frames that fall due, in batches, and all those before a bad sample."""
    length = rows.values.shape[1]
    step = live.hop * images_per_batch(live.shape, np.dtype(dtype))
    for start in range(0, length, step):
        try:
            yield live.extend(_reading.some_rows(rows, slice(start, start + step)))
        except InputError:
            # A call that fails takes no samples, so they are given again, one at a time.
            for row in range(start, min(start + step, length)):
                yield live.extend(_reading.some_rows(rows, slice(row, row + 1)))


def plot(arguments: Namespace) -> None:
    """Draw the gallery, and print its file's name."""
    _reading.refuse_output_among(_reading.inputs_of(arguments), arguments.output)
    figure = FigureFile(arguments.output, arguments.overwrite)
    options = _image_keywords(arguments, "per_class")
    examples, channel = _read_with_channel(arguments)
    figure.save(gf.plot.gallery(examples.X, examples.y, channel=channel, **options))
    print(arguments.output)


def _read_with_channel(arguments: Namespace) -> tuple[LoadedExamples, int]:
    """Return the examples, and the position of the channel to draw.

    `--channel` names that channel or, failing that, the column of sensors, as in other commands.
    """
    channel = arguments.channel
    arguments.channel = None
    try:
        examples = _reading.read_examples(arguments.inputs, arguments)
        return examples, _channel_position(channel or 0, examples.X)
    except InputError as error:
        if not isinstance(channel, str) or arguments.window is None:
            raise
        arguments.channel = channel
        try:
            return _reading.read_examples(arguments.inputs, arguments), 0
        except InputError:
            raise error from None


def _channel_position(channel: int | str, X: Any) -> int:
    if not isinstance(channel, str):
        return channel
    names = getattr(X, "channels", None) or ()
    if channel not in names:
        known = f"the channels are {', '.join(names)}" if names else "pass a position from 0"
        raise InputError(
            f"{option('channel', channel)} names no channel; {known}", option="channel"
        )
    return names.index(channel)
