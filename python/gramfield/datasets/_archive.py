"""Data sets with a training and a test split, from a folder or from the UCR and UEA archives."""

import difflib
import os
from pathlib import Path

from ._folders import SPLITS, Dataset, find_split, read_folder

#: The names that the paper and the older archive use.
_OLD_NAMES = {"50words": "FiftyWords", "lighting2": "Lightning2", "lighting7": "Lightning7"}


def load_dataset(
    name_or_folder: str | os.PathLike[str], *, cache: str | os.PathLike[str] | None = None
) -> Dataset:
    """Load a folder in the UCR layout, or fetch a set of the UCR or UEA archive by its name.

    A set is downloaded once, from Zenodo, and checked against its checksums. If Zenodo fails, it
    comes from timeseriesclassification.com, with a warning, since that has no checksums.

    Parameters
    ----------
    name_or_folder : str or path
        A folder with files `<Name>_TRAIN` and `<Name>_TEST`, in any format that `read_series`
        takes; or a name such as "ECG200", in any letter case.
    cache : path or None
        Where downloads are kept. None means the environment variable `GRAMFIELD_DATA` if it is
        set, and otherwise the user's cache folder.

    Returns
    -------
    Dataset
        The named tuple `(X_train, y_train, X_test, y_test)`.

    Examples
    --------
    >>> from pathlib import Path
    >>> import gramfield as gf
    >>> Path("Tiny").mkdir(exist_ok=True)
    >>> for split in ("TRAIN", "TEST"):
    ...     _ = Path(f"Tiny/Tiny_{split}.tsv").write_text("1\\t0.5\\t0.7\\n2\\t0.9\\t0.1\\n")
    >>> gf.datasets.load_dataset("Tiny").y_test.tolist()
    [1, 2]
    """
    text = os.fspath(name_or_folder)
    # Unlike Path, os.path does not take the empty string for the current folder.
    if os.path.isdir(text):  # noqa: PTH112
        return read_folder(Path(text))
    if Path(text).is_file():
        raise ValueError(
            f"{text} is a file, but a data set is a folder with a _TRAIN and a _TEST file"
        )
    is_bare_name = isinstance(name_or_folder, str) and Path(text).name == text
    if not is_bare_name:
        raise FileNotFoundError(f"there is no folder {text}")

    from . import _download  # Its libraries are slow to import, and a folder needs none of them.

    home = _download.cache_folder(cache) / _archive_name(text, list(_download.records()))
    if all(find_split(home, split) for split in SPLITS):
        return read_folder(home)
    return _download.fetch(home)


def _archive_name(text: str, known: list[str]) -> str:
    """Return the archive's own spelling of a name."""
    spellings = {name.lower(): name for name in known} | _OLD_NAMES
    key = text.lower().replace("_", "").strip()
    if key in spellings:
        return spellings[key]
    message = f"{text!r} is neither a folder nor a set of the UCR or UEA archive"
    close_keys = difflib.get_close_matches(key, spellings, n=3, cutoff=0.5)
    suggestions = dict.fromkeys(spellings[close] for close in close_keys)
    if suggestions:
        message += f"; did you mean {' or '.join(suggestions)}?"
    raise ValueError(message)
