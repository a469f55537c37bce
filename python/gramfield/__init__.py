"""Time series as images, and classifiers on those images.

Importing the package loads NumPy and the extension alone; whatever needs scikit-learn, pandas or
matplotlib loads on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ._core import VERSION as __version__
from ._functions import (
    encode,
    gadf,
    gasf,
    invert_gasf,
    mtf,
    paa,
    recurrence_plot,
    transition_matrix,
)
from ._stream import Stream
from ._windows import encode_windows, iter_windows

if TYPE_CHECKING:
    from . import datasets, plot
    from ._export import export
    from ._field_classifier import FieldClassifier
    from ._field_features import FieldFeatures
    from ._saving import load, save
    from ._tiled import TiledCNN
    from ._tiled_classifier import TiledCNNClassifier
    from ._trajectories import HilbertEncoder, TrajectoryClassifier
    from ._transformers import (
        FieldEncoder,
        GramianAngularField,
        JointRecurrencePlot,
        MarkovTransitionField,
        RecurrencePlot,
    )

_LAZY = {
    "FieldClassifier": "_field_classifier",
    "FieldEncoder": "_transformers",
    "FieldFeatures": "_field_features",
    "GramianAngularField": "_transformers",
    "HilbertEncoder": "_trajectories",
    "JointRecurrencePlot": "_transformers",
    "MarkovTransitionField": "_transformers",
    "RecurrencePlot": "_transformers",
    "TiledCNN": "_tiled",
    "TiledCNNClassifier": "_tiled_classifier",
    "TrajectoryClassifier": "_trajectories",
    "export": "_export",
    "load": "_saving",
    "save": "_saving",
}

__all__ = [
    "FieldClassifier",
    "FieldEncoder",
    "FieldFeatures",
    "GramianAngularField",
    "HilbertEncoder",
    "JointRecurrencePlot",
    "MarkovTransitionField",
    "RecurrencePlot",
    "Stream",
    "TiledCNN",
    "TiledCNNClassifier",
    "TrajectoryClassifier",
    "__version__",
    "datasets",
    "encode",
    "encode_windows",
    "export",
    "gadf",
    "gasf",
    "invert_gasf",
    "iter_windows",
    "load",
    "mtf",
    "paa",
    "plot",
    "recurrence_plot",
    "save",
    "transition_matrix",
]


def __getattr__(name: str) -> Any:
    if name in ("datasets", "plot"):
        return importlib.import_module(f".{name}", __name__)
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_LAZY[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
