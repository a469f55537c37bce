"""The ridge, its folds and its corrections, against slow references that refit for every fold."""

import numpy as np
import pytest
from gramfield._base.folds import Fold, contiguous_folds
from gramfield._linear import calibration
from gramfield._linear.head import Head, Past, Rows, find_centroids
from gramfield._linear.ridge import PENALTIES, Ridge
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn import linear_model

COUNT = 40
WIDTH = 30
ROWS = np.arange(COUNT)
LEAVE_ONE_OUT = [Fold(ROWS[[row]], np.array([True])) for row in ROWS]
WITH_MARGINS = [
    Fold(ROWS[:25], ROWS[:25] < 20),
    Fold(ROWS[17:30], ROWS[17:30] >= 20),
    Fold(ROWS[30:], ROWS[30:] >= 30),
]


@pytest.fixture
def problem(rng):
    """Features, weights, and a clean and a noisy target."""
    features = rng.normal(size=(COUNT, WIDTH)).astype(np.float32)
    signal = features @ rng.normal(size=WIDTH)
    targets = np.c_[signal, signal + 8 * rng.normal(size=COUNT)]
    return features, rng.uniform(0.2, 2, COUNT), targets


def refit(problem, train, penalty):
    features, weights, targets = problem
    model = linear_model.Ridge(penalty * WIDTH)
    return model.fit(features[train].astype(float), targets[train], weights[train])


def held_out_by_refitting(problem, folds, penalty):
    features, _, targets = problem
    held_out = np.full(targets.shape, np.nan)
    for left_out, is_tested in folds:
        model = refit(problem, np.delete(ROWS, left_out), penalty)
        held_out[left_out[is_tested]] = model.predict(features[left_out[is_tested]])
    return held_out


@pytest.mark.parametrize("n_precise", [0, 10, WIDTH])
def test_the_solution_equals_scikit_learns(problem, n_precise):
    features, weights, targets = problem
    penalties = np.array([0.01, 1.0])
    solution = Ridge(features, weights, WIDTH, None, n_precise=n_precise).solve(targets, penalties)
    theirs = refit(problem, ROWS, penalties)
    assert_allclose(solution.coef, theirs.coef_, atol=1e-3)
    assert_allclose(solution.predict(features, None), theirs.predict(features), atol=2e-3)


@pytest.mark.parametrize("folds", [LEAVE_ONE_OUT, WITH_MARGINS], ids=["one", "margins"])
def test_held_out_outputs_equal_those_of_refitted_models(problem, folds):
    features, weights, targets = problem
    ridge = Ridge(features, weights, WIDTH, None)
    # scikit-learn does not penalise the intercept at all, which shows under a high penalty.
    penalties, held_out = ridge.tune(targets, weights, folds, are_compared=False)
    for output, penalty in enumerate(penalties):
        tried = PENALTIES[np.abs(np.log10(PENALTIES / penalty)) < 0.3]
        refitted = [held_out_by_refitting(problem, folds, each) for each in tried]
        assert np.abs(refitted - held_out)[:, :, output].max(axis=1).min() < 0.03
    expected = held_out_by_refitting(problem, folds, 0.1)
    assert_allclose(ridge.held_out(targets, folds, 0.1), expected, atol=0.01)


def test_each_penalty_has_the_least_leave_one_out_error(problem):
    features, weights, targets = problem

    def errors(penalty):
        return weights @ np.square(held_out_by_refitting(problem, LEAVE_ONE_OUT, penalty) - targets)

    ridge = Ridge(features, weights, WIDTH, None)
    penalties, _ = ridge.tune(targets, weights, LEAVE_ONE_OUT, are_compared=False)
    least = np.min([errors(penalty) for penalty in PENALTIES], axis=0)
    assert np.all(errors(penalties) < 1.01 * least)
    assert penalties[0] < penalties[1]


def test_compared_outputs_share_a_penalty_that_does_not_merely_shrink_them(rng):
    ridge = Ridge(rng.normal(size=(COUNT, WIDTH)).astype(np.float32), np.ones(COUNT), WIDTH, None)
    noise = rng.normal(size=(COUNT, 6))
    noise -= noise.mean(axis=0)
    apart, _ = ridge.tune(noise, ridge.weights, LEAVE_ONE_OUT, are_compared=False)
    shared, _ = ridge.tune(noise, ridge.weights, LEAVE_ONE_OUT, are_compared=True)
    assert len(set(shared)) == 1
    assert shared[0] < np.median(apart) / 3


@pytest.mark.parametrize("n_precise", [0, 6])
def test_copies_with_extreme_weights_can_be_solved(rng, n_precise):
    features = rng.normal(size=(4, 6)).astype(np.float32).repeat(150, axis=0)
    features += rng.normal(0, 1e-4, features.shape).astype(np.float32)
    targets = features[:, :1].astype(float)
    ridge = Ridge(features, 10.0 ** rng.uniform(-12, 8, 600), 6, None, n_precise=n_precise)
    assert_allclose(ridge.solve(targets, PENALTIES[:1]).predict(features, None), targets, atol=0.01)


def folds_of(features, strata, groups=None):
    folds = contiguous_folds(features @ features.T, strata, groups)
    tested = np.concatenate([left_out[is_tested] for left_out, is_tested in folds])
    assert_array_equal(np.sort(tested), np.arange(len(strata)))
    return folds


def test_independent_examples_get_a_block_of_each_class_and_no_margin(rng):
    strata = np.repeat([0, 1], [80, 160])
    folds = folds_of(rng.normal(size=(240, 200)) + 3 * strata[:, None], strata)
    assert_array_equal(folds[1].left_out, np.r_[10:20, 100:120])
    assert all(fold.is_tested.all() for fold in folds)


def test_overlapping_windows_get_a_margin(rng):
    sums = rng.normal(size=(410, 200)).cumsum(axis=0)
    folds = folds_of(sums[10:] - sums[:-10], np.zeros(400, int))
    assert_array_equal(folds[2].left_out[folds[2].is_tested], np.arange(100, 150))
    assert set(range(91, 159)) <= set(folds[2].left_out)
    assert len(folds[2].left_out) < 100


def test_groups_are_left_out_whole(rng):
    groups = rng.integers(20, size=200)
    for left_out, _ in folds_of(rng.normal(size=(200, 50)), groups % 2, groups):
        assert_array_equal(left_out, np.flatnonzero(np.isin(groups, groups[left_out])))
        assert len(set(groups[left_out] % 2)) == 2


def test_a_class_in_one_group_is_never_left_out_whole(rng):
    groups = np.repeat([0, 1, 2], 40)
    for left_out, _ in folds_of(rng.normal(size=(120, 50)), np.minimum(groups, 1), groups):
        assert np.sum(groups[left_out] == 0) == 5


def test_a_correction_that_is_anchored_by_the_whole_past_equals_one_fit(problem):
    features, weights, targets = problem
    penalties = np.array([0.1, 1.0])
    strata = np.zeros(COUNT, np.intp)
    old, new = (Rows(features[rows], strata[rows], weights[rows]) for rows in np.split(ROWS, [25]))

    def solve(count):
        ridge = Ridge(features[:count], weights[:count], WIDTH, None, intercept_power=1.0)
        return ridge.solve(targets[:count], penalties)

    head = Head(*solve(25), penalties, WIDTH, find_centroids(old, 1, None), 1.0)
    past = Past(25, old.weights.sum(keepdims=True), old)
    corrected = head.corrected(past, new, targets[25:], 10, None)
    assert_allclose(corrected.coef, solve(COUNT).coef, atol=1e-3)
    assert_allclose(corrected.centroids[0], np.average(features, 0, weights), atol=1e-5)


def test_the_temperature_that_drew_the_labels_is_found(rng):
    scores = rng.normal(size=(20_000, 4))
    labels = np.argmax(2.5 * scores + rng.gumbel(size=scores.shape), axis=1)
    found = calibration.fit_inverse_temperature(scores, labels, np.ones(len(labels)))
    assert found == pytest.approx(2.5, rel=0.03)
    assert_allclose(calibration.softmax(scores, found), special.softmax(found * scores, axis=1))
