"""Find a direction along which the unpenalised log loss falls for ever.

The loss has no minimum exactly when some direction lowers no margin and raises at
least one. If it raises them all, the separation is complete. Otherwise it is
quasi-complete: some rows tie on the boundary, or some classes overlap while another
stands apart. Newton's iterates run off along such a direction, so they supply the
guess. The verdict rests only on the margins of the direction that is found.
"""

from dataclasses import replace

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.logistic.cholesky import Cholesky
from linmodlib.solvers.logistic.newton import Proposal
from linmodlib.solvers.logistic.point import Point
from linmodlib.solvers.logistic.problem import Problem

# Margins are measured against the size of the terms that were summed to make them.
_TIE = 4 * np.finfo(np.float64).eps
_CLEAR_LEAD = 1e-9
_GUESSED_TIE = 1e-3
_SETTLED = 1e-3
_UNIT_GAIN = 0.5
_FAR_MARGIN = 5.0
_ROUNDS = 5
_REFINEMENTS = 5


def separates_completely(problem: Problem, point: Point) -> bool:
    """Say whether this point puts every row's own class clearly first."""
    margins = problem.margins(point.scores)
    if margins.min() < 0:
        return False
    least = margins[~problem.one_hot].min()
    return bool(
        least > 0 and least > _CLEAR_LEAD * _term_sizes(problem, point.theta).max()
    )


def runs_away(problem: Problem, proposal: Proposal) -> bool:
    """Say whether a Newton step, or its point, lies near a separating direction."""
    if proposal.promise > _SETTLED * problem.baseline:
        return False
    gains = problem.margins(problem.scores(proposal.step))
    # Along such a direction, each step adds about 1 to the smallest of the margins.
    if gains.max() < _UNIT_GAIN:
        return False
    if -gains.min() < _GUESSED_TIE * gains.max():
        ties = gains < _GUESSED_TIE * gains.max()
        if _separates(problem, proposal.step, ties):
            return True
    if proposal.promise > _SETTLED**2 * problem.baseline:
        return False
    return has_run_away(problem, proposal.point)


def has_run_away(problem: Problem, point: Point) -> bool:
    """Say whether this point owes its largest margins to a separating direction."""
    ties = problem.margins(point.scores) < _FAR_MARGIN
    return not ties.all() and _separates(problem, point.theta, ties)


def _separates(problem: Problem, guess: Array, ties: np.ndarray) -> bool:
    """Level the guess on the ties, adding any margin it lowers, and judge it."""
    sizes = _term_sizes(problem, guess)
    for _ in range(_ROUNDS):
        margins = problem.margins(problem.scores(_level(problem, guess, ties)))
        lowered = margins < -_TIE * sizes
        if not lowered.any():
            return bool((margins > _CLEAR_LEAD * sizes).any())
        if ties[lowered].all():
            break
        ties |= lowered
    return False


def _level(problem: Problem, direction: Array, ties: np.ndarray) -> Array:
    """Project a direction onto those that give all tied classes the same score.

    The spread of the tied scores is a quadratic in the direction. Its Hessian is that
    of the log loss when each row's probability is shared equally among its ties.
    """
    problem = replace(problem, weights=np.ones(len(problem.y)))
    shares = ties / ties.sum(axis=0)
    curvature = shares * (1 - shares)
    if problem.n_classes == 2:
        hessian = problem.gram(curvature[0])
    else:
        hessian = problem.softmax_hessian(shares, curvature)
    factor = Cholesky(hessian, ridge=1e-13)
    for _ in range(_REFINEMENTS):
        margins = problem.margins(problem.scores(direction))
        spread = shares * ((shares * margins).sum(axis=0) - margins)
        direction = direction - factor.solve(
            problem.mean_gradient(spread[-len(direction) :])
        )
    return direction


def _term_sizes(problem: Problem, theta: Array) -> Array:
    """Return the scale of the rounding error in each row's margins."""
    magnitudes = replace(problem, X=np.abs(problem.X))
    sizes = magnitudes.scores(np.abs(theta)).sum(axis=0)
    # A row of zeros still feels the rounding error in the direction itself.
    return sizes + sizes.mean()
