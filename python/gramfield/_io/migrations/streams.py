"""Migrations of `Stream`."""

from collections.abc import Callable

from ..._base.state import Record


def _subtract_offsets(record: Record) -> None:
    """Format 2 kept large integers as rounded values and their remainders."""
    state = record.state
    remainders = state.pop("remainders", None)
    if remainders is not None and remainders.size:
        state["offsets"] = state["recent"][:, -1:]
        state["recent"] = (state["recent"] - state["offsets"]) + remainders


FROM_FORMAT_2: dict[str, Callable[[Record], None]] = {"Stream": _subtract_offsets}
