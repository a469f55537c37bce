"""A data set on disk: a folder with the files of a training and a test split."""

from pathlib import Path
from typing import NamedTuple

from .._base.types import Array
from .._tables.series import read_series

SPLITS = ("TRAIN", "TEST")

#: Where one split is in several formats, the first of these is read.
_SUFFIXES = (".tsv", ".ts", ".txt", ".csv", ".arff", "")


class Dataset(NamedTuple):
    """A training and a test split, as `load_dataset` returns them.

    Attributes
    ----------
    X_train, X_test : ndarray or list of ndarray
        The series. Those of unequal length are a list of arrays.
    y_train, y_test : ndarray
        Their labels, or the numbers to predict.
    """

    X_train: Array | list[Array]
    y_train: Array
    X_test: Array | list[Array]
    y_test: Array


def read_folder(folder: Path) -> Dataset:
    """Read both splits of a folder."""
    X_train, y_train = _read_split(folder, "TRAIN")
    X_test, y_test = _read_split(folder, "TEST")
    # Labels such as 1 and "1a" are all text, even if one split happens to have only numbers.
    if (y_train.dtype.kind in "iuf") != (y_test.dtype.kind in "iuf"):
        y_train = y_train.astype(str)
        y_test = y_test.astype(str)
    return Dataset(X_train, y_train, X_test, y_test)


def find_split(folder: Path, split: str) -> Path | None:
    """Return the file of one split, if there is one."""
    if not folder.is_dir():
        return None
    found = [path for path in folder.iterdir() if _is_file_of(path, split)]
    # The archive's multivariate sets come with further files, one a channel.
    own_stem = f"{folder.resolve().name}_{split}".upper()
    named_after_folder = [path for path in found if path.stem.upper() == own_stem]
    if named_after_folder:
        found = named_after_folder
    if len({path.stem.upper() for path in found}) > 1:
        names = ", ".join(sorted(path.name for path in found))
        raise ValueError(f"{folder} has several {split} files: {names}")
    return min(found, key=lambda path: _SUFFIXES.index(path.suffix.lower()), default=None)


def _is_file_of(path: Path, split: str) -> bool:
    return (
        path.suffix.lower() in _SUFFIXES
        and path.stem.upper().rpartition("_")[2] == split
        and not path.name.startswith(".")
        and path.is_file()
        and path.stat().st_size > 0
    )


def _read_split(folder: Path, split: str) -> tuple[Array | list[Array], Array]:
    path = find_split(folder, split)
    if path is None:
        example = f"{folder.resolve().name}_{split}.tsv"
        raise FileNotFoundError(f"{folder} has no file named like {example}")
    X, y = read_series(path)
    if y is None:
        raise ValueError(f"{path} has no labels; read it with read_series")
    return X, y
