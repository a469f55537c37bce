"""The evidence that `explain` gives, and its figure."""

import gramfield as gf
import numpy as np
import pytest
from gramfield._base.batch import Batch
from models import bank_reference as reference
from numpy.testing import assert_allclose, assert_array_equal

X, Y = gf.datasets.make_cbf(120, random_state=0)


@pytest.fixture(scope="module")
def model():
    return gf.FieldClassifier(random_state=0).fit(X[:60], Y[:60])


@pytest.mark.parametrize("view", ["fields", "spectrum", "linear"])
@pytest.mark.parametrize("length", [3, 40, 300, 4000])
def test_every_views_evidence_adds_up_to_the_prediction(rng, view, length):
    series = rng.normal(size=(30, 2, 300))
    model = gf.FieldRegressor(6, views=view, channels="all", random_state=0)
    model.fit(series, series[:, 0].std(axis=1) * 100)
    new = rng.normal(size=(3, 2, length))
    new[0, :, -1] = np.nan
    evidence = model.explain(new)
    predicted = model.features_.transform(new) @ model.coef_
    assert_allclose(evidence.sum(axis=(1, 2)), predicted, rtol=1e-3, atol=2e-3)
    assert not evidence[0, :, -1].any()


def test_a_result_that_cannot_fit_is_refused_before_any_work(model):
    windows = gf.windows(np.zeros(3_000_000), 100_000, 1)
    with pytest.raises(MemoryError, match="explain fewer series"):
        model.explain(windows)


@pytest.mark.parametrize("statistic", ["on", "peak", "excess", "stretches"])
def test_one_features_evidence_equals_the_reference(rng, statistic):
    series = rng.normal(size=(20, 1, 50))
    transformer = gf.FieldFeatures(4, random_state=0).fit(series[1:])
    bank = transformer._views.banks[0]
    names = transformer.get_feature_names_out()
    coef = 1.0 * (names == f"band0_ch0_level_d1_lag0_gadf_{statistic}_9")[None]
    above = reference.responses(bank, 0, series[0], np.arange(50))[1, :, 9] - bank.biases[0, 1, 9]
    value = reference.named_features(bank, series[0])[0, "gadf", statistic][9]
    events = {
        "on": above > 0,
        "peak": above == above.max(),
        "excess": np.maximum(above, 0),
        "stretches": np.diff(1 * (above > 0), prepend=0) > 0,
    }[statistic]
    expected = np.zeros(50)
    for time, part in enumerate(value * events / events.sum()):
        start = np.clip(time - 1, 0, 46)
        expected[start : start + 4] += part / 4
    means = np.zeros(bank.n_features, np.float32)
    evidence = np.empty((1, 1, 50))
    block = Batch(series[:1]).block(slice(None), True)
    bank.explain(block, coef.astype(np.float32), np.zeros(1, np.uintp), means, evidence, None)
    assert_allclose(evidence[0, 0], expected, atol=1e-5)


def test_evidence_adds_up_to_the_decision(model):
    decisions = model.decision_function(X[60:]) - model.intercept_
    predicted = model.classes_.searchsorted(model.predict(X[60:]))
    totals = model.explain(X[60:]).sum(axis=(1, 2))
    assert_allclose(totals, decisions[np.arange(60), predicted], atol=1e-4)


def test_a_planted_burst_is_found(rng):
    y = np.arange(200) % 2
    series = rng.normal(size=(200, 3, 200))
    starts = rng.integers(180, size=200)
    for row in np.flatnonzero(y):
        series[row, 1, starts[row] : starts[row] + 20] += 4 * np.sin(1.3 * np.arange(20))
    model = gf.FieldClassifier(random_state=0).fit(series[:100], y[:100])
    evidence = model.explain(series[101::2])
    channels, times = np.divmod(evidence.reshape(50, -1).argmax(axis=1), 200)
    offsets = times - starts[101::2]
    assert np.mean((channels == 1) & (offsets >= 0) & (offsets < 20)) >= 0.95
    assert model.channel_weights_.argmax() == 1
    assert model.channel_weights_.sum() == pytest.approx(1)


def test_blanking_the_evidence_lowers_the_score(model, rng):
    test = X[60:]
    predicted = model.decision_function(test).argmax(axis=1)

    def drop(times):
        blanked = test.copy()
        np.put_along_axis(blanked, times, np.nan, axis=1)
        change = model.decision_function(test) - model.decision_function(blanked)
        return change[np.arange(60), predicted].mean()

    top = np.argsort(-model.explain(test)[:, 0], axis=1)[:, :13]
    stretches = rng.integers(115, size=(60, 1)) + np.arange(13)
    assert drop(top) > 1.5 * drop(stretches) > 0
    assert drop(top) > 3 * drop(rng.random(test.shape).argsort(axis=1)[:, :13])


def test_unequal_lengths_and_padding(model):
    short, whole = model.explain([X[0, :90], X[1]])
    assert_array_equal(whole, model.explain(X[1:2])[0])
    padded = np.r_[X[0, :90], np.full(38, np.nan)]
    assert_array_equal(model.explain(padded[None])[0, 0], np.r_[short[0], np.zeros(38)])


def test_the_figure_shows_the_evidence(model):
    (ax,) = gf.plot.explanation(model, X[60])
    assert_array_equal(ax.lines[0].get_ydata(), X[60])
    assert_array_equal(ax.images[0].get_array(), model.explain(X[60:61])[0])
    assert model.predict(X[60:61])[0] in ax.get_title("left")
    with pytest.raises(ValueError, match="one series"):
        gf.plot.explanation(model, X[:4, None])


def test_the_figure_picks_the_channels_with_most_evidence(rng):
    series = rng.normal(size=(60, 9, 30))
    y = series[:, 8].mean(axis=1)
    model = gf.FieldRegressor(random_state=0).fit(series, y)
    axes = gf.plot.explanation(model, series[0])
    assert len(axes) == 6
    assert axes[-1].get_ylabel().startswith("channel 8")
    assert f"{model.predict(series[:1])[0]:.4g}" in axes[0].get_title("left")
