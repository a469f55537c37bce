"""`gramfield encode`: the images of series, or of a recording's windows, to disk."""

from argparse import Namespace
from typing import Any

from .._base.errors import InputError, option
from .._fields.options import ImageOptions
from .._io.export import export
from .._io.formats import images_output, is_npy
from .._signals.gaps import hold_gaps
from . import _reading
from ._dead_sensors import without_dead_windows

_IMAGE_OPTIONS = (
    "fields",
    "image_size",
    "n_bins",
    "strategy",
    "sample_range",
    "scaling",
    "threshold",
)


def image_keywords(arguments: Namespace, *others: str) -> dict[str, Any]:
    """Return the options of `encode`, and some others. A mistake shows before any file is read."""
    options = _reading.pick(arguments, *_IMAGE_OPTIONS)
    ImageOptions(**options)
    return options | _reading.pick(arguments, "n_jobs", *others)


def run(arguments: Namespace) -> None:
    """Export, and print the output's name."""
    _reading.refuse_output_among(arguments.inputs, arguments.output)
    # A path that cannot be written is refused before the input is read.
    images_output(arguments.output, arguments.overwrite)
    options = image_keywords(arguments, "missing", "dtype", "cmap", "overwrite")
    if arguments.window is None:
        _export_series(arguments, options)
    else:
        _export_windows(arguments, options)
    print(arguments.output)


def _export_series(arguments: Namespace, options: dict[str, Any]) -> None:
    if arguments.missing == "hold":
        raise InputError(
            f"{option('missing', 'hold')} is for a recording; for series, pass "
            f"{option('missing', 'interpolate')}",
            option="missing",
        )
    examples = _reading.read_examples(arguments.inputs, arguments)
    labels = None if is_npy(arguments.output) else examples.y
    export(examples.X, arguments.output, labels, **options)


def _export_windows(arguments: Namespace, options: dict[str, Any]) -> None:
    if arguments.hop is None:
        arguments.hop = 1
    uses_labels = not is_npy(arguments.output) or arguments.pure or arguments.horizon != 0
    changes = {} if uses_labels else _reading.unused_labels(arguments)
    recordings = _reading.read_recordings(arguments.inputs, arguments, **changes)

    is_cut_plainly = arguments.rate is None and arguments.max_gap is None
    if is_cut_plainly and not uses_labels and arguments.missing != "interpolate":
        # The fields then slide along the signal, which is faster than drawing each window anew.
        export(recordings, arguments.output, window=arguments.window, hop=arguments.hop, **options)
        return
    if arguments.missing == "hold":
        recordings = [each._replace(values=hold_gaps(each.values)) for each in recordings]
        options["missing"] = "raise"
    cut = _reading.cut_windows(recordings, arguments)
    if arguments.missing == "interpolate":
        cut = without_dead_windows(cut)
    export(cut, arguments.output, **options)
