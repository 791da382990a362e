"""The lasso and the elastic net, for one lam or a path of them. Minimise::

    mean (y - w.x - b)^2 + lam (l1_ratio ||w||_1 + (1 - l1_ratio) ||w||^2)

`descent` solves for one lam, and `homotopy` follows the lasso's path through many.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from linmodlib._inputs import as_matrix, as_vector, check_count, check_number
from linmodlib._progress import progress
from linmodlib._threads import threads_for
from linmodlib._types import Array
from linmodlib.certificate import DEFAULT_TOL, Certificate
from linmodlib.solvers.lasso.compression import compact_problem, from_moments
from linmodlib.solvers.lasso.descent import Descent
from linmodlib.solvers.lasso.homotopy import Stretch, homotopy, start_on_path
from linmodlib.solvers.lasso.intercept import Intercepts
from linmodlib.solvers.lasso.long_rows import threads_on
from linmodlib.solvers.lasso.problem import LassoFit, LassoProblem
from linmodlib.solvers.lasso.working_set import FEW_COLUMNS, WorkingSet
from linmodlib.solvers.least_squares.fit import least_squares
from linmodlib.solvers.ridge_path import check_lams

DEFAULT_MAX_ITER = 10_000
_SLIM = 256  # columns whose whole Gram matrix is worth having for a path
_LONG = 4096  # rows, which are worth reducing before a single fit


@dataclass(frozen=True)
class LassoPath:
    """The solutions for m values of lam.

    Attributes
    ----------
    lams : array of shape (m,)
    coefs : array of shape (m, d)
    intercepts : array of shape (m,)
    certificates : list of m Certificate
    """

    lams: Array
    coefs: Array
    intercepts: Array
    certificates: list[Certificate]


def solve(
    X: Array,
    y: Array,
    lam: float,
    *,
    l1_ratio: float = 1.0,
    weights: Array | None = None,
    fit_intercept: bool = True,
    start: Array | None = None,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
    column_names: Sequence[Any] | None = None,
) -> LassoFit:
    """Fit the lasso or the elastic net, and return `w`, `b` and `certificate`.

    The parameters are those of
    :func:`~linmodlib.solvers.coordinate_descent.coordinate_descent`, but `max_iter`
    counts rounds and active-set steps. NaN and infinity in X are refused, with the
    column's name if names are given.
    """
    lam = check_number("lam", lam)
    l1_ratio = _check_settings(l1_ratio, tol, max_iter)
    if lam * l1_ratio == 0:
        return without_l1(X, y, lam, weights, fit_intercept, column_names)
    X, y = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=np.float64)
    long = X.ndim == 2 and len(X) >= _LONG and X.shape[1] <= FEW_COLUMNS
    problem = from_moments(X, y, weights, fit_intercept) if long else None
    if problem is None:
        with threads_on(X):
            problem = LassoProblem.of(X, y, weights, fit_intercept, column_names)
    with threads_on(problem.stored):
        columns = WorkingSet(problem)
        if start is None and l1_ratio == 1:
            start = start_on_path(columns, lam, max_iter)
        descent = Descent(columns, l1_ratio, tol, max_iter)
        del columns  # the descent may replace it, to free its memory
        if start is not None:
            descent.start_at(start)
        fit = descent.fit(lam)
    intercepts = Intercepts(X, y, weights, problem, tol)
    if intercepts.in_doubt(fit.w, fit.certificate.objective):
        return LassoFit(fit.w, *intercepts.settled(fit.w, fit.b, fit.certificate))
    return fit


def lasso_path(
    X: Array,
    y: Array,
    lams: int | Array = 100,
    *,
    l1_ratio: float = 1.0,
    weights: Array | None = None,
    fit_intercept: bool = True,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
) -> LassoPath:
    """Fit every lam, from the largest down, each starting from the last solution.

    The lasso's solutions are read off the straight pieces of its path, unless it has
    many kinks between one lam and the next.

    `lams` is the values, whose order the result keeps, or how many to take from
    `lam_grid`. The other parameters are those of `solve`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.array([[1.0, 1.0], [1.0, -1.0], [-1.0, 1.0], [-1.0, -1.0]])
    >>> lasso_path(X, X @ [3.0, 1.0], lams=[6.0, 4.0, 1.0]).coefs.round(6)
    array([[0. , 0. ],
           [1. , 0. ],
           [2.5, 0.5]])
    """
    l1_ratio = _check_settings(l1_ratio, tol, max_iter)
    X = as_matrix(X, check_finite=False)
    y = as_vector(y, "y", len(X))
    problem = compact_problem(X, y, weights, fit_intercept)
    grid = check_lams(lams) if np.ndim(lams) else lam_grid(problem, lams, l1_ratio)
    negated, places = np.unique(-grid, return_inverse=True)
    dense = partial(without_l1, X, y, weights=weights, fit_intercept=fit_intercept)
    with threads_for(problem.rows.size):
        found = list(stretches(problem, -negated, l1_ratio, dense, tol, max_iter))
    coefs = np.vstack([stretch.coefs for stretch in found])
    b = np.concatenate([stretch.intercepts for stretch in found])
    certificates = [each for stretch in found for each in stretch.certificates]
    del found
    intercepts = Intercepts(X, y, weights, problem, tol)
    objectives = np.array([each.objective for each in certificates])
    with threads_for(problem.rows.size):
        doubtful = intercepts.in_doubt(coefs, objectives) & (negated * l1_ratio < 0)
    for k in doubtful.nonzero()[0]:
        b[k], certificates[k] = intercepts.settled(coefs[k], b[k], certificates[k])
    return LassoPath(
        grid, coefs[places], b[places], [certificates[k] for k in places.tolist()]
    )


def stretches(
    problem: LassoProblem,
    lams: Array,
    l1_ratio: float,
    dense: Callable[[float], LassoFit],
    tol: float,
    max_iter: int,
) -> Iterator[Stretch]:
    """Yield the solutions for decreasing `lams`. `dense` fits those with no L1 term."""
    _check_settings(l1_ratio, tol, max_iter)
    sparse, done = lams[lams * l1_ratio > 0], 0
    columns = WorkingSet(problem, _SLIM)
    if l1_ratio == 1:
        for last in homotopy(columns, sparse, tol, max_iter):
            done += len(last.coefs)
            yield last
    if done < len(sparse):
        descent = Descent(columns, l1_ratio, tol, max_iter)
        if done:
            descent.start_at(last.coefs[-1], sparse[done - 1])
        rest = progress(sparse[done:].tolist(), "Lasso path")
        yield from (_as_stretch(descent.fit(lam)) for lam in rest)
    yield from (_as_stretch(dense(lam)) for lam in lams[len(sparse) :].tolist())


def _as_stretch(fit: LassoFit) -> Stretch:
    return Stretch(fit.w[None], np.array([fit.b]), [fit.certificate])


def lam_max(
    X: Array,
    y: Array,
    *,
    l1_ratio: float = 1.0,
    weights: Array | None = None,
    fit_intercept: bool = True,
) -> float:
    """Return the smallest lam that gives w = 0.

    On centred data it is ``2 max_j |mean(x_j y)| / l1_ratio``.
    """
    l1_ratio = check_number("l1_ratio", l1_ratio, maximum=1.0, strict=True)
    return LassoProblem.of(X, y, weights, fit_intercept).lam_max(l1_ratio)


def duality_gap(
    X: Array,
    y: Array,
    w: Array,
    lam: float,
    *,
    l1_ratio: float = 1.0,
    weights: Array | None = None,
    fit_intercept: bool = True,
) -> float:
    """Bound how far the objective of any w, with its best b, is above the minimum."""
    problem, w = LassoProblem.of(X, y, weights, fit_intercept), np.asarray(w, float)
    residuals, penalty = problem.residuals(w), problem.penalty(lam, l1_ratio)
    return problem.certify(penalty, w, residuals, problem.correlate(residuals), 0).gap


def lam_grid(problem: LassoProblem, count: Any, l1_ratio: float = 1.0) -> Array:
    """Return `count` values, even in log lam, from `lam_max` down to 1/1000 of it."""
    count = check_count("lams, unless it is a list of values,", count)
    check_number("l1_ratio, unless lams is a list of values,", l1_ratio, strict=True)
    # If no column is correlated with y, every lam gives w = 0.
    return (problem.lam_max(l1_ratio) or 1.0) * np.logspace(0, -3, count)


def _check_settings(l1_ratio: float, tol: float, max_iter: int) -> float:
    """Refuse bad settings, and return `l1_ratio` as a float."""
    check_number("tol", tol)
    check_count("max_iter", max_iter)
    return check_number("l1_ratio", l1_ratio, maximum=1.0)


def without_l1(
    X: Array,
    y: Array,
    lam: float,
    weights: Array | None,
    fit_intercept: bool,
    column_names: Sequence[Any] | None = None,
) -> LassoFit:
    """Fit ridge regression, or least squares if lam is zero."""
    fit = least_squares(
        X, y, lam, weights, fit_intercept=fit_intercept, column_names=column_names
    )
    return LassoFit(fit.w, fit.b, fit.certificate)
