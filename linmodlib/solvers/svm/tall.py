"""The hinge's routes for many more samples than features.

A sample of the rows shows whether w may be 0, and if not, roughly where the margin is.
With very many rows that is enough to keep only a band of them, so X is never copied.
The smoothed hinge then narrows the rows down to a few, which are solved exactly.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from linmodlib._types import Array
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
    """Yield what each route comes to, cheapest first.

    Screening may take three rounds, so each gets only a part of `max_iter`.
    """
    n, d = original.X.shape
    # The error of a sample's plane falls as the root of its size.
    share = 8 * ((d + 1) * SAMPLING / n) ** 0.5
    origin, start, odds, may_be_flat = _first_look(original, share)
    if start and not (may_be_flat or start.tied) and share <= _WIDEST_BAND:
        assert origin is not None
        solve = partial(_narrowed, start=start, tol=tol, max_iter=max_iter // 4)
        yield screened(original, origin, start.plane, int(share * n), solve)
    problem = original.centred(origin)
    if may_be_flat and (answer := flat_answer(problem, odds).answer) is not None:
        yield certified(problem, answer, 1, tol), 1
    yield _narrowed(problem, start, tol, max_iter)


class _Look(NamedTuple):
    """What a sample suggests. Its planes are about `origin`."""

    origin: Array | None
    start: Smoothed | None
    odds: Plane | None  # a start for `flat_answer`
    may_be_flat: bool


def _first_look(original: Problem, share: float) -> _Look:
    if not is_worth_sampling(original):
        # For classes of like size w = 0 is rare, and smoothing finds it too, slowly.
        totals = original.class_weights
        return _Look(None, None, None, bool(totals.max() > 2 * totals.min()))
    sample = sampled(original).centred()
    if (flat := flat_answer(sample)).answer is not None:
        return _Look(sample.origin, None, flat.odds, True)
    start = smoothed_optimum(
        sample, int(min(share / 3, _WIDEST_CORNER) * len(sample.y))
    )
    ruled_out = start is not None and rules_out_flat(
        original, sample.origin, start.plane
    )
    return _Look(sample.origin, start, flat.odds, not ruled_out)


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
