"""Least squares and ridge, to the last digit that float64 can hold::

    minimise over w and b:   mean (y - w.x - b)^2 + lam ||w||^2

Factorise the normal equations by Cholesky where that is safe, and by QR where it is
not; then refine the solution. Where it is not unique, take the shortest w. Large,
well-conditioned ridge problems go to methods in float32 instead.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg.blas import idamax

from linmodlib._inputs import require_rows
from linmodlib._types import Array
from linmodlib.certificate import DEFAULT_TOL, Certificate, certify
from linmodlib.solvers.doubled import power_of_two_above
from linmodlib.solvers.least_squares.column_factor import column_factor
from linmodlib.solvers.least_squares.factorisations import qr_factor
from linmodlib.solvers.least_squares.iterative import solve_iteratively
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.refinement import Refined, refine
from linmodlib.solvers.least_squares.row_factor import row_factor
from linmodlib.solvers.least_squares.spectral_solvers import (
    SpectralRows,
    reused_factor,
    spectral_factor,
)
from linmodlib.solvers.least_squares.spectrum import Spectrum
from linmodlib.solvers.least_squares.wide import refine_wide


@dataclass(frozen=True)
class LeastSquaresSolution:
    """The answer of :func:`least_squares`.

    Attributes
    ----------
    w : array of shape (d,)
    b : float
    certificate : Certificate
    rank : int
        At lam = 0, the number of independent columns, after centring.
    method : str
        The factorisation: "cholesky", "pivoted cholesky", "qr" or "svd", followed by
        "of the rows" if it was that of the n x n system. Or "conjugate gradients",
        or "float32 cholesky".
    """

    w: Array
    b: float
    certificate: Certificate
    rank: int
    method: str


def least_squares(
    X: Array,
    y: Array,
    lam: float = 0.0,
    weights: Array | None = None,
    *,
    fit_intercept: bool = True,
    tol: float | None = None,
    column_names: Sequence[Any] | None = None,
    svd: Spectrum | None = None,
) -> LeastSquaresSolution:
    """Solve the problem above.

    Parameters
    ----------
    X : array of shape (n, d)
        NaN and infinity are refused, with the column's name if names are given.
    y : array of shape (n,)
    lam : float
    weights : array of shape (n,), optional
        Positive weights, on any scale.
    tol : float, optional
        A relative gap at which a large fit may stop, short of every digit.
    svd : Spectrum, optional
        That of the same X, y and weights, which can save a factorisation.

    Examples
    --------
    >>> import numpy as np
    >>> fit = least_squares(np.array([[0.0], [1.0], [2.0]]), np.array([1.0, 3.0, 5.0]))
    >>> fit.w, fit.b, fit.method
    (array([2.]), 1.0, 'cholesky')
    """
    y = np.asarray(y, dtype=np.float64)
    require_rows(X, y, None)
    # Powers of two change no digit, and keep the squares within range.
    unit = float(power_of_two_above(y[idamax(y)]))
    y, unit = (y, 1.0) if 1e-9 < unit < 1e9 else (y / unit, unit)
    if svd is not None and unit != 1:
        svd = replace(svd, z=svd.z / unit)
    if weights is not None:
        weights = np.divide(weights, power_of_two_above(weights.max()), dtype=float)
    if not (X.flags.forc and X.flags.aligned and X.dtype == np.float64):
        X = X.astype(np.float64)
    problem = Problem(X, y, weights, lam, fit_intercept, column_names)
    found = (
        (svd and _solve_from_spectrum(problem, svd))
        or solve_iteratively(problem, tol)
        or _solve_by_factorising(problem)
    )
    certificate = certify(
        objective=found.objective * unit * unit,
        gap=found.gap * unit * unit,
        baseline=found.baseline * unit * unit,
        n_iter=found.n_steps,
        tol=DEFAULT_TOL if tol is None else tol,
    )
    theta = found.theta * unit
    return LeastSquaresSolution(
        theta[:-1], float(theta[-1]), certificate, found.rank, found.method
    )


def _solve_from_spectrum(problem: Problem, svd: Spectrum) -> Refined | None:
    with problem.threads():
        if solver := SpectralRows.of(problem, svd):
            return refine_wide(problem, solver)
        factor = reused_factor(problem, svd)
        return refine(problem, factor) if factor else None


def _solve_by_factorising(problem: Problem) -> Refined:
    with problem.threads():
        if not problem.is_wide:
            return refine(problem, column_factor(problem) or qr_factor(problem))
        if factor := row_factor(problem):
            return refine_wide(problem, factor)
        return refine(problem, spectral_factor(problem) or qr_factor(problem))
