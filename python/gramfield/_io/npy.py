"""A .npy file that is written batch by batch."""

import contextlib
import math
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from .._base.types import Array
from .outputs import create_unbuffered, write_all


class NpyWriter:
    """Creates a .npy file for an array of `shape`, and takes its values in order."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._shape = shape
        self._dtype = dtype
        self._file = create_unbuffered(path)
        try:
            self._write_header()
        except BaseException:
            self._file.close()
            path.unlink()
            raise
        self._data_start = self._file.tell()

    def write(self, batch: Array) -> None:
        """Append a batch."""
        start = self._file.tell()
        self._append(batch)
        # Linux takes this advice as a request to start writing the pages out, so the disk works
        # while the next batch is drawn. That saves about a fifth of a large export's time.
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                os.posix_fadvise(self._file.fileno(), start, batch.nbytes, os.POSIX_FADV_DONTNEED)

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def _append(self, batch: Array) -> None:
        write_all(self._file, np.ascontiguousarray(batch).data.cast("B"))

    def _write_header(self) -> None:
        header = {"descr": self._dtype.str, "fortran_order": False, "shape": self._shape}
        np.lib.format.write_array_header_1_0(self._file, header)


class GrowingNpyWriter(NpyWriter):
    """A .npy file that is at all times a valid array of the frames so far."""

    def __init__(self, path: Path, frame_shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        super().__init__(path, (0, *frame_shape), dtype)
        self._frame_bytes = math.prod(frame_shape) * dtype.itemsize

    def write(self, batch: Array) -> None:
        """Append frames. If that fails part of the way, the whole ones among them still count."""
        try:
            self._append(batch)
        finally:
            self._count_frames()

    def close(self) -> None:
        """Close the file. The count is taken again, in case Ctrl-C came while it was written."""
        try:
            self._count_frames()
        finally:
            super().close()

    def _count_frames(self) -> None:
        size = self._file.seek(0, os.SEEK_END)
        count, spare_bytes = divmod(size - self._data_start, self._frame_bytes)
        if spare_bytes:
            self._file.truncate(size - spare_bytes)
        # NumPy pads the header so that the first axis can grow without moving the data.
        self._shape = (count, *self._shape[1:])
        self._file.seek(0)
        self._write_header()
        self._file.seek(0, os.SEEK_END)
