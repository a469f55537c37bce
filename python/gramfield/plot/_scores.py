"""How a model's predictions compare with the truth, as `gramfield evaluate` draws it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.types import Array
from ._axes import colour_bar, grid, literal

#: With more classes than these, the counts and then the names would overlap.
_MOST_COUNTED = 15
_MOST_NAMED = 60
_LONGEST_NAME = 24


def confusion_matrix(truth: Array, predicted: Array, classes: Sequence[Any]) -> Any:
    """Draw what each class was taken for. Labels are given as positions among `classes`."""
    size = len(classes)
    counts = np.bincount(truth * size + predicted, minlength=size * size).reshape(size, size)
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))

    inches = float(np.clip(0.45 * size, 4, 11))
    ax = grid(None, 1, 1, (inches + 1.4, inches + 0.4))[0, 0]
    picture = ax.imshow(shares, "Blues", vmin=0, vmax=1, interpolation="nearest")
    colour_bar(picture, ax, "share of the true class")
    error = np.mean(truth != predicted)
    ax.set(xlabel="predicted", ylabel="true", title=f"Held-out error {error:.3f}")
    if size <= _MOST_NAMED:
        names = [literal(_shortened(str(label))) for label in classes]
        is_long = max(map(len, names)) > 3
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_long else {}
        ax.set_xticks(range(size), names, **slant)
        ax.set_yticks(range(size), names)
    if size <= _MOST_COUNTED:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
    return ax


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def predictions_against_targets(targets: Array, predicted: Array) -> Any:
    """Draw one point an example, and the diagonal on which a perfect model would lie."""
    ax = grid(None, 1, 1, (5.2, 5.0))[0, 0]
    opacity = float(np.clip(300 / len(targets), 0.1, 0.8))
    ax.scatter(targets, predicted, s=14, alpha=opacity, linewidths=0, rasterized=True)
    ends = [min(targets.min(), predicted.min()), max(targets.max(), predicted.max())]
    ax.plot(ends, ends, color="0.3", linewidth=1, linestyle="--", label="perfect")
    ax.legend(loc="upper left")
    rmse = np.sqrt(np.mean(np.square(predicted - targets)))
    ax.set(xlabel="target", ylabel="predicted", title=f"Held-out RMSE {rmse:.4g}")
    return ax
