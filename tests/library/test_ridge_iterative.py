"""Ridge by the methods in float32, against exact arithmetic and LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linmodlib import Ridge
from linmodlib.solvers.least_squares import conjugate_gradients, draft_factor, iterative
from linmodlib.solvers.least_squares.fit import least_squares
from tests.oracles.least_squares import correct_digits, exact_fit, exact_objective
from tests.oracles.least_squares_problems import hard_problems

PROBLEMS = hard_problems()
ITERATIVE, DRAFT = "conjugate gradients", "float32 cholesky"


@pytest.fixture(params=[ITERATIVE, DRAFT])
def at_any_size(request, monkeypatch):
    """Take a route on data so small that exact arithmetic can check it."""
    if request.param == DRAFT:
        monkeypatch.setattr(draft_factor, "_SHORTEST_IN_CACHE", 1)
        monkeypatch.setattr(draft_factor, "_WORST_CONDITION", np.inf)
    else:
        for module in (iterative, conjugate_gradients):
            monkeypatch.setattr(module, "steps_per_factorisation", lambda n, d: 2000)
    return request.param


def draw(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + 3 * rng.normal(size=d)
    X[:, 1], X[:, 2] = 0.0, 0.1
    return X, X @ rng.normal(size=d) + rng.normal(size=n), rng.uniform(0.2, 5, n)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("shape", [(60, 20), (15, 40)])
def test_every_digit_is_found(shape, weighted, fit_intercept, at_any_size):
    X, y, weights = draw(*shape)
    weights = weights if weighted else None
    fit = least_squares(X, y, 0.01, weights, fit_intercept=fit_intercept)
    assert fit.method == at_any_size
    exact = exact_fit(X, y, 0.01, weights, fit_intercept)
    assert correct_digits(np.append(fit.w, fit.b), exact) >= 14.95


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize("tol", [None, 1e-6])
@pytest.mark.parametrize("lam", [1e-9, 0.01, 1e4])
@pytest.mark.parametrize("name", PROBLEMS)
def test_hard_problems_are_solved_or_handed_over(name, lam, tol):
    X, y = PROBLEMS[name]
    fit, exact = least_squares(X, y, lam, tol=tol), exact_fit(X, y, lam)
    found = np.append(fit.w, fit.b)
    assert tol or correct_digits(found, exact) >= 14.95
    objective = exact_objective(X, y, found, lam)
    excess, floor = objective - exact_objective(X, y, exact, lam), 1e-28 * np.mean(y**2)
    assert fit.certificate.objective == pytest.approx(float(objective), 1e-8, floor)
    assert excess <= 1.001 * fit.certificate.gap + floor


@pytest.mark.parametrize("tol", [1e-2, 1e-6, 0])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(1500, 500), (400, 3000)])
def test_tol_bounds_the_excess(shape, order, tol):
    X, y, weights = draw(*shape)
    fit = least_squares(np.asarray(X, order=order), y, 0.01, weights, tol=tol)
    assert fit.method == ITERATIVE

    shares = weights / weights.sum()
    A, b = (
        np.sqrt(shares)[:, None] * (X - shares @ X),
        np.sqrt(shares) * (y - shares @ y),
    )
    U, s, Vt = np.linalg.svd(A, full_matrices=False)
    error = fit.w - (b @ U * s / (s**2 + 0.01)) @ Vt
    excess = np.sum((A @ error) ** 2) + 0.01 * error @ error
    objective = shares @ (y - X @ fit.w - fit.b) ** 2 + 0.01 * fit.w @ fit.w
    assert fit.certificate.objective == pytest.approx(objective, rel=1e-10)
    assert excess <= fit.certificate.gap <= tol * objective + 1e-12 * b @ b
    assert_array_equal(fit.w[1:3], 0)


@pytest.mark.parametrize("scale", [1e-60, 1e60, np.logspace(-4, 4, 400)])
def test_what_float32_cannot_do_is_factorised(scale):
    X, y, _ = draw(800, 400)
    lam = 1e-3 * np.min(scale) ** 2
    loose, exact = (Ridge(lam, tol=tol).fit(X * scale, y) for tol in (1e-6, None))
    assert_array_equal(loose.coef_, exact.coef_)


@pytest.mark.parametrize("shape", [(1500, 500), (400, 3000)])
def test_an_offset_does_not_falsify_the_gap(shape):
    X, y, _ = draw(*shape)
    X[:, 0] += 1e13
    fit = least_squares(X, y, 100.0, tol=1e-10)
    assert_array_equal(fit.w, least_squares(X, y, 100.0).w)


@pytest.mark.usefixtures("at_any_size")
@pytest.mark.parametrize(("scale", "lam"), [(1e-18, 0.01), (1e-30, 0.01), (1, 1e-100)])
def test_a_tiny_column_or_lam_costs_no_digit(scale, lam):
    X, y, _ = draw(60, 20)
    X[:, 0] *= scale
    model = Ridge(lam).fit(X, y)
    found = np.append(model.coef_, model.intercept_)
    assert correct_digits(found, exact_fit(X, y, lam)) >= 14.95


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(700, 320), (320, 700)])
@pytest.mark.parametrize(
    ("common", "method"), [(0, DRAFT), (5, DRAFT), (50, "cholesky")]
)
def test_the_precision_of_the_factor_changes_no_digit(
    shape, order, common, method, monkeypatch
):
    X, y, weights = draw(*shape)
    X[:, 3:] += common * np.random.default_rng(1).normal(size=(len(X), 1))
    fit = least_squares(np.asarray(X, order=order), y, 0.02, weights)
    assert fit.method.startswith(method)

    monkeypatch.setattr(draft_factor, "_SHORTEST_IN_CACHE", np.inf)
    exact = least_squares(X, y, 0.02, weights)
    assert exact.method.startswith("cholesky")
    assert_allclose(np.append(fit.w, fit.b), np.append(exact.w, exact.b), rtol=2e-15)


def test_a_constant_target_needs_no_step():
    X, _, _ = draw(800, 400)
    model = Ridge(tol=1e-6).fit(X, np.full(800, 0.3))
    assert (model.intercept_, model.coef_.any()) == (0.3, False)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_a_nan_is_named(fit_intercept):
    X, y, _ = draw(800, 400)
    X[17, 5] = np.nan
    with pytest.raises(ValueError, match=r"NaN.*17"):
        Ridge(fit_intercept=fit_intercept, tol=1e-6).fit(X, 0 * y)


@pytest.mark.parametrize("tol", [-1, np.nan, "auto"])
def test_a_bad_tol_is_refused(tol):
    with pytest.raises(ValueError, match="tol must be"):
        Ridge(tol=tol).fit([[0], [1]], [0, 1])
