"""Ridge's equations, solved in rounds: each improves on a float64 residual in float32.

With A = sqrt(shares) * (X - mean), the matrix M is A.T @ A + lam I for tall data and
A @ A.T + lam I for wide. No eigenvalue is below lam, so a residual bounds the error.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.problem import Problem

Limit = Callable[[Array, Array], float]  # the residual to stop at, given z and its own

CACHED_ENTRIES = 2**22  # of an X that passes can read from the processor's cache


class TooSlowError(Exception):
    """The rounds gain so little, or nothing, that another method would end sooner."""


class Equations(ABC):
    """The matrix M, and solves with it."""

    method: str
    least_gain: float  # the factor by which a round must cut the residual
    finest: float  # the share of a residual at which a solve stops in any case

    def __init__(self, problem: Problem) -> None:
        self.problem, self.root = problem, problem.root
        self.digits_gained, self.n_steps = 0.0, 0
        self.mean = self._product(problem.X.T, problem.shares)
        if not math.isfinite(self.mean @ self.mean):
            raise TooSlowError
        self.mean *= problem.fit_intercept
        # For wide data, w gains most from a residual where A @ A.T is about lam.
        self.sensitivity = 0.5 / problem.lam**0.5
        offset = float(np.linalg.norm(problem.varies * self.mean))
        self.contraction = EPS * offset / problem.lam**0.5

    @abstractmethod
    def column_sizes(self) -> Array:
        """Return at least the root mean square of each column of a tall X."""

    @abstractmethod
    def _round(self, z: Array, residual: Array, limit: Limit) -> None:
        """Improve z in place. The residual may be overwritten."""

    def _product(self, A: Array, v: Array) -> Array:
        return A @ v

    def times(self, w: Array, X: Array) -> Array:
        """Return A @ w, in the precision of the given copy of X."""
        scores = self._product(X, w.astype(X.dtype, copy=False)).astype(
            float, copy=False
        )
        scores -= self.problem.fit_intercept * (self.problem.shares @ scores)
        return self.root * scores

    def combine(self, z: Array, X: Array | None = None) -> Array:
        """Return z @ A."""
        X = self.problem.X if X is None else X
        a = self.root * z
        a -= self.problem.shares * (self.problem.fit_intercept * a.sum())
        return self.problem.varies * self._product(X.T, a.astype(X.dtype, copy=False))

    def solve(self, target: Array, within: float) -> tuple[Array, float]:
        """Solve M z = target, and return z and the length of the residual.

        That length is at most `within`, or the `finest` share of the target's.
        """
        return self.minimise(target, lambda _: within)

    def estimate(self, target: Array) -> Array:
        """Return z as closely, but spare the product that would confirm it."""
        return self.minimise(target, lambda _: 0.0, confirm=False)[0]

    def minimise(
        self, target: Array, allowed: Callable[[float], float], confirm: bool = True
    ) -> tuple[Array, float]:
        """Solve, down to a residual that may depend on 2 z.target - z.M.z.

        That is the fall in the objective if X is tall, and the dual over lam if wide.
        """
        z, residual = np.zeros_like(target), target
        length = first = before = float(np.linalg.norm(target))

        def limit(z: Array, residual: Array) -> float:
            return max(allowed(float(z @ (target + residual))), self.finest * first)

        while not length <= limit(z, residual):
            gained_before = self.digits_gained
            self._round(z, residual.copy(), limit)
            if not confirm and length * (length / before) <= limit(z, residual):
                break
            residual = target - self._apply(z, self.problem.X)
            before, length = length, float(np.linalg.norm(residual))
            self.digits_gained = gained_before + np.log10(np.divide(before, length))
            if not (length * self.least_gain < before or length <= limit(z, residual)):
                raise TooSlowError
        return z, length

    def _apply(self, v: Array, X: Array) -> Array:
        """Return M @ v."""
        if self.problem.is_wide:
            return self.times(self.combine(v, X), X) + self.problem.lam * v
        return self.combine(self.times(v, X), X) + self.problem.lam * v
