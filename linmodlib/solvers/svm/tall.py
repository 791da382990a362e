"""The hinge's routes for many more samples than features.

A sample of the rows shows whether w may be 0, and if not, roughly where the margin is.
With very many rows that is enough to keep only a band of them, so X is never copied.
The smoothed hinge then narrows the rows down to a few, which are solved exactly.
"""

from collections.abc import Iterator
from functools import partial

from linmodlib.solvers.svm.active_set import settle
from linmodlib.solvers.svm.certifying import certified
from linmodlib.solvers.svm.flat import flat_answer, rules_out_flat
from linmodlib.solvers.svm.guesses import by_pivoting
from linmodlib.solvers.svm.path import follow_path
from linmodlib.solvers.svm.problem import Plane, Problem
from linmodlib.solvers.svm.screening import Outcome, screened
from linmodlib.solvers.svm.smoothing import (
    SAMPLING,
    Smoothed,
    is_worth_sampling,
    sampled,
    smoothed_optimum,
)

_WIDEST_BAND, _WIDEST_CORNER = 0.25, 0.16  # as shares of the rows


def tall_hinge(original: Problem, tol: float, max_iter: int) -> Iterator[Outcome]:
    """Yield what each route comes to, cheapest first."""
    n, d = original.X.shape
    # The error of a sample's plane falls as the root of its size.
    share = 8 * ((d + 1) * SAMPLING / n) ** 0.5
    origin = start = flat = None
    # With classes of like size w = 0 is rare, and smoothing finds it too, if slowly.
    may_be_flat = abs(original.weights @ original.y) > original.weights.sum() / 3
    if is_worth_sampling(original):
        sample = sampled(original).centred()
        origin, flat = sample.origin, flat_answer(sample)
        few = int(min(share / 3, _WIDEST_CORNER) * len(sample.y))
        start = None if flat else smoothed_optimum(sample, few)
        may_be_flat = not (start and rules_out_flat(original, origin, start.plane))
        del sample
        if start and not (may_be_flat or start.tied) and share <= _WIDEST_BAND:
            solve = partial(_narrowed, start=start, tol=tol, max_iter=max_iter // 4)
            yield screened(original, origin, start.plane, int(share * n), solve)
    problem = original.centred(origin)
    if may_be_flat and (flat := flat_answer(problem, flat and flat.odds)):
        yield certified(problem, flat.answer, 1, tol), 1
    yield _narrowed(problem, start, tol, max_iter)


def _narrowed(
    problem: Problem, start: Smoothed | None, tol: float, max_iter: int
) -> Outcome:
    """Screen by the optimum of the smoothed hinge."""
    n, d = problem.X.shape
    # With few features, more samples cost less than another pass to narrow them down.
    few = 3 * d + 100 + min(n // 16, 30_000 // max(d, 4) ** 2)
    if (close := smoothed_optimum(problem, few, start)) is None:
        return None, 0
    if close.tied:
        a = close.multipliers(problem)
        capped = a == problem.C
        answer, steps = settle(
            problem, (*close.plane, a), (a > 0) & ~capped, capped, min(max_iter, 3)
        )
        return answer and certified(problem, answer, steps, tol), steps
    solve = partial(_solve_near, start=close.plane, tol=tol, max_iter=max_iter // 3)
    return screened(problem, problem.origin, close.plane, few, solve)


def _solve_near(problem: Problem, start: Plane, tol: float, max_iter: int) -> Outcome:
    """Solve a small problem, from a start close by."""
    answer, steps = None, 0
    for guess in by_pivoting(problem, start, max_iter):
        answer, used = settle(problem, *guess[:3], rounds=1)
        steps = guess.steps + used
    if answer is None:
        answer, steps = next(follow_path(problem, None, max_iter))
    return certified(problem, answer, steps, tol), steps
