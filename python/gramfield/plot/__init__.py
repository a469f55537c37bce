"""Figures of fields, models and anomalies, for your own data.

Each function draws on the axes that it is given, or on those of a new figure, and returns them.
Colours always span a field's whole range, so that pictures can be compared.
"""

from .._base.errors import require_extra

require_extra("matplotlib", "plot", "gramfield.plot")

from ._anomalies import anomalies
from ._explanation import explanation
from ._fields import field, gaf, gallery, hilbert, mtf
from ._network import convergence, feature_maps, filters

__all__ = [
    "anomalies",
    "convergence",
    "explanation",
    "feature_maps",
    "field",
    "filters",
    "gaf",
    "gallery",
    "hilbert",
    "mtf",
]
