"""Names for the types of the options."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Field: TypeAlias = Literal["gasf", "gadf", "mtf", "recurrence"]
Fields: TypeAlias = Field | Sequence[Field]
ImageSize: TypeAlias = int | float | None
Range: TypeAlias = tuple[float, float]
Scaling: TypeAlias = Literal["reduced", "series"] | Range | Sequence[Range] | Array
Strategy: TypeAlias = Literal["quantile", "uniform", "normal"]
Edges: TypeAlias = Sequence[float] | Sequence[Sequence[float]] | Array | None
Threshold: TypeAlias = float | Literal["point", "distance"] | None
Missing: TypeAlias = Literal["raise", "interpolate"]
SignalMissing: TypeAlias = Literal["raise", "hold"]
Learnt: TypeAlias = Literal["dataset"]
DType: TypeAlias = np.dtype[Any] | type | str | None
Seed: TypeAlias = "int | np.random.RandomState | None"
