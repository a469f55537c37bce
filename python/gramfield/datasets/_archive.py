"""Data sets with a training and a test split, from a folder or from the UCR and UEA archives."""

import difflib
import os
from pathlib import Path
from typing import NamedTuple

from .._base.types import Array
from .._tables.series import read_series

#: Where one split is in several formats, the first of these is read.
SUFFIXES = (".tsv", ".ts", ".txt", ".csv", ".arff", "")

#: The names that the paper and the older archive use.
_OLD_NAMES = {"50words": "FiftyWords", "lighting2": "Lightning2", "lighting7": "Lightning7"}


class Dataset(NamedTuple):
    """A training and a test split. Series of unequal length are a list of arrays."""

    X_train: Array | list[Array]
    y_train: Array
    X_test: Array | list[Array]
    y_test: Array


def load_dataset(
    name_or_folder: str | os.PathLike[str], *, cache: str | os.PathLike[str] | None = None
) -> Dataset:
    """Load a folder in the UCR layout, or fetch a set of the UCR or UEA archive by its name.

    Parameters
    ----------
    name_or_folder : str or path
        A folder with files ``<Name>_TRAIN`` and ``<Name>_TEST``, in any format that
        :func:`read_series` takes; or a name such as ``"ECG200"``, in any letter case.
    cache : path or None
        Where downloads are kept. None means the environment variable ``GRAMFIELD_DATA`` if it is
        set, and otherwise the user's cache folder.

    Examples
    --------
    >>> Path("Tiny").mkdir()
    >>> for split in ("TRAIN", "TEST"):
    ...     _ = Path(f"Tiny/Tiny_{split}.tsv").write_text("1\\t0.5\\t0.7\\n2\\t0.9\\t0.1\\n")
    >>> load_dataset("Tiny").y_test.tolist()
    [1, 2]
    """
    folder, text = Path(name_or_folder), os.fspath(name_or_folder)
    if folder.is_dir() and text:
        return read_folder(folder)
    if folder.exists() and text:
        raise ValueError(
            f"{folder} is a file, but a data set is a folder with a _TRAIN and a _TEST file"
        )
    if not isinstance(name_or_folder, str) or folder.name != text:
        raise FileNotFoundError(f"there is no folder {text}")
    from . import _download

    names = {name.lower(): name for name in _download.records()} | _OLD_NAMES
    name = names.get(text.lower().replace("_", "").strip())
    if name is None:
        nearest = [names[key] for key in difflib.get_close_matches(text.lower(), names, 3, 0.5)]
        hint = f"; did you mean {' or '.join(dict.fromkeys(nearest))}?" if nearest else ""
        raise ValueError(f"{text!r} is neither a folder nor a set of the UCR or UEA archive{hint}")
    home = _download.cache_folder(cache) / name
    return (
        read_folder(home)
        if all(find_split(home, split) for split in ("TRAIN", "TEST"))
        else _download.fetch(home, read_folder)
    )


def find_split(folder: Path, split: str) -> Path | None:
    """Return the file of one split, if there is one."""
    found = [
        path
        for path in (folder.iterdir() if folder.is_dir() else ())
        if path.suffix.lower() in SUFFIXES
        and path.stem.upper().rpartition("_")[2] == split
        and not path.name.startswith(".")
        and path.is_file()
        and path.stat().st_size
    ]
    # The archive's multivariate sets come with further files, one a channel.
    found = [
        path for path in found if path.stem.upper() == f"{folder.resolve().name.upper()}_{split}"
    ] or found
    if len({path.stem.upper() for path in found}) > 1:
        raise ValueError(
            f"{folder} has several {split} files: {', '.join(sorted(path.name for path in found))}"
        )
    return min(found, key=lambda path: SUFFIXES.index(path.suffix.lower()), default=None)


def read_folder(folder: Path) -> Dataset:
    """Read both splits of a folder."""
    splits = []
    for split in ("TRAIN", "TEST"):
        path = find_split(folder, split)
        if path is None:
            raise FileNotFoundError(
                f"{folder} has no file named like {folder.resolve().name}_{split}.tsv"
            )
        X, y = read_series(path)
        if y is None:
            raise ValueError(f"{path} has no labels; read it with read_series")
        splits.append((X, y))
    (X_train, y_train), (X_test, y_test) = splits
    if y_train.dtype.kind != y_test.dtype.kind:
        y_train, y_test = y_train.astype(str), y_test.astype(str)
    return Dataset(X_train, y_train, X_test, y_test)
