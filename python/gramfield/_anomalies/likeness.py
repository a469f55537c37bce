"""Finding the normal stretch to show beside an odd one."""

import numpy as np
from scipy.signal import correlate

from .._base.types import Array

#: Values are clipped this many typical deviations from the median, or the rounding of one glitch
#: would swamp every distance.
_CLIP = 100


def longest_whole_stretch(normal: Array) -> int:
    """Return the most samples in a row without a gap."""
    gaps = np.flatnonzero(np.isnan(normal))
    return int(np.diff(gaps, prepend=-1, append=len(normal)).max()) - 1


def most_like(stretch: Array, normal: Array) -> Array | None:
    """Return the part of `normal` that is nearest to `stretch`, or None if it has no whole one."""
    length = len(stretch)
    gaps_before = np.concatenate([[0], np.cumsum(np.isnan(normal))])
    starts = np.flatnonzero(gaps_before[length:] == gaps_before[:-length])
    if len(starts) == 0:
        return None
    # Halves, because the difference of two huge values of opposite signs would overflow.
    centre = np.nanmedian(normal / 2)
    unit = np.nanquantile(np.abs(normal / 2 - centre), 0.9, method="lower") or 1.0

    def standardised(values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.nan_to_num(np.clip((values / 2 - centre) / unit, -_CLIP, _CLIP))

    candidates = standardised(normal)
    energies = correlate(candidates**2, 1.0 * ~np.isnan(stretch), "valid")
    products = correlate(candidates, standardised(stretch), "valid")
    best = starts[np.argmin((energies - 2 * products)[starts])]
    return normal[best : best + length]
