"""Mean log loss + lam ||w||^2, with its gradient and its Hessian.

The parameters `theta` have a row for each score: one row for two classes, and K rows
for K > 2. A row holds w, then b if there is an intercept. Adding one vector to all K
rows changes no probability, so they are kept summing to zero.

Write z_i for x_i with a 1 appended, v_i for its weight, and r_i for the derivative of
its loss in the score. With two classes, and p_i the probability of the second::

    gradient = sum_i v_i r_i z_i                    + 2 lam w
    Hessian  = sum_i v_i p_i (1 - p_i) z_i z_i^T    + 2 lam I   (no lam for b)

With K classes, the matrix ``diag(p_i) - p_i p_i^T`` stands in for ``p_i (1 - p_i)``.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import ClassVar

import numpy as np

from linmodlib._threads import dot, even_parts, in_parallel
from linmodlib._types import Array, Indices
from linmodlib.losses import Logistic, Softmax
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.least_squares.gram import map_blocks
from linmodlib.solvers.logistic.point import Point, Terms
from linmodlib.solvers.logistic.row_pass import add_loss_gradient
from linmodlib.solvers.scaled_rows import scaled_rows

_PART_SCORES = 2**15  # which stay in the processor's cache
_COLUMNS_PER_SCORE = 10  # with fewer, arrays of scores add much to the memory of X
_WORTH_PARTS = 2**19  # entries of X
_PASS_WORK = 2**23  # entries, or their like in exponentials, for a pair of threads
_SLIM = 256  # columns; BLAS shares out longer rows well
_SHARES = 8  # of the parts, each of which one thread adds up
_SMALL = 2**15  # entries of X, for which a copy with a column of ones saves calls


@dataclass(frozen=True)
class Problem:
    """The data and the penalty. `y` holds class numbers, and `weights` sum to 1."""

    X: Array
    y: Indices
    weights: Array
    n_classes: int
    lam: float
    fit_intercept: bool
    basis: Array | None = None  # if given, theta holds u, and w = basis @ u

    @cached_property
    def shape(self) -> tuple[int, int]:
        """Return the shape of theta."""
        n_scores = 1 if self.n_classes == 2 else self.n_classes
        return n_scores, self.X.shape[1] + self.fit_intercept

    @cached_property
    def shares(self) -> Array:
        """Return the total weight of each class."""
        return np.bincount(self.y, self.weights, self.n_classes).astype(np.float64)

    @cached_property
    def baseline(self) -> float:
        """Return the objective at `start`: the entropy of the labels."""
        if not self.fit_intercept:
            return float(np.log(self.n_classes))
        return float(self.shares @ np.log(self.shares.sum() / self.shares))

    @property
    def start(self) -> Point:
        """Return the best model with an intercept alone."""
        theta = np.zeros(self.shape)
        if self.fit_intercept:
            logs = np.log(self.shares)
            theta[:, -1] = logs[1] - logs[0] if len(theta) == 1 else logs - logs.mean()
        if self.parts:
            return self.at(theta)
        b = theta[:, -1:] if self.fit_intercept else np.zeros((len(theta), 1))
        return self.at(theta, b.astype(self.X.dtype).repeat(len(self.y), axis=1))

    @cached_property
    def parts(self) -> list[Problem]:
        """Return blocks of rows with no penalty, for threads to share.

        That is if the scores are too many to hold, or X is large and slim.
        """
        (n, d), k = self.X.shape, self.shape[0]
        many_scores = k * n > 2 * _PART_SCORES and d < _COLUMNS_PER_SCORE * k
        slim = n * d >= _WORTH_PARTS and d <= _SLIM and not self.X.flags.f_contiguous
        if not (many_scores or slim):
            return []
        count = 2 * -(-n // max(2 * (_PART_SCORES // k), 4))  # even, to share evenly
        rest = self.n_classes, 0.0, self.fit_intercept
        return [
            _Part(self.X[rows], self.y[rows], self.weights[rows], *rest)
            for rows in even_parts(n, count)
        ]

    def sum_over_parts(self, work: Callable[[Problem, slice], Terms]) -> Terms:
        """Add up work(part, rows), in an order that threads do not change."""
        count, size = len(self.parts), len(self.parts[0].y)

        def of_share(first: int) -> Terms:
            return _total(
                work(self.parts[k], slice(k * size, (k + 1) * size))
                for k in range(first, count, _SHARES)
            )

        return _total(in_parallel(of_share, range(min(count, _SHARES)), "Log loss"))

    @cached_property
    def signs(self) -> Array:
        """Return the labels of two classes as -1 and +1."""
        return 2 * self.y.astype(self.X.dtype) - 1

    @cached_property
    def one_hot(self) -> np.ndarray:
        """Return a mask of shape (K, n) that marks the class of each row."""
        return self.y == np.arange(self.n_classes)[:, None]

    def every(self, stride: int) -> Problem:
        """Keep one row in every `stride`, with its weight unchanged."""
        X, y = self.X[::stride].copy(), self.y[::stride].copy()
        return replace(self, X=X, y=y, weights=self.weights[::stride])

    def draft(self) -> Problem:
        """Return the problem in float32, which halves a step's time, if X fits it."""
        X: np.ndarray = np.empty_like(self.X, np.float32)

        def copy(rows: slice) -> None:
            X[rows] = self.X[rows]

        try:
            with np.errstate(over="raise", under="raise"):
                if self.parts:
                    map_blocks(copy, X.shape, "Copying")
                else:
                    copy(slice(None))
        except FloatingPointError:
            return self
        return replace(self, X=X)

    def coef(self, theta: Array) -> Array:
        """Return the w in theta, with a row for each score."""
        leading = theta[:, : self.X.shape[1]]
        return leading if self.basis is None else leading @ self.basis.T

    def scores(self, theta: Array) -> Array:
        """Return w.x + b, with shape (k, n)."""
        theta = theta.astype(self.X.dtype, copy=False)
        if self._small_design is not None:
            return theta @ self._small_design
        scores = theta[:, : self.X.shape[1]] @ self.X.T
        if self.fit_intercept:
            scores += theta[:, -1:]
        return scores

    def at(self, theta: Array, scores: Array | None = None) -> Point:
        """Evaluate the objective. Known scores save a pass over the data."""
        w = self.coef(theta)
        penalty = float(np.vdot(self.lam * w, w))
        if self.parts:
            return self._by_parts(theta, penalty)
        if scores is None:
            scores = self.scores(theta)
        if self.n_classes == 2:
            losses, slopes = Logistic().value_and_gradient(self.signs, scores[0])
            residuals = slopes[None]
        else:
            losses, by_row = Softmax().value_and_gradient(self.y, scores.T)
            residuals = by_row.T
        objective = float(self.weights @ losses) + penalty
        return Point(self, theta, objective, scores=scores, residuals=residuals)

    def _by_parts(self, theta: Array, penalty: float) -> Point:
        # A Hessian may read the residuals again, and a gap will unless they are drafts.
        (k, width), exact = self.shape, self.X.dtype == np.float64
        keep = k <= (max(width // 2, 4) if exact else max(width // 6, 1))
        residuals = np.empty((k, len(self.y) * keep), self.X.dtype)

        def of_part(part: Problem, rows: slice) -> Terms:
            piece = part.at(theta)
            if keep:
                residuals[:, rows] = piece.residuals
            return piece.objective, piece.loss_gradient

        if k == 1 and self.X.flags.c_contiguous:
            loss, gradient = self._in_one_reading(theta, residuals[0])
        else:
            loss, gradient = self.sum_over_parts(of_part)
        known = {"residuals": residuals} if keep else {}
        return Point(self, theta, loss + penalty, loss_gradient=gradient, **known)

    def _in_one_reading(self, theta: Array, slopes: Array) -> Terms:
        (n, d), width = self.X.shape, self.shape[1]
        padded = np.zeros(d + 1, self.X.dtype)
        padded[:width] = theta[0]

        def of_rows(rows: slice) -> Terms:
            data = self.X[rows], self.y[rows], self.weights[rows]
            gradient = np.zeros(d + 1)
            loss = add_loss_gradient(*data, padded, slopes[rows], gradient)
            return loss, gradient[None, :width]

        shares = even_parts(n, 2 * -(-n * (d + 40) // _PASS_WORK))
        return _total(in_parallel(of_rows, shares, "Log loss"))

    def mean_gradient(self, residuals: Array) -> Array:
        """Return sum_i v_i r_i z_i, in the shape of theta."""
        weighted = residuals * self.weights.astype(self.X.dtype, copy=False)
        if self._small_design is not None:
            return (weighted @ self._small_design.T).astype(np.float64, copy=False)
        gradient = np.empty(self.shape)
        gradient[:, : self.X.shape[1]] = dot(weighted, self.X)
        if self.fit_intercept:
            gradient[:, -1] = weighted.sum(axis=1)
        return gradient

    def gradient(self, point: Point) -> Array:
        """Return the objective's gradient, in the shape of theta."""
        if self.basis is None:
            return point.loss_gradient + self._stiffness * point.theta
        return point.loss_gradient + point.theta @ self.penalty_hessian

    def hessian(self, point: Point) -> Array:
        """Return the Hessian in theta.ravel(); see `softmax_hessian` for K > 2."""
        if self.n_classes == 2:
            return self.gram(self.weights * point.curvature[0]) + self.penalty_hessian
        return self.softmax_hessian(point.residuals + self.one_hot, point.curvature)

    def softmax_hessian(self, probabilities: Array, curvature: Array) -> Array:
        """Return the Hessian for K > 2 classes, with one class pinned.

        The loss is flat along a shift common to all classes. Doubling one class's
        diagonal block removes that freedom, and changes a Newton step only by such
        a shift.
        """
        k, width = self.shape
        hessian, diagonal = (
            np.zeros((k * width, k * width)),
            np.zeros((k, width, width)),
        )
        scaled, weighted = (
            probabilities * np.sqrt(self.weights),
            curvature * self.weights,
        )
        for rows in _blocks(len(self.y), k * width):
            design = self._design(rows)
            stacked = (scaled[:, None, rows] * design).reshape(k * width, -1)
            hessian -= stacked @ stacked.T
            diagonal += (weighted[:, None, rows] * design) @ design.T
        blocks, own = hessian.reshape(k, width, k, width), np.arange(k)
        blocks[own, :, own] = diagonal + self.penalty_hessian
        blocks -= self.penalty_hessian[:, None] / k
        stiffest = weighted.sum(axis=1).argmax()
        blocks[stiffest, :, stiffest] *= 2
        return hessian

    def gram(self, factors: Array, sample: Indices | None = None) -> Array:
        """Return sum_i factor_i z_i z_i^T, over all rows or over those sampled."""
        if sample is None and (design := self._small_design) is not None:
            scaled = design * np.sqrt(factors)
            return scaled @ scaled.T
        d, width = self.X.shape[1], self.shape[1]
        gram = np.zeros((d + 1, d + 1))
        for some in _blocks(len(factors), width):
            rows = (
                np.arange(*some.indices(len(self.y)))
                if sample is None
                else sample[some]
            )
            block = scaled_rows(self.X, rows, factors[some])
            gram += dot(block.T, block)
        return gram[:width, :width]

    @cached_property
    def penalty_hessian(self) -> Array:
        """Return the penalty's Hessian in one row of theta."""
        hessian, d = np.diag(self._stiffness), self.X.shape[1]
        if self.basis is not None:
            hessian[:d, :d] = 2 * self.lam * (self.basis.T @ self.basis)
        return hessian

    @cached_property
    def _stiffness(self) -> Array:
        """Return 2 lam for each entry of w, and 0 for b."""
        stiffness = np.zeros(self.shape[1])
        stiffness[: self.X.shape[1]] = 2 * self.lam
        return stiffness

    @cached_property
    def _small_design(self) -> Array | None:
        return self._design(slice(None)) if self.X.size <= _SMALL else None

    def response(self, point: Point, change: Array) -> Array:
        """Return the first-order change in the residuals, given one in the scores."""
        if self.n_classes == 2:
            return point.curvature * change
        p = point.residuals + self.one_hot
        return p * (change - (p * change).sum(axis=0))

    def balanced(self, step: Array) -> Array:
        """Return a step without the shift that is common to all classes."""
        return step if len(step) == 1 else step - step.sum(axis=0) / len(step)

    def margins(self, scores: Array) -> Array:
        """Return how far each row's own class leads each class, with shape (K, n)."""
        if self.n_classes == 2:
            return ~self.one_hot * (self.signs * scores)
        return scores[self.y, np.arange(len(self.y))] - scores

    def _design(self, rows: slice) -> Array:
        """Return a copy of some z_i, one in each column."""
        features = self.X[rows].T
        design = np.empty((self.shape[1], features.shape[1]), features.dtype)
        design[: len(features)], design[len(features) :] = features, 1.0
        return design


class _Part(Problem):
    """A block of a problem's rows, which holds no copy of them and is not cut again."""

    parts: ClassVar[list[Problem]] = []
    _small_design = None
    signs = property(Problem.signs.func)  # type: ignore[attr-defined]  # not kept
    one_hot = property(Problem.one_hot.func)  # type: ignore[attr-defined]


def _total(each: Iterable[Terms]) -> Terms:
    return reduce(lambda a, b: tuple(map(add, a, b, strict=True)), each)


def _blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Cut the rows into blocks, so that no copy of the whole data is needed."""
    return row_blocks(n_rows, width, fewest=min(4 * width, 1024))
