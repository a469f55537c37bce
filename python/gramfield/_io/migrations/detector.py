"""Migrations of the anomaly detector and its stream."""

from collections.abc import Callable

from ..._base.state import Record

FROM_FORMAT_2: dict[str, Callable[[Record], None]] = {}
