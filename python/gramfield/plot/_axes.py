"""What the figures share."""

import math
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np

from .._base.errors import InputError
from .._base.types import Array


class Style(NamedTuple):
    """How one field is shown."""

    title: str
    #: What a pixel means, for the colour bar.
    meaning: str
    colour_map: str
    #: The field's range. A recurrence plot's has no upper end.
    low: float
    high: float | None


STYLES = {
    "gasf": Style("GASF", "cos(φᵢ + φⱼ)", "RdBu_r", -1, 1),
    "gadf": Style("GADF", "sin(φᵢ − φⱼ)", "RdBu_r", -1, 1),
    "mtf": Style("MTF", "transition probability", "viridis", 0, 1),
    "recurrence": Style("Recurrence", "distance", "magma", 0, None),
}


def grid(
    axes: Any,
    rows: int,
    columns: int,
    size: tuple[float, float] = (4.0, 3.4),
    polar: int | None = None,
) -> Array:
    """Return the caller's axes as (rows, columns), or those of a new figure.

    In a new figure, each panel has ``size`` in inches, and the one numbered ``polar`` is polar.
    """
    if axes is None:
        width, height = size
        figure = plt.figure(figsize=(width * columns, height * rows), layout="constrained")
        axes = [
            figure.add_subplot(rows, columns, panel + 1, polar=panel == polar)
            for panel in range(rows * columns)
        ]
    if np.size(axes) != rows * columns:
        raise InputError(f"this figure needs {rows} × {columns} axes, got {np.size(axes)}")
    return np.array(axes, object).reshape(rows, columns)


def show(ax: Any, image: Array, name: str, length: int, greatest: float | None = None) -> Any:
    """Draw a field of a series of ``length`` points, and return it for a colour bar.

    ``greatest`` is the top of the colour scale, for a field whose range has no upper end.
    """
    style = STYLES[name]
    start = -0.5
    end = length - 0.5
    ax.set(title=style.title, xlabel="time j", ylabel="time i")
    return ax.imshow(
        image,
        style.colour_map,
        vmin=style.low,
        vmax=greatest if style.high is None else style.high,
        extent=(start, end, end, start),
        interpolation="nearest",
    )


def colour_bar(picture: Any, axes: Any, label: str) -> None:
    """Put a colour bar beside one or more axes."""
    # A bar is as tall as all the axes beside it, so beside many it is shortened.
    shrink = min(0.9, 2 / math.sqrt(np.size(axes)))
    picture.figure.colorbar(picture, ax=axes, label=label, shrink=shrink)


def literal(label: Any) -> str:
    """Return a user's text so that matplotlib does not read it as mathematics."""
    return str(label).replace("$", r"\$")
