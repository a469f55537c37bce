"""Migrations of `FieldClassifier`."""

from collections.abc import Callable

import numpy as np

from ..._base.state import Record


def _classifier_from_format_1(record: Record) -> None:
    state = record.state
    # Format 1 folded the features' scale into the weights, and kept a second copy of their means.
    scale = state["features_"].state["standardiser_"]["scale"]
    state["coef_"] = state["coef_"] / np.where(scale > 0, scale, np.float32(1))
    del state["feature_means_"]
    state["inverse_temperature_"] = state.pop("sharpness_")
    record.options["standardize"] = False


FROM_FORMAT_1: dict[str, Callable[[Record], None]] = {"FieldClassifier": _classifier_from_format_1}
