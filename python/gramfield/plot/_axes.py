"""What the figures share."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np

from .._base.types import Array

#: For each field: its title, what a pixel means, its colour map, and its range.
STYLES = {
    "gasf": ("GASF", "cos(φᵢ + φⱼ)", "RdBu_r", (-1, 1)),
    "gadf": ("GADF", "sin(φᵢ − φⱼ)", "RdBu_r", (-1, 1)),
    "mtf": ("MTF", "transition probability", "viridis", (0, 1)),
    "recurrence": ("Recurrence", "distance", "magma", (0, None)),
}


def grid(
    axes: Any,
    rows: int,
    columns: int,
    size: tuple[float, float] = (4.0, 3.4),
    polar: int | None = None,
) -> Array:
    """Return the caller's axes as (rows, columns), or those of a new figure."""
    if axes is not None:
        if np.size(axes) != rows * columns:
            raise ValueError(f"this figure needs {rows} × {columns} axes, got {np.size(axes)}")
        return np.reshape(np.array(axes, object), (rows, columns))
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    made = [
        figure.add_subplot(rows, columns, k + 1, polar=k == polar) for k in range(rows * columns)
    ]
    return np.array(made, object).reshape(rows, columns)


def show(ax: Any, image: Array, name: str, length: int, greatest: float | None = None) -> Any:
    """Draw a field of a series of ``length`` points, and return it for a colour bar."""
    title, _, colours, (low, high) = STYLES[name]
    edges = (-0.5, length - 0.5)
    ax.set(title=title, xlabel="time j", ylabel="time i")
    return ax.imshow(
        image,
        colours,
        vmin=low,
        vmax=high or greatest,
        extent=(*edges, *edges[::-1]),
        interpolation="nearest",
    )


def colour_bar(picture: Any, axes: Any, label: str) -> None:
    """Put a colour bar beside one or more axes."""
    shrink = min(0.9, 2 / math.sqrt(np.size(axes)))
    picture.figure.colorbar(picture, ax=axes, label=label, shrink=shrink)


def literal(label: Any) -> str:
    """Return a user's text so that matplotlib does not read it as mathematics."""
    return str(label).replace("$", r"\$")
