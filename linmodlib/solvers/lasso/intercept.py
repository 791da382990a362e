"""Account for the rounding of b, which a gap on centred data cannot see.

The objective exceeds the centred one by the square of b's error. That matters only
where large coefficients meet a large offset.
"""

from dataclasses import dataclass

import numpy as np

from linmodlib._types import Array
from linmodlib.certificate import Certificate, certify
from linmodlib.solvers.doubled import EPS, residuals, two_sum
from linmodlib.solvers.lasso.problem import LassoProblem

_NEGLIGIBLE = 1e-14  # of the objective


@dataclass(frozen=True)
class Intercepts:
    """The caller's data, and the centred problem that was solved in their place."""

    X: Array
    y: Array
    weights: Array | None
    problem: LassoProblem
    tol: float

    def in_doubt(self, w: Array, objective: Array | float) -> np.ndarray:
        """Say whether b's rounding may show, for a w or for each row of a matrix."""
        terms = np.abs(w) @ np.abs(self.problem.x_mean) + abs(self.problem.y_mean)
        return (4 * EPS * terms) ** 2 > _NEGLIGIBLE * objective

    def settled(
        self, w: Array, b: float, centred: Certificate
    ) -> tuple[float, Certificate]:
        """Return the best b that float64 holds, and a certificate that counts it."""
        theta = np.append(w, b)
        misses = residuals(self.X, self.y, (theta, np.zeros_like(theta)))[0]
        weights = None if self.weights is None else self.weights / np.max(self.weights)
        best, error = map(float, two_sum(b, np.average(misses, weights=weights)))
        objective, gap = centred.objective + error**2, centred.gap + error**2
        baseline = self.problem.baseline
        return best, certify(objective, gap, baseline, centred.n_iter, self.tol)
