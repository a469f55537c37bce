"""Writing a file or a folder so that it appears whole, and nothing else is lost.

Make an output before the work starts. It refuses a path that will not do, and notes what is
there. The result is then written as a draft in a hidden scratch folder, and renamed::

    output = FileOutput("images.npy", overwrite=False)
    with output.draft() as draft:
        draft.write_bytes(...)

Only what was there at the start is ever replaced. If anything else has appeared by the end, the
result is kept under another name, which the error `TargetTaken` gives.
"""

import contextlib
import errno
import itertools
import os
import secrets
import shutil
import stat
import tempfile
import time
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import BinaryIO

from .._base import checks
from .._base.errors import option

PathLike = str | os.PathLike[str]

#: A file's size and the time of its last change, or None for a folder.
Stamp = tuple[int, int] | None

_SCRATCH_PREFIX = ".gramfield-"
_SCRATCH_SUFFIX = ".partial"
_DRAFT = "draft"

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

#: Windows's codes for a file that another program has open: access denied, and sharing violation.
_IN_USE = (5, 32)
#: The seconds to wait before each new attempt. A virus scanner or a reader soon lets go of a file.
_RETRY_DELAYS = (0.01, 0.03, 0.1, 0.3, 0.6, 1.0)

#: How a file system says that it cannot flush a file.
_CANNOT_FLUSH = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS)


class TargetTaken(FileExistsError):
    """A result could not take its name. It is complete, and is at `kept_at`."""

    kept_at: Path


class Output(ABC):
    """A path that a result is to take."""

    def __init__(self, path: PathLike) -> None:
        #: The path as the caller spelt it, for messages.
        self.path = Path(path)
        #: Where it leads. A link stays a link, and what it points to is written.
        self.target = Path(os.path.realpath(path))
        #: What the caller has allowed to be replaced.
        self._replaceable: dict[str, Stamp] = {}
        if not self.target.parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no folder {self.target.parent}")
        if _is_special(self.path):
            raise ValueError(f"cannot write {path}: it is neither a file nor a folder")
        if not (os.access(self.target, os.W_OK) or os.access(self.target.parent, os.W_OK)):
            raise PermissionError(f"cannot write {path}: {self.target.parent} is read-only")

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a free path to write to. What is there when the block ends well is published."""
        with self._reporting_target():
            name = f"{_SCRATCH_PREFIX}{secrets.token_hex(6)}{_SCRATCH_SUFFIX}"
            # Ctrl-C can come at any moment, so the cleaning is ready before anything is created.
            leftovers = [parent / name for parent in self._scratch_parents()]
            try:
                scratch = self._make_scratch(name)
                yield scratch / _DRAFT
                self.publish(scratch / _DRAFT, spare_folder=scratch.parent)
            except TargetTaken as error:
                if error.kept_at.parent in leftovers:  # The result could not be moved out.
                    leftovers.clear()
                raise
            finally:
                for leftover in leftovers:
                    _remove_scratch(leftover)

    def publish(self, draft: Path, spare_folder: Path) -> None:
        """Give a complete draft its name, or else keep it in `spare_folder` and raise."""
        if draft.is_file():  # Pictures can be drawn again, and flushing each would be slow.
            flush_file(draft)
        try:
            self._put_in_place(draft)
        except OSError as cause:
            kept_at = self._keep_aside(draft, spare_folder)
            if isinstance(cause, FileExistsError) or cause.errno == errno.ENOTEMPTY:
                problem = "something else wrote to it meanwhile"
            else:
                problem = cause.strerror or str(cause)
            error = TargetTaken(
                f"{self.path} was not written: {problem}. The new results are in {kept_at}"
            )
            error.kept_at = kept_at
            raise error from cause

    def spare_names(self) -> Iterator[str]:
        """Yield other names for the result: "images-2.npy", "images-3.npy" and so on."""
        return (f"{self.target.stem}-{copy}{self.target.suffix}" for copy in itertools.count(2))

    @abstractmethod
    def _scratch_parents(self) -> list[Path]:
        """Return the folders in which `_make_scratch` may create one."""

    @abstractmethod
    def _make_scratch(self, name: str) -> Path:
        """Create a folder from which a draft can be renamed into place."""

    @abstractmethod
    def _put_in_place(self, draft: Path) -> None:
        """Replace the target by the draft, or raise `OSError` and leave both as they were."""

    def _refuse_existing(self) -> None:
        raise FileExistsError(f"{self.path} exists; pass {option('overwrite', True)} to replace it")

    def _require_replaceable(self, path: Path) -> None:
        if not all(entry in self._replaceable.items() for entry in _contents(path)):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))

    def _keep_aside(self, draft: Path, folder: Path) -> Path:
        for name in self.spare_names():
            try:
                rename_to_free(draft, folder / name)
            except FileExistsError:
                continue
            except OSError:
                break
            return folder / name
        return draft

    @contextlib.contextmanager
    def _reporting_target(self) -> Iterator[None]:
        """Make an error such as a full disk name the caller's path, and not the draft's."""
        try:
            yield
        except OSError as error:
            is_about_draft = error.filename is None or _SCRATCH_PREFIX in str(error.filename)
            if error.errno is not None and is_about_draft:
                error.filename = str(self.path)
            raise


class FileOutput(Output):
    """A file. With `overwrite`, the one that is there now may be replaced."""

    def __init__(self, path: PathLike, overwrite: bool) -> None:
        super().__init__(path)
        overwrite = checks.flag("overwrite", overwrite)
        if self.target.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder")
        self._replaceable = dict(_contents(self.target))
        if self._replaceable and not overwrite:
            self._refuse_existing()

    def write_bytes(self, content: bytes | memoryview) -> None:
        """Write and publish the whole file."""
        with self.draft() as draft:
            draft.write_bytes(content)

    def working_folder(self) -> Path:
        """Return the folder for drafts: the file's own, unless only the file can be written."""
        if os.access(self.target.parent, os.W_OK):
            return self.target.parent
        return Path(tempfile.gettempdir())

    def _scratch_parents(self) -> list[Path]:
        return [self.working_folder()]

    def _make_scratch(self, name: str) -> Path:
        return _make_private_folder(self.working_folder() / name)

    def _put_in_place(self, draft: Path) -> None:
        self._require_replaceable(self.target)
        if self._replaceable and self.target.exists():
            self._replace(draft)
        else:
            rename_to_free(draft, self.target)

    def _replace(self, draft: Path) -> None:
        with contextlib.suppress(OSError):  # There may be no old file, or no permissions to copy.
            shutil.copymode(self.target, draft)
        try:
            _move(draft, self.target)
        except OSError as error:
            # A file that is mounted by itself, as Docker does it, can be written but not renamed.
            is_mounted = error.errno in (errno.EBUSY, errno.EXDEV)
            if not is_mounted and self.working_folder() == self.target.parent:
                raise
            _copy_over(draft, self.target)
            draft.unlink()


class LatestFileOutput(FileOutput):
    """A file that, like a checkpoint, replaces whichever one is there when it is complete."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(path, overwrite=True)

    def _put_in_place(self, draft: Path) -> None:
        self._replace(draft)


class FolderOutput(Output):
    """A folder. With `overwrite`, an earlier output of the same kind may be replaced.

    `list_own` gives the relative paths that such an output wrote, and `index` names the file
    that marks the folder as complete. A folder that exists is refilled where it is, since a mount
    point or the current folder cannot be renamed.
    """

    def __init__(
        self,
        path: PathLike,
        overwrite: bool,
        list_own: Callable[[Path], Container[str]],
        index: str,
    ) -> None:
        super().__init__(path)
        overwrite = checks.flag("overwrite", overwrite)
        self._index = index
        if self.target.is_file():
            raise ValueError(f"cannot write the folder {path}: it is a file")
        own = list_own(self.target)
        for name, stamp in _contents(self.target):
            # Some of macOS's file systems give accents back in another form.
            if unicodedata.normalize("NFC", name) not in own:
                raise FileExistsError(
                    f"{path} holds {name}, which gramfield did not write, so it is not replaced "
                    f"even with {option('overwrite', True)}; choose a new or an empty folder"
                )
            if not overwrite:
                self._refuse_existing()
            self._replaceable[name] = stamp

    def _scratch_parents(self) -> list[Path]:
        return [self.target, self.target.parent]

    def _make_scratch(self, name: str) -> Path:
        if not self.target.is_dir():
            return _make_private_folder(self.target.parent / name)
        inside = _make_private_folder(self.target / name)
        if self._is_current_folder():
            return inside
        # Outside the folder, a draft is not taken for a class by whoever reads it meanwhile. The
        # move fails if the folder is a mount point of any kind, or if its parent is read-only.
        try:
            return inside.rename(self.target.parent / name)
        except OSError:
            return inside

    def _put_in_place(self, draft: Path) -> None:
        self._require_replaceable(self.target)
        if not self.target.exists():
            rename_to_free(draft, self.target)
            return
        old = draft.with_name("old")
        moves: list[tuple[Path, Path]] = []
        try:
            self._move_out(old, moves)
            self._move_in(draft, moves)
        except BaseException:
            _undo(moves)
            # Only folders go, so that a file that could not be put back is not lost.
            for folder, _, _ in os.walk(old, topdown=False):
                with contextlib.suppress(OSError):
                    Path(folder).rmdir()
            raise
        _remove_tree(old)

    def _move_out(self, old: Path, moves: list[tuple[Path, Path]]) -> None:
        """Empty the folder into `old`, the index first, and note each move before it is made.

        The files go one by one, since OverlayFS renames no folder of a Docker image's lower layer.
        """
        entries = dict(_listing(self.target))
        subfolders = [name for name, stamp in entries.items() if stamp is None]
        files = [name for name, stamp in entries.items() if stamp is not None]
        for name in ["", *subfolders]:
            (old / name).mkdir()
        for name in sorted(files, key=lambda name: name != self._index):
            moves.append((self.target / name, old / name))
            _move(*moves[-1])
        # Nobody can change the old contents now, so this second look is final.
        self._require_replaceable(old)
        for name in reversed(subfolders):
            (self.target / name).rmdir()  # This fails if a file has arrived since the listing.

    def _move_in(self, draft: Path, moves: list[tuple[Path, Path]]) -> None:
        """Fill the folder from the draft, the index last, and note each move before it is made."""
        for entry in sorted(draft.iterdir(), key=lambda entry: entry.name == self._index):
            moves.append((entry, self.target / entry.name))
            rename_to_free(*moves[-1])

    def _is_current_folder(self) -> bool:
        try:
            return self.target.samefile(os.curdir)
        except OSError:
            return False


def _undo(moves: list[tuple[Path, Path]]) -> None:
    """Take back those of the moves that were made."""
    for source, destination in reversed(moves):
        if os.path.lexists(destination) and not os.path.lexists(source):
            source.parent.mkdir(parents=True, exist_ok=True)
            _move(destination, source)
        elif source.is_file() and destination.is_file() and source.samefile(destination):
            destination.unlink()  # `rename_to_free` was interrupted between its two steps.


def _contents(path: Path) -> Iterator[tuple[str, Stamp]]:
    """Yield everything in a folder but junk by its relative path, or a file under the name ""."""
    try:
        status = path.lstat()
    except FileNotFoundError:
        return
    if not stat.S_ISDIR(status.st_mode):
        yield "", _stamp(status)
        return
    for name, stamp in _listing(path):
        if stamp is None or not _is_junk(name.rpartition("/")[2]):
            yield name, stamp


def _listing(folder: PathLike, prefix: str = "") -> Iterator[tuple[str, Stamp]]:
    """Yield each subfolder before what it holds. Links are not followed."""
    with os.scandir(folder) as scan:
        entries = list(scan)
    for entry in entries:
        if not prefix and _is_reserved(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield prefix + entry.name, None
            yield from _listing(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, _stamp(entry.stat(follow_symlinks=False))


def _is_reserved(name: str) -> bool:
    """Return whether a name at the top of a folder is the system's, or a scratch folder."""
    is_scratch = name.startswith(_SCRATCH_PREFIX) and name.endswith(_SCRATCH_SUFFIX)
    return is_scratch or name.lower() in VOLUME_FOLDERS


def _is_junk(name: str) -> bool:
    return name.lower() in JUNK_FILES or name.startswith(_ATTRIBUTES_PREFIX)


def _stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns


def _is_special(path: Path) -> bool:
    """Return whether a path leads to something like a device or a pipe."""
    try:
        mode = path.stat().st_mode
    except FileNotFoundError:
        return False
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def _make_private_folder(folder: Path) -> Path:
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
    _move(source, destination)


def _link(source: Path, destination: Path) -> bool:
    try:
        os.link(source, destination)
    except OSError:  # The name is taken, or the file system, such as FAT, has no links.
        return False
    return True


def _move(source: Path, destination: Path) -> None:
    """Rename, over any file that is there. Windows refuses while either is open, so retry."""
    for delay in _RETRY_DELAYS:
        try:
            source.replace(destination)
            return
        except PermissionError as error:
            if getattr(error, "winerror", None) not in _IN_USE:
                raise
        time.sleep(delay)
    source.replace(destination)


def _copy_over(source: Path, destination: Path) -> None:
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
    flush_file(destination)


def _remove_scratch(scratch: Path) -> None:
    """Remove a scratch folder, unless it holds an old output that could not be put back."""
    draft = scratch / _DRAFT
    with contextlib.suppress(OSError):
        if draft.is_dir():
            _remove_tree(draft)
        else:
            draft.unlink(missing_ok=True)
        scratch.rmdir()


def _remove_tree(path: Path) -> None:
    """Remove a folder, as far as that can be done."""
    try:
        shutil.rmtree(path, ignore_errors=True)
    except BaseException:  # Ctrl-C should not leave half of it behind, in a hidden folder.
        shutil.rmtree(path, ignore_errors=True)
        raise


def flush_file(path: Path) -> None:
    """Get a file onto the disk, so that a loss of power cannot leave it empty under its name."""
    # Windows flushes only what is open for writing.
    with path.open("r+b") as file:
        try:
            os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in _CANNOT_FLUSH:
                raise


def create_unbuffered(path: Path | str) -> BinaryIO:
    """Open a new file without a buffer, so that what has been written is there for any reader."""
    return open(path, "xb", buffering=0)  # noqa: PTH123  (a Path for each picture is slow)


def write_all(file: BinaryIO, content: bytes | memoryview) -> None:
    """Write to an unbuffered file, which may take only part of what it is given at a time."""
    remaining = memoryview(content)
    while remaining:
        remaining = remaining[file.write(remaining) :]
