"""The leave-one-out error of ridge, exactly, with no refitting.

Leave out row i, and the residual there is ``r_i / (1 - h_i)``, where r and the
leverages h belong to a fit to all n rows with the same penalty on the *sum* of the
losses. On n - 1 rows that penalty is (n - 1) lam, so the fit to all rows that enters
the formula is the one at ``lam * (n - 1) / n``.

A weight counts repeats, and one repeat is left out at a time. A row of weight below 1
is left out whole.
"""

from typing import Any

import numpy as np

from linmodlib._threads import in_parallel
from linmodlib._types import Array
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.spectrum import Spectrum, spectrum
from linmodlib.solvers.ridge_path import check_lams, ridge_path


def leave_one_out_errors(
    X: Any, y: Any, lams: Any, *, weights: Any = None, fit_intercept: bool = True
) -> Array:
    """Return the mean squared leave-one-out error of ``Ridge(lam)`` for each lam.

    Examples
    --------
    >>> leave_one_out_errors([[0], [1], [2]], [0, 1, 0], lams=[0]).round(6)
    array([3.])
    """
    problem = Problem.checked(X, y, 0.0, weights, fit_intercept)
    with problem.threads():
        return mean_errors(problem, spectrum(problem), check_lams(lams))


def mean_errors(problem: Problem, svd: Spectrum, lams: Array) -> Array:
    """Return the errors, given the decomposition."""
    n = len(problem.y)
    if n == 1 and problem.total <= 1:
        raise ValueError("Leave-one-out needs at least 2 samples, but got 1 sample.")
    weights = left_out = np.broadcast_to(1.0, n)
    if problem.weights is not None:
        weights, left_out = problem.weights, np.minimum(problem.weights, 1.0)
    r_outside = np.sqrt(problem.shares) * problem.target[0]
    z = r_outside @ svd.U
    r_outside -= svd.U @ z
    r_outside, room_outside = _outside_the_columns(problem, svd.U, r_outside)
    # Where lam = 0 gives 0 / 0, its limit is the fit of minimum norm.
    lams = np.maximum(lams, 1e-40 * svd.s.min(initial=1.0) ** 2)
    errors = np.zeros(len(lams))
    # Without a row that holds nearly all the weight, the formula has no digits left.
    heaviest = problem.heaviest
    if left_out[heaviest] > (1 - 1e-6) * problem.total:
        errors += _by_refitting(problem, weights, heaviest, lams)
        room_outside[heaviest] = np.inf  # so that the formula adds nothing for it

    def of_block(rows: slice) -> Array:
        U, remaining = svd.U[rows], 1 - left_out[rows, None] / problem.total
        r, room = _lost_to_the_penalty(U, svd.s**2, z, remaining, lams)
        r += r_outside[rows, None]
        room += room_outside[rows, None]  # 1 - h
        if problem.weights is not None:
            share = (left_out[rows] / weights[rows])[:, None]
            room = (1 - share) + share * room
        r /= room
        return np.einsum("il,il->l", r, r)

    blocks = list(row_blocks(n, (len(z) + len(lams)) // 3))
    return sum(in_parallel(of_block, blocks, "Leave-one-out"), errors)


def _by_refitting(problem: Problem, weights: Array, row: int, lams: Array) -> Array:
    """Return one row's part of the errors, from fits that leave it out."""
    X, y, others = problem.X, problem.y, weights.copy()
    others[row] = max(others[row] - 1, 0.0)
    path = ridge_path(X, y, lams, weights=others, fit_intercept=problem.fit_intercept)
    return problem.shares[row] * (y[row] - path.coefs @ X[row] - path.intercepts) ** 2


def _lost_to_the_penalty(
    U: Array, variances: Array, z: Array, remaining: Array, lams: Array
) -> tuple[Array, Array]:
    """Return what shrinkage adds to r and to 1 - h, for each row and each lam."""
    if (remaining == remaining[0]).all():
        penalties = remaining[0] * lams
        lost = penalties / (variances[:, None] + penalties)
        return U @ (lost * z[:, None]), U**2 @ lost
    # Rows of different weight leave different totals behind, and so penalties.
    r, room = np.empty((2, len(lams), len(U)))
    by_row = np.ascontiguousarray(U.T)
    fitted, squares = by_row * z[:, None], by_row**2
    with np.errstate(divide="ignore", over="ignore"):
        relative = variances[:, None] / remaining.T
    for place, lam in enumerate(lams):
        lost = lam / (relative + lam)
        r[place] = np.einsum("ki,ki->i", fitted, lost)
        room[place] = np.einsum("ki,ki->i", squares, lost)
    return r.T, room.T


def _outside_the_columns(problem: Problem, U: Array, r: Array) -> tuple[Array, Array]:
    """Return r and 1 - h for least squares, accurately even where h is close to 1."""
    n, rank = U.shape
    if rank + problem.fit_intercept >= n:
        return np.zeros(n), np.zeros(n)
    room = 1 - np.einsum("ik,ik->i", U, U)
    if problem.fit_intercept:
        room -= problem.shares
    if not len(tight := np.flatnonzero(room < 1e-3)):
        return r, room
    constant = np.sqrt(problem.shares) * problem.fit_intercept
    # 1 - h_i is the squared length of the part of the i-th unit vector outside the
    # columns. Finding that part avoids the cancellation.
    parts = np.zeros((len(tight), n))
    parts[np.arange(len(tight)), tight] = 1.0
    for _ in range(2):
        parts -= (parts @ U) @ U.T + (parts @ constant)[:, None] * constant
    parts[np.linalg.norm(parts, axis=1) < 1e-11] = 0.0
    r[tight], room[tight] = parts @ r, np.einsum("in,in->i", parts, parts)
    return r, room
