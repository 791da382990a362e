"""The primal and dual objectives of every support vector machine.

With ``C_i = weight_i / (2 lam)``, the dual coefficients ``beta`` and
``f(x) = sum_i beta_i k(x_i, x) + b``, the primal objective is::

    J = sum_i weight_i loss(y_i, f(x_i)) + lam ||f||^2

and the dual D, brought to the same scale and subject to ``sum_i beta_i = 0``, is::

    2 lam D = 2 lam (y.beta - cost) - lam ||f||^2

    hinge                cost = 0                     0 <= y_i beta_i <= C_i
    squared hinge        cost = sum beta_i^2 / 4 C_i  0 <= y_i beta_i
    epsilon-insensitive  cost = epsilon ||beta||_1    abs(beta_i) <= C_i

For feasible beta this lies below every J, so ``J - 2 lam D`` bounds the excess in J.
The functions see only scores and ``||f||^2``, which is ``w.w`` for a linear machine
and ``beta.K.beta`` for a kernel one. Weights are positive and sum to 1.
"""

from dataclasses import dataclass, field

import numpy as np

from linmodlib._types import Array
from linmodlib.losses import EpsilonInsensitive, Hinge, SquaredHinge

Loss = Hinge | SquaredHinge | EpsilonInsensitive


@dataclass
class History:
    """The objectives after each step. Pass an empty one to a solver, which fills it.

    Attributes
    ----------
    primal, dual : list of float
        On the scale of mean loss + lam * penalty. The optimum lies between them.
    w, b : list
        The iterates, from the solvers that have them.
    """

    primal: list[float] = field(default_factory=list)
    dual: list[float] = field(default_factory=list)
    w: list[Array] = field(default_factory=list)
    b: list[float] = field(default_factory=list)

    def record(
        self, primal: float, dual: float, w: Array | None = None, b: float | None = None
    ) -> None:
        """Add one step."""
        self.primal.append(float(primal))
        self.dual.append(float(dual))
        if w is not None:
            self.w.append(w.copy())
        if b is not None:
            self.b.append(float(b))

    @property
    def gap(self) -> Array:
        """The duality gap after each step."""
        return np.subtract(self.primal, self.dual)


def primal_objective(
    loss: Loss, y: Array, f: Array, squared_norm: float, lam: float, weights: Array
) -> float:
    """Return J, given the scores `f` with the intercept included."""
    return float(weights @ loss.value(y, f) + lam * squared_norm)


def dual_objective(
    loss: Loss, y: Array, beta: Array, squared_norm: float, lam: float, weights: Array
) -> float:
    """Return 2 lam D, given feasible coefficients and the squared norm of their f."""
    cost = 0.0
    if isinstance(loss, SquaredHinge):
        cost = float((lam * beta) @ (beta / weights)) / 2
    elif isinstance(loss, EpsilonInsensitive):
        cost = loss.epsilon * np.abs(beta).sum()
    return float(lam * (2 * (y @ beta - cost) - squared_norm))


def baseline_objective(loss: Loss, y: Array, weights: Array) -> float:
    """Return the objective of the best model that has only an intercept."""
    if not isinstance(loss, EpsilonInsensitive):
        p, q = np.bincount(y > 0, weights, minlength=2).tolist()
        return 2 * min(p, q) if isinstance(loss, Hinge) else 4 * p * q / (p + q)
    zero = np.zeros(len(y))
    return float(weights @ loss.value(y, zero + best_intercept(loss, y, zero, weights)))


def balanced(beta: Array) -> Array:
    """Shrink the heavier sign of `beta` until it sums to zero, staying in its box."""
    above, below = np.maximum(beta, 0).sum(), -np.minimum(beta, 0).sum()
    if above > below:
        return beta * np.where(beta > 0, below / above, 1.0)
    return beta * np.where(beta < 0, above / below if below else 0.0, 1.0)


def best_intercept(
    loss: Loss, y: Array, scores: Array, weights: Array | None = None
) -> float:
    """Return the b that minimises the mean loss of ``scores + b``.

    Where a whole interval is optimal, this is its midpoint. The hinge losses need
    both labels to be present.

    Examples
    --------
    Every b from -3 to -1 has no loss:

    >>> best_intercept(Hinge(), y=np.array([-1.0, 1.0]), scores=np.array([0.0, 4.0]))
    -2.0
    """
    # Each term is zero on one side of its kink. To the left of the kink a "falling"
    # term decreases with b; to the right of it a rising term increases.
    kinks, falls = y - scores, y > 0
    weights = np.ones(len(y)) if weights is None else weights
    if isinstance(loss, EpsilonInsensitive):
        kinks = np.concatenate([kinks - loss.epsilon, kinks + loss.epsilon])
        falls, weights = np.arange(len(kinks)) < len(y), np.concatenate([weights] * 2)
    count, equal = np.count_nonzero(falls), not np.count_nonzero(weights != weights[0])
    if equal and 0 < count < len(kinks) and not isinstance(loss, SquaredHinge):
        kinks.sort()  # each raises the slope by as much, so b is a quantile of them
        return float(kinks[count - 1] + kinks[count]) / 2
    order = kinks.argsort()
    kinks, weights = kinks[order], weights[order]
    falling = weights * falls[order]
    # The weight of each kind that is active between kinks k and k + 1. Two separate
    # sums of positive terms stay accurate however unequal the weights are.
    rise = (weights - falling).cumsum()[:-1]
    fall = falling[::-1].cumsum()[-2::-1]
    if isinstance(loss, SquaredHinge):
        return _bottom_of_parabolas(kinks, rise, fall)
    # The slope is rise - fall. It counts as zero if rounding alone could explain it.
    rounding = 1 + (len(kinks) + 4) * 2.0**-52
    first = np.count_nonzero(rise * rounding < fall)
    last = np.count_nonzero(rise <= fall * rounding)
    return float(kinks[first] + kinks[last]) / 2


def _bottom_of_parabolas(kinks: Array, rise: Array, fall: Array) -> float:
    """Find the zero of the squared hinge's derivative, which is piecewise linear."""
    steps = np.diff(kinks)
    if (flat := np.flatnonzero(rise + fall == 0)).size:
        return float(kinks[flat[0]] + steps[flat[0]] / 2)
    slope = np.zeros(len(kinks))
    slope[1:] = (rise * steps).cumsum()
    slope[:-1] -= (fall * steps)[::-1].cumsum()[::-1]
    k = max(int(np.count_nonzero(slope < 0)) - 1, 0)
    return float(kinks[k] - slope[k] / (rise[k] + fall[k]))
