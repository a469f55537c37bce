"""A folder of PNG files: the tiles of each picture, the subfolders, and the manifest.

The manifest is a table that leads each tile back to its data. It also lists what may be replaced.
"""

import contextlib
import csv
import io
import itertools
import math
import re
import sys
import unicodedata
from collections.abc import Iterator, Sequence
from numbers import Real
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.errors import require_extra
from .._base.labels import as_list, hardly_repeat, is_quantity
from .._base.types import Array
from .outputs import (
    JUNK_FILES,
    VOLUME_FOLDERS,
    FolderOutput,
    PathLike,
    create_unbuffered,
    write_all,
)
from .spreadsheet import spreadsheet_text

MANIFEST = "manifest.csv"
#: Its name until the folder is complete.
PARTIAL_MANIFEST = f"{MANIFEST}.partial"

#: Every release's manifest starts with these columns, which is how its folders are recognised.
_FIRST_COLUMNS = ("file", "row", "start", "stop", "channel", "field", "label")
_LATER_COLUMNS = ("left", "top", "side", "channel_name", "group", "start_time", "stop_time")

#: A path that ends like this was meant as a file, of a kind that is not written.
_FILE_SUFFIXES = (".png", ".jpg", ".npz", ".csv", ".tsv", ".txt", ".zip", ".h5", ".pt")

#: A stream's length is not known, so its pictures' numbers have room for years of frames.
_LIVE_DIGITS = 9

#: Three fields are the red, green and blue of one tile.
_COLOURS = 3

#: ImageFolder reads only subfolders, so examples with regression targets share this one.
_TARGETS_FOLDER = "all"

#: Up to this many fractional labels are classes, even with one example each.
_FEW_CLASSES = 20

#: File systems allow a name 255 bytes, and a character takes up to four.
_MAX_NAME_LENGTH = 50
_UNSAFE_CHARACTER = re.compile(r"[^\w .+-]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE)
_RESERVED_NAMES = JUNK_FILES | VOLUME_FOLDERS | {MANIFEST, PARTIAL_MANIFEST}


class Provenance(NamedTuple):
    """Where the series or windows come from. Each sequence has a value for each of them."""

    #: A window's first sample, and the one after its last.
    starts: Any = None
    stops: Any = None
    labels: Any = None
    groups: Any = None
    #: The times of a window's first and last samples.
    start_times: Any = None
    stop_times: Any = None
    #: For several targets per example, an array (examples, targets), in place of `labels`.
    targets: Any = None
    channel_names: Sequence[Any] | None = None


class Tile(NamedTuple):
    """One square of a picture."""

    channel: int
    #: The name of its field, or the names of three joined by "+".
    field: str
    left: int
    top: int
    side: int


class Tiling:
    """Lays each example's planes out in a grid, as near to a square as whole channels allow."""

    def __init__(self, fields: Sequence[str], cmap: Any) -> None:
        self._palette = None if cmap is None else _palette(cmap)
        self._is_rgb = len(fields) == _COLOURS and cmap is None
        self._n_fields = len(fields)
        self._tile_fields = ["+".join(fields)] if self._is_rgb else list(fields)

    def tiles(self, planes: int, side: int) -> list[Tile]:
        """Return the tiles of an example of the shape `(planes, side, side)`, row by row."""
        columns = self._columns(planes)
        tiles: list[Tile] = []
        for channel in range(planes // self._n_fields):
            for field in self._tile_fields:
                row, column = divmod(len(tiles), columns)
                tiles.append(Tile(channel, field, column * side, row * side, side))
        return tiles

    def compress(self, images: Array, threads: int | None) -> list[bytes]:
        """Return a PNG file for each of the uint8 `images`, `(N, planes, side, side)`."""
        columns = self._columns(images.shape[1])
        return _core.compress_pngs(images, columns, self._is_rgb, self._palette, threads)

    def _columns(self, planes: int) -> int:
        channels = planes // self._n_fields
        tiles_per_channel = len(self._tile_fields)
        channels_per_row = math.ceil(math.sqrt(channels / tiles_per_channel))
        return channels_per_row * tiles_per_channel


def _palette(cmap: Any) -> bytes:
    """Return the red, green and blue of a colour map at each of the 256 levels of a pixel."""
    colormaps = require_extra("matplotlib", "plot", "a colour map").colormaps
    if not (isinstance(cmap, str) and cmap in colormaps):
        raise checks.refusal(
            "cmap", f"must name a matplotlib colour map, such as 'viridis', got {cmap!r}"
        )
    return colormaps[cmap](np.linspace(0, 1, 256), bytes=True)[:, :_COLOURS].tobytes()


class ManifestWriter:
    """Appends the rows of one picture at a time, all of them or none."""

    def __init__(self, path: Path, tiles: list[Tile], channel_names: Any = None) -> None:
        self._tiles = [(tile, _cell(channel_names, tile.channel)) for tile in tiles]
        self._file = path.open("ab", buffering=0)
        _try_lock(self._file, exclusive=True)
        self._size = self._file.tell()

    def add(self, file_name: str, number: int, provenance: Provenance, index: int) -> None:
        """Describe the picture `number`, by what `provenance` holds at `index`."""
        content = _csv_lines(self._rows(file_name, number, provenance, index))
        try:
            write_all(self._file, content)
        except BaseException:
            self._file.truncate(self._size)
            raise
        self._size += len(content)

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def _rows(
        self, file_name: str, number: int, provenance: Provenance, index: int
    ) -> Iterator[list[Any]]:
        start = "" if provenance.starts is None else provenance.starts[index]
        stop = "" if provenance.stops is None else provenance.stops[index]
        label = _cell(provenance.labels, index)
        origin = [
            _cell(provenance.groups, index),
            _cell(provenance.start_times, index),
            _cell(provenance.stop_times, index),
        ]
        targets = (
            () if provenance.targets is None else map(spreadsheet_text, provenance.targets[index])
        )
        last_cells = [*origin, *targets]
        for tile, channel_name in self._tiles:
            first_cells = [file_name, number, start, stop, tile.channel, tile.field, label]
            yield [*first_cells, tile.left, tile.top, tile.side, channel_name, *last_cells]


def start_manifest(path: Path, provenance: Provenance) -> None:
    """Create a manifest that has only its headings."""
    n_targets = 0 if provenance.targets is None else provenance.targets.shape[1]
    targets = [f"target_{index}" for index in range(n_targets)]
    path.write_bytes(_csv_lines([[*_FIRST_COLUMNS, *_LATER_COLUMNS, *targets]]))


def _listed_paths(folder: Path) -> set[str]:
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


def picture_folder(path: PathLike, overwrite: bool) -> FolderOutput:
    """Return the output for a folder of pictures. It replaces only what a manifest lists."""
    path = Path(path)
    if path.is_file() or (path.suffix.lower() in _FILE_SUFFIXES and not path.is_dir()):
        raise ValueError(
            f"the output is a .npy file or a folder for PNGs, but {path} names another file"
        )
    return FolderOutput(path, overwrite, _listed_paths, MANIFEST)


class PictureWriter:
    """Adds pictures to a folder and to its manifest, so that neither has what the other lacks.

    `total` is the number of examples, if it is known, and `subfolders` names each one's.
    """

    def __init__(
        self,
        folder: Path,
        manifest: ManifestWriter,
        total: int | None = None,
        subfolders: Sequence[str] | None = None,
    ) -> None:
        self._folder = folder
        self._manifest = manifest
        self._subfolders = subfolders
        self._digits = _LIVE_DIGITS if total is None else len(str(total - 1))
        #: The number of pictures so far.
        self.count = 0

    def write(self, pictures: list[bytes], provenance: Provenance, first: int = 0) -> None:
        """Write the next PNG files, which `provenance` describes from its index `first` on."""
        for index, picture in enumerate(pictures, first):
            self._write_one(picture, provenance, index)

    def close(self) -> None:
        """Close the manifest."""
        self._manifest.close()

    def _write_one(self, picture: bytes, provenance: Provenance, index: int) -> None:
        name = f"{self.count:0{self._digits}}.png"
        if self._subfolders is not None:
            name = f"{self._subfolders[self.count]}/{name}"
        path = f"{self._folder}/{name}"
        file = create_unbuffered(path)
        try:
            with file:
                write_all(file, picture)
            self._manifest.add(name, self.count, provenance, index)
        except BaseException:
            with contextlib.suppress(OSError):
                Path(path).unlink()
            raise
        self.count += 1


def class_folders(provenance: Provenance, count: int) -> list[str] | None:
    """Return the name of the subfolder of each of `count` examples, if they have labels."""
    if provenance.targets is not None:
        return [_TARGETS_FOLDER] * count
    labels = provenance.labels
    if labels is None:
        return None
    values = as_list(labels)
    classes = set(values)
    if not all(isinstance(label, Real) for label in classes):
        names = _distinct_names(classes)
    elif len(classes) > _FEW_CLASSES and is_quantity(values) and hardly_repeat(np.array(values)):
        return [_TARGETS_FOLDER] * count
    else:
        names = _ordered_names(sorted(classes), labels.dtype)
    return [names[value] for value in values]


def _ordered_names(numbers: list[Any], dtype: np.dtype[Any]) -> dict[Any, str]:
    """Name rising numbers in the plainest way in which they also rise as text."""
    # As a Python float, the float32 0.1 would be spelt 0.10000000149011612.
    spell = dtype.type if dtype.kind == "f" else _unchanged
    plain = [_safe_name(str(spell(number))) for number in numbers]
    whole_digits = max(len(name.partition(".")[0]) for name in plain)
    padded = ["0" * (whole_digits - len(name.partition(".")[0])) + name for name in plain]
    rank_digits = len(str(len(plain) - 1))
    ranked = [f"{rank:0{rank_digits}}_{name}" for rank, name in enumerate(plain)]
    if _is_rising(plain):
        names = plain
    elif numbers[0] >= 0 and _is_rising(padded):
        names = padded
    else:
        names = ranked
    return dict(zip(numbers, names, strict=True))


def _unchanged(value: Any) -> Any:
    return value


def _is_rising(names: list[str]) -> bool:
    return all(first < second for first, second in itertools.pairwise(names))


def _distinct_names(labels: set[Any]) -> dict[Any, str]:
    """Name labels so that no two collide, even on a disk that ignores letter case."""
    stems = {label: _safe_name(str(label)) for label in labels}
    # Labels that are safe as they stand choose first, and the order of the rows plays no part.
    in_turn = sorted(labels, key=lambda label: (stems[label] != str(label), repr(label)))
    copies = dict.fromkeys(_RESERVED_NAMES, 1)
    names = {}
    for label in in_turn:
        stem = stems[label]
        copy = copies.get(stem.casefold(), 0) + 1
        copies[stem.casefold()] = copy
        # No stem has a "~", so a numbered name cannot be another label's.
        names[label] = stem if copy == 1 else f"{stem}~{copy}"
    return names


def _safe_name(text: str) -> str:
    """Return a name that every system accepts, and that is not hidden or taken for an option."""
    name = _UNSAFE_CHARACTER.sub("_", unicodedata.normalize("NFC", text))
    name = name[:_MAX_NAME_LENGTH].rstrip(". ")
    starts_plainly = name[:1].isalnum() or _NEGATIVE_NUMBER.fullmatch(name)
    if starts_plainly and not _WINDOWS_DEVICE.fullmatch(name):
        return name
    return f"_{name}"
