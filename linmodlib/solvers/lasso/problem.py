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
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from linmodlib._inputs import require_finite, require_rows
from linmodlib._types import Array, Indices
from linmodlib.certificate import DEFAULT_TOL, Certificate, certify
from linmodlib.penalties import soft_threshold
from linmodlib.solvers.centring import centre
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.lasso.column_loops import column_sums, gather
from linmodlib.solvers.lasso.long_rows import is_long, over_rows
from linmodlib.solvers.least_squares.design import Design, scores
from linmodlib.solvers.least_squares.factorisations import design_norms
from linmodlib.solvers.least_squares.gram import gram_matrix
from linmodlib.solvers.least_squares.problem import Problem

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

    A centred copy costs as much as ten products, so if the means are small `rows`
    corrects its products for them instead, and `X` may never be formed.
    """

    rows: Array | Design
    y: Array
    n: float
    x_mean: Array
    y_mean: float

    @classmethod
    def of(
        cls,
        X: Array,
        y: Array,
        weights: Array | None = None,
        fit_intercept: bool = True,
        column_names: Sequence[Any] | None = None,
        overwrite: bool = False,
    ) -> LassoProblem:
        """Check that X is finite, and centre and weight it in at most one copy.

        No copy is made of an X that may be overwritten.
        """
        X, y = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=np.float64)
        if weights is not None:
            weights = np.asarray(weights, np.float64)
        require_rows(X, y, weights)
        n, x_mean, y_mean = float(len(y)), np.zeros(X.shape[1]), np.zeros(())
        root = shares = None
        if weights is not None and weights.min() < weights.max():
            relative = weights / weights.max()
            n = float(relative.sum())
            root, shares = np.sqrt(relative), relative / n
        if fit_intercept:
            y, y_mean = centre(y, shares)
            large = X.size >= _WORTH_NOT_COPYING and X.flags.forc
            if large and root is None and (lazy := cls._uncopied(X, y, float(y_mean))):
                return lazy
        require_finite(X, "X", column_names)
        if fit_intercept:
            (X, x_mean), overwrite = centre(X, shares, in_place=overwrite), True
        if root is not None:
            X, y = np.multiply(X, root[:, None], out=X if overwrite else None), y * root
        return cls(X, y, n, x_mean, float(y_mean))

    @classmethod
    def in_place_of(
        cls, X: Array, y: Array, weights: Array, fit_intercept: bool
    ) -> LassoProblem:
        """Never copy X, which must be finite. A weight of zero leaves a row out."""
        weighted = Problem(X, y, weights / weights.max(), 0.0, fit_intercept)
        rows, n = weighted.design(), weighted.total
        norms, mean = design_norms(rows) * n**0.5, rows.mean
        if _are_small(mean, norms**2, n):
            rows = replace(rows, anchor=None, rest=mean)
        rows = replace(rows, root=weighted.root * n**0.5)
        y, y_mean = weighted.scaled_target() * n**0.5, float(weighted.target[1])
        problem = cls(rows, y, n, mean, y_mean)
        vars(problem).update(norms=norms)
        return problem

    @classmethod
    def _uncopied(cls, X: Array, y: Array, y_mean: float) -> LassoProblem | None:
        """Leave X as it is if its means are small. One pass finds what is needed."""
        n, transposed = len(y), not X.flags.c_contiguous

        def of_rows(rows: slice) -> Array:
            part = np.zeros((3, X.shape[1]))
            column_sums(X.T if transposed else X[rows], transposed, y[rows], part)
            return part

        with np.errstate(invalid="ignore", over="ignore"):
            sums = reduce(iadd, over_rows(of_rows, X))
        if not sums[1].max() < _LARGEST / len(sums[1]):
            return None
        mean = sums[0] / n
        squares = sums[1] - n * mean**2
        if not _are_small(mean, squares, n):
            return None
        problem = cls(Design(X, None, mean), y, float(n), mean, y_mean)
        at_zero = sums[2] - y.sum() * mean
        vars(problem).update(norms=np.sqrt(squares), correlations_at_zero=at_zero)
        return problem

    @property
    def stored(self) -> Array:
        """The array that `rows` reads."""
        return self.rows.X if isinstance(self.rows, Design) else self.rows

    @cached_property
    def X(self) -> Array:
        """The centred, weighted rows."""
        return self.rows[:, :]

    @cached_property
    def gram(self) -> Array:
        """X^T X."""
        return self.fill_gram(np.empty((self.rows.shape[1],) * 2))

    def fill_gram(self, out: Array) -> Array:
        """Put X^T X in `out`, and return it."""
        if isinstance(A := self.rows, Design) or is_long(A):
            return gram_matrix(lambda rows: A[rows, :], A.shape, out=out)
        return np.matmul(A.T, A, out=out)

    @cached_property
    def n_rows(self) -> int:
        """The number of rows of positive weight."""
        root = self.rows.root if isinstance(self.rows, Design) else None
        return len(self.y) if root is None else int(np.count_nonzero(root))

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
        if not is_long(self.stored):
            return u @ self.rows
        parts = over_rows(lambda rows: u[..., rows] @ self._some(rows), self.stored)
        return reduce(iadd, parts)

    def residuals(self, w: Array) -> Array:
        """Return y - X w, for a vector w or for each row of a matrix."""
        if not is_long(self.stored):
            return self.y - scores(self.rows, w)
        parts = over_rows(lambda rows: scores(self._some(rows), w), self.stored)
        return self.y - np.concatenate(parts, axis=-1)

    def _some(self, rows: slice) -> Design:
        if not isinstance(A := self.rows, Design):
            return Design(A[rows], None, np.zeros(A.shape[1]))
        return replace(A, X=A.X[rows], root=None if A.root is None else A.root[rows])

    def copy_columns(self, indices: Indices, out: Array, unit: bool) -> None:
        """Put some columns of X in the rows of `out`, at length 1 if `unit`."""
        norms = np.maximum(self.norms[indices], _TINY) if unit else np.ones(len(out))
        A, X = self.rows, self.stored
        if not isinstance(A, Design) or (A.anchor is None and A.root is None):
            shifts = A.rest[indices] if isinstance(A, Design) else np.zeros(len(out))
            into = indices, shifts, 1 / norms, out
            over_rows(lambda rows: gather(X[rows], *into, rows.start), X)
            return
        # A row of weight zero may hold values beyond the range of a float32 `out`.
        for some in row_blocks(len(indices), len(self.y), fewest=16):
            out[some] = (A[:, indices[some]] / norms[some]).T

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


def _are_small(mean: Array, squares: Array, n: float) -> bool:
    """Judge the means against the columns' centred sums of squares."""
    return bool((n * mean**2 <= _SMALL_MEAN**2 * squares).all())


def _dot(a: Array, b: Array) -> Any:
    """Return the dot product of two vectors, or of each pair of columns."""
    return np.vecdot(a.T, b.T)
