"""Images to disk, in bounded memory."""

import csv
import math
import os
import re
import shutil
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.extras import require_extra
from .._base.labels import as_labels, as_list, refuse_missing
from .._base.memory import describe_bytes
from .._base.output import images_per_batch
from .._base.progress import progress
from .._base.types import Array, Fields, ImageSize
from .._fields.drawing import plan_for
from .._fields.functions import encode
from .._signals.images import Windows, check_options, encode_windows
from .._tables.inputs import as_batch
from .atomic import check_writable, replacing

MANIFEST = "manifest.csv"
_PARTIAL_MANIFEST = f"{MANIFEST}.partial"
_FILE_SUFFIXES = (".png", ".jpg", ".npz", ".csv", ".tsv", ".txt", ".zip", ".h5", ".pt")
_COLUMNS = ["file", "row", "start", "stop", "channel", "field", "label"]
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.I)


class Source(NamedTuple):
    """Images that have yet to be drawn."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    batches: Iterator[Array]


def export(
    X: Any,
    path: str | os.PathLike[str],
    y: Any = None,
    *,
    fields: Fields = ("gasf", "mtf"),
    image_size: ImageSize = None,
    window: int | None = None,
    hop: int = 1,
    cmap: str | None = None,
    overwrite: bool = False,
    verbose: bool | None = None,
    **options: Any,
) -> Path:
    """Write the images of series, or of a signal's windows, to a ``.npy`` file or a folder of PNGs.

    The file holds what :func:`encode` or :func:`encode_windows` would return. The folder has one
    subfolder a class, as torchvision's ``ImageFolder`` reads it, and a ``manifest.csv`` that
    leads each picture back to its row, window, channel and label. Three fields make one RGB
    picture of each channel; otherwise each field is a picture of its own. The path appears only
    once it is complete.

    Parameters
    ----------
    X : array-like
        Series as for :func:`encode` or, with ``window``, a signal.
    path : path
        A name that ends in ``.npy``, or a folder.
    y : array-like or None
        For PNGs, one label a series or window.
    window, hop : int
        As in :func:`encode_windows`.
    cmap : str or None
        A matplotlib colour map for the PNGs, spanning each field's whole range; None is grey.
    overwrite : bool
        Whether to replace an existing file, or a folder that ``export`` wrote.
    verbose : bool or None
        Whether to show a progress bar; None shows one at a terminal.
    fields, image_size, **options
        As in :func:`encode`.

    Examples
    --------
    >>> X, y = datasets.make_cbf(3, random_state=0)
    >>> folder = export(X, "pictures", y, fields=("gasf", "gadf", "mtf"), image_size=64)
    >>> sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.png"))
    ['bell/1.png', 'cylinder/0.png', 'funnel/2.png']
    """
    target, is_array = Path(path), Path(path).suffix.lower() == ".npy"
    check_options("export", options, encode if window is None else encode_windows)
    if is_array and (y is not None or cmap is not None):
        raise ValueError(
            "a .npy file holds the images alone, so it takes no y or cmap; save labels with "
            "numpy.save"
        )
    if not is_array and options.setdefault("dtype", "uint8") not in ("uint8", np.uint8):
        raise ValueError(
            f"PNGs are uint8, so they take no dtype={options['dtype']!r}; export to .npy"
        )
    if window is None and hop != 1:
        raise ValueError("hop needs a window")
    options |= {"fields": fields, "image_size": image_size}
    source = (
        _series(X, **options) if window is None else _windows(Windows(X, window, hop, **options))
    )
    count = math.prod(source.shape[:-3])
    check_writable(target, checks.flag("overwrite", overwrite))

    with (
        replacing(target) as draft,
        progress(None, count, "export", verbose, unit=" images") as bar,
    ):

        def batches() -> Iterator[Array]:
            for batch in source.batches:
                yield batch
                bar.update(len(batch))

        if is_array:
            size, free = (
                math.prod(source.shape) * source.dtype.itemsize,
                shutil.disk_usage(draft.parent).free,
            )
            if size > free:
                raise OSError(
                    f"{path} needs {describe_bytes(size)}, but the disk has {describe_bytes(free)} "
                    "free"
                )
            write_npy(
                draft, source.shape[-3:], source.dtype, batches(), is_single=len(source.shape) == 3
            )
        else:
            refuse_foreign(target)
            labels = None if y is None else as_labels(y, count, "export")
            pictures = PictureFolder(
                draft, count, checks.one_or_more("fields", fields), cmap, labels
            )
            pictures.write(
                batches(), None if window is None else (window, hop), options.get("n_jobs")
            )
    return target


def _series(
    X: Any, missing: Any = "raise", dtype: Any = None, n_jobs: Any = None, **options: Any
) -> Source:
    batch = as_batch(X)
    plan = plan_for(
        (*batch.shape, batch.length), batch.dtype, True, missing, dtype, n_jobs, **options
    )
    if len(plan.shape) > 4:
        raise ValueError(
            f"export takes at most (series, channels, time), got {len(batch.shape) + 1} axes"
        )
    parts = batch.slices(images_per_batch(plan.shape[-3:], plan.dtype))
    return Source(plan.shape, plan.dtype, (plan.images(batch, rows) for rows in parts))


def _windows(windows: Windows) -> Source:
    if windows.count == 0:
        raise ValueError(
            f"the signal has {windows.signal.shape[1]} samples, fewer than the window of "
            f"{windows.window}"
        )
    return Source(windows.shape, windows.dtype, windows.batches())


def write_npy(
    path: Path,
    each: tuple[int, ...],
    dtype: np.dtype[Any],
    batches: Iterable[Array],
    is_single: bool = False,
) -> None:
    """Write batches as one array. After each, the file is a valid array of those so far."""
    with path.open("wb") as file:

        def write_header(count: int) -> None:
            # NumPy leaves room in the header for the first axis to grow.
            shape = each if is_single else (count, *each)
            np.lib.format.write_array_header_1_0(
                file, {"descr": dtype.str, "fortran_order": False, "shape": shape}
            )

        count = 0
        write_header(count)
        for batch in batches:
            file.write(batch.data)
            count += len(batch)
            file.seek(0)
            write_header(count)
            file.seek(0, os.SEEK_END)


def refuse_foreign(folder: Path) -> None:
    """Refuse to replace a folder that holds anything but what its manifest lists."""
    if folder.is_file() or folder.suffix.lower() in _FILE_SUFFIXES:
        raise ValueError(
            f"the output is a .npy file or a folder for PNGs, but {folder} names another file"
        )
    if not folder.is_dir():
        return
    ours = set()
    for name in filter(lambda name: (folder / name).is_file(), (MANIFEST, _PARTIAL_MANIFEST)):
        with (folder / name).open(encoding="utf-8", errors="replace", newline="") as file:
            rows = csv.reader(file)
            if next(rows, None) == _COLUMNS:
                ours |= {name, *(row[0] for row in rows if row)}
    for path in folder.rglob("*"):
        if not path.is_dir() and path.relative_to(folder).as_posix() not in ours:
            raise FileExistsError(
                f"{folder} holds {path}, which export did not write, so it is not replaced"
            )


def folder_names(labels: Iterable[Any]) -> dict[Any, str]:
    """Return a harmless folder name for each label, distinct even where letter case is ignored."""
    names, taken = {}, {MANIFEST, _PARTIAL_MANIFEST}
    stems = {}
    for label in labels:
        stem = re.sub(r"[^\w .+-]", "_", unicodedata.normalize("NFC", str(label)))[:50].rstrip(". ")
        is_plain = stem[:1].isalnum() or re.fullmatch(r"-\d+(\.\d+)?", stem)
        stems[label] = (
            stem if is_plain and not _WINDOWS_DEVICES.fullmatch(stem.split(".")[0]) else f"_{stem}"
        )
    # Labels that are safe as they stand get first choice, and the order of the rows plays no part.
    for label in sorted(stems, key=lambda label: (stems[label] != str(label), repr(label))):
        name, copies = stems[label], 1
        while name.casefold() in taken:
            copies += 1
            name = f"{stems[label]}~{copies}"
        taken.add(name.casefold())
        names[label] = name
    return names


def spreadsheet_text(label: Any) -> str:
    """Return a label that a spreadsheet will not run as a formula."""
    text = str(label)
    is_active = text.lstrip()[:1] in ("=", "+", "-", "@", "'") or text[:1] in ("\t", "\r")
    return f"'{text}" if is_active and not re.fullmatch(r"[-+]\d+(\.\d+)?", text) else text


class PictureFolder:
    """A folder of PNGs and its manifest."""

    def __init__(
        self,
        folder: Path,
        count: int | None,
        fields: Sequence[str],
        cmap: Any = None,
        labels: Array | None = None,
    ) -> None:
        self._folder, self._digits = folder, len(str(count - 1)) if count else 9
        self._palette = None if cmap is None else _palette(cmap)
        self._groups = ["+".join(fields)] if len(fields) == 3 and cmap is None else list(fields)
        self._depth = len(fields) // len(self._groups)
        if len(set(self._groups)) < len(self._groups):
            raise ValueError(f"fields names a field twice, got {fields}")
        self._labels = None if labels is None else as_list(labels)
        if labels is not None:
            refuse_missing(labels)
        self._names = folder_names(set(self._labels or ()))

    def write(
        self, batches: Iterable[Array], sliding: tuple[int, int] | None, n_jobs: Any = None
    ) -> None:
        """Write uint8 batches, which are windows if ``sliding`` gives their length and hop."""
        self._folder.mkdir()
        for name in self._names.values():
            (self._folder / name).mkdir()
        count, partial = 0, self._folder / _PARTIAL_MANIFEST
        with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            manifest = csv.writer(file)
            manifest.writerow(_COLUMNS)
            for batch in batches:
                pictures = batch.reshape(-1, self._depth, *batch.shape[-2:])
                channels = batch.shape[1] // (self._depth * len(self._groups))
                rows = [
                    row
                    for item in range(count, count + len(batch))
                    for row in self._describe(item, channels, sliding)
                ]
                paths = [f"{self._folder}/{row[0]}" for row in rows]
                _core.write_pngs(pictures, self._palette, paths, checks.threads(n_jobs))
                manifest.writerows(rows)
                file.flush()
                count += len(batch)
        partial.rename(self._folder / MANIFEST)

    def _describe(
        self, item: int, channels: int, sliding: tuple[int, int] | None
    ) -> Iterator[list[Any]]:
        label = "" if self._labels is None else spreadsheet_text(self._labels[item])
        stem = (
            "" if self._labels is None else f"{self._names[self._labels[item]]}/"
        ) + f"{item:0{self._digits}}"
        time = ("", "") if sliding is None else (item * sliding[1], item * sliding[1] + sliding[0])
        for channel in range(channels):
            for group in self._groups:
                name = (
                    stem + f"_c{channel}" * (channels > 1) + f"_{group}" * (len(self._groups) > 1)
                )
                yield [f"{name}.png", item, *time, channel, group, label]


def _palette(cmap: Any) -> bytes:
    colormaps = require_extra("matplotlib", "plot", "cmap").colormaps
    if not (isinstance(cmap, str) and cmap in colormaps):
        raise ValueError(f"cmap must name a matplotlib colour map, such as 'viridis', got {cmap!r}")
    return colormaps[cmap](np.linspace(0, 1, 256), bytes=True)[:, :3].tobytes()
