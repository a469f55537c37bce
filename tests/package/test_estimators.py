"""scikit-learn's conventions."""

import pickle

import gramfield as gf
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

ANY_LENGTH = "the output's size is fixed, so series of any length are taken after fit"
COPIES = "copies of a series change the scale of the features and the folds; a weight does not"
LENGTH_CHECKS = (
    "check_n_features_in_after_fitting",
    "check_classifiers_train",
    "check_transformer_general",
)
TAKE_ANY_LENGTH = [
    gf.FieldEncoder(image_size=4, scaling="dataset", bin_edges="dataset"),
    gf.FieldFeatures(2),
    gf.FieldClassifier(4),
    gf.FieldRegressor(2),
    gf.TiledCNNClassifier(image_sizes=10, n_bins=4),
]
ESTIMATORS = [
    gf.GramianAngularField(),
    gf.MarkovTransitionField(),
    gf.RecurrencePlot(),
    gf.FieldEncoder(),
    gf.FieldEncoder(flatten=True, missing="interpolate"),
    *TAKE_ANY_LENGTH,
]


def expected_failures(estimator):
    takes_any_length = any(repr(estimator) == repr(other) for other in TAKE_ANY_LENGTH)
    failures = dict.fromkeys(LENGTH_CHECKS, ANY_LENGTH) if takes_any_length else {}
    if isinstance(estimator, gf.FieldClassifier | gf.FieldRegressor):
        failures["check_sample_weight_equivalence_on_dense_data"] = COPIES
    return failures


@estimator_checks.parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_common_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "estimator", [each for each in TAKE_ANY_LENGTH if not is_regressor(each)], ids=repr
)
def test_the_expected_failures_fail_on_length_alone(estimator, monkeypatch):
    """With a check of the length put in, they pass."""

    def checking_length(method):
        def checked(self, X):
            result = method(self, X)
            length = np.shape(np.asarray(X))[-1]
            if length != self.n_features_in_:
                raise ValueError(
                    f"X has {length} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input"
                )
            return result

        return checked

    kind = type(estimator)
    for name in ("transform", "predict", "predict_proba", "decision_function"):
        if hasattr(estimator, name):
            monkeypatch.setattr(kind, name, checking_length(getattr(kind, name)))
    check = "check_transformer_general" if hasattr(kind, "transform") else "check_classifiers_train"
    getattr(estimator_checks, check)(kind.__name__, clone(estimator))


@pytest.mark.parametrize(
    ("estimator", "shape"),
    [
        (gf.JointRecurrencePlot(threshold="point"), (12, 2, 20)),
        (gf.HilbertEncoder(3), (12, 2, 20)),
        (gf.TrajectoryClassifier(3, 0, image_sizes=10, n_bins=4), (12, 2, 20)),
        (gf.TiledCNN(random_state=0), (12, 1, 11, 11)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_estimators_that_take_no_table(estimator, shape, rng):
    """scikit-learn's other checks feed (N, n) tables, which these cannot take."""
    for name in (
        "no_attributes_set_in_init",
        "get_params_invariance",
        "set_params",
        "parameters_default_constructible",
        "estimator_repr",
    ):
        getattr(estimator_checks, f"check_{name}")(type(estimator).__name__, estimator)
    X, y = rng.normal(size=shape), np.arange(12) % 2
    fitted = clone(estimator).fit(X, y)
    method = "decision_function" if hasattr(fitted, "predict") else "transform"
    results = np.array(getattr(fitted, method)(X))
    assert_array_equal(getattr(pickle.loads(pickle.dumps(fitted)), method)(X[::-3]), results[::-3])
    assert_array_equal(getattr(fitted.fit(X, y), method)(X), results)
    with pytest.raises(ValueError, match="shape"):
        fitted.fit(X.reshape(12, -1), y)


def test_pipelines_and_searches():
    X, y = gf.datasets.make_cbf(60, 0)
    pipeline = make_pipeline(gf.GramianAngularField(flatten=True), RidgeClassifier())
    search = GridSearchCV(pipeline, {"gramianangularfield__image_size": [1, 16]}, cv=3).fit(X, y)
    assert search.best_params_ == {"gramianangularfield__image_size": 16}
    assert_array_equal(make_pipeline(gf.MarkovTransitionField(8)).fit(X).transform(X), gf.mtf(X, 8))
    network = make_pipeline(
        gf.FieldEncoder(image_size=16), gf.TiledCNN(max_iter=0, random_state=0), RidgeClassifier()
    )
    assert cross_val_score(network, X, y, cv=3).mean() > 0.7


def test_learnt_scale_and_edges_keep_amplitude(rng):
    X = rng.normal(size=(20, 2, 30)) * [[1], [50]]
    encoder = gf.FieldEncoder(image_size=10, scaling="dataset", bin_edges="dataset", n_bins=4)
    with pytest.raises(NotFittedError):
        encoder.transform(X)
    images = encoder.fit_transform(X)
    assert_array_equal(encoder.scaling_, np.stack([X.min(axis=(0, 2)), X.max(axis=(0, 2))], axis=1))
    assert_array_equal(
        encoder.bin_edges_, np.quantile(X, [0.25, 0.5, 0.75], axis=(0, 2), method="lower").T
    )
    assert_array_equal(
        images, gf.encode(X, image_size=10, scaling=encoder.scaling_, bin_edges=encoder.bin_edges_)
    )
    assert not np.allclose(encoder.transform(X / 2), images)
