"""Replace a tall problem by one in d + 1 rows, with the same loss for every w.

The rows are those of a triangular R with ``R^T R = [X y]^T [X y]``.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpocon

from linmodlib._threads import threads_for
from linmodlib._types import Array
from linmodlib.solvers.lasso.problem import LassoProblem
from linmodlib.solvers.least_squares.factorisations import cholesky
from linmodlib.solvers.least_squares.moments import moments
from linmodlib.solvers.least_squares.problem import Problem

# Above this reciprocal condition number, a Gram matrix keeps ten digits of the loss.
_SAFE_GRAM = 1e-6
_FURTHEST_ANCHOR = 30.0  # in standard deviations from the mean
_BLOCK_ROWS = 2048


def compact_problem(
    X: Array,
    y: Array,
    weights: Array | None,
    fit_intercept: bool,
    column_names: Sequence[Any] | None = None,
) -> LassoProblem:
    """Return the problem, in d + 1 rows if it is tall. X is checked to be finite."""
    if _is_tall(X):
        equal = weights is None or weights.min() == weights.max()
        relative = None if weights is None or equal else weights / weights.max()
        squares = Problem(X, y, relative, 0.0, fit_intercept)
        with squares.threads():
            found = moments(squares)
            if (R := _root(found.covariance, found.squares)) is not None:
                R *= np.sqrt(squares.total)
                mean, rows = found.mean, (R[:, :-1].copy(), R[:, -1].copy())
                return LassoProblem(*rows, squares.total, mean[:-1], float(mean[-1]))
    with threads_for(X.size):
        return compressed(LassoProblem.of(X, y, weights, fit_intercept, column_names))


def compressed(problem: LassoProblem) -> LassoProblem:
    """Do the same by QR, a block of rows at a time, however collinear the columns."""
    if not _is_tall(problem.rows):
        return problem
    n_rows, d = problem.rows.shape
    R: Any = np.empty((0, d + 1))
    block = max(_BLOCK_ROWS, 2 * d)
    for start in range(0, n_rows, block):
        rows = slice(start, start + block)
        more = np.column_stack([problem.rows[rows], problem.y[rows]])
        if problem.shift is not None:
            more[:, :-1] -= problem.shift
        R = np.linalg.qr(np.vstack([R, more]), mode="r")
    return replace(problem, rows=R[:, :-1].copy(), y=R[:, -1].copy(), shift=None)


def _is_tall(X: Array) -> bool:
    return len(X) > 2 * (X.shape[1] + 1)


def _root(covariance: Array, squares: Array) -> Array | None:
    """Return the Cholesky factor, unless that would lose too many digits."""
    variances = covariance.diagonal()
    if (
        not np.isfinite(squares.sum())
        or (squares > _FURTHEST_ANCHOR**2 * variances).any()
    ):
        return None
    lengths = np.sqrt(variances)
    divisors = np.where(lengths > 0, lengths, 1.0)
    gram = covariance / (divisors[:, None] * divisors)
    gram.flat[:: len(gram) + 1] = 1.0
    R = cholesky(gram)
    if R is None or dpocon(R, np.abs(gram).sum(axis=0).max())[0] < _SAFE_GRAM:
        return None
    return R * lengths
