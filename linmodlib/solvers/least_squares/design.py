"""Centred, weighted data that need not be held whole."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from linmodlib._threads import one_blas_thread
from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.least_squares.gram import BLOCK_ENTRIES, PANEL, gram_matrix

_ALL = slice(None)


@dataclass(frozen=True)
class Design:
    """The matrix ``root[:, None] * (X - anchor - rest)``, to index and multiply.

    The mean, had it been rounded to one number, would not centre a column with a large
    offset. So it comes in two parts, of which `anchor` is near the rows.
    """

    X: Array
    anchor: Array
    rest: Array | None = None
    root: Array | None = None

    __array_ufunc__ = None  # so that NumPy leaves `array @ design` to __rmatmul__

    @property
    def shape(self) -> tuple[int, ...]:
        """That of X."""
        return self.X.shape

    @property
    def mean(self) -> Array:
        """All that is taken off X."""
        return self.anchor if self.rest is None else self.anchor + self.rest

    def __getitem__(self, where: tuple[slice | Indices, slice]) -> Array:
        rows, columns = where
        block = self.X[where] - self.anchor[columns]
        if self.rest is not None:
            block -= self.rest[columns]
        if self.root is not None:
            # Equal weights take no memory, and NumPy is slow along short rows.
            block *= self.root[rows, None] if self.root.strides[0] else self.root[0]
        return block

    def __matmul__(self, right: Array) -> Array:
        product = np.zeros((len(self.X), *right.shape[1:]))
        for rows, columns in self._blocks():
            product[rows] += self[rows, columns] @ right[columns]
        return product

    def __rmatmul__(self, left: Array) -> Array:
        left = left if self.root is None else left * self.root
        product = np.zeros((*left.shape[:-1], len(self.anchor)))
        shifted = Design(self.X, self.anchor)
        with one_blas_thread() if left.ndim == 1 else nullcontext():
            for rows, columns in self._blocks():
                product[..., columns] += left[..., rows] @ shifted[rows, columns]
        if self.rest is not None:
            product -= left.sum(axis=-1, keepdims=True) * self.rest
        return product

    def held(self, besides: int) -> "Array | Design":
        """Return a wide matrix as an array, which is quicker to use, if there is room.

        That is if `besides` matrices of size n x n take no more memory than X.
        """
        n, d = self.shape
        return self[:, :] if besides * n <= d or n * d <= BLOCK_ENTRIES else self

    def whole(self) -> Array:
        """Return the matrix as an array in Fortran order."""
        A = np.empty(self.shape, order="F")
        for block in self._blocks():
            A[block] = self[block]
        return A

    def _blocks(self) -> Iterator[tuple[slice, slice]]:
        """Yield the rows and columns of blocks that cut across the longer side."""
        short, long = sorted(self.shape)
        for part in row_blocks(long, short, PANEL):
            yield (_ALL, part) if len(self.X) == short else (part, _ALL)


def row_products(A: Array | Design) -> Array:
    """Return A @ A.T for an A that is wide, or nearly."""
    return gram_matrix(lambda columns: A[:, columns].T, A.shape[::-1])
