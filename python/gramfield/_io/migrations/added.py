"""Migrations of the attributes that a user gave an estimator, such as `note_`."""

from collections.abc import Callable

from ..._base.state import Record

_SHAPE = {"n_channels_", "n_features_in_"}
_IMAGES = _SHAPE | {"scaling_", "bin_edges_"}
_LINEAR = {"classes_", "coef_", "intercept_", "feature_means_"}
_PAPER = _IMAGES | _LINEAR | {"network_", "best_params_", "best_score_", "cv_results_"}

#: The attributes that each estimator of release 0.1.0 could set itself.
_OWN_ATTRIBUTES = {
    "FieldEncoder": _IMAGES,
    "GramianAngularField": _IMAGES,
    "MarkovTransitionField": _IMAGES,
    "RecurrencePlot": _IMAGES,
    "JointRecurrencePlot": _IMAGES,
    "HilbertEncoder": _SHAPE | {"box_"},
    "TiledCNN": _SHAPE | {"weights_", "n_iter_", "objective_history_", "fine_tuning_history_"},
    "TiledCNNClassifier": _PAPER,
    "TrajectoryClassifier": _PAPER | {"box_"},
    "FieldFeatures": _SHAPE | {"bands_", "filters_", "limits_", "biases_", "means_", "scale_"},
    "FieldClassifier": _SHAPE | _LINEAR | {"features_", "alpha_", "sharpness_"},
}


def _set_added_apart(record: Record) -> None:
    """Format 1 kept a user's attributes among the estimator's own."""
    own = _OWN_ATTRIBUTES[record.class_name]
    record.added = {name: value for name, value in record.state.items() if name not in own}
    record.state = {name: value for name, value in record.state.items() if name in own}


FROM_FORMAT_1: dict[str, Callable[[Record], None]] = dict.fromkeys(
    _OWN_ATTRIBUTES, _set_added_apart
)
