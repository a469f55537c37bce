# The extension, in the order of its files in rust/bindings/src. `make lint` checks the two agree.

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Final, Literal, TypeAlias, TypeVar, final

import numpy as np
from typing_extensions import disjoint_base

from ._base.types import Array

#: The values, the bounds of ragged series, the number of the first, and whether to fill gaps.
_Block: TypeAlias = tuple[Array, list[int] | None, int, bool]
_Pair: TypeAlias = Sequence[float]
_Threads: TypeAlias = int | None
#: A sliding window's recent samples, the number that it has seen, and each channel's present gap.
_WindowState: TypeAlias = tuple[Array, int, list[int]]
_Result = TypeVar("_Result")
#: Takes the samples of the windows that are due, and whether any of them is NaN.
_UseWindows: TypeAlias = Callable[[Array, bool], _Result]

VERSION: Final[str]

# anomalies.rs

@final
class Detector:
    def __new__(cls, tables: Mapping[str, Array]) -> Detector: ...
    @staticmethod
    def learn(
        values: Array,
        ticks: Array,
        day: float,
        is_suspect: bool,
        starts: Sequence[int],
        draws: Array,
        threads: _Threads,
    ) -> tuple[Detector, Array]: ...
    def tables(self) -> dict[str, Array]: ...
    @property
    def channels(self) -> int: ...

@final
class Report:
    def scores(self) -> Array: ...
    def signals(self) -> Array: ...
    def channels(self) -> Array: ...
    def band(self, signal: int) -> Array: ...
    def events(self, threshold: float, wanted: int) -> Array: ...

@final
class Monitor:
    def __new__(cls, detector: Detector) -> Monitor: ...
    @property
    def channel(self) -> int: ...
    def recall_cycles(self) -> None: ...
    def state(self) -> Array: ...
    def restore(self, state: Array) -> None: ...
    def push(self, sample: Sequence[float], tick: int) -> float: ...
    def take(
        self, values: Array, ticks: Array, is_causal: bool, wants_bands: bool, threads: _Threads
    ) -> Report: ...

def search_patches(queries: Array, patches: Array, out: Array, threads: _Threads) -> None: ...

# features.rs

@final
class Aspect:
    LEVEL: ClassVar[Aspect]
    CHANGE: ClassVar[Aspect]

@final
class FilterBank:
    FIELDS: ClassVar[list[str]]
    FILTERS: ClassVar[int]
    STATISTICS: ClassVar[list[tuple[str, float]]]
    TAPS: ClassVar[int]
    def __new__(
        cls,
        sources: Sequence[Any],
        spectrogram: Any,
        bands: Sequence[Any],
        weights: Array,
        limits: Array,
        biases: Array,
    ) -> FilterBank: ...
    @staticmethod
    def learn(
        sources: Sequence[Any],
        spectrogram: Any,
        bands: Sequence[Any],
        weights: Array,
        margins: Sequence[float],
        quantiles: Array,
        block: _Block,
        threads: _Threads,
    ) -> tuple[list[list[_Pair]], Array]: ...
    @property
    def features(self) -> int: ...
    def transform(self, block: _Block, out: Array, threads: _Threads) -> None: ...
    def explain(
        self,
        block: _Block,
        weights: Array,
        rows: Array,
        means: Array,
        out: Array,
        threads: _Threads,
    ) -> None: ...

N_TRAITS: int
PROFILE: list[str]

def profile(block: _Block, out: Array, threads: _Threads) -> None: ...
def traits(block: _Block, out: Array, threads: _Threads) -> None: ...
def latest_values(
    sources: Sequence[Any],
    centres: Sequence[float],
    units: Sequence[float],
    block: _Block,
    out: Array,
    threads: _Threads,
) -> None: ...
def moments_of_channels(
    sources: Sequence[Any],
    centres: Sequence[float],
    units: Sequence[float],
    with_pairs: bool,
    block: _Block,
    out: Array,
    threads: _Threads,
) -> None: ...

# fields.rs

MAX_ORDER: Final[int]
MAX_SIDE: Final[int]

@final
class Field:
    Gasf: ClassVar[Field]
    Gadf: ClassVar[Field]
    Mtf: ClassVar[Field]
    Recurrence: ClassVar[Field]

@disjoint_base
class Scaling:
    Reduced: ClassVar[Callable[[], Scaling]]
    Series: ClassVar[Callable[[], Scaling]]
    Fixed: ClassVar[Callable[[Sequence[_Pair]], Scaling]]
    Off: ClassVar[Callable[[], Scaling]]

@disjoint_base
class Binning:
    Quantile: ClassVar[Callable[[int], Binning]]
    Uniform: ClassVar[Callable[[int], Binning]]
    Normal: ClassVar[Callable[[int], Binning]]
    Fixed: ClassVar[Callable[[Sequence[Sequence[float]]], Binning]]

@disjoint_base
class Threshold:
    Off: ClassVar[Callable[[], Threshold]]
    Radius: ClassVar[Callable[[float], Threshold]]
    OfDiameter: ClassVar[Callable[[float], Threshold]]
    OfPoints: ClassVar[Callable[[float], Threshold]]

@final
class Encoder:
    def __new__(
        cls,
        *,
        fields: Sequence[Field],
        channels: int,
        size: int,
        overlapping: bool,
        sample_range: _Pair,
        scaling: Scaling,
        binning: Binning,
        dimension: int,
        delay: int,
        thresholds: Sequence[Threshold],
        joint: bool,
    ) -> Encoder: ...
    @property
    def side(self) -> int: ...
    @property
    def planes(self) -> int: ...
    @property
    def n_bins(self) -> int: ...
    def encode(self, block: _Block, out: Array, threads: _Threads) -> None: ...
    def transition_matrices(self, block: _Block, out: Array, threads: _Threads) -> None: ...

@final
class PooledEdges:
    def __new__(cls, encoder: Encoder) -> PooledEdges: ...
    def take(self, block: _Block, threads: _Threads) -> None: ...
    def finish_pass(self, threads: _Threads) -> Array | None: ...

def channel_extents(block: _Block, threads: _Threads) -> Array: ...
def paa(size: int, block: _Block, out: Array, threads: _Threads) -> None: ...
def invert_gasf(images: Array, signed: bool, first: int, out: Array, threads: _Threads) -> None: ...
def hilbert_indices(
    order: int, limits: Sequence[_Pair], tracks: _Block, threads: _Threads
) -> tuple[Array, Array]: ...

# gaps.rs

def impute(values: Array, wanted: Array, times: Array | None, threads: _Threads) -> None: ...

# linear.rs

def add_by_class(
    rows: Array, classes: Array, shares: Array, out: Array, threads: _Threads
) -> None: ...
def add_gram(rows: Array, width: int, out: Array, threads: _Threads) -> None: ...
def add_precise_gram(rows: Array, out: Array, threads: _Threads) -> None: ...
def combine_rows(coefficients: Array, rows: Array, out: Array, threads: _Threads) -> None: ...
def column_moments(rows: Array, means: Array, deviations: Array, threads: _Threads) -> None: ...
def standardise_rows(
    rows: Array, means: Array, scale: Array, squared_lengths: Array, threads: _Threads
) -> None: ...
def solve_ridge(
    kernel: Array, constant: float, penalties: Array, targets: Array, threads: _Threads
) -> None: ...
def held_out_residuals(
    kernel: Array,
    constant: float,
    penalties: Array,
    targets: Array,
    folds: list[list[int]],
    threads: _Threads,
) -> list[Array]: ...
def project(rows: Array, weights: Array, width: int, out: Array, threads: _Threads) -> None: ...

# machine.rs

def available_memory() -> int | None: ...
def cores() -> int: ...
def simd_level() -> Literal["fallback", "sse2", "sse4_2", "avx2", "avx512", "neon"]: ...

# pictures.rs

def compress_pngs(
    images: Array, columns: int, is_rgb: bool, palette: bytes | None, threads: _Threads
) -> list[bytes]: ...

# stream.rs

MAX_HOP: Final[int]
MAX_WINDOW: Final[int]

@disjoint_base
class Gaps:
    Raise: ClassVar[Callable[[], Gaps]]
    Hold: ClassVar[Callable[[], Gaps]]
    HoldFor: ClassVar[Callable[[int], Gaps]]

@final
class SlidingWindow:
    def __new__(cls, window: int, hop: int, channels: int, gaps: Gaps) -> SlidingWindow: ...
    @property
    def seen(self) -> int: ...
    def push(
        self, sample: Sequence[float], use_windows: _UseWindows[_Result]
    ) -> _Result | None: ...
    def extend(self, signal: Array, use_windows: _UseWindows[_Result]) -> _Result | None: ...
    def state(self) -> _WindowState: ...
    def restore(self, state: _WindowState) -> None: ...

@final
class Stream:
    def __new__(
        cls, encoder: Encoder, window: int, hop: int, gaps: Gaps, dtype: np.dtype[Any]
    ) -> Stream: ...
    @property
    def seen(self) -> int: ...
    @property
    def memory(self) -> int: ...
    def push(self, value: float) -> bool: ...
    def push_channels(self, sample: Sequence[float]) -> bool: ...
    def extend(
        self, signal: Array, allocate: Callable[[int], Array], threads: _Threads
    ) -> Array: ...
    def image(self, out: object) -> bool: ...
    def view_layout(self) -> tuple[int, int]: ...
    def view(self, buffer: Array) -> int: ...
    def state(self) -> _WindowState: ...
    def restore(self, state: _WindowState) -> None: ...

def encode_windows(
    encoder: Encoder, signal: Array, cut: tuple[int, int], first: int, out: Array, threads: _Threads
) -> None: ...
def hold_gaps(values: Array, last: float) -> None: ...

# svm.rs

def fit_svm(problem: Any, out: Array, threads: _Threads) -> list[bool]: ...
def cross_validate_svm(
    problem: Any, tested_in: Array, trains_on: Array, out: Array, threads: _Threads
) -> list[bool]: ...

# tiled.rs

@final
class Network:
    def __new__(cls, weights: Sequence[Array], *, orthonormalise: bool = False) -> Network: ...
    @property
    def weights(self) -> list[Array]: ...
    def output_shape(self, images: Array) -> tuple[int, int]: ...
    def transform(self, images: Array, out: Array, threads: _Threads) -> None: ...
    def objective(self, images: Array, threads: _Threads) -> tuple[float, Array]: ...
    def pretrain(
        self, images: Array, max_iter: int, tol: float, threads: _Threads
    ) -> list[list[float]]: ...
    def fine_tune(
        self,
        images: Array,
        labels: Array,
        split: tuple[Array, Array],
        max_epochs: int,
        threads: _Threads,
    ) -> list[float]: ...
