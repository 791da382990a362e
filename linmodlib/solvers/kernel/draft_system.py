"""The system of `bordered`, factorised in float32, which takes half the time.

If it is well conditioned, each solve for the residual gains four or five digits. The
residuals come from one triangle of K in float64, so the two together take about the
memory of K.
"""

import numpy as np

from linmodlib._cholesky import cholesky_in_place
from linmodlib._kernel_matrix import KernelMatrix
from linmodlib._types import Array
from linmodlib.solvers.kernel.bordered import Bordered

_FEWEST_ROWS = 700
_WORST_CONDITION = 1e5  # as bounded by the trace
_LEAST, _LARGEST = 1e-10, 1e20  # well within the range of float32


def suits_draft(matrix: KernelMatrix, diagonal: Array) -> bool:
    """Say whether a float32 factor would be accurate enough, and pay."""
    if not matrix.proven or len(diagonal) < _FEWEST_ROWS:
        return False
    in_range = diagonal.min() > _LEAST and diagonal.max() < _LARGEST
    return bool(in_range and matrix.diagonal() @ (1 / diagonal) < _WORST_CONDITION)


class DraftSystem(Bordered):
    """The system for a positive diagonal, whose solves are right to a few digits."""

    def __init__(self, matrix: KernelMatrix, diagonal: Array) -> None:
        n = len(diagonal)
        # A constant only moves b. Without one, the factor of a narrow kernel fills with
        # subnormal numbers, on which some processors crawl.
        A, self._constant = np.zeros((n, n), np.float32), 1e-3 * float(diagonal.min())
        self._panels = matrix.to_panels(A, self._constant)
        A.flat[:: n + 1] += diagonal
        if not cholesky_in_place(A.T):
            raise ValueError("The kernel matrix is indefinite.")
        self._factor = A.T
        self._ones = self._inverse_times(np.ones(n))

    def kernel_times(self, beta: Array) -> Array:
        """Return ``K @ beta``."""
        product = np.zeros(len(beta))
        for panel in self._panels:
            size, start = len(panel), len(beta) - panel.shape[1]
            product[start : start + size] += panel @ beta[start:]
            product[start + size :] += beta[start : start + size] @ panel[:, size:]
        return product
