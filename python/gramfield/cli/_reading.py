"""From a command's files to series, tracks, recordings or windows."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base.errors import InputError, option
from .._base.types import Array
from .._signals.windows import Windows, windows
from .._tables.contents import contents
from .._tables.labels import SeriesSet
from .._tables.live import Chunk, read_live
from .._tables.recordings import Recording, as_recordings
from .._tables.roles import RoleNames
from .._tables.series import load_series
from .._tables.sources import open_source
from .._tables.tracks import load_tracks
from ._dead_sensors import without_dead_windows
from ._option_groups import DEFAULT_ENCODING
from ._printing import note

ROLE_OPTIONS = ("time", "id", "label")
LAYOUT_OPTIONS = ("delimiter", "decimal", "header", "skip_rows", "dayfirst", "encoding")
CUTTING_OPTIONS = ("hop", "rate", "max_gap", "horizon", "pure")

#: What an option is when it is not given, where that is not None.
_UNSET = dict.fromkeys(ROLE_OPTIONS, "auto") | {
    "encoding": DEFAULT_ENCODING,
    "horizon": 0,
    "pure": False,
}

#: A pipe's layout and pace are judged from this many rows, or from a window's if that is fewer.
FIRST_ROWS = 30


class Examples(NamedTuple):
    """Series, tracks or windows, with whatever the files said about them."""

    X: Any
    y: Array | None
    #: The subject or run of each example.
    groups: Array | None = None
    are_tracks: bool = False

    @property
    def noun(self) -> str:
        """What to call the examples."""
        if isinstance(self.X, Windows):
            return "windows"
        return "tracks" if self.are_tracks else "series"


def pick(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Return some of a command's arguments, as keywords."""
    return {name: getattr(arguments, name) for name in names}


def refuse_given(arguments: Namespace, names: Sequence[str], reason: str) -> None:
    """Refuse options that would have no effect, since the user expects one."""
    for name in names:
        if getattr(arguments, name) != _UNSET.get(name):
            raise InputError(f"{option(name)} {reason}", option=name)


def refuse_output_among(inputs: Sequence[str], output: str) -> None:
    """Refuse to write over one of the inputs, even with --overwrite."""
    if not Path(output).exists():
        return
    if any(Path(path).exists() and Path(output).samefile(path) for path in inputs):
        raise InputError(f"{output} is the input, so it cannot be the output")


def read_examples(paths: Sequence[str], arguments: Namespace, **changes: Any) -> Examples:
    """Read series or tracks or, with --window, the windows of recordings."""
    if arguments.window is not None:
        cut = cut_windows(read_recordings(paths, arguments, **changes), arguments)
        return Examples(cut, cut.y, cut.groups)
    refuse_given(arguments, ["columns", *CUTTING_OPTIONS], f"needs {option('window')}")
    return read_series(paths, arguments)


def read_labelled(paths: Sequence[str], arguments: Namespace) -> Examples:
    """Read examples that a model can learn from."""
    examples = read_examples(paths, arguments)
    if examples.y is None:
        advice = f"if a column holds them, pass {option('label', 'COLUMN')}"
        raise InputError(f"{paths[0]} has no labels; {advice}", option="label")
    if not isinstance(examples.X, Windows):
        return examples
    cut = without_dead_windows(examples.X)
    return Examples(cut, cut.y, cut.groups)


def cut_windows(recordings: list[Recording], arguments: Namespace) -> Windows:
    """Cut recordings as the command's options say."""
    return windows(recordings, arguments.window, **pick(arguments, *CUTTING_OPTIONS))


def read_recordings(paths: Sequence[str], arguments: Namespace, **changes: Any) -> list[Recording]:
    """Read recordings, and say which columns were taken. `changes` override the arguments."""
    refuse_given(arguments, ["skip_columns"], f"is for series; here, pass {option('columns')}")
    _check_files(paths)
    options = pick(arguments, "columns", *ROLE_OPTIONS, *LAYOUT_OPTIONS) | changes
    with _explaining_channels(changes.get("columns")):
        recordings = as_recordings(paths[0] if len(paths) == 1 else list(paths), **options)
    _note_roles([recording.roles for recording in recordings], arguments)
    return recordings


def read_series(paths: Sequence[str], arguments: Namespace) -> Examples:
    """Read the series or tracks of one or more files, and say which columns were taken."""
    _check_files(paths)
    sets = []
    kinds = set()
    for path in paths:
        kind, loaded = _load_series_or_tracks(path, arguments)
        kinds.add(kind)
        sets.append(loaded)
    _note_roles([loaded.roles for loaded in sets], arguments)
    are_tracks = kinds == {"tracks"}
    if len(sets) == 1:
        return Examples(sets[0].X, sets[0].y, sets[0].groups, are_tracks)
    X = [series for loaded in sets for series in loaded.X]
    y = _join([loaded.y for loaded in sets], paths, "label")
    groups = _join([loaded.groups for loaded in sets], paths, "id")
    return Examples(X, y, groups, are_tracks)


def _load_series_or_tracks(path: str, arguments: Namespace) -> tuple[str, SeriesSet]:
    roles = pick(arguments, *ROLE_OPTIONS, "skip_columns")
    layout = pick(arguments, *LAYOUT_OPTIONS)
    source = open_source(path, *roles.values(), **layout)
    kind = contents(source, **roles, **layout)
    if kind == "tracks":
        return kind, load_tracks(source, track=arguments.id, **pick(arguments, "time", "label"))
    loaded = load_series(source, **roles, **layout)
    if isinstance(loaded.X, np.ndarray) and loaded.X.shape[-1] == 1 < len(loaded.X):
        message = f"{path} has one value a row, so it is a recording; pass {option('window')}"
        raise InputError(message, option="window")
    return kind, loaded


def _join(columns: list[Array | None], paths: Sequence[str], role: str) -> Array | None:
    """Join the files' labels or ids, which all of them must have, or none."""
    known = [column for column in columns if column is not None]
    if not known:
        return None
    for path, column in zip(paths, columns, strict=True):
        if column is None:
            raise InputError(
                f"{path} has no {role} column, but other files have; pass "
                f"{option(role, 'COLUMN')} to name it, or {option(role, None)}",
                option=role,
            )
    return np.concatenate(known)


def _check_files(paths: Sequence[str]) -> None:
    """Refuse a folder, and a file that is named twice, which could be tested against itself."""
    seen = set()
    for path in paths:
        if Path(path).is_dir():
            example = Path(path) / "*.csv"
            raise InputError(f"{path} is a folder; name its files, as in {example}")
        if Path(path).resolve() in seen:
            raise InputError(f"{path} is named twice")
        seen.add(Path(path).resolve())


def _note_roles(roles: list[RoleNames], arguments: Namespace) -> None:
    """Print each different choice of columns once in a command. Some formats have no columns."""
    noted = vars(arguments).setdefault("noted_roles", set())
    for taken in roles:
        if taken.channels and taken not in noted:
            noted.add(taken)
            note(str(taken))


def is_live(path: str) -> bool:
    """Return whether a path is standard input, a named pipe, or a device such as a serial port."""
    return path == "-" or Path(path).is_fifo() or Path(path).is_char_device()


def read_pipe(path: str, first_rows: int, arguments: Namespace, **changes: Any) -> Iterator[Chunk]:
    """Yield a live recording's rows as they arrive, and say which columns were taken."""
    options = pick(arguments, "columns", *ROLE_OPTIONS, *LAYOUT_OPTIONS) | changes
    with (
        contextlib.nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as pipe,
        _explaining_channels(changes.get("columns")),
    ):
        for number, chunk in enumerate(read_live(pipe, first_rows, **options)):
            if number == 0:
                _note_roles([chunk.roles], arguments)
            yield chunk


def unused_labels(arguments: Namespace) -> dict[str, Any]:
    """Return the change for a command that needs no labels, so that it never asks which to take."""
    return {"label": None} if arguments.label == "auto" else {}


def channels_of(model: Any, arguments: Namespace) -> dict[str, Any]:
    """Return the change that reads a model's channels by their names, in its order."""
    names = getattr(model, "channel_names_", None)
    if names is None or arguments.header is False:
        return {}
    # Other columns stand for the channels in turn. The model's own may be listed in any order.
    if arguments.columns is not None and set(arguments.columns) != set(names):
        return {}
    return {"columns": list(names)}


@contextlib.contextmanager
def _explaining_channels(names: list[str] | None) -> Iterator[None]:
    """Say why columns were wanted that a model named, and the user did not."""
    try:
        yield
    except InputError as error:
        if names is None or error.option != "columns":
            raise
        raise InputError(
            f"{error}. The model was fitted on the channels {', '.join(names)}; to use others in "
            f"their place, list them in that order in {option('columns')}",
            option="columns",
        ) from None


def with_channels_of(model: Any, recording: Recording) -> Recording:
    """Return a recording whose chosen columns stand, in their order, for a model's channels."""
    check_channel_count(model, len(recording.values))
    names = getattr(model, "channel_names_", None)
    return recording if names is None else recording._replace(channels=tuple(names))


def check_channel_count(model: Any, count: int) -> None:
    """Refuse a recording with other channels than the model was fitted on."""
    if count != model.n_channels_:
        raise InputError(
            f"the input has {count} channel(s), but the model was fitted on {model.n_channels_}; "
            f"pass {option('columns', ['A', 'B'])} to choose them",
            option="columns",
        )
