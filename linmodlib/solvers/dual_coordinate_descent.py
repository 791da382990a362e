"""Coordinate descent on the linear SVM's dual, one multiplier at a time.

For the hinge, with ``w = sum_i a_i y_i x_i``, the dual is::

    minimise ||w||^2 / 2 - sum_i a_i   over   0 <= a_i <= C_i,  sum_i a_i y_i = 0

In one a_i it is a parabola, whose clipped minimum costs O(d) if w is kept up to date.

**The intercept.** The equality, which comes from the free intercept, forbids moving one
a_i alone. The usual escape treats b as the weight of a constant feature, but that
penalises b and changes the answer. Here the penalty is ``(b - anchor)^2 / rho``, and
after each sweep the anchor moves to the current b (the method of multipliers). Since
``b - anchor = rho sum_i a_i y_i``, a fixed point meets the equality and pays no
penalty: it solves the problem with a free intercept.
"""

from typing import Any, NamedTuple

import numpy as np

from linmodlib._compiled import ANY_ORDER, compiled
from linmodlib._inputs import check_count
from linmodlib._progress import progress
from linmodlib._types import Array, Indices
from linmodlib.certificate import DEFAULT_TOL
from linmodlib.solvers.svm.problem import Problem, Solution
from linmodlib.solvers.svm_duality import History


class Dual(NamedTuple):
    """The dual's data, and the arrays that a sweep updates in place."""

    X: Array
    y: Array
    upper: Array  # C for the hinge, and otherwise infinite
    softness: Array  # 1 / (2 C) for the squared hinge, and otherwise zero
    rho: float
    a: Array
    w: Array
    slope: Array  # the derivative in each a_i, when it was last visited

    @classmethod
    def of(cls, problem: Problem) -> Dual:
        """Start from a = 0, on centred data."""
        X, (n, d) = np.ascontiguousarray(problem.X), problem.X.shape
        # A typical feature's square, plus enough for b to move when every C is tiny.
        rho = float(np.vdot(X, X) / X.size + 2 / problem.C.sum())
        state = np.zeros(n), np.zeros(d), np.zeros(n)
        return cls(X, problem.y, problem.upper, problem.softness, rho, *state)


def sweep(dual: Dual, b: float, order: Indices) -> float:
    """Minimise over each a_i in turn, and return the new b."""
    X, y, upper, softness, rho, a, w, slope = dual
    for i in order:
        score, curvature = b, rho + softness[i]
        for j in range(len(w)):
            score += w[j] * X[i, j]
            curvature += X[i, j] * X[i, j]
        slope[i] = y[i] * score - 1 + softness[i] * a[i]
        new = min(max(a[i] - slope[i] / curvature, 0.0), upper[i])
        change, a[i] = (new - a[i]) * y[i], new
        if change:
            for j in range(len(w)):
                w[j] += change * X[i, j]
            b += change * rho
    return b


def _shuffle(order: Indices, state: int) -> int:
    """Shuffle in place. Lehmer's generator leaves the caller's random state alone."""
    for k in range(1, len(order)):
        state = state * 48271 % 2147483647
        other = state * (k + 1) >> 31
        order[k], order[other] = order[other], order[k]
    return state


def _shrink(dual: Dual, order: Indices) -> tuple[int, float]:
    """Move to the front the samples that may yet change; return their count.

    Also return the steepest slope that no bound stands in the way of.
    """
    a, upper, slope = dual.a, dual.upper, dual.slope
    steepest, kept = 0.0, 0
    for i in order:
        steepest = max(steepest, slope[i] * (a[i] > 0), -slope[i] * (a[i] < upper[i]))
    for i in order:
        order[kept] = i
        kept += abs(slope[i]) <= 2 * steepest + 1e-3
    return kept, steepest


@compiled(calls=[sweep, _shuffle, _shrink], fastmath=ANY_ORDER)
def descend(
    dual: Dual, anchor: float, visits: int, slope_tol: float, seed: int
) -> tuple[float, bool]:
    """Sweep until no slope exceeds `slope_tol`, or `visits` samples have been visited.

    Samples held firmly at a bound sit out until the others settle. Return the new
    anchor, and whether the slopes became small.
    """
    n, state = len(dual.y), 1 + seed * 7919 % 2147483646
    order, count, recheck = np.arange(n), n, 0.1
    b = anchor
    for i in range(n):
        b += dual.rho * dual.a[i] * dual.y[i]
    while visits > 0:
        visits -= count + 1
        state, complete = _shuffle(order[:count], state), count == n
        moved = sweep(dual, b, order[:count])
        imbalance = moved - anchor
        anchor, b = moved, moved + imbalance
        count, steepest = _shrink(dual, order[:count])
        steepest = max(steepest, abs(imbalance))
        if complete and steepest <= slope_tol:
            return anchor, True
        if steepest <= max(recheck, slope_tol):
            order, count, recheck = np.arange(n), n, recheck / 30
    return anchor, False


def dual_coordinate_descent(
    X: Any,
    y: Any,
    lam: float,
    weights: Any = None,
    *,
    loss: str = "hinge",
    tol: float = DEFAULT_TOL,
    max_iter: int = 10_000,
    seed: int = 0,
    history: History | None = None,
) -> Solution:
    """Minimise mean loss + lam ||w||^2, for X of shape (n, d) and y in {-1, +1}.

    A step is one sweep over the samples, in an order drawn from `seed`; `history`
    receives the start and each step. A small lam or unscaled columns slow it down.

    Examples
    --------
    >>> fit = dual_coordinate_descent([[0], [1], [3], [4]], [-1, -1, 1, 1], lam=1 / 8)
    >>> fit.w.round(3).tolist(), round(fit.b, 3), fit.support.tolist()
    ([1.0], -2.0, [1, 2])
    """
    problem = Problem.of(X, y, lam, weights, loss).centred()
    dual, anchor, seed = Dual.of(problem), 0.0, check_count("seed", seed, minimum=0)
    solution = problem.solution(dual.w, 0.0, dual.a, 0, tol, history)
    for step in progress(range(1, check_count("max_iter", max_iter) + 1), "sweeps"):
        anchor, _ = descend(dual, anchor, 1, 0.0, hash((seed, step)) % 2**31)
        b = problem.intercept(dual.X @ dual.w)
        solution = problem.solution(dual.w, b, dual.a, step, tol, history)
        if solution.certificate.converged:
            break
    return solution
