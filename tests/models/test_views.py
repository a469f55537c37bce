"""Which views a model chooses, and that everything works with each."""

import pickle

import dask.array as da
import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::gramfield.NoveltyWarning")

VIEWS = ("fields", "spectrum", "linear")


def tones(rng, count, length=1500):
    """Return noise with a faint tone of one of three pitches, at any gain."""
    y = np.arange(count) % 3
    phases = np.outer(np.take([1.0, 1.6, 2.3], y), np.arange(length)) + rng.uniform(
        0, 7, (count, 1)
    )
    X = 0.4 * np.sin(phases) + rng.normal(size=(count, length))
    return X * 10 ** rng.uniform(-1, 1, (count, 1)), y


def rmse(predicted, truth):
    return np.sqrt(np.mean(np.square(predicted - truth)))


def forecast(table, horizon=1, **options):
    """Return the model, and its error over that of the last value, on the last fifth."""
    cut = {"columns": list(table), "label": "load", "horizon": horizon}
    windows = gf.windows(table, 48, 5, **cut)
    past, future = windows[: len(windows) * 4 // 5], windows[len(windows) * 4 // 5 :]
    model = gf.FieldRegressor(4, random_state=0, **options).fit(past)
    last_values = np.asarray(future)[:, 0, -1]
    return model, rmse(model.predict(future), future.y) / rmse(last_values, future.y)


def test_a_faint_tone_is_heard_in_the_spectrum(rng):
    X, y = tones(rng, 180)
    model = gf.FieldClassifier(random_state=0).fit(X[:90], y[:90])
    assert model.view_weights_["spectrum"] > 0.25
    assert model.score(X[90:], y[90:]) > 0.95


def test_the_spectrum_ignores_the_gain(rng):
    X, y = tones(rng, 30)
    model = gf.FieldClassifier(4, views="spectrum", random_state=0).fit(X, y)
    assert_allclose(model.decision_function(X * 1e-6), model.decision_function(X), atol=0.02)


def test_shapes_are_seen_in_the_fields():
    model = gf.FieldClassifier(random_state=0).fit(*gf.datasets.make_cbf(60, random_state=0))
    assert model.view_weights_ == {"fields": 1, "spectrum": 0, "linear": 0}


def test_without_targets_the_features_are_the_fields_unless_views_are_named(rng):
    X, _ = tones(rng, 12)
    assert gf.FieldFeatures(2).fit_transform(X).shape == (12, 1920)
    named = gf.FieldFeatures(2, views=VIEWS).fit(X)
    assert all(named.view_weights_.values())
    assert len(set(named.get_feature_names_out())) == named.transform(X).shape[1]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_forecast_follows_a_trend(rng, offset):
    hours = np.arange(3000)
    load = offset + 0.04 * hours + 5 * np.sin(2 * np.pi * hours / 24) + rng.normal(0, 0.5, 3000)
    model, error = forecast(pd.DataFrame({"load": load}))
    assert error < 0.5
    assert model.view_weights_["linear"] >= 0.5


def test_a_forecast_of_a_random_walk_is_about_its_last_value(rng):
    walks = pd.DataFrame(rng.normal(size=(5000, 4)).cumsum(axis=0), columns=["load", *"abc"])
    assert forecast(walks, horizon=3)[1] < 1.04


def test_a_forecast_uses_a_channel_that_leads(rng):
    cause = rng.normal(size=3002)
    table = pd.DataFrame({"load": cause[:-2].cumsum(), "cause": cause[2:]})
    assert forecast(table)[1] < 0.2


def cycle_with_dropouts(rng):
    """Return windows of a cycle of 24 samples in two channels, and which end in a dropout."""
    phases = 2 * np.pi * np.arange(2000)[:, None] / 24 + [0, 1]
    table = pd.DataFrame(10 * np.sin(phases) + rng.normal(0, 0.3, (2000, 2)), columns=["a", "b"])
    table["load"] = table.a
    table.loc[37::37, ["a", "b"]] = np.nan
    windows = gf.windows(table, 48, 5, columns=["a", "b"], label="load", horizon=6)
    return table[["a", "b"]], windows, np.isnan(np.asarray(windows)[:, 0, -1])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_forecast_keeps_its_time_when_the_latest_samples_are_missing(rng, tmp_path, method):
    table, windows, is_cut_short = cycle_with_dropouts(rng)
    model = getattr(gf.FieldRegressor(4, random_state=0), method)(windows)
    gf.save(model, tmp_path / "model.gramfield")
    model = gf.load(tmp_path / "model.gramfield")

    # A forecast for one sample too early would be off by 1.8.
    forecasts = model.predict(windows)
    assert rmse(forecasts[is_cut_short], windows.y[is_cut_short]) < 0.6

    X = np.asarray(windows)
    without_horizon = gf.windows(table, 48, 5)[: len(X)]
    for same in (X, list(X), np.ma.masked_invalid(X), da.from_array(X), without_horizon):
        assert_allclose(model.predict(same), forecasts, atol=1e-3)
    parts = model.explain(windows).sum(axis=(1, 2))
    assert_allclose(parts + model.intercept_, forecasts, atol=1e-2)
    assert np.isnan(X[is_cut_short, :, -1]).all()


def test_a_missing_tail_is_padding_again_after_a_fit_without_a_horizon(rng):
    _, windows, is_cut_short = cycle_with_dropouts(rng)
    X = np.asarray(windows)
    model = gf.FieldRegressor(4, random_state=0).fit(windows).fit(X, windows.y)
    padded = X[is_cut_short]
    assert_allclose(model.predict(padded), model.predict(padded[:, :, :-1]), atol=1e-3)
    with pytest.raises(ValueError, match="NaN"):
        model.set_params(missing="raise").fit(windows)


def test_the_fields_correct_what_a_line_cannot_forecast():
    load = np.full(3000, 0.3)
    for time in range(2, 3000):
        load[time] = 1 - 1.4 * load[time - 1] ** 2 + 0.3 * load[time - 2]
    table = pd.DataFrame({"load": np.convolve(load, np.ones(4), "valid")})
    assert forecast(table)[1] < 0.97 * forecast(table, views="linear")[1]


@pytest.mark.parametrize("views", [*VIEWS, VIEWS])
def test_everything_works_with_every_view(rng, views):
    X, y = tones(rng, 60, 200)
    X = np.stack([X, rng.normal(size=X.shape)], axis=1)
    ragged = [x[:, : 150 + number] for number, x in enumerate(X[:30])]
    model = gf.FieldClassifier(2, views=views, random_state=0).fit(ragged, y[:30])
    model.partial_fit(X[30:], y[30:])
    named = {views} if isinstance(views, str) else set(views)
    assert {view for view, weight in model.view_weights_.items() if weight} == named
    assert sum(model.view_weights_.values()) == pytest.approx(1)
    assert model.channel_weights_.sum() == pytest.approx(1)

    decisions = model.decision_function(X)
    linear = model.features_.transform(X) @ model.coef_.T + model.intercept_
    assert_allclose(decisions, linear, atol=1e-3)
    assert_array_equal(model.decision_function(da.from_array(X, (25, -1, -1))).compute(), decisions)
    live = model.stream(hop=200, window=200, method="decision_function")
    assert_array_equal(live.extend(np.hstack(X[:4])), decisions[:4])
    gf.save(model, "model")
    for copy in (gf.load("model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))

    evidence = model.explain(ragged[:3], label=1)
    assert [each.shape for each in evidence] == [x.shape for x in ragged[:3]]
    totals = [each.sum() + model.intercept_[1] for each in evidence]
    assert_allclose(totals, model.decision_function(ragged[:3])[:, 1], atol=1e-3)


@pytest.mark.parametrize("other", [np.zeros, np.random.default_rng(1).standard_normal])
def test_a_forecast_stays_one_beside_a_target_that_is_none(rng, other):
    walk = rng.normal(0.3, 1, 4000).cumsum()
    X = np.lib.stride_tricks.sliding_window_view(walk, 33)[::4]
    y = np.c_[X[:, -1], other(len(X))]
    model = gf.FieldRegressor(4, random_state=0).fit(X[:700, :-1], y[:700])
    assert rmse(model.predict(X[700:, :-1])[:, 0], y[700:, 0]) < 1.1
