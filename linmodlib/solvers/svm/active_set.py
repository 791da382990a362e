"""Solve the linear SVM exactly, given a guess at the role of each sample.

At the optimum a sample is in one of three places::

    beyond the margin   y f >= 1   a = 0
    on it (free)        y f = 1    a between its bounds
    inside it (capped)  y f <= 1   a = C

Once the places are known, w, b and the free multipliers solve one linear system. If
the answer also meets the inequalities it is the optimum; if not, the samples that
break them change place. The squared hinge has no capped samples, and its free ones
have ``y f = 1 - a / (2 C)``.
"""

from contextlib import suppress

import numpy as np

from linmodlib._types import Array, Indices
from linmodlib.solvers.svm.newton import Solve, by_features, by_projection, by_samples
from linmodlib.solvers.svm.problem import EPS, Problem

Answer = tuple[Array, float, Array]  # w, b, a
System = tuple[Array, Array, Indices | slice]  # X and D, and the rows they stand for


def settle(
    problem: Problem, start: Answer, free: np.ndarray, capped: np.ndarray, rounds: int
) -> tuple[Answer | None, int]:
    """Return the optimum, or None if `rounds` solves miss it, and the solves used."""
    w, b, a = start
    y, upper = problem.y, problem.upper
    most_free = np.inf if problem.squared else max(free.sum(), len(w) + 1) + 2
    done = 0
    while done < rounds:
        done += 1
        a = np.where(capped, upper, a * free)
        try:
            w, b, a = solve_on_margin(problem, (w, b, a), np.flatnonzero(free))
        except np.linalg.LinAlgError:
            break
        scores = problem.X @ w
        excess = y * (scores + b - problem.targets) + problem.softness * a
        rounding = 1e-11 * np.abs(scores).mean() + 8 * EPS
        leeway = 1e-13 * np.minimum(upper, a.max())
        too_low, too_high = a < -leeway, a > upper + leeway
        joining = ~free & (np.where(capped, excess, -excess) > rounding)
        if not (too_low | too_high | joining).any():
            balance = abs(y @ a) <= 1e-11 * a.sum()
            solved = balance and np.abs(excess[free]).max(initial=0) <= rounding
            if capped.any() and free.sum() == 1:  # it may hold only the sum's rounding
                a[free & (a < 1e-11 * upper)] = 0.0
            return ((w, b, np.clip(a, 0, upper)) if solved else None), done
        free = (free & ~too_low & ~too_high) | joining
        capped = (capped & ~joining) | too_high
        if free.sum() > most_free:  # more equations than w and b can meet
            break
    return None, done


def solve_on_margin(problem: Problem, start: Answer, free: Indices) -> Answer:
    """Put the `free` samples on the margin, and hold the other multipliers fixed."""
    w, b, a = start
    beta = problem.y * a
    if not len(free):
        w = w - problem.mismatch(w, beta)
        return w, problem.intercept(problem.X @ w), a
    solve, (X, D, rows) = _factorise(problem, free)
    held = np.isinf(D)
    targets, softness = problem.targets[rows], problem.softness[rows]

    def off_margin() -> Array:
        return np.where(held, 0.0, targets - X @ w - b - softness * beta[rows])

    r_w, r_b, r_f = w - beta @ problem.X, float(beta.sum()), off_margin()
    # The first pass solves the system, and any others remove its rounding errors.
    for _ in range(5):
        dw, db, dbeta = solve(r_w, r_b, r_f)
        w, b = w + dw, b + db
        beta[rows] += dbeta
        # Chasing the last digits of the two sums would only disturb the margins.
        r_w, r_b = problem.mismatch(w, beta), float(beta.sum())
        if abs(r_b) <= 8 * EPS * np.abs(beta).sum():
            r_b = 0.0
        r_f = off_margin()
        if np.abs(r_f).max() < 1e-13 and r_w @ r_w <= 1e-22 * (w @ w):
            break
    return w, b, problem.y * beta


def _stiff_rows(problem: Problem, free: Indices, D: Array) -> System:
    """Return the X and D of the Newton system on the `free` samples, and its rows.

    Where a copy of them would be large, the other rows stay in, with an infinite D
    that holds their multipliers still. Then no D may be zero, but a tiny one differs
    by no more than solving again for the residual removes.
    """
    n, d = problem.X.shape
    if n * d < 2**17 or n < 10 * d or len(free) < n / (3 if D[0] else 8):
        return (problem.X if len(free) == n else problem.X[free]), D[free], free
    return _holding_the_rest(problem, free, D if D[0] else 1e-6 / problem.C)


def _holding_the_rest(problem: Problem, free: Indices, D: Array) -> System:
    everywhere = np.full(len(D), np.inf)
    everywhere[free] = D[free]
    return problem.X, everywhere, slice(None)


def _factorise(problem: Problem, free: Indices) -> tuple[Solve, System]:
    wide = problem.gram is not None
    select = _holding_the_rest if wide else _stiff_rows
    X, D, _ = system = select(problem, free, problem.softness)
    if wide or len(X) <= X.shape[1] + 1:
        with suppress(np.linalg.LinAlgError):
            return by_samples(X, D, problem.gram), system
    if wide and problem.squared:
        raise np.linalg.LinAlgError("The samples' inner products are singular.")
    if wide:
        X, D, _ = system = _stiff_rows(problem, free, problem.softness)
    return (by_features(X, D) if D[0] else by_projection(X)), system
