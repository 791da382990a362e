"""The parts of the logistic solver: losses, derivatives, gaps and Newton's history."""

from itertools import islice

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime
from scipy.special import softmax, xlogy

from linmodlib import LogisticRegression
from linmodlib.losses import Logistic, Softmax
from linmodlib.solvers.logistic.duality import gradient_gap, newton_gap, sampled_gap
from linmodlib.solvers.logistic.newton import newton, newton_steps
from linmodlib.solvers.logistic.problem import Problem
from linmodlib.solvers.logistic.quasi_newton import amended_inverse, quasi_newton_steps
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


def test_amended_inverse_is_the_bfgs_update():
    rng = np.random.default_rng(2)
    steps, gradient = rng.normal(size=(3, 5)), rng.normal(size=5)
    pairs = [(s, c, s @ c) for s, c in zip(steps, steps * np.arange(1, 6), strict=True)]
    inverse = np.eye(5) * pairs[-1][2] / np.sum(pairs[-1][1] ** 2)
    for s, c, product in pairs:
        left = np.eye(5) - np.outer(s, c) / product
        inverse = left @ inverse @ left.T + np.outer(s, s) / product
    assert_allclose(amended_inverse(gradient, np.copy, pairs), inverse @ gradient)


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
