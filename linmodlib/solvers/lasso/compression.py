"""Replace a tall problem by one in d + 1 rows, with the same loss up to rounding.

The rows are those of a triangular R with ``R^T R = [X y]^T [X y]``.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dpocon

from linmodlib._inputs import require_rows
from linmodlib._threads import threads_for
from linmodlib._types import Array
from linmodlib.solvers.doubled import EPS, row_blocks
from linmodlib.solvers.lasso.problem import LassoProblem
from linmodlib.solvers.least_squares.design import Design
from linmodlib.solvers.least_squares.factorisations import cholesky, stacked_triangle
from linmodlib.solvers.least_squares.moments import Moments, moments
from linmodlib.solvers.least_squares.problem import Problem

# Above this reciprocal condition number, a Gram matrix keeps ten digits of the loss.
_SAFE_GRAM = 1e-6
_BLOCK_ROWS = 2048


def compact_problem(
    X: Array,
    y: Array,
    weights: Array | None,
    fit_intercept: bool,
    overwrite: bool = False,
) -> LassoProblem:
    """Return the problem, in d + 1 rows if it is tall. X is checked to be finite."""
    if _is_tall(X) and (small := from_moments(X, y, weights, fit_intercept)):
        return small
    with threads_for(X.size):
        return compressed(
            LassoProblem.of(X, y, weights, fit_intercept, None, overwrite)
        )


def from_moments(
    X: Array, y: Array, weights: Array | None, fit_intercept: bool
) -> LassoProblem | None:
    """Take R from the covariance matrix, unless that would lose too many digits."""
    if weights is not None:
        weights = np.asarray(weights, dtype=np.float64)
        require_rows(X, y, weights)
        weights = weights / weights.max() if weights.min() < weights.max() else None
    problem = Problem(X, y, weights, 0.0, fit_intercept)
    with problem.threads():
        found = moments(problem)
        if not np.isfinite(found.squares.sum()):
            return None
        R, safety = _root(found)
        # An anchor far from the mean costs digits, which a second pass wins back.
        if safety < _SAFE_GRAM <= safety * _anchor_loss(found):
            R, safety = _root(found := moments(problem, found.mean))
    if safety < _SAFE_GRAM:
        return None
    R *= np.sqrt(problem.total)
    mean, rows = found.mean, (R[:, :-1].copy(), R[:, -1].copy())
    return LassoProblem(*rows, problem.total, mean[:-1], float(mean[-1]))


def compressed(problem: LassoProblem) -> LassoProblem:
    """Do the same by QR, a block of rows at a time, however collinear the columns."""
    if not _is_tall(problem.rows):
        return problem
    n_rows, d = problem.rows.shape
    blocks = (
        np.column_stack([problem.rows[rows, :], problem.y[rows]])
        for rows in row_blocks(n_rows, d, fewest=max(_BLOCK_ROWS, 2 * d))
    )
    R = stacked_triangle(blocks, d + 1)
    return replace(problem, rows=R[:, :-1].copy(), y=R[:, -1].copy())


def _is_tall(X: Array | Design) -> bool:
    return X.shape[0] > 2 * (X.shape[1] + 1)


def _root(found: Moments) -> tuple[Array, float]:
    """Return the covariance's Cholesky factor, and 1 over the growth of its errors."""
    lengths = np.sqrt(np.abs(found.covariance.diagonal()))
    divisors = np.where(lengths > 0, lengths, 1.0)
    gram = found.covariance / (divisors[:, None] * divisors)
    gram.flat[:: len(gram) + 1] = 1.0
    if (R := cholesky(gram)) is None:
        return gram, 0.0
    reciprocal = dpocon(R, np.abs(gram).sum(axis=0).max())[0]
    return R * lengths, reciprocal / _anchor_loss(found)


def _anchor_loss(found: Moments) -> float:
    """Return how many times the sums of squares exceed the variances left of them."""
    floor = EPS * found.squares + np.finfo(np.float64).tiny
    variances = np.maximum(found.covariance.diagonal(), floor)
    return float((found.squares / variances).max(initial=1.0))
