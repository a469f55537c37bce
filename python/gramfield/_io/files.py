"""Careful versions of the file operations that publishing an output is made of."""

import contextlib
import errno
import os
import shutil
import stat
from pathlib import Path

from .flushing import flush


def is_special(path: Path) -> bool:
    """Return whether a path leads to something like a device or a pipe."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def make_private_folder(folder: Path) -> Path:
    """Create a folder that others cannot read, but whose contents get ordinary permissions."""
    # On Windows, `tempfile.mkdtemp` would pass its owner-only permissions on to the result.
    folder.mkdir()
    # A draft in it may be about to replace a private file, so nobody else may read it yet.
    with contextlib.suppress(OSError):
        folder.chmod(folder.stat().st_mode & ~(stat.S_IRWXG | stat.S_IRWXO))
    return folder


def rename_to_free(source: Path, destination: Path) -> None:
    """Rename, but raise `FileExistsError` where that would replace something."""
    # A link fails in one step if the name is taken, where a rename of a file would replace it.
    if source.is_file() and _link(source, destination):
        source.unlink()
        return
    if os.path.lexists(destination):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(destination))
    source.rename(destination)


def _link(source: Path, destination: Path) -> bool:
    try:
        os.link(source, destination)
    except OSError:  # The name is taken, or the file system, such as FAT, has no links.
        return False
    return True


def copy_permissions(source: Path, destination: Path) -> None:
    """Copy a file's or a folder's mode, if it has one."""
    # There may be no source, or a file system that has no permissions.
    with contextlib.suppress(OSError):
        shutil.copymode(source, destination)


def copy_over(source: Path, destination: Path) -> None:
    """Copy a file into an existing one. If the disk is too full, that one is left as it was."""
    # What lies past the old end goes first, since only that needs more space.
    old_size = destination.stat().st_size
    try:
        with source.open("rb") as new, destination.open("ab") as file:
            new.seek(old_size)
            shutil.copyfileobj(new, file)
    except BaseException:
        os.truncate(destination, old_size)
        raise
    with source.open("rb") as new, destination.open("r+b") as file:
        shutil.copyfileobj(new, file)
        file.truncate()
    flush(destination)


def remove_tree(path: Path) -> None:
    """Remove a folder, as far as that can be done."""
    try:
        shutil.rmtree(path, ignore_errors=True)
    except BaseException:  # Ctrl-C should not leave half of it behind, in a hidden folder.
        shutil.rmtree(path, ignore_errors=True)
        raise
