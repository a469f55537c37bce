"""Writing so that an interrupted run leaves nothing that looks complete."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a place to write a file or folder, which takes the name ``path`` if all goes well."""
    target = Path(path).resolve()
    check_writable(path, overwrite=True)
    scratch = Path(tempfile.mkdtemp(prefix=".gramfield-", suffix=".partial", dir=target.parent))
    draft, old = scratch / "draft", scratch / "old"
    try:
        yield draft
        if target.exists() and target.is_dir() != draft.is_dir():
            raise ValueError(
                f"cannot write {path}: it is a {'folder' if target.is_dir() else 'file'}"
            )
        if target.exists():
            shutil.copymode(target, draft)
        if target.is_dir() and target == Path.cwd():
            raise ValueError(f"cannot replace {path}: it is the current folder")
        if target.is_dir():
            target.replace(old)
        draft.replace(target)
    finally:
        if old.exists() and not target.exists():
            old.replace(target)
        shutil.rmtree(scratch, ignore_errors=True)


def check_writable(path: str | os.PathLike[str], overwrite: bool) -> None:
    """Refuse a path that cannot be written, or that holds something and is not to be replaced."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise ValueError(f"cannot write {path}: it is neither a file nor a folder")
    if not overwrite and target.exists() and not (target.is_dir() and not any(target.iterdir())):
        raise FileExistsError(f"{path} exists; pass overwrite=True to replace it")
