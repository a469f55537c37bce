"""Migrations of `FieldClassifier`."""

from collections.abc import Callable

from ..._base.state import Record

FROM_FORMAT_1: dict[str, Callable[[Record], None]] = {}
