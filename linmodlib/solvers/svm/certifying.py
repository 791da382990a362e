"""Turn an answer about the centred data into a certified one for the caller's."""

from dataclasses import replace

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.doubled import sum_exactly
from linmodlib.solvers.svm.active_set import Answer
from linmodlib.solvers.svm.problem import EPS, Problem, Solution
from linmodlib.solvers.svm_duality import balanced

_ON_MARGIN = 1e-14
_STRETCHES = 1 + np.append(0, 1e-13 * 1.5 ** np.arange(40))


def certified(problem: Problem, answer: Answer, n_iter: int, tol: float) -> Solution:
    """Choose the intercept, and certify w and b as float64 holds them."""
    w, b, a = answer
    if abs(a @ problem.y) > 1e-11 * a.sum():  # keep the a that the gap is for
        a = np.abs(balanced(a * problem.y))
    scores = problem.X @ w
    flat = np.abs(scores).max() < 1e-13
    if flat and not problem.mismatch(0 * w, problem.y * a).any():  # w is only rounding
        w, scores = np.zeros_like(w), np.zeros_like(scores)
    b, dual = _intercept(problem, scores, b), max(problem.dual(a, near=w), 0.0)
    attempts = []
    # Rounding, above all of b far from the origin, tips the samples on the margin into
    # it. A slight stretch of w and b lifts them out again, at almost no cost.
    for stretch in _STRETCHES:
        stored, error = _moved_intercept(stretch * w, stretch * b, problem.origin)
        primal = problem.primal(stretch * w, stretch * (scores + b) + error)
        certificate = problem.certify(primal, dual, n_iter, tol)
        attempts.append(Solution(stretch * w, stored, a, certificate))
        tight = certificate.converged and certificate.gap <= 1e-9 * primal
        if tight or certificate.gap > 1e-4 * (primal + problem.baseline):
            break
    return min(attempts, key=lambda attempt: attempt.certificate.gap)


def _intercept(problem: Problem, scores: Array, b: float) -> float:
    """Return the best intercept. If that is plainly b, it takes no sort to see it."""
    shortfall = problem.y * (problem.targets - scores - b)
    if problem.squared:
        pull = shortfall.clip(min=0, out=shortfall) * problem.weights
        if abs(pull @ problem.y) < 8 * EPS * pull.sum() and shortfall.max() > 1e-6:
            return float(b)
    elif problem.loss is not None:
        inside = shortfall > _ON_MARGIN
        on = np.flatnonzero(~inside & (shortfall >= -_ON_MARGIN))
        held = problem.weights[on] * problem.y[on]
        slope = -np.multiply(problem.y, inside, out=shortfall) @ problem.weights
        # The loss must rise on both sides of b, as the held samples move inside.
        rises = slope - held[held < 0].sum(), held[held > 0].sum() - slope
        if min(rises) > 1e-9 * problem.weights.sum():
            return float(b)
    del shortfall
    return problem.intercept(scores)


def _moved_intercept(w: Array, b: float, origin: Array) -> tuple[float, float]:
    """Return b - w.origin, and its rounding error where that could matter."""
    if EPS * (np.abs(w) @ np.abs(origin)) < 1e-13:
        return float(b - w @ origin), 0.0
    stored, error = sum_exactly(b, -w, origin)
    return stored, -error


def after(steps: int, fit: Solution) -> Solution:
    """Return the fit with this as its count of steps."""
    return replace(fit, certificate=replace(fit.certificate, n_iter=steps))
