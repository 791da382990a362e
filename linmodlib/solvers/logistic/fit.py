"""Minimise mean log loss + lam ||w||^2, and certify the answer.

The attempts below run from the cheapest to the surest, and the first to prove a small
enough duality gap ends the fit:

1. where exact Hessians are dear, quasi-Newton steps;
2. for wide data, the same problem in n unknowns; otherwise Newton's method;
3. where columns are collinear, or nearly, Newton's method in a whitening basis;
4. Newton's method through singular Hessians. One wild row makes the columns look
   collinear, but only until it is well fitted.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.linalg import solve_triangular

from linmodlib._memory import require_memory
from linmodlib._progress import progress
from linmodlib._threads import one_blas_thread, threads_for
from linmodlib._types import Array, Indices
from linmodlib.certificate import DEFAULT_TOL, Certificate, allowed_gap, certify
from linmodlib.solvers.doubled import sum_exactly
from linmodlib.solvers.logistic.basis import gram_root, whiten
from linmodlib.solvers.logistic.curvature import glance, gradient_price, newton_price
from linmodlib.solvers.logistic.duality import gradient_gap, newton_gap, sampled_gap
from linmodlib.solvers.logistic.newton import Proposal, backtrack, newton_steps
from linmodlib.solvers.logistic.point import Point
from linmodlib.solvers.logistic.problem import Problem
from linmodlib.solvers.logistic.quasi_newton import quasi_newton_steps
from linmodlib.solvers.logistic.separation import (
    has_run_away,
    runs_away,
    separates_completely,
)

DEFAULT_MAX_ITER = 10_000

_CHEAP_NEWTON = 1.4e7  # see `curvature` for the unit of prices
_TYPICAL_NEWTON_STEPS = 8
_MOST_NEWTON_STEPS = 200
_MOST_UNKNOWNS = 4000
_FEWEST_QUASI_STEPS = 30
_PROOF_ROWS_PER_COLUMN = 20
_PROOF_STEPS = 3
_LONGEST_STRIDE = 32
_FEWEST_WORTHWHILE_STEPS = 6
_PILOT_ROWS_PER_COLUMN = 25
_PILOT_FEWEST_COLUMNS = 40
_PILOT_STEPS = 4
_PILOT_STRIDE = 4
_LAST_PROMISE = 1e-13
_FULL_PRECISION = 1e-20
_LARGE_OFFSET = 10.0

_SEPARABLE = (
    "The classes are separable: a plane splits at least one from another, apart from "
    "any rows that lie on it. With lam=0 the coefficients then grow without limit, "
    "and there is no finite optimum. Use lam > 0."
)

Attempt = tuple[Point, float]  # a point and its duality gap


def fit_logistic(
    X: Array,
    y: Indices,
    weights: Array,
    lam: float,
    fit_intercept: bool = True,
    tol: float = DEFAULT_TOL,
    max_iter: int = DEFAULT_MAX_ITER,
) -> tuple[Array, Array, Certificate]:
    """Return w with shape (k, d), b with shape (k,), and the certificate.

    `y` holds every class number from 0 to K - 1, and the weights are positive and sum
    to 1. Two classes have k = 1 score, and more have k = K. With ``lam=0``, separable
    classes raise a ValueError.
    """
    offset = _large_offset(X) * fit_intercept
    if offset.any():
        X = X - offset
    problem = Problem(X, y, weights, int(y.max()) + 1, lam, fit_intercept)
    search = _Search(problem, offset, tol, max_iter)
    with threads_for(X.size):
        point, gap = search.run()
    w = problem.coef(point.theta).copy()
    b = point.theta[:, -1].copy() if fit_intercept else np.zeros(len(w))
    if offset.any():
        # A large b is rounded coarsely, and the certificate is for the b returned.
        b = _moved_intercepts(b, -w, offset)
        with threads_for(X.size):
            rounded = problem.at(np.column_stack([w, _moved_intercepts(b, w, offset)]))
        point, gap = rounded, gap + rounded.objective - point.objective
    return w, b, certify(point.objective, gap, problem.baseline, search.n_iter, tol)


def _large_offset(X: Array) -> Array:
    """Return the centre of each column that lies far from zero, and 0 for the rest."""
    sample = glance(X)
    low, high = sample.min(axis=0), sample.max(axis=0)
    return (low + high) / 2 * (np.abs(low + high) > _LARGE_OFFSET * (high - low))


def _moved_intercepts(b: Array, w: Array, x: Array) -> Array:
    """Return b + w @ x, rounded only once."""
    return np.array([sum_exactly(*row, x)[0] for row in zip(b, w, strict=True)])


@dataclass
class _Search:
    """The attempts on one problem, which share a budget of steps."""

    problem: Problem
    offset: Array  # already taken off the rows
    tol: float
    max_iter: int
    n_iter: int = 0

    def run(self) -> Attempt:
        """Return the first attempt that converges, or else the best."""
        problem, points = self.problem, []
        # No loss is negative. Without a penalty, though, there may be no minimum.
        floor = 0.0 if problem.lam > 0 else -np.inf
        # Wide data are searched in their whitening basis, which is far smaller.
        n, d = problem.X.shape
        look_for_separation = problem.lam == 0 and d <= n
        for point, gap in self._attempts():
            gap = min(gap, point.objective - floor)
            if gap <= self._allowed(point):
                return point, gap
            if look_for_separation and has_run_away(problem, point):
                raise ValueError(_SEPARABLE)
            points.append(point)
            floor = max(floor, point.objective - gap)
        best = min(points, key=lambda point: point.objective)
        return best, best.objective - floor

    def _allowed(self, point: Point) -> float:
        return allowed_gap(point.objective, self.problem.baseline, self.tol)

    def _attempts(self) -> Iterator[Attempt]:
        problem = self.problem
        n, d = problem.X.shape
        k, rank = problem.shape[0], min(n, d) + 1
        exact = problem.lam == 0 or k * rank <= _MOST_UNKNOWNS
        if problem.lam == 0:
            require_memory(
                32 * (k * rank) ** 2,
                f"The Hessian of {k * rank:,} unknowns",
                "With lam > 0 it is not needed.",
            )
        if d > n:
            gram_steps = n * n * d / gradient_price(problem)
            if gram_steps > _FEWEST_WORTHWHILE_STEPS:
                yield self._quasi_newton(problem, 2 * gram_steps)
            if problem.lam > 0:
                yield self._in_row_space()
        else:
            point, gap = self._approach(problem, exact)
            yield point, gap
            if exact:
                yield self._newton(problem, point, persist=False)
        if exact:
            yield self._whitened()
        if exact and d <= n:
            yield self._newton(problem, problem.start, persist=True)

    def _approach(self, problem: Problem, exact: bool = True) -> Attempt:
        """Take quasi-Newton steps until Newton's method would have been cheaper."""
        if newton_price(problem) < _CHEAP_NEWTON:
            return problem.start, np.inf
        ratio = newton_price(problem) / gradient_price(problem)
        budget = _TYPICAL_NEWTON_STEPS * ratio
        # Once woken, BLAS's threads would hinder those that share the parts.
        with one_blas_thread() if problem.parts else nullcontext():
            return self._quasi_newton(problem, budget if exact else self.max_iter)

    def _quasi_newton(self, problem: Problem, budget: float) -> Attempt:
        """Take quasi-Newton steps, and try each gap once it is likely to be small."""
        penalised = problem.lam > 0 and problem.basis is None
        draft = problem.draft() if penalised else problem
        steps = quasi_newton_steps(problem, _pilot_start(problem, draft), draft)
        stride, tries = _proof_stride(problem), 2
        for proposal in self._counted(steps, max(int(budget), _FEWEST_QUASI_STEPS)):
            point, allowed = proposal.point, self._allowed(proposal.point)
            if problem.lam == 0 and separates_completely(problem, point):
                raise ValueError(_SEPARABLE)
            if point.objective <= allowed:
                break
            slope = problem.coef(proposal.gradient)
            likely = penalised and np.vdot(slope, slope) <= 4 * problem.lam * allowed
            if likely and (attempt := _proved(problem, point))[1] <= allowed:
                return attempt
            if point.is_draft:
                continue
            if stride and tries and 3 * stride * proposal.promise <= allowed:
                tries -= 1
                if (gap := sampled_gap(problem, proposal, stride)) <= allowed:
                    return point, gap
            if proposal.promise <= _FULL_PRECISION * point.objective:
                break
            if (
                not (penalised or (stride and tries))
                and proposal.promise < allowed / 10
            ):
                break
        return _proved(problem, point)

    def _newton(self, problem: Problem, point: Point, persist: bool) -> Attempt:
        """Run Newton's method, stopping at collinear columns unless `persist`."""
        if problem.shape[1] == 0:
            return point, 0.0
        cheap = newton_price(problem) < _CHEAP_NEWTON
        enough = _LAST_PROMISE if cheap else max(self.tol / 2, _LAST_PROMISE)
        previous, stalls = np.inf, 0
        steps = newton_steps(problem, point, bold=problem.lam > 0)
        for proposal in self._counted(steps, _MOST_NEWTON_STEPS):
            point, promise = proposal.point, abs(proposal.promise)
            assert proposal.factor is not None
            if not persist and proposal.factor.looks_collinear():
                return point, np.inf
            if problem.lam == 0 and (
                separates_completely(problem, point) or runs_away(problem, proposal)
            ):
                raise ValueError(_SEPARABLE)
            if promise <= enough * point.objective:
                gap = newton_gap(problem, proposal)
                if gap <= self._allowed(point):
                    return self._last_step(problem, proposal, gap)
                stalls += promise >= 0.9 * previous
            previous = promise
            vanished = (
                problem.lam and point.objective <= _FULL_PRECISION * problem.baseline
            )
            if vanished or stalls > _TYPICAL_NEWTON_STEPS:
                break
        return point, newton_gap(problem, proposal)

    def _last_step(self, problem: Problem, proposal: Proposal, gap: float) -> Attempt:
        """Take the step that is already paid for. It doubles the correct digits."""
        if self.n_iter == self.max_iter:
            return proposal.point, gap
        self.n_iter += 1
        point = backtrack(problem, proposal)
        return point, gap + (point.objective - proposal.point.objective)

    def _in_row_space(self) -> Attempt:
        problem, n = self.problem, len(self.problem.y)
        root = gram_root(problem.X)
        inner = replace(self, problem=replace(problem, X=root), offset=np.zeros(n))
        u = inner.run()[0].theta
        self.n_iter = inner.n_iter
        by_row = solve_triangular(root.T, u[:, :n].T, check_finite=False)
        point = problem.at(np.hstack([by_row.T @ problem.X, u[:, n:]]))
        return point, gradient_gap(problem, point)

    def _whitened(self) -> Attempt:
        problem = self.problem
        basis, rows, mean = whiten(problem, self.offset)
        inner = replace(problem, X=rows, basis=basis)
        found, gap = self._approach(inner)
        if gap > self._allowed(found):
            found, gap = self._newton(inner, found, persist=True)
        w = inner.coef(found.theta)
        b = found.theta[:, basis.shape[1] :] - (w @ mean)[:, None]
        point = problem.at(np.hstack([w, b]))
        # Leaving the basis rounds w, and that may cost something.
        gap += abs(point.objective - found.objective)
        return point, min(gap, gradient_gap(problem, point))

    def _counted(self, steps: Iterator[Proposal], most: int) -> Iterator[Proposal]:
        """Yield the starting point, then as many steps as both budgets allow."""
        before, most = self.n_iter, min(most, self.max_iter - self.n_iter)
        shown = progress(islice(steps, most + 1), "LogisticRegression")
        for taken, proposal in enumerate(shown):
            self.n_iter = before + taken
            yield proposal


def _proved(problem: Problem, point: Point) -> Attempt:
    """Return the point in float64, with its `gradient_gap`."""
    if point.is_draft:
        point = problem.at(point.theta)
    return point, gradient_gap(problem, point)


def _proof_stride(problem: Problem) -> int:
    """Return the stride for `sampled_gap`, or 0 if more steps would be cheaper."""
    rows = _PROOF_ROWS_PER_COLUMN * max(problem.shape[1], 1)
    stride = min(len(problem.y) // rows, _LONGEST_STRIDE)
    if stride < 2:
        return 0
    cheap = newton_price(problem, stride) < _PROOF_STEPS * gradient_price(problem)
    return stride if cheap or problem.lam == 0 else 0


def _pilot_start(problem: Problem, draft: Problem) -> Point:
    """Take the first, long steps on a few of the rows, if there are rows to spare."""
    rows = _PILOT_ROWS_PER_COLUMN * max(problem.shape[1], _PILOT_FEWEST_COLUMNS)
    stride = min(len(problem.y) // rows, _LONGEST_STRIDE)
    if stride < _PILOT_STRIDE:
        return draft.start
    pilot = problem.every(stride)
    pilot = replace(pilot, weights=pilot.weights / pilot.weights.sum())
    if not pilot.shares.all():
        return draft.start
    rough = pilot if draft is problem else pilot.draft()
    with threads_for(pilot.X.size):
        *_, last = islice(quasi_newton_steps(pilot, rough.start, rough), _PILOT_STEPS)
    with np.errstate(all="ignore"):  # a start that overflows is simply refused
        point = draft.at(last.point.theta + last.step)
    return point if point.objective < problem.baseline else draft.start
