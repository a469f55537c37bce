"""The two formats for images: a .npy file, or a folder of PNGs."""

from pathlib import Path
from typing import Any

import numpy as np

from .._base.arrays import FLOAT64
from .._base.errors import InputError, option
from .._base.memory import pixel_dtype
from .atomic import FileOutput, Output, PathLike
from .pictures import picture_folder


def is_npy(path: PathLike) -> bool:
    """Return whether a path asks for a .npy file."""
    return Path(path).suffix.lower() == ".npy"


def images_output(path: PathLike, overwrite: bool) -> Output:
    """Check a path for images, in the format that its name asks for."""
    if is_npy(path):
        return FileOutput(path, overwrite)
    return picture_folder(path, overwrite)


def check_format(path: PathLike, cmap: Any, dtype: Any) -> None:
    """Refuse an option that belongs to the other format."""
    if is_npy(path):
        if cmap is not None:
            raise InputError(
                f"a .npy file holds numbers, not colours, so it takes no {option('cmap')}",
                option="cmap",
            )
    elif dtype is not None and pixel_dtype(dtype, FLOAT64) != np.uint8:
        raise InputError(
            f"PNGs are uint8, so they take no {option('dtype', dtype)}; write a .npy file",
            option="dtype",
        )
