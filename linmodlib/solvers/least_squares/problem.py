"""The data of a least-squares or ridge problem, and what its solvers derive from it."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linmodlib._estimator import check_sample_weight
from linmodlib._inputs import (
    as_matrix,
    as_vector,
    check_number,
    require_finite,
    require_rows,
)
from linmodlib._threads import threads_for
from linmodlib._types import Array
from linmodlib.solvers.centring import centre
from linmodlib.solvers.doubled import Pair, multiply, row_blocks, two_product
from linmodlib.solvers.least_squares.design import Design
from linmodlib.solvers.least_squares.gram import BLOCK_ENTRIES, SLIM

_UNWEIGHTED = np.empty(0)


def positive_rows(X: Array, y: Any, weights: Any) -> tuple[Array, Array, Array | None]:
    """Check y and the weights, and drop the rows of weight zero."""
    y = as_vector(y, "y", len(X))
    if weights is None:
        return X, y, None
    weights = check_sample_weight(weights, len(X))
    kept = slice(None) if weights.all() else weights > 0
    return X[kept], y[kept], weights[kept]


@dataclass(frozen=True)
class Problem:
    """Minimise the weighted mean of (y - X w - b)^2, plus lam ||w||^2."""

    X: Array
    y: Array
    weights: Array | None  # not normalised, which would round them; a fit needs > 0
    lam: float
    fit_intercept: bool
    column_names: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        require_rows(self.X, self.y, self.weights)

    @classmethod
    def checked(
        cls, X: Any, y: Any, lam: Any, weights: Any, fit_intercept: bool
    ) -> Problem:
        """Check what a reader passes to a solver, and drop rows of weight zero."""
        X, y, weights = positive_rows(as_matrix(X), y, weights)
        return cls(X, y, weights, check_number("lam", lam), fit_intercept)

    @property
    def is_wide(self) -> bool:
        """Whether there are at least as many columns as rows."""
        return self.X.shape[1] >= len(self.X)

    @cached_property
    def total(self) -> float:
        """The sum of the weights."""
        return float(len(self.y) if self.weights is None else self.weights.sum())

    @cached_property
    def shares(self) -> Array:
        """The weights, scaled to sum to 1."""
        if self.weights is None:
            return np.full(len(self.y), 1 / self.total)
        return self.weights / self.total

    @cached_property
    def root(self) -> Array:
        """The roots of the shares. If they are equal, they take no memory."""
        if self.weights is None:
            return np.broadcast_to(math.sqrt(1 / self.total), len(self.y))
        return np.sqrt(self.weights / self.total)

    @cached_property
    def target(self) -> tuple[Array, Array]:
        """The centred y, and its mean."""
        return self.centred(self.y)

    def scaled_target(self, rows: slice = slice(None)) -> Array:
        """Return the centred y, times the roots of the shares."""
        return self.root[rows] * self.target[0][rows]

    @cached_property
    def baseline(self) -> float:
        """The objective of the best model with w = 0."""
        return float(self.shares @ self.target[0] ** 2)

    @cached_property
    def heaviest(self) -> int:
        """The row of greatest weight, which cannot lie far from the mean."""
        return 0 if self.weights is None else int(self.weights.argmax())

    @cached_property
    def varies(self) -> np.ndarray:
        """Mark the columns that centring does not empty. The others' w is exactly 0."""
        X, reference = self.X, self.X[0] * self.fit_intercept
        varies = X[-1] != reference
        for rows in row_blocks(*X.shape):
            if not len(alike := np.flatnonzero(~varies)):
                break
            varies[alike] = (X[rows, alike] != reference[alike]).any(axis=0)
        return varies

    def weights_of(self, rows: slice) -> Array:
        """Return some rows' weights, or an empty array if every weight is 1."""
        return _UNWEIGHTED if self.weights is None else self.weights[rows]

    def threads(self) -> AbstractContextManager[Any]:
        """Return the context to solve in. If X is slim, each thread takes a block."""
        size, slim = self.X.size, min(self.X.shape) <= SLIM
        return threads_for(min(size, BLOCK_ENTRIES) if slim else size)

    def times_penalty(self, values: Array) -> Pair:
        """Multiply the pair in the rows of `values` by -lam * sum(weights)."""
        exponent, factor = self._penalty
        return multiply(np.ldexp(values, exponent).T, factor)

    @cached_property
    def _penalty(self) -> tuple[int, Pair]:
        """-lam * sum(weights), as a power of two and a pair that is given twice."""
        lost = 0.0
        if self.weights is not None:
            ones = np.ones_like(self.weights), np.zeros_like(self.weights)
            high, low = multiply(self.weights[None], ones)
            lost = float((high[0] - self.total) + low[0])
        fraction, exponent = math.frexp(-self.lam)
        high, low = two_product(fraction, self.total)
        low += fraction * lost
        return exponent, (np.array([high, high]), np.array([low, low]))

    def centred(self, values: Array) -> tuple[Array, Array]:
        """Return a centred copy and the mean; with no intercept, a copy and zero."""
        if self.fit_intercept:
            return centre(values, self.shares)
        return values.copy(order="K"), np.zeros(values.shape[1:])

    def design(self, near: Array | None = None) -> Design:
        """Return the A, centred and weighted, with A.T @ A = cov(x).

        It is centred by way of a point `near` the mean, by default the heaviest row.
        """
        if not self.fit_intercept:
            return Design(self.X, None, np.zeros(self.X.shape[1]), self.root)
        anchor = self.X[self.heaviest] if near is None else near
        return Design.centred(self.X, anchor, self.shares, self.root)

    def require_finite(self) -> None:
        """Raise an error that names the first NaN or infinity in X."""
        require_finite(self.X, "X", self.column_names)
