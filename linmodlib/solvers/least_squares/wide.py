"""Least squares and ridge with more features than samples, through n equations.

The solution is a combination of the rows, w = X.T @ (weights * t), and the residuals
are proportional to t. With ``penalty = lam * sum(weights)``, that leaves::

    X w + b + penalty * t = y,    sum(weights * t) = 0

At lam = 0 this is the interpolant of minimum norm. The equations are solved by way of
the n x n matrix of inner products, and refined in doubled precision.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.solvers.doubled import (
    EPS,
    Pair,
    add,
    multiply,
    residuals,
    times,
    two_product,
)
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.refinement import MOST_STEPS, Refined, has_stalled


class RowSolver(Protocol):
    """A way to solve with A @ A.T + lam I, for A = sqrt(shares) * (X - mean)."""

    mean: Array
    root: Array  # of the shares
    sensitivity: float  # the error in w that a residual of length 1 can cause
    contraction: float  # the share of a residual that rounding may make a step leave
    method: str

    def solve(self, target: Array, within: float) -> tuple[Array, float]:
        """Return z, and the length of any residual besides rounding's.

        A solver that iterates may stop once that is `within`.
        """

    def combine(self, z: Array) -> Array:
        """Return z @ A."""


def refine_wide(
    problem: Problem,
    solver: RowSolver,
    estimate: Callable[[Array], Array] | None = None,
) -> Refined:
    """Correct t and b until w and b are right to the last digit.

    The first solve needs no bound on its error, so a quicker `estimate` may make it.
    """
    y = problem.scaled_target()
    z = estimate(y) if estimate else solver.solve(y, 0.0)[0]
    start = _changes(problem, solver, z, float(problem.target[1]), 0.0)[0]
    state = start, np.zeros_like(start)
    lengths: list[float] = []
    allowed = 0.0
    for _ in progress(range(MOST_STEPS), "Refining"):
        current, misfit, imbalance = _evaluate(problem, solver.mean, state)
        centred, lift = problem.centred(misfit)
        within = allowed / (2 * solver.sensitivity)
        z, residual = solver.solve(solver.root * centred, within)
        step, change = _changes(problem, solver, z, float(lift), imbalance)
        state = add(state, (step, 0.0))
        theta, dropped = add(current, (change, 0.0))
        lengths.append(float(np.linalg.norm(solver.root * misfit)))
        allowed = _allowed_error(theta, solver.mean)
        left = solver.sensitivity * (residual + solver.contraction * lengths[-1])
        if left <= allowed or has_stalled(lengths):
            break
    w, lost = theta[:-1], dropped[:-1]
    r = problem.lam * problem.total * state[0][:-1]
    minimum = float(problem.shares @ r**2 + (problem.lam * w) @ w)
    moved = problem.X @ lost + dropped[-1]
    rounding = float(problem.shares @ moved**2 + (problem.lam * lost) @ lost)
    objective, gap = minimum + rounding, (lengths[-1] + rounding**0.5) ** 2
    rank = len(r) - problem.fit_intercept
    return Refined(
        theta, objective, gap, problem.baseline, len(lengths), rank, solver.method
    )


def _changes(
    problem: Problem, solver: RowSolver, z: Array, lift: float, imbalance: float
) -> tuple[Array, Array]:
    """Return those in (t, b) and in (w, b), given a solution and the mean misfit."""
    root = solver.root
    z -= root * (problem.fit_intercept * (root @ z))
    w = solver.combine(z)
    b = lift + problem.lam * imbalance - solver.mean @ w
    t = (z / root - imbalance) / problem.total
    return np.append(t, b), np.append(w, b)


def _allowed_error(theta: Array, mean: Array) -> float:
    """Return the error in w within which every coefficient is right."""
    w, offset = np.abs(theta[:-1]), np.linalg.norm(mean)
    weakest = w.min(initial=w.max(), where=w > 0)
    if offset > 0:
        weakest = min(weakest, abs(theta[-1]) / offset)
    return float(4 * EPS * max(weakest, EPS * w.max()))


def _evaluate(problem: Problem, mean: Array, state: Pair) -> tuple[Pair, Array, float]:
    """Return (w, b) and the errors in the two equations, for the given (t, b)."""
    t, b = (state[0][:-1], state[1][:-1]), (state[0][-1], state[1][-1])
    a = t if problem.weights is None else times(t, problem.weights)
    imbalance = math.fsum(np.concatenate(a).tolist()) * problem.fit_intercept
    # w = (X - mean).T @ a, so that an offset cannot magnify the imbalance.
    w = multiply(problem.X.T, a, two_product(mean, -imbalance))
    theta = (
        np.append(problem.varies * w[0], b[0]),
        np.append(problem.varies * w[1], b[1]),
    )
    r = residuals(problem.X, problem.y, theta)
    misfit = add(r, problem.times_penalty(np.array(t)))
    return theta, misfit[0], imbalance
