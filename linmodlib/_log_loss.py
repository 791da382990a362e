"""The loops that work out log losses and their slopes, in float32 or float64."""

import numpy as np

from linmodlib._compiled import compiled
from linmodlib._exp import log_one_plus, small_exp, split_exponent
from linmodlib._types import Array, Indices

_RUN = 256  # rows, whose intermediate values stay in the nearest cache

_loop = compiled(
    calls=[split_exponent, small_exp, log_one_plus],
    fastmath={"contract"},
    error_model="numpy",
)


@_loop
def two_classes(y: Array, f: Array, losses: Array, slopes: Array) -> None:
    """Fill in log(1 + exp(-y f)), and its derivative in f."""
    odds, powers = np.empty(_RUN), np.empty(_RUN)  # the odds of the less likely class
    for start in range(0, len(f), _RUN):
        first, rows = np.uint64(start), range(np.uint64(min(_RUN, len(f) - start)))
        for i in rows:
            margin = y[first + i] * f[first + i]
            odds[i], powers[i] = split_exponent(-abs(np.float64(margin)))
        for i in rows:
            odds[i] = small_exp(odds[i]) * powers[i]
        for i in rows:
            losses[first + i] = log_one_plus(odds[i])
        for i in rows:
            margin = y[first + i] * f[first + i]
            chance = (1.0 if margin < 0 else odds[i]) / (1 + odds[i])
            slopes[first + i] = -y[first + i] * chance
            losses[first + i] -= margin if margin < 0 else 0.0


@_loop
def many_classes(y: Indices, f: Array, losses: Array, slopes: Array) -> None:
    """Fill in log(sum_k exp(f_k)) - f_y, and its gradient. f has a row for each k.

    Every y must be a class number.
    """
    top, others = np.empty(_RUN), np.empty(_RUN)
    rests, scales = np.empty(_RUN), np.empty(_RUN)
    for start in range(0, len(y), _RUN):
        first, rows = np.uint64(start), range(np.uint64(min(_RUN, len(y) - start)))
        for i in rows:
            top[i], others[i] = -np.inf, 0.0
        for k in range(len(f)):
            for i in rows:
                top[i] = f[k, first + i] if f[k, first + i] > top[i] else top[i]
        for k in range(len(f)):
            for i in rows:
                rests[i], scales[i] = split_exponent(f[k, first + i] - top[i])
            for i in rows:
                slopes[k, first + i] = term = small_exp(rests[i]) * scales[i]
                # Summing the other classes apart keeps the digits of a loss near zero.
                others[i] += term if y[first + i] != k else 0.0
        for i in rows:
            k = y[first + i]
            scales[i], slopes[k, first + i] = slopes[k, first + i], -others[i]
            top[i] -= f[k, first + i]
        for i in rows:
            losses[first + i] = log_one_plus(others[i] + (scales[i] - 1)) + top[i]
            scales[i] = 1 / (others[i] + scales[i])
        for k in range(len(f)):
            for i in rows:
                slopes[k, first + i] *= scales[i]
