"""Checks on the image options, one at a time."""

import functools
import typing
from collections.abc import Callable
from typing import Any

from .._base import checks
from .._base.errors import InputError, option
from .._base.types import Field, Strategy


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
    return tuple(checks.choice("fields", name, typing.get_args(Field)) for name in names)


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
CHECKS: dict[str, Callable[[Any], Any]] = {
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
