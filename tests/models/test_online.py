"""Learning batch by batch."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import gramfield as gf
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone


def draw(count, seed, noise=2.0):
    series, labels = gf.datasets.make_cbf(count, seed)
    random = np.random.default_rng(seed)
    order = random.permutation(count)
    return series[order, ::4] + noise * random.normal(size=(count, 32)), labels[order]


X, Y = draw(900, 0)
X_TEST, Y_TEST = draw(600, 1)


@pytest.fixture
def model():
    return gf.FieldClassifier(2, random_state=0)


@pytest.fixture
def small_memory(monkeypatch):
    """Make a few hundred series overflow the memory."""
    for module in ("history", "learner"):
        monkeypatch.setattr(f"gramfield._models.{module}.MOST_SERIES", 128)


def feed(model, series, targets, size):
    for first in range(0, len(series), size):
        model.partial_fit(series[first : first + size], targets[first : first + size])
    return model


def test_while_the_memory_holds_everything_it_equals_fit(model):
    whole = clone(model).fit(X[:200], Y[:200])
    feed(model, X[:200], Y[:200], 20)
    assert_allclose(model.predict_proba(X_TEST), whole.predict_proba(X_TEST), atol=1e-4)
    assert model.n_samples_seen_ == 200


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize(("is_sorted", "loss"), [(False, 0.02), (True, 0.05)])
@pytest.mark.parametrize("size", [30, 400])
def test_past_its_memory_it_stays_close_to_fit(model, size, is_sorted, loss):
    order = np.argsort(Y, kind="stable") if is_sorted else np.arange(len(Y))
    losses = []
    for seed in range(3):  # One seed's loss varies by about 0.01.
        model = clone(model).set_params(random_state=seed)
        whole = clone(model).fit(X, Y).score(X_TEST, Y_TEST)
        accuracy = feed(model, X[order], Y[order], size).score(X_TEST, Y_TEST)
        losses.append(whole - accuracy)
    assert np.mean(losses) < loss
    assert model.predict_proba(X_TEST).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


def test_one_series_at_a_time(model):
    model.partial_fit(X[:1], Y[:1])
    assert_array_equal(model.predict(X[:3]), [Y[0]] * 3)
    assert_array_equal(model.predict_proba(X[:3]), np.ones((3, 1)))
    feed(model, X[1:90], Y[1:90], 1)
    whole = clone(model).fit(X[:90], Y[:90]).score(X_TEST, Y_TEST)
    assert model.score(X_TEST, Y_TEST) > whole - 0.03


@pytest.mark.usefixtures("small_memory")
def test_the_size_of_the_model_is_constant(model):
    sizes = [len(pickle.dumps(feed(model, X[:count], Y[:count], 100))) for count in (30, 900)]
    assert sizes[1] < 1.05 * sizes[0]


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize("saved_after", [40, 400])
@pytest.mark.parametrize(
    ("kind", "y"), [(gf.FieldClassifier, Y), (gf.FieldRegressor, X[:, :8].mean(axis=1))]
)
def test_learning_resumes_after_saving(kind, y, saved_after):
    model = kind(2, half_life=300, random_state=0)
    gf.save(feed(model, X[:saved_after], y[:saved_after], 40), "model")
    resumed = feed(gf.load("model"), X[400:600], y[400:600], 40)
    feed(model, X[400:600], y[400:600], 40)
    assert_array_equal(resumed.coef_, model.coef_)
    assert_array_equal(resumed.novelty(X_TEST), model.novelty(X_TEST))


@pytest.mark.usefixtures("small_memory")
def test_the_regressor_follows_fit():
    y = 1e6 + X[:, 8:16].mean(axis=1)
    model = gf.FieldRegressor(2, random_state=0)
    whole = clone(model).fit(X[:700], y[:700]).score(X[700:], y[700:])
    assert feed(model, X[:700], y[:700], 35).score(X[700:], y[700:]) > whole - 0.03
    with pytest.raises(ValueError, match="y has 2 targets, but the model has 1"):
        model.partial_fit(X[:5], X[:5, :2])


def test_it_goes_on_from_fit_without_forgetting(model):
    before = model.fit(X[:300], Y[:300]).score(X_TEST, Y_TEST)
    bells = np.flatnonzero(Y == "bell")[-60:]
    assert feed(model, X[bells], Y[bells], 10).score(X_TEST, Y_TEST) > before - 0.03


def test_a_class_can_be_added_after_fit(model):
    series, labels = draw(300, 2, noise=0)
    is_bell = labels == "bell"
    model.fit(series[~is_bell], labels[~is_bell])
    with pytest.raises(ValueError, match=r"the label 'bell'.*name it in classes"):
        model.partial_fit(series, labels)
    model.partial_fit(series[:150], labels[:150], classes=["bell"])
    assert list(model.classes_) == ["bell", "cylinder", "funnel"]
    assert model.score(series[150:], labels[150:]) > 0.9


def test_declared_classes_have_columns_and_others_are_refused(model):
    model.partial_fit(X[:10], [5] * 10, classes=[7, 5, 6])
    assert_array_equal(model.classes_, [5, 6, 7])
    assert model.predict_proba(X[:10]).shape == (10, 3)
    assert set(model.predict(X[:10])) == {5}
    with pytest.raises(ValueError, match="the label 8"):
        model.partial_fit(X[:2], [6, 8])
    assert model.n_samples_seen_ == 10


@pytest.mark.usefixtures("small_memory")
def test_a_late_class_at_a_new_level_is_seen(model, rng):
    labels = np.repeat([0, 20, 30], 300)
    feed(model, rng.normal(size=(900, 32)) + labels[:, None], labels, 50)
    assert model.score(rng.normal(size=(900, 32)) + labels[:, None], labels) > 0.99


@pytest.mark.usefixtures("small_memory")
@pytest.mark.parametrize("half_life", [15, 80])
def test_a_half_life_forgets_labels_that_have_changed(model, half_life):
    series, labels = draw(1000, 2, noise=0.5)
    is_bell = labels == "bell"
    swapped = np.r_[is_bell[:500], ~is_bell[500:]]
    assert (
        feed(clone(model), series[:900], swapped[:900], 25).score(series[900:], swapped[900:]) < 0.7
    )
    scores = []
    for seed in range(5):  # One seed alone scores from 0.86 to 0.97.
        forgetful = clone(model).set_params(half_life=half_life, random_state=seed)
        feed(forgetful, series[:900], swapped[:900], 25)
        scores.append(forgetful.score(series[900:], swapped[900:]))
    assert np.mean(scores) > 0.9


@pytest.mark.usefixtures("small_memory")
def test_a_half_life_follows_a_level_that_drifts(model):
    series, labels = draw(1000, 2, noise=0.5)
    series += np.linspace(0, 40, 1000)[:, None]
    feed(model.set_params(half_life=80), series[:950], labels[:950], 25)
    assert model.score(series[950:], labels[950:]) > 0.8


def test_unequal_lengths_gaps_and_weights(model):
    series = [x[: 24 + k % 9].copy() for k, x in enumerate(X[:120])]
    series[70][5] = np.nan
    weights = np.arange(120) % 3
    model.set_params(class_weight="balanced")
    whole = clone(model).fit(series, Y[:120], weights)
    for rows in (slice(60), slice(60, 120)):
        model.partial_fit(series[rows], Y[rows], sample_weight=weights[rows])
    assert_allclose(model.predict_proba(X_TEST), whole.predict_proba(X_TEST), atol=1e-4)


def test_a_bad_batch_is_named_and_changes_nothing(model):
    before = pickle.dumps(model.partial_fit(X[:50], Y[:50]))
    bad = X[50:60].copy()
    bad[3, 4] = np.inf
    with pytest.raises(ValueError, match="series 3, channel 0, position 4"):
        model.partial_fit(bad, ["new"] * 10)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("half_life", [0, -1, np.nan, "1h"])
def test_bad_half_lives(model, half_life):
    with pytest.raises((TypeError, ValueError), match="half_life"):
        model.set_params(half_life=half_life).partial_fit(X[:9], Y[:9])


def test_a_late_class_brings_back_the_channel_that_shows_it(rng):
    y = np.concatenate([np.arange(2000) % 2, np.full(300, 2), np.arange(300) % 3])
    X = rng.normal(size=(len(y), 4, 40))
    phases = np.outer(np.where(y == 1, 0.6, 0.3), np.arange(40)) + rng.uniform(0, 6, (len(y), 1))
    X[:, 0] = np.sin(phases) + 0.3 * X[:, 0]
    X[y == 2, 1] *= 1.8
    model = gf.FieldClassifier(random_state=0)
    for rows in np.array_split(np.arange(2300), 10):
        model.partial_fit(X[rows], y[rows])
    assert model.score(X[2300:], y[2300:]) > 0.9


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
@pytest.mark.parametrize("sign", ["channel", "spike"])
@pytest.mark.parametrize("comes_alone", [False, True])
def test_a_late_class_is_learnt_wherever_it_shows(rng, start, sign, comes_alone):
    def make(count, n_classes):
        y = np.arange(count) % n_classes
        X = rng.normal(size=(count, 3, 48))
        X[y == 1, 0] += 1.5 * np.sin(np.arange(48) / 2)
        if sign == "channel":
            X[y == 2, 2] += 3 * np.sin(np.arange(48) / 1.3)
        else:
            X[y == 2, 0, rng.integers(48, size=np.sum(y == 2))] += 1e5
        return X, y

    model = gf.FieldClassifier(8, random_state=0)
    getattr(model, start)(*make(1200, 2))
    for _ in range(2):
        X, y = make(150, 3)
        rows = y == 2 if comes_alone else slice(None)
        model.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    X, y = make(300, 3)
    assert model.score(X, y) > 0.95
    assert np.mean(model.novelty(X) <= 1) > 0.9


def test_a_call_during_another_is_refused_and_loses_nothing(model):
    class Interrupting(list):
        """Labels that, as they are read, let another thread call the model."""

        def __iter__(self):
            if not others:
                others.append(pool.submit(model.partial_fit, X[30:60], Y[30:60]).exception())
            return super().__iter__()

    others = []
    with ThreadPoolExecutor(1) as pool:
        model.partial_fit(X[:30], Interrupting(Y[:30]))
    assert "another thread" in str(others[0])
    assert model.partial_fit(X[30:60], Y[30:60]).n_samples_seen_ == 60


@pytest.mark.usefixtures("small_memory")
@pytest.mark.filterwarnings("ignore::gramfield.NoveltyWarning")
def test_corrections_keep_the_forecast_of_a_counter_precise(rng):
    counter = np.cumsum(100 + rng.normal(size=3000))
    windows = np.lib.stride_tricks.sliding_window_view(counter, 9)
    model = gf.FieldRegressor(views="linear", random_state=0).fit(windows[:60, :8], windows[:60, 8])
    feed(model, windows[60:2900, :8], windows[60:2900, 8], 100)
    assert np.abs(model.predict(windows[2900:, :8]) - windows[2900:, 8]).mean() < 1.2
