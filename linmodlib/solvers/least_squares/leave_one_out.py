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
from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.spectrum import Spectrum, spectrum
from linmodlib.solvers.ridge_path import check_lams, ridge_path

_TIGHT = 1e-3  # a 1 - h below this has lost digits to cancellation
_FEWEST_ROWS = 128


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
    # Where lam = 0 gives 0 / 0, its limit is the fit of minimum norm.
    lams = np.maximum(lams, 1e-40 * svd.s.min(initial=1.0) ** 2)
    errors = np.zeros(len(lams))
    # Without a row that holds nearly all the weight, the formula has no digits left.
    refitted = left_out[problem.heaviest] > (1 - 1e-6) * problem.total
    if refitted:
        errors += _by_refitting(problem, weights, problem.heaviest, lams)

    def summed(rows: Indices, U: Array, r_outside: Array, room_outside: Array) -> Array:
        """Add up some rows' errors, given r and 1 - h at lam = 0."""
        if refitted:
            room_outside[rows == problem.heaviest] = np.inf  # which adds nothing
        remaining = 1 - left_out[rows, None] / problem.total
        r, room = _lost_to_the_penalty(U, svd.s**2, svd.z, remaining, lams)
        r += r_outside[:, None]
        room += room_outside[:, None]
        if problem.weights is not None:
            share = (left_out[rows] / weights[rows])[:, None]
            room = (1 - share) + share * room
        r /= room
        return np.einsum("il,il->l", r, r)

    def of_block(block: slice) -> tuple[Array, Indices]:
        """Return the sum for the block, and the rows that it has to leave."""
        U, rows = svd.rows_of_U(block), np.arange(*block.indices(n))
        if len(svd.s) + problem.fit_intercept >= n:
            return summed(rows, U, *np.zeros((2, len(U)))), rows[:0]
        r = y[block] - U @ svd.z
        room = 1 - np.einsum("ik,ik->i", U, U)
        room -= problem.fit_intercept * problem.root[block] ** 2
        room[tight := room < _TIGHT] = np.inf
        return summed(rows, U, r, room), rows[tight]

    y = problem.scaled_target()
    blocks = list(row_blocks(n, (len(svd.s) + len(lams)) // 3, _FEWEST_ROWS))
    sums, left = zip(*in_parallel(of_block, blocks, "Leave-one-out"), strict=True)
    tight = np.concatenate(left)
    for some in row_blocks(len(tight), n, len(svd.s) // 8 + 1):
        rows = tight[some]
        errors += summed(rows, svd.rows_of_U(rows), *_outside(problem, svd, rows))
    return sum(sums, errors)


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


def _outside(problem: Problem, svd: Spectrum, rows: Indices) -> tuple[Array, Array]:
    """Return r and 1 - h for least squares, accurately even where h is close to 1."""
    constant = problem.root * problem.fit_intercept
    # 1 - h_i is the squared length of the part of the i-th unit vector outside the
    # columns. Finding that part avoids the cancellation.
    parts = np.zeros((len(rows), len(constant)))
    parts[np.arange(len(rows)), rows] = 1.0
    for _ in range(2):
        parts -= svd.project(parts)
        parts -= (parts @ constant)[:, None] * constant
    parts[np.sqrt(np.vecdot(parts, parts)) < 1e-11] = 0.0
    return parts @ problem.scaled_target(), np.vecdot(parts, parts)
