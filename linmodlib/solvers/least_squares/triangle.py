"""The triangle R of a matrix M = R.T @ R, and how ill conditioned M is."""

from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from linmodlib._threads import threads_for_triangle
from linmodlib._types import Array
from linmodlib.solvers.least_squares.factorisations import invert_triangle


class Triangle:
    """Solves with R and multiplies by it, holding either R or its inverse."""

    def __init__(self, R: Array) -> None:
        self._lower = np.asfortranarray(R.T)
        self._divide, self._multiply = blas.dtrsv, blas.dtrmv

    def whiten(self, v: Array) -> Array:
        """Return v @ inv(R)."""
        return self._apply(self._divide, v, transposed=False)

    def colour(self, v: Array) -> Array:
        """Return inv(R) @ v."""
        return self._apply(self._divide, v, transposed=True)

    def times(self, v: Array) -> Array:
        """Return R @ v."""
        return self._apply(self._multiply, v, transposed=True)

    def least_eigenvalue(self) -> float:
        """Return a number that is very likely below the least eigenvalue of M."""
        # LAPACK's estimate of the inverse's norm is seldom low by more than 3 times.
        return float(lapack.dpocon(self._lower, 1.0, uplo="L")[0]) / 10

    def invert(self) -> Array:
        """Return inv(R), which takes R's place. `least_eigenvalue` must come first."""
        invert_triangle(self._lower.T, overwrite=True)
        self._divide, self._multiply = self._multiply, self._divide
        return self._lower.T

    def _apply(self, routine: Any, v: Array, transposed: bool) -> Array:
        with threads_for_triangle(len(v)):
            return np.asarray(routine(self._lower, v, lower=True, trans=transposed))
