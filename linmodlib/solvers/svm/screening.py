"""Shrink a linear SVM with many more samples than features to the few that matter.

Round off the hinge's corner over a width h, and Newton's method can minimise the
primal directly. Its Hessian involves only the samples in the corner, and as h shrinks
those close in on the margin. The squared hinge is smooth as it is.

A sample far beyond the margin can then be dropped. The loss of those far inside it is
linear, so each class's can be replaced by their mean, with their total weight. If the
small problem's optimum leaves them all on their sides, it solves the large one too.
"""

from dataclasses import replace

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.svm.active_set import stiff_rows
from linmodlib.solvers.svm.newton import primal_step
from linmodlib.solvers.svm.problem import Problem

Plane = tuple[Array, float]  # w and b

_MAX_STEPS = 40
_SAMPLING = 8  # a start comes from one row in this many


def is_tall(problem: Problem) -> bool:
    """Say whether a soft margin has samples enough for this to pay."""
    n, d = problem.X.shape
    return problem.loss is not None and n >= 1500 + 15 * d


def smoothed_optimum(problem: Problem, few: int) -> Plane | None:
    """Narrow the corner until it holds `few` samples, or return None if it will not.

    For the squared hinge, go on until the samples in the margin stay the same.
    """
    n, d = problem.X.shape
    w, b, width = np.zeros(d), 0.0, 4.0
    large = n > 16 * _SAMPLING * (d + 20)
    if large and (start := smoothed_optimum(_sample(problem), n // (4 * _SAMPLING))):
        (w, b), width = start, 0.5
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return _newton(problem, w, b, width, few)
    except (np.linalg.LinAlgError, FloatingPointError):
        return None


def _sample(problem: Problem) -> Problem:
    """Return a smaller problem with about the same objective."""
    n = len(problem.y)
    sample = problem.subset(np.random.default_rng(0).integers(n, size=n // _SAMPLING))
    return replace(sample, weights=_SAMPLING * sample.weights)


def _newton(
    problem: Problem, w: Array, b: float, width: float, few: int
) -> Plane | None:
    squared, shortfall = problem.squared, problem.shortfall(w, b)
    for _ in range(_MAX_STEPS):
        if (step := _step(problem, w, shortfall, 0.0 if squared else width)) is None:
            width *= 4
            continue
        dw, db, in_corner, moved = step
        w, b = w + dw, b + db
        if squared and moved < 0.02:
            return w, b
        if not squared and moved < width / 4:
            if in_corner <= few:
                return w, b
            if width < 0.02 and in_corner > len(shortfall) // 4:  # all on the margin
                break
            width /= 3
    return None


def _step(
    problem: Problem, w: Array, shortfall: Array, width: float
) -> tuple[Array, float, int, float] | None:
    """Take a Newton step, and update `shortfall`. Return None if the corner is empty.

    Otherwise return dw, db, the number of samples in the corner, and how far the whole
    step would move them on average.
    """
    D = width / problem.C if width else problem.softness
    pull = (shortfall + width / 2) / D
    beta = pull.clip(0, problem.upper)  # the loss's slope, on the multipliers' scale
    if not len(corner := np.flatnonzero(beta == pull)):
        return None
    beta *= problem.y
    r_w, r_b = w - beta @ problem.X, float(beta.sum())
    del beta
    dw, db = primal_step(*stiff_rows(problem, corner, D)[:2], r_w, r_b)
    rise = problem.y * (problem.X @ dw + db)
    in_corner, moved = len(corner), float(np.abs(rise[corner]).mean())
    relief = rise / D
    del corner, D
    t = _step_length(problem, w, dw, pull, rise, relief, r_b * db - r_w @ dw)
    shortfall -= t * rise
    return t * dw, t * db, in_corner, moved


def _step_length(
    problem: Problem,
    w: Array,
    dw: Array,
    pull: Array,
    rise: Array,
    relief: Array,
    descent: float,
) -> float:
    """Shorten a step that overshoots, by secants on the objective's slope along it."""
    t = 1.0
    for _ in range(20):
        a = -t * relief + pull
        slope = float((w + t * dw) @ dw - a.clip(0, problem.upper, out=a) @ rise)
        del a
        if slope <= 0.3 * descent or descent <= 0:
            break
        t *= descent / (descent + slope)
    return t


def reduced(problem: Problem, near: np.ndarray, inside: np.ndarray) -> Problem:
    """Keep the `near` samples, and after them each class's mean of those `inside`."""
    X, y, weights = [problem.X[near]], [problem.y[near]], [problem.weights[near]]
    targets = [problem.targets[near]]
    for label in (-1.0, 1.0):
        share = problem.weights * (inside & (problem.y == label))
        if total := share.sum():
            X.append(share @ problem.X / total)
            y.append(np.array([label]))
            weights.append(total)
            targets.append(share @ problem.targets / total)
    return replace(
        problem,
        X=np.vstack(X),
        y=np.hstack(y),
        weights=np.hstack(weights),
        edges=None if problem.edges is None else np.hstack(targets),
    )
