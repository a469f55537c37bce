"""Getting what has been written onto the disk, so that it survives a loss of power."""

import contextlib
import ctypes
import errno
import functools
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

#: Linux can flush a whole file system in one call, which for 1,500 pictures measured 12 times as
#: fast as a call for each. It also waits for other programs' data, so a few files go one by one.
_FEW_FILES = 32

#: Elsewhere, this many files are flushed at once. The threads only wait for the disk.
_FLUSHING_THREADS = 16

#: How a file system says that it cannot flush something, as many do for a folder.
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS)


def flush(path: Path) -> None:
    """Flush a file, or a folder with everything in it."""
    if path.is_dir():
        _flush_tree(path)
    else:
        _flush_file(str(path))
    _flush_drive(path)


def flush_names(folder: str | Path) -> None:
    """Flush a folder's list of names, where the system allows that. Windows opens no folder."""
    with contextlib.suppress(OSError):
        _fsync(folder, os.O_RDONLY)


def reserve(descriptor: int, size: int) -> None:
    """Claim a new file's space at once, if the system can, which makes writing it faster."""
    # `os.posix_fallocate` would write to every block where the file system cannot do this.
    if sys.platform == "linux" and sys.maxsize > 2**32:
        _c_library().fallocate(descriptor, 0, ctypes.c_int64(0), ctypes.c_int64(size))


def start_flushing(descriptor: int, offset: int, length: int) -> None:
    """Have the system start writing part of a file, so that little is left for `flush`."""
    # Linux takes this advice as a request to write the pages out, and does not wait for them.
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            os.posix_fadvise(descriptor, offset, length, os.POSIX_FADV_DONTNEED)


def _flush_tree(root: Path) -> None:
    listing = {folder: names for folder, _, names in os.walk(root)}
    is_few = sum(map(len, listing.values())) <= _FEW_FILES
    if not is_few and _flush_file_system(root):
        return
    files = [f"{folder}/{name}" for folder, names in listing.items() for name in names]
    if is_few:
        _flush_files(files)
    else:
        shares = [files[first::_FLUSHING_THREADS] for first in range(_FLUSHING_THREADS)]
        with ThreadPoolExecutor(_FLUSHING_THREADS) as pool:
            list(pool.map(_flush_files, shares))
    for folder in listing:
        flush_names(folder)


def _flush_files(paths: list[str]) -> None:
    for path in paths:
        _flush_file(path)


def _flush_file(path: str) -> None:
    # Windows flushes only what is open for writing.
    _fsync(path, os.O_RDWR if sys.platform == "win32" else os.O_RDONLY)


def _fsync(path: str | Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise
    finally:
        os.close(descriptor)


def _flush_file_system(folder: Path) -> bool:
    """Flush the file system that holds a folder, and return whether that could be done."""
    if sys.platform != "linux":
        return False
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        return _c_library().syncfs(descriptor) == 0
    finally:
        os.close(descriptor)


@functools.cache
def _c_library() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _flush_drive(path: Path) -> None:
    """On macOS, `fsync` only hands data to the drive. One more call empties the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        descriptor = os.open(path, os.O_RDONLY)
        with contextlib.suppress(OSError):  # Network volumes lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        os.close(descriptor)
