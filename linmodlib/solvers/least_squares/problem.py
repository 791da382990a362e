"""The data of a least-squares or ridge problem, and what its solvers derive from it."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import iadd
from typing import Any, TypeVar

import numpy as np

from linmodlib._estimator import check_sample_weight
from linmodlib._inputs import (
    as_matrix,
    as_vector,
    check_number,
    require_finite,
    require_rows,
)
from linmodlib._threads import in_parallel, threads_for
from linmodlib._types import Array
from linmodlib.solvers.centring import centre
from linmodlib.solvers.doubled import Pair, multiply, row_blocks, two_product

R = TypeVar("R")

_BLOCK_ENTRIES = 2**18  # enough work to hand to a thread
_SLIM = 512  # BLAS shares out poorly the product for a Gram matrix up to this size
_UNWEIGHTED = np.empty(0)


def positive_rows(X: Array, y: Any, weights: Any) -> tuple[Array, Array, Array | None]:
    """Check y and the weights, and drop the rows of weight zero."""
    y = as_vector(y, "y", len(X))
    if weights is None:
        return X, y, None
    weights = check_sample_weight(weights, len(X))
    kept = slice(None) if weights.all() else weights > 0
    return X[kept], y[kept], weights[kept]


def row_products(A: Array) -> Array:
    """Return A @ A.T for a wide A."""
    parts = _map_blocks(lambda j: A[:, j] @ A[:, j].T, A.T, "Gram matrix")
    return reduce(iadd, parts)


def _map_blocks(work: Callable[[slice], R], A: Array, description: str) -> list[R]:
    length, width = A.shape
    count = -(-length // max(_BLOCK_ENTRIES // max(width, 8), 4 * width))
    size = -(-length // (count + count % 2 * (count > 1)))  # which threads share evenly
    blocks = [slice(start, start + size) for start in range(0, length, size)]
    threaded = width <= _SLIM or len(blocks) >= 8
    return in_parallel(work, blocks, description, threaded=threaded)


@dataclass(frozen=True)
class Problem:
    """Minimise the weighted mean of (y - X w - b)^2, plus lam ||w||^2."""

    X: Array
    y: Array
    weights: Array | None  # positive, and not normalised, which would round them
    lam: float
    fit_intercept: bool
    column_names: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        require_rows(self.X, self.y, self.weights)

    @classmethod
    def checked(
        cls, X: Any, y: Any, lam: Any, weights: Any, fit_intercept: bool
    ) -> "Problem":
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
    def target(self) -> tuple[Array, Array]:
        """The centred y, and its mean."""
        return self.centred(self.y)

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
        size, slim = self.X.size, min(self.X.shape) <= _SLIM
        return threads_for(min(size, _BLOCK_ENTRIES) if slim else size)

    def map_blocks(self, work: Callable[[slice], R], description: str) -> list[R]:
        """Return work(rows) for blocks of rows that do not depend on the threads."""
        return _map_blocks(work, self.X, description)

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

    def design(self) -> tuple[Array, Array]:
        """Return the A, centred and weighted, with A.T @ A = cov(x), and mean(x)."""
        with np.errstate(invalid="ignore", over="ignore"):
            A, mean = self.centred(self.X)
            root = np.sqrt(self.shares)
            A *= root[0] if self.weights is None else root[:, None]
        return A, mean

    def require_finite(self) -> None:
        """Raise an error that names the first NaN or infinity in X."""
        require_finite(self.X, "X", self.column_names)
