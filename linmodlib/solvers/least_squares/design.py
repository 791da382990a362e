"""Centred, weighted data that need not be held whole."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np

from linmodlib._threads import dot, one_blas_thread
from linmodlib._types import Array, Indices
from linmodlib.solvers.doubled import row_blocks
from linmodlib.solvers.least_squares.gram import BLOCK_ENTRIES, PANEL, gram_matrix

_ALL = slice(None)


@dataclass(frozen=True)
class Design:
    """The matrix ``root[:, None] * (X - anchor - rest)``, to index and multiply.

    The mean, had it been rounded to one number, would not centre a column with a large
    offset. So it comes in two parts. The anchor is near the rows, and is taken off a
    block at a time. The rest is small enough for a product to be corrected afterwards.
    """

    X: Array
    anchor: Array | None
    rest: Array
    root: Array | None = None

    __array_ufunc__ = None  # so that NumPy leaves `array @ design` to __rmatmul__

    @classmethod
    def centred(cls, X: Array, anchor: Array, shares: Array, root: Array) -> Design:
        """Take off the mean for these shares, which sum to 1."""
        with np.errstate(invalid="ignore", over="ignore"):
            return cls(X, anchor, shares @ cls(X, anchor, np.zeros(len(anchor))), root)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of X."""
        return self.X.shape

    @property
    def size(self) -> int:
        """That of X."""
        return self.X.size

    @property
    def mean(self) -> Array:
        """All that is taken off X."""
        return self.rest if self.anchor is None else self.anchor + self.rest

    def __getitem__(self, where: tuple[slice | Indices, slice | Indices]) -> Array:
        rows, columns = where
        if self.anchor is None:
            block = self.X[where] - self.rest[columns]
        else:
            block = self.X[where] - self.anchor[columns]
            if self.rest.any():
                block -= self.rest[columns]
        if self.root is not None:
            # Equal weights take no memory, and NumPy is slow along short rows.
            block *= self.root[rows, None] if self.root.strides[0] else self.root[0]
        return block

    def __rmatmul__(self, left: Array) -> Array:
        left = left if self.root is None else left * self.root
        product = _product(left, self.X, self.anchor)
        product -= left.sum(axis=-1, keepdims=True) * self.rest
        return product

    def scores(self, W: Array) -> Array:
        """Return ``W @ A.T``: the product with a vector, or with each row of W."""
        product = _product(W, self.X, self.anchor, transposed=True)
        product -= (W @ self.rest)[..., None]
        return (
            product if self.root is None else np.multiply(product, self.root, product)
        )

    def held(self, besides: int) -> Array | Design:
        """Return a wide matrix as an array, which is quicker to use, if there is room.

        That is if `besides` matrices of size n x n take no more memory than X.
        """
        n, d = self.shape
        return self[:, :] if besides * n <= d or n * d <= BLOCK_ENTRIES else self

    def whole(self) -> Array:
        """Return the matrix as an array in Fortran order."""
        A = np.empty(self.shape, order="F")
        for block in _blocks(A):
            A[block] = self[block]
        return A


def scores(A: Array | Design, W: Array) -> Array:
    """Return W @ A.T."""
    return A.scores(W) if isinstance(A, Design) else W @ A.T


def row_products(A: Array | Design) -> Array:
    """Return A @ A.T for an A that is wide, or nearly."""
    return gram_matrix(lambda columns: A[:, columns].T, A.shape[::-1])


def _product(
    left: Array, X: Array, anchor: Array | None, transposed: bool = False
) -> Array:
    """Multiply by X - anchor, or by its transpose."""
    if anchor is None:
        return dot(left, X.T if transposed else X)
    product = np.zeros((*left.shape[:-1], X.shape[not transposed]))
    with one_blas_thread() if left.ndim == 1 else nullcontext():
        for rows, columns in _blocks(X):
            block = X[rows, columns] - anchor[columns]
            if transposed:
                product[..., rows] += left[..., columns] @ block.T
            else:
                product[..., columns] += left[..., rows] @ block
            del block
    return product


def _blocks(X: Array) -> Iterator[tuple[slice, slice]]:
    """Yield the rows and columns of blocks that cut across the longer side."""
    short, long = sorted(X.shape)
    for part in row_blocks(long, short, PANEL // 2):
        yield (_ALL, part) if len(X) < long else (part, _ALL)
