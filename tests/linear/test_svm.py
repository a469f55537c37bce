"""The SVM against scikit-learn's LinearSVC, which minimises the same objective."""

import functools

import numpy as np
import pytest
from gramfield._linear import svm
from gramfield._paper.classifier import C_VALUES
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from sklearn.model_selection import KFold
from sklearn.svm import LinearSVC

#: The number of examples, of features and of classes, and how far the classes lie apart.
PROBLEMS = {
    "overlapping classes": (150, 10, 3, 1.5),
    "separable classes": (90, 20, 3, 9.0),
    "more features than examples": (45, 120, 2, 0.5),
}


@pytest.fixture(params=["Gram matrix", "features"])
def _solver(request, monkeypatch):
    """Use one form of the solver, whichever the shape of the problem would choose."""
    make_problem = svm.LinearSvm._problem

    def forced(self, c_values, from_gram):
        return make_problem(self, c_values, from_gram=request.param == "Gram matrix")

    monkeypatch.setattr(svm.LinearSvm, "_problem", forced)


@functools.cache
def examples(problem):
    """Return the features as given, the same as the SVM is said to scale them, and the labels."""
    count, width, classes, distance = PROBLEMS[problem]
    labels = np.arange(count) % classes
    noise = np.random.default_rng(0).normal(size=(count, width))
    features = (3 + noise + distance * np.eye(width)[labels]).astype(np.float32)
    return features, scale(features), labels


def scale(features):
    centred = features - features.mean(axis=0, dtype=float)
    return centred * np.sqrt(100 / centred.var(axis=0).sum())


def ours(problem):
    features, _, labels = examples(problem)
    return svm.LinearSvm(features.copy(), labels, labels.max() + 1, None)


def liblinear(problem, c, features, labels):
    """At a hard margin, each of its solvers stops short on the problems that suit the other."""
    dual = problem != "overlapping classes"
    model = LinearSVC(C=c, intercept_scaling=10, tol=1e-10, dual=dual, max_iter=10**6)
    return model.fit(features, labels)


def exact_decisions(c, features, is_positive):
    """Solve the dual problem, which is one of non-negative least squares."""
    signs = np.where(is_positive, 1.0, -1.0)
    signed = np.column_stack([features, np.full(len(signs), 10)]) * signs[:, None]
    root = np.sqrt(0.5 / c)
    matrix = np.vstack([signed.T, root * np.eye(len(signs))])
    goal = np.concatenate([np.zeros(signed.shape[1]), np.full(len(signs), 1 / root)])
    multipliers, _ = nnls(matrix, goal, maxiter=100_000)
    return signs * (signed @ (signed.T @ multipliers))


def decisions(fit, features):
    return (features - fit.means) @ fit.coef.T + fit.intercept


@pytest.mark.usefixtures("_solver")
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("start", ["warm", "cold"])
def test_decisions_equal_liblinears_over_the_whole_grid(problem, start):
    features, scaled, labels = examples(problem)
    for steps, c in enumerate(C_VALUES, 1):
        fit = ours(problem).fit(C_VALUES[:steps] if start == "warm" else [c])
        expected = liblinear(problem, c, scaled, labels).decision_function(scaled)
        assert fit.converged, c
        assert_allclose(decisions(fit, features).squeeze(), expected, atol=0.02, err_msg=str(c))


@pytest.mark.usefixtures("_solver")
@pytest.mark.parametrize("shape", [(200, 100), (120, 200)])
def test_a_hard_margin_on_random_labels_equals_the_exact_reference(rng, shape):
    """With variances of many sizes, conjugate gradients alone would take thousands of steps."""
    features = (rng.normal(size=shape) / np.arange(1, shape[1] + 1) ** 1.5).astype(np.float32)
    labels = rng.integers(2, size=shape[0])
    fit = svm.LinearSvm(features.copy(), labels, 2, None).fit(C_VALUES)
    assert fit.converged
    expected = exact_decisions(C_VALUES[-1], scale(features), labels == 1)
    assert_allclose(decisions(fit, features)[:, 0], expected, atol=0.02)


@pytest.mark.usefixtures("_solver")
@pytest.mark.parametrize("problem", PROBLEMS)
def test_cross_validation_equals_liblinears_over_the_whole_grid(problem):
    _, scaled, labels = examples(problem)
    # Each fold also leaves out some examples that it does not test, as with windows.
    splits = [(train[9:], test) for train, test in KFold(3).split(scaled)]
    scores = ours(problem).cross_validate(C_VALUES, splits)
    assert scores.converged.all()
    for c, accuracy in zip(C_VALUES, scores.accuracies, strict=True):
        correct = 0
        for train, test in splits:
            model = liblinear(problem, c, scaled[train], labels[train])
            correct += (model.predict(scaled[test]) == labels[test]).sum()
        assert round(accuracy * len(labels)) == pytest.approx(correct, abs=1), c


@pytest.mark.usefixtures("_solver")
def test_stopping_at_the_iteration_cap_is_reported(monkeypatch):
    monkeypatch.setattr(svm, "MAX_ITER", 1)
    model = ours("separable classes")
    # At the softest margin every example is inside it, so one step is exact.
    assert model.fit([1e-4]).converged
    assert not model.fit([1e-4, 1e4]).converged
    splits = list(KFold(3).split(range(90)))
    assert model.cross_validate([1e-4, 1e4], splits).converged.tolist() == [True, False]


def test_features_that_differ_by_rounding_get_no_weight(rng):
    features = (1 + 1e-7 * rng.normal(size=(20, 5))).astype(np.float32)
    assert not svm.LinearSvm(features, np.arange(20) % 2, 2, None).fit([1.0]).coef.any()
