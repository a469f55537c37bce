"""The tiled network, TICA and fine-tuning."""

import gramfield as gf
import numpy as np
import pytest
import reference
from gramfield import _core
from numpy.testing import assert_allclose

X, Y = gf.datasets.make_cbf(90, 0)
IMAGES = gf.encode(X, ("gasf", "mtf"), image_size=16)


def assert_orthonormal(network):
    for weights in network.weights_:
        for i, j in np.ndindex(weights.shape[1:3]):
            filters = weights[:, i, j].reshape(len(weights), -1)
            assert_allclose(filters @ filters.T, np.eye(len(filters)), atol=1e-5)


@pytest.mark.parametrize(
    ("maps", "tile", "fields", "channels"),
    [(6, 2, (8, 3), 2), (7, 3, (3, 2, 2), 1), (1, 1, (5,), 3)],
)
def test_layers_equal_the_reference_of_dense_matrices(rng, maps, tile, fields, channels):
    images = rng.normal(size=(11, channels, 13, 13))
    network = gf.TiledCNN(maps, tile, fields, max_iter=1, random_state=0).fit(images)
    assert_allclose(
        network.feature_maps(images), reference.tiled_network(network.weights_, images), rtol=1e-4
    )


@pytest.mark.parametrize("fields", [(4,), (4, 3)])
def test_the_gradient_matches_finite_differences(rng, fields):
    images = rng.normal(size=(11, 2, 9, 9))
    *below, last = gf.TiledCNN(7, 2, fields, max_iter=0, random_state=0).fit(images).weights_
    value, gradient = _core.Network([*below, last]).objective(images, None)
    assert value == pytest.approx(reference.tiled_network([*below, last], images).sum(), rel=1e-5)
    for direction in rng.normal(size=(4, *last.shape)):
        up, down = (
            reference.tiled_network([*below, last + step * direction], images).sum()
            for step in (1e-6, -1e-6)
        )
        assert (gradient * direction).sum() == pytest.approx((up - down) / 2e-6, rel=1e-3)


def test_the_objective_falls_and_filters_stay_orthonormal():
    network = gf.TiledCNN(max_iter=15, tol=0, random_state=0).fit(IMAGES)
    for history in network.objective_history_:
        assert len(history) > 5
        assert (np.diff(history) < 0).all()
    assert_orthonormal(network)


def test_tica_recovers_planted_sparse_sources(rng):
    mixing = np.linalg.qr(rng.normal(size=(9, 9)))[0]
    images = (rng.laplace(size=(4000, 9)) @ mixing).reshape(-1, 1, 3, 3)
    network = gf.TiledCNN(9, 1, (3,), max_iter=200, tol=0, random_state=0).fit(images)
    assert np.abs(network.weights_[0].reshape(9, 9) @ mixing.T).max(axis=0).min() > 0.98


def test_fine_tuning_lowers_the_held_out_loss():
    network = gf.TiledCNN(random_state=0).fit(IMAGES)
    before = network.weights_
    network.fine_tune(IMAGES, Y)
    assert network.fine_tuning_history_.min() < network.fine_tuning_history_[0]
    assert not any(np.allclose(a, b) for a, b in zip(before, network.weights_, strict=True))
    assert_orthonormal(network)


def test_fine_tuning_sees_only_the_split_that_it_is_given():
    split = (np.arange(40), np.arange(70, 90))
    spoilt = IMAGES.copy()
    spoilt[40:70] = np.nan
    network = gf.TiledCNN(random_state=0).fit(IMAGES)
    assert np.isfinite(network.fine_tune(spoilt, Y, 2, split=split).fine_tuning_history_).all()
    with pytest.raises(ValueError, match="split must be two arrays of indices from 0 to 89"):
        network.fine_tune(IMAGES, Y, split=([0, 90], [1]))


@pytest.mark.parametrize(
    ("options", "images", "message"),
    [
        ({}, IMAGES[..., :9, :9], "side 9 are too small"),
        ({}, IMAGES[..., :12], "square"),
        ({}, IMAGES[:0], "not empty"),
        (
            {},
            np.where(np.arange(90)[:, None, None, None] == 41, np.nan, IMAGES),
            "NaN at image 41, channel 0",
        ),
        ({"n_maps": 200}, IMAGES, "n_maps is 200"),
        ({"tile_size": 0}, IMAGES, "tile_size"),
        ({"tol": -1}, IMAGES, "tol"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(options, images, message):
    with pytest.raises(ValueError, match=message):
        gf.TiledCNN(**options).fit(images)
