"""Factorise the n x n matrix A @ A.T + lam I, for A = sqrt(shares) * (X - mean)."""

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.design import Design, row_products
from linmodlib.solvers.least_squares.factorisations import (
    SAFE_CONTRACTION,
    SMALLEST_SQUARE,
    cholesky,
    column_norms,
    rounding_level,
    triangle,
)
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.triangle import Triangle


def row_factor(problem: Problem) -> RowFactor | None:
    """Return the factor, or None if the rows are too nearly dependent."""
    shift = _shift(problem)
    with np.errstate(invalid="ignore", over="ignore"):
        Z = _shifted(problem.X, shift)
        products = row_products(Z)
        finite = np.isfinite(products.trace() + shift @ shift)
    if not finite:
        problem.require_finite()
    if not finite or problem.shares @ products.diagonal() < SMALLEST_SQUARE:
        return None
    factor = RowFactor(problem, Z, shift)
    return factor if factor.factorise(products) else None


def _shifted(X: Array, shift: Array) -> Array | Design:
    return Design(X, shift, np.zeros_like(shift)).held(besides=2) if shift.any() else X


def _shift(problem: Problem) -> Array:
    """Return a row whose subtraction removes any offsets, or zeros if none is large."""
    X = problem.X
    if not problem.fit_intercept:
        return np.zeros(X.shape[1])
    if X.size > 2**15 and problem.weights is None:
        # Subtracting takes time, and a sample shows whether it is worth it.
        sample = X[:: 1 + len(X) // 32]
        if (np.abs(sample[0]) <= 4 * np.ptp(sample, axis=0)).all():
            return np.zeros(X.shape[1])
    return X[problem.heaviest]


class RowFactor:
    """A triangular factor of the matrix, with Z the data less the shift."""

    def __init__(self, problem: Problem, Z: Array | Design, shift: Array) -> None:
        self.problem, self.Z = problem, Z
        self.root = problem.root
        self.rest = (problem.shares @ Z) * problem.fit_intercept
        self.mean = shift + self.rest
        self.offset = float(np.linalg.norm(self.mean))

    def factorise(self, products: Array) -> bool:
        """Try Cholesky, then QR, and say whether either is accurate enough."""
        problem, (n, d), lam = self.problem, self.Z.shape, self.problem.lam
        squares = problem.shares * products.diagonal()
        # Centring leaves one direction empty. No step uses it, so fill it in.
        fill = squares.mean() * problem.fit_intercept
        if problem.fit_intercept:
            means = products @ problem.shares
            products -= means[:, None]
            products -= means - problem.shares @ means - fill
        products *= self.root[:, None]
        products *= self.root
        # Rounding errors are relative to the products before they were centred.
        diagonal = np.maximum(products.diagonal(), squares) + lam
        products.flat[:: n + 1] += lam
        R = cholesky(products, overwrite=True)
        if R is not None and self._accept(R, diagonal, "cholesky"):
            return True
        stack = np.empty((d + 1 + n, n), order="F")
        np.subtract(self.Z[:, :].T, self.rest[:, None], out=stack[:d])
        stack[d], stack[d + 1 :] = fill**0.5, lam**0.5 * np.eye(n)
        stack[: d + 1] *= self.root
        R = triangle(stack)
        if not (np.abs(R.diagonal()) > EPS * np.sqrt(diagonal)).all():
            return False
        return self._accept(R, diagonal, "qr")

    def _accept(self, R: Array, diagonal: Array, method: str) -> bool:
        self.R, self.method, lam = (
            Triangle(R),
            f"{method} of the rows",
            self.problem.lam,
        )
        if diagonal.sum() + EPS * self.offset**2 < 1e7 * lam:
            # A bound on the inverse's norm will do, and saves working the inverse out.
            least = max(lam, self.R.least_eigenvalue())
            variances = np.full(len(R), 1 / least)
        else:
            least, variances = lam, column_norms(self.R.invert().T) ** 2
        condition = np.sqrt(diagonal @ variances)
        self.sensitivity = np.sqrt(min(variances.sum(), 1 / least if least else np.inf))
        growth = condition**2 if method == "cholesky" else condition
        self.contraction = rounding_level(self.Z.shape[1]) * growth
        self.contraction += EPS * self.offset * np.sqrt(self.problem.shares @ variances)
        return self.contraction < SAFE_CONTRACTION

    def solve(self, target: Array, within: float) -> tuple[Array, float]:
        """Return the solution, whose only residual is rounding's."""
        return self.R.colour(self.R.whiten(target)), 0.0

    def combine(self, z: Array) -> Array:
        """Return z @ A, for z orthogonal to the roots of the shares."""
        return (self.root * z) @ self.Z
