"""Ridge regression, and the choice of its lam by leave-one-out."""

from typing import Any, Self

import numpy as np

from linmodlib._inputs import check_number
from linmodlib._types import Array
from linmodlib.models.least_squares import ROUNDING_ADVICE, SquaredLossRegressor
from linmodlib.solvers.least_squares.leave_one_out import mean_errors
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.spectrum import Spectrum, spectrum
from linmodlib.solvers.ridge_path import check_lams


class Ridge(SquaredLossRegressor):
    """Ridge regression: minimise ``mean (y - w.x - b)^2 + lam ||w||^2``.

    The solution is as accurate as that of `LinearRegression`, however small lam is.
    The penalty depends on the columns' units, so standardise those that differ.

    Parameters
    ----------
    lam : float, default 0.01
        At least 0. scikit-learn's ``alpha`` is n * lam.
    fit_intercept : bool, default True
        If False, b is 0. The intercept is never penalised.
    tol : float, optional
        By default the fit finds every digit. Given a relative gap, such as 1e-6, a
        large fit may stop there, which can be several times quicker. The coefficients
        then have about half as many digits as the objective.

    Attributes
    ----------
    coef_ : array of shape (d,)
    intercept_ : float
    certificate_ : Certificate
        As for `LinearRegression`. A fit that stops at `tol` reports a duality gap and
        its steps of conjugate gradients.

    Examples
    --------
    >>> from linmodlib import Ridge
    >>> model = Ridge(lam=1).fit([[-1], [1]], [0, 4])
    >>> model.coef_, model.intercept_
    (array([1.]), 2.0)
    """

    def __init__(
        self, lam: float = 0.01, *, fit_intercept: bool = True, tol: float | None = None
    ) -> None:
        self.lam = lam
        self.fit_intercept = fit_intercept
        self.tol = tol

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,), and return the model."""
        lam = check_number("lam", self.lam)
        tol = None if self.tol is None else check_number("tol", self.tol)
        solution = self._solve(*self._rows(X, y, sample_weight), lam=lam, tol=tol)
        self._keep_certificate(solution.certificate, ROUNDING_ADVICE)
        return self


class RidgeCV(SquaredLossRegressor):
    """Ridge, with the lam whose leave-one-out error is least.

    The errors are those of refitting ``Ridge(lam)`` without each row in turn, found
    from one decomposition. A weight counts repeats, of which one is left out at a
    time; a row of weight below 1 is left out whole.

    Parameters
    ----------
    lams : sequence of floats, optional
        The candidates. By default, five to a decade across all the range in which
        lam changes the fit, whatever the columns' units.
    fit_intercept : bool, default True

    Attributes
    ----------
    lam_ : float
        The choice; of equally good ones, the largest.
    lams_, cv_errors_ : arrays of shape (m,)
        The candidates, and their mean squared leave-one-out errors.
    coef_, intercept_, certificate_
        Those of ``Ridge(lam_)`` on all the rows.

    Examples
    --------
    >>> from linmodlib import RidgeCV
    >>> model = RidgeCV([0.01, 0.1, 1]).fit([[0], [1], [2], [3]], [0, 2, 1, 4])
    >>> model.lam_, model.cv_errors_.round(2)
    (0.01, array([2.23, 2.34, 3.03]))
    """

    def __init__(self, lams: Any = None, *, fit_intercept: bool = True) -> None:
        self.lams = lams
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,), and return the model."""
        lams = None if self.lams is None else check_lams(self.lams)
        X, y, weights = self._rows(X, y, sample_weight)
        problem = Problem(X, y, weights, 0.0, bool(self.fit_intercept), self._columns)
        with problem.threads():
            svd = spectrum(problem)
            lams = _candidates(svd) if lams is None else lams
            errors = mean_errors(problem, svd, lams)
        lam = float(lams[errors <= errors.min() * (1 + 1e-12)].max())
        useful = svd if svd.A is not None or svd.spans_few_columns else None
        del svd, problem  # to make room for the fit
        solution = self._solve(X, y, weights, lam, svd=useful)
        self.lam_, self.lams_, self.cv_errors_ = lam, lams, errors
        self._keep_certificate(solution.certificate, ROUNDING_ADVICE)
        return self


def _candidates(svd: Spectrum) -> Array:
    """Cover the range outside which each direction is kept, or lost, to within 0.1%."""
    decades = 2 * np.log10(svd.s if len(svd.s) else [1.0])
    first, last = round(decades.min() - 3.5), round(decades.max() + 3.5)
    return 10.0 ** (np.arange(5 * first, 5 * min(last, 308) + 1) / 5)
