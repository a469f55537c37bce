"""Migrations of `FieldFeatures` and the models to format 3, in which they read several views."""

from collections.abc import Callable

import numpy as np

from ..._base.state import Record

#: Format 2 read only the fields. A model that is fitted again makes the present choices.
_NEW_OPTIONS = {"views": "auto", "channels": "auto"}

#: The traits of each channel that novelty is judged by.
_TRAITS = 4


def _bank_as_the_only_view(record: Record) -> None:
    record.options |= _NEW_OPTIONS
    state = record.state
    if not state:
        return
    bank = state.pop("bank_")
    del bank["n_channels"]
    bank["sources"]["from_last"] = np.zeros(len(bank["sources"]["channel"]), bool)
    bank["bands"]["signals"] = bank["bands"].pop("sources")
    state["_views"] = {
        "banks": [bank],
        "latest": [],
        "moments": [],
        "standardiser": state.pop("standardiser_"),
        "weights": np.array([1.0, 0.0, 0.0]),
    }


def _gather_into_parts(record: Record) -> None:
    record.options |= _NEW_OPTIONS
    state = record.state
    state["_head"] = {
        "coef": state.pop("coef_"),
        "intercept": state.pop("intercept_"),
        "penalties": state.pop("_penalties"),
        "power": state.pop("_power"),
        "centroids": state.pop("_centroids"),
        "inverse_temperature": state.pop("inverse_temperature_", 1.0),
    }
    # Format 2 kept no ranges of the channels' traits, so none of them is ever out of range.
    shape = (state["n_channels_"], _TRAITS)
    state["_familiarity"] = {
        "limit": state.pop("novelty_limit_"),
        "middles": np.zeros(shape),
        "leeways": np.full(shape, np.inf),
    }
    history = state["_history"]
    history["reservoir"] = history.pop("memory", None)


def _regressor_without_horizon(record: Record) -> None:
    """Format 2 dropped a missing tail even from a forecast's input, and its results must stay."""
    _gather_into_parts(record)
    record.state["_has_horizon"] = False


FROM_FORMAT_2: dict[str, Callable[[Record], None]] = {
    "FieldFeatures": _bank_as_the_only_view,
    "FieldClassifier": _gather_into_parts,
    "FieldRegressor": _regressor_without_horizon,
}
