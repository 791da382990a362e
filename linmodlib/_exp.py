"""The exponential of a large array, which is most of the cost of a kernel matrix.

Without AVX-512, NumPy calls the C library once for each float64. The loop here is
plain arithmetic, so the compiler works on several entries at once.
"""

from math import factorial

import numpy as np

from linmodlib._compiled import compiled
from linmodlib._types import Array

_WORTH_COMPILING = 2**14
_TAYLOR = np.array([1 / factorial(power) for power in range(14)])
# log(2) in two parts. The first is short, so its whole multiples are exact.
_LOG2_HEAD, _LOG2_TAIL = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number k, and leaves k + 1023 in the lowest bits.
_ROUNDER = 1.5 * 2**52 + 1023


def exp_in_place(A: Array, scale: float, by_row: Array, by_column: Array) -> Array:
    """Return ``exp(scale A_ij - by_row_i - by_column_j)``, written over A.

    The exponents must be below 700.
    """
    if A.size < _WORTH_COMPILING:
        A *= scale
        A -= by_row[:, None]
        A -= by_column
        return np.exp(A, out=A)
    _exp(A := np.ascontiguousarray(A), float(scale), by_row, by_column)
    return A


@compiled(fastmath={"contract"})
def _exp(A: Array, scale: float, by_row: Array, by_column: Array) -> None:
    """Use ``exp(x) = 2^k exp(r)``, where ``x = k log(2) + r`` and r is small."""
    powers = np.empty(A.shape[1])
    for i in range(len(A)):
        row, offset = A[i], by_row[i]
        for j in range(len(row)):  # two short loops run faster than one long one
            x = scale * row[j] - offset - by_column[j]
            rounded = x * (1 / np.log(2)) + _ROUNDER
            k = rounded - _ROUNDER
            bits = np.int64(np.float64(rounded).view(np.int64) << 52)
            powers[j] = 0.0 if x < -708 else bits.view(np.float64)
            row[j] = 0.0 if x < -708 else x - k * _LOG2_HEAD - k * _LOG2_TAIL
        for j in range(len(row)):
            r = row[j]
            series = _TAYLOR[12] + r * _TAYLOR[13]
            for power in range(10, -1, -2):  # two terms at a time halve the waiting
                series = series * (r * r) + (_TAYLOR[power] + r * _TAYLOR[power + 1])
            row[j] = series * powers[j]
