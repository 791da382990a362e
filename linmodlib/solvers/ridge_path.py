"""Ridge for many values of lam at once, from one singular value decomposition.

For centred data scaled as A = (X - mean) / sqrt(n) = U diag(s) V.T, and z = U.T @ y
with y centred and scaled alike, the minimiser of mean loss + lam ||w||^2 is::

    w = V @ (s / (s^2 + lam) * z)
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from linmodlib._inputs import check_number
from linmodlib._types import Array
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.spectrum import spectrum


@dataclass(frozen=True)
class RidgePath:
    """The ridge solution at each of m values of lam, in the order given.

    Attributes
    ----------
    lams, intercepts : arrays of shape (m,)
    coefs : array of shape (m, d)
    degrees_of_freedom : array of shape (m,)
        The sum of ``s^2 / (s^2 + lam)``. The intercept would add 1.
    """

    lams: Array
    coefs: Array
    intercepts: Array
    degrees_of_freedom: Array


def ridge_path(
    X: Any, y: Any, lams: Any, *, weights: Any = None, fit_intercept: bool = True
) -> RidgePath:
    """Solve ridge for X of shape (n, d), y of shape (n,), and each of `lams`.

    The solutions are not refined, so they have fewer exact digits than `Ridge`'s.

    Examples
    --------
    >>> path = ridge_path([[-1], [1]], [0, 4], lams=[0, 1, 3])
    >>> path.coefs.round(6).tolist(), path.degrees_of_freedom.round(6).tolist()
    ([[2.0], [1.0], [0.5]], [1.0, 0.5, 0.25])
    """
    problem = Problem.checked(X, y, 0.0, weights, fit_intercept)
    lams, svd = check_lams(lams), spectrum(problem)
    shrinkage = svd.s**2 / (svd.s**2 + lams[:, None])
    coefs = (shrinkage * svd.z / svd.s) @ svd.V.T
    intercepts = problem.target[1] - coefs @ svd.mean
    return RidgePath(lams, coefs, intercepts, shrinkage.sum(axis=1))


def degrees_of_freedom(
    X: Any, lam: Any, *, weights: Any = None, fit_intercept: bool = True
) -> Any:
    """Return the sum of ``s^2 / (s^2 + lam)``, for one lam or for each of several.

    It falls from the rank of the centred X towards 0. The intercept would add 1.

    Examples
    --------
    >>> round(degrees_of_freedom([[-1], [1]], lam=3), 6)
    0.25
    """
    path = ridge_path(
        X, np.zeros(len(X)), lam, weights=weights, fit_intercept=fit_intercept
    )
    freedom = path.degrees_of_freedom
    return freedom if np.ndim(lam) else float(freedom[0])


def check_lams(lams: Any) -> Array:
    """Return one or more values of lam as a vector."""
    values = np.atleast_1d(lams)
    if values.ndim != 1 or not len(values):
        raise ValueError(f"lams must be a list of one or more numbers; got {lams!r}.")
    # If the least and the greatest of some floats will do, so will the rest.
    suspects = np.sort(values)[[0, -1]] if values.dtype.kind == "f" else values
    for lam in suspects.tolist():
        check_number("Each of lams", lam)
    return values.astype(np.float64)
