"""Many small classes fitted together, against each pair fitted by a general solver."""

import tracemalloc
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from linmodlib import KernelSVM, LinearSVM
from linmodlib.kernels import RBF, Linear
from linmodlib.solvers.pairs.together import solve_small_pairs
from linmodlib.solvers.svm.fit import solve
from tests.oracles.linear_svm import soft_margin


def draw(n=90, d=6, n_classes=5):
    rng = np.random.default_rng(n)
    y = rng.permutation(np.arange(n) % n_classes)
    X = rng.normal(size=(n, d)) + rng.normal(size=(n_classes, d))[y]
    return X, y, rng.uniform(0.2, 3, n)


def each_pair(y):
    for place, (first, second) in enumerate(combinations(np.unique(y), 2)):
        rows = np.flatnonzero((y == first) | (y == second))
        yield place, rows, np.where(y[rows] == second, 1.0, -1.0)


@pytest.mark.parametrize("lam", [0.003, 0.1])
@pytest.mark.parametrize("d", [6, 200])
def test_each_certificate_is_true(d, lam):
    X, y, weights = draw(d=d)
    X, weights = X + 10, weights / weights.sum()
    machines = solve_small_pairs(X, y, weights, lam, 1e-6)
    assert not machines.unsolved()
    for place, rows, signs in each_pair(y):
        w, b, share = machines.w[place], machines.b[place], weights[rows].sum()
        losses = np.maximum(0, 1 - signs * (X[rows] @ w + b))
        objective = weights[rows] @ losses + lam * w @ w
        best = soft_margin(X[rows], signs, lam / share, "hinge", weights[rows]) * share
        assert machines.certificates[place].objective == pytest.approx(objective)
        assert objective <= best * (1 + 1e-9)


@pytest.mark.parametrize(
    ("lam", "scale", "offset"),
    [
        (0.01, 1, 0),
        (30, 1, 0),
        (2e-4, 1, 0),
        (0.01, [1e5] + [1] * 5, 0),
        (0.01, 1, 1e7),
    ],
    ids=["plain", "b in an interval", "some crawl", "unscaled", "offset"],
)
def test_pairs_are_as_if_fitted_alone(lam, scale, offset):
    X, y, _ = draw()
    X = X * scale + offset
    model = LinearSVM(lam).fit(X, y)
    for place, rows, signs in each_pair(y):
        alone = solve(X[rows], signs, lam * len(y) / len(rows))
        assert_allclose(model.coef_[place], alone.w, rtol=1e-8, atol=1e-11)
        assert model.intercept_[place] == pytest.approx(alone.b, rel=1e-8, abs=1e-10)
        used = model.support_[model.dual_coef_[place] != 0]
        assert_array_equal(used, rows[alone.support])


def test_a_kernel_agrees_with_libsvm():
    X, y, weights = draw(200, 4, 12)
    model = KernelSVM(0.05 / weights.sum(), RBF(0.3)).fit(X, y, weights)
    peer = SVC(C=10, gamma=0.3, tol=1e-9, decision_function_shape="ovo")
    pairs = RBF(0.3)(X, model.support_vectors_) @ model.dual_coef_.T + model.intercept_
    assert_allclose(pairs, -peer.fit(X, y, weights).decision_function(X), atol=1e-4)
    assert model.certificate_.gap < 1e-9 * model.certificate_.objective


@pytest.mark.parametrize(
    "model", [LinearSVM(), KernelSVM(), KernelSVM(kernel=Linear())], ids=repr
)
def test_the_names_of_the_classes_change_no_digit(model):
    X, y, _ = draw()
    forward = model.fit(X, y).dual_coef_
    backward = model.fit(X, -y).dual_coef_
    pairs = list(combinations(range(5), 2))
    mirrored = [pairs.index((4 - second, 4 - first)) for first, second in pairs]
    assert_array_equal(forward, -backward[mirrored])


@pytest.mark.parametrize("offset", [1e4, 1e6, 1.7e9])
def test_rounding_at_an_offset_hides_no_loss(offset):
    x, y, lam = offset + np.array([0, 1, 4, 5, 12, 13]), np.repeat([0, 1, 2], 2), 1e-6
    model = LinearSVM(lam).fit(x[:, None], y)
    for (place, rows, signs), width in zip(each_pair(y), [3, 11, 7], strict=True):
        w, b = Fraction(model.coef_[place, 0]), Fraction(model.intercept_[place])
        margins = signs.astype(int) * (w * np.array([*map(Fraction, x[rows])]) + b)
        objective = np.maximum(0, 1 - margins).sum() / 6 + lam * w * w
        assert objective == pytest.approx(lam * (2 / width) ** 2, rel=1e-6, abs=1e-12)


def test_a_light_row_does_not_pin_the_intercept():
    X, y = [[5], [9], [8], [2], [0], [1]], [0, 0, 1, 1, 2, 2]
    model = LinearSVM(1.0).fit(X, y, [1, 1, 1e-8, 1, 1e-8, 1])
    assert model.intercept_[2] == pytest.approx(0.5, abs=1e-6)


def test_the_whole_gram_matrix_is_not_held():
    y = np.repeat(np.arange(20), 150)
    X = np.random.default_rng(0).normal(size=(3000, 2)) + 10 * np.c_[y // 5, y % 5]
    LinearSVM(1e-3).fit(X[::30], y[::30])  # loads the compiled loops
    tracemalloc.start()
    with threadpool_limits(1):
        LinearSVM(1e-3).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(y) ** 2 / 4


def test_classes_that_coincide_get_a_flat_plane():
    X = np.tile(np.random.default_rng(0).normal(size=(7, 2)), (3, 1))
    model = LinearSVM().fit(X, np.repeat([0, 1, 2], 7))
    assert_array_equal(model.coef_, 0)
    assert_array_equal(model.intercept_, 0)
