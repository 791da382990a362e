"""The means and covariances of x and y, from one pass over the rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from linmodlib._packing import pack_block
from linmodlib._types import Array
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.least_squares.design import Design
from linmodlib.solvers.least_squares.gram import gram_matrix
from linmodlib.solvers.least_squares.problem import Problem

_FEW_COLUMNS, _MANY_ROWS = 8, 10_000


@dataclass(frozen=True)
class Moments:
    """Weighted moments of z = (x, y). With no intercept, the means count as zero."""

    anchor: Array  # near the rows, so that subtracting it removes any offset exactly
    rest: Array  # the mean of z - anchor
    squares: Array  # the mean of (z - anchor)^2, to which rounding is relative
    products: Array  # the covariance, and then a row and a column to spare

    @property
    def covariance(self) -> Array:
        """The covariance of z."""
        return self.products[:-1, :-1]

    def separate(self) -> tuple[Array, Array]:
        """Return the covariance of x, and that of z with y. `covariance` is lost."""
        with_y = self.covariance[-1].copy()
        return pack_block(self.products, len(with_y) - 1), with_y

    @property
    def mean(self) -> Array:
        """The mean of z."""
        return self.anchor + self.rest

    def design(self, problem: Problem) -> Design:
        """Return the problem's centred, weighted X."""
        return Design(problem.X, self.anchor[:-1], self.rest[:-1], problem.root)


def moments(problem: Problem, anchor: Array | None = None) -> Moments:
    """Return the moments, which are not finite if X is not or its squares overflow.

    By default the anchor is the heaviest row.
    """
    # Imported here, so that importing the module does not import Numba.
    from linmodlib.solvers.least_squares.block_loops import fill_design, inner_products

    X, y, d = problem.X, problem.y, problem.X.shape[1]
    if anchor is None:
        anchor = np.zeros(d + 1)
        if problem.fit_intercept:
            anchor[:d], anchor[d] = X[problem.heaviest], y[problem.heaviest]
    few = d <= _FEW_COLUMNS and len(y) >= _MANY_ROWS
    order: Literal["C", "F"] = "F" if few or X.flags.f_contiguous else "C"

    def of_block(rows: slice) -> Array:
        Z = np.empty((len(y[rows]), d + 2), order=order)
        fill_design(X[rows], y[rows], problem.weights_of(rows), anchor, Z)
        return Z

    with np.errstate(invalid="ignore", over="ignore"):
        product = (lambda Z: inner_products(Z.T)) if few else None
        products = gram_matrix(of_block, (len(y), d + 2), product)
        products /= problem.total
        covariance, rest = products[:-1, :-1], products[-1, :-1] * problem.fit_intercept
        squares = covariance.diagonal().copy()
        for rows in row_blocks(*covariance.shape):
            covariance[rows] -= rest[rows, None] * rest
        return Moments(anchor, rest, squares, products)
