"""From rows of numbers to series, without the missing values that pad their ends."""

import numpy as np

from .._base.batch import padding
from .._base.memory import require_memory
from .._base.types import Array

Series = Array | list[Array]


def assemble(
    source: str, numbers: Array, counts: Array, channels: int = 1, padded: bool = True
) -> Series:
    """Cut `numbers`, in runs of `counts`, into an array of series, or a list if lengths differ.

    Each series has `channels` runs. With `padded`, a tail of NaN is not part of its series.
    """
    if (counts == counts[0]).all():
        block = numbers.reshape(-1, channels, counts[0])
        if not (padded and is_padded(block)):
            return block if channels > 1 else block[:, 0]
        return without_padding(list(block))
    lengths = counts.reshape(-1, channels).max(axis=1)
    require_memory(
        8 * channels * int(lengths.sum()), source, "its channels differ greatly in length"
    )
    runs = np.split(numbers, np.cumsum(counts)[:-1])
    series = [stack(runs[start : start + channels]) for start in range(0, len(runs), channels)]
    return without_padding(series) if padded else as_series(series)


def is_padded(block: Array) -> bool:
    """Return whether any of (series, channels, time) ends with NaN in every channel."""
    return block.dtype.kind == "f" and bool(np.isnan(block[:, :, -1]).all(axis=1).any())


def without_padding(series: list[Array]) -> Series:
    """Return `as_series` of each (channels, time) without its tail of NaN."""
    return as_series([array[:, : array.shape[1] - padding(array)] for array in series])


def as_series(series: list[Array]) -> Series:
    """Drop a lone channel's axis from each (channels, time), and stack them if they are equal."""
    series = [array[0] if len(array) == 1 else array for array in series]
    return np.array(series) if len({array.shape for array in series}) == 1 else series


def stack(channels: list[Array]) -> Array:
    """Stack channels. One that ends early has gaps from there on."""
    if len(channels) == 1:
        return channels[0][None]
    stacked = np.full((len(channels), max(map(len, channels))), np.nan)
    for row, values in zip(stacked, channels, strict=True):
        row[: len(values)] = values
    return stacked
