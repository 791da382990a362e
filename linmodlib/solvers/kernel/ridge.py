"""Kernel ridge regression with a free intercept.

For ``f(x) = sum_i beta_i k(x_i, x) + b`` and weights that sum to 1::

    minimise  sum_i weight_i (y_i - f(x_i))^2 + lam beta.K.beta

At the optimum each residual is ``r_i = lam beta_i / weight_i``, so::

    (K + diag(lam / weight)) beta + b = y,    sum(beta) = 0

which without weights is ``K + n lam I``. For any beta that sums to zero, the duality
gap is the weighted mean of ``(r_i - lam beta_i / weight_i)^2``.
"""

from collections.abc import Callable

import numpy as np

from linmodlib._kernel_matrix import KernelMatrix, score_rounding
from linmodlib._threads import threads_for
from linmodlib._types import Array
from linmodlib.certificate import Certificate, certify
from linmodlib.solvers.kernel.bordered import Bordered, BorderedSystem
from linmodlib.solvers.kernel.draft_system import DraftSystem, suits_draft
from linmodlib.solvers.kernel.dual import Solution

_MAX_SOLVES = 10
_EXACT = 1e-26  # a gap, as a share of the baseline

System = tuple[Bordered, Callable[[Array], Array]]  # and the product with K to judge by


def solve_kernel_ridge(
    matrix: KernelMatrix, y: Array, lam: float, weights: Array
) -> tuple[Solution, Certificate]:
    """Factorise the kernel matrix, solve, and refine until certified."""
    ridge = lam / weights.clip(min=lam * 1e-300)  # clipped only against overflow
    baseline = float(weights @ (y - weights @ y) ** 2)
    drafted = suits_draft(matrix, ridge)
    with threads_for(max(len(y) ** 2, matrix.points.size)):
        system, times = (_draft if drafted else _exact)(matrix, ridge)
    beta, error, fits = np.zeros(len(y)), y, []
    last_gap = np.inf
    for n_iter in range(1, _MAX_SOLVES + 1):
        beta = beta + system.solve(error, -beta.sum())[0]
        scores = times(beta)
        b = float(weights @ (y - scores))
        residual = y - scores - b
        error = residual - ridge * beta
        primal = float(
            weights @ residual**2 + lam * max(float(beta @ (scores + b)), 0.0)
        )
        gap = float(weights @ error**2)
        fits.append(Solution(beta, b, primal, primal - gap))
        certificate = certify(primal, gap, baseline, n_iter)
        # A draft is refined for as long as that gains digits.
        before, last_gap = last_gap, gap
        gaining = drafted and _EXACT * baseline < gap < before / 100
        if certificate.converged and (n_iter == _MAX_SOLVES or not gaining):
            return fits[-1], certificate
    return fits[0], certify(fits[0].primal, fits[0].gap, baseline, n_iter)


def _draft(matrix: KernelMatrix, ridge: Array) -> System:
    system = DraftSystem(matrix, ridge)
    return system, system.kernel_times


def _exact(matrix: KernelMatrix, ridge: Array) -> System:
    rounding = 0.0

    def new_matrix() -> Array:
        nonlocal rounding
        K = matrix.to_array()
        rounding = score_rounding(K)
        # Rounding in K beta would swamp the scores of a fit with a smaller ridge.
        K.flat[:: len(K) + 1] += np.maximum(100 * rounding - ridge, 0)
        return K

    system = BorderedSystem(new_matrix, ridge)
    # Where rounding could matter, judge the fit as prediction will compute it.
    return system, system.kernel_times if ridge.min() > 1e6 * rounding else matrix.times
