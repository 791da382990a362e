"""The hinge on many rows, judged by the optimality conditions on all of them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linmodlib import KernelSVR, LinearSVM
from linmodlib.kernels import Linear
from linmodlib.solvers.svm.flat import flat_answer
from linmodlib.solvers.svm.problem import Problem
from linmodlib.solvers.svm.smoothing import sampled
from tests.oracles.linear_svm import gaussian, objective, soft_margin


def draw(name, n, d=3):
    rng = np.random.default_rng(1)
    noise, threshold = {
        "rare": (0.1, 2.2),
        "rare, no signal": (3.0, 6.0),
        "separable": (0.0, 0.0),
        "no signal": (100.0, 5.0),
    }.get(name, (0.5, 0.3))
    X = rng.normal(size=(n, d))
    score = X.sum(axis=1) / d**0.5 + noise * rng.normal(size=n)
    y = np.where(score > threshold, 1.0, -1.0)
    weights = 10 ** rng.uniform(-3, 3, n) if name == "weighted" else np.ones(n)
    if name == "categories":
        X = np.eye(3)[np.digitize(X, [-0.5, 0.5])].reshape(n, -1)
    if name == "heavy tails":
        X = X / np.abs(rng.normal(size=(n, 1)))
    if name == "sorted":
        X, y = X[y.argsort()], np.sort(y)
    return X + 1e4 * (name == "offset"), y, weights


def assert_optimal(model, X, y, weights):
    w, b, C = model.coef_[0], model.intercept_[0], weights / weights.sum()
    C = C / (2 * model.lam)
    a = np.zeros(len(y))
    a[model.support_] = model.dual_coef_[0] * y[model.support_]
    margins = y * (X @ w + b)
    assert (a >= 0).all() and (a <= C * (1 + 1e-12)).all()
    assert abs(a @ y) <= 1e-10 * a.sum()
    assert_allclose((a * y) @ (X - X.mean(axis=0)), w, atol=1e-10 * a.sum())
    assert margins[a > 0].max() <= 1 + 1e-8
    assert margins[a < C * (1 - 1e-12)].min(initial=1) >= 1 - 1e-8
    value = objective(X, y, w, b, model.lam, weights=weights)
    assert model.certificate_.objective == pytest.approx(value, rel=1e-9)
    assert model.certificate_.gap <= 1e-9 * value


@pytest.mark.parametrize("lam", [1e-5, 1.0])
@pytest.mark.parametrize("n", [2500, 60_000])
@pytest.mark.parametrize(
    "name",
    [
        *["plain", "offset", "weighted", "sorted", "heavy tails", "separable"],
        *["categories", "rare", "rare, no signal", "no signal"],
    ],
)
def test_every_row_meets_the_optimality_conditions(name, n, lam):
    X, y, weights = draw(name, n)
    assert_optimal(LinearSVM(lam).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("name", ["rare", "rare, no signal", "categories"])
def test_rare_classes_and_ties_take_few_steps(name):
    X, y, _ = draw(name, 100_000, d=6)
    assert LinearSVM(1e-4).fit(X, y).n_iter_ <= 10


@pytest.mark.parametrize("noise", [0.1, 0.5, 2.0, 5.0])
@pytest.mark.parametrize("label", [-1, 1])
def test_w_is_proved_to_be_zero_just_when_it_is(noise, label):
    X, y = gaussian(600, 3, noise, threshold=1.3 * np.hypot(noise, 0.7))
    X, y = np.c_[X, 2 * X[:, 0]], label * y
    baseline = objective(X, y, np.zeros(4), -label, 0.0)
    is_flat = soft_margin(X, y, 1e-3) > baseline * (1 - 1e-7)
    assert is_flat == (noise > 1)
    assert (flat_answer(Problem.of(X, y, 1e-3).centred()).answer is not None) == is_flat


def test_far_rows_do_not_make_the_proof_of_zero_cycle():
    rng = np.random.default_rng(16)
    X = rng.standard_t(2, size=(3000, 10))
    y = np.where(rng.random(3000) < 0.02, 1.0, -1.0)
    a = flat_answer(problem := Problem.of(X, y, 1e-3).centred()).answer[2]
    assert ((a >= 0) & (a <= problem.C)).all()
    assert (a == problem.C)[y > 0].all()
    assert np.abs((a * y) @ np.c_[X, np.ones(3000)]).max() < 1e-10 * a.sum()


def test_a_sample_keeps_a_rare_class_and_each_class_s_weight():
    X, y, _ = draw("rare", 50_000)
    sample = sampled(Problem.of(X, y, 0.1))
    assert np.count_nonzero(sample.y > 0) == np.count_nonzero(y > 0)
    assert len(sample.y) < len(y) / 6
    assert_allclose(sample.weights[sample.y < 0].sum(), np.mean(y < 0), rtol=0.05)


@pytest.mark.parametrize("n", [3000, 40_000])
def test_the_intercept_is_the_middle_of_its_interval(n):
    # With equal classes and so small a w, every row is inside the margin for many b.
    X = np.random.default_rng(0).normal(size=(n, 1))
    y = np.where(X[:, 0] > np.median(X), 1.0, -1.0)
    model = LinearSVM(100.0).fit(X, y)
    scores = X @ model.coef_[0]
    ends = -1 - scores[y < 0].min(), 1 - scores[y > 0].max()
    assert model.intercept_[0] == pytest.approx(np.mean(ends), abs=1e-12)


@pytest.mark.parametrize("lam", [0.1, 1.0])
def test_one_categorical_feature(lam):
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X = np.eye(3)[rng.integers(3, size=2000)]
        score = X[:, 0] + rng.normal(size=2000)
        y = np.where(score > np.median(score), 1.0, -1.0)
        assert_optimal(LinearSVM(lam).fit(X, y), X, y, np.ones(2000))


def test_a_class_of_one_row_that_others_repeat():
    X, y = np.eye(3)[np.arange(9000) % 3], np.r_[1.0, -np.ones(8999)]
    assert_optimal(LinearSVM(1e-7).fit(X, y), X, y, np.ones(9000))


@pytest.mark.filterwarnings("ignore::linmodlib.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [1, 2, 5])
@pytest.mark.parametrize("name", ["plain", "categories", "rare, no signal"])
def test_a_fit_keeps_to_a_small_budget(name, max_iter):
    X, y, _ = draw(name, 40_000, d=1)
    model = LinearSVM(max_iter=max_iter).fit(X, y)
    best = LinearSVM().fit(X, y).certificate_.objective
    assert model.n_iter_ <= max_iter
    assert model.certificate_.objective - model.certificate_.gap <= best + 1e-12


def test_regression_on_many_rows():
    X, _ = gaussian(40_000, 2)
    y = X @ [1.0, -2.0] + np.random.default_rng(1).laplace(size=len(X))
    model = KernelSVR(1e-3, Linear(), epsilon=0.3).fit(X + 100, y)
    beta, C = np.zeros(len(y)), 1 / (2e-3 * len(y))
    beta[model.support_] = model.dual_coef_
    misses = y - model.predict(X + 100)
    assert_allclose(np.append(beta @ X, beta.sum()), [*model.coef_, 0], atol=1e-9)
    assert (np.sign(beta) * misses)[beta != 0].min() >= 0.3 - 1e-9
    assert np.abs(misses[np.abs(beta) < C * (1 - 1e-12)]).max() <= 0.3 + 1e-9
