"""A kernel matrix that is computed tile by tile, and never has to be held whole."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from math import ceil

import numpy as np

from linmodlib._cholesky import cholesky_in_place
from linmodlib._progress import progress
from linmodlib._submatrix import submatrix
from linmodlib._threads import even_parts, in_parallel
from linmodlib._types import Array, Indices
from linmodlib.kernels import Columns

EPS = float(np.finfo(np.float64).eps)

# A tile stays in the processor's cache from the matrix product to its last use.
_TILE_ENTRIES, _TILE_COLUMNS = 2**17, 360
_SQUARE_TILE = 360
# Relative errors up to this are rounding, even of a matrix made in float32.
_ROUNDING = 1e-5
_PROBES, _PASSES = 32, 8
_INDEFINITE = (
    "The kernel matrix is indefinite: it has a negative eigenvalue, and a kernel must "
    "be positive semidefinite. Distances, and tanh(x.z), are not kernels; "
    "exp(-gamma * distance^2) is."
)


@dataclass(frozen=True)
class KernelMatrix:
    """The matrix of ``k(x_i, x_j)`` over the rows of `points`.

    ``against(Z)(X)`` returns ``k(X, Z)``. Unless the kernel is `proven` to be one,
    every square block is checked for symmetry and negative eigenvalues. If it is
    `threaded`, several threads may call it at once, which a user's function may not
    allow.
    """

    against: Callable[[Array], Columns]
    points: Array
    proven: bool = True
    threaded: bool = False

    @classmethod
    def stored(cls, K: Array) -> KernelMatrix:
        """Wrap a matrix that the caller computed. Its points are row numbers."""
        if K.shape[0] != K.shape[1]:
            raise ValueError(
                "A precomputed kernel matrix must be square, with a column for each "
                f"training row; got shape {K.shape}."
            )
        _require_symmetric(K)

        def against(Z: Array) -> Columns:
            columns = Z[:, 0].astype(np.intp)
            return lambda X: submatrix(K, X[:, 0].astype(np.intp), columns)

        return cls(against, np.arange(len(K), dtype=np.float64)[:, None], proven=False)

    def subset(self, rows: Indices) -> KernelMatrix:
        """Return the kernel matrix of these points, in this order."""
        return replace(self, points=self.points.take(rows, axis=0))

    def to_array(self, room: Array | None = None) -> Array:
        """Return every entry, in a new array that may use `room`."""
        if self.proven and len(self.points) < 1.3 * _SQUARE_TILE:
            return np.ascontiguousarray(self.against(self.points)(self.points))
        n = len(self.points)
        K = np.empty((n, n)) if room is None else room[: n * n].reshape(n, n)
        if not self.proven:
            self._check_in(K)  # overwrites K, which spares a second matrix
        return self._fill(K)

    def to_panels(self, draft: np.ndarray, lift: float) -> list[Array]:
        """Return the rows in blocks, each from its diagonal to the last column.

        `draft` gets those entries plus `lift`, and is otherwise left alone.
        """
        n = len(self.points)
        # The part of a panel below the diagonal is wasted, so keep that small.
        size = min(max(n // 16, _SQUARE_TILE // 2), _SQUARE_TILE)
        panels = {
            rows.start: np.empty((len(self.points[rows]), n - rows.start))
            for rows in _slices(n, size)
        }

        def fill(tile: tuple[slice, slice]) -> None:
            rows, columns = tile
            values = self.against(self.points[columns])(self.points[rows])
            place = slice(columns.start - rows.start, columns.stop - rows.start)
            panels[rows.start][:, place] = values
            np.add(values, lift, out=draft[rows, columns], casting="same_kind")

        in_parallel(fill, self._tiles(size), "kernel matrix", threaded=self.threaded)
        return list(panels.values())

    def checked(self, most_rows: int) -> KernelMatrix:
        """Test the whole matrix, holding no more than `most_rows` squared entries.

        Within that size a factorisation proves it. Beyond it, the test of
        definiteness is a search, so each square block is still checked later.
        """
        n = len(self.points)
        if self.proven:
            return self
        if n <= most_rows:
            self._check_in(np.empty((n, n)))
            return replace(self, proven=True)
        diagonal = self.diagonal()
        self._check_pairs(diagonal)
        if self._least_eigenvalue() < -_eigenvalue_rounding(diagonal):
            raise ValueError(_INDEFINITE)
        return self

    def _check_in(self, K: Array) -> None:
        _require_symmetric(self._fill(K))
        # Cholesky succeeds on K + shift I when no eigenvalue is below -shift.
        K.flat[:: len(K) + 1] += _eigenvalue_rounding(K.diagonal())
        if not cholesky_in_place(K.T):
            raise ValueError(_INDEFINITE)

    def _check_pairs(self, diagonal: Array) -> None:
        """Test every 2 x 2 block on the diagonal, which takes in every entry."""
        lengths = np.sqrt(diagonal.clip(min=0) + _eigenvalue_rounding(diagonal))
        for rows, columns in progress(self._tiles(), "checking the kernel"):
            X, Z = self.points[rows], self.points[columns]
            tile = self.against(Z)(X)
            _require_mirrored(tile, self.against(X)(Z), diagonal)
            if (np.abs(tile) > np.outer(lengths[rows], lengths[columns])).any():
                raise ValueError(_INDEFINITE)

    def _least_eigenvalue(self) -> float:
        """Bound it from above, by the least in the span of V, K V, K^2 V, ..."""
        n = len(self.points)
        block = np.random.default_rng(0).normal(size=(n, min(_PROBES, n // _PASSES)))
        basis, projected = np.empty((n, 0)), np.empty((0, 0))
        for _ in range(_PASSES):
            for _ in range(2):  # the second time removes the rounding of the first
                block = np.linalg.qr(block - basis @ (basis.T @ block))[0]
            basis = np.hstack([basis, block])
            block = expansion(self.against, self.points, self.points, block)
            projected = np.hstack(
                [np.pad(projected, ((0, block.shape[1]), (0, 0))), basis.T @ block]
            )
        return float(np.linalg.eigvalsh(projected, UPLO="U")[0])

    def diagonal(self) -> Array:
        """Return each ``k(x_i, x_i)``."""
        blocks = (self.points[rows] for rows in _slices(len(self.points), 64))
        return np.concatenate([self.against(X)(X).diagonal() for X in blocks])

    def times(self, coef: Array, rows: Indices | slice = slice(None)) -> Array:
        """Return ``K[rows] @ coef``, computing no column whose coefficient is zero."""
        used = np.flatnonzero(coef)
        X, Z = self.points[rows], self.points[used]
        return expansion(self.against, X, Z, coef[used], threaded=self.threaded)

    def _tiles(self, size: int = _SQUARE_TILE) -> list[tuple[slice, slice]]:
        """Return the square tiles on and above the diagonal."""
        blocks = _slices(len(self.points), size)
        return list(combinations_with_replacement(blocks, 2))

    def _fill(self, K: Array) -> Array:
        def fill(tile: tuple[slice, slice]) -> None:
            rows, columns = tile
            X, Z = self.points[rows], self.points[columns]
            K[rows, columns] = values = self.against(Z)(X)
            if rows != columns:
                K[columns, rows] = values.T if self.proven else self.against(X)(Z)

        in_parallel(fill, self._tiles(), "kernel matrix", threaded=self.threaded)
        return K


class GroupedMatrix:
    """A kernel matrix over small groups of points, to be taken two groups at a time.

    Half of those entries lie within a group, and are computed only once.
    """

    def __init__(self, matrix: KernelMatrix, groups: list[slice]) -> None:
        self._points = [matrix.points[rows] for rows in groups]
        self._columns = [matrix.against(Z) for Z in self._points]
        self._within = in_parallel(
            lambda k: np.ascontiguousarray(self._columns[k](self._points[k])),
            range(len(groups)),
            "kernel matrix",
            threaded=matrix.threaded,
        )

    def largest(self) -> float:
        """Return the largest entry, which is on the diagonal."""
        return max(float(K.diagonal().max()) for K in self._within)

    def of(self, first: int, second: int) -> Array:
        """Return the matrix of one group's points and then any other's."""
        if first == second:
            return self._within[first]
        m = len(self._points[first])
        K = np.empty((n := m + len(self._points[second]), n))
        K[:m, :m], K[m:, m:] = self._within[first], self._within[second]
        K[:m, m:] = between = self._columns[second](self._points[first])
        K[m:, :m] = between.T
        return K


def expansion(
    against: Callable[[Array], Columns],
    X: Array,
    Z: Array,
    coef: Array,
    *,
    threaded: bool = False,
) -> Array:
    """Return ``k(X, Z) @ coef``, where `coef` is a vector or a matrix.

    One thread sums each row, in a fixed order, so the result is repeatable.
    """
    total = np.zeros((len(X), *coef.shape[1:]))
    if not len(Z):
        return total
    blocks = _slices(len(Z), _TILE_COLUMNS)
    kernels = [(against(Z[columns]), coef[columns]) for columns in blocks]

    def add_up(rows: slice) -> None:
        for kernel, part in kernels:
            total[rows] += kernel(X[rows]) @ part

    height = min(_TILE_ENTRIES // len(Z[blocks[0]]), 2048)
    threaded = threaded and len(X) * len(Z) > 2 * _TILE_ENTRIES
    in_parallel(add_up, _slices(len(X), height), "kernel", threaded=threaded)
    return total


def score_rounding(K: Array) -> float:
    """Estimate the rounding error in ``K @ coef`` for coefficients of size 1."""
    return EPS * typical_diagonal(K) * len(K) ** 0.5


def typical_diagonal(K: Array) -> float:
    """Return a median of the diagonal."""
    diagonal = K.diagonal().copy()
    diagonal.sort()
    return float(diagonal[len(K) // 2])


def _slices(length: int, most: int) -> list[slice]:
    """Cut a range into the fewest pieces of at most this size, all about equal."""
    return even_parts(length, ceil(length / most)) if length else []


def _require_symmetric(K: Array) -> None:
    for rows in _slices(len(K), 128):
        _require_mirrored(K[rows, rows.start :], K[rows.start :, rows], K.diagonal())


def _require_mirrored(tile: Array, opposite: Array, diagonal: Array) -> None:
    """Refuse a tile that differs from the one across the diagonal, beyond rounding."""
    difference = np.abs(tile - opposite.T).max()
    if difference > _ROUNDING * np.abs(diagonal).max():
        raise ValueError(
            "The kernel matrix is not symmetric: k(x, z) and k(z, x) differ by "
            f"{difference:.3g}. A kernel is an inner product, so they must agree."
        )


def _eigenvalue_rounding(diagonal: Array) -> float:
    """Return how far below zero rounding may put an eigenvalue."""
    size = np.abs(diagonal).max()
    return float(_ROUNDING * np.sqrt(len(diagonal)) * size + np.finfo(np.float64).tiny)
