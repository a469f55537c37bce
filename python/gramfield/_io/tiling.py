"""How the channels and fields of one example are laid out in one picture."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base import checks
from .._base.errors import require_extra
from .._base.types import Array

#: Three fields are the red, green and blue of one tile.
_COLOURS = 3


class Tile(NamedTuple):
    """One square of a picture."""

    channel: int
    #: The name of its field, or the names of three joined by "+".
    field: str
    left: int
    top: int
    side: int


class Tiling:
    """Lays each example's planes out in a grid, as near to a square as whole channels allow."""

    def __init__(self, fields: Sequence[str], cmap: Any) -> None:
        self._palette = None if cmap is None else _palette(cmap)
        self._is_rgb = len(fields) == _COLOURS and cmap is None
        self._n_fields = len(fields)
        self._tile_fields = ["+".join(fields)] if self._is_rgb else list(fields)

    def tiles(self, planes: int, side: int) -> list[Tile]:
        """Return the tiles of an example of the shape `(planes, side, side)`, row by row."""
        columns = self._columns(planes)
        tiles: list[Tile] = []
        for channel in range(planes // self._n_fields):
            for field in self._tile_fields:
                row, column = divmod(len(tiles), columns)
                tiles.append(Tile(channel, field, column * side, row * side, side))
        return tiles

    def compress(self, images: Array, threads: int | None) -> list[bytes]:
        """Return a PNG file for each of the uint8 `images`, `(N, planes, side, side)`."""
        columns = self._columns(images.shape[1])
        return _core.compress_pngs(images, columns, self._is_rgb, self._palette, threads)

    def _columns(self, planes: int) -> int:
        channels = planes // self._n_fields
        tiles_per_channel = len(self._tile_fields)
        channels_per_row = math.ceil(math.sqrt(channels / tiles_per_channel))
        return channels_per_row * tiles_per_channel


def _palette(cmap: Any) -> bytes:
    """Return the red, green and blue of a colour map at each of the 256 levels of a pixel."""
    colormaps = require_extra("matplotlib", "plot", "a colour map").colormaps
    if not (isinstance(cmap, str) and cmap in colormaps):
        raise checks.refusal(
            "cmap", f"must name a matplotlib colour map, such as 'viridis', got {cmap!r}"
        )
    return colormaps[cmap](np.linspace(0, 1, 256), bytes=True)[:, :_COLOURS].tobytes()
