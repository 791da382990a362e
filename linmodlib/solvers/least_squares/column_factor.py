"""Factorise H = cov(x) + lam I by Cholesky, which is quick.

Its error grows with the square of the condition number, with each column judged
against its own size, so that the choice of units does not matter.
"""

import math

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.dependent_columns import dependent_factor
from linmodlib.solvers.least_squares.factorisations import (
    SAFE_CONTRACTION,
    SMALLEST_SQUARE,
    Factor,
    cholesky,
    rounding_level,
)
from linmodlib.solvers.least_squares.gram import PANEL
from linmodlib.solvers.least_squares.moments import Moments, moments
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.triangle import Triangle

_TALL = 4  # rows a column, for which copies of the Gram matrix are small beside X


def column_factor(problem: Problem) -> ColumnFactor | Factor | None:
    """Return the factor, or None if the Gram matrix is too badly conditioned."""
    found = moments(problem)
    gram, with_y = found.separate()
    factor = ColumnFactor(problem, found, gram.diagonal(), with_y)
    with np.errstate(invalid="ignore", over="ignore"):
        finite = math.isfinite(factor.size @ factor.size)
    if not finite:
        problem.require_finite()
        return None
    if factor.rank < len(gram) and problem.varies[~factor.varies].any():
        return None
    may_depend = problem.lam == 0 and len(problem.y) >= _TALL * len(gram)
    spare = gram.copy() if may_depend else None
    if factor.factorise(gram):
        return factor
    return None if spare is None else dependent_factor(problem, found, spare, with_y)


class ColumnFactor:
    """The Hessian as refinement needs it."""

    method = "cholesky"

    def __init__(
        self, problem: Problem, found: Moments, variances: Array, with_y: Array
    ) -> None:
        self.problem, self.with_y, mean = problem, with_y[:-1], found.mean
        self.mean, self.y_mean = mean[:-1], float(mean[-1])
        self.baseline = max(float(with_y[-1]), 0.0)
        self.squares = found.squares[:-1]
        self.varies = self.squares > SMALLEST_SQUARE
        self.rank = int(np.count_nonzero(self.varies))
        with np.errstate(invalid="ignore", over="ignore"):
            self.size = np.sqrt(np.abs(variances) + self.mean * self.mean)

    def factorise(self, gram: Array) -> bool:
        """Overwrite the covariance, and say whether its factor is accurate enough."""
        problem, lam, d = self.problem, self.problem.lam, len(gram)
        # A constant column has a row of zeros, and any diagonal entry will do for it.
        gram.flat[:: d + 1] += lam if self.rank == d else lam + ~self.varies
        if (R := cholesky(gram, overwrite=True)) is None:
            return False
        self.R, terms = Triangle(R), self.squares + lam
        if d > PANEL and terms.sum() + EPS * (self.size @ self.size) < 1e7 * lam:
            # A bound on the inverse's norm will do, and saves working the inverse out.
            variances = self.varies / max(lam, self.R.least_eigenvalue())
        else:
            inverse = self.R.invert()
            variances = self.varies * np.vecdot(inverse, inverse)
        self.deviations = np.sqrt(variances)
        self.contraction = rounding_level(len(problem.y)) * float(terms @ variances)
        self.contraction += EPS * float(self.size @ self.deviations)
        return self.contraction < SAFE_CONTRACTION

    def first_solution(self) -> Array:
        """Return w before refinement."""
        return self.solve(self.with_y, 0.0)[0]

    def solve(self, descent: Array, within: float) -> tuple[Array, float, float]:
        """Return inv(H) @ descent and its length. Its only error is rounding's."""
        whitened = self.R.whiten(self.varies * descent)
        return self.R.colour(whitened), math.sqrt(whitened @ whitened), 0.0

    def sensitivities(self) -> tuple[Array, float]:
        """Return the most that a step of length 1 moves each w, and w.mean."""
        pull = self.R.whiten(self.varies * self.mean)
        return self.deviations, math.sqrt(pull @ pull)

    def length(self, w: Array) -> float:
        """Return the root of w.H.w."""
        image = self.R.times(w)
        return math.sqrt(image @ image)
