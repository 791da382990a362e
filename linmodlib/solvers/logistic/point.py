"""Parameters of a logistic model, with what is known about the loss there."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from linmodlib._types import Array

if TYPE_CHECKING:
    from linmodlib.solvers.logistic.problem import Problem


class Point:
    """theta and its objective. Whatever else is not `known` is worked out when read.

    Scores and residuals have shape (k, n). `pieces` are the points of the problem's
    parts, if they were kept.
    """

    def __init__(
        self, problem: Problem, theta: Array, objective: float, **known: Any
    ) -> None:
        self.problem, self.theta, self.objective = problem, theta, objective
        self.pieces: list[Point] = []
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
        problem, start = self.problem, 0
        residuals = np.empty((len(self.theta), len(problem.y)), problem.X.dtype)
        for piece in self.by_part():
            stop = start + len(piece.problem.y)
            residuals[:, start:stop], start = piece.residuals, stop
        return residuals

    @cached_property
    def loss_gradient(self) -> Array:
        """Return the mean loss's gradient in theta."""
        return self.problem.mean_gradient(self.residuals)

    @property
    def curvature(self) -> Array:
        """Return p (1 - p), the loss's second derivative in each score."""
        return curvature_of(self.residuals)

    def by_part(self) -> Iterable[Point]:
        """Return the points of the problem's parts, or this one if it has none."""
        if not self.problem.parts:
            return [self]
        return self.pieces or (part.at(self.theta) for part in self.problem.parts)


def curvature_of(residuals: Array) -> Array:
    """Return p (1 - p), given p minus the label."""
    size = np.abs(residuals)
    size *= 1 - size
    return size
