"""Fit a linear SVM exactly: find where each sample lies, then solve for the rest.

One linear solve gives the optimum once it is known which samples are beyond, on and
inside the margin. Pivoting finds that cheaply if there are few features, and coordinate
descent on well-scaled data. Otherwise the interior-point method approaches the optimum
until the places show. With many samples to each feature, these methods work only on
those near the margin.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

import numpy as np

from linmodlib._inputs import check_count
from linmodlib._memory import require_memory
from linmodlib._progress import progress
from linmodlib._threads import threads_for
from linmodlib._types import Array, Indices
from linmodlib.certificate import DEFAULT_TOL
from linmodlib.losses import Hinge
from linmodlib.solvers.doubled import sum_exactly
from linmodlib.solvers.interior_point import Point, central_path
from linmodlib.solvers.svm.active_set import Answer, settle
from linmodlib.solvers.svm.guesses import by_pivoting, guesses
from linmodlib.solvers.svm.newton import row_space
from linmodlib.solvers.svm.problem import EPS, Problem, Solution
from linmodlib.solvers.svm.screening import Plane, is_tall, reduced, smoothed_optimum

MAX_ITER = 400
_ON_MARGIN = 1e-14
_STRETCHES = 1 + np.append(0, 1e-13 * 1.5 ** np.arange(40))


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
    with threads_for(n * d):
        return _first_certified(problem, tol, max_iter)


def _first_certified(original: Problem, tol: float, max_iter: int) -> Solution:
    problem = original.centred()
    attempts = []
    for answer, n_iter in _answers(original, problem, max_iter):
        attempts.append(_certified(problem, answer, n_iter, tol))
        if attempts[-1].certificate.converged:
            return attempts[-1]
    best = min(attempts, key=lambda attempt: attempt.certificate.gap)
    steps = max(attempt.certificate.n_iter for attempt in attempts)
    return replace(best, certificate=replace(best.certificate, n_iter=steps))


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
    if is_tall(problem) and not problem.squared:
        for answer, more in _screened(problem, (max_iter - steps) // 2):
            steps += more
            if answer is not None:
                yield answer, steps
    if problem.loss is None:
        start = _hard_margin_start(original)
    for answer, more in _follow_path(problem, start, (max_iter - steps + 1) // 2):
        yield answer, steps + more
        done = max(done, steps + more)
    # Rounding can defeat that path, where columns are collinear or inner products
    # lose the small ones. A basis of the samples' span has neither trouble.
    U, R, Q = row_space(problem.X, np.abs(problem.X).max(axis=0))
    rotated = replace(problem, X=U @ R.T)
    for (w, b, a), more in _follow_path(rotated, start, max_iter - done):
        yield (Q @ w, b, a), done + more


def _screened(problem: Problem, max_iter: int) -> Iterator[tuple[Answer | None, int]]:
    """Solve for the samples near the margin, and add any that prove to have crossed.

    Yield each round's steps, with the optimum if that round found it.
    """
    n, d = problem.X.shape
    # With few features, more samples cost less than another pass to narrow them down.
    few = 3 * d + 100 + min(n // 16, 30_000 // max(d, 4) ** 2)
    if (start := smoothed_optimum(problem, few)) is None:
        return
    was_inside, nearest, distance = _nearest(problem.shortfall(*start), 4 * few)
    near = np.zeros(n, dtype=bool)
    for count in (few, 2 * few, 4 * few):
        near[nearest[distance <= np.partition(distance, count)[count]]] = True
        inside = was_inside & ~near
        small = reduced(problem, near, inside)
        if small.y.min() == small.y.max():
            return
        (w, b, a_near), steps = _solve_near(small, start, max_iter // 3)
        after = np.sign(problem.shortfall(w, b)).astype(np.int8)
        crossed = ~near & np.where(inside, after < 0, after > 0)
        if crossed.any():
            yield None, steps
        else:
            a = problem.C * inside
            a[near] = a_near[: np.count_nonzero(near)]
            yield (w, b, a), steps
        if np.count_nonzero(crossed) <= count:
            near |= crossed


def _nearest(shortfall: Array, count: int) -> tuple[np.ndarray, Indices, Array]:
    """Mark the samples inside the margin, and list the nearest with their distances."""
    distance = np.abs(shortfall)
    rows = np.flatnonzero(distance <= np.partition(distance, count)[count])
    return shortfall > 0, rows, distance[rows]


def _solve_near(problem: Problem, start: Plane, max_iter: int) -> tuple[Answer, int]:
    """Return the answer to a small problem, and its steps, from a start close by."""
    for guess in by_pivoting(problem, start, max_iter):
        answer, used = settle(problem, *guess[:3], rounds=1)
        if answer is not None:
            return answer, guess.steps + used
    return next(_follow_path(problem, None, max_iter))


def _hard_margin_start(problem: Problem) -> Array:
    """Return multipliers whose sum is at least the optimum's, which is ||w||^2."""
    # Only the hard margin pays for importing scipy.optimize.
    from linmodlib.solvers.separability import separability

    plane = separability(problem.X, problem.y).plane
    if plane is None:
        raise NotSeparableError("The classes are not separable by a hyperplane.")
    return np.full(len(problem.y), plane.norm**2 / len(problem.y))


def _follow_path(
    problem: Problem, start: Array | None, max_iter: int
) -> Iterator[tuple[Answer, int]]:
    """Yield each exact answer found along the path, and at its end the last points."""
    path = islice(central_path(problem, start), max_iter + 1)
    n, d = problem.X.shape
    late = [((np.zeros(d), 0.0, np.zeros(n)), 0)]
    pruned: list[tuple[Answer, int]] = []  # the same, with vanishing multipliers at 0
    previous = np.zeros(n, dtype=bool)
    for step, (old, new) in enumerate(progress(pairwise(path), "linear SVM"), start=1):
        # The multipliers' sum is about the objective, so this is a relative gap.
        closeness = new.complementarity / new.a.sum()
        iterate = (new.w, new.b, new.a)
        late = [*late[-3:], (iterate, step)]
        if closeness > 1e-2:
            continue
        free, capped = _places(problem, old, new)
        steady = closeness < 1e-4 and (free == previous).all()
        # A solve costs about two steps, and fails while many places are changing.
        likely = free.sum() <= d + 1 and np.count_nonzero(free != previous) <= 2
        if likely or closeness < 1e-6 or steady:
            answer, _ = settle(problem, iterate, free, capped, rounds=3)
            if answer is not None:
                yield answer, step
        if closeness < 1e-7:
            pruned = [*pruned[-3:], ((new.w, new.b, new.a * (free | capped)), step)]
        if closeness < 1e-18:
            break
        previous = free
    yield from reversed(late + pruned)


def _places(problem: Problem, old: Point, new: Point) -> tuple[np.ndarray, np.ndarray]:
    """Guess the free and capped samples: in each product, one factor is vanishing."""
    vanishing = new.room / old.room < new.slack / old.slack
    capped = np.zeros(len(new.a), dtype=bool)
    if isinstance(problem.loss, Hinge):
        capped = vanishing[1] & (new.room[1] < new.a)
    return ~vanishing[0] & ~capped, capped


def _certified(problem: Problem, answer: Answer, n_iter: int, tol: float) -> Solution:
    """Choose the intercept, and certify w and b as float64 holds them."""
    w, b, a = answer
    scores = problem.X @ w
    flat = np.abs(scores).max() < 1e-13
    if flat and not problem.mismatch(0 * w, problem.y * a).any():  # w is only rounding
        w, scores = np.zeros_like(w), np.zeros_like(scores)
    b, dual = _intercept(problem, scores, b), max(problem.dual(a, near=w), 0.0)
    attempts = []
    # Rounding, above all of b far from the origin, tips the samples on the margin into
    # it. A slight stretch of w and b lifts them out again, at almost no cost.
    for stretch in _STRETCHES:
        stored, error = _moved_intercept(stretch * w, stretch * b, problem.origin)
        primal = problem.primal(stretch * w, stretch * (scores + b) + error)
        certificate = problem.certify(primal, dual, n_iter, tol)
        attempts.append(Solution(stretch * w, stored, a, certificate))
        tight = certificate.converged and certificate.gap <= 1e-9 * primal
        if tight or certificate.gap > 1e-4 * (primal + problem.baseline):
            break
    return min(attempts, key=lambda attempt: attempt.certificate.gap)


def _intercept(problem: Problem, scores: Array, b: float) -> float:
    """Return the best intercept. If that is plainly b, it takes no sort to see it."""
    shortfall = problem.y * (problem.targets - scores - b)
    if problem.squared:
        pull = shortfall.clip(min=0, out=shortfall) * problem.weights
        if abs(pull @ problem.y) < 8 * EPS * pull.sum() and shortfall.max() > 1e-6:
            return float(b)
    elif problem.loss is not None:
        inside = shortfall > _ON_MARGIN
        on = np.flatnonzero(~inside & (shortfall >= -_ON_MARGIN))
        held = problem.weights[on] * problem.y[on]
        slope = -np.multiply(problem.y, inside, out=shortfall) @ problem.weights
        # The loss must rise on both sides of b, as the held samples move inside.
        rises = slope - held[held < 0].sum(), held[held > 0].sum() - slope
        if min(rises) > 1e-9 * problem.weights.sum():
            return float(b)
    del shortfall
    return problem.intercept(scores)


def _moved_intercept(w: Array, b: float, origin: Array) -> tuple[float, float]:
    """Return b - w.origin, and its rounding error where that could matter."""
    if EPS * (np.abs(w) @ np.abs(origin)) < 1e-13:
        return float(b - w @ origin), 0.0
    stored, error = sum_exactly(b, -w, origin)
    return stored, -error
