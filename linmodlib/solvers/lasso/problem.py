"""The problem that the lasso's solvers share, and its duality gap.

Centring removes the intercept, and each row is multiplied by the root of its weight.
Then ``mean (y - w.x - b)^2 + lam (l1_ratio ||w||_1 + (1 - l1_ratio) ||w||^2)`` is
1/n times::

    ||y - X w||^2 + 2 threshold ||w||_1 + ridge ||w||^2

    threshold = n lam l1_ratio / 2,    ridge = n lam (1 - l1_ratio)

Call ``c = X^T (y - X w)`` the correlations. The optimum has ``|c_j| <= threshold``
where ``w_j = 0``, and ``c_j = threshold sign(w_j) + ridge w_j`` elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from linmodlib._inputs import require_finite, require_rows
from linmodlib._types import Array, Indices
from linmodlib.certificate import DEFAULT_TOL, Certificate, certify
from linmodlib.penalties import soft_threshold
from linmodlib.solvers.centring import centre
from linmodlib.solvers.lasso.column_loops import column_sums, gather

_ROUNDING = 8 * np.finfo(np.float64).eps
_TINY, _LARGEST = np.finfo(np.float64).tiny, np.finfo(np.float64).max
_ALL = slice(None)
_WORTH_NOT_COPYING = 2**16
_SMALL_MEAN = 3.0  # in standard deviations; such a mean costs a Gram matrix one digit


class Penalty(NamedTuple):
    """The penalty ``2 threshold ||w||_1 + ridge ||w||^2``."""

    threshold: Any  # a number, or one for each column of w
    ridge: float

    def value(self, w: Array) -> Array:
        """Return the penalty."""
        return 2 * self.threshold * np.abs(w).sum(axis=0) + self.ridge * _dot(w, w)

    def nearest_optimal(self, correlations: Array, w: Array) -> Array:
        """Return the nearest correlations that would make w optimal."""
        inside = correlations - soft_threshold(correlations, self.threshold)
        return np.where(w, np.copysign(self.threshold, w) + self.ridge * w, inside)


@dataclass(frozen=True)
class LassoFit:
    """A solver's answer.

    Attributes
    ----------
    w : array of shape (d,)
    b : float
    certificate : Certificate
    iterates : array of shape (steps + 1, d), or None
        If a history was asked for, w at the start and after each step.
    objectives, gaps : arrays of shape (steps + 1,), or None
        The objective and the duality gap of each iterate.
    """

    w: Array
    b: float
    certificate: Certificate
    iterates: Array | None = None
    objectives: Array | None = None
    gaps: Array | None = None


@dataclass(frozen=True)
class LassoProblem:
    """Centred, weighted data, whose mean loss is ``||y - X w||^2 / n``.

    X is ``rows - shift``. A centred copy costs as much as ten products, so if the
    means are small the methods correct for them instead, and `X` may never be formed.
    """

    rows: Array
    y: Array
    n: float
    x_mean: Array
    y_mean: float
    shift: Array | None = None

    @classmethod
    def of(
        cls,
        X: Array,
        y: Array,
        weights: Array | None = None,
        fit_intercept: bool = True,
        column_names: Sequence[Any] | None = None,
    ) -> "LassoProblem":
        """Check that X is finite, and centre and weight it in at most one copy."""
        X, y = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=np.float64)
        weights = (
            np.ones(len(y)) if weights is None else np.asarray(weights, np.float64)
        )
        require_rows(X, y, weights)
        relative = weights / weights.max()
        weighted = relative.min() < 1
        n, x_mean, y_mean = float(relative.sum()), np.zeros(X.shape[1]), np.zeros(())
        if fit_intercept:
            y, y_mean = centre(y, relative / n)
            large = X.size >= _WORTH_NOT_COPYING and X.flags.forc
            if large and not weighted and (lazy := cls._uncopied(X, y, float(y_mean))):
                return lazy
        require_finite(X, "X", column_names)
        if fit_intercept:
            X, x_mean = centre(X, relative / n)
        if weighted:
            root = np.sqrt(relative)
            X = np.multiply(X, root[:, None], out=X if fit_intercept else None)
            y = y * root
        return cls(X, y, n, x_mean, float(y_mean))

    @classmethod
    def _uncopied(cls, X: Array, y: Array, y_mean: float) -> "LassoProblem | None":
        """Leave X as it is if its means are small. One pass finds what is needed."""
        n, sums, transposed = (
            len(y),
            np.zeros((3, X.shape[1])),
            not X.flags.c_contiguous,
        )
        column_sums(X.T if transposed else X, transposed, y, sums)
        if not sums[1].max() < _LARGEST / len(sums[1]):
            return None
        mean = sums[0] / n
        squares = sums[1] - n * mean**2
        if not (n * mean**2 <= _SMALL_MEAN**2 * squares).all():
            return None
        problem = cls(X, y, float(n), mean, y_mean, shift=mean)
        at_zero = sums[2] - y.sum() * mean
        vars(problem).update(norms=np.sqrt(squares), correlations_at_zero=at_zero)
        return problem

    @cached_property
    def X(self) -> Array:
        """The centred, weighted rows."""
        return self.rows if self.shift is None else self.rows - self.shift

    @cached_property
    def gram(self) -> Array:
        """X^T X."""
        gram = self.rows.T @ self.rows
        if self.shift is not None:
            root = np.sqrt(self.n) * self.shift
            gram -= np.outer(root, root)
        return gram

    @cached_property
    def norms(self) -> Array:
        """The length of each column."""
        if "gram" in vars(self):
            return np.sqrt(self.gram.diagonal())
        return np.sqrt(np.einsum("ij,ij->j", self.X, self.X))

    @cached_property
    def correlations_at_zero(self) -> Array:
        """X^T y."""
        return self.correlate(self.y)

    def correlate(self, u: Array) -> Array:
        """Return X^T u, for a vector u or for each row of a matrix."""
        c = u @ self.rows
        if self.shift is not None:
            c -= u.sum(axis=-1, keepdims=True) * self.shift
        return c

    def residuals(self, w: Array) -> Array:
        """Return y - X w, for a vector w or for each row of a matrix."""
        residuals = self.y - w @ self.rows.T
        if self.shift is not None:
            residuals += (w @ self.shift)[..., None]
        return residuals

    def copy_columns(self, indices: Indices, out: Array, unit: bool) -> None:
        """Put some columns of X in the rows of `out`, at length 1 if `unit`."""
        shifts = np.zeros(len(indices)) if self.shift is None else self.shift[indices]
        norms = np.maximum(self.norms[indices], _TINY) if unit else np.ones(len(out))
        gather(self.rows, indices, shifts, 1 / norms, out)

    @cached_property
    def baseline(self) -> float:
        """The objective of w = 0."""
        return float(self.y @ self.y) / self.n

    def penalty(self, lam: float, l1_ratio: float) -> Penalty:
        """Return the penalty on the scale of the summed loss."""
        return Penalty(self.n * lam * l1_ratio / 2, self.n * lam * (1 - l1_ratio))

    def lam_max(self, l1_ratio: float) -> float:
        """Return the smallest lam at which w = 0 is optimal."""
        largest = float(np.abs(self.correlations_at_zero).max())
        # Rounded up, so that the threshold made from it is not below `largest`.
        return 2 * largest / (self.n * l1_ratio) * float(1 + _ROUNDING)

    def intercept(self, w: Array) -> float:
        """Return the best b for this w."""
        return self.y_mean - float(self.x_mean @ w)

    def without_rounding(
        self,
        correlations: Array,
        penalty: Penalty,
        w: Array,
        residuals: Array,
        used: Indices | slice = _ALL,
    ) -> Array:
        """Forgive the correlations as much error as computing them can cause.

        With a large column and a tiny lam that is more than the threshold itself.
        The result is exact for columns that differ from X's in the last digits.
        """
        noise = np.multiply.outer(
            self.norms[used], _ROUNDING * _dot(residuals, residuals) ** 0.5
        )
        wanted = penalty.nearest_optimal(correlations, w)
        return np.minimum(
            np.maximum(wanted, correlations - noise), correlations + noise
        )

    def objective_and_gap(
        self,
        penalty: Penalty,
        w: Array,
        residuals: Array,
        u: Array,
        c: Array,
        used: Indices | slice = _ALL,
    ) -> tuple[Any, Any]:
        """Return both on the scale of the mean loss, for a dual point u, ``c = X^T u``.

        The arrays may have a column for each of several thresholds, and w and c
        may cover only the `used` columns, if the rest have no part in the gap.
        """
        c = self.without_rounding(c, penalty, w, residuals, used)
        objective = _dot(residuals, residuals) + penalty.value(w)
        gap = np.minimum(objective, gap_at(u, c, w, residuals, penalty))
        return objective / self.n, gap / self.n

    def certify(
        self,
        penalty: Penalty,
        w: Array,
        residuals: Array,
        correlations: Array,
        n_iter: int,
        tol: float = DEFAULT_TOL,
        dual_point: Array | None = None,
    ) -> Certificate:
        """Return the certificate of w, given the correlations ``X^T dual_point``.

        The dual point is by default the residuals ``y - X w``.
        """
        u = residuals if dual_point is None else dual_point
        objective, gap = self.objective_and_gap(penalty, w, residuals, u, correlations)
        return certify(objective, gap, self.baseline, n_iter, tol)


def gap_at(u: Array, c: Array, w: Array, residuals: Array, penalty: Penalty) -> Array:
    """Bound how far w is from optimal, given any vector u and ``c = X^T u``.

    For every v, ``||y - X v||^2 >= 2 u.y - ||u||^2 - 2 c.v``. Add the penalty and
    minimise over v: that is a floor under the objective. The distance down to it is::

        ||residuals - u||^2 + penalty(w) - 2 c.w + sum (|c_j| - threshold)_+^2 / ridge

    Shrinking u until every ``|c_j| <= threshold`` removes the last term, as the lasso
    must. The elastic net takes the better of the two.
    """
    penalty_value, alignment = penalty.value(w), 2 * _dot(c, w)

    def gap_without_excess(shrink: Array | float) -> Array:
        miss = residuals - shrink * u
        return _dot(miss, miss) + penalty_value - shrink * alignment

    largest = np.abs(c).max(axis=0, initial=_TINY)
    gap = gap_without_excess(np.minimum(penalty.threshold, largest) / largest)
    if penalty.ridge > 0:
        excess = soft_threshold(c, penalty.threshold)
        unshrunk = gap_without_excess(1.0) + _dot(excess, excess) / penalty.ridge
        gap = np.minimum(gap, unshrunk)
    return gap


def _dot(a: Array, b: Array) -> Any:
    """Return the dot product of two vectors, or of each pair of columns."""
    return np.vecdot(a.T, b.T)
