"""Parameters of a logistic model, with what is known about the loss there."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from linmodlib._threads import dot
from linmodlib._types import Array
from linmodlib.losses import Softmax

if TYPE_CHECKING:
    from linmodlib.solvers.logistic.problem import Problem

Terms = tuple[Any, ...]  # numbers or arrays, each to be added up apart


class Point:
    """theta and its objective. Whatever else is not `known` is worked out when read.

    Scores and residuals have shape (k, n).
    """

    def __init__(
        self, problem: Problem, theta: Array, objective: float, **known: Any
    ) -> None:
        self.problem, self.theta, self.objective = problem, theta, objective
        vars(self).update(known)

    @property
    def is_draft(self) -> bool:
        """Say whether this was computed in float32, and so can prove nothing."""
        return self.problem.X.dtype == np.float32

    @cached_property
    def scores(self) -> Array:
        """Return w.x + b."""
        return self.problem.scores(self.theta)

    @cached_property
    def residuals(self) -> Array:
        """Return the loss's derivative in the scores: probability minus label."""
        problem = self.problem
        residuals = np.empty((len(self.theta), len(problem.y)), problem.X.dtype)

        def fill(part: Problem, rows: slice) -> Terms:
            residuals[:, rows] = part.at(self.theta).residuals
            return ()

        problem.sum_over_parts(fill)
        return residuals

    @cached_property
    def loss_gradient(self) -> Array:
        """Return the mean loss's gradient in theta."""
        return self.problem.mean_gradient(self.residuals)

    @property
    def curvature(self) -> Array:
        """Return p (1 - p), the loss's second derivative in each score."""
        return curvature_of(self.residuals)

    def by_class(self) -> Callable[[int], Array]:
        """Return a function that gives one row of the residuals.

        If they would rival X in size, each is worked out from its own scores.
        """
        problem, (k, width) = self.problem, self.theta.shape
        if k < max(width, 2) or "residuals" in vars(self):
            return self.residuals.__getitem__
        X, d = problem.X, problem.X.shape[1]
        # A row's own residual is kept, since p - 1 would lose its digits.
        log_totals, own = np.empty((2, len(X)), X.dtype)

        def fill(part: Problem, rows: slice) -> Terms:
            scores, places = part.scores(self.theta), (part.y, np.arange(len(part.y)))
            losses, slopes = Softmax().value_and_gradient(part.y, scores.T)
            log_totals[rows], own[rows] = losses + scores[places], slopes.T[places]
            return ()

        def of_class(label: int) -> Array:
            theta = self.theta[label].astype(X.dtype)
            logs = dot(X, theta[:d]) + (theta[d:].sum() - log_totals)
            return np.where(problem.y == label, own, np.exp(np.minimum(logs, 0)))

        problem.sum_over_parts(fill)
        return of_class

    def sum_by_part(self, work: Callable[[Point], Terms]) -> Terms:
        """Add up what `work` returns for the point on each part.

        A problem without parts is its own.
        """
        if not self.problem.parts:
            return work(self)

        def of_part(part: Problem, rows: slice) -> Terms:
            if "residuals" not in vars(self):
                return work(part.at(self.theta))
            known = self.residuals[:, rows]
            return work(Point(part, self.theta, np.nan, residuals=known))

        return self.problem.sum_over_parts(of_part)


def curvature_of(residuals: Array) -> Array:
    """Return p (1 - p), given p minus the label."""
    size = np.abs(residuals)
    size *= 1 - size
    return size
