"""The lasso, the elastic net, and the lasso with lam chosen by cross-validation."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from linmodlib._inputs import as_column
from linmodlib._threads import in_parallel, one_blas_thread
from linmodlib._types import Array
from linmodlib.certificate import DEFAULT_TOL
from linmodlib.models._base import LinearRegressor, TrainingSet
from linmodlib.solvers.lasso.fit import DEFAULT_MAX_ITER, lam_grid, solve
from linmodlib.solvers.lasso.folds import (
    Folds,
    condense,
    consecutive_folds,
    marked,
)
from linmodlib.solvers.lasso.problem import LassoProblem
from linmodlib.solvers.lasso.validation import held_out_errors
from linmodlib.solvers.ridge_path import check_lams

_ADVICE = (
    "Raise max_iter or lam, centre a column or y that lies far from zero, or drop "
    "columns that nearly repeat others."
)
_DEFAULT_FOLDS = 5
_THREADED_SIZES = 2**16, 2**20


class _SparseRegressor(LinearRegressor):
    """A regressor whose penalty includes ||w||_1."""

    fit_intercept: bool
    tol: float
    max_iter: int

    def _settings(self) -> dict[str, Any]:
        return {
            "fit_intercept": self.fit_intercept,
            "tol": self.tol,
            "max_iter": self.max_iter,
        }


class ElasticNet(_SparseRegressor):
    """Least squares with both the lasso's penalty and ridge's. Minimise::

        mean (y - w.x - b)^2 + lam (l1_ratio ||w||_1 + (1 - l1_ratio) ||w||^2)

    Like the lasso it sets coefficients to zero. Unlike the lasso it shares weight
    among correlated features, and its solution is always unique.

    Parameters
    ----------
    lam : float, default 0.01
        The strength of the penalty. 0 gives least squares.
    l1_ratio : float, default 0.5
        From 0, which is ridge, to 1, which is the lasso.
    fit_intercept, tol, max_iter
        As in :class:`Lasso`.

    Attributes
    ----------
    coef_ : array of shape (d,)
    intercept_ : float
    certificate_ : Certificate
        Its `gap` is a duality gap.

    Examples
    --------
    Two copies of a feature get the same coefficient:

    >>> X = [[-1, -1], [1, 1]]
    >>> ElasticNet(lam=1.0).fit(X, [-4, 4]).coef_.round(6)
    array([1.5, 1.5])
    """

    def __init__(
        self,
        lam: float = 0.01,
        l1_ratio: float = 0.5,
        *,
        fit_intercept: bool = True,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
    ) -> None:
        self.lam = lam
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,), and return the model."""
        data = self._training_set(X, y, sample_weight, check_finite=False)
        settings = self._settings()
        settings.update(l1_ratio=self.l1_ratio, column_names=self._columns)
        weights = None if sample_weight is None else data.weights
        fit = solve(data.X, data.y, self.lam, weights=weights, **settings)
        self.coef_, self.intercept_ = fit.w, fit.b
        self._keep_certificate(fit.certificate, _ADVICE)
        return self


class Lasso(ElasticNet):
    """Least squares with a penalty that sets coefficients to exactly zero. Minimise::

        mean (y - w.x - b)^2 + lam ||w||_1

    The penalty treats all columns alike, so standardise those in different units.
    scikit-learn's ``alpha`` is ``lam / 2``.

    Parameters
    ----------
    lam : float, default 0.01
        The strength of the penalty, in units of x times y. 0 gives least squares, and
        :func:`~linmodlib.solvers.lasso.fit.lam_max` or more gives w = 0.
    fit_intercept : bool, default True
        If false, b = 0.
    tol : float, default 1e-6
        The largest duality gap to accept, as a share of the objective.
    max_iter : int, default 10000
        The most rounds on a working set and active-set steps, in all.

    Attributes
    ----------
    coef_ : array of shape (d,)
        If columns repeat, this is one of many optima, all with the same fit.
    intercept_ : float
    certificate_ : Certificate
        Its `gap` is a duality gap: no w and b have an objective lower by more.

    Examples
    --------
    >>> X = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> model = Lasso(lam=1.0).fit(X, [13.25, 12.75, 7.25, 6.75])
    >>> model.coef_.round(6), round(model.intercept_, 6)
    (array([2.5, 0. ]), 10.0)
    """

    l1_ratio = 1.0

    def __init__(
        self,
        lam: float = 0.01,
        *,
        fit_intercept: bool = True,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
    ) -> None:
        self.lam = lam
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter


class LassoCV(_SparseRegressor):
    """The :class:`Lasso`, with the lam of least cross-validated squared error.

    Parameters
    ----------
    lams : int or array of shape (m,), default 100
        The values to try, or how many: evenly spaced in log lam, from the smallest
        lam that gives w = 0 down to a thousandth of it.
    cv : int, splitter or iterable, default 5
        A number of folds of consecutive rows (of whole groups, if `fit` is given
        `groups`), a scikit-learn splitter, or pairs of training and test rows.
    fit_intercept, tol, max_iter
        As in :class:`Lasso`.

    Attributes
    ----------
    lam_ : float
        The choice. A tie goes to the larger lam.
    lams_ : array of shape (m,)
    cv_errors_ : array of shape (m,)
        The mean squared error over all held-out rows, which `lam_` minimises.
    fold_errors_ : array of shape (m, folds)
        The mean squared error on each fold.
    coef_ : array of shape (d,)
    intercept_ : float
        The fit to all the rows at `lam_`.
    certificate_ : Certificate
        That fit's, with a duality gap. It is `converged` only if every fit to a
        fold converged too.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(60, 20))
    >>> y = 3 * X[:, 0] - 2 * X[:, 1] + 0.1 * rng.normal(size=60)
    >>> LassoCV().fit(X, y).coef_[:2].round(1)
    array([ 3., -2.])
    """

    def __init__(
        self,
        lams: Any = 100,
        cv: Any = _DEFAULT_FOLDS,
        *,
        fit_intercept: bool = True,
        tol: float = DEFAULT_TOL,
        max_iter: int = DEFAULT_MAX_ITER,
    ) -> None:
        self.lams = lams
        self.cv = cv
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Choose lam and refit. Rows that share a label in `groups` stay together."""
        with one_blas_thread():  # once woken, BLAS's threads would hinder the fit's
            data = self._training_set(X, y, sample_weight)
        folds = _folds(self.cv, data, groups, n_given=len(np.asarray(y)))
        lams = self._candidates(data)
        X, y, weights = data.X, data.y, data.weights
        if lams.all():  # at lam = 0, rounding in the stand-ins could pass for a rank
            X, y, weights, folds = condense(
                X, y, weights, folds, bool(self.fit_intercept)
            )
        # Each thread holds copies of its fold, and very small folds only queue.
        threaded = _THREADED_SIZES[0] < X.size < _THREADED_SIZES[1]
        validate = partial(held_out_errors, X, y, weights, lams, **self._settings())
        results = in_parallel(validate, folds, "Folds", threaded=threaded)
        errors, converged = zip(*results, strict=True)
        shares = [weights[test].sum() for _, test in folds]
        self.lams_, self.fold_errors_ = lams, np.column_stack(errors)
        self.cv_errors_ = np.average(self.fold_errors_, axis=1, weights=shares)
        self.lam_ = float(lams[self.cv_errors_ == self.cv_errors_.min()].max())
        settings = self._settings()
        fit = solve(X, y, self.lam_, weights=weights, **settings)
        if X is not data.X:  # finish and certify on the rows themselves
            settings.update(weights=data.weights, start=fit.w)
            with one_blas_thread():
                fit = solve(data.X, data.y, self.lam_, **settings)
        self.coef_, self.intercept_ = fit.w, fit.b
        if all(converged):
            self._keep_certificate(fit.certificate, _ADVICE)
        else:
            self._keep_certificate(
                replace(fit.certificate, converged=False),
                f"Some fits to the folds fell short, so lam_ may be wrong. {_ADVICE}",
            )
        return self

    def _candidates(self, data: TrainingSet) -> Array:
        if np.ndim(self.lams):
            return check_lams(self.lams)
        problem = LassoProblem.of(data.X, data.y, data.weights, self.fit_intercept)
        return lam_grid(problem, self.lams)


def _folds(cv: Any, data: TrainingSet, groups: Any, n_given: int) -> Folds:
    """Return the training and test rows of each fold, as positions in `data`."""
    is_count = cv is None or isinstance(cv, int | np.integer)
    count = _DEFAULT_FOLDS if cv is None else cv
    if is_count and groups is None and 2 <= count <= len(data.y):
        return consecutive_folds(len(data.y), int(count))
    # This import takes longer than most fits.
    from sklearn.model_selection import GroupKFold, check_cv

    if groups is not None:
        groups = as_column(np.asarray(groups), "groups", n_given)[data.rows]
    splitter = check_cv(cv)
    if is_count and groups is not None:
        splitter = GroupKFold(splitter.get_n_splits())
    if is_count or (hasattr(cv, "split") and not hasattr(cv, "test_fold")):
        splits = splitter.split(data.X, data.y, groups)
    else:
        # Fixed splits count the caller's rows, which include those of weight zero.
        position = np.full(n_given, -1)
        position[data.rows] = np.arange(len(data.rows))
        moved = ((position[train], position[test]) for train, test in splitter.split())
        splits = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    n = len(data.y)
    every = np.arange(n)  # indexing it turns masks and any integers into positions
    folds = [
        (marked(np.asarray(train), n), every[test])
        for train, test in splits
        if len(test)
    ]
    folds = [(train, test) for train, test in folds if len(test)]
    sizes = [train.sum() if train.dtype == bool else len(train) for train, _ in folds]
    if not folds or not all(sizes):
        raise ValueError(
            "cv must give splits with training and test rows of positive weight. "
            "A generator of splits is used up by one fit: pass a list."
        )
    return folds
