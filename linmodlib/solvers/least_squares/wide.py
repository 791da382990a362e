"""Least squares and ridge with more features than samples, through n equations.

The solution is a combination of the rows, w = X.T @ (weights * t), and the residuals
are proportional to t. With ``penalty = lam * sum(weights)``, that leaves::

    X w + b + penalty * t = y,    sum(weights * t) = 0

At lam = 0 this is the interpolant of minimum norm. The equations are solved with a
factor of the n x n matrix of inner products, and refined in doubled precision.
"""

import math

import numpy as np
from scipy.linalg import lapack

from linmodlib._cholesky import cholesky_solve
from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.solvers.doubled import (
    EPS,
    Pair,
    add,
    multiply,
    residuals,
    times,
    two_product,
)
from linmodlib.solvers.least_squares.factorisations import (
    SAFE_CONTRACTION,
    SMALLEST_SQUARE,
    cholesky,
    column_norms,
    invert_triangle,
    rounding_level,
    triangle,
)
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.refinement import MOST_STEPS, Refined, has_stalled


def solve_wide(problem: Problem) -> Refined | None:
    """Return the solution, or None if the rows are too nearly dependent."""
    shift = _shift(problem)
    with np.errstate(invalid="ignore", over="ignore"):
        Z = problem.X - shift if shift.any() else problem.X
        products = Z @ Z.T
        finite = np.isfinite(products.trace() + shift @ shift)
    if not finite:
        problem.require_finite()
    if not finite or problem.shares @ products.diagonal() < SMALLEST_SQUARE:
        return None
    system = _RowSystem(problem, Z, shift)
    return system.refine() if system.factorise(products) else None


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


class _RowSystem:
    """The equations for t and b, with Z the data less the shift."""

    def __init__(self, problem: Problem, Z: Array, shift: Array) -> None:
        self.problem, self.Z, self.shift = problem, Z, shift
        self.root = np.sqrt(problem.shares)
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
        R = cholesky(products)
        if R is not None and self._accept(R, diagonal, "cholesky"):
            return True
        stack = np.empty((d + 1 + n, n), order="F")
        np.subtract(self.Z.T, self.rest[:, None], out=stack[:d])
        stack[d], stack[d + 1 :] = fill**0.5, lam**0.5 * np.eye(n)
        stack[: d + 1] *= self.root
        R = triangle(stack)
        if not (np.abs(R.diagonal()) > EPS * np.sqrt(diagonal)).all():
            return False
        return self._accept(R, diagonal, "qr")

    def _accept(self, R: Array, diagonal: Array, method: str) -> bool:
        self.R, self.method, lam = R, method, self.problem.lam
        if diagonal.sum() + EPS * self.offset**2 < 1e7 * lam:
            # A bound on the inverse's norm will do, and saves working the inverse out.
            # LAPACK's estimate is seldom low by more than a factor of 3.
            least = max(lam, lapack.dpocon(R.T, 1.0, uplo="L")[0] / 10)
            variances = np.full(len(R), 1 / least)
        else:
            least, variances = lam, column_norms(invert_triangle(R).T) ** 2
        condition = np.sqrt(diagonal @ variances)
        self.sensitivity = np.sqrt(min(variances.sum(), 1 / least if least else np.inf))
        growth = condition**2 if method == "cholesky" else condition
        self.contraction = rounding_level(self.Z.shape[1]) * growth
        self.contraction += EPS * self.offset * np.sqrt(self.problem.shares @ variances)
        return self.contraction < SAFE_CONTRACTION

    def refine(self) -> Refined:
        """Correct t and b until w and b are right to the last digit."""
        problem = self.problem
        start = self._step(problem.target[0], 0.0)[0]
        start[-1] += problem.target[1]
        state = start, np.zeros_like(start)
        lengths: list[float] = []
        for _ in progress(range(MOST_STEPS), "Refining"):
            current, misfit, imbalance = self._evaluate(state)
            step, change = self._step(misfit, imbalance)
            state = add(state, (step, 0.0))
            theta, dropped = add(current, (change, 0.0))
            lengths.append(float(np.linalg.norm(self.root * misfit)))
            left = self.contraction * self.sensitivity * lengths[-1]
            if left <= self._allowed_error(theta) or has_stalled(lengths):
                break
        w, lost = theta[:-1], dropped[:-1]
        r = problem.lam * problem.total * state[0][:-1]
        minimum = float(problem.shares @ r**2 + (problem.lam * w) @ w)
        moved = self.Z @ lost + (self.shift @ lost + dropped[-1])
        rounding = problem.shares @ moved**2 + (problem.lam * lost) @ lost
        rank, method = len(r) - problem.fit_intercept, f"{self.method} of the rows"
        distances = lengths[-1], rounding**0.5
        return Refined(
            theta, minimum, problem.baseline, *distances, len(lengths), rank, method
        )

    def _step(self, misfit: Array, imbalance: float) -> tuple[Array, Array]:
        """Return the changes in (t, b) and in (w, b) that remove both errors."""
        problem = self.problem
        centred, lift = problem.centred(misfit)
        z = cholesky_solve(self.R.T, self.root * centred)
        z -= self.root * (problem.fit_intercept * (self.root @ z))
        w = (self.root * z) @ self.Z
        b = lift + problem.lam * imbalance - self.mean @ w
        t = (z / self.root - imbalance) / problem.total
        return np.append(t, b), np.append(w, b)

    def _allowed_error(self, theta: Array) -> float:
        """Return the error in w within which every coefficient is right."""
        w = np.abs(theta[:-1])
        weakest = w.min(initial=w.max(), where=w > 0)
        if self.offset > 0:
            weakest = min(weakest, abs(theta[-1]) / self.offset)
        return float(4 * EPS * max(weakest, EPS * w.max()))

    def _evaluate(self, state: Pair) -> tuple[Pair, Array, float]:
        """Return (w, b) and the errors in the two equations, for the given (t, b)."""
        problem = self.problem
        t, b = (state[0][:-1], state[1][:-1]), (state[0][-1], state[1][-1])
        a = t if problem.weights is None else times(t, problem.weights)
        imbalance = math.fsum(np.concatenate(a).tolist()) * problem.fit_intercept
        # w = (X - mean).T @ a, so that an offset cannot magnify the imbalance.
        w = multiply(problem.X.T, a, two_product(self.mean, -imbalance))
        theta = np.append(w[0], b[0]), np.append(w[1], b[1])
        r = residuals(problem.X, problem.y, theta)
        misfit = add(r, problem.times_penalty(np.array(t)))
        return theta, misfit[0], imbalance
