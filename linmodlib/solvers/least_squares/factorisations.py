"""Factorise the matrix of the normal equations, H = cov(x) + lam I = R.T @ R.

QR on the data has an error that grows with the condition number, not with its square,
and reveals the rank. It judges each column against its own size, so the choice of
units does not matter.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack, qr

from linmodlib._memory import require_memory
from linmodlib._progress import progress
from linmodlib._threads import threads_for_triangle
from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import EPS, row_blocks
from linmodlib.solvers.least_squares.design import Design
from linmodlib.solvers.least_squares.problem import Problem

# Cholesky is trusted if each step of refinement gains at least three digits.
SAFE_CONTRACTION = 1e-3
SMALLEST_SQUARE = 1e-280
_FEW_ENTRIES = 256


@dataclass
class Factor:
    """H = root.T @ root, and H w = g is solved by w = colour @ (g @ whiten).

    At full rank `whiten` and `colour` are both the inverse of `root`. Otherwise
    `whiten` reads the independent columns, and `colour` gives the shortest w.
    """

    root: Array  # (rank, d)
    whiten: Array  # (d, rank)
    colour: Array  # (d, rank)
    mean: Array
    y_mean: float
    baseline: float  # the objective of the best model with w = 0
    size: Array  # the root mean square of each column, not centred
    fitted: Array  # the whitened covariance of x and y
    contraction: float  # the share of the error that a step of refinement may leave
    method: str
    rank: int = field(init=False)

    def __post_init__(self) -> None:
        self.rank = len(self.root)

    def first_solution(self) -> Array:
        """Return w before refinement."""
        return self.colour @ self.fitted

    def solve(self, descent: Array, within: float) -> tuple[Array, float, float]:
        """Return inv(H) @ descent and its length. Its only error is rounding's."""
        whitened = descent @ self.whiten
        return self.colour @ whitened, math.sqrt(whitened @ whitened), 0.0

    def sensitivities(self) -> tuple[Array, float]:
        """Return the most that a step of length 1 moves each w, and w.mean."""
        pull = self.mean @ self.colour
        return column_norms(self.colour.T), math.sqrt(pull @ pull)

    def length(self, w: Array) -> float:
        """Return the root of w.H.w."""
        image = self.root @ w
        return math.sqrt(image @ image)


def qr_factor(problem: Problem) -> Factor:
    """Factorise the data themselves, leaving out columns that others determine."""
    problem.require_finite()
    n, d = problem.X.shape
    R, fitted, mean = _compress(problem)
    size = np.hypot(column_norms(R), mean)
    if problem.lam > 0:
        require_memory(
            48.0 * d * d,
            f"Ridge on {d:,} columns so badly conditioned",
            "Standardise the columns, or raise lam.",
        )
        penalty = np.diag(np.sqrt(problem.lam) * R.any(axis=0))
        R, fitted = np.vstack([R, penalty]), np.append(fitted, np.zeros(d))
    Q, basis = ColumnBasis.of(R, mean, n)
    target = float(problem.target[1]), problem.baseline
    return Factor(
        basis.root, *basis.solvers(), mean, *target, size, fitted @ Q,
        basis.contraction, "qr",
    )  # fmt: skip


@dataclass(frozen=True)
class ColumnBasis:
    """A = Q @ root = A[:, columns] @ mixing, up to rounding, with Q orthonormal."""

    columns: Indices
    mixing: Array
    root: Array
    inverse: Array  # of root[:, columns]
    contraction: float

    @classmethod
    def of(
        cls, A: Array, mean: Array, n: int, *, overwrite: bool = False
    ) -> tuple[Array, ColumnBasis]:
        """Return Q too. Pick independent columns of centred data by QR with pivoting.

        An A in Fortran order that may be overwritten becomes Q.
        """
        scale, level = uncertainties(column_norms(A), mean, n)
        scaled = np.divide(A, scale, out=A if overwrite else None, order="F")
        Q, R, order = qr(scaled, True, mode="economic", pivoting=True)
        # The rounding errors of columns that repeat each other add up.
        level *= np.clip(np.count_nonzero(np.abs(R.diagonal()) < 8 * level), 1, 8)
        rank = _numerical_rank(R, level)
        return Q[:, :rank], cls.of_triangle(R[:rank], order, scale, level)

    @classmethod
    def of_triangle(
        cls, R: Array, order: Indices, scale: Array, level: float
    ) -> ColumnBasis:
        """Take the R, of full rank, with ``(A / scale)[:, order] = Q @ R``."""
        rank, columns = len(R), order[: len(R)]
        inverse = invert_triangle(R[:, :rank])
        condition = float(np.linalg.norm(inverse))
        mixing = np.eye(rank, len(order))
        if 0 < rank < len(order):
            shares = lapack.dtrtrs(R[:, :rank], R[:, rank:])[0]
            # In the user's units, a share that is mere rounding could be enormous.
            noise = level * column_norms(inverse.T)[:, None]
            shares[np.abs(shares) < np.minimum(noise, SAFE_CONTRACTION / condition)] = 0
            mixing[:, rank:] = shares
        mixing = mixing[:, order.argsort()] * scale
        root, units = R[:, :rank] @ mixing, scale[columns, None]
        contraction = min(level * condition, 0.5)
        return cls(columns, mixing / units, root, inverse / units, contraction)

    def solvers(self) -> tuple[Array, Array]:
        """Return a `Factor`'s whiten and colour."""
        rank, d = self.mixing.shape
        whiten = np.zeros((d, rank))
        whiten[self.columns] = self.inverse
        return whiten, self.shortest(self.inverse) if rank < d else whiten

    def shortest(self, coefficients: Array) -> Array:
        """Return the shortest W with mixing @ W = coefficients."""
        W = np.zeros((self.mixing.shape[1], coefficients.shape[1]))
        if W.size:
            # With the largest rows first, QR is accurate in the small rows too,
            # provided that Q is formed before it is used.
            rows = np.argsort(-np.abs(self.mixing).max(axis=0), kind="stable")
            room = 64 * (len(self.mixing) + 2)
            QR, order, tau, *_ = lapack.dgeqp3(self.mixing.T[rows], lwork=room)
            turned = lapack.dtrtrs(QR[: len(order)], coefficients[order - 1], trans=1)
            W[rows] = lapack.dorgqr(QR, tau, lwork=room)[0] @ turned[0]
        return W


def uncertainties(norms: Array, mean: Array, n: int) -> tuple[Array, float]:
    """Return a scale for each centred column, and the share of it that is uncertain.

    That is the arithmetic's rounding, plus that of storing the column's entries, which
    for a large offset is the greater.
    """
    level = 4 * rounding_level(n)
    scale = norms + np.abs(mean) * (EPS / level)
    scale[scale == 0] = 1.0
    return scale, level


def rounding_level(n: int) -> float:
    """Return the relative error to expect of a sum of n terms."""
    return EPS * (2 + min(n, 10_000) ** 0.5 / 4)


def column_norms(A: Array) -> Array:
    """Return the length of each column, even where its squares would underflow."""
    if A.size <= _FEW_ENTRIES:
        return np.hypot.reduce(A, axis=0, initial=0.0)
    norms = np.sqrt(np.einsum("ij,ij->j", A, A))
    extreme = ~((norms > 1e-140) & (norms < 1e140))
    if extreme.any():
        norms[extreme] = np.hypot.reduce(A[:, extreme], axis=0, initial=0.0)
    return norms


def design_norms(A: Design, right: Array | None = None) -> Array:
    """Return the lengths of the columns of A, or of A @ right."""
    blocks = (A[rows, :] for rows in row_blocks(*A.shape))
    norms = [column_norms(Z if right is None else Z @ right) for Z in blocks]
    return np.hypot.reduce(norms)


def cholesky(matrix: Array, *, overwrite: bool = False) -> Array | None:
    """Return the upper Cholesky factor, or None if there is none."""
    # SciPy has threads of its own, which once woken compete with NumPy's.
    with threads_for_triangle(len(matrix)):
        lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=overwrite)
    return None if failed else lower.T


def invert_triangle(R: Array, *, overwrite: bool = False) -> Array:
    """Invert an upper triangle."""
    with threads_for_triangle(len(R)):
        return (
            lapack.dtrtri(R.T, lower=True, overwrite_c=overwrite)[0].T if len(R) else R
        )


def triangle(A: Array) -> Array:
    """Return the R of A = Q R. A is overwritten."""
    k = min(A.shape)
    return np.triu(lapack.dgeqrt(min(k, 32), A, overwrite_a=True)[0][:k])


def stacked_triangle(blocks: Iterable[Array], width: int) -> Array:
    """Return the R of these blocks of rows, without holding them all at once."""
    R = np.empty((0, width))
    for block in blocks:
        R = triangle(np.asfortranarray(np.vstack([R, block])))
    return R


def _compress(problem: Problem) -> tuple[Array, Array, Array]:
    """Return R and Q.T @ y for the centred, weighted data, and the mean of x."""
    A, root = problem.design(), problem.root
    (n, d), mean = A.shape, A.mean
    # A leading constant column takes out what rounding has left of the means.
    first = int(problem.fit_intercept)
    R = np.empty((0, first + d + 1))
    for rows in progress(list(row_blocks(n, d, max(2048, 4 * d))), "QR"):
        stack = np.empty((len(R) + len(root[rows]), R.shape[1]), order="F")
        stack[: len(R)], new = R, stack[len(R) :]
        new[:, :first] = root[rows, None]
        new[:, first:-1] = A[rows, :]
        new[:, -1] = problem.scaled_target(rows)
        R = triangle(stack)
    if len(R) == first:
        return np.zeros((1, d)), np.zeros(1), mean
    return R[first:, first:-1], R[first:, -1], mean


def _numerical_rank(R: Array, level: float) -> int:
    """Count the leading columns that no change of relative size `level` makes singular.

    Column k of the inverse holds the combination of columns that comes nearest to
    column k, over the distance left, so its length says how well that is resolved.
    """
    rank = int(np.logical_and.accumulate(np.abs(R.diagonal()) > level).sum())
    resolved = column_norms(invert_triangle(R[:rank, :rank])) < 1 / level
    return int(np.logical_and.accumulate(resolved).sum())
