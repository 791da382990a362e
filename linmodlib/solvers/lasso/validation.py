"""The errors of a lasso path on held-out rows, without holding the path."""

from typing import Any

import numpy as np

from linmodlib._submatrix import submatrix
from linmodlib._threads import threads_for
from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.lasso.compression import compact_problem
from linmodlib.solvers.lasso.fit import stretches, without_l1
from linmodlib.solvers.lasso.folds import Fold
from linmodlib.solvers.lasso.homotopy import Stretch
from linmodlib.solvers.lasso.problem import LassoFit, LassoProblem
from linmodlib.solvers.least_squares.gram import SLIM

_NEARLY_SQUARE = 4  # up to this ratio of sides, the Gram matrix rivals the data


def held_out_errors(
    X: Array,
    y: Array,
    weights: Array,
    lams: Array,
    fold: Fold,
    *,
    fit_intercept: bool,
    **settings: Any,
) -> tuple[Array, bool]:
    """Return each lam's error on the test rows, and whether all fits converged.

    The settings are `tol` and `max_iter`.
    """
    train, test = fold
    negated, places = np.unique(-lams, return_inverse=True)
    problem = _problem(X, y, weights, train, fit_intercept)

    def dense(lam: float) -> LassoFit:
        return without_l1(X[train], y[train], lam, weights[train], fit_intercept)

    errors, converged = [], True
    with threads_for(problem.rows.size):
        for stretch in stretches(problem, -negated, 1.0, dense, **settings):
            errors.append(_summed_errors(X, y, weights, test, stretch))
            converged &= all(each.converged for each in stretch.certificates)
    return np.concatenate(errors)[places] / weights[test].sum(), converged


def _summed_errors(
    X: Array, y: Array, weights: Array, test: Indices, stretch: Stretch
) -> Array:
    used = np.flatnonzero(stretch.coefs.any(axis=0))
    total, coefs = np.zeros(len(stretch.coefs)), stretch.coefs[:, used]
    for block in row_blocks(len(test), max(coefs.shape)):
        rows = test[block]
        misses = submatrix(X, rows, used) @ coefs.T
        misses += stretch.intercepts
        misses -= y[rows, None]
        total += weights[rows] @ np.square(misses, out=misses)
    return total


def _problem(
    X: Array, y: Array, weights: Array, train: np.ndarray, fit_intercept: bool
) -> LassoProblem:
    """Return the training rows' problem. If X is nearly square, they are not copied."""
    short, long = sorted(X.shape)
    if short <= SLIM or long > _NEARLY_SQUARE * short:
        own = X[train], y[train], weights[train]
        return compact_problem(*own, fit_intercept, overwrite=True)
    repeats = np.bincount(np.arange(len(y))[train], minlength=len(y))
    return LassoProblem.in_place_of(X, y, weights * repeats, fit_intercept)
