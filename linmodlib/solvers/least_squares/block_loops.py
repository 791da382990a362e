"""The two passes that a tall least-squares fit makes over its rows.

In both, an empty array of weights stands for weights of 1.
"""

import numpy as np

from linmodlib._compiled import (
    ANY_MATRIX,
    ANY_ORDER,
    ANY_VECTOR,
    MATRIX,
    MATRIX_OUT,
    VECTOR,
    compiled,
)
from linmodlib._types import Array
from linmodlib.solvers.doubled import two_sum
from linmodlib.solvers.doubled_loops import add_row_products, add_scaled_rows, fma

_RUN = 512  # rows, which stay in the cache while they are used
_SHORT_ROW = 24  # a loop along so few entries spends its time starting and stopping


@compiled(ANY_MATRIX, ANY_VECTOR, ANY_VECTOR, VECTOR, "float64[:, :]")
def fill_design(X: Array, y: Array, weights: Array, anchor: Array, Z: Array) -> None:
    """Set each row of Z to ``sqrt(weight) * ((x, y) - anchor, 1)``."""
    n, d = X.shape
    for i in range(n):
        Z[i, d + 1] = root = np.sqrt(weights[i]) if len(weights) else 1.0
        Z[i, d] = root * (y[i] - anchor[d])
    if Z.strides[0] < Z.strides[1]:
        for j in range(d):
            for i in range(n):
                Z[i, j] = Z[i, d + 1] * (X[i, j] - anchor[j])
    else:
        for i in range(n):
            root = Z[i, d + 1]
            for j in range(d):
                Z[i, j] = root * (X[i, j] - anchor[j])


@compiled(MATRIX, fastmath=ANY_ORDER)
def inner_products(rows: Array) -> Array:
    """Return ``rows @ rows.T``. For a few long rows this is quicker than BLAS."""
    count, length = rows.shape
    products = np.zeros((count, count))
    for start in range(0, length, _RUN):
        run = range(np.uint64(start), np.uint64(min(start + _RUN, length)))
        for j in range(count):
            for k in range(j + 1):
                total = 0.0
                for i in run:
                    total += rows[j, i] * rows[k, i]
                products[j, k] = products[k, j] = products[j, k] + total
    return products


@compiled(
    *(MATRIX, "boolean", "intp", ANY_VECTOR, ANY_VECTOR, MATRIX_OUT, MATRIX_OUT),
    calls=[two_sum, add_row_products, add_scaled_rows],
)
def add_pull(
    stored: Array,
    transposed: bool,
    first: int,
    y: Array,
    weights: Array,
    theta: Array,
    pull: Array,
) -> float:
    """Add ``sum weight r (x, 1)`` to `pull`, and return ``sum weight r^2``.

    Here ``r = y - w.x - b``, over the rows of X from `first` on. `stored` is X, or X.T
    if `transposed`. `theta` and `pull` are pairs, with a row for each part.
    """
    d = theta.shape[1] - 1
    run = min(len(y), _RUN if transposed else _RUN // 4)
    copied = d <= _SHORT_ROW and not transposed
    copy, ones = np.empty((d * copied, run)), np.ones((1, run))
    loss, excess = 0.0, np.empty((2, run))
    w, w_low = theta[0, :d], theta[1, :d]
    for start in range(0, len(y), run):
        count = min(run, len(y) - start)
        block, column = stored, first + start
        if not transposed:
            block, column = stored[column : column + count], 0
        if copied:
            for j in range(d):
                for i in range(count):
                    copy[j, i] = block[i, j]
            block = copy
        high, low = excess[0, :count], excess[1, :count]
        for i in range(count):
            high[i], error = two_sum(theta[0, d], -y[start + i])
            low[i] = error + theta[1, d]
        if transposed or copied:
            add_scaled_rows(block, column, w, w_low, high, low)
        else:
            add_row_products(block, column, w, w_low, high, low)
        for i in range(count):
            weight, r = weights[start + i] if len(weights) else 1.0, -high[i]
            high[i] = weight * r
            low[i] = fma(weight, r, -high[i]) - weight * low[i]
            loss += high[i] * r
        if transposed or copied:
            add_row_products(block, column, high, low, pull[0, :d], pull[1, :d])
        else:
            add_scaled_rows(block, column, high, low, pull[0, :d], pull[1, :d])
        add_row_products(ones, 0, high, low, pull[0, d:], pull[1, d:])
    return loss
