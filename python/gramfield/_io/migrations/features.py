"""Migrations of `FieldFeatures`."""

from collections.abc import Callable

from ..._base.state import Record


def _split_into_parts(record: Record) -> None:
    """Format 1 kept the arrays of the bank and of the standardiser side by side."""
    state = record.state
    state["bank_"] = {
        "n_channels": state["n_channels_"],
        "bands": state.pop("bands_"),
        "filters": state.pop("filters_"),
        "limits": state.pop("limits_"),
        "biases": state.pop("biases_"),
    }
    state["standardiser_"] = {"means": state.pop("means_"), "scale": state.pop("scale_")}
    record.options["standardize"] = False


FROM_FORMAT_1: dict[str, Callable[[Record], None]] = {"FieldFeatures": _split_into_parts}
