"""Fit a kernel model by a linear solver, where its features F can be written out.

Then ``K = F F^T`` and ``w = F^T beta``. Solving for w is quicker if F is narrow. It
is also more accurate: K squares the features' scales, which loses the small ones, and
with a small lam the terms of ``K beta`` cancel.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from linmodlib._types import Array
from linmodlib.certificate import DEFAULT_TOL, Certificate
from linmodlib.losses import EpsilonInsensitive, Hinge
from linmodlib.solvers.doubled import power_of_two_above
from linmodlib.solvers.kernel.dual import Solution
from linmodlib.solvers.least_squares.fit import least_squares
from linmodlib.solvers.svm.fit import MAX_ITER, solve_problem
from linmodlib.solvers.svm.newton import by_samples
from linmodlib.solvers.svm.problem import Problem
from linmodlib.solvers.svm_duality import Loss


def ridge_on_features(
    F: Array, y: Array, lam: float, weights: Array
) -> tuple[Solution, Certificate]:
    """Minimise the weighted squared loss + ``lam ||w||^2``."""
    fit = least_squares(F, y, lam, weights if np.ptp(weights) else None)
    beta = weights * (y - F @ fit.w - fit.b) / lam
    if len(F) <= F.shape[1] + 1:  # the residuals may be too small to be accurate
        with suppress(np.linalg.LinAlgError):
            solve = by_samples(F, lam / weights.clip(min=lam * 1e-300))
            beta = solve(np.zeros(F.shape[1]), 0.0, y)[2]
    return _solution(beta, fit.w, fit.b, fit.certificate)


def svm_on_features(
    F: Array,
    y: Array,
    loss: Loss,
    lam: float,
    weights: Array,
    *,
    tol: float = DEFAULT_TOL,
    max_iter: int = MAX_ITER,
) -> tuple[Solution, Certificate]:
    """Minimise the weighted hinge or epsilon-insensitive loss + ``lam ||w||^2``."""
    origin = np.zeros(F.shape[1])
    if not isinstance(loss, EpsilonInsensitive):
        fit = solve_problem(Problem(F, y, weights, lam, loss, origin), tol, max_iter)
        return _solution(y * fit.a, fit.w, fit.b, fit.certificate)

    if np.ptp(y) <= 2 * (epsilon := loss.epsilon):  # a level tube holds every row
        middle, perfect = float(y.min() + y.max()) / 2, Certificate(0.0, 0.0, 1, True)
        return _solution(np.zeros(len(y)), origin, middle, perfect)
    unit = float(power_of_two_above(np.ptp(y)))  # the solver expects targets of about 1
    # Each row appears twice: as +1 it pays for f below the tube, and as -1 above.
    edges = np.concatenate([y - epsilon, y + epsilon]) / unit
    signs, twice = np.repeat([1.0, -1.0], len(y)), np.tile(weights, 2)
    tube = Problem(np.vstack([F, F]), signs, twice, lam * unit, Hinge(), origin, edges)
    fit = solve_problem(tube, tol, max_iter)
    beta, found = fit.a[: len(y)] - fit.a[len(y) :], fit.certificate
    found = replace(found, objective=unit * found.objective, gap=unit * found.gap)
    return _solution(unit * beta, unit * fit.w, unit * fit.b, found)


def _solution(
    beta: Array, w: Array, b: float, certificate: Certificate
) -> tuple[Solution, Certificate]:
    primal = certificate.objective
    return Solution(beta, b, primal, primal - certificate.gap, w), certificate
