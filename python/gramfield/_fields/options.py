"""What to draw: the image options, their defaults and checks, and the core's encoder for them."""

import dataclasses
import functools
import typing
from collections.abc import Callable
from typing import Any, Self

from .. import _core
from .._base import checks
from .._base.caching import cached_property
from .._base.errors import InputError, option
from .._base.types import Field, Strategy

FIELDS: tuple[str, ...] = typing.get_args(Field)

#: The options of `encode` and of everything that stacks fields as it does.
ENCODE_OPTIONS = (
    "fields",
    "image_size",
    "sample_range",
    "scaling",
    "n_bins",
    "strategy",
    "bin_edges",
    "threshold",
    "overlapping",
)

#: How many sets of checked options each cache keeps. A grid search rarely has more.
CACHE_SIZE = 256

_CORE_FIELDS = {
    "gasf": _core.Field.Gasf,
    "gadf": _core.Field.Gadf,
    "mtf": _core.Field.Mtf,
    "recurrence": _core.Field.Recurrence,
}
_CORE_SCALINGS: dict[str, Callable[[], _core.Scaling]] = {
    "reduced": _core.Scaling.Reduced,
    "series": _core.Scaling.Series,
}
_CORE_STRATEGIES: dict[str, Callable[[int], _core.Binning]] = {
    "quantile": _core.Binning.Quantile,
    "uniform": _core.Binning.Uniform,
    "normal": _core.Binning.Normal,
}
_CORE_THRESHOLDS: dict[str, Callable[[float], _core.Threshold]] = {
    "point": _core.Threshold.OfPoints,
    "distance": _core.Threshold.OfDiameter,
}


def is_learnt(value: Any) -> bool:
    """Return whether an option is to be learnt from the training set."""
    return isinstance(value, str) and value == "dataset"


def _refuse_learnt(name: str, value: Any) -> None:
    if is_learnt(value):
        raise InputError(
            f"{option(name, 'dataset')} is learnt by an estimator: fit "
            f"FieldEncoder({name}='dataset') and pass its {name}_ here",
            option=name,
        )


def _rows(
    name: str, value: Any, expected: str, columns: int | None = None
) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, checks.table(name, value, expected, columns).tolist()))


def _check_fields(fields: Any) -> tuple[str, ...]:
    names = checks.one_or_more("fields", fields)
    return tuple(checks.choice("fields", name, FIELDS) for name in names)


def _check_image_size(image_size: Any) -> int | float | None:
    if image_size is None:
        return None
    return checks.size("image_size", image_size)


def _check_sample_range(sample_range: Any) -> tuple[float, ...] | None:
    if sample_range is None:
        return None
    pairs = _rows("sample_range", sample_range, "None or a pair (low, high)", columns=2)
    if len(pairs) > 1:
        raise checks.refusal("sample_range", f"must be one pair (low, high), got {sample_range!r}")
    return pairs[0]


def _check_scaling(scaling: Any) -> str | tuple[tuple[float, ...], ...]:
    _refuse_learnt("scaling", scaling)
    if isinstance(scaling, str):
        return checks.choice("scaling", scaling, ("reduced", "series"))
    expected = "'reduced', 'series', (low, high) or one such pair a channel"
    return _rows("scaling", scaling, expected, columns=2)


def _check_bin_edges(bin_edges: Any) -> tuple[tuple[float, ...], ...] | None:
    _refuse_learnt("bin_edges", bin_edges)
    if bin_edges is None:
        return None
    return _rows("bin_edges", bin_edges, "inner edges, or one row of them a channel")


def _check_threshold(threshold: Any) -> Any:
    if threshold is None:
        return None
    if isinstance(threshold, str):
        return checks.choice("threshold", threshold, ("point", "distance"))
    return checks.real("threshold", threshold)


def _check_percentage(percentage: Any) -> float:
    percent = checks.real("percentage", percentage)
    if not 0 <= percent <= 100:
        raise checks.refusal("percentage", f"must be from 0 to 100, got {percentage!r}")
    return percent


def _per_channel(name: str, check: Callable[[Any], Any], value: Any) -> Any:
    """Check an option that is one value, or a sequence with one for each channel."""
    if checks.is_sequence(value):
        return tuple(check(each) for each in checks.one_or_more(name, value))
    return check(value)


#: For each option, what turns the caller's value into checked, plain data.
_CHECKS: dict[str, Callable[[Any], Any]] = {
    "fields": _check_fields,
    "image_size": _check_image_size,
    "sample_range": _check_sample_range,
    "scaling": _check_scaling,
    "n_bins": functools.partial(checks.count, "n_bins", least=2),
    "strategy": functools.partial(checks.choice, "strategy", choices=typing.get_args(Strategy)),
    "bin_edges": _check_bin_edges,
    "threshold": functools.partial(_per_channel, "threshold", _check_threshold),
    "overlapping": functools.partial(checks.flag, "overlapping"),
    "percentage": functools.partial(_per_channel, "percentage", _check_percentage),
    "dimension": functools.partial(checks.size, "dimension"),
    "time_delay": functools.partial(checks.size, "time_delay"),
}


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class ImageOptions:
    """Checked image options, as `encode` and `recurrence_plot` describe them.

    It takes the values as a caller gives them, and holds them as numbers, strings and tuples, so
    that it can be pickled or saved and does not change with the caller's arrays.
    """

    fields: Any = ("gasf", "gadf", "mtf")
    image_size: Any = None
    sample_range: Any = (-1, 1)
    scaling: Any = "reduced"
    n_bins: Any = 8
    strategy: Any = "quantile"
    bin_edges: Any = None
    threshold: Any = None
    overlapping: Any = False
    percentage: Any = 10
    dimension: Any = 1
    time_delay: Any = 1
    #: Whether the channels' recurrence plots are multiplied into one.
    joint: bool = False

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            object.__setattr__(self, name, check(getattr(self, name)))
        if self.sample_range is None and self.has_fixed_scale:
            raise InputError(
                f"{option('sample_range', None)} turns rescaling off, so it cannot go with a "
                f"fixed {option('scaling')}",
                option="scaling",
            )
        if self.fields != ("recurrence",) and isinstance(self.threshold, str):
            raise InputError(
                f"{option('threshold', self.threshold)} is an option of recurrence_plot; pass a "
                "number",
                option="threshold",
            )

    # The text is compared, because image_size=1 and image_size=1.0 are equal as numbers alone.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, ImageOptions) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    @cached_property
    def _text(self) -> str:
        return repr(self)

    @property
    def has_fixed_scale(self) -> bool:
        """Whether ``scaling`` is limits, and not a rule for finding each series' own."""
        return not isinstance(self.scaling, str)

    @property
    def ignores_offset(self) -> bool:
        """Whether adding a constant to a series leaves its images as they are."""
        scales_itself = self.sample_range is not None and not self.has_fixed_scale
        bins_itself = self.bin_edges is None and self.strategy != "normal"
        return scales_itself and bins_itself

    def replace(self, **changes: Any) -> Self:
        """Return a checked copy with some options changed."""
        return dataclasses.replace(self, **changes)

    def as_keywords(self) -> dict[str, Any]:
        """Return the options that `encode` has, as plain data that the constructor takes back."""
        return {name: getattr(self, name) for name in ENCODE_OPTIONS}

    def encoder(self, length: int | None, channels: int) -> _core.Encoder:
        """Return the core's encoder for series of ``length`` points, or None if lengths differ."""
        return _make_encoder(self, length, channels)


class ImageTooLarge(MemoryError, ValueError):
    """The side is past the limit, whatever the memory."""

    def __init__(self, side: int) -> None:
        self.side = side
        super().__init__(side)

    def __str__(self) -> str:
        return (
            f"one image of side {self.side:,} needs {self.side**2 * 8 / 1e9:,.0f} GB as float64; "
            f"pass an {option('image_size')} of at most {_core.MAX_SIDE:,}"
        )


#: Every signature takes its defaults from here, as in ``n_bins: int = DEFAULT.n_bins``.
DEFAULT = ImageOptions

_cached_options = functools.lru_cache(maxsize=CACHE_SIZE, typed=True)(ImageOptions)


def image_options(**values: Any) -> ImageOptions:
    """Return ``ImageOptions(**values)``, from a cache if the values can be hashed.

    Checking the options takes several times as long as drawing one small image.
    """
    try:
        return _cached_options(**values)
    except TypeError:
        pass  # A list or an array among the values. An option of a wrong type raises again below.
    return ImageOptions(**values)


@functools.lru_cache(maxsize=CACHE_SIZE)
def _make_encoder(options: ImageOptions, length: int | None, channels: int) -> _core.Encoder:
    size = checks.count_or_fraction("image_size", options.image_size or 1.0, length)
    if size > _core.MAX_SIDE:
        raise ImageTooLarge(size)
    return _core.Encoder(
        fields=[_CORE_FIELDS[name] for name in options.fields],
        channels=channels,
        size=size,
        overlapping=options.overlapping,
        sample_range=options.sample_range or DEFAULT.sample_range,
        scaling=_core_scaling(options),
        binning=_core_binning(options),
        dimension=checks.count_or_fraction("dimension", options.dimension, size),
        delay=checks.count_or_fraction("time_delay", options.time_delay, size),
        thresholds=_core_thresholds(options, channels),
        joint=options.joint,
    )


def _core_scaling(options: ImageOptions) -> _core.Scaling:
    if options.sample_range is None:
        return _core.Scaling.Off()
    if options.has_fixed_scale:
        return _core.Scaling.Fixed(options.scaling)
    return _CORE_SCALINGS[options.scaling]()


def _core_binning(options: ImageOptions) -> _core.Binning:
    if options.bin_edges is not None:
        return _core.Binning.Fixed(options.bin_edges)
    return _CORE_STRATEGIES[options.strategy](options.n_bins)


def _core_thresholds(options: ImageOptions, channels: int) -> list[_core.Threshold]:
    if not checks.is_sequence(options.threshold) and not checks.is_sequence(options.percentage):
        return [_core_threshold(options.threshold, options.percentage)]
    thresholds = _for_each_channel("threshold", options.threshold, channels)
    percentages = _for_each_channel("percentage", options.percentage, channels)
    return list(map(_core_threshold, thresholds, percentages))


def _core_threshold(threshold: float | str | None, percentage: float) -> _core.Threshold:
    if threshold is None:
        return _core.Threshold.Off()
    if isinstance(threshold, str):
        return _CORE_THRESHOLDS[threshold](percentage)
    return _core.Threshold.Radius(threshold)


def _for_each_channel(name: str, value: Any, channels: int) -> list[Any]:
    values = checks.one_or_more(name, value)
    if len(values) == 1:
        return values * channels
    if len(values) != channels:
        raise checks.refusal(
            name, f"is given for {len(values)} channels, but the input has {channels}"
        )
    return values
