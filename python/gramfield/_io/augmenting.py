"""A caller's function that alters each series before it is drawn, and its random numbers."""

import inspect
import os
import secrets
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from .._base import checks
from .._base.arrays import real_array, to_floats
from .._base.batch import Batch
from .._base.errors import InputError
from .._base.types import Array, Seed


class Augmenter:
    """Calls `transform` on copies of series, with a generator if it has a parameter `rng`."""

    def __init__(self, transform: Callable[..., Any], random_state: Seed) -> None:
        if not callable(transform):
            raise TypeError(f"transform must be a function of one series, got {transform!r}")
        self._transform = transform
        self._takes_generator = _has_parameter(transform, "rng")
        if isinstance(random_state, np.random.RandomState):
            random_state = int(random_state.randint(2**31))
        if random_state is not None:
            random_state = checks.count("random_state", random_state, least=0)
        self._seed = _fresh_seed() if random_state is None else random_state
        self._generator = np.random.default_rng(self._seed)
        self._process = os.getpid()

    def apply(self, batch: Batch, rows: Array) -> Batch:
        """Return the altered series at `rows`. Their lengths may have changed."""
        keywords = {"rng": self._own_generator()} if self._takes_generator else {}
        leading_shape = batch.shape[1:]
        altered = []
        for row in rows:
            # A copy, since windows share their samples and a transform may work in place.
            series = np.array(to_floats(batch.series[row])).reshape(*leading_shape, -1)
            result = self._transform(series, **keywords)
            altered.append(_check_result(result, series, int(row)))
        return Batch(altered, single_points=True)

    def _own_generator(self) -> np.random.Generator:
        """Return this process's generator. A worker's copy would repeat every other worker's."""
        if self._process != os.getpid():
            self._generator = np.random.default_rng([self._seed, _worker_seed()])
            self._process = os.getpid()
        return self._generator


def _worker_seed() -> int:
    """Return a number that differs between workers, and between one epoch's and the next's."""
    # A DataLoader gives each worker such a seed, which `torch.manual_seed` makes repeatable.
    loaders = sys.modules.get("torch.utils.data")
    worker = None if loaders is None else loaders.get_worker_info()
    return _fresh_seed() if worker is None else worker.seed


def _fresh_seed() -> int:
    return secrets.randbits(64)


def _has_parameter(function: Callable[..., Any], name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except ValueError:  # Some functions that are written in C have no signature.
        return False


def _check_result(result: Any, series: Array, row: int) -> Array:
    if result is None:
        raise TypeError("transform must return the series, but it returned None")
    altered = real_array(result, "what transform returns")
    if altered.ndim != series.ndim or altered.shape[:-1] != series.shape[:-1] or altered.size == 0:
        raise InputError(
            f"transform turned series {row} from the shape {series.shape} into {altered.shape}: "
            "it may change only the length, and must leave some samples",
            series=row,
            option="transform",
        )
    # The transform may write its next result into the same array.
    return altered.copy()
