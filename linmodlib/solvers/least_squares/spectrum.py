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

from linmodlib._types import Array
from linmodlib.solvers.doubled import EPS
from linmodlib.solvers.least_squares.factorisations import (
    SAFE_CONTRACTION,
    SMALLEST_SQUARE,
    ColumnBasis,
    Factor,
    column_norms,
    rounding_level,
)
from linmodlib.solvers.least_squares.moments import moments
from linmodlib.solvers.least_squares.problem import Problem, row_products

# The eigenvalues of a Gram matrix keep ten digits down to this share of the largest.
_RESOLVED = 1e-6
_FAINT = 1e-10  # and down to this share a few can be found again from the data
_EMPTY = 1e-12


@dataclass(frozen=True)
class Spectrum:
    """A = U @ diag(s) @ V.T, with s positive."""

    U: Array  # (n, rank)
    s: Array
    mean: Array
    find_V: Callable[[], Array]  # leave-one-out does without V, the most work if wide
    A: Array | None = None  # kept only if it is wide

    @cached_property
    def V(self) -> Array:
        """The principal directions, with shape (d, rank)."""
        return self.find_V()


def spectrum(problem: Problem) -> Spectrum:
    """Decompose through the smaller Gram matrix if that is accurate, else by QR."""
    if not problem.is_wide:
        return _by_columns(problem) or _by_qr(*problem.design())
    A, mean = problem.design()
    return _by_rows(problem, A, mean) or _by_qr(A, mean)


def spectral_factor(problem: Problem) -> Factor | None:
    """Factorise wide data whose rows repeat, if the rest is well conditioned."""
    A, mean = problem.design()
    svd = _by_rows(problem, A, mean)
    if svd is None:
        return None
    size, V = np.hypot(column_norms(A), mean), svd.V
    s = np.sqrt(svd.s**2 + problem.lam)
    fitted = (np.sqrt(problem.shares) * problem.target[0]) @ svd.U * (svd.s / s)
    contraction = rounding_level(len(mean)) * (s @ s) / s.min() ** 2
    contraction += EPS * np.linalg.norm(size) / s.min()
    root = np.multiply(s[:, None], V.T, out=A[: len(s)])
    V /= s
    target = float(problem.target[1]), problem.baseline
    return Factor(root, V, V, mean, *target, size, fitted, contraction, "svd")


class SpectralRows:
    """Solves with A @ A.T + lam I for `refine_wide`, if that has been decomposed."""

    method = "svd of the rows"

    def __init__(self, problem: Problem, svd: Spectrum, A: Array) -> None:
        self.U, self.A, self.mean, self.root = svd.U, A, svd.mean, problem.shares**0.5
        self.variances = svd.s**2 + problem.lam
        self.sensitivity = float(self.variances.min()) ** -0.5
        growth = float(self.variances.sum()) * self.sensitivity**2
        self.contraction = rounding_level(A.shape[1]) * growth
        self.contraction += EPS * float(np.linalg.norm(svd.mean)) * self.sensitivity

    @classmethod
    def of(cls, problem: Problem, svd: Spectrum | None) -> "SpectralRows | None":
        """Return None unless the rows are independent, and the solves safe."""
        if svd is None or svd.A is None:
            return None
        if len(svd.s) + problem.fit_intercept != len(svd.A):
            return None
        solver = cls(problem, svd, svd.A)
        return solver if solver.contraction < SAFE_CONTRACTION else None

    def solve(self, target: Array, within: float) -> tuple[Array, float]:
        """Return the solution, whose only residual is rounding's."""
        return self.U @ (target @ self.U / self.variances), 0.0

    def combine(self, z: Array) -> Array:
        """Return z @ A."""
        return z @ self.A


def _by_columns(problem: Problem) -> Spectrum | None:
    """Return the decomposition, or None if a direction is neither clear nor empty."""
    (n, d), found = problem.X.shape, moments(problem)
    mean, covariance = found.mean[:d], found.covariance[:d, :d]
    split = _split(problem, covariance, mean, found.squares[:d].max())
    if split is None:
        return None
    s, V, weak = split
    U, root = np.empty((n, len(s))), np.sqrt(problem.shares)[:, None]
    allowed = 4 * rounding_level(n) * np.sqrt(np.abs(covariance.diagonal()))
    allowed = allowed @ np.abs(weak)
    # The mean, had it been rounded, would not centre a column with a large offset.
    anchor, rest, to_U = found.anchor[:d], found.rest[:d], V / s

    def rotate(rows: slice) -> Array:
        centred = problem.X[rows] - anchor
        centred -= rest
        centred *= root[0, 0] if problem.weights is None else root[rows]
        np.matmul(centred, to_U, out=U[rows])
        return column_norms(centred @ weak)

    lengths = np.hypot.reduce(problem.map_blocks(rotate, "Rotating"))
    return Spectrum(U, s, mean, lambda: V) if (lengths <= allowed).all() else None


def _by_rows(problem: Problem, A: Array, mean: Array) -> Spectrum | None:
    """Do the same for wide data."""
    few = len(A) // 32
    with np.errstate(invalid="ignore", over="ignore"):
        split = _split(problem, row_products(A), mean, 0.0, n_faint=few)
    if split is None:
        return None
    s, U, weak = split
    # The Gram matrix blurs the weak directions together, and the data part them.
    if problem.fit_intercept < weak.shape[1] <= few:
        turn, faint, _ = np.linalg.svd(weak.T @ A, full_matrices=False)
        if count := np.count_nonzero(faint**2 > _EMPTY * s[-1] ** 2):
            weak = weak @ turn
            s, U = np.append(faint[:count], s), np.hstack([weak[:, :count], U])
            weak = weak[:, count:]
    # Centring leaves one direction empty. Any others must prove to be.
    if weak.shape[1] > problem.fit_intercept:
        allowed = 4 * rounding_level(len(A)) * column_norms(A)
        if not (column_norms(weak.T @ A) <= allowed).all():
            return None
    return Spectrum(U, s, mean, lambda: A.T @ (U / s), A)


def _split(
    problem: Problem, gram: Array, mean: Array, largest_term: float, n_faint: int = 0
) -> tuple[Array, Array, Array] | None:
    """Return the singular values that `gram` resolves, their vectors, and the rest.

    The rest must look empty, but for up to `n_faint`, as nearly square data have.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        noise = EPS * EPS * (mean @ mean)
        finite = np.isfinite(gram.trace() + noise)
    if not finite:
        problem.require_finite()
        return None
    variances, vectors = np.linalg.eigh(gram)
    largest = max(float(variances[-1]), largest_term)
    floor = max(float(noise) / _RESOLVED, SMALLEST_SQUARE)
    k = np.count_nonzero(variances <= max(_RESOLVED * largest, floor))
    faint = variances[:k][variances[:k] > _EMPTY * largest]
    if k == len(gram) or len(faint) > n_faint:
        return None
    if (faint <= max(_FAINT * largest, floor)).any():
        return None
    return np.sqrt(variances[k:]), vectors[:, k:], vectors[:, :k]


def _by_qr(A: Array, mean: Array) -> Spectrum:
    basis = ColumnBasis.of(A, mean, len(A))
    if not len(basis.root):
        return Spectrum(basis.Q, np.empty(0), mean, lambda: basis.root.T)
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
    U = np.matmul(basis.Q, turn[:, kept], out=A[:, : kept.sum()])
    return Spectrum(U, s[kept], mean, lambda: V[:, kept])
