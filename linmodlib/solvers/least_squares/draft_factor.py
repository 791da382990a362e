"""Solve ridge's equations with a Cholesky factor in float32, which takes half the time.

If M is well conditioned, each solve with that factor gains five or six digits.
"""

import numpy as np

from linmodlib._cholesky import cholesky_in_place, cholesky_solve
from linmodlib._threads import threads_for_triangle
from linmodlib._types import Array
from linmodlib.solvers.least_squares.equations import (
    CACHED_ENTRIES,
    Equations,
    Limit,
    TooSlowError,
)
from linmodlib.solvers.least_squares.gram import SLIM, gram_matrix, shared_product
from linmodlib.solvers.least_squares.problem import Problem

# With a shorter side than these, the extra passes over X cost more than is saved.
_SHORTEST_IN_CACHE, _SHORTEST = 300, 700
_ALL = slice(None)
_WORTH_SHARING = 2**21  # entries
_WORST_CONDITION = 3e6  # as bounded by the trace, which is seldom nearly reached
_LEAST_LAM, _LARGEST_LAM = 1e-20, 1e20  # well within the range of float32


def suits_draft_factor(problem: Problem) -> bool:
    """Judge from a few rows whether the factor would be accurate enough, and pay."""
    X, lam = problem.X, problem.lam
    shortest = _SHORTEST_IN_CACHE if X.size <= CACHED_ENTRIES else _SHORTEST
    if min(X.shape) < shortest or not _LEAST_LAM < lam < _LARGEST_LAM:
        return False
    sample = X[:: 1 + len(X) // 16]
    with np.errstate(all="ignore"):
        return bool(np.vecdot(sample, sample).mean() < _WORST_CONDITION * lam)


def shares_blocks(problem: Problem) -> bool:
    """Say whether our threads, with a block of X each, do better than BLAS's."""
    return min(problem.X.shape) <= SLIM and problem.X.size >= _WORTH_SHARING


class DraftFactor(Equations):
    """Each round is one solve with the factor."""

    method, least_gain, finest = "float32 cholesky", 100.0, 1e-10

    def __init__(self, problem: Problem) -> None:
        self._shared = shares_blocks(problem)
        super().__init__(problem)
        if problem.is_wide:
            shape, block = problem.X.shape[::-1], lambda j: self._draft(_ALL, j).T
        else:
            shape, block = problem.X.shape, lambda i: self._draft(i, _ALL)
        M = gram_matrix(block, shape) if self._shared else (A := block(_ALL)).T @ A
        if problem.weights is None:
            M /= problem.total
        self._variances = M.diagonal().copy()
        M.flat[:: len(M) + 1] += problem.lam
        with threads_for_triangle(len(M)):
            if not cholesky_in_place(M.T):
                raise TooSlowError
        self._lower = M.T

    def column_sizes(self) -> Array:
        """Return at least the root mean square of each column of a tall X."""
        return 1.01 * np.sqrt(self._variances + self.mean**2)

    def _product(self, A: Array, v: Array) -> Array:
        return shared_product(A, v) if self._shared else A @ v

    def _draft(self, rows: slice, columns: slice) -> np.ndarray:
        """Return a block of A in float32, unscaled if the weights are equal."""
        A = self.problem.X[rows, columns].astype(np.float32)
        A -= self.mean[columns].astype(np.float32)
        if self.problem.weights is not None:
            A *= self.root[rows, None].astype(np.float32)
        return A

    def _round(self, z: Array, residual: Array, limit: Limit) -> None:
        step = cholesky_solve(self._lower, residual)
        z += step if self.problem.is_wide else step * self.problem.varies
        self.n_steps += 1
