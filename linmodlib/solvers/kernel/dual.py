"""The dual problem that the kernel SVM and support vector regression share.

With ``C_i = weight_i / (2 lam)``::

    maximise    y.beta - epsilon ||beta||_1 - beta.K.beta / 2
    subject to  sum(beta) = 0  and  lower_i <= beta_i <= upper_i

For the SVM, ``beta_i = a_i y_i`` and epsilon is 0, so the box is ``[0, C_i]`` or
``[-C_i, 0]`` by the label. For regression it is ``[-C_i, C_i]``.

Raising beta_i gains ``rise_i`` per unit and lowering beta_j loses ``fall_j``, so
beta is optimal when no rise exceeds any fall. The intercept then lies between the
largest rise and the smallest fall.
"""

from dataclasses import dataclass

import numpy as np

from linmodlib._compiled import (
    ANY_VECTOR,
    MATRIX,
    MATRIX_OUT,
    VECTOR,
    VECTOR_OUT,
    compiled,
)
from linmodlib._types import Array, Indices
from linmodlib.losses import EpsilonInsensitive
from linmodlib.solvers.svm_duality import (
    Loss,
    best_intercept,
    dual_objective,
    primal_objective,
)


@dataclass
class Dual:
    """A feasible beta with its residual ``y - K beta``; solvers update both in place.

    Some rows of the problem, with the others held fixed, are a problem of the same
    form, except that their sum stays where it is instead of at zero.
    """

    beta: Array
    residual: Array
    lower: Array
    upper: Array
    epsilon: float

    @classmethod
    def at_zero(cls, loss: Loss, y: Array, C: Array) -> Dual:
        """Return the starting point for the hinge or the epsilon-insensitive loss."""
        beta, residual = np.zeros(len(y)), np.array(y, dtype=np.float64)
        if isinstance(loss, EpsilonInsensitive):
            return cls(beta, residual, -C, C.copy(), loss.epsilon)
        return cls(beta, residual, C * np.minimum(y, 0), C * np.maximum(y, 0), 0.0)

    def subset(self, rows: Indices) -> Dual:
        """Return a copy of the problem in which only these rows may change."""
        box = self.lower[rows], self.upper[rows]
        return Dual(self.beta[rows], self.residual[rows], *box, self.epsilon)

    def move(self, K: Array, rows: Indices, beta: Array) -> None:
        """Give some rows new coefficients, and update the residual to match."""
        _move(K, rows, beta, self.beta, self.residual)

    def free(self) -> np.ndarray:
        """Mark the support vectors that are strictly inside their box."""
        return (self.lower < self.beta) & (self.beta < self.upper) & (self.beta != 0)

    def slopes(self) -> tuple[Array, Array]:
        """Return rise and fall, which are infinite where the box forbids the move."""
        rise, fall = np.empty(len(self.beta)), np.empty(len(self.beta))
        self._find_slopes(rise, fall)
        return rise, fall

    def violation(self) -> float:
        """Return the largest rise minus the smallest fall: at most 0 when optimal."""
        highest, lowest = self.extremes()
        return highest - lowest

    def middle(self) -> float:
        """Estimate the intercept: halfway from the largest rise to the least fall."""
        return sum(self.extremes()) / 2

    def extremes(self) -> tuple[float, float]:
        """Return the largest rise and the least fall."""
        unused = np.empty(len(self.beta))  # only written to, so it can serve twice
        return self._find_slopes(unused, unused)

    def _find_slopes(self, rise: Array, fall: Array) -> tuple[float, float]:
        box = self.lower, self.upper
        return find_slopes(self.beta, self.residual, *box, self.epsilon, rise, fall)

    def smooth_piece(self, b: float) -> Dual:
        """Keep each beta_i to one sign, which turns ``abs(beta_i)`` into a line.

        The result has the form of an SVM's dual. A beta_i at zero gets the sign that
        would move f, whose intercept is `b`, towards its target.
        """
        if not self.epsilon:
            return self
        piece = np.array([self.residual, self.lower, self.upper])
        _keep_signs(self.beta, b, self.epsilon, piece)
        return Dual(self.beta, piece[0], piece[1], piece[2], 0.0)


@compiled(ANY_VECTOR, "float64", "float64", MATRIX_OUT)
def _keep_signs(beta: Array, b: float, epsilon: float, piece: Array) -> None:
    """Change the residual, lower and upper in the rows of `piece`."""
    for i in range(len(beta)):
        positive = beta[i] > 0 or (beta[i] == 0 and piece[0, i] > b)
        piece[0, i] -= epsilon if positive else -epsilon
        piece[1 if positive else 2, i] = 0.0


@compiled(*[ANY_VECTOR] * 4, "float64", VECTOR_OUT, VECTOR_OUT)
def find_slopes(
    beta: Array,
    residual: Array,
    lower: Array,
    upper: Array,
    epsilon: float,
    rise: Array,
    fall: Array,
) -> tuple[float, float]:
    """Fill in rise and fall, and return the largest rise and the least fall."""
    highest, lowest = -np.inf, np.inf
    for i in range(len(beta)):
        up = residual[i] + (epsilon if beta[i] < 0 else -epsilon)
        down = residual[i] - (epsilon if beta[i] > 0 else -epsilon)
        up = up if beta[i] < upper[i] else -np.inf
        down = down if beta[i] > lower[i] else np.inf
        rise[i], fall[i] = up, down
        highest, lowest = max(highest, up), min(lowest, down)
    return highest, lowest


@compiled(MATRIX, "intp[::1]", VECTOR, VECTOR_OUT, VECTOR_OUT)
def _move(K: Array, rows: Indices, new: Array, beta: Array, residual: Array) -> None:
    total = np.zeros(len(residual))  # summed apart, as its terms may cancel
    for place, row in enumerate(rows):
        change, beta[row] = new[place] - beta[row], new[place]
        if change:
            for k in range(len(total)):
                total[k] += change * K[row, k]
    for k in range(len(total)):
        residual[k] -= total[k]


@dataclass(frozen=True)
class Solution:
    """``f(x) = sum_i beta_i k(x_i, x) + b``, and the two sides of the optimum.

    `primal` and `dual` are on the scale of mean loss + lam * penalty. A fit on
    explicit features also has their weights `w`.
    """

    beta: Array
    b: float
    primal: float
    dual: float
    w: Array | None = None

    @classmethod
    def of(
        cls,
        loss: Loss,
        y: Array,
        beta: Array,
        scores: Array,
        lam: float,
        weights: Array,
    ) -> Solution:
        """Give beta, whose `scores` are ``K beta``, its best intercept and judge it."""
        b = best_intercept(loss, y, scores, weights)
        squared_norm = max(float(beta @ (scores + b)), 0.0)  # as sum(beta) is 0
        return cls(
            beta.copy(),
            b,
            primal_objective(loss, y, scores + b, squared_norm, lam, weights),
            dual_objective(loss, y, beta, squared_norm, lam, weights),
        )

    @property
    def gap(self) -> float:
        """The duality gap."""
        return self.primal - self.dual
