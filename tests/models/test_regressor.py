"""FieldRegressor's own parts."""

import gramfield as gf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

_random = np.random.default_rng(0)
FREQUENCY = _random.uniform(0.3, 0.8, 200)
AMPLITUDE = _random.uniform(1, 3, 200)
X = AMPLITUDE[:, None] * np.sin(
    FREQUENCY[:, None] * np.arange(64) + _random.uniform(0, 7, (200, 1))
)
X += 0.2 * _random.normal(size=X.shape)


def fit(y, **options):
    return gf.FieldRegressor(4, random_state=0).fit(X[:100], y[:100], **options)


@pytest.mark.parametrize(
    "y", [FREQUENCY, FREQUENCY[:, None], np.c_[FREQUENCY, AMPLITUDE]], ids=lambda y: str(y.shape)
)
def test_predictions_have_the_shape_of_y_and_survive_saving(y):
    model = fit(y)
    predicted = model.predict(X)
    assert predicted.shape == y.shape
    assert model.score(X[100:], y[100:]) > 0.95
    linear = model.features_.transform(X) @ model.coef_.T + model.intercept_
    assert_allclose(linear, predicted, atol=1e-4)
    gf.save(model, "model")
    assert_array_equal(gf.load("model").predict(X), predicted, strict=True)


@pytest.mark.parametrize(("unit", "offset"), [(1, 1e9), (1e-20, 0), (1e20, -1e24)])
def test_the_units_and_offset_of_a_target_do_not_matter(unit, offset):
    moved = fit(AMPLITUDE * unit + offset).predict(X)
    assert_allclose((moved - offset) / unit, fit(AMPLITUDE).predict(X), atol=1e-3)


def test_each_target_gets_its_own_penalty(rng):
    noise = 1e6 * rng.normal(size=200)
    model = fit(np.c_[FREQUENCY, noise, np.full(200, 7.0)])
    assert model.alpha_[0] < 0.1 < model.alpha_[1]
    predicted = model.predict(X[100:])
    assert_allclose(predicted[:, 0], FREQUENCY[100:], atol=0.06)
    assert predicted[:, 1].std() < 0.3 * noise.std()
    assert_allclose(predicted[:, 2], 7)


def test_a_huge_target_is_not_passed_on_to_its_lookalikes(monkeypatch):
    y = AMPLITUDE.copy()
    y[7] += 8
    lookalike = X[7:8] + 0.05
    excess = fit(y).predict(lookalike) - AMPLITUDE[7]
    monkeypatch.setattr("gramfield._models.fitting._OUTLYING_RESIDUAL", 1e9)
    assert excess < 0.7 * (fit(y).predict(lookalike) - AMPLITUDE[7])


def test_sample_weights_move_the_prediction():
    series = np.concatenate([X[:40], X[:40]])
    model = gf.FieldRegressor(2, random_state=0)
    model.fit(series, np.repeat([0, 1], 40), sample_weight=np.repeat([1, 3], 40))
    assert_allclose(model.predict(X[:40]), 0.75, atol=0.01)


def test_a_large_set_is_fitted_in_parts(monkeypatch):
    monkeypatch.setattr("gramfield._models.settings.MOST_AT_ONCE", 25)
    assert fit(AMPLITUDE + 1e6).score(X[100:], AMPLITUDE[100:] + 1e6) > 0.95


def test_the_explanation_sums_to_the_prediction():
    model = fit(np.c_[FREQUENCY, AMPLITUDE])
    parts = model.explain(X[:5], target=1).sum(axis=(1, 2))
    assert_allclose(parts + model.intercept_[1], model.predict(X[:5])[:, 1], atol=1e-3)
    with pytest.raises(ValueError, match="target must be at most 1"):
        model.explain(X[:5], target=2)


def test_unfamiliar_series_are_novel():
    model = fit(FREQUENCY)
    assert np.mean(model.novelty(X[100:]) <= 1) > 0.95
    assert model.novelty(X[100:] + 10).min() > 1


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.r_[np.zeros(7), np.nan, np.zeros(92)], "NaN or infinity at position 7"),
        (np.zeros(99), "100 series but y has 99"),
        (np.zeros((100, 2, 2)), "must have the shape"),
        (np.array(["a"] * 100), "holds text"),
        (1e200 * FREQUENCY, "give it in units"),
    ],
    ids=["gap", "count", "shape", "text", "spread"],
)
def test_bad_targets(y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit(y)
