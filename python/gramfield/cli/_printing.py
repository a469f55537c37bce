"""Writing results and notes."""

import csv
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._base.types import Array

#: Seconds since 1970 are larger than this, and need a sixteenth digit for their microseconds.
_EPOCH_SECONDS = 1e9


def note(text: str) -> None:
    """Tell the user something that is not a result."""
    print(text, file=sys.stderr, flush=True)


def print_rows(rows: Iterable[Iterable[Any]]) -> None:
    """Print CSV rows at once, since a program may be waiting at the other end of a pipe."""
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
    sys.stdout.flush()


def plain_times(times: Array) -> list[Any]:
    """Return times as JSON can hold them: dates as text, and durations as seconds."""
    if times.dtype.kind == "M":
        with_fractions = times.astype(np.promote_types(times.dtype, "datetime64[us]"))
        texts = np.datetime_as_string(with_fractions).tolist()
        return [text.replace("T", " ").rstrip("0").removesuffix(".") for text in texts]
    if times.dtype.kind == "m":
        times = times / np.timedelta64(1, "s")
    if times.dtype.kind == "f":
        # A resampled clock has rounding in its last digits, as in 0.30000000000000004.
        digits = 16 if times.max(initial=0) > _EPOCH_SECONDS else 15
        return [float(f"{time:.{digits}g}") for time in times.tolist()]
    return times.tolist()
