"""Sliding a model along a recording. A file and a pipe take one path, so they give one result."""

from argparse import Namespace
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from .._base.errors import InputError, option
from .._base.types import Array
from .._io.spreadsheet import spreadsheet_text
from .._models.live import ModelStream
from .._signals.live_clock import ClockRules, Piece, unbroken_pieces
from .._signals.sampling import as_span
from . import _reading
from ._printing import note, plain_times, print_rows
from ._results import ResultColumns

#: A long file's results are printed this many at a time.
_WINDOWS_AT_ONCE = 4096


def predict_windows(model: Any, arguments: Namespace) -> None:
    """Print the id, if any, the time of the last sample and the result of each window."""
    window, hop = _window_and_hop(model, arguments)
    columns = ResultColumns(model, arguments.proba)
    slider = _Slider(model, window, hop, columns.method)
    count = 0
    for piece in _read_pieces(model, window, arguments):
        id_cells = [] if piece.id is None else [spreadsheet_text(piece.id)]
        for times, results in slider.take(piece):
            if arguments.proba and count == 0:
                print_rows([["id"] * len(id_cells) + ["time", *columns.headings()]])
            timed = zip(plain_times(times), columns.rows(results), strict=True)
            print_rows([*id_cells, time, *cells] for time, cells in timed)
            count += len(results)
    if count == 0:
        raise InputError(f"the input ended with fewer than the window of {window} samples in a row")


def _window_and_hop(model: Any, arguments: Namespace) -> tuple[int, int]:
    """Return the lengths in samples: those that were asked for, or else those of training."""
    trained = getattr(model, "windowing_", None)
    step = None if trained is None else trained.step
    if arguments.window is not None:
        window = _in_samples("window", arguments.window, step)
    elif hasattr(model, "n_features_in_"):
        window = model.n_features_in_
    else:
        message = f"the model was fitted on series of unequal lengths, so pass {option('window')}"
        raise InputError(message, option="window")
    if arguments.hop is not None:
        return window, _in_samples("hop", arguments.hop, step)
    return window, max(1, window // 2) if trained is None else trained.hop


def _in_samples(name: str, length: int | str, step: float | None) -> int:
    span = as_span(name, length)
    if span.seconds is not None and step is None:
        message = f"the model was fitted without a clock, so {option(name)} must count samples"
        raise InputError(message, option=name)
    return span.in_samples(step)


def _read_pieces(model: Any, window: int, arguments: Namespace) -> Iterator[Piece]:
    """Yield the model's channels, at the model's rate."""
    changes = _reading.unused_labels(arguments) | _reading.channels_of(model, arguments)
    first_rows = min(window, _reading.FIRST_ROWS)
    chunks: Iterable[Any]
    if _reading.is_live(arguments.input):
        chunks = _reading.read_pipe(arguments.input, first_rows, arguments, **changes)
    else:
        chunks = _reading.read_recordings([arguments.input], arguments, **changes)

    rules = ClockRules(first_rows, arguments.max_gap)
    trained = getattr(model, "windowing_", None)
    if trained is not None and arguments.time is not None:
        rules = rules._replace(step=trained.step, always_resamples=trained.rate is not None)
    return unbroken_pieces(chunks, rules)


class _Slider:
    """One stream of the model for each recording, which starts anew after a hole."""

    def __init__(self, model: Any, window: int, hop: int, method: str) -> None:
        self._model = model
        self._window = window
        self._hop = hop
        self._method = method
        self._streams: dict[Any, ModelStream] = {}
        self._dead_channels: dict[Any, list[int]] = {}

    def take(self, piece: Piece) -> Iterator[tuple[Array, Array]]:
        """Yield the times and the results of the windows that end within a piece."""
        _reading.check_channel_count(self._model, len(piece.values))
        if piece.id not in self._streams:
            self._streams[piece.id] = ModelStream(
                self._model, hop=self._hop, window=self._window, method=self._method
            )
        stream = self._streams[piece.id]
        if piece.starts_stretch:
            stream.reset()
        step = self._hop * _WINDOWS_AT_ONCE
        for start in range(0, piece.values.shape[1], step):
            times = piece.times[start : start + step]
            # A result is due at the sample that fills the window, and then at every hop.
            since_full = stream.n_seen + 1 + np.arange(len(times)) - self._window
            is_due = (since_full >= 0) & (since_full % self._hop == 0)
            results = stream.extend(piece.values[:, start : start + step])
            if len(results):
                self._note_dead_channels(piece, stream.dead_channels)
                yield times[is_due], results

    def _note_dead_channels(self, piece: Piece, dead: list[int]) -> None:
        if dead and dead != self._dead_channels.get(piece.id):
            names = getattr(self._model, "channel_names_", range(len(piece.values)))
            listed = ", ".join(str(names[channel]) for channel in dead)
            note(f"gramfield: warning: no values in channel {listed}; results are NA meanwhile")
        self._dead_channels[piece.id] = dead
