"""Finish the kernel dual exactly, once it is nearly known which rows are free.

At the optimum each free support vector lies on the margin (or on the edge of the
tube), which is one linear equation for each. A step solves those equations. If a
coefficient meets its bound on the way, it stays there and leaves the free set. If
none does, the row that most violates optimality joins the set.
"""

import numpy as np

from linmodlib._compiled import VECTOR, VECTOR_OUT, compiled
from linmodlib._kernel_matrix import EPS
from linmodlib._submatrix import submatrix
from linmodlib._threads import threads_for
from linmodlib._types import Array, Indices
from linmodlib.solvers.kernel.bordered import BorderedSystem
from linmodlib.solvers.kernel.dual import Dual


def active_set_steps(K: Array, dual: Dual, max_steps: int) -> None:
    """Improve `dual` in place, until it is optimal or the steps run out."""
    lengths = np.sqrt(np.abs(K.diagonal()))
    free, b = dual.free(), dual.middle()
    for _ in range(max_steps):
        terms = lengths * dual.beta
        rounding = lengths * (8 * EPS * (terms @ terms) ** 0.5)
        if len(rows := free.nonzero()[0]):
            b, blocked = _solve_on(K, dual, rows, b, rounding[rows])
            if blocked is not None:
                free[blocked] = False
                continue
        rise, fall = dual.slopes()
        b = b if len(rows) else dual.middle()
        excess = np.maximum(rise - b, b - fall) - 2 * rounding
        excess[rows] = 0.0
        if not excess[worst := excess.argmax()] > 8 * EPS * abs(b):
            return
        free[worst] = True


def _solve_on(
    K: Array, dual: Dual, rows: Indices, b: float, rounding: Array
) -> tuple[float, int | None]:
    """Step towards the optimum over `rows`; return b, and the row that cut it short."""
    piece = dual.subset(rows).smooth_piece(b)
    # A row that rounding leaves inside the margin costs C in the gap, and outside
    # it only abs(beta). So where beta is far below C, aim just outside.
    slight = np.abs(piece.beta) < 0.01 * (piece.upper - piece.lower)
    aim = piece.residual - b + slight * np.sign(piece.beta) * rounding
    with threads_for(len(rows) ** 2):
        system = BorderedSystem(lambda: submatrix(K, rows, rows), 0.0)
        direction, shift = system.solve(aim)
    first = _step_within_box(piece.beta, direction, piece.lower, piece.upper)
    dual.move(K, rows, piece.beta)
    return (b + shift, None) if first < 0 else (b, int(rows[first]))


@compiled(VECTOR_OUT, VECTOR, VECTOR, VECTOR)
def _step_within_box(beta: Array, direction: Array, lower: Array, upper: Array) -> int:
    """Add `direction`, less its mean, or stop at a bound and return whose, else -1."""
    mean = 0.0
    for i in range(len(beta)):
        mean += direction[i] / len(beta)
    length, first = 1.0, -1
    for i in range(len(beta)):
        step = direction[i] - mean
        room = (upper[i] if step > 0 else lower[i]) - beta[i]
        if step != 0 and room / step < length:
            length, first = room / step, i
    for i in range(len(beta)):
        step = direction[i] - mean
        beta[i] = min(max(beta[i] + length * step, lower[i]), upper[i])
        if i == first:
            beta[i] = upper[i] if step > 0 else lower[i]
    return first
