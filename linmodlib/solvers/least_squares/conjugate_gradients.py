"""Solve ridge's equations by products with X alone, never forming a Gram matrix.

The steps read a float32 copy of X.
"""

from typing import Any

import numpy as np

from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.solvers.least_squares.equations import (
    CACHED_ENTRIES,
    Equations,
    Limit,
    TooSlowError,
)
from linmodlib.solvers.least_squares.problem import Problem

_ROUND = 1e-5  # the share of a residual that float32 can be trusted to get down to
_FIRST_STEPS = 6  # which say little about the rate


def steps_per_factorisation(n: int, d: int) -> float:
    """Return roughly how many steps take as long as the Gram matrix and its factor."""
    short, long = sorted((n, d))
    # Steps are bound by the speed of memory, unless the copy fits in a cache.
    steps = (short + short**2 / long) / (7 if n * d <= CACHED_ENTRIES else 14)
    # Wide data take many passes to refine, and every step has its calls to pay for.
    return (steps + 12 * (d >= n)) * n * d / (n * d + 2**17)


class ConjugateGradients(Equations):
    """Solves that are to gain `digits` in all."""

    method, least_gain, finest = "conjugate gradients", 1.0, 1e-12

    def __init__(self, problem: Problem, digits: float) -> None:
        self.draft: Any = problem.X.astype(np.float32)
        self.digits_wanted = digits
        super().__init__(problem)

    def column_sizes(self) -> Array:
        """Return at least the root mean square of each column."""
        squares = np.einsum("ij,ij->j", self.draft, self.draft)
        return np.sqrt(squares * self.problem.shares.max())

    def _round(self, z: Array, residual: Array, limit: Limit) -> None:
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
