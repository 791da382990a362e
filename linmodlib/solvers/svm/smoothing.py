"""Come close to the optimum of a linear SVM with many more samples than features.

Round off the hinge's corner over a width h, and Newton's method can minimise the
primal directly. Its Hessian involves only the samples in the corner, and as h shrinks
those close in on the margin. The squared hinge is smooth as it is.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.svm.newton import primal_step
from linmodlib.solvers.svm.problem import EPS, Plane, Problem

_MAX_STEPS = 120
_NARROWEST = 1e-9
SAMPLING = 8  # a start comes from one row in this many


class Smoothed(NamedTuple):
    """The optimum for a corner of some width."""

    plane: Plane
    width: float
    tied: bool = False  # whether many samples stay on the margin, as repeated ones do

    def multipliers(self, problem: Problem) -> Array:
        """Return the hinge's a."""
        share = problem.shortfall(*self.plane) / self.width + 0.5
        return share.clip(0, 1) * problem.C


def is_tall(problem: Problem) -> bool:
    """Say whether a soft margin has samples enough for this to pay."""
    n, d = problem.X.shape
    return problem.loss is not None and n >= 1500 + 15 * d


def is_worth_sampling(problem: Problem) -> bool:
    """Say whether a sample of the rows would make a useful start."""
    n, d = problem.X.shape
    return n > 16 * SAMPLING * (d + 20)


def smoothed_optimum(
    problem: Problem, few: int, start: Smoothed | None = None
) -> Smoothed | None:
    """Narrow the corner until it holds `few` samples or only ties, if it will.

    For the squared hinge, go on until the samples in the margin stay the same.
    """
    n, d = problem.X.shape
    if start is None and is_worth_sampling(problem):
        start = smoothed_optimum(sampled(problem), n // (4 * SAMPLING))
    (w, b), width, tied = start or Smoothed((np.zeros(d), 0.0), 4.0)
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return _newton(problem, w, b, 0.1 if tied else width, few)
    except np.linalg.LinAlgError, FloatingPointError:
        return None


def sampled(problem: Problem) -> Problem:
    """Return a smaller problem with about the same objective.

    A row's chance grows with its weight, and a rare class gets more than its share.
    """
    n, positive = len(problem.y), problem.y > 0
    sizes = np.array([n - (count := np.count_nonzero(positive)), count])
    wanted = np.maximum(sizes / SAMPLING, np.minimum(sizes, n / (4 * SAMPLING)))
    rates = wanted / np.maximum(problem.class_weights, EPS * problem.weights.max())
    chance = np.where(positive, rates[1], rates[0])
    chance *= problem.weights
    rows = np.flatnonzero(np.random.default_rng(0).random(n, np.float32) < chance)
    sample = problem.subset(rows)
    return replace(sample, weights=sample.weights / chance[rows].clip(max=1))


def _newton(
    problem: Problem, w: Array, b: float, width: float, few: int
) -> Smoothed | None:
    squared, shortfall, before = problem.squared, problem.shortfall(w, b), np.inf
    for _ in range(_MAX_STEPS):
        if (step := _step(problem, w, shortfall, 0.0 if squared else width)) is None:
            width *= 4
            continue
        dw, db, in_corner, settled = step
        w, b = w + dw, b + db
        if not settled:
            continue
        if squared or in_corner <= few or width < _NARROWEST:
            return Smoothed((w, b), width, not squared and in_corner > few)
        # Hurry if the last narrowing shed almost no samples.
        ratio = 1 / (10 if in_corner > 0.95 * before else 3)
        before = in_corner
        staying = np.count_nonzero(np.abs(shortfall) < ratio * width / 2)
        evenly_spread = 0.5 < staying / (ratio * in_corner) < 1.5
        if not evenly_spread:
            dw, db = _follow_corner(problem, shortfall, width, ratio)
            w, b = w + dw, b + db
        width *= ratio
    return None


def _follow_corner(
    problem: Problem, shortfall: Array, width: float, ratio: float
) -> Plane:
    """Step towards a narrower corner's optimum, as if no sample were to leave it.

    If one class is rare, the other crowds at an edge, and would otherwise all fall out.
    """
    D = ratio * width / problem.C
    if not len(corner := np.flatnonzero(np.abs(shortfall) <= width / 2)):
        return np.zeros(problem.X.shape[1]), 0.0
    change = np.zeros(len(D))
    change[corner] = (1 - ratio) * (problem.y * shortfall / D)[corner]
    r_w, r_b = -change @ problem.X, float(change.sum())
    del change
    dw, db = primal_step(problem.X, corner, 1 / D[corner], r_w, r_b)
    shortfall -= problem.y * (problem.X @ dw + db)
    return dw, db


def _step(
    problem: Problem, w: Array, shortfall: Array, width: float
) -> tuple[Array, float, int, bool] | None:
    """Take a Newton step, and update `shortfall`. Return None if the corner is empty.

    Otherwise return dw, db, the number of samples in the corner, and whether the whole
    step would leave most of them there.
    """
    D = width / problem.C if width else problem.softness
    pull = (shortfall + width / 2) / D
    beta = pull.clip(0, problem.upper)  # the loss's slope, on the multipliers' scale
    if not len(corner := np.flatnonzero(beta == pull)):
        return None
    beta *= problem.y
    r_w, r_b = w - beta @ problem.X, float(beta.sum())
    del beta
    dw, db = primal_step(problem.X, corner, 1 / D[corner], r_w, r_b)
    rise = problem.y * (problem.X @ dw + db)
    room = width / 2 - np.abs(shortfall[corner]).mean() if width else 0.02
    in_corner, settled = len(corner), bool(np.abs(rise[corner]).mean() < room)
    relief = rise / D
    del corner, D
    t = _step_length(problem, w, dw, pull, rise, relief, r_b * db - r_w @ dw)
    shortfall -= t * rise
    return t * dw, t * db, in_corner, settled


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
        t *= max(descent / (descent + slope), 0.2)
    return t
