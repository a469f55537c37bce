"""Images to disk, in bounded memory, as a .npy file or a folder of PNGs."""

import contextlib
import errno
import math
import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .._base import checks
from .._base.arrays import FLOAT64
from .._base.errors import InputError, option
from .._base.labels import as_labels, refuse_missing
from .._base.memory import describe_bytes, pixel_dtype
from .._base.progress import progress
from .._base.types import Array, Fields, ImageSize
from .._fields.options import DEFAULT, ENCODE_OPTIONS, ImageOptions
from .._tables.inputs import is_table
from .export_inputs import PendingImages, images_of_series, images_of_signal, images_of_table
from .npy import NpyWriter
from .outputs import FileOutput, Output, PathLike
from .pictures import (
    MANIFEST,
    ManifestWriter,
    PictureWriter,
    Provenance,
    Tiling,
    class_folders,
    picture_folder,
    start_manifest,
)

_Batch = TypeVar("_Batch")

#: Creating files is most of the work for small pictures, and this many take a few milliseconds.
#: Larger batches would leave one thread idle for longer, at the start and at the end.
_PICTURES_PER_BATCH = 128


def export(
    X: Any,
    path: str | os.PathLike[str],
    y: Any = None,
    *,
    fields: Fields = DEFAULT.fields,
    image_size: ImageSize = DEFAULT.image_size,
    window: int | str | None = None,
    hop: int | str = 1,
    cmap: str | None = None,
    overwrite: bool = False,
    verbose: bool | None = None,
    missing: str = "raise",
    dtype: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> Path:
    """Write the images of series or windows to a `.npy` file, or to a folder of PNGs.

    The file holds what `encode` or `encode_windows` would return, and may be larger than memory.

    The folder holds one picture for each series or window, in one subfolder for each class, as
    torchvision's `ImageFolder` reads it. Three fields are the red, green and blue of a tile, and
    any other number are a grey tile each. The tiles of all the channels share the picture.
    `manifest.csv` leads each tile back to its series, channel, field, label, group and times.

    The result appears only once it is complete.

    Parameters
    ----------
    X : array-like, Dask array or windows
        A batch as for `encode`, or the result of `windows`. With `window`, it is a signal or
        a table, as for `encode_windows`.
    path : str or path
        A name that ends in `.npy`, or a folder.
    y : array-like or None
        For PNGs, a label or a regression target for each series or window, or several targets as
        `(N, K)`. Windows bring their own. Targets share one subfolder, `all`. Without `y` there
        are no subfolders.
    fields, image_size
        As in `encode`.
    window, hop : int or str
        As in `encode_windows`.
    cmap : str or None
        A matplotlib colour map for the PNGs, which spans each field's whole range. Every field is
        then a tile of its own.
    overwrite : bool
        Whether to replace an existing file, or a folder that `export` wrote. A folder that holds
        anything else is never replaced.
    verbose : bool or None
        Whether to show a progress bar; None shows one at a terminal.
    missing, dtype, n_jobs
        As in `encode`, or with `window` as in `encode_windows`. PNGs are always uint8.
    **options
        `sample_range`, `scaling`, `n_bins`, `strategy`, `bin_edges`, `threshold` and
        `overlapping`, as in `encode`.

    Returns
    -------
    Path
        The path that was given.

    Raises
    ------
    FileExistsError
        If the path is taken. If it was taken while the images were being written, they are kept
        under another name, which the message and the attribute `kept_at` give.

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(3, random_state=0)
    >>> folder = gf.export(X, "pictures", y, image_size=64)
    >>> sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.png"))
    ['bell/1.png', 'cylinder/0.png', 'funnel/2.png']
    """
    for name in options:
        if name not in ENCODE_OPTIONS:
            raise TypeError(f"export() got an unexpected keyword argument {name!r}")
    check_format(path, cmap, dtype)
    if is_npy(path) and y is not None:
        raise ValueError("a .npy file holds the images alone; save the labels with numpy.save")
    if window is None and hop != 1:
        raise InputError(f"{option('hop')} needs a {option('window')}", option="hop")
    image_options = ImageOptions(fields=fields, image_size=image_size, **options)
    threads = checks.threads(n_jobs)
    output = images_output(path, overwrite)

    settings = {"missing": missing, "dtype": dtype if is_npy(path) else "uint8", "n_jobs": n_jobs}
    if window is None:
        pending = images_of_series(X, image_options, **settings)
    elif is_table(X) and not is_npy(path):
        label = "auto" if y is None else None
        pending = images_of_table(X, window, hop, label, image_options, **settings)
    else:
        pending = images_of_signal(X, window, hop, image_options, **settings)

    with progress(None, pending.shape[0], "export", verbose, unit=" images") as bar:
        pending = pending._replace(batches=_counted(pending.batches, bar))
        if is_npy(path):
            _write_array(pending, output, threads)
        else:
            _write_pictures(pending, output, y, Tiling(image_options.fields, cmap), threads)
    return Path(path)


def is_npy(path: PathLike) -> bool:
    """Return whether a path asks for a .npy file."""
    return Path(path).suffix.lower() == ".npy"


def images_output(path: PathLike, overwrite: bool) -> Output:
    """Check a path for images, in the format that its name asks for."""
    if is_npy(path):
        return FileOutput(path, overwrite)
    return picture_folder(path, overwrite)


def check_format(path: PathLike, cmap: Any, dtype: Any) -> None:
    """Refuse an option that belongs to the other format."""
    if is_npy(path):
        if cmap is not None:
            raise InputError(
                f"a .npy file holds numbers, not colours, so it takes no {option('cmap')}",
                option="cmap",
            )
    elif dtype is not None and pixel_dtype(dtype, FLOAT64) != np.uint8:
        raise InputError(
            f"PNGs are uint8, so they take no {option('dtype', dtype)}; write a .npy file",
            option="dtype",
        )


def _counted(batches: Iterator[Array], bar: Any) -> Iterator[Array]:
    for batch in batches:
        yield batch
        bar.update(len(batch))


def _write_array(pending: PendingImages, output: Output, threads: int | None) -> None:
    shape = pending.shape[1:] if pending.is_single else pending.shape
    with output.draft() as draft:
        _require_space(draft.parent, math.prod(shape) * pending.dtype.itemsize)
        with contextlib.closing(NpyWriter(draft, shape, pending.dtype)) as writer:
            _write_while_drawing(pending.batches, writer.write, threads)


def _require_space(folder: Path, size: int) -> None:
    usage = shutil.disk_usage(folder)
    # Some network file systems report no size at all.
    if usage.total > 0 and size > usage.free:
        problem = f"the images need {describe_bytes(size)}, but the disk has"
        raise OSError(errno.ENOSPC, f"{problem} {describe_bytes(usage.free)} free")


def _write_pictures(
    pending: PendingImages, output: Output, y: Any, tiling: Tiling, threads: int | None
) -> None:
    count, planes, side, _ = pending.shape
    provenance = _with_labels(pending.provenance, y, count)
    subfolders = class_folders(provenance, count)
    pictures = _compressed(pending.batches, tiling, threads)
    with output.draft() as draft:
        draft.mkdir()
        for name in set(subfolders or ()):
            (draft / name).mkdir()
        start_manifest(draft / MANIFEST, provenance)
        manifest = ManifestWriter(
            draft / MANIFEST, tiling.tiles(planes, side), provenance.channel_names
        )
        with contextlib.closing(PictureWriter(draft, manifest, count, subfolders)) as writer:
            _write_while_drawing(
                pictures, lambda batch: writer.write(batch, provenance, writer.count), threads
            )


def _compressed(
    batches: Iterator[Array], tiling: Tiling, threads: int | None
) -> Iterator[list[bytes]]:
    for batch in batches:
        for first in range(0, len(batch), _PICTURES_PER_BATCH):
            yield tiling.compress(batch[first : first + _PICTURES_PER_BATCH], threads)


def _with_labels(provenance: Provenance, y: Any, count: int) -> Provenance:
    """Check the caller's labels, or else those that came with the input."""
    if y is None:
        y = provenance.labels
    if y is None:
        return provenance
    if isinstance(y, list) and y and isinstance(y[0], list | np.ndarray):
        y = np.asarray(y)  # Rows of targets. A tuple, though, is one label.
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] > 1:
        columns = [_checked_labels(column, count) for column in np.asarray(y).T]
        return provenance._replace(labels=None, targets=np.stack(columns, axis=1))
    return provenance._replace(labels=_checked_labels(y, count))


def _checked_labels(y: Any, count: int) -> Array:
    labels = as_labels(y, count, "export")
    refuse_missing(labels)
    return labels


def _write_while_drawing(
    batches: Iterator[_Batch], write: Callable[[_Batch], None], threads: int | None
) -> None:
    """Call `write` on each batch in turn, on a second thread unless `threads` is 1.

    The batches are made on the caller's thread, where Ctrl-C arrives, and two exist at a time.
    When this returns or raises, the writing has stopped.
    """
    with ThreadPoolExecutor(1, "gramfield-writer") as pool:
        # For a small export, starting the thread would take as long as the first write.
        write(next(batches))
        batch = next(batches, None)
        is_overlapped = batch is not None and threads != 1 and _can_start(pool)
        while batch is not None:
            if is_overlapped:
                writing = pool.submit(write, batch)
                batch = next(batches, None)
                writing.result()
            else:
                write(batch)
                batch = next(batches, None)


def _can_start(pool: ThreadPoolExecutor) -> bool:
    try:
        pool.submit(lambda: None)
    except RuntimeError:  # The system has no thread to spare, or the interpreter is exiting.
        return False
    return True
