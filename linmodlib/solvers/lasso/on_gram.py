"""Solve the lasso or the elastic net, given the Gram matrix of its columns.

Coordinate descent finds the signs of the solution long before it finds the digits.
So a few sweeps alternate with the linear solve that is exact if the signs are right.
"""

from collections.abc import Callable

import numpy as np

from linmodlib._compiled import ANY_ORDER, MATRIX_OUT, VECTOR_OUT, compiled
from linmodlib._submatrix import submatrix
from linmodlib._types import Array, Indices
from linmodlib.solvers.cholesky_updates import backward, forward, leave
from linmodlib.solvers.coordinate_descent import sweep
from linmodlib.solvers.lasso.problem import Penalty
from linmodlib.solvers.least_squares.factorisations import cholesky

Spare = Callable[[int], Array]  # lends a square matrix of a given size

_MOST_ROUNDS = 20
_SLACK = 1e-9  # in the optimality conditions, as a share of the threshold
_DAMPING = 1e-11  # lets dependent columns be factorised


def minimise(
    gram: Array, at_zero: Array, w: Array, penalty: Penalty, rough: bool, spare: Spare
) -> None:
    """Move w to the minimum, or near it. `at_zero` holds the correlations of w = 0."""
    correlations = at_zero - gram @ w
    for _ in range(_MOST_ROUNDS):
        _sweep_until_signs_settle(gram, correlations, w, penalty)
        solve_on_support(gram, correlations, w, penalty, spare)
        if rough:
            return
        correlations = at_zero - gram @ w
        errors = np.abs(penalty.nearest_optimal(correlations, w) - correlations)
        wrong = errors > _SLACK * penalty.threshold
        if not np.count_nonzero(wrong):
            return
        if w[wrong].all():
            break
    # Damping leaves an error after a long step. One more solve removes it.
    solve_on_support(gram, correlations, w, penalty, spare)


def _sweep_until_signs_settle(
    gram: Array, correlations: Array, w: Array, penalty: Penalty
) -> None:
    """Sweep until a few in a row change no sign, or they have cost about a solve."""
    signs = b""
    for _ in range(min(1 + len(w) // 48, 7)):
        for _ in range(3):
            sweep(gram, correlations, w, *penalty)
        before, signs = signs, np.sign(w).astype(np.int8).tobytes()
        if signs == before:
            return


def factorise(gram: Array, support: Indices, ridge: float, out: Array) -> Array | None:
    """Return the upper Cholesky factor of ``X_S^T X_S + ridge I``, if it has one."""
    hessian = submatrix(gram, support, support, out)
    diagonal = hessian.reshape(-1)[:: len(support) + 1]
    diagonal += ridge + _DAMPING * diagonal
    return cholesky(hessian, overwrite=True)


def solve_on_support(
    gram: Array, correlations: Array, w: Array, penalty: Penalty, spare: Spare
) -> None:
    """Move w to the minimum for its signs, dropping coefficients that reach zero."""
    support = w.nonzero()[0]
    if len(support) == 0:
        return
    if (factor := factorise(gram, support, penalty.ridge, spare(len(support)))) is None:
        return
    start = w[support]
    slope = correlations[support] - penalty.ridge * start
    slope -= np.copysign(penalty.threshold, start)
    end = start.copy()
    if _walk_within_signs(factor, slope.copy(), end):
        step = np.zeros(len(w))
        step[support] = end - start
        bend = step @ (gram @ step + penalty.ridge * step)
        if not bend <= 2 * slope @ step[support]:  # rounding spoilt the walk
            return
    w[support] = end


@compiled(
    *(MATRIX_OUT, VECTOR_OUT, VECTOR_OUT),
    calls=[forward, backward, leave],
    fastmath=ANY_ORDER,
    error_model="numpy",
)
def _walk_within_signs(R: Array, slope: Array, w: Array) -> int:
    """Take Newton's step, starting again whenever a coefficient stops it at zero.

    R is the Hessian's factor, and `slope` minus the gradient. Count the stops.
    """
    free, step, signs = np.empty(len(w), np.intp), np.empty(len(w)), np.empty(len(w))
    for j in range(len(w)):
        free[j], signs[j] = j, np.sign(w[j])
    for size in range(len(w), 0, -1):
        for i in range(size):
            step[i] = slope[free[i]]
        forward(R, step[:size])
        backward(R, step[:size])
        length, stop = 1.0, -1
        for i in range(size):
            if step[i] * signs[free[i]] < 0 and -w[free[i]] / step[i] < length:
                length, stop = max(-w[free[i]] / step[i], 0.0), i
        for i in range(size):
            w[free[i]] += length * step[i]
            slope[free[i]] *= 1 - length
        if stop < 0:
            return len(w) - size
        w[free[stop]] = 0.0
        leave(R, free[:size], stop)
    return len(w)
