"""What is at a path, in enough detail to notice later that somebody has added to it."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

SCRATCH_PREFIX = ".gramfield-"
SCRATCH_SUFFIX = ".partial"

#: What file managers leave in any folder that they show. It goes when the folder is replaced.
JUNK_FILES = frozenset({".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", ".directory"})
#: On a foreign disk, macOS keeps the attributes of "a.png" in "._a.png".
_ATTRIBUTES_PREFIX = "._"

#: What systems keep at the top of a volume. It is neither counted nor touched.
VOLUME_FOLDERS = frozenset(
    {
        "$recycle.bin",
        ".fseventsd",
        ".spotlight-v100",
        ".temporaryitems",
        ".trashes",
        "lost+found",
        "system volume information",
    }
)

#: A file's size and the time of its last change, or None for a folder.
Stamp = tuple[int, int] | None


def is_reserved(name: str) -> bool:
    """Return whether a name at the top of a folder is the system's, or a scratch folder."""
    is_scratch = name.startswith(SCRATCH_PREFIX) and name.endswith(SCRATCH_SUFFIX)
    return is_scratch or name.lower() in VOLUME_FOLDERS


def contents(path: Path) -> Iterator[tuple[str, Stamp]]:
    """Yield everything in a folder by its relative path, or a file under the name "".

    Junk and reserved names are left out, and links are not followed.
    """
    try:
        status = path.lstat()
    except FileNotFoundError:
        return
    if stat.S_ISDIR(status.st_mode):
        yield from _folder_contents(str(path), "")
    else:
        yield "", _stamp(status)


def _folder_contents(folder: str, prefix: str) -> Iterator[tuple[str, Stamp]]:
    with os.scandir(folder) as listing:
        entries = list(listing)
    for entry in entries:
        if not prefix and is_reserved(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield prefix + entry.name, None
            yield from _folder_contents(entry.path, f"{prefix}{entry.name}/")
        elif not _is_junk(entry.name):
            yield prefix + entry.name, _stamp(entry.stat(follow_symlinks=False))


def _is_junk(name: str) -> bool:
    return name.lower() in JUNK_FILES or name.startswith(_ATTRIBUTES_PREFIX)


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns
