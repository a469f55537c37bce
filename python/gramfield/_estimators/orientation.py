"""Noticing a batch that has its time and its channels the wrong way round."""

import numpy as np

from .._base.arrays import to_floats
from .._base.batch import Batch
from .._base.errors import InputError, option

#: This many series are looked at, evenly spaced.
_SAMPLED_SERIES = 16

#: The shape alone is suspect if there are this many times more channels than points...
_LOPSIDED = 4
#: ...and so few points that they could be the axes of a few sensors, or of just one.
_FEW_POINTS = 16
_TOO_FEW_POINTS = 4

#: A series is smoother along its time than across its channels. A batch is refused if its steps
#: across the channels are under this share of those along time. A suspect shape gets less doubt.
_SMOOTHER = 0.8
_NOT_MUCH_ROUGHER = 1.25


def refuse_channels_last(batch: Batch) -> None:
    """Refuse a training batch that looks like (series, time, channels)."""
    if batch.length is None or batch.channels <= batch.length:
        return
    if batch.channel_names is not None or batch.windowing is not None:
        return
    if _seems_transposed(batch, batch.length):
        raise InputError(
            f"X has the shape {(*batch.shape, batch.length)}, which looks like (series, time, "
            "channels), but time must be the last axis: pass X.transpose(0, 2, 1). If there really "
            f"are {batch.channels} channels of {batch.length} points, pass "
            f"{option('channels_first', True)}",
            option="channels_first",
        )


def _seems_transposed(batch: Batch, length: int) -> bool:
    is_lopsided = batch.channels >= _LOPSIDED * length
    if is_lopsided and length <= _TOO_FEW_POINTS:
        return True
    rows = np.linspace(0, len(batch) - 1, min(len(batch), _SAMPLED_SERIES)).astype(int)
    values = np.stack([to_floats(batch.series[row]) for row in rows])
    # Gaps and values that overflow are reported later, with their place.
    with np.errstate(all="ignore"):
        across = np.ma.masked_invalid(np.abs(np.diff(values, axis=1))).mean()
        along = np.ma.masked_invalid(np.abs(np.diff(values, axis=2))).mean()
    share = _NOT_MUCH_ROUGHER if is_lopsided and length <= _FEW_POINTS else _SMOOTHER
    return bool(across < share * along)
