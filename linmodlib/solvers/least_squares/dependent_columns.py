"""Factorise cov(x) where some columns are exact combinations of the others.

The indicators of a category's levels are the common case. Cholesky with pivoting
suggests the combinations, but the Gram matrix cannot tell an exact one from one that
holds to eight digits. A pass over the data can, and it corrects them too.
"""

import numpy as np
from scipy.linalg import lapack

from linmodlib._threads import threads_for_triangle
from linmodlib._types import Array
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.design import Design
from linmodlib.solvers.least_squares.factorisations import (
    SAFE_CONTRACTION,
    ColumnBasis,
    Factor,
    column_norms,
    invert_triangle,
    uncertainties,
)
from linmodlib.solvers.least_squares.gram import map_blocks
from linmodlib.solvers.least_squares.moments import Moments
from linmodlib.solvers.least_squares.problem import Problem

_LEAST_PIVOT = 1e-9
_CORRECTABLE = 1e3  # times the rounding


def dependent_factor(
    problem: Problem, found: Moments, gram: Array, with_y: Array
) -> Factor | None:
    """Return the factor, or None unless each column is clearly dependent or not."""
    mean, norms = found.mean[:-1], np.sqrt(np.abs(gram.diagonal()))
    scale, level = uncertainties(norms, mean, len(problem.y))
    gram /= scale[:, None]
    gram /= scale
    with threads_for_triangle(len(gram)):
        R, order, rank, _ = lapack.dpstrf(gram, tol=_LEAST_PIVOT)
    if not 0 < rank < len(gram):
        return None
    R, order = np.triu(R[:rank]), order - 1
    inverse, kept = invert_triangle(R[:, :rank]), order[:rank]
    size, deviations = np.hypot(norms, mean), column_norms(inverse.T) / scale[kept]
    contraction = level / 4 * float(found.squares[kept] @ deviations**2)
    contraction += EPS * float(size[kept] @ deviations)
    if not contraction < SAFE_CONTRACTION:
        return None
    combinations = np.empty((len(gram), len(gram) - rank))
    combinations[order] = np.vstack([-inverse @ R[:, rank:], np.eye(len(gram) - rank)])
    A = found.design(problem)
    squares, products = _leftovers(A, combinations / scale[:, None])
    correction = inverse.T @ (products[kept] / scale[kept, None])
    allowed = (level / 2 * column_norms(combinations)) ** 2
    unexplained = squares - np.vecdot(correction.T, correction.T)
    if not (np.maximum(unexplained, squares / _CORRECTABLE**2) <= allowed).all():
        return None
    R[:, rank:] += correction
    basis = ColumnBasis.of_triangle(R, order, scale, level)
    whiten, colour = basis.solvers()
    target = float(found.mean[-1]), max(float(with_y[-1]), 0.0)
    return Factor(
        basis.root, whiten, colour, mean, *target, size, with_y[:-1] @ whiten,
        contraction, "pivoted cholesky",
    )  # fmt: skip


def _leftovers(A: Design, combinations: Array) -> tuple[Array, Array]:
    """Return the squared lengths of the columns of A @ combinations, and A.T @ them."""

    def of_block(rows: slice) -> tuple[Array, Array]:
        Z = A[rows, :]
        left = Z @ combinations
        return np.einsum("ij,ij->j", left, left), Z.T @ left

    squares, products = zip(*map_blocks(of_block, A.shape, "Rank"), strict=True)
    return np.add.reduce(squares), np.add.reduce(products)
