"""The routes for dependent columns and for large, nearly square data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linmodlib import Ridge, RidgeCV
from linmodlib.solvers.least_squares.design import Design
from linmodlib.solvers.least_squares.eigen import begin_eigh
from linmodlib.solvers.least_squares.fit import least_squares
from tests.oracles.least_squares import exact_fit


def categories(n=300):
    rng = np.random.default_rng(0)
    levels = [np.eye(k)[rng.integers(k, size=n)] for k in (2, 4, 7)]
    return np.hstack([rng.normal(size=(n, 2)), *levels]), rng.normal(size=n)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("units", [0, 10])
def test_indicator_columns_get_the_shortest_solution(units, weighted, fit_intercept):
    X, y = categories()
    X *= 2.0 ** np.linspace(-units, units, X.shape[1]).round()
    weights = np.linspace(0.1, 3, len(y)) if weighted else None
    fit = least_squares(X, y, 0.0, weights, fit_intercept=fit_intercept)
    assert (fit.method, fit.rank) == ("pivoted cholesky", 13 - fit_intercept)
    exact = exact_fit(X, y, 0.0, weights, fit_intercept).astype(float)
    assert_allclose(np.append(fit.w, fit.b), exact, rtol=1e-11)


@pytest.mark.parametrize("distance", [1e-6, 1e-9, 1e-12])
def test_a_column_that_only_nearly_depends_on_others_is_kept(distance):
    X, y = categories()
    X = np.c_[X, X[:, 0] + distance * np.random.default_rng(1).normal(size=len(y))]
    fit = least_squares(X, y)
    assert (fit.method, fit.rank) == ("qr", 13)
    assert_allclose(fit.w[[0, -1]], exact_fit(X, y)[[0, -2]].astype(float), rtol=1e-9)


@pytest.mark.parametrize(("copies", "others"), [(120, 0), (20, 90), (5, 110)])
def test_many_copies_of_a_column_share_its_coefficient(copies, others):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.integers(2, size=400), rng.normal(size=(400, others))]
        y = X[:, 0] + rng.normal(size=400)
        fit = least_squares(np.c_[np.repeat(X[:, :1], copies - 1, axis=1), X], y)
        whole = np.linalg.lstsq(np.c_[X, np.ones(400)], y)[0][0]
        assert fit.rank == others + 1
        assert_allclose(fit.w[:copies], whole / copies, rtol=1e-9)


@pytest.mark.parametrize("shape", [(700, 3), (3, 700), (300, 300)])
@pytest.mark.parametrize("anchored", [True, False])
def test_a_design_multiplies_as_its_matrix_does(shape, anchored):
    rng = np.random.default_rng(0)
    X, (n, d) = rng.normal(size=shape), shape
    rest, root, anchor = rng.normal(size=d), rng.random(n), X[0] * anchored
    A = Design(X, anchor if anchored else None, rest, root)
    matrix = root[:, None] * (X - anchor - rest)
    left, W = rng.normal(size=(2, n)), rng.normal(size=(2, d))
    assert_allclose(A.whole(), matrix, atol=1e-14)
    assert_allclose(left @ A, left @ matrix, atol=1e-11)
    assert_allclose(A.scores(W[0]), matrix @ W[0], atol=1e-11)


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
@pytest.mark.parametrize("distinct", [3, 530])
def test_eigenvectors_found_in_stages(distinct, scale):
    Q = np.linalg.qr(np.random.default_rng(0).normal(size=(530, 530)))[0]
    wanted = np.sort(np.arange(530) % distinct).astype(float)
    matrix = Q * wanted @ Q.T
    values, vectors = begin_eigh(scale * matrix, matrix.size)()
    assert_allclose(values / scale, wanted, atol=1e-10)
    assert_allclose(vectors * (values / scale) @ vectors.T, matrix, atol=1e-9)
    assert_allclose(vectors.T @ vectors, np.eye(530), atol=1e-10)


@pytest.mark.parametrize("shape", [(540, 540), (541, 540), (900, 540), (540, 900)])
def test_leave_one_out_on_large_square_data_matches_the_hat_matrix(shape):
    rng = np.random.default_rng(0)
    X, y, lams = rng.normal(size=shape), rng.normal(size=shape[0]), [0.01, 1.0]
    Z, n = X - X.mean(axis=0), len(y)
    expected = []
    for lam in lams:
        gram = Z.T @ Z + (n - 1) * lam * np.eye(shape[1])
        hat = Z @ np.linalg.solve(gram, Z.T) + 1 / n
        expected.append(np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2))
    assert_allclose(RidgeCV(lams).fit(X + 100, y).cv_errors_, expected, rtol=1e-8)


@pytest.mark.parametrize("d", [100, 300])
def test_leave_one_out_when_the_first_row_is_an_outlier(d):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100, d)) * np.geomspace(0.01, 100, d), rng.normal(size=100)
    X[0] *= 1000
    misses = [
        y[i] - Ridge(0.1).fit(np.delete(X, i, 0), np.delete(y, i)).predict(X)[i]
        for i in range(100)
    ]
    found = RidgeCV([0.1]).fit(X, y).cv_errors_
    assert_allclose(found, np.mean(np.square(misses)), rtol=1e-6)
