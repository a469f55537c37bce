"""What the models do with names, orientation, windows, Dask arrays and interruptions."""

import multiprocessing
import pickle
import sys
import threading
import tracemalloc

import dask
import dask.array as da
import gramfield as gf
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

X, _NAMES = gf.datasets.make_cbf(60, 0)
Y = np.unique(_NAMES, return_inverse=True)[1]


@pytest.fixture(params=[gf.FieldClassifier, gf.FieldRegressor])
def model(request):
    return request.param(2, random_state=0)


@pytest.fixture
def recording(rng):
    """Two channels at 10 Hz from five subjects, whose state sets the frequency."""
    state = np.arange(3000) // 150 % 2
    return pd.DataFrame(
        {
            "time": pd.date_range("2024-01-01", periods=3000, freq="100ms"),
            "subject": np.arange(3000) // 600,
            "x": np.sin(np.cumsum(0.4 + 0.8 * state)),
            "noise": rng.normal(size=3000),
            "label": state,
        }
    )


def test_column_names_are_checked_as_scikit_learn_does(model):
    check_dataframe_column_names_consistency(type(model).__name__, model)


def test_column_names_survive_saving(model):
    frame = pd.DataFrame(X).add_prefix("t")
    gf.save(model.fit(frame, Y), "model")
    assert_array_equal(gf.load("model").predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="same order"):
        gf.load("model").predict(frame.sort_index(axis=1))
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_windows_bring_their_labels_groups_and_names(model, recording):
    windows = gf.windows(recording, "3s", 10, id="subject", pure=True)
    expected = clone(model).fit(np.asarray(windows), windows.y, groups=windows.groups)
    gf.save(model.fit(windows), "model")
    loaded = gf.load("model")
    assert_array_equal(loaded.predict(windows), expected.predict(np.asarray(windows)))
    assert loaded.windowing_[:3] == (30, 10, pytest.approx(0.1))
    assert list(loaded.channel_names_) == ["x", "noise"]
    assert loaded.score(windows) > 0.9
    assert cross_val_score(model, windows, windows.y, cv=windows.folds(5)).min() > 0.8

    swapped = gf.windows(recording, 30, columns=["noise", "x"], id="subject")
    for call in (loaded.predict, loaded.partial_fit, loaded.features_.transform):
        with pytest.raises(ValueError, match="Channel names must be in the same order"):
            call(swapped)


def test_partial_fit_keeps_the_first_batchs_names(model, recording):
    windows = gf.windows(recording, 30, id="subject")
    model.partial_fit(windows[:50]).partial_fit(windows[50:])
    assert list(model.channel_names_) == list(model.features_.channel_names_) == ["x", "noise"]
    assert model.windowing_.window == 30


@pytest.mark.parametrize(("channels", "is_smooth"), [(3, False), (9, False), (40, True)])
def test_channels_last_is_refused_unless_insisted_on(model, rng, channels, is_smooth):
    series = rng.normal(size=(60, 100, channels))
    if is_smooth:
        series = series.cumsum(axis=1)
    with pytest.raises(ValueError, match=r"X.transpose\(0, 2, 1\).*channels_first=True"):
        model.fit(series, Y)
    assert clone(model).set_params(channels_first=True).fit(series, Y).n_channels_ == 100
    with pytest.raises(ValueError, match=r"X.transpose\(0, 2, 1\)"):
        model.fit(series.transpose(0, 2, 1), Y).predict(series)


def test_many_channels_of_short_series_are_taken(model, rng):
    assert model.fit(rng.normal(size=(60, 100, 15)).cumsum(axis=2), Y).n_channels_ == 100
    assert model.fit(rng.normal(size=(60, 100, 30)), Y).n_channels_ == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [1] * 59}, "sample_weight has 59"),
        ({"sample_weight": [1] * 59 + [-1]}, "negative at position 59"),
        ({"sample_weight": [1] * 59 + [np.nan]}, "NaN or infinity at position 59"),
        ({"sample_weight": 0}, "zero"),
        ({"groups": [1, 2]}, "groups has 2"),
        ({"groups": ["a"] * 59 + [None]}, "groups contains None at position 59"),
    ],
)
def test_bad_weights_and_groups(model, options, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y, **options)


def counted(array, chunks):
    """Return a Dask array, and a list that gains an entry whenever a chunk is computed."""
    computed = []

    def note(chunk):
        computed.append(chunk.shape)
        return chunk

    return da.from_array(array, chunks).map_blocks(note, meta=array), computed


def test_predictions_on_a_dask_array_are_lazy(model):
    model.fit(X, Y)
    names = ("predict", "predict_proba", "decision_function", "novelty")
    methods = [getattr(model, name) for name in names if hasattr(model, name)]
    source, computed = counted(X, ((25, 0, 35), 50))
    results = [method(source) for method in methods]
    expected = [method(X) for method in methods]
    assert not computed
    model.fit(X, Y[::-1])
    for result, values in zip(results, expected, strict=True):
        assert (result.shape, result.dtype) == (values.shape, values.dtype)
        assert_array_equal(result.compute(), values)


def test_lazy_features_come_in_chunks_that_fit_in_memory():
    features = gf.FieldFeatures(4, random_state=0).fit(X)
    lazy = features.transform(da.zeros((200_000, X.shape[1]), chunks=-1))
    assert lazy.blocks[0].nbytes <= 128 << 20


def test_a_filtered_dask_array_is_not_computed_until_it_is_asked_for(model):
    model.fit(X, Y)
    bad = X.copy()
    bad[47, 3] = np.inf
    is_kept = np.arange(len(X)) >= 20
    kept = da.from_array(bad, (20, -1))[da.from_array(is_kept, 20)]
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("a chunk was computed")):
        lazy = model.predict(kept)
    with pytest.raises(ValueError, match="series 7, channel 0, position 3") as caught:
        lazy.compute()
    assert "within its chunk" in caught.value.__notes__[0]


def test_dask_arrays_of_unknown_length_and_with_bad_values(model):
    source = da.from_array(X, (20, -1))
    kept = source[source[:, 0] > 0]
    is_kept = X[:, 0] > 0
    assert_array_equal(
        model.fit(kept, Y[is_kept]).predict(kept).compute(), model.predict(X[is_kept])
    )
    bad = X.copy()
    bad[47, 3] = np.inf
    with pytest.raises(ValueError, match="series 47, channel 0, position 3"):
        model.predict(da.from_array(bad, 20)).compute()
    with pytest.raises(ValueError, match="2 channels"):
        model.predict(da.ones((4, 2, 30)))


def test_fit_reads_a_large_dask_array_once_and_in_little_memory(rng, monkeypatch):
    monkeypatch.setattr("gramfield._base.dask._MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr("gramfield._models.settings.MOST_AT_ONCE", 200)
    series = rng.normal(size=(6000, 1000))
    y = series[:, 0]
    source, computed = counted(series, (100, -1))
    model = gf.FieldRegressor(1, random_state=0)
    tracemalloc.start()
    with dask.config.set(scheduler="synchronous"):
        model.fit(source, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(computed) == 60
    assert peak < series.nbytes / 2
    assert_array_equal(model.coef_, clone(model).fit(series, y).coef_)


def test_progress_is_shown_when_asked_for(model, capsys):
    model.fit(X, Y)
    assert not capsys.readouterr().err
    model.set_params(verbose=True).fit(X, Y)
    assert "/60" in capsys.readouterr().err


def test_using_a_model_does_not_change_it(model):
    model.fit(X, Y).set_params(n_jobs=1, missing="raise")
    before = pickle.dumps(model)
    for method in (model.predict, model.novelty, model.explain):
        method(X[:5])
    assert pickle.dumps(model) == before


def interrupt_at(line, call):
    """Interrupt a call once gramfield has run this many lines; return whether it got there."""
    lines = 0

    def trace(frame, event, _):
        nonlocal lines
        if "gramfield" not in frame.f_code.co_filename:
            return None
        lines += event == "line"
        if lines == line:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_an_interrupted_fit_leaves_the_old_model(model, method):
    old = model.partial_fit(X[:9, :20], Y[:9]).predict(X[:5])
    line = 1
    while interrupt_at(line, lambda: getattr(model, method)(X[9:15, :30], Y[9:15] % 2)):
        if model.n_samples_seen_ != 9:  # It came after the new model had taken the old one's place.
            break
        assert_array_equal(model.predict(X[:5]), old)
        line += 41
    assert line > 300
    assert model.n_samples_seen_ == (6 if method == "fit" else 15)


def test_a_failed_first_fit_leaves_no_model(model):
    with pytest.raises(ValueError, match="n_bands"):
        model.set_params(n_bands=0).fit(X, Y)
    assert not [name for name in vars(model) if name.endswith("_")]
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_while_another_thread_fits_can_fit():
    has_fitted = threading.Event()
    is_over = threading.Event()

    def keep_fitting():
        while not is_over.is_set():
            gf.FieldClassifier(2).fit(X, Y)
            has_fitted.set()

    thread = threading.Thread(target=keep_fitting)
    thread.start()
    has_fitted.wait(60)
    child = multiprocessing.get_context("fork").Process(
        target=gf.FieldClassifier(2).fit, args=(X, Y)
    )
    child.start()
    is_over.set()
    child.join(60)
    child.kill()
    thread.join()
    assert child.exitcode == 0
