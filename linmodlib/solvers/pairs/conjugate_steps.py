"""Find the last digits of a small dual by conjugate gradients on its free rows.

SMO soon finds which rows are free, and then takes many steps for each digit. Moving all
of those rows at once takes about as many steps as there are rows.
"""

import numpy as np

from linmodlib._compiled import ANY_ORDER, compiled
from linmodlib._types import Array

_FEW, _MANY = 12, 128  # free rows, beyond which SMO is as quick
_PATIENCE = 16  # steps to gain a digit, which near copies of a row can prevent
_FLAT = 1e-7  # along a flatter direction, a step would follow rounding
_BETA, _RESIDUAL, _LOWER, _UPPER = range(4)
_FREE, _DIRECTION, _IMAGE = range(3)


@compiled(fastmath=ANY_ORDER, error_model="numpy")
def conjugate_steps(K: Array, dual: Array, tol: float, work: Array) -> None:
    """Keep the sum of beta, and bring the free rows' residuals within `tol`.

    The rows of `dual` are beta, the residual, and the lower and upper bounds. `work`
    has room for three more. It gives up where SMO would do better.
    """
    n, before, earlier, anchor = len(K), np.inf, np.inf, 0
    for k in range(n):
        beta = dual[_BETA, k]
        work[_FREE, k] = (dual[_LOWER, k] < beta) & (beta < dual[_UPPER, k])
        work[_DIRECTION, k], anchor = 0.0, k if work[_FREE, k] else anchor
    for done in range(3 * n):
        total = count = slope = curvature = 0.0
        # Taken off first, b cannot leave its rounding in the sum of a tiny gradient.
        b = dual[_RESIDUAL, anchor]
        for k in range(n):
            work[_IMAGE, k] = work[_FREE, k] * (dual[_RESIDUAL, k] - b)
            total, count = total + work[_IMAGE, k], count + work[_FREE, k]
        for k in range(n):
            gradient = work[_IMAGE, k] - work[_FREE, k] * total / count
            work[_IMAGE, k], slope = gradient, slope + gradient * gradient
            anchor = k if work[_FREE, k] else anchor
        if not (_FEW < count < _MANY and slope > (tol / 2) ** 2):
            return
        if done % _PATIENCE == 0:
            if slope > earlier / 100:
                return
            earlier = slope
        for k in range(n):
            work[_DIRECTION, k] = work[_IMAGE, k] + slope / before * work[_DIRECTION, k]
        for j in range(n):
            total = 0.0
            for k in range(n):
                total += K[j, k] * work[_DIRECTION, k]
            work[_IMAGE, j], curvature = total, curvature + total * work[_DIRECTION, j]
        if not curvature > _FLAT * slope * K[anchor, anchor]:
            return
        t, stop, before = slope / curvature, -1, slope
        for k in range(n):
            step = work[_DIRECTION, k]
            room = dual[_UPPER if step > 0 else _LOWER, k] - dual[_BETA, k]
            if abs(room) < t * abs(step):
                t, stop = room / step, k
        for k in range(n):
            dual[_BETA, k] += t * work[_DIRECTION, k]
            dual[_RESIDUAL, k] -= t * work[_IMAGE, k]
        if stop >= 0:  # that row stays at its bound, and the directions start afresh
            rose = work[_DIRECTION, stop] > 0
            dual[_BETA, stop] = dual[_UPPER if rose else _LOWER, stop]
            work[_FREE, stop], before = 0.0, np.inf
