"""Shrink the folds of a tall table, so that cross-validation reads the data once.

The squared loss of a set of rows depends only on their total weight, their mean m and
their covariance. If ``R^T R`` is that covariance, and R has k rows, then the k + 1
rows of ``m + sqrt(k + 1) Q R`` can stand in for the set. Q is any matrix whose k
columns are orthonormal and each sum to zero.
"""

import numpy as np

from linmodlib._types import Array, Indices
from linmodlib.solvers.lasso.compression import compact_problem

# The training rows, listed or marked, and the test rows.
Fold = tuple[np.ndarray, Indices]
Folds = list[Fold]

_LEAST_SAVING = 3  # a fold's rows over those that stand in for them
_WORTH_CONDENSING = 2**16
_SMALL_OFFSET = 4  # times the range of a column


def marked(rows: np.ndarray, n: int) -> np.ndarray:
    """Return a mask, at an eighth of the memory, unless some rows repeat."""
    if rows.dtype == bool or not len(rows):
        return rows
    mask = np.zeros(n, dtype=bool)
    mask[rows] = True
    return mask if np.count_nonzero(mask) == len(rows) else rows


def consecutive_folds(n: int, count: int) -> Folds:
    """Return the folds of scikit-learn's `KFold`, in a third of its memory."""
    tests = np.array_split(np.arange(n), count)
    return [(~marked(test, n), test) for test in tests]


def condense(
    X: Array, y: Array, weights: Array, folds: Folds, fit_intercept: bool
) -> tuple[Array, Array, Array, Folds]:
    """Return X, y, weights and folds that give every lam the same fold errors.

    They are those given, unless the folds are long and deal the rows out among them.
    """
    size = X.shape[1] + 2
    long = all(len(test) > _LEAST_SAVING * size for _, test in folds)
    if X.size < _WORTH_CONDENSING or not long or not _is_partition(folds, len(y)):
        return X, y, weights, folds
    # The intercept absorbs a shift, without which a large mean would round R away.
    heaviest = weights.argmax()
    x_shift, y_shift = X[heaviest] * fit_intercept, y[heaviest] * fit_intercept
    spread = np.ptp(X[:: 1 + len(X) // 32], axis=0) * (weights.min() == weights.max())
    shifted = (np.abs(x_shift) > _SMALL_OFFSET * spread).any()

    def stand_ins(test: Indices) -> Array:
        if not shifted and (np.diff(test) == 1).all():
            rows = X[test[0] : test[-1] + 1]
        else:
            rows = X[test]
            rows -= x_shift * shifted
        return _stand_ins(rows, y[test] - y_shift, weights[test])

    table = np.vstack([stand_ins(test) for _, test in folds])
    owner = np.repeat(np.arange(len(folds)), size)
    shares = np.array([weights[test].sum() / size for _, test in folds])
    folds = [
        (np.flatnonzero(owner != k), np.flatnonzero(owner == k))
        for k in range(len(folds))
    ]
    return table[:, :-1], table[:, -1], shares[owner], folds


def _stand_ins(X: Array, y: Array, weights: Array) -> Array:
    """Return d + 2 equally weighted rows with the mean and covariance of [X y]."""
    small = compact_problem(X, y, weights, fit_intercept=True)
    size = len(small.y) + 1
    R = np.column_stack([small.X, small.y]) * np.sqrt(size / small.n)
    # Q is a reflection that swaps the last axis with (1, ..., 1), less its last column.
    last = R.sum(axis=0) / np.sqrt(size)
    spread = np.vstack([R - last / (np.sqrt(size) - 1), last])
    return np.append(small.x_mean, small.y_mean) + spread


def _is_partition(folds: Folds, n: int) -> bool:
    """Say whether each row is tested once, and trained on once in every other fold."""
    tested = np.zeros(n, dtype=bool)
    for train, test in folds:
        mask = marked(train, n)
        if mask.dtype != bool or mask.sum() + len(test) != n or mask[test].any():
            return False
        tested[test] = True
    return bool(tested.all()) and sum(len(test) for _, test in folds) == n
