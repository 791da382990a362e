"""The passes that read the lasso's data by column, whichever way they are stored."""

import numpy as np

from linmodlib._compiled import (
    ANY_ORDER,
    MATRIX,
    MATRIX_OUT,
    VECTOR,
    compiled,
)
from linmodlib._types import Array, Indices

_TILE = 8  # rows, of which a column fills one cache line


@compiled(MATRIX, "boolean", VECTOR, MATRIX_OUT, fastmath=ANY_ORDER)
def column_sums(stored: Array, transposed: bool, y: Array, sums: Array) -> None:
    """Put each column's sums of x, x^2 and x y in the rows of `sums`, which is zero.

    `stored` is X, or X.T if `transposed`.
    """
    plain, squares, products = sums[0], sums[1], sums[2]
    if transposed:
        for j in range(len(plain)):
            a = b = c = 0.0
            for i in range(len(y)):
                x = stored[j, i]
                a, b, c = a + x, b + x * x, c + x * y[i]
            plain[j], squares[j], products[j] = a, b, c
        return
    for i in range(0, len(y), 4):  # four rows at a time spare most of the stores
        for j in range(len(plain)):
            a, b, c = plain[j], squares[j], products[j]
            for k in range(i, i + 4):
                row = np.uint64(min(k, len(y) - 1))
                x = stored[row, j] * (k < len(y))
                a, b, c = a + x, b + x * x, c + x * y[row]
            plain[j], squares[j], products[j] = a, b, c


@compiled()
def gather(
    X: Array,
    indices: Indices,
    shifts: Array,
    factors: Array,
    columns: Array,
    first: int,
) -> None:
    """Put ``(X[:, indices] - shifts) * factors`` in the rows of `columns`.

    X's first row goes to their entry `first`.
    """
    n, offset = len(X), np.uint64(first)
    tile = n if X.strides[0] < X.strides[1] else _TILE
    for start in range(0, n, tile):
        rows = range(np.uint64(start), np.uint64(min(start + tile, n)))
        for k in range(len(indices)):
            j, shift, factor = np.uint64(indices[k]), shifts[k], factors[k]
            for i in rows:
                columns[k, offset + i] = (X[i, j] - shift) * factor
