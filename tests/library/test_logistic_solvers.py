"""The parts of the logistic solver: losses, derivatives, gaps and Newton's history."""

from itertools import islice

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import expit, logsumexp, softmax, xlogy

from linmodlib import LogisticRegression
from linmodlib.losses import Logistic, Softmax
from linmodlib.solvers.logistic.duality import gradient_gap, newton_gap, sampled_gap
from linmodlib.solvers.logistic.memory import Memory
from linmodlib.solvers.logistic.newton import newton, newton_steps
from linmodlib.solvers.logistic.problem import Problem
from linmodlib.solvers.logistic.quasi_newton import quasi_newton_steps
from linmodlib.solvers.logistic.sampling import draw as draw_rows
from tests.oracles.logistic import draw


def make_problem(n_classes, lam, n=400):
    X, y = draw(0, n, 3, n_classes, signal=2)
    weights = np.random.default_rng(0).dirichlet(np.full(n, 5))
    return Problem(X + 1, y, weights, n_classes, lam, True)


@pytest.mark.parametrize("scale", [1, 50, 1000])
@mp.workdps(400)
def test_softmax_keeps_its_relative_accuracy(scale):
    f = scale * np.array([0.5, -0.1, 0.2])
    total = mp.fsum(map(mp.exp, f))
    for label in range(3):
        y = np.array([label])
        slopes = [float(mp.exp(f[k]) / total - (k == label)) for k in range(3)]
        assert_allclose(Softmax().value(y, f[None]), float(mp.log(total) - f[label]))
        assert_allclose(Softmax().gradient(y, f[None])[0], slopes)


def test_softmax_of_two_classes_is_the_logistic_loss():
    f, y = np.linspace(-600, 600, 401), np.arange(401) % 2
    value, gradient = Softmax().value_and_gradient(y, np.column_stack([0 * f, f]))
    loss, signs = Logistic(), 2 * y - 1
    assert_allclose(
        [loss.value(signs, f), loss.gradient(signs, f)], [value, gradient[:, 1]]
    )
    assert_allclose(loss.value_and_gradient(signs, f), [value, gradient[:, 1]])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_newton_step_solves_the_finite_difference_system(n_classes):
    problem = make_problem(n_classes, 0.1)
    theta = problem.balanced(np.random.default_rng(1).normal(size=problem.shape))
    proposal = next(newton_steps(problem, problem.at(theta)))

    def at(flat):
        return problem.at(flat.reshape(problem.shape))

    gradient = approx_fprime(theta.ravel(), lambda t: at(t).objective)
    hessian = approx_fprime(theta.ravel(), lambda t: problem.gradient(at(t)).ravel())
    assert_allclose(proposal.gradient.ravel(), gradient, atol=1e-6)
    assert_allclose(hessian @ proposal.step.ravel(), -gradient, atol=1e-5)


def test_newton_gap_covers_a_dual_point_built_by_hand():
    problem = make_problem(3, 0.05)
    *_, proposal = islice(newton_steps(problem, problem.start), 4)
    p, change = softmax(proposal.point.scores, axis=0), problem.scores(proposal.step)
    q = p * (1 + change - (p * change).sum(axis=0))
    pull = (q - problem.one_hot) * problem.weights
    assert_allclose(pull.sum(axis=1), 0, atol=1e-14)
    entropy = -xlogy(q, q).sum(axis=0) @ problem.weights
    dual = entropy - np.sum((pull @ problem.X) ** 2) / (4 * problem.lam)
    gap = proposal.point.objective - dual
    assert 0 < gap <= newton_gap(problem, proposal) < 2.5 * gap


@pytest.mark.parametrize("steps", [newton_steps, quasi_newton_steps])
@pytest.mark.parametrize("lam", [0, 1e-4, 1])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_gap_bounds_the_excess_at_every_iterate(n_classes, lam, steps):
    problem = make_problem(n_classes, lam)
    proposals = list(islice(steps(problem, problem.start), 30))
    least = min(proposal.point.objective for proposal in proposals)
    for proposal in proposals:
        gaps = [
            newton_gap(problem, proposal),
            sampled_gap(problem, proposal, 4),
            gradient_gap(problem, proposal.point),
        ]
        assert proposal.point.objective - least <= min(gaps) + 1e-14
    assert gaps[1] < 1e-10 and (lam == 0 or gaps[2] < 1e-10)


@pytest.mark.parametrize("count", [1, 3, 12, 17])
def test_amended_inverse_is_the_bfgs_update(count):
    rng = np.random.default_rng(2)
    steps, gradient = rng.normal(size=(count, 20)), rng.normal(size=20)
    rough, memory = np.diag(rng.uniform(1, 2, 20)), Memory(20)
    pairs = [
        (s, c, s @ c) for s, c in zip(steps, steps * np.arange(1, 21), strict=True)
    ]
    for s, c, _ in pairs:
        memory.add(np.array([s, c, rough @ c]))
        memory.add(np.array([s, -c, -rough @ c]))  # curves downwards, so is left out
    inverse = rough * (s @ c) / (c @ rough @ c)
    for s, c, product in pairs[-12:]:
        left = np.eye(20) - np.outer(s, c) / product
        inverse = left @ inverse @ left.T + np.outer(s, s) / product
    assert_allclose(memory.amend(gradient, rough @ gradient), inverse @ gradient)


def test_history_converges_quadratically_to_the_estimator():
    X, y = draw(3, 100, 3, signal=2)
    history, model = newton(X, 2 * y - 1, 0.01), LogisticRegression(0.01).fit(X, y)
    assert_allclose(history.w[-1], model.coef_[0])
    assert_allclose(history.b[-1], model.intercept_[0])
    assert history.objective[0] == pytest.approx(np.log(2))
    assert (history.promise[1:-1] < 20 * history.promise[:-2] ** 2).all()


def test_backtracking_rescues_a_distant_start():
    X, y = draw(3, 100, 3)
    history = newton(X, 2 * y - 1, w=np.full(3, 30.0), b=-20.0)
    assert (np.diff(history.objective) < 1e-14).all()
    assert_allclose(history.w[-1], newton(X, 2 * y - 1).w[-1])


def test_history_on_separable_data_grows_steadily():
    history = newton([[-2], [-1], [1], [2]], [-1, -1, 1, 1], max_iter=20)
    assert history.w.shape == (21, 1)
    assert_allclose(np.diff(history.w[10:, 0]), 1, rtol=0.01)


def test_newton_names_the_labels_it_needs():
    with pytest.raises(ValueError, match="-1 and \\+1"):
        newton([[0], [1]], [0, 1])


@pytest.mark.parametrize("order", "CF")
def test_softmax_takes_narrow_class_numbers(order):
    f = np.asarray(np.random.default_rng(0).normal(size=(300, 3)), order=order)
    y = (np.arange(300) % 3).astype(np.uint8)
    assert_allclose(Softmax().gradient(y, f), softmax(f, axis=1) - np.eye(3)[y])


@pytest.mark.parametrize("y", [[0, 3], [-1, 0], [0]])
def test_softmax_refuses_classes_that_it_has_no_scores_for(y):
    with pytest.raises(ValueError, match="from 0 to 2"):
        Softmax().value(np.array(y), np.zeros((2, 3)))


def test_losses_near_zero_keep_their_digits_in_float32():
    f = np.array([0.1, 5, 10, 15, 20, 60], dtype=np.float32)
    value = Logistic().value_and_gradient(np.ones_like(f), f)[0]
    assert_allclose(value, np.log1p(np.exp(-f.astype(float))), rtol=1e-6)


def test_logistic_loss_has_every_digit_over_the_whole_range():
    f = np.append(np.geomspace(1e-300, 700, 300), np.linspace(0, 40, 301))
    f = np.append(f, -f)
    value, slope = Logistic().value_and_gradient(np.ones_like(f), f)
    assert_allclose(value, [float(mp.log1p(mp.exp(-x))) for x in f], rtol=1e-15)
    assert_allclose(slope, [float(-1 / (1 + mp.exp(x))) for x in f], rtol=1e-15)


@pytest.mark.parametrize("n_classes", [3, 300])
@pytest.mark.parametrize("scale", [1e-3, 1, 30])
def test_softmax_agrees_with_scipy_on_many_rows(n_classes, scale):
    rng = np.random.default_rng(0)
    f, y = scale * rng.normal(size=(601, n_classes)), rng.integers(n_classes, size=601)
    value, slopes = Softmax().value_and_gradient(y, f)
    assert_allclose(value, logsumexp(f, 1) - f[np.arange(601), y], 1e-14, 1e-13)
    assert_allclose(slopes, softmax(f, 1) - np.eye(n_classes)[y], 1e-13, 1e-15)


def test_log_losses_pass_on_infinity_and_nan():
    f = np.array([np.inf, -np.inf, np.nan])
    value, slope = Logistic().value_and_gradient(np.ones(3), f)
    assert_allclose([value, slope], [[0, np.inf, np.nan], [0, -1, np.nan]])
    f = np.array([[0, -np.inf], [-np.inf, 0], [0, np.nan], [np.nan, 0]])
    assert_allclose(Softmax().value(np.zeros(4, int), f), [0, np.inf, np.nan, np.nan])


def test_logistic_loss_refuses_labels_of_another_length():
    with pytest.raises(ValueError, match=r"both have shape \(n,\)"):
        Logistic().value_and_gradient(np.ones(2), np.zeros(3))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("n", "d"), [(70_001, 3), (9001, 61)])
def test_a_tall_pass_agrees_with_the_formulas(n, d, order, fit_intercept):
    X, y = draw(1, n, d)
    rng, X = np.random.default_rng(1), np.asarray(X, order=order)
    weights, theta = rng.dirichlet(np.ones(n)), rng.normal(size=d + fit_intercept)
    Z = np.column_stack([X, np.ones(n)])[:, : len(theta)]
    loss = weights @ np.logaddexp(0, (1 - 2 * y) * (Z @ theta))
    residuals = expit(Z @ theta) - y
    problem = Problem(X, y, weights, 2, 0.0, fit_intercept)
    for own, error in (problem, 1e-13), (problem.draft(), 1e-5):
        point = own.at(theta[None])
        assert point.objective == pytest.approx(loss, rel=error)
        assert_allclose(point.residuals[0], residuals, atol=error)
        assert_allclose(point.loss_gradient[0], (weights * residuals) @ Z, atol=error)


def test_rows_are_drawn_in_proportion_to_their_importance():
    importance, marks = np.array([0.0, 6, 0, 0, 2, 4, 0]), (np.arange(6) + 0.5) / 6
    rows, stands_for = draw_rows(importance.copy(), marks)
    assert rows.tolist() == [1, 4, 5]
    assert_allclose(stands_for, importance[rows])


def test_quasi_newton_steps_add_no_shift_common_to_the_classes():
    rng = np.random.default_rng(4)
    X, y = rng.normal(size=(6000, 40)), np.repeat([0, 1, 2, 0], [1, 29, 1, 5969])
    X[1:, 0] += 1e7
    X[0, 0], weights = 0, 10 ** rng.uniform(-10, 0, 6000)
    problem = Problem(X, y, weights / weights.sum(), 3, 1e-6, False)
    draft = problem.draft()
    for proposal in islice(quasi_newton_steps(problem, draft.start, draft), 60):
        step = proposal.step
        assert (np.abs(step.sum(axis=0)) <= 1e-14 * np.abs(step).max(axis=0)).all()


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_residuals_by_class_keep_their_digits_without_being_held(fit_intercept):
    X, y = draw(2, 9000, 3, 12)
    theta = 8 * np.random.default_rng(2).normal(size=(12, 3 + fit_intercept))
    point = Problem(X, y, np.full(9000, 1 / 9000), 12, 0.0, fit_intercept).at(theta)
    found = np.array(list(map(point.by_class(), range(12))))
    assert "residuals" not in vars(point)
    assert_allclose(found, point.residuals, rtol=1e-12)
