"""From a command's files to series, tracks, recordings or windows."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import gramfield as gf

from .._base.errors import InputError, option, warn_caller
from .._base.types import Array
from .._tables import pipe
from .._tables.files import open_source
from .._tables.intervals import is_intervals
from .._tables.points import load_tracks
from .._tables.recordings import Recording, as_recordings
from .._tables.series import contents, load_series
from ._parser import DEFAULT_ENCODING
from ._printing import note, plain_times

ROLE_OPTIONS = ("time", "id", "label")
LAYOUT_OPTIONS = (
    "delimiter",
    "decimal",
    "header",
    "skip_rows",
    "dayfirst",
    "encoding",
    "na_values",
    "sheet",
)
CUTTING_OPTIONS = ("hop", "rate", "max_gap", "horizon", "pure", "label_by")
RECORDING_OPTIONS = ("columns", "skip_columns", "channel", *ROLE_OPTIONS, *LAYOUT_OPTIONS)

#: What an option is when it is not given, where that is not None.
_UNSET = dict.fromkeys(ROLE_OPTIONS, "auto") | {
    "encoding": DEFAULT_ENCODING,
    "horizon": 0,
    "pure": False,
    "label_by": "last",
}

#: A pipe's layout and pace are judged from this many rows, or from a window's if that is fewer.
FIRST_ROWS = 30


class LoadedExamples(NamedTuple):
    """Series, tracks or windows, with whatever the files said about them."""

    X: Any
    y: Array | None
    #: The subject or run of each example.
    groups: Array | None = None
    are_tracks: bool = False

    @property
    def are_windows(self) -> bool:
        """Whether `X` is what `gramfield.windows` returns."""
        return hasattr(self.X, "windowing")

    @property
    def noun(self) -> str:
        """What to call the examples."""
        if self.are_windows:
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


def inputs_of(arguments: Namespace) -> list[str]:
    """Return the files that a command reads, which include a file of intervals."""
    labels = [arguments.label] if is_intervals(arguments.label) else []
    return [*arguments.inputs, *labels]


def read_examples(paths: Sequence[str], arguments: Namespace, **changes: Any) -> LoadedExamples:
    """Read series or tracks or, with --window, the windows of recordings."""
    if arguments.window is not None:
        cut = cut_windows(read_recordings(paths, arguments, **changes), arguments)
        return LoadedExamples(cut, cut.y, cut.groups)
    refuse_given(arguments, ["columns", "channel", *CUTTING_OPTIONS], f"needs {option('window')}")
    return read_series(paths, arguments)


def read_labelled(paths: Sequence[str], arguments: Namespace) -> LoadedExamples:
    """Read examples that a model can learn from."""
    examples = read_examples(paths, arguments)
    if examples.y is None:
        advice = f"if a column holds them, pass {option('label', 'COLUMN')}"
        raise InputError(f"{paths[0]} has no labels; {advice}", option="label")
    if not examples.are_windows:
        return examples
    cut = without_dead_windows(examples.X)
    return LoadedExamples(cut, cut.y, cut.groups)


def cut_windows(recordings: list[Recording], arguments: Namespace) -> Any:
    """Cut recordings as the command's options say."""
    return gf.windows(recordings, arguments.window, **pick(arguments, *CUTTING_OPTIONS))


def without_dead_windows(windows: Any) -> Any:
    """Leave out the windows in which a channel has no value, since nothing can fill them."""
    is_dead = windows.dead_channels
    is_left_out = is_dead.any(axis=1)
    if not is_left_out.any():
        return windows
    first = is_left_out.argmax()
    channel = is_dead[first].argmax()
    name = channel if windows.channels is None else windows.channels[channel]
    (time,) = plain_times(windows.start[first : first + 1])
    place = f"the window from {time} in recording {windows.groups[first]}"
    found = f"channel {name} has no values in {place}"
    advice = f"leave that channel out with {option('columns')}"
    if is_left_out.all():
        raise InputError(f"{found}, and no window has every channel; {advice}", option="columns")
    warn_caller(
        f"{found}; {is_left_out.sum():,} of {len(windows):,} windows lack a channel, and are "
        f"left out. To keep them, {advice}"
    )
    return windows[~is_left_out]


def read_recordings(paths: Sequence[str], arguments: Namespace, **changes: Any) -> list[Recording]:
    """Read recordings, and say which columns were taken. `changes` override the arguments."""
    _check_files(paths)
    options = pick(arguments, *RECORDING_OPTIONS) | changes
    with _explaining_channels(changes.get("columns")):
        recordings = as_recordings(paths[0] if len(paths) == 1 else list(paths), **options)
    _note_roles([recording.roles for recording in recordings], arguments)
    return recordings


def read_series(paths: Sequence[str], arguments: Namespace) -> LoadedExamples:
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
        return LoadedExamples(sets[0].X, sets[0].y, sets[0].groups, are_tracks)
    X = [series for loaded in sets for series in loaded.X]
    y = _join([loaded.y for loaded in sets], paths, "label")
    groups = _join([loaded.groups for loaded in sets], paths, "id")
    return LoadedExamples(X, y, groups, are_tracks)


def _load_series_or_tracks(path: str, arguments: Namespace) -> tuple[str, Any]:
    roles = pick(arguments, *ROLE_OPTIONS, "skip_columns")
    layout = pick(arguments, *LAYOUT_OPTIONS)
    source = open_source(path, **roles, **layout)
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


def _note_roles(roles: list[Any], arguments: Namespace) -> None:
    """Print each different choice of columns once in a command. Some formats have no columns."""
    noted = vars(arguments).setdefault("noted_roles", set())
    for taken in roles:
        if taken.channels and taken not in noted:
            noted.add(taken)
            note(str(taken))


def is_live(path: str) -> bool:
    """Return whether a path is standard input, a named pipe, or a device such as a serial port."""
    return path == "-" or Path(path).is_fifo() or Path(path).is_char_device()


def read_pipe(
    path: str, first_rows: int, arguments: Namespace, **changes: Any
) -> Iterator[Recording]:
    """Yield a live recording's rows as they arrive, and say which columns were taken."""
    options = pick(arguments, *RECORDING_OPTIONS) | changes
    with (
        contextlib.nullcontext(sys.stdin.buffer)
        if path == "-"
        else Path(path).open("rb") as source,
        _explaining_channels(changes.get("columns")),
    ):
        for number, rows in enumerate(pipe.read_pipe(source, first_rows, **options)):
            if number == 0:
                _note_roles([rows.roles], arguments)
            yield rows


def with_endings(arrivals: Iterable[Recording]) -> Iterator[tuple[Recording, bool]]:
    """Yield a pipe's arrivals, and at its end no rows of each id, marked as the final ones."""
    latest = {}
    for rows in arrivals:
        latest[rows.id] = rows
        yield rows, False
    for rows in latest.values():
        yield some_rows(rows, slice(0)), True


def some_rows(rows: Recording, span: slice) -> Recording:
    """Return a part of a recording's values and times."""
    times = None if rows.times is None else rows.times[span]
    return rows._replace(values=rows.values[:, span], times=times, labels=None, rows=None)


def too_few_samples(window: int) -> InputError:
    """Return the error for an input that gave no window."""
    return InputError(f"the input ended with fewer than the window of {window} samples in a row")


def unused_labels(arguments: Namespace) -> dict[str, Any]:
    """Return the reading option for a command that needs no labels, lest it ask which to take."""
    return {"label": None} if arguments.label == "auto" else {}


def channels_of(model: Any, arguments: Namespace) -> dict[str, Any]:
    """Return the reading option that picks a model's channels by their names, in its order."""
    names = getattr(model, "channel_names_", None)
    if names is None or arguments.header is False:
        return {}
    # Columns with other names are matched to the model's channels by their order.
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
