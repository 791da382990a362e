"""Shrink the hinge's problem to the few samples near the margin of a rough plane.

A sample far beyond the margin can be dropped. The loss of those far inside it is
linear, so each class's can be replaced by their mean, with their total weight. If the
small problem's answer leaves them all on their sides, it has the same primal objective
in the large problem. Sharing out the means' multipliers gives the same dual objective
too, so the small problem's certificate holds for the large one.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.least_squares.design import Design
from linmodlib.solvers.svm.problem import EPS, Plane, Problem, Solution

Outcome = tuple[Solution | None, int]  # any answer, and the steps spent


def screened(
    problem: Problem,
    origin: Array,
    start: Plane,
    few: int,
    solve: Callable[[Problem], Outcome],
) -> Outcome:
    """Solve for the samples near the margin, and add any that prove to have crossed.

    The `start` and the small problems are about `origin`. The problem may be about
    that too, or not yet centred.
    """
    n, shift = len(problem.y), origin - problem.origin
    near, steps = np.zeros(n, dtype=bool), 0
    w, b = start
    for count in (few, 2 * few, 4 * few):
        inside = _mark_nearest(problem.shortfall(w, b - float(w @ shift)), count, near)
        if np.count_nonzero(near) > 0.75 * n:
            break
        small = _reduced(problem, origin, near, inside)
        if small.y.min() == small.y.max():
            break
        fit, more = solve(small)
        steps += more
        if fit is None:
            break
        crossed = _crossed(problem, small, fit, inside) & ~near
        if not crossed.any():
            a = _shared_out(problem, small, fit.a, near, inside)
            return replace(fit, a=a), steps
        if (misplaced := np.count_nonzero(crossed)) > n // 2:
            break
        if misplaced <= count:
            near |= crossed
    return None, steps


def _mark_nearest(shortfall: Array, count: int, near: np.ndarray) -> np.ndarray:
    """Add the nearest samples to `near`, and mark the others that are inside."""
    inside = shortfall > 0
    distance = np.abs(shortfall, out=shortfall)
    count = min(count, len(near) - 1)
    near |= distance <= np.partition(distance, count)[count]
    return inside & ~near


def _reduced(
    problem: Problem, origin: Array, near: np.ndarray, inside: np.ndarray
) -> Problem:
    """Keep the `near` samples, and after them each class's mean of those `inside`."""
    shift, kept = origin - problem.origin, problem.subset(np.flatnonzero(near))
    moved = Design(problem.X, shift if shift.any() else None, np.zeros(len(shift)))
    X, y, weights, targets = [kept.X - shift], [kept.y], [kept.weights], [kept.targets]
    for label in (-1.0, 1.0):
        share = problem.weights * (inside & (problem.y == label))
        if total := share.sum():
            X.append(share @ moved / total)
            y.append(np.array([label]))
            weights.append(total)
            targets.append(share @ problem.targets / total)
        del share
    return replace(
        problem,
        X=np.vstack(X),
        y=np.hstack(y),
        weights=np.hstack(weights),
        origin=origin,
        edges=None if problem.edges is None else np.hstack(targets),
    )


def _crossed(
    problem: Problem, small: Problem, fit: Solution, inside: np.ndarray
) -> np.ndarray:
    """Mark the samples that are not clearly on the side of the margin they were on."""
    w, b = fit.w, fit.b
    # If an interval of b is optimal, no sample left out may cut it short.
    play = np.abs(small.shortfall(w, b + float(w @ small.origin))).min()
    rounding = (len(w) + 2) * EPS * (np.abs(w) @ np.abs(small.origin) + abs(b))
    shortfall, clear = (
        problem.shortfall(w, b + float(w @ problem.origin)),
        play + rounding,
    )
    return (inside & (shortfall <= clear)) | (~inside & (shortfall >= -clear))


def _shared_out(
    problem: Problem, small: Problem, a: Array, near: np.ndarray, inside: np.ndarray
) -> Array:
    """Return every sample's multiplier, given those of the small problem."""
    count = np.count_nonzero(near)
    every = problem.weights * inside
    every /= 2 * problem.lam
    for label, part in zip(small.y[count:], a[count:] / small.C[count:], strict=True):
        if part != 1:
            every[problem.y == label] *= part
    every[near] = a[:count]
    return every
