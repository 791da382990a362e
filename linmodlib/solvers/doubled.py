"""Arithmetic with about 32 digits, built from float64 operations alone.

A number is held as a pair (high, low) whose exact sum it is. The rounding error of a
sum or a product is itself a float64 that a few more operations find exactly, which
keeps such pairs up to date on every platform.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from linmodlib._threads import even_parts, in_parallel
from linmodlib._types import Array

Pair = tuple[Array, Array]

EPS = 2.0**-52
_BLOCK_ENTRIES = 2**16  # half a megabyte, which stays in the processor's cache
_WORTH_SHARING, _FEWEST_TO_SHARE = 2**19, 64  # entries and rows


def two_sum(a: Any, b: Any) -> Pair:
    """Return a + b rounded, and the rounding error."""
    rounded = a + b
    b_kept = rounded - a
    return rounded, (a - (rounded - b_kept)) + (b - b_kept)


def two_product(a: Any, b: Any) -> Pair:
    """Return a * b rounded, and the rounding error."""
    product = a * b
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def add(a: Pair, b: tuple[Any, Any]) -> Pair:
    """Return the sum of two pairs."""
    rounded, error = two_sum(a[0], b[0])
    return two_sum(rounded, error + (a[1] + b[1]))


def times(a: Pair, factor: Any) -> Pair:
    """Return a pair times a plain number or array."""
    product, error = two_product(a[0], factor)
    return product, error + a[1] * factor


def sum_exactly(b: float, w: Array, x: Array) -> tuple[float, float]:
    """Return b + w @ x rounded only once, and the rounding error."""
    terms = np.hstack([b, *two_product(w[x != 0], x[x != 0])]).tolist()
    total = math.fsum(terms)
    return total, math.fsum([*terms, -total])


def power_of_two_above(values: Any) -> Any:
    """Return the next power of two, by which one can divide without rounding."""
    return np.ldexp(1.0, np.frexp(values)[1])


def row_blocks(n_rows: int, n_columns: int, fewest: int = 64) -> Iterator[slice]:
    """Cut the rows into blocks that fit the cache, of at least `fewest` rows."""
    step = max(fewest, _BLOCK_ENTRIES // max(n_columns, 8))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def multiply(matrix: Array, vector: Pair, start: Pair | None = None) -> Pair:
    """Return start + matrix @ vector. The arrays of `start` are overwritten."""
    # Imported here, so that only fits which need Numba wait for it.
    from linmodlib.solvers.doubled_loops import add_row_products, add_scaled_rows

    high, low = start or (np.zeros(len(matrix)), np.zeros(len(matrix)))
    by_column = matrix.flags.f_contiguous and len(matrix) > 1
    stored = np.ascontiguousarray(matrix.T if by_column else matrix)
    v, v_low = map(np.ascontiguousarray, vector)

    def fill(rows: slice) -> None:
        if by_column:
            add_scaled_rows(stored, rows.start, v, v_low, high[rows], low[rows])
        else:
            add_row_products(stored[rows], 0, v, v_low, high[rows], low[rows])

    if matrix.size < _WORTH_SHARING or len(matrix) < _FEWEST_TO_SHARE:
        fill(slice(0, None))
    else:
        in_parallel(fill, even_parts(len(matrix), 2), "Multiplying")
    return high, low


def multiply_finely(matrix: Array, vector: Pair, start: Pair | None = None) -> Pair:
    """Do as :func:`multiply`, for sums that cancel to less than a pair can resolve.

    The vector is cut into slices of 18 bits. Their products are short enough to be
    summed without error, and what is left after three slices is very small.
    """
    high, low = vector
    large = 1.5 * 2.0**52 * power_of_two_above(np.abs(high).max())
    parts = list(start or ())
    for _ in range(3):
        large *= 2.0**-18
        leading = (high + large) - large
        high, low = two_sum(high - leading, low)
        parts += multiply(matrix, (leading, np.zeros_like(leading)))
    parts += multiply(matrix, (high, low))
    sums = np.array([math.fsum(terms) for terms in np.transpose(parts).tolist()])
    return sums, np.zeros_like(sums)


def residuals(X: Array, y: Array, theta: Pair) -> Pair:
    """Return y - X w - b, where theta holds w and then b."""
    high, low = -theta[0], -theta[1]
    start = y.copy(), np.zeros(len(y))
    less_b = multiply(np.ones((len(y), 1)), (high[-1:], low[-1:]), start)
    return multiply(X, (high[:-1], low[:-1]), less_b)


def _halves(a: Any) -> Pair:
    """Split into two numbers of 26 bits, whose products are exact."""
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high
