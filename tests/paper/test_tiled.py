"""The tiled network, TICA and the SVM."""

import gramfield as gf
import numpy as np
import pytest
import reference
from gramfield import _core
from gramfield._linear.svm import LinearSvm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import LinearSVC

X, Y = gf.datasets.make_cbf(90, 0)
IMAGES = gf.encode(X, image_size=16)


def assert_orthonormal(network):
    for weights in network.weights_:
        for i, j in np.ndindex(weights.shape[1:3]):
            filters = weights[:, i, j].reshape(len(weights), -1)
            assert_allclose(filters @ filters.T, np.eye(len(filters)), atol=1e-5)


@pytest.mark.parametrize(
    ("maps", "tile", "fields", "channels"),
    [(6, 2, (8, 3), 2), (7, 3, (3, 2, 2), 1), (1, 1, (5,), 3)],
)
def test_layers_equal_dense_matrices(rng, maps, tile, fields, channels):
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


@pytest.mark.parametrize("most_for_gram", [0, 1000])
@pytest.mark.parametrize("penalty", [1e-3, 0.1])
def test_both_solvers_fit_the_loss_of_liblinear(rng, monkeypatch, most_for_gram, penalty):
    monkeypatch.setattr("gramfield._linear.svm.MOST_FOR_GRAM", most_for_gram)
    labels = np.arange(120) % 3
    features = (rng.normal(size=(120, 30)) + np.eye(30)[labels] * 2).astype(np.float32)
    original = features.copy()
    svm = LinearSvm(features, labels, 3, None)
    weights, intercepts = svm.fit([penalty])

    def theirs(rows):
        return LinearSVC(C=penalty, intercept_scaling=10, tol=1e-9, dual=False).fit(
            features[rows].astype(float), labels[rows]
        )

    assert_allclose(
        (original - svm.means) @ weights.T + intercepts,
        theirs(slice(None)).decision_function(features),
        atol=0.02,
    )
    folds = np.arange(120) // 40
    wrong = sum(
        (theirs(folds != k).predict(features[folds == k]) != labels[folds == k]).sum()
        for k in range(3)
    )
    assert svm.cross_validate([penalty], folds)[0] == pytest.approx(wrong / 120, abs=0.01)


class TestSearch:
    GRID = {"image_sizes": (12, 16), "n_bins": (4, 8), "random_state": 0}  # noqa: RUF012

    def test_ties_go_to_larger_images_more_bins_and_softer_margins(self, rng):
        easy = np.sin(np.outer([1, 4] * 10, np.arange(60) / 9)) + 0.01 * rng.normal(size=(20, 60))
        model = gf.TiledCNNClassifier(C=(1, 10), **self.GRID).fit(easy, [0, 1] * 10)
        assert model.cv_results_["mean_test_score"].tolist() == [1] * 8
        assert model.best_params_ == {"image_size": 16, "n_bins": 8, "C": 1}

    def test_fine_tuning_does_not_touch_the_scores(self):
        plain, tuned = (
            gf.TiledCNNClassifier(fine_tune=flag, **self.GRID).fit(X, Y) for flag in (False, True)
        )
        assert_array_equal(
            plain.cv_results_["mean_test_score"], tuned.cv_results_["mean_test_score"]
        )
        assert not np.allclose(plain.network_.weights_[0], tuned.network_.weights_[0])

    def test_random_labels_score_at_chance(self, rng):
        assert (
            gf.TiledCNNClassifier(fine_tune=True, **self.GRID)
            .fit(X, rng.permutation(Y))
            .best_score_
            < 0.55
        )

    def test_unlabelled_series_join_the_pretraining(self, rng):
        model = gf.TiledCNNClassifier(image_sizes=12, n_bins=4, random_state=0)
        alone = model.fit(X[:20], Y[:20]).network_.objective_history_[0][0]
        assert (
            model.fit(X[:20], Y[:20], X_unlabeled=X[20:40, :99]).network_.objective_history_[0][0]
            > 1.5 * alone
        )
        with pytest.raises(ValueError, match="X_unlabeled: NaN at series 0"):
            model.fit(X, Y, X_unlabeled=[[1, np.nan]])

    def test_more_series_than_one_gram_matrix_holds(self):
        many, labels = gf.datasets.make_cbf(2400, 1)
        assert (
            gf.TiledCNNClassifier(image_sizes=16, n_bins=4, random_state=0)
            .fit(many, labels)
            .score(X, Y)
            > 0.9
        )
