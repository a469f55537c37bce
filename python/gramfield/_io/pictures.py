"""A folder of PNG files, one for each example, with its manifest."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

from . import unbuffered
from .atomic import FolderOutput, PathLike
from .manifest import MANIFEST, Examples, ManifestWriter, listed_paths

#: A path that ends like this was meant as a file, of a kind that is not written.
_FILE_SUFFIXES = (".png", ".jpg", ".npz", ".csv", ".tsv", ".txt", ".zip", ".h5", ".pt")

#: A stream's length is not known, so its pictures' numbers have room for years of frames.
_LIVE_DIGITS = 9


def picture_folder(path: PathLike, overwrite: bool) -> FolderOutput:
    """Return the output for a folder of pictures. It replaces only what a manifest lists."""
    path = Path(path)
    if path.is_file() or (path.suffix.lower() in _FILE_SUFFIXES and not path.is_dir()):
        raise ValueError(
            f"the output is a .npy file or a folder for PNGs, but {path} names another file"
        )
    return FolderOutput(path, overwrite, listed_paths, MANIFEST)


class PictureWriter:
    """Adds pictures to a folder and to its manifest, so that neither has what the other lacks.

    `total` is the number of examples, if it is known, and `subfolders` names each one's.
    """

    def __init__(
        self,
        folder: Path,
        manifest: ManifestWriter,
        total: int | None = None,
        subfolders: Sequence[str] | None = None,
    ) -> None:
        self._folder = folder
        self._manifest = manifest
        self._subfolders = subfolders
        self._digits = _LIVE_DIGITS if total is None else len(str(total - 1))
        #: The number of pictures so far.
        self.count = 0

    def write(self, pictures: list[bytes], examples: Examples, first: int = 0) -> None:
        """Write the next PNG files, which `examples` describes from its index `first` on."""
        for index, picture in enumerate(pictures, first):
            self._write_one(picture, examples, index)

    def close(self) -> None:
        """Close the manifest."""
        self._manifest.close()

    def _write_one(self, picture: bytes, examples: Examples, index: int) -> None:
        name = f"{self.count:0{self._digits}}.png"
        if self._subfolders is not None:
            name = f"{self._subfolders[self.count]}/{name}"
        path = f"{self._folder}/{name}"
        file = unbuffered.create(path)
        try:
            with file:
                unbuffered.write_all(file, picture)
            self._manifest.add(name, self.count, examples, index)
        except BaseException:
            with contextlib.suppress(OSError):
                Path(path).unlink()
            raise
        self.count += 1
