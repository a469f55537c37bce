"""The core's dense products, against NumPy's in double precision."""

import numpy as np
import pytest
from gramfield._linear import algebra
from numpy.testing import assert_allclose, assert_array_equal

#: On either side of a vector, a tile, a panel, a band and a depth of summing.
SHAPES = [(1, 1), (3, 15), (9, 16), (33, 531), (70, 1030), (1601, 40)]


@pytest.fixture(params=SHAPES, ids=str)
def rows(request, rng):
    return rng.normal(1, 2, request.param).astype(np.float32)


@pytest.mark.parametrize(("precise", "tolerance"), [(False, 1e-4), (True, 1e-13)])
def test_the_gram_matrix_equals_its_reference(rows, precise, tolerance):
    exact = rows.astype(float) @ rows.T.astype(float)
    products = algebra.gram(rows, None, precise)
    assert_allclose(products, exact, rtol=0, atol=tolerance * exact.max())
    assert_array_equal(products, products.T)
    assert_array_equal(products, algebra.gram(rows, 1, precise))


def test_the_gram_matrix_suits_rows_of_any_size_and_is_never_indefinite(rng):
    rows = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 2000))
    rows *= np.logspace(-12, 12, 40)[:, None]
    rows[:3] = [np.zeros(2000), np.ones(2000), np.eye(1, 2000)[0]]
    lengths = np.linalg.norm(rows, axis=1).clip(1e-30)
    cosines = algebra.gram(rows.astype(np.float32), None) / np.outer(lengths, lengths)
    assert_allclose(cosines, rows @ rows.T / np.outer(lengths, lengths), atol=1e-3)
    assert np.linalg.eigvalsh(cosines).min() > -1e-12


@pytest.mark.parametrize("outputs", [1, 2, 3, 4, 7, 101])
def test_products_equal_their_references(rows, outputs, rng):
    weights = rng.normal(size=(outputs, rows.shape[1])).astype(np.float32)
    projected = algebra.project(rows, weights, None)
    assert_allclose(projected, rows.astype(float) @ weights.T, atol=1e-3)
    assert_array_equal(algebra.project(rows[:1], weights, None), projected[:1])

    coefficients = rng.normal(size=(len(rows), outputs)).T
    coefficients[0, :16] = 0
    assert_allclose(algebra.mix(coefficients, rows, None), coefficients @ rows, atol=1e-10)


def test_moments_and_standardising_equal_their_references(rows, rng):
    means, deviations = algebra.moments(rows, None)
    assert_allclose(means, rows.mean(axis=0, dtype=float), atol=1e-6)
    assert_allclose(deviations, rows.std(axis=0, dtype=float), atol=1e-6)

    scale = rng.random(rows.shape[1], np.float32)
    expected = (rows - means) * scale
    squared_lengths = algebra.standardise(rows, means, scale, None)
    assert_array_equal(rows, expected)
    assert_allclose(squared_lengths, np.square(expected, dtype=float).sum(axis=1), rtol=1e-5)


def test_mismatched_shapes_are_refused():
    rows = np.ones((3, 4), np.float32)
    with pytest.raises(ValueError, match="do not match"):
        algebra.project(rows, np.ones((2, 5), np.float32), None)
    with pytest.raises(ValueError, match="do not match"):
        algebra.mix(np.ones((2, 4)), rows, None)
    with pytest.raises(ValueError, match="do not match"):
        algebra.standardise(rows, np.ones(3, np.float32), np.ones(4, np.float32), None)
