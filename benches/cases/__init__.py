"""The cases of everything.py: each is a call of ours, and the fastest other way to do its job."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

RNG = np.random.default_rng(1)


class Case(NamedTuple):
    name: str
    #: Takes ``n_jobs``.
    ours: Callable
    peer: Callable | None = None


def walks(*shape):
    return RNG.normal(size=shape).cumsum(axis=-1)


def spell(shape):
    return " × ".join(f"{length:,}" for length in shape)
