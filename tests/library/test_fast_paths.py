"""Shortcuts that only large data take give the answers of the plain routes."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn.linear_model import Lasso as ReferenceLasso
from sklearn.linear_model import LogisticRegression as ReferenceLogistic
from sklearn.model_selection import KFold
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from linmodlib import KernelSVM, Lasso, LassoCV, LogisticRegression
from linmodlib.kernels import RBF
from linmodlib.solvers.lasso.fit import lasso_path
from linmodlib.solvers.lasso.folds import condense
from linmodlib.solvers.least_squares.fit import least_squares
from linmodlib.solvers.logistic.problem import Problem
from tests.oracles.logistic import draw, objective


def regression(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    return X, X[:, :5] @ rng.normal(size=5) + rng.normal(size=n)


@pytest.mark.parametrize("offset", [0.0, 2.0, 1e6])
@pytest.mark.parametrize("shape", [(4000, 20), (500, 200), (80, 1000)])
def test_lasso_with_and_without_a_centred_copy(shape, offset):
    X, y = regression(*shape)
    reference = ReferenceLasso(alpha=0.05, tol=1e-12, max_iter=10**5).fit(X, y)
    model, path = Lasso(0.1).fit(X + offset, y), lasso_path(X + offset, y, [0.3, 0.1])
    assert_allclose([model.coef_, path.coefs[1]], [reference.coef_] * 2, atol=1e-7)
    assert_allclose(model.predict(X + offset), reference.predict(X), atol=1e-6)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("awkward", [False, True])
def test_condensed_folds_have_the_errors_of_the_rows(awkward, fit_intercept):
    X, y = regression(7000, 10)
    weights, lams = np.ones(len(y)), [0.5, 0.05, 1e-4]
    if awkward:
        X[:, 7], X[:, 8], X[:, 9] = X[:, 0], 3.0, np.arange(len(y)) < 100
        X[:, 1] += 1e9 if fit_intercept else 10
        weights = np.random.default_rng(1).exponential(size=len(y))
    folds = list(KFold(3).split(X))
    assert len(condense(X, y, weights, folds, fit_intercept)[1]) == 36
    model = LassoCV(lams, folds, fit_intercept=fit_intercept).fit(X, y, weights)
    for errors, (train, test) in zip(model.fold_errors_.T, folds, strict=True):
        for error, lam in zip(errors, lams, strict=True):
            fit = Lasso(lam, fit_intercept=fit_intercept)
            misses = fit.fit(X[train], y[train], weights[train]).predict(X) - y
            expected = np.average(misses[test] ** 2, weights=weights[test])
            assert error == pytest.approx(expected, rel=1e-6)


def test_folds_that_leave_rows_out_are_not_condensed():
    X, y = regression(7000, 10)
    folds = [(train[50:], test) for train, test in KFold(3).split(X)]
    assert condense(X, y, np.ones(len(y)), folds, True)[0] is X


@pytest.mark.parametrize("scale", [1.0, 1e-50, 1e8, 1e36, 1e50])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_float32_steps_leave_a_float64_certificate(n_classes, scale):
    X, y = draw(0, 8000, 20, n_classes, signal=2)
    X[:, 0] *= scale
    model = LogisticRegression(1e-4).fit(X, y)
    scores = model.decision_function(X)
    if n_classes == 2:
        scores = np.column_stack([0 * scores, scores])
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    value = losses.mean() + 1e-4 * np.sum(model.coef_**2)
    assert model.certificate_.objective == pytest.approx(value, rel=1e-13)
    least = LogisticRegression(1e-4, tol=1e-13).fit(X, y).certificate_.objective
    assert value - least <= model.certificate_.gap + 1e-14


def test_a_draft_stays_in_float32():
    X, y = draw(0, 50, 3, 3)
    for labels, n_classes in [(y, 3), (y % 2, 2)]:
        draft = Problem(X, labels, np.full(50, 0.02), n_classes, 0.1, True).draft()
        point = draft.at(draft.start.theta)
        assert point.is_draft and point.residuals.dtype == np.float32


@pytest.mark.parametrize(("n", "d", "n_classes"), [(70_000, 3, 2), (4000, 8, 20)])
@pytest.mark.parametrize("lam", [0, 1e-3])
def test_logistic_scores_taken_in_parts(n, d, n_classes, lam):
    X, y = draw(0, n, d, n_classes, signal=2)
    weights = np.random.default_rng(0).dirichlet(np.full(n, 5))
    assert len(Problem(X, y, weights, n_classes, lam, True).parts) > 2
    model = LogisticRegression(lam).fit(X, y, weights)
    value = objective(model, X, y, weights)
    assert model.certificate_.objective == pytest.approx(value, rel=1e-13)
    best = ReferenceLogistic(alpha=2 * lam, solver="newton-cg", tol=1e-10)
    best.fit(X, y, weights)
    best.lam = lam
    assert -1e-12 < value - objective(best, X, y, weights) <= model.certificate_.gap


@pytest.mark.parametrize(
    ("n", "d", "n_classes"), [(200_000, 5, 2), (20_000, 50, 50), (100_000, 10, 40)]
)
def test_logistic_memory_is_within_twice_the_data(n, d, n_classes):
    X, y = draw(0, n, d, n_classes, signal=2)
    tracemalloc.start()
    LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes


@pytest.mark.parametrize(("n", "n_classes"), [(900, 5), (1800, 3)])
def test_pairs_fitted_together_or_on_threads(n, n_classes):
    X, y = draw(0, n, 4, n_classes, signal=3)
    with threadpool_limits(2, user_api="blas"):
        model = KernelSVM(1 / (2 * n), RBF(0.3)).fit(X, y)
    peer = SVC(gamma=0.3, tol=1e-9, decision_function_shape="ovo").fit(X, y)
    pairs = RBF(0.3)(X, model.support_vectors_) @ model.dual_coef_.T + model.intercept_
    assert_allclose(pairs, -peer.decision_function(X), atol=1e-3)
    assert (np.diff(model.support_) > 0).all()


def test_columns_whose_squares_vanish_in_float32():
    X, y = draw(0, 3000, 60, signal=2)
    tiny, plain = (
        LogisticRegression(1e-48).fit(X * 1e-22, y),
        LogisticRegression(1e-4).fit(X, y),
    )
    assert tiny.certificate_.objective == pytest.approx(plain.certificate_.objective)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(301, 7001), (7001, 301)])
def test_a_float32_factor_in_shared_blocks_keeps_every_digit(shape, order, monkeypatch):
    X, y = regression(*shape)
    X, weights = np.asarray(X, order=order), 1.0 + np.arange(len(y)) % 3
    fit = least_squares(X, y, 0.1, weights)
    assert fit.method == "float32 cholesky"
    monkeypatch.setattr(
        "linmodlib.solvers.least_squares.fit.solve_iteratively", lambda *_: None
    )
    monkeypatch.setattr("linmodlib.solvers.doubled._WORTH_SHARING", np.inf)
    exact = least_squares(X, y, 0.1, weights)
    assert_allclose([*fit.w, fit.b], [*exact.w, exact.b], rtol=1e-15)
