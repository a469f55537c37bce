"""What a detector remembers: a bounded excerpt of the normal samples, and the patches from it."""

from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._base.state import ArrayOf, State, require
from .._base.types import Array
from .reading import BREAK

#: The most samples of each channel that patches are drawn from, and the most that are then kept for
#: `partial_fit` and for figures. A quarter of the first number was less accurate on long signals.
MOST_LEARNT = 2**18
_MOST_KEPT = 2**16

#: A longer recording is taken in pieces of this many samples: four of the widest patches.
_PIECE = 2048


class PatchMemory:
    """The core's detector, in a form that can be saved and pickled."""

    #: The core's `Tables` says what each array means.
    _STATE = State(
        tables=State(
            standards=ArrayOf(np.float64, "signals", 2),
            members=ArrayOf(np.int64, "relations", 5),
            weights=ArrayOf(np.float64, "relations", 4, 7),
            softenings=ArrayOf(np.float32, "signals", 6, 4),
            calibrations=ArrayOf(np.float32, "signals", 6, 5, 2),
            sizes=ArrayOf(np.int64, "signals", 6, 4),
            patches=ArrayOf(np.float32, "patches", 16),
            gains=ArrayOf(np.float32, "patches"),
            starts=ArrayOf(np.int64, "patches"),
        )
    )

    def __init__(self, tables: dict[str, Array]) -> None:
        self.core = _core.Detector({name: np.ravel(table) for name, table in tables.items()})
        require((tables["softenings"] > 0).all(), "softenings", "be positive")

    @classmethod
    def around(cls, core: _core.Detector) -> "PatchMemory":
        """Return the memory of a detector that the core has just learnt."""
        memory = cls.__new__(cls)
        memory.core = core
        return memory

    @property
    def tables(self) -> dict[str, Array]:
        """A copy of all that was learnt."""
        return self.core.tables()

    def __reduce__(self) -> tuple[Any, ...]:
        return PatchMemory, (self.tables,)


class Learner(NamedTuple):
    """The settings with which a memory is learnt."""

    #: Whether anomalies are to be sought in the very samples that are learnt.
    is_suspect: bool
    random: np.random.RandomState
    threads: int | None

    def learn(self, values: Array) -> tuple[PatchMemory, Array]:
        """Return the memory of (channels, time), and an excerpt that stands for those samples."""
        if values.shape[1] <= _MOST_KEPT:
            return PatchMemory.around(self._learn_all(values)), values.copy()
        pieces = self._rank_pieces(values)
        learnt, columns = _excerpt(values, pieces[: MOST_LEARNT // _PIECE])
        tables = self._learn_all(learnt).tables()
        # A stretch is told from its own patches by their place in the whole.
        tables["starts"] = columns[tables["starts"]]
        kept, _ = _excerpt(values, pieces[: _MOST_KEPT // _PIECE])
        return PatchMemory(tables), kept

    def _learn_all(self, values: Array) -> _core.Detector:
        draws = self.random.standard_exponential(values.shape[1] + 1).astype(np.float32)
        return _core.Detector.learn(values, self.is_suspect, draws, self.threads)

    def _rank_pieces(self, values: Array) -> Array:
        """Return pieces from all over a long recording, and then the rest, oddest first."""
        starts = np.arange(0, values.shape[1], _PIECE)
        spread = _spread_pieces(values, starts, _MOST_KEPT // _PIECE // 2)
        draft = self._learn_all(_excerpt(values, spread)[0])
        scores = np.empty(values.shape[1])
        draft.assess(values, False, None, self.threads).write_scores(scores, False)
        oddness = np.maximum.reduceat(scores, starts)
        oddness[spread] = np.inf
        return np.argsort(-oddness, kind="stable")


def _spread_pieces(values: Array, starts: Array, count: int) -> Array:
    """Return evenly spaced pieces, and the fullest of any channel that is mostly absent there."""
    known = np.array([np.add.reduceat(~np.isnan(row), starts, dtype=np.intp) for row in values])
    occupied = np.flatnonzero(known.any(axis=0))
    pieces = occupied[:0]
    if len(occupied) > 0:
        pieces = occupied[np.linspace(0, len(occupied) - 1, count).round().astype(np.intp)]
    is_scarce = known[:, pieces].sum(axis=1) < _PIECE
    return np.union1d(pieces, known[is_scarce].argmax(axis=1))


def _excerpt(values: Array, pieces: Array) -> tuple[Array, Array]:
    """Return some pieces with breaks between them, and each column's place in `values`."""
    pieces = np.sort(pieces)
    runs = np.split(pieces, np.flatnonzero(np.diff(pieces) > 1) + 1)
    columns = []
    is_break = []
    for run in runs:
        start = run[0] * _PIECE
        stop = min(values.shape[1], (run[-1] + 1) * _PIECE)
        columns += [np.arange(start, stop), np.full(BREAK, stop - 1)]
        is_break += [np.zeros(stop - start, bool), np.ones(BREAK, bool)]
    places = np.concatenate(columns[:-1])
    excerpt = values.take(places, axis=1)
    excerpt[:, np.concatenate(is_break[:-1])] = np.nan
    return excerpt, places
