"""Solve for one lam after another, in rounds on a working set of columns.

Each round improves the coefficients of the set, and then looks at all the
correlations: they give the duality gap, and the columns to add. While the set is still
changing a round is a few sweeps. After that it is an exact solve, unless more sweeps
would cost less. If the rounds stall, the active-set method finishes.
"""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from itertools import islice

import numpy as np

from linmodlib._progress import progress
from linmodlib._types import Array
from linmodlib.certificate import Certificate
from linmodlib.solvers.lasso.active_set import active_set
from linmodlib.solvers.lasso.compression import compressed
from linmodlib.solvers.lasso.problem import LassoFit, Penalty
from linmodlib.solvers.lasso.working_set import WorkingSet

_LONGEST_JUMP = 16.0  # on wide data, a lam that must fall further falls by halves
_MOST_STOPS = 40
_EXACT_GAP = 1e-12
_GRAM_NOISE = 1e-14
_SMALL_SUPPORT, _LARGE_SUPPORT = 200, 300
_SWEEPING_ROUNDS = 12
_ROUGH_SWEEPS = 10
_ROUGH_ERROR = 0.1  # as a share of the first sweep's
_SETTLED = 0.05  # the most columns waiting to enter, for each in the support
_CHEAP_SOLVE = 6  # sweeps
_FEWEST_TO_FINISH = 60  # sweeps; any solve that costs fewer is worth its digits


class _Outcome(Enum):
    """How far a round took w."""

    ROUGH = auto()  # not far enough to be worth a certificate
    NEW_SET = auto()
    SAME_SET = auto()  # to the optimum on a set that had no need to grow


class Descent:
    """Carries w, its correlations and the working set from one lam to the next."""

    def __init__(
        self,
        working_set: WorkingSet,
        l1_ratio: float,
        tol: float,
        max_iter: int,
    ) -> None:
        self.working_set = working_set
        self.problem = problem = working_set.problem
        self.l1_ratio, self.tol, self.max_iter = l1_ratio, tol, max_iter
        self.w = np.zeros(problem.rows.shape[1])
        self.residuals, self.correlations = problem.y, problem.correlations_at_zero
        self.lam = problem.lam_max(l1_ratio)
        self._sweeping_rounds, self._just_started = 0, False
        self._overcounted = False  # sweeps on over n columns leave extra ones in use
        self._dual_certificate: Certificate | None = None

    def start_at(self, w: Array, lam: float = 0.0) -> None:
        """Go on from w, which is the solution at `lam` if that is given."""
        self._move_to(np.where(self.problem.norms > 0, w, 0.0))
        self.lam, self._just_started = min(self.lam, lam), True

    def fit(self, lam: float) -> LassoFit:
        """Return the solution for a lam no larger than the last."""
        certificate = self._as_started(lam) or self._descend_to(lam)
        self.lam = min(self.lam, lam)
        return LassoFit(self.w.copy(), self.problem.intercept(self.w), certificate)

    def _as_started(self, lam: float) -> Certificate | None:
        """Certify a start that needs no step, having about every digit already."""
        if not self._just_started or self.l1_ratio < 1:
            return None
        self._just_started = False
        certificate = self._certify(self.problem.penalty(lam, self.l1_ratio), 1)
        exact = certificate.gap <= min(self.tol, _EXACT_GAP) * certificate.objective
        return certificate if exact else None

    def _descend_to(self, lam: float) -> Certificate:
        goal = self.problem.penalty(lam, self.l1_ratio)
        stops = self._stops_before(lam)[: self.max_iter - 1]
        self._sweeping_rounds = len(stops) + _SWEEPING_ROUNDS
        for done, stop in enumerate(progress(stops, "Lasso")):
            if self._lost_in_rounding(stop):
                return self._finish(goal, done)
            self._round(stop, passing=True)
        return self._converge(goal, len(stops))

    def _stops_before(self, lam: float) -> list[Penalty]:
        """Return penalties to pass through: a long jump lets in too many columns."""
        n, d = self.problem.n_rows, len(self.w)
        if d < n or self.lam <= _LONGEST_JUMP * lam:
            return []
        halves = (self.lam / 2**k for k in range(1, _MOST_STOPS + 1))
        stops = [stop for stop in halves if stop > 1.5 * lam]
        return [self.problem.penalty(stop, self.l1_ratio) for stop in stops]

    def _converge(self, penalty: Penalty, n_iter: int) -> Certificate:
        last_gap = np.inf
        for step in progress(range(n_iter + 1, self.max_iter + 1), "Lasso"):
            outcome = self._round(penalty, passing=False)
            if outcome is _Outcome.ROUGH:
                if step < self.max_iter:
                    continue
                self._move_to(self.w)  # a certificate needs exact residuals
            certificate = self._certify(penalty, step)
            if self._is_final(certificate):
                break
            slow = outcome is not _Outcome.NEW_SET and certificate.gap >= last_gap / 2
            if slow and not self._can_grow(penalty):
                break
            last_gap = certificate.gap
        if self._is_final(certificate) or certificate.n_iter == self.max_iter:
            return certificate
        return self._finish(penalty, certificate.n_iter)

    def _can_grow(self, penalty: Penalty) -> bool:
        on_dual = self._dual_certificate is not None
        return not on_dual and self.working_set.lacks_any(
            self.correlations, penalty.threshold
        )

    def _lost_in_rounding(self, penalty: Penalty) -> bool:
        """Say whether the Gram matrix's rounding errors rival the lasso's threshold."""
        norms = self.problem.norms[self.w != 0]
        if penalty.ridge > 0 or len(norms) == 0:
            return False
        size = norms.mean() * (norms @ np.abs(self.w[self.w != 0]))
        return bool(penalty.threshold < _GRAM_NOISE * size)

    def _finish(self, penalty: Penalty, n_iter: int) -> Certificate:
        steps = range(n_iter + 1, self.max_iter + 1)
        small = compressed(self.problem)
        w, certificate = active_set(small, penalty, self.w, self.tol, steps)
        self._move_to(w)
        return certificate

    def _is_final(self, certificate: Certificate) -> bool:
        """Hold the lasso to a relative gap: at a tiny lam any dense fit converges."""
        if self.l1_ratio == 1:
            return certificate.gap <= self.tol * certificate.objective
        return certificate.converged

    def _round(self, penalty: Penalty, passing: bool) -> _Outcome:
        """Improve w on the working set. A penalty in `passing` needs no digits."""
        n, size = self.problem.n_rows, int(np.count_nonzero(self.w))
        crowded = penalty.ridge > 0 and size > max(1.5 * n, _SMALL_SUPPORT)
        if crowded and not self._overcounted:
            return self._round_on_dual(penalty)
        columns, outcome, self._dual_certificate = self.working_set, None, None
        waiting = columns.admit(self.w, self.correlations, penalty)
        # Without the ridge, sweeps crawl as the support nears n.
        sweepable = 2 * size < n or (self._is_dense_net(penalty) and not crowded)
        if self._sweeping_rounds and sweepable:
            self._sweeping_rounds -= 1
            outcome = self._sweep(penalty, rough=passing or waiting > _SETTLED * size)
        self._overcounted = outcome is not None and size > n
        if outcome is None:
            columns.minimise(self.w, self.correlations, penalty, passing)
            self.residuals = columns.residuals(self.w[columns.indices])
            outcome = _Outcome.NEW_SET if waiting else _Outcome.SAME_SET
        self.correlations = self.problem.correlate(self.residuals)
        return outcome

    def _sweep(self, penalty: Penalty, rough: bool) -> _Outcome | None:
        """Sweep over the columns, or return None where a solve would be cheaper."""
        budget = self.working_set.price_of_solve
        if budget <= (_CHEAP_SOLVE if rough else _FEWEST_TO_FINISH):
            return None
        control = (
            _take_a_few if rough else partial(_falls_to, self._goal(penalty), budget)
        )
        finished, self.residuals = self.working_set.sweep(
            self.w, self.residuals, self.correlations, penalty, control
        )
        if finished:
            self.residuals = self.problem.residuals(self.w)
            return _Outcome.NEW_SET
        if rough:
            return _Outcome.ROUGH
        self._sweeping_rounds = 0
        return None

    def _goal(self, penalty: Penalty) -> float:
        """Return the error in a correlation that leaves about the gap allowed."""
        loss, price = self.residuals @ self.residuals, penalty.value(self.w)
        # The lasso's gap is about the penalty times that error over the threshold.
        goal = float(self.tol * penalty.threshold * (1 + loss / (price or np.inf)) / 2)
        if not self._is_dense_net(penalty):
            return goal
        # With a ridge it is also within the errors' sum of squares over the ridge.
        each = self.tol * float(loss + price) / int(np.count_nonzero(self.w))
        return max(goal, (each * penalty.ridge) ** 0.5)

    def _is_dense_net(self, penalty: Penalty) -> bool:
        return penalty.ridge > 0 and bool(np.count_nonzero(self.w) > _LARGE_SUPPORT)

    def _round_on_dual(self, penalty: Penalty) -> _Outcome:
        # Imported here because it brings in scipy.optimize, which few fits need.
        from linmodlib.solvers.lasso.elastic_net_dual import dual_newton

        self.working_set = WorkingSet(self.problem)  # frees the old one's memory
        w, self._dual_certificate = dual_newton(self.problem, penalty, self.w, self.tol)
        self._move_to(w)
        return _Outcome.SAME_SET

    def _certify(self, penalty: Penalty, n_iter: int) -> Certificate:
        if self._dual_certificate is not None:
            return replace(self._dual_certificate, n_iter=n_iter)
        return self.problem.certify(
            penalty, self.w, self.residuals, self.correlations, n_iter, self.tol
        )

    def _move_to(self, w: Array) -> None:
        self.w, self.residuals = w, self.problem.residuals(w)
        self.correlations = self.problem.correlate(self.residuals)


def _take_a_few(errors: Iterator[float]) -> bool:
    """Draw errors until they are well below the first, which finishes nothing."""
    enough = _ROUGH_ERROR * next(errors)
    for error in islice(errors, _ROUGH_SWEEPS - 1):
        if error < enough:
            break
    return False


def _falls_to(goal: float, budget: int, errors: Iterator[float]) -> bool:
    """Draw errors until one meets the goal, or their rate says that none will."""
    seen: list[float] = []
    for left in progress(range(budget, 0, -1), "Lasso"):
        seen.append(error := next(errors))
        if error <= goal:
            return True
        # The rate over the later half of the sweeps is not fooled by a brief stall.
        if (span := max(len(seen) // 2, 4)) < len(seen):
            fall = min(error / seen[-1 - span], 1)
            if error * fall ** (left / span) > goal:
                break
    return False
