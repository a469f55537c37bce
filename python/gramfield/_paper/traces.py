"""Traces: tracks as the numbers of the cells of a Hilbert curve that they pass through."""

import dataclasses
from typing import Self

import numpy as np

from .._base.batch import Batch
from .._base.types import Array

#: Regions are the cells of a curve of at most this order: 64 squares.
_REGION_ORDER = 3


def region_count(order: int) -> int:
    """Return the number of regions for a curve of this order."""
    return 4 ** min(order, _REGION_ORDER)


@dataclasses.dataclass(frozen=True)
class Traces:
    """Several traces along one curve, laid end to end."""

    cells: Array
    lengths: Array
    order: int

    @classmethod
    def of(cls, traces: list[Array], order: int) -> Self:
        """Join the traces."""
        return cls(np.concatenate(traces), np.array([len(trace) for trace in traces]), order)

    def coarsened(self, order: int) -> "Traces":
        """Return the traces along a curve of lower order.

        Each cell of a curve holds four consecutive cells of the next, so one order less is two
        bits less, and no track need be traced again.
        """
        return Traces(self.cells >> 2 * (self.order - order), self.lengths, order)

    def stretched(self, length: int) -> "Traces":
        """Return the traces with the shorter ones stretched evenly to `length` points.

        The paper stretches a short series before it is binned, so its steps repeat too.
        """
        if self.lengths.min() >= length:
            return self
        lengths = np.maximum(self.lengths, length)
        owner = np.repeat(np.arange(len(lengths)), lengths)
        position = np.arange(len(owner)) - _starts(lengths)[owner]
        source = _starts(self.lengths)[owner] + position * self.lengths[owner] // lengths[owner]
        return Traces(self.cells[source], lengths, self.order)

    def region_features(self) -> Array:
        """Return the root of each trace's share of time in each region, as float32."""
        regions = self.coarsened(min(self.order, _REGION_ORDER)).cells
        shape = (len(self.lengths), region_count(self.order))
        owner = np.repeat(np.arange(len(self.lengths)), self.lengths)
        counts = np.bincount(owner * shape[1] + regions, minlength=shape[0] * shape[1])
        return np.sqrt(counts.reshape(shape) / self.lengths[:, None]).astype(np.float32)

    def as_batch(self) -> Batch:
        """Return the traces as series of one channel."""
        return Batch(np.split(self.cells.astype(np.float64), _starts(self.lengths)[1:]))


def _starts(lengths: Array) -> Array:
    return np.cumsum(lengths) - lengths
