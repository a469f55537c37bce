"""Generated data."""

import numpy as np

from .._base import checks
from .._base.memory import require_memory
from .._base.types import Array, Seed

_CLASSES = np.array(["cylinder", "bell", "funnel"])

#: Saito's mean height of a shape, in standard deviations of the noise.
_MEAN_HEIGHT = 6

#: Generating holds about five float64 arrays of the result's shape at once.
_BYTES_PER_POINT = 5 * 8


def make_cbf(n_series: int, random_state: Seed = None, *, length: int = 128) -> tuple[Array, Array]:
    """Generate Saito's cylinder-bell-funnel problem, with the three classes in turn.

    Each series is noise, plus a plateau, a rising ramp or a falling ramp of random extent.

    Parameters
    ----------
    n_series : int
        The number of series.
    random_state : int, RandomState or None
        Seeds the shapes and the noise.
    length : int
        The points in each series, at least 8.

    Returns
    -------
    X : ndarray of shape (n_series, length)
    y : ndarray of "cylinder", "bell" and "funnel"

    Examples
    --------
    >>> import gramfield as gf
    >>> X, y = gf.datasets.make_cbf(4, random_state=0)
    >>> X.shape, y.tolist()
    ((4, 128), ['cylinder', 'bell', 'funnel', 'cylinder'])
    """
    count = checks.count("n_series", n_series)
    length = checks.count("length", length, least=8)
    require_memory(_BYTES_PER_POINT * count * length, f"{count:,} series", "generate fewer")
    if isinstance(random_state, np.random.RandomState):
        random = random_state
    else:
        random = np.random.RandomState(random_state)

    # At Saito's length of 128, a shape starts at 16 to 32 and lasts for 32 to 96 points.
    start = random.randint(length // 8, length // 4 + 1, (count, 1))
    duration = random.randint(length // 4, 3 * length // 4 + 1, (count, 1))
    height = _MEAN_HEIGHT + random.standard_normal((count, 1))
    rising = (np.arange(1, length + 1) - start) / duration
    is_inside = (rising >= 0) & (rising <= 1)

    labels = _CLASSES[np.arange(count) % len(_CLASSES)]
    shapes = rising
    shapes[labels == "cylinder"] = 1
    shapes[labels == "funnel"] = 1 - rising[labels == "funnel"]
    return height * shapes * is_inside + random.standard_normal((count, length)), labels
