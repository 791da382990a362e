"""Newton's method with a cheap Hessian, corrected as it goes (L-BFGS).

A step s that changes the gradient by c shows that ``H s = c``, nearly. Limited-memory
BFGS amends a rough inverse Hessian to agree with the latest such pairs. The rough
inverse comes from a sample of rows, and is reused until the steps taken with it have
cost about as much as a new one.

The early steps need few digits, so they may be taken on a float32 draft of the problem.
"""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from linmodlib._threads import threads_for
from linmodlib._types import Array
from linmodlib.solvers.logistic import curvature
from linmodlib.solvers.logistic.curvature import Inverse
from linmodlib.solvers.logistic.memory import Memory
from linmodlib.solvers.logistic.newton import Proposal, backtrack
from linmodlib.solvers.logistic.point import Point
from linmodlib.solvers.logistic.problem import Problem

_SMALL_ENTRIES = 2**23
_STALE_FALL = 0.05
_PATIENCE = 8
_RECENT = 5
_TYPICAL_LAST_PROMISE = 1e-8
_STEEP = 0.2
_LONGEST_STRETCH = 3.0
_DRAFT_PRECISION = 2e-8  # the least relative fall that float32 can still see
_DRAFT_NOISE = 1e-5


def quasi_newton_steps(
    problem: Problem, point: Point, draft: Problem | None = None
) -> Iterator[Proposal]:
    """Yield each iterate and its next step. Given a draft, `point` is the draft's."""
    draft = draft or problem
    rough = _RoughInverse(problem, point)
    memory = Memory(point.theta.size)
    promises: deque[float] = deque(maxlen=_RECENT)
    gradient, last = draft.gradient(point), None
    while True:
        if rough.renew(point, _steps_left(promises, point)):
            memory.count, last = 0, None
        now = np.array([point.theta, gradient, rough.apply(gradient)]).reshape(3, -1)
        if last is not None:
            memory.add(now - last)
        # Amending magnifies rounding, and no later step would undo a common shift.
        step = problem.balanced(-memory.amend(now[1], now[2]).reshape(gradient.shape))
        proposal, last = Proposal(point, gradient, step), now
        promises.append(proposal.promise)
        yield proposal
        if point.is_draft:
            point = _search_draft(problem, draft, proposal)
        elif (point := _search(problem, proposal)) is proposal.point:
            return
        gradient = (draft if point.is_draft else problem).gradient(point)


def _steps_left(promises: Sequence[float], point: Point) -> float:
    """Guess how many steps remain, from the rate at which the promises shrink."""
    if len(promises) < _RECENT or not promises[0] > 2 * promises[-1] > 0:
        return np.inf
    rate = np.log(promises[0] / promises[-1]) / (len(promises) - 1)
    return np.log(promises[-1] / (_TYPICAL_LAST_PROMISE * point.objective)) / rate


def _search_draft(problem: Problem, draft: Problem, proposal: Proposal) -> Point:
    """Take a step on the draft, or leave it once its digits have run out."""
    start = proposal.point
    least_fall = _DRAFT_PRECISION * start.objective
    with np.errstate(all="ignore"):  # a trial that overflows is simply refused
        if proposal.promise > least_fall:
            # Near the draft's rounding, backtracking would only chase noise.
            clear = proposal.promise > _DRAFT_NOISE * start.objective
            point = (
                backtrack(draft, proposal)
                if clear
                else draft.at(start.theta + proposal.step)
            )
            point = _stretch(draft, proposal, point)
            fell = point.objective < start.objective - least_fall / 2
        else:
            point, fell = problem.at(start.theta + proposal.step), True
    if fell and point.objective <= start.objective + 10 * least_fall:
        return point
    return problem.at(start.theta)


def _search(problem: Problem, proposal: Proposal) -> Point:
    """Backtrack, or go further if the objective still falls steeply at the end."""
    return _stretch(problem, proposal, backtrack(problem, proposal))


def _stretch(problem: Problem, proposal: Proposal, point: Point) -> Point:
    """Go beyond the point of a full step, if the objective falls steeply there."""
    start = proposal.point
    if not np.array_equal(point.theta, start.theta + proposal.step):
        return point
    if problem.parts:
        change, slope = None, float(np.vdot(problem.gradient(point), proposal.step))
    else:  # the scores spare a pass over the data, here and below
        change = point.scores - start.scores
        w, w_step = problem.coef(point.theta), problem.coef(proposal.step)
        slope = np.einsum("ki,ki->i", point.residuals, change) @ problem.weights
        slope += 2 * problem.lam * np.vdot(w, w_step)
    if not -slope > _STEEP * 2 * proposal.promise > 0:
        return point
    # The secant through the two slopes says where the slope would reach zero.
    length = 1 / max(1 + slope / (2 * proposal.promise), 1 / _LONGEST_STRETCH)
    if change is not None:
        change *= float(length)
        change += start.scores
    further = problem.at(start.theta + length * proposal.step, change)
    return further if further.objective < point.objective else point


class _RoughInverse:
    """The inverse that L-BFGS amends, and the choice of when to pay for a new one."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self._problem = problem
        (k, width), n = problem.shape, len(problem.y)
        self._affordable = width <= n + 1 and k * width**2 <= max(
            problem.X.size / 4, _SMALL_ENTRIES
        )
        self._n_rows = curvature.first_sample_size(problem)
        self._inverse: Inverse | None = None
        self._objective = np.inf
        self._age = 0

    def apply(self, gradient: Array) -> Array:
        assert self._inverse is not None
        return self._problem.balanced(self._inverse(self._problem.balanced(gradient)))

    def renew(self, point: Point, steps_left: float) -> bool:
        """Count a step, replace the inverse if that is due, and say whether it was."""
        problem = self._problem
        self._age += 1
        price = curvature.blocks_price(problem, self._n_rows)
        steps_per_inverse = max(1.0, price / curvature.gradient_price(problem))
        stale = point.objective < (1 - _STALE_FALL) * self._objective
        slow = self._age >= _PATIENCE * steps_per_inverse
        worthwhile = stale and min(self._age, steps_left / 2) >= steps_per_inverse
        if self._affordable and (slow or worthwhile):
            if slow:
                self._n_rows = min(4 * self._n_rows, len(problem.y))
            with threads_for(problem.shape[1] ** 2):
                self._inverse = None  # freed before its successor is made
                self._inverse = curvature.sampled_blocks(
                    problem, point, self._n_rows, rough=not slow
                )
            self._objective, self._age = point.objective, 0
            return True
        if self._inverse is None:
            self._inverse = curvature.uniform_curvature(problem, point)
        return False
