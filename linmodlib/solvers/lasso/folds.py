"""Shrink the folds of a tall table, so that cross-validation reads the data once.

The squared loss of a set of rows depends only on their total weight, their mean m and
their covariance. If ``R^T R`` is that covariance, and R has k rows r_i, then the 2k
rows ``m + sqrt(k) r_i`` and ``m - sqrt(k) r_i`` can stand in for the set.
"""

import numpy as np

from linmodlib._types import Array, Indices
from linmodlib.solvers.lasso.compression import compact_problem

# The training rows, listed or marked, and the test rows.
Fold = tuple[np.ndarray, Indices]
Folds = list[Fold]

_LEAST_SAVING = 2  # a fold's rows over those that stand in for them
_WORTH_CONDENSING = 2**16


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
    size = 2 * (X.shape[1] + 1)
    long = all(len(test) > _LEAST_SAVING * size for _, test in folds)
    if X.size < _WORTH_CONDENSING or not long or not _is_partition(folds, len(y)):
        return X, y, weights, folds
    # The intercept absorbs a shift, without which a large mean would round R away.
    heaviest = weights.argmax()
    x_shift, y_shift = X[heaviest] * fit_intercept, y[heaviest] * fit_intercept

    def stand_ins(test: Indices) -> Array:
        rows = X[test]
        rows -= x_shift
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
    """Return 2 (d + 1) equally weighted rows with the mean and covariance of [X y]."""
    small = compact_problem(X, y, weights, fit_intercept=True)
    spread = np.column_stack([small.X, small.y]) * np.sqrt(len(small.y) / small.n)
    return np.append(small.x_mean, small.y_mean) + np.vstack([spread, -spread])


def _is_partition(folds: Folds, n: int) -> bool:
    """Say whether each row is tested once, and trained on once in every other fold."""
    tested = np.zeros(n, dtype=bool)
    for train, test in folds:
        mask = marked(train, n)
        if mask.dtype != bool or mask.sum() + len(test) != n or mask[test].any():
            return False
        tested[test] = True
    return bool(tested.all()) and sum(len(test) for _, test in folds) == n
