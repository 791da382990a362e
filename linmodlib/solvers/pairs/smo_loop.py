"""Run SMO on one small problem after another, without returning to Python.

A first round on all of a problem's rows finds those near the margin. The remaining
digits are their business alone, unless another row then proves to be on the wrong side.
Conjugate gradients find most of those digits, and SMO whatever they leave.
"""

import numpy as np

from linmodlib._compiled import MATRIX, MATRIX_OUT, VECTOR_OUT, compiled
from linmodlib._types import Array, Indices
from linmodlib.solvers.kernel.dual import find_slopes
from linmodlib.solvers.pairs.conjugate_steps import conjugate_steps
from linmodlib.solvers.smo import smo_steps

_ROUGH, FINE = 3e-3, 1e-13  # violations
_MOST_ROUNDS = 4


@compiled(
    *(MATRIX, "intp[::1]", "intp[::1]", MATRIX_OUT, VECTOR_OUT),
    calls=[conjugate_steps, find_slopes, smo_steps],
    error_model="numpy",
)
def solve_each(K: Array, rows: Indices, ends: Indices, duals: Array, b: Array) -> None:
    """Improve each dual in place, and if SMO solves it to rounding, fill in its b.

    The rows of `duals` are beta, the residual, and the lower and upper bounds. Problem
    p has the columns from ``ends[p]`` to ``ends[p + 1]``, and `rows` finds those in K.
    """
    for p in range(len(b)):
        first, last = ends[p], ends[p + 1]
        n, own = last - first, rows[first:last]
        beta, residual = duals[0, first:last], duals[1, first:last]
        lower, upper = duals[2, first:last], duals[3, first:last]
        chosen, slopes = np.empty(n, np.intp), np.empty((3, n))
        for k in range(n):
            chosen[k] = k
        count, tol, most = n, _ROUGH, 600 + 10 * n
        for _ in range(_MOST_ROUNDS):
            block, part = np.empty((count, count)), np.empty((4, count))
            for j in range(count):
                row = np.uint64(own[chosen[j]])
                for k in range(count):
                    block[j, k] = K[row, np.uint64(own[np.uint64(chosen[k])])]
                for k in range(4):
                    part[k, j] = duals[k, first + chosen[j]]
            if tol == FINE:
                conjugate_steps(block, part, tol, slopes)
            if smo_steps(block, part[0], part[1], part[2], part[3], tol, most) == most:
                break
            for j in range(count):
                change, beta[chosen[j]] = part[0, j] - beta[chosen[j]], part[0, j]
                row = np.uint64(own[chosen[j]])
                for k in range(n if change else 0):
                    residual[k] -= change * K[row, np.uint64(own[k])]
            rise, fall = slopes[0], slopes[1]
            top, bottom = find_slopes(beta, residual, lower, upper, 0.0, rise, fall)
            middle = (top + bottom) / 2
            if top - bottom <= 4 * FINE:
                b[p] = middle
                break
            count, tol, most = 0, FINE, 4000 + 60 * n
            for k in range(n):
                chosen[count] = k
                count += max(rise[k] - middle, middle - fall[k]) > -3 * _ROUGH
