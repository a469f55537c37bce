"""What the commands put out: notes, tables, reports and figures."""

import csv
import io
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import gramfield as gf

from .._base.errors import InputError
from .._base.types import Array
from .._io.outputs import FileOutput
from .._io.spreadsheet import spreadsheet_text

#: Seconds since 1970 are larger than this, and need a sixteenth digit for their microseconds.
_EPOCH_SECONDS = 1e9

_DOTS_PER_INCH = 110


def note(text: str) -> None:
    """Tell the user something that is not a result."""
    print(text, file=sys.stderr, flush=True)


def print_rows(rows: Iterable[Iterable[Any]]) -> None:
    """Print CSV rows at once, since a program may be waiting at the other end of a pipe."""
    sys.stdout.write("".join(f"{_csv_row(row)}\n" for row in rows))
    sys.stdout.flush()


def _csv_row(cells: Iterable[Any]) -> str:
    """Return cells as they stand in a CSV file, marked where a spreadsheet would run them."""
    text = io.StringIO()
    # The writer quotes a line break only if its own ending has that character.
    csv.writer(text, lineterminator="\r\n").writerow(map(spreadsheet_text, cells))
    return text.getvalue().removesuffix("\r\n")


def quoted(text: Any) -> str:
    """Return a user's text for a line of a report. It can neither end the line nor be a formula."""
    return _csv_row([_on_one_line(str(text))])


def _on_one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def print_report(report: dict[str, Any], as_json: bool) -> None:
    """Print a report as JSON, or one entry a line. The keys of its `recall` are users' labels."""
    if as_json:
        print(json.dumps(report))
        return
    lines: dict[str, Any] = {}
    for key, value in report.items():
        if key == "recall":
            lines |= {f"recall of {quoted(label)}": share for label, share in value.items()}
        else:
            lines[key.replace("_", " ")] = value
    width = max(map(len, lines)) + 2
    for name, value in lines.items():
        print(f"{name + ':':{width}}{_on_one_line(_rounded(value))}")


def _rounded(value: Any) -> str:
    """Return three decimals, or four digits where that would hide a small number."""
    if not isinstance(value, float):
        return str(value)
    is_tiny = 0 < abs(value) < 0.001
    return f"{value:.4g}" if is_tiny else f"{value:.3f}"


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
