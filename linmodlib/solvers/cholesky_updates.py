"""Keep a Cholesky factor current as columns join and leave, inside a compiled loop.

R is upper triangular, and ``R^T R`` is the Gram matrix of the columns listed in
`support`. A change costs about as much as one solve. R may have room to spare.
"""

import numpy as np

from linmodlib._types import Array, Indices

_DEPENDENT = 1e-11  # of its square, what is left of a column in the span of others


def forward(R: Array, x: Array) -> None:
    """Solve ``R^T z = x`` in place."""
    for i in range(len(x)):
        x[i] = z = x[i] / R[i, i]
        for k in range(np.uint64(i + 1), np.uint64(len(x))):
            x[k] -= z * R[i, k]


def backward(R: Array, x: Array) -> None:
    """Solve ``R z = x`` in place."""
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for k in range(np.uint64(i + 1), np.uint64(len(x))):
            total -= R[i, k] * x[k]
        x[i] = total / R[i, i]


def join(R: Array, support: Indices, products: Array, square: float) -> bool:
    """Add a column, given its `products` with all others, unless it is dependent."""
    size = len(support)
    column, rest = np.empty(size), square
    for i in range(size):
        column[i] = products[support[i]]
    forward(R, column)
    for i in range(size):
        R[i, size] = column[i]
        rest -= column[i] * column[i]
    R[size, size] = np.sqrt(max(rest, 0.0))
    return rest > _DEPENDENT * square


def leave(R: Array, support: Indices, place: int) -> None:
    """Remove a column, and rotate pairs of rows to restore the triangle."""
    last = len(support) - 1
    for i in range(last + 1):
        for k in range(np.uint64(max(place, i - 1)), np.uint64(last)):
            R[i, k] = R[i, k + np.uint64(1)]
    for i in range(place, last):
        support[i] = support[i + 1]
        length = np.hypot(R[i, i], R[i + 1, i])
        cos, sin = R[i, i] / length, R[i + 1, i] / length
        for k in range(np.uint64(i), np.uint64(last)):
            upper, lower = R[i, k], R[i + 1, k]
            R[i, k], R[i + 1, k] = cos * upper + sin * lower, cos * lower - sin * upper
