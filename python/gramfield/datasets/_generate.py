"""Generated data."""

import numpy as np

from .._base import checks
from .._base.memory import require_memory
from .._base.types import Array, Seed


def make_cbf(n_series: int, random_state: Seed = None, *, length: int = 128) -> tuple[Array, Array]:
    """Generate Saito's cylinder-bell-funnel problem, with the three classes in turn.

    Each series is noise, plus a plateau, a rising ramp or a falling ramp of random extent.

    Returns
    -------
    X : ndarray of shape (n_series, length)
    y : ndarray of "cylinder", "bell" and "funnel"

    Examples
    --------
    >>> X, y = make_cbf(4, random_state=0)
    >>> X.shape, y.tolist()
    ((4, 128), ['cylinder', 'bell', 'funnel', 'cylinder'])
    """
    count, length = checks.count("n_series", n_series), checks.count("length", length, least=8)
    require_memory(40 * count * length, f"{count:,} series", "generate fewer")
    random = (
        random_state
        if isinstance(random_state, np.random.RandomState)
        else np.random.RandomState(random_state)
    )
    start = random.randint(length // 8, length // 4 + 1, (count, 1))
    span = random.randint(length // 4, 3 * length // 4 + 1, (count, 1))
    height = 6 + random.standard_normal((count, 1))
    shapes = (np.arange(1, length + 1) - start) / span
    is_inside = (shapes >= 0) & (shapes <= 1)
    shapes[0::3], shapes[2::3] = 1, 1 - shapes[2::3]
    X = height * shapes * is_inside + random.standard_normal((count, length))
    return X, np.array(["cylinder", "bell", "funnel"])[np.arange(count) % 3]
