"""Migrations of `FieldFeatures`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base.state import Record, require
from ..._base.types import Array


def _split_into_parts(record: Record) -> None:
    """Format 1 kept the arrays of the bank and of the standardiser side by side."""
    state = record.state
    table = state.pop("bands_")
    require(np.shape(table)[1:] == (5,), "bands_", "have the shape (bands, 5)")
    channels = np.unique(table[:, :2])
    state["bank_"] = {
        "n_channels": state["n_channels_"],
        "sources": _raw_sources(channels),
        "bands": _bands(table, channels, state.pop("filters_")),
        "limits": state.pop("limits_"),
        "biases": state.pop("biases_"),
    }
    state["standardiser_"] = {"means": state.pop("means_"), "scale": state.pop("scale_")}
    record.options["standardize"] = False
    record.options["channels_first"] = False


def _raw_sources(channels: Array) -> dict[str, Any]:
    """Format 1 read each channel as it was."""
    return {
        "channel": channels,
        "standardize": np.zeros(len(channels), bool),
        "spike_ratio": np.full(len(channels), np.inf),
        "least_spike": np.full(len(channels), np.inf),
        "ceiling": np.full(len(channels), np.inf),
    }


def _bands(table: Array, channels: Array, filters: Array) -> dict[str, Any]:
    """Format 1 visited eight times in each dilation, and at least 128 times in each series."""
    is_change, dilation, lag = table.T[2:]
    return {
        "sources": np.searchsorted(channels, table[:, :2]).astype(np.int64),
        "is_change": is_change == 1,
        "dilation": dilation.copy(),
        "lag": lag.copy(),
        "stride": (dilation + 7) // 8,
        "fewest_times": 128,
        "filters": filters,
    }


FROM_FORMAT_1: dict[str, Callable[[Record], None]] = {"FieldFeatures": _split_into_parts}
