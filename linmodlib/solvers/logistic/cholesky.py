"""Solve with a Hessian, which rounding or collinear columns may have made singular."""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpocon

from linmodlib._cholesky import cholesky_solve
from linmodlib._types import Array
from linmodlib.solvers.least_squares.factorisations import cholesky

_RIDGES = (0.0, 1e-14, 1e-11, 1e-8, 1e-4, 1.0)
_LEAST_PIVOT = 1e-10
_NEGLIGIBLE = 1e-290


class Cholesky:
    """The factor of a positive semidefinite matrix, which is overwritten.

    Its diagonal is raised by the relative amount `ridge`, and by more if the
    factorisation fails. The solution is zero where the diagonal is.
    """

    def __init__(self, matrix: Array, ridge: float = 0.0) -> None:
        self._diagonal = diagonal = matrix.diagonal().copy()
        self._absent = (diagonal <= _NEGLIGIBLE).nonzero()[0]
        if len(self._absent):
            matrix[self._absent] = matrix[:, self._absent] = 0.0
            diagonal[self._absent] = 1.0
        for extra in _RIDGES:
            self._exact = not (ridge or extra or len(self._absent))
            if not self._exact:
                matrix.flat[:: len(matrix) + 1] = diagonal * (1 + ridge + extra)
            if (upper := cholesky(matrix)) is not None:
                self._lower, self._matrix = upper.T, matrix if self._exact else None
                return
        raise np.linalg.LinAlgError("The Hessian is not positive semidefinite.")

    def solve(self, right_side: Array) -> Array:
        """Return the solution, flattening the right side and restoring its shape."""
        solution = cholesky_solve(self._lower, right_side.ravel())
        if len(self._absent):
            solution[self._absent] = 0.0
        return solution.reshape(right_side.shape)

    def looks_collinear(self) -> bool:
        """Say whether some column is all but explained by those before it."""
        explained = self._lower.diagonal() ** 2 < _LEAST_PIVOT * self._diagonal
        return not self._exact or bool(np.count_nonzero(explained))

    @cached_property
    def condition(self) -> float:
        """Estimate the condition number at a unit diagonal; infinite if altered."""
        if self._matrix is None:
            return np.inf
        scale = self._diagonal**-0.5
        norm = (np.abs(self._matrix) @ scale * scale).max()
        reciprocal = dpocon(self._lower * scale[:, None], norm, uplo="L")[0]
        return 1 / max(reciprocal, _NEGLIGIBLE)
