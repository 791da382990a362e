"""A primal-dual interior-point method for the linear SVM.

With the surplus s and the slack xi, the hinge's optimality conditions are::

    w = sum_i a_i y_i x_i        sum_i a_i y_i = 0        y_i f(x_i) = 1 + s_i - xi_i
    a_i s_i = 0                  (C_i - a_i) xi_i = 0     a, C - a, s, xi >= 0

The method replaces the two zeros by a positive mu and takes Newton steps while mu
shrinks, always keeping the four vectors positive. The squared hinge and the hard
margin have no upper bound, and so no second product. The number of steps, usually
10 to 40, depends little on lam or on the scale of the data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from linmodlib._inputs import check_count
from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.certificate import DEFAULT_TOL
from linmodlib.losses import Hinge
from linmodlib.solvers.svm.newton import by_features, by_samples
from linmodlib.solvers.svm.problem import Problem, Solution
from linmodlib.solvers.svm_duality import History

# The rows of `room` are a and C - a, so they move in opposite directions.
_DIRECTIONS = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class Point:
    """An iterate. `room` stacks a on C - a, and `slack` stacks s on xi."""

    w: Array
    b: float
    room: Array
    slack: Array

    @property
    def a(self) -> Array:
        """The multipliers."""
        return self.room[0]

    @property
    def complementarity(self) -> float:
        """The sum of the products that are zero at the optimum."""
        return float(np.vdot(self.room, self.slack))

    def moved(self, step: Point, length: float) -> Point:
        """Return this point plus a multiple of the step."""
        return Point(
            self.w + length * step.w,
            self.b + length * step.b,
            self.room + length * step.room,
            self.slack + length * step.slack,
        )

    def reach(self, step: Point) -> float:
        """Return the multiple of the step at which something positive reaches zero."""
        fall = min((step.room / self.room).min(), (step.slack / self.slack).min())
        return -1 / min(fall, -1e-3)


def newton_step(problem: Problem, point: Point) -> Point:
    """Take one step of Mehrotra's method: two directions from one factorisation."""
    X, y, room, slack = problem.X, problem.y, point.room, point.slack
    sign, ratio = _DIRECTIONS[: len(room)], slack / room
    D = ratio.sum(axis=0) + problem.softness
    gram = problem.gram
    solve = by_features(X, D) if gram is None else by_samples(X, D, gram)
    beta = y * point.a
    r_w, r_b = point.w - beta @ X, beta.sum()
    r_f = problem.targets - X @ point.w - point.b - problem.softness * beta

    def direction(products: Array | float) -> Point:
        """Aim for room * slack = products."""
        aim = products / room
        dw, db, dbeta = solve(r_w, r_b, r_f + y * (sign[:, 0] @ aim))
        d_room = sign * (y * dbeta)
        return Point(dw, db, d_room, aim - slack - ratio * d_room)

    # See how far a step towards mu = 0 would get. The further, the smaller the next mu.
    bold = direction(0.0)
    total = point.complementarity
    shrink = point.moved(bold, min(1.0, point.reach(bold))).complementarity / total
    mu = shrink**3 * total / room.size
    step = direction(mu - bold.room * bold.slack)
    return point.moved(step, min(1.0, 0.995 * point.reach(step)))


def central_path(problem: Problem, a: Array | None = None) -> Iterator[Point]:
    """Yield a starting point, with multipliers C / 2 or `a`, and then every step.

    The path ends early where rounding allows no further step.
    """
    a = problem.C / 2 if a is None else a
    room = np.array([a, problem.C - a] if isinstance(problem.loss, Hinge) else [a])
    # The path keeps all the products equal, so they start so.
    point = Point(np.zeros(problem.X.shape[1]), 0.0, room, a.max() / room)
    while True:
        yield point
        try:
            with np.errstate(over="raise", invalid="raise", divide="raise"):
                point = newton_step(problem, point)
        except np.linalg.LinAlgError, FloatingPointError:
            return


def interior_point(
    X: Any,
    y: Any,
    lam: float,
    weights: Any = None,
    *,
    loss: str = "hinge",
    tol: float = DEFAULT_TOL,
    max_iter: int = 200,
    history: History | None = None,
) -> Solution:
    """Minimise mean loss + lam ||w||^2, for X of shape (n, d) and y in {-1, +1}.

    Every multiplier stays positive, so the support vectors are not singled out;
    `linmodlib.solvers.svm.fit.solve` goes on to do that. `history`
    receives the start and each step.

    Examples
    --------
    >>> fit = interior_point([[0], [1], [3], [4]], [-1, -1, 1, 1], lam=1 / 8)
    >>> fit.w.round(3).tolist(), round(fit.b, 3), fit.certificate.converged
    ([1.0], -2.0, True)
    """
    problem = Problem.of(X, y, lam, weights, loss).centred()
    path = islice(central_path(problem), check_count("max_iter", max_iter) + 1)
    for step, point in enumerate(progress(path, "interior point")):
        solution = problem.solution(point.w, point.b, point.a, step, tol, history)
        if solution.certificate.converged:
            break
    return solution
