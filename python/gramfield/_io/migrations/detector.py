"""Migrations of the anomaly detector and its stream."""

from collections.abc import Callable

import numpy as np

from ..._base.state import Record

#: In format 2, this many NaN in every channel stood between two stretches of normal samples.
_BREAK = 32
#: A fall in the ticks that is longer than any cycle.
_UNKNOWN_TIME = 2**32


def _keep_the_samples(detector: Record) -> None:
    """Format 2 had patches but no forecast. Both are learnt anew from the samples that it kept."""
    state = detector.state
    normal = state.get("normal_")
    if not isinstance(normal, np.ndarray) or normal.ndim != 2 or normal.dtype.kind != "f":
        return  # It is unfitted, or so damaged that its check will refuse it.
    state.pop("_memory", None)
    state.pop("_own_starts", None)
    state["_is_suspect"] = bool(state.pop("_own_digests", None))
    state["_is_dated"] = False
    columns = np.flatnonzero(~np.isnan(normal).all(axis=0))
    moves = np.ones(normal.shape[1], np.int64)
    moves[columns[1:][np.diff(columns) > _BREAK]] = -_UNKNOWN_TIME
    state["_normal_ticks"] = np.cumsum(moves)


#: A stream needs no change of its own: it replays its `recent` samples with the new detector.
FROM_FORMAT_2: dict[str, Callable[[Record], None]] = {"FieldDetector": _keep_the_samples}
