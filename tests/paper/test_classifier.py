"""The paper's classifier and its search."""

import copy
import pickle
import warnings

import gramfield as gf
import joblib
import numpy as np
import pytest
from gramfield._linear import svm
from gramfield._paper.splits import TrainingSet
from gramfield._tables.inputs import as_batch
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning

X, Y = gf.datasets.make_cbf(90, 0)


def classifier(**options):
    grid = {"image_sizes": (12, 16), "n_bins": (4, 8), "random_state": 0}
    return gf.TiledCNNClassifier(**grid | options)


def scores(model):
    return model.cv_results_["mean_test_score"]


def test_ties_go_to_larger_images_more_bins_and_softer_margins(rng):
    easy = np.sin(np.outer([1, 4] * 10, np.arange(60) / 9)) + 0.01 * rng.normal(size=(20, 60))
    model = classifier(C=(1, 10)).fit(easy, [0, 1] * 10)
    assert scores(model).tolist() == [1] * 8
    assert model.best_params_ == {"image_size": 16, "n_bins": 8, "C": 1}


def test_fine_tuning_does_not_touch_the_scores():
    plain = classifier(fine_tune=False).fit(X, Y)
    tuned = classifier(fine_tune=True).fit(X, Y)
    assert_array_equal(scores(plain), scores(tuned))
    assert not np.allclose(plain.network_.weights_[0], tuned.network_.weights_[0])


def test_random_labels_score_at_chance(rng):
    assert classifier().fit(X, rng.permutation(Y)).best_score_ < 0.55


@pytest.mark.parametrize(("n_classes", "sample"), [(3, 600), (9, 675)])
def test_a_large_set_is_searched_on_a_stratified_sample(rng, monkeypatch, n_classes, sample):
    class_sizes = []
    splits = TrainingSet.splits

    def recorded(self, *arguments):
        class_sizes.extend(np.bincount(self.labels))
        return splits(self, *arguments)

    monkeypatch.setattr(TrainingSet, "splits", recorded)
    model = classifier(image_sizes=10, n_bins=4, C=0.01, fine_tune=False)
    model.fit(rng.normal(size=(900, 12)), np.arange(900) % n_classes)
    assert class_sizes == [sample // n_classes] * n_classes


def test_unlabelled_series_join_the_pretraining():
    model = classifier(image_sizes=12, n_bins=4)
    alone = model.fit(X[:20], Y[:20]).network_.objective_history_[0][0]
    model.fit(X[:20], Y[:20], X_unlabeled=X[20:40, :99])
    assert model.network_.objective_history_[0][0] > 1.5 * alone
    with pytest.raises(ValueError, match="X_unlabeled: NaN at series 0"):
        model.fit(X, Y, X_unlabeled=[[1, np.nan]])


def test_more_series_than_one_gram_matrix_holds():
    many, labels = gf.datasets.make_cbf(2400, 1)
    assert classifier(image_sizes=16, n_bins=4).fit(many, labels).score(X, Y) > 0.9


class TestWindows:
    @staticmethod
    def unpredictable(rng):
        """Windows of a random walk, whose label changes at random every 16 samples."""
        labels = np.repeat(rng.integers(2, size=43), 16)
        return gf.windows(rng.normal(size=len(labels)).cumsum(), 64, 1, label=labels)

    def test_they_bring_their_labels(self, rng):
        frequency = np.repeat([0.2, 0.6, 0.2, 0.6], 500)
        signal = np.sin(frequency.cumsum()) + 0.2 * rng.normal(size=2000)
        windows = gf.windows(signal, 50, 10, label=np.where(frequency < 0.4, "slow", "fast"))
        model = classifier().fit(windows[:90])
        assert model.classes_.tolist() == ["fast", "slow"]
        assert model.score(windows[100:]) > 0.9
        gf.save(model, "model.gramfield")
        assert gf.load("model.gramfield").windowing_ == windows.windowing

    def test_overlapping_ones_do_not_vouch_for_each_other(self, rng):
        windows = self.unpredictable(rng)
        model = classifier(fine_tune=False)
        assert model.fit(np.asarray(windows), windows.y).best_score_ > 0.8
        assert model.fit(windows).best_score_ < 0.65

    @pytest.mark.parametrize("groups", [None, np.arange(625) // 200])
    def test_no_split_shares_a_sample_and_each_window_is_tested_once(self, rng, groups):
        windows = self.unpredictable(rng)
        training = TrainingSet(as_batch(windows), windows.y, groups)
        rows = np.sort(rng.permutation(625)[:300])
        splits = training.take(rows).splits(5, np.random.RandomState(0))
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(300))
        for train, test in splits:
            distances = np.abs(windows.start[rows, None] - windows.start[rows[test]]).min(axis=1)
            assert_array_equal(train, np.flatnonzero(distances >= 64))

    def test_one_run_for_each_class_is_validated_by_time(self, rng):
        runs = [np.sin(np.arange(900) * step) + 0.1 * rng.normal(size=900) for step in (0.1, 0.9)]
        windows = gf.windows(runs, 40, 10)
        assert classifier().fit(windows, windows.groups).best_score_ > 0.95

    def test_a_recording_that_is_too_short_is_refused(self, rng):
        windows = gf.windows(rng.normal(size=70), 60, 1, label=np.arange(70) % 2)
        with pytest.raises(ValueError, match="all its windows overlap"):
            classifier().fit(windows)


def test_copies_within_a_group_do_not_vouch_for_each_other(rng):
    subjects = np.repeat(np.arange(30), 4)
    series = X[subjects] + 0.01 * rng.normal(size=(120, 128))
    labels = rng.permutation(Y)[subjects]
    assert classifier().fit(series, labels).best_score_ > 0.95
    assert classifier().fit(series, labels, groups=subjects.astype(str)).best_score_ < 0.6


def test_noisy_labels_converge_at_every_c(rng):
    many, labels = gf.datasets.make_cbf(700, 1)
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        classifier(image_sizes=16, n_bins=8, fine_tune=False).fit(many, rng.permutation(labels))


def test_channels_last_is_refused_unless_the_caller_insists():
    transposed = X.reshape(30, 3, 128).transpose(0, 2, 1)[:6, :20]
    with pytest.raises(ValueError, match=r"transpose\(0, 2, 1\).*channels_first=True"):
        classifier().fit(transposed, Y[:6])
    assert classifier(channels_first=True).fit(transposed, Y[:6]).n_channels_ == 20


def test_predicting_writes_nothing_to_the_model():
    model = classifier(n_jobs=2).fit(X, Y).set_params(n_jobs=1)
    before = pickle.dumps(model)
    model.predict(X)
    model.images(X)
    assert pickle.dumps(model) == before


def test_a_failed_fit_leaves_the_old_model(monkeypatch):
    model = classifier(scaling="dataset").fit(X, Y)
    before = model.decision_function(X)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(svm.LinearSvm, "fit", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(5 * X, np.arange(90) % 2)
    assert_array_equal(model.decision_function(X), before)
    assert model.classes_.tolist() == ["bell", "cylinder", "funnel"]


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_the_search_runs_on_joblibs_backends(backend):
    with joblib.parallel_config(backend, n_jobs=2):
        shared = classifier().fit(X, Y)
    assert_array_equal(shared.decision_function(X), classifier().fit(X, Y).decision_function(X))


def test_an_svm_that_stops_at_its_cap_says_so(monkeypatch):
    monkeypatch.setattr(svm, "MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning) as caught:
        classifier(C=100).fit(X, Y)
    search, refit = (str(warning.message) for warning in caught)
    assert "C = 100, so their scores are approximate" in search
    assert "C = 100, so the model is approximate" in refit


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (lambda m: {"intercept_": m.intercept_[:2]}, "intercept_ has 2 outputs"),
        (lambda m: {"classes_": m.classes_[:2]}, "coef_ must have 1 rows"),
        (lambda m: {"best_params_": m.best_params_ | {"image_size": 20}}, "coef_ must have the"),
        (lambda m: {"n_channels_": 2}, "weights_ must take 4 channels"),
        (lambda m: {"scaling": "dataset"}, "scaling_ must be there"),
    ],
)
@pytest.mark.filterwarnings("ignore:load will refuse")
def test_a_saved_model_whose_parts_disagree_is_refused(changes, message):
    model = classifier(image_sizes=12, n_bins=4, fine_tune=False).fit(X[:12], Y[:12])
    altered = copy.copy(model)
    vars(altered).update(changes(model))

    def round_trip():
        gf.save(altered, "model.gramfield")
        gf.load("model.gramfield")

    with pytest.raises(ValueError, match=message):
        round_trip()
