import numpy as np
import pytest
from numpy.testing import assert_allclose

from linmodlib.solvers.dual_coordinate_descent import dual_coordinate_descent
from linmodlib.solvers.interior_point import interior_point
from linmodlib.solvers.subgradient_descent import subgradient_descent
from linmodlib.solvers.svm.newton import by_features, by_projection, by_samples
from linmodlib.solvers.svm.pivoting import pivot
from linmodlib.solvers.svm.problem import Problem
from linmodlib.solvers.svm_duality import History
from tests.oracles.linear_svm import POWER, gaussian, objective, soft_margin

SOLVERS = [subgradient_descent, dual_coordinate_descent, interior_point]


@pytest.mark.parametrize("solver", SOLVERS[1:])
@pytest.mark.parametrize("loss", POWER)
@pytest.mark.parametrize("shape", [(120, 4), (15, 40)])
@pytest.mark.parametrize("lam", [0.01, 10])
def test_the_intercept_is_free(solver, loss, shape, lam):
    X, y = gaussian(*shape, threshold=0.3)
    X, weights = X + 100, np.linspace(1, 3, len(y))
    fit = solver(X, y, lam, weights, loss=loss)
    assert fit.certificate.converged
    assert objective(X, y, fit.w, fit.b, lam, loss, weights) == pytest.approx(
        soft_margin(X, y, lam, loss, weights), rel=2e-6
    )


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_recorded_objectives_close_on_the_optimum(solver):
    X, y = gaussian(100, 3)
    history, optimum = History(), soft_margin(X, y, 0.05)
    fit = solver(X, y, 0.05, history=history)
    assert len(history.primal) == fit.certificate.n_iter + 1
    assert max(history.dual) <= optimum <= min(history.primal) + 1e-9
    assert history.gap[-1] < 0.01 * optimum
    iterates = zip(history.w, history.b, strict=True)
    assert_allclose(history.primal, [objective(X, y, w, b, 0.05) for w, b in iterates])


def test_subgradient_descent_returns_its_best_iterate():
    history = History()
    fit = subgradient_descent(
        *gaussian(50, 2), 0.1, step_size=4.0, max_iter=30, history=history
    )
    assert fit.certificate.objective == min(history.primal) < history.primal[-1]
    assert not fit.certificate.converged


def test_subgradient_descent_builds_w_from_its_multipliers():
    X, y = gaussian(50, 2)
    history = History()
    fit = subgradient_descent(X, y, 0.1, step_size=lambda t: 1 / t, history=history)
    assert_allclose((fit.a * y) @ X, history.w[-1])


@pytest.mark.parametrize(
    ("factorise", "n", "soft"),
    [
        (by_features, 9, 1),
        (by_samples, 3, 1),
        (by_samples, 5, 0),
        (lambda X, D: by_projection(X), 4, 0),
    ],
)
def test_each_factorisation_solves_the_newton_system(factorise, n, soft):
    rng = np.random.default_rng(0)
    X, D = rng.normal(size=(n, 4)), soft * rng.random(n)
    r_w, r_b, r_f = rng.normal(size=4), 0.7, rng.normal(size=n)
    dw, db, dbeta = factorise(X, D)(r_w, r_b, r_f)
    assert_allclose(dw - dbeta @ X, -r_w)
    assert_allclose(dbeta.sum(), -r_b)
    assert_allclose(X @ dw + db + D * dbeta, r_f)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("y", "why"), [([0, 1], r"2 \* y - 1"), ([1, 1], "both")])
def test_labels_must_be_both_signs(solver, y, why):
    with pytest.raises(ValueError, match=why):
        solver([[0], [1]], y, 0.1)


@pytest.mark.parametrize("lam", [1e-6, 1e-2, 10])
@pytest.mark.parametrize("shape", [(30, 1), (300, 6), (20, 60)])
@pytest.mark.parametrize("start", [0, 1, 100])
def test_pivoting_alone_reaches_the_optimum_from_any_start(shape, lam, start):
    X, y = gaussian(*shape)
    rng = np.random.default_rng(2)
    weights = rng.exponential(size=len(y))
    problem = Problem.of(X, y, lam, weights)
    (w, b, a), _ = pivot(problem, start * rng.normal(size=shape[1]), 0.1 * start, 400)
    least = soft_margin(X, y, lam, weights=weights)
    assert objective(X, y, w, b, lam, weights=weights) <= least * (1 + 1e-7)
    rounding = 1e-13 * problem.C.sum()
    assert_allclose((a * y) @ X, w, atol=rounding)
    assert abs(a @ y) <= rounding
    assert (a >= 0).all() and (a <= problem.C).all()


def test_pivoting_keeps_to_its_budget():
    problem = Problem.of(*gaussian(300, 6), 1e-6)
    assert pivot(problem, np.zeros(6), 0.0, 1) == (None, 1)
