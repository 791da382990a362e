"""Least squares and ridge against exact arithmetic."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linmodlib import LinearRegression, Ridge, RidgeCV
from linmodlib.datasets import NIST_PROBLEMS, load_nist
from linmodlib.solvers.doubled import multiply, multiply_finely
from linmodlib.solvers.least_squares.fit import least_squares
from tests.oracles.least_squares import correct_digits, exact_fit, exact_objective
from tests.oracles.least_squares_problems import hard_problems, tall_problems

PROBLEMS = hard_problems()
TALL = tall_problems()
MINIMUM_NORM = ("wide, one huge column", "wide, repeated rows")
ONE_DIGIT_SHORT = 14.95  # float64 holds 15.95


def parameters(model):
    return np.append(model.coef_, model.intercept_)


@pytest.mark.parametrize(
    ("lam", "weighted", "fit_intercept"),
    [(0, False, True), (1e-12, False, True), (0, True, False), (0.01, True, True)],
)
@pytest.mark.parametrize("name", PROBLEMS)
def test_fit_is_exact_and_its_certificate_true(name, lam, weighted, fit_intercept):
    X, y = PROBLEMS[name]
    weights = 10 ** np.random.default_rng(1).uniform(-3, 3, len(y))
    weights = weights if weighted else None
    model = Ridge(lam, fit_intercept=fit_intercept).fit(X, y, weights)
    found, exact = parameters(model), exact_fit(X, y, lam, weights, fit_intercept)
    wanted = 10 if lam == 0 and name in MINIMUM_NORM else ONE_DIGIT_SHORT
    assert correct_digits(found, exact) >= wanted

    objective = exact_objective(X, y, found, lam, weights)
    excess = objective - exact_objective(X, y, exact, lam, weights)
    # Of a perfect fit's objective nothing is left but rounding, squared.
    floor = 1e-28 * np.mean(y**2)
    certificate = model.certificate_
    assert certificate.objective == pytest.approx(float(objective), rel=1e-9, abs=floor)
    assert excess <= 1.001 * certificate.gap + 1e-4 * floor


@pytest.mark.parametrize("name", TALL)
def test_tall_fit_is_exact(name):
    X, y = TALL[name]
    weights = 1 + np.arange(len(y)) % 7 / 3
    found = parameters(LinearRegression().fit(X, y))
    assert correct_digits(found, exact_fit(X, y)) >= ONE_DIGIT_SHORT
    found = parameters(Ridge(1e-3).fit(np.asfortranarray(X), y, weights))
    assert correct_digits(found, exact_fit(X, y, 1e-3, weights)) >= ONE_DIGIT_SHORT


@pytest.mark.parametrize("shape", [(600, 300), (260, 900)])
@pytest.mark.parametrize("offset", [0, 1000])
def test_large_factorisations_agree_with_the_svd(shape, offset):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape) + offset, rng.normal(size=shape[0])
    expected = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-9)[0]
    fit = least_squares(X, y)
    assert fit.method.startswith("cholesky")
    assert_allclose(fit.w, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", NIST_PROBLEMS)
def test_nist_problems(name):
    data = load_nist(name)
    model = LinearRegression(fit_intercept=data.fit_intercept).fit(data.X, data.y)
    exact = exact_fit(data.X, data.y, fit_intercept=data.fit_intercept)
    assert correct_digits(parameters(model), exact) >= ONE_DIGIT_SHORT
    # NIST certifies the answer for the decimal data, before they are rounded.
    certified = np.append(data.coef, data.intercept)
    assert correct_digits(parameters(model), certified) > (7 if name == "Filip" else 13)


@pytest.mark.parametrize(
    "model", [LinearRegression(), Ridge(0), RidgeCV([0])], ids=repr
)
class TestKnownAnswers:
    def test_a_flag_beside_unix_time(self, model):
        i = np.arange(12)
        model.fit(np.c_[1.7e9 + 14 * 86400 * i, i % 2], i + 5 * (i % 2))
        assert_allclose(model.coef_, [1 / (14 * 86400), 5], rtol=1e-15)

    def test_a_million_float32_rows(self, model):
        i = np.arange(10**6)
        X = np.c_[5000 + i % 7, 3000 + i % 11].astype(np.float32)
        model.fit(X, 2 * X[:, 0] - X[:, 1])
        assert_allclose(parameters(model), [2, -1, 0], rtol=1e-15, atol=1e-15)

    def test_a_constant_column_gets_no_weight(self, model):
        model.fit([[0.1]] * 3, [0.1, 0.2, 0.7])
        assert_array_equal(model.coef_, [0])
        assert_allclose(model.predict([[0.1], [5]]), 1 / 3, rtol=1e-15)

    def test_proportional_columns_get_the_shortest_weights(self, model):
        x = np.random.default_rng(0).normal(size=20)
        model.fit(np.c_[x, 3 * x], 10 * x + 1)
        assert_allclose(parameters(model), [1, 3, 1], rtol=1e-14)


def test_a_large_constant_column_leaves_a_wide_fit_alone():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 400)), rng.normal(size=200)
    model = Ridge(1.0).fit(np.c_[np.full(200, 1.7e12), X], y)
    expected = np.append(0, parameters(Ridge(1.0).fit(X, y)))
    assert_allclose(parameters(model), expected, rtol=1e-15)


@pytest.mark.parametrize("seed", range(12))
def test_symmetries(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(3, 30, size=2)
    # Whole numbers can be shifted without rounding.
    X, y = rng.integers(-99, 100, size=(n, d)), rng.integers(-99, 100, size=n)
    counts, order = rng.integers(1, 4, size=n), rng.permutation(n)
    lam = [0, 1e-3, 10][seed % 3]

    def w(*data, lam=lam):
        return Ridge(lam).fit(*data).coef_

    expected = pytest.approx(w(X, y, counts), rel=1e-10, abs=1e-14)
    assert w(X.repeat(counts, axis=0), y.repeat(counts)) == expected
    assert w(X[order], y[order], counts[order]) == expected
    assert w(X + 10**9, y - 10**9, counts) == expected
    assert w(X, y, 1e-200 * counts) == expected
    assert w(X * 1e60, y * 1e60, counts, lam=lam * 1e120) == expected


@pytest.mark.parametrize(
    ("name", "rank"),
    [("degree 14", 14), ("one-hot", 5), ("wide", 11), ("wide, repeated rows", 8)],
)
def test_rank(name, rank):
    assert LinearRegression().fit(*PROBLEMS[name]).rank_ == rank


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("product", "error"), [(multiply, 1e-29), (multiply_finely, 1e-38)]
)
def test_products_that_cancel(product, error, order):
    rng = np.random.default_rng(0)
    A, v = rng.normal(size=(3, 300)), rng.normal(size=300)
    exact = np.frompyfunc(Fraction, 1, 1)
    wanted = exact(A) @ exact(v)
    high = -wanted.astype(float)
    low = -(wanted + exact(high)).astype(float)
    wanted += exact(high) + exact(low)
    found = product(np.asarray(A, order=order), (v, np.zeros(300)), (high, low))
    assert np.abs(exact(found[0]) + exact(found[1]) - wanted).max() < 300 * error


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), RidgeCV()], ids=repr)
@pytest.mark.parametrize("shape", [(20_000, 50), (100, 5_000)])
def test_peak_memory_is_within_twice_the_data(model, shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape) + 50, rng.normal(size=shape[0])
    model.fit(X[:9, :20], y[:9])  # loads the compiled loops
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
