"""Follow the lasso's path from one kink to the next, and read solutions off it.

While the support S and the signs s stay the same, the solution is linear in the
threshold ``t = n lam / 2``, and so are the correlations::

    w_S = (X_S^T X_S)^-1 (X_S^T y - t s)

A straight piece ends when a coefficient reaches zero or a correlation reaches t. The
path is followed on a working set, through a batch of thresholds. One matrix product
then certifies the whole batch, or shows which columns were missing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from linmodlib._packing import packed_block, unpack_block
from linmodlib._progress import progress
from linmodlib._threads import threads_for
from linmodlib._types import Array, Indices
from linmodlib.certificate import Certificate
from linmodlib.solvers.lasso.kinks import follow_kinks
from linmodlib.solvers.lasso.on_gram import factorise
from linmodlib.solvers.lasso.problem import Penalty
from linmodlib.solvers.lasso.working_set import WorkingSet

# Where kinks come faster than this, coordinate descent is the cheaper way on.
_FREE_KINKS, _KINKS_PER_LAM = 32, 16
_LONGEST_FALL = 0.65  # the ratio of thresholds over which a working set can be guessed
_FEWEST_TO_CRAWL = 24  # columns
_WEAK_PIVOT = 0.03  # of a column's length, the part outside the span of those before it
_STOPS = 24  # on the way to a single lam, each of which allows some more kinks
_BATCH_ENTRIES = 2**15
_WORK_BETWEEN_INTERRUPTS = 2**32


class Stretch(NamedTuple):
    """The solutions for some successive values of lam."""

    coefs: Array
    intercepts: Array
    certificates: list[Certificate]


def homotopy(
    columns: WorkingSet, lams: Array, tol: float, max_iter: int
) -> Iterator[Stretch]:
    """Yield the solutions for decreasing `lams`, as far as they are cheap and sure."""
    problem, done = columns.problem, 0
    thresholds, c = problem.n / 2 * lams, problem.correlations_at_zero
    w, t, expected = np.zeros(len(c)), float(np.abs(c).max()), c
    longest = max(_BATCH_ENTRIES // max(problem.rows.shape), 10)
    advanced = True
    for _ in progress(range(4 * len(lams)), "Lasso path"):
        batch = thresholds[done:][:longest]
        if not len(batch):
            break
        if not columns.is_everything:
            batch = batch[: max(np.count_nonzero(batch >= _LONGEST_FALL * t), 1)]
        if not (columns.admit(w, expected, Penalty(batch[-1], 0.0)) or advanced):
            break
        V = _on_working_set(columns, w, c, t, batch, max_iter)
        if not len(V):
            break
        W, C, objectives, gaps = _judged(columns, V, batch[: len(V)])
        count = int(np.logical_and.accumulate(gaps <= tol * objectives).sum())
        done, advanced = done + count, count > 0
        if advanced:
            certificates = [
                Certificate(objective, max(gap, 0.0), 0, True)
                for objective, gap in zip(
                    objectives[:count].tolist(), gaps.tolist(), strict=False
                )
            ]
            intercepts = problem.y_mean - W[:count] @ problem.x_mean
            yield Stretch(W[:count], intercepts, certificates)
            # Expect a correlation to keep to its trend, or at best to fall as t does.
            trend, fall = C[count - 1] - c, _LONGEST_FALL
            w, c, t = W[count - 1], C[count - 1], min(t, batch[count - 1])
            expected = np.maximum(np.abs(c + fall * trend), fall * np.abs(c))
        if count < len(V):
            expected = np.maximum(np.abs(expected), np.abs(C[count:]).max(axis=0))


def start_on_path(columns: WorkingSet, lam: float, max_iter: int) -> Array | None:
    """Follow the path towards a single lam, if sweeps would crawl to it from zero.

    They do where columns are nearly dependent, and with few columns kinks are cheap.
    """
    problem = columns.problem
    if not columns.is_everything or len(columns.indices) < _FEWEST_TO_CRAWL:
        return None
    c, threshold = problem.correlations_at_zero, problem.n / 2 * lam
    t, gram = float(np.abs(c).max()), columns.gram()
    used = np.flatnonzero(gram.diagonal())
    if not 0 < threshold < t:
        return None
    R = factorise(gram, used, 0.0, columns.spare(len(used)))
    if R is not None and (R.diagonal() > _WEAK_PIVOT * problem.norms[used]).all():
        return None
    stops = threshold * (t / threshold) ** np.linspace(1, 0, _STOPS)
    V = _on_working_set(columns, np.zeros(len(c)), c, t, stops, max_iter)
    return V[-1] if len(V) else None


def _on_working_set(
    columns: WorkingSet, w: Array, c: Array, t: float, batch: Array, max_iter: int
) -> Array:
    """Return the set's coefficients for the first thresholds, given w and c at t."""
    gram = columns.gram(growing=True)
    v = w[columns.indices]
    support, size = np.flatnonzero(v), min(len(v), columns.problem.n_rows)
    solutions, R = np.empty((len(batch), len(v))), columns.spare(size)
    if count := len(support):
        if (
            count > size
            or factorise(gram, support, 0.0, packed_block(R, count)) is None
        ):
            return solutions[:0]
        unpack_block(R, count)
    per_lam = _KINKS_PER_LAM + len(support) // 16
    most = min(_FREE_KINKS + per_lam * len(batch), max_iter)
    most = min(most, _WORK_BETWEEN_INTERRUPTS // max(len(v) * size, 1))
    done = follow_kinks(gram, R, v, c[columns.indices], t, batch, solutions, most)
    return solutions[:done]


def _judged(
    columns: WorkingSet, V: Array, thresholds: Array
) -> tuple[Array, Array, Array, Array]:
    """Return w, the correlations, the objective and the gap for each row of V."""
    problem = columns.problem
    W = np.zeros((len(V), problem.rows.shape[1]))
    W[:, columns.indices] = V
    with threads_for(problem.rows.size):
        residuals = np.broadcast_to(columns.residuals(V), (len(V), len(problem.y)))
        C = problem.correlate(residuals)
    used: Indices | slice = slice(None)
    if not columns.is_everything:
        # Other columns have no part in the gap while they stay within the threshold.
        matters = np.abs(C).max(axis=0) > thresholds[-1]
        matters[columns.indices] = True
        used = matters.nonzero()[0]
    objectives, gaps = problem.objective_and_gap(
        Penalty(thresholds, 0.0), W.T[used], residuals.T, residuals.T, C.T[used], used
    )
    return W, C, objectives, gaps
