"""The arguments of each command. Nothing slow is imported here, so that help appears at once."""

import argparse
import glob
import os
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from .. import __version__
from .._fields.options import DEFAULT, FIELDS
from . import _flags

DEFAULT_ENCODING = "utf-8"

_FIGURE_FORMATS = "a .png, .svg or .pdf file"
_MODELS = ("field", "tiled")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """Return a command line's arguments, with any wildcards in its inputs expanded."""
    parser = make_parser()
    arguments = parser.parse_args(argv)
    tests_a_predictor = arguments.command == "evaluate" and arguments.task != "detect"
    if tests_a_predictor and arguments.model not in _MODELS:
        parser.error("--model is field or tiled, or a saved detector with --task detect")
    for name in ("inputs", "normal"):
        if patterns := getattr(arguments, name, None):
            setattr(arguments, name, [path for pattern in patterns for path in _expand(pattern)])
    if hasattr(arguments, "input"):
        first, *others = _expand(arguments.input)
        if others:
            count = 1 + len(others)
            parser.error(f"{arguments.command} reads one file, but {count} match {arguments.input}")
        arguments.input = first
    return arguments


def _expand(pattern: str) -> list[str]:
    """Return the files that a pattern matches, since the shells of Windows pass it on as it is."""
    if os.path.lexists(pattern):
        return [pattern]
    return sorted(glob.glob(pattern, recursive=True)) or [pattern]  # noqa: PTH207


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line."""
    parser = _Parser(
        prog="gramfield",
        description="Turn time series into images, models and alarms.",
        epilog=_examples(
            "gramfield evaluate",
            "gramfield evaluate runs/*.csv --window 2s",
            "gramfield detect pump.csv --top 3",
            "gramfield fit --help",
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"gramfield {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _add_evaluate(commands)
    _add_fit(commands)
    _add_predict(commands)
    _add_detect(commands)
    _add_encode(commands)
    _add_stream(commands)
    _add_plot(commands)
    return parser


def _examples(*lines: str) -> str:
    return "examples:\n" + "\n".join(f"  {line}" for line in lines)


def _add_command(
    commands: Any, name: str, summary: str, *examples: str, writes: bool = True
) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=_examples(*examples),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--n-jobs", type=int, metavar="N", help="the most threads (default: all)")
    if writes:
        parser.add_argument("--overwrite", action="store_true", help="replace an existing output")
    return parser


def _add_evaluate(commands: Any) -> None:
    parser = _add_command(
        commands,
        "evaluate",
        "measure a model's error on data that it has not seen",
        "gramfield evaluate                         # generated data, and a figure",
        "gramfield evaluate runs/*.csv --window 2s  # files are cross-validated",
        "gramfield evaluate ECG200 --model tiled    # a folder, or a name to download",
        "gramfield evaluate cpu.csv --task detect --label incidents.csv",
    )
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        metavar="FILE",
        help="recordings, series or tracks; or a data set's folder, or its name in the archive",
    )
    add("--json", action="store_true", help="print the result as JSON")
    add(
        "--figure",
        help=f"draw the confusion matrix, or predictions against targets, in {_FIGURE_FORMATS}",
    )
    add("--repeats", type=int, metavar="N", help="rounds of validation, for series")
    _add_model(parser, takes_saved_detector=True)
    add = parser.add_argument_group("with --task detect").add_argument
    _add_normal(add, "the first half of FILE")
    add("--threshold", type=float, metavar="SCORE", help="that raises an alarm (default: 1)")
    _add_windows(parser, "half a window")
    _add_reading(parser)


def _add_fit(commands: Any) -> None:
    parser = _add_command(
        commands,
        "fit",
        "fit a classifier, a regressor or a detector, and save it",
        "gramfield fit BasicMotions_TRAIN.ts motions.gramfield",
        "gramfield fit runs/*.csv pump.gramfield --window 2s --label fault",
        "gramfield fit healthy.csv alarm.gramfield --task detect",
    )
    parser.add_argument("inputs", nargs="+", metavar="FILE", help="recordings, series or tracks")
    parser.add_argument("output", metavar="MODEL", help="the file to write")
    _add_model(parser)
    _add_windows(parser, "half a window")
    _add_reading(parser)


def _add_predict(commands: Any) -> None:
    parser = _add_command(
        commands,
        "predict",
        "print a model's result for each series, or for each window of a recording",
        "gramfield predict motions.gramfield BasicMotions_TEST.ts",
        "gramfield predict pump.gramfield today.csv --proba",
        "sensor | gramfield predict pump.gramfield - --hop 1s",
        writes=False,
    )
    add = parser.add_argument
    add("saved", metavar="MODEL", help="a file that fit wrote")
    add("input", metavar="FILE", help="a recording, series or tracks; - reads a live pipe")
    add("--proba", action="store_true", help="print a CSV table with each class's probability")
    add = parser.add_argument_group("windows of a recording").add_argument
    add("--window", type=_flags.number_or_text, metavar="LENGTH", help="default: as in training")
    add("--hop", type=_flags.number_or_text, metavar="LENGTH", help="default: as in training")
    _add_max_gap(add)
    _add_reading(parser)


def _add_detect(commands: Any) -> None:
    parser = _add_command(
        commands,
        "detect",
        "list the anomalies in a recording, or raise alarms from a pipe",
        "gramfield detect taxi.csv --top 5 --figure taxi.png",
        "gramfield detect today.csv --normal healthy.csv",
        "sensor | gramfield detect - --model alarm.gramfield",
    )
    add = parser.add_argument
    add("input", metavar="FILE", help="a recording; - reads a live pipe")
    normal = parser.add_mutually_exclusive_group()
    _add_normal(normal.add_argument, "the rest of FILE")
    normal.add_argument("--model", help="a detector that fit --task detect wrote")
    add(
        "--threshold",
        type=float,
        default=1.0,
        metavar="SCORE",
        help="that raises an alarm (default: 1)",
    )
    add("--top", type=int, metavar="K", help="list the K oddest stretches (default: the alarms)")
    add("--json", action="store_true", help="print JSON")
    add("--figure", help=f"draw the signal, its score and its events, in {_FIGURE_FORMATS}")
    _add_max_gap(add)
    _add_seed(add)
    _add_reading(parser)


def _add_encode(commands: Any) -> None:
    parser = _add_command(
        commands,
        "encode",
        "write the images of series, or of a recording's windows",
        "gramfield encode Coffee_TRAIN.tsv images.npy --image-size 64",
        "gramfield encode runs/*.csv pictures --window 2s --hop 1s --image-size 224",
    )
    parser.add_argument(
        "inputs", nargs="+", metavar="FILE", help="series or, with --window, recordings"
    )
    parser.add_argument("output", metavar="OUTPUT", help="a .npy file, or a folder for PNGs")
    _add_images(parser)
    _add_image_files(parser)
    _add_windows(parser, "1")
    _add_reading(parser)


def _add_stream(commands: Any) -> None:
    parser = _add_command(
        commands,
        "stream",
        "write the images of a signal's windows as its samples arrive",
        "gramfield stream ecg.csv frames.npy --window 360 --hop 90 --image-size 64",
        "sensor | gramfield stream pictures --window 256 --hop 32",
    )
    add = parser.add_argument
    add("input", nargs="?", default="-", metavar="FILE", help="a recording (default: a live pipe)")
    add("output", metavar="OUTPUT", help="a .npy file, or a folder for PNGs")
    _add_images(parser)
    _add_image_files(parser)
    _add_windows(parser, "1", is_required=True)
    _add_reading(parser)


def _add_plot(commands: Any) -> None:
    parser = _add_command(
        commands,
        "plot",
        "draw each class's first series, or windows, above their images",
        "gramfield plot Coffee_TRAIN.tsv coffee.png --per-class 2",
        "gramfield plot run1.csv run1.png --window 2s --channel flow",
    )
    add = parser.add_argument
    add("inputs", nargs="+", metavar="FILE", help="series or, with --window, recordings")
    add("output", metavar="FIGURE", help=_FIGURE_FORMATS)
    add("--per-class", type=int, default=1, metavar="N", help="default: 1")
    _add_images(parser)
    _add_windows(parser, "half a window")
    _add_reading(parser, draws_channel=True)


def _add_reading(parser: argparse.ArgumentParser, draws_channel: bool = False) -> None:
    """Add the options that say what a table's columns are, and how its file is laid out."""
    add = parser.add_argument_group(
        "columns",
        "A column is a heading or a position from 0, and none means that there is no such column.",
    ).add_argument
    add("--time", type=_flags.key_columns, default="auto", metavar="COLUMN", help="the clock")
    add(
        "--id",
        type=_flags.key_columns,
        default="auto",
        metavar="COLUMN",
        help="the run or subject that a row belongs to",
    )
    add(
        "--label",
        type=_flags.column,
        default="auto",
        metavar="COLUMN",
        help="classes or targets; for a recording, also a file of intervals: start, end, label",
    )
    sensors = "the column that names each row's sensor"
    if draws_channel:
        add("--channel", type=_flags.column, help=f"the channel to draw (default: 0), or {sensors}")
    else:
        add("--channel", type=_flags.key_columns, metavar="COLUMN", help=sensors)
    add("--columns", type=_flags.columns, metavar="A,B", help="the channels of a recording")
    add("--skip-columns", type=_flags.columns, metavar="A,B", help="the columns to leave out")

    add = parser.add_argument_group("file layout").add_argument
    add("--delimiter", type=_flags.delimiter, help="default: found from the file")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is a header")
    add("--skip-rows", type=int, metavar="N", help="the number of lines above the table")
    add(
        "--dayfirst",
        action=argparse.BooleanOptionalAction,
        help="whether 01/02/2024 is in February",
    )
    add("--encoding", default=DEFAULT_ENCODING, help="default: utf-8")
    add(
        "--na-values",
        type=_flags.words,
        action="extend",
        metavar="A,B",
        help="more words for a gap",
    )
    add("--sheet", type=_flags.number_or_text, help="of a workbook: a name, or a position from 0")


def _add_windows(
    parser: argparse.ArgumentParser, default_hop: str, is_required: bool = False
) -> None:
    """Add the options that cut a recording into labelled windows."""
    add = parser.add_argument_group(
        "windows of a recording",
        "A length is a number of samples or, where there is a clock, a duration such as 2s.",
    ).add_argument
    add(
        "--window",
        type=_flags.number_or_text,
        required=is_required,
        metavar="LENGTH",
        help="of a window",
    )
    add(
        "--hop",
        type=_flags.number_or_text,
        metavar="LENGTH",
        help=f"from one window to the next (default: {default_hop})",
    )
    add("--rate", type=float, metavar="HZ", help="the samples a second to resample to")
    _add_max_gap(add)
    add(
        "--horizon",
        type=_flags.number_or_text,
        default=0,
        metavar="LENGTH",
        help="take each window's label this long after its end",
    )
    add(
        "--label-by",
        choices=["last", "majority", "any"],
        default="last",
        help="a window's label: its last row's (the default), most rows', or the rarest it holds",
    )
    add("--pure", action="store_true", help="leave out windows within which the label changes")


def _add_max_gap(add: Callable[..., object]) -> None:
    """Add `--max-gap` through a group's `add_argument`."""
    add(
        "--max-gap",
        type=_flags.number_or_text,
        metavar="LENGTH",
        help="no window spans a longer hole (default: ten usual steps)",
    )


def _add_images(parser: argparse.ArgumentParser) -> None:
    """Add the options that say what to draw."""
    add = parser.add_argument_group("images").add_argument
    add(
        "--fields",
        type=_flags.fields,
        default=DEFAULT.fields,
        metavar="A,B",
        help=f"of {', '.join(FIELDS)} (default: {','.join(DEFAULT.fields)})",
    )
    add(
        "--image-size",
        type=_flags.image_size,
        metavar="S",
        help="pixels, or a fraction of the length (default: the length)",
    )
    add(
        "--n-bins",
        type=int,
        default=DEFAULT.n_bins,
        metavar="Q",
        help="of the MTF (default: %(default)s)",
    )
    add(
        "--strategy",
        choices=["quantile", "uniform", "normal"],
        default=DEFAULT.strategy,
        help="of the bins (default: %(default)s)",
    )
    add(
        "--sample-range",
        type=_flags.pair,
        default=DEFAULT.sample_range,
        metavar="LOW,HIGH",
        help="of the Gramian fields, as in --sample-range=-1,1 (the default)",
    )
    add(
        "--scaling",
        type=_flags.scaling,
        default=DEFAULT.scaling,
        help="reduced, series, or fixed limits as in --scaling=-2,2 (default: %(default)s)",
    )
    add("--threshold", type=float, help="of the recurrence plot (default: keep the distances)")


def _add_image_files(parser: argparse.ArgumentParser) -> None:
    """Add the options of the commands that write images."""
    add = parser.add_argument_group("image files").add_argument
    add("--dtype", choices=["float64", "float32", "uint8"], help="of a .npy file")
    add("--cmap", help="a matplotlib colour map for PNGs (default: RGB for three fields, or grey)")
    add(
        "--missing",
        choices=["raise", "interpolate", "hold"],
        default="raise",
        help="refuse gaps (the default), fill them linearly, or hold a recording's last value",
    )


def _add_model(parser: argparse.ArgumentParser, takes_saved_detector: bool = False) -> None:
    """Add the options that choose what is fitted."""
    add = parser.add_argument_group("model").add_argument
    add(
        "--task",
        choices=["classify", "regress", "detect"],
        help="default: regress fractions, and classify other labels",
    )
    kinds = "field (the default), or tiled for the paper's CNN"
    if takes_saved_detector:
        add("--model", default="field", help=f"{kinds}; with --task detect, a saved detector")
    else:
        add("--model", choices=_MODELS, default="field", help=kinds)
    add(
        "--views",
        type=_flags.views,
        metavar="A,B",
        help="what a field model reads, of fields, spectrum and linear (default: auto)",
    )
    add(
        "--channels",
        choices=["auto", "all"],
        help="whether a field model may leave channels out (default: auto); see also --columns",
    )
    _add_seed(add)


def _add_normal(add: Callable[..., object], default: str) -> None:
    """Add `--normal` through a group's `add_argument`."""
    add(
        "--normal",
        action="append",
        metavar="FILE",
        help=f"a recording of normal behaviour; may be repeated (default: {default})",
    )


def _add_seed(add: Callable[..., object]) -> None:
    """Add `--seed` through a group's `add_argument`."""
    add("--seed", type=int, default=0, help="of the random choices (default: 0)")
