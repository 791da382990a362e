"""The linear SVM's problem and its answer, as all of its solvers see them.

For labels y in {-1, +1} and f(x) = w.x + b, the soft margin is::

    minimise  sum_i weight_i loss(y_i, f(x_i)) + lam ||w||^2

and the hard margin minimises ``||w||^2`` subject to ``y_i f(x_i) >= 1``. Each has one
multiplier ``a_i >= 0`` a sample, with ``sum_i a_i y_i = 0`` and, at the optimum,
``w = sum_i a_i y_i x_i``. Only the hinge also bounds them, by ``weight_i / (2 lam)``.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from linmodlib._estimator import check_sample_weight
from linmodlib._inputs import as_matrix, check_choice, check_number
from linmodlib._types import Array, Indices
from linmodlib.certificate import Certificate, certify
from linmodlib.geometry import as_signs
from linmodlib.losses import Hinge, SquaredHinge
from linmodlib.solvers.centring import centre
from linmodlib.solvers.svm_duality import (
    History,
    balanced,
    baseline_objective,
    best_intercept,
    dual_objective,
    primal_objective,
)

LOSSES: dict[str, Hinge | SquaredHinge] = {
    "hinge": Hinge(),
    "squared_hinge": SquaredHinge(),
}
EPS = float(np.finfo(np.float64).eps)
_SHORT_ROW = 12

Plane = tuple[Array, float]  # w and b


@dataclass(frozen=True)
class Solution:
    """A linear SVM: `w` of shape (d,), `b`, and the multipliers `a` of shape (n,)."""

    w: Array
    b: float
    a: Array
    certificate: Certificate

    @property
    def support(self) -> Indices:
        """The rows whose multiplier is not zero."""
        return (self.a > 0).nonzero()[0]


def labelled_points(X: Any, y: Any) -> tuple[Array, Array]:
    """Return X and y as float64, if y holds both -1 and +1 and nothing else."""
    X = as_matrix(X)
    y = as_signs(y, len(X))
    if y.min() == y.max():
        raise ValueError(f"y must hold both -1 and +1, but every label is {y[0]:+g}.")
    return X, y


@dataclass(frozen=True)
class Problem:
    """One problem, on the data X = (the caller's X) - `origin`.

    Moving the origin changes only b, and keeps an offset from costing digits. For
    the hard margin `loss` is None and `lam` is 1. Regression moves each hinge's kink
    from the sample's label to its entry of `edges`.
    """

    X: Array
    y: Array
    weights: Array
    lam: float
    loss: Hinge | SquaredHinge | None
    origin: Array
    edges: Array | None = None

    @classmethod
    def of(
        cls, X: Any, y: Any, lam: float, weights: Any = None, loss: str = "hinge"
    ) -> Self:
        """Check a caller's arguments, and leave the origin where it is."""
        X, y = labelled_points(X, y)
        check_choice("loss", loss, list(LOSSES))
        lam = check_number("lam", lam, strict=True)
        weights = check_sample_weight(weights, len(y))
        if not weights.all():
            raise ValueError("weights must be positive: drop the rows of weight zero.")
        weights = weights / weights.sum()
        return cls(X, y, weights, lam, LOSSES[loss], np.zeros(X.shape[1]))

    def centred(self, origin: Array | None = None) -> Self:
        """Return the same problem with the origin at the mean, or at a given point."""
        # NumPy and BLAS are slow along rows of only a few entries.
        long = self.X.shape[1] <= _SHORT_ROW and len(self.X) > _SHORT_ROW**3
        X = np.array(self.X, order="F") if long else self.X
        if origin is not None:
            return replace(
                self, X=np.subtract(X, origin, out=X if long else None), origin=origin
            )
        X, mean = centre(X, self.weights / self.weights.sum(), in_place=long)
        # The mean had to be rounded. Match the data to the origin that is stored.
        row = self.weights.argmax()
        drift = (self.X[row] - mean) - X[row]
        if (np.abs(drift) > 64 * EPS * np.abs(X[:8]).max(axis=0)).any():
            np.subtract(self.X, mean, out=X)
        return type(self)(
            X, self.y, self.weights, self.lam, self.loss, mean, self.edges
        )

    def subset(self, rows: Indices) -> Self:
        """Return the problem that these samples make, with the weights they have."""
        X, y, weights = self.X[rows], self.y[rows], self.weights[rows]
        edges = None if self.edges is None else self.edges[rows]
        return replace(self, X=X, y=y, weights=weights, edges=edges)

    @property
    def targets(self) -> Array:
        """The score that puts each sample on the margin: in a classifier, its label."""
        return self.y if self.edges is None else self.edges

    @property
    def squared(self) -> bool:
        """Whether the loss is the squared hinge."""
        return isinstance(self.loss, SquaredHinge)

    @cached_property
    def class_weights(self) -> Array:
        """The total weights of the labels -1 and +1, to the rounding of the larger."""
        lead, total = self.weights @ self.y, self.weights.sum()
        return np.array([total - lead, total + lead]) / 2

    @cached_property
    def C(self) -> Array:
        """Each sample's ``weight / (2 lam)``."""
        return self.weights / (2 * self.lam)

    @cached_property
    def upper(self) -> Array:
        """The upper bound on each multiplier."""
        return self.C if isinstance(self.loss, Hinge) else np.full(len(self.y), np.inf)

    @cached_property
    def softness(self) -> Array:
        """What the squared hinge adds to the diagonal of the dual's Hessian."""
        return self.lam / self.weights if self.squared else np.zeros(len(self.y))

    @cached_property
    def gram(self) -> Array | None:
        """The samples' inner products, if there are fewer samples than features."""
        return self.X @ self.X.T if len(self.X) < self.X.shape[1] else None

    @cached_property
    def baseline(self) -> float:
        """The objective of the best intercept alone; 0 for the hard margin."""
        if self.loss is None:
            return 0.0
        if self.edges is not None:
            zero = np.zeros(len(self.y))
            return self.primal(np.zeros(1), zero + self.intercept(zero))
        return baseline_objective(self.loss, self.y, self.weights)

    def shortfall(self, w: Array, b: float) -> Array:
        """Return how far inside the margin each sample's score is."""
        shortfall = self.X @ -w
        shortfall += self.targets
        shortfall -= b
        shortfall *= self.y
        return shortfall

    def intercept(self, scores: Array) -> float:
        """Return the best b for the scores X @ w; of an interval, the midpoint."""
        if self.loss is None:
            return -float(scores[self.y > 0].min() + scores[self.y < 0].max()) / 2
        return best_intercept(self.loss, self.y, self._shifted(scores), self.weights)

    def primal(self, w: Array, f: Array) -> float:
        """Return the objective of w, given the scores f = X @ w + b.

        For the hard margin, w is first scaled up until it meets the constraints.
        """
        if self.loss is None:
            least = min(float((self.y * f).min()), 1.0)
            return float(w @ w) / least**2 if least > EPS else np.inf
        return primal_objective(
            self.loss, self.y, self._shifted(f), float(w @ w), self.lam, self.weights
        )

    def dual(self, a: Array, near: Array | None = None) -> float:
        """Return the dual objective of `a`, once it is made feasible.

        Given the primal answer as `near`, rounding in the sum for w is discounted.
        """
        beta = balanced(self.y * a.clip(0, self.upper))
        w = beta @ self.X if near is None else near - self.mismatch(near, beta)
        loss = self.loss or Hinge()
        return dual_objective(
            loss, self.targets, beta, float(w @ w), self.lam, self.weights
        )

    def _shifted(self, scores: Array) -> Array:
        """Return scores that stand to the labels as these do to the targets."""
        return scores if self.edges is None else scores - self.edges + self.y

    def mismatch(self, w: Array, beta: Array) -> Array:
        """Return ``w - sum_i beta_i x_i``, less what rounding alone can explain.

        With a small lam or a large column, the sum's terms cancel to a w far below
        their last digit. Changing the last digits of X would remove what is left.
        """
        difference = w - beta @ self.X
        if difference @ difference <= 1e-22 * (w @ w):
            return difference
        size = np.abs(beta)
        terms = np.sqrt(np.einsum("i,ij,ij->j", size, self.X, self.X) * size.sum())
        return difference * (np.abs(difference) > 8 * EPS * terms)

    def certify(
        self, primal: float, dual: float, n_iter: int, tol: float
    ) -> Certificate:
        """Judge the gap. A plane that fails to separate has no hard margin at all."""
        if not np.isfinite(primal):
            return Certificate(np.inf, np.inf, n_iter, converged=False)
        return certify(primal, primal - dual, self.baseline, n_iter, tol)

    def solution(
        self,
        w: Array,
        b: float,
        a: Array,
        n_iter: int,
        tol: float,
        history: History | None = None,
    ) -> Solution:
        """Certify an iterate, record it, and state it about the caller's origin."""
        primal, dual = self.primal(w, self.X @ w + b), self.dual(a)
        b = float(b - self.origin @ w)
        if history is not None:
            history.record(primal, dual, w, b)
        return Solution(w.copy(), b, a.copy(), self.certify(primal, dual, n_iter, tol))
