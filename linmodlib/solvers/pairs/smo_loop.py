"""Run SMO on pair after pair of small classes, without returning to Python.

A first round on all of a pair's rows finds those near the margin. The remaining digits
are their business alone, unless another row then proves to be on the wrong side.
"""

import numpy as np

from linmodlib._compiled import MATRIX, MATRIX_OUT, VECTOR, compiled
from linmodlib._types import Array, Indices
from linmodlib.solvers.kernel.dual import find_slopes
from linmodlib.solvers.smo import smo_steps

_ROUGH, _FINE = 3e-3, 1e-13  # violations
_MOST_ROUNDS = 4
_SLIGHT = 1e-2  # a multiplier's share of C


@compiled(
    *(MATRIX, "intp", "intp", VECTOR, "intp[::1]", "intp[:, ::1]", *[MATRIX_OUT] * 3),
    calls=[find_slopes, smo_steps],
    error_model="numpy",
)
def solve_each(
    K: Array,
    first_shift: int,
    second_shift: int,
    C: Array,
    starts: Indices,
    pairs: Indices,
    a: Array,
    margins: Array,
    b: Array,
) -> None:
    """Solve the given pairs to rounding, but for those on which SMO crawls.

    Class c has the rows from ``starts[c]`` to ``starts[c + 1]``. Against class j, row i
    gets ``a[j, i]`` and ``margins[j, i]``, and class c gets ``b[c, j]``. In K, the rows
    of each pair's two classes stand earlier by the two shifts.
    """
    for place in range(len(pairs)):
        first, second = pairs[place, 0], pairs[place, 1]
        m = starts[first + 1] - starts[first]
        n = m + starts[second + 1] - starts[second]
        rows, chosen = np.empty(n, np.intp), np.empty(n, np.intp)
        state, slopes = np.empty((4, n)), np.empty((2, n))
        beta, residual, lower, upper = state[0], state[1], state[2], state[3]
        for k in range(n):
            i = starts[first] + k if k < m else starts[second] + k - m
            rows[k] = i - (first_shift if k < m else second_shift)
            beta[k], residual[k] = 0.0, 1.0 if k < m else -1.0
            lower[k], upper[k], chosen[k] = -C[i] * (k >= m), C[i] * (k < m), k
        count, tol, most, lift = n, _ROUGH, 600 + 10 * n, 0.0
        for _ in range(_MOST_ROUNDS):
            own, part = np.empty((count, count)), np.empty((4, count))
            picked = np.empty(count, np.intp)
            for k in range(count):
                picked[k] = rows[chosen[k]]
                for j in range(4):
                    part[j, k] = state[j, chosen[k]]
            for j in range(count):
                for k in range(count):
                    own[j, k] = K[np.uint64(picked[j]), np.uint64(picked[k])]
            if smo_steps(own, part[0], part[1], part[2], part[3], tol, most) == most:
                break
            for j in range(count):
                change, beta[chosen[j]] = part[0, j] - beta[chosen[j]], part[0, j]
                for k in range(n if change else 0):
                    residual[k] -= change * K[np.uint64(picked[j]), np.uint64(rows[k])]
            ends = find_slopes(beta, residual, lower, upper, 0.0, slopes[0], slopes[1])
            middle, count = (ends[0] + ends[1]) / 2, 0
            if ends[0] - ends[1] <= 4 * _FINE:
                b[first, second], b[second, first] = middle, -middle
                for k in range(n):
                    rival, y = (second, 1.0) if k < m else (first, -1.0)
                    i = rows[k] + (first_shift if k < m else second_shift)
                    a[rival, i] = y * beta[k]
                    margins[rival, i] = 1 + lift - y * (residual[k] - middle)
                break
            for k in range(n):
                chosen[count] = k
                count += max(slopes[0, k] - middle, middle - slopes[1, k]) > -3 * _ROUGH
            # A row left just inside the margin costs C in the gap, and outside it only
            # its multiplier. So where those are slight, aim outside.
            slight = tol == _ROUGH
            for k in range(n):
                slight &= abs(beta[k]) < _SLIGHT * (upper[k] - lower[k])
            if slight:
                lift = 3 * _FINE
                for k in range(n):
                    residual[k] += lift if k < m else -lift
            tol, most = _FINE, 4000 + 60 * n
