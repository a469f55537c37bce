"""The arguments of each command. Nothing slow is imported here, so that help appears at once."""

import argparse
from typing import Any, NoReturn

from .._core import VERSION


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _column(text: str) -> int | str | None:
    return (
        int(text)
        if text.removeprefix("-").isdecimal()
        else None
        if text.lower() == "none"
        else text
    )


def _columns(text: str) -> list[int | str | None]:
    return [] if text.lower() == "none" else [_column(name.strip()) for name in text.split(",")]


def _size(text: str) -> int | float:
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a number of pixels or a fraction"
        ) from None


def _pair(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a pair LOW,HIGH") from None
    return low, high


def _scaling(text: str) -> str | tuple[float, float]:
    return text if text in ("reduced", "series") else _pair(text)


def _add_reading(
    parser: argparse.ArgumentParser, series: bool = True, signal: bool = False
) -> None:
    add = parser.add_argument_group("reading a table").add_argument
    if series:
        add(
            "--label",
            type=_column,
            default="auto",
            metavar="COLUMN",
            help="heading or position of the labels, or none",
        )
        add(
            "--skip-columns",
            type=_columns,
            metavar="A,B",
            help="columns that are neither samples nor labels, or none",
        )
    if signal:
        add(
            "--columns",
            type=_columns,
            metavar="A,B",
            help="a signal's channels, by heading or position",
        )
    add(
        "--delimiter",
        type=lambda text: "\t" if text == r"\t" else text,
        help="default: found from the file",
    )
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is a header")
    add("--encoding", default="utf-8", help="default: utf-8")


def _add_images(parser: argparse.ArgumentParser, writes: bool = True) -> None:
    add = parser.add_argument_group("images").add_argument
    add(
        "--fields",
        type=lambda text: text.lower().split(","),
        default=["gasf", "mtf"],
        metavar="A,B",
        help="of gasf, gadf, mtf, recurrence (default: gasf,mtf)",
    )
    add(
        "--image-size",
        "--size",
        type=_size,
        metavar="S",
        help="pixels, or a fraction (default: the length)",
    )
    add("--n-bins", "--bins", type=int, default=8, metavar="Q", help="of the MTF (default: 8)")
    add(
        "--strategy",
        choices=["quantile", "uniform", "normal"],
        default="quantile",
        help="of the bins",
    )
    add(
        "--sample-range",
        type=_pair,
        default=(-1, 1),
        metavar="LOW,HIGH",
        help="as in --sample-range=-1,1 (default)",
    )
    add(
        "--scaling",
        type=_scaling,
        default="reduced",
        help="reduced (default), series, or fixed limits as in --scaling=-2,2",
    )
    add("--threshold", type=float, help="of the recurrence plot (default: distances)")
    if writes:
        add("--dtype", choices=["float64", "float32", "uint8"], help="of a .npy file")
        add(
            "--cmap",
            help="a matplotlib colour map for PNGs (default: grey, or RGB for three fields)",
        )
        add(
            "--missing",
            choices=["raise", "interpolate", "hold"],
            default="raise",
            help="gaps: interpolate in series, hold in a signal",
        )


def _add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        choices=["field", "tiled"],
        help="FieldClassifier (default) or the paper's tiled CNN",
    )
    parser.add_argument("--seed", type=int, default=0, help="default: 0")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of the whole command line."""
    style: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = _Parser(
        prog="gramfield",
        description="Turn time series into images, and classify them.",
        epilog="examples:\n  gramfield evaluate\n  gramfield encode Coffee_TRAIN.tsv pictures "
        "--image-size 224\n  gramfield fit --help",
        **style,
    )
    parser.add_argument("--version", action="version", version=f"gramfield {VERSION}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, *examples: str, writes: bool = True
    ) -> argparse.ArgumentParser:
        epilog = "examples:\n" + "\n".join(f"  {example}" for example in examples)
        added = commands.add_parser(name, help=summary, description=summary, epilog=epilog, **style)
        added.add_argument(
            "--n-jobs", type=int, metavar="N", help="the most threads (default: all cores)"
        )
        if writes:
            added.add_argument(
                "--overwrite", action="store_true", help="replace the output if it exists"
            )
        return added

    evaluate = command(
        "evaluate",
        "fit a classifier and print its test error",
        "gramfield evaluate                       # generated data, and a figure",
        "gramfield evaluate ECG200 --model tiled  # a folder, or a name to download",
        "gramfield evaluate tracks.csv --json     # one file is cross-validated",
    )
    evaluate.add_argument(
        "dataset",
        nargs="?",
        metavar="DATASET",
        help="a folder, an archive name, or a file of series or tracks",
    )
    evaluate.add_argument("--json", action="store_true", help="print the result as JSON")
    evaluate.add_argument("--figure", help="where to draw a few series beside their images")
    evaluate.add_argument(
        "--repeats",
        type=int,
        default=1,
        metavar="N",
        help="rounds of 5-fold validation, for one file",
    )
    _add_model(evaluate)
    _add_reading(evaluate)

    encode = command(
        "encode",
        "write the images of series, or of a signal's windows",
        "gramfield encode Coffee_TRAIN.tsv images.npy --image-size 64",
        "gramfield encode Coffee_TRAIN.tsv pictures --fields gasf,gadf,mtf --image-size 224",
        "gramfield encode ecg.csv beats.npy --window 720 --hop 180 --image-size 64",
    )
    encode.add_argument(
        "input", metavar="INPUT", help="one series a row or, with --window, a signal"
    )
    stream = command(
        "stream",
        "write the images of a signal's windows as its samples arrive",
        "gramfield stream ecg.csv frames.npy --window 360 --hop 90 --image-size 64",
        "sensor | gramfield stream pictures --window 256 --hop 32",
    )
    stream.add_argument(
        "input",
        nargs="?",
        default="-",
        metavar="INPUT",
        help="one sample a row (default: standard input)",
    )
    for writer in (encode, stream):
        writer.add_argument("output", metavar="OUTPUT", help="a .npy file, or a folder for PNGs")
        writer.add_argument(
            "--window", type=int, required=writer is stream, metavar="N", help="samples in a window"
        )
        writer.add_argument(
            "--hop", type=int, default=1, metavar="N", help="samples between windows (default: 1)"
        )
        _add_images(writer)
        _add_reading(writer, series=writer is encode, signal=True)

    fit = command(
        "fit",
        "fit a classifier and save it",
        "gramfield fit BasicMotions_TRAIN.ts motions.gramfield",
    )
    fit.add_argument("input", metavar="TRAIN", help="a file of labelled series or tracks")
    fit.add_argument("output", metavar="MODEL", help="the file to write")
    _add_model(fit)
    _add_reading(fit)

    predict = command(
        "predict",
        "print one label for each series",
        "gramfield predict motions.gramfield BasicMotions_TEST.ts",
        writes=False,
    )
    predict.add_argument("saved", metavar="MODEL", help="a file that fit wrote")
    predict.add_argument("input", metavar="INPUT", help="a file of series or tracks")
    predict.add_argument(
        "--proba", action="store_true", help="print a CSV table with each class's probability"
    )
    _add_reading(predict)

    plot = command(
        "plot",
        "draw each class's first series above their images",
        "gramfield plot Coffee_TRAIN.tsv coffee.png --per-class 2",
    )
    plot.add_argument("input", metavar="INPUT", help="one series a row")
    plot.add_argument("output", metavar="FIGURE", help="a .png, .svg or .pdf file")
    plot.add_argument("--per-class", type=int, default=1, metavar="N", help="default: 1")
    plot.add_argument("--channel", type=int, default=0, help="default: 0")
    _add_images(plot, writes=False)
    _add_reading(plot)
    return parser
