"""Improve a solution of the normal equations until every digit is right.

The objective is quadratic, so one Newton step from anywhere lands on the optimum.
A rounded factorisation only gets near, but the step can be repeated, and the limit
depends on the accuracy of the gradient alone. The gradient and the iterate are
therefore kept in doubled precision.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.solvers.doubled import (
    EPS,
    add,
    multiply,
    multiply_finely,
    residuals,
    times,
)
from linmodlib.solvers.least_squares.gram import map_blocks
from linmodlib.solvers.least_squares.problem import Problem

MOST_STEPS = 40


@dataclass(frozen=True)
class Refined:
    """A solution, with what its certificate needs."""

    theta: Array  # w, then b
    objective: float
    gap: float
    baseline: float  # the objective of the best model with w = 0
    n_steps: int
    rank: int
    method: str


class Hessian(Protocol):
    """H = cov(x) + lam I, known well enough to take a step with.

    Distances are in its norm, where the square of one is the objective's excess.
    """

    mean: Array
    y_mean: float
    baseline: float
    size: Array  # at least the root mean square of each column, not centred
    rank: int
    contraction: float  # the share of the error that rounding may make a step leave
    method: str

    def first_solution(self) -> Array:
        """Return w before refinement."""

    def solve(self, descent: Array, within: float) -> tuple[Array, float, float]:
        """Return inv(H) @ descent, its length, and any error besides rounding's.

        A solver that iterates may stop once that error is `within`.
        """

    def sensitivities(self) -> tuple[Array, float]:
        """Return the most that a step of length 1 moves each w, and w.mean."""

    def length(self, w: Array) -> float:
        """Return the root of w.H.w."""


def refine(problem: Problem, hessian: Hessian) -> Refined:
    """Take Newton steps in (w, b)."""
    mean, spread = hessian.mean, hessian.baseline**0.5
    theta = np.zeros((2, len(mean) + 1))  # a pair, with a row for each part
    theta[0, :-1] = w = hessian.first_solution()
    theta[0, -1] = hessian.y_mean - mean @ w
    # How far each of (w, b) can be out, at distance 1 from the optimum.
    sensitivity = np.empty(len(mean) + 1)
    sensitivity[:-1], of_mean = hessian.sensitivities()
    sensitivity[-1] = math.hypot(1, of_mean) * problem.fit_intercept
    amplification = float(sensitivity[:-1] @ hessian.size + sensitivity[-1])
    finely, allowed = False, 0.0
    lengths: list[float] = []
    for _ in progress(range(MOST_STEPS), "Refining"):
        objective, descent = _evaluate(problem, theta, finely)
        step, length, left = _newton_step(problem, hessian, descent, allowed / 4)
        theta[0], theta[1] = add((theta[0], theta[1]), (step, 0.0))
        lengths.append(length)
        allowed = _allowed_distance(theta[0], sensitivity, spread)
        # The gradient's own rounding errors, which grow with the residuals.
        blur = 0.0 if finely else 64 * EPS**2 * objective**0.5 * amplification
        if left + blur <= allowed or has_stalled(lengths):
            break
        finely = finely or blur > allowed / 2
    dropped_w, dropped_b = theta[1, :-1], theta[1, -1]
    rounding = math.hypot(hessian.length(dropped_w), dropped_b + mean @ dropped_w)
    objective = max(objective - length**2, 0.0) + rounding**2
    return Refined(
        theta[0], objective, (length + rounding) ** 2, hessian.baseline, len(lengths),
        hessian.rank, hessian.method,
    )  # fmt: skip


def has_stalled(lengths: list[float]) -> bool:
    """Say whether two steps together have failed to halve the error."""
    return len(lengths) > 2 and not lengths[-1] < lengths[-3] / 2


def _newton_step(
    problem: Problem, hessian: Hessian, descent: Array, within: float
) -> tuple[Array, float, float]:
    """Return the step in (w, b), its length, and the distance that it may leave."""
    lift = descent[-1] * problem.fit_intercept  # the mean residual
    step = np.empty_like(descent)
    step[:-1], length, left = hessian.solve(descent[:-1] - lift * hessian.mean, within)
    step[-1] = lift - hessian.mean @ step[:-1]
    whole = math.hypot(length, lift)
    return step, whole, left + hessian.contraction * whole


def _evaluate(problem: Problem, theta: Array, finely: bool) -> tuple[float, Array]:
    """Return the objective, and minus half its gradient in (w, b)."""
    w, pull = theta[0, :-1], np.zeros(theta.shape)
    if problem.lam:
        pull[:, :-1] = problem.times_penalty(theta[:, :-1])
    loss = (_add_pull_finely if finely else _add_pull)(problem, theta, pull)
    objective = loss / problem.total + (problem.lam * w) @ w
    return float(objective), pull[0] / problem.total


def _add_pull(problem: Problem, theta: Array, pull: Array) -> float:
    """Add ``sum weight r (x, 1)`` to the pair `pull`; return ``sum weight r^2``."""
    from linmodlib.solvers.least_squares.block_loops import add_pull

    transposed = not problem.X.flags.c_contiguous
    stored = problem.X.T if transposed else problem.X

    def of_block(rows: slice) -> tuple[float, Array]:
        part = np.zeros_like(pull) if rows.start else pull
        targets = problem.y[rows], problem.weights_of(rows)
        return add_pull(stored, transposed, rows.start, *targets, theta, part), part

    losses, parts = zip(*map_blocks(of_block, problem.X.shape, "Gradient"), strict=True)
    if len(parts) > 1:
        terms = np.vstack(parts).T
        pull[:] = multiply(terms, (np.ones(2 * len(parts)), np.zeros(2 * len(parts))))
    return sum(losses)


def _add_pull_finely(problem: Problem, theta: Array, pull: Array) -> float:
    """Do the same with sums that are rounded only at their end."""
    r = residuals(problem.X, problem.y, (theta[0], theta[1]))
    weighted = r if problem.weights is None else times(r, problem.weights)
    pull[:, :-1] = multiply_finely(problem.X.T, weighted, (pull[0, :-1], pull[1, :-1]))
    pull[:, -1:] = multiply_finely(np.ones((1, len(problem.y))), weighted)
    return float(weighted[0] @ r[0])


def _allowed_distance(theta: Array, sensitivity: Array, spread: float) -> float:
    """Return the distance from the optimum within which every coefficient is right."""
    free = sensitivity > 0
    weakest = (np.abs(theta[free]) / sensitivity[free]).min(initial=spread)
    # A coefficient that is zero has no digits to get right.
    return float(EPS * max(weakest, EPS * spread))
