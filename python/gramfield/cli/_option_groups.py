"""The groups of options that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable

from .._fields.options import DEFAULT, FIELDS
from . import _flags

DEFAULT_ENCODING = "utf-8"


def add_reading(parser: ArgumentParser, has_series: bool = True) -> None:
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
    add("--label", type=_flags.column, default="auto", metavar="COLUMN", help="classes or targets")
    add("--columns", type=_flags.columns, metavar="A,B", help="the channels of a recording")
    if has_series:
        add(
            "--skip-columns",
            type=_flags.columns,
            metavar="A,B",
            help="with one series a row, the columns that are neither samples nor labels",
        )
    else:
        parser.set_defaults(skip_columns=None)

    add = parser.add_argument_group("file layout").add_argument
    add("--delimiter", type=_flags.delimiter, help="default: found from the file")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark, . or ,")
    add("--header", action=BooleanOptionalAction, help="whether the first row is a header")
    add("--skip-rows", type=int, metavar="N", help="the number of lines above the table")
    add("--dayfirst", action=BooleanOptionalAction, help="whether 01/02/2024 is in February")
    add("--encoding", default=DEFAULT_ENCODING, help="default: utf-8")


def add_windows(parser: ArgumentParser, default_hop: str, is_required: bool = False) -> None:
    """Add the options that cut a recording into labelled windows."""
    add = parser.add_argument_group(
        "windows of a recording",
        "A length is a number of samples or, where there is a clock, a duration such as 2s.",
    ).add_argument
    add("--window", type=_flags.span, required=is_required, metavar="LENGTH", help="of a window")
    add(
        "--hop",
        type=_flags.span,
        metavar="LENGTH",
        help=f"from one window to the next (default: {default_hop})",
    )
    add("--rate", type=float, metavar="HZ", help="the samples a second to resample to")
    add_max_gap(add)
    add(
        "--horizon",
        type=_flags.span,
        default=0,
        metavar="LENGTH",
        help="take each window's label this long after its end",
    )
    add("--pure", action="store_true", help="leave out windows within which the label changes")


def add_max_gap(add: Callable[..., object]) -> None:
    """Add `--max-gap` through a group's `add_argument`."""
    add(
        "--max-gap",
        type=_flags.span,
        metavar="LENGTH",
        help="no window spans a longer hole (default: ten usual steps)",
    )


def add_images(parser: ArgumentParser) -> None:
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
        "--size",
        type=_flags.image_size,
        metavar="S",
        help="pixels, or a fraction of the length (default: the length)",
    )
    add(
        "--n-bins",
        "--bins",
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


def add_image_files(parser: ArgumentParser) -> None:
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


def add_model(parser: ArgumentParser, tasks: list[str]) -> None:
    """Add the options that choose what is fitted."""
    add = parser.add_argument_group("model").add_argument
    add("--task", choices=tasks, help="default: regress fractions, and classify other labels")
    add(
        "--model",
        choices=["field", "tiled"],
        default="field",
        help="the field models (the default), or the paper's tiled CNN",
    )
    add_seed(add)


def add_seed(add: Callable[..., object]) -> None:
    """Add `--seed` through a group's `add_argument`."""
    add("--seed", type=int, default=0, help="of the random choices (default: 0)")
