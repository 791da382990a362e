"""Kernel ridge with a float32 factor, against LAPACK's solution in float64."""

import tracemalloc

import numpy as np
import pytest

from linmodlib import KernelRidge, _cholesky
from linmodlib.kernels import RBF, Laplacian, Polynomial

N = 750


def draw(n=N):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 4))
    return X, 7 + np.sin(X[:, 0]) + 0.3 * rng.normal(size=n), rng.uniform(0.1, 5, n)


def assert_exact(model, K, y, weights):
    ridge = np.diag(model.lam * weights.sum() / weights)
    system = np.block([[K + ridge, np.ones((N, 1))], [np.ones(N), 0.0]])
    exact = np.linalg.solve(system, np.append(y, 0.0))
    beta, b = exact[:-1], exact[-1]
    assert np.abs(model.dual_coef_ - beta).max() < 1e-10 * np.abs(beta).max()
    assert model.intercept_ == pytest.approx(b, rel=1e-10)


@pytest.mark.parametrize("scale", [1e-60, 1.0, 1e60])
@pytest.mark.parametrize(
    ("kernel", "lam"),
    [
        (RBF(0.2), 1e-3),
        (RBF(1e-3), 1.1e-5),
        (RBF(50.0), 1e-3),
        (Laplacian(0.3), 1e3),
        (Polynomial(2, 0.25, 1.0), 1e-3),
    ],
    ids=repr,
)
def test_refinement_restores_the_digits(kernel, lam, scale):
    X, y, weights = draw()
    model = KernelRidge(lam, kernel).fit(X, scale * y, weights)
    assert model.n_iter_ > 1
    assert_exact(model, kernel(X, X), scale * y, weights)


def test_a_factor_in_pieces_is_as_good(monkeypatch):
    monkeypatch.setattr(_cholesky, "_ONE_PIECE", 100)
    X, y, weights = draw()
    model = KernelRidge(1e-3, RBF(0.2)).fit(X, y, weights)
    assert_exact(model, RBF(0.2)(X, X), y, weights)


def test_a_small_lam_is_left_to_float64():
    X, y, _ = draw()
    assert KernelRidge(1e-7).fit(X, y).n_iter_ == 1


def test_a_constant_target_has_no_coefficients():
    model = KernelRidge().fit(draw()[0], np.full(N, 0.3))
    assert (model.intercept_, model.dual_coef_.any()) == (0.3, False)


def test_memory_is_about_one_matrix():
    X, y, _ = draw(3000)
    KernelRidge().fit(X[:N], y[:N])
    tracemalloc.start()
    KernelRidge().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * 8 * len(X) ** 2
