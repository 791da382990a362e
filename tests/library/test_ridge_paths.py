"""Ridge paths, leave-one-out and gradient descent against exact or repeated fits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linmodlib import Ridge, RidgeCV
from linmodlib.solvers.gradient_descent import (
    RidgeObjective,
    gradient_descent,
    stochastic_gradient_descent,
)
from linmodlib.solvers.ridge_path import ridge_path
from tests.oracles.least_squares import correct_digits, exact_fit, exact_objective
from tests.oracles.least_squares_problems import hard_problems

PROBLEMS = hard_problems()
KINDS = ["gaussian", "scales", "one-hot", "wide", "wide, repeated rows"]
WEIGHTS = {
    "equal": lambda n: np.ones(n),
    "counts": lambda n: np.arange(n) % 3.0,
    "fractions": lambda n: np.linspace(0.1, 2.5, n),
    "one dominant": lambda n: np.r_[1, np.full(n - 1, 1e-20)],
}
with_and_without_intercept = pytest.mark.parametrize("fit_intercept", [True, False])


def error_of_refitting(model, X, y, weights):
    errors = []
    for i, left_out in enumerate(np.diag(np.minimum(weights, 1))):
        errors.append(y[i] - model.fit(X, y, weights - left_out).predict(X)[i])
    return np.average(np.square(errors), weights=weights)


@with_and_without_intercept
@pytest.mark.parametrize("weighting", WEIGHTS)
@pytest.mark.parametrize("name", KINDS)
def test_leave_one_out_equals_refitting(name, weighting, fit_intercept):
    X, y = PROBLEMS[name]
    weights, lams = WEIGHTS[weighting](len(y)), [0, 0.1]
    model = RidgeCV(lams, fit_intercept=fit_intercept).fit(X, y, weights)
    fits = [Ridge(lam, fit_intercept=fit_intercept) for lam in lams]
    expected = [error_of_refitting(fit, X, y, weights) for fit in fits]
    assert_allclose(model.cv_errors_, expected, rtol=1e-7)
    chosen = fits[np.argmin(expected)].fit(X, y, weights)
    assert_array_equal(model.coef_, chosen.coef_)


def test_weights_are_repeats_in_the_default_search():
    X, y = PROBLEMS["gaussian"]
    counts = np.arange(len(y)) % 4
    weighted = RidgeCV().fit(X, y, counts)
    repeated = RidgeCV().fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.cv_errors_, repeated.cv_errors_)
    assert weighted.lam_ == repeated.lam_


def test_the_default_search_follows_the_units():
    X, y = PROBLEMS["gaussian"]
    assert RidgeCV().fit(1e6 * X, y).lam_ == pytest.approx(
        1e12 * RidgeCV().fit(X, y).lam_
    )


@pytest.mark.parametrize("lams", [[], [-1], [np.nan], [[1, 2]], ["1"]])
def test_bad_lams_are_named(lams):
    with pytest.raises(ValueError, match="lams must be"):
        RidgeCV(lams).fit(*PROBLEMS["gaussian"])


@with_and_without_intercept
@pytest.mark.parametrize("name", [*KINDS, "duplicate", "wide, scales", "concrete"])
def test_path_holds_the_exact_solutions(name, fit_intercept):
    X, y = PROBLEMS[name]
    weights, lams = WEIGHTS["fractions"](len(y)), [1e3, 0, 1e-3]
    path = ridge_path(X, y, lams, weights=weights, fit_intercept=fit_intercept)
    exact = [exact_fit(X, y, lam, weights, fit_intercept) for lam in lams]
    assert_allclose(np.c_[path.coefs, path.intercepts], np.array(exact, float), 1e-7)


@with_and_without_intercept
@pytest.mark.parametrize("momentum", [0, 0.6])
@pytest.mark.parametrize("name", ["gaussian", "duplicate", "wide"])
def test_descent_reports_its_true_gap(name, momentum, fit_intercept):
    X, y = PROBLEMS[name]
    weights = WEIGHTS["counts"](len(y))
    run = gradient_descent(
        X, y, 0.1, momentum=momentum, weights=weights, fit_intercept=fit_intercept
    )
    best = exact_fit(X, y, 0.1, weights, fit_intercept)
    minimum = exact_objective(X, y, best, 0.1, weights)
    reached = exact_objective(X, y, np.append(run.w, run.b), 0.1, weights)
    assert run.certificate.converged
    assert run.certificate.objective == pytest.approx(float(reached))
    assert run.certificate.gap == pytest.approx(float(reached - minimum), rel=1e-5)


def test_momentum_saves_steps_in_a_narrow_valley():
    X, y = PROBLEMS["duplicate"]
    plain, heavy = (
        gradient_descent(X, y, 0.01, momentum=momentum, start=np.arange(7.0))
        for momentum in (0, 0.8)
    )
    assert heavy.certificate.n_iter < plain.certificate.n_iter / 4


def test_a_run_that_diverges_or_is_cut_short_says_so():
    X, y = PROBLEMS["gaussian"]
    wild = gradient_descent(X, y, 0.1, step=2.1 / RidgeObjective(X, y, 0.1).L)
    short = gradient_descent(X, y, 0.1, max_iter=2, history=True)
    assert (wild.diverged, wild.certificate.converged) == (True, False)
    assert (short.diverged, short.certificate.converged) == (False, False)
    assert short.iterates.shape == (3, 6)


@pytest.mark.parametrize("batch_size", [1, 7, 1000])
def test_stochastic_descent_nears_the_weighted_optimum(batch_size):
    X, y = PROBLEMS["gaussian"]
    weights = WEIGHTS["fractions"](len(y))
    first, second = (
        stochastic_gradient_descent(
            X, y, 0.1, batch_size=batch_size, epochs=100, weights=weights
        )
        for _ in range(2)
    )
    exact = exact_fit(X, y, 0.1, weights).astype(float)
    assert_allclose(np.append(first.w, first.b), exact, atol=0.02)
    assert_array_equal(first.w, second.w)


def test_square_data_with_a_few_faint_directions():
    rng = np.random.default_rng(0)
    n, faint = 130, [1e-4, 3e-5]
    U = np.linalg.qr(np.c_[np.ones(n), rng.normal(size=(n, n - 1))])[0][:, 1:]
    V = np.linalg.qr(rng.normal(size=(n, n - 1)))[0]
    s = np.append(np.linspace(1, 0.1, n - 3), faint)
    X, y, lams = (U * s) @ V.T + 0.01, rng.normal(size=n), [1e-13, 1e-4]
    model = RidgeCV(lams).fit(X, y)
    rest = ~np.eye(n, dtype=bool)
    for lam, error in zip(lams, model.cv_errors_, strict=True):
        fits = (Ridge(lam).fit(X[rest[i]], y[rest[i]]) for i in range(n))
        misses = [y[i] - fit.predict(X[[i]])[0] for i, fit in enumerate(fits)]
        assert error == pytest.approx(np.mean(np.square(misses)), rel=1e-8)
        coef = Ridge(lam).fit(X, y).coef_
        assert_allclose(RidgeCV([lam]).fit(X, y).coef_, coef, rtol=1e-15)
        found = ridge_path(X, y, [lam]).coefs[0]
        assert np.linalg.norm(found - coef) < 1e-8 * np.linalg.norm(coef)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("lam", [0.0, 1e-9, 0.01, 1e4])
@pytest.mark.parametrize("name", sorted(hard_problems().keys() - {"one row"}))
def test_the_final_fit_has_the_digits_of_ridge(name, lam, fit_intercept):
    X, y = hard_problems()[name]
    exact = exact_fit(X, y, lam, None, fit_intercept)
    chosen, direct = (
        correct_digits(np.append(model.fit(X, y).coef_, model.intercept_), exact)
        for model in (
            RidgeCV([lam], fit_intercept=fit_intercept),
            Ridge(lam, fit_intercept=fit_intercept),
        )
    )
    assert chosen >= min(direct, 14.95) - 0.3 * (lam == 0)


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-30, 1e40), (1, 1e100), (1, 1e-100)])
def test_the_final_fit_follows_extreme_units(x_unit, y_unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 3))
    X, y = X * x_unit, (X @ [1, 2, 3] + rng.normal(size=50)) * y_unit
    model = RidgeCV([0.01]).fit(X, y)
    found = np.append(model.coef_, model.intercept_)
    assert correct_digits(found, exact_fit(X, y, 0.01)) >= 14.95
    assert model.n_iter_ <= 2
