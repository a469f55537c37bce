"""Reading one recording as an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.arrays import is_frame
from .._base.types import Array
from .recordings import load_source, only_signal
from .table import Column


def read_signal(
    path: Any,
    columns: Column | Sequence[Column] | None = None,
    *,
    time: Column | Sequence[Column] | None = "auto",
    id: Column | None = "auto",
    label: Column | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    skip_rows: int | None = None,
    dayfirst: bool | None = None,
) -> Array:
    """Read a table with time down its rows, as `(T,)` for one channel or `(C, T)` for more.

    The rows come in time order if the table has a clock, and gaps are NaN. To keep the times, the
    labels and the channels' names, use `gramfield.windows`.

    Parameters
    ----------
    path : path or frame
        A table. A `.npy` file already has time as its last axis, and is memory-mapped if large.
    columns : str, int, a sequence of them, or None
        The channels, by heading or by position from 0. None takes every column but those that
        hold times, row numbers, ids or labels.
    time : "auto", str, int, a sequence of them, or None
        The clock, which may be a date and a time of day. None keeps the order of the rows.
    id : "auto", str, int or None
        A table with several ids is refused, since it holds several recordings. None reads them
        as one.
    label : str, int or None
        A column of labels to leave out, if its heading does not show what it is.
    delimiter, decimal, header, encoding, skip_rows, dayfirst
        As in `read_series`.

    Examples
    --------
    >>> from pathlib import Path
    >>> from gramfield.datasets import read_signal
    >>> _ = Path("pump.csv").write_text("time,flow,heat\\n0.5,4,21\\n0.0,3,20\\n")
    >>> read_signal("pump.csv").tolist()
    [[3.0, 4.0], [20.0, 21.0]]
    >>> read_signal("pump.csv", "heat").tolist()
    [20.0, 21.0]
    """
    file_options = {
        "delimiter": delimiter,
        "decimal": decimal,
        "header": header,
        "encoding": encoding,
        "skip_rows": skip_rows,
        "dayfirst": dayfirst,
    }
    roles = {"time": time, "id": id, "label": label}
    signal = only_signal(load_source(path, columns, roles, file_options, is_order_enough=True))
    if is_frame(path):
        signal = np.array(signal)  # The caller may write to it.
    return signal[0] if len(signal) == 1 else signal
