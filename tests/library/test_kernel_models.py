"""Kernel ridge, SVM and SVR: their optima, their certificates and their inputs."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC

from linmodlib import ConvergenceWarning, KernelRidge, KernelSVM, KernelSVR, datasets
from linmodlib.kernels import RBF, Laplacian, Linear, Polynomial
from linmodlib.solvers.smo import smo
from linmodlib.solvers.svm_duality import History
from tests.oracles.kernels import objective, optimum, scores

every_model = pytest.mark.parametrize("kind", [KernelRidge, KernelSVM, KernelSVR])
both_machines = pytest.mark.parametrize("kind", [KernelSVM, KernelSVR])


def target(kind, y):
    return (y > np.quantile(y, 0.6)).astype(int) if kind is KernelSVM else y


def sample(kind, n=60, d=4, seed=0):
    rng = np.random.default_rng(seed)
    X = np.round(64 * rng.normal(size=(n, d))) / 64  # an offset adds to these exactly
    return X, target(kind, X[:, 0] + np.sin(2 * X[:, 1]) + 0.4 * rng.normal(size=n))


def problem(name, kind):
    if name in ("concrete", "tecator", "breast_cancer"):
        data = getattr(datasets, f"load_{name}")()
        step = len(data.X) // 60
        X, y = np.asarray(data.X)[::step], np.asarray(data.y, dtype=float)[::step]
        return X, target(kind, y - 1e-3 * np.arange(len(y))), np.ones(len(y))
    X, y = sample(kind, d=90 if name == "wide" else 4)
    if name == "degenerate":  # repeated rows, with a constant and a collinear column
        X = np.tile(np.c_[X[:20], np.full(20, 0.1), 3 * X[:20, 0]], (3, 1))
    return X, y, np.geomspace(1e-9, 1, 60) if name == "weighted" else np.ones(60)


def assert_optimal(model, X, y, weights):
    value, f = objective(model, X, y, weights)
    best, certificate = optimum(model, X, y, weights), model.certificate_
    assert certificate.converged
    assert_allclose(scores(model, X), f, atol=1e-5 * np.ptp(y))
    assert certificate.objective == pytest.approx(value, rel=1e-6, abs=1e-11)
    assert value == pytest.approx(best, rel=1e-6, abs=1e-9)
    assert certificate.objective - certificate.gap <= best * (1 + 1e-7) + 1e-10


@every_model
@pytest.mark.parametrize("lam", [1e4, 1e-2, 1e-6])
@pytest.mark.parametrize("kernel", [Linear(), Polynomial(), RBF()], ids=repr)
@pytest.mark.parametrize(
    "name", ["concrete", "tecator", "breast_cancer", "wide", "degenerate", "weighted"]
)
def test_the_fit_is_the_optimum(kind, lam, kernel, name):
    X, y, weights = problem(name, kind)
    assert_optimal(kind(lam, kernel).fit(X, y, weights), X, y, weights)


@both_machines
@pytest.mark.parametrize("kernel", [Polynomial(2), Laplacian()], ids=repr)
@pytest.mark.parametrize("lam", [1e-3, 1e-6])
def test_small_working_sets_reach_the_optimum(kind, kernel, lam):
    X, y = sample(kind, n=150)
    model = kind(lam, kernel, cache_size=0.04).fit(X * [1, 1, 30, 0.1], y)
    assert model.n_iter_ > 2
    assert_optimal(model, X * [1, 1, 30, 0.1], y, np.ones(150))


def test_a_cache_far_too_small_for_the_free_rows_still_reaches_the_optimum():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 10))
    y = np.sin(X[:, 0] * X[:, 1]) + 0.3 * rng.normal(size=3000) > 0
    small, large = (KernelSVM(1e-4, cache_size=mb).fit(X, y) for mb in (0.05, 1000))
    assert small.certificate_.converged
    assert_allclose(small.certificate_.objective, large.certificate_.objective, 1e-6)


@both_machines
def test_many_unscaled_rows_of_low_rank_take_few_rounds(kind):
    X, y = sample(kind, n=2000)
    X = X * [1, 10, 100, 1000]
    model = kind(kernel=lambda A, B: A @ B.T).fit(X, y)
    best = optimum(kind(kernel=Linear()).fit(X, y), X, y, np.ones(2000))
    assert model.n_iter_ <= 5
    assert model.certificate_.objective == pytest.approx(best, rel=1e-6)


@both_machines
def test_a_certificate_from_updated_scores_matches_fresh_ones(kind):
    X, y = sample(kind, n=2500, d=6)
    model = kind(lam=1e-4).fit(X, y)
    value, f = objective(model, X, y, None)
    beta, rows = model.dual_coef_.ravel(), model.support_
    targets = 2 * y - 1 if kind is KernelSVM else y
    cost = getattr(model, "epsilon", 0) * np.abs(beta).sum()
    dual = model.lam * (2 * (targets[rows] @ beta - cost) - beta @ f[rows])
    assert model.n_iter_ > 2
    assert abs(beta.sum()) < 1e-10
    assert np.abs(beta).max() <= (1 + 1e-12) / (2 * 2500 * model.lam)
    assert model.certificate_.gap == pytest.approx(value - dual, abs=1e-11)
    assert value - dual <= 1e-6 * value


def test_a_tube_of_no_width_and_one_that_holds_everything():
    X, y = sample(KernelSVR)
    assert_optimal(KernelSVR(epsilon=0).fit(X, y), X, y, np.ones(60))
    model = KernelSVR(epsilon=50).fit(X, y)
    assert len(model.support_) == 0
    assert_allclose(model.predict(X), (y.min() + y.max()) / 2)


@every_model
def test_a_fit_beyond_float64_warns_and_stays_near_the_optimum(kind):
    X, y, weights = problem("concrete", kind)
    X = X - X.mean(axis=0)
    with pytest.warns(ConvergenceWarning, match="standardise X"):
        model = kind(1e-16, lambda A, B: A @ B.T).fit(X, y)
    best = optimum(kind(1e-16, Linear()).fit(X, y), X, y, weights)
    assert not model.certificate_.converged
    assert model.certificate_.objective < 1.02 * best


@both_machines
def test_stopping_early_warns_with_a_true_bound(kind):
    X, y = sample(kind, n=150)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = kind(max_iter=1, cache_size=0.02).fit(X, y)
    excess = objective(model, X, y, None)[0] - optimum(model, X, y, np.ones(150))
    assert 0 < excess <= model.certificate_.gap


@every_model
@pytest.mark.parametrize(
    "kernel",
    [Linear(), Polynomial(1, 0.5), RBF(), Laplacian(), 2 * (Linear() + RBF(0.5)) + 9],
    ids=repr,
)
def test_offsets_change_nothing(kind, kernel):
    X, y = sample(kind)
    expected = scores(kind(kernel=kernel).fit(X, y), X)
    shift = 0 if kind is KernelSVM else 1e6
    model = kind(kernel=kernel).fit(X + 1.7e9, y + shift)
    assert_allclose(scores(model, X + 1.7e9) - shift, expected, atol=1e-5)


def test_the_margin_is_exact_under_an_offset():
    X = 1e5 + np.array([[0.0], [1], [3], [4]])
    model = KernelSVM(1 / 8, Linear()).fit(X, [0, 0, 1, 1])
    assert_allclose(model.decision_function(X), [-2, -1, 1, 2], atol=1e-12)
    assert model.intercept_ == pytest.approx([-1e5 - 2], abs=1e-8)


@pytest.mark.parametrize("kind", [KernelRidge, KernelSVR])
@pytest.mark.parametrize("n", [1, 2, 10])
def test_a_constant_is_predicted_near_and_far(kind, n):
    model = kind().fit(np.arange(n)[:, None], np.full(n, 1000))
    assert_allclose(model.predict([[0], [1e6]]), 1000, rtol=1e-15)


@every_model
def test_weights_are_repeats_in_any_order(kind):
    X, y = sample(kind)
    repeats = np.arange(60) % 3
    weighted = kind().fit(X, y, repeats)
    rows = np.random.default_rng(0).permutation(np.arange(60).repeat(repeats))
    repeated = kind().fit(X[rows], y[rows])
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-7)
    assert_optimal(weighted, X, y, repeats)


@every_model
def test_functions_and_matrices_work_like_kernels(kind):
    X, y = sample(kind)
    kernel, weights = RBF(0.3), np.arange(60) % 3
    expected = scores(kind(kernel=kernel).fit(X, y, weights), X)
    folds = cross_val_score(kind(kernel=kernel), X, y)
    for other, data in [(lambda A, B: kernel(A, B), X), ("precomputed", kernel(X))]:
        model = kind(kernel=other)
        assert_allclose(scores(model.fit(data, y, weights), data), expected, atol=1e-7)
        assert_allclose(cross_val_score(model, data, y), folds, atol=1e-6)


@every_model
def test_narrow_types_do_not_spoil_a_kernel(kind):
    X, y = sample(kind)
    pixels = (128 + 30 * X).astype(np.uint8)
    expected = scores(kind(kernel=Linear()).fit(pixels, y), pixels)
    model = kind(kernel=lambda A, B: A @ B.T).fit(pixels, y)
    assert_allclose(scores(model, pixels), expected, atol=1e-5)
    rounded = Linear()(X / 3).astype(np.float32)
    assert kind(kernel="precomputed").fit(rounded, y).certificate_.converged


@every_model
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda A, B: A @ B.T + A[:, :1], "not symmetric"),
        (lambda A, B: np.tanh(A @ B.T), "indefinite"),
        (lambda A, B: np.abs(A[:, None] - B).sum(axis=2), "indefinite"),
        (lambda A, B: A @ B[1:].T, "shape"),
        (lambda A, B: np.nan * A @ B.T, "NaN"),
    ],
)
def test_bad_kernels_are_refused(kind, function, message):
    X, y = sample(kind)
    for kernel, data in [(function, X), ("precomputed", function(X, X))]:
        with pytest.raises(ValueError, match=message):
            kind(kernel=kernel).fit(data, y)


@every_model
def test_gamma_can_be_searched_without_changing_a_shared_kernel(kind):
    search = GridSearchCV(kind(), {"kernel__gamma": [1e3, 0.2]}).fit(*sample(kind))
    assert search.best_estimator_.kernel_.gamma == 0.2
    shared = RBF(1.0) + Linear()
    model = kind(kernel=shared).set_params(kernel__left__gamma=2.0)
    assert (model.kernel.left.gamma, shared.left.gamma) == (2.0, 1.0)


def test_many_classes_match_libsvm_pair_by_pair():
    X, y = sample(KernelSVR, n=90)
    labels = np.digitize(y, [-0.7, 0.0, 0.9])
    model = KernelSVM(1 / 180, RBF(0.3), class_weight={0: 1, 1: 1}).fit(X, labels)
    peer = SVC(gamma=0.3, tol=1e-9, decision_function_shape="ovo").fit(X, labels)
    pairs = RBF(0.3)(X, model.support_vectors_) @ model.dual_coef_.T + model.intercept_
    assert_allclose(pairs, -peer.decision_function(X), atol=1e-5)
    assert_array_equal(
        3 - model.fit(X, 3 - labels).predict(X), model.fit(X, labels).predict(X)
    )


def peak_bytes(model, X, y):
    model.fit(X[:400], y[:400])  # so that compiling is not counted
    tracemalloc.start()
    try:
        model.fit(X, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_memory_stays_within_what_is_stated():
    assert peak_bytes(KernelRidge(), *sample(KernelRidge, n=2000)) < 1.1 * 8 * 2000**2
    assert peak_bytes(KernelSVM(cache_size=2), *sample(KernelSVM, n=5000)) < 6e6
    with pytest.raises(MemoryError, match="Nystroem"):
        KernelRidge().fit(np.zeros((10**6, 1)), np.zeros(10**6))


def test_plain_smo_closes_the_gap_from_both_sides():
    X, y = sample(KernelSVM)
    history, model = History(), KernelSVM(0.01, RBF(0.3)).fit(X, y)
    fit = smo(RBF(0.3)(X), 2 * y - 1, 0.01, history=history)
    best = optimum(model, X, y, np.ones(60))
    assert np.diff(history.dual).min() > -1e-14
    assert max(history.dual) - 1e-9 <= best <= min(history.primal) + 1e-9
    assert fit.gap == history.gap[-1] <= 1.01e-6 * best
    with pytest.raises(ValueError, match="labels"):
        smo(RBF(0.3)(X), y, 0.01)
