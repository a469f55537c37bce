"""Migrations of the image transformers, and of the paper's classifier, which learns as they do."""

from collections.abc import Callable

from ..._base.state import Record


def _drop_leftovers(record: Record) -> None:
    """Remove limits or edges that an earlier fit learnt on other channels.

    Release 0.1.0 kept them when the model was fitted again without "dataset", and never read them.
    """
    for option in ("scaling", "bin_edges"):
        learnt = record.state.get(f"{option}_")
        is_used = (
            isinstance(record.options.get(option), str) and record.options[option] == "dataset"
        )
        if learnt is not None and not is_used and len(learnt) != record.state["n_channels_"]:
            del record.state[f"{option}_"]


FROM_FORMAT_1: dict[str, Callable[[Record], None]] = dict.fromkeys(
    ["FieldEncoder", "GramianAngularField", "MarkovTransitionField", "TiledCNNClassifier"],
    _drop_leftovers,
)
