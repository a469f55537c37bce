"""A model must know when it does not know."""

import warnings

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


@pytest.mark.filterwarnings("ignore::gramfield.NoveltyWarning")
@pytest.mark.parametrize("labels", [Y, np.where(Y == "bell", "bell", "other")])
def test_probabilities_fall_to_equal_shares_and_keep_the_order_of_the_decisions(labels):
    model = gf.FieldClassifier(8, random_state=0).fit(X[:90], labels[:90])
    assert_allclose(model.predict_proba(X[:5] + 1000), 1 / len(model.classes_), atol=0.01)

    series = X[100:] * np.geomspace(1, 1e30, 300)[:, None]
    decisions = model.decision_function(series)
    if decisions.ndim == 1:
        decisions = np.c_[-decisions, decisions]
    assert_array_equal(model.predict_proba(series).argsort(axis=1), decisions.argsort(axis=1))
    assert_array_equal(model.predict(series), model.classes_[decisions.argmax(axis=1)])


def test_predict_counts_the_far_series_in_a_warning(model):
    regressor = gf.FieldRegressor(4, random_state=0).fit(X[:100], X[:100].std(axis=1))
    for each in (model, regressor):
        with warnings.catch_warnings(action="error"):
            each.predict(X[100:150])
        with pytest.warns(gf.NoveltyWarning, match="7 of 57 series are far"):
            each.predict(np.r_[X[100:150], 50 * X[:7]])


@pytest.mark.parametrize("fault", [lambda x: 0 * x, lambda x: 30 * x, lambda x: x + 10, np.cumsum])
def test_a_fault_in_a_channel_that_is_not_read_is_novel(rng, fault):
    series = rng.normal(size=(150, 3, 64))
    series[1::2, 0] += 0.8 * np.sin(np.arange(64) / 2)
    model = gf.FieldClassifier(4, views="fields", random_state=0)
    model.fit(series[:100], np.arange(100) % 2)
    assert model.channel_weights_[2] == 0
    assert np.mean(model.novelty(series[100:]) <= 1) > 0.9
    series[:, 2] = np.apply_along_axis(fault, 1, series[:, 2])
    assert model.novelty(series[100:]).min() > 1


def test_an_overload_that_is_removed_is_still_novel(model):
    series = X[100:130].copy()
    series[:, 40] = 1e9
    decisions = model.decision_function(series)
    assert_array_equal(decisions.argmax(axis=1), model.decision_function(X[100:130]).argmax(axis=1))
    assert model.novelty(series).min() > 2


def test_a_rare_class_is_not_novel(rng):
    levels = np.repeat([0, 8], [597, 3])
    model = gf.FieldClassifier(4, random_state=0)
    model.fit(rng.normal(size=(600, 32)) + levels[:, None], levels)
    assert np.median(model.novelty(rng.normal(size=(30, 32)) + 8)) < 1


@pytest.mark.parametrize("most_at_once", [5000, 400])
def test_overlapping_windows_do_not_vouch_for_each_other(most_at_once, monkeypatch, rng):
    """The label is whether a random walk will have risen, which nothing can foretell."""
    monkeypatch.setattr("gramfield._models.settings.MOST_AT_ONCE", most_at_once)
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
    monkeypatch.setattr("gramfield._models.settings.MOST_AT_ONCE", 500)
    series, labels = gf.datasets.make_cbf(8000, 1)
    series = series[:, ::4] + 3 * rng.normal(size=(8000, 32))
    model = gf.FieldClassifier(2, random_state=0).fit(series[:6000], labels[:6000])
    assert abs(overconfidence(model, series[6000:], labels[6000:])) < 0.05


def test_small_classes_that_are_too_many_for_one_ridge_are_calibrated(monkeypatch, rng):
    monkeypatch.setattr("gramfield._models.settings.MOST_AT_ONCE", 500)
    shapes = rng.normal(size=(200, 32)).cumsum(axis=1)
    labels = np.tile(np.arange(200), 3)
    model = gf.FieldClassifier(4, random_state=0)
    model.fit(shapes[labels] + 0.3 * rng.normal(size=(600, 32)), labels)
    series = shapes + 0.3 * rng.normal(size=(200, 32))
    assert model.score(series, range(200)) > 0.9
    assert abs(overconfidence(model, series, range(200))) < 0.1
