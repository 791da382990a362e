"""Sequential minimal optimisation: solve the SVM's dual two coefficients at a time.

In terms of ``beta_i = a_i y_i``, with ``0 <= a_i <= C_i = weight_i / (2 lam)``::

    maximise    y.beta - beta.K.beta / 2
    subject to  sum(beta) = 0  and  lower_i <= beta_i <= upper_i

The gradient is the residual ``r = y - K beta``. The smallest move that keeps the sum
raises one beta_i by t and lowers one beta_j by t. It gains::

    t (r_i - r_j) - t^2 (K_ii + K_jj - 2 K_ij) / 2

so the best t is the slope over the curvature, cut short where it leaves the box.
"""

import numpy as np

from linmodlib._argmax import NOTHING, entrant, place_of
from linmodlib._compiled import MATRIX, VECTOR, VECTOR_OUT, compiled
from linmodlib._estimator import check_sample_weight
from linmodlib._inputs import as_matrix, as_vector, check_count, check_number
from linmodlib._kernel_matrix import KernelMatrix
from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.certificate import DEFAULT_TOL, allowed_gap
from linmodlib.losses import Hinge
from linmodlib.solvers.kernel.dual import Dual, Solution
from linmodlib.solvers.svm_duality import History, baseline_objective

_FLAT = 1e-100  # the least curvature, which two equal rows have


@compiled(
    *(MATRIX, VECTOR_OUT, VECTOR_OUT, VECTOR, VECTOR, "float64", "intp"),
    calls=[entrant, place_of],
    error_model="numpy",
)
def smo_steps(
    K: Array,
    beta: Array,
    residual: Array,
    lower: Array,
    upper: Array,
    tol: float,
    max_steps: int,
) -> int:
    """Update `beta` and `residual` in place, and return the number of steps taken.

    It stops early when no pair has a slope above `tol`.
    """
    n = len(beta)
    diagonal, highest = np.empty(n), -np.inf
    for k in range(n):
        diagonal[k] = K[k, k]
        highest = max(highest, residual[k]) if beta[k] < upper[k] else highest
    i, j, t = 0, 0, 0.0
    for step in range(max_steps + 1):
        # Apply the last step. Then i has the largest residual of those that can rise.
        best = NOTHING
        for k in range(n):
            residual[k] -= t * (K[i, k] - K[j, k])
            candidate = entrant(residual[k] - highest, k)
            best = max(best, candidate if beta[k] < upper[k] else NOTHING)
        if best == NOTHING or step == max_steps:
            break
        i = place_of(best)
        highest, own = residual[i], diagonal[i]

        # Of those that can fall, j promises the largest gain, slope^2 / curvature.
        best = NOTHING
        for k in range(n):
            slope = highest - residual[k]
            curvature = max(own + diagonal[k] - 2 * K[i, k], _FLAT)
            candidate = entrant(slope * slope / curvature, k)
            can_fall = (beta[k] > lower[k]) & (slope > tol)
            best = max(best, candidate if can_fall else NOTHING)
        if best == NOTHING:
            break
        j = place_of(best)

        t = (highest - residual[j]) / max(own + diagonal[j] - 2 * K[i, j], _FLAT)
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        t = min(t, room_i, room_j)
        beta[i] = upper[i] if t == room_i else beta[i] + t
        beta[j] = lower[j] if t == room_j else beta[j] - t
    return step


def smo(
    K: Array,
    y: Array,
    lam: float,
    weights: Array | None = None,
    *,
    tol: float = DEFAULT_TOL,
    max_iter: int = 100_000,
    history: History | None = None,
) -> Solution:
    """Fit an SVM by plain SMO, measuring the duality gap after every step.

    Parameters
    ----------
    K : array of shape (n, n)
        The kernel matrix: ``X @ X.T`` for a linear SVM.
    y : array of shape (n,)
        Labels, -1 and +1.
    lam : float
        Positive.
    weights : array of shape (n,), optional
        Positive; equal by default.
    tol, max_iter
        Stop at this relative gap, or after this many steps.
    history : History, optional
        Receives the primal and dual objectives and b, at the start and at each step.

    Returns
    -------
    Solution
        With `beta`, `b`, `primal`, `dual` and `gap`. A linear SVM has
        ``w = beta @ X``.

    Examples
    --------
    >>> X, y = np.array([[0.0], [1.0], [3.0], [4.0]]), np.array([-1, -1, 1, 1])
    >>> history = History()
    >>> fit = smo(X @ X.T, y, lam=1 / 8, history=history)
    >>> fit.beta @ X, fit.b
    (array([1.]), -2.0)
    >>> history.gap.tolist()
    [1.0, 0.0]
    """
    K, y, weights = _checked(K, y, weights)
    lam = check_number("lam", lam, strict=True)
    dual = Dual.at_zero(Hinge(), y, weights / (2 * lam))
    baseline = baseline_objective(Hinge(), y, weights)
    for _ in progress(range(check_count("max_iter", max_iter) + 1), "SMO"):
        fit = Solution.of(Hinge(), y, dual.beta, y - dual.residual, lam, weights)
        if history is not None:
            history.record(fit.primal, fit.dual, b=fit.b)
        if fit.gap <= allowed_gap(fit.primal, baseline, tol):
            break
        if not smo_steps(K, dual.beta, dual.residual, dual.lower, dual.upper, 0.0, 1):
            break
    return fit


def _checked(K: Array, y: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    K = KernelMatrix.stored(as_matrix(K, "K")).to_array()
    y, weights = as_vector(y, "y", len(K)), check_sample_weight(weights, len(K))
    if set(y[weights > 0]) != {-1, 1}:
        raise ValueError("y must hold the labels -1 and +1, and no others.")
    return K, y, weights / weights.sum()
