"""`gramfield plot`: a few series or windows of each class, above their images."""

from argparse import Namespace
from typing import Any

import gramfield as gf

from .._base.errors import InputError, option
from . import _reading
from ._encode import image_keywords
from ._figures import FigureFile


def run(arguments: Namespace) -> None:
    """Draw the gallery, and print its file's name."""
    _reading.refuse_output_among(arguments.inputs, arguments.output)
    figure = FigureFile(arguments.output, arguments.overwrite)
    options = image_keywords(arguments, "per_class")
    examples = _reading.read_examples(arguments.inputs, arguments)
    channel = _channel_position(arguments.channel, examples.X)
    figure.save(gf.plot.gallery(examples.X, examples.y, channel=channel, **options))
    print(arguments.output)


def _channel_position(channel: int | str, X: Any) -> int:
    if not isinstance(channel, str):
        return channel
    names = getattr(X, "channels", None) or ()
    if channel not in names:
        known = f"the channels are {', '.join(names)}" if names else "pass a position from 0"
        raise InputError(
            f"{option('channel', channel)} names no channel; {known}", option="channel"
        )
    return names.index(channel)
