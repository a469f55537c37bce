"""The output of a live stream. Its samples cannot be read again, so every frame is kept.

Make the output before the first sample arrives, and write inside a `with` block::

    with live_output(path, overwrite, fields=fields, window=window, hop=hop) as output:
        for frames in source:
            output.write(frames)

Nothing is created or replaced until there is a frame. If the block ends in an error, the frames
so far stay at `output.kept_at`, under a name that says that they are partial.
"""

import contextlib
import itertools
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from .._base import checks
from .._base.types import Array
from .._signals.cutting import Cut, check_cut
from .export import check_format, is_npy
from .npy import GrowingNpyWriter
from .outputs import FileOutput, PathLike, TargetTaken, flush_file, rename_to_free
from .pictures import (
    MANIFEST,
    PARTIAL_MANIFEST,
    ManifestWriter,
    PictureWriter,
    Provenance,
    Tiling,
    picture_folder,
    start_manifest,
)


class LiveOutput(ABC):
    """Takes frames as they fall due. Each is in its file by the time that `write` returns."""

    #: The type of pixel to draw, or None for the stream's default.
    dtype: Any
    #: Where the frames so far are, or None if there are none or the output is complete.
    kept_at: Path | None = None

    @abstractmethod
    def write(self, frames: Array, starts: Sequence[int] | None = None, group: Any = None) -> None:
        """Append frames, `(k, planes, side, side)`.

        For the manifest, `starts` gives the first sample of each, if they do not simply follow
        one another by the hop, and `group` the id of their recording.
        """

    @abstractmethod
    def _close(self) -> None:
        """Close the open file."""

    @abstractmethod
    def _complete(self, location: Path) -> None:
        """Take away the mark that says that the frames at `location` are partial."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self.kept_at is None:
            return
        if error is not None:
            with contextlib.suppress(OSError):  # The first error is the one to report.
                self._close()
                if self.kept_at.is_file():
                    flush_file(self.kept_at)
            return
        self._close()
        try:
            self._complete(self.kept_at)
        except TargetTaken:  # Its message says where the frames are.
            self.kept_at = None
            raise
        self.kept_at = None


class _LiveArray(LiveOutput):
    """A .npy file, which is called OUTPUT.partial until the stream ends."""

    def __init__(self, path: PathLike, overwrite: bool, dtype: Any) -> None:
        self.dtype = dtype
        self._output = FileOutput(path, overwrite)
        self._writer: GrowingNpyWriter | None = None
        partial = self._partial_path(self._output.target.name)
        if partial.exists():
            raise FileExistsError(
                f"{partial} holds the frames of another run, which was interrupted or is still "
                "going; move it, or choose another output"
            )

    def write(self, frames: Array, starts: Sequence[int] | None = None, group: Any = None) -> None:
        if len(frames) == 0:
            return
        if self._writer is None:
            self._writer = self._create(frames)
        self._writer.write(frames)

    def _create(self, frames: Array) -> GrowingNpyWriter:
        """Take the first free name. Another stream may have started since the check."""
        names = itertools.chain([self._output.target.name], self._output.spare_names())
        while True:
            partial = self._partial_path(next(names))
            with contextlib.suppress(FileExistsError):
                writer = GrowingNpyWriter(partial, frames.shape[1:], frames.dtype)
                self.kept_at = partial
                return writer

    def _partial_path(self, name: str) -> Path:
        return self._output.working_folder() / f"{name}.partial"

    def _close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _complete(self, location: Path) -> None:
        self._output.publish(location, spare_folder=location.parent)


class _LivePictures(LiveOutput):
    """A folder of PNGs, whose manifest is called manifest.csv.partial until the stream ends."""

    def __init__(
        self, path: PathLike, overwrite: bool, tiling: Tiling, cut: Cut, n_jobs: Any
    ) -> None:
        self.dtype = "uint8"
        self._output = picture_folder(path, overwrite)
        self._tiling = tiling
        self._cut = cut
        self._threads = checks.threads(n_jobs)
        self._writer: PictureWriter | None = None
        self._taken: TargetTaken | None = None

    def write(self, frames: Array, starts: Sequence[int] | None = None, group: Any = None) -> None:
        if len(frames) == 0:
            return
        pictures = self._tiling.compress(frames, self._threads)
        if self._writer is None:
            self._writer = self._create(frames)
        if starts is None:
            first = self._writer.count
            starts = [number * self._cut.hop for number in range(first, first + len(frames))]
        stops = [start + self._cut.window for start in starts]
        groups = None if group is None else [group] * len(frames)
        self._writer.write(pictures, Provenance(starts, stops, groups=groups))

    def _create(self, frames: Array) -> PictureWriter:
        """Publish a folder without pictures, so that others can read them as they arrive."""
        folder = self._output.target
        try:
            with self._output.draft() as draft:
                draft.mkdir()
                start_manifest(draft / PARTIAL_MANIFEST, Provenance())
        except TargetTaken as error:
            self._taken = error
            folder = error.kept_at
            warnings.warn(
                f"{self._output.path} is taken, so the frames go to {folder}", stacklevel=3
            )
        tiles = self._tiling.tiles(*frames.shape[1:3])
        manifest = ManifestWriter(folder / PARTIAL_MANIFEST, tiles)
        self.kept_at = folder
        return PictureWriter(folder, manifest)

    def _close(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def _complete(self, location: Path) -> None:
        rename_to_free(location / PARTIAL_MANIFEST, location / MANIFEST)
        if self._taken is not None:
            raise self._taken


def live_output(
    path: PathLike,
    overwrite: bool,
    *,
    fields: Sequence[str] | str,
    window: int,
    hop: int,
    cmap: str | None = None,
    dtype: Any = None,
    n_jobs: int | None = None,
) -> LiveOutput:
    """Check a path for a stream's frames: a name that ends in .npy, or else a folder of PNGs."""
    check_format(path, cmap, dtype)
    if is_npy(path):
        return _LiveArray(path, overwrite, dtype)
    tiling = Tiling(checks.one_or_more("fields", fields), cmap)
    return _LivePictures(path, overwrite, tiling, check_cut(window, hop), n_jobs)
