"""Coordinate descent that reads the columns themselves, and needs no Gram matrix.

The sweeps start from correlations that are known in float64, and work out only how
they change. So float32 copies of the columns will do, which are twice as quick to read.

Once the signs have settled, a sweep is a linear map, and its steps shrink along a few
slow directions. Mixing the latest results so that their steps cancel removes those
directions (Anderson's acceleration).
"""

from collections.abc import Iterator
from itertools import count

import numpy as np
from scipy.linalg.lapack import dposv

from linmodlib._compiled import ANY_ORDER, VECTOR, VECTOR_OUT, compiled
from linmodlib._types import Array, Indices
from linmodlib.solvers.coordinate_descent import sweep
from linmodlib.solvers.lasso.problem import Penalty

_MEMORY = 6
_MIX_EVERY = 2  # sweeps; more often saves none
_PLAIN_SWEEPS = 3  # while the signs are still changing
_FULL_EVERY = 4  # the sweeps in between skip the coefficients that are zero


def sweeps(
    units: Array,
    norms: Array,
    correlations: Array,
    w: Array,
    moved: Array,
    scale: float,
    penalty: Penalty,
) -> Iterator[float]:
    """Update w, and yield how far from optimal a correlation was in each sweep.

    The rows of `units` are the columns over their norms. `moved` starts at zero, and
    follows the change in the residuals over `scale`. Both are float32.
    """
    ws, steps = np.empty((2, _MEMORY, len(w)))  # the latest, in no particular order
    moves = np.empty((_MEMORY, len(moved)), np.float32)
    data, lengths = (units, norms, correlations, scale), norms / scale
    for done in count(-_PLAIN_SWEEPS):
        place, known = done % _MEMORY, slice(done + 1)
        steps[place] = w
        full = (done + _PLAIN_SWEEPS) % _FULL_EVERY == 0
        visits = np.arange(len(w)) if full else w.nonzero()[0]
        yield _sweep_columns(*data, visits, w, moved, *penalty)
        if done < 0:
            continue
        ws[place], moves[place] = w, moved
        steps[place] = (w - steps[place]) * lengths
        due = done > 0 and done % _MIX_EVERY == 0
        if not due or (shares := _cancelling(steps[known])) is None:
            continue
        mixed = shares @ ws[known]
        if (np.sign(mixed) == np.sign(w)).all():
            w[:], moved[:] = mixed, shares @ moves[known]


def _cancelling(steps: Array) -> Array | None:
    """Return the shares, summing to 1, that give the shortest mix of the steps."""
    products = steps @ steps.T
    products.flat[:: len(steps) + 1] *= 1 + 1e-8
    _, shares, failed = dposv(products / (products.max() or 1.0), np.ones(len(steps)))
    return None if failed or not np.isfinite(shares.sum()) else shares / shares.sum()


@compiled(
    *("float32[:, ::1]", VECTOR, VECTOR, "float64", "intp[::1]"),
    *(VECTOR_OUT, "float32[::1]", "float64", "float64"),
    calls=[sweep],
    fastmath=ANY_ORDER,
)
def _sweep_columns(
    units: Array,
    norms: Array,
    correlations: Array,
    scale: float,
    visits: Indices,
    w: Array,
    moved: Array,
    threshold: float,
    ridge: float,
) -> float:
    """Hand `sweep` one column at a time, as a problem of its own."""
    gram, correlation, own = np.empty((1, 1)), np.empty(1), np.empty(1)
    worst, pending, last = 0.0, np.float32(0), 0
    for j in visits:
        # The last column's change reaches the residuals while this one is fetched.
        total = np.float32(0)
        for i in range(len(moved)):
            moved[i] = entry = moved[i] - pending * units[last, i]
            total += units[j, i] * entry
        gram[0, 0], own[0] = norms[j] ** 2, w[j]
        correlation[0] = correlations[j] + total * norms[j] * scale
        sweep(gram, correlation, own, threshold, ridge)
        change, w[j] = own[0] - w[j], own[0]
        pending, last = np.float32(change * norms[j] / scale), j
        worst = max(worst, abs(change) * (gram[0, 0] + ridge))
    for i in range(len(moved) if pending else 0):
        moved[i] -= pending * units[last, i]
    return worst
