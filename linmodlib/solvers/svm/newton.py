"""The linear system behind a Newton step on the SVM's optimality conditions.

With ``beta = a * y`` and a diagonal D that is not negative, it is::

    dw - X.T @ dbeta        = -r_w
    sum(dbeta)              = -r_b
    X @ dw + db + D * dbeta = r_f

Each function factorises it once and returns ``solve(r_w, r_b, r_f)``, which gives
``(dw, db, dbeta)``. They differ in which unknown they eliminate.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import iadd

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from linmodlib._threads import threads_for_triangle
from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.scaled_rows import scaled_rows

Step = tuple[Array, float, Array]
Solve = Callable[[Array, float, Array], Step]


def by_features(X: Array, D: Array) -> Solve:
    """Eliminate dbeta, leaving d + 1 unknowns. It costs n d^2 and needs D > 0."""
    rows = np.flatnonzero(np.isfinite(D))
    R = _feature_factor(X, rows, 1 / D[rows])

    def solve(r_w: Array, r_b: float, r_f: Array) -> Step:
        pull = r_f / D
        dw, db = _solve_features(R, pull @ X - r_w, pull.sum() + r_b)
        np.subtract(r_f, X @ dw, out=pull)
        pull -= db
        return dw, db, np.divide(pull, D, out=pull)

    return solve


def primal_step(
    X: Array, rows: Indices, stiffness: Array, r_w: Array, r_b: float
) -> tuple[Array, float]:
    """Return dw and db for r_f = 0, where 1 / D is `stiffness` on some rows, else 0."""
    return _solve_features(_feature_factor(X, rows, stiffness), -r_w, r_b)


def _solve_features(R: Array, for_w: Array, for_b: float) -> tuple[Array, float]:
    step = lapack.dpotrs(R, np.append(for_w, for_b))[0]
    return step[:-1], step[-1]


def by_samples(X: Array, D: Array, gram: Array | None = None) -> Solve:
    """Eliminate dw, leaving n unknowns. It costs n^3, given `gram` = X @ X.T.

    A row of infinite D is left out. Raises LinAlgError if that system is too close
    to singular.
    """
    rows = np.flatnonzero(np.isfinite(D))
    n, D = len(rows), D[rows]
    if gram is None:
        part = X if n == len(X) else X[rows]
        matrix = part @ part.T
    else:  # not `submatrix`, for which a wide fit would have to load Numba
        matrix = np.empty((n, n))
        for block in row_blocks(n, len(X)):
            gram[rows[block]].take(rows, axis=1, out=matrix[block], mode="clip")
    # Adding a multiple of sum(dbeta) to each equation makes the matrix definite.
    lift = float(matrix.trace() + D.min()) / n**2 or 1.0
    matrix += lift
    matrix.flat[:: n + 1] += D
    R = _cholesky(matrix, least_pivot=1e-6)
    along_ones = lapack.dpotrs(R, np.ones(n))[0]

    def solve(r_w: Array, r_b: float, r_f: Array) -> Step:
        moving = lapack.dpotrs(R, (r_f + X @ r_w)[rows] - lift * r_b)[0]
        db, dbeta = (moving.sum() + r_b) / along_ones.sum(), np.zeros(len(X))
        dbeta[rows] = moving - db * along_ones
        return dbeta @ X - r_w, db, dbeta

    return solve


def by_projection(X: Array) -> Solve:
    """Solve for D = 0, whatever the rank of X and the scales of its columns.

    Where the rows are dependent, as repeated ones are, dbeta is the shortest.
    """
    mean = X.mean(axis=0)
    U, R, Q = row_space(X - mean, np.abs(X).max(axis=0))
    back = partial(solve_triangular, R, check_finite=False)

    def solve(r_w: Array, r_b: float, r_f: Array) -> Step:
        r_w = r_w + r_b * mean
        held = back((r_f - r_f.mean()) @ U, trans="T") + r_w @ Q
        dw = Q @ held - r_w
        dbeta = U @ back(held)
        return dw, r_f.mean() - mean @ dw, dbeta - dbeta.mean() - r_b / len(X)

    return solve


def row_space(X: Array, scales: Array) -> tuple[Array, Array, Array]:
    """Return U, R and Q with ``X = U @ R.T @ Q.T`` and R triangular, of X's rank.

    U and Q have orthonormal columns. The rank is judged with each column in units
    of its scale, and QR takes the largest first, so that small ones stay accurate.
    """
    scales = np.where(scales > 0, scales, 1.0)
    U, s, Vt = np.linalg.svd(X / scales, full_matrices=False)
    rank = np.count_nonzero(s > 2e-15 * np.sqrt(X.size))
    largest_first = np.argsort(-scales, kind="stable")
    rows = (s[:rank, None] * Vt[:rank] * scales).T[largest_first]
    Q, R, order = qr(rows, mode="economic", pivoting=True, check_finite=False)
    return U[:, order], R, Q[largest_first.argsort()]


def _feature_factor(X: Array, rows: Indices, stiffness: Array) -> Array:
    """Return R with R.T @ R = A.T @ A + diag(1, ..., 1, 0), for A = [X, 1] / D^0.5."""
    d = X.shape[1]

    def blocks() -> Iterator[Array]:
        for some in row_blocks(max(len(rows), 1), d + 1, fewest=4 * d):
            yield scaled_rows(X, rows[some], stiffness[some])

    try:
        matrix = reduce(iadd, (block.T @ block for block in blocks()))
        matrix.flat[: d * (d + 2) : d + 2] += 1
        return _cholesky(matrix, least_pivot=1e-6)
    except np.linalg.LinAlgError:
        # QR finds the same factor without squaring the condition number.
        R = np.diag(np.append(np.ones(d), 0.0))
        with threads_for_triangle(d + 1):
            for block in blocks():
                R = qr(np.vstack([block, R]), mode="r", check_finite=False)[0][: d + 1]
        return R


def _cholesky(matrix: Array, least_pivot: float) -> Array:
    scale = np.sqrt(matrix.diagonal())
    with threads_for_triangle(len(matrix)):  # or SciPy's threads contend with NumPy's
        R, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
    if failed or not (R.diagonal() > least_pivot * scale).all():
        raise np.linalg.LinAlgError("The Newton system is singular to rounding.")
    return R
