"""Solve ridge's equations by products with X alone, never forming a Gram matrix.

With A = sqrt(shares) * (X - mean), the matrix M is A.T @ A + lam I for tall data and
A @ A.T + lam I for wide. No eigenvalue is below lam, so a residual bounds the error.
The steps read a float32 copy of X, in rounds that each start from a float64 residual.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.problem import Problem

_ROUND = 1e-5  # the share of a residual that float32 can be trusted to get down to
_FINEST = 1e-12  # and float64
_FIRST_STEPS = 6  # which say little about the rate


class TooSlowError(Exception):
    """The steps gain so little, or nothing, that a factorisation would end sooner."""


def steps_per_factorisation(n: int, d: int) -> float:
    """Return roughly how many steps take as long as the Gram matrix and its factor."""
    short, long = sorted((n, d))
    # Steps are bound by the speed of memory, unless the copy fits in a cache.
    steps = (short + short**2 / long) / (7 if n * d <= 2**22 else 14)
    # Wide data take many passes to refine, and every step has its calls to pay for.
    return (steps + 12 * (d >= n)) * n * d / (n * d + 2**17)


class ConjugateGradients:
    """The matrix M, and solves with it that are to gain `digits` in all."""

    method = "conjugate gradients"

    def __init__(self, problem: Problem, digits: float) -> None:
        self.problem, self.root = problem, problem.root
        self.digits_wanted, self.digits_gained, self.n_steps = digits, 0.0, 0
        self.draft: Any = problem.X.astype(np.float32)
        self.mean = problem.shares @ problem.X
        if not math.isfinite(self.mean @ self.mean):
            raise TooSlowError
        self.mean *= problem.fit_intercept
        # For wide data, w gains most from a residual where A @ A.T is about lam.
        self.sensitivity = 0.5 / problem.lam**0.5
        offset = float(np.linalg.norm(problem.varies * self.mean))
        self.contraction = EPS * offset / problem.lam**0.5

    def times(self, w: Array, X: Array) -> Array:
        """Return A @ w, in the precision of the given copy of X."""
        scores = (X @ w.astype(X.dtype, copy=False)).astype(np.float64, copy=False)
        scores -= self.problem.fit_intercept * (self.problem.shares @ scores)
        return self.root * scores

    def combine(self, z: Array, X: Array | None = None) -> Array:
        """Return z @ A."""
        X = self.problem.X if X is None else X
        a = self.root * z
        a -= self.problem.shares * (self.problem.fit_intercept * a.sum())
        return self.problem.varies * (a.astype(X.dtype, copy=False) @ X)

    def solve(self, target: Array, within: float) -> tuple[Array, float]:
        """Solve M z = target, and return z and the length of the residual.

        That length is at most `within`, unless float64 cannot resolve so little.
        """
        return self.minimise(target, lambda _: within)

    def minimise(
        self, target: Array, allowed: Callable[[float], float]
    ) -> tuple[Array, float]:
        """Do the same, with a residual that may depend on 2 z.target - z.M.z.

        That is the fall in the objective if X is tall, and the dual over lam if wide.
        """
        z, residual = np.zeros_like(target), target
        length = first = float(np.linalg.norm(target))

        def limit(z: Array, residual: Array) -> float:
            return max(allowed(float(z @ (target + residual))), _FINEST * first)

        while not length <= limit(z, residual):
            gained_before = self.digits_gained
            self._round(z, residual.copy(), limit)
            residual = target - self._apply(z, self.problem.X)
            before, length = length, float(np.linalg.norm(residual))
            self.digits_gained = gained_before + np.log10(np.divide(before, length))
            if not length < before:
                raise TooSlowError
        return z, length

    def _round(
        self, z: Array, residual: Array, limit: Callable[[Array, Array], float]
    ) -> None:
        """Improve z in place, by steps that are conjugate with respect to M."""
        first = length = np.linalg.norm(residual)
        # Held at about length 1, the direction stays within the range of float32.
        direction = residual / length
        budget = steps_per_factorisation(*self.problem.X.shape)
        for _ in progress(range(int(2 * budget) - self.n_steps), "Conjugate gradients"):
            image = self._apply(direction, self.draft)
            step = length / (direction @ image)
            z += step * direction
            residual -= step * image
            before, length = length, np.linalg.norm(residual)
            self.n_steps += 1
            self.digits_gained += np.log10(before / length)
            if length <= max(0.9 * limit(z, residual), _ROUND * first):
                return
            to_go = self.digits_wanted - self.digits_gained
            on_pace = to_go * self.n_steps <= budget * self.digits_gained
            if not on_pace and self.n_steps > _FIRST_STEPS:
                break
            direction = residual / length + length / before * direction
        raise TooSlowError

    def _apply(self, v: Array, X: Array) -> Array:
        """Return M @ v."""
        if self.problem.is_wide:
            return self.times(self.combine(v, X), X) + self.problem.lam * v
        return self.combine(self.times(v, X), X) + self.problem.lam * v
