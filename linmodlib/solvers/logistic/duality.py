"""Duality gaps for logistic regression.

A dual point gives each row a vector q_i of class probabilities. With an intercept,
their weighted mean must equal the share of each class. For the model's own
probabilities p_i and the one-hot labels e_i, the primal minus the dual objective is::

    sum_i v_i KL(q_i || p_i) + ||sum_i v_i (q_i - e_i) x_i^T + 2 lam w||^2 / (4 lam)

The gaps here take for q the first-order change in p along a Newton step, since the
step's equations are exactly the constraints on q. They bound the divergence by
``sum_k (q_k - p_k)^2 / p_k``, whose mean is the loss's curvature along the step.
"""

import numpy as np

from linmodlib._types import Array
from linmodlib.solvers.logistic.cholesky import Cholesky
from linmodlib.solvers.logistic.newton import Proposal
from linmodlib.solvers.logistic.point import Point
from linmodlib.solvers.logistic.problem import Problem

# Any fall short of 100% leaves q positive. Half keeps rounding from deciding that.
_LARGEST_FALL = 0.5
# Past this, the solution of a Newton system has too few digits to prove anything.
_WORST_CONDITION = 1e13


def newton_gap(problem: Problem, proposal: Proposal) -> float:
    """Return the gap at the dual point of a full Newton step, or infinity.

    It is at most the squared Newton decrement, even for lam = 0. A finite value then
    also proves that the classes are not separable: if they were, no positive q could
    meet the constraints.
    """
    if proposal.factor is None or proposal.factor.condition > _WORST_CONDITION:
        return np.inf
    p = proposal.point.residuals
    if problem.n_classes == 2:
        p = np.concatenate([-p, p])
    p = p + problem.one_hot
    lead = problem.margins(problem.scores(proposal.step))
    falls = (lead - (p * lead).sum(axis=0)) * (p > 0)  # q = p (1 - falls)
    return abs(2 * proposal.promise) if falls.max() <= _LARGEST_FALL else np.inf


def sampled_gap(problem: Problem, proposal: Proposal, stride: int) -> float:
    """Return the gap at a dual point that differs from p in one row of every `stride`.

    Those rows alone must cancel the whole gradient, so this is about `stride` times
    `newton_gap`, for a fraction of the price. It is just as much a proof.
    """
    sample = problem.every(stride)
    point = sample.at(proposal.point.theta)
    hessian = Cholesky(sample.hessian(point))
    if hessian.looks_collinear():
        return np.inf
    step = sample.balanced(-hessian.solve(proposal.gradient))
    return newton_gap(sample, Proposal(point, proposal.gradient, step, hessian))


def gradient_gap(problem: Problem, point: Point) -> float:
    """Return the gap at the dual point of a step in b alone, or infinity.

    It needs one pass over the data and no Hessian, but also lam > 0.
    """
    if problem.lam == 0 or problem.basis is not None:
        return np.inf
    step, divergence = np.zeros(len(point.theta)), 0.0
    if problem.fit_intercept:
        slope, matrix = point.sum_by_part(_in_intercepts)
        if len(matrix) > 1:  # pin one class
            stiffest = matrix.diagonal().argmax()
            matrix[stiffest, stiffest] *= 2
        if (hessian := Cholesky(matrix)).condition > _WORST_CONDITION:
            return np.inf
        step = -hessian.solve(slope)
        # No probability falls by more than the spread of the changes in the scores.
        if not max(step.max(), 0) - min(step.min(), 0) <= _LARGEST_FALL:
            return np.inf
        divergence = abs(float(step @ slope))

    def gradient_at_q(piece: Point) -> tuple[Array]:
        moved = piece.problem.response(piece, step[:, None])
        moved += piece.residuals
        return (piece.problem.mean_gradient(moved),)

    slope = problem.coef(*point.sum_by_part(gradient_at_q))
    slope += 2 * problem.lam * problem.coef(point.theta)
    return divergence + float(np.vdot(slope, slope)) / (4 * problem.lam)


def _in_intercepts(piece: Point) -> tuple[Array, Array]:
    """Return the loss's gradient and Hessian in the intercepts."""
    weights, hessian = piece.problem.weights, np.zeros((1, 1))
    if len(piece.theta) > 1:
        scaled = (piece.residuals + piece.problem.one_hot) * np.sqrt(weights)
        hessian = -(scaled @ scaled.T)
    np.fill_diagonal(hessian, piece.curvature @ weights)
    return piece.residuals @ weights, hessian
