"""The linear system of a kernel model with a free intercept.

For a positive semidefinite K and a diagonal D that is not negative::

    (K + D) beta + b = rhs
          sum(beta) = total

With ``A = K + D``, the first line gives ``beta = A^-1 rhs - b A^-1 1``, and the
second then gives b. One Cholesky factorisation serves any number of right sides.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dsymv

from linmodlib._cholesky import cholesky_in_place, cholesky_solve
from linmodlib._kernel_matrix import EPS, typical_diagonal
from linmodlib._types import Array


class Bordered(ABC):
    """A factorised A, in which `_constant` may have been added to every entry of K."""

    _factor: np.ndarray
    _ones: Array  # the solution for a right side of ones
    _constant: float

    def _inverse_times(self, vector: Array) -> Array:
        return cholesky_solve(self._factor, vector)

    @abstractmethod
    def kernel_times(self, beta: Array) -> Array:
        """Return ``K @ beta``."""

    def solve(self, rhs: Array, total: float = 0.0) -> tuple[Array, float]:
        """Return beta and b."""
        beta = self._inverse_times(rhs)
        b = (beta.sum() - total) / self._ones.sum()
        return beta - b * self._ones, b + self._constant * total


class BorderedSystem(Bordered):
    """The system in float64. `new_matrix` returns a K that may be overwritten.

    If A is singular to working precision, its diagonal is raised just enough to
    factorise it. Solving again for the residual undoes the effect of that.
    """

    def __init__(
        self, new_matrix: Callable[[], Array], diagonal: Array | float
    ) -> None:
        jitter = 0.0
        while not self._factorise(new_matrix(), diagonal, jitter):
            jitter = 8 * (jitter or EPS)
            if jitter > 1:
                raise ValueError("The kernel matrix is indefinite, or it overflows.")
        self._ones = self._inverse_times(np.ones(len(self._factor)))

    def _factorise(self, A: Array, diagonal: Array | float, jitter: float) -> bool:
        # As sum(beta) is fixed, a constant added to K only moves b. It makes A
        # regular whenever the whole system is, as for a centred linear kernel.
        self._constant = typical_diagonal(A)
        A += self._constant
        own = self._diagonal = A.diagonal().copy()
        if jitter:
            diagonal = diagonal + jitter * np.where(own > 0, own, 1.0)
        A.flat[:: len(A) + 1] = own + diagonal
        if definite := cholesky_in_place(A.T):
            self._factor = A.T
        return definite

    def kernel_times(self, beta: Array) -> Array:
        """Return ``K @ beta``, from the triangle that the factor did not overwrite."""
        pivots = self._factor.diagonal().copy()
        np.fill_diagonal(self._factor, self._diagonal)
        product = dsymv(1.0, self._factor, beta, lower=False)
        np.fill_diagonal(self._factor, pivots)
        return product - self._constant * beta.sum()
