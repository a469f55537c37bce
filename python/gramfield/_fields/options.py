"""The encoding options, as the core's encoder."""

from typing import Any

from .. import _core
from .._base import checks


def make_encoder(
    length: int | None,
    channels: int,
    fields: Any,
    image_size: Any = None,
    *,
    overlapping: Any = False,
    sample_range: Any = (-1, 1),
    scaling: Any = "reduced",
    n_bins: Any = 8,
    strategy: Any = "quantile",
    bin_edges: Any = None,
    dimension: Any = 1,
    time_delay: Any = 1,
    threshold: Any = None,
    percentage: Any = 10,
    joint: bool = False,
) -> _core.Encoder:
    """Check the options for series of ``length`` points (None if unequal)."""
    names = [
        checks.choice("each of fields", field, ("gasf", "gadf", "mtf", "recurrence"))
        for field in checks.one_or_more("fields", fields)
    ]
    size = checks.count_or_fraction("image_size", 1.0 if image_size is None else image_size, length)
    if size > _core.MAX_SIDE:
        raise ImageTooLarge(size)
    if names != ["recurrence"] and isinstance(threshold, str):
        raise ValueError(f"threshold={threshold!r} is an option of recurrence_plot; pass a number")

    limits = []
    if isinstance(scaling, str):
        _refuse_learnt("scaling", scaling)
        checks.choice("scaling", scaling, ("reduced", "series"))
    else:
        expected = "'reduced', 'series', (low, high) or one such pair a channel"
        limits = [(low, high) for low, high in checks.table("scaling", scaling, expected, 2)]
        scaling = "fixed"
    if sample_range is None:
        if limits:
            raise ValueError(
                "sample_range=None turns rescaling off, so it cannot go with a fixed scaling"
            )
        scaling, sample_range = "none", (-1, 1)
    ranges = checks.table("sample_range", sample_range, "None or a pair (low, high)", 2)
    if len(ranges) > 1:
        raise ValueError(f"sample_range must be one pair (low, high), got {sample_range!r}")

    edges = []
    strategy = checks.choice("strategy", strategy, ("quantile", "uniform", "normal"))
    if bin_edges is not None:
        _refuse_learnt("bin_edges", bin_edges)
        edges = checks.table(
            "bin_edges", bin_edges, "inner edges, or one row of them a channel"
        ).tolist()
        strategy = "fixed"

    return _core.Encoder(
        fields=names,
        channels=channels,
        size=size,
        overlapping=checks.flag("overlapping", overlapping),
        sample_range=tuple(ranges[0]),
        scaling=scaling,
        limits=limits,
        n_bins=checks.count("n_bins", n_bins, least=2),
        strategy=strategy,
        edges=edges,
        dimension=checks.count_or_fraction("dimension", dimension, size),
        delay=checks.count_or_fraction("time_delay", time_delay, size),
        thresholds=_thresholds(threshold, percentage),
        joint=joint,
    )


class ImageTooLarge(MemoryError, ValueError):
    """The side is past the limit, whatever the memory."""

    def __init__(self, side: int) -> None:
        self.side = side
        super().__init__(side)

    def __str__(self) -> str:
        return (
            f"one image of side {self.side:,} needs {self.side**2 * 8 / 1e9:,.0f} GB as float64; "
            f"pass an image_size of at most {_core.MAX_SIDE:,}"
        )


def _refuse_learnt(name: str, value: Any) -> None:
    if isinstance(value, str) and value == "dataset":
        raise ValueError(
            f"{name}='dataset' is learnt by an estimator: fit FieldEncoder({name}='dataset') and "
            f"pass its {name}_ here"
        )


def _thresholds(threshold: Any, percentage: Any) -> list[tuple[str, float]]:
    thresholds = checks.one_or_more("threshold", threshold)
    percentages = [
        checks.real("percentage", p) for p in checks.one_or_more("percentage", percentage)
    ]
    if not all(0 <= p <= 100 for p in percentages):
        raise ValueError(f"percentage must be from 0 to 100, got {percentage!r}")
    channels = max(len(thresholds), len(percentages))
    if {len(thresholds), len(percentages)} - {1, channels}:
        raise ValueError("threshold and percentage must each be one value, or one a channel")

    def rule(value: Any, percent: float) -> tuple[str, float]:
        if value is None:
            return "none", 0.0
        if isinstance(value, str):
            return checks.choice("threshold", value, ("point", "distance")), percent
        return "radius", checks.real("threshold", value)

    return [
        rule(thresholds[c % len(thresholds)], percentages[c % len(percentages)])
        for c in range(channels)
    ]


def ignores_offset(options: dict[str, Any]) -> bool:
    """Return whether adding a constant to a series leaves its images as they are."""
    return (
        isinstance(options.get("scaling", ""), str)
        and options.get("sample_range", ()) is not None
        and options.get("bin_edges") is None
        and options.get("strategy") != "normal"
    )
