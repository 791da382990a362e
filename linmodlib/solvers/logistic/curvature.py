"""Cheap stand-ins for the inverse Hessian, and the prices that choose among them.

Prices are rough counts of multiplications at the speed of a matrix product. Only
their ratios matter, and they affect a fit's time but never its accuracy.
"""

from collections.abc import Callable

import numpy as np

from linmodlib._threads import in_parallel
from linmodlib._types import Array
from linmodlib.solvers.logistic.cholesky import Cholesky
from linmodlib.solvers.logistic.point import Point, curvature_of
from linmodlib.solvers.logistic.problem import Problem
from linmodlib.solvers.logistic.sampling import draw

Inverse = Callable[[Array], Array]

_ROWS_PER_COLUMN = 40
_SLIGHT = 0.2  # of the price of a step
_DRAW_PRICE = 3000  # of finding and fetching one row
_CALL_PRICE = 2e6
_GLANCE_ROWS = 128
_RIDGE, _DRAFT_RIDGE = 1e-10, 1e-6  # above the rounding of each kind of product
_DRAFT_FLOOR = 1e-30
_READ_PRICE = 24  # of one entry of X, in a product with a vector


def gradient_price(problem: Problem) -> float:
    """Return the price of a step that needs no Hessian."""
    n, (k, width) = len(problem.y), problem.shape
    return n * width * max(_READ_PRICE, 5 * k) + 600 * n * k + 2 * _CALL_PRICE


def newton_price(problem: Problem, stride: int = 1) -> float:
    """Return the price of a step with the Hessian of one row in every `stride`."""
    n, (k, width) = len(problem.y) / stride, problem.shape
    size = k * width
    return (
        gradient_price(problem) + n * size * (size + 100) + size**2 * (size / 2 + 300)
    )


def blocks_price(problem: Problem, n_rows: int) -> float:
    """Return the price of `sampled_blocks`."""
    n, (k, width) = len(problem.y), problem.shape
    factorising = width**2 * (width / 2 + 300)
    return k * (min(n, n_rows) * width * (width + 100) + factorising + _CALL_PRICE)


def first_sample_size(problem: Problem) -> int:
    """Return the rows for `sampled_blocks`: enough, or more if they cost little."""
    k, width = problem.shape
    each = k * (width * (width + 100) + _DRAW_PRICE)
    return max(_ROWS_PER_COLUMN * width, int(_SLIGHT * gradient_price(problem) / each))


def glance(X: Array) -> Array:
    """Return a few rows from all over X."""
    return X[:: max(1, len(X) // _GLANCE_ROWS)]


def uniform_curvature(problem: Problem, point: Point) -> Inverse:
    """Treat the centred features as uncorrelated, with one variance for all.

    Giving each its own would lead the steps out of the span of the rows.
    """
    n, d = problem.X.shape
    mean = problem.weights @ problem.X if problem.fit_intercept else np.zeros(d)
    if problem.parts:  # a sample spares a pass over them
        point = problem.every(max(n // _GLANCE_ROWS, 1)).at(point.theta)
    weights = point.problem.weights
    curvature = (point.curvature @ weights / weights.sum())[:, None] + np.finfo(
        np.float64
    ).eps
    # The rows span at most n directions, and all the variance lies in those.
    spread = glance(problem.X) - mean
    variance = np.vdot(spread, spread) / (len(spread) * max(min(n, d), 1)) or 1.0
    stiffness = curvature.mean() * variance + 2 * problem.lam

    def inverse(gradient: Array) -> Array:
        if not problem.fit_intercept:
            return gradient / stiffness
        step = gradient / curvature
        step[:, :d] = (gradient[:, :d] - gradient[:, d:] * mean) / stiffness
        step[:, d] -= step[:, :d] @ mean
        return step

    return inverse


def sampled_blocks(problem: Problem, point: Point, n_rows: int, rough: bool) -> Inverse:
    """Estimate each class's own block of the Hessian from about `n_rows` rows.

    For two classes that block is the whole Hessian. A `rough` one may use float32.
    """
    # The jitter keeps the draws from following any period in the rows.
    marks = (np.arange(n_rows) + np.random.default_rng(0).random(n_rows)) / n_rows
    residuals = point.by_class()

    def factor(k: int) -> Cholesky:
        sample, stands_for = None, curvature_of(residuals(k)) * problem.weights
        if n_rows < len(problem.y):
            sample, stands_for = draw(stands_for, marks)
        block, ridge = None, _DRAFT_RIDGE
        if rough and point.is_draft:
            with np.errstate(over="ignore", invalid="ignore"):
                block = point.problem.gram(stands_for, sample)
        if block is None or not _in_draft_range(block):
            block, ridge = problem.gram(stands_for, sample), _RIDGE
        return Cholesky(block + problem.penalty_hessian, ridge)

    factors = in_parallel(factor, range(len(point.theta)), "Curvature")

    def inverse(gradient: Array) -> Array:
        return np.array([f.solve(g) for f, g in zip(factors, gradient, strict=True)])

    return inverse


def _in_draft_range(block: Array) -> bool:
    """Say whether the squares summed in float32 can have kept their digits."""
    squares = block.diagonal()
    return bool(squares.max() < np.inf and not block[squares < _DRAFT_FLOOR].any())
