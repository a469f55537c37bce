"""A model must know when it does not know."""

import gramfield as gf
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

X, Y = gf.datasets.make_cbf(400, 0)
NOISE = np.random.default_rng(0).normal(size=X[100:].shape)


def overconfidence(model, series, labels):
    return model.predict_proba(series).max(axis=1).mean() - model.score(series, labels)


@pytest.fixture(scope="module")
def model():
    return gf.FieldClassifier(8, random_state=0).fit(X[:100], Y[:100])


def test_familiar_series_are_not_novel(model):
    assert np.mean(model.novelty(X[100:]) <= 1) > 0.97


@pytest.mark.parametrize(
    "series",
    [X[100:] + 10, X[100:] * 5, X[100:] * 0, 3 * NOISE, X[100:] + 8 * NOISE],
    ids=["shift", "gain", "flat", "noise", "added noise"],
)
def test_unfamiliar_series_are_novel_and_doubted(model, series):
    assert np.mean(model.novelty(series) > 1) > 0.95
    assert overconfidence(model, series, Y[100:]) < 0.15


def test_probabilities_fall_to_the_shares_and_predictions_follow_them():
    labels = np.where(Y == "bell", "bell", "other")
    model = gf.FieldClassifier(8, random_state=0).fit(X[:90], labels[:90])
    assert_allclose(model.class_shares_, [1 / 3, 2 / 3])
    assert_allclose(model.predict_proba(X[:5] + 1000), [[1 / 3, 2 / 3]] * 5, atol=0.01)

    series = X[100:] + np.geomspace(0.1, 100, 300)[:, None]
    probabilities = model.predict_proba(series)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(series), model.classes_[probabilities.argmax(axis=1)])

    is_mild = model.novelty(series) < 10
    assert np.sum(model.novelty(series[is_mild]) > 2) > 10
    is_other = model.decision_function(series[is_mild]) > 0
    assert_array_equal(model.predict(series[is_mild]) == "other", is_other)


def test_a_rare_class_is_not_novel(rng):
    levels = np.repeat([0, 8], [597, 3])
    model = gf.FieldClassifier(4, random_state=0)
    model.fit(rng.normal(size=(600, 32)) + levels[:, None], levels)
    assert np.median(model.novelty(rng.normal(size=(30, 32)) + 8)) < 1


@pytest.mark.parametrize("most_at_once", [5000, 400])
def test_overlapping_windows_do_not_vouch_for_each_other(most_at_once, monkeypatch, rng):
    """The label is whether a random walk will have risen, which nothing can foretell."""
    monkeypatch.setattr("gramfield._models.bank.MOST_AT_ONCE", most_at_once)
    steps = rng.normal(size=3100)
    windows = sliding_window_view(steps, 32)[:3000].cumsum(axis=1)
    rises = sliding_window_view(steps[32:], 16)[:3000].sum(axis=1) > 0

    def confidence(rows):
        model = gf.FieldClassifier(2, random_state=0).fit(windows[rows], rises[rows])
        return model.predict_proba(windows[1100::4]).max(axis=1).mean()

    assert confidence(np.arange(1000)) < 0.62
    # Once their order is lost, the same windows do mislead it.
    assert confidence(rng.permutation(1000)) > 0.66


def test_groups_do_not_vouch_for_themselves(rng):
    """Each subject has its own shape and an arbitrary label, and the rows are shuffled."""

    def draw():
        subjects = rng.permutation(np.arange(400) % 40)
        shapes = rng.normal(size=(40, 40))
        return shapes[subjects] + 0.2 * rng.normal(size=(400, 40)), subjects % 2, subjects

    series, labels, subjects = draw()
    strangers, _, _ = draw()
    model = gf.FieldClassifier(4, random_state=0)
    assert model.fit(series, labels).predict_proba(strangers).max(axis=1).mean() > 0.75
    model.fit(series, labels, groups=[f"subject {number}" for number in subjects])
    assert model.predict_proba(strangers).max(axis=1).mean() < 0.65


def test_many_small_classes_are_calibrated(rng):
    shapes = rng.normal(size=(400, 32)).cumsum(axis=1)
    labels = np.repeat(np.arange(400), 3)
    model = gf.FieldClassifier(4, random_state=0)
    model.fit(shapes[labels] + 0.3 * rng.normal(size=(1200, 32)), labels)
    assert abs(overconfidence(model, shapes + 0.3 * rng.normal(size=(400, 32)), range(400))) < 0.05


def test_a_fit_in_many_parts_is_calibrated(monkeypatch, rng):
    monkeypatch.setattr("gramfield._models.bank.MOST_AT_ONCE", 500)
    series, labels = gf.datasets.make_cbf(8000, 1)
    series = series[:, ::4] + 3 * rng.normal(size=(8000, 32))
    model = gf.FieldClassifier(2, random_state=0).fit(series[:6000], labels[:6000])
    assert abs(overconfidence(model, series[6000:], labels[6000:])) < 0.05
