"""Each channel's limits and bin edges, with all the series of a training set pooled together."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .. import _core
from .._base.batch import Batch, Block
from .._base.dask import read_chunks
from .._base.types import Array
from .._tables.inputs import as_batch

_LARGEST_FLOAT = np.finfo(np.float64).max


def _blocks(source: Any, interpolate: bool) -> Iterator[Block]:
    """Yield a `Batch`, or a Dask array of known shape, a little at a time."""
    if isinstance(source, Batch):
        for rows in source.slices():
            yield source.block(rows, interpolate)
        return
    for first, chunk in read_chunks(source):
        for block in _blocks(as_batch(chunk), interpolate):
            yield block._replace(first=first + block.first)


def learn_limits(source: Any, interpolate: bool, threads: int | None) -> Array:
    """Return each channel's least and greatest value in a batch or Dask array, as (channels, 2).

    A channel that never varies gets some room above its value, so that the pair is a valid scale.
    """
    low: Any = np.inf
    high: Any = -np.inf
    for block in _blocks(source, interpolate):
        extents = _core.channel_extents(block, threads).reshape(-1, 2)
        low = np.minimum(low, extents[:, 0])
        high = np.maximum(high, extents[:, 1])
    is_flat = low == high
    with np.errstate(over="ignore"):
        widened = np.minimum(high + np.maximum(np.abs(high), 1), _LARGEST_FLOAT)
    # The upper limit cannot rise past the largest float, so near that the lower one is reduced.
    low = np.where(is_flat, np.minimum(low, _LARGEST_FLOAT / 2), low)
    high = np.where(is_flat, widened, high)
    return np.column_stack([low, high])


def learn_edges(
    source: Any, encoder: _core.Encoder, interpolate: bool, threads: int | None
) -> Array:
    """Return each channel's inner bin edges, with all of a batch or Dask array taken as one series.

    Quantiles are exact. Beyond a million values they usually take three passes, and hold a
    sixteenth of the values at most.
    """
    search = _core.PooledEdges(encoder)
    edges = None
    while edges is None:
        for block in _blocks(source, interpolate):
            search.take(block, threads)
        edges = search.finish_pass(threads)
    return edges.reshape(-1, encoder.n_bins - 1)
