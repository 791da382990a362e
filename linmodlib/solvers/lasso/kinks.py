"""The inner loop of `homotopy`, which goes from one kink to the next."""

import numpy as np

from linmodlib._compiled import (
    ANY_ORDER,
    MATRIX,
    MATRIX_OUT,
    VECTOR,
    VECTOR_OUT,
    compiled,
)
from linmodlib._types import Array, Indices
from linmodlib.solvers.cholesky_updates import backward, forward, join, leave

_PARALLEL = 1e-9  # a correlation that keeps pace with t belongs to a repeated column


@compiled(fastmath=ANY_ORDER)
def _find_drift(
    gram: Array, support: Indices, slope: Array, signs: Array, drift: Array
) -> None:
    """Work out ``gram @ slope`` from as few rows as can be. On the support it is s."""
    m = len(slope)
    if 3 * len(support) < m:
        for k in range(m):
            drift[k] = 0.0
        for j in support:
            rate = slope[j]
            for k in range(m):
                drift[k] += rate * gram[j, k]
        return
    for j in range(m):
        total = signs[j]
        if total == 0:
            for k in range(m):
                total += gram[j, k] * slope[k]
        drift[j] = total


def _next_kink(
    t: float, w: Array, slope: Array, c: Array, drift: Array, signs: Array
) -> tuple[float, int, float]:
    """Return how far t can fall, the coefficient that then changes, and its sign."""
    fall, which, new_sign = t, -1, 0.0
    for j in range(len(w)):
        if signs[j] != 0:
            if (
                signs[j] * w[j] < -signs[j] * slope[j] * fall
                and signs[j] * slope[j] < 0
            ):
                fall, which, new_sign = -w[j] / slope[j], j, 0.0
            continue
        for sign in (1.0, -1.0):
            room, closing = t - sign * c[j], 1 - sign * drift[j]
            if room < closing * fall and closing > _PARALLEL:
                fall, which, new_sign = room / closing, j, sign
    return max(fall, 0.0), which, new_sign


@compiled(
    *(
        MATRIX,
        MATRIX_OUT,
        VECTOR_OUT,
        VECTOR_OUT,
        "float64",
        VECTOR,
        MATRIX_OUT,
        "intp",
    ),
    calls=[forward, backward, join, leave, _find_drift, _next_kink],
    fastmath=ANY_ORDER,
    error_model="numpy",
)
def follow_kinks(
    gram: Array,
    R: Array,
    w: Array,
    c: Array,
    t: float,
    thresholds: Array,
    solutions: Array,
    most_kinks: int,
) -> int:
    """Fill `solutions` for falling `thresholds`, and return how many were reached.

    w is the solution at t, c its correlations, and R the factor of its support, with
    room to grow. All three are overwritten.
    """
    m, size, done = len(w), 0, 0
    support = np.empty(m, np.intp)
    signs, slope, drift, direction = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    for j in range(m):
        signs[j], support[size] = np.sign(w[j]), j
        size += w[j] != 0
    halfway, known = np.empty(m), 0  # R^-T signs, which a new column only lengthens
    for _ in range(most_kinks):
        # As t falls by 1, w gains `slope` and c loses `drift`.
        for i in range(known, size):
            halfway[i] = signs[support[i]]
        if known:
            for i in range(known):
                halfway[known] -= R[i, known] * halfway[i]
            halfway[known] /= R[known, known]
        else:
            forward(R, halfway[:size])
        for i in range(size):
            direction[i] = halfway[i]
        backward(R, direction[:size])
        for j in range(m):
            slope[j] = 0.0
        for i in range(size):
            slope[support[i]] = direction[i]
        _find_drift(gram, support[:size], slope, signs, drift)

        fall, which, sign = _next_kink(t, w, slope, c, drift, signs)
        while done < len(thresholds) and thresholds[done] >= t - fall:
            for j in range(m):
                solutions[done, j] = w[j] + max(t - thresholds[done], 0.0) * slope[j]
            done += 1
        if done == len(thresholds) or which < 0:
            break
        t -= fall
        for j in range(m):
            w[j] += fall * slope[j]
            c[j] -= fall * drift[j]
        w[which], signs[which] = 0.0, sign
        if sign == 0:
            place = 0
            while support[place] != which:
                place += 1
            leave(R, support[:size], place)
            size, known = size - 1, 0
        elif size < len(R) and join(R, support[:size], gram[which], gram[which, which]):
            support[size], known, size = which, size, size + 1
        else:
            break
    return done
