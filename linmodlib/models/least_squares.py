"""Ordinary least squares."""

from typing import Any, Self

from linmodlib._inputs import check_choice
from linmodlib._types import Array
from linmodlib.models._base import LinearRegressor
from linmodlib.solvers.least_squares.fit import LeastSquaresSolution, least_squares
from linmodlib.solvers.least_squares.problem import positive_rows

ROUNDING_ADVICE = (
    "The terms of w.x + b cancel so nearly that float64 cannot hold a better answer. "
    "Subtract large offsets from X and y, or drop nearly collinear columns."
)


class SquaredLossRegressor(LinearRegressor):
    """A regressor that :func:`least_squares` fits."""

    fit_intercept: bool

    def _rows(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Array, Array, Array | None]:
        """Return the rows of positive weight. The solver checks that X is finite."""
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        self._require_target(y)
        # Weights may drop rows, after which an error could not name the right one.
        X = self._learn_columns(X, check_finite=sample_weight is not None)
        return positive_rows(X, y, sample_weight)

    def _solve(
        self, X: Array, y: Array, weights: Array | None, lam: float, **options: Any
    ) -> LeastSquaresSolution:
        """Set `coef_` and `intercept_`, and return the whole solution."""
        solution = least_squares(
            X,
            y,
            lam,
            weights,
            fit_intercept=bool(self.fit_intercept),
            column_names=self._columns,
            **options,
        )
        self.coef_, self.intercept_ = solution.w, solution.b
        return solution


class LinearRegression(SquaredLossRegressor):
    """Least squares: minimise the mean of ``(y - w.x - b)^2``.

    The coefficients are those of the exact solution, to about 15 digits, even for
    badly conditioned data. If the columns are dependent, to within rounding, the
    solution is not unique and the one with the shortest w is returned.

    Parameters
    ----------
    fit_intercept : bool, default True
        If False, b is 0.

    Attributes
    ----------
    coef_ : array of shape (d,)
    intercept_ : float
    rank_ : int
        The number of independent columns, after centring if there is an intercept.
    certificate_ : Certificate
        Its `gap` bounds the excess over the minimum, ``g.T @ inv(H) @ g / 2`` for
        gradient g and Hessian H. Its `n_iter` counts steps of refinement.

    See Also
    --------
    linmodlib.Inference : standard errors, intervals and leverage.

    Examples
    --------
    >>> from linmodlib import LinearRegression
    >>> model = LinearRegression().fit([[1, 1], [1, 2], [2, 2], [2, 3]], [6, 8, 9, 11])
    >>> model.coef_, model.intercept_
    (array([1., 2.]), 3.0)
    >>> model.predict([[3, 5]])
    array([16.])
    """

    def __init__(self, *, fit_intercept: bool = True) -> None:
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X of shape (n, d) and y of shape (n,), and return the model."""
        solution = self._solve(*self._rows(X, y, sample_weight), lam=0.0)
        self.rank_ = solution.rank
        self._keep_certificate(solution.certificate, ROUNDING_ADVICE)
        return self
