"""Prove that the best linear SVM has w = 0, as it often does if one class is rare.

Then the whole of the larger class lies on the margin, so no guess at places helps.
The smaller class is inside it, with a = C. What is needed is multipliers for the larger
class, between 0 and C, that balance those::

    sum_i a_i y_i = 0        sum_i a_i y_i x_i = 0

If some lie strictly between those bounds, some are ``a_i = C_i expit(u.x_i + v)``. That
leaves d + 1 equations in u and v for Newton's method. It can usually stop once the
linear estimate of a after a step is within the bounds, since that estimate balances.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from linmodlib._types import Array, Indices
from linmodlib.solvers.svm.active_set import Answer
from linmodlib.solvers.svm.newton import primal_step
from linmodlib.solvers.svm.problem import EPS, Plane, Problem

_MAX_STEPS, _EARLY_STEPS = 40, 3
_ROUNDING = 1e-9
_SLIGHT = 0.1  # a multiplier this much less free than the average stays out of a step
_LONGEST_MOVE = 4.0  # in a typical sample's log odds
_NEARLY_EQUAL = 0.999  # a ratio of the classes' weights


class Flat(NamedTuple):
    """Any optimum with w = 0, and a u and v from which a like problem can start."""

    answer: Answer | None = None
    odds: Plane | None = None


def flat_answer(problem: Problem, start: Plane | None = None) -> Flat:
    """Find the hinge's optimum if w = 0 proves to be it. `start` guesses u and v."""
    label, ratio = _larger_class(problem)
    if problem.edges is not None or not 0 < ratio < _NEARLY_EQUAL:
        return Flat()
    u, v = start or (np.zeros(problem.X.shape[1]), np.log(ratio / (1 - ratio)))
    try:
        with np.errstate(all="raise", under="ignore"):
            return _newton(problem, label, u, v)
    except np.linalg.LinAlgError, FloatingPointError:
        return Flat()


def rules_out_flat(problem: Problem, origin: Array, plane: Plane) -> bool:
    """Say whether the loss falls on the way from w = 0 to a plane about `origin`."""
    if problem.edges is not None:
        return True
    label, (w, b) = _larger_class(problem)[0], plane
    smaller = np.flatnonzero(problem.y != label)
    scores = problem.X @ (-label * w)
    scores += 1 - label * (b - w @ (origin - problem.origin))
    return _lowers_the_loss(scores, problem.weights, smaller)


def _larger_class(problem: Problem) -> tuple[float, float]:
    """Return its label, and the other's weight as a share of its own."""
    totals = problem.class_weights
    return 2.0 * int(totals.argmax()) - 1, float(totals.min() / totals.max())


def _newton(problem: Problem, label: float, u: Array, v: float) -> Flat:
    X, C, smaller = problem.X, problem.C, np.flatnonzero(problem.y != label)
    # `primal_step` adds a penalty. On this scale it only guards against collinearity.
    scale = EPS * min(1.0, C.mean() * float(np.linalg.norm(X)) ** 2) or EPS
    slight, early = _SLIGHT, None
    du, dv, descent = 0.0 * u, 0.0, 0.0
    for step in range(_MAX_STEPS):
        share = X @ u + v
        if _lowers_the_loss(share.copy(), C, smaller):
            break
        expit(share, out=share)
        share[smaller] = 1.0
        beta = share * C * problem.y
        r_w, r_b = label * (beta @ X), -label * float(beta.sum())
        del beta
        # The sums are the gradient of a convex function, so they show an overshoot.
        if r_w @ du - r_b * dv > 0.1 * descent > 0:
            du, dv, descent = du / 2, dv / 2, descent / 2
            u, v = u - du, v - dv
            continue
        slope = share * (1 - share)
        slope[slope < slight * slope.mean()] = 0.0
        rows = (slope > 0).nonzero()[0]
        stiffness = slope[rows] * C[rows] / scale
        du, dv = primal_step(X, rows, stiffness, r_w / scale, r_b / scale)
        move = X @ du + dv
        length = _LONGEST_MOVE / max(float(move @ move / len(X)) ** 0.5, _LONGEST_MOVE)
        du, dv = length * du, length * dv
        u, v, descent = u + du, v + dv, r_b * dv - float(r_w @ du)
        if step < _EARLY_STEPS:  # if there is no solution, the later ones run away
            early = u, v
        if length < _SLIGHT:  # the samples left out were needed
            slight = 0.0
        share += slope * move
        within = share.min() > -_ROUNDING and share.max() < 1 + _ROUNDING
        if within and _balances(problem, a := share.clip(0, 1) * C):
            return Flat((np.zeros_like(u), label, a), (u, v))
    return Flat(None, early)


def _balances(problem: Problem, a: Array) -> bool:
    """Check the sums, which a step misses if the free samples span too little."""
    X, beta = problem.X, a * problem.y
    spread = np.abs(X[:: 1 + len(X) // 64]).max(axis=0)
    allowed = 1e-12 * a.sum() * np.append(spread, 1.0)
    return bool((np.abs(np.append(beta @ X, beta.sum())) <= allowed).all())


def _lowers_the_loss(scores: Array, weights: Array, smaller: Indices) -> bool:
    """Say whether a slight move along these scores, to the smaller class, would.

    The scores are overwritten.
    """
    of_smaller = -scores[smaller]
    moves = scores.clip(min=0, out=scores)  # the larger class has nothing to gain
    moves[smaller] = of_smaller
    return bool(weights @ moves < -_ROUNDING * (weights @ np.abs(moves, out=moves)))
