"""Turn a singular value decomposition into what refinement solves with."""

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.design import Design
from linmodlib.solvers.least_squares.factorisations import (
    SAFE_CONTRACTION,
    Factor,
    column_norms,
    design_norms,
    rounding_level,
)
from linmodlib.solvers.least_squares.problem import Problem
from linmodlib.solvers.least_squares.spectrum import Spectrum, by_rows

_WORTH_REUSING = 1e-7  # a contraction; a larger one costs extra steps of refinement


def spectral_factor(problem: Problem) -> Factor | None:
    """Factorise wide data whose rows repeat, if the rest is well conditioned."""
    if (svd := by_rows(problem)) is None:
        return None
    parts = svd.mean, svd.V, svd.s, svd.z
    del svd
    return _as_factor(problem, *parts, design_norms(problem.design()))


def reused_factor(problem: Problem, svd: Spectrum) -> Factor | None:
    """Make a factor of a tall X's decomposition, if that is accurate enough."""
    if not svd.spans_few_columns:
        return None
    norms = column_norms((svd.V * svd.s).T)
    # A Gram matrix's rounding is relative to the distances from its anchor.
    far = float(np.linalg.norm(problem.X[problem.heaviest] - svd.mean))
    factor = _as_factor(problem, svd.mean, svd.V.copy(), svd.s, svd.z, norms, far)
    return factor if factor.contraction < _WORTH_REUSING else None


def _as_factor(
    problem: Problem,
    mean: Array,
    V: Array,
    singular_values: Array,
    z: Array,
    norms: Array,
    far: float = 0.0,
) -> Factor:
    """Return the factor, which takes over V. `norms` are those of A's columns."""
    s = np.sqrt(singular_values**2 + problem.lam)
    size, fitted = np.hypot(norms, mean), z * (singular_values / s)
    level = rounding_level(max(problem.X.shape))
    contraction = level * (s @ s + far**2) / s.min() ** 2
    contraction += EPS * np.linalg.norm(size) / s.min()
    root = s[:, None] * V.T
    V /= s
    target = float(problem.target[1]), problem.baseline
    return Factor(root, V, V, mean, *target, size, fitted, contraction, "svd")


class SpectralRows:
    """Solves with A @ A.T + lam I for `refine_wide`, if that has been decomposed."""

    method = "svd of the rows"

    def __init__(self, problem: Problem, svd: Spectrum, A: Array | Design) -> None:
        self.U, self.A = svd.rows_of_U(slice(None)), A
        self.mean, self.root = svd.mean, problem.root
        self.variances = svd.s**2 + problem.lam
        self.sensitivity = float(self.variances.min()) ** -0.5
        growth = float(self.variances.sum()) * self.sensitivity**2
        self.contraction = rounding_level(A.shape[1]) * growth
        self.contraction += EPS * float(np.linalg.norm(svd.mean)) * self.sensitivity

    @classmethod
    def of(cls, problem: Problem, svd: Spectrum) -> SpectralRows | None:
        """Return None unless the rows are independent, and the solves safe."""
        if svd.A is None:
            return None
        solver = cls(problem, svd, svd.A)
        return solver if solver.contraction < SAFE_CONTRACTION else None

    def solve(self, target: Array, within: float) -> tuple[Array, float]:
        """Return the solution, whose only residual is rounding's."""
        return self.U @ (target @ self.U / self.variances), 0.0

    def combine(self, z: Array) -> Array:
        """Return z @ A."""
        return z @ self.A
