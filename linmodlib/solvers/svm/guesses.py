"""Cheap guesses at which samples lie beyond, on and inside the margin."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linmodlib._progress import progress
from linmodlib.losses import Hinge
from linmodlib.solvers.dual_coordinate_descent import Dual, descend
from linmodlib.solvers.svm.active_set import Answer
from linmodlib.solvers.svm.pivoting import pivot, rough_start
from linmodlib.solvers.svm.problem import Plane, Problem
from linmodlib.solvers.svm.smoothing import is_tall, smoothed_optimum

_STIFF = 20.0  # the C ||x||^2 beyond which coordinate descent crawls
_HOPELESS = 1e8
_JITTER = 1e-9
_FEW_FEATURES = 100  # past which the interior point is quicker than pivoting
_MOST_ROWS = 8000  # a pivot's time can grow as the square of the rows that it crosses


class Guess(NamedTuple):
    """A starting point, with the samples that are free and capped there."""

    start: Answer
    free: np.ndarray
    capped: np.ndarray
    solves: int  # that it is worth
    steps: int = 0  # that it took, and that count towards max_iter


def guesses(problem: Problem, max_iter: int) -> Iterator[Guess]:
    """Yield guesses, the cheapest first."""
    n, d = problem.X.shape
    if is_tall(problem):
        if problem.squared and (close := smoothed_optimum(problem, n)):
            a = problem.shortfall(*close.plane).clip(min=0) / problem.softness
            yield Guess((*close.plane, a), a > 0, np.zeros(n, dtype=bool), 10)
        return
    stiffness = float(problem.C.max()) * float(np.linalg.norm(problem.X) ** 2) / n
    classifier = problem.edges is None  # only pivoting can guess for regression
    # So few rows are usually separable, and then a large C does not slow descent.
    few = n < 3 * d and not _can_pivot(problem)
    quick = stiffness < _STIFF or (few and stiffness < _HOPELESS)
    if classifier and n >= d and problem.loss is not None and quick:
        yield from _by_descent(problem, max_iter)
    else:
        yield from by_pivoting(problem, None, max_iter)
    if classifier and (n < d or problem.squared):
        everything = np.ones(n, dtype=bool)
        yield Guess((np.zeros(d), 0.0, np.zeros(n)), everything, ~everything, 15)


def by_pivoting(
    problem: Problem, start: Plane | None, max_iter: int
) -> Iterator[Guess]:
    """Yield the end of the walk from w and b, if the problem suits it and it ends."""
    if not _can_pivot(problem) or max_iter < 2:
        return
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            found, steps = pivot(
                problem, *(start or rough_start(problem)), max_iter - 1, _JITTER
            )
    except np.linalg.LinAlgError, FloatingPointError:
        return
    if found is not None and np.isfinite(found[0]).all():
        capped = found[2] >= problem.C
        yield Guess(found, (found[2] > 0) & ~capped, capped, 3, steps)


def _can_pivot(problem: Problem) -> bool:
    n, d = problem.X.shape
    return isinstance(problem.loss, Hinge) and d <= _FEW_FEATURES and n <= _MOST_ROWS


def _by_descent(problem: Problem, max_iter: int) -> Iterator[Guess]:
    (n, d), pivots = problem.X.shape, _can_pivot(problem)
    dual, anchor = Dual.of(problem), 0.0
    # Spend less than the next method would, in bursts that Ctrl-C can stop.
    budget = n * (15 + d // 3) if pivots else n * (30 + d // 4) + 2_000_000 // (d + 20)
    burst = max(8 * n, 2**29 // (d + 20))
    # The squared hinge's linear solves repair a rough guess, and the hinge's do not.
    for slope_tol in (0.05, 1e-4) if problem.squared else (3e-4, 1e-7):
        for spent in progress(range(0, budget, burst), "coordinate descent"):
            visits = min(burst, budget - spent)
            anchor, settled = descend(dual, anchor, visits, slope_tol, spent)
            if settled:
                break
        capped = dual.a == dual.upper
        free = (dual.a > 0) & ~capped
        if settled or problem.squared or (free.sum() <= d + 1 and not pivots):
            yield Guess((dual.w, anchor, dual.a), free, capped, 2 if pivots else 6)
        if pivots or not settled:
            break
    yield from by_pivoting(problem, (dual.w, anchor), max_iter)
