"""The figures that commands save."""

from pathlib import Path
from typing import Any

import numpy as np

import gramfield as gf

from .._base.errors import InputError
from .._io.atomic import FileOutput

_DOTS_PER_INCH = 110


class FigureFile:
    """Where a figure will go. Making one checks the path, so do that before the work."""

    def __init__(self, path: str, overwrite: bool) -> None:
        self._output = FileOutput(path, overwrite)
        _ = gf.plot  # If matplotlib is missing, this says how to install it.
        from matplotlib.backend_bases import FigureCanvasBase

        self._format = Path(path).suffix[1:].lower() or "png"
        if self._format not in FigureCanvasBase.get_supported_filetypes():
            raise InputError(f"cannot write {path}: a figure is a .png, .svg or .pdf file")

    def save(self, axes: Any) -> None:
        """Write the figure that some axes belong to, and close it."""
        import matplotlib.pyplot as plt

        figure = np.ravel(axes)[0].figure
        with self._output.draft() as draft:
            figure.savefig(draft, format=self._format, dpi=_DOTS_PER_INCH)
        plt.close(figure)
