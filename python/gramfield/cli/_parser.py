"""The arguments of each command. Nothing slow is imported here, so that help appears at once."""

import argparse
from typing import Any, NoReturn

from .._core import VERSION
from . import _flags
from . import _option_groups as groups

_FIGURE_FORMATS = "a .png, .svg or .pdf file"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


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
    parser.add_argument("--version", action="version", version=f"gramfield {VERSION}")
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
    groups.add_model(parser, ["classify", "regress"])
    groups.add_windows(parser, "half a window")
    groups.add_reading(parser)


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
    groups.add_model(parser, ["classify", "regress", "detect"])
    groups.add_windows(parser, "half a window")
    groups.add_reading(parser)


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
    add("--window", type=_flags.span, metavar="LENGTH", help="default: as in training")
    add("--hop", type=_flags.span, metavar="LENGTH", help="default: as in training")
    groups.add_max_gap(add)
    groups.add_reading(parser)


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
    normal.add_argument(
        "--normal",
        action="append",
        metavar="FILE",
        help="a recording of normal behaviour; may be repeated (default: the rest of FILE)",
    )
    normal.add_argument("--model", help="a detector that fit --task detect wrote")
    add("--top", type=int, metavar="K", help="list the K oddest stretches (default: the alarms)")
    add("--json", action="store_true", help="print JSON")
    add("--figure", help=f"draw the signal, its score and its events, in {_FIGURE_FORMATS}")
    groups.add_max_gap(add)
    groups.add_seed(add)
    groups.add_reading(parser, has_series=False)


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
    groups.add_images(parser)
    groups.add_image_files(parser)
    groups.add_windows(parser, "1")
    groups.add_reading(parser)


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
    groups.add_images(parser)
    groups.add_image_files(parser)
    groups.add_windows(parser, "1", is_required=True)
    groups.add_reading(parser, has_series=False)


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
    add("--channel", type=_flags.column, default=0, help="a name or a position (default: 0)")
    groups.add_images(parser)
    groups.add_windows(parser, "half a window")
    groups.add_reading(parser)
