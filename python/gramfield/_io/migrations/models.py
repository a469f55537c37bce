"""Migrations of `FieldClassifier`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base.state import Record

#: Format 1 kept no measure of the training set but its standardiser, so novelty and `partial_fit`
#: start from estimates. On the UCR sets, a standardised feature's mean square was about this...
_MEAN_SQUARE = 0.46
#: ...and nearly every test series lay within this many times the mean squared length.
_NOVELTY_MARGIN = 5.0
#: The training set is taken to have had this many series.
_SERIES = 256


def _classifier_from_format_1(record: Record) -> None:
    state = record.state
    record.options |= {
        "standardize": False,
        "half_life": None,
        "channels_first": False,
        "verbose": None,
    }
    # Format 1 folded the features' scale into the weights, and kept a second copy of their means.
    scale = state["features_"].state["standardiser_"]["scale"]
    state["coef_"] = state["coef_"] / np.where(scale > 0, scale, np.float32(1))
    del state["feature_means_"]

    state["inverse_temperature_"] = state.pop("sharpness_")
    state["_penalties"] = np.full(len(state["intercept_"]), float(state.pop("alpha_")))
    state["_power"] = _MEAN_SQUARE * max(1, int(np.count_nonzero(scale)))
    state["novelty_limit_"] = _NOVELTY_MARGIN * state["_power"]
    # Its probabilities did not fall for unfamiliar series, and must stay as they were.
    state["_fade_rate"] = 0.0
    state["class_shares_"] = _class_shares(state["intercept_"], len(state["classes_"]))
    state["_centroids"] = np.zeros((len(state["classes_"]), len(scale)), np.float32)
    state["_history"] = _history(state["class_shares_"])
    state["_takes_new_classes"] = False
    state["windowing_"] = None


def _class_shares(intercept: Any, n_classes: int) -> Any:
    """On centred features, an intercept is about the mean of its targets, which were ±1."""
    if len(intercept) != n_classes:
        intercept = np.resize([-intercept[0], intercept[0]], n_classes)
    shares = np.clip((intercept + 1) / 2, 1 / _SERIES, 1)
    return shares / shares.sum()


def _history(shares: Any) -> dict[str, Any]:
    return {
        "n_seen": 0,
        "n_unreviewed": 0,
        "count": float(_SERIES),
        "totals": _SERIES * shares,
        "unreviewed": np.zeros(len(shares)),
        "unsampled": float(_SERIES),
        "memory": None,
    }


FROM_FORMAT_1: dict[str, Callable[[Record], None]] = {"FieldClassifier": _classifier_from_format_1}
