"""Pick rows and columns of a matrix, several times quicker than NumPy's indexing."""

import numpy as np

from linmodlib._compiled import ANY_MATRIX, MATRIX_OUT, compiled
from linmodlib._types import Array, Indices


def submatrix(
    A: Array, rows: Indices, columns: Indices, out: Array | None = None
) -> Array:
    """Return ``A[rows][:, columns]``. The indices must be in range, from 0.

    If they increase, `out` may be the start of A's own memory.
    """
    picked = np.empty((len(rows), len(columns))) if out is None else out
    _fill(A, rows, columns, picked)
    return picked


@compiled(ANY_MATRIX, "intp[::1]", "intp[::1]", MATRIX_OUT)
def _fill(A: Array, rows: Indices, columns: Indices, picked: Array) -> None:
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for j in range(len(columns)):
            picked[i, j] = A[row, np.uint64(columns[j])]
