"""The one way in which an output takes its name: complete, flushed, and at nobody's expense.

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
import tempfile
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator
from pathlib import Path

from .._base import checks
from .._base.errors import option
from . import files
from .contents import SCRATCH_PREFIX, SCRATCH_SUFFIX, Stamp, contents, is_reserved
from .flushing import flush, flush_names
from .termination import unwinding_on_termination

PathLike = str | os.PathLike[str]

_DRAFT = "draft"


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
        if files.is_special(self.path):
            raise ValueError(f"cannot write {path}: it is neither a file nor a folder")
        if not (os.access(self.target, os.W_OK) or os.access(self.target.parent, os.W_OK)):
            raise PermissionError(f"cannot write {path}: {self.target.parent} is read-only")

    @contextlib.contextmanager
    def draft(self) -> Iterator[Path]:
        """Yield a free path to write to. What is there when the block ends well is published."""
        with unwinding_on_termination(), self._reporting_target():
            name = f"{SCRATCH_PREFIX}{secrets.token_hex(6)}{SCRATCH_SUFFIX}"
            # Ctrl-C can come at any moment, so the cleaning is ready before anything is created.
            leftovers = [parent / name for parent in self._scratch_parents()]
            try:
                scratch = self._make_scratch(name)
                yield scratch / _DRAFT
                self.publish(scratch / _DRAFT, spare_folder=scratch.parent)
            except TargetTaken as error:
                if error.kept_at.parent in leftovers:  # No other name could be given to it.
                    leftovers.clear()
                raise
            finally:
                for leftover in leftovers:
                    _remove_scratch(leftover)

    def publish(self, draft: Path, spare_folder: Path) -> None:
        """Give a complete draft its name, or else keep it in `spare_folder` and raise."""
        flush(draft)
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
        flush_names(self.target.parent)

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
        if not all(entry in self._replaceable.items() for entry in contents(path)):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))

    def _keep_aside(self, draft: Path, folder: Path) -> Path:
        for name in self.spare_names():
            try:
                files.rename_to_free(draft, folder / name)
            except FileExistsError:
                continue
            except OSError:
                break
            flush_names(folder)
            return folder / name
        return draft

    @contextlib.contextmanager
    def _reporting_target(self) -> Iterator[None]:
        """Make an error such as a full disk name the caller's path, and not the draft's."""
        try:
            yield
        except OSError as error:
            is_about_draft = error.filename is None or SCRATCH_PREFIX in str(error.filename)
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
        self._replaceable = dict(contents(self.target))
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
        return files.make_private_folder(self.working_folder() / name)

    def _put_in_place(self, draft: Path) -> None:
        self._require_replaceable(self.target)
        if self._replaceable and self.target.exists():
            self._replace(draft)
        else:
            files.rename_to_free(draft, self.target)

    def _replace(self, draft: Path) -> None:
        files.copy_permissions(self.target, draft)
        try:
            draft.replace(self.target)
        except OSError as error:
            # A file that is mounted by itself, as Docker does it, can be written but not renamed.
            is_mounted = error.errno in (errno.EBUSY, errno.EXDEV)
            if not is_mounted and self.working_folder() == self.target.parent:
                raise
            files.copy_over(draft, self.target)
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
    that marks the folder as complete.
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
        for name, stamp in contents(self.target):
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
            return files.make_private_folder(self.target.parent / name)
        inside = files.make_private_folder(self.target / name)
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
            files.rename_to_free(draft, self.target)
            return
        old = draft.with_name("old")
        if not self._swap_folders(draft, old):
            self._swap_entries(draft, old)
        files.remove_tree(old)

    def _swap_folders(self, draft: Path, old: Path) -> bool:
        """Replace the folder as a whole, and return whether that could be done."""
        has_reserved = any(is_reserved(entry.name) for entry in self.target.iterdir())
        has_other_owner = self.target.stat().st_uid != draft.stat().st_uid
        # A shell may be in an empty folder, or a program watching it, and filling it is as safe.
        is_empty = not self._replaceable
        if has_reserved or has_other_owner or is_empty or self._is_current_folder():
            return False
        files.copy_permissions(self.target, draft)
        try:
            self._swap([(self.target, old)], [(draft, self.target)], old)
        except PermissionError:  # Windows renames no folder that a program has open.
            return False
        return True

    def _swap_entries(self, draft: Path, old: Path) -> None:
        """Replace what is in the folder. The index goes first and comes last."""
        leaving = [entry for entry in self.target.iterdir() if not is_reserved(entry.name)]
        leaving.sort(key=lambda entry: entry.name != self._index)
        arriving = sorted(draft.iterdir(), key=lambda entry: entry.name == self._index)
        old.mkdir()
        try:
            self._swap(
                [(entry, old / entry.name) for entry in leaving],
                [(entry, self.target / entry.name) for entry in arriving],
                old,
            )
        except BaseException:
            with contextlib.suppress(OSError):
                old.rmdir()
            raise
        flush_names(self.target)

    def _swap(
        self, leaving: list[tuple[Path, Path]], arriving: list[tuple[Path, Path]], old: Path
    ) -> None:
        """Do all the renames, from the target to `old` and from the draft to it, or none."""
        begun = []
        try:
            for source, destination in leaving:
                begun.append((source, destination))
                source.rename(destination)
            # Nobody can add to the old contents now, so this second look is final.
            self._require_replaceable(old)
            for source, destination in arriving:
                begun.append((source, destination))
                files.rename_to_free(source, destination)
        except BaseException:
            for source, destination in reversed(begun):
                if os.path.lexists(destination) and not os.path.lexists(source):
                    destination.rename(source)
            raise

    def _is_current_folder(self) -> bool:
        try:
            return self.target.samefile(os.curdir)
        except OSError:
            return False


def _remove_scratch(scratch: Path) -> None:
    """Remove a scratch folder, unless it holds an old output that could not be put back."""
    draft = scratch / _DRAFT
    with contextlib.suppress(OSError):
        if draft.is_dir():
            files.remove_tree(draft)
        else:
            draft.unlink(missing_ok=True)
        scratch.rmdir()
