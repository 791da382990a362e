"""Solve the dual of a kernel SVM or SVR (see `kernel.dual`), a working set at a time.

A round takes the free support vectors and some rows that violate optimality,
computes their kernel matrix, and improves their coefficients by SMO with the others
held fixed. If SMO crawls, an interior-point method solves the working set instead,
or a linear solver takes all the rows at once if their kernel matrix has low rank.
One pass over the changed columns then updates every score, and gives the gap.
"""

from dataclasses import dataclass

import numpy as np

from linmodlib._kernel_matrix import EPS, KernelMatrix, score_rounding
from linmodlib._progress import progress
from linmodlib._threads import threads_for
from linmodlib._types import Array, Indices
from linmodlib.certificate import DEFAULT_TOL, Certificate, allowed_gap, certify
from linmodlib.solvers.kernel.active_set import active_set_steps
from linmodlib.solvers.kernel.dual import Dual, Solution
from linmodlib.solvers.kernel.interior_point import interior_point
from linmodlib.solvers.kernel.low_rank import low_rank_factor
from linmodlib.solvers.kernel.primal import svm_on_features
from linmodlib.solvers.smo import smo_steps
from linmodlib.solvers.svm_duality import Loss, balanced, baseline_objective

MAX_ITER = 5000
CACHE_SIZE = 1000.0

_NEWCOMERS = 512  # the fewest rows a working set may take besides the free ones
_WHOLE_PROBLEM = 3 * _NEWCOMERS  # rows that form a single working set
_TINY = 128  # rows, for which the calls around SMO take longer than its steps
_MAX_RANK = 400
_STEPS_BETWEEN_INTERRUPTS = 20_000


def solve_kernel_svm(
    matrix: KernelMatrix,
    y: Array,
    loss: Loss,
    lam: float,
    weights: Array,
    *,
    tol: float = DEFAULT_TOL,
    max_iter: int = MAX_ITER,
    cache_size: float = CACHE_SIZE,
) -> tuple[Solution, Certificate]:
    """Minimise the weighted hinge or epsilon-insensitive loss + ``lam ||f||^2``.

    The weights are positive, and `max_iter` counts rounds. `cache_size`, in
    megabytes, bounds a working set's kernel matrix plus any factorisation of it.
    """
    baseline = baseline_objective(loss, y, weights)
    dual = Dual.at_zero(loss, y, weights / (2 * lam))
    rounds, record = _Rounds(matrix, y, loss, dual, cache_size), _Record()

    def solution() -> Solution:
        with threads_for(len(y)):  # BLAS threads, once woken, would slow the tiles
            return Solution.of(loss, y, dual.beta, y - dual.residual, lam, weights)

    for n_iter in progress(range(1, max_iter + 1), "working sets"):
        stuck = record.idle_rounds >= rounds.patience
        # A free row adds at most its weight times the violation to the gap.
        exposed = max(float(weights[dual.free()].sum()), 0.05 * float(weights.sum()))
        rounds.advance(stuck, 2 * allowed_gap(record.dual, baseline, tol) / exposed)
        fit = solution()
        if rounds.drift > 0.01 * allowed_gap(max(fit.dual, 0.0), baseline, tol):
            rounds.recompute_residual()
            fit = solution()
        certificate = certify(fit.primal, fit.gap, baseline, n_iter, tol)
        if certificate.converged:
            return fit, certificate
        fit = record.best_after(fit, rounds.least_gain)
        if record.idle_rounds > 2 * rounds.patience:
            break
    return fit, certify(fit.primal, fit.gap, baseline, n_iter, tol)


def rows_in_cache(cache_size: float) -> int:
    """Return the size of the largest kernel matrix that these megabytes can hold."""
    return max(int(np.sqrt(cache_size * 1e6 / 8)), 32)


class _Rounds:
    """Improves `dual` in place, and keeps what one round leaves for the next."""

    def __init__(
        self, matrix: KernelMatrix, y: Array, loss: Loss, dual: Dual, cache_size: float
    ) -> None:
        self.matrix, self.y, self.loss, self.dual = matrix, y, loss, dual
        self.capacity = rows_in_cache(cache_size)
        self.capacity_with_factor = int(self.capacity / np.sqrt(2))
        self.drift, self.tried_low_rank = 0.0, False
        self.room = np.empty(0)
        self._choose_rows()
        _limit_to_precision(dual, self.K, y)

    @property
    def patience(self) -> int:
        """The rounds without gain after which SMO counts as stuck."""
        return 1 if len(self.rows) == len(self.y) else 4

    @property
    def least_gain(self) -> float:
        """The relative rise in the dual that counts as a gain.

        Rounds gain slowly, but steadily, if the cache cannot hold all the free rows.
        """
        return 1e-14 if self.dual.free().sum() > 3 * self.capacity // 4 else 1e-6

    def _choose_rows(self) -> None:
        self.rows, self.reduction = _working_set(self.dual, self.capacity)
        size, limit = len(self.rows) ** 2, min(self.capacity, len(self.y)) ** 2
        if len(self.rows) == len(self.y) <= _WHOLE_PROBLEM:
            self.K, self.stale = self.matrix.to_array(), False
            return
        # Memory that has been used is quicker to fill than memory that is new.
        if not size <= len(self.room) <= limit:
            self.K = self.room = np.empty(0)  # freed before more is allocated
            self.room = np.empty(min(2 * size, limit))
        self.K, self.stale = self.matrix.subset(self.rows).to_array(self.room), False

    def advance(self, stuck: bool, enough: float) -> None:
        """Take one round, by SMO unless it is `stuck`, to a violation of `enough`."""
        if self.stale:
            self._choose_rows()
        K, part = self.K, self.dual.subset(self.rows)
        whole = len(K) == len(self.y)
        self.stale = not whole
        if not stuck and _run_smo(K, part, self.reduction, enough):
            if whole and len(K) <= min(self.capacity_with_factor, _WHOLE_PROBLEM):
                active_set_steps(K, part, max_steps=5)  # full precision, cheaply
        elif not whole and not self.tried_low_rank and self._solve_in_low_rank():
            return
        elif max(len(self.room), K.size) > self.capacity_with_factor**2:
            self.capacity, self.stale = self.capacity_with_factor, True
        elif part.violation() > 0:
            with threads_for(K.size):
                interior_point(K, part)
                active_set_steps(K, part, max_steps=50)
        self._take_over(part)

    def _solve_in_low_rank(self) -> bool:
        """Start afresh near the optimum, if the kernel matrix has a thin factor."""
        self.tried_low_rank, dual, n = True, self.dual, len(self.y)
        # Its solver holds six arrays of the factor's size.
        room = (self.capacity**2 - self.room.size) // (6 * n)
        error = np.ptp(self.y) / (dual.upper - dual.lower).max()
        L = low_rank_factor(self.matrix, min(_MAX_RANK, room), error)
        if L is None:
            return False
        C = np.maximum(dual.upper, -dual.lower)  # the weights, if lam is 1 / 2
        beta = svm_on_features(L, self.y, self.loss, 0.5, C)[0].beta
        dual.beta[:] = beta if abs(beta.sum()) <= 1e-13 * C.max() else balanced(beta)
        self.recompute_residual()
        return True

    def _take_over(self, part: Dual) -> None:
        """Copy in the working set's result, and update the other rows' residuals."""
        dual, rows, change = self.dual, self.rows, np.zeros(len(self.y))
        change[rows] = part.beta - dual.beta[rows]
        dual.beta[rows], dual.residual[rows] = part.beta, part.residual
        # Updating is cheaper than recomputing, but its rounding errors add up.
        self.drift += float(EPS * self.K.diagonal().max() * np.abs(change).sum())
        if len(rows) < len(change):
            others = np.delete(np.arange(len(change)), rows)
            dual.residual[others] -= self.matrix.times(change, others)

    def recompute_residual(self) -> None:
        """Compute every score from beta alone, as prediction will."""
        self.dual.residual = self.y - self.matrix.times(self.dual.beta)
        self.drift = 0.0


def _working_set(dual: Dual, capacity: int) -> tuple[Indices, float]:
    """Return the rows most likely to change, and the factor to cut their violation by.

    It pays to solve them precisely only if no row outside is waiting to move.
    """
    n = len(dual.beta)
    if n <= min(capacity, _WHOLE_PROBLEM):
        return np.arange(n), 1e-5 if n <= _TINY else 1e-3
    free = np.flatnonzero(dual.free())
    newcomers = min(max(n // 12, _NEWCOMERS), 4 * _NEWCOMERS)
    size = min(capacity, newcomers + 3 * len(free) // 2)
    if n <= min(capacity, size + _NEWCOMERS):
        return np.arange(n), 1e-3
    rise, fall = dual.slopes()
    b = np.median(rise[free]) if len(free) else dual.middle()
    urgency = np.maximum(rise - b, b - fall)
    waiting = int(np.count_nonzero(urgency >= 0)) - len(free)
    size = min(size, len(free) + 3 * waiting + _NEWCOMERS // 2)
    kept = free[_largest(urgency[free], 3 * size // 4)]
    if waiting > max(size, newcomers):
        # The worst violators lie close together, so moving a few would satisfy the
        # rest. A sample of all the violators gets more done in a round.
        lottery = np.random.default_rng(waiting).random(n)
        urgency = np.where(urgency > 0, lottery, urgency)
    urgency[kept] = np.inf
    # A step needs a row that can rise and a row that can fall.
    urgency[_largest(rise, size // 16)] = urgency[_largest(-fall, size // 16)] = np.inf
    settled = len(free) + 2 * waiting <= size
    return np.sort(_largest(urgency, size)), 3e-5 if settled else 0.1


def _largest(values: Array, count: int) -> Indices:
    if count >= len(values):
        return np.arange(len(values))
    return np.argpartition(values, -count)[-count:]


def _run_smo(K: Array, dual: Dual, reduction: float, enough: float) -> bool:
    """Cut the violation by that factor, or fail at about the interior point's cost."""
    top, bottom = dual.extremes()
    goal = min(max(reduction * (top - bottom), enough), 0.1 * (top - bottom))
    goal = max(goal, 100 * EPS * np.abs(dual.residual).max())
    budget: int = 30 * len(K) + len(K) ** 2 // 20
    # In regression, stop early to let coefficients at zero change their sign.
    early = (0.2 if len(K) > _TINY else 0.02) if dual.epsilon else 0.0
    while top - bottom > goal:
        if budget <= 0:
            return False
        piece = dual.smooth_piece((top + bottom) / 2)
        before = piece.residual.copy()
        tol = max(0.9 * goal, early * (top - bottom))
        box = (piece.lower, piece.upper)
        steps = min(budget, _STEPS_BETWEEN_INTERRUPTS)
        budget -= 100 + smo_steps(K, piece.beta, piece.residual, *box, tol, steps)
        if piece is not dual:
            dual.residual += piece.residual - before
        top, bottom = dual.extremes()
    return True


def _limit_to_precision(dual: Dual, K: Array, y: Array) -> None:
    """Shrink a box so wide that rounding in ``K beta`` would swamp the scores.

    That acts like a larger lam. The result is still judged by the true problem.
    """
    rounding = score_rounding(K)
    if rounding > 0 and (spread := y.max() - y.min()):
        largest = 1e-4 * spread / rounding
        dual.lower = np.maximum(dual.lower, -largest)
        dual.upper = np.minimum(dual.upper, largest)


@dataclass
class _Record:
    """The best that the rounds have reached, and how long ago."""

    best: Solution | None = None
    dual: float = 0.0
    gap: float = np.inf
    idle_rounds: int = 0

    def best_after(self, fit: Solution, least_gain: float) -> Solution:
        """Count a round, and return the solution with the lowest objective so far."""
        gained = fit.gap < 0.95 * self.gap or fit.dual > self.dual * (1 + least_gain)
        self.idle_rounds = 0 if gained else self.idle_rounds + 1
        self.dual, self.gap = max(self.dual, fit.dual), min(self.gap, fit.gap)
        if self.best is None or fit.primal < self.best.primal:
            self.best = fit
        return self.best
