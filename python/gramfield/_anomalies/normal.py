"""What a detector keeps of its history: the core's model, and an excerpt of the samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .. import _core
from .._base.state import ArrayOf, State
from .._base.types import Array
from .tracks import BREAK, UNKNOWN_TIME

#: The values of all channels together that are kept for `partial_fit` and for figures, and the
#: bounds in samples of each channel.
_KEPT_VALUES = 2**18
_KEPT_SAMPLES = (2**13, 2**16)

#: A longer history is kept in pieces of this many samples: four of the widest patches.
_PIECE = 2048

_DAY = 86_400.0


class NormalModel:
    """The core's detector, in a form that can be saved and pickled."""

    #: The core's `Tables` says what each array means, and checks that they fit together.
    _STATE = State(
        tables=State(
            standards=ArrayOf(np.float64, None),
            members=ArrayOf(np.int64, None),
            weights=ArrayOf(np.float64, None),
            surprises=ArrayOf(np.float64, None),
            periods=ArrayOf(np.int64, None),
            echoes=ArrayOf(np.float32, None, finite=False),
            scales=ArrayOf(np.float64, None),
            sizes=ArrayOf(np.int64, None),
            patches=ArrayOf(np.float32, None),
            gains=ArrayOf(np.float32, None),
            pool=ArrayOf(np.float64, None),
        )
    )

    def __init__(self, tables: dict[str, Array]) -> None:
        self.core = _core.Detector(tables)

    @classmethod
    def around(cls, core: _core.Detector) -> Self:
        """Return the model of a detector that the core has just learnt."""
        model = cls.__new__(cls)
        model.core = core
        return model

    @property
    def tables(self) -> dict[str, Array]:
        """A copy of all that was learnt."""
        return self.core.tables()

    def __reduce__(self) -> tuple[Any, ...]:
        return NormalModel, (self.tables,)


class NormalHistory(NamedTuple):
    """Normal recordings end to end, with breaks between them."""

    #: (channels, time).
    values: Array
    ticks: Array
    #: Whether it is all one signal's, and its ticks count from 1970.
    is_dated: bool
    #: Each recording's first column.
    starts: Sequence[int] = (0,)

    @classmethod
    def of(cls, parts: Sequence[Any]) -> "NormalHistory":
        """Join tracks, or earlier histories."""
        if len(parts) == 1:
            return cls(parts[0].values, parts[0].ticks, parts[0].is_dated)
        parts = [part for part in parts if len(part.ticks)] or parts[:1]
        *starts, end = np.cumsum([0, *(len(part.ticks) + BREAK for part in parts)]).tolist()
        values = np.full((len(parts[0].values), end - BREAK), np.nan)
        ticks = np.zeros(end - BREAK, np.int64)
        is_dated = all(part.is_dated for part in parts)
        for start, part in zip(starts, parts, strict=True):
            stop = start + len(part.ticks)
            values[:, start:stop] = part.values
            ticks[start:stop] = part.ticks
            # Recordings that overlap in time are of different things, which share no cycle.
            is_dated = is_dated and (start == 0 or part.ticks[0] > ticks[start - 1])
            if start > 0 and not is_dated:
                ticks[start:stop] += ticks[start - 1] - UNKNOWN_TIME - part.ticks[0]
            ticks[stop : stop + BREAK] = ticks[stop - 1 : stop]
        return cls(values, ticks, is_dated, starts)

    def learn(
        self,
        step: float | None,
        is_suspect: bool,
        random: np.random.RandomState,
        threads: int | None,
    ) -> tuple[NormalModel, Array]:
        """Return the model, and for each column the number of its patches that start there."""
        day = _DAY / step if step and self.is_dated else 0.0
        draws = random.standard_exponential(len(self.ticks) + 1).astype(np.float32)
        core, patch_counts = _core.Detector.learn(
            self.values, self.ticks, day, is_suspect, self.starts, draws, threads
        )
        return NormalModel.around(core), patch_counts

    def excerpt(self, patch_counts: Array) -> "NormalHistory":
        """Return a copy of bounded size: pieces from all over, and those with the rarest shapes."""
        channels, length = self.values.shape
        count = int(np.clip(_KEPT_VALUES // channels, *_KEPT_SAMPLES)) // _PIECE
        if length <= count * _PIECE:
            return NormalHistory(self.values.copy(), self.ticks.copy(), self.is_dated)
        starts = np.arange(0, length, _PIECE)
        # The model remembers more patches from where the shapes are unlike the rest.
        worth = np.add.reduceat(patch_counts, starts, dtype=np.float64)
        worth[self._spread_pieces(starts, count // 2)] = np.inf
        pieces = np.sort(np.argsort(-worth, kind="stable")[: max(count, np.isinf(worth).sum())])
        runs = np.split(pieces, np.flatnonzero(np.diff(pieces) > 1) + 1)
        spans = [np.arange(run[0] * _PIECE, min(length, (run[-1] + 1) * _PIECE)) for run in runs]
        # Each span's last column is repeated, to hold the break after it.
        columns = np.concatenate([np.pad(span, (0, BREAK), "edge") for span in spans])[:-BREAK]
        values = self.values.take(columns, axis=1)
        values[:, 1:][:, np.diff(columns) == 0] = np.nan
        return NormalHistory(values, self.ticks[columns], self.is_dated)

    def _spread_pieces(self, starts: Array, count: int) -> Array:
        """Return evenly spaced pieces, and the fullest of each channel that is scarce there."""
        known = np.array(
            [np.add.reduceat(~np.isnan(row), starts, dtype=np.intp) for row in self.values]
        )
        occupied = np.flatnonzero(known.any(axis=0))
        pieces = occupied[np.linspace(0, len(occupied) - 1, count).round().astype(np.intp)]
        is_scarce = known[:, pieces].sum(axis=1) < _PIECE // 2
        return np.union1d(pieces, known[is_scarce].argmax(axis=1))
