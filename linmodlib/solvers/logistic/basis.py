"""Changes of variable, w = basis @ u, that leave the optimum where it is.

The loss sees only the part of w in the span of the rows of X. The penalty wants the
rest to be zero, and so does the rule of minimum norm when lam = 0.
"""

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.centring import centre
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.least_squares.factorisations import (
    ColumnBasis,
    invert_triangle,
    stacked_triangle,
    triangle,
)
from linmodlib.solvers.logistic.problem import Problem

_EPSILON = np.finfo(np.float64).eps


def gram_root(X: Array) -> Array:
    """Return a square L whose rows have the same inner products as those of X.

    Fitting u to L is fitting ``w = X.T @ inv(L.T) @ u`` to X, with n unknowns for d.
    """
    gram = X @ X.T
    # Rows that depend on others make the matrix singular.
    gram.flat[:: len(X) + 1] += 4 * _EPSILON * gram.trace() + np.finfo(np.float64).tiny
    return np.asarray(np.linalg.cholesky(gram), dtype=np.float64)


def whiten(problem: Problem, offset: Array) -> tuple[Array, Array, Array]:
    """Return a whitening basis, the centred rows in that basis, and the mean row.

    `offset` is what was taken off the rows before they came here.
    """
    if problem.fit_intercept:
        X, mean = centre(problem.X)
    else:
        X, mean = problem.X.copy(), np.zeros_like(offset)
    basis = _whitening_basis(X, offset + mean, problem.lam)
    rank = basis.shape[1]
    for rows in row_blocks(*X.shape):
        X[rows, :rank] = X[rows] @ basis
    return basis, X[:, :rank], mean


def _whitening_basis(X: Array, mean: Array, lam: float) -> Array:
    """Return a basis of the span of the rows that makes X.T X / n + lam I the identity.

    A column that others reproduce to within rounding, in any units, adds no rank.
    """
    n, d = X.shape
    # An offset blurs a column. With a penalty, even the blur is part of the problem.
    blur = mean if lam == 0 else np.zeros(d)
    _, span = ColumnBasis.of(_triangle(X) / np.sqrt(n), blur, n)
    rank = len(span.columns)
    if rank == 0:
        return np.zeros((d, 0))
    shortest = span.shortest(np.eye(rank))
    stacked = np.vstack([span.root[:, span.columns], np.sqrt(lam) * shortest])
    return shortest @ invert_triangle(triangle(np.asfortranarray(stacked)))


def _triangle(X: Array) -> Array:
    """Return the R of X = QR, a block of rows at a time. Wide X is short already."""
    n, d = X.shape
    if n <= d:
        return X
    return stacked_triangle((X[rows] for rows in row_blocks(n, d, fewest=4 * d)), d)
