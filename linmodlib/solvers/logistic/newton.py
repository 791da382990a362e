"""Newton's method for the objective mean log loss + lam ||w||^2.

Each step minimises the quadratic that matches the objective's gradient g and Hessian
H, by solving ``H step = -g``. The quadratic promises a fall of half the squared Newton
decrement, ``-g.step / 2``. A step is halved until it earns part of its promise.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from linmodlib._inputs import as_matrix, as_vector, check_count, check_number
from linmodlib._types import Array
from linmodlib.solvers.logistic.cholesky import Cholesky
from linmodlib.solvers.logistic.point import Point
from linmodlib.solvers.logistic.problem import Problem

_SUFFICIENT_SHARE = 1e-4
_ROUNDING = 1e-14
_MOST_HALVINGS = 100
_EARLY, _LEAST_SURPLUS = 1e-4, 0.05


@dataclass(frozen=True)
class Proposal:
    """A point, and the full step that a method proposes from it."""

    point: Point
    gradient: Array
    step: Array
    factor: Cholesky | None = None  # of the exact Hessian, if that gave the step

    @property
    def promise(self) -> float:
        """Return the fall in the objective that the quadratic model predicts."""
        return -float(np.vdot(self.gradient, self.step)) / 2


def newton_steps(
    problem: Problem, point: Point, bold: bool = False
) -> Iterator[Proposal]:
    """Yield each iterate of Newton's method, with the step that it proposes next.

    If `bold`, a step that earns well over its promise is lengthened.
    """
    while True:
        gradient = problem.gradient(point)
        hessian = Cholesky(problem.hessian(point))
        step = problem.balanced(-hessian.solve(gradient))
        proposal = Proposal(point, gradient, step, hessian)
        yield proposal
        point = backtrack(problem, proposal)
        if point is proposal.point:
            return
        if bold:
            point = _lengthened(problem, proposal, point)


def _lengthened(problem: Problem, proposal: Proposal, point: Point) -> Point:
    """Go further than a full step, whose quadratic overrated the curvature.

    That is usual far from the optimum, as the loss flattens while the margins grow.
    """
    start, promise = proposal.point, proposal.promise
    if not promise > _EARLY * start.objective:
        return point
    surplus = (start.objective - point.objective) / promise - 1
    if surplus < _LEAST_SURPLUS:
        return point
    length = min(1 + 5 * surplus, 3.0)  # a rule of thumb, so the result is checked
    further = problem.at(start.theta + length * proposal.step)
    return further if further.objective < point.objective else point


def backtrack(problem: Problem, proposal: Proposal) -> Point:
    """Halve the step until the objective falls enough (Armijo's rule), or stay put."""
    point, length = proposal.point, 1.0
    ceiling = point.objective * (1 + _ROUNDING)
    for _ in range(_MOST_HALVINGS):
        trial = problem.at(point.theta + length * proposal.step)
        if trial.objective <= ceiling - _SUFFICIENT_SHARE * length * proposal.promise:
            return trial
        length /= 2
    return point


@dataclass(frozen=True)
class NewtonHistory:
    """The iterates of Newton's method, from the start to the last.

    Attributes
    ----------
    w : array of shape (steps + 1, d)
    b, objective : arrays of shape (steps + 1,)
    promise : array of shape (steps + 1,)
        Half the squared Newton decrement. Near the minimum it is close to the
        objective's distance from it.
    """

    w: Array
    b: Array
    objective: Array
    promise: Array


def newton(
    X: Array,
    y: Array,
    lam: float = 0.0,
    *,
    w: Array | None = None,
    b: float = 0.0,
    tol: float = 1e-20,
    max_iter: int = 50,
) -> NewtonHistory:
    """Run Newton's method on two classes, and record every iterate.

    This is the bare method, for study. On separable data with ``lam=0`` its history
    shows w growing without limit, where ``LogisticRegression`` raises an error.

    Parameters
    ----------
    X : array of shape (n, d)
    y : array of shape (n,)
        Labels in {-1, +1}.
    lam : float
        The weight of the penalty.
    w, b : array of shape (d,) and float, optional
        Where to start; zero by default.
    tol : float
        Stop when a step promises a fall of no more than this.
    max_iter : int
        The most steps to take.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([-1, 1, -1, 1])
    >>> newton(X, y).objective[:4].round(5).tolist()
    [0.69315, 0.58815, 0.58687, 0.58687]
    """
    X = as_matrix(X)
    n, d = X.shape
    y = as_vector(y, "y", n)
    if not (np.abs(y) == 1).all():
        raise ValueError(
            "y must hold the labels -1 and +1; 2 * y - 1 converts 0 and 1."
        )
    if w is not None and np.shape(w) != (d,):
        raise ValueError(f"w must have shape ({d},); got {np.shape(w)}.")
    lam, max_iter = check_number("lam", lam), check_count("max_iter", max_iter)
    problem = Problem(X, (y > 0).astype(np.intp), np.full(n, 1 / n), 2, lam, True)
    start = problem.at(np.append(np.zeros(d) if w is None else w, float(b))[None])
    records = []
    for proposal in islice(newton_steps(problem, start), max_iter + 1):
        point = proposal.point
        records.append([*point.theta[0], point.objective, proposal.promise])
        if proposal.promise <= tol:
            break
    table = np.array(records)
    return NewtonHistory(table[:, :d], table[:, d], table[:, d + 1], table[:, d + 2])
