"""The table that leads each tile of a folder of pictures back to its data."""

import csv
import io
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from . import unbuffered
from .spreadsheet import spreadsheet_text
from .tiling import Tile

MANIFEST = "manifest.csv"
#: Its name until the folder is complete.
PARTIAL_MANIFEST = f"{MANIFEST}.partial"

#: Every release's manifest starts with these columns, which is how its folders are recognised.
_FIRST_COLUMNS = ("file", "row", "start", "stop", "channel", "field", "label")
_LATER_COLUMNS = ("left", "top", "side", "channel_name", "group", "start_time", "stop_time")


class Examples(NamedTuple):
    """What is known of the series or windows. Each sequence has a value for each of them."""

    #: A window's first sample, and the one after its last.
    starts: Any = None
    stops: Any = None
    labels: Any = None
    groups: Any = None
    #: The times of a window's first and last samples.
    start_times: Any = None
    stop_times: Any = None
    #: For several targets an example, an array (examples, targets), in place of `labels`.
    targets: Any = None
    channel_names: Sequence[Any] | None = None


class ManifestWriter:
    """Appends the rows of one picture at a time, all of them or none."""

    def __init__(self, path: Path, tiles: list[Tile], channel_names: Any = None) -> None:
        self._tiles = [(tile, _cell(channel_names, tile.channel)) for tile in tiles]
        self._file = path.open("ab", buffering=0)
        _try_lock(self._file, exclusive=True)
        self._size = self._file.tell()

    def add(self, file_name: str, number: int, examples: Examples, index: int) -> None:
        """Describe the picture `number`, by what `examples` holds at `index`."""
        content = _csv_lines(self._rows(file_name, number, examples, index))
        try:
            unbuffered.write_all(self._file, content)
        except BaseException:
            self._file.truncate(self._size)
            raise
        self._size += len(content)

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def _rows(
        self, file_name: str, number: int, examples: Examples, index: int
    ) -> Iterator[list[Any]]:
        start = "" if examples.starts is None else examples.starts[index]
        stop = "" if examples.stops is None else examples.stops[index]
        label = _cell(examples.labels, index)
        origin = [
            _cell(examples.groups, index),
            _cell(examples.start_times, index),
            _cell(examples.stop_times, index),
        ]
        targets = () if examples.targets is None else map(spreadsheet_text, examples.targets[index])
        last_cells = [*origin, *targets]
        for tile, channel_name in self._tiles:
            first_cells = [file_name, number, start, stop, tile.channel, tile.field, label]
            yield [*first_cells, tile.left, tile.top, tile.side, channel_name, *last_cells]


def start_manifest(path: Path, examples: Examples) -> None:
    """Create a manifest that has only its headings."""
    n_targets = 0 if examples.targets is None else examples.targets.shape[1]
    targets = [f"target_{index}" for index in range(n_targets)]
    path.write_bytes(_csv_lines([[*_FIRST_COLUMNS, *_LATER_COLUMNS, *targets]]))


def listed_paths(folder: Path) -> set[str]:
    """Return what a folder's manifest accounts for: itself, the pictures and their subfolders."""
    listed = set()
    for name in (MANIFEST, PARTIAL_MANIFEST):
        if (folder / name).is_file():
            listed |= _read_paths(folder / name)
    return listed


def _read_paths(manifest: Path) -> set[str]:
    with manifest.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        if not _try_lock(file, exclusive=False):
            raise FileExistsError(f"another run is still writing to {manifest.parent}")
        rows = csv.reader(file)
        try:
            if tuple(next(rows, ())[: len(_FIRST_COLUMNS)]) != _FIRST_COLUMNS:
                return set()
            pictures = {row[0] for row in rows if row}
        except csv.Error:  # Somebody else's file of the same name.
            return set()
    subfolders = {picture.partition("/")[0] for picture in pictures}
    return {manifest.name} | pictures | subfolders


def _try_lock(file: IO[Any], exclusive: bool) -> bool:
    """Lock a manifest until it is closed, and return False if a live stream has it locked."""
    # Windows needs no lock: it does not let a file be moved while a program has it open.
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB)
        except OSError as error:  # Any other error means a file system without locks.
            return not isinstance(error, BlockingIOError)
    return True


def _cell(values: Any, index: int) -> str:
    return "" if values is None else spreadsheet_text(values[index])


def _csv_lines(rows: Any) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(errors="backslashreplace")
