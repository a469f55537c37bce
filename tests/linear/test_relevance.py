"""Relevance, against the adjusted R² of scikit-learn's regressions on one feature at a time."""

import numpy as np
import pytest
from gramfield._linear.head import Rows, find_centroids
from gramfield._linear.relevance import relevance_to_classes, relevance_to_numbers
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

COUNT = 90
LEAST = 0.05


def rows_for(classes, rng):
    """Features that follow the classes more and more, and one that is constant."""
    features = rng.normal(size=(COUNT, 1500)) + np.outer(classes == 1, np.linspace(0, 5, 1500))
    features[:, 7] = 0
    weights = rng.uniform(0.5, 2, COUNT)
    centred = features - np.average(features, axis=0, weights=weights)
    variances = np.average(np.square(centred), axis=0, weights=weights)
    return Rows(features.astype(np.float32), classes, weights), variances


def share_explained(inputs, outputs, weights):
    return LinearRegression().fit(inputs, outputs, weights).score(inputs, outputs, weights)


def adjusted(share, n_slopes):
    return max(0, 1 - (1 - share) * (COUNT - 1) / (COUNT - 1 - n_slopes))


def test_relevance_to_classes_equals_the_reference(rng):
    classes = rng.choice([0, 1, 3], COUNT)
    rows, variances = rows_for(classes, rng)
    found = relevance_to_classes(rows, variances, find_centroids(rows, 5, None))
    for column in (0, 1, 300, 1499):
        share = share_explained(np.eye(5)[classes], rows.features[:, column], rows.weights)
        assert found[column] == pytest.approx(LEAST + adjusted(share, 2), abs=1e-4)
    assert found[7] == pytest.approx(LEAST)


def test_relevance_to_numbers_equals_the_reference(rng):
    classes = rng.integers(2, size=COUNT)
    rows, variances = rows_for(classes, rng)
    targets = np.c_[1000 * classes + 5, rng.normal(size=COUNT)]
    found = relevance_to_numbers(rows, variances, targets, None)
    for column in (0, 1, 300, 1499):
        feature = rows.features[:, [column]]
        share = np.mean([share_explained(feature, target, rows.weights) for target in targets.T])
        assert found[column] == pytest.approx(LEAST + adjusted(share, 1), abs=1e-4)
    assert_allclose(relevance_to_numbers(rows, variances, np.ones((COUNT, 1)), None), LEAST)


def test_with_one_example_a_class_every_feature_counts_alike(rng):
    rows, variances = rows_for(np.arange(COUNT), rng)
    assert_array_equal(relevance_to_classes(rows, variances, rows.features), 1)
