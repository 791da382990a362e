"""Large ridge problems by methods that do most of their work in float32.

Conjugate gradients, or a float32 factor, can take an exact factor's place in refinement
and give every digit, or stop as soon as a duality gap is small enough.
"""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial

import numpy as np

from linmodlib._threads import one_blas_thread, threads_for
from linmodlib._types import Array
from linmodlib.certificate import allowed_gap
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.conjugate_gradients import (
    ConjugateGradients,
    steps_per_factorisation,
)
from linmodlib.solvers.least_squares.draft_factor import (
    DraftFactor,
    shares_blocks,
    suits_draft_factor,
)
from linmodlib.solvers.least_squares.equations import Equations, TooSlowError
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.refinement import Refined, refine
from linmodlib.solvers.least_squares.wide import refine_wide

_EVERY_DIGIT = 24  # the smallest coefficient needs 16, and the bound wastes a few
# A factorisation that is worth fewer steps than this is not raced against.
_WORTH_TRYING, _WORTH_TRYING_FOR_EVERY_DIGIT = 20, 300


def solve_iteratively(problem: Problem, tol: float | None) -> Refined | None:
    """Return the solution, or None if float64 is the quicker way to it."""
    n, d = problem.X.shape
    digits, least = float(_EVERY_DIGIT), _WORTH_TRYING_FOR_EVERY_DIGIT
    if tol is not None:
        digits, least = 1.5 - math.log10(allowed_gap(1, 1, tol)) / 2, _WORTH_TRYING
    found = None
    if problem.lam and steps_per_factorisation(n, d) >= least:
        found = _attempt(problem, partial(ConjugateGradients, digits=digits), tol)
    if found is None and suits_draft_factor(problem):
        with one_blas_thread() if shares_blocks(problem) else nullcontext():
            found = _attempt(problem, DraftFactor, tol)
    return found


def _attempt(
    problem: Problem, method: Callable[[Problem], Equations], tol: float | None
) -> Refined | None:
    # An overflow, or a NaN in X, shows as a lack of progress.
    with threads_for(2 * problem.X.size), np.errstate(all="ignore"):
        try:
            if tol is not None:
                return _to_tolerance(problem, method(problem), tol)
            return _to_every_digit(problem, method(problem))
        except TooSlowError:
            return None


def _to_every_digit(problem: Problem, solver: Equations) -> Refined | None:
    """Refine, unless that stalls or cannot tell a tiny coefficient from zero."""
    if problem.is_wide:
        found = refine_wide(problem, solver, solver.estimate)
    else:
        hessian = _Unfactorised(problem, solver)
        if problem.lam < EPS * hessian.size.max() ** 2:  # too small to bound an error
            return None
        found = refine(problem, hessian)
        # A factorisation judges each column by its own size, and these steps do not.
        smallest = np.abs(found.theta[:-1]).min(where=problem.varies, initial=np.inf)
        if problem.lam * smallest**2 < (100 * EPS) ** 2 * found.baseline:
            return None
    return found if found.gap <= EPS * found.baseline else None


def _to_tolerance(problem: Problem, solver: Equations, tol: float) -> Refined | None:
    """Stop at a small duality gap, which for any w and dual point u is::

    ||y - A w - u||^2 + ||A.T u - lam w||^2 / lam
    """
    lam, baseline = problem.lam, problem.baseline
    y = problem.scaled_target()

    def allowed(objective: float) -> float:
        return allowed_gap(max(objective, 0.0), baseline, tol)

    if problem.is_wide:
        z, _ = solver.minimise(y, lambda value: allowed(lam * value) ** 0.5)
        w = solver.combine(z)
    else:
        w, _ = solver.minimise(
            solver.combine(y), lambda value: (lam * allowed(baseline - value)) ** 0.5
        )
    b = problem.target[1] - solver.mean @ w
    r = solver.root * ((problem.y - b) - problem.X @ w)
    u = lam * z if problem.is_wide else r
    u = u - solver.root * (problem.fit_intercept * (solver.root @ u))
    slope = solver.combine(u) - lam * w
    objective = float(r @ r + lam * w @ w)
    gap = float((r - u) @ (r - u) + slope @ slope / lam)
    # X's offset costs digits in the residuals and in the slope.
    blur = 4 * EPS * float(np.abs(solver.mean) @ np.abs(w) + abs(b))
    gap = (gap**0.5 + blur + 4 * solver.contraction * float(np.linalg.norm(u))) ** 2
    gap += 2 * blur * objective**0.5
    if not gap <= allowed(objective):
        return None
    return Refined(
        np.append(w, b), objective, gap, baseline, solver.n_steps, len(w), solver.method
    )


class _Unfactorised:
    """The Hessian as refinement needs it, with lam for its least eigenvalue."""

    def __init__(self, problem: Problem, solver: Equations) -> None:
        self.problem, self.solver, self.method = problem, solver, solver.method
        self.mean, self.y_mean = solver.mean, float(problem.target[1])
        self.baseline, self.rank = problem.baseline, len(self.mean)
        self.contraction, self.size = solver.contraction, solver.column_sizes()

    def first_solution(self) -> Array:
        y = self.problem.scaled_target()
        return self.solver.estimate(self.solver.combine(y))

    def solve(self, descent: Array, within: float) -> tuple[Array, float, float]:
        root = self.problem.lam**0.5
        step, residual = self.solver.solve(self.problem.varies * descent, within * root)
        return step, math.sqrt(abs(step @ descent)) + residual / root, residual / root

    def sensitivities(self) -> tuple[Array, float]:
        each = self.problem.varies / self.problem.lam**0.5
        return each, float(np.linalg.norm(each * self.mean))

    def length(self, w: Array) -> float:
        scores = self.solver.times(w, self.problem.X)
        return math.sqrt(scores @ scores + self.problem.lam * w @ w)
