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
from linmodlib.solvers.svm.active_set import Answer, stiff_rows
from linmodlib.solvers.svm.newton import by_features
from linmodlib.solvers.svm.problem import Problem

_MAX_STEPS = 40
_SAMPLING = 8  # a start comes from one row in this many


def is_tall(problem: Problem) -> bool:
    """Say whether a soft margin has samples enough for this to pay."""
    n, d = problem.X.shape
    return problem.loss is not None and n >= 1500 + 15 * d


def smoothed_optimum(problem: Problem, few: int) -> Answer | None:
    """Narrow the corner until it holds `few` samples, or return None if it will not.

    For the squared hinge, go on until the samples in the margin stay the same.
    """
    n, d = problem.X.shape
    w, b, width = np.zeros(d), 0.0, 4.0
    large = n > 16 * _SAMPLING * (d + 20)
    if large and (start := smoothed_optimum(_sample(problem), n // (4 * _SAMPLING))):
        w, b, width = start[0], start[1], 0.5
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
) -> Answer | None:
    X, y, squared = problem.X, problem.y, bool(problem.softness[0])
    shortfall = y * (problem.targets - X @ w - b)
    for _ in range(_MAX_STEPS):
        D = problem.softness if squared else width / problem.C
        pull = (shortfall if squared else shortfall + width / 2) / D
        a = pull.clip(0, problem.upper)  # the loss's slope, on the multipliers' scale
        corner = np.flatnonzero(a == pull)
        if not len(corner):
            width *= 4
            continue
        beta = y * a
        r_w, r_b = w - beta @ X, beta.sum()
        X_part, D_part, _ = stiff_rows(problem, corner, D)
        dw, db, _ = by_features(X_part, D_part)(r_w, r_b, np.zeros(len(D_part)))
        rise = y * (X @ dw + db)
        descent = r_b * db - r_w @ dw
        t = _step_length(problem, w, dw, pull, rise, rise / D, descent)
        w, b, shortfall = w + t * dw, b + t * db, shortfall - t * rise
        moved = np.abs(rise[corner]).mean()
        if squared and moved < 0.02:
            return w, b, shortfall.clip(min=0) / D
        if not squared and moved < width / 4:
            if len(corner) <= few:
                return w, b, a
            if width < 0.02 and len(corner) > len(y) // 4:  # they are on the margin
                break
            width /= 3
    return None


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
        slope = (w + t * dw) @ dw - (pull - t * relief).clip(0, problem.upper) @ rise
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
