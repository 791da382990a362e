"""The singular value decomposition of the centred, weighted data.

With A = sqrt(weights) * (X - mean) = U diag(s) V.T, the squares of s are the variances
along the principal directions, and ridge at any lam is a rescaling of each direction.
Directions that hold nothing but rounding error are left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from linmodlib._threads import threads_for_triangle
from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.design import Design, row_products, scores
from linmodlib.solvers.least_squares.eigen import Finish, begin_eigh
from linmodlib.solvers.least_squares.factorisations import (
    SMALLEST_SQUARE,
    ColumnBasis,
    column_norms,
    design_norms,
    rounding_level,
)
from linmodlib.solvers.least_squares.gram import SLIM
from linmodlib.solvers.least_squares.moments import moments
from linmodlib.solvers.least_squares.problem import Problem

# The eigenvalues of a Gram matrix keep ten digits down to this share of the largest.
_RESOLVED = 1e-6
_FAINT = 1e-10  # and down to this share a few can be found again from the data
_EMPTY = 1e-12
_WORTH_FORESEEING = 32  # columns
_FEW = 32  # at most one direction in this many may be faint


@dataclass(frozen=True)
class Spectrum:
    """A = U @ diag(s) @ V.T, with s positive. A tall U is never formed whole."""

    s: Array
    z: Array  # U.T @ y, with y centred and weighted as A is
    mean: Array
    basis: Array | Design
    turn: Array | None  # U = basis @ turn, or else the basis itself
    find_V: Callable[[], Array]  # leave-one-out does without V, the most work if wide
    A: Array | Design | None = None  # kept only if its rows are independent

    def rows_of_U(self, rows: slice | Indices) -> Array:
        """Return U[rows]."""
        return (
            self.basis[rows, :]
            if self.turn is None
            else self.basis[rows, :] @ self.turn
        )

    def project(self, vectors: Array) -> Array:
        """Return ``vectors @ U @ U.T``."""
        shadows = vectors @ self.basis
        if self.turn is not None:
            shadows = shadows @ self.turn @ self.turn.T
        return scores(self.basis, shadows)

    @property
    def spans_few_columns(self) -> bool:
        """Whether A's columns are independent, and V takes little memory beside A."""
        n, d = self.basis.shape[0], len(self.mean)
        return len(self.s) == d < n and 4 * d * d <= max(n * d, 2**16)

    @cached_property
    def V(self) -> Array:
        """The principal directions, with shape (d, rank)."""
        return self.find_V()


def spectrum(problem: Problem) -> Spectrum:
    """Decompose through the smaller Gram matrix if that is accurate, else by QR."""
    n, d = problem.X.shape
    tall = n > d + d // (2 * _FEW)
    return (_by_columns(problem) if tall else by_rows(problem)) or _by_qr(problem)


def _by_columns(problem: Problem) -> Spectrum | None:
    """Return the decomposition, or None if a direction is neither clear nor empty."""
    found = moments(problem)
    covariance, with_y = found.separate()
    A = found.design(problem)
    if not _is_finite(problem, covariance, A.mean):
        return None
    norms, largest_term = (
        np.sqrt(np.abs(covariance.diagonal())),
        found.squares[:-1].max(),
    )
    if _has_faint_pivot(covariance):
        return None
    finish = begin_eigh(covariance, problem.X.size)
    del found, covariance
    if (split := _split(finish, A.mean, largest_term)) is None:
        return None
    s, vectors = split
    weak, V = np.hsplit(vectors, [-len(s)])
    allowed = 4 * rounding_level(len(problem.y)) * norms @ np.abs(weak)
    if weak.size and not (design_norms(A, weak) <= allowed).all():
        return None
    V /= s
    z = np.einsum(
        "j,jk->k", with_y[:-1], V
    )  # BLAS's threads would wake, and hinder ours
    return Spectrum(s, z, A.mean, A, V, lambda: V * s)


def _has_faint_pivot(covariance: Array) -> bool:
    """Foresee that `_split` would refuse, for a tenth of the eigenvectors' price."""
    if not _WORTH_FORESEEING < len(covariance) <= SLIM:
        return False
    largest = covariance.diagonal().max()
    with threads_for_triangle(len(covariance)):
        R, _, rank, _ = lapack.dpstrf(covariance, tol=_FAINT * largest)
    return bool(rank and R[rank - 1, rank - 1] ** 2 < _RESOLVED * largest)


def by_rows(problem: Problem) -> Spectrum | None:
    """Decompose data that are wide, or nearly, unless a direction is unclear."""
    design = problem.design()
    (n, d), mean = design.shape, design.mean
    with np.errstate(invalid="ignore", over="ignore"):
        A = design.held(besides=6)
        products = row_products(A)
    if not _is_finite(problem, products, mean):
        return None
    finish, few = begin_eigh(products, n * d), n // _FEW
    del products
    if (split := _split(finish, mean, 0.0, n_faint=few)) is None:
        return None
    s, vectors = split
    weak = vectors[:, : -len(s)]
    # The Gram matrix blurs the weak directions together, and the data part them.
    centring = int(problem.fit_intercept)  # the directions that it leaves empty
    if centring < weak.shape[1] <= few:
        turn, faint, _ = np.linalg.svd(weak.T @ A, full_matrices=False)
        weak[:] = weak @ turn[:, ::-1]
        s = np.append(faint[faint**2 > _EMPTY * s[-1] ** 2][::-1], s)
    empty, U = np.hsplit(vectors, [-len(s)])
    independent = empty.shape[1] == centring
    if empty.shape[1] > centring:  # the others must prove to be empty
        leaks = scores(A, empty.T @ A) @ U / s**2  # of the other directions into them
        empty = empty - U @ leaks.T
        allowed = 4 * rounding_level(n) * design_norms(design)
        if not (column_norms(empty.T @ A) <= allowed).all():
            return None
    z = np.einsum("i,ik->k", problem.scaled_target(), U)
    return Spectrum(
        s, z, mean, U, None, lambda: ((U / s).T @ A).T, A if independent else None
    )


def _is_finite(problem: Problem, gram: Array, mean: Array) -> bool:
    """Say whether the squares are within range. Raise an error if X is not finite."""
    with np.errstate(invalid="ignore", over="ignore"):
        finite = bool(np.isfinite(gram.trace() + mean @ mean))
    if not finite:
        problem.require_finite()
    return finite


def _split(
    finish: Finish, mean: Array, largest_term: float, n_faint: int = 0
) -> tuple[Array, Array] | None:
    """Return the singular values that a Gram matrix resolves, and all its eigenvectors.

    The others come first. They must look empty, but for up to `n_faint`, as nearly
    square data have.
    """
    variances, vectors = finish()
    largest = max(float(variances[-1]), largest_term)
    floor = max(EPS * EPS * float(mean @ mean) / _RESOLVED, SMALLEST_SQUARE)
    k = np.count_nonzero(variances <= max(_RESOLVED * largest, floor))
    faint = variances[:k][variances[:k] > _EMPTY * largest]
    if k == len(variances) or len(faint) > n_faint:
        return None
    if (faint <= max(_FAINT * largest, floor)).any():
        return None
    return np.sqrt(variances[k:]), vectors


def _by_qr(problem: Problem) -> Spectrum:
    # Centred by way of an outlying row, the columns would keep a false direction.
    A = problem.design(near=problem.design().mean)
    Q, basis = ColumnBasis.of(A.whole(), A.mean, len(problem.y), overwrite=True)
    z = problem.scaled_target() @ Q
    if not len(basis.root):
        return Spectrum(np.empty(0), z, A.mean, Q, None, lambda: basis.root.T)
    norms = column_norms(basis.root)
    if norms.max() < 1e4 * norms.min(initial=np.inf, where=norms > 0):
        V, s, turn = np.linalg.svd(basis.root.T, full_matrices=False)
        turn = turn.T
    else:
        # Jacobi's method is slower, but resolves columns of any scale. The options
        # are full pivoting, and no cut-off or perturbation of small values.
        s, V, turn, work, _, _ = lapack.dgejsv(basis.root.T, joba=2, jobr=0, jobp=0)
        s = s * (work[0] / work[1])
        # A large column has a tiny part in a weak direction, which must be right to
        # its own size. The pseudo-inverse gives that, as V = pinv(root) @ turn * s.
        inverse = basis.shortest(basis.inverse)
        tiny = column_norms(inverse.T)[:, None] * s < 1e-2
        V = np.where(tiny, inverse @ turn * s, V)
    kept = s > SMALLEST_SQUARE**0.5
    turn = turn[:, kept]
    return Spectrum(s[kept], z @ turn, A.mean, Q, turn, lambda: V[:, kept])
