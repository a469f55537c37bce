"""Labels that come as a table of intervals."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base.arrays import is_frame
from .._base.types import Array


class Intervals(NamedTuple):
    """Spans of time, each with its label and perhaps the id of its recording."""

    source: str
    start: Array
    end: Array
    labels: Array | None
    ids: Array | None

    def find(self, times: Array, id: Any = None) -> Array:
        """Return the number of the interval that holds each time, or -1."""
        found = np.full(len(times), -1)
        for row in np.argsort(self.start, kind="stable"):
            if self.ids is None or self.ids[row] == id:
                found[(times >= self.start[row]) & (times <= self.end[row])] = row
        return found


def is_intervals(value: Any) -> bool:
    """Return whether labels are given as a table."""
    is_file = isinstance(value, str) and Path(value).is_file()
    return is_file or is_frame(value) or isinstance(value, os.PathLike)


def read_intervals(source: Any, dayfirst: bool | None = None) -> Intervals:
    """Read a frame with the columns start, end, and perhaps label and id."""
    names = ("start", "end", "label", "id")
    return Intervals(
        "the intervals", *(np.asarray(source[n]) if n in source else None for n in names)
    )
