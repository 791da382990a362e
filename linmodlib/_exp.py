"""Exponentials and logarithms, most of the cost of a kernel matrix or a log loss.

Without AVX-512, NumPy calls the C library once for each float64. The functions here
are plain arithmetic, so a compiled loop works on several entries at once.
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
_ARTANH = 2 / np.arange(1, 20, 2)
_TWO_TO_52 = np.float64(2**52).view(np.int64)  # its last place is worth 1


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


def split_exponent(x: float) -> tuple[float, float]:
    """Return a small r and a power of two, whose product with exp(r) is exp(x)."""
    rounded = x * (1 / np.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    bits = np.int64(np.float64(rounded).view(np.int64) << 52)
    r, power = x - k * _LOG2_HEAD - k * _LOG2_TAIL, bits.view(np.float64)
    return (0.0 if x < -708 else r), (0.0 if x < -708 else power)


def small_exp(r: float) -> float:
    """Return exp(r), for r within log(2) / 2 of zero."""
    series: float = _TAYLOR[12] + r * _TAYLOR[13]
    for power in range(10, -1, -2):  # two terms at a time halve the waiting
        series = series * (r * r) + (_TAYLOR[power] + r * _TAYLOR[power + 1])
    return series


def log_one_plus(x: float) -> float:
    """Return log(1 + x), as ``k log(2) + 2 artanh(s)`` for a small s."""
    bits = np.float64((1 + x) * np.sqrt(2)).view(np.int64) >> 52
    power = np.int64(bits << 52).view(np.float64)
    k = np.int64(bits | _TWO_TO_52).view(np.float64) - (2.0**52 + 1023)
    s = (x - (power - 1)) / (x + (power + 1))
    square = s * s
    series = _ARTANH[8] + square * _ARTANH[9]
    for term in range(6, -1, -2):
        series *= square * square
        series += _ARTANH[term] + square * _ARTANH[term + 1]
    logarithm: float = k * np.log(2) + s * series
    return logarithm


@compiled(calls=[split_exponent, small_exp], fastmath={"contract"})
def _exp(A: Array, scale: float, by_row: Array, by_column: Array) -> None:
    powers = np.empty(A.shape[1])
    for i in range(len(A)):
        row, offset = A[i], by_row[i]
        for j in range(len(row)):  # two short loops run faster than one long one
            row[j], powers[j] = split_exponent(scale * row[j] - offset - by_column[j])
        for j in range(len(row)):
            row[j] = small_exp(row[j]) * powers[j]
