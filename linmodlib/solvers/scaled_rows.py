"""The rows whose Gram matrix is a weighted Hessian in (w, b)."""

import numpy as np

from linmodlib._compiled import compiled
from linmodlib._types import Array, Indices


@compiled()
def scaled_rows(X: Array, rows: Indices, factors: Array) -> Array:
    """Return those rows with a 1 appended, each times the root of its factor."""
    d = X.shape[1]
    Z = np.empty((len(rows), d + 1), X.dtype)
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        Z[i, d] = np.sqrt(factors[i])
        root = Z[i, d]
        for j in range(d):
            Z[i, j] = root * X[row, j]
    return Z
