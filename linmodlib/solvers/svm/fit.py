"""Fit a linear SVM exactly: find where each sample lies, then solve for the rest.

One linear solve gives the optimum once it is known which samples are beyond, on and
inside the margin. Pivoting finds that cheaply if there are few features, and coordinate
descent on well-scaled data. Otherwise the interior-point method approaches the optimum
until the places show. With many samples to each feature, these methods work only on
those near the margin.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from linmodlib._inputs import check_count
from linmodlib._memory import require_memory
from linmodlib._threads import threads_for
from linmodlib._types import Array
from linmodlib.certificate import DEFAULT_TOL
from linmodlib.losses import Hinge
from linmodlib.solvers.svm.active_set import Answer, settle
from linmodlib.solvers.svm.certifying import after, certified
from linmodlib.solvers.svm.guesses import guesses
from linmodlib.solvers.svm.newton import row_space
from linmodlib.solvers.svm.path import follow_path
from linmodlib.solvers.svm.problem import Problem, Solution
from linmodlib.solvers.svm.smoothing import is_tall
from linmodlib.solvers.svm.tall import tall_hinge

MAX_ITER = 400


class NotSeparableError(ValueError):
    """No hyperplane separates the classes, so the hard margin has no solution."""


def solve(
    X: Any,
    y: Any,
    lam: float,
    weights: Any = None,
    *,
    loss: str = "hinge",
    tol: float = DEFAULT_TOL,
    max_iter: int = MAX_ITER,
) -> Solution:
    """Minimise mean loss + lam ||w||^2, for X of shape (n, d) and y in {-1, +1}.

    Examples
    --------
    >>> fit = solve([[0], [1], [3], [4]], [-1, -1, 1, 1], lam=1 / 8)
    >>> fit.w.round(12).tolist(), round(fit.b, 12), fit.a.round(12).tolist()
    ([1.0], -2.0, [0.0, 0.5, 0.5, 0.0])
    """
    problem = Problem.of(X, y, lam, weights, loss)
    return solve_problem(problem, tol, check_count("max_iter", max_iter))


def solve_problem(problem: Problem, tol: float, max_iter: int) -> Solution:
    """Return the first answer that is certified, or failing that the closest."""
    n, d = problem.X.shape
    require_memory(
        8 * (2 * n * d + 4 * min(n, d) ** 2 + 30 * n),
        f"A linear SVM on {n:,} samples and {d:,} features",
        "Fit a sample of the rows, or fewer features.",
    )
    reuse = max(n // 128, 1) if n < d else 1  # a Gram matrix reads each entry often
    with threads_for(n * d * reuse):
        return _first_certified(problem, tol, max_iter)


def _first_certified(problem: Problem, tol: float, max_iter: int) -> Solution:
    attempts = []
    for attempt in _attempts(problem, tol, max_iter):
        if attempt.certificate.converged:
            return attempt
        attempts.append(attempt)
    best = min(attempts, key=lambda attempt: attempt.certificate.gap)
    steps = max(attempt.certificate.n_iter for attempt in attempts)
    return after(steps, best)


def _attempts(original: Problem, tol: float, max_iter: int) -> Iterator[Solution]:
    """Yield answers with their certificates, cheapest first."""
    steps = 0
    if isinstance(original.loss, Hinge) and is_tall(original):
        for fit, more in tall_hinge(original, tol, max_iter // 2):
            steps += more
            if fit is not None and steps <= max_iter:
                yield after(steps, fit)
    problem, steps = original.centred(), min(steps, max_iter)
    for answer, more in _answers(original, problem, max_iter - steps):
        yield certified(problem, answer, steps + more, tol)


def _answers(
    original: Problem, problem: Problem, max_iter: int
) -> Iterator[tuple[Answer, int]]:
    """Yield candidates for the optimum, cheapest first, with the steps so far."""
    steps, done, start = 0, 0, None
    for guess in guesses(problem, max_iter):
        if steps + guess.steps < max_iter:
            steps += guess.steps
            answer, used = settle(
                problem, *guess[:3], min(guess.solves, max_iter - steps)
            )
            steps += used
            if answer is not None:
                yield answer, steps
    if problem.loss is None:
        start = _hard_margin_start(original)
    for answer, more in follow_path(problem, start, (max_iter - steps + 1) // 2):
        yield answer, steps + more
        done = max(done, steps + more)
    # Rounding can defeat that path, where columns are collinear or inner products
    # lose the small ones. A basis of the samples' span has neither trouble.
    U, R, Q = row_space(problem.X, np.abs(problem.X).max(axis=0))
    rotated = replace(problem, X=U @ R.T)
    for (w, b, a), more in follow_path(rotated, start, max_iter - done):
        yield (Q @ w, b, a), done + more


def _hard_margin_start(problem: Problem) -> Array:
    """Return multipliers whose sum is at least the optimum's, which is ||w||^2."""
    # Only the hard margin pays for importing scipy.optimize.
    from linmodlib.solvers.separability import separability

    plane = separability(problem.X, problem.y).plane
    if plane is None:
        raise NotSeparableError("The classes are not separable by a hyperplane.")
    return np.full(len(problem.y), plane.norm**2 / len(problem.y))
